"""A second float64 pass, for columns that the others nearly explain.

Where y is almost free of noise, or a feature is a sum of others, the first pass has all but one
small difference. So this sums the remainders r = z − Kᴴx in place of those columns, and adds Kᴴx
back in twice the precision. The only new error is the rounding of r: that of QR, and no more.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_solve, get_lapack_funcs

from ..._data.samples import Samples
from ..._numerics.arrays import Array, abs_square, adjoint
from ..._numerics.gram import ALL, Gram
from ..._numerics.scale import MODEST
from ..._numerics.threads import choose_block_length, limit_threads_for_factoring, sum_blocks
from ..._numerics.twofold import Twofold, as_float64, ldexp
from ..summary import MeanAndCovariance
from . import sparse
from .passes import choose_weight_unit, read_block_weights

# A feature with less than this share of its power left is taken by its remainder.
_WEAK = 1e-3
# One with a share between these is neither plainly dependent nor strong enough for float64.
_DOUBTFUL = 1e-13, 1e-8
# Weights are rounded to this grid, so that whole ones leave remainders of exactly zero.
_GRID = 2.0**-44
# Up to this many columns, BLAS is quicker one at a time, since it then packs nothing.
_FEW = 3
# The errors allowed in θ, in ulps. They are independent from row to row, so this is generous.
_THETA_LIMIT = 1e4
# J keeps eight digits down to the first share of the terms' power. Below the second none is due.
_LEAST_COST, _NO_COST = 1e-16, 1e-24


class _Plan(NamedTuple):
    """The columns to be replaced, and their weights K, (features, columns), in the user's units."""

    columns: Array
    weights: Array
    is_weak: Array  # the others are targets that only ride along, with no weights


def sum_remainders(
    data: Samples, first: MeanAndCovariance, movable: Array | bool
) -> MeanAndCovariance | None:
    """Make the second pass, or return None where only the precise pass will do."""
    with limit_threads_for_factoring(first.features):
        plan = _plan_pass(first)
    if plan is None:
        return None
    mean, variance = first.mean.high, first.covariance.power()
    is_far = (abs_square(mean) > MODEST**2 * variance)[: first.features].any()
    origin = mean * np.where(np.arange(len(mean)) < first.features, is_far, True) * movable
    # Where x is not shifted, r would have a mean, which its power would have to cancel.
    left = mean - origin
    bias = left[plan.columns] - left[: first.features] @ plan.weights.conj()
    sums = _sum_products(data, first, plan, origin, bias)
    with limit_threads_for_factoring(first.features):
        second = _restore_columns(first, plan, origin, bias, *sums)
        return second if _keeps_digits(second, variance + abs_square(left)) else None


def _plan_pass(first: MeanAndCovariance) -> _Plan | None:
    """Regress the weak features on the strong ones, and the targets on all, in float64."""
    equations, features = first.centered, first.features
    matrix = as_float64(equations.joint.block(equations.x, ALL))
    exponent = equations.joint.scale.exponent
    pstrf = get_lapack_funcs("pstrf", (matrix,))
    factor, order, count, _ = pstrf(matrix[:, :features], tol=_DOUBTFUL[0])
    pivots = np.abs(factor.diagonal()[:count]) ** 2
    if not count or pivots[-1] < _DOUBTFUL[1]:
        return None
    strong, order = int((pivots > _WEAK).sum()), order - 1  # LAPACK counts from 1
    weak = np.sort(order[strong:])
    targets = np.arange(features, len(exponent))

    def regress(columns: Array, count: int) -> Array:
        weights = np.zeros((features, len(columns)), matrix.dtype)
        right = matrix[order[:count, None], columns]
        weights[order[:count]] = cho_solve(
            (factor[:count, :count], False), right, check_finite=False
        )
        return weights

    columns = np.r_[weak, targets]
    weights = np.hstack([regress(weak, strong), regress(targets, count)])
    explained = np.vecdot(matrix[:, columns].T, weights.T).real
    is_weak = (columns < features) | (equations.joint.power()[columns] - explained < _WEAK)
    weights = np.round(weights / _GRID) * _GRID * is_weak
    if not is_weak.any():
        return None
    return _Plan(columns, ldexp(weights, exponent[columns] - exponent[:features, None]), is_weak)


