"""The messages of the 3D output topics."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.frames.drawing import PALETTE, WHITE
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.frames.vines import Trunk
from vine_seg_ros.geometry.poses import IDENTITY, Pose, quaternion_of
from vine_seg_ros.messages.results import LazyMessages
from vine_seg_ros.messages.writing import Messages

CYLINDER, LINE_STRIP, TEXT = 3, 4, 9  # constants of Marker
ADD, DELETE = 0, 2
FLOAT32 = 7  # of PointField
MARKER_SECONDS = 10  # so that RViz shows the vines just passed
UNKNOWN_DIAMETER = 0.01  # metres, for the marker of a trunk that has had no mask


@dataclass(frozen=True, eq=False)
class PositionResult:
    """A frame's trunks of known position. The header has its stamp, and the target frame."""

    header: Any
    found: Instances
    trunks: Sequence[Trunk] = ()
    robot_in_target: Pose = field(default_factory=IDENTITY.copy)  # its z axis is up
    target: Trunk | None = None

    def position_topics(self, make: Messages) -> LazyMessages:
        """The trunks as detections and as RViz markers."""
        return {"trunks": lambda: self.detections(make), "markers": lambda: self.markers(make)}

    def detections(self, make: Messages) -> Any:
        """A vision_msgs/Detection3DArray. A base that was not seen adds a second hypothesis."""
        upright, detections = quaternion_of(self.robot_in_target), []
        for trunk in self.trunks:
            covariance = np.zeros((6, 6))
            covariance[:3, :3] = trunk.covariance
            base, diameter = make.pose(trunk.base, upright), np.nan_to_num(trunk.diameter)
            names = [(self.found.classes[trunk.index], float(self.found.scores[trunk.index]))]
            names += [(f"base_{trunk.flag}", 0.0)] if trunk.flag else []
            box = make.vision("BoundingBox3D")(
                center=make.pose(self._above(trunk, trunk.height / 2), upright),
                size=make.geometry("Vector3", (diameter, diameter, trunk.height)),
            )
            results = [make.hypothesis(*each, base, covariance) for each in names]
            detections.append(
                make.vision("Detection3D")(
                    header=self.header, results=results, bbox=box, id=str(trunk.id)
                )
            )
        return make.vision("Detection3DArray")(header=self.header, detections=detections)

    def markers(self, make: Messages) -> Any:
        """A visualization_msgs/MarkerArray: cylinders, ids and the target's centre line."""
        upright, markers = quaternion_of(self.robot_in_target), []
        for trunk in self.trunks:
            colour = WHITE if trunk is self.target else PALETTE[trunk.id % len(PALETTE)]
            diameter = np.fmax(trunk.diameter, UNKNOWN_DIAMETER)
            body = self._marker(make, "trunks", trunk.id, CYLINDER, colour)
            body.pose = make.pose(self._above(trunk, trunk.height / 2), upright)
            body.scale = make.geometry("Vector3", (diameter, diameter, max(trunk.height, 0.01)))
            body.color.a = 0.4 if trunk.flag else 0.8
            label = self._marker(make, "ids", trunk.id, TEXT, colour)
            label.pose = make.pose(self._above(trunk, trunk.height + 0.1))
            label.text, label.scale.z = str(trunk.id), 0.12
            markers += [body, label]
        line = self._marker(make, "centre_line", 0, LINE_STRIP, (0, 0, 255))
        line.action, line.scale.x = ADD if self.target else DELETE, 0.005
        if self.target:
            line.points = [make.geometry("Point", each) for each in self.target.centre_line[::-1]]
        return make.class_of("visualization_msgs/msg/MarkerArray")(markers=[*markers, line])

    def cloud(self, make: Messages, points: Array) -> Any:
        """A sensor_msgs/PointCloud2 of points (n, 3)."""
        point_field = make.class_of("sensor_msgs/msg/PointField")
        return make.class_of("sensor_msgs/msg/PointCloud2")(
            header=self.header,
            height=1,
            width=len(points),
            fields=[
                point_field(name=name, offset=4 * index, datatype=FLOAT32, count=1)
                for index, name in enumerate("xyz")
            ],
            is_bigendian=False,
            point_step=12,
            row_step=12 * len(points),
            data=make.bytes_of(points.astype("<f4")),
            is_dense=True,
        )

    def _above(self, trunk: Trunk, height: float) -> Array:
        """The point `height` metres above its base."""
        above: Array = trunk.base + self.robot_in_target[:3, 2] * height
        return above

    def _marker(
        self, make: Messages, namespace: str, marker_id: int, kind: int, bgr: Sequence[int]
    ) -> Any:
        blue, green, red = (each / 255 for each in bgr)
        return make.class_of("visualization_msgs/msg/Marker")(
            header=self.header,
            ns=namespace,
            id=marker_id % 2**31,
            type=kind,
            action=ADD,
            pose=make.pose(),
            scale=make.geometry("Vector3", (0, 0, 0)),
            color=make.class_of("std_msgs/msg/ColorRGBA")(r=red, g=green, b=blue, a=1.0),
            lifetime=make.class_of("builtin_interfaces/msg/Duration")(
                sec=MARKER_SECONDS, nanosec=0
            ),
            frame_locked=False,
            points=[],
            colors=[],
            texture_resource="",
            texture=make.class_of("sensor_msgs/msg/CompressedImage")(
                header=self.header, format="", data=make.zeros(0)
            ),
            uv_coordinates=[],
            text="",
            mesh_resource="",
            mesh_file=make.class_of("visualization_msgs/msg/MeshFile")(
                filename="", data=make.zeros(0)
            ),
            mesh_use_embedded_materials=False,
        )
