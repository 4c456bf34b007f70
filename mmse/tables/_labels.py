"""The columns of a file that label its groups or clusters, as the core takes labels.

A label is text as it was typed, unless every label in its column is a plain number. That is known
only after a first reading, which therefore keeps all labels as text.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Sequence

import numpy as np

from .._data.groups import RowLabels, as_python_labels, encode_labels, encode_together
from .._data.spelling import parse_plain_number
from ._rows import FileRows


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
