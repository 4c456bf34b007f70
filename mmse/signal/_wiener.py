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
from .._numerics.arrays import Array, abs_square
from ._filter import Filter
from ._names import get_column_names
from ._recording import DesignMethod, Recording

# Costs within this share of σ² differ only by the FFT's rounding, so the delay nearest to 0 wins.
_TIE = 1e-13
# Below this share of the cross-spectrum's peak, its phase is only rounding error.
_FAINT = 1e-12
# Among n lags of noise, the largest power is about log n times the mean. A lag counts as an echo
# if its power is this many times that.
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
        The number of taps for each channel.
    delay : int, "best" or range
        A range is searched for the least J*. "best" first finds the lag, within half the record,
        at which x most resembles d. It then searches from ``taps`` before that lag to twice
        ``taps`` after it. Negative delays are searched if d comes later than x.
    method : {"exact", "correlation"}
        "exact" is least squares over the complete windows, so a noise-free system comes back
        exactly. "correlation" treats the signals as zero outside the record, which makes Φ
        Toeplitz. That biases the taps a little, but a very long filter then needs no Φ in memory.
    intercept : bool
        Whether to add a constant to the output.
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
    record = Recording.from_signals(x, d, taps, method, intercept)
    searched: dict[int, float] = {}
    if not isinstance(delay, Integral):
        delay, searched = _search_delays(record, _list_delays(record, delay), ridge)
    delay = check_integer(delay, "delay", -math.inf)
    return Filter(record.solve(delay, ridge), delay, x.shape[1:], searched, columns)


def _search_delays(record: Recording, delays: range, ridge: float) -> tuple[int, dict[int, float]]:
    """Return the best delay and the J* of each, from one solve that has them all as targets."""
    span = range(min(delays), max(delays) + 1)
    trial = solve_quietly(record.compute_moments(span), check_options(ridge=ridge))
    costs = np.ravel(trial.mse).tolist()
    searched = {k: costs[k - span[0]] for k in delays}
    tie = min(searched.values()) + _TIE * np.max(trial.moments.sigma2)
    return min((k for k, cost in searched.items() if cost <= tie), key=abs), searched


def _list_delays(record: Recording, delay: object) -> range:
    """Return the delays to search, for a range or for "best"."""
    if isinstance(delay, range) and delay:
        return delay
    if not (isinstance(delay, str) and delay == "best"):
        raise ValueError(
            f'delay must be a whole number, "best" or a range that is not empty, not {delay!r}'
        )
    record.cut_windows(range(1))  # refuses a short signal
    reach, taps = record.length // 2, record.taps
    echo = _find_echo(record, np.arange(-min(reach, record.length - taps), reach + 1))
    # Every delay that is searched takes a row from all the others, so they span at most half the
    # record, unless the taps or the echo need more.
    first = max(echo - taps, 0 if echo >= 0 else min(echo, taps - 1 - reach))
    stop = min(echo + 2 * taps, max(reach + 1 + min(first, 0), taps))
    return range(first, stop)


def _find_echo(record: Recording, lags: Array) -> int:
    """Return the lag k at which x[n] most resembles d[n − k], or 0 if none of them stands out."""
    target = record.targets[0].values
    size = fft.next_fast_len(2 * record.length)
    spectrum = fft.fft(target - target.mean(), size).conj()
    strength = np.zeros(len(lags))
    for signal in record.inputs:
        # The cross-spectrum's phase alone gives a sharp peak, whatever the signals' colour.
        cross = fft.fft(signal.values - signal.values.mean(), size) * spectrum
        magnitude = np.abs(cross)
        if peak := magnitude.max():
            strength += abs_square(fft.ifft(cross / (magnitude + _FAINT * peak))[lags])
    is_echo = strength.max() > _BEYOND_CHANCE * np.log(len(lags) + 1) * strength.mean()
    return int(lags[strength.argmax()]) if is_echo else 0
