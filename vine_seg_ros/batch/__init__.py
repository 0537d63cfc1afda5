"""`vine-seg segment`: runs the pipeline over recordings, here or on a cluster, and resumes.

Start at `segment.segment`. Each frame's result goes into the `journal`, under one of the `keys`. To
write something besides instances.json, add it to `outputs.ExtraOutputs`.
"""

__all__ = ["inference", "outputs", "segment"]
