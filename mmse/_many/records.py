"""Many fits as a record, and back. docs/format.md describes the fields."""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np

from .._data.layout import StackLayout
from .._model import records
from .._model.solution import Solution
from .._model.storage import Record, decode_array, encode_array
from .._moments.moments import make_moments
from .._moments.stacked.sources import PrecomputedMoments
from .._numerics.arrays import Array
from .fits import Fits, Results, Together, one_by_one


def of_fits(fits: Fits, index: Array, layout: StackLayout) -> Record:
    """The members at ``index``, which stand as ``layout`` says."""
    groups = layout.groups
    record: Record = {"shape": layout.shape, "groups": None, "dropped": layout.dropped}
    if groups is not None:
        record["groups"] = {"dtype": groups.dtype.str, "labels": list(map(_of_label, groups.flat))}
    if not isinstance(fits, Together):
        members = (fits.member(i) if fits.has_fit[i] else None for i in index.tolist())
        return record | {"members": [fit and records.of_solution(fit) for fit in members]}
    summary, centered = fits.summary(index), fits.centered
    theta, intercept, cost, units, rank = (encode_array(part[..., index]) for part in fits.results)
    return record | {
        "moments": records.of_moments(make_moments(summary, fits.schema, centered)),
        "ridge": encode_array(fits.ridge[index] if fits.ridge.ndim else fits.ridge),
        "theta": theta,
        "intercept": intercept,
        "cost": cost,
        "units": units,
        "rank": rank,
    }


def fits_of(record: Record) -> Fits:
    """The fits in a record."""
    shape, groups = tuple(record["shape"]), record["groups"]
    if groups is not None:
        groups = np.fromiter(map(_label, groups["labels"]), object).astype(groups["dtype"])
    layout = StackLayout(shape, groups, record["dropped"])
    if (members := record.get("members")) is not None:
        has_fit = np.array([member is not None for member in members])
        return one_by_one(layout, has_fit, lambda i: Solution(*records.solution_parts(members[i])))
    m = records.moments_of(record["moments"])
    source = PrecomputedMoments(m.summary, m.schema, layout)
    theta, intercept, cost = (decode_array(record[key]) for key in ("theta", "intercept", "cost"))
    units = np.array(record["units"], np.int32)
    rank = np.array(record["rank"])
    results = Results(theta, intercept, cost, units, rank)
    ridge = decode_array(record["ridge"])
    return Together(source, m.is_centered, results, np.asarray(ridge), np.zeros(layout.size, bool))


_TIMES = {"datetime": datetime.datetime, "date": datetime.date, "time": datetime.time}


def _of_label(label: Any) -> Any:
    if isinstance(label, (np.datetime64, np.timedelta64)):
        return {"dtype": label.dtype.str, "count": int(label.astype(np.int64))}
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, tuple):
        return list(map(_of_label, label))
    if isinstance(label, float):
        return {"float": encode_array(label)}
    if isinstance(label, (str, int)):
        return label
    for key, kind in _TIMES.items():
        if isinstance(label, kind):
            return {key: label.isoformat()}  # type: ignore[attr-defined]
    raise TypeError(
        f"a group's label of type {type(label).__name__} cannot be saved; "
        "give by numbers, text, dates or tuples of them"
    )


def _label(saved: Any) -> Any:
    if not isinstance(saved, dict):
        return tuple(map(_label, saved)) if isinstance(saved, list) else saved
    if "dtype" in saved:
        return np.array(saved["count"]).astype(saved["dtype"])[()]
    ((key, value),) = saved.items()
    return float(value) if key == "float" else _TIMES[key].fromisoformat(value)  # type: ignore[attr-defined]
