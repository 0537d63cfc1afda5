"""Positions, diameters, ids and maps on rendered rows, and what they cost."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import psutil

from benchmarks.measures import print_table
from vine_seg_ros import Pipeline
from vine_seg_ros.frames.camera_state import CameraState
from vine_seg_ros.geometry.poses import pose_at, transform_points
from vine_seg_ros.simulation.drive import drive, mount_of
from vine_seg_ros.simulation.viewpoints import robot_camera
from vine_seg_ros.simulation.vineyard import Vineyard
from vine_seg_ros.tracking.rows import Candidate, nearest_rows
from vine_seg_ros.tracking.tracker import Tracker

INSIDE_95 = 7.815  # the squared Mahalanobis distance: χ²'s 95% quantile in three dimensions
FRAME_NS, STEP = 10**9 // 15, 1 / 15  # between frames; STEP is in metres
SEEDS = range(201, 209)
# Metres from the row, and vines to pass.
DRIVES = ((1.3, 50), (1.3, 50), (1.3, 50), (1.7, 10), (1.0, 10), (0.7, 10), (0.5, 10), (0.35, 10))


def _camera_state(camera, frame, with_depth):
    depth = frame.depth_mm if with_depth else None
    return CameraState(camera.model, mount_of(camera), frame.odometry, frame.odometry, depth=depth)


def true_tubes(found, rendering):
    """For each instance, the true tube that covers most of its mask, and at least a quarter."""
    truth, result = rendering.trunks.label_image(), []
    for (x1, y1, x2, y2), patch in zip(found.bounds.tolist(), found.patches, strict=True):
        votes = np.bincount(truth[y1:y2, x1:x2][patch], minlength=len(rendering.tubes) + 2)[1:]
        result.append(rendering.tubes[votes.argmax()] if votes.max() > 0.25 * patch.sum() else None)
    return result


@dataclass
class Score:
    """Tracks one drive, and compares it with the truth: a row of `errors` a trunk and frame."""

    errors: list = field(default_factory=list)  # distance, base and diameter errors, in 95% region
    ids: dict = field(default_factory=lambda: defaultdict(list))  # by true vine of the near row
    bases: dict = field(default_factory=dict)  # of those, with the least distance
    views: Counter = field(default_factory=Counter)  # the frames that show each of those
    removed: list = field(default_factory=list)  # the landmarks that have left the map

    def __post_init__(self):
        self.tracker, self.frames = Tracker(self.removed.append), 0

    def add(self, camera, frame, found, with_depth):
        camera_state = _camera_state(camera, frame, with_depth)
        self.frames += 1
        tracked = self.tracker.associate(found, self.frames * FRAME_NS, camera_state)
        trunks = {each.index: each for each in self.tracker.locate(tracked, camera_state)}
        pairs = {}  # of two boxes on one trunk, the one that has a position counts
        for index, tube in enumerate(true_tubes(found, frame.rendering)):
            if tube and not pairs.get(tube):
                pairs[tube] = trunks.get(index)
        for tube in frame.rendering.tubes:
            base = transform_points(frame.world_in_odom, tube.axis[0])
            distance = np.linalg.norm(base - frame.odometry[:3, 3])
            if abs(tube.axis[0, 1]) < 1:
                key = tube.axis[0, 0]
                self.bases[key] = min(self.bases.get(key, (np.inf,)), (distance, base.tolist()))
                self.views[key] += 1
                self.ids[key] += [pairs[tube].id] if pairs.get(tube) else []
            if trunk := pairs.get(tube):
                error = trunk.base - base
                inside = error @ np.linalg.solve(trunk.covariance, error) < INSIDE_95
                relative = abs(trunk.diameter / tube.diameter - 1)
                self.errors.append((distance, np.linalg.norm(error), relative, inside))
            else:
                self.errors.append((distance, np.nan, np.nan, np.nan))

    def mapped(self):
        self.tracker.finish()
        return nearest_rows(list(filter(None, map(Candidate.of, self.removed))))

    @property
    def id_changes(self):
        return sum(int(np.count_nonzero(np.diff(each))) for each in self.ids.values())


def figures(errors, nearest, farthest):
    """Trunks in view, the share located, the median errors, and the share inside their region."""
    errors = np.array(errors).reshape(-1, 4)
    within = errors[(errors[:, 0] >= nearest) & (errors[:, 0] < farthest)]
    located = within[np.isfinite(within[:, 1])]
    if not len(located):
        return [len(within), "0%", "", "", ""]
    return [
        len(within),
        f"{len(located) / len(within):.0%}",
        100 * float(np.median(located[:, 1])),
        f"{np.nanmedian(located[:, 2]):.0%}",
        f"{located[:, 3].mean():.1%}",
    ]


def _driven(pipeline, seed, distance, vines):
    """Scores with depth and without, on the same frames, until `vines` have been passed."""
    vineyard, camera = Vineyard(seed), robot_camera((480, 640), 0, distance)
    scores = {True: Score(), False: Score()}
    for frame in drive(vineyard, camera, STEP, noisy=True):
        found = pipeline(frame.rendering.image)
        for with_depth, score in scores.items():
            score.add(camera, frame, found, with_depth)
        # The last vine gets half a metre to be seen in.
        if len(score.bases) >= vines and score.views[sorted(score.bases)[vines - 1]] > 0.5 / STEP:
            break
    return scores


def _cost(pipeline):
    """Time tracking beside the pipeline; then its time and memory along 5,000 vines."""
    rows = []
    for title, shape in (("640×480", (480, 640)), ("1280×720", (720, 1280))):
        camera, tracker, times = robot_camera(shape, 0), Tracker(), []
        frames = list(islice(drive(Vineyard(SEEDS[0]), camera, 1 / 30, noisy=True), 90))
        for number, frame in enumerate(frames):
            started = time.perf_counter()
            found = pipeline(frame.rendering.image)
            found.label_image()
            middle = time.perf_counter()
            camera_state = _camera_state(camera, frame, True)
            tracker.locate(tracker.associate(found, number * FRAME_NS, camera_state), camera_state)
            times.append((middle - started, time.perf_counter() - middle, len(found)))
        inference, locating, trunks = np.median(times, axis=0)
        rows.append(
            [
                title,
                int(trunks),
                inference * 1000,
                f"{locating * 1000:.2f}",
                f"{locating / inference:.0%}",
            ]
        )
    print_table(
        "Median ms a frame.",
        ["frame", "trunks", "pipeline", "tracking and locating", "share"],
        rows,
    )

    tracker, rows, process = Tracker(), [], psutil.Process()
    for stretch in range(1, 6):
        started, count = time.perf_counter(), 0
        while max(tracker.landmarks.ids, default=0) < 1000 * stretch or count < 1:
            count, number = count + 1, number + 1
            odometry = pose_at(np.array([number // 4 * 7.0, 0, 0]))
            moved_on = replace(camera_state, robot_in_odom=odometry, robot_in_target=odometry)
            tracker.locate(tracker.associate(found, number * 10**9, moved_on), moved_on)
        rows.append(
            [
                1000 * stretch,
                f"{(time.perf_counter() - started) / count * 1000:.2f}",
                process.memory_info().rss / 1e6,
            ]
        )
    print_table("Along a row.", ["vines passed", "ms a frame", "MB resident"], rows)


def rows():
    """Accuracy of positions, ids and maps, on rows that were neither trained nor tuned on."""
    pipeline, errors, counts = Pipeline.load(), {True: [], False: []}, []
    for seed, (distance, vines) in zip(SEEDS, DRIVES, strict=True):
        scores = _driven(pipeline, seed, distance, vines)
        counts.append([seed, f"{distance:g}", len(scores[True].bases)])
        for with_depth, score in scores.items():
            errors[with_depth] += score.errors
            counts[-1] += [len(score.mapped()), score.id_changes]
    print_table(
        "Each trunk in each frame.",
        [
            "range, m",
            "depth",
            "trunks in view",
            "located",
            "base error, cm",
            "diameter error",
            "inside the 95% region",
        ],
        [
            [
                f"{near:g} to {far:g}",
                "yes" if with_depth else "no",
                *figures(errors[with_depth], near, far),
            ]
            for near, far in ((0.3, 3), (0.3, 0.8))
            for with_depth in errors
        ],
    )
    header = [
        "seed",
        "m from the row",
        "vines",
        "counted",
        "id changes",
        "counted without depth",
        "id changes",
    ]
    print_table("Each drive.", header, counts)


def tracking():
    """The time and memory that positions and ids take."""
    _cost(Pipeline.load())
