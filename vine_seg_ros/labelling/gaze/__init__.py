"""`vine-seg gaze`: labels from an eye tracker's recording.

`label.label_by_gaze` is the entry point. `trackers` reads the samples, `fixations` groups them and
`scene` finds their frames. `clicks` or `superpixels` then makes the masks.
"""

__all__ = ["label", "scene", "settings", "trackers"]
