"""Standard errors that do not trust the classical model: a second pass, over the residuals.

With u = Rᴴ[x − E[x], 1] for the classical root R, the estimate is off by R Σ s, where each row's
score is s = u e* w / Σ w. Each kind of error is a way to sum s sᴴ. The sums of chunks add.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import toeplitz

from ..._data.groups import unite_labels
from ..._data.options import Options
from ..._data.samples import Samples, attach_weights
from ..._moments.sampled.second_pass import products_about, totals_by_group
from ..._numerics.arrays import Array, abs_square, adjoint
from ..._numerics.threads import choose_block_length, sum_blocks
from ..._numerics.twofold import as_float64, ldexp
from .covariance import Robust
from .theory import Inference

# Above this least eigenvalue of Φ, sums in float64 leave a standard error ten digits.
_WELL_CONDITIONED = 1e-5
# A row whose leverage is this near to 1 is fitted exactly, and its residual is mere rounding.
EXACT = 1e-10
# A block is this many times the lags long, so that joining its ends costs little.
_LAGS_IN_BLOCK = 8


@dataclass(frozen=True)
class Products:
    """Σ s sᴴ, (targets, rank, rank), for independent rows."""

    total: Array

    def __add__(self, other: Products) -> Products:
        return Products(self.total + other.total)


@dataclass(frozen=True)
class Clusters:
    """Σ s within each cluster, (targets, clusters, rank)."""

    labels: Array
    sums: Array

    @property
    def total(self) -> Array:
        """The products of those sums."""
        return self.sums.mT @ self.sums.conj()

    def __add__(self, other: Clusters) -> Clusters:
        labels, ours, theirs = unite_labels(self.labels, other.labels)
        dtype = np.result_type(self.sums, other.sums)
        sums = np.zeros((len(self.sums), len(labels), self.sums.shape[-1]), dtype)
        sums[:, ours] = self.sums
        sums[:, theirs] += other.sums
        return Clusters(labels, sums)


@dataclass(frozen=True)
class Series:
    """Σ (1 − |i − j| / (lags + 1)) sᵢ sⱼᴴ, with the scores at each end, for a neighbour."""

    total: Array
    head: Array
    tail: Array
    lags: int

    @classmethod
    def of(cls, scores: Array, lags: int) -> Series:
        """From consecutive scores, (targets, rows, rank). Bartlett's sum is that of moving sums."""
        running = np.pad(scores, ((0, 0), (lags + 1, lags), (0, 0))).cumsum(axis=1)
        moving = running[:, lags + 1 :] - running[:, : -lags - 1]
        total = moving.mT @ moving.conj() / (lags + 1)
        return cls(total, scores[:, :lags].copy(), _last(scores, lags).copy(), lags)

    def __add__(self, later: Series) -> Series:
        lags, before, after = self.lags, self.tail.shape[1], later.head.shape[1]
        bartlett = toeplitz((1 - np.arange(before + after) / (lags + 1)).clip(0))[:before, before:]
        across = self.tail.mT @ bartlett @ later.head.conj()
        head = np.concatenate([self.head, later.head], axis=1)[:, :lags]
        tail = _last(np.concatenate([self.tail, later.tail], axis=1), lags)
        return Series(self.total + later.total + across + adjoint(across), head, tail, lags)


Scores: TypeAlias = Products | Clusters | Series


def _last(scores: Array, count: int) -> Array:
    return scores[:, max(scores.shape[1] - count, 0) :]


def sum_scores(fit: Inference, options: Options, data: Samples) -> Scores:
    """Sum the scores of some of the fit's rows, in the way that the kind of error needs."""
    if fit.obstacle or not fit.dof:
        why = fit.obstacle or "no degrees of freedom are left"
        raise ValueError(f"{options.cov_type} standard errors cannot be had: {why}")
    errors = _weighted_errors(fit, data, options.cov_type)
    if options.cov_type == "cluster":
        if len(data.clusters) > 1:
            raise ValueError("cluster has several columns; errors are clustered one way")
        return _clustered(fit, data, errors, data.clusters[0].codes, data.clusters[0].labels)
    if options.cov_type == "HAC":
        return _serial(fit, data, errors, _lags(fit, options))
    weights = abs_square(errors)
    if data.weight_type == "frequency":  # w rows, each with a share of 1 / Σ w
        weights /= np.maximum(np.asarray(data.weights), 1)[:, None]
    return Products(np.array([_weighted(fit, data, column) for column in weights.T]))


