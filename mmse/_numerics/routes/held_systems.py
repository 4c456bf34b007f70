"""The equations [[Φ, Aᵀ], [A, 0]] [θ, μ] = right in float64, with some weights held fixed.

`block_pivoting` solves them for many problems at once, each with weights of its own held.
"""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from ..gram import ALL, Gram
from ..threads import choose_block_length
from ..twofold import as_float64
from .lowrank import LowRankGram

# Newton's method on the dual takes at most this many steps for each lift of Φ's diagonal.
_MOST_STEPS = 40
# A line search halves its interval this many times.
_HALVINGS = 40
# The constraints are this soft until refinement, so that no choice of held weights is singular.
_SOFTNESS = 1e-10
# Up to this many unknowns, problems often hold the same weights, and so can share an inverse.
_FEW_UNKNOWNS = 24


class DenseSystem:
    """The matrix of the unknowns [θ, μ], for each member."""

    def __init__(self, phi: Gram, a: Array) -> None:
        features, size = phi.size, phi.size + a.shape[-2]
        matrix = np.zeros((*a.shape[:-2], size, size))
        matrix[..., :features, :features] = as_float64(phi.block(ALL, ALL))
        matrix[..., features:, :features], matrix[..., :features, features:] = a, a.mT
        self._matrix = matrix.reshape(-1, size, size)
        self._sizes = np.abs(self._matrix)
        self._features = features

    def multiply(self, members: Array, vectors: Array) -> Array:
        """Multiply each vector by its member's matrix."""
        return _multiply_each(self._matrix, members, vectors)

    def measure_terms(self, members: Array, vectors: Array) -> Array:
        """Return the size of the terms that `multiply` adds up, which sets its rounding."""
        return _multiply_each(self._sizes, members, np.abs(vectors))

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


class LowRankSystem:
    """The same for one Φ = Z Zᵀ + D, as wide data with a ridge has. It forms no Φ.

    With u = Zᵀθ, a free weight is θ = D⁻¹(p − Z u − Aᵀμ). So only the few duals [u, μ] are unknown.
    """

    def __init__(self, phi: LowRankGram, a: Array) -> None:
        self._factor, self._diagonal, self._a = as_float64(phi.factor), phi.own, a
        self._border = np.hstack([self._factor, a.T])

    def multiply(self, members: Array, vectors: Array) -> Array:
        """Multiply each vector by the matrix."""
        return self._multiply(self._factor, self._a, vectors)

    def measure_terms(self, members: Array, vectors: Array) -> Array:
        """Return the size of the terms that `multiply` adds up, which sets its rounding."""
        return self._multiply(np.abs(self._factor), np.abs(self._a), np.abs(vectors))

    def _multiply(self, factor: Array, a: Array, vectors: Array) -> Array:
        theta, multipliers = np.hsplit(vectors, [len(factor)])
        product = theta @ factor @ factor.T + theta * self._diagonal
        return np.hstack([product + multipliers @ a, theta @ a.T])

    def solve(self, members: Array, is_free: Array, right: Array, lift: float) -> Array:
        """Solve each problem's equations of the free unknowns. The others get zero."""
        features, rank = self._factor.shape
        diagonal, found = self._diagonal + lift, np.zeros_like(right)
        for unknowns, mask, side in zip(found, is_free[:, :features], right, strict=True):
            border, p = self._border[mask], side[:features][mask] / diagonal[mask]
            b = np.append(np.zeros(rank), side[features:])
            duals = self._solve_duals(mask, diagonal, self._soften(mask), p @ border - b)
            unknowns[:features][mask] = p - border @ duals / diagonal[mask]
            unknowns[features:] = duals[rank:]
        return found

    def climb_dual(self, right: Array, low: Array, high: Array, lifts: list[float]) -> Array:
        """Return one problem's unknowns, by Newton's method on its concave dual.

        Each step is a round of pivoting, but is cut short where the dual would fall. So it cannot
        cycle, where smooth rows make plain pivoting do so.
        """
        features, rank = self._factor.shape
        p, b = right[:features], np.append(np.zeros(rank), right[features:])
        low, high, soft = low[:features], high[:features], self._soften(ALL)
        duals = np.zeros(len(b))
        for lift in lifts:
            diagonal = self._diagonal + lift
            for _ in range(_MOST_STEPS):
                wanted = (p - self._border @ duals) / diagonal
                theta = wanted.clip(low, high)
                pull = b + soft * duals
                step = self._solve_duals(
                    theta == wanted, diagonal, soft, theta @ self._border - pull
                )
                along = self._border @ step
                reached = wanted - along / diagonal
                if np.array_equal(
                    np.sign(reached - reached.clip(low, high)), np.sign(wanted - theta)
                ):
                    duals += step
                    break
                short, long = 0.0, 1.0  # the dual still rises at the first length
                for _ in range(_HALVINGS):
                    length = (short + long) / 2
                    moved = (wanted + length * (reached - wanted)).clip(low, high)
                    is_rising = moved @ along > (pull + length * soft * step) @ step
                    short, long = (length, long) if is_rising else (short, length)
                duals += long * step
        theta = ((p - self._border @ duals) / self._diagonal).clip(low, high)
        return np.append(theta, duals[rank:])

    def _soften(self, free: Array | slice) -> Array:
        return np.append(np.ones(self._factor.shape[1]), _compute_softness(self._a[:, free]))

    def _solve_duals(self, is_free: Array, diagonal: Array, soft: Array, right: Array) -> Array:
        border = self._border[is_free]
        return np.linalg.solve(border.T / diagonal[is_free] @ border + np.diag(soft), right)


def _multiply_each(matrices: Array, members: Array, vectors: Array) -> Array:
    if len(matrices) == 1:
        return vectors @ matrices[0]
    return np.einsum("pij,pj->pi", matrices[members], vectors)


def _compute_softness(a: Array) -> Array:
    """Return how far each constraint gives way for a unit multiplier, given its free entries."""
    power = np.vecdot(a, a)
    return _SOFTNESS * np.where(power, power, 1)
