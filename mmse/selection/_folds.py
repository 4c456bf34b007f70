"""Cross-validation's bookkeeping: the moments of each fold, and of each fold's complement."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from .._data.checks import check_integer
from .._data.folds import deal_consecutive_folds, deal_shuffled_folds
from .._data.groups import MISSING, encode_labels, group_rows
from .._data.pairing import check_same_labels, get_row_labels
from .._data.samples import Samples
from .._moments.derived import center_on, with_dropped, with_intercept
from .._moments.moments import Moments, check_single, make_moments, recode
from .._moments.sampled.accumulate import accumulate, is_sum_enough
from .._numerics.arrays import Array, as_slice_if_consecutive

# A fold with fewer rows than this for each feature is nearly singular, and so would get the precise
# pass. With many features that is slow, and needless where the training sets are well determined.
_THIN, _MANY_FEATURES = 2, 50


class Split(NamedTuple):
    """A training set, and the fold that it leaves out, measured from the training set's mean."""

    train: Moments
    held_out: Moments
    share: float  # of the total weight, in the fold left out


def splits_of_rows(
    data: Samples, intercept: bool, folds: Any, shuffle: bool
) -> tuple[Moments, list[Split]]:
    """The total, and each split. ``folds`` is their number, or a label for each row."""
    groups, features = _fold_rows(data, folds, shuffle), data.x.width
    sizes = list(map(len, groups))
    is_thin = min(sizes) < _THIN * features <= sum(sizes) - max(sizes)
    if is_thin and features >= _MANY_FEATURES:
        total, cases = splits(_fold_moments(data, groups, intercept, is_rough=True))
        if all(is_sum_enough(m.summary) for m in (total, *(case.train for case in cases))):
            return total, cases
    return splits(_fold_moments(data, groups, intercept))


def fold_moments(data: Samples, intercept: bool, folds: Any, shuffle: bool) -> list[Moments]:
    """The moments of each fold, for a stream to add to."""
    return _fold_moments(data, _fold_rows(data, folds, shuffle), intercept)


def _fold_rows(data: Samples, folds: Any, shuffle: bool) -> list[Array]:
    present = np.arange(data.x.rows) if data.weights is None else np.flatnonzero(data.weights)
    if np.ndim(folds) == 0:
        labels = _dealt(len(present), folds, shuffle)
    elif np.shape(folds) == (data.x.rows,):
        check_same_labels(
            [("X", data.x.index), ("y", data.y.index), ("folds", get_row_labels(folds))]
        )
        labels = encode_labels(folds, "folds")[0][present]
        if (labels == MISSING).any():
            row = present[labels.argmin()]
            raise ValueError(f"folds has a missing value at row {row}; fill it")
    else:
        shape = np.shape(folds)
        raise ValueError(f"folds has shape {shape}; give a number, or a label for each row")
    runs = group_rows(labels, "folds")
    return [present[runs.rows(k)] for k in range(len(runs.labels))]


def _dealt(rows: int, folds: Any, shuffle: bool) -> Array:
    count = check_integer(folds, "folds", 2, max(rows, 2))
    return (
        deal_shuffled_folds(0, rows, count)
        if shuffle
        else deal_consecutive_folds(0, rows, count, rows)
    )


def _fold_moments(
    data: Samples, groups: list[Array], intercept: bool, is_rough: bool = False
) -> list[Moments]:
    try:
        parts = (data.take(as_slice_if_consecutive(rows)) for rows in groups)
        found = [make_moments(accumulate(part, is_rough), data.schema) for part in parts]
    except ValueError:
        data.magnitudes()  # names the row within the whole, not within its fold
        raise
    found[0] = with_dropped(found[0], data.dropped)
    return [with_intercept(m, intercept) for m in found]


def splits(folds: Sequence[Moments]) -> tuple[Moments, list[Split]]:
    """The total, and each split. Training sets are sums of folds: subtracting one would cancel."""
    if len(folds) < 2:
        raise ValueError("cross-validation needs at least 2 folds; give more rows or more labels")
    for m in folds:
        check_single(m)
    if any(m.is_centered != folds[0].is_centered for m in folds):
        raise ValueError("folds differ in their centring; make them alike")
    features = reduce(lambda side, m: side.united(m.schema.x, "x"), folds, folds[0].schema.x)
    folds = [recode(m, features, folds[0].schema.y.united(m.schema.y, "y")) for m in folds]
    if (encoding := features.encoding) and (rows := sum(m.count or 0 for m in folds)):
        encoding.check_levels(rows)
    before: list[Any] = [0, *itertools.accumulate(folds)]
    after: list[Any] = [*list(itertools.accumulate(folds[:0:-1]))[::-1], 0]
    total, found = before[-1], []
    for fold, earlier, later in zip(folds, before, after, strict=False):
        train = earlier + later if later else earlier
        found.append(Split(train, center_on(fold, train), fold.total_weight / total.total_weight))
    return total, found
