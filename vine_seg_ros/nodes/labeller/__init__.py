"""The `labeller` node, which logs frames into a project and labels them on demand."""
