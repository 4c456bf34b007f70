"""From the pieces of a file to checked columns of numbers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._checks import suggestion
from .._files import PathLike
from .._samples import check_size
from .._text import printable
from .._twofold import Array
from ._cells import is_missing, is_number, key, number
from ._piece import Piece
from ._sources import pieces
from ._totals import Totals

_UNNAMED = re.compile(r"(Unnamed: \d+|__index_level_\d+__)?")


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
    _width: int = 0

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
        empty: list[int] = []
        totals = Totals()
        for piece in pieces(path, self.used, self.encoding, self.decimal):
            if not len(piece.places):
                continue
            names = list(piece.names or map(str, range(1, len(piece.columns) + 1)))
            if not places:
                places, empty = self._choose(piece, names)
            for j in empty:
                if _kind(piece.columns[j]) == "numeric":
                    raise ValueError(
                        f"column {names[j]!r} has numbers, but none in its first rows; "
                        "name the features to use"
                    )
            columns = {name: _numbers(piece, j, name) for name, j in places.items()}
            with np.errstate(all="ignore"):
                stacked = np.array(list(columns.values()))
                sums = stacked.sum(axis=1, dtype=np.result_type(stacked, float))
            complete = np.ones(len(piece.places), bool)
            for k, (name, values) in enumerate(columns.items()):
                if not np.isfinite(sums[k]):
                    _refuse(
                        piece,
                        places[name],
                        name,
                        np.isinf(values),
                        "{} is not finite; mend or delete it",
                    )
                    if not self.drop_missing:
                        _refuse(
                            piece,
                            places[name],
                            name,
                            np.isnan(values),
                            "the value is missing; fill it in, or use --drop-missing",
                        )
                    complete &= ~np.isnan(values)
                    sums[k] = np.nansum(values)
                if name == self.weights:
                    _refuse(
                        piece,
                        places[name],
                        name,
                        values < 0,
                        "{} is a negative weight; a weight is a precision, 0 or more",
                    )
            self.dropped += len(complete) - int(complete.sum())
            if not self.keep_totals:
                totals.add(piece, stacked, sums)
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

        if not piece.names and (self._width or len(names)) != len(names):
            raise ValueError(
                f"it has {len(names)} columns and no header, but the first file has {self._width}; "
                "give the files headers"
            )
        self._width = len(names)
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
            kind = _kind(piece.columns[j])
            if _UNNAMED.fullmatch(names[j]):
                self.left_out |= {} if kind == "empty" else {f"column {j + 1}": "unnamed"}
            elif chosen is None and kind == "numeric":
                found.append(names[j])
            else:
                self.left_out.setdefault(names[j], "not chosen" if kind == "numeric" else kind)
                if chosen is None and pd.notna(piece.columns[j]).sum() < 10:
                    empty.append(j)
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


def _numbers(piece: Piece, position: int, name: str) -> Array:
    column = piece.columns[position]
    if column.dtype != object:
        return column
    codes, cells = pd.factorize(column)
    readings = [number(str(cell), piece.decimal) for cell in cells]
    if None in readings:
        first = readings.index(None)
        problem = "{} is not a number; mend the cell, delete the line, or do not use the column"
        if is_number(str(cells[first])):
            problem = "{} is ambiguous; give --decimal . or --decimal ,"
            if piece.decimal in (".", ","):
                problem = f"{{}} does not fit the file's decimal mark, {piece.decimal!r}; mend it"
        _refuse(piece, position, name, codes == first, problem)
    return np.array([*readings, np.nan])[codes]


def _refuse(piece: Piece, position: int, name: str, wrong: Array, problem: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        value = f"{str(piece.columns[position][row])!r:.60}"
        raise ValueError(f"{piece.place(row)}, column {name!r}: {problem.format(value)}")


def _kind(column: Array) -> str:
    """Say "numeric" if at least half of the cells that are filled hold numbers."""
    cells = column[pd.notna(column)]
    if column.dtype != object:
        return "numeric" if len(cells) else "empty"
    filled = [cell for cell in map(str, cells[:1000]) if not is_missing(cell)]
    return (
        "empty"
        if not filled
        else "numeric"
        if 2 * sum(map(is_number, filled)) >= len(filled)
        else "text"
    )
