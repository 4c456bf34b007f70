"""Read one column of any library as numbers, days or labels."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from functools import partial

import numpy as np

from .._numerics.arrays import Array
from .checks import LONG, as_numeric, as_rectangular, is_quantity
from .frames import Native, is_instance
from .groups import as_python_labels, encode_labels
from .native import (
    is_arrow_like,
    is_pandas_extension,
    read_levels,
    read_masked_integers,
    standardise_column,
)
from .parts import MISSING, Days, Deferred, Flags, Gapped, Labels, Part, ZonedDays

_DAY = np.timedelta64(1, "D")
_SECONDS_IN_DAY = 86_400
_TIMES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)


def read_column(column: Native, label: str, allows_gaps: bool = False) -> Part:
    """Read a column as a part of shape (rows, 1). Numbers that lie in pieces are not joined."""
    if isinstance(column, Labels):  # as files give their text
        return column
    if (numbers := _view_numbers(column)) is not None:
        return numbers[:, None]
    column = standardise_column(column)
    if (category := read_levels(column)) is not None:
        return _make_category(*category)
    masked = read_masked_integers(column) if allows_gaps else None
    if masked is not None and np.abs(masked.filled(0) * 1.0).max() >= LONG:
        return Gapped(masked, np.ma.getdata, (len(masked), 1), masked.dtype)
    if is_pandas_extension(column):
        column = column.to_pandas()
    if is_instance(column, "pandas", "Series"):
        return _read_pandas(column, label, allows_gaps)
    if is_arrow_like(column):
        return _read_arrow(column, label, allows_gaps)
    return _read_values(column, label, allows_gaps)


def _view_numbers(column: Native) -> Array | None:
    """Return the commonest columns, which are one run of numbers, without more ado."""
    if type(column) is np.ndarray:
        return column if column.ndim == 1 and column.dtype.kind in "biufc" else None
    if is_instance(column, "pandas", "Series"):
        dtype = column.dtype
        is_plain = isinstance(dtype, np.dtype) and dtype.kind in "biufc"
    else:
        is_float = is_instance(column, "polars", "Series") and column.dtype.is_float()
        is_plain = is_float and column.n_chunks() == 1
    return column.to_numpy() if is_plain else None


def _read_pandas(series: Native, label: str, allows_gaps: bool) -> Part:
    dtype = series.dtype
    if dtype.name.startswith("period"):  # which counts as its first moment
        return _make_days(series.dt.start_time.to_numpy())
    if dtype.kind in "mM":
        times = series.to_numpy(f"{dtype.kind}8[{series.dt.unit}]")
        return _make_days(times, is_local(getattr(dtype, "tz", None)))
    if dtype.kind not in "biufc":
        return _read_objects(series, label, allows_gaps)
    if isinstance(dtype, np.dtype):
        return series.to_numpy()[:, None]
    if series.hasnans:  # the dtype is a nullable or a sparse one
        values = series.to_numpy(complex if dtype.kind == "c" else float, na_value=np.nan)
        return _make_flags(values) if dtype.kind == "b" else values[:, None]
    plain = getattr(dtype, "numpy_dtype", None) or dtype.subtype
    return Deferred(series.array, partial(np.asarray, dtype=plain), (len(series), 1), plain)


def _read_arrow(column: Native, label: str, allows_gaps: bool) -> Part:
    import narwhals

    series = narwhals.from_native(column, series_only=True)
    chunks = column.num_chunks if hasattr(column, "chunks") else column.n_chunks()
    is_number = series.dtype.is_integer() or series.dtype.is_float()
    if chunks > 1 and is_number and not series.null_count():
        return Deferred(column, np.asarray, (len(column), 1), np.asarray(column[:1]).dtype)
    if is_local(getattr(series.dtype, "time_zone", None)):
        return _make_days(series.to_numpy(), is_zoned=True)
    return _read_values(series.to_numpy(), label, allows_gaps)


def _read_values(values: Native, label: str, allows_gaps: bool) -> Part:
    """Read an array, a list or a single value."""
    kind = getattr(getattr(values, "dtype", None), "kind", None)
    if kind is None and not is_quantity(values):
        kind = as_rectangular(values, label).dtype.kind
        values = values if kind in "biufcmM" else np.array(values, object)
    if kind in ("m", "M") and np.ndim(values) <= 1:
        times = np.ravel(values)
        if np.ma.is_masked(times):
            times = np.where(np.ma.getmask(times), np.array("NaT", times.dtype), times)
        return _make_days(np.asarray(times))
    if kind in ("O", "U", "S", "T") and np.ndim(values) <= 1:
        return _read_objects(np.ravel(values), label, allows_gaps)
    return _read_numbers(values, label, allows_gaps)


def _read_objects(cells: Native, label: str, allows_gaps: bool) -> Part:
    """Read text, dates, intervals or booleans if all the cells are such, and else numbers."""
    codes, distinct = encode_labels(cells, label)
    levels = as_python_labels(distinct)
    if _are_all(levels, (str, bytes)):
        return Labels(codes, [v.decode() if isinstance(v, bytes) else v for v in levels])
    if _are_all(levels, _TIMES):
        return as_days(Labels(codes, levels), label)
    if _are_all(levels, (bool,)):
        return _make_flags(np.array([*levels, np.nan])[codes])
    if levels and all(is_instance(level, "pandas", "Period") for level in levels):
        return as_days(Labels(codes, [period.start_time for period in distinct]), label)
    if allows_gaps and distinct.dtype.kind in "iu":
        return read_column(np.ma.array(distinct[codes], mask=codes == MISSING), label, True)
    values = np.where(codes == MISSING, np.nan, np.asarray(cells, object))
    return _read_numbers(values, label, allows_gaps)


def _are_all(levels: Sequence[object], kinds: tuple[type, ...]) -> bool:
    return bool(levels) and all(isinstance(level, kinds) for level in levels)


def _read_numbers(values: object, label: str, allows_gaps: bool) -> Array:
    array = as_numeric(values, label, allows_gaps)
    if array.ndim > 1:
        raise ValueError(f"{label} has shape {array.shape}; a column has one dimension")
    return array.reshape(-1, 1)


def _make_flags(values: Array) -> Flags:
    return Flags(values, np.asarray, (len(values), 1), values.dtype)


def _make_category(codes: Array, levels: list[Native]) -> Labels:
    """Keep the order of a category's levels, unless it is just the sorted one."""
    is_sorted = len(set(map(type, levels))) <= 1 and levels == sorted(levels)
    return Labels(codes, levels, () if is_sorted else tuple(levels))


