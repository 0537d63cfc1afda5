"""Gives trunks ids from frame to frame, estimates their 3D positions, and selects a target.

Start at `tracker.Tracker`, which owns all tracking state and has two steps for each frame:

    associate   iou_tracker, track        boxes get ids, by their overlap with predicted boxes
    locate      localisation              masks and depth give an observation of each trunk's base
                landmark_map, landmark    a Kalman filter for each vine takes the observations in
                matched_frame             landmarks and observations become the frame's `Trunk`s

`map_snapshot` is what the second step hands back to the first. The rest only uses the tracker's
results: `target_selector` picks the trunks to segment, `surface` gives a trunk's point cloud, and
`rows` makes a map of a whole drive. A new output belongs beside those.
"""

__all__ = ["classes", "landmark", "rows", "surface", "target_selector", "tracker"]
