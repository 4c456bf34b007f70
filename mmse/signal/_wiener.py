"""FIR filters designed from recorded signals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import fft

from .._checks import finite, floating, frozen, nonnegative, numeric, resolution, whole
from .._moments import Layout, Moments
from .._samples import check_size
from .._scatter import Gram
from .._solution import Solution
from .._solver import solve, solved
from .._twofold import Array, Twofold, adjoint, ldexp, rounded, squared
from ._filter import Filter, Predictor
from ._lagged import Lagged, convolved, correlations, lagged_scatter
from ._toeplitz import Toeplitz, delayed, tap_names

Design = TypeVar("Design", bound=Filter)


def wiener(
    x: Any,
    d: Any,
    taps: int,
    delay: int | str | range = 0,
    *,
    method: str = "exact",
    intercept: bool = False,
    ridge: float = 0.0,
) -> Filter:
    """The FIR filter that best estimates d[n − delay] from x[n], …, x[n − taps + 1].

    Parameters
    ----------
    x : array_like, shape (samples,) or (samples, channels)
        Channels go by position, also in a frame.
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
    return _design(Filter, x, d, taps, delay, method, intercept, ridge)


def predictor(
    x: Any,
    order: int,
    horizon: int = 1,
    *,
    method: str = "exact",
    intercept: bool = True,
    ridge: float = 0.0,
) -> Predictor:
    """The filter that best estimates x[n + horizon] from x[n], …, x[n − order + 1].

    Parameters
    ----------
    x : array_like, shape (samples,)
    order, horizon : int
    method, intercept, ridge
        As for `wiener`. At a horizon of 1, "correlation" gives the Yule–Walker predictor, whose
        forecasts are always stable.

    Returns
    -------
    Predictor

    Examples
    --------
    >>> predictor([0, 1, 3, 7, 15], order=1).forecast([15]).round(9)
    array([31.])
    """
    if np.ndim(x) > 1 and np.shape(x)[1] > 1:
        raise ValueError(
            "x has several channels; predict one from all with wiener(x, x[:, 0], order, "
            "delay=-horizon)"
        )
    if not (x := numeric(x, "x").ravel()).size:
        raise ValueError("x has no samples; give a series longer than the order")
    return _design(
        Predictor, x, x, whole(order, "order"), -whole(horizon, "horizon"), method, intercept, ridge
    )


class _Record(NamedTuple):
    """The prepared signals, and how their windows are to be taken."""

    inputs: list[Lagged]
    target: Lagged
    padded: bool
    intercept: bool

    def windows(self, delays: range) -> list[Lagged]:
        """The stretch of each signal that the rows need, with the target's delays as columns."""
        length, taps = len(self.target.values), self.inputs[0].count
        newest, oldest = min(0, delays[0]), max(taps - 1, delays[-1])
        start, stop = (newest, length + oldest) if self.padded else (oldest, length + newest)
        if stop <= start or length < taps or max(-delays[0], delays[-1]) >= length:
            raise ValueError(
                f"x has {length:,} samples, shorter than the {oldest - newest + 1:,} that {taps:,} "
                "taps span at this delay; use fewer taps, less delay or a longer signal"
            )

        def cut(signal: Lagged, first: int, count: int) -> Lagged:
            low, high = start - first - count + 1, stop - first
            values = signal.values[max(low, 0) : high]
            if self.padded:
                values = np.pad(values, (max(-low, 0), max(high - length, 0)))
            return signal._replace(values=values, count=count)

        return [*(cut(s, 0, taps) for s in self.inputs), cut(self.target, delays[0], len(delays))]

    def moments(self, windows: list[Lagged], targets: Sequence[str]) -> Moments:
        """The moments of the windows."""
        taps, channels = self.inputs[0].count, len(self.inputs)
        check_size(
            taps * channels,
            "the filter has",
            'Use fewer taps, or method="correlation" on one channel.',
        )
        check_size(len(targets), "the search for a delay has", "Give a shorter range of delays.")
        has_means = self.intercept or any(s.shift for s in windows)
        rows = len(self.target.values if self.padded else windows[0].newest)
        scatter = lagged_scatter(windows, rows, has_means and not self.padded)
        layout = Layout(
            taps * channels,
            len(targets) == 1,
            tap_names(taps, channels),
            tuple(targets),
            self.intercept,
            has_means,
        )
        return Moments._of(scatter._replace(rows=None) if self.padded else scatter, layout)


