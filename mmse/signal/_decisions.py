"""Run an equaliser: decide each symbol, and subtract its echo from the estimates that follow."""

from __future__ import annotations

import math
from operator import mul
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._numerics.arrays import Array, abs_square
from .._numerics.convolution import convolve
from ._stream import Stream

# A plain loop decides fewer symbols than this sooner than NumPy's calls do.
_FEW_SYMBOLS = 500
# If corrections are still spreading after this many segments, the plain loop is quicker.
_MOST_SEGMENTS = 20


class DecisionFeedback(NamedTuple):
    """The source of the symbols that are fed back: first the known ones, and then decisions."""

    taps: Array
    gain: float  # the weight of a symbol in its own estimate
    constellation: Array | None
    known: Array

    def append_symbols(self, past: Array, forward: Array, start: int) -> Array:
        """Return ``past`` followed by a symbol for each output of the forward filter.

        The first of those outputs is for the record's symbol number ``start``.
        """
        known = self.known[start : start + len(forward)]
        symbols = np.concatenate([past, known])
        rest = forward[len(known) :]
        if self.constellation is None:
            if len(rest):
                raise ValueError(
                    f"x holds {start + len(forward):,} symbols or more, but symbols has "
                    f"{len(self.known):,}; give constellation= to decide the rest, or cut x short"
                )
            return symbols
        gain = self.gain or 1.0  # it is 0 at a delay that sees nothing of its symbol
        recent = symbols[len(known) :]
        decisions = _decide(rest / gain, self.taps / gain, recent, self.constellation)
        return np.concatenate([symbols, decisions])


class SymbolStream(Stream):
    """The stream of an equaliser, which gives one estimate or one decision for each symbol."""

    def __init__(
        self,
        taps: Array,
        delay: int,
        oversampling: int,
        feedback: DecisionFeedback,
        decisions: bool,
    ) -> None:
        self._oversampling = oversampling
        self._feedback = feedback
        self._gives_decisions = decisions
        super().__init__(taps, delay * oversampling, 0, np.zeros(1))

    def _restart(self) -> None:
        super()._restart()
        self._samples = 0
        self._past = np.zeros(len(self._feedback.taps))

    def _finish(self, outputs: Array) -> Array:
        step, echo = self._oversampling, self._feedback.taps
        start = -(-self._samples // step)  # the number of the next symbol
        result = forward = outputs[start * step - self._samples :: step]
        if len(echo) or self._gives_decisions:
            symbols = self._feedback.append_symbols(self._past, forward, start)
            self._past = symbols[len(forward) :].copy()
            if self._gives_decisions:
                result = symbols[len(echo) :]
            else:
                result = forward - convolve(symbols[:-1], echo)
        self._samples += len(outputs)
        return np.ascontiguousarray(result)


def _decide(forward: Array, feedback: Array, past: Array, points: Array) -> Array:
    """Return d[n], the point nearest to forward[n] − Σᵢ feedback[i] d[n − 1 − i].

    ``past`` holds the decisions before the first, oldest first, one for each tap of ``feedback``.
    """
    d = np.zeros(len(past) + len(forward), np.result_type(past, points))
    d[: len(past)] = past
    weights = feedback[::-1].copy()  # for the window d[n : n + len(past)]
    settled = 0
    if len(forward) >= _FEW_SYMBOLS:
        settled = _decide_in_segments(forward, weights, d, points)
    recent = d[settled : settled + len(past)]
    d[settled:] = _decide_in_turn(forward[settled:], weights, recent, points)
    return d[len(past) :]


def _decide_in_turn(forward: Array, weights: Array, past: Array, points: Array) -> list[complex]:
    """Return ``past`` followed by the decisions, made one at a time as they are defined."""
    d, taps, choices = past.tolist(), weights.tolist(), points.tolist()
    for n, value in enumerate(forward.tolist()):
        estimate = value - sum(map(mul, taps, d[n:]))
        distances = [abs(estimate - point) for point in choices]
        d.append(choices[distances.index(min(distances))])
    return d


def _decide_in_segments(forward: Array, weights: Array, d: Array, points: Array) -> int:
    """Fill ``d`` with the same decisions, many at a time, and return how many of them are final.

    The record is cut into segments, and a cursor in each decides one symbol at every step. A cursor
    starts from a past that may be wrong, so the one behind it runs on and corrects its decisions.
    That one stops when it has left a whole window unchanged, since nothing later would change.
    """
    count, memory = len(forward), len(weights)
    segment = math.isqrt(count) | 1  # an even stride would crowd a few lines of the cache
    windows, made = sliding_window_view(d, memory), d[memory:]
    # The nearest point c has the largest Re z c* − |c|²/2.
    axes = np.array([points.real, points.imag])
    half_power = abs_square(points) / 2
    at = np.arange(0, count, segment)
    until = at + segment
    for _ in range(_MOST_SEGMENTS * segment):
        estimates = (forward[at] - windows[at] @ weights).astype(complex, copy=False)
        scores = estimates.view(float).reshape(-1, 2) @ axes - half_power
        choices = points[scores.argmax(axis=1)]
        is_changed = choices != made[at]
        made[at] = choices
        at += 1
        np.maximum(until, at + memory, out=until, where=is_changed)
        goes_on = at < np.minimum(until, count)
        if not goes_on.all():
            at, until = at[goes_on], until[goes_on]
            if not len(at):
                return count
    return int(at[0])
