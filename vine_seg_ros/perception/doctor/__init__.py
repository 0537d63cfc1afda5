"""`vine-seg doctor`: checks and times the model on every runtime.

`report` is the entry point. It describes the `machine`, and gives each runtime's `timing` and its
`agreement` with float32.
"""

__all__ = ["report"]
