"""Two requests to glibc's allocator. With another C library they do nothing."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # malloc.h
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """For training: otherwise each step gives its large tensors back, and faults them in again."""
    if _glibc:
        _glibc.mallopt(M_MMAP_MAX, 0)
        _glibc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def release_freed_memory() -> None:
    """For a node: otherwise replaced models and ended threads leave their memory resident."""
    if _glibc:
        _glibc.malloc_trim(0)
