"""Which fold of a cross-validation each row belongs to."""

from __future__ import annotations

import numpy as np

from .._numerics.arrays import Array


def deal_shuffled_folds(start: int, count: int, folds: int) -> Array:
    """Return the folds of ``count`` rows from row number ``start`` on, by a fixed shuffle.

    Each run of ``folds`` rows is dealt one to a fold, beginning at a fold that a hash of the run's
    number picks. So folds are even, follow no period in the data, and need no count of the rows.
    """
    first = start // folds
    mixed = np.arange(first + 1, (start + count) // folds + 2, dtype=np.uint64)
    for multiplier in 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:  # SplitMix64's
        mixed *= np.uint64(multiplier)
        mixed ^= mixed >> np.uint64(31)
    dealt = ((mixed % np.uint64(folds)).astype(int)[:, None] + np.arange(folds)) % folds
    return dealt.ravel()[start - first * folds :][:count]


def deal_consecutive_folds(start: int, count: int, folds: int, rows: int) -> Array:
    """Return those rows' folds, if all ``rows`` are cut into runs, with the longer runs first."""
    size, longer = divmod(rows, folds)
    ends = np.cumsum(size + (np.arange(folds) < longer))
    return np.searchsorted(ends, np.arange(start, start + count), side="right")
