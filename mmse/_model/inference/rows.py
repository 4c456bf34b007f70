"""The rows of a fit, read again for robust errors: those of one table, or of a stack of tables.

Both give the few sums that `robust` needs, over the whitened rows u = Rᴴ[x − E[x], 1]. A table
never forms u for all its rows, and keeps its sparse columns and categories sparse.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ..._data.groups import RowLabels
from ..._data.options import WeightType
from ..._data.samples import Samples, attach_weights
from ..._moments.sampled.second_pass import sum_by_group, sum_products_about
from ..._moments.sampled.sparse import is_worth_sparse
from ..._numerics.arrays import Array, abs_square, adjoint
from ..._numerics.threads import choose_block_length, sum_blocks
from ..._numerics.twofold import as_float64, ldexp
from ..._support.progress import Progress
from .scores import ClusterScores, ClusterSums, SerialScores, number_combinations, sum_by_code
from .theory import Inference

# Above this least eigenvalue of Φ, sums in float64 leave a standard error ten digits.
_WELL_CONDITIONED = 1e-5
# A block is this many times the lags long, so that joining its ends costs little.
_LAGS_IN_BLOCK = 8
# The sum over a block of a series holds this many arrays of the block's size.
_SERIAL_COPIES = 4


class TableRows:
    """Some or all of the rows of one fit."""

    def __init__(self, fit: Inference, data: Samples) -> None:
        self._fit, self._data = fit, data
        self.residuals = fit.estimate.compute_residuals(data.x, data.y)
        self.weights, self.weight_type = data.weights, data.weight_type
        self.clusters = data.clusters

    def compute_lengths(self, among: Array | None = None) -> Array:
        """Return ‖u‖² for each row. With a mask, return it only for the rows in that."""
        levels = [effect.codes for effect in self._data.effects]
        if among is None:
            return self._fit.compute_lengths(self._data.x, levels)
        if not len(index := np.flatnonzero(among)):
            return np.zeros(0)
        chosen = [codes[index] for codes in levels]
        return self._fit.compute_lengths(self._data.x.take(index), chosen)

    def sum_products(self, factors: Array) -> Array:
        """Return Σ factor u uᴴ for each column of the factors, (columns, rank, rank)."""
        fit, x = self._fit, self._data.x
        if not self._suits_whitening_first(factors.shape[1]):
            sums = []
            with Progress("targets", factors.shape[1]) as progress:
                for column in factors.T:
                    sums.append(self._sum_then_whiten(column))
                    progress.advance()
            return np.array(sums)
        classical = fit.classical

        def sum_block(rows: slice) -> Array:
            present = factors[rows].any(axis=1)
            whitened = classical.whiten(fit.estimate.read_deviations(x, rows)[:, present])
            return _sum_whitened_products(whitened, factors[rows][present])

        return sum_blocks(x.rows, choose_block_length(2 * (x.width + 1)), lambda: sum_block)

    def _suits_whitening_first(self, columns: int) -> bool:
        """Tell whether to form u, a block at a time, for sums with so many columns of factors.

        That serves all the columns at once, and needs no second float where Φ is singular. But
        under a large R it would lose about a digit more than precise sums do.
        """
        equations = self._fit.estimate.moments.equations
        if equations.is_wide:  # the sums would be as large as Φ
            return True
        is_singular = equations.factorization.rank < equations.phi.size
        is_quicker = columns > self._data.x.width + 1 or (
            is_singular and not is_worth_sparse(self._data)
        )
        return is_quicker and abs_square(self._fit.classical.root).sum() < 1 / _WELL_CONDITIONED

    def _sum_then_whiten(self, factors: Array) -> Array:
        """Return one Σ factor u uᴴ, by the same accumulation as Φ's."""
        fit, data = self._fit, self._data
        if not factors.any():
            return np.zeros((fit.classical.root.shape[-1],) * 2)
        is_precise = fit.estimate.moments.equations.factorization.smallest < _WELL_CONDITIONED
        weighted = attach_weights(data.x, data.y.take_first_column(), factors)
        sums, shift = sum_products_about(weighted, fit.estimate.center, fit.exponent, is_precise)
        root = self._shift_root(shift)
        return as_float64(adjoint(root) @ (sums @ root))

    def sum_by_cluster(self, factors: Array, ways: Sequence[RowLabels]) -> ClusterScores:
        """Sum the scores, factor u, over the rows that share their label in each of ``ways``."""
        codes, labels = ways[0].codes.clip(0), (ways[0].labels,)  # an absent row may have no label
        if len(ways) > 1:
            firsts, codes = number_combinations([way.codes.clip(0) for way in ways])
            labels = tuple(way.labels[way.codes[firsts].clip(0)] for way in ways)
        clusters, center = len(labels[0]), self._fit.estimate.center
        present = codes if self.weights is None else codes[self.weights > 0]
        kept = np.flatnonzero(np.bincount(present, minlength=clusters))
        sums, shift = sum_by_group(self._data, center, factors, codes, clusters)
        sums = ldexp(sums[:, kept], -np.append(self._fit.exponent, np.int32(0)))
        sums = sums @ self._shift_root(shift).conj()
        return ClusterScores((ClusterSums(0 * kept, tuple(way[kept] for way in labels), sums),))

    def sum_serially(self, factors: Array, lags: Array) -> SerialScores:
        """Sum the scores, factor u, of the rows that are present, in their order."""
        fit, x, weights = self._fit, self._data.x, self.weights
        classical = fit.classical

        def sum_block(rows: slice) -> SerialScores:
            present = slice(None) if weights is None else weights[rows] > 0
            whitened = classical.whiten(fit.estimate.read_deviations(x, rows)[:, present])
            scores = whitened.T * factors[rows][present].T[..., None]
            return SerialScores.from_scores(scores, np.array(scores.shape[1]), lags)

        block = choose_block_length(_SERIAL_COPIES * (x.width + 1), _LAGS_IN_BLOCK * int(lags) + 1)
        with Progress("rows", x.rows) as progress:
            return sum_blocks(x.rows, block, lambda: progress.track(sum_block))

    def _shift_root(self, shift: Array) -> Array:
        """Return the R that whitens rows [x − shift, 1], in place of [x − E[x], 1]."""
        root, m = self._fit.classical.root, self._fit.estimate.moments
        if not m.is_centered:
            return np.pad(root, ((0, 1), (0, 0)))
        step = as_float64(shift - m.summary.unscaled_mean[: len(shift)])
        step = ldexp(step, -self._fit.exponent)
        return np.vstack([root[:-1], root[-1] + step.conj() @ root[:-1]])


