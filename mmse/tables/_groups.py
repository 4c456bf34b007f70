"""The labels in a file's cells as groups, which keep their numbers from one piece to the next."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from .._data.groups import as_python_labels, encode_labels
from .._numerics.arrays import Array
from ._rows import Rows


class Groups:
    """Groups numbered in the order that they are met, after any that are ``known``.

    A group's key has a value for each column of labels.
    """

    def __init__(self, known: Array | None = None) -> None:
        labels = [] if known is None else as_python_labels(known)
        tuples = (label if isinstance(label, tuple) else (label,) for label in labels)
        self.numbers = {tuple(_value(_text(v)) for v in key): i for i, key in enumerate(tuples)}

    def number(self, cells: Iterable[str]) -> int:
        """That of the group with these labels."""
        return self.numbers.setdefault(tuple(map(_value, cells)), len(self.numbers))

    def of(self, rows: Rows, names: Iterable[str]) -> Array:
        """The number of each row's group, by these columns."""
        columns = [rows.labels[name] for name in names]
        codes = columns[0].codes
        for column in columns[1:]:
            codes = np.unique(codes, return_inverse=True)[1] * len(column.levels) + column.codes
        _, firsts, codes = np.unique(codes, return_index=True, return_inverse=True)
        cells = ([c.levels[i] for i in c.codes[firsts].tolist()] for c in columns)
        return np.array(list(map(self.number, zip(*cells, strict=True))), int)[codes]

    def labels(self) -> tuple[Array, Array]:
        """The labels, sorted, and their groups' numbers. A column is all numbers, or all text."""
        columns = [
            list(map(str, values)) if str in map(type, values) else list(values)
            for values in zip(*self.numbers, strict=True)
        ]
        places, labels = encode_labels(dict(enumerate(columns)), "by")
        return labels, np.argsort(places)


def _value(text: str) -> Any:
    """A number if the text is just how Python writes one, so that 007 and 1.10 stay as typed."""
    with suppress(ValueError):
        value = float(text) if "." in text else int(text)
        if str(value) == text:
            return value
    return text


def _text(label: Any) -> str:
    """A fit's label as a file would have it."""
    if hasattr(label, "isoformat"):
        label = np.datetime64(label)
    return np.datetime_as_string(label, "auto") if isinstance(label, np.datetime64) else str(label)
