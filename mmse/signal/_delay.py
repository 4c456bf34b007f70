"""Search for the delay at which a Wiener filter has the least error."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import fft

from .._data.options import check_options
from .._model.solver import solve_quietly
from .._numerics.arrays import Array, abs_square
from ._recording import Recording

# Costs within this share of σ² differ only by the FFT's rounding, so the delay nearest to 0 wins.
_TIE = 1e-13
# Below this share of the cross-spectrum's peak, its phase is only rounding error.
_FAINT = 1e-12
# Among n lags of noise, the largest power is about log n times the mean. A lag counts as an echo
# if its power is this many times that.
_BEYOND_CHANCE = 3
# Two searches use different rows, so the second wins only if its J* / σ² is this many times lower.
_CLEARLY_BETTER = 2


class _DelaySearch(NamedTuple):
    """The result of comparing some delays."""

    best: int
    mse_by_delay: dict[int, float]
    unexplained: float  # J* / σ² at the best delay, and at least the FFT's rounding


def choose_delay(record: Recording, delay: object, ridge: float) -> tuple[int, dict[int, float]]:
    """Return the best delay and the J* of each that was compared, for a range or for "best"."""
    if isinstance(delay, range) and delay:
        search = _compare_delays(record, delay, ridge)
    elif isinstance(delay, str) and delay == "best":
        record.cut_windows(range(1))  # refuses a short signal
        by_phase, by_correlation = _find_echoes(record)
        search = _compare_delays(record, _list_delays(record, by_phase), ridge)
        if by_correlation and by_correlation not in search.mse_by_delay:
            second = _compare_delays(record, _list_delays(record, by_correlation), ridge)
            if _CLEARLY_BETTER * second.unexplained < search.unexplained:
                search = second
    else:
        raise ValueError(
            f'delay must be a whole number, "best" or a range that is not empty, not {delay!r}'
        )
    return search.best, search.mse_by_delay


def _compare_delays(record: Recording, delays: range, ridge: float) -> _DelaySearch:
    """Find J* for each delay, from one solve that has them all as its targets."""
    span = range(min(delays), max(delays) + 1)
    trial = solve_quietly(record.compute_moments(span), check_options(ridge=ridge))
    costs, powers = np.ravel(trial.mse).tolist(), np.ravel(trial.moments.sigma2)
    mse_by_delay = {k: costs[k - span[0]] for k in delays}
    tie = min(mse_by_delay.values()) + _TIE * powers.max()
    best = min((k for k, cost in mse_by_delay.items() if cost <= tie), key=abs)
    power = float(powers[best - span[0]])
    unexplained = mse_by_delay[best] / power if power else 1.0
    return _DelaySearch(best, mse_by_delay, max(unexplained, _TIE))


def _list_delays(record: Recording, echo: int) -> range:
    """Return the delays to compare around the lag of an echo."""
    half, taps = record.length // 2, record.taps
    # Every delay takes a row from all the others, so together they span at most half the record,
    # unless the taps or the echo need more.
    first = max(echo - taps, 0 if echo >= 0 else min(echo, taps - 1 - half))
    stop = min(echo + 2 * taps, max(half + 1 + min(first, 0), taps))
    return range(first, stop)


def _find_echoes(record: Recording) -> tuple[int, int]:
    """Return two estimates of the lag k at which x[n] most resembles d[n − k].

    The first uses only the phase of the cross-spectrum. Its peak is sharp whatever the signals'
    colour, but it is lost if most of the band is empty. The second is the peak of the plain
    cross-correlation, which is found there, but which a loud tone or a trend can hide.
    """
    half = record.length // 2
    lags = np.arange(-min(half, record.length - record.taps), half + 1)
    target = record.targets[0].values
    size = fft.next_fast_len(2 * record.length)
    spectrum = fft.fft(target - target.mean(), size).conj()
    by_phase, by_correlation = np.zeros((2, len(lags)))
    for signal in record.inputs:
        cross = fft.fft(signal.values - signal.values.mean(), size) * spectrum
        magnitude = np.abs(cross)
        if peak := magnitude.max():
            by_phase += abs_square(fft.ifft(cross / (magnitude + _FAINT * peak))[lags])
            correlation = abs_square(fft.ifft(cross / peak)[lags])
            by_correlation += correlation / (correlation.sum() or 1)
    return _locate_peak(by_phase, lags), _locate_peak(by_correlation, lags)


def _locate_peak(strength: Array, lags: Array) -> int:
    """Return the lag of the greatest strength, or 0 if it is no greater than chance would give."""
    is_echo = strength.max() > _BEYOND_CHANCE * np.log(len(lags) + 1) * strength.mean()
    return int(lags[strength.argmax()]) if is_echo else 0
