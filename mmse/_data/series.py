"""One column of any library as numbers, days or labels."""

from __future__ import annotations

import datetime
import sys
from functools import partial
from typing import Any

import numpy as np

from .._numerics.arrays import Array
from .checks import LONG, as_numeric, as_rectangular, is_quantity
from .frames import is_instance, masked_integers
from .groups import MISSING, as_python_labels, encode_labels
from .parts import Days, Deferred, Flags, Gapped, Labels

_DAY = np.timedelta64(1, "D")


def series_part(series: Any, label: str, allows_gaps: bool = False) -> Any:
    """A part of shape (rows, 1). Numbers that lie in pieces, or by a mask, convert in blocks."""
    if isinstance(series, Labels):  # as files give their text
        return series
    if is_instance(series, "polars", "Series") and _is_plain(series):
        return series.to_numpy()[:, None]
    if is_instance(series, "pyarrow", "Array"):
        series = sys.modules["pyarrow"].chunked_array([series])
    masked = masked_integers(series) if allows_gaps else None
    if masked is not None and np.abs(masked.filled(0) * 1.0).max() >= LONG:
        return Gapped(masked, np.ma.getdata, (len(masked), 1), masked.dtype)
    if is_instance(series, "pandas", "Series"):
        return _from_pandas(series, label, allows_gaps)
    if is_instance(series, "polars", "Series") or is_instance(series, "pyarrow", "ChunkedArray"):
        return _from_arrow(series, label, allows_gaps)
    return _from_values(series, label, allows_gaps)


def _is_plain(series: Any) -> bool:
    """Whether a Polars series is one run of floats, which needs no wrapping."""
    return series.dtype.is_float() and series.n_chunks() == 1


def _from_pandas(series: Any, label: str, allows_gaps: bool) -> Any:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biufc":
        return series.to_numpy()[:, None]
    if dtype.name == "category":
        return _categorical(series.array.codes, dtype.categories.tolist())
    if dtype.name.startswith("period"):  # which counts as its first moment
        return _days(series.dt.start_time.to_numpy())
    if dtype.kind in "mM" and hasattr(dtype, "pyarrow_dtype"):
        return series_part(series.array.__arrow_array__(), label, allows_gaps)
    if dtype.kind in "mM":
        return _days(series.to_numpy(f"{dtype.kind}8[{getattr(series.dt, 'unit', 'ns')}]"))
    if dtype.kind in "biuf":  # nullable, sparse or held by Arrow
        plain: Any = getattr(dtype, "numpy_dtype", None) or dtype.subtype
        if series.hasnans:
            values = series.to_numpy(float, na_value=np.nan)
            return _flags(values) if dtype.kind == "b" else values[:, None]
        return Deferred(series.array, partial(np.asarray, dtype=plain), (len(series), 1), plain)
    return _from_objects(series, label, allows_gaps)


def _from_arrow(series: Any, label: str, allows_gaps: bool) -> Any:
    import narwhals

    kind = getattr(series, "type", None)
    if getattr(getattr(kind, "value_type", kind), "extension_name", "").startswith("pandas."):
        return _from_pandas_extension(series, label, allows_gaps)
    column = narwhals.from_native(series, series_only=True)
    if (dtype := column.dtype) in (narwhals.String, narwhals.Categorical, narwhals.Enum):
        text = column.cast(narwhals.String)
        if isinstance(dtype, narwhals.Enum):
            levels = list(dtype.categories)
        elif dtype == narwhals.Categorical and getattr(series, "chunks", None):  # Arrow's
            levels = series.unify_dictionaries().chunk(0).dictionary.cast("string").to_pylist()
        else:
            levels = sorted(text.drop_nulls().unique().to_list())
        if not levels:
            return Labels(np.full(len(column), MISSING), [])
        codes = text.replace_strict(levels, range(len(levels)), return_dtype=narwhals.Int32)
        return _categorical(codes.fill_null(MISSING).to_numpy(), levels)
    chunks = series.num_chunks if hasattr(series, "chunks") else series.n_chunks()
    if chunks > 1 and not column.null_count() and (dtype.is_integer() or dtype.is_float()):
        return Deferred(series, np.asarray, (len(series), 1), np.asarray(series[:1]).dtype)
    return _from_values(column.to_numpy(), label, allows_gaps)


def _from_pandas_extension(series: Any, label: str, allows_gaps: bool) -> Any:
    """Periods and intervals, whose storage in Arrow means nothing without pandas."""
    if not hasattr(series.type, "value_type"):
        return _from_pandas(series.to_pandas(), label, allows_gaps)
    whole = series.combine_chunks()
    codes = whole.indices.cast("int64").fill_null(MISSING).to_numpy()
    return _categorical(codes, whole.dictionary.to_pandas().tolist())


