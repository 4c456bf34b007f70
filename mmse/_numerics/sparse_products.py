"""The product AᵀA of a real sparse matrix with short rows, by adding each pair of entries once."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .arrays import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# This many pairs of entries stay in cache.
_PAIRS = 50_000


def sum_pairs(pattern: csr_array, values: Array) -> Array:
    """Return AᵀA as an array, where A has these ``values`` at the entries of ``pattern``."""
    size = pattern.shape[1]
    lengths = np.diff(pattern.indptr)
    triangle = np.zeros(size**2)
    # Rows of one length have their pairs in the same places, and so are taken together.
    by_length = np.argsort(lengths.astype(np.int16), kind="stable")
    ends = np.bincount(lengths).cumsum()
    for length in np.flatnonzero(np.diff(ends)) + 1:
        i, j = np.triu_indices(int(length))
        step = 1 + _PAIRS // len(i)
        for start in range(ends[length - 1], ends[length], step):
            rows = by_length[start : min(start + step, ends[length])]
            places = pattern.indptr[rows] + np.arange(length)[:, None]
            columns = pattern.indices.take(places)
            entries = values.take(places)
            cells = (columns * size)[i] + columns[j]
            np.add.at(triangle, cells.ravel(), (entries[i] * entries[j]).ravel())
    triangle[:: size + 1] /= 2  # the transpose adds the diagonal again
    return triangle.reshape(size, size) + triangle.reshape(size, size).T
