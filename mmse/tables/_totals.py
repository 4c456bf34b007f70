"""Rows of totals, which would outweigh all the others in a fit."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from .._twofold import Array
from ._piece import Piece

_LABEL = re.compile(
    r"^ *((\w+ )?(sub-?)?total(s|e|es|t)?( \(.*\)| général)?"
    r"|sum|summe|somme|suma|gesamt|gesamtergebnis|итого|[合总總][计計]):? *$",
    re.IGNORECASE | re.MULTILINE,
)
# These words are ordinary values too, so they count only where they stand alone, near the end.
_SUMMARY = re.compile(r"(mean|average|avg|median|std|stdev)\.?:?", re.IGNORECASE)


def _error(place: str, sign: str) -> ValueError:
    return ValueError(
        f"{place} looks like a totals row: {sign}; delete it, or use --keep-totals if it is data"
    )


def refuse_labelled(piece: Piece) -> None:
    """Refuse a row that says it is a total."""
    for column in piece.columns:
        if column.dtype == object:
            cells = [cell if isinstance(cell, str) else "" for cell in column.tolist()]
            suspects = [found[0] for found in _LABEL.finditer("\n".join(set(cells)))]
            suspects += [
                c for c in cells[-4:] if _SUMMARY.fullmatch(c.strip()) and cells.count(c) == 1
            ]
            if rows := [cells.index(cell) for cell in suspects if cell in cells]:
                raise _error(piece.place(min(rows)), f"it is labelled {cells[min(rows)]!r}")


class Totals:
    """Finds a first or last row that is the sum of the others, whatever its label."""

    def __init__(self) -> None:
        self.rows = 0
        self.sums: Any = 0.0
        self.ends: dict[int, tuple[str, Array]] = {}

    def add(self, piece: Piece, columns: Array, sums: Array) -> None:
        """Take the next piece's columns, with their sums."""
        self.rows, self.sums = self.rows + len(piece.places), self.sums + sums
        for row in (-1,) if self.ends else (0, -1):
            self.ends[row] = piece.place(row), columns[:, row] * 1.0

    def check(self) -> None:
        """Raise, at the end of the file, if there was such a row."""
        for place, row in self.ends.values():
            # Shown values are rounded. A rare dummy's only other 1 is no total.
            matches = (np.abs(self.sums - 2 * row) < 1e-3 * np.abs(row)) & (row != 1)
            if self.rows > 4 and matches.sum() >= max(2, len(row) / 2):
                raise _error(place, "its values are the sums of the other rows")
