"""Small CSV files as people save them."""

import csv
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from vine_seg_ros.core.errors import VineSegError, blaming
from vine_seg_ros.core.files import read_limited

MOST_BYTES = 2**26
Row = dict[str, str]


def read_table(path: Path, columns: Mapping[str, Sequence[str]]) -> list[tuple[int, Row]]:
    """The rows that are not empty, each with its line number.

    `columns` gives each column's accepted headings, in lower case. The header is the first row
    that has them all, under any separator.
    """
    with blaming(path):
        text = read_limited(path, MOST_BYTES).decode("utf-8-sig", errors="replace")
    lines = text.splitlines(keepends=True)
    for delimiter in ",;\t|":
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error:
            continue
        for start, (_, cells) in enumerate(rows):
            header = [cell.lower().replace(" ", "_") for cell in cells]
            places = {
                name: header.index(heading)
                for name, headings in columns.items()
                for heading in headings
                if heading in header
            }
            if len(places) == len(columns):
                body = [(n, row) for n, row in rows[start + 1 :] if any(row) and row != cells]
                return [(n, _picked(path, n, row, places, len(cells))) for n, row in body]
    raise VineSegError(f"{path} must be UTF-8 text with the columns {', '.join(columns)}")


def _picked(path: Path, line: int, cells: list[str], places: dict[str, int], width: int) -> Row:
    if any(cells[width:]):
        raise VineSegError(f"{path}, line {line}: there are more cells than headings")
    return {name: cells[at] if at < len(cells) else "" for name, at in places.items()}


def number_in(cell: str) -> float:
    """A cell's number, with a decimal point or comma. Raises ValueError if it holds none."""
    try:
        if math.isfinite(number := float(cell.replace(",", "."))):
            return number
    except ValueError:
        pass
    raise ValueError(f"{cell!r} is not a number")


def as_text(cell: str) -> str:
    """A user's text as a cell that no spreadsheet takes for a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
