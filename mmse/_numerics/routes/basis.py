"""A matrix that may be singular: a basis B of its columns, and how the others depend on them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import Array, abs_square, adjoint
from ..equations import NormalEquations
from ..factorization import Factorization
from ..gram import Gram
from ..limits import check_size
from ..threads import cached_property
from ..twofold import PRECISION, Matrix, Twofold, as_float64, as_twofold, column_dots, ldexp

# A relation holds only to rounding, and unlike units can magnify that without bound. The minimum
# norm leaves alone one whose use would cost this share of the power that θ explains.
_HARMLESS = 1e-6
# A row breaks a relation if it misses by this many deviations of the rounding,
_DEVIATIONS = 8
# and by more than this share of its terms, which is what float64 can lose in the comparison.
_SLACK = 1e-14


class Relations(NamedTuple):
    """The regressions of other columns on the basis.

    Each column is about ``weights`` times the basis. ``residue`` is its residual power, and
    ``floor`` is the residual power that rounding could account for.
    """

    weights: Array
    residue: Array
    floor: Array


class Basis(Factorization):
    """The ``independent`` columns of a matrix, with a rough whitener of their block."""

    independent: Array

    def __init__(
        self, gram: Gram, independent: Array, whitener: Array, relations: Relations | None = None
    ) -> None:
        super().__init__(gram)
        self.independent = independent
        self.rough_whitener = whitener
        self.rank = len(independent)
        is_dependent = np.ones(gram.size, bool)
        is_dependent[independent] = False
        self.dependent = is_dependent.nonzero()[0]
        if relations is not None:
            self.relations = relations

    @cached_property
    def relations(self) -> Relations:
        """How the dependent columns follow from the basis."""
        return self.prune(self.regress(self.dependent)[0])

    def regress(self, columns: Array) -> tuple[Relations, Matrix]:
        """Regress some columns on the basis. Also return the weights in full precision."""
        equations = NormalEquations(self.gram, self.independent, columns)
        fitted = self.solve_basis(equations.p)
        weights = as_float64(fitted)
        residue = as_float64(equations.cost(fitted))
        floor = self.gram.scale.compute_rounding_floor(self.independent, weights, columns)
        return Relations(weights, residue, floor), fitted

    def prune(self, relations: Relations) -> Relations:
        """Set to zero the weights that are mere rounding, which other units could magnify."""
        weights, floor = relations.weights, relations.floor[..., None, :]
        power = abs_square(weights)
        compute_inverse_diagonal = abs_square(self.rough_whitener).sum(axis=-1)[..., None]
        doubtful = weights * (power <= floor * compute_inverse_diagonal)
        if not doubtful.any():
            return relations
        # Each of those could go if the others made up for it. Together they may not.
        harm = as_float64(column_dots(doubtful, self.basis_block @ doubtful)).real[..., None, :]
        sizeable = weights * (power * self.rank > floor)
        return relations._replace(weights=np.where(harm <= floor, weights - doubtful, sizeable))

    def solve(self, right: Matrix) -> Matrix:
        """Return the θ that meets the basis's rows of A θ = right, shortest in the user's units."""
        basis, free = self.independent, self.dependent
        part = self.solve_basis(right[..., basis, :])
        shape = (*as_float64(part).shape[:-2], *as_float64(right).shape[-2:])
        zeros = np.zeros(shape, as_float64(part).dtype)
        theta = Twofold(zeros) if isinstance(part, Twofold) else zeros
        theta[..., basis, :] = part
        if len(free) and self.relations.weights.any():
            step = self._step_to_shortest(as_twofold(theta), as_float64(right))
            theta[..., free, :] = step
            left = right[..., basis, :] - self.gram.times(basis, free, step)
            theta[..., basis, :] = self.solve_basis(left)
        return theta

    def remove_null_part(self, theta: Matrix, right: Array) -> Matrix:
        """Return the shortest θ, in the user's units, that predicts what this one does."""
        if not (len(self.dependent) and self.relations.weights.any()):
            return theta
        step = self._step_to_shortest(as_twofold(theta), right)
        change = Twofold(np.zeros(as_float64(theta).shape, step.dtype))
        change[..., self.dependent, :] = step
        change[..., self.independent, :] = -(Twofold(self.relations.weights) @ step)
        return theta + change

    def _step_to_shortest(self, theta: Twofold, right: Array) -> Array:
        """Return the change in the dependent columns' weights θ_F that makes θ shortest.

        With K the relations' weights, θ's effect on the predictions is θ_B + K θ_F, and that stays.
        """
        basis, free = self.independent, self.dependent
        weights, residue, _ = self.relations
        exponent = self.gram.scale.exponent[..., None]
        exponent = exponent - exponent[..., basis, :].max(axis=-2, keepdims=True)
        residue = (np.abs(residue) + PRECISION * abs_square(weights).sum(axis=-2))[..., None]
        budget = _HARMLESS * np.abs(np.vecdot(right.mT, theta.high.mT))[..., None, :]
        start = theta.high[..., free, :]
        usable = np.ones(residue.shape, bool)
        while True:
            effect = as_float64(theta[..., basis, :] + (weights * usable.mT) @ theta[..., free, :])
            # The shortest θ with that effect lies in the range of [I; Kᴴ].
            q, r = self.factorize_range(usable)
            along = np.linalg.solve(adjoint(r), ldexp(effect, -exponent[..., basis, :]))
            step = (ldexp(q[..., self.rank :, :] @ along, exponent[..., free, :]) - start) * usable
            growth = abs_square(start + step) - abs_square(start)
            harmful = (residue * growth > budget).any(axis=-1, keepdims=True)
            if not harmful.any():
                return step
            usable &= ~harmful

    def factorize_range(self, usable: Array | bool = True) -> tuple[Array, Array]:
        """Return the QR factors of [I; Kᴴ] in the user's units, whose columns span A's range."""
        return np.linalg.qr(_stack_below_identity(adjoint(self._unscale_weights()) * usable))

    def _unscale_weights(self) -> Array:
        exponent = self.gram.scale.exponent
        units = exponent[..., None, self.dependent] - exponent[..., self.independent, None]
        return ldexp(self.relations.weights, units)

    @cached_property
    def undetermined(self) -> Array:
        """Which columns take part in a dependency, (..., columns)."""
        involved = np.ones(self.gram.scale.sum_rounding.shape, bool)
        involved[..., self.independent] = self.relations.weights.any(axis=-1)
        return involved

    @cached_property
    def null_space(self) -> Array:
        """An orthonormal basis of A's null space in the user's units, (..., columns, nullity)."""
        check_size(self.gram.size, "the null space is as large as Φ, and X has", "")
        order = np.argsort(np.concatenate([self.dependent, self.independent]))
        return np.linalg.qr(_stack_below_identity(-self._unscale_weights()))[0][..., order, :]

    def is_outside(self, z: Array) -> Array:
        """Tell which columns of z break a relation, so that zᴴθ is undetermined."""
        inside = z[..., self.independent, :]
        weights = adjoint(self.relations.weights)
        leverage = abs_square(adjoint(self.rough_whitener) @ inside).sum(axis=-2, keepdims=True)
        slack = _DEVIATIONS * np.sqrt(self.relations.floor[..., None] * (1 + leverage))
        slack += _SLACK * np.abs(weights) @ np.abs(inside)
        return (np.abs(z[..., self.dependent, :] - weights @ inside) > slack).any(axis=-2)


def _stack_below_identity(matrix: Array) -> Array:
    *stack, _, size = matrix.shape
    return np.concatenate([np.broadcast_to(np.eye(size), (*stack, size, size)), matrix], axis=-2)
