"""A probability distribution as weighted samples, so that its moments come from the same pass."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ._checks import finite
from ._twofold import Array, squared

Values = Callable[[float], Array]
_MAX_POINTS = 2**20
_NO_VARIANCE = (
    "dist has tails too heavy for these features and this target: a second moment is infinite, "
    "or converges too slowly to compute; use bounded functions or a truncated distribution"
)


def weighted_samples(dist: Any, features: Any, target: Any) -> tuple[Array, Array, Array]:
    """Return X, y and weights whose weighted moments are the distribution's."""
    if not (hasattr(dist, "ppf") and hasattr(dist, "isf")):
        raise TypeError(
            "dist must be a scipy.stats distribution of one variable, such as norm(0, 1)"
        )
    if not (callable(features) and callable(target)):
        raise TypeError("features and target must be functions of one outcome, such as lambda x: x")
    if not np.isfinite(median := dist.ppf(0.5)).all() or np.ndim(median):
        raise ValueError("dist has invalid parameters; give one valid number for each")

    @cache
    def evaluate(u: float) -> tuple[Array, Array]:
        return finite(features(u), f"features({u:g})"), finite(target(u), f"target({u:g})")

    def joint(u: float) -> Array:
        return np.append(*evaluate(u))

    with np.errstate(over="ignore"):  # far out in a heavy tail
        points, weights = (_discrete if hasattr(dist, "pmf") else _continuous)(dist, joint)
    x, y = zip(*map(evaluate, points.tolist()), strict=True)
    return np.array(x), np.array(y), weights


def _discrete(dist: Any, joint: Values) -> tuple[Array, Array]:
    """The support, widened from the median until the tails add nothing."""
    low, high = dist.support()
    if hasattr(table := getattr(dist, "dist", dist), "xk"):
        return table.xk + (low - table.xk[0]), table.pk
    median, reach = float(dist.ppf(0.5)), 64
    while 2 * reach <= _MAX_POINTS:
        points = np.arange(max(median - reach, low), min(median + reach, high) + 1)
        weights = dist.pmf(points)
        covered = points[0] == low and points[-1] == high
        points, weights = points[weights > 0], weights[weights > 0]
        if covered:
            return points, weights
        if weights.sum() > 1 - 1e-6:
            power = weights[:, None] * squared(np.array([joint(u) for u in points.tolist()]))
            outer = np.abs(points - median) > reach / 2
            if (
                weights[outer].sum() <= 1e-14
                and (power[outer].sum(0) <= 1e-14 * power.sum(0)).all()
            ):
                return points, weights
        reach *= 4
    raise ValueError(f"{_NO_VARIANCE}. At most {_MAX_POINTS:,} outcomes are summed")


def _continuous(dist: Any, joint: Values) -> tuple[Array, Array]:
    """Gauss–Legendre nodes on the intervals that an adaptive quadrature needs.

    The variable is t, where ½ exp(−|t|) is the probability beyond the outcome. In it neither
    location nor scale matters, a pole of the density is harmless, and tails decay exponentially.
    """
    from scipy.integrate import quad_vec

    def outcome(t: Array) -> Array:
        tail = np.exp(-np.abs(t)) / 2
        return np.piecewise(tail, [t < 0], [dist.ppf, dist.isf])

    def power(t: float) -> Array:
        return squared(joint(float(outcome(np.array(t))))) * np.exp(-abs(t))

    scale = sum(map(power, np.linspace(-12, 12, 49)))
    scale = np.where(scale, scale, 1.0)

    def reach(sign: int) -> float:
        for t in (36.0, 72.0, 144.0, 288.0, 576.0):
            if not np.isfinite(outcome(np.array(sign * t))):
                break
            if (power(sign * t) < 1e-12 * scale).all():
                further = np.isfinite(outcome(np.array(sign * (t + 12))))
                return sign * (t + 12 * further)
        raise ValueError(_NO_VARIANCE)

    def integrand(t: float) -> Array:
        z = joint(float(outcome(np.array(t)))) / np.sqrt(scale)
        z = np.concatenate([z.real, z.imag])
        return np.concatenate([z, z * z]) * np.exp(-abs(t))

    breaks = np.arange(-4, 4.1, 0.5)
    *_, info = quad_vec(
        integrand, reach(-1), reach(1), epsrel=1e-13, points=breaks, limit=2000, full_output=True
    )
    if info.errors.sum() > 1e-8 * np.abs(info.integrals).sum():
        raise ValueError(
            "the moments of dist do not converge; check features and target for a pole"
        )
    nodes, weights = np.polynomial.legendre.leggauss(21)
    middle, half = info.intervals.mean(axis=1, keepdims=True), np.diff(info.intervals) / 2
    t = (middle + half * nodes).ravel()
    return outcome(t), (half * weights).ravel() * np.exp(-np.abs(t)) / 2
