"""The arguments that give a value for each row: ``weights``, ``by``, ``cluster`` and ``on``.

Each may hold its values itself, or name a column or an index level of the data.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from .checks import suggest_name
from .frames import (
    Native,
    Recognised,
    Table,
    Values,
    get_row_labels,
    is_instance,
    is_single_value,
    recognise,
)
from .groups import RowLabels, encode_together
from .layout import count_axes
from .pairing import check_same_labels


def resolve_columns(
    given: object, label: str, data: Sequence[Recognised]
) -> tuple[list[Values], list[str]]:
    """Return the columns that an argument holds or names, and the names looked up in ``data``.

    Several columns come as a frame, a matrix, or a list of names or of columns. Any other list
    has one value for each row.
    """
    if not isinstance(given, (list, tuple)) or hasattr(given, "_fields"):
        entries = [given]
    elif _lists_columns(given, data):
        entries = list(given)
    else:
        return [Values(given)], []
    columns = [column for entry in entries for column in _resolve_entry(entry, label, data)]
    return columns, [entry for entry in entries if isinstance(entry, str)]


def _resolve_entry(entry: object, label: str, data: Sequence[Recognised]) -> list[Values]:
    if isinstance(entry, str):
        return [look_up_column(entry, label, data)]
    found = recognise(entry, label)
    if isinstance(found, Table):
        return [_get_column(found, name) for name in found.names]
    if isinstance(entry, np.ndarray) and entry.ndim == 2:
        return [Values(column) for column in entry.T]
    return [found]


def are_names(given: object, known: Collection[object]) -> bool:
    """Tell whether an argument names some of the ``known`` columns, and is not itself labels."""
    if isinstance(given, (list, tuple)):
        are_known = all(isinstance(name, str) and name in known for name in given)
        return are_known and 0 < len(given) == len(set(given))
    return isinstance(given, str)


def _lists_columns(given: Sequence[object], data: Sequence[Recognised]) -> bool:
    """Tell a list of columns or of their names from a list with a label for each row."""
    # Two entries are looked at, as a name may stand before a column.
    if any(map(_is_column, given[:2])):
        return True
    known = _list_names(data)
    if len(given) > len(known) or not all(isinstance(each, str) for each in given):
        return False
    # A few names, of which one is misspelt, are to be refused for that and not for their number.
    are_too_few = any(isinstance(each, Table) and count_rows(each) > len(given) for each in data)
    return bool(given) and (are_too_few or are_names(given, known))


def _is_column(entry: object) -> bool:
    """Tell a column from one row's label, which may be a tuple."""
    return not isinstance(entry, tuple) and (count_axes(entry) > 0 or hasattr(entry, "null_count"))


def count_rows(data: Recognised) -> int:
    """Count the rows of a table or of plain values, without reading them."""
    if not isinstance(data, Table):
        return _count_values(data.data)
    if data.names:
        return _count_values(data.column(0))
    return 0 if data.row_labels is None else len(data.row_labels)


def _count_values(column: Native) -> int:
    if is_single_value(column):
        return 1
    return column.shape[0] if hasattr(column, "shape") else len(column)


def _list_names(data: Sequence[Recognised]) -> list[str]:
    """Return the names of all columns and index levels in the data."""
    names = [name for each in data if isinstance(each, Table) for name in each.names]
    for each in data:
        if each.row_labels is not None:
            names += [name for name in each.row_labels.names if isinstance(name, str)]
    return list(dict.fromkeys(names))


def _get_column(table: Table, name: str) -> Values:
    column = table.column(table.names.index(name))
    return Values(column, name, get_row_labels(column), is_column=True)


def look_up_column(name: str, label: str, data: Sequence[Recognised]) -> Values:
    """Find the column of this name in the data, or else the index level."""
    for each in data:
        if isinstance(each, Table) and name in each.names:
            return _get_column(each, name)
    for index in (each.row_labels for each in data):
        if index is not None and name in index.names:
            return Values(index.get_level_values(name), name, index, is_column=True)
    if known := _list_names(data):
        raise ValueError(
            f"for {label}, the frame has no column {name!r}; {suggest_name(name, known)}"
        )
    raise TypeError(
        f"{label} is {name!r:.60}, but the data have no named columns; give a value for each row"
    )


def get_names(columns: Sequence[Values]) -> tuple[str, ...]:
    """Return the columns' names, or none at all unless each has a name of its own."""
    names = tuple(dict.fromkeys(column.name for column in columns if column.name is not None))
    return names if len(names) == len(columns) else ()


def repeat_single_values(table: Table, wanted: Collection[str]) -> tuple[Table, bool]:
    """Repeat any single value among a dict's columns, to the length of the others.

    The length is that of a ``wanted`` column, or failing that of any. Return the table, and whether
    it has nothing but single values, which makes it one row.
    """
    if not table.may_be_ragged:
        return table, False
    columns = [table.column(j) for j in range(len(table.names))]
    lengths = {
        name: _count_values(column)
        for name, column in zip(table.names, columns, strict=True)
        if not is_single_value(column)
    }
    if columns and len(lengths) == len(columns):
        return table, False
    rows = lengths[max(lengths, key=wanted.__contains__)] if lengths else 1

    def get_column(j: int) -> object:
        return columns[j] if table.names[j] in lengths else _repeat(columns[j], rows)

    return Table(table.names, get_column, row_labels=table.row_labels), not lengths


def _repeat(value: object, rows: int) -> object:
    is_native = isinstance(value, (int, float, complex, np.generic)) or hasattr(value, "shape")
    return np.full(rows, value, None if is_native else object)


def read_row_labels(given: object, label: str, X: Native) -> RowLabels:
    """Read an argument such as ``by`` beside new rows ``X``, whose columns it may name."""
    names = given if isinstance(given, (list, tuple)) else [given]
    is_row_of_frame = is_instance(X, "pandas", "Series") and are_names(names, X.index)
    frame = recognise(X.to_dict() if is_row_of_frame else X, "X")
    if isinstance(frame, Table):
        frame, _ = repeat_single_values(frame, ())
    columns, _ = resolve_columns(given, label, [frame])
    check_same_labels([("X", frame.row_labels), *((label, each.row_labels) for each in columns)])
    return RowLabels(*encode_together([each.data for each in columns], label), get_names(columns))
