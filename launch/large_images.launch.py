"""Gives the Fast DDS profile for large images to the processes that are started after it.

The other launch files include it. Include it before your camera driver too.
"""

import shutil
from pathlib import Path

from launch.actions import OpaqueFunction, SetEnvironmentVariable
from launch.substitutions import PathJoinSubstitution
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription

# The signs that the user has configured Fast DDS. It reads the files from the working directory.
OWN_VARIABLES = (
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
)
OWN_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
SHARED_MEMORY = Path("/dev/shm")
LEAST_FREE_BYTES = 256 * 2**20  # each process takes 32 MiB, and a container has 64 by default


def profile(context):
    """Set the profile, unless the user has one. It adds shared memory, and keeps discovery."""
    if any(name in context.environment for name in OWN_VARIABLES):
        return []
    if any(Path(name).exists() for name in OWN_FILES):
        return []
    if not SHARED_MEMORY.is_dir() or shutil.disk_usage(SHARED_MEMORY).free < LEAST_FREE_BYTES:
        return []
    share = FindPackageShare("vine_seg_ros")
    path = PathJoinSubstitution([share, "config", "fastdds_large_images.xml"])
    return [SetEnvironmentVariable("FASTRTPS_DEFAULT_PROFILES_FILE", path)]


def generate_launch_description():
    """No group of its own: the variable must last to the end of the including file's group."""
    return LaunchDescription([OpaqueFunction(function=profile)])
