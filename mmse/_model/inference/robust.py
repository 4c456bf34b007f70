"""Robust and clustered standard errors: the meat M of the sandwich R M Rᴴ, from the residuals.

R is the root of the classical covariance, and u = Rᴴ[x − E[x], 1] is a whitened row. The estimate
is off by R Σ s, where each row's score is s = u e* w / Σ w. Each kind of error is one way to
estimate the covariance of Σ s. `sum_scores` reads a chunk of rows, the chunks' results are added,
and `compute_robust_errors` applies the factors for small samples.

A direction is *blind* if it changes the fit on one row alone, or in one cluster alone, as a level
that occurs once does. The fit then takes up that row's or that cluster's whole error, so no
residual shows it, and M would understate the variance of whatever rests on that direction.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from itertools import starmap, zip_longest
from operator import add
from typing import TypeVar

import numpy as np

from ..._data.groups import RowLabels
from ..._data.options import Options
from ..._data.samples import Samples
from ..._numerics.arrays import Array, abs_square, adjoint
from ..._numerics.gram import ALL
from ..._numerics.twofold import as_float64, ldexp
from .covariance import CANCELLED
from .rows import FittedRows, TableRows
from .scores import ClusterScores, RowScores, SerialScores
from .theory import EXACT, Inference, RobustErrors

# A row that is fitted exactly has far less than this share of a typical row's squared residual.
_NO_RESIDUAL = 1e-6
# A probe's eigenvalues, which lie between 1 and 2, are right to this.
_SAME_EIGENVALUE = 1e-8

_Sum = TypeVar("_Sum", bound="Array | None")
# A direction with less than this share of its length left has been absorbed by the effects.
_ABSORBED = 1e-7


@dataclass(frozen=True)
class Scores:
    """What the second pass keeps of some rows. Those of chunks add, in the order of the rows.

    ``sums`` has one entry. For clusters in two ways it has three: each way, and their pairs.
    The others are sums of w u uᴴ that show the blind directions, and are left out if none can be:
    ``exact`` is over the rows of leverage 1, and ``probes`` has a `_sum_probe` for each way.
    """

    sums: tuple[RowScores | SerialScores | ClusterScores, ...]
    exact: Array | None = None
    probes: tuple[Array, ...] = ()

    def __add__(self, later: Scores) -> Scores:
        probes = tuple(starmap(_add_present, zip_longest(self.probes, later.probes)))
        sums = tuple(map(add, self.sums, later.sums))
        return Scores(sums, _add_present(self.exact, later.exact), probes)


def _add_present(first: _Sum, second: _Sum) -> _Sum:
    """Add two sums, either of which may be None for zero."""
    if first is None:
        return second
    return first if second is None else add(first, second)


def sum_scores(fit: Inference, options: Options, data: Samples | FittedRows) -> Scores:
    """Sum the scores of some of the fit's rows, in the way that the kind of error needs."""
    is_single = not fit.estimate.moments.shape
    if fit.obstacle or (is_single and not fit.dof):
        why = fit.obstacle or "no degrees of freedom are left"
        raise ValueError(f"{options.cov_type} standard errors cannot be had: {why}")
    rows = TableRows(fit, data) if isinstance(data, Samples) else data
    shares = _compute_shares(fit, rows)
    kind = options.cov_type
    factors = _compute_residuals(fit, rows, kind)
    # HC2 and HC3 give rows of leverage 1 the common variance. The probes of clusters find such rows
    # by themselves, unless absorbed effects have spread their directions over other rows.
    needs_exact = kind in ("HC0", "HC1", "HAC") or (kind == "cluster" and fit.absorbed > 0)
    exact = _sum_exact_rows(fit, rows, factors, shares) if needs_exact else None
    factors *= shares[..., None]
    if kind == "cluster":
        return replace(_sum_clustered(fit, rows, factors.conj(), shares), exact=exact)
    if kind == "HAC":
        return Scores((rows.sum_serially(factors.conj(), _choose_lags(fit, options)),), exact)
    powers = abs_square(factors)
    if rows.weight_type == "frequency":  # w rows, each with a share of 1 / Σ w
        powers /= np.maximum(np.asarray(rows.weights), 1)[..., None]
    return Scores((_sum_independent(rows, powers),), exact)