def _from_values(values: Any, label: str, allows_gaps: bool) -> Any:
    kind = getattr(getattr(values, "dtype", None), "kind", None)
    if kind is None and not is_quantity(values):  # a list, or one value
        kind = as_rectangular(values, label).dtype.kind
        values = values if kind in "biufcmM" else np.array(values, object)
    if kind in ("m", "M") and np.ndim(values) <= 1:
        return _days(np.ravel(values))
    if kind in ("O", "U", "S", "T") and np.ndim(values) <= 1:
        return _from_objects(np.ravel(values), label, allows_gaps)
    return _numbers(values, label, allows_gaps)


def _from_objects(cells: Any, label: str, allows_gaps: bool) -> Any:
    """Text or dates if all the cells are, and else numbers."""
    codes, distinct = encode_labels(cells, label)
    levels = as_python_labels(distinct)
    if levels and all(isinstance(level, (str, bytes)) for level in levels):
        return Labels(codes, [v.decode() if isinstance(v, bytes) else v for v in levels])
    dates = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
    if levels and all(isinstance(level, dates) for level in levels):
        return as_days(Labels(codes, levels), label)
    if levels and all(isinstance(level, bool) for level in levels):
        return _flags(np.array([*levels, np.nan])[codes])
    if allows_gaps and distinct.dtype.kind in "iu":
        return series_part(np.ma.array(distinct[codes], mask=codes == MISSING), label, True)
    values = np.where(codes == MISSING, np.nan, np.asarray(cells, object))
    return _numbers(values, label, allows_gaps)


def _flags(values: Array) -> Flags:
    return Flags(values, np.asarray, (len(values), 1), values.dtype)


def _numbers(values: Any, label: str, allows_gaps: bool) -> Array:
    array = as_numeric(values, label, allows_gaps)
    if array.ndim > 1:
        raise ValueError(f"{label} has shape {array.shape}; a column has one dimension")
    return array.reshape(-1, 1)


def _categorical(codes: Array, levels: list[Any]) -> Labels:
    is_sorted = len(set(map(type, levels))) <= 1 and levels == sorted(levels)
    return Labels(codes, levels, () if is_sorted else tuple(levels))


def _days(times: Array) -> Days:
    return Days(times, _in_days, (len(times), 1), np.dtype(float))


def _in_days(times: Array) -> Array:
    if np.datetime_data(times.dtype)[0] in "YM":  # which have no fixed number of days
        times = times.astype(f"{times.dtype.kind}8[D]")
    return (times - np.datetime64(0, "D") if times.dtype.kind == "M" else times) / _DAY


def as_days(labels: Labels, label: str) -> Days:
    """Dates that came as objects, or as text such as 2024-12-31. Time zones go to UTC."""

    def convert(level: Any) -> np.datetime64 | np.timedelta64:
        if isinstance(level, str):
            try:
                level = datetime.datetime.fromisoformat(level)
            except ValueError:
                raise ValueError(f"{label} has {level!r:.60}; give a date, as 2024-12-31") from None
        if getattr(level, "tzinfo", None):
            level = level.astimezone(datetime.UTC).replace(tzinfo=None)
        is_duration = isinstance(level, (datetime.timedelta, np.timedelta64))
        return np.timedelta64(level) if is_duration else np.datetime64(level)

    times = [convert(level) for level in labels.levels]
    kinds = set(map(type, times)) or {np.datetime64}
    if len(kinds) > 1:
        raise TypeError(f"{label} has both dates and durations; give one kind")
    not_a_time = kinds.pop()("NaT", "D")  # which stands last, for the code `MISSING`
    return _days(np.array([*times, not_a_time]).take(labels.codes))


def read_times(column: object, label: str) -> Array:
    """Read a column or an index as dates, durations or real numbers. Time zones go to UTC."""
    if is_instance(column, "pandas", "Index"):
        column = sys.modules["pandas"].Series(column)
    part = series_part(column, label)
    if isinstance(part, Labels) or part.dtype.kind not in "iuf":
        raise TypeError(f"{label} must hold dates, durations or real numbers; convert it")
    times = part.source if isinstance(part, Days) else part[:][:, 0]
    if np.isnan(times).any():
        row = np.isnan(times).argmax()
        raise ValueError(f"{label} has a missing value at row {row}; drop or fill it")
    return times


def as_labels(part: Any, label: str) -> Labels:
    """A column of any kind as labels."""
    if isinstance(part, Labels):
        return part
    if isinstance(part, Days):
        seconds = np.rint(part[:][:, 0] * 86_400)
        codes, distinct = encode_labels(seconds, label)
        return Labels(codes, np.datetime_as_string(distinct.astype("M8[s]"), "auto").tolist())
    values = part.source if isinstance(part, Gapped) else part[:][:, 0]
    codes, distinct = encode_labels(values, label)
    if isinstance(part, Flags):
        distinct = distinct.astype(bool)
    elif values.dtype.kind == "f" and values.itemsize < 8:  # 0.1 is one level in every dtype
        distinct = distinct.astype(str).astype(float)
    return Labels(codes, distinct.tolist())
