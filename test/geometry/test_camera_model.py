import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vine_seg_ros.geometry.camera_model import CameraModel
from vine_seg_ros.messages.reading import camera_model_of
from vine_seg_ros.recordings.bags.writer import BAG_MESSAGES


@pytest.mark.parametrize(
    ("model", "distortion"),
    [
        ("plumb_bob", []),
        ("plumb_bob", [-0.3, 0.1, 0.002, -0.001, -0.01]),
        ("rational_polynomial", [0.3, 0.05, 0, 0, 0.01, 0.5, 0.02, 0]),
        ("equidistant", [0.02, -0.01, 0, 0]),
    ],
)
@given(x=st.floats(0, 640), y=st.floats(0, 480))
def test_a_pixels_ray_leads_back_to_it(model, distortion, x, y):
    camera = CameraModel(
        (480, 640), np.array([470, 465]), np.array([325, 236]), np.array(distortion), model
    )
    np.testing.assert_allclose(
        camera.project(2 * camera.rays(np.array([[x, y]]))), [[x, y]], atol=0.05
    )
    assert camera.project(np.array([[50.0, 0, 1]]))[0, 0] > 640


def test_a_camera_info_has_whole_numbers_at_pixel_centres_and_the_model_halves():
    info = BAG_MESSAGES.camera_info(None, CameraModel.pinhole((480, 640), 500))
    assert (info.k[2], info.k[5]) == (319.5, 239.5)
    point, zero = np.array([[0.3, -0.2, 2.0]]), np.zeros(3)
    in_opencv = cv2.projectPoints(point, zero, zero, info.k.reshape(3, 3), info.d)[0][0]
    for rectified in (False, True):
        np.testing.assert_allclose(camera_model_of(info, rectified).project(point), in_opencv + 0.5)
