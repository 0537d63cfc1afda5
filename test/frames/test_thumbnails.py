import numpy as np

from vine_seg_ros.frames.thumbnails import sharpness, thumbnail_of


def test_a_single_pixel_has_a_thumbnail_of_its_colour_and_no_detail():
    pixel = np.array([[[1, 2, 3]]], np.uint8)
    assert (thumbnail_of(pixel).reshape(-1, 3) == pixel[0]).all()
    assert sharpness(pixel) == 0