def _design(
    kind: type[Design],
    x: Any,
    d: Any,
    taps: int,
    delay: Any,
    method: str,
    intercept: bool,
    ridge: float,
) -> Design:
    if method not in ("exact", "correlation"):
        raise ValueError(f'method must be "exact" or "correlation", not {method!r}')
    taps, ridge, padded = whole(taps, "taps"), nonnegative(ridge, "ridge"), method == "correlation"
    x, d = numeric(x, "x"), numeric(d, "d")
    if x.ndim not in (1, 2) or not x.size or d.shape not in ((len(x),), (len(x), 1)):
        raise ValueError(
            f"x has shape {x.shape} and d has {d.shape}; give (samples,) or (samples, channels), "
            "and (samples,)"
        )
    inputs = [_prepared(signal, "x", taps, intercept, padded) for signal in x.reshape(len(x), -1).T]
    record = _Record(
        inputs, _prepared(d.ravel(), "d", 1, intercept, padded), padded, bool(intercept)
    )

    searched = {}
    if not isinstance(delay, Integral):
        delays = _candidates(record, delay)
        span = range(min(delays), max(delays) + 1)
        trial = solved(record.moments(record.windows(span), [delayed("d", k) for k in span]), ridge)
        searched = {k: float(np.ravel(trial.mse)[k - span[0]]) for k in delays}
        tie = min(searched.values()) + 1e-13 * np.max(trial.moments.sigma2)
        delay = min(k for k, cost in searched.items() if cost <= tie)
    delay = whole(delay, "delay", -math.inf)
    windows = record.windows(range(delay, delay + 1))

    if padded and len(inputs) == 1 and taps > 128:
        system = _toeplitz(windows[0], windows[1], len(x), ridge, record.intercept)
        if found := system.levinson():
            coef, level = frozen(found[0].conj().reshape(taps, *x.shape[1:])), system.means[:1]
            offset = (system.means[1] - coef.sum() * level[0]).item()
            return kind(coef, delay, found[1], offset, level, system, searched)
    moments = record.moments(windows, [delayed("x" if kind is Predictor else "d", delay)])
    if (
        padded
        and kind is Predictor
        and not ridge
        and moments._basis.rank > 0
        and moments._basis.smallest < 1e-12 * taps
    ):
        # Stability rests on Φ being positive definite, which rounding has undone.
        ridge = 1e-12 * taps * float(moments.phi[0, 0].real)
    solution = solve(moments, ridge)
    if not ridge and not padded and _has_lost_digits(solution):
        solution = solved(_polished(record, windows, solution))
    return kind._of(solution, delay, x.shape[1:], searched)


def _prepared(signal: Array, label: str, count: int, intercept: bool, padded: bool) -> Lagged:
    """A signal as floats of a safe size, less its mean where that is wanted or would cancel."""
    values, exponent = floating(signal, label), 0
    with np.errstate(all="ignore"):
        power = np.einsum("i,i", values, values.conj()).real / len(values)
    if not 1e-100 < power < 1e100:
        exponent = math.frexp(np.abs(finite(values, label)).max())[1]
        values = ldexp(values, -exponent)
        power = squared(values).mean()
    mean = values[0] if values[0] == values[-1] and (values == values[0]).all() else values.mean()
    shift = mean if intercept or (not padded and abs(mean) ** 2 > power / 2) else 0.0
    return Lagged(
        values - shift if shift else values, count, shift, exponent, resolution(signal.dtype)
    )


