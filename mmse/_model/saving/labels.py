"""The labels of groups and of windows in JSON's types, and back. docs/format.md describes them."""

from __future__ import annotations

import datetime
import sys
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._data.frames import is_instance
from ..._numerics.arrays import Array
from .storage import Record, encode_array

if TYPE_CHECKING:
    import pandas

# A datetime is a date too, so it comes first.
_ISO_TYPES: dict[str, type[datetime.date | datetime.time]] = {
    "datetime": datetime.datetime,
    "date": datetime.date,
    "time": datetime.time,
}


def encode_label_array(groups: Array) -> Record:
    """Return the record of the groups' labels."""
    return {"dtype": groups.dtype.str, "labels": list(map(_encode_label, groups.flat))}


def decode_label_array(record: Record) -> Array:
    """Return the labels that `encode_label_array` was given, on one axis."""
    return np.fromiter(map(_decode_label, record["labels"]), object).astype(record["dtype"])


def encode_index(index: pandas.Index) -> list[Record]:
    """Return the record of a pandas index: one entry for each of its levels."""
    return [_encode_level(index.get_level_values(level)) for level in range(index.nlevels)]


def decode_index(records: list[Record]) -> pandas.Index:
    """Return the index that `encode_index` was given."""
    import pandas

    levels = list(map(_decode_level, records))
    return levels[0] if len(levels) == 1 else pandas.MultiIndex.from_arrays(levels)


def _encode_level(level: pandas.Index) -> Record:
    import pandas

    record: Record = {"name": _encode_label(level.name)}
    if isinstance(level, pandas.CategoricalIndex):
        categories = _encode_level(level.categories)
        codes = level.codes.tolist()
        return record | {"categories": categories, "codes": codes, "ordered": bool(level.ordered)}
    if isinstance(level, (pandas.DatetimeIndex, pandas.TimedeltaIndex)):
        zone = getattr(level, "tz", None)
        times = level.to_numpy() if zone is None else level.tz_convert(None).to_numpy()
        record |= {"dtype": times.dtype.str, "zone": _encode_zone(zone)}
        return record | {"counts": times.view(np.int64).tolist()}
    return record | {"dtype": str(level.dtype), "labels": list(map(_encode_label, level.tolist()))}


def _decode_level(record: Record) -> pandas.Index:
    import pandas

    name = _decode_label(record["name"])
    if "codes" in record:
        categories = _decode_level(record["categories"])
        values = pandas.Categorical.from_codes(record["codes"], categories, record["ordered"])
        return pandas.CategoricalIndex(values, name=name)
    if "counts" in record:
        level = pandas.Index(np.array(record["counts"], np.int64).view(record["dtype"]), name=name)
        zone = _decode_zone(record["zone"])
        return level if zone is None else level.tz_localize("UTC").tz_convert(zone)
    labels = list(map(_decode_label, record["labels"]))
    # Arrow's text is called "string" too, and its other types' names cannot all be read back.
    dtype = object if record["dtype"].endswith("[pyarrow]") else record["dtype"]
    return pandas.Index(labels, dtype=dtype, name=name, tupleize_cols=False)


def _encode_zone(zone: datetime.tzinfo | None) -> str | float | None:
    """Return a time zone's name, or its offset in seconds if that is all there is to it."""
    if zone is None:
        return None
    offset = zone.utcoffset(None)
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return name or ("UTC" if offset is None else offset.total_seconds())


def _decode_zone(saved: str | float | None) -> str | datetime.tzinfo | None:
    if isinstance(saved, float):
        return datetime.timezone(datetime.timedelta(seconds=saved))
    return saved


def _encode_label(label: Any) -> object:
    """Return one label in JSON's types. Any that JSON lacks is an object that names its type."""
    if isinstance(label, (np.datetime64, np.timedelta64)):
        return {"dtype": label.dtype.str, "count": int(label.astype(np.int64))}
    label = label.item() if isinstance(label, np.generic) else label
    if label is None or isinstance(label, (str, int)):
        return label
    if isinstance(label, tuple):
        return list(map(_encode_label, label))
    if isinstance(label, float):
        return {"float": encode_array(label)}
    if isinstance(label, Decimal):
        return {"decimal": str(label)}
    if isinstance(label, bytes):
        return {"bytes": label.hex()}
    if "pandas" in sys.modules and sys.modules["pandas"].isna(label) is True:
        return None
    if is_instance(label, "pandas", "Period"):
        return {"period": [label.ordinal, label.freqstr]}
    if is_instance(label, "pandas", "Interval"):
        return {"interval": [_encode_label(label.left), _encode_label(label.right), label.closed]}
    if is_instance(label, "pandas", "Timestamp"):
        return {"timestamp": [_encode_label(label.to_datetime64()), _encode_zone(label.tz)]}
    if is_instance(label, "pandas", "Timedelta"):
        return {"timedelta": _encode_label(label.to_timedelta64())}
    if isinstance(label, datetime.timedelta):
        return {"duration": [label.days, label.seconds, label.microseconds]}
    for key, kind in _ISO_TYPES.items():
        if isinstance(label, kind):
            return {key: label.isoformat()}
    raise TypeError(
        f"a label of type {type(label).__name__} cannot be saved; label the groups or the rows "
        "with numbers, text, dates, periods, intervals or tuples of them"
    )


def _decode_label(saved: Any) -> Any:
    """Return the label that `_encode_label` was given."""
    if isinstance(saved, list):
        return tuple(map(_decode_label, saved))
    if not isinstance(saved, dict):
        return saved
    if "dtype" in saved:
        return np.array(saved["count"]).astype(saved["dtype"])[()]
    ((key, value),) = saved.items()
    if key in _ISO_TYPES:
        return _ISO_TYPES[key].fromisoformat(value)
    if key == "float":
        return float(value)
    if key == "decimal":
        return Decimal(value)
    if key == "bytes":
        return bytes.fromhex(value)
    if key == "duration":
        return datetime.timedelta(*value)
    import pandas

    if key == "period":
        return pandas.Period(ordinal=value[0], freq=value[1])
    if key == "interval":
        return pandas.Interval(*_decode_label(value))
    if key == "timedelta":
        return pandas.Timedelta(_decode_label(value))
    moment, zone = pandas.Timestamp(_decode_label(value[0])), _decode_zone(value[1])
    return moment if zone is None else moment.tz_localize("UTC").tz_convert(zone)
