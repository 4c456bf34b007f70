"""Set up and solve a filter's normal equations from recorded signals."""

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
_LEVINSON_TAPS = 128


class Recording(NamedTuple):
    """The input channels and the targets of a design, and how to cut them into rows."""

    inputs: list[LaggedSignal]
    targets: list[LaggedSignal]
    taps: int
    is_padded: bool  # with zeros, so that every sample is in every column
    has_intercept: bool

    @classmethod
    def from_signals(
        cls, x: Array, d: Array | None, taps: int, method: DesignMethod, intercept: bool
    ) -> Recording:
        """Prepare x's channels and the target d. If d is None, the channels are the targets."""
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

    def cut_windows(self, delays: range) -> tuple[list[LaggedSignal], list[LaggedSignal]]:
        """Cut the inputs and the targets to the rows that every one of these delays can use.

        Each input then has a column for each tap, and each target has one for each delay.
        """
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

    def compute_moments(self, delays: range) -> Moments:
        """Return moments with a target for each of these delays, on the rows that all can use."""
        inputs, targets = self.cut_windows(delays)
        channels = len(self.inputs)
        length = self.length if self.is_padded else None
        if length and channels == len(delays) == 1 and self.taps > _LEVINSON_TAPS:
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

    def solve(self, delay: int, ridge: float, warns: bool = True) -> Solution:
        """Solve for one delay, and refine the solution if the FFT's rounding has cost it digits."""
        delays = range(delay, delay + 1)
        moments = self.compute_moments(delays)
        if self.is_padded and self.is_prediction and not ridge:
            ridge = choose_stabilizing_ridge(moments)
        solution = solve_quietly(moments, check_options(ridge=ridge))
        if warns:
            warn_if_singular(solution)
        if ridge or self.is_padded or not has_lost_digits(moments):
            return solution
        return solve_quietly(polish_moments(moments, *self.cut_windows(delays), solution.theta))
