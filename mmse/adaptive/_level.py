"""Track the level of the input from its past alone, so that no default depends on units.

A filter that divides its step by ‖x‖² fits the noise with huge weights whenever the input pauses.
To prevent that it needs the ‖x‖² that the input usually has, which is its mean so far. But the
input so far may have been only the hiss before the signal, or a burst of interference. The test is
whether the weights explained d: they do so for the signal, and not for hiss or interference.
"""

from __future__ import annotations

import math
from operator import add
from typing import NamedTuple

import numpy as np

from .._numerics.arrays import Array, abs_square

# A rise is this growth of ‖x‖², about 9 dB. It is irrational, so whole numbers never tie with it.
_RISE = math.e**2
# An input that stays this far below its mean, 30 dB, is a pause or the signal after a burst.
_FALL = 1000
# The weights explain d if their errors have less than this share of its energy,
_UNEXPLAINED = 0.5
# over at least this many rows.
_FEWEST_ROWS = 32
# The latest |d|² is a mean over this many samples, enough that it seldom dips by chance.
_LATEST = 10
_AVERAGE = np.full(_LATEST, 1 / _LATEST)
# A smaller ‖x‖² has lost digits to underflow, and its reciprocal may overflow.
SILENCE = float(np.finfo(float).tiny)


class _EnergySums(NamedTuple):
    """Sums over the rows that are not silent."""

    rows: int = 0
    input: float = 0.0  # of ‖x‖²
    target: float = 0.0  # of |d|²
    # These weight |d|² and |e|² by ‖x‖², since d says nothing about the weights during a pause.
    weighted_target: float = 0.0
    weighted_error: float = 0.0

    def merge(self, other: _EnergySums) -> _EnergySums:
        """Return the sums over both sets of rows."""
        return _EnergySums._make(map(add, self, other))

    @property
    def mean(self) -> float:
        """The mean of ‖x‖²."""
        return self.input / max(self.rows, 1)

    @property
    def is_explained(self) -> bool:
        """Whether the weights explained d on these rows."""
        is_small = self.weighted_error < _UNEXPLAINED * self.weighted_target
        return is_small and self.rows >= _FEWEST_ROWS


class InputLevel(NamedTuple):
    """A summary of the input so far. It is reviewed at each rise, and each time its age doubles."""

    mark: float = 0.0  # ‖x‖² at the last rise
    age: int = 0  # rows since then
    review: int = _FEWEST_ROWS  # the age at the next review
    total: _EnergySums = _EnergySums()
    recent: _EnergySums = _EnergySums()  # since the last review
    known: float = math.inf  # the lowest mean ‖x‖² at which the weights have explained d
    latest: Array = np.zeros(_LATEST - 1)  # the last few values of |d|²

    @property
    def _threshold(self) -> float:
        """The ‖x‖² above which a row is a rise."""
        return max(_RISE * self.mark, SILENCE)

    def check_for_rise(self, power: float) -> tuple[InputLevel, bool]:
        """Return the state in which to take a row of this ‖x‖², and whether the past was hiss."""
        if power <= self._threshold:
            return self, False
        if self.total.is_explained:
            known = min(self.known, self.total.mean)
            return self._move_mark(power, self.total, known), False
        return self._move_mark(power, _EnergySums(), self.known), True

    def _move_mark(self, mark: float, total: _EnergySums, known: float) -> InputLevel:
        """Return a state of age 0 with a new mark."""
        return InputLevel(mark, total=total, known=known, latest=self.latest)

    def count_steady_rows(self, power: Array) -> int:
        """Count the steady rows, which come before the next rise or review."""
        rising = power[: self.review - self.age] > self._threshold
        return int(rising.argmax()) if rising.any() else len(rising)

    def compute_usual_power(self, power: Array, d: Array) -> Array:
        """Return the usual ‖x‖² as it is known at each of these rows, which must all be steady."""
        heard, target = power > SILENCE, abs_square(d)
        energy = self.total.input + power.cumsum()
        mean = energy / np.maximum(self.total.rows + heard.cumsum(), 1)
        # In a pause d keeps its noise, but after a burst it falls as far as x does. So the level is
        # capped by the ‖x‖² that would account for the latest |d|². While d has been zero, that is
        # NaN and is ignored.
        latest = np.correlate(np.concatenate([self.latest, target]), _AVERAGE)
        accounted = latest / (self.total.target + (target * heard).cumsum()) * energy
        return np.fmin(mean, _FALL * accounted)

    def add_rows(self, power: Array, d: Array, error: Array) -> InputLevel:
        """Return the state after these rows, which must all be steady."""
        heard, target = power > SILENCE, abs_square(d)
        weight = power / self._threshold
        new = _EnergySums(
            int(np.count_nonzero(heard)),
            power.sum(),
            float(target @ heard),
            float(target @ weight),
            float(abs_square(error) @ weight),
        )
        latest = np.concatenate([self.latest, target[-_LATEST:]])[1 - _LATEST :]
        age = self.age + len(d)
        total = self.total.merge(new)
        recent = self.recent.merge(new)
        level = InputLevel(self.mark, age, self.review, total, recent, self.known, latest)
        return level.forget_burst() if age == self.review else level

    def forget_burst(self) -> InputLevel:
        """Drop a much louder past if it did not explain d, or if the quiet input explains d too."""
        total, recent = self.total, self.recent
        has_fallen = 0 < recent.mean < total.mean / _FALL
        is_signal = recent.is_explained or recent.mean > self.known / _RISE
        if has_fallen and (is_signal or not total.is_explained):
            # The weights in the sums are relative to the mark.
            change = self.mark / recent.mean
            kept = recent._replace(
                weighted_target=recent.weighted_target * change,
                weighted_error=recent.weighted_error * change,
            )
            return self._move_mark(recent.mean, kept, self.known)
        return self._replace(review=2 * self.review, recent=_EnergySums())
