"""Equalisers for a known channel: linear, fractionally spaced, and with decision feedback."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import convolution_matrix

from .._data.checks import check_integer, check_nonnegative, check_positive, check_sequence
from .._driver import solve
from .._model.saving import storage
from .._model.solver import solve_quietly
from .._moments.derived import with_names
from .._moments.moments import Moments
from .._numerics.arrays import Array, abs_square, freeze
from .._numerics.limits import check_size
from .._numerics.threads import cached_property
from ._decisions import DecisionFeedback, SymbolStream
from ._filter import Filter
from ._names import name_lags
from ._stream import Stream

# Costs within this share of the least differ only by rounding, so the least delay wins.
_TIE = 1e-12
# Raising each error's power by this share keeps their covariance invertible even without noise.
_LIFT = 1e-14
# A constellation's power may differ from signal_var by this factor, about 1 dB. That allows for
# points that were typed to one digit, and changes the equaliser very little.
_POWER_MISMATCH = 1.25


def equalizer(
    channel: ArrayLike,
    noise_var: float,
    taps: int,
    delay: int | Literal["best"] = "best",
    *,
    signal_var: float = 1.0,
    oversampling: int = 1,
    feedback: int = 0,
) -> Equalizer:
    """The filter that best recovers white symbols s from x = channel ∗ s + white noise.

    Parameters
    ----------
    channel : array_like, shape (length,)
        The response to one symbol, at the rate of x.
    noise_var, signal_var : float
        E|noise|² in each sample, and E|s|², which is the mean power of the constellation.
    taps : int
        The number of taps of the forward filter, at the rate of x.
    delay : int or "best"
        The decision delay in symbols, from 0 to (taps + length − 2) // oversampling.
    oversampling : int
        Samples of x for each symbol: x[m] = Σₙ s[n] channel[m − oversampling · n] + noise.
    feedback : int
        The number of earlier symbols whose echo is subtracted. J* takes them to be right.

    Returns
    -------
    Equalizer
        Its ``mse_by_delay`` has J* for every delay.

    Examples
    --------
    >>> f = equalizer([0.4, 1, 0.4], noise_var=0.01, taps=11)
    >>> f.delay, round(f.mse, 3)
    (6, 0.04)
    >>> f = equalizer([1, 0.5], noise_var=0.25, taps=1, feedback=1)
    >>> f.taps, f.feedback_taps, round(f.mse, 9)
    (array([0.8]), array([0.4]), 0.2)
    """
    channel, taps = check_sequence(channel, "channel"), check_integer(taps, "taps")
    signal_var = check_positive(signal_var, "signal_var")
    noise_var = check_nonnegative(noise_var, "noise_var")
    oversampling = check_integer(oversampling, "oversampling")
    feedback = check_integer(feedback, "feedback", 0)
    width = 2 * (taps + feedback) + len(channel)
    check_size(width, "the equaliser and its channel have", "Use fewer taps.")
    # [x[m], x[m−1], …] = H [s[n], s[n−1], …] + noise, and each s[n − delay] is a target.
    mixing = convolution_matrix(channel, taps).T[:, ::oversampling]
    model = Moments.from_linear_model(mixing, signal_var, noise_var)
    linear = solve_quietly(model)
    costs = np.ravel(linear.mse)
    if feedback:
        costs = _compute_feedback_costs(linear.error_covariance, feedback)
    if isinstance(delay, str) and delay == "best":
        delay = int(np.argmax(costs <= costs.min() * (1 + _TIE)))
    delay = check_integer(delay, 'delay, unless it is "best",', 0, len(costs) - 1)

    earlier = range(delay + 1, delay + 1 + feedback)
    if feedback:  # the earlier symbols are further observations, without noise
        mixing = np.pad(mixing, [(0, feedback), (0, feedback)])
        mixing[taps:, earlier] = np.eye(feedback)
        noise = np.repeat([noise_var, 0], [taps, feedback])
        model = Moments.from_linear_model(mixing, signal_var, noise)
    names = name_lags("x", range(taps)) + name_lags("s", earlier)
    solution = solve(with_names(model.target(delay), names, name_lags("s", (delay,))))
    searched = dict(enumerate(costs.tolist())) | {delay: solution.mse}
    return Equalizer(
        solution, delay, _searched=searched, oversampling=oversampling, feedback=feedback
    )


def _compute_feedback_costs(errors: Array, feedback: int) -> Array:
    """Return J* for each delay with feedback, from the covariance of the errors without it.

    Once the earlier symbols are known, so are the errors of their linear estimates. Those errors
    predict a part of this symbol's error, which is then removed.
    """
    power = errors.diagonal().real
    lifted = errors + np.diag(np.where(power, _LIFT * power, 1))
    costs = power.copy()
    for delay in range(len(costs)):
        earlier = slice(delay + 1, delay + 1 + feedback)
        p = errors[earlier, delay]
        costs[delay] -= np.vdot(p, np.linalg.solve(lifted[earlier, earlier], p)).real
    return np.maximum(costs, 0)


@dataclass(frozen=True, eq=False, repr=False)
class Equalizer(Filter):
    """A `Filter` that gives one estimate for each symbol, less the echo of those before it.

    ŝ[n − delay] = Σₖ taps[k] x[oversampling · n − k] − Σᵢ feedback_taps[i] s[n − delay − 1 − i].

    Attributes
    ----------
    oversampling, feedback : int
        As given to `equalizer`.

    Examples
    --------
    >>> f = equalizer([1, 0.5], noise_var=0.25, taps=1, feedback=1)
    >>> x = np.convolve([1, -1, -1], [1, 0.5])[:3]
    >>> f.apply(x, constellation=[-1, 1]), f.detect(x, [-1, 1])
    (array([ 0.8, -0.8, -0.8]), array([ 1., -1., -1.]))
    """

    oversampling: int = 1
    feedback: int = 0

    @cached_property
    def taps(self) -> Array:
        """The forward filter, at the rate of x, shape (taps,)."""
        return self.solution.coef[: len(self.solution.coef) - self.feedback]

    @property
    def feedback_taps(self) -> Array:
        """The echo of each earlier symbol, the latest first, shape (feedback,)."""
        return freeze(-self.solution.coef[len(self.taps) :])

    def apply(
        self,
        x: ArrayLike,
        constellation: ArrayLike | None = None,
        *,
        symbols: ArrayLike | None = None,
    ) -> Array:
        """Equalise a whole record. Output n estimates s[n]: the delay is taken out.

        An equaliser with feedback needs a constellation, or the symbols, or both. The symbols
        before the record count as 0.

        Parameters
        ----------
        x : array_like, shape (samples,)
            Symbol n's response starts at sample oversampling · n.
        constellation : array_like, shape (points,), optional
            The values that a symbol can take, whose mean power must be the design's ``signal_var``.
            The point that `detect` chooses is fed back.
        symbols : array_like, shape (known,), optional
            The record's first symbols, or all of them. They are fed back in place of decisions.

        Returns
        -------
        ndarray, shape (⌈samples / oversampling⌉,)
            The estimates before any decision.
        """
        return self.stream(constellation, symbols=symbols).flush(x)

    def detect(
        self, x: ArrayLike, constellation: ArrayLike, *, symbols: ArrayLike | None = None
    ) -> Array:
        """Decide each symbol: return the point of the constellation nearest to its estimate.

        An MMSE estimate is shrunk by the factor 1 − J/E|s|², so it is first divided by that.
        The arguments and the shape are those of `apply`. Known symbols are returned as given.
        """
        return self.stream(constellation, symbols=symbols, decisions=True).flush(x)

    def stream(
        self,
        constellation: ArrayLike | None = None,
        *,
        symbols: ArrayLike | None = None,
        decisions: bool = False,
    ) -> Stream:
        """Return a `Stream` that works as `apply` does, or with ``decisions`` as `detect` does."""
        if decisions and constellation is None:
            raise ValueError("decisions need a constellation; give the values a symbol can take")
        if self.feedback and constellation is None and symbols is None:
            raise ValueError(
                "this equaliser feeds symbols back; give constellation= to decide them, "
                "or symbols= if they are known"
            )
        signal_var = float(self.solution.moments.sigma2)
        points = None if constellation is None else _check_constellation(constellation, signal_var)
        known = np.empty(0) if symbols is None else check_sequence(symbols, "symbols").copy()
        feedback = DecisionFeedback(self.feedback_taps, 1 - self.mse / signal_var, points, known)
        return SymbolStream(self.taps, self.delay, self.oversampling, feedback, decisions)

    def _to_record(self) -> storage.Record:
        return super()._to_record() | {"oversampling": self.oversampling, "feedback": self.feedback}

    @classmethod
    def from_record(cls, record: storage.Record) -> Self:
        """Restore the equaliser from a saved record."""
        loaded = super().from_record(record)
        return replace(loaded, oversampling=record["oversampling"], feedback=record["feedback"])

    def _describe_taps(self) -> str:
        spacing = f" at T/{self.oversampling}" if self.oversampling > 1 else ""
        feedback = f", {self.feedback} fed back" if self.feedback else ""
        return super()._describe_taps() + spacing + feedback


def _check_constellation(constellation: ArrayLike, signal_var: float) -> Array:
    """Return a copy of the points, and refuse them if the design assumed another power."""
    points = check_sequence(constellation, "constellation").copy()
    power = abs_square(points).mean()
    if not signal_var / _POWER_MISMATCH <= power <= signal_var * _POWER_MISMATCH:
        raise ValueError(
            f"the constellation has a mean power of {power:.6g}, but the equaliser was designed "
            f"for signal_var={signal_var:.6g}; design it with signal_var={power:.6g}, or scale the "
            "constellation to match. If some points are more frequent, list those more often"
        )
    return points
