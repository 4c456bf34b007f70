"""Many fits as a record, and back. docs/format.md describes the fields."""

from __future__ import annotations

import numpy as np

from .._data.layout import StackLayout
from .._data.options import Bounds, Constraints, Options
from .._model.saving.labels import (
    decode_index,
    decode_label_array,
    encode_index,
    encode_label_array,
)
from .._model.saving.moments import decode_moments, encode_moments
from .._model.saving.solution import decode_robust, decode_solution, encode_robust, encode_solution
from .._model.saving.storage import Record, decode_array, encode_array
from .._model.solution import Solution
from .._moments.moments import make_moments
from .._moments.stacked.quick import MemberEstimates
from .._moments.stacked.sources import SeparateMoments, StackedMoments
from .._numerics.arrays import Array
from .dataset import decode_grid, encode_grid
from .options import take_options
from .robust_store import RobustStore, renumber_failures
from .store import FitStore

_PAIRS = "constraints", "bounds"


def encode_fits(store: FitStore, chosen: Array) -> Record:
    """Return the record of some members, whose numbers stand in the shape that they are to have."""
    layout, members = store.layout.take(chosen), chosen.ravel()
    if not store.has_fit[members].any():
        raise ValueError("none of these members has a fit, so there is nothing to save")
    record = _encode_layout(layout)
    record["failures"] = list(renumber_failures(store.failures, members).items())
    if not store.source.is_stackable:  # a wide member's Φ is never formed
        fits = (store.make_member(i) if store.has_fit[i] else None for i in members.tolist())
        return record | {"members": [fit and encode_solution(fit) for fit in fits]}
    moments = make_moments(store.source.summarize(members), store.schema, store.is_centered)
    options = take_options(store.options, members)
    estimates = store.estimates.take(members)._asdict()
    return record | {
        "moments": encode_moments(moments),
        "ridge": encode_array(options.ridge),
        "components": options.components,
        "constraints": options.constraints and list(map(encode_array, options.constraints)),
        "bounds": options.bounds and list(map(encode_array, options.bounds)),
        "weights_column": options.weights_column,
        "robust": store.robust and _encode_robust(store.robust.take(members)),
        **{key: encode_array(values) for key, values in estimates.items()},
    }


def decode_fits(record: Record) -> FitStore:
    """Return the fits in a record of any version."""
    layout = _decode_layout(record)
    failures = dict(record.get("failures", ()))
    if "members" in record:
        fits = [saved and Solution(*decode_solution(saved)) for saved in record["members"]]
        return _store_solutions(fits, layout, failures)
    m = decode_moments(record["moments"])
    theta, intercept, cost = (decode_array(record[key]) for key in ("theta", "intercept", "cost"))
    theta = theta.reshape(len(theta), *cost.shape)  # without features, JSON loses its shape
    offset = decode_array(record["offset"]) if "offset" in record else np.zeros_like(intercept)
    rank, units = np.array(record["rank"]), np.array(record["units"], np.int32)
    estimates = MemberEstimates(theta, intercept, cost, rank, units, offset)
    ridge, constraints, bounds = decode_array(record["ridge"]), *map(record.get, _PAIRS)
    options = Options(
        ridge=ridge if np.ndim(ridge) else float(ridge),
        components=record.get("components"),
        weights_column=record.get("weights_column"),
        constraints=constraints and Constraints(*map(decode_array, constraints)),
        bounds=bounds and Bounds(*map(decode_array, bounds)),
    )
    source = StackedMoments(m.summary, m.schema, layout)
    robust = _decode_robust(record["robust"]) if record.get("robust") else None
    return FitStore(source, m.is_centered, options, estimates, failures, robust)


def _encode_robust(robust: RobustStore) -> Record:
    errors = robust.errors
    if errors.blind is not None and not errors.blind.any():
        errors = errors._replace(blind=None)
    failures = list(robust.failures.items())
    return encode_robust(errors) | {"ranks": robust.ranks.tolist(), "failures": failures}


def _decode_robust(saved: Record) -> RobustStore:
    errors = decode_robust(saved)
    return RobustStore(errors, np.array(saved["ranks"]), dict(saved["failures"]))


def _encode_layout(layout: StackLayout) -> Record:
    return {
        "shape": layout.shape,
        "dropped": layout.dropped,
        "groups": None if layout.groups is None else encode_label_array(layout.groups),
        "by": layout.by,
        "index": None if layout.index is None else encode_index(layout.index),
        "grid": layout.grid and encode_grid(layout.grid),
    }


def _decode_layout(record: Record) -> StackLayout:
    groups, index = record["groups"], record.get("index")
    return StackLayout(
        shape=tuple(record["shape"]),
        groups=None if groups is None else decode_label_array(groups),
        dropped=record["dropped"],
        index=None if index is None else decode_index(index),
        by=tuple(record.get("by", ())),
        grid=decode_grid(record["grid"]) if record.get("grid") else None,
    )


def _store_solutions(
    fits: list[Solution | None], layout: StackLayout, failures: dict[int, str]
) -> FitStore:
    """Put members that were saved one by one into a store."""
    fitted = {member: fit for member, fit in enumerate(fits) if fit is not None}
    m = next(iter(fitted.values())).moments
    dtype = np.result_type(*{fit.estimate.theta.dtype for fit in fitted.values()})
    summaries = [None if fit is None else fit.moments.summary for fit in fits]
    source = SeparateMoments(summaries, m.schema, layout, dtype)
    estimates = MemberEstimates.allocate(m.schema.x.width, m.schema.y.width, layout.size, dtype)
    options = _stack_options({member: fit.options for member, fit in fitted.items()}, layout.size)
    store = FitStore(source, m.is_centered, options, estimates, failures)
    kinds = [fit.robust.kind for fit in fitted.values() if fit.robust]
    if kinds:
        store.robust = RobustStore.allocate(kinds[0], estimates, m.is_centered)
    for member, fit in fitted.items():
        store.put_estimate(np.asarray(member), fit.estimate, fit.rank)
        if store.robust:
            store.robust.put(np.asarray(member), fit.inference, fit.robust)
    estimates.clear(np.flatnonzero(~store.has_fit))
    return store


def _stack_options(each: dict[int, Options], count: int) -> Options:
    """Join single members' options into those of many."""

    def stack(arrays: dict[int, Array]) -> Array:
        """Stack arrays by member, with zeros after those that have fewer rows."""
        longest = max(arrays.values(), key=len)
        whole = np.zeros(
            (count, *longest.shape), np.result_type(*{a.dtype for a in arrays.values()})
        )
        for member, array in arrays.items():
            whole[member, : len(array)] = array
        return whole

    def stack_pairs(name: str) -> list[Array]:
        pairs = {member: getattr(own, name) for member, own in each.items() if getattr(own, name)}
        return [stack({i: pair[side] for i, pair in pairs.items()}) for side in (0, 1) if pairs]

    constraints, bounds = map(stack_pairs, _PAIRS)
    return next(iter(each.values()))._replace(
        ridge=stack({member: np.array([own.ridge]) for member, own in each.items()})[:, 0],
        constraints=Constraints(*constraints) if constraints else None,
        bounds=Bounds(*bounds) if bounds else None,
    )
