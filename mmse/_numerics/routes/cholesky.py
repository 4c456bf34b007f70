"""A = Rᴴ R: the route for a matrix that is plainly of full rank."""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from ..arrays import Array, adjoint
from ..factorization import Factorization
from ..gram import ALL, Gram
from ..threads import cached_property
from ..twofold import as_float64

# Cholesky often succeeds on a singular matrix. So the least eigenvalue must stand well clear of
# float64's rounding, and by this margin of the data's.
_LEAST_EIGENVALUE = 1e-9
MARGIN = 100


def compute_least_trusted(floor: float | Array) -> Array:
    """Return the least eigenvalue that shows full rank, given `Scale.bound_rounding_floor`."""
    return np.maximum(MARGIN * floor, _LEAST_EIGENVALUE)


def is_plainly_regular(gram: Gram, smallest: float | Array) -> bool:
    """Tell whether a balanced matrix with this least eigenvalue has full rank beyond doubt."""
    is_clear = (smallest > _LEAST_EIGENVALUE) & (
        smallest > MARGIN * gram.scale.bound_rounding_floor()
    )
    return is_clear if isinstance(is_clear, bool) else bool(is_clear.all())


class Cholesky(Factorization):
    """LAPACK's Cholesky factor of one matrix. If that breaks down, ``smallest`` is 0."""

    def __init__(self, gram: Gram) -> None:
        super().__init__(gram)
        matrix = as_float64(gram.block(ALL, ALL))
        potrf, pocon = get_lapack_funcs(("potrf", "pocon"), (matrix,))
        self._factor, failed = potrf(adjoint(matrix))  # the same matrix, in LAPACK's order
        self.smallest = 0.0 if failed else pocon(self._factor, 1.0)[0]  # 1/‖A⁻¹‖₁

    @cached_property
    def rough_whitener(self) -> Array:  # type: ignore[override]
        """R⁻¹."""
        return get_lapack_funcs("trtri", (self._factor,))(self._factor)[0]

    def _rough_solve(self, right: Array) -> Array:
        if right.shape[-1] <= len(right) or right.ndim != 2:
            return get_lapack_funcs("potrs", (self._factor, right))(self._factor, right)[0]
        # LAPACK would transpose all these right sides first, so solve θᵀ Rᵀ R* = pᵀ instead.
        trsm = get_blas_funcs("trsm", (self._factor, right))
        half = trsm(1, self._factor.conj(), right.T, side=1)
        return trsm(1, self._factor, half, side=1, trans_a=1, overwrite_b=True).T

    @cached_property
    def _rate(self) -> float:
        return math.ulp(1.0) * self.rank / float(self.smallest)
