"""Draws each class's worst misses and most confident false boxes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

import cv2
import numpy as np

from vine_seg_ros.core.arrays import Image
from vine_seg_ros.core.errors import VineSegError
from vine_seg_ros.core.folders import replacing_folder
from vine_seg_ros.core.images import write_image
from vine_seg_ros.datasets.image_files import load_frame
from vine_seg_ros.evaluation.class_scores import ClassScores, Mistake
from vine_seg_ros.frames.drawing import WHITE, contact_sheet
from vine_seg_ros.geometry.boxes import box_iou

MOST_TILES, COLUMNS = 24, 6
SIDE, LINE_HEIGHT = 320, 17  # pixels
CONTEXT = 1.8  # a tile shows this many times the longer side of its box,
LEAST_CONTEXT = 0.25  # and at least this share of the image's shorter side
MISSED, PREDICTED, CROWD = (0, 240, 255), (255, 0, 255), (255, 160, 0)  # BGR
LEGEND = (("missed", MISSED), ("predicted", PREDICTED), ("labelled", WHITE), ("crowd", CROWD))
FONT, FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.45
Colour = tuple[int, int, int]


def write_sheets(out: Path, classes: Mapping[str, ClassScores]) -> list[Path]:
    """Write `<class>_missed.jpg` and `<class>_false.jpg` for each class with such mistakes."""
    files = []
    with replacing_folder(out) as staged:
        staged.mkdir()
        for name, scores in classes.items():
            for kind, mistakes, order in (
                ("missed", scores.misses, "largest"),
                ("false", scores.false_boxes, "most confident"),
            ):
                if shown := mistakes[:MOST_TILES]:
                    title = f"{name}: the {len(shown)} {order} of {len(mistakes)} {kind}"
                    files.append(f"{quote(name, safe=' ')}_{kind}.jpg")
                    write_image(staged / files[-1], _sheet(title, shown))
    return [out / each for each in files]


def _sheet(title: str, mistakes: Sequence[Mistake]) -> Image:
    grid = contact_sheet([_tile(each) for each in mistakes], SIDE, COLUMNS)
    header = np.zeros((2 * LINE_HEIGHT, grid.shape[1], 3), np.uint8)
    left = 4
    for text, colour in ((title, WHITE), *LEGEND):
        _write(header, text, left, LINE_HEIGHT + 4, colour)
        left += _width(text) + 30
    return np.vstack([header, grid])


def _tile(mistake: Mistake) -> Image:
    """The part of the image around a mistake, with the true boxes there and a caption."""
    labelled = mistake.image
    if labelled.path is None and labelled.embedded is None:
        raise VineSegError(f"{labelled.name} cannot be drawn: it is not beside the true labels")
    left, top, right, bottom = _window(mistake)
    scale = min((SIDE - 4) / (right - left), (SIDE - 2 * LINE_HEIGHT - 8) / (bottom - top))
    size = max(round((right - left) * scale), 1), max(round((bottom - top) * scale), 1)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    cutout = cv2.resize(
        load_frame(labelled).image[top:bottom, left:right], size, interpolation=method
    )

    def outline(box: Sequence[float], colour: Colour, thickness: int) -> None:
        corners = (np.array(box) - (left, top, left, top)) * scale
        x1, y1, x2, y2 = np.clip(corners, -SIDE, 2 * SIDE).round().astype(int).tolist()
        cv2.rectangle(cutout, (x1, y1), (x2, y2), colour, thickness)

    for each in labelled.objects:
        outline(each.box, CROWD if each.crowd else WHITE, 1)
    if mistake.nearest:
        outline(mistake.nearest.box, PREDICTED, 1)
    outline(mistake.box, MISSED if mistake.score is None else PREDICTED, 2)

    tile = np.zeros((SIDE, SIDE, 3), np.uint8)
    tile[2 * LINE_HEIGHT + 4 :, 2:][: size[1], : size[0]] = cutout
    name = labelled.name
    while _width(name) > SIDE - 8:
        name = "..." + name[4:]
    for line, text in enumerate((name, _caption(mistake)), 1):
        _write(tile, text, 4, line * LINE_HEIGHT - 2, WHITE)
    return tile


def _window(mistake: Mistake) -> tuple[int, int, int, int]:
    """A square around the box, moved and cut to lie within the image."""
    box, limits = np.array(mistake.box), np.array(mistake.image.shape[::-1])
    side = max(CONTEXT * (box[2:] - box[:2]).max(), LEAST_CONTEXT * limits.min(), 1)
    sides = np.minimum(side, limits).astype(int)
    start = np.clip((box[:2] + box[2:] - sides) / 2, 0, limits - sides).astype(int)
    left, top, right, bottom = np.concatenate([start, start + sides]).tolist()
    return left, top, right, bottom


def _caption(mistake: Mistake) -> str:
    if mistake.score is not None:
        return f"score {mistake.score:.2f}" + f", on {mistake.lies_on}" * bool(mistake.lies_on)
    if not mistake.nearest:
        return "no box touches it"
    iou = box_iou(np.array([mistake.box]), np.array([mistake.nearest.box]))[0, 0]
    return f"nearest box: score {mistake.nearest.score:.2f}, IoU {iou:.2f}"


def _write(canvas: Image, text: str, left: int, baseline: int, colour: Colour) -> None:
    cv2.putText(canvas, _ascii(text), (left, baseline), FONT, FONT_SCALE, colour, 1, cv2.LINE_AA)


def _width(text: str) -> int:
    return int(cv2.getTextSize(_ascii(text), FONT, FONT_SCALE, 1)[0][0])


def _ascii(text: str) -> str:
    """Replace the characters that OpenCV's font lacks with `?`."""
    return text.encode("ascii", "replace").decode()
