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
from ..threads import choose_block_length
from ..twofold import Matrix, Twofold, as_float64
from .lowrank import LowRankGram

# Exchanging many weights at once can cycle. After this many rounds that bring no fewer faults, one
# weight is exchanged at a time, which cannot cycle (Júdice and Pires's rule, with Murty's).
_PATIENCE = 3
# A search ends after this many rounds. Refinement makes this many exchanges, of so many steps each.
_MOST_ROUNDS, _MOST_EXCHANGES, _MOST_STEPS = 40, 4, 6
# Pivoting is quick on a well-conditioned Φ. So a search that fails is made again with each of these
# added to Φ's diagonal in turn, each time from where the last one ended.
_LIFTS = (*np.geomspace(1, 1e-9, 19), 0.0)
# The constraints are this soft until refinement, so that no choice of held weights is singular.
_SOFTNESS = 1e-10
# A slope of J, or a miss of a constraint, below this share of its terms may be their rounding.
_FLAT = 1e-14
# A weight is on a bound if it is nearer to it than this share of the largest weight.
_ON_BOUND = 2.0**-50
# Refinement ends at a step of this share of θ: for Φ in float64, and in twice the precision.
_CONVERGED, _CONVERGED_PRECISELY = 1e-9, 1e-12
# Up to this many unknowns, problems often hold the same weights, and so can share an inverse.
_FEW_UNKNOWNS = 24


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
            for lift in _LIFTS:
                if not 0 < lift < np.min(smallest):
                    pivoting.search(failed, lift)
        return pivoting.refine(float(np.min(smallest)))


class _DenseSystem:
    """The matrix of the unknowns [θ, μ], for each member."""

    def __init__(self, phi: Gram, a: Array) -> None:
        features, size = phi.size, phi.size + a.shape[-2]
        matrix = np.zeros((*a.shape[:-2], size, size))
        matrix[..., :features, :features] = as_float64(phi.block(ALL, ALL))
        matrix[..., features:, :features], matrix[..., :features, features:] = a, a.mT
        self._matrix = matrix.reshape(-1, size, size)
        self._features = features

    def multiply(self, members: Array, vectors: Array) -> Array:
        """Multiply each vector by its member's matrix."""
        if len(self._matrix) == 1:
            return vectors @ self._matrix[0]
        return np.einsum("pij,pj->pi", self._matrix[members], vectors)

    def solve(self, members: Array, is_free: Array, right: Array, lift: float) -> Array:
        """Solve each problem's equations of the free unknowns. The others get zero."""
        found = np.empty_like(right)
        length = choose_block_length(max(right.shape[1] ** 2 // 4, 1), least=1)
        for start in range(0, len(right), length):
            part = slice(start, start + length)
            found[part] = self._solve_block(members[part], is_free[part], right[part], lift)
        return found * is_free

    def _solve_block(self, members: Array, is_free: Array, right: Array, lift: float) -> Array:
        size = right.shape[1]
        if size <= _FEW_UNKNOWNS and len(right) > size:
            keys = (members << size) + is_free @ (1 << np.arange(size))
            _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
            if 3 * len(first) < len(keys):  # an inverse costs three solves
                inverses = np.linalg.inv(self._mask(members[first], is_free[first], lift))
                return np.einsum("pij,pj->pi", inverses[kind], right)
        return np.linalg.solve(self._mask(members, is_free, lift), right[..., None])[..., 0]

    def _mask(self, members: Array, is_free: Array, lift: float) -> Array:
        """Return the matrices, with the identity's rows and columns for the held weights."""
        matrices = self._matrix[members]
        matrices *= is_free[:, :, None] & is_free[:, None, :]
        added = np.where(is_free, lift, 1.0)
        added[:, self._features :] = -_compute_softness(matrices[:, self._features :])
        np.einsum("pii->pi", matrices)[...] += added
        return matrices


class _LowRankSystem:
    """The same for one Φ = Z Zᵀ + D, as wide data with a ridge has. It forms no Φ."""

    def __init__(self, phi: LowRankGram, a: Array) -> None:
        self._factor, self._diagonal, self._a = as_float64(phi.factor), phi.own, a

    def multiply(self, members: Array, vectors: Array) -> Array:
        """Multiply each vector by the matrix."""
        theta, multipliers = np.hsplit(vectors, [len(self._factor)])
        product = theta @ self._factor @ self._factor.T + theta * self._diagonal
        return np.hstack([product + multipliers @ self._a, theta @ self._a.T])

    def solve(self, members: Array, is_free: Array, right: Array, lift: float) -> Array:
        """Solve each problem's equations of the free unknowns. The others get zero."""
        features, rank = self._factor.shape
        found = np.zeros_like(right)
        for unknowns, mask, side in zip(found, is_free, right, strict=True):
            free = np.flatnonzero(mask[:features])
            a = self._a[:, free]
            # With u = Zᵀθ among the unknowns, θ = D⁻¹(p − Z u − Aᵀμ), and [u, μ] is small.
            border = np.hstack([self._factor[free], a.T])
            diagonal = self._diagonal[free] + lift
            scaled = border.T / diagonal
            inner = scaled @ border + np.diag(np.append(np.ones(rank), _compute_softness(a)))
            small = np.linalg.solve(
                inner, scaled @ side[free] - np.append(np.zeros(rank), side[features:])
            )
            unknowns[free] = (side[free] - border @ small) / diagonal
            unknowns[features:] = small[rank:]
        return found


def _compute_softness(a: Array) -> Array:
    """Return how far each constraint gives way for a unit multiplier, given its free entries."""
    power = np.vecdot(a, a)
    return _SOFTNESS * np.where(power, power, 1)


class _Pivoting:
    """The state of the search: each problem's unknowns, and which of them are free."""

    def __init__(self, problem: BoundedProblem) -> None:
        phi, p, a, b, low, high = self._problem = problem
        self._system = (
            _LowRankSystem(phi, a) if isinstance(phi, LowRankGram) else _DenseSystem(phi, a)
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

    def _find_faults(self, rows: Array | slice, downhill: Array, tolerance: float) -> Array:
        """Tell which free weights are out of bounds, and which held ones are pulled inward."""
        point, low, high = self.point[rows], self._low[rows], self._high[rows]
        # No entry of the matrix is above 1, so this bounds the terms of each slope.
        rounding = tolerance * (np.abs(point) @ np.ones(point.shape[1]))[:, None]
        is_pulled = ((downhill > rounding) & (point < high)) | (
            (downhill < -rounding) & (point > low)
        )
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
        is_near = np.abs(rough - wall) <= _ON_BOUND * self._measure(rough)[:, None]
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
