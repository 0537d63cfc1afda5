"""Draws `plan.svg`, the map's vines from above. One SVG unit is a metre."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vine_seg_ros.core.arrays import Array
from vine_seg_ros.core.files import replacing
from vine_seg_ros.frames.vines import Vine

PIXELS_PER_METRE = 60
MARGIN = 1.0
MIN_WIDTH = 12.0  # for the caption


def write_plan(
    path: Path, vines: Sequence[Vine], gaps: Sequence[Array], camera_path: Array
) -> None:
    """Write the plan, with x to the right and y up. `camera_path` is (n, 2)."""
    flipped = np.vstack([camera_path, *(each.base[:2] for each in vines)]) * (1, -1)
    left, top = flipped.min(0) - MARGIN
    width, height = np.maximum(np.ptp(flipped, axis=0) + 2 * MARGIN, (MIN_WIDTH, 0))
    points = " ".join(f"{x:.2f},{-y:.2f}" for x, y in camera_path)
    shapes = [
        f'<rect x="{left:.2f}" y="{top:.2f}" width="100%" height="100%" fill="white"/>',
        f'<polyline points="{points}" fill="none" stroke="#aaa" stroke-width="0.04"/>',
        f'<text x="{left + 0.2:.2f}" y="{top + 0.35:.2f}" text-anchor="start">Vines, with their '
        f"ids: {len(vines)}. Gaps, in red: {len(gaps)}. The grey line is the camera's way.</text>",
    ]
    for vine in vines:
        x, y = vine.base[:2] * (1, -1)
        shapes.append(f'<circle cx="{x:.2f}" cy="{y:.2f}" r="0.1" fill="#2a6f3b"/>')
        shapes.append(f'<text x="{x:.2f}" y="{y - 0.2:.2f}">{vine.id}</text>')
    shapes += [
        f'<path class="gap" d="M{x - 0.12:.2f},{-y - 0.12:.2f}l.24,.24m0,-.24l-.24,.24" '
        'stroke="#c22" stroke-width="0.05"/>'
        for x, y in gaps
    ]
    with replacing(path) as scratch:
        scratch.write_text(
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width * PIXELS_PER_METRE:.0f}" '
            f'viewBox="{left:.2f} {top:.2f} {width:.2f} {height:.2f}" font-size="0.22" '
            'font-family="sans-serif" text-anchor="middle">\n' + "\n".join(shapes) + "\n</svg>\n"
        )
