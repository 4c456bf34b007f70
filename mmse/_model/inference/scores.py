"""Sums over the rows' scores s, one class for each kind of robust error. Those of chunks add.

Each has a ``total``, its estimate of the covariance of Σ s, of shape (..., targets, rank, rank).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..._data.groups import group_rows, unite_labels
from ..._numerics.arrays import Array, adjoint
from ..._numerics.threads import cached_property

# Keys that stay below this many times their number are quicker to count than to sort.
_DENSE = 2


@dataclass(frozen=True)
class RowScores:
    """Σ s sᴴ, for rows that are independent."""

    total: Array

    def __add__(self, other: RowScores | ClusterScores) -> RowScores:
        return RowScores(self.total + other.total)

    __radd__ = __add__  # a chunk whose rows are all absent may have summed them by cluster


@dataclass(frozen=True)
class SerialScores:
    """Σ (1 − |i − j| / (lags + 1)) sᵢ sⱼᴴ, for ``count`` rows in order of time.

    The ``first`` and ``last`` scores are kept, for their products with the neighbouring chunks'.
    They are padded with zeros where the rows are fewer than the lags.
    """

    total: Array
    first: Array
    last: Array
    count: Array
    lags: Array

    @classmethod
    def from_scores(cls, scores: Array, count: Array, lags: Array) -> SerialScores:
        """Sum consecutive scores, (..., targets, rows, rank), that are zero after ``count``."""
        total = np.empty((*scores.shape[:-2], scores.shape[-1], scores.shape[-1]), scores.dtype)
        for each in set(lags.ravel().tolist()):
            members = ... if (lags == each).all() else lags == each
            total[members] = _sum_bartlett(scores[members], each)
        length = int(lags.max())
        first = _take_rows(scores, 0 * count, length)
        return cls(total, first, _take_rows(scores, count - length, length), count, lags)

    def __add__(self, later: SerialScores) -> SerialScores:
        length = self.last.shape[-2]
        distances = np.arange(length, 0, -1)[:, None] + np.arange(length)
        bartlett = (1 - distances / (self.lags[..., None, None, None] + 1)).clip(0)
        across = self.last.mT @ bartlett @ later.first.conj()
        total = self.total + later.total + across + adjoint(across)
        first = self.first + _take_rows(later.first, -self.count, length)
        last = later.last + _take_rows(self.last, later.count, length)
        return SerialScores(total, first, last, self.count + later.count, self.lags)


def _sum_bartlett(scores: Array, lags: int) -> Array:
    """Return the sum under Bartlett's weights, which is that of the products of moving sums."""
    margins = [(0, 0)] * (scores.ndim - 2) + [(lags + 1, lags), (0, 0)]
    running = np.pad(scores, margins).cumsum(axis=-2)
    moving = running[..., lags + 1 :, :] - running[..., : -lags - 1, :]
    return moving.mT @ moving.conj() / (lags + 1)


def _take_rows(scores: Array, start: Array, length: int) -> Array:
    """Return ``length`` rows from each member's own ``start``, with zeros beyond either end."""
    *stack, rows, rank = scores.shape
    if not rows:
        return np.zeros((*stack, length, rank), scores.dtype)
    index = np.asarray(start)[..., None, None, None] + np.arange(length)[:, None]
    is_inside = (index >= 0) & (index < rows)
    return np.take_along_axis(scores, index * is_inside, axis=-2) * is_inside


class ClusterSums(NamedTuple):
    """Σ s within each cluster that has rows. In a stack, no two members share a cluster."""

    members: Array  # (clusters,), and all 0 for one fit
    labels: tuple[Array, ...]  # each (clusters,): a cluster has one label, or a pair
    sums: Array  # (targets, clusters, rank)

    def merge(self, other: ClusterSums) -> ClusterSums:
        """Return the sums over both chunks' rows, matching the clusters by label."""
        members = np.concatenate([self.members, other.members])
        united = [unite_labels(*pair) for pair in zip(self.labels, other.labels, strict=True)]
        codes = [np.concatenate([ours, theirs]) for _, ours, theirs in united]
        firsts, places = number_combinations([members, *codes])
        dtype = np.result_type(self.sums, other.sums)
        sums = np.zeros((len(self.sums), len(firsts), self.sums.shape[-1]), dtype)
        sums[:, places[: len(self.members)]] = self.sums
        sums[:, places[len(self.members) :]] += other.sums
        labels = tuple(way[0][own[firsts]] for way, own in zip(united, codes, strict=True))
        return ClusterSums(members[firsts], labels, sums)


@dataclass(frozen=True)
class ClusterScores:
    """Σ S Sᴴ, where S is the sum of the scores in a cluster, which may lie in several chunks.

    A chunk is merged only with ``parts`` of about its size. Else, where each chunk brings new
    clusters, the time would grow with the square of their number.
    """

    parts: tuple[ClusterSums, ...]
    shape: tuple[int, ...] = ()  # of the stack, which has at most one axis

    @cached_property
    def merged(self) -> ClusterSums:
        """The sums of all the parts."""
        return reduce(ClusterSums.merge, reversed(self.parts))

    @property
    def count(self) -> Array:
        """The number of clusters, in the stack's shape."""
        return np.bincount(self.merged.members, minlength=max(self.shape or [1])).reshape(
            self.shape
        )

    @cached_property
    def total(self) -> Array:
        """The sum of the clusters' products."""
        members, _, sums = self.merged
        if not self.shape:
            return sums.mT @ sums.conj()
        sums = sums.swapaxes(0, 1)
        _, targets, rank = sums.shape
        total = np.empty((self.shape[0], targets, rank, rank), sums.dtype)
        for i in range(rank):
            total[:, :, i] = sum_by_code(sums[..., i, None] * sums.conj(), members, self.shape[0])
        return total

    def __add__(self, other: ClusterScores) -> ClusterScores:
        if not isinstance(other, ClusterScores):
            return NotImplemented
        parts, last = list(self.parts), other.merged
        while parts and len(parts[-1].members) <= 2 * len(last.members):
            last = parts.pop().merge(last)
        return ClusterScores((*parts, last), self.shape)


def number_combinations(codes: Sequence[Array]) -> tuple[Array, Array]:
    """Number the distinct combinations of codes. Return a row of each, and each row's number."""
    numbers = codes[0]
    for more in codes[1:]:
        keys = numbers.astype(np.int64) * (more.max(initial=0) + 1)
        keys += more
        if keys.max(initial=0) < _DENSE * len(keys):
            numbers = (np.cumsum(np.bincount(keys) > 0) - 1).take(keys)
        else:
            _, edges, order, _ = group_rows(keys, "cluster")
            numbers = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
            if order is not None:
                numbers[order] = numbers.copy()
    firsts = np.empty(numbers.max(initial=-1) + 1, np.intp)
    firsts[numbers] = np.arange(len(numbers))
    return firsts, numbers


def sum_by_code(values: Array, codes: Array, count: int, factors: Array | None = None) -> Array:
    """Add up the rows of values, times any factors, that share a code between 0 and ``count``."""
    from scipy.sparse import csc_array

    rows, *shape = values.shape
    entries = np.ones(rows) if factors is None else factors
    membership = csc_array((entries, codes, np.arange(rows + 1)), (count, rows))
    return (membership @ values.reshape(rows, math.prod(shape))).reshape(count, *shape)
