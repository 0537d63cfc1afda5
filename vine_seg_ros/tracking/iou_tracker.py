"""Associates each frame's boxes with tracks, greedily by their IoU with the predicted boxes."""

from collections.abc import Iterable, Mapping

import numpy as np

from vine_seg_ros.core.arrays import Array, Boxes
from vine_seg_ros.geometry.boxes import box_iou
from vine_seg_ros.tracking.track import BoxTrack, TrackState

MIN_IOU = 0.2
PAUSE = 0.5  # seconds between frames, beyond which the robot may have moved on by a whole vine
MIN_IOU_AFTER_PAUSE = 0.8
MIN_ASPECT = 0.25  # width over height; thinner boxes are widened, as they overlap too seldom
MIN_IOU_RATIO = 1.5  # of the best track over an unmatched rival, or else the match is ambiguous
_MISSING_WIDTH = np.array([1, -MIN_ASPECT, -1, MIN_ASPECT])  # a box @ this: MIN_ASPECT × h - w
_OUTWARDS = np.array([-0.5, 0, 0.5, 0])


class IouTracker:
    """Gives boxes ids from 1 up. An ambiguous box gets a new id, never a neighbour's."""

    def __init__(self) -> None:
        self._tracks: dict[int, BoxTrack] = {}
        self._last_id, self._time = 0, 0.0

    def states(self) -> dict[int, TrackState]:
        """A copy of each live track's state, by id."""
        return {track_id: track.state for track_id, track in self._tracks.items()}

    def remove(self, ids: Iterable[int] | None = None) -> None:
        """Remove these tracks, or all. Their ids are not given to new tracks."""
        for track_id in [*self._tracks] if ids is None else self._tracks.keys() & ids:
            del self._tracks[track_id]

    def rename(self, aliases: Mapping[int, int]) -> None:
        """Change ids from old to new. Of two tracks with one id, the one seen last stays."""
        for old in self._tracks.keys() & aliases.keys():
            renamed, rival = self._tracks.pop(old), self._tracks.get(aliases[old])
            if not rival or renamed.misses < rival.misses:
                self._tracks[aliases[old]] = renamed

    def update(
        self, boxes: Boxes, is_vine: Array, seconds: float, landmark_boxes: Mapping[int, Array]
    ) -> list[int]:
        """The id of each box of a frame that comes `seconds` after the previous one.

        `landmark_boxes` are predictions from odometry, by id. They replace a track's own
        prediction, and bring back an id whose track has been removed.
        """
        self._time += seconds
        after_pause, tracks = seconds > PAUSE, self._tracks
        matches = self._associate(boxes, is_vine, landmark_boxes, after_pause)

        ids, velocities = [], []
        for row, box in enumerate(boxes):
            self._last_id += row not in matches
            ids.append(matches.get(row, self._last_id))
            if track := tracks.get(ids[-1]):
                track.mark_hit(box, self._time)
                velocities.append(track.velocity)
        for track_id in tracks.keys() - ids:
            tracks[track_id].mark_missed(self._time, after_pause)
            if tracks[track_id].state is TrackState.REMOVED:
                del tracks[track_id]
        for track_id, box, vine in zip(ids, boxes, is_vine.tolist(), strict=True):
            if track_id not in tracks:  # it probably moves as the others do
                velocity = sum(velocities, np.zeros(4)) / max(len(velocities), 1)
                tracks[track_id] = BoxTrack(box, self._time, velocity, vine)
        return ids

    def _associate(
        self, boxes: Boxes, is_vine: Array, landmark_boxes: Mapping[int, Array], after_pause: bool
    ) -> dict[int, int]:
        """The id for each box that matches, by the box's row. A vine never matches a post."""
        others = {key: track for key, track in self._tracks.items() if key not in landmark_boxes}
        ids, tracks, landmarks = [*landmark_boxes, *others], others.values(), len(landmark_boxes)
        predicted = [*landmark_boxes.values(), *(each.predict(self._time) for each in tracks)]
        ious = box_iou(_widened(boxes), _widened(np.array(predicted).reshape(-1, 4)))
        was_vine = np.array([True] * landmarks + [each.is_vine for each in tracks], bool)
        ious[is_vine[:, None] != was_vine] = 0
        if after_pause:
            without_odometry = ious[:, landmarks:]
            without_odometry[without_odometry < MIN_IOU_AFTER_PAUSE] = 0
        preferred = [True] * landmarks + [each.state is not TrackState.MISSED for each in tracks]
        return {row: ids[column] for row, column in _match(ious, preferred).items()}


def _widened(boxes: Boxes) -> Boxes:
    extra = np.maximum(boxes @ _MISSING_WIDTH, 0)
    widened: Boxes = boxes + extra[:, None] * _OUTWARDS
    return widened


def _match(ious: Array, preferred: list[bool]) -> dict[int, int]:
    """Match rows (boxes) with columns (tracks): the preferred columns first, then by IoU.

    A match is dropped if an equally preferred column that stays unmatched fits almost as well.
    """
    rows, columns = (each.tolist() for each in (ious >= MIN_IOU).nonzero())
    candidates = zip(ious[rows, columns].tolist(), rows, columns, strict=True)
    ranked = sorted(
        ((preferred[column], iou, row, column) for iou, row, column in candidates), reverse=True
    )
    matches: dict[int, int] = {}
    matched_ious, taken = {}, set()
    for _, iou, row, column in ranked:
        if row not in matches and column not in taken:
            matches[row], matched_ious[row] = column, iou
            taken.add(column)
    for is_preferred, iou, row, column in ranked:
        is_rival = (
            column not in taken and row in matches and is_preferred == preferred[matches[row]]
        )
        if is_rival and iou * MIN_IOU_RATIO > matched_ious[row]:
            del matches[row]
    return matches
