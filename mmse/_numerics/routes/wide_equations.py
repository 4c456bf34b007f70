"""The normal equations of wide data, which are solved from the rows and form no Φ."""

from __future__ import annotations

from contextlib import AbstractContextManager

import numpy as np

from ..arrays import Array, abs_square, adjoint
from ..gram import Gram
from ..threads import WIDE, cached_property, serial_blas
from ..twofold import Matrix, Twofold, as_float64, ldexp
from .basis import Basis
from .choice import CachedEquations, factorize
from .pivoted import find_basis
from .row_gram import RowGram
from .rowspace import RowSpace, factorize_rows, make_row_systems


class WideEquations(CachedEquations):
    """Normal equations whose joint matrix is held as its rows."""

    joint: RowGram
    phi: RowGram
    is_wide = True

    def limit_threads(self) -> AbstractContextManager[object]:
        """Hold BLAS to one thread, as the rows' products are shared among threads of our own."""
        return serial_blas() if self.joint.height < WIDE else super().limit_threads()

    @cached_property
    def quick_factorization(self) -> RowSpace | None:
        """Φ, factored through its rows, or None if they may be dependent."""
        return factorize_rows(self.phi)

    @cached_property
    def theta(self) -> Matrix:
        """θ*."""
        return self._exact_fit[0] if self._exact_fit else self.solve(self.factorization)

    @cached_property
    def minimum(self) -> Matrix:
        """J*."""
        return self._exact_fit[1] if self._exact_fit else self.cost(self.theta)

    @cached_property
    def _exact_fit(self) -> tuple[Matrix, Array] | None:
        """θ* and J* = 0 of independent rows, or None if only a basis of the columns will do."""
        if self.quick_factorization is None:
            return None
        return self.quick_factorization.system.fit(self.joint.select(self.y)) or self._fit_rows(0.0)

    def solve_with_ridge(
        self, ridge: float | Array, rows: int | Array | None
    ) -> tuple[Matrix, Array]:
        """Return θ and J with a ridge, which here takes the stored values as exact."""
        return self._fit_rows(float(ridge)) or self._fit_basis(float(ridge))

    def _fit_rows(self, ridge: float) -> tuple[Matrix, Array] | None:
        """Return θ and J in the least precision that keeps their digits, if any does."""
        targets = self.joint.select(self.y)
        attempts = (system.fit(targets) for system in make_row_systems(self.phi, ridge))
        return next(filter(None, attempts), None)

    def _fit_basis(self, ridge: float) -> tuple[Matrix, Array]:
        """Return θ and J with a ridge from a basis of the columns, which suits any units.

        The shortest θ that has the effect of weights e on the basis has ‖θ‖ = ‖R⁻ᴴe‖, where R is
        from `Basis.factorize_range`. So on the basis the ridge adds ridge · R⁻¹R⁻ᴴ to Φ.
        """
        basis = self._stored_basis
        columns = basis.independent
        exponent = self.phi.scale.exponent[columns]
        ridge_exponent = np.frexp(np.sqrt(ridge))[1]
        gram = Gram(basis.basis_block, basis.gram.scale.take(columns))
        gram = gram.rescale(np.maximum(exponent, ridge_exponent))
        root = np.linalg.inv(basis.factorize_range()[1]) * np.sqrt(ridge)
        root = ldexp(root, -gram.scale.exponent[:, None])
        system = Gram(gram.matrix + Twofold(root) @ adjoint(root), gram.scale).balance()
        change = (exponent - system.scale.exponent)[:, None]
        theta = Twofold(np.zeros_like(as_float64(self.p)))
        if basis.rank:
            theta[columns] = ldexp(factorize(system).solve(ldexp(self.p[columns], change)), change)
        # J has no cancellation when it is summed from the rows' own errors.
        factor = self.joint.factor
        errors = as_float64(adjoint(factor[self.y]) - adjoint(factor[self.x]) @ theta)
        return basis.remove_null_part(theta, as_float64(self.p)), abs_square(errors).sum(axis=0)

    @cached_property
    def _stored_basis(self) -> Basis:
        return find_basis(self.phi.as_stored())
