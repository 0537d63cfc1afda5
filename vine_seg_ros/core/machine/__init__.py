"""Facts about this computer: its CPU, its memory allocator and, on a Jetson, its release."""

__all__ = ["cpu", "jetson", "memory"]
