"""Writing a folder of results without ever costing a user's own files."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from vine_seg_ros.core.errors import VineSegError

RECEIPT = ".vine-seg.json"
SCRATCH = ".vine-seg-partial"
BY_PRODUCTS = (".cache", ".DS_Store")  # of Ultralytics, and of looking at the folder


@contextmanager
def replacing_folder(out: Path) -> Iterator[Path]:
    """Give a scratch folder whose content takes the place of `out`'s if the block succeeds.

    `out` must be new, empty, or just as this function left it: people go on labelling in exports.
    """
    _check_untouched(out)
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=SCRATCH, dir=out) as scratch:
        yield (staged := Path(scratch, out.absolute().name))
        receipt = {name: _checksum(path) for name, path in _files(staged)}
        (staged / RECEIPT).write_text(json.dumps(receipt, indent=0))
        _check_untouched(out)
        for old in sorted(out.iterdir(), key=lambda path: path.name == RECEIPT):
            if old.name != Path(scratch).name:
                shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
        for new in sorted(staged.iterdir(), key=lambda path: path.name != RECEIPT):
            new.rename(out / new.name)


def _check_untouched(out: Path) -> None:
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
