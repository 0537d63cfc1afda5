import struct

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vine_seg_ros import VineSegError
from vine_seg_ros.core.images import decode_image
from vine_seg_ros.core.pixels import decode_compressed, decode_raw

BGR = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
RED = (0, 0, 254)


def raw(pixels, encoding, big_endian=False, padding=0):
    rows = np.frombuffer(pixels.tobytes(), np.uint8).reshape(len(pixels), -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=99)
    return decode_raw(rows.ravel(), encoding, *pixels.shape[:2], rows.shape[1], big_endian)


def encoded(image, suffix):
    return cv2.imencode(suffix, image)[1].ravel()


@pytest.mark.parametrize(
    ("encoding", "pair"),
    [
        ("yuyv", "515A51F0"),
        ("yuv422_yuy2", "515A51F0"),
        ("uyvy", "5A51F051"),
        ("yuv422", "5A51F051"),
    ],
)
def test_packed_yuv_red_is_red(encoding, pair):
    data = np.frombuffer(bytes.fromhex(pair) * 4, np.uint8)
    assert np.abs(decode_raw(data, encoding, 2, 4, 8) - np.array(RED)).max() <= 2


@pytest.mark.parametrize(("encoding", "chroma"), [("nv12", "5AF0"), ("NV21", "F05A")])
@pytest.mark.parametrize("step", [4, 6])
def test_planar_yuv_red_is_red(encoding, chroma, step):
    data = np.frombuffer(b"\x51" * 8 + bytes.fromhex(chroma) * 2, np.uint8)
    assert np.abs(decode_raw(data, encoding, 2, 4, step) - np.array(RED)).max() <= 2


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
@pytest.mark.parametrize("bits", [8, 16])
def test_a_bayer_image_lit_at_its_red_sites_is_red(pattern, bits):
    mosaic = np.zeros((8, 8), f"u{bits // 8}")
    row, column = divmod(pattern.index("r"), 2)
    mosaic[row::2, column::2] = 2**bits - 1
    assert (raw(mosaic, f"bayer_{pattern}{bits}")[2:-2, 2:-2] == (0, 0, 255)).all()


@given(
    st.sampled_from(["bgr", "rgb", "bgra", "rgba"]),
    st.sampled_from(["u1", "<u2", ">u2"]),
    st.integers(0, 9),
)
def test_every_channel_order_depth_and_padding_gives_the_same_pixels(order, dtype, padding):
    pixels = np.dstack([BGR, BGR[..., 0]])[..., ["bgra".index(each) for each in order]]
    wide = dtype != "u1"
    pixels = (pixels.astype(int) * 256 + 7 if wide else pixels).astype(dtype)
    assert (raw(pixels, f"{order}{16 if wide else 8}", dtype == ">u2", padding) == BGR).all()


@pytest.mark.parametrize("encoding", ["mono8", "8UC1"])
def test_grey_fills_all_channels(encoding):
    assert (raw(BGR[..., 0], encoding) == BGR[..., :1]).all()


def test_two_by_two_rgb_with_a_step_of_eight():
    data = np.array([1, 2, 3, 4, 5, 6, 0, 0, 7, 8, 9, 10, 11, 12, 0, 0], np.uint8)
    assert decode_raw(data, "rgb8", 2, 2, 8).tolist() == [
        [[3, 2, 1], [6, 5, 4]],
        [[9, 8, 7], [12, 11, 10]],
    ]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("rgb8", 2, 2, 5), "step is 5"),
        (("rgb8", 3, 2, 6), "has 12 bytes"),
        (("32FC1", 1, 1, 4), "'32FC1'"),
        (("bgr8", 0, 0, 0), "0×0"),
        (("mono8", 2**31, 1, 1), "16384"),
        (("yuyv", 1, 3, 6), "even"),
        (("nv12", 3, 2, 2), "even"),
    ],
)
def test_a_bad_raw_frame_gives_its_reason(arguments, reason):
    with pytest.raises(VineSegError, match=reason):
        decode_raw(np.zeros(12, np.uint8), *arguments)


@given(
    st.sampled_from(["bayer_rggb8", "bayer_grbg16", "nv21", "uyvy", "rgba16", "mono16"]),
    *[st.integers(0, 6)] * 2,
    st.integers(0, 50),
    st.integers(0, 300),
)
def test_any_header_gives_an_image_of_its_size_or_a_reason(encoding, height, width, step, length):
    try:
        image = decode_raw(np.zeros(length, np.uint8), encoding, height, width, step)
    except VineSegError:
        return
    assert image.shape == (height, width, 3)


def test_compressed_images_follow_image_transports_format_string():
    assert (decode_compressed(encoded(BGR, ".png"), "rgb8; png compressed bgr8") == BGR).all()
    assert (
        decode_compressed(encoded(BGR[..., ::-1], ".png"), "rgb8; png compressed rgb8") == BGR
    ).all()
    assert decode_compressed(encoded(BGR, ".jpg"), "jpeg").shape == BGR.shape
    mosaic = BGR[..., 0]
    assert (
        decode_compressed(encoded(mosaic, ".png"), "bayer_rggb8; png compressed ")
        == raw(mosaic, "bayer_rggb8")
    ).all()


@pytest.mark.parametrize(
    ("description", "reason"),
    [("h264", "h264"), ("16UC1; compressedDepth png", "depth"), ("jpeg", "damaged")],
)
def test_what_is_no_colour_still_is_refused_by_name(description, reason):
    with pytest.raises(VineSegError, match=reason):
        decode_compressed(np.zeros(40, np.uint8), description)


def with_exif(jpeg, orientation, thumbnail=b""):
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 3, 1, orientation, 0) + thumbnail
    return jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:]


def test_exif_orientation_turns_the_image():
    stored = encoded(np.zeros((20, 40, 3), np.uint8), ".jpg").tobytes()
    assert decode_image(with_exif(stored, 6)).shape == (40, 20, 3)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@given(share=st.floats(0, 0.95))
def test_a_cut_file_is_never_completed_with_made_up_pixels(view, suffix, share):
    whole = encoded(view.image[:96, :96], suffix).tobytes()
    if suffix == ".jpg":
        whole = with_exif(whole, 1, thumbnail=encoded(BGR, ".jpg").tobytes())
        assert decode_image(whole + b"a phone's trailer").shape == (96, 96, 3)
    with pytest.raises(VineSegError, match="cut short"):
        decode_image(whole[: int(len(whole) * share)])