class StackedRows:
    """Some or all of the rows of a stack of fits, with the members on the first axis.

    ``z`` is x − E[x], (members, features, rows), and ``residuals`` is (members, rows, targets).
    The weights and the clusters' codes are (members, rows). A row of weight zero is absent,
    whatever it holds, so members of unequal length may be padded.
    """

    def __init__(
        self,
        fit: Inference,
        z: Array,
        residuals: Array,
        weights: Array | None,
        weight_type: WeightType = "precision",
        clusters: tuple[RowLabels, ...] = (),
    ) -> None:
        z = z if weights is None or weights.all() else np.where(weights[:, None] > 0, z, 0)
        self._whitened = fit.classical.whiten(z)
        self.residuals, self.weights, self.weight_type = residuals, weights, weight_type
        self.clusters = clusters

    def compute_lengths(self, among: Array | None = None) -> Array:
        """Return ‖u‖² for each row. With a mask, return it only for the rows in that."""
        if among is None:
            return np.einsum("...kr,...kr->...r", self._whitened, self._whitened.conj()).real
        return abs_square(self._whitened.mT[among]).sum(axis=-1)

    def sum_products(self, factors: Array) -> Array:
        """Return Σ factor u uᴴ for each column of the factors, (members, columns, rank, rank)."""
        return _sum_whitened_products(self._whitened, factors)

    def sum_by_cluster(self, factors: Array, ways: Sequence[RowLabels]) -> ClusterScores:
        """Sum the scores, factor u, over each member's rows that share their label in each way."""
        count, length, targets = factors.shape
        present = slice(None) if self.weights is None else np.flatnonzero(self.weights)
        members = np.repeat(np.arange(count), length)[present]
        codes = [way.codes.reshape(-1)[present] for way in ways]
        firsts, numbers = number_combinations([members, *codes])
        whitened = self._whitened.mT.reshape(count * length, -1)[present]
        columns = factors.reshape(-1, targets)[present].T
        sums = np.array([sum_by_code(whitened, numbers, len(firsts), each) for each in columns])
        labels = tuple(way.labels[own[firsts]] for way, own in zip(ways, codes, strict=True))
        return ClusterScores((ClusterSums(members[firsts], labels, sums),), (count,))

    def sum_serially(self, factors: Array, lags: Array) -> SerialScores:
        """Sum the scores, factor u, of the rows that are present, with each member's own lags."""
        scores = self._whitened.mT[:, None] * factors.mT[..., None]
        if self.weights is None:
            return SerialScores.from_scores(scores, np.full(len(scores), scores.shape[-2]), lags)
        order = np.argsort(self.weights == 0, axis=-1, kind="stable")  # absent rows go last
        scores = np.take_along_axis(scores, order[:, None, :, None], axis=-2)
        return SerialScores.from_scores(scores, np.count_nonzero(self.weights, axis=-1), lags)


def _sum_whitened_products(u: Array, factors: Array) -> Array:
    """Return Σ factor u uᴴ, for u of shape (..., rank, rows) and factors (..., rows, columns)."""
    rank, across = u.shape[-2], adjoint(u)
    if 0 < rank < factors.shape[-1]:  # Python loops over whichever are fewer
        return np.stack([factors.mT @ (u[..., i, :, None] * across) for i in range(rank)], axis=-2)
    columns = np.moveaxis(factors, -1, 0)
    return np.stack([(u * column[..., None, :]) @ across for column in columns], axis=-3)


FittedRows: TypeAlias = TableRows | StackedRows
