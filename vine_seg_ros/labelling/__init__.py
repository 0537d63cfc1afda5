"""Makes a project's labels: from a person's edits and clicks, from gaze, or by a model.

- `editing`: the session that the page and the node edit through, and the editing tools.
- `operations`: functions on a frame's labels, which the tools and the labeller share.
- `teach`, `label`, `loading`: fine-tune a project's labeller, run it on all frames, load it.
- `jobs`: runs `teach`, `label` and exports for the commands, the page and the node.
- `dropclick`: the labeller itself, which turns clicks into masks and proposes other objects.
- `gaze`, `pseudo_labels`: the commands `gaze` and `pseudo-label`.
"""

__all__ = [
    "dropclick",
    "editing",
    "errors",
    "gaze",
    "jobs",
    "label",
    "loading",
    "operations",
    "pseudo_labels",
]
