"""The posteriors of thousands of small models in float64, by one elimination for all.

Whitened by its noise, each observation is a row of a regression whose weights are the signals, and
the prior is a ridge. So the estimate is θ, and its error covariance is Φ⁻¹ = W Wᴴ.
"""

from __future__ import annotations

import numpy as np

from ..._moments.sampled.passes import SAFE
from ..._numerics.arrays import Array, adjoint
from ..._numerics.packed import (
    combine,
    is_short,
    locate_diagonal,
    locate_entries,
    sum_short_members,
)
from ..._numerics.routes.elimination import Elimination
from ..._numerics.threads import CACHED, run_blocks
from .model import BatchEstimate, ModelBatch

# Up to this trace of Φ⁻¹, with Φ's diagonal scaled to 1, the estimate keeps eleven digits.
_MOST_CONDITION = 2e3


def condition_together(batch: ModelBatch, estimate: BatchEstimate) -> Array:
    """Write every member's estimate, and return which of them float64 can vouch for."""
    is_trusted = np.empty(len(batch.H), bool)

    def condition_block(span: slice) -> None:
        part, is_trusted[span] = _eliminate(batch.take(span))
        estimate.put(span, part)

    run_blocks(len(batch.H), max(CACHED // (batch.coordinates + 1) ** 2, 1), condition_block)
    return is_trusted


def _eliminate(batch: ModelBatch) -> tuple[BatchEstimate, Array]:
    """Return the estimates of a block of members, and which of them can be trusted."""
    H, x, mean, variances, axes, noise, noise_axes = batch
    size, dtype, is_one_case = batch.coordinates, batch.dtype, x.shape[1] == 1
    innovation = x if mean is None else x - mean @ H.mT
    # Noise that is the same in all observations can scale their products, which are fewer.
    is_white = noise.shape[1] == 1
    precision = 1 / noise[:, 0] if is_white else np.ones(1)
    scale = None if is_white else noise[..., None] ** -0.5

    def whiten(rows: Array) -> Array:
        rows = rows if noise_axes is None else adjoint(noise_axes) @ rows
        return rows if scale is None else rows * scale

    # Φ = AᴴA + diag(1 / v) and p = Aᴴ innovation, where A is H, whitened, on the prior's axes.
    rows = whiten(H if axes is None else H @ axes)
    packed = _sum_products(rows, whiten(innovation.mT if is_one_case else x.mT[..., :0]), dtype)
    packed *= precision.astype(dtype)
    diagonal = locate_diagonal(len(packed))[:size]
    packed[diagonal] += 1 / variances.T
    power = packed[diagonal].real

    elimination = Elimination(packed, size)
    mse, root = elimination.compute_inverse_diagonal(), elimination.compute_whitener()
    is_trusted = combine(mse, power) < _MOST_CONDITION
    is_trusted &= ((elimination.pivots[:size] > SAFE**-2) & (power < SAFE**2)).all(axis=0)

    if is_one_case:
        change = elimination.solve_targets().T
    else:  # one gain serves all the cases
        gain = (rows @ root).conj() @ root.mT * precision[:, None, None]
        gain = gain if scale is None else gain * scale
        change = innovation @ (gain if noise_axes is None else noise_axes.conj() @ gain)
    mse = mse.T
    if axes is not None:
        change = change @ axes.mT
        root = axes @ root
        mse = np.vecdot(root, root).real
    if not np.isfinite(change.sum()):
        is_trusted &= np.isfinite(change).all(axis=(1, 2))
    estimate = change if mean is None else mean + change
    return BatchEstimate(estimate, root, np.zeros(1, bool), mse), is_trusted


def _sum_products(rows: Array, targets: Array, dtype: np.dtype[np.inexact]) -> Array:
    """Return Zᴴ Z for each member's Z = [rows, targets], packed. There is one target or none."""
    members, length, size = rows.shape
    size += targets.shape[-1]
    width = size * (2 if dtype.kind == "c" else 1)
    packed = np.empty((size * (size + 1) // 2, members), dtype)
    step = max(CACHED // (width * (width + length)), 1)
    for start in range(0, members, step):
        span = slice(start, start + step)
        if is_short(length, size, dtype):
            z = np.empty((length, size, len(rows[span])), dtype)
            np.concatenate([part[span].transpose(1, 2, 0) for part in (rows, targets)], 1, out=z)
            np.conjugate(sum_short_members(z), out=packed[:, span])
        else:
            left, right = (np.ascontiguousarray(part[span], dtype) for part in (rows, targets))
            _multiply_as_real(left, right, out=packed[:, span])
    return packed


def _multiply_as_real(rows: Array, targets: Array, out: Array) -> None:
    """Do what `_sum_products` does by BLAS, which is quicker on real numbers, and copy no rows.

    The target's own power is not needed, and is left as 0.
    """
    left, right = rows.view(float), targets.view(float)
    width = left.shape[-1]
    sums = np.zeros((len(rows), width + right.shape[-1], width + right.shape[-1]))
    # NumPy would take a slow kernel for the square product, so its first column is left out.
    np.matmul(left.mT, left[..., 1:], out=sums[:, :width, 1:width])
    np.vecdot(left[..., 0], left[..., 0], out=sums[:, 0, 0])
    np.matmul(left.mT, right, out=sums[:, :width, width:])
    i, j = locate_entries(rows.shape[-1] + targets.shape[-1])
    if out.dtype.kind != "c":
        out[:] = sums.T[i, j]
        return
    np.add(sums.T[2 * i, 2 * j], sums.T[2 * i + 1, 2 * j + 1], out=out.real)
    np.subtract(sums.T[2 * i, 2 * j + 1], sums.T[2 * i + 1, 2 * j], out=out.imag)
    out.imag[i == j] = 0
