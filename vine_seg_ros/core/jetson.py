"""Recognises an NVIDIA Jetson. scripts/setup imports this before any dependency is installed."""

import re
from pathlib import Path

RELEASE_FILE = Path("/etc/nv_tegra_release")


def is_jetson() -> bool:
    """Whether this machine runs Jetson Linux."""
    return RELEASE_FILE.exists()


def l4t_release() -> str:
    """The version of Jetson Linux (L4T), such as `36.4.3`; empty on another machine."""
    text = RELEASE_FILE.read_text(errors="replace") if is_jetson() else ""
    found = re.search(r"R(\d+) \(release\), REVISION: ([\d.]+)", text)
    return ".".join(found.groups()) if found else ""


def jetpack_version() -> int | None:
    """6 for L4T 36, which has CUDA 12; 7 for the later ones, with CUDA 13; None elsewhere."""
    if not is_jetson():
        return None
    return 6 if l4t_release().startswith("36.") else 7
