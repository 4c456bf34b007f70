"""Recorded signals: the windows of them that a design uses, their moments, and the solution."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from .._data.checks import check_choice
from .._data.options import check_options
from .._model.solution import Solution
from .._model.solver import solve_quietly, warn_if_singular
from .._moments.lagged import LaggedSignal, summarize_lags, summarize_toeplitz
from .._moments.moments import Moments, make_moments
from .._moments.polish import choose_stabilizing_ridge, has_lost_digits, polish_moments
from .._numerics.arrays import Array
from .._numerics.limits import check_size
from ._names import make_tap_schema, name_lags

DesignMethod: TypeAlias = Literal["exact", "correlation"]

# Past this many taps Levinson's recursion is quicker than forming Φ.
_LEVINSON = 128


class Recording(NamedTuple):
    """The prepared signals, and how their windows are to be taken."""

    inputs: list[LaggedSignal]
    targets: list[LaggedSignal]
    taps: int
    is_padded: bool  # with zeros, so that every sample is in every column
    has_intercept: bool

    @classmethod
    def of(
        cls, x: Array, d: Array | None, taps: int, method: DesignMethod, intercept: bool
    ) -> Recording:
        """The record of x's channels and of d. Without d, the channels are the targets too."""
        check_choice(method, "method", ("exact", "correlation"))
        padded = method == "correlation"
        inputs = [
            LaggedSignal.from_array(each, "x", intercept, padded)
            for each in x.reshape(len(x), -1).T
        ]
        targets = (
            inputs if d is None else [LaggedSignal.from_array(d.ravel(), "d", intercept, padded)]
        )
        return cls(inputs, targets, taps, padded, bool(intercept))

    @property
    def length(self) -> int:
        """The number of samples."""
        return len(self.inputs[0].values)

    @property
    def is_prediction(self) -> bool:
        """Whether x is its own target."""
        return self.targets is self.inputs

    def windows(self, delays: range) -> tuple[list[LaggedSignal], list[LaggedSignal]]:
        """The stretches of the inputs and of the targets, whose columns are these delays."""
        length, taps = self.length, self.taps
        newest = min(0, delays[0])
        oldest = max(taps - 1, delays[-1])
        start, stop = (newest, length + oldest) if self.is_padded else (oldest, length + newest)
        if stop <= start or length < taps or max(-delays[0], delays[-1]) >= length:
            raise ValueError(
                f"x has {length:,} samples, shorter than the {oldest - newest + 1:,} that {taps:,} "
                "taps span at this delay; use fewer taps, less delay or a longer signal"
            )

        def cut(signal: LaggedSignal, lags: range) -> LaggedSignal:
            low = start - lags[-1]
            high = stop - lags[0]
            values = signal.values[max(low, 0) : high]
            if self.is_padded:
                values = np.pad(values, (max(-low, 0), max(high - length, 0)))
            return signal._replace(values=values, lags=len(lags))

        return [cut(s, range(taps)) for s in self.inputs], [cut(s, delays) for s in self.targets]

    def moments(self, delays: range) -> Moments:
        """The moments for the targets at each of these delays, on the rows that all can use."""
        inputs, targets = self.windows(delays)
        channels = len(self.inputs)
        length = self.length if self.is_padded else None
        if length and channels == len(delays) == 1 and self.taps > _LEVINSON:
            summary = summarize_toeplitz(inputs[0], targets[0], self.has_intercept, length)
        else:
            remedy = 'Use fewer taps, or method="correlation" on one channel.'
            check_size(self.taps * channels, "the filter has", remedy)
            check_size(len(delays), "the search for a delay has", "Give fewer delays.")
            summary = summarize_lags(inputs, targets, self.has_intercept, length)
        names = name_lags("x" if self.is_prediction else "d", delays, len(targets))
        return make_moments(
            summary, make_tap_schema(self.taps, channels, names), self.has_intercept
        )

    def solution(self, delay: int, ridge: float, warns: bool = True) -> Solution:
        """The solution for one delay, mended where the FFT's rounding would show."""
        delays = range(delay, delay + 1)
        moments = self.moments(delays)
        if self.is_padded and self.is_prediction and not ridge:
            ridge = choose_stabilizing_ridge(moments)
        solution = solve_quietly(moments, check_options(ridge=ridge))
        if warns:
            warn_if_singular(solution)
        if ridge or self.is_padded or not has_lost_digits(moments):
            return solution
        return solve_quietly(polish_moments(moments, *self.windows(delays), solution.theta))
