"""TensorRT 8.6 to 11: `build` makes an engine, `cache` keeps it, `engine` runs it on `cuda`."""

__all__ = ["cache"]
