"""Cross-validation's bookkeeping: the rows of each fold, and the moments of each training set."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import check_integer
from .._data.folds import deal_consecutive_folds, deal_shuffled_folds
from .._data.frames import Data
from .._data.groups import MISSING, encode_labels, group_rows
from .._data.pairing import check_same_labels, get_row_labels
from .._data.samples import Samples
from .._data.schema import ColumnSchema
from .._moments.derived import with_dropped, with_intercept
from .._moments.held_out import HeldOut, HeldOutMoments, HeldOutRows, compute_shares
from .._moments.moments import Moments, check_single, recode, sum_moments
from .._numerics.arrays import Array, as_slice_if_consecutive

# A fold with fewer rows than this for each feature is nearly singular, so its own moments would
# need the precise pass. It is quicker to sum each training set from its rows,
_THIN = 2
# unless there are both more folds and more rows than these.
_FEW_FOLDS, _FEW_ROWS = 10, 10_000
# An error below this share of the target's variance is rounding, and must not decide a choice.
_NOTHING = 1e-24


class Split(NamedTuple):
    """A training set, and the fold that it leaves out."""

    train: Moments
    held_out: HeldOut


def assign_folds(data: Samples, folds: int | str | Data, shuffle: bool) -> Array:
    """Return a fold's number for each row that is present.

    ``folds`` is their number, a label for each row, or "loo" for a fold of each row.
    """
    present = data.rows_present
    if isinstance(folds, str):
        if folds != "loo":
            raise ValueError(f'folds is {folds!r}; give a number, "loo", or a label for each row')
        return np.arange(present)
    shape = np.shape(cast(ArrayLike, folds))  # a frame has a shape too
    if not shape:
        count = check_integer(folds, "folds", 2, max(present, 2))
        if shuffle:
            return deal_shuffled_folds(0, present, count)
        return deal_consecutive_folds(0, present, count, present)
    if shape != (data.x.rows,):
        raise ValueError(f'folds has shape {shape}; give a number, "loo", or a label for each row')
    check_same_labels([("X", data.x.index), ("y", data.y.index), ("folds", get_row_labels(folds))])
    numbers = encode_labels(folds, "folds")[0]
    is_present = np.ones(len(numbers), bool) if data.weights is None else data.weights > 0
    is_missing = (numbers == MISSING) & is_present
    if is_missing.any():
        raise ValueError(f"folds has a missing value at row {is_missing.argmax()}; fill it")
    return numbers[is_present]


def list_fold_rows(numbers: Array) -> list[Array]:
    """Return the positions in ``numbers`` of each fold's rows."""
    runs = group_rows(numbers, "folds")
    return [runs.locate_rows(k) for k in range(len(runs.labels))]


def check_fold_count(count: int) -> None:
    """Refuse a cross-validation that would have nothing to train on."""
    if count < 2:
        raise ValueError("cross-validation needs at least 2 folds; give more rows or more labels")


def check_has_features(features: ColumnSchema) -> None:
    """Refuse a model that leaves nothing to choose."""
    if not features.width:
        raise ValueError("the model has no features, so there is nothing to choose; give some")


def drop_absent_rows(data: Samples) -> Samples:
    """Return the rows whose weight is above zero."""
    if data.weights is None or data.rows_present == data.x.rows:
        return data
    return data.take(np.flatnonzero(data.weights))


def sum_total(data: Samples, intercept: bool) -> Moments:
    """Sum the moments that the model has to solve on all the rows."""
    features = data.schema.x
    check_has_features(features)
    if encoding := features.encoding:
        encoding.check_levels(round(_count_rows(data)))
    return with_intercept(sum_moments(data), intercept)


def _count_rows(data: Samples) -> float:
    if data.weights is not None and data.weight_type == "frequency":
        return float(data.weights.sum(dtype=float))
    return data.rows_present


