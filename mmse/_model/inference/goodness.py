"""How well a model fits: the residuals' deviation, R² in its kinds, AIC and BIC."""

from __future__ import annotations

import numpy as np

from ..._numerics.arrays import Array
from ..._support.warnings import UndefinedWarning, warn
from .theory import Inference


def compute_residual_std(fit: Inference) -> Array:
    """Return s, the deviation of an error of weight 1, (..., targets)."""
    fit.warn_of_obstacle("residual_std")
    variance = fit.estimate.cost * fit.total_weight / fit.positive_dof
    return np.ldexp(np.sqrt(variance), fit.estimate.target_exponent)


def compute_unexplained(fit: Inference) -> Array:
    """Return 1 − R²: J as a share of y's variance if the model has a constant, else of σ².

    With absorbed effects, σ² is what they leave of y, which gives the within R².
    """
    m = fit.estimate.moments
    equations = m.summary.centered if fit.has_constant else m.equations
    power = equations.joint.power()[..., equations.y]
    is_silent = power <= 0
    kind = "constant" if fit.has_constant else "zero"
    if fit.absorbed:
        is_silent = power <= equations.joint.scale.zero_threshold[equations.y]
        kind = "explained by the absorbed effects alone"
    if is_silent.any():
        warn(f"R² is undefined: the target is {kind}", UndefinedWarning)
    change = fit.estimate.target_exponent - equations.joint.scale.exponent[..., equations.y]
    return np.ldexp(fit.estimate.cost / np.where(is_silent, np.nan, power), 2 * change)


def compute_r2(fit: Inference) -> Array:
    """Return the R² of the whole model, any absorbed effects included."""
    effects = fit.estimate.moments.summary.effects
    if effects is None:
        return 1 - compute_unexplained(fit)
    deviation = effects.deviation[len(fit.estimate.theta) :]
    if not deviation.all():
        warn("R² is undefined: the target is constant", UndefinedWarning)
    error = np.ldexp(np.sqrt(fit.estimate.cost), fit.estimate.target_exponent)
    return 1 - (error / np.where(deviation, deviation, np.nan)) ** 2


def compute_adjusted_r2(fit: Inference) -> Array:
    """Return R² with both variances corrected for their degrees of freedom."""
    fit.warn_of_obstacle("adjusted_r2")
    total = fit.positive_dof + fit.parameters - (fit.has_constant or fit.absorbed > 0)
    return 1 - (1 - compute_r2(fit)) * total / fit.positive_dof


def compute_criterion(fit: Inference, figure: str) -> Array:
    """Return the information criterion that ``figure`` names: "aic" or "bic"."""
    fit.warn_of_obstacle(figure)
    estimate, parts = fit.estimate, 1 + fit.classical.is_complex
    rows = fit.positive_dof + fit.parameters
    with np.errstate(divide="ignore"):  # an exact fit has an infinite likelihood
        log_variance = np.log(estimate.cost * fit.total_weight / rows)
    log_variance += estimate.target_exponent * np.log(4)
    log_weight = np.asarray(estimate.moments.summary.tally.log_weight)[..., None]
    # −2 log L, at the best variance of an error of weight 1, or at the known one
    misfit = rows * np.exp(log_variance) if fit.is_absolute else rows * (log_variance + 1)
    deviance = misfit + rows * np.log(2 * np.pi / parts) - log_weight
    return parts * (deviance + fit.parameters * (2 if figure == "aic" else np.log(rows)))
