"""Features added one at a time, each time the one that most lowers J."""

from __future__ import annotations

import numpy as np

from .._numerics.arrays import Array, abs_square, adjoint
from .._numerics.gram import ALL
from .._numerics.routes.choice import CachedEquations
from .._numerics.twofold import Matrix, Twofold, as_float64, as_twofold, ldexp, outer

# A residual below this share of its column's power keeps fewer than nine digits in float64.
_FAINT = 1e-7
# Falls in J that agree this closely are a tie, which the first column wins.
_TIE = 1e-9


class Stepwise:
    """An LDLᴴ elimination of the joint matrix, whose pivots are chosen to lower J.

    A tilde marks a column's residual on the features taken so far. The work is in float64 until a
    residual becomes too faint for that, and is then done again in twice the precision.

    Attributes
    ----------
    order : list of int
        The features in the order that they were taken.
    """

    def __init__(self, equations: CachedEquations) -> None:
        self._equations = equations
        self.order: list[int] = []
        self._start(is_precise=False)

    def _start(self, is_precise: bool) -> None:
        equations, self._is_precise = self._equations, is_precise
        joint = self._joint = equations.joint if is_precise else equations.joint.to_float64()
        self._power = self._convert(joint.diagonal())  # E|z̃|² of every column
        self._cross = self._convert(joint.block(equations.x, equations.y))  # E[x̃ ỹ*]
        self._is_varying = joint.power() > joint.scale.zero_threshold
        self._is_open = self._is_varying[equations.x].copy()  # the features that may still help
        self._rows = self._make_zeros(0, joint.size)  # of Lᴴ
        self._inverse = self._make_zeros(0, 0)  # of the columns of Lᴴ that have been taken
        self._pivots = self._make_zeros(0).real  # the diagonal of D
        self._taken = 0

    def extend(self, steps: int) -> None:
        """Go on until `order` has this many features."""
        while self._taken < steps:
            self._reserve(steps)
            if self._taken == len(self.order):
                self.order.append(self._choose_feature())
            self._take(self.order[self._taken])
            is_watched = self._is_varying.copy()
            is_watched[self.order[: self._taken]] = False
            if not self._is_precise and (as_float64(self._power)[is_watched] < _FAINT).any():
                self._start(is_precise=True)

    def compute_thetas(self) -> Array:
        """Return θ after each step, in the user's units: (steps, features in `order`, targets)."""
        k, y, exponent = self._taken, self._equations.y, self._joint.scale.exponent
        terms = as_float64(self._inverse)[:k, :k].T[..., None] * as_float64(self._rows)[:k, None, y]
        return ldexp(terms.cumsum(axis=0), exponent[y] - exponent[self.order, None])

    def _choose_feature(self) -> int:
        """Return the feature that most lowers J, unless the features taken already span it."""
        x, scale = self._equations.x, self._joint.scale
        power = as_float64(self._power)[x]
        self._is_open &= power > scale.zero_threshold[x]
        falls = self._compute_falls(np.where(self._is_open, power, np.inf))
        given, k = np.array(self.order, int), self._taken
        while self._is_open.any():
            falls[~self._is_open] = -1
            best = int(np.argmax(falls >= falls.max() * (1 - _TIE)))
            weights = as_float64(self._inverse[:k, :k] @ self._rows[:k, best : best + 1])
            if power[best] > scale.compute_rounding_floor(given, weights, np.array([best])):
                return best
            self._is_open[best] = False
        return int(np.setdiff1d(np.arange(len(power)), self.order)[0])  # the rest add nothing

    def _compute_falls(self, power: Array) -> Array:
        """Return the share by which each feature would lower the geometric mean of the targets' J.

        One target's J falls by |E[x̃ ỹ*]|² / E|x̃|². No target's units change the geometric mean.
        """
        y = self._equations.y
        cost = as_float64(self._power)[y]
        cost = np.where(cost > self._joint.scale.zero_threshold[y], cost, np.inf)
        shares = abs_square(as_float64(self._cross)) / power[:, None] / cost
        return -np.expm1(np.log1p(-np.minimum(shares, 1 - _TIE / 2)).mean(axis=1))

    def _take(self, column: int) -> None:
        """Eliminate a feature from all the other columns."""
        k, x, y = self._taken, self._equations.x, self._equations.y
        self._taken += 1
        if not self._is_open[column]:
            return
        own = slice(column, column + 1)
        explained = adjoint(self._rows[:k, own] * self._pivots[:k, None]) @ self._rows[:k]
        row = (self._convert(self._joint.block(own, ALL)) - explained)[0]  # E[x̃ z*] for every z
        pivot = row[own].real
        slopes = row / pivot
        self._inverse[:k, k : k + 1] = -(self._inverse[:k, :k] @ self._rows[:k, own])
        self._inverse[k, k] = 1.0
        self._rows[k], self._pivots[k : k + 1] = slopes, pivot
        self._power = self._power - (row.conj() * slopes).real
        self._cross = self._cross - outer(row[x].conj(), slopes[y].conj())
        self._is_open[column] = False

    def _reserve(self, steps: int) -> None:
        """Make room in the factors for this many steps."""
        k = self._taken
        if len(as_float64(self._pivots)) < steps:
            old = self._rows[:k], self._inverse[:k, :k], self._pivots[:k]
            self._rows = self._make_zeros(steps, self._joint.size)
            self._inverse = self._make_zeros(steps, steps)
            self._pivots = self._make_zeros(steps).real
            self._rows[:k], self._inverse[:k, :k], self._pivots[:k] = old

    def _convert(self, values: Matrix) -> Matrix:
        """Return values in the precision that the elimination is using."""
        return as_twofold(values) if self._is_precise else values

    def _make_zeros(self, *shape: int) -> Matrix:
        zeros = np.zeros(shape, as_float64(self._cross).dtype)
        return Twofold(zeros) if self._is_precise else zeros
