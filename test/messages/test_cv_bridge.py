"""cv_bridge is the oracle for unpadded images, and a reader of ours. It needs numpy 1."""

import array

import numpy as np
import pytest

cv_bridge = pytest.importorskip("cv_bridge")
pytest.importorskip("rclpy")

from sensor_msgs.msg import Image

from vine_seg_ros.messages.reading import image_of
from vine_seg_ros.nodes.common.ros import MESSAGES

BYTES = {
    "mono8": 1, "bgr8": 3, "rgb8": 3, "bgra8": 4, "rgba8": 4, "yuv422": 2,
    "mono16": 2, "bgr16": 6, "rgb16": 6, "bgra16": 8, "rgba16": 8,
    "bayer_rggb8": 1, "bayer_bggr8": 1, "bayer_gbrg8": 1, "bayer_grbg8": 1,
}  # fmt: skip


@pytest.mark.parametrize("encoding", BYTES)
@pytest.mark.parametrize("big_endian", [0, 1])
def test_we_decode_as_cv_bridge_does(encoding, big_endian):
    data = array.array("B", np.random.default_rng(0).bytes(12 * 16 * BYTES[encoding]))
    message = Image(
        height=12,
        width=16,
        encoding=encoding,
        is_bigendian=big_endian,
        step=16 * BYTES[encoding],
        data=data,
    )
    theirs = cv_bridge.CvBridge().imgmsg_to_cv2(message, "bgr8")
    assert np.abs(image_of(message).astype(int) - theirs).max() <= ("16" in encoding)


def test_cv_bridge_reads_what_we_publish(view):
    bridge, header = cv_bridge.CvBridge(), MESSAGES.header(1, "camera")
    labels = view.trunks.label_image()
    assert (
        bridge.imgmsg_to_cv2(MESSAGES.label_image(header, view.trunks), "mono16") == labels
    ).all()
    assert (
        bridge.imgmsg_to_cv2(MESSAGES.binary_mask(header, view.trunks), "mono8")
        == (labels > 0) * 255
    ).all()
    assert (
        bridge.imgmsg_to_cv2(MESSAGES.image(header, view.image, "rgb8"), "bgr8") == view.image
    ).all()
    jpeg = bridge.compressed_imgmsg_to_cv2(MESSAGES.jpeg(header, view.image), "bgr8")
    assert np.abs(jpeg.astype(int) - view.image).mean() < 6
