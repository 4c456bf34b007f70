"""The names of channels and of delayed samples."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from .._data.checks import format_names
from .._data.frames import as_table
from .._data.schema import ColumnSchema, Schema


def get_column_names(x: object) -> tuple[str, ...]:
    """The names of a frame's columns, and none for an array."""
    table = as_table(x, "x")
    return tuple(table.names) if table else ()


def check_columns(x: object, fitted: tuple[str, ...]) -> None:
    """Refuse named channels other than those of the design. A lone one cannot be mispaired."""
    names = get_column_names(x)
    if names and len(fitted) > 1 and names != fitted:
        fault = "its columns in another order" if set(names) == set(fitted) else "other columns"
        raise ValueError(f"x has {fault}; give {format_names(fitted)}, or an array")


def make_tap_schema(taps: int, channels: int, targets: Sequence[str]) -> Schema:
    """What the columns of a filter's moments stand for."""
    x = ColumnSchema(taps * channels, name_lags("x", range(taps), channels))
    return Schema(x, ColumnSchema(len(targets), tuple(targets)), flat=len(targets) == 1)


@lru_cache(maxsize=8)  # a long filter's names take a tenth of its design
def name_lags(letter: str, lags: Sequence[int], channels: int = 1) -> tuple[str, ...]:
    """Such as x[n], x[n-1], … for each channel in turn."""
    signals = [letter] if channels == 1 else [f"{letter}{c}" for c in range(channels)]
    times = [f"[n{-lag:+}]" if lag else "[n]" for lag in lags]
    return tuple(signal + time for signal in signals for time in times)
