"""Scores the tracker on a rendered drive, frame by frame."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from vine_seg_ros.core.lenses import Lens
from vine_seg_ros.core.outlook import Outlook
from vine_seg_ros.core.poses import moved
from vine_seg_ros.perception.tracking import Tracker
from vine_seg_ros.simulation.drive import mount_of

INSIDE_95 = 7.815  # squared deviations, in three dimensions
FRAME_NS = 10**9 // 15


def owners(found, view):
    """For each instance, the true tube that at least half of its mask lies on or beside."""
    truth, result = view.trunks.label_image(), []
    for (x1, y1, x2, y2), patch in zip(found.bounds.tolist(), found.patches, strict=True):
        votes = np.bincount(truth[y1:y2, x1:x2][patch], minlength=len(view.tubes) + 2)[1:]
        result.append(view.tubes[votes.argmax()] if votes.max() > 0.25 * patch.sum() else None)
    return result


@dataclass
class Score:
    """One row of `errors` for each trunk in each frame."""

    errors: list = field(default_factory=list)  # distance, base, diameter, inside its region
    ids: dict = field(default_factory=lambda: defaultdict(list))  # by true vine of the near row
    bases: dict = field(default_factory=dict)  # of those, when they were closest
    left: list = field(default_factory=list)  # the vines that the survey ended with

    def __post_init__(self):
        self.tracker, self.frames = Tracker(self.left.append), 0

    def add(self, camera, moment, found, with_depth):
        lens = Lens(
            camera.shape, np.full(2, camera.focal), np.array(camera.shape[::-1]) / 2, np.zeros(0)
        )
        depth = moment.millimetres if with_depth else None
        outlook = Outlook(lens, mount_of(camera), moment.odometry, moment.odometry, depth=depth)
        self.frames += 1
        found = self.tracker.identify(found, self.frames * FRAME_NS, outlook)
        trunks = {each.index: each for each in self.tracker.survey.update(found, outlook)}
        pairs = {}  # of two boxes on one trunk, the one that has a position counts
        for index, tube in enumerate(owners(found, moment.view)):
            if tube and not pairs.get(tube):
                pairs[tube] = trunks.get(index)
        for tube in moment.view.tubes:
            base = moved(moment.drift, tube.axis[0])
            distance = np.linalg.norm(base - moment.odometry[:3, 3])
            if abs(tube.axis[0, 1]) < 1:
                key = tube.axis[0, 0]
                self.bases[key] = min(self.bases.get(key, (np.inf,)), (distance, base.tolist()))
                self.ids[key] += [pairs[tube].id] if pairs.get(tube) else []
            if trunk := pairs.get(tube):
                error = trunk.base - base
                inside = error @ np.linalg.solve(trunk.covariance, error) < INSIDE_95
                relative = abs(trunk.diameter / tube.diameter - 1)
                self.errors.append((distance, np.linalg.norm(error), relative, inside))
            else:
                self.errors.append((distance, np.nan, np.nan, np.nan))

    @property
    def id_changes(self):
        return sum(int(np.count_nonzero(np.diff(each))) for each in self.ids.values())


def figures(errors, nearest, farthest):
    """Trunks in view, the share located, the median errors, and the share inside their region."""
    errors = np.array(errors).reshape(-1, 4)
    within = errors[(errors[:, 0] >= nearest) & (errors[:, 0] < farthest)]
    placed = within[np.isfinite(within[:, 1])]
    if not len(placed):
        return [len(within), "0%", "", "", ""]
    return [
        len(within),
        f"{len(placed) / len(within):.0%}",
        100 * float(np.median(placed[:, 1])),
        f"{np.nanmedian(placed[:, 2]):.0%}",
        f"{placed[:, 3].mean():.1%}",
    ]