def split_rows(data: Samples, intercept: bool, numbers: Array) -> tuple[Moments, list[Split]]:
    """Return the moments of all the rows, and a split for each of the folds in ``numbers``."""
    folds = list_fold_rows(numbers)
    check_fold_count(len(folds))
    is_thin = min(map(len, folds)) < _THIN * data.x.width
    if is_thin and (len(folds) <= _FEW_FOLDS or len(numbers) <= _FEW_ROWS):
        total = sum_total(data, intercept)
        present = drop_absent_rows(data)
        return total, [hold_out(present, intercept, rows) for rows in folds]
    return split_moments(_sum_folds(data, intercept, folds))


def hold_out(data: Samples, intercept: bool, rows: Array) -> Split:
    """Hold out some rows of data that has no absent ones, and sum the moments of the others."""
    others = np.delete(np.arange(data.x.rows), rows)
    train = with_intercept(sum_moments(data.take(others)), intercept)
    return Split(train, HeldOutRows(data, rows, train, compute_shares(data)[rows]))


def sum_fold_moments(
    data: Samples, intercept: bool, folds: int | Data, shuffle: bool
) -> list[Moments]:
    """Sum the moments of each fold of one chunk, for a stream to add to."""
    return _sum_folds(data, intercept, list_fold_rows(assign_folds(data, folds, shuffle)))


def _sum_folds(data: Samples, intercept: bool, folds: list[Array]) -> list[Moments]:
    if data.weights is not None and data.rows_present < data.x.rows:
        present = np.flatnonzero(data.weights)
        folds = [present[rows] for rows in folds]
    try:
        found = [sum_moments(data.take(as_slice_if_consecutive(rows))) for rows in folds]
    except ValueError:
        data.measure_magnitudes()  # names a bad row by its number in the whole, not in its fold
        raise
    found[0] = with_dropped(found[0], data.dropped)
    return [with_intercept(m, intercept) for m in found]


def split_moments(folds: Sequence[Moments]) -> tuple[Moments, list[Split]]:
    """Return the sum of the folds, and a split for each.

    A training set is a sum of folds, since to subtract one fold from the total would cancel.
    """
    check_fold_count(len(folds))
    folds = _match_columns(folds)
    check_has_features(folds[0].schema.x)
    encoding, rows = folds[0].schema.x.encoding, sum(m.count or 0 for m in folds)
    if encoding and rows:
        encoding.check_levels(rows)
    *before, total = itertools.accumulate(folds)  # before[k] has the folds 0 to k
    after = list(itertools.accumulate(folds[:0:-1]))[::-1]  # after[k] has those past k
    middle = (earlier + later for earlier, later in zip(before, after[1:], strict=False))
    trains = [after[0], *middle, before[-1]]
    return total, [
        Split(train, HeldOutMoments(fold, train, fold.total_weight / total.total_weight))
        for fold, train in zip(folds, trains, strict=True)
    ]


def _match_columns(folds: Sequence[Moments]) -> list[Moments]:
    """Give the folds the same columns, with every level that any of them has."""
    x, y, _ = folds[0].schema
    for m in folds:
        check_single(m)
        if m.is_centered != folds[0].is_centered:
            raise ValueError("some folds are centred and some are not; centre all of them, or none")
        x = x.unite(m.schema.x, "x")
    return [recode(m, x, y.unite(m.schema.y, "y")) for m in folds]


def compute_relative_error(errors: Array, total: Moments) -> Array:
    """Return the geometric mean over the targets of each one's error divided by its variance.

    No target's units change it. ``errors`` is (..., targets). A constant target has no say.
    """
    equations = total.equations
    joint, y = equations.joint, equations.y
    is_varying = (joint.power() > joint.scale.zero_threshold)[y]
    if not is_varying.any():
        return np.ones(errors.shape[:-1])
    ratios = errors[..., is_varying] / joint.unscale_power(y)[is_varying]
    return np.exp(np.log(np.maximum(ratios, _NOTHING)).mean(axis=-1))
