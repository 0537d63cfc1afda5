"""`vine-seg info`: what a recording or a project holds, and what of it is damaged."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.pixels import metres
from vine_seg_ros.core.progress import Progress, silent
from vine_seg_ros.datasets.project.project import Project, is_project
from vine_seg_ros.frames.frame import Frame
from vine_seg_ros.labelling.gaze.label import fixations_in
from vine_seg_ros.labelling.gaze.scene import fixated_frames, scene_video
from vine_seg_ros.labelling.gaze.settings import FixationSettings
from vine_seg_ros.labelling.gaze.trackers.reading import gaze_file
from vine_seg_ros.messages.reading import CAMERA_INFO, TF, depth_of, encoding_of, image_of
from vine_seg_ros.recordings.bags.bag import Bag
from vine_seg_ros.recordings.bags.camera import BagCamera, cameras_of, image_topics
from vine_seg_ros.recordings.bags.files import bag_files
from vine_seg_ros.recordings.inputs import open_recording
from vine_seg_ros.recordings.recording import MOST_WARNINGS, Recording, total_frames
from vine_seg_ros.recordings.video import Video

Facts = dict[str, Any]


def describe(path: Path, topic: str | None, quick: bool, progress: Progress = silent) -> Facts:
    """The facts, ready for JSON. `frames` counts those that decode or, if `quick`, all declared."""
    if is_project(path):
        with Project.open(path) as project:
            counts, classes = project.counts(), list(project.classes().values())
            frames = sum(counts[state] for state in ("waiting", "proposed", "reviewed"))
            taught = project.labeller.exists()
        return {"kind": "project", "frames": frames, **counts, "classes": classes, "taught": taught}
    if path.exists() and bag_files(path):
        bag = Bag(path)
        cameras = [BagCamera(bag, each) for each in ([topic] if topic else cameras_of(bag))]
        facts = _frames(list(cameras), quick, progress)
        return {
            "kind": "bag",
            **facts,
            "seconds": round(bag.seconds, 3),
            "files": bag.files,
            "cameras": [each.topic for each in cameras],
            "topics": _topics(bag),
            "damage": bag.damage + facts["damage"],
        }
    if path.exists() and gaze_file(path):
        return _gaze(path)
    recording = open_recording(path)
    facts = _frames([recording], quick, progress)
    if not isinstance(recording, Video):
        return {"kind": "images", **facts}
    if (lost := (recording.count or 0) - facts["frames"]) > 1:
        facts["damage"].append(f"{lost} of the {recording.count} declared frames are lost")
    return {"kind": "video", **facts, "seconds": round(facts["frames"] / recording.rate, 3)}


def _gaze(path: Path) -> Facts:
    gaze, fixations = fixations_in(path, FixationSettings())
    facts = {
        "kind": "gaze",
        "format": gaze.format,
        "samples": len(gaze.times),
        "fixations": len(fixations),
        "seconds": round(float(np.ptp(gaze.times)), 3),
        "unusable": [f"{count} {reason}" for reason, count in (+gaze.dropped).items()],
        "images": len(gaze.stills),
        "damage": list[str](),
    }
    if not gaze.stills and (video := scene_video(gaze)):
        facts |= {"video": video.name, "frames": Video(video).count}
        try:
            fixated_frames(gaze, fixations)
        except VineSegError as error:
            facts["damage"] = [str(error)]
    return facts


def _frames(recordings: list[Recording], quick: bool, progress: Progress) -> Facts:
    sizes: Counter[str] = Counter()
    bad, reasons, total = 0, [], total_frames(recordings)
    for recording in recordings:
        for frame in recording.read():
            if isinstance(frame, Frame):
                sizes["{1}x{0}".format(*frame.image.shape)] += 1
            elif (bad := bad + 1) <= MOST_WARNINGS:
                reasons.append(str(frame))
            progress(sizes.total() + bad, total, "")
            if quick and total:
                break
    frames = total if quick and total else sizes.total()
    return {"frames": frames, "unreadable_frames": bad, "sizes": list(sizes), "damage": reasons}


def _topics(bag: Bag) -> list[Facts]:
    kinds, topics = image_topics(bag), []
    for name, kind in sorted(bag.types.items()):
        holds = "skipped" if bag.counts[name] else "nothing"
        try:
            if name in kinds:
                holds = _image_summary(bag.first(name), kinds[name])
            elif kind == CAMERA_INFO and (message := bag.first(name)):
                holds = _calibration(message)
            elif kind == TF:
                holds = _transforms(bag, name)
        except VineSegError as error:
            holds = str(error)
        topics.append({"name": name, "type": kind, "messages": bag.counts[name], "holds": holds})
    return topics


def _image_summary(message: Any, kind: str) -> str:
    if message is None:
        return "only damaged messages"
    pixels = metres(depth_of(message)) if kind == "depth" else image_of(message)
    text = f"{kind}, {pixels.shape[1]}x{pixels.shape[0]}, {encoding_of(message)}"
    if kind == "depth":
        known = pixels[np.isfinite(pixels)]
        text += f", {known.size / pixels.size:.0%} known"
        text += f", median {np.median(known):.2f} m" if known.size else ""
    return f"{text}, in {message.header.frame_id or 'no frame'}"


def _calibration(message: Any) -> str:
    if not message.k[0]:
        return "no calibration"
    return f"focal length {message.k[0]:.1f} px, {message.distortion_model or 'no distortion'}"


def _transforms(bag: Bag, topic: str) -> str:
    """The links in the topic's first thousand messages."""
    links = set()
    for _, stored in zip(range(1000), bag.messages([topic]), strict=False):
        with suppress(VineSegError):
            links |= {
                (each.header.frame_id, each.child_frame_id) for each in stored.parse().transforms
            }
    return ", ".join(f"{parent} > {child}" for parent, child in sorted(links))
