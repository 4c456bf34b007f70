"""The pass that sums the rows of each level of each effect. The sums of chunks add."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy  # which loads scipy.sparse on first use, and so spares a plain fit the wait

from ..._data.groups import MISSING, RowLabels, unite_labels
from ..._data.samples import Samples
from ..._numerics.arrays import Array
from ..._numerics.limits import check_width
from ..._numerics.threads import choose_block_length, run_blocks
from ..._support.progress import Progress

# The levels of all effects but the largest make a dense matrix, which then takes 200 MB.
MAX_OTHER_LEVELS = 5000
# A block of rows is in cache about this many times while its deviations are computed.
_COPIES = 4


@dataclass(frozen=True)
class LevelSums:
    """The sums for one effect. A row's weight w is its share of the weight of all the rows."""

    name: str
    labels: Array  # of the levels, sorted
    weights: Array  # Σ w, (levels,)
    totals: Array  # Σ w ([x y] − their mean), (levels, columns)
    # For each way of clustering, the cluster that each level lies in, or None if one spans two.
    clusters: tuple[RowLabels | None, ...]

    @property
    def is_nested(self) -> bool:
        """Whether each level lies within one cluster, in some way of clustering."""
        return any(way is not None for way in self.clusters)


@dataclass(frozen=True)
class EffectSums:
    """The sums for all the effects. ``pairs[i, j]`` has Σ w for each pair of levels, for i < j."""

    effects: tuple[LevelSums, ...]
    pairs: dict[tuple[int, int], scipy.sparse.csr_array]

    def __add__(self, other: EffectSums) -> EffectSums:
        merged = map(_merge_levels, self.effects, other.effects)
        effects, our_places, their_places = zip(*merged, strict=True)
        _check_sizes({each.name: len(each.labels) for each in effects}, effects[0].totals.shape[1])
        pairs = {}
        for i, j in self.pairs:
            shape = len(effects[i].labels), len(effects[j].labels)
            ours = _move_entries(self.pairs[i, j], our_places[i], our_places[j], shape)
            theirs = _move_entries(other.pairs[i, j], their_places[i], their_places[j], shape)
            pairs[i, j] = ours + theirs
        return EffectSums(effects, pairs)


def sum_levels(mean: Array, total_weight: float, data: Samples) -> EffectSums:
    """Sum some rows by level, given the mean of [x y] and the total weight of all the rows."""
    ways = [_drop_unused_labels(way) for way in data.effects]
    _check_sizes({way.names[0]: len(way.labels) for way in ways}, len(mean))
    weights = np.ones(data.x.rows) if data.weights is None else data.weights.astype(float)
    weights /= total_weight
    deviations = compute_deviations(data, mean)
    ends = np.arange(data.x.rows + 1)
    effects = []
    for way in ways:
        count = len(way.labels)
        weighted_dummies = scipy.sparse.csc_array((weights, way.codes, ends), (count, data.x.rows))
        effects.append(
            LevelSums(
                way.names[0],
                way.labels,
                np.bincount(way.codes, weights, count),
                weighted_dummies @ deviations,
                tuple(_find_enclosing_clusters(way, clusters) for clusters in data.clusters),
            )
        )
    pairs = {}
    for (i, first), (j, second) in combinations(enumerate(ways), 2):
        shape = len(first.labels), len(second.labels)
        pairs[i, j] = scipy.sparse.csr_array((weights, (first.codes, second.codes)), shape)
    return EffectSums(tuple(effects), pairs)


def compute_deviations(
    data: Samples, mean: Array, explain: Callable[[slice], Array] | None = None
) -> Array:
    """Return the rows of [x y] less their mean, and less what ``explain`` gives for those rows."""
    features = data.x.width
    deviations = np.empty((data.x.rows, len(mean)), mean.dtype)

    def fill(rows: slice) -> None:
        deviations[rows, :features] = data.x.read_shifted_block(rows, mean[:features]).T
        deviations[rows, features:] = data.y.read_shifted_block(rows, mean[features:]).T
        if explain:
            deviations[rows] -= explain(rows)

    with Progress("rows", data.x.rows) as progress:
        run_blocks(data.x.rows, choose_block_length(_COPIES * len(mean)), progress.track(fill))
    return deviations


def _drop_unused_labels(way: RowLabels) -> RowLabels:
    """Keep only the labels that some row has."""
    is_used = np.bincount(way.codes, minlength=len(way.labels)) > 0
    if is_used.all():
        return way
    return way._replace(codes=(is_used.cumsum() - 1)[way.codes], labels=way.labels[is_used])


def _check_sizes(levels: dict[str, int], columns: int) -> None:
    """Refuse effects with so many levels that their equations or their sums would not fit."""
    largest = max(levels, key=levels.__getitem__)
    others = sum(levels.values()) - levels[largest]
    if others > MAX_OTHER_LEVELS:
        raise ValueError(
            f"the absorbed effects beside the largest, {largest!r}, have {others:,} levels "
            f"together, and the limit is {MAX_OTHER_LEVELS:,}; absorb fewer, or coarser ones"
        )
    what = f"for each of the {levels[largest]:,} levels of {largest!r}, the model has"
    check_width(columns, levels[largest], what, "Absorb its categories too, after the bar.")


def _find_enclosing_clusters(levels: RowLabels, clusters: RowLabels) -> RowLabels | None:
    """Return the cluster of each level, or None if the rows of some level are in two."""
    enclosing = np.empty(len(levels.labels), clusters.codes.dtype)
    enclosing[levels.codes] = clusters.codes
    if (enclosing[levels.codes] != clusters.codes).any():
        return None
    return clusters._replace(codes=enclosing)


def _merge_levels(first: LevelSums, second: LevelSums) -> tuple[LevelSums, Array, Array]:
    """Add the sums of two chunks by label, and tell where each chunk's levels now stand."""
    labels, ours, theirs = unite_labels(first.labels, second.labels)

    def add(a: Array, b: Array) -> Array:
        total = np.zeros((len(labels), *a.shape[1:]), a.dtype)
        total[ours] = a
        total[theirs] += b
        return total

    def merge_clusters(a: RowLabels | None, b: RowLabels | None) -> RowLabels | None:
        if a is None or b is None:
            return None
        clusters, a_places, b_places = unite_labels(a.labels, b.labels)
        enclosing = np.full(len(labels), MISSING)
        enclosing[theirs] = b_places[b.codes]
        enclosing[ours] = a_places[a.codes]
        is_nested = (enclosing[theirs] == b_places[b.codes]).all()
        return RowLabels(enclosing, clusters) if is_nested else None

    weights = add(first.weights, second.weights)
    totals = add(first.totals, second.totals)
    clusters = tuple(map(merge_clusters, first.clusters, second.clusters))
    return LevelSums(first.name, labels, weights, totals, clusters), ours, theirs


def _move_entries(
    table: scipy.sparse.csr_array, rows: Array, columns: Array, shape: tuple[int, int]
) -> scipy.sparse.csr_array:
    """Move a table's rows and columns to these places in a larger one."""
    entries = table.tocoo()
    return scipy.sparse.csr_array((entries.data, (rows[entries.row], columns[entries.col])), shape)
