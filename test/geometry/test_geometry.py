import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vine_seg_ros.geometry.boxes import box_iou, pixel_bounds
from vine_seg_ros.geometry.crops import GREY, crop_width, square_crop, uncrop
from vine_seg_ros.geometry.letterbox import Letterbox
from vine_seg_ros.geometry.poses import optical_rotation, quaternion_of

shapes = st.tuples(st.integers(1, 2500), st.integers(1, 2500))


@pytest.mark.parametrize(
    ("frame", "network", "expected"),
    [
        ((720, 1280), (100, 190, 200, 290), (200, 100, 400, 300)),
        ((1280, 720), (190, 100, 290, 200), (100, 200, 300, 400)),
        ((720, 1280), (-5, 100, 700, 600), (0, 0, 1280, 720)),
    ],
)
def test_network_boxes_return_to_the_frame(frame, network, expected):
    assert Letterbox.into(frame, (640, 640)).to_frame(np.array([network], np.float32)).tolist() == [
        list(expected)
    ]


@given(st.tuples(st.integers(200, 1300), st.integers(200, 1300)), st.booleans())
def test_a_painted_box_comes_back_where_it_was(shape, fixed):
    image = np.zeros((*shape, 3), np.uint8)
    image[70:, 31:150] = 255
    letterbox = Letterbox.into(shape, (640, 640)) if fixed else Letterbox.around(shape, 640)
    rows, columns = np.nonzero(letterbox.apply(image)[..., 0] > 127)
    found = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], np.float32)
    assert np.abs(letterbox.to_frame(found) - (31, 70, 150, shape[0])).max() <= 1.2


@given(shapes)
def test_the_canvas_is_the_smallest_that_the_network_takes(shape):
    letterbox = Letterbox.around(shape, 640)
    for canvas, content, frame in zip(letterbox.canvas, letterbox.content, shape, strict=True):
        assert canvas % 32 == 0
        assert 0 <= canvas - content < 32
        assert content <= min(frame, 640)


@given(st.floats(-40, 300), st.floats(-40, 200), st.floats(10, 200), st.floats(60, 200))
def test_uncropping_a_crop_puts_each_pixel_back(x, y, width, height):
    rows, columns = np.mgrid[:600, :700].astype(np.float32)
    box = np.array([x, y, x + width, y + height], np.float32) + 150
    x1, y1, x2, y2 = bounds = pixel_bounds(box, (600, 700))
    for ramp in (rows, columns):
        back = uncrop(square_crop(ramp, box, columns=crop_width(box, (48, 80))), box, bounds)
        assert np.abs(back - ramp[y1:y2, x1:x2])[1:-1, 1:-1].max() < 0.07


def test_a_crop_at_the_edge_is_padded_and_stays_centred():
    image = np.zeros((200, 200, 3), np.uint8)
    image[:, :10] = 255
    crop = square_crop(image, np.array([0, 20, 10, 148]))
    assert (crop[:, :59] == GREY).all()
    assert (crop[:, 59:69] == 255).all()
    assert not crop[:, 69:].any()


def test_iou_of_shifted_disjoint_and_empty_boxes():
    others = np.array([[5, 0, 15, 10], [20, 20, 30, 30], [3, 3, 3, 3]], np.float32)
    assert box_iou(np.array([[0, 0, 10, 10]], np.float32), others)[0] == pytest.approx(
        [1 / 3, 0, 0]
    )


@given(st.floats(-3, 3), st.floats(-1.5, 1.5), st.floats(-3, 3))
def test_a_quaternion_turns_vectors_as_its_matrix_does(yaw, pitch, roll):
    rotation, vector = optical_rotation(yaw, pitch, roll), np.array([1.0, 2.0, 3.0])
    *axis, w = quaternion_of(rotation)
    assert vector + 2 * np.cross(axis, np.cross(axis, vector) + w * vector) == pytest.approx(
        rotation @ vector, abs=1e-4
    )
