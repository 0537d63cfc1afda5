"""Builds messages. Every field is given, since rosbags' classes have no defaults."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Array, Image, Shape
from vine_seg_ros.core.units import NANOSECONDS
from vine_seg_ros.frames.instances import Instances
from vine_seg_ros.geometry.camera_model import CameraModel
from vine_seg_ros.geometry.poses import Pose, quaternion_of

# By encoding: a channel's dtype, and the array's shape after height and width
LAYOUTS = {
    "bgr8": ("u1", (3,)),
    "rgb8": ("u1", (3,)),
    "mono8": ("u1", ()),
    "mono16": ("<u2", ()),
    "16UC1": ("<u2", ()),
    "32FC1": ("<f4", ()),
}
JPEG_QUALITY = 80


@dataclass(frozen=True)
class Messages:
    """A factory of messages, with the classes of rclpy or of rosbags."""

    class_of: Callable[[str], Any]  # from a name such as sensor_msgs/msg/Image
    zeros: Callable[[int], Any]  # that many bytes, in the type that the library wants for uint8[]

    def header(self, stamp_ns: int, frame_id: str) -> Any:
        """A std_msgs/Header."""
        seconds, rest = divmod(stamp_ns, NANOSECONDS)
        stamp = self.class_of("builtin_interfaces/msg/Time")(sec=seconds, nanosec=rest)
        return self.class_of("std_msgs/msg/Header")(stamp=stamp, frame_id=frame_id)

    def blank_image(self, header: Any, shape: Shape, encoding: str) -> tuple[Any, Array]:
        """A black sensor_msgs/Image and a view of its pixels, so that drawing needs no copy."""
        dtype, channels = LAYOUTS[encoding]
        step = shape[1] * np.dtype(dtype).itemsize * max(channels, default=1)
        message = self.class_of("sensor_msgs/msg/Image")(
            header=header,
            height=shape[0],
            width=shape[1],
            encoding=encoding,
            is_bigendian=0,
            step=step,
            data=self.zeros(0),
        )
        message.data = self.zeros(shape[0] * step)  # rclpy's constructor would copy it
        return message, np.frombuffer(message.data, dtype).reshape(*shape, *channels)

    def image(self, header: Any, pixels: Array, encoding: str) -> Any:
        """A sensor_msgs/Image. Colour pixels are given as BGR, whatever the encoding."""
        message, view = self.blank_image(header, pixels.shape[:2], encoding)
        view[:] = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if encoding == "rgb8" else pixels
        return message

    def jpeg(self, header: Any, image: Image) -> Any:
        """A sensor_msgs/CompressedImage, as image_transport makes them from rgb8."""
        encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].ravel()
        return self.class_of("sensor_msgs/msg/CompressedImage")(
            header=header, format="rgb8; jpeg compressed bgr8", data=self.bytes_of(encoded)
        )

    def label_image(self, header: Any, found: Instances) -> Any:
        """A mono16 Image in which 0 is background and value i is detection i - 1."""
        message, view = self.blank_image(header, found.shape, "mono16")
        found.paint(view, range(1, len(found) + 1))
        return message

    def binary_mask(self, header: Any, found: Instances) -> Any:
        """A mono8 Image that is 255 under any mask."""
        message, view = self.blank_image(header, found.shape, "mono8")
        found.paint(view, [255] * len(found))
        return message

    def detections(self, header: Any, found: Instances) -> Any:
        """A vision_msgs/Detection2DArray."""
        vision, origin, detections = self.vision, self.pose(), []
        for index, (x1, y1, x2, y2) in enumerate(found.boxes.tolist()):
            centre = vision("Pose2D")(
                position=vision("Point2D")(x=(x1 + x2) / 2, y=(y1 + y2) / 2), theta=0.0
            )
            box = vision("BoundingBox2D")(center=centre, size_x=x2 - x1, size_y=y2 - y1)
            score = float(found.scores[index])
            result = self.hypothesis(found.classes[index], score, origin, np.zeros(36))
            name = str(found.ids[index]) if found.ids else ""
            detections.append(
                vision("Detection2D")(header=header, results=[result], bbox=box, id=name)
            )
        return vision("Detection2DArray")(header=header, detections=detections)

    def camera_info(self, header: Any, camera: CameraModel) -> Any:
        """A sensor_msgs/CameraInfo of a camera without distortion."""
        whole = self.class_of("sensor_msgs/msg/RegionOfInterest")(
            x_offset=0, y_offset=0, height=0, width=0, do_rectify=False
        )
        return self.class_of("sensor_msgs/msg/CameraInfo")(
            header=header,
            height=camera.shape[0],
            width=camera.shape[1],
            distortion_model="plumb_bob",
            d=np.zeros(5),
            k=camera.matrix.ravel(),
            r=np.eye(3).ravel(),
            p=np.column_stack([camera.matrix, np.zeros(3)]).ravel(),
            binning_x=0,
            binning_y=0,
            roi=whole,
        )

    def transform(self, header: Any, child: str, pose: Pose) -> Any:
        """A tf2_msgs/TFMessage with the pose of `child` in the header's frame."""
        transform = self.class_of("geometry_msgs/msg/Transform")(
            translation=self.geometry("Vector3", pose[:3, 3]),
            rotation=self.geometry("Quaternion", quaternion_of(pose)),
        )
        stamped = self.class_of("geometry_msgs/msg/TransformStamped")(
            header=header, child_frame_id=child, transform=transform
        )
        return self.class_of("tf2_msgs/msg/TFMessage")(transforms=[stamped])

    def pose(self, position: Any = (0, 0, 0), quaternion: Any = (0, 0, 0, 1)) -> Any:
        """A geometry_msgs/Pose."""
        return self.class_of("geometry_msgs/msg/Pose")(
            position=self.geometry("Point", position),
            orientation=self.geometry("Quaternion", quaternion),
        )

    def hypothesis(self, name: str, score: float, pose: Any, covariance: Array) -> Any:
        """A vision_msgs/ObjectHypothesisWithPose."""
        return self.vision("ObjectHypothesisWithPose")(
            hypothesis=self.vision("ObjectHypothesis")(class_id=name, score=score),
            pose=self.class_of("geometry_msgs/msg/PoseWithCovariance")(
                pose=pose, covariance=covariance.ravel()
            ),
        )

    def vision(self, name: str) -> Any:
        """A class of vision_msgs."""
        return self.class_of(f"vision_msgs/msg/{name}")

    def bytes_of(self, values: Array) -> Any:
        """An array's memory, for a uint8[] field."""
        data = self.zeros(values.nbytes)
        np.frombuffer(data, values.dtype)[:] = values.ravel()
        return data

    def geometry(self, name: str, values: Any) -> Any:
        """A Point, Vector3 or Quaternion."""
        return self.class_of(f"geometry_msgs/msg/{name}")(
            **dict(zip("xyzw", map(float, values), strict=False))
        )
