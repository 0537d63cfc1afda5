"""Replaces a folder of results as a whole, and never deletes a file that a user put there."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from vine_seg_ros.core.errors import VineSegError

RECEIPT = ".vine-seg.json"  # the checksums of the files that were written
SCRATCH = ".vine-seg-partial"
BY_PRODUCTS = (".cache", ".DS_Store")  # left by Ultralytics and by macOS; they may be deleted


@contextmanager
def replacing_folder(out: Path) -> Iterator[Path]:
    """Yield a temporary path for the block to make a folder at. On success it replaces `out`.

    `out` must be new, empty, or unchanged since this function wrote it, because people go on
    labelling in exported folders.
    """
    check_replaceable(out)
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=SCRATCH, dir=out) as scratch:
        yield (staged := Path(scratch, out.resolve().name))
        receipt = {name: _checksum(path) for name, path in _files(staged)}
        (staged / RECEIPT).write_text(json.dumps(receipt, indent=0))
        check_replaceable(out)
        _swap(staged, out.resolve())


def _swap(staged: Path, out: Path) -> None:
    """Put `staged` in place by two renames, or file by file if `out` cannot be renamed."""
    if out == Path.cwd() or out.is_mount() or not os.access(out.parent, os.W_OK):
        for old in sorted(out.iterdir(), key=lambda path: path.name == RECEIPT):
            if old.name != staged.parent.name:
                shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
        for new in sorted(staged.iterdir(), key=lambda path: path.name != RECEIPT):
            new.rename(out / new.name)
        return
    aside = out.with_name(f".{out.name}{staged.parent.name}")
    out.rename(aside)
    (aside / staged.parent.name / staged.name).rename(out)
    shutil.rmtree(aside)


def check_replaceable(out: Path) -> None:
    """Raise if `replacing_folder` would refuse this folder. Call it before a long job."""
    if out.is_file():
        raise VineSegError(f"{out} is a file; choose a folder")
    receipt = {}
    with suppress(OSError, ValueError):
        receipt = json.loads((out / RECEIPT).read_bytes())
    for name, path in _files(out):
        if receipt and name.endswith(BY_PRODUCTS):
            continue
        if name not in receipt or receipt[name] != _checksum(path):
            raise VineSegError(f"{path} would be lost; choose a new or empty folder")


def _files(folder: Path) -> Iterator[tuple[str, Path]]:
    for top in sorted(folder.glob("*")):
        if not top.name.startswith((SCRATCH, RECEIPT)):
            for path in (top, *sorted(top.rglob("*"))):
                if path.is_symlink() or not path.is_dir():
                    yield path.relative_to(folder).as_posix(), path


def _checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()[:16]
