"""The Wiener filter for known correlations, and the check of an autocorrelation."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import toeplitz

from .._data.checks import as_numeric, check_integer, check_nonnegative, check_sequence
from .._driver import solve
from .._moments.derived import with_names
from .._moments.known.statistics import check_moments, get_given_resolution
from .._moments.moments import Moments
from .._numerics.arrays import Array
from .._numerics.limits import check_size
from ._filter import Filter
from ._names import name_lags

Correlation: TypeAlias = ArrayLike | Callable[[int], complex]

# The check is cubic in the lags, and takes milliseconds up to this many.
_CHECKED_LAGS = 1024
# A power computed elsewhere may have this many ulps of imaginary part.
_IMAGINARY_ULPS = 1e3
# A lag this far above the power is plainly wrong. Smaller excesses are left to the eigenvalues.
_ABOVE_POWER = 1.001


def from_correlation(
    rxx: Correlation,
    rdx: Correlation,
    power: float | None = None,
    delay: int = 0,
    *,
    taps: int | None = None,
) -> Filter:
    """The Wiener filter that estimates d[n − delay], for known correlations.

    Parameters
    ----------
    rxx : callable, or array_like of shape (taps,) or longer
        E[x[n] x*[n − k]], as a function of the lag k or for k = 0, 1, ….
    rdx : callable, or array_like of shape (taps,)
        A function gives E[d[n] x*[n − k]] at any lag k, negative ones too, and is shifted by
        ``delay`` here. An array is shifted already: rdx[k] = E[d[n − delay] x*[n − k]].
    power : float, optional
        E|d|². The taps do not need it, but without it J is undefined.
    delay : int
    taps : int, optional
        Needed if ``rdx`` is a function. By default the length of the array.

    Returns
    -------
    Filter

    Examples
    --------
    >>> 42 * from_correlation(rxx=[2, 0.8], rdx=[1, 0.8], power=1).taps
    array([17., 10.])
    >>> r = lambda k: 0.8 ** abs(k)
    >>> round(from_correlation(lambda k: r(k) + (k == 0), r, 1, delay=24, taps=49).mse, 9)
    0.3
    """
    power = None if power is None else check_nonnegative(power, "power")
    delay = check_integer(delay, "delay", -math.inf)
    if taps is None:
        if callable(rdx):
            raise ValueError("rdx is a function, which has no length; give taps=")
        taps = len(check_sequence(rdx, "rdx"))
    taps = check_integer(taps, "taps")
    check_size(taps, "the filter has", "Use fewer taps.")
    row = _tabulated(rxx, "rxx", taps, 0)
    cross = _tabulated(rdx, "rdx", taps, delay)
    autocorrelation(row, "rxx")
    try:
        moments = Moments(toeplitz(row[:taps].conj(), row[:taps]), cross[:taps].conj(), power)
    except ValueError as error:
        raise ValueError(
            f"no signals have this rxx (phi), rdx (p) and power (sigma2): {error}"
        ) from None
    named = with_names(moments, name_lags("x", range(taps)), name_lags("d", (delay,)))
    return Filter(solve(named), delay)


def _tabulated(correlation: Correlation, label: str, taps: int, delay: int) -> Array:
    """At least a value for each tap. They keep their dtype, which tells how they were rounded."""
    values = [correlation(k - delay) for k in range(taps)] if callable(correlation) else correlation
    if (count := len(check_sequence(values, label))) < taps:
        raise ValueError(f"{label} has {count} lags; give at least as many as the {taps} taps")
    return as_numeric(values, label).ravel()


def autocorrelation(
    values: ArrayLike, label: str, size: int | None = None, slack: float = 0
) -> Array:
    """Check a sequence, padded with zeros to ``size``, with ``slack`` added to its power."""
    r = check_sequence(values, label)[:size]
    row = np.pad(r, (0, max((size or 0) - len(r), 0)))[:_CHECKED_LAGS]
    power, eps = r[0].real, get_given_resolution(values, label)
    row[0] = power + slack
    try:
        if abs(r[0].imag) > _IMAGINARY_ULPS * eps * power or np.abs(r).max() > _ABOVE_POWER * power:
            raise ValueError("its first value is the power, and must be real and the largest")
        check_moments(toeplitz(row.conj(), row), eps, "its Toeplitz matrix")
    except ValueError as error:
        remedy = ". If it was cut short, give more lags or taper them" if len(row) > len(r) else ""
        raise ValueError(f"{label} is not an autocorrelation: {error}{remedy}") from None
    return r
