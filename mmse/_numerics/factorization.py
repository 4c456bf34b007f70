"""The interface that every route to θ offers, for a Gram matrix A with a diagonal near 1."""

from __future__ import annotations

import math

import numpy as np

from .arrays import Array, Index, abs_square, adjoint
from .gram import ALL, Gram
from .threads import cached_property
from .twofold import Matrix, Twofold, as_float64, ldexp

# Refinement has nothing left to gain once the error is near that of two-float arithmetic.
_CONVERGED = 1e-29


class Factorization:
    """A factored matrix A, which can solve A θ = right and tell what that leaves undetermined.

    This base class takes A to have full rank, and derives everything from ``rough_whitener``.
    Subclasses have quicker ways, or allow dependent columns. The members of a stack share their
    rank and their independent columns.

    Attributes
    ----------
    smallest : float or ndarray
        An estimate of A's least eigenvalue in float64, or 0 where that would mean nothing.
    independent : slice or ndarray
        The columns that form a basis.
    rough_whitener : ndarray
        W in float64, with Wᴴ A W ≈ I on those columns.
    """

    smallest: float | Array = 0.0
    independent: Index = ALL
    rough_whitener: Array

    def __init__(self, gram: Gram) -> None:
        self.gram, self.rank = gram, gram.size

    def solve(self, right: Matrix) -> Matrix:
        """Return the θ with A θ = right, (..., columns, sides).

        If there are many, return the one that is shortest in the user's units.
        """
        return self.solve_basis(right)

    def remove_null_part(self, theta: Matrix, right: Array) -> Matrix:
        """Return the shortest θ, in the user's units, that predicts what this one does."""
        return theta

    @cached_property
    def undetermined(self) -> Array:
        """Which columns take part in a dependency, (..., columns)."""
        return np.zeros(self.gram.scale.sum_rounding.shape, bool)

    @cached_property
    def null_space(self) -> Array:
        """An orthonormal basis of A's null space in the user's units, (..., columns, nullity)."""
        return np.empty((*self.gram.scale.sum_rounding.shape, 0))

    def is_outside(self, z: Array) -> Array:
        """Tell which columns of z lie outside A's range, so that zᴴθ is undetermined."""
        return np.zeros(z.shape[:-2] + z.shape[-1:], bool)

    @cached_property
    def whitener(self) -> Array:
        """W, (..., columns, rank), where W Wᴴ is an inverse of A to working precision."""
        w = self.rough_whitener
        if self.gram.is_precise and self.rank:
            near_identity = as_float64(adjoint(w) @ (self.basis_block @ w))
            w = w @ adjoint(np.linalg.inv(np.linalg.cholesky(near_identity)))
        whitener = np.zeros((*w.shape[:-2], self.gram.size, self.rank), w.dtype)
        whitener[..., self.independent, :] = w
        return whitener

    def compute_inverse_diagonal(self) -> Array:
        """Return the diagonal of A⁻¹, which has a meaning for the columns that are determined."""
        return abs_square(self.whitener).sum(axis=-1)

    def compute_root(self) -> Array:
        """Return F with Fᴴ F = A in the user's units, (..., rank, columns)."""
        whitener = self.whitener[..., self.independent, :]
        root = as_float64(adjoint(whitener) @ self.gram.block(self.independent, ALL))
        return ldexp(root, self.gram.scale.exponent[..., None, :])

    @cached_property
    def basis_block(self) -> Matrix:
        """The moments of the independent columns."""
        return self.gram.block(self.independent, self.independent)

    def multiply_basis(self, right: Matrix) -> Matrix:
        """Multiply `basis_block` by ``right``."""
        return self.basis_block @ right

    def solve_basis(self, right: Matrix) -> Matrix:
        """Solve the independent columns' equations, and refine to the precision that A has."""
        rough = self._rough_solve(as_float64(right))
        if not self.gram.is_precise or not rough.size:
            return rough
        solution, last = Twofold(rough), math.inf
        size = np.sqrt(1 + abs_square(rough).sum(axis=-2))
        while True:
            residual = as_float64(right - self.multiply_basis(solution))
            step = self._rough_solve(residual)
            solution += step
            error = (np.sqrt(np.abs(np.vecdot(step.mT, residual.mT))) / size).max()
            # Stop when the next step would be negligible, or this one has not helped.
            if not _CONVERGED / self._rate < error < last / 2:
                return solution
            last = error

    def _rough_solve(self, right: Array) -> Array:
        return self.rough_whitener @ (adjoint(self.rough_whitener) @ right)

    @cached_property
    def _rate(self) -> float:
        """The factor by which a step of refinement shrinks the error, at worst."""
        return min(math.ulp(1.0) * abs_square(self.rough_whitener).sum(axis=(-2, -1)).max(), 0.1)
