"""A formula's functions that learn from the rows, and replay what they learnt on new ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TypeAlias

import numpy as np

from ..._numerics.arrays import Array
from ..checks import LAST_BITS, check_integer

Setting: TypeAlias = float | tuple[float, ...]
# This is more columns than a curve in one variable has use for.
_MAX_DEGREE = 100
# The first rows nearly always show that a column has enough distinct values, which spares a sort.
_FIRST_ROWS = 1000


class Memory:
    """The statistics that a variable's transforms use, in the order in which they ask for them.

    They are ``known`` once the variable has been fitted. Until then they are computed from the rows
    that are ``present``, each of which counts as often as any ``frequencies`` say.
    """

    def __init__(
        self,
        known: Iterable[float] | None,
        present: Array | slice,
        frequencies: Array | None = None,
    ) -> None:
        self.present = present
        self.learnt: list[float] = []
        self.is_learning = known is None
        self._known = iter(known or ())
        self._counts = None if frequencies is None else frequencies[present] * 1.0

    def learn(self, statistic: Callable[[Array, Array | None], float], x: Array) -> float:
        """Return ``statistic(values, counts)`` of the fitted rows."""
        if not self.is_learning:
            return next(self._known)
        self.learnt.append(float(statistic(x[self.present, 0], self._counts)))
        return self.learnt[-1]

    def learn_last(self, statistics: Callable[[Array, Array | None], Array], x: Array) -> Array:
        """Do the same for any number of statistics, which must be the last that are asked for."""
        if not self.is_learning:
            return np.array(list(self._known))
        found = statistics(x[self.present, 0] * 1.0, self._counts)
        self.learnt += found.tolist()
        return found


def _compute_sum(values: Array, counts: Array | None) -> float:
    return np.sum(values if counts is None else counts * values)


def _compute_mean(values: Array, counts: Array | None) -> float:
    return np.average(values, weights=counts)


def _compute_norm(values: Array, counts: Array | None) -> float:
    return np.sqrt(_compute_sum(np.abs(values) ** 2, counts))


def _compute_deviation(values: Array, counts: Array | None, ddof: float) -> float:
    rows = len(values) if counts is None else counts.sum()
    return _compute_norm(values - _compute_mean(values, counts), counts) / np.sqrt(rows - ddof)


def _compute_quantiles(values: Array, counts: Array | None, shares: Array) -> Array:
    """Return `numpy.quantile` of the values, as if each were repeated by its count."""
    if counts is None:
        return np.quantile(values, shares)
    order = np.argsort(values)
    ends = np.cumsum(counts[order])
    ranks = shares * (ends[-1] - 1)
    below = values[order[np.searchsorted(ends, np.floor(ranks), "right")]]
    above = values[order[np.searchsorted(ends, np.ceil(ranks), "right")]]
    return below + (above - below) * (ranks % 1)


def subtract(a: Array, b: Array) -> Array:
    """Return a − b, keeping the last bits of long integers, such as nanoseconds since 1970."""
    if a.dtype.kind not in "iu" and b.dtype.kind not in "iu":
        return a - b
    a_low, b_low = (x & LAST_BITS if x.dtype.kind in "iu" else 0 for x in (a, b))
    return ((a - a_low) * 1.0 - (b - b_low) * 1.0) + (a_low * 1.0 - b_low * 1.0)


def center(x: Array, memory: Memory) -> Array:
    """Subtract the mean."""
    return subtract(x, np.array(memory.learn(_compute_mean, x)))


def scale(x: Array, memory: Memory, *, ddof: Setting = 1) -> Array:
    """Subtract the mean, and divide by the standard deviation."""
    centered = center(x, memory)
    deviation = partial(_compute_deviation, ddof=_check_count(ddof, "ddof", least=0))
    return centered / memory.learn(deviation, centered)


def expand_polynomial(x: Array, memory: Memory, degree: Setting = 1, raw: Setting = False) -> Array:
    """Return R's orthonormal polynomials of x, or with ``raw`` its plain powers."""
    degree = _check_count(degree, "poly's degree")
    if raw:
        return (x * 1.0) ** np.arange(1, degree + 1)
    if memory.is_learning and not _has_more_distinct(x[memory.present], degree):
        raise ValueError(
            f"poly() of degree {degree} needs {degree + 1} distinct values; lower the degree"
        )
    x = center(x, memory)
    ones = 0 * x + 1
    polynomials = [0 * x, ones / memory.learn(_compute_norm, ones)]
    length = 0.0
    for _ in range(degree):
        # The three-term recurrence: β[k+1] p[k+1] = (x − α[k]) p[k] − β[k] p[k−1].
        previous, current = polynomials[-2:]
        following = (x - memory.learn(_compute_sum, x * current**2)) * current - length * previous
        length = memory.learn(_compute_norm, following)
        polynomials.append(following / length)
    return np.hstack(polynomials[2:])


def _has_more_distinct(values: Array, count: int) -> bool:
    return len(np.unique(values[:_FIRST_ROWS])) > count or len(np.unique(values)) > count


def expand_spline(
    x: Array,
    memory: Memory,
    df: Setting | None = None,
    *,
    degree: Setting = 3,
    knots: Setting | None = None,
    boundary_knots: Setting | None = None,
) -> Array:
    """Return the B-splines of x but the first, as R does. Past the ends they are polynomials.

    The inner knots are given, or else there are ``df − degree`` of them, at quantiles of x.
    """
    from scipy.interpolate import BSpline

    degree = _check_count(degree, "bs's degree")
    if df is not None and knots is not None:
        raise ValueError("bs() takes df or knots, but not both; leave one out")
    if boundary_knots is not None and (knots is None or np.size(boundary_knots) != 2):
        raise ValueError("bs() takes Boundary.knots=c(low, high) only beside knots; give both")
    if knots is None:
        count = degree if df is None else _check_count(df, "bs's df", least=degree)
        shares = np.linspace(0, 1, count - degree + 2)
        breaks = memory.learn_last(partial(_compute_quantiles, shares=shares), x)
    else:
        if boundary_knots is None:
            ends = memory.learn_last(partial(_compute_quantiles, shares=np.array([0, 1])), x)
        else:
            ends = np.sort(boundary_knots)
        breaks = np.r_[ends[0], np.sort(np.ravel(knots)), ends[1]] * 1.0
    if np.isnan(breaks).any():
        return np.nan * x  # the caller names the row that lacks a value
    if memory.is_learning and not (breaks[0] < breaks[1] and breaks[-2] < breaks[-1]):
        raise ValueError(
            f"bs() needs its inner knots to lie strictly between the ends, {breaks[0]:g} and "
            f"{breaks[-1]:g}; lower df, or give knots that do"
        )
    coefficients = np.eye(len(breaks) + degree - 1)[:, 1:]
    return BSpline(np.pad(breaks, degree, "edge"), coefficients, degree)(x[:, 0] * 1.0)


def is_fixed(settings: Mapping[str, Setting]) -> bool:
    """Tell whether a transform with these settings has nothing to learn from the rows."""
    return bool(settings.get("raw")) or "boundary_knots" in settings


def _check_count(value: Setting, label: str, least: int = 1) -> int:
    is_whole = isinstance(value, float) and value.is_integer()
    return check_integer(int(np.asarray(value)) if is_whole else value, label, least, _MAX_DEGREE)


TRANSFORMS: dict[str, Callable[..., Array]] = {
    "center": center,
    "scale": scale,
    "standardize": partial(scale, ddof=0),
    "poly": expand_polynomial,
    "bs": expand_spline,
}
