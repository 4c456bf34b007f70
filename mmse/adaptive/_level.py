"""How loud the input is, judged from the past alone, so that no setting depends on units.

In a pause, a filter that scales its steps by the input fits the noise with huge weights. So it
needs the level that the input *usually* has, which is its mean. But what has been heard so far may
have been only the hiss before the signal, or a burst. Whether the weights explained d tells which.
"""

from __future__ import annotations

import math
from operator import add
from typing import NamedTuple

import numpy as np

from .._numerics.arrays import Array, abs_square

# A rise is this growth of ‖x‖², about 9 dB. It is irrational, so whole numbers never tie with it.
_RISE = math.e**2
# An input that stays 30 dB below its mean is either a pause, or the signal after a burst.
_FALL = 1000
# Weights have proved themselves once they leave this share of d's energy, over this many rows.
_UNEXPLAINED = 0.5
_FEWEST_ROWS = 32
# The latest |d|² is a mean over this many samples, enough that it seldom dips by chance.
_LATEST = 10
_AVERAGE = np.full(_LATEST, 1 / _LATEST)
# A smaller ‖x‖² has lost digits to underflow, and its reciprocal may overflow.
SILENCE = float(np.finfo(float).tiny)


class _Sums(NamedTuple):
    """Sums over the rows that are not silent."""

    rows: int = 0
    input: float = 0.0  # of ‖x‖²
    target: float = 0.0  # of |d|²
    # Of |d|² and |e|², weighted by ‖x‖², since what d does in a pause says nothing of the weights.
    offered: float = 0.0
    missed: float = 0.0

    def plus(self, other: _Sums) -> _Sums:
        return _Sums._make(map(add, self, other))

    @property
    def mean(self) -> float:
        return self.input / max(self.rows, 1)

    @property
    def is_proven(self) -> bool:
        return self.rows >= _FEWEST_ROWS and self.missed < _UNEXPLAINED * self.offered


class Level(NamedTuple):
    """What has been heard. It is reviewed at each rise, and whenever the time since has doubled."""

    mark: float = 0.0  # ‖x‖² at the last rise
    age: int = 0  # rows since then
    review: int = _FEWEST_ROWS  # the age at the next review
    total: _Sums = _Sums()
    recent: _Sums = _Sums()  # since the last review
    known: float = math.inf  # the lowest mean ‖x‖² at which the weights have proved themselves
    latest: Array = np.zeros(_LATEST - 1)  # values of |d|²

    @property
    def _threshold(self) -> float:
        return max(_RISE * self.mark, SILENCE)

    def meeting(self, power: float) -> tuple[Level, bool]:
        """The state before a row of this ‖x‖², and whether all before it is to count as hiss."""
        if power <= self._threshold:
            return self, False
        if self.total.is_proven:
            return self._restarted(power, self.total, min(self.known, self.total.mean)), False
        return self._restarted(power, _Sums(), self.known), True

    def _restarted(self, mark: float, total: _Sums, known: float) -> Level:
        return Level(mark, total=total, known=known, latest=self.latest)

    def steady_rows(self, power: Array) -> int:
        """How many of these rows come before the next rise or review."""
        rising = power[: self.review - self.age] > self._threshold
        return int(rising.argmax()) if rising.any() else len(rising)

    def usual(self, power: Array, d: Array) -> Array:
        """The usual ‖x‖² as known at each of some steady rows."""
        heard, target = power > SILENCE, abs_square(d)
        energy = self.total.input + power.cumsum()
        mean = energy / np.maximum(self.total.rows + heard.cumsum(), 1)
        # In a pause d keeps its noise, but after a burst it falls as far as x. So the level is kept
        # near the ‖x‖² that accounts for the latest |d|², which is NaN while d has been zero.
        latest = np.correlate(np.concatenate([self.latest, target]), _AVERAGE)
        accounted = latest / (self.total.target + (target * heard).cumsum()) * energy
        return np.fmin(mean, _FALL * accounted)

    def after(self, power: Array, d: Array, error: Array) -> Level:
        """The state once some steady rows have passed."""
        heard, target = power > SILENCE, abs_square(d)
        weight = power / self._threshold
        new = _Sums(
            int(np.count_nonzero(heard)),
            power.sum(),
            float(target @ heard),
            float(target @ weight),
            float(abs_square(error) @ weight),
        )
        latest = np.concatenate([self.latest, target[-_LATEST:]])[1 - _LATEST :]
        age = self.age + len(d)
        total = self.total.plus(new)
        recent = self.recent.plus(new)
        level = Level(self.mark, age, self.review, total, recent, self.known, latest)
        return level.reviewed() if age == self.review else level

    def reviewed(self) -> Level:
        """Forget a louder past if it taught nothing, or if the quiet input can explain d too."""
        total, recent = self.total, self.recent
        has_fallen = 0 < recent.mean < total.mean / _FALL
        is_signal = recent.is_proven or recent.mean > self.known / _RISE
        if has_fallen and (is_signal or not total.is_proven):
            # The weights in the sums are relative to the mark.
            change = self.mark / recent.mean
            kept = recent._replace(offered=recent.offered * change, missed=recent.missed * change)
            return self._restarted(recent.mean, kept, self.known)
        return self._replace(review=2 * self.review, recent=_Sums())
