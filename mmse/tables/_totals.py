"""Rows of totals, which would outweigh all the others in a fit, and are refused."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._numerics.arrays import Array
from .._support.errors import mention
from ._columns import match_cells, read_texts
from ._piece import ROW, Piece

# A row with one of these labels is a total, whatever its numbers are.
_CERTAIN = re.compile(
    r"(sub-?total|grand total|total (result|général)|gesamt(ergebnis|summe)"
    r"|итого|[合总總][计計]):?",
    re.IGNORECASE,
)
# These are also names of firms, places and grades, so the row's numbers must bear them out.
_POSSIBLE = (
    r"\b((sub)?tota+l(s|e|es|t)?|sum|summe|somme|suma|gesamt|all|overall|mean|average|avg)\b"
)
_ANY_LABEL = rf"{_POSSIBLE}|^\s*{_CERTAIN.pattern}\s*$"
# A total is looked for in so many last rows, as means and notes may stand below it.
_LAST_ROWS = 5
# A row without a label must sum at least so many others. Fewer add up too often by chance.
_MANY = 10
# In each piece, so many labelled rows are compared with those above them, besides the last few.
_MAX_TRIED = 20
_LONGEST_RUN = 5000  # the most rows that a subtotal may add up
# A subtotal needs two rows above it, so a label on more than this share of rows is a category.
_COMMON = 0.4
# Relative tolerances: a sheet rounds sums, and means more so, and a series may double only roughly.
_SUM_ERROR, _MEAN_ERROR, _DOUBLING_ERROR = 1e-3, 2e-3, 0.02


class _KeptRow(NamedTuple):
    place: int
    values: Array
    label: str | None  # if it speaks of a total


class TotalsCheck:
    """Refuses a row that sums others, if its label says so or it is the last row of many."""

    def __init__(self, unit: str, label_places: Sequence[int]) -> None:
        self.label_places = label_places  # the columns in which a label may stand
        self._unit = unit
        self._count = 0
        self._sums = np.zeros(1)  # of each column, once there are rows
        self._previous: Sequence[Array] = ()  # the columns of the piece before
        self._first: list[_KeptRow] = []
        self._last: list[_KeptRow] = []
        self._tried: Counter[str] = Counter()
        self._borne_out: dict[str, list[int]] = {}  # the lines of each label that do sum others

    def add(self, piece: Piece, columns: Sequence[Array]) -> None:
        """Take in the next piece, with its numeric columns, where a missing value is 0."""
        rows = (piece.kinds == ROW).nonzero()[0]
        if len(rows) < len(piece.kinds):
            columns = [column[rows] for column in columns]
        places, labels = piece.places[rows], _find_labels(piece, self.label_places, rows)
        for row, label in labels.items():
            if _CERTAIN.fullmatch(label):
                raise self._make_error(places[row], f"it is labelled {label!r}")
        labelled = list(labels)
        for row in labelled[:_MAX_TRIED] + labelled[_MAX_TRIED:][-_LAST_ROWS:]:
            self._tried[labels[row]] += 1
            if self._sums_rows_above(columns, row):
                self._borne_out.setdefault(labels[row], []).append(places[row])

        def keep(some: range) -> list[_KeptRow]:
            values = np.array([column[some.start : some.stop] for column in columns]).T * 1.0
            return [
                _KeptRow(places[r], v, labels.get(r)) for r, v in zip(some, values, strict=True)
            ]

        self._first += keep(range(len(rows))[: 2 - len(self._first)])
        kept = _LAST_ROWS + _MANY
        self._last = (self._last + keep(range(len(rows))[-kept:]))[-kept:]
        self._count += len(rows)
        self._sums = self._sums + _sum_columns(columns)
        self._previous = columns

    def finish(self) -> None:
        """Raise, at the end of the file, if it had a row of totals."""
        for label, places in self._borne_out.items():
            # If most rows with this label sum nothing, it is a category that matched by chance.
            if 2 * len(places) >= self._tried[label]:
                sign = f"it is labelled {label!r}, and sums up the rows above"
                raise self._make_error(places[0], sign)
        if self._count < 4:
            return
        for row, neighbour in self._first, (self._last[-1], self._last[-2]):
            if row.label and _match_sums(row, neighbour, self._sums - row.values).any():
                sign = f"it is labelled {row.label!r}, and holds sums of the other rows"
                raise self._make_error(row.place, sign)
        sums_above = self._sums
        for end in range(len(self._last), _MANY, -1):
            *above, row = self._last[:end]
            sums_above = sums_above - row.values
            if _is_total(row, above, sums_above):
                raise self._make_error(row.place, "its values are the sums of the rows above")

    def _sums_rows_above(self, columns: Sequence[Array], row: int) -> bool:
        """Tell whether most of a row's values are sums or means of a run of rows just above it."""
        count = self._count + row
        if count < 2:
            return False
        values = np.array([[column[row]] for column in columns]) * 1.0
        above = [column[:row] for column in columns]
        recent = [[c[-_LONGEST_RUN:] for c in part] for part in (self._previous, above) if part]
        # These are the sums of the 2, 3, … rows just above, and last the sum of all the rows above.
        runs = (np.hstack(recent) * 1.0)[:, ::-1].cumsum(axis=1)[:, 1:]
        sums = np.c_[runs, self._sums + _sum_columns(above)]
        lengths = np.r_[2 : runs.shape[1] + 2, count]
        is_sum = _agree(values, sums)
        is_mean = _agree(values, sums / lengths, _MEAN_ERROR)
        # A mean is an ordinary value, so it counts only beside a sum, or as that of all the rows.
        is_mean[:, :-1] &= is_sum[:, :-1].any(axis=0)
        return bool((is_sum | is_mean).mean(axis=0).max() > 0.5)

    def _make_error(self, place: int, sign: str) -> ValueError:
        problem = f"{self._unit} {place} looks like a totals row: {sign}; delete it, or use "
        return ValueError(problem + mention("keep_totals", True) + " if it is data")


