"""Name the channels of a signal and their delayed samples."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from .._data.checks import format_names
from .._data.frames import as_table
from .._data.schema import ColumnSchema, Schema


def get_column_names(x: object) -> tuple[str, ...]:
    """Return the names of a frame's columns. An array has none."""
    table = as_table(x, "x")
    return tuple(table.names) if table else ()


def check_columns(x: object, fitted: tuple[str, ...]) -> None:
    """Refuse a frame whose columns differ from those that the filter was fitted to.

    A single channel may have any name, since it cannot be confused with another.
    """
    names = get_column_names(x)
    if names and len(fitted) > 1 and names != fitted:
        fault = "its columns in another order" if set(names) == set(fitted) else "other columns"
        raise ValueError(f"x has {fault}; give {format_names(fitted)}, or an array")


def make_tap_schema(taps: int, channels: int, targets: Sequence[str]) -> Schema:
    """Return the schema that names the features and targets of a filter's moments."""
    x = ColumnSchema(taps * channels, name_lags("x", range(taps), channels))
    return Schema(x, ColumnSchema(len(targets), tuple(targets)), flat=len(targets) == 1)


@lru_cache(maxsize=8)  # naming the taps takes a tenth of the time to design a long filter
def name_lags(letter: str, lags: Sequence[int], channels: int = 1) -> tuple[str, ...]:
    """Return names such as x[n], x[n-1], …, for each channel in turn."""
    signals = [letter] if channels == 1 else [f"{letter}{c}" for c in range(channels)]
    times = [f"[n{-lag:+}]" if lag else "[n]" for lag in lags]
    return tuple(signal + time for signal in signals for time in times)
