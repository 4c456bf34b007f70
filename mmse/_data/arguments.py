"""The arguments that give a value for each row: ``weights``, ``by``, ``cluster`` and ``on``.

Each may hold its values itself, or name a column or an index level of the data.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from .checks import suggest_name
from .frames import Table, as_table, series_name
from .groups import RowLabels, encode_together
from .layout import count_axes
from .pairing import check_same_labels, get_row_labels


class ArgumentColumn(NamedTuple):
    """One column of an argument. ``is_from_data`` says that the argument gave only its name."""

    values: object
    name: str | None
    is_from_data: bool = False


def resolve_columns(given: object, label: str, data: Sequence[object]) -> list[ArgumentColumn]:
    """Return the columns that an argument holds, or that it names in ``data``.

    Several columns come as a frame, a matrix, or a list of names or of columns. Any other list
    has one value for each row.
    """
    if given is None:
        return []
    if isinstance(given, str):
        return [_look_up(given, label, data)]
    if isinstance(given, (list, tuple)) and not hasattr(given, "_fields"):
        if not _lists_columns(given, data):
            return [ArgumentColumn(given, None)]
        return [column for each in given for column in resolve_columns(each, label, data)]
    if table := as_table(given, label):
        return [ArgumentColumn(table.column(j), name) for j, name in enumerate(table.names)]
    if isinstance(given, np.ndarray) and given.ndim == 2:
        return [ArgumentColumn(column, None) for column in given.T]
    return [ArgumentColumn(given, series_name(given))]


def are_names(given: object, known: Collection[object]) -> bool:
    """Tell whether an argument names some of the ``known`` columns, and is not itself labels."""
    if isinstance(given, (list, tuple)):
        are_known = all(isinstance(name, str) and name in known for name in given)
        return are_known and 0 < len(given) == len(set(given))
    return isinstance(given, str)


def _lists_columns(given: Sequence[object], data: Sequence[object]) -> bool:
    """Tell a list of columns or of their names from a list with a label for each row."""
    # A tuple is a label. Two entries are enough to see, as a name may stand before a column.
    if any(count_axes(each) or hasattr(each, "null_count") for each in _skip_tuples(given[:2])):
        return True
    known = _list_names(data)
    if are_names(given, known):
        return True
    # A few names, of which one is misspelt, are to be refused for that and not for their number.
    if len(given) > len(known) or not all(isinstance(each, str) for each in given):
        return False
    tables = [each for each in data if isinstance(each, Table) and each.names]
    return any(np.shape(table.column(0))[:1] > (len(given),) for table in tables)


def _skip_tuples(entries: Sequence[object]) -> list[object]:
    return [entry for entry in entries if not isinstance(entry, tuple)]


def _list_names(data: Sequence[object]) -> list[str]:
    """Return the names of all columns and index levels in the data."""
    names = [name for each in data if isinstance(each, Table) for name in each.names]
    for index in map(get_row_labels, data):
        if index is not None:
            names += [name for name in index.names if isinstance(name, str)]
    return list(dict.fromkeys(names))


def _look_up(name: str, label: str, data: Sequence[object]) -> ArgumentColumn:
    """Find the column of this name in the data, or else the index level."""
    for table in data:
        if isinstance(table, Table) and name in table.names:
            return ArgumentColumn(table.column(table.names.index(name)), name, True)
    for index in map(get_row_labels, data):
        if index is not None and name in index.names:
            return ArgumentColumn(index.get_level_values(name).to_series(index=index), name, True)
    if known := _list_names(data):
        raise ValueError(
            f"for {label}, the frame has no column {name!r}; {suggest_name(name, known)}"
        )
    raise TypeError(
        f"{label} is {name!r:.60}, but the data have no named columns; give a value for each row"
    )


def get_names(columns: Sequence[ArgumentColumn]) -> tuple[str, ...]:
    """Return the columns' names, or none at all unless each has a name of its own."""
    names = tuple(dict.fromkeys(column.name for column in columns if column.name is not None))
    return names if len(names) == len(columns) else ()


def read_row_labels(given: object, label: str, X: object) -> RowLabels:
    """Read an argument such as ``by`` beside new rows ``X``, whose columns it may name."""
    frame = as_table(X, "X") or X
    columns = resolve_columns(given, label, [frame])
    indexes = [(label, get_row_labels(column.values)) for column in columns]
    check_same_labels([("X", get_row_labels(frame)), *indexes])
    values = [column.values for column in columns]
    return RowLabels(*encode_together(values, label), get_names(columns))