def _is_total(row: _KeptRow, above: Sequence[_KeptRow], sums: Array) -> bool:
    """Tell whether a row holds these sums, in more columns than chance would explain."""
    matches = _match_sums(row, above[-1], sums)
    # Small whole numbers of both signs often add up to one more of their own size.
    largest = np.abs([other.values for other in above]).max(axis=0)
    is_ordinary = (np.abs(row.values) <= largest) & (row.values == np.round(row.values))
    is_enough = _agree(row.values, sums).all() or matches.sum() >= max(2, len(sums) / 2)
    return bool(is_enough and (matches & ~is_ordinary).any())


def _match_sums(row: _KeptRow, neighbour: _KeptRow, sums: Array) -> Array:
    """Tell which of a row's values equal these sums, where nothing else would explain that."""
    # In a series that doubles, each term is the sum of those before. A dummy's 1 may be a sum too.
    is_double = _agree(row.values, 2 * neighbour.values, _DOUBLING_ERROR)
    return _agree(row.values, sums) & ~is_double & (row.values != 1)


def _find_labels(piece: Piece, label_places: Sequence[int], rows: Array) -> dict[int, str]:
    """Return the labels that speak of a total, by their positions among the ``rows``."""
    labels: dict[int, str] = {}
    for j in label_places:
        found = match_cells(piece.columns[j], _ANY_LABEL)[rows].nonzero()[0]
        if len(found):
            cells = [cell.strip() for cell in read_texts(piece.columns[j])[rows[found]]]
            counts = Counter(cells)
            rare = {cell for cell, count in counts.items() if count <= max(1, _COMMON * len(rows))}
            labels |= {r: c for r, c in zip(found.tolist(), cells, strict=True) if c in rare}
    return dict(sorted(labels.items()))


def _sum_columns(columns: Sequence[Array]) -> Array:
    return np.array([column.sum(dtype=np.result_type(column, float)) for column in columns])


def _agree(shown: Array, exact: Array, tolerance: float = _SUM_ERROR) -> Array:
    """Tell which values match, given that a sheet shows them rounded."""
    return np.abs(shown - exact) < tolerance * np.abs(shown)
