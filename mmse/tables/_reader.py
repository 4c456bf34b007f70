"""From the pieces of a file to checked columns of numbers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._checks import suggestion
from .._files import PathLike
from .._samples import check_size
from .._text import printable
from .._twofold import Array
from ._cells import TOTAL, is_missing, is_number, key, number
from ._sources import Piece, pieces

_UNNAMED = re.compile(r"(Unnamed: \d+)?")


class Batch(NamedTuple):
    """Columns of numbers by name, and which rows have no missing value."""

    columns: dict[str, Array]
    complete: Array


@dataclass
class Reader:
    """Reads the same columns from one file after another. The first file settles their names.

    ``features`` of None asks for every numeric column that has no other role.
    """

    targets: list[str]
    features: list[str] | None
    weights: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    drop_missing: bool = False
    keep_totals: bool = False
    left_out: dict[str, str] = field(default_factory=dict)
    dropped: int = 0
    settled: bool = False

    @property
    def used(self) -> list[str]:
        """The features, the targets and the weights."""
        return [*(self.features or ()), *self.targets, *([self.weights] if self.weights else ())]

    def batches(self, path: PathLike) -> Iterator[Batch]:
        """The file's rows, a piece at a time. Errors name the file."""
        try:
            yield from self._batches(path)
        except ValueError as error:
            raise ValueError(
                f"{'standard input' if path == '-' else printable(str(path))}: {error}"
            ) from None

    def _batches(self, path: PathLike) -> Iterator[Batch]:
        places: dict[str, int] = {}
        totals, empty = _Totals(), []
        for piece in pieces(path, self.used, self.encoding, self.decimal):
            if piece.frame.empty:
                continue
            names = list(piece.names or map(str, range(1, piece.frame.shape[1] + 1)))
            if not places:
                places, empty = self._choose(piece, names)
            if not self.keep_totals:
                _refuse_labelled_totals(piece)
            for j in empty:
                if _kind(piece.frame[j]) == "numeric":
                    raise ValueError(
                        f"column {names[j]!r} has numbers, but none in its first rows; name the features to use"
                    )
            columns = {name: self._numbers(piece, j, name) for name, j in places.items()}
            complete = np.ones(len(piece.frame), bool)
            for values in columns.values() if self.drop_missing else ():
                complete &= values == values
            self.dropped += len(complete) - int(complete.sum())
            if not self.keep_totals:
                totals.add(piece, list(columns.values()))
            yield Batch(columns, complete)
        if not places:
            raise ValueError("it has no rows of data")
        totals.check()

    def _choose(self, piece: Piece, names: list[str]) -> tuple[dict[str, int], list[int]]:
        """Where the columns in use stand, and which of those left out look empty so far."""
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for j, name in enumerate(names):
            exact.setdefault(name, []).append(j)
            loose.setdefault(key(name), []).append(j)

        def place(name: str) -> int:
            found = exact.get(name) or loose.get(key(name), [])
            if len(found) > 1:
                raise ValueError(
                    f"columns {found[0] + 1} and {found[1] + 1} are both named {name!r}; rename one"
                )
            if not found and not self.settled and name.isdecimal() and 1 <= int(name) <= len(names):
                return int(name) - 1
            if not found:
                hint = (
                    suggestion(name, names)
                    if piece.names
                    else f"it has no header, so its columns are 1 to {len(names)}"
                )
                raise ValueError(f"there is no column {name!r}; {hint}")
            return found[0]

        taken, empty = set(map(place, self.used)), []
        if not self.settled:
            self.targets = [names[place(name)] for name in self.targets]
            self.weights = self.weights and names[place(self.weights)]
        chosen = (
            None
            if self.features is None
            else self.features
            if self.settled
            else [names[place(name)] for name in self.features]
        )
        found = []
        for j in sorted(set(range(len(names))) - taken):
            kind = _kind(piece.frame[j])
            if _UNNAMED.fullmatch(names[j]):
                self.left_out |= {} if kind == "empty" else {f"column {j + 1}": "unnamed"}
            elif chosen is None and kind == "numeric":
                found.append(names[j])
            else:
                self.left_out.setdefault(names[j], "not chosen" if kind == "numeric" else kind)
                empty += [j] * (chosen is None and kind == "empty")
        self.features, self.settled = found if chosen is None else chosen, True
        if not self.features:
            raise ValueError(
                "it has no numeric column besides the target, so there is nothing to fit"
            )
        check_size(len(self.features), "it has", "Are its rows and columns swapped?")
        if len(set(self.used)) < len(self.used):
            twice = next(name for name in self.used if self.used.count(name) > 1)
            place(twice)
            raise ValueError(f"column {twice!r} is asked for twice; give each column one role")
        return {name: place(name) for name in self.used}, empty

    def _numbers(self, piece: Piece, position: int, name: str) -> Array:
        series = piece.frame[position]

        def refuse(wrong: Array, problem: str) -> None:
            if wrong.any():
                row = int(wrong.argmax())
                value = f"{str(series.iloc[row])!r:.60}"
                raise ValueError(
                    f"{piece.unit} {series.index[row]}, column {name!r}: {problem.format(value)}"
                )

        if _is_numeric(series):
            values = series.to_numpy()
        else:
            codes, cells = pd.factorize(series)
            readings = [number(str(cell), piece.decimal) for cell in cells.tolist()]
            if None in readings:
                first = readings.index(None)
                unclear = "is ambiguous or mixes decimal marks; give --decimal . or --decimal ,"
                refuse(
                    codes == first,
                    "{} "
                    + (
                        unclear
                        if is_number(str(cells[first]))
                        else "is not a number; mend it, or leave the column out with --features"
                    ),
                )
            values = np.array([*readings, np.nan])[codes]
        if not np.isfinite(values).all():
            refuse(np.isinf(values), "{} is not finite; mend or delete it")
            refuse(
                np.isnan(values) & (not self.drop_missing),
                "the value is missing; fill it in, or use --drop-missing",
            )
        if name == self.weights:
            refuse(values < 0, "{} is a negative weight; a weight is a precision, 0 or more")
        return values


