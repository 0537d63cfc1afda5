"""Facts about this computer: its CPU, its memory allocator and, on a Jetson, its release."""
