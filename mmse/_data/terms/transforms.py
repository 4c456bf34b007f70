"""A formula's functions that learn from the rows, and replay what they learnt on new ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from ..._numerics.arrays import Array
from ..checks import LAST_BITS, check_integer

# More columns than a curve in one variable has use for.
_MAX_DEGREE = 100


class Memory:
    """Numbers in the order that they are asked for: those ``known``, or else learnt now."""

    def __init__(self, known: Iterable[float] | None, present: Array | slice) -> None:
        self.learnt: list[float] = []
        self._known = None if known is None else iter(known)
        self.present = present

    def __call__(self, statistic: Callable[[Array], Any], values: Array) -> float:
        """The statistic of the rows that were fitted."""
        if self._known is not None:
            return next(self._known)
        self.learnt.append(float(statistic(values[self.present])))
        return self.learnt[-1]


def difference(a: Any, b: Any) -> Any:
    """Return a − b, which keeps the last bits of long integers, such as nanoseconds since 1970."""
    if a.dtype.kind not in "iu" and b.dtype.kind not in "iu":
        return a - b
    a_low, b_low = (v & LAST_BITS if v.dtype.kind in "iu" else 0 for v in (a, b))
    return ((a - a_low) * 1.0 - (b - b_low) * 1.0) + (a_low * 1.0 - b_low * 1.0)


def center(x: Array, memory: Memory) -> Array:
    """Less the mean."""
    return difference(x, np.float64(memory(np.mean, x)))


def scale(x: Array, memory: Memory, *, ddof: float = 1) -> Array:
    """Less the mean, over the deviation."""
    centered = center(x, memory)
    return centered / memory(partial(np.std, ddof=ddof), centered)


def poly(x: Array, memory: Memory, degree: float = 1, raw: float = False) -> Array:
    """Orthonormal polynomials as R has them, by their three-term recurrence, or plain powers."""
    powers = np.arange(1, _count(degree, "poly's degree") + 1)
    if raw:
        return (x * 1.0) ** powers
    x = center(x, memory)
    found = [0 * x, 0 * x + 1]
    found[1] /= memory(np.linalg.norm, found[1])
    length = 0.0
    for _ in powers:
        new = (x - memory(np.sum, x * found[-1] ** 2)) * found[-1] - length * found[-2]
        length = memory(np.linalg.norm, new)
        found.append(new / length)
    return np.hstack(found[2:])


def bs(x: Array, memory: Memory, df: float = 3, *, degree: float = 3) -> Array:
    """B-splines with knots at quantiles, less the first. Past the ends they are polynomials."""
    from scipy.interpolate import BSpline

    order = _count(degree, "bs's degree")
    count = _count(df, "bs's df", least=order)
    shares = np.linspace(0, 1, count - order + 2)
    knots = np.pad([memory(partial(np.quantile, q=q), x) for q in shares], order, "edge")
    return BSpline(knots, np.eye(count + 1)[:, 1:], order)(x[:, 0] * 1.0)


def _count(value: float, label: str, least: int = 1) -> int:
    return check_integer(int(value) if value == value // 1 else value, label, least, _MAX_DEGREE)


LEARNING: dict[str, Callable[..., Array]] = {
    "center": center,
    "scale": scale,
    "standardize": partial(scale, ddof=0),
    "poly": poly,
    "bs": bs,
}
