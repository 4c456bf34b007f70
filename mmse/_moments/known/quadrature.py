"""A probability distribution as weighted samples, so that its moments come from the same pass."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._data.checks import check_finite
from ..._numerics.arrays import Array, abs_square

Values = Callable[[float], Array]

# A share of a second moment as small as this is lost in rounding.
_NEGLIGIBLE = 1e-14
# A discrete support starts this far to each side of the median, and widens up to the limit.
_FIRST_REACH, _MAX_POINTS = 64, 2**21
# The functions are not called until the outcomes miss less than this probability.
_NEARLY_ALL = 1e-6
# A power law is slow to settle, so past this reach a larger share of it may be left out.
_FAR_REACH, _FAR_SHARE = 10_000, 1e-10
# The body of a continuous distribution is cut into so many intervals of equal probability on each
# side of the median, and one more that ends at this t. `_sample_continuous` defines t.
_BODY_INTERVALS, _BODY_END = 128, 12.0
# Each pair is a t at which a tail may be cut, and the share of a moment that may lie beyond it.
# exp(−700) is near underflow. The last is for distributions that round a probability of 1e-16 to 0.
_TAIL_ENDS = [*((t, _NEGLIGIBLE) for t in (48, 96, 192, 384, 700)), (35, 1e-6)]
# If an unbounded tail has the same quantile at t and at t less this, it has run out of digits.
_STUCK = 4.0
_LOBATTO_DEGREE = 8
# Halving stops at this many intervals, or where they near the rounding of t. What is then still
# unsettled must be below the last of these, as a share of the moments.
_MAX_INTERVALS, _MAX_HALVINGS, _UNSETTLED = 4000, 45, 1e-8
_NO_VARIANCE = (
    "dist has tails too heavy for these features and this target: a second moment is infinite, "
    "or converges too slowly to compute; use bounded functions or a truncated distribution"
)


class _Distribution(NamedTuple):
    """What is needed of a distribution, under one name for both of SciPy's interfaces."""

    support: tuple[float, float]
    ppf: Callable[[Array | float], Array]
    isf: Callable[[Array | float], Array]
    is_discrete: bool


def sample_distribution(
    dist: object, features: Callable[[float], ArrayLike], target: Callable[[float], ArrayLike]
) -> tuple[Array, Array, Array]:
    """Return X, y and weights whose weighted moments are the distribution's."""
    law = _read_distribution(dist)
    if not (callable(features) and callable(target)):
        raise TypeError("features and target must be functions of one outcome, such as lambda x: x")
    median = law.ppf(0.5)
    if not np.isfinite(median).all() or np.ndim(median):
        raise ValueError("dist has invalid parameters; give one valid number for each")

    @cache
    def evaluate(u: float) -> tuple[Array, Array]:
        x = check_finite(features(u), f"features({u:g})")
        return x, check_finite(target(u), f"target({u:g})")

    def evaluate_both(u: float) -> Array:
        return np.append(*evaluate(u))

    with np.errstate(over="ignore"):  # far out in a heavy tail
        if law.is_discrete:
            points, weights = _sample_discrete(dist, evaluate_both)
        else:
            points, weights = _sample_continuous(law, evaluate_both)
    x, y = zip(*map(evaluate, points.tolist()), strict=True)
    return np.array(x), np.array(y), weights


def _read_distribution(dist: Any) -> _Distribution:
    """Recognise a distribution of either of SciPy's interfaces, which share no public type."""
    lacks_shapes = getattr(dist, "numargs", 0) > 0  # as binom does, unlike binom(10, 0.3)
    if hasattr(dist, "ppf") and hasattr(dist, "isf") and not lacks_shapes:
        return _Distribution(dist.support(), dist.ppf, dist.isf, hasattr(dist, "pmf"))
    if hasattr(dist, "icdf") and not isinstance(dist, type):
        # All of these have a pmf, and SciPy does not export the class of the discrete ones.
        is_discrete = "DiscreteDistribution" in [base.__name__ for base in type(dist).__mro__]
        return _Distribution(dist.support(), dist.icdf, dist.iccdf, is_discrete)
    raise TypeError(
        "dist must be a scipy.stats distribution of one variable, with its parameters given, "
        "such as norm(0, 1) or Normal()"
    )


