"""An NVIDIA Jetson's release and power settings.

scripts/setup imports this before any dependency is installed.
"""

import re
import subprocess
from pathlib import Path

RELEASE_FILE = Path("/etc/nv_tegra_release")
CLOCKS_FOLDER = Path("/sys/class/devfreq")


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


def power_mode() -> str:
    """The name of the mode that `nvpmodel` has set, such as `15W`; empty if it does not say."""
    try:
        answer = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    found = re.search(r"NV Power Mode: *(\S+)", answer.stdout)
    return found[1] if found else ""


def gpu_clock_range() -> tuple[int, int] | None:
    """The lowest and highest clock that the GPU may take, in MHz."""
    try:
        gpu = min(CLOCKS_FOLDER.glob("*gpu*"))
        low, high = (int((gpu / name).read_text()) // 10**6 for name in ("min_freq", "max_freq"))
    except (OSError, ValueError):
        return None
    return low, high