def compute_robust_errors(fit: Inference, options: Options, scores: Scores) -> RobustErrors:
    """Form the meat from the sums over all the rows, with Stata's factors for small samples.

    A member of a stack that has one cluster, or no degrees of freedom, gets NaN.
    """
    dof = fit.positive_dof[..., 0]
    rows = dof + fit.parameters
    total = scores.sums[0].total
    blind = scores.exact
    factor = (rows if options.cov_type in ("HC1", "HAC") else dof) / dof
    sizes = np.zeros((*dof.shape, 0), int)
    if options.cov_type == "HAC":
        sizes = _choose_lags(fit, options)[..., None]
    if ways := [way for way in scores.sums[:2] if isinstance(way, ClusterScores)]:
        if len(ways) == 2:  # rows that share both labels have been counted twice
            total = total + ways[1].total - scores.sums[2].total
        sizes = np.stack([way.count for way in ways], axis=-1)
        if sizes.ndim == 1 and sizes.min() < 2:
            raise ValueError("cluster has one label; clustered errors need at least two")
        clusters = np.where((sizes.min(axis=-1) > 1) & (dof > 0), sizes.min(axis=-1), np.nan)
        factor = clusters / (clusters - 1) * (rows - 1) / (rows - fit.unnested_parameters)
        dof = clusters - 1
        blind = _add_present(blind, _find_blind_directions(fit, ways, scores.probes))
    meat = fit.scale_meat(total) * factor[..., None, None, None]
    dof = np.asarray(dof, float if np.isnan(dof).any() else int)
    return RobustErrors(options.cov_type, fit.classical.root, meat, blind, dof, sizes)


def _compute_shares(fit: Inference, rows: FittedRows) -> Array:
    """Return each row's w / Σ w, (..., rows), or (..., 1) if there are no weights."""
    weights = 1 if rows.weights is None else rows.weights
    return np.divide(weights, fit.total_weight, dtype=float)


def _compute_own_shares(fit: Inference, rows: FittedRows) -> Array:
    """Return the shares of single rows, so that a row's leverage is its share times ‖u‖²."""
    shares = _compute_shares(fit, rows)
    return np.minimum(shares, 1 / fit.total_weight) if rows.weight_type == "frequency" else shares


def _compute_residuals(fit: Inference, rows: FittedRows, kind: str) -> Array:
    """Return e in balanced units, (..., rows, targets), enlarged for leverage by HC2 and HC3."""
    residuals = ldexp(rows.residuals, -fit.estimate.target_exponent[..., None, :])
    if not fit.estimate.cost.all():  # what an exact fit leaves is rounding
        residuals = np.where(fit.estimate.cost[..., None, :] == 0, 0, residuals)
    if rows.weights is not None:
        residuals[rows.weights == 0] = 0
    if kind not in ("HC2", "HC3"):
        return residuals
    shares = _compute_own_shares(fit, rows)[..., None]
    room = 1 - rows.compute_lengths()[..., None] * shares
    has_residual = room > EXACT
    residuals /= np.where(has_residual, np.sqrt(room.clip(0)) if kind == "HC2" else room, 1)
    # A row that is fitted exactly tells nothing of its own variance, so it gets the common one.
    common = np.sqrt(fit.balanced_variance[..., None, :] / np.where(shares, shares, np.inf))
    return np.where(has_residual, residuals, common)


def _sum_independent(rows: FittedRows, powers: Array) -> RowScores:
    """Return Σ s sᴴ, from each row's |e w / Σ w|², (..., rows, targets)."""
    return RowScores(rows.sum_products(powers))


def _sum_products(rows: FittedRows, factors: Array) -> Array:
    """Return Σ factor u uᴴ, (..., rank, rank), where each row has a single factor."""
    return rows.sum_products(factors[..., None])[..., 0, :, :]


def _choose_lags(fit: Inference, options: Options) -> Array:
    """Return the lags that were asked for, or else those of Newey and West's rule."""
    rows = np.asarray(fit.dof + fit.parameters)
    lags = 4 * (rows / 100) ** (2 / 9) if options.lags is None else options.lags
    return np.broadcast_to(lags, fit.estimate.moments.shape).astype(int)


def _sum_clustered(fit: Inference, rows: FittedRows, factors: Array, shares: Array) -> Scores:
    """Sum the scores, factor u, within the clusters of each way, and within their pairs."""
    sums = tuple(rows.sum_by_cluster(factors, [way]) for way in rows.clusters)
    is_whole = _has_all_rows(fit, rows)
    probes: tuple[Array, ...] = ()
    if not is_whole or not all(_is_regular(fit, way) for way in sums):
        probes = tuple(_sum_probe(rows, way, shares) for way in rows.clusters)
    if len(sums) == 1:
        return Scores(sums, probes=probes)
    first, second = rows.clusters
    pairs = first.codes.astype(np.int64) * len(second.labels) + second.codes
    if is_whole and np.diff(np.sort(pairs)).all():  # each pair has one row, as in a panel
        return Scores((*sums, _sum_independent(rows, abs_square(factors))), probes=probes)
    return Scores((*sums, rows.sum_by_cluster(factors, rows.clusters)), probes=probes)


def _has_all_rows(fit: Inference, rows: FittedRows) -> bool:
    """Tell whether these are all the rows of the fit, and not one chunk of several."""
    count = rows.residuals.shape[-2]
    if rows.weights is not None:
        count = (rows.weights if rows.weight_type == "frequency" else rows.weights > 0).sum(axis=-1)
    return bool(np.all(count == fit.estimate.moments.count))


