"""The least that a node can do: for each frame, publish a ready-made mask with its header."""

import rclpy
from sensor_msgs.msg import Image

from vine_seg_ros.nodes.common.ros import MESSAGES, OUTPUT_QOS

masks = {}


def relay(frame):
    shape = frame.height, frame.width
    if shape not in masks:
        masks[shape], _ = MESSAGES.blank_image(frame.header, shape, "mono16")
    masks[shape].header = frame.header
    publisher.publish(masks[shape])


rclpy.init()
node = rclpy.create_node("relay")
publisher = node.create_publisher(Image, "~/mask", OUTPUT_QOS)
node.create_subscription(Image, "~/image", relay, 5)
rclpy.spin(node)