def _sample_discrete(dist: Any, evaluate_both: Values) -> tuple[Array, Array]:
    """Return outcomes and their probabilities, out from the median until the tails add nothing."""
    family = getattr(dist, "dist", dist)
    if hasattr(family, "xk"):  # a table of values
        return family.xk + (dist.support()[0] - family.xk[0]), family.pk
    # SciPy's pmf is 0 wherever k + loc − loc rounds to other than k, so loc is added afterwards.
    dist, loc = _remove_shift(dist)
    low, high = dist.support()
    median, reach = int(_read_distribution(dist).ppf(0.5)), _FIRST_REACH
    while 2 * reach <= _MAX_POINTS:
        counts = np.arange(int(max(median - reach, low)), int(min(median + reach, high)) + 1)
        weights = dist.pmf(counts)
        covered = counts[0] == low and counts[-1] == high
        counts, weights = counts[weights > 0], weights[weights > 0]
        points = counts + loc
        if covered:
            return points, weights
        if weights.sum() > 1 - _NEARLY_ALL:
            power = weights[:, None] * abs_square(
                np.array([evaluate_both(u) for u in points.tolist()])
            )
            share = _NEGLIGIBLE if reach < _FAR_REACH else _FAR_SHARE
            outer = np.abs(counts - median) > reach / 2
            is_settled = (power[outer].sum(axis=0) <= share * power.sum(axis=0)).all()
            if is_settled and weights[outer].sum() <= _NEGLIGIBLE:
                return points, weights
        reach *= 4
    raise ValueError(f"{_NO_VARIANCE}. At most {_MAX_POINTS:,} outcomes are summed")


def _remove_shift(dist: Any) -> tuple[Any, float]:
    """Return a discrete distribution without its loc, and that loc.

    A whole loc is returned as an int, so that the user's functions can index by an outcome.
    """
    if not hasattr(dist, "dist"):
        return dist, 0
    shapes, named = dist.args[: dist.dist.numargs], dict(dist.kwds)
    loc = dist.args[-1] if len(dist.args) > len(shapes) else named.pop("loc", 0)
    return dist.dist(*shapes, **named), int(loc) if float(loc).is_integer() else loc


def _sample_continuous(law: _Distribution, evaluate_both: Values) -> tuple[Array, Array]:
    """Return Gauss–Lobatto nodes and weights, on intervals halved until the moments settle.

    The variable is t, where ½ exp(−|t|) is the probability beyond the outcome. In it neither
    location nor scale matters, a pole of the density is harmless, and tails decay exponentially.
    Unlike the rules of scipy.integrate, Lobatto's includes the ends, so it sees every jump.
    """
    inside = np.nextafter(np.array(law.support, float), law.ppf(0.5))  # never an end itself
    legendre = np.polynomial.Legendre.basis(_LOBATTO_DEGREE)
    nodes = np.r_[-1, legendre.deriv().roots().real, 1]
    rule = 2 / (_LOBATTO_DEGREE * (_LOBATTO_DEGREE + 1) * legendre(nodes) ** 2)

    def find_outcomes(t: Array) -> Array:
        found = np.piecewise(np.exp(-np.abs(t)) / 2, [t < 0], [law.ppf, law.isf])
        return np.where(np.isfinite(found), found.clip(*inside), found)

    def sample_intervals(start: Array, stop: Array) -> tuple[Array, Array, Array]:
        """Return each interval's outcomes, their weights, and its share of E[z] and E|z|²."""
        half = (stop - start)[:, None] / 2
        t = start[:, None] + half * (1 + nodes)
        points = find_outcomes(t)
        weights = half * rule * np.exp(-np.abs(t)) / 2
        z = np.array([[evaluate_both(u) for u in row] for row in points.tolist()])
        return points, weights, np.einsum("in,minz->miz", weights, [z, abs_square(z)])

    edges = np.log(np.linspace(0, 1, _BODY_INTERVALS + 1)[1:])
    edges = np.r_[-_BODY_END, edges, -edges[-2::-1], _BODY_END]
    power = sample_intervals(edges[:-1], edges[1:])[2][1].real.sum(axis=0)
    power = np.where(power, power, 1.0)

    def find_tail_end(sign: int) -> float:
        """Return the t, on the side of this sign, beyond which the tail adds nothing."""
        for t, share in _TAIL_ENDS:
            near, far = find_outcomes(sign * np.array([t - _STUCK, t])).tolist()
            is_stuck = far == near and np.isinf(law.support[sign > 0])
            if is_stuck or not np.isfinite(far):
                continue
            if (abs_square(evaluate_both(far)) * np.exp(-t) < share * power).all():
                return sign * t
        raise ValueError(_NO_VARIANCE)

    edges = np.r_[find_tail_end(-1), edges, find_tail_end(1)]
    start, stop = edges[:-1], edges[1:]
    kept: list[tuple[Array, Array]] = []
    coarse = sample_intervals(start, stop)[2]
    while len(start):
        middle = (start + stop) / 2
        start, stop = np.r_[start, middle], np.r_[middle, stop]
        points, weights, fine = sample_intervals(start, stop)
        change = np.abs(coarse - sum(np.split(fine, 2, axis=1))) / np.array([[power**0.5], [power]])
        change = np.tile(change.max(axis=(0, 2)), 2)
        exhausted = len(start) > _MAX_INTERVALS or len(kept) > _MAX_HALVINGS
        if exhausted and change.sum() > _UNSETTLED:
            raise ValueError(
                "the moments of dist do not converge; check features and target for a pole"
            )
        done = (change < _NEGLIGIBLE) | exhausted
        kept.append((points[done].ravel(), weights[done].ravel()))
        start, stop, coarse = start[~done], stop[~done], fine[:, ~done]
    points, weights = map(np.concatenate, zip(*kept, strict=True))
    return points, weights