def _weighted_errors(fit: Inference, data: Samples, kind: str) -> Array:
    """Each row's e w / Σ w, (rows, targets), enlarged for its leverage if the kind asks that."""
    estimate, total = fit.estimate, fit.estimate.moments.total_weight
    errors = ldexp(estimate.residuals(data.x, data.y), -estimate.target_exponent)
    errors[:, estimate.cost == 0] = 0  # what an exact fit leaves is rounding
    shares: Any = 1 / total
    if data.weights is not None:
        errors[data.weights == 0] = 0
        shares = np.divide(data.weights[:, None], total, dtype=float)
    if kind in ("HC2", "HC3"):
        own_share = 1 / total if data.weight_type == "frequency" else shares
        room = 1 - fit.leverage(data.x) * own_share
        is_judged = room > EXACT
        errors /= np.where(is_judged, np.sqrt(room.clip(0)) if kind == "HC2" else room, 1)
        # A row that is fitted exactly tells nothing of its own variance, so it gets the common one.
        common = np.sqrt(estimate.cost / fit.dof / np.where(own_share, own_share, np.inf))
        errors = np.where(is_judged, errors, common)
    errors *= shares
    return errors


def _weighted(fit: Inference, data: Samples, weights: Array) -> Array:
    """Σ weights u uᴴ, by the same accumulation as Φ's."""
    phi = fit.estimate.moments.equations.factorization
    if not weights.any():
        return np.zeros((fit.parameters, fit.parameters))
    again = attach_weights(data.x, data.y.first(), weights)
    is_precise = phi.smallest < _WELL_CONDITIONED
    sums, shift = products_about(again, fit.estimate.center, fit.exponent, is_precise)
    whitener = fit.whitener_about(shift)
    return as_float64(adjoint(whitener) @ (sums @ whitener))


def _clustered(fit: Inference, data: Samples, errors: Array, codes: Array, labels: Array) -> Scores:
    present = codes if data.weights is None else codes[data.weights > 0]
    is_there = np.bincount(present, minlength=len(labels)) > 0
    center, codes = fit.estimate.center, codes.clip(0)
    sums, shift = totals_by_group(data, center, errors.conj(), codes, len(labels))
    sums = ldexp(sums[:, is_there], -np.append(fit.exponent, 0))
    return Clusters(labels[is_there], sums @ fit.whitener_about(shift).conj())


def _serial(fit: Inference, data: Samples, errors: Array, lags: int) -> Scores:
    def kernel(rows: slice) -> Series:
        present = slice(None) if data.weights is None else data.weights[rows] > 0
        whitened = fit.classical.whitened(fit.estimate.deviations(data.x, rows)[:, present])
        return Series.of(whitened.mT * errors[rows][present].T.conj()[..., None], lags)

    # A block has four arrays of its size.
    block = max(choose_block_length(4 * data.x.width), _LAGS_IN_BLOCK * lags)
    return sum_blocks(data.x.rows, block, lambda: kernel)


def _lags(fit: Inference, options: Options) -> int:
    """By default, Newey and West's rule."""
    rows = fit.dof + fit.parameters
    return int(4 * (rows / 100) ** (2 / 9)) if options.lags is None else options.lags


def robust_covariance(fit: Inference, options: Options, sums: Scores) -> Robust:
    """The covariance, from the sums over all the rows. Small-sample factors are Stata's."""
    rows, dof, detail = fit.dof + fit.parameters, fit.dof, ""
    factor = rows / dof if options.cov_type in ("HC1", "HAC") else 1.0
    if isinstance(sums, Series):
        detail = f"Newey–West, {sums.lags} lags"
    if isinstance(sums, Clusters):
        if (count := len(sums.labels)) < 2:
            raise ValueError("cluster has one label; clustered errors need at least two")
        factor = count / (count - 1) * (rows - 1) / dof
        dof = count - 1
        detail = f"{count:,} clusters"
    values, vectors = np.linalg.eigh(sums.total)
    root = fit.classical.root @ (vectors * np.sqrt(factor * values.clip(0))[:, None, :])
    return Robust(options.cov_type, detail, root, dof)
