"""A rank-revealing factorisation of a Gram matrix A, and precise solves with it.

It finds a basis B of independent columns, and a W with Wᴴ A_BB W ≈ I. One pivoted Cholesky in
float64 does that up to a condition of 10¹². The columns that it cannot vouch for are regressed on
the basis precisely. What is left of each is either rounding noise, which makes the column
dependent, or a new, better-conditioned Gram matrix for the next round.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs, qr, solve_triangular, svd

from ._scatter import Gram
from ._twofold import Array, Matrix, Twofold, adjoint, column_dots, ldexp, rounded, squared

_CONDITION = 1e12


class Basis:
    """The independent columns of a balanced `Gram`, and how the others depend on them.

    Column ``dependent[j]`` is ``relations[:, j]`` times the columns ``independent``.
    """

    def __init__(self, gram: Gram) -> None:
        self.gram = gram
        matrix, noise, _ = gram
        self.independent = np.empty(0, int)
        self._whitener = np.empty((0, 0), rounded(matrix).dtype)
        found = []
        rest = np.nonzero(gram.diagonal() > noise)[0]
        remainder, weights = rounded(matrix)[rest[:, None], rest], np.empty((0, len(rest)))
        while len(rest):
            rest = self._extend(rest, remainder, weights)
            if not len(rest):
                break
            basis, cross = self.independent, matrix[self.independent[:, None], rest]
            fitted = self.solve(cross)
            weights = rounded(fitted)
            floor = noise[rest] + noise[basis] @ squared(weights)
            left = rounded(matrix[rest, rest] - column_dots(cross, fitted)).real
            new = left > floor
            # A weight whose removal would leave the relation within its noise is itself noise.
            # It must go, as a change of units can make it the largest of all.
            needed = squared(weights) > floor * squared(self._whitener).sum(axis=1)[:, None]
            found.append((rest[~new], (weights * needed)[:, ~new]))
            rest, weights = rest[new], weights[:, new]
            if len(rest):
                explained = adjoint(cross[:, new]) @ fitted[:, new]
                remainder = rounded(matrix[rest[:, None], rest] - explained)

        self.rank = len(self.independent)
        is_dependent = np.ones(len(noise), bool)
        is_dependent[self.independent] = False
        self.dependent = is_dependent.nonzero()[0]
        self.relations = np.zeros((self.rank, len(self.dependent)), self._whitener.dtype)
        for index, relation in found:
            self.relations[: len(relation), np.searchsorted(self.dependent, index)] = relation

    def _extend(self, rest: Array, remainder: Array, weights: Array) -> Array:
        """Add to the basis what float64 can vouch for among ``rest``, and return the others."""
        size = np.sqrt(remainder.diagonal().real)
        # Pivots lean, by at most 2⁸, to columns in large units: the minimum norm favours them too.
        exponent = self.gram.exponent[rest]
        exponent = exponent - exponent.min()
        lean = np.exp2(exponent * (8 / max(exponent.max(), 8)))
        scale = lean / size
        pstrf, trtri = get_lapack_funcs(("pstrf", "trtri"), (remainder,))
        factor, order, count, _ = pstrf(remainder * scale * scale[:, None], tol=1 / _CONDITION)
        pivots = order[:count] - 1
        inverse = np.triu(trtri(factor[:count, :count])[0]) * scale[pivots, None]
        # Each column of `new` combines the original columns into one of unit variance.
        known = len(self.independent)
        new = np.concatenate([-weights[:, pivots] @ inverse, inverse]) if known else inverse
        members, power = np.concatenate([self.independent, rest[pivots]]), squared(new)
        trusted = (size[pivots] ** 2 @ power[known:]).cumsum() < _CONDITION
        trusted &= self.gram.noise[members] @ power < 1
        count = count if trusted.all() else max(int(trusted.argmin()), 1)
        old, self._whitener = self._whitener, new[: known + count, :count]
        if known:
            self._whitener = np.hstack([np.pad(old, ((0, count), (0, 0))), self._whitener])
        self.independent = members[: known + count]
        return rest[order[count:] - 1]

    def _block(self) -> Matrix:
        return self.gram.matrix[self.independent[:, None], self.independent]

    def solve(self, right: Matrix) -> Matrix:
        """Solve A_BB K = right, refined to the precision that A has."""
        w = self._whitener
        solution: Any = w @ (adjoint(w) @ rounded(right))
        if not isinstance(self.gram.matrix, Twofold) or not solution.size:
            return solution
        block, solution, last = self._block(), Twofold(solution), np.inf
        rate = min(2.0**-52 * np.vdot(w, w).real, 0.1)  # how much each step shrinks the error
        size = np.sqrt(1 + squared(solution.high).sum(axis=0))
        while True:
            residual = adjoint(w) @ rounded(right - block @ solution)
            solution += w @ residual
            error = np.abs(residual / size).max()
            if not 1e-29 / rate < error < last / 2:  # the next step is negligible, or this one was
                return solution
            last = error

    def minimum_norm(self, right: Matrix) -> Matrix:
        """The θ with A θ = right, on the basis's rows, that is shortest in the user's units."""
        basis, free = self.independent, self.dependent
        part = self.solve(right[basis])
        theta: Any = np.zeros(rounded(right).shape, rounded(part).dtype)
        if self.relations.any():
            # θ_B + K θ_F is fixed, so the shortest θ lies in the range of [I; Kᴴ].
            exponent = self.gram.exponent[:, None] - self.gram.exponent[basis].max()
            q, r = qr(np.vstack([np.eye(self.rank), adjoint(self._unscaled_relations())]), mode="economic")
            shortest = q[self.rank :] @ solve_triangular(r, ldexp(rounded(part), -exponent[basis]), trans="C")
            theta[free] = ldexp(shortest, exponent[free])
            part = self.solve(right[basis] - self.gram.matrix[basis[:, None], free] @ theta[free])
        theta = Twofold(theta) if isinstance(part, Twofold) else theta
        theta[basis] = part
        return theta

    def _unscaled_relations(self) -> Array:
        exponent = self.gram.exponent
        return ldexp(self.relations, exponent[self.dependent] - exponent[self.independent, None])

    @cached_property
    def undetermined(self) -> Array:
        """Which columns take part in a dependency."""
        involved = np.ones(len(self.gram.noise), bool)
        involved[self.independent] = self.relations.any(axis=1)
        return involved

    @cached_property
    def null_space(self) -> Array:
        """An orthonormal basis of A's null space in the user's units, (columns, nullity)."""
        spanning = np.vstack([np.eye(len(self.dependent)), -self._unscaled_relations()])
        order = np.argsort(np.concatenate([self.dependent, self.independent]))
        return np.linalg.qr(spanning)[0][order]

    @cached_property
    def whitener(self) -> Array:
        """W with W Wᴴ = A_BB⁻¹ to working precision, (rank, rank)."""
        w = self._whitener
        if not isinstance(self.gram.matrix, Twofold) or not self.rank:
            return w
        near_identity = rounded(adjoint(w) @ (self._block() @ w))
        return w @ adjoint(np.linalg.inv(np.linalg.cholesky(near_identity)))

    def factor(self) -> Array:
        """F with Fᴴ F = A in the user's units, (rank, columns)."""
        rows = self.gram.matrix[self.independent]
        return ldexp(rounded(adjoint(self.whitener) @ rows), self.gram.exponent)

    @cached_property
    def eigen(self) -> tuple[Array, Array]:
        """Eigenvalues in the user's units, largest first, and their vectors as columns."""
        everything, size = slice(None), len(self.gram.noise)
        values, vectors = np.linalg.eigh(self.gram.unscaled(everything, everything))
        values, vectors = values[::-1].copy(), vectors[:, ::-1]
        if self.rank and not values[self.rank - 1] > 1e-5 * values[0]:
            # Small eigenvalues drown in the rounding of large ones. But A = Fᴴ F, and the singular
            # values of F keep their relative accuracy once a pivoted QR has graded it.
            r, order = qr(self.factor(), mode="r", pivoting=True)
            left, singular, _ = svd(adjoint(r), full_matrices=False, lapack_driver="gesvd")
            values[: self.rank] = singular**2
            vectors = np.hstack([left[np.argsort(order)], self.null_space])
        values[self.rank :] = 0
        # Fix each sign, so that figures do not flip between machines.
        largest = vectors[(np.abs(vectors) > 0.5 / np.sqrt(size)).argmax(axis=0), range(size)]
        return values, vectors * (np.abs(largest) / largest)
