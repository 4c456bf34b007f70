"""The choice among the factorisations: the quickest one that can vouch for its answer."""

from __future__ import annotations

from contextlib import AbstractContextManager

import numpy as np

from ..arrays import Array
from ..equations import NormalEquations
from ..factorization import Factorization
from ..gram import Gram
from ..threads import cached_property, limit_threads_for_factoring
from ..twofold import Matrix, as_float64, column_dots, ldexp
from .cholesky import Cholesky, is_plainly_regular
from .lowrank import LowRankGram, Woodbury
from .pivoted import find_basis
from .row_gram import RowGram
from .rowspace import factorize_rows
from .stacked import factorize_stack
from .toeplitz import Levinson, ToeplitzGram

# A ridge that lifts the least eigenvalue to this magnifies no rounding that would show.
_STRONG_RIDGE = 1e-3
# A direction of mere rounding lowers J by about J / rows. One that does this much better is real.
_BEYOND_CHANCE = 10


def factorize(gram: Gram) -> Factorization:
    """Factor a balanced matrix, and find its rank."""
    return try_quick_routes(gram) or _factorize_with_pivots(gram)


def try_quick_routes(gram: Gram) -> Factorization | None:
    """Factor the matrix by a route that needs no pivoting, if one can vouch for the rank."""
    if not gram.size:  # a model of the mean alone, which LAPACK would refuse
        empty = Factorization(gram)
        empty.rough_whitener = np.empty((*gram.scale.exponent.shape, 0))
        empty.smallest = 1.0
        return empty
    if isinstance(gram, RowGram):
        return factorize_rows(gram)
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
        return find_basis(gram)


class CachedEquations(NormalEquations):
    """Normal equations that keep their factorisation and their solution. ``joint`` is balanced."""

    is_wide = False  # whether Φ is held as fewer rows than it has columns

    def limit_threads(self) -> AbstractContextManager[object]:
        """Return the context in which to solve them."""
        return limit_threads_for_factoring(self.phi.size)

    @cached_property
    def phi(self) -> Gram:
        """Φ."""
        return self.joint.select(self.x)

    @cached_property
    def quick_factorization(self) -> Factorization | None:
        """Φ, factored without pivoting, or None if its rank is then in doubt."""
        return try_quick_routes(self.phi)

    @cached_property
    def factorization(self) -> Factorization:
        """Φ, factored."""
        return self.quick_factorization or _factorize_with_pivots(self.phi)

    @cached_property
    def theta(self) -> Matrix:
        """θ*."""
        return self.solve(self.factorization)

    @cached_property
    def minimum(self) -> Matrix:
        """J*."""
        is_rough = isinstance(self.factorization, Cholesky) and not self.phi.is_precise
        if is_rough and as_float64(self.p).shape[-1] > self.phi.size:
            # p − Φθ is then mere rounding, and for so many targets it would double the time.
            return self.sigma2 - column_dots(self.theta, self.p).real
        return self.cost(self.theta)

    def solve_with_ridge(
        self, ridge: float | Array, rows: int | Array | None
    ) -> tuple[Matrix, Array]:
        """Return the θ of (Φ + ridge I) θ = p, and its J. The ridge is in the user's units.

        A direction that may be mere rounding is left out, lest a small ridge magnify it. But if the
        stored values in that direction lower J by more than chance over so many ``rows`` would,
        they are used. Powers of a year in float32 are such a case.
        """
        theta, is_strong = self.shrink(ridge)
        cost = as_float64(self.cost(theta))
        nullity = 0 if is_strong else self.phi.size - self.factorization.rank
        if not (nullity and self.phi.scale.input_rounding.any()):
            return theta, cost
        stored_theta, _ = CachedEquations(self.joint.as_stored(), self.x, self.y).shrink(ridge)
        stored_cost = as_float64(self.cost(stored_theta))
        by_chance = stored_cost * nullity / np.asarray(np.inf if rows is None else rows)[..., None]
        is_real = cost - stored_cost > _BEYOND_CHANCE * by_chance
        theta = theta * ~is_real[..., None, :] + stored_theta * is_real[..., None, :]
        return theta, np.where(is_real, stored_cost, cost)

    def shrink(self, ridge: float | Array) -> tuple[Matrix, bool]:
        """Return θ with a ridge, and whether the ridge is so strong that Φ's rank is no matter."""
        system = factorize(self.phi.with_ridge(ridge))
        change = (self.phi.scale.exponent - system.gram.scale.exponent)[..., None]
        theta = ldexp(system.solve(ldexp(self.p, change)), change)
        if np.greater(system.smallest, _STRONG_RIDGE).all():
            return theta, True
        # What θ has in Φ's null space is rounding, divided by the ridge.
        return self.factorization.remove_null_part(theta, as_float64(self.p)), False
