"""The least θᵀΦθ − 2 θᵀp within bounds and under A θ = b, for many targets and members at once.

The method is block principal pivoting. Some weights are held at a bound, and the others are solved
for. Then every weight that has crossed a bound is held, and every held one that would lower J by
moving inward is freed. That takes a handful of rounds in float64, and θ is then refined.

Each row of the arrays here is one problem: one target of one member. Its unknowns are θ and then
Lagrange's multipliers μ, which have no bounds. They solve [[Φ, Aᵀ], [A, 0]] [θ, μ] = [p, b].
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..gram import ALL, Gram
from ..twofold import Matrix, Twofold, as_float64
from .held_systems import DenseSystem, LowRankSystem
from .lowrank import LowRankGram

# Exchanging many weights at once can cycle. After this many rounds that bring no fewer faults, one
# weight is exchanged at a time, which cannot cycle (Júdice and Pires's rule, with Murty's).
_PATIENCE = 3
# A search ends after this many rounds. Refinement makes this many exchanges, of so many steps each.
_MOST_ROUNDS, _MOST_EXCHANGES, _MOST_STEPS = 40, 4, 6
# Pivoting is quick on a well-conditioned Φ. So a search that fails is made again with each of these
# added to Φ's diagonal in turn, each time from where the last one ended.
_LIFTS = np.geomspace(1, 1e-13, 27).tolist()
# A slope of J, or a miss of a constraint, below this share of its terms may be their rounding.
_FLAT = 1e-14
# A weight is on a bound if it is nearer than this share of its equation's terms, and of θ.
_ON_BOUND = 2.0**-50
# Refinement ends at a step of this share of θ: for Φ in float64, and in twice the precision.
_CONVERGED, _CONVERGED_PRECISELY = 1e-9, 1e-12


class BoundedProblem(NamedTuple):
    """The equations in balanced units. All may have a leading axis of members, as Φ does."""

    phi: Gram
    p: Matrix  # (..., features, targets)
    a: Array  # (..., constraints, features)
    b: Array  # (..., constraints, targets)
    low: Array  # (..., features, targets)
    high: Array


def solve_by_pivoting(problem: BoundedProblem, smallest: float | Array) -> tuple[Matrix, Array]:
    """Return θ, and for each target whether it is confirmed as the minimum. If not, it is 0.

    ``smallest`` is Φ's least eigenvalue, which must be well above float64's rounding.
    """
    row_units = -np.frexp(np.abs(problem.a).max(axis=-1, keepdims=True))[1]
    problem = problem._replace(a=np.ldexp(problem.a, row_units), b=np.ldexp(problem.b, row_units))
    with np.errstate(all="ignore"):  # a problem that overflows is not confirmed
        pivoting = _Pivoting(problem)
        failed = pivoting.search(np.arange(len(pivoting.point)))
        if len(failed):
            lifts = [lift for lift in _LIFTS if lift > np.min(smallest)]
            pivoting.search_again(failed, [*lifts, 0.0])
        return pivoting.refine(float(np.min(smallest)))


class _Pivoting:
    """The state of the search: each problem's unknowns, and which of them are free."""

    def __init__(self, problem: BoundedProblem) -> None:
        phi, p, a, b, low, high = self._problem = problem
        self._system = (
            LowRankSystem(phi, a) if isinstance(phi, LowRankGram) else DenseSystem(phi, a)
        )
        self._features = phi.size
        self._right = _join(as_float64(p), b)
        self._low = _join(low, np.full(b.shape, -np.inf))
        self._high = _join(high, np.full(b.shape, np.inf))
        self._members = np.arange(len(self._right)) // b.shape[-1]
        self._is_free = self._low < self._high
        self.point = np.where(self._is_free, 0, self._low)

    def search(self, rows: Array, lift: float = 0.0) -> Array:
        """Pivot some problems in float64, and return those that have not settled."""
        fewest, patience = np.full(len(rows), np.inf), np.full(len(rows), _PATIENCE)
        for _ in range(_MOST_ROUNDS):
            members, is_free, right = self._members[rows], self._is_free[rows], self._right[rows]
            point = self.point[rows] * ~is_free
            residual = right - self._system.multiply(members, point)
            point += self._system.solve(members, is_free, residual * is_free, lift)
            self.point[rows] = point
            downhill = right - self._system.multiply(members, point) - lift * point
            is_fault = self._find_faults(rows, downhill, _FLAT)
            faults = np.count_nonzero(is_fault, axis=1)
            patience = np.where(faults < fewest, _PATIENCE, patience - 1)
            fewest = np.minimum(fewest, faults)
            is_stuck = patience < 0
            is_fault[is_stuck] &= is_fault[is_stuck].cumsum(axis=1) == 1
            is_open = faults > 0
            rows, fewest, patience = rows[is_open], fewest[is_open], patience[is_open]
            if not len(rows):
                break
            self._exchange(rows, is_fault[is_open])
        return rows

    def search_again(self, rows: Array, lifts: list[float]) -> None:
        """Search with each of these added to Φ's diagonal in turn."""
        if isinstance(self._system, DenseSystem):
            for lift in lifts:
                self.search(rows, lift)
            return
        for row in rows:
            low, high = self._low[row], self._high[row]
            self.point[row] = self._system.climb_dual(self._right[row], low, high, lifts)
            self._is_free[row] = (low < self.point[row]) & (self.point[row] < high)

    def _find_faults(self, rows: Array | slice, downhill: Array, tolerance: float) -> Array:
        """Tell which free weights are out of bounds, and which held ones are pulled inward."""
        point, low, high = self.point[rows], self._low[rows], self._high[rows]
        rounding = tolerance * self._system.measure_terms(self._members[rows], point)
        is_pulled = (downhill > rounding) & (point < high)
        is_pulled |= (downhill < -rounding) & (point > low)
        return (point < low) | (point > high) | (is_pulled & ~self._is_free[rows])

    def _exchange(self, rows: Array | slice, is_fault: Array) -> None:
        """Hold the faulty weights that were free, and free those that were held."""
        self._is_free[rows] ^= is_fault
        self.point[rows] = self.point[rows].clip(self._low[rows], self._high[rows])

    def refine(self, smallest: float) -> tuple[Matrix, Array]:
        """Return θ in the precision of Φ, and which targets meet the conditions for a minimum."""
        # A slope s that is overlooked could have moved θ by s / smallest.
        tolerance = _FLAT * min(smallest, 1) if self._problem.phi.is_precise else _FLAT
        for _ in range(_MOST_EXCHANGES):
            point, downhill, has_converged = self._solve_precisely()
            point = self._snap_to_bounds(point)
            self.point = as_float64(point).copy()
            is_fault = self._find_faults(ALL, downhill, tolerance)
            if not is_fault.any():
                break
            self._exchange(ALL, is_fault)
        theta = self._split(point)[0]
        is_confirmed = (has_converged & ~is_fault.any(axis=1)).reshape(
            *self._problem.b.shape[:-2], -1
        )
        is_confirmed &= self._meets_constraints(as_float64(theta))
        if not is_confirmed.all():
            theta[np.broadcast_to(~is_confirmed[..., None, :], self._problem.low.shape)] = 0.0
        return theta, is_confirmed

    def _solve_precisely(self) -> tuple[Matrix, Array, Array]:
        """Return the unknowns, the equations' residuals there, and which problems converged."""
        phi, p, a, b, _, _ = self._problem
        point = Twofold(self.point) if phi.is_precise else self.point
        tolerance = _CONVERGED_PRECISELY if phi.is_precise else _CONVERGED
        for _ in range(_MOST_STEPS):
            theta, multipliers = self._split(point)
            unexplained, missed = p - phi.times(ALL, ALL, theta), b
            if b.size:
                unexplained, missed = unexplained - a.mT @ multipliers, b - a @ theta
            residual = _join(as_float64(unexplained), as_float64(missed))
            step = self._system.solve(self._members, self._is_free, residual * self._is_free, 0.0)
            point = point + step
            has_converged = self._measure(step) <= tolerance * self._measure(as_float64(point))
            if has_converged.all():
                break
        return point, residual - self._system.multiply(self._members, step), has_converged

    def _snap_to_bounds(self, point: Matrix) -> Matrix:
        """Put the weights that miss a bound by mere rounding exactly on it."""
        rough = as_float64(point)
        wall = np.where(rough - self._low < self._high - rough, self._low, self._high)
        terms = self._system.measure_terms(self._members, rough)
        size = np.minimum(terms, self._measure(rough)[:, None])
        is_near = np.abs(rough - wall) <= _ON_BOUND * size
        snapped = np.where(is_near, wall, rough)
        return Twofold(snapped, point.low * ~is_near) if isinstance(point, Twofold) else snapped

    def _meets_constraints(self, theta: Array) -> Array:
        a, b = self._problem.a, self._problem.b
        return (np.abs(a @ theta - b) <= _FLAT * (np.abs(a) @ np.abs(theta))).all(axis=-2)

    def _measure(self, unknowns: Array) -> Array:
        """Return each problem's mean size of a weight."""
        return np.abs(unknowns[:, : self._features]) @ np.full(self._features, 1 / self._features)

    def _split(self, unknowns: Matrix) -> tuple[Matrix, Matrix]:
        """Undo `_join`: return θ and μ, each with the targets on its last axis."""
        if isinstance(unknowns, Twofold):
            high, low = self._split(unknowns.high), self._split(unknowns.low)
            return Twofold(high[0], low[0]), Twofold(high[1], low[1])
        *stack, _, targets = self._problem.b.shape
        columns = unknowns.reshape(*stack, targets, -1).mT
        return columns[..., : self._features, :], columns[..., self._features :, :]


def _join(of_theta: Array, of_multipliers: Array) -> Array:
    """Join two arrays of shape (..., unknowns, targets) into one with a row for each problem."""
    both = np.concatenate([of_theta.mT, of_multipliers.mT], axis=-1)
    return np.ascontiguousarray(both.reshape(-1, both.shape[-1]))
