"""Feeds damaged input to our parsers: python -m support.fuzzing TARGET CASES [FIRST].

Each case must end in a result or a message, within limits on time and memory. A case depends on its
number alone, so FIRST repeats a finding.
"""

import gzip
import json
import logging
import random
import re
import resource
import signal
import struct
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import cv2
import numpy as np
import psutil

from support import bags
from support.projects import add, block, picture, thing
from vine_seg_ros import VineSegError
from vine_seg_ros.core.pixels import metres
from vine_seg_ros.datasets import rle
from vine_seg_ros.datasets.export_labels import export_labels
from vine_seg_ros.datasets.formats.reading import read_labels
from vine_seg_ros.datasets.project.history import FrameLabels
from vine_seg_ros.datasets.project.project import Project
from vine_seg_ros.datasets.settings import ExportSettings
from vine_seg_ros.labelling.gaze.label import fixations_in
from vine_seg_ros.labelling.gaze.settings import FixationSettings
from vine_seg_ros.messages.reading import depth_of, image_of
from vine_seg_ros.perception.runtimes.model_folder import Manifest, ModelFolder
from vine_seg_ros.perception.runtimes.probe import Probe
from vine_seg_ros.recordings.inputs import open_recording
from vine_seg_ros.recordings.recording import frames_of

SECONDS, BYTES = 10, 2**30  # for a case; the memory is on top of what the imports take
NUMBERS = (0, 1, 2, 3, 127, 255, 2**15, 2**16 - 1, 2**24, 2**31 - 1, 2**31, 2**32 - 1, 2**63 - 1)
WORDS = (b"-1", b"0", b"1e308", b"1e999", b"NaN", b"0.5", b"16384", b"9" * 30, b"null", b"true")
WORDS += (b'""', b'"a"', b"[]", b"{}", b"[[]]", b'"\\ud800"', b'"\\u0000"', b"", b"[" * 3000)
TOKEN = re.compile(rb'-?\d[\d.]*|"[^"]*"|\[[^][]*\]|\{[^{}]*\}|[A-Za-z_]+')


def damaged(rng, data, text):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, kind = rng.randrange(len(data) + 1), rng.random()
        if text and kind < 0.8 and (tokens := list(TOKEN.finditer(bytes(data)))):
            token = rng.choice(tokens)
            data[token.start() : token.end()] = rng.choice([*WORDS, rng.choice(tokens)[0]])
        elif kind < 0.5:
            size = rng.choice([1, 2, 4, 8])
            data[at : at + size] = rng.choice(NUMBERS).to_bytes(8, "little")[:size]
        elif kind < 0.88:
            data[at : at + 1] = rng.randbytes(1)
        elif kind < 0.94:
            del data[at : at + rng.choice([1, 10, len(data)])]
        else:
            data[at:at] = data[rng.randrange(len(data) + 1) :][:200]
    return bytes(data)


def on_files(samples, read):
    """`samples` are pairs of what is opened and the file in it that is damaged."""

    def case(rng):
        opened, file = rng.choice(samples)
        whole, text = file.read_bytes(), file.suffix in TEXT
        if file.suffix == ".gz" and rng.random() < 0.8:
            file.write_bytes(gzip.compress(damaged(rng, gzip.decompress(whole), True)))
        else:
            file.write_bytes(damaged(rng, whole, text))
        try:
            read(opened)
        finally:
            file.write_bytes(whole)

    for opened, _ in samples:
        read(opened)
    return case


TEXT = (".json", ".txt", ".xml", ".yaml", ".csv", ".tsv")


def files_in(folder, *more):
    return [
        (folder, each)
        for each in sorted(folder.rglob("*.*"))
        if each.suffix in (*TEXT, *more) and each.name[0] != "."
    ]


def pixels(folder):
    encodings = ["bgr8", "rgba16", "mono8", "bayer_rggb8", "bayer_grbg16", "yuyv", "nv12", "nv21"]
    encodings += ["16UC1", "32FC1", "8UC3", ""]
    depth = cv2.imencode(".png", np.full((6, 8), 999, np.uint16))[1].tobytes()
    packed = [cv2.imencode(each, picture(0))[1].tobytes() for each in (".jpg", ".png")]
    packed += [depth, struct.pack("<iff", 0, 10100, -1009) + depth]
    formats = ["jpeg", "rgb8; png compressed rgb8", "bayer_rggb8; jpeg", "32FC1; compressedDepth"]

    def case(rng):
        if rng.random() < 0.5:
            data = damaged(rng, rng.choice(packed), False)
            message = SimpleNamespace(format=rng.choice(formats), data=data)
        else:
            height, width, step = (
                rng.choice([rng.randrange(9), rng.randrange(40), rng.choice(NUMBERS[:-1])])
                for _ in range(3)
            )
            message = SimpleNamespace(
                encoding=rng.choice(encodings),
                height=height,
                width=width,
                step=step,
                is_bigendian=rng.randrange(2),
                data=rng.randbytes(rng.choice([0, 50, 3000])),
            )
        with suppress(VineSegError):
            assert metres(depth_of(message)).ndim == 2
        assert image_of(message).shape[2] == 3

    return case