def is_local(zone: object) -> bool:
    """Tell whether a time zone, given as an object or by its name, is another than UTC."""
    return zone is not None and str(zone) not in ("UTC", "Etc/UTC", "+00:00")


def _make_days(times: Array, is_zoned: bool = False) -> Days:
    return (ZonedDays if is_zoned else Days)(times, _count_days, (len(times), 1), np.dtype(float))


def _count_days(times: Array) -> Array:
    """Convert durations to days, and dates to days since 1970."""
    if np.datetime_data(times.dtype)[0] in "YM":  # which have no fixed number of days
        times = times.astype(f"{times.dtype.kind}8[D]")
    return (times - np.datetime64(0, "D") if times.dtype.kind == "M" else times) / _DAY


def as_days(labels: Labels, label: str) -> Days:
    """Convert dates that came as objects, or as text such as 2024-12-31. Time zones go to UTC."""
    levels = [_parse_time(v, label) if isinstance(v, str) else v for v in labels.levels]
    is_zoned = any(is_local(getattr(level, "tzinfo", None)) for level in levels)
    times = list(map(_convert_time, levels))
    kinds = {type(time) for time in times} or {np.datetime64}
    if len(kinds) > 1:
        raise TypeError(f"{label} has both dates and durations; give one kind")
    not_a_time = kinds.pop()("NaT", "D")  # which stands last, for the code `MISSING`
    return _make_days(np.array([*times, not_a_time]).take(labels.codes), is_zoned)


def _parse_time(text: str, label: str) -> datetime.datetime:
    try:
        return datetime.datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{label} has {text!r:.60}; give a date, as 2024-12-31") from None


def _convert_time(level: Native) -> np.datetime64 | np.timedelta64:
    if getattr(level, "tzinfo", None):
        level = level.astimezone(datetime.UTC).replace(tzinfo=None)
    is_duration = isinstance(level, (datetime.timedelta, np.timedelta64))
    return np.timedelta64(level) if is_duration else np.datetime64(level)


def read_times(column: object, label: str) -> Array:
    """Read a column or an index as dates, durations or real numbers. Time zones go to UTC."""
    part = read_column(column, label)
    if isinstance(part, Labels) or part.dtype.kind not in "iuf":
        raise TypeError(f"{label} must hold dates, durations or real numbers; convert it")
    times = part.source if isinstance(part, Days) else part[:][:, 0]
    if np.isnan(times).any():
        row = np.isnan(times).argmax()
        raise ValueError(f"{label} has a missing value at row {row}; drop or fill it")
    return times


def as_labels(part: Part, label: str) -> Labels:
    """Convert a column of any kind to labels, with one level for each distinct value."""
    if isinstance(part, Labels):
        return part
    if isinstance(part, Days):
        seconds = np.rint(part[:][:, 0] * _SECONDS_IN_DAY)
        codes, distinct = encode_labels(seconds, label)
        return Labels(codes, np.datetime_as_string(distinct.astype("M8[s]"), "auto").tolist())
    values = part.source if isinstance(part, Gapped) else part[:][:, 0]
    codes, distinct = encode_labels(values, label)
    if isinstance(part, Flags):
        distinct = distinct.astype(bool)
    elif values.dtype.kind == "f" and values.itemsize < 8:  # 0.1 is one level in every dtype
        distinct = distinct.astype(str).astype(float)
    return Labels(codes, distinct.tolist())
