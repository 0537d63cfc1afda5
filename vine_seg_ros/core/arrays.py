"""Names for the arrays that pass between modules."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Image = Array  # uint8 (height, width, 3), BGR
Mask = Array  # bool (height, width)
Boxes = Array  # float32 (n, 4): x1, y1, x2, y2, where pixel i covers i to i + 1
Shape = tuple[int, int]  # height, width
