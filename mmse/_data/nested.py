"""Read one argument of a stack as an array: also from nested lists of frames or of series."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from .._numerics.arrays import Array
from .checks import Native, as_numeric, format_names
from .columns import as_columns
from .frames import Recognised, Table, recognise
from .groups import encode_labels
from .layout import (
    count_axes,
)

NO_INDEX = np.array(None)

ReadEntry: TypeAlias = Callable[[Recognised, str], Array]


class StackedArgument(NamedTuple):
    """One argument of a stack, with the names of its columns and the labels of its rows.

    ``indexes`` has a pandas index, or None, for each frame in nested lists, in the lists' shape.
    """

    values: Array
    names: tuple[str, ...] | None
    indexes: Array


def _list_frames(data: Native) -> tuple[tuple[int, ...], list[Native]]:
    """Return the shape of nested lists of frames, and the frames. Anything else counts as one."""
    shape, entries = [], [data]
    kinds = {type(data)}
    while kinds <= {list, tuple}:
        lengths = set(map(len, entries))
        if len(lengths) != 1 or 0 in lengths or not count_axes(entries[0][0]):
            return (), [data]
        shape.append(lengths.pop())
        entries = list(chain.from_iterable(entries))
        kinds = set(map(type, entries))
    is_plain = kinds == {np.ndarray} and not entries[0].dtype.names
    return ((), [data]) if is_plain else (tuple(shape), entries)


def map_frames(data: Native, function: Callable[[Recognised], object]) -> Native:
    """Apply a function to each frame in nested lists, and return the results nested alike."""
    shape, frames = _list_frames(data)
    results = np.fromiter((function(recognise(frame, "X")) for frame in frames), object)
    return results.reshape(shape).tolist()


def read_numbers(data: Recognised, label: str, drops: bool) -> Array:
    """Return numbers as an array of their own shape, in which a dropped gap is NaN."""
    if isinstance(data, Table):
        return as_columns(data, label, allows_gaps=drops).to_array()
    if data.is_column:
        return as_columns(data, label, allows_gaps=drops).to_array()[:, 0]
    return as_numeric(data.data, label, drops)


def read_label_array(data: Recognised, label: str) -> Array:
    """Return labels as an array of their own shape, in which a missing one is None or NaN."""
    if isinstance(data, Table):
        columns = (recognise(data.column(j), label) for j in range(len(data.names)))
        return np.column_stack([read_label_array(column, label) for column in columns])
    if type(data.data) is np.ndarray:
        return data.data
    if not data.is_column and count_axes(data.data) != 1:
        return np.ma.array(data.data, object).filled(np.nan)
    codes, labels = encode_labels(data.data, label)
    return np.fromiter([*labels, None], object)[codes]


def read_nested(data: Native, label: str, read: ReadEntry) -> StackedArgument:
    """Read an array, or nested lists of frames or series, whose columns are matched by name."""
    if type(data) is np.ndarray and not data.dtype.names:
        return StackedArgument(read(recognise(data, label), label), None, NO_INDEX)
    shape, entries = _list_frames(data)
    frames = [recognise(entry, label) for entry in entries]
    names = next((frame.names for frame in frames if isinstance(frame, Table)), None)
    arrays = [read(_order_columns(frame, names, label), label) for frame in frames]
    if len({array.shape for array in arrays}) > 1:
        raise ValueError(
            f"{label} has members of unequal shape; for tables of different lengths, "
            "join them and use by="
        )
    values = np.reshape(arrays, shape + arrays[0].shape) if shape else arrays[0]
    indexes = np.fromiter((frame.row_labels for frame in frames), object).reshape(shape)
    return StackedArgument(values, names, indexes)


def _order_columns(frame: Recognised, names: tuple[str, ...] | None, label: str) -> Recognised:
    """Put a frame's columns in the order of ``names``. Refuse one that has other columns."""
    if not (names and isinstance(frame, Table)):
        return frame
    if set(frame.names) != set(names):
        raise ValueError(
            f"{label} has one frame with the columns {format_names(names)}, and another with "
            f"{format_names(frame.names)}; give all the same columns"
        )
    return frame.select(names, label)