# Blind directions


def _sum_exact_rows(
    fit: Inference, rows: FittedRows, residuals: Array, shares: Array
) -> Array | None:
    """Sum w u uᴴ over the rows of leverage 1, if any, for the projector onto their directions."""
    # Leverage is dear, so it is computed only for rows that have no residual.
    typical = fit.estimate.cost / np.asarray(fit.estimate.moments.count)[..., None]
    present = np.where(shares > 0, shares, np.nan)[..., None]
    is_small = np.abs(residuals) <= np.sqrt(_NO_RESIDUAL * typical[..., None, :] / present)
    suspects = reduce(np.logical_and, np.moveaxis(is_small, -1, 0))
    own_shares = np.broadcast_to(_compute_own_shares(fit, rows), suspects.shape)[suspects]
    is_exact = rows.compute_lengths(suspects) * own_shares >= 1 - EXACT
    if not is_exact.any():
        return None
    factors = np.zeros(suspects.shape)
    factors[suspects] = own_shares * is_exact
    return _sum_products(rows, factors)


def _sum_probe(rows: FittedRows, way: RowLabels, shares: Array) -> Array:
    """Return Σ r w u uᴴ / Σ w, where r is a number that the row's cluster draws.

    Without r this is I. So a direction that lies within one cluster is an eigenvector, with that
    cluster's r as its eigenvalue.
    """
    return _sum_products(rows, _draw_numbers(way.labels)[way.codes] * shares)


def _draw_numbers(labels: Array) -> Array:
    """Give each label a number between 1 and 2 that looks random, and is the same in any chunk."""
    import pandas  # to import a part of it first can deadlock when two threads do so at once

    is_numeric = labels.dtype.kind in "biuf"
    keys = labels.astype(float) if is_numeric else np.array(list(map(str, labels)), object)
    return 1 + pandas.util.hash_array(keys, categorize=False) / 2.0**64


def _pool_targets(fit: Inference, way: ClusterScores) -> Array:
    """Return the targets' mean meat, (..., rank, rank), which is zero along a blind direction."""
    is_inexact = fit.balanced_variance[..., None, None] > 0
    return np.where(is_inexact, fit.scale_meat(way.total), 0).mean(axis=-3)


def _is_regular(fit: Inference, way: ClusterScores) -> bool:
    """Tell whether the scores reach every direction, so that none can be blind."""
    meat = _pool_targets(fit, way)
    try:
        np.linalg.cholesky(meat - CANCELLED * np.eye(meat.shape[-1]))
    except np.linalg.LinAlgError:
        return False
    return True


def _find_blind_directions(
    fit: Inference, ways: list[ClusterScores], probes: tuple[Array, ...]
) -> Array | None:
    """Return the sum of the projectors onto each way's blind directions, if there are any."""
    blind = np.zeros(())
    for way, probe in zip(ways, probes, strict=False):
        values, vectors = np.linalg.eigh(probe)
        drawn = np.sort(_draw_numbers(way.merged.labels[0]))
        below, above = (drawn.searchsorted(values + side * _SAME_EIGENVALUE) for side in (-1, 1))
        # Among many clusters an eigenvalue may match by chance, but its scores will not cancel.
        scatter = np.vecdot(vectors.mT, (_pool_targets(fit, way) @ vectors).mT).real
        vectors = vectors * ((below < above) & (scatter < CANCELLED))[..., None, :]
        blind = blind + vectors @ adjoint(vectors)
    return blind if blind.any() else None


def share_blind_directions(fit: Inference, smaller: Inference) -> RobustErrors | None:
    """Return a fit's robust errors, with the blind directions of a fit that lacks its effects.

    A change of θ that shows in one cluster alone still does so when there are more parameters.
    """
    if not (fit.robust and smaller.robust and smaller.robust.blind is not None):
        return fit.robust
    values, vectors = np.linalg.eigh(smaller.robust.blind)
    steps = smaller.robust.root[:-1] @ vectors[:, values > 0.5]  # the last row is the intercept's
    steps = ldexp(steps, (fit.exponent - smaller.exponent)[:, None])
    # As Rᴴ Φ R = I, a step in θ is Rᴴ Φ step in the fit's whitened coordinates.
    equations = fit.estimate.moments.equations
    phi = equations.phi.rescale(fit.exponent)
    whitened = adjoint(fit.robust.root) @ as_float64(phi.times(ALL, ALL, steps))
    directions, lengths, _ = np.linalg.svd(whitened, full_matrices=False)
    directions = directions[:, lengths > _ABSORBED]
    known = 0 if fit.robust.blind is None else fit.robust.blind
    return fit.robust._replace(blind=known + directions @ adjoint(directions))
