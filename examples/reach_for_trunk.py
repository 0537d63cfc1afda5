"""What an arm's controller does: select the nearest trunk, then read its base and its bark.

    python examples/reach_for_trunk.py [--ros-args -r __ns:=/robot]

It uses only rclpy and standard messages, so it can be copied into any package.
"""

import math
import signal

import numpy as np
import rclpy
from geometry_msgs.msg import PointStamped
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import PointCloud2
from vision_msgs.msg import Detection2DArray, Detection3DArray


class Arm(Node):
    def __init__(self):
        super().__init__("arm")
        self.done = False
        self.trunks = {}  # by id, of the newest frame
        self.target = None
        self.next_selection = 0
        self.select = self.create_publisher(PointStamped, "trunk_segmenter/select", 1)
        for kind, topic, callback in (
            (Detection2DArray, "detections", self.on_detections),
            (Detection2DArray, "target", self.on_target),
            (Detection3DArray, "trunks", self.on_trunks),
            (PointCloud2, "target/points", self.on_points),
        ):
            self.create_subscription(kind, f"trunk_segmenter/{topic}", callback, 2)

    def on_detections(self, message):
        """A selection names a pixel of one frame, so it holds however far the camera has moved."""
        located = [each for each in message.detections if each.id in self.trunks]
        now = self.get_clock().now().nanoseconds
        if located and self.target is None and now > self.next_selection:
            middle = max(located, key=lambda each: each.bbox.size_y).bbox.center.position
            selection = PointStamped(header=message.header)
            selection.point.x, selection.point.y = middle.x, middle.y
            self.select.publish(selection)
            self.next_selection = now + 10**9

    def on_target(self, message):
        self.target = message.detections[0].id if message.detections else None

    def on_trunks(self, message):
        self.trunks = {each.id: each for each in message.detections}

    def on_points(self, cloud):
        if not cloud.width or self.target not in self.trunks:
            return  # it is missed, or has no depth yet
        trunk = self.trunks[self.target]
        base, covariance = trunk.results[0].pose.pose.position, trunk.results[0].pose.covariance
        bark = np.frombuffer(cloud.data, "<f4").reshape(-1, 3)
        print(
            f"vine {trunk.id}: base ({base.x:.3f}, {base.y:.3f}, {base.z:.3f}) in "
            f"{cloud.header.frame_id}, deviation {math.sqrt(covariance[0] + covariance[7]):.3f} m, "
            f"diameter {trunk.bbox.size.x:.3f} m, {len(bark)} points to z = {bark[:, 2].max():.2f}"
        )
        self.done = True


if __name__ == "__main__":
    # The signal only sets a flag: a KeyboardInterrupt inside rclpy can end in a traceback.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    arm = Arm()
    signal.signal(signal.SIGINT, lambda *_: setattr(arm, "done", True))
    while not arm.done:
        rclpy.spin_once(arm, timeout_sec=0.2)
    rclpy.shutdown()
