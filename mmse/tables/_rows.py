"""Complete rows of a file, in the form that the core takes, and the lines that they came from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

import numpy as np

from .._data.parts import Labels
from .._numerics.arrays import Array
from .._support.errors import RowError

FileColumn: TypeAlias = Array | Labels  # numbers, booleans or times, or else text


class FileRows(NamedTuple):
    """Columns by name. Row i stands at ``places[i]`` of ``sources[i]``, such as "t.csv: line"."""

    columns: dict[str, FileColumn]  # those that the model is made from
    labels: dict[str, Labels]  # those of groups and clusters
    sources: Array
    places: Array

    def select(self, names: Iterable[str]) -> dict[str, FileColumn]:
        """Return some of the columns."""
        return {name: self.columns[name] for name in names}

    def get_numbers(self, name: str) -> Array:
        """Return a column that was read as numbers, such as the weights."""
        return np.asarray(self.columns[name])

    def place(self, row: int) -> str:
        """Say where a row stands, as in "t.csv: line 5"."""
        return f"{self.sources[row]} {self.places[row]}"

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Let an error about one of these rows name its file and its line."""
        try:
            yield
        except RowError as error:
            raise error.relocate(self.place(error.row)) from None


def gather_rows(pieces: Iterable[FileRows], least: Callable[[FileRows], int]) -> Iterator[FileRows]:
    """Join pieces until they have as many rows as ``least`` asks for, given the latest piece."""
    ready: list[FileRows] = []  # held back, so that it can take in any rows left over at the end
    held: list[FileRows] = []
    count = 0
    for piece in pieces:
        held.append(piece)
        count += len(piece.places)
        if count >= least(piece):
            yield from ready
            ready, held, count = [_join_rows(held)], [], 0
    if ready or held:
        yield _join_rows(ready + held)


def _join_rows(pieces: list[FileRows]) -> FileRows:
    first = pieces[0]
    if len(pieces) == 1:
        return first
    return FileRows(
        {name: _join_column([piece.columns[name] for piece in pieces]) for name in first.columns},
        {name: _join_labels([piece.labels[name] for piece in pieces]) for name in first.labels},
        np.concatenate([piece.sources for piece in pieces]),
        np.concatenate([piece.places for piece in pieces]),
    )


def _join_column(parts: Sequence[FileColumn]) -> FileColumn:
    if labels := [part for part in parts if isinstance(part, Labels)]:
        return _join_labels(labels)
    return np.concatenate([np.asarray(part) for part in parts])


def _join_labels(parts: Sequence[Labels]) -> Labels:
    places: dict[str, int] = {}
    codes = [
        np.array([places.setdefault(level, len(places)) for level in part.levels])[part.codes]
        for part in parts
    ]
    return Labels(np.concatenate(codes), list(places), max((p.order for p in parts), key=len))
