"""A rendered vineyard with exact ground truth, for tests, benchmarks and training data.

`vineyard.Vineyard(seed)` is the scene, `viewpoints` has cameras, and `renderer.render` draws one
frame. `drive.drive` adds a robot's depth and odometry, with or without their errors.

The world is in metres, with x along the rows, y to the left and z up.
"""

__all__ = ["drive", "renderer", "settings", "viewpoints", "vineyard", "workload"]