def _is_numeric(series: Any) -> bool:
    return isinstance(series.dtype, np.dtype) and series.dtype.kind in "biufc"


def _kind(series: Any) -> str:
    """Say "numeric" if at least half of the cells that are filled hold numbers."""
    cells = series.dropna()
    if _is_numeric(cells):
        return "numeric" if len(cells) else "empty"
    filled = [
        cell for cell in map(str, cells.iloc[:: len(cells) // 500 + 1]) if not is_missing(cell)
    ]
    return (
        "empty"
        if not filled
        else "numeric"
        if 2 * sum(map(is_number, filled)) >= len(filled)
        else "text"
    )


def _totals_error(place: str, sign: str) -> ValueError:
    return ValueError(
        f"{place} looks like a totals row: {sign}; delete it, or use --keep-totals if it is data"
    )


def _refuse_labelled_totals(piece: Piece) -> None:
    for _, series in piece.frame.select_dtypes(
        exclude=["number", "bool", "datetime", "datetimetz"]
    ).items():
        for cell in set(map(str, series.dropna().tolist())):
            if TOTAL.fullmatch(cell.strip()):
                raise _totals_error(
                    f"{piece.unit} {(series.astype(str) == cell).idxmax()}",
                    f"it is labelled {cell!r}",
                )


class _Totals:
    """Finds a first or last row that is the sum of the others, whatever its label."""

    def __init__(self) -> None:
        self.rows = 0
        self.sums: Any = 0.0
        self.ends: dict[str, tuple[str, Array]] = {}

    def add(self, piece: Piece, columns: Sequence[Array]) -> None:
        self.rows += len(piece.frame)
        self.sums = self.sums + np.array(
            [np.nansum(values.real, dtype=float) for values in columns]
        )
        for end, row in [("first", 0)] * (not self.ends) + [("last", -1)]:
            self.ends[end] = (
                f"{piece.unit} {piece.frame.index[row]}",
                np.array([values[row].real for values in columns], float),
            )

    def check(self) -> None:
        for place, row in self.ends.values():
            # Shown values are rounded. Centred columns sum to 0, and a rare dummy to 1, by chance.
            matches = (np.abs(self.sums - 2 * row) < 1e-3 * np.abs(row)) & (row != 1)
            if self.rows > 4 and matches.sum() >= max(2, len(row) / 2):
                raise _totals_error(place, "its values are the sums of the other rows")
