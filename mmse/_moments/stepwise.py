"""Features added one at a time, each time the one that most lowers J."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._numerics.arrays import Array, abs_square, adjoint
from .._numerics.gram import ALL
from .._numerics.routes.choice import CachedEquations
from .._numerics.twofold import Twofold, as_float64, as_twofold, ldexp, outer

# A remainder below this share of its column keeps fewer than nine digits in float64.
_FAINT = 1e-7
# Falls in J that agree this closely are a tie, which the first column wins.
_TIE = 1e-9


class Stepwise:
    """An LDLᴴ elimination of the joint matrix whose pivots are chosen for the targets' sake."""

    def __init__(self, equations: CachedEquations) -> None:
        self._equations, self.order = equations, list[int]()
        self._start(is_precise=False)

    def _start(self, is_precise: bool) -> None:
        equations, self._is_precise = self._equations, is_precise
        self._joint = equations.joint if is_precise else equations.joint.to_float64()
        self._held: Any = as_twofold if is_precise else np.asarray
        self._power = self._held(self._joint.diagonal())  # of each column's remainder
        self._cross = self._held(self._joint.block(equations.x, equations.y))  # of x's with y's
        self._is_open = (self._joint.power() > self._joint.scale.zero_threshold)[equations.x]
        self._is_live = self._joint.power() > self._joint.scale.zero_threshold
        self._rows = self._zeros(0, self._joint.size)  # of Lᴴ
        self._inverse = self._zeros(0, 0)  # of Lᴴ's own columns
        self._pivots = self._zeros(0).real
        self._taken = 0

    def extend(self, steps: int) -> None:
        """Go on until `order` has this many features."""
        while self._taken < steps:
            self._reserve(steps)
            if self._taken == len(self.order):
                self.order.append(self._best())
            self._take(self.order[self._taken])
            is_watched = self._is_live.copy()
            is_watched[self.order[: self._taken]] = False
            if not self._is_precise and (as_float64(self._power)[is_watched] < _FAINT).any():
                self._start(is_precise=True)

    def thetas(self) -> Array:
        """θ after each step, in the user's units: (steps, features in `order`, targets)."""
        k, y, exponent = self._taken, self._equations.y, self._joint.scale.exponent
        terms = as_float64(self._inverse)[:k, :k].T[..., None] * as_float64(self._rows)[:k, None, y]
        return ldexp(terms.cumsum(axis=0), exponent[y] - exponent[self.order, None])

    def _best(self) -> int:
        """The feature with the largest fall, |E[x̃ ỹ*]|² / E|x̃|², summed in the user's units."""
        x, y, scale = self._equations.x, self._equations.y, self._joint.scale
        power = as_float64(self._power)[x]
        units = scale.exponent[y] - scale.exponent[y].max()
        self._is_open &= power > scale.zero_threshold[x]
        falls = (
            abs_square(as_float64(self._cross))
            @ 4.0**units
            / np.where(self._is_open, power, np.inf)
        )
        while self._is_open.any():
            falls[~self._is_open] = -1
            best = int(np.argmax(falls >= falls.max() * (1 - _TIE)))
            weights = as_float64(self._weights(best))
            given = np.array(self.order, int)
            if power[best] > scale.floor(given, weights, np.array([best])):
                return best
            self._is_open[best] = False
        return int(np.setdiff1d(np.arange(len(power)), self.order)[0])  # the rest add nothing

    def _weights(self, column: int) -> Any:
        """Those of a column on the features taken, (taken, 1)."""
        k = self._taken
        return self._inverse[:k, :k] @ self._rows[:k, column : column + 1]

    def _take(self, column: int) -> None:
        k, x, y = self._taken, self._equations.x, self._equations.y
        self._taken += 1
        if not self._is_open[column]:
            return
        own = slice(column, column + 1)
        known = adjoint(self._rows[:k, own] * self._pivots[:k, None]) @ self._rows[:k]
        row = (self._held(self._joint.block(own, ALL)) - known)[0]  # E[x̃ z*] for every z
        pivot = row[own].real
        self._inverse[:k, k : k + 1] = -(self._inverse[:k, :k] @ self._rows[:k, own])
        self._inverse[k, k] = 1.0
        self._rows[k], self._pivots[k : k + 1] = (slopes := row / pivot), pivot
        self._power = self._power - (row.conj() * slopes).real
        self._cross = self._cross - outer(row[x].conj(), slopes[y].conj())
        self._is_open[column] = False

    def _reserve(self, steps: int) -> None:
        k = self._taken
        if len(as_float64(self._pivots)) < steps:
            old = self._rows[:k], self._inverse[:k, :k], self._pivots[:k]
            self._rows = self._zeros(steps, self._joint.size)
            self._inverse, self._pivots = self._zeros(steps, steps), self._zeros(steps).real
            self._rows[:k], self._inverse[:k, :k], self._pivots[:k] = old

    def _zeros(self, *shape: int) -> Any:
        zeros = np.zeros(shape, as_float64(self._cross).dtype)
        return Twofold(zeros) if self._is_precise else zeros
