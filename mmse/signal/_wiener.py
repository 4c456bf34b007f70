"""The Wiener filter for recorded signals, and the search for its delay."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from .._data.checks import as_numeric, check_integer, check_nonnegative
from .._data.options import check_options
from .._data.pairing import check_paired
from .._model.solver import solve_quietly
from .._numerics.arrays import abs_square
from ._filter import Filter
from ._names import get_column_names
from ._record import DesignMethod, Recording

# Costs within this share of σ² differ by the FFT's rounding alone, so the least delay wins.
_TIE = 1e-13
# Below this share of the cross-spectrum's peak, its phase is rounding.
_FAINT = 1e-12
# Among n lags of noise the largest power is about log n times the mean. An echo is this far above.
_BEYOND_CHANCE = 3


def wiener(
    x: ArrayLike,
    d: ArrayLike,
    taps: int,
    delay: int | Literal["best"] | range = 0,
    *,
    method: DesignMethod = "exact",
    intercept: bool = False,
    ridge: float = 0.0,
) -> Filter:
    """The FIR filter that best estimates d[n − delay] from x[n], …, x[n − taps + 1].

    Parameters
    ----------
    x : array_like, shape (samples,) or (samples, channels)
        A frame's columns must keep their names and order in later calls.
    d : array_like, shape (samples,)
    taps : int
        For each channel.
    delay : int, "best" or range
        A range is searched for the least J*. "best" searches delays of 0 and above, from ``taps``
        before the lag at which x best echoes d, within half the record, to twice ``taps`` after it.
    method : {"exact", "correlation"}
        "exact" is least squares over the complete windows, so a noise-free system comes back
        exactly. "correlation" is the Toeplitz design from biased estimates, as if the signals were
        zero outside the record. It has an edge bias, but needs no Φ for very long filters.
    intercept : bool
    ridge : float
        Added to Φ's diagonal.

    Returns
    -------
    Filter

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=100)
    >>> wiener(x, np.convolve(x, [1, -0.5])[:100], taps=2).taps
    array([ 1. , -0.5])
    """
    taps, ridge = check_integer(taps, "taps"), check_nonnegative(ridge, "ridge")
    check_paired(x=x, d=d)
    columns = get_column_names(x)
    x, d = as_numeric(x, "x"), as_numeric(d, "d")
    if x.ndim not in (1, 2) or not x.size or d.shape not in ((len(x),), (len(x), 1)):
        raise ValueError(
            f"x has shape {x.shape} and d has {d.shape}; give (samples,) or (samples, channels), "
            "and (samples,)"
        )
    record = Recording.of(x, d, taps, method, intercept)
    searched: dict[int, float] = {}
    if not isinstance(delay, Integral):
        delay, searched = _search(record, _candidates(record, delay), ridge)
    delay = check_integer(delay, "delay", -math.inf)
    return Filter(record.solution(delay, ridge), delay, x.shape[1:], searched, columns)


def _search(record: Recording, delays: range, ridge: float) -> tuple[int, dict[int, float]]:
    """The best delay and each one's J*, from one solve that has them all as its targets."""
    span = range(min(delays), max(delays) + 1)
    trial = solve_quietly(record.moments(span), check_options(ridge=ridge))
    costs = np.ravel(trial.mse).tolist()
    searched = {k: costs[k - span[0]] for k in delays}
    tie = min(searched.values()) + _TIE * np.max(trial.moments.sigma2)
    return min(k for k, cost in searched.items() if cost <= tie), searched


def _candidates(record: Recording, delay: object) -> range:
    """The delays to search."""
    if isinstance(delay, range) and delay:
        return delay
    if not (isinstance(delay, str) and delay == "best"):
        raise ValueError(
            f'delay must be a whole number, "best" or a range that is not empty, not {delay!r}'
        )
    record.windows(range(1))  # refuses a short signal
    reach, taps = record.length // 2, record.taps
    echo = _echo(record, reach)
    return range(max(echo - taps, 0), min(echo + 2 * taps, max(reach + 1, taps)))


def _echo(record: Recording, reach: int) -> int:
    """The lag, up to ``reach``, at which x best echoes d. It is 0 if none stands out."""
    target = record.targets[0].values
    size = fft.next_fast_len(2 * record.length)
    spectrum = fft.fft(target - target.mean(), size).conj()
    strength = np.zeros(reach + 1)
    for signal in record.inputs:
        # The cross-spectrum's phase alone gives a sharp peak, whatever the signals' colour.
        cross = fft.fft(signal.values - signal.values.mean(), size) * spectrum
        magnitude = np.abs(cross)
        if peak := magnitude.max():
            strength += abs_square(fft.ifft(cross / (magnitude + _FAINT * peak))[: reach + 1])
    is_echo = strength.max() > _BEYOND_CHANCE * np.log(reach + 2) * strength.mean()
    return int(strength.argmax()) if is_echo else 0
