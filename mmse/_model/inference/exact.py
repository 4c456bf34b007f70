"""Tests on a fit that is exact, whose residuals are nothing but rounding.

Such a fit has standard errors of zero, or nearly so. A coefficient whose true value is zero is then
rounding too, and its ratio to its error could be anything, even infinite. So it gets no t or F.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._numerics.arrays import Array, abs_square
from ..._numerics.twofold import ldexp
from ..._support.warnings import UndefinedWarning, warn
from .covariance import Covariance
from .theory import Inference


def measure_rounding(fit: Inference) -> Array:
    """Return the residual deviation that rounding could account for, (..., targets).

    It is 0 for a target whose residuals are larger than that, or play no part in its errors.
    """
    estimate, equations = fit.estimate, fit.estimate.moments.equations
    if fit.obstacle or fit.is_absolute:
        return np.zeros(estimate.cost.shape)
    x, y = (equations.joint.scale.take(columns) for columns in (equations.x, equations.y))
    theta = ldexp(estimate.theta, x.exponent[..., None] - y.exponent[..., None, :])
    power = y.sum_rounding + (x.sum_rounding[..., None] * abs_square(theta)).sum(axis=-2)
    return np.ldexp(np.sqrt(power), y.exponent) * (estimate.cost <= power)


def mask_rounding(
    fit: Inference, values: Array, compute_stderr: Callable[[Covariance], Array]
) -> Array:
    """Return some estimates for use in a t, with NaN for those that are mere rounding.

    ``compute_stderr`` gives the standard errors of those estimates under any covariance.
    """
    deviation = measure_rounding(fit)
    if not deviation.any():
        return values
    is_rounding = np.abs(values) < compute_stderr(replace(fit.classical, deviation=deviation))
    if is_rounding.any():
        warn_of_rounding("t")
    return np.where(is_rounding, np.nan, values)


def warn_of_rounding(figure: str) -> None:
    """Warn that a statistic would compare one rounding error with another."""
    warn(
        f"{figure} is undefined for an estimate that is zero to rounding, as the fit is exact",
        UndefinedWarning,
    )
