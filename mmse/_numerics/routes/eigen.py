"""A = V Λ Vᴴ in the user's units, with the small eigenvalues accurate too."""

from __future__ import annotations

import numpy as np
from scipy.linalg import qr, svd

from ..arrays import Array, adjoint
from ..factorization import Factorization
from ..gram import ALL, Gram
from ..threads import cached_property
from ..twofold import Matrix, as_float64, ldexp

# A column in a larger or smaller unit than 2 to this power has a square beyond float64's range.
_MAX_EXPONENT = 508
# Below this share of the largest, `eigh` leaves an eigenvalue fewer than eleven digits.
_DROWNED = 1e-5


def is_representable(gram: Gram) -> bool:
    """Whether the matrix, in the user's units, lies within float64's range."""
    is_live = gram.power() > gram.scale.zero_threshold
    return bool((np.abs(gram.scale.exponent[is_live]) <= _MAX_EXPONENT).all())


class Spectrum:
    """The ``values`` above zero, largest first, and their ``vectors``, (..., columns, rank)."""

    def __init__(self, factorization: Factorization) -> None:
        gram, rank = factorization.gram, factorization.rank
        if not is_representable(gram):
            raise ValueError(
                "Φ's eigenvalues are beyond float64's range; rescale X to within 1e±150"
            )
        self._factorization = factorization
        # Fᴴ F is the matrix itself, and F Fᴴ has the same eigenvalues and may be much smaller.
        root = None if 2 * rank > gram.size else factorization.root()
        values, vectors = np.linalg.eigh(
            gram.unscaled(ALL, ALL) if root is None else root @ adjoint(root)
        )
        values, vectors = values[..., ::-1][..., :rank], vectors[..., ::-1][..., :rank]
        if rank and not (values[..., -1] > _DROWNED * values[..., 0]).all():
            by_member = np.vectorize(_from_root, signature="(r,c)->(r),(c,r)")
            values, vectors = by_member(factorization.root() if root is None else root)
        elif root is not None:
            vectors = adjoint(root) @ vectors / np.sqrt(values)[..., None, :]
        self.values = values.copy()
        self.vectors = _upright(vectors)

    @cached_property
    def all_values(self) -> Array:
        """The eigenvalues with the zeros, (..., columns)."""
        values = np.zeros(self.vectors.shape[:-1])
        values[..., : self.values.shape[-1]] = self.values
        return values

    @cached_property
    def all_vectors(self) -> Array:
        """The eigenvectors with those of the null space, (..., columns, columns)."""
        return np.concatenate([self.vectors, _upright(self._factorization.null_space)], axis=-1)


class Eigen(Factorization):
    """A + ridge I within its ``rank`` leading eigen-directions."""

    def __init__(self, gram: Gram, spectrum: Spectrum, ridge: float, rank: int) -> None:
        super().__init__(gram)
        self.rank = rank
        self._vectors = spectrum.vectors[..., :rank]
        self._values = spectrum.values[..., :rank, None] + ridge

    def solve(self, right: Matrix) -> Matrix:
        """θ = Σ v vᴴ right / (λ + ridge)."""
        units = self.gram.scale.exponent[..., None]
        along = adjoint(self._vectors) @ ldexp(as_float64(right), units)
        return ldexp(self._vectors @ (along / self._values), units)


def _from_root(root: Array) -> tuple[Array, Array]:
    """A = Fᴴ F, and F's singular values keep their digits once a pivoted QR has graded it."""
    r, order = qr(root, mode="r", pivoting=True)
    left, singular, _ = svd(adjoint(r), full_matrices=False, lapack_driver="gesvd")
    return singular**2, left[np.argsort(order)]


def _upright(vectors: Array) -> Array:
    """Make the first sizeable entry of each vector positive, so that figures never flip."""
    is_sizeable = np.abs(vectors) > 0.5 / np.sqrt(vectors.shape[-2])
    leading = np.take_along_axis(vectors, is_sizeable.argmax(axis=-2, keepdims=True), axis=-2)
    return vectors * (np.abs(leading) / leading)
