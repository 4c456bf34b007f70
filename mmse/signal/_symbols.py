"""Running an equaliser: one output for each symbol, less the echo of the symbols before it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import check_sequence
from .._numerics.arrays import Array
from .._numerics.convolution import convolve
from ._decisions import decided
from ._stream import Stream


class Feedback(NamedTuple):
    """What is fed back: the ``known`` symbols, and after them the nearest ``points``."""

    taps: Array
    gain: float  # of a symbol in its own estimate
    points: Array | None
    known: Array

    @classmethod
    def of(
        cls, taps: Array, gain: float, constellation: ArrayLike | None, symbols: ArrayLike | None
    ) -> Feedback:
        """From the user's arguments."""
        if len(taps) and constellation is None and symbols is None:
            raise ValueError(
                "this equaliser feeds symbols back; give constellation= to decide them, "
                "or symbols= if they are known"
            )
        points = (
            None if constellation is None else check_sequence(constellation, "constellation").copy()
        )
        known = np.empty(0) if symbols is None else check_sequence(symbols, "symbols").copy()
        return cls(taps, gain, points, known)

    def extended(self, past: Array, forward: Array, start: int) -> Array:
        """``past``, and then a symbol for each forward output, of which the first is ``start``."""
        known = self.known[start : start + len(forward)]
        symbols = np.concatenate([past, known])
        rest = forward[len(known) :]
        if self.points is None:
            if len(rest):
                raise ValueError(
                    f"x holds {start + len(forward):,} symbols or more, but symbols has "
                    f"{len(self.known):,}; give constellation= to decide the rest, or cut x short"
                )
            return symbols
        gain = self.gain or 1.0  # it is 0 at a delay that sees nothing of its symbol
        decisions = decided(rest / gain, self.taps / gain, symbols[len(known) :], self.points)
        return np.concatenate([symbols, decisions])


class SymbolStream(Stream):
    """The stream of an equaliser. It gives estimates, or else decisions."""

    def __init__(
        self, taps: Array, delay: int, oversampling: int, loop: Feedback, decisions: bool
    ) -> None:
        self._oversampling, self._loop, self._gives_decisions = oversampling, loop, decisions
        super().__init__(taps, delay * oversampling, 0, np.zeros(1))

    def _restart(self) -> None:
        super()._restart()
        self._samples, self._past = 0, np.zeros(len(self._loop.taps))

    def _finished(self, outputs: Array) -> Array:
        step, echo = self._oversampling, self._loop.taps
        start = -(-self._samples // step)
        result = forward = outputs[start * step - self._samples :: step]
        if len(echo) or self._gives_decisions:
            symbols = self._loop.extended(self._past, forward, start)
            self._past = symbols[len(forward) :].copy()
            if self._gives_decisions:
                result = symbols[len(echo) :]
            else:
                result = forward - convolve(symbols[:-1], echo)
        self._samples += len(outputs)
        return np.ascontiguousarray(result)
