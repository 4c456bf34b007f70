"""The choice among the factorisations: the quickest one that can vouch for its answer."""

from __future__ import annotations

import numpy as np

from ..arrays import Array, abs_square, adjoint
from ..equations import NormalEquations
from ..factorization import Factorization
from ..gram import Gram
from ..threads import cached_property, limit_threads_for_factoring
from ..twofold import Matrix, Twofold, as_float64, ldexp
from .basis import Basis
from .cholesky import Cholesky, is_plainly_regular
from .lowrank import LowRankGram, Woodbury
from .pivoted import pivoted
from .rows import RowGram
from .rowspace import RowSpace, row_spaces
from .stacked import factorize_stack
from .toeplitz import Levinson, ToeplitzGram


def factorize(gram: Gram) -> Factorization:
    """Factor a balanced matrix, and find its rank."""
    return _try_quick_routes(gram) or _factorize_with_pivots(gram)


def _try_quick_routes(gram: Gram) -> Factorization | None:
    """Factor the matrix by a route that needs no pivoting, if one can vouch for the rank."""
    if isinstance(gram, RowGram):
        return next(row_spaces(gram), None)
    if gram.scale.sum_rounding.ndim > 1:
        return factorize_stack(gram)
    if gram.most_rank < gram.size:
        return None
    with limit_threads_for_factoring(gram.size):
        if isinstance(gram, LowRankGram) and is_plainly_regular(gram, gram.own.min()):
            return Woodbury(gram)
        if isinstance(gram, ToeplitzGram) and (recursion := Levinson(gram)).smallest:
            return recursion
        attempt = Cholesky(gram)
    return attempt if is_plainly_regular(gram, attempt.smallest) else None


def _factorize_with_pivots(gram: Gram) -> Factorization:
    with limit_threads_for_factoring(gram.size):
        return pivoted(gram)


class CachedEquations(NormalEquations):
    """Normal equations that keep their factorisation and their solution. ``joint`` is balanced."""

    @cached_property
    def phi(self) -> Gram:
        """Φ."""
        return self.joint.select(self.x)

    @cached_property
    def quick_factorization(self) -> Factorization | None:
        """Φ, factored without pivoting, or None if its rank is then in doubt."""
        return _try_quick_routes(self.phi)

    @cached_property
    def factorization(self) -> Factorization:
        """Φ, factored."""
        return self.quick_factorization or _factorize_with_pivots(self.phi)

    @cached_property
    def theta(self) -> Matrix:
        """θ*."""
        return self._from_rows[0] if self._from_rows else self.solve(self.factorization)

    @cached_property
    def minimum(self) -> Matrix:
        """J*."""
        return self._from_rows[1] if self._from_rows else self.cost(self.theta)

    @cached_property
    def _from_rows(self) -> tuple[Matrix, Array] | None:
        if not (isinstance(self.joint, RowGram) and isinstance(self.factorization, RowSpace)):
            return None
        return self.factorization.fitted(self.joint, self.y) or self._in_row_space(0.0)

    def _in_row_space(self, ridge: float) -> tuple[Matrix, Array] | None:
        assert isinstance(self.phi, RowGram) and isinstance(self.joint, RowGram)
        attempts = (space.fitted(self.joint, self.y) for space in row_spaces(self.phi, ridge))
        return next(filter(None, attempts), None)

    def shrunk_by_rows(self, ridge: float) -> tuple[Matrix, Matrix]:
        """θ and J for wide data with a ridge, which takes the stored values as exact."""
        if found := self._in_row_space(ridge):
            return found
        assert isinstance(self.joint, RowGram)
        # The shortest θ that has the effect e of a basis's weights has ‖θ‖ = ‖R⁻ᴴe‖.
        basis = self._stored_basis
        own, least = basis.independent, np.frexp(np.sqrt(ridge))[1]
        exponent = self.phi.scale.exponent[own]
        gram = Gram(basis.basis_block, basis.gram.scale.take(own)).rescaled(
            np.maximum(exponent, least)
        )
        root = ldexp(
            np.linalg.inv(basis.row_space()[1]) * np.sqrt(ridge), -gram.scale.exponent[:, None]
        )
        system = Gram(gram.matrix + Twofold(root) @ adjoint(root), gram.scale).balanced()
        change = (exponent - system.scale.exponent)[:, None]
        theta = Twofold(np.zeros_like(as_float64(self.p)))
        if basis.rank:
            theta[own] = ldexp(factorize(system).solve(ldexp(self.p[own], change)), change)
        # From the rows' own errors J has no cancellation.
        factor = self.joint.factor
        errors = as_float64(adjoint(factor[self.y]) - adjoint(factor[self.x]) @ theta)
        return basis.without_null_part(theta, as_float64(self.p)), abs_square(errors).sum(axis=0)

    @cached_property
    def _stored_basis(self) -> Basis:
        return pivoted(self.phi.as_stored())
