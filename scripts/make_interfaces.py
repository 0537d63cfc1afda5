"""Builds the message packages that have no wheels into this environment, for development only.

The types match vision_msgs 4 and tf2_msgs field for field, so they talk to the real ones.
"""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from vine_seg_ros.messages.definitions import VISION_MSGS

PACKAGES = {
    "vision_msgs": VISION_MSGS,
    "tf2_msgs": {"TFMessage": ("geometry_msgs/TransformStamped[] transforms",)},
}
CMAKE = """cmake_minimum_required(VERSION 3.20)
project({name})
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)
rosidl_generate_interfaces({name} {files} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
"""
MANIFEST = """<package format="3">
<name>{name}</name><version>0.0.0</version><description>For development</description>
<maintainer email="maintainers@example.org">vine_seg_ros maintainers</maintainer>
<license>Apache-2.0</license><member_of_group>rosidl_interface_packages</member_of_group>
<export><build_type>ament_cmake</build_type></export>
</package>
"""


def main():
    prefix = Path(sys.prefix)
    # The wheels name include folders of the machine that built them.
    for export in prefix.glob("share/*/cmake/*_generator_pyExport.cmake"):
        export.write_text(
            re.sub(r'(INTERFACE_INCLUDE_DIRECTORIES) "[^"]*"', r'\1 ""', export.read_text())
        )

    with TemporaryDirectory() as workspace:
        for name, types in PACKAGES.items():
            source = Path(workspace, name)
            (source / "msg").mkdir(parents=True)
            for kind, fields in types.items():
                (source / "msg" / f"{kind}.msg").write_text("\n".join(fields) + "\n")
            files = " ".join(f"msg/{kind}.msg" for kind in types)
            (source / "CMakeLists.txt").write_text(CMAKE.format(name=name, files=files))
            (source / "package.xml").write_text(MANIFEST.format(name=name))
        options = ["-Wno-dev", "-DBUILD_TESTING=OFF", f"-DPython3_EXECUTABLE={sys.executable}"]
        command = ["colcon", "build", "--merge-install", "--install-base", prefix, "--cmake-args"]
        subprocess.run([sys.executable, "-m", *command, *options], cwd=workspace, check=True)


if __name__ == "__main__":
    main()