def labels(folder):
    samples = []
    with Project.open(folder / "project", create=True) as project:
        project.class_id("trunk")
        for seed in range(2):
            objects = thing(block(3, 4, 9, 20) ^ block(5, 6, 7, 9)), thing(block(20, 0, 22, 30))
            project.edit(add(project, seed), FrameLabels(objects, "reviewed"))
        for kind in ("coco", "yolo", "yolo-boxes", "voc", "labelme", "masks", "crops"):
            export_labels(project, folder / kind, ExportSettings(kind))
            samples += files_in(folder / kind, *[".png"] * (kind in ("masks", "crops")))
    document = json.loads((folder / "coco" / "instances.json").read_text())
    document["annotations"][0]["segmentation"] = [[1, 1, 9, 1, 9, 9]]
    document["annotations"][1]["segmentation"]["counts"] = [600, 60, 540]
    (plain := folder / "coco" / "plain.json").write_text(json.dumps(document))
    samples = [(f if f.name == "instances.json" else o, f) for o, f in samples]
    samples += [(plain, plain), (plain.with_name("instances.json"),) * 2] * 4

    def read(path):
        found = read_labels(path)
        for image in found.images:
            image.instances(found.categories)
            assert all(rle.area(each.mask) >= 0 for each in image.objects if each.mask)

    return on_files(samples, read)


def gaze(folder):
    rows = [(step / 100, 0.25 + step // 40 / 4, 0.5) for step in range(60)]
    texts = {
        "plain.csv": "t,x,y\n" + "".join(f"{t},{x},{y}\n" for t, x, y in rows),
        "gaze_positions.csv": "gaze_timestamp,world_index,confidence,norm_pos_x,norm_pos_y\n"
        + "".join(f"{t},{int(t * 10)},0.9,{x},{y}\n" for t, x, y in rows),
        "gaze.csv": "timestamp [ns],gaze x [px],gaze y [px],worn,blink id\n"
        + "".join(f"{int(t * 1e9)},{x * 1600},{y * 1200},1,\n" for t, x, y in rows),
        "gazedata.gz": "".join(
            json.dumps({"type": "gaze", "timestamp": t, "data": {"gaze2d": [x, y]}}) + "\n"
            for t, x, y in rows
        ),
        "livedata.json.gz": '{"ts": 0, "s": 0, "vts": 0}\n'
        + "".join(
            json.dumps({"ts": int(t * 1e6), "s": 0, "gp": [x, y]}) + "\n" for t, x, y in rows
        ),
    }
    samples = []
    for number, (name, text) in enumerate(texts.items()):
        (path := folder / str(number) / name).parent.mkdir()
        path.write_bytes(
            gzip.compress(text.encode(), mtime=0) if name.endswith("gz") else text.encode()
        )
        samples.append((path, path))
    return on_files(samples, lambda path: fixations_in(path, FixationSettings()))


def manifests(folder):
    Manifest(("trunk", "post"), 640, 0.35, ("detector",), ("trunk",), (48, 128)).write(folder)
    Probe(picture(0)[None], np.ones((1, 5, 4, 4), np.float32)).write(folder / "probe.npz")

    def read(path):
        manifest = ModelFolder.open(path).manifest
        assert "segmenter" not in set(manifest.int8)
        json.dumps(manifest.classes, ensure_ascii=False).encode()
        Probe.read(path / "probe.npz")

    return on_files(files_in(folder, ".npz"), read)


def salvage(folder):
    frames = range(9)
    paths = [bags.mcap(folder / f"{c}.mcap", frames, c) for c in ("NONE", "ZSTD", "LZ4")]
    paths += [bags.ros1(folder / f"{c}.bag", frames, c) for c in (None, "BZ2", "LZ4")]
    paths += [bags.db3(folder / "humble.db3", frames)]
    for path in paths[:]:  # cut off, so that no index helps
        paths.append(path.with_stem(f"cut_{path.stem}"))
        paths[-1].write_bytes(path.read_bytes()[: path.stat().st_size * 19 // 20])
    samples = [(each, each) for each in paths]
    for kind in ("FILE", "MESSAGE"):
        samples += files_in(bags.ros2(folder / kind, frames, compression=kind), ".db3", ".zstd")
    return on_files(samples, lambda path: list(frames_of(open_recording(path))))


TARGETS = {each.__name__: each for each in (pixels, labels, gaze, manifests, salvage)}


class TooSlow(BaseException):
    pass


def _too_slow(*_):
    raise TooSlow


def main(target, cases, first="0"):
    logging.disable(logging.WARNING)
    signal.signal(signal.SIGPROF, _too_slow)
    findings, refused = {}, 0
    with TemporaryDirectory() as scratch:
        case = TARGETS[target](Path(scratch))
        limit = psutil.Process().memory_info().vms + BYTES
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        for number in range(int(first), int(first) + int(cases)):
            signal.setitimer(signal.ITIMER_PROF, SECONDS)
            try:
                case(random.Random(number))
            except VineSegError:
                refused += 1
            except (Exception, TooSlow) as error:
                frames = traceback.extract_tb(error.__traceback__)
                ours = [each for each in frames if "vine_seg_ros" in each.filename] or frames
                place = (
                    f"{type(error).__name__} at {Path(ours[-1].filename).name}:{ours[-1].lineno}"
                )
                findings.setdefault(place, f"case {number}: {str(error)[:150]}")
        signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{target}: {cases} cases, {refused} refused, {len(findings)} findings")
    print(*(f"{place}, {what}" for place, what in findings.items()), sep="\n")
    sys.exit(bool(findings))


if __name__ == "__main__":
    main(*sys.argv[1:])
