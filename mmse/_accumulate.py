"""From samples to their scatter: a fast pass, and a precise one where digits would be lost."""

from __future__ import annotations

import numpy as np
from scipy.linalg import get_lapack_funcs

from ._passes import fast_pass, precise_pass, weight_unit
from ._samples import Samples, check_size
from ._scatter import Gram, Scatter, exponents, from_sums
from ._sparse import is_worth_sparse, sparse_pass
from ._threads import sum_blocks
from ._twofold import Array, Twofold, exact_sum, ldexp, squared

# Variances within 2^±400 can be multiplied and split without overflow or underflow.
_SAFE = 2.0**400


def accumulate(data: Samples) -> Scatter:
    """The scatter of the columns [X y]."""
    x, y, weights, *_ = data
    check_size(x.width, "X has", "Rows are samples: is X transposed?")
    check_size(y.width, "y has", "Rows are samples: is y transposed?")
    resolution = np.concatenate([x.resolution(), y.resolution()])
    if is_worth_sparse(data):
        scatter = from_sums(*sparse_pass(data), resolution, data.rows_present)
    else:
        scatter = _dense(data, resolution)
    if weights is None:
        return scatter

    def log_sum(rows: slice) -> float:
        block = weights[rows]
        return np.log(block if data.rows_present == x.rows else block[block > 0], dtype=float).sum()

    unit, weight = weight_unit(data), scatter.weight
    return scatter._replace(
        weight=Twofold(weight.high * unit, weight.low * unit),
        log_weight=float(sum_blocks(x.rows, 2**17, lambda: log_sum)),
    )


def _dense(data: Samples, resolution: Array) -> Scatter:
    shift = _typical_row(data)
    exponent = np.zeros(len(shift), np.int32)
    sums = fast_pass(data, shift)
    weight = float(sums[-1, -1].real)
    spread = sums.diagonal()[:-1].real / weight
    size = np.abs(shift)
    # A spread of zero is a constant, unless the column is so small that its squares vanish.
    extent = np.where(spread, spread, size * size if size.max() < _SAFE else 0.0)
    if 1 / _SAFE < extent.min() and extent.max() < _SAFE and size.max() < _SAFE**0.5:
        sums /= weight
        offset = sums[:-1, -1]
        covariance = sums[:-1, :-1] - offset[:, None] * offset.conj()
        mean = exact_sum(shift, offset)
        # Integers past 2⁵³ and long doubles were rounded on the way in.
        lossless = resolution.min() > 1e-16 or not ((resolution < 1e-16) & (size > 2.0**52 * (resolution == 0))).any()
        if lossless and _is_enough(covariance, spread, mean.high, data):
            noise = resolution**2 * (spread + squared(mean.high))
            return Scatter(Gram(covariance, noise, exponent), mean, Twofold(weight), data.rows_present)
        shift = mean.high
    else:
        exponent = exponents(data.magnitudes())
        shift = ldexp(shift, -exponent)
    sums = precise_pass(data, shift, exponent)
    return from_sums(sums, shift, exponent, resolution, data.rows_present)


def _typical_row(data: Samples) -> Array:
    """The median of a few rows: near the mean in most data, and exact for a constant column."""
    x, y, weights, *_ = data
    rows = slice(0, x.rows, x.rows // 32 | 1)
    if weights is not None and not weights[rows].any():
        rows = slice(first := int(weights.argmax()), first + 1)
    sample = np.concatenate([x.block(rows), y.block(rows)])
    if weights is not None:
        sample = sample[:, weights[rows] > 0]
    sample.sort()
    return sample[:, sample.shape[1] // 2].copy()


def _is_enough(covariance: Array, spread: Array, mean: Array, data: Samples) -> bool:
    """Whether errors of one ulp of the spread about the shift leave θ and J their digits."""
    features = data.x.width
    if not spread.all():  # a constant column has no error
        varying = spread.nonzero()[0]
        covariance, spread, mean = covariance[varying[:, None], varying], spread[varying], mean[varying]
        features = int(np.searchsorted(varying, features))
    if not 0 < features < min(len(spread), data.rows_present):
        return False
    scale = 1 / np.sqrt(spread)
    joint = covariance * scale * scale[:, None]
    potrf, pocon, potrs = get_lapack_funcs(("potrf", "pocon", "potrs"), (joint,))
    factor, failed = potrf(joint[:features, :features])
    if failed:
        return False
    p = joint[:features, features:]
    theta = potrs(factor, p)[0]
    length = np.vecdot(theta, theta, axis=0).real
    cost = joint.diagonal()[features:].real - np.vecdot(p, theta, axis=0).real
    smallest = pocon(factor, 1.0)[0]  # 1 / ‖Φ⁻¹‖₁
    # Relative errors, in ulps: θ has ‖Φ⁻¹‖ √(1 + ‖θ‖²) / ‖θ‖, and J has (1 + ‖θ‖²) / J.
    # On a small table the precise pass takes under a millisecond, so less is tolerated.
    small = data.x.rows * len(spread) < 10_000
    theta_limit, cost_limit = (2e2, 1e6) if small else (3e3, 3e6)
    enough = 1 + length < np.minimum((theta_limit * smallest) ** 2 * length, cost_limit * cost)
    if small:  # the intercept is a difference, μy − θᴴμx
        mean = mean * scale
        intercept = mean[features:] - mean[:features] @ theta.conj()
        enough &= np.abs(mean[features:]) <= 1e3 * np.abs(intercept)
    return bool(enough.all())
