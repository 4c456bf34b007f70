"""Complete rows of a file, in the form that the core takes, and the lines that they came from.

The label of a group or a cluster is text as it was typed, unless every label in its column is a
plain number. That is known only after a first reading, which therefore keeps all labels as text.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

import numpy as np

from .._data.groups import RowLabels, as_python_labels, encode_labels, encode_together
from .._data.parts import Labels
from .._data.spelling import parse_plain_number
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

    def describe_place(self, row: int) -> str:
        """Say where a row stands, as in "t.csv: line 5"."""
        return f"{self.sources[row]} {self.places[row]}"

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Let an error about one of these rows name its file and its line."""
        try:
            yield
        except RowError as error:
            raise error.relocate(self.describe_place(error.row)) from None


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


def read_labels(rows: FileRows, names: Sequence[str], numeric: Collection[str] = ()) -> RowLabels:
    """Label each row by these columns: with a tuple, if there are several."""
    columns = []
    for name in names:
        used, codes = np.unique(rows.labels[name].codes, return_inverse=True)
        texts = [rows.labels[name].levels[level] for level in used.tolist()]
        ranks, labels = encode_labels(_convert(texts, name in numeric), name)
        columns.append(RowLabels(ranks[codes], labels, (name,)))
    if len(columns) == 1:
        return columns[0]
    codes, combinations = encode_together([column.codes for column in columns], "by")
    values = [as_python_labels(column.labels) for column in columns]
    tuples = (tuple(own[i] for own, i in zip(values, each, strict=True)) for each in combinations)
    return RowLabels(codes, np.fromiter(tuples, object, len(combinations)), tuple(names))


def convert_groups(
    groups: Sequence[tuple[str, ...]], names: Sequence[str], numeric: Collection[str]
) -> RowLabels:
    """Give groups their final labels. In a column of numbers, 1 and 1.0 become one."""
    columns = [
        _convert(texts, name in numeric)
        for name, texts in zip(names, zip(*groups, strict=True), strict=True)
    ]
    return RowLabels(*encode_together(columns, "by"), tuple(names))


def are_plain_numbers(texts: Iterable[str]) -> bool:
    """Tell whether labels are all numbers as Python writes them, so that none changes as one."""
    return all(parse_plain_number(text) is not None for text in texts)


def _convert(texts: Sequence[str], is_numeric: bool) -> list[Hashable]:
    return list(map(parse_plain_number, texts)) if is_numeric else list(texts)