def _sum_products(
    data: Samples, first: MeanAndCovariance, plan: _Plan, origin: Array, bias: Array
) -> tuple[Array, Array, Array]:
    """Return E[x r*] about the origin, then E[r r*] with E|r|² as a last row, then E[r]."""
    x, y, features = data.x, data.y, first.features
    weak = plan.columns[plan.columns < features]
    coef = -plan.weights.conj()
    coef[weak, np.arange(len(weak))] = 1
    coef = coef[:, plan.is_weak]
    replaced = slice(None) if plan.is_weak.all() else plan.is_weak
    spans = [span for _, span in x.split_runs()]
    known = np.count_nonzero(plan.columns < first.covariance.rows)

    def kernel(rows: slice) -> Array:
        weight = None if data.weights is None else read_block_weights(data, rows)
        absent = None if weight is None or weight.all() else weight == 0
        blocks = sparse.read_blocks(x, rows, origin[:features], absent)
        r = np.zeros((len(plan.columns), rows.stop - rows.start), coef.dtype).T
        for block, span in zip(blocks, spans, strict=True):
            r[:, replaced] += _multiply(block, coef[span])
        r[:, len(weak) :] += y.read_shifted_block(rows, origin[features:]).T
        r -= bias
        if weight is not None:
            r[weight == 0] = 0
        right = r.conj() if weight is None else r.conj() * weight[:, None]
        powers = np.einsum("ij,ij->j", r, right)
        totals = np.ones(len(r)) @ right
        cross = np.zeros((features, r.shape[1]), r.dtype)
        cross[:, replaced] = np.vstack([_multiply(block.T, right[:, replaced]) for block in blocks])
        return np.vstack([cross, r[:, :known].T @ right, powers, totals.conj()])

    block = choose_block_length(max(x.stored_width, len(plan.columns)))
    means = sum_blocks(x.rows, block, lambda: kernel) / (
        first.tally.weight.high / choose_weight_unit(data)
    )
    return means[:features], means[features:-1], means[-1]


def _multiply(block: Any, right: Array) -> Array:
    """Multiply a dense or sparse block by a few columns, in the way that is quickest."""
    if right.shape[1] > _FEW or not isinstance(block, np.ndarray):
        return block @ right
    return np.array([block @ column for column in np.ascontiguousarray(right.T)]).T


def _restore_columns(
    first: MeanAndCovariance,
    plan: _Plan,
    origin: Array,
    bias: Array,
    cross: Array,
    among: Array,
    level: Array,
) -> MeanAndCovariance:
    """Put the remainders' moments in place of their columns', and add Kᴴx back."""
    (columns, weights, is_weak), gram, features = plan, first.covariance, first.features
    rows = columns[columns < gram.rows]
    matrix = as_float64(gram.matrix).astype(cross.dtype)
    mean = first.mean + 0 * level[0]
    phi = matrix[:features, :features]
    phi[:] = (phi + adjoint(phi)) / 2  # K would magnify the asymmetry of complex rounding
    offset = as_float64(first.mean - origin)[:features]
    matrix[:features, columns[is_weak]] = (cross - np.outer(offset, level.conj()))[:, is_weak]
    matrix[rows, :features] = adjoint(matrix[:features, rows])
    matrix[rows[:, None], columns] = among[:-1] - np.outer(level[: len(rows)], level.conj())
    tail = None if gram.tail is None else (among[-1].real - abs_square(level))[len(rows) :]
    mean[columns] = level
    summary = replace(first, covariance=Gram(matrix, gram.scale, tail), mean=mean)
    # A precise product keeps its digits only if its terms are in like units.
    exponent = first.centered.joint.scale.exponent
    summary = summary.rescale(exponent)
    origin = ldexp(origin, -exponent)
    weights = ldexp(weights, exponent[:features, None] - exponent[columns])
    # z = r + bias + Kᴴ(x − origin) + its own origin
    constants = origin[columns] - (adjoint(weights) @ Twofold(origin[:features, None]))[:, 0]
    constants += ldexp(bias, -exponent[columns])
    for stage in columns < features, columns >= features:  # the targets need whole features
        if stage.any():
            summary = summary.with_sums(columns[stage], weights[:, stage], constants[stage])
    return summary.rescale(gram.scale.exponent)


def _keeps_digits(summary: MeanAndCovariance, spread: Array) -> bool:
    """Tell whether rounding each remainder, at the ``spread`` of its terms, does no harm."""
    equations = summary.centered
    factorization, x, y = equations.factorization, equations.x, equations.y
    spread = np.ldexp(
        spread, 2 * (summary.covariance.scale.exponent - equations.joint.scale.exponent)
    )
    theta = abs_square(as_float64(equations.theta))
    cost = as_float64(equations.minimum).clip(0)
    terms = spread[y] + spread[x] @ theta
    length = equations.joint.power()[x] @ theta
    least = factorization.smallest
    inverse = 1 / least if least else abs_square(factorization.rough_whitener).sum()  # ‖Φ⁻¹‖
    # As for QR, θ is off by the rounding times ‖Φ⁻¹‖^½, and by the error's size times ‖Φ⁻¹‖.
    ulps = np.sqrt(terms * inverse) + np.sqrt(cost * spread[x].max()) * inverse
    has_cost = (cost >= _LEAST_COST * terms) | (cost <= _NO_COST * terms)
    return bool((has_cost & (ulps <= _THETA_LIMIT * np.sqrt(length))).all())
