"""Reads CSV files with any common separator, decimal mark and lines before the header."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import IO

from vine_seg_ros.core.errors import VineSegError

MOST_BYTES = 2**31
HEADER_WITHIN = 100  # lines
DELIMITERS = ",;\t|"
Rows = Iterator[tuple[int, list[str]]]  # each with its line number


def open_table(path: Path, is_header: Callable[[list[str]], bool]) -> tuple[list[str], Rows] | None:
    """The headings, in lower case with `_` for spaces, and the rows below that are not empty.

    The header is the first row that `is_header` takes, under any separator. None if there is none.
    """
    if path.stat().st_size > MOST_BYTES:
        raise VineSegError(f"{path} is larger than the limit of 2 GiB")
    with _text(path) as file:
        lines = list(islice(iter(lambda: file.readline(2**16), ""), HEADER_WITHIN))
    for number, line in enumerate(lines, 1):
        for delimiter in DELIMITERS:
            cells = next(
                csv.reader([line.replace("\0", "?")], delimiter=delimiter, skipinitialspace=True),
                [],
            )
            if is_header(headings := [re.sub(r"\s+", "_", each.strip().lower()) for each in cells]):
                return headings, _rows(path, delimiter, number, [each.strip() for each in cells])
    return None


def _text(path: Path) -> IO[str]:
    return path.open(encoding="utf-8-sig", errors="replace", newline="")


def _rows(path: Path, delimiter: str, start: int, header: list[str]) -> Rows:
    with _text(path) as file:
        reader = csv.reader(islice(file, start, None), delimiter=delimiter, skipinitialspace=True)
        try:
            for row in reader:
                cells = [each.strip() for each in row]
                if any(cells[len(header) :]):
                    raise csv.Error("there are more cells than headings")
                if any(cells) and cells != header:
                    yield start + reader.line_num, cells + [""] * (len(header) - len(cells))
        except csv.Error as error:
            raise VineSegError(f"{path}, line {start + reader.line_num}: {error}") from error


def column(headings: Sequence[str], *names: str) -> int | None:
    """The index of the first of these names that is a heading, or None."""
    return next((headings.index(name) for name in names if name in headings), None)


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]]
) -> list[tuple[int, dict[str, str]]]:
    """Each row's line number and cells. `columns` gives each column's accepted headings."""
    table = open_table(
        path, lambda row: all(column(row, *each) is not None for each in columns.values())
    )
    if table is None:
        raise VineSegError(f"{path} must be UTF-8 text with the columns {', '.join(columns)}")
    places = {name: column(table[0], *accepted) or 0 for name, accepted in columns.items()}
    return [(line, {name: cells[at] for name, at in places.items()}) for line, cells in table[1]]


def number_in(cell: str) -> float:
    """A cell's number, with a decimal point or comma. Raises ValueError if it holds none."""
    try:
        if math.isfinite(number := float(cell.replace(",", "."))):
            return number
    except ValueError:
        pass
    raise ValueError(f"{cell!r} is not a number")


class Numbers:
    """Parses one table's numbers, and detects a mark that could separate thousands, as in 1,234."""

    def __init__(self) -> None:
        self._decimal: set[str] = set()  # marks seen in a cell where they must be decimal
        self._doubtful: dict[str, tuple[int, str]] = {}  # each mark's first ambiguous line and cell

    def read(self, cell: str, line: int) -> float:
        """Parse a cell like `number_in`, and remember how it uses its point or comma."""
        mark = "," if "," in cell else "."
        if mark in cell and mark not in self._decimal:
            if re.fullmatch(r"[1-9]\d?[.,]\d{3}", cell):
                self._doubtful.setdefault(mark, (line, cell))
            else:
                self._decimal.add(mark)
        return number_in(cell)

    def check(self, path: Path) -> None:
        """Call after the last row. Raises if a mark could be either decimal or for thousands."""
        for mark, (line, cell) in self._doubtful.items():
            if mark not in (self._decimal or {"."}):
                raise VineSegError(
                    f"{path}, line {line}: {cell} could be in thousands; save it without the mark"
                )


def as_text(cell: str) -> str:
    """Escape a user's text so that no spreadsheet takes the cell for a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
