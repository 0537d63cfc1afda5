"""Tunes glibc's memory allocator. With another C library, these functions do nothing."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # malloc.h
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """Stop returning freed memory to the system, which costs each training step page faults."""
    if _glibc:
        _glibc.mallopt(M_MMAP_MAX, 0)
        _glibc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def release_freed_memory() -> None:
    """Return freed memory to the system, such as that of a model that a node has replaced."""
    if _glibc:
        _glibc.malloc_trim(0)