def _candidates(record: _Record, delay: Any) -> range:
    if isinstance(delay, range) and delay:
        return delay
    if not (isinstance(delay, str) and delay == "best"):
        raise ValueError(
            f'delay must be a whole number, "best" or a range that is not empty, not {delay!r}'
        )
    target, taps = record.target.values, record.inputs[0].count
    record.windows(range(1))  # refuses a short signal
    reach, size = len(target) // 2, fft.next_fast_len(2 * len(target))
    # The cross-spectrum's phase alone gives a sharp peak, whatever the signals' colour.
    spectrum, strength = fft.fft(target - target.mean(), size).conj(), np.zeros(reach + 1)
    for signal in record.inputs:
        cross = fft.fft(signal.values - signal.values.mean(), size) * spectrum
        magnitude = np.abs(cross)
        strength += squared(
            fft.ifft(cross / (magnitude + 1e-12 * magnitude.max() + 1e-300))[: reach + 1]
        )
    # Among n lags of noise, the largest power is about log n times the mean.
    peak = int(strength.argmax()) * (strength.max() > 3 * np.log(reach + 2) * strength.mean())
    return range(max(peak - taps, 0), min(peak + 2 * taps, max(reach + 1, taps)))


def _toeplitz(x: Lagged, d: Lagged, length: int, ridge: float, centered: bool) -> Toeplitz:
    row, cross = correlations([x.newest, d.values], x.values) / length
    power = np.array([np.einsum("i,i", d.values, d.values.conj()).real / length])
    means = ldexp(np.array([x.shift, d.shift]), [x.exponent, d.exponent])
    p = ldexp(cross.conj(), x.exponent + d.exponent)
    return Toeplitz(
        ldexp(row, 2 * x.exponent), p, ldexp(power, 2 * d.exponent), means, ridge, centered
    )


def _has_lost_digits(solution: Solution) -> bool:
    """Whether the FFT's rounding leaves θ fewer than about 11 digits, or J fewer than 8."""
    exponent = solution.moments._gram.exponent
    length = squared(ldexp(solution.theta, exponent[:-1] - exponent[-1])).sum()
    return solution.moments._basis.smallest < 1e-5 or solution._cost[0] < 1e-7 * (1 + length)


def _polished(record: _Record, windows: list[Lagged], first: Solution) -> Moments:
    """The same moments, with p and σ² recomputed from the error of a first solution.

    With y = θᴴx + e, p = Φθ + E[x e*] and σ² = θᴴΦθ + 2 Re θᴴE[x e*] + E|e|². The FFT's rounding
    is then relative to e and not to y, and the next solve is a step of iterative refinement.
    """
    *inputs, target = windows
    scatter = first.moments._scatter
    matrix, noise, exponent = scatter.covariance
    error = target.values
    for signal, taps in zip(inputs, first.coef.reshape(len(inputs), -1), strict=True):
        error = error - convolved(signal.values, ldexp(taps, signal.exponent - target.exponent))
    rows, has_means = len(error), first.moments._layout.has_means
    error = ldexp(error, target.exponent - exponent[-1])
    level = error.mean() * has_means
    error -= level
    cross = np.concatenate([correlations([error], s.values)[0].conj() / rows for s in inputs])
    units = np.repeat([s.exponent for s in inputs], inputs[0].count) - exponent[:-1]
    cross = ldexp(cross, units)[:, None]
    theta = ldexp(first.theta, exponent[:-1] - exponent[-1])[:, None]

    joint = Twofold(rounded(matrix).copy())
    joint[:-1, -1:] = p = joint[:-1, :-1] @ theta + cross
    joint[-1:, :-1] = adjoint(p)
    joint[-1:, -1:] = (adjoint(theta) @ (p + cross)).real + squared(error).mean()
    shifts = ldexp(
        np.array([s.shift for s in windows]).repeat([s.count for s in windows]),
        np.append(units, target.exponent - exponent[-1]),
    )
    mean = scatter.mean + np.zeros(len(noise), theta.dtype)
    mean[-1:] = (adjoint(theta) @ (mean[:-1] - shifts[:-1])[:, None])[0] + shifts[-1] + level
    return Moments._of(
        scatter._replace(covariance=Gram(joint, noise, exponent), mean=mean), first.moments._layout
    )
