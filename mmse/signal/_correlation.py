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

# Checking an autocorrelation takes time cubic in its lags, so only this many are checked in full.
_CHECKED_LAGS = 1024
# A power that was computed elsewhere may have an imaginary part of this many ulps.
IMAGINARY_ULPS = 1e3
# A lag of this many times the power is plainly wrong. The eigenvalues judge a smaller excess.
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
        0 filters, a positive delay smooths, and a negative one predicts.
    taps : int, optional
        The number of taps, by default the length of ``rdx``. It is needed if ``rdx`` is a function.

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
    row = _tabulate(rxx, "rxx", taps, 0)
    cross = _tabulate(rdx, "rdx", taps, delay)
    check_autocorrelation(row, "rxx")
    try:
        moments = Moments(toeplitz(row[:taps].conj(), row[:taps]), cross[:taps].conj(), power)
    except ValueError as error:
        raise ValueError(
            f"no signals have this rxx (phi), rdx (p) and power (sigma2): {error}"
        ) from None
    named = with_names(moments, name_lags("x", range(taps)), name_lags("d", (delay,)))
    return Filter(solve(named), delay)


def _tabulate(correlation: Correlation, label: str, taps: int, delay: int) -> Array:
    """Return a value for each tap at least, in the dtype given, which tells how it was rounded."""
    values = [correlation(k - delay) for k in range(taps)] if callable(correlation) else correlation
    if (count := len(check_sequence(values, label))) < taps:
        raise ValueError(f"{label} has {count} lags; give at least as many as the {taps} taps")
    return as_numeric(values, label).ravel()


def check_autocorrelation(
    values: ArrayLike, label: str, size: int | None = None, slack: float = 0
) -> Array:
    """Return the first ``size`` lags as an array, and refuse them if no signal can have them.

    For the check, the lags are continued with zeros to ``size``, and ``slack`` is added to lag 0.
    """
    r = check_sequence(values, label)[:size]
    row = np.pad(r, (0, max((size or 0) - len(r), 0)))[:_CHECKED_LAGS]
    power, eps = r[0].real, get_given_resolution(values, label)
    row[0] = power + slack
    try:
        is_complex = abs(r[0].imag) > IMAGINARY_ULPS * eps * power
        if is_complex or np.abs(r).max() > _ABOVE_POWER * power:
            raise ValueError("its first value is the power, and must be real and the largest")
        check_moments(toeplitz(row.conj(), row), eps, "its Toeplitz matrix")
    except ValueError as error:
        remedy = ""
        if len(row) > len(r):
            remedy = ". It counts as zero after its last lag, so give more lags or taper them"
        raise ValueError(f"{label} is not an autocorrelation: {error}{remedy}") from None
    return r
