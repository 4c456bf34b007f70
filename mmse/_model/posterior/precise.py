"""The posteriors that float64 cannot vouch for, in twice the precision.

This route also takes observations without noise, and signals that nothing determines.
"""

from __future__ import annotations

import math

import numpy as np

from ..._moments.known.covariances import complete_whitener
from ..._numerics.arrays import Array, abs_square, adjoint
from ..._numerics.gram import Gram
from ..._numerics.routes.choice import factorize
from ..._numerics.routes.stacked import split_by_rank
from ..._numerics.scale import PASS_PRECISION, Scale
from ..._numerics.threads import run_blocks
from ..._numerics.twofold import Matrix, Twofold, as_float64, as_twofold, concatenate, ldexp
from .model import BatchEstimate, ModelBatch

# A block of members has about this many values, so that its many temporary arrays stay in cache.
_BLOCK_VALUES = 2**16
# A Gram matrix in twice the precision gives full accuracy while the trace of Φ⁻¹ is below this.
_CONDITION = 1e10
# Each round resolves twelve more decades between the strongest rows and the weakest, or more.
_ROUNDS = 30
# A root that has come through millions of steps may be off by this share of each row's length.
_DRIFT = 2**12 * math.ulp(1.0)


def condition_precisely(
    batch: ModelBatch, members: Array, estimate: BatchEstimate, resolution: float
) -> None:
    """Write the estimates of some members. ``resolution`` is the relative rounding of H."""

    def condition_alike(index: int | Array) -> BatchEstimate:
        return _condition_alike(batch.take(index), resolution)

    def condition_block(span: slice) -> None:
        for index, part in split_by_rank(condition_alike, members[span]):
            estimate.put(index, part)

    (_, observations, signals), cases = batch.H.shape, batch.x.shape[1]
    block = max(_BLOCK_VALUES // ((observations + signals) * (signals + cases)), 1)
    run_blocks(len(members), block, condition_block)


def _condition_alike(batch: ModelBatch, resolution: float) -> BatchEstimate:
    """Meet the observations without noise first. The others, and the prior, settle what is left."""
    H, x, mean, variances, axes, noise, noise_axes = batch
    size, is_exact = batch.coordinates, noise[..., None] == 0
    rows = Twofold(H.astype(batch.dtype))
    targets = Twofold(x.mT.astype(batch.dtype))
    if mean is not None:
        targets = targets - rows @ mean.mT
    if noise_axes is not None:
        whitener = Twofold(adjoint(noise_axes))
        rows = multiply_cleanly(whitener, H, resolution, is_exact)
        targets = whitener @ targets
    if axes is not None:
        on_axes = multiply_cleanly(rows, axes, resolution)
        # To observe exactly what is known exactly tells nothing, though rounding suggests it does.
        finite_axes = axes * np.isfinite(variances)[..., None, :]
        rows = on_axes * ~(is_exact & has_cancelled(on_axes.high, rows.high, finite_axes))

    exact_rows, exact_targets = rows * is_exact, targets * is_exact
    scale = _invert_deviations(noise)[..., None]
    prior_rows = _invert_deviations(variances)[..., None] * np.eye(size)
    rows = concatenate([rows * scale, prior_rows], -2)
    targets = concatenate([targets * scale, np.zeros((*x.shape[:-2], size, x.shape[-2]))], -2)

    change = Twofold(np.zeros(1))
    still_open = np.eye(size)
    if is_exact.any():
        change, still_open, is_infinite = _regress(exact_rows, exact_targets, resolution)
        still_open = still_open * is_infinite
        targets = targets - rows @ change
        rows = multiply_cleanly(rows, still_open, resolution)
    theta, root, is_infinite = _regress(rows, targets, resolution)
    change = change + still_open @ theta
    precise_root = multiply_cleanly(still_open, root, resolution, is_infinite)
    if axes is not None:
        change = axes @ change
        precise_root = multiply_cleanly(axes, precise_root, resolution, is_infinite)

    root = precise_root.high
    is_infinite = is_infinite & root.any(axis=-2)
    is_undetermined = (root * is_infinite[..., None, :]).any(axis=-1)
    mse = np.where(is_undetermined, np.inf, abs_square(root).sum(axis=-1))
    estimate = change.mT if mean is None else change.mT + mean
    return BatchEstimate(estimate.high, root, is_infinite, mse)


def _invert_deviations(variances: Array) -> Twofold:
    """Return 1/σ, and 0 for a variance of 0 or of infinity."""
    is_usable = (variances > 0) & (variances < np.inf)
    return Twofold(is_usable * 1.0) / Twofold(np.where(is_usable, variances, 1)).sqrt()


def multiply_cleanly(
    a: Matrix, b: Matrix, resolution: float, where: Array | bool = True
) -> Twofold:
    """Return a @ b, with zeros for the entries that rounding could account for, ``where`` asked."""
    product = as_twofold(a) @ b
    terms = np.abs(as_float64(a)) @ np.abs(as_float64(b))
    rounding = 2 * as_float64(b).shape[-2] * resolution * terms
    is_kept = ~((np.abs(product.high) <= rounding) & where)
    return Twofold(product.high * is_kept, product.low * is_kept)


def has_cancelled(product: Array, matrix: Array, root: Array) -> Array:
    """Tell which rows of ``product``, which is matrix @ root, are only the rounding in the root.

    Such a row is a combination of signals that is known exactly. The shape is (..., rows, 1).
    """
    terms = np.abs(matrix) @ np.sqrt(np.vecdot(root, root).real)[..., None]
    return np.sqrt(np.vecdot(product, product).real)[..., None] <= _DRIFT * terms


def _regress(rows: Twofold, targets: Twofold, resolution: float) -> tuple[Twofold, Array, Array]:
    """Return the least-squares θ, the axes of its error, and which of those the rows leave open.

    Rows may differ in strength by more than any Gram matrix can hold. So they are whitened by
    theirs, and regressed again, which brings out the weak ones where the strong ones are silent.
    """
    size = rows.high.shape[-1]
    theta = Twofold(np.zeros(1))
    axes = np.eye(size)
    for _ in range(_ROUNDS):
        exponent, units = (_choose_column_units(part.high) for part in (rows, targets))
        rows = ldexp(rows, -exponent)
        axes = ldexp(axes, -exponent)
        gram = adjoint(rows) @ rows
        power = gram.high.diagonal(0, -2, -1).real
        scale = Scale(exponent[..., 0, :], PASS_PRECISION * power, resolution**2 * power)
        phi = factorize(Gram(gram, scale))

        step = ldexp(phi.solve(adjoint(rows) @ ldexp(targets, -units)), units)
        theta = theta + axes @ step
        targets = targets - rows @ step

        whitener = complete_whitener(phi)
        is_open = np.arange(size) >= phi.rank
        axes = multiply_cleanly(axes, whitener, resolution, is_open).high
        rows = multiply_cleanly(rows, whitener, resolution, is_open)
        if (
            not rows.high[..., is_open].any()
            and (phi.compute_inverse_diagonal() < _CONDITION).all()
        ):
            break
    return theta, axes, is_open


def _choose_column_units(columns: Array) -> Array:
    """Return the powers of two that bring each column's norm near 1, shape (..., 1, columns)."""
    exponent = np.frexp(np.abs(columns).max(axis=-2, keepdims=True))[1]
    norms = np.linalg.norm(ldexp(columns, -exponent), axis=-2, keepdims=True)
    return exponent + np.frexp(norms)[1]
