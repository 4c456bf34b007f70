"""A = V Λ Vᴴ in the user's units, with the small eigenvalues accurate too."""

from __future__ import annotations

import numpy as np
from scipy.linalg import qr, svd

from ..arrays import Array, adjoint
from ..factorization import Factorization
from ..gram import ALL, Gram
from ..threads import cached_property
from ..twofold import Matrix, Twofold, as_float64, ldexp

# A column in a larger or smaller unit than 2 to this power has a square beyond float64's range.
MAX_EXPONENT = 508
# Below this share of the largest, `eigh` leaves an eigenvalue fewer than eleven digits.
_DROWNED = 1e-5
# A sum over eigen-directions keeps ten digits while λ + ridge is above this share of λmax.
_SPECTRAL = 1e-6
# A step of refinement gains five digits or more, even at the limit of full rank.
_REFINEMENTS = 3


def is_representable(gram: Gram) -> bool:
    """Tell whether the matrix, in the user's units, lies within float64's range."""
    is_live = gram.power() > gram.scale.zero_threshold
    return bool((np.abs(gram.scale.exponent[is_live]) <= MAX_EXPONENT).all())


def check_representable(gram: Gram) -> None:
    """Refuse a Φ whose eigenvalues would overflow or vanish."""
    if not is_representable(gram):
        raise ValueError("Φ's eigenvalues are beyond float64's range; rescale X to within 1e±150")


def decompose_root(root: Array) -> tuple[Array, Array, Array]:
    """Return U, Λ and V of the singular value decomposition F = U √Λ Vᴴ.

    The small values keep their digits, whatever the columns' units, once a pivoted QR has put the
    columns in order of size.
    """
    q, r, order = qr(root, mode="economic", pivoting=True)
    right, singular, left = svd(adjoint(r), full_matrices=False, lapack_driver="gesvd")
    return q @ adjoint(left), singular**2, right[np.argsort(order)]


class Spectrum:
    """The eigen-decomposition of one matrix, without its null space.

    Attributes
    ----------
    values : ndarray, shape (rank,)
        The eigenvalues above zero, largest first.
    vectors : ndarray, shape (columns, rank)
    """

    def __init__(self, factorization: Factorization) -> None:
        gram, rank = factorization.gram, factorization.rank
        check_representable(gram)
        self._factorization = factorization
        self._rotation: Array | None = None  # U of the root, if that is decomposed
        # Fᴴ F is the matrix itself, and F Fᴴ has the same eigenvalues and may be much smaller.
        root = None if 2 * rank > gram.size else factorization.compute_root()
        values, vectors = np.linalg.eigh(
            gram.unscale_block(ALL, ALL) if root is None else root @ adjoint(root)
        )
        values, vectors = values[..., ::-1][..., :rank], vectors[..., ::-1][..., :rank]
        if rank and not (values[..., -1] > _DROWNED * values[..., 0]).all():
            by_member = np.vectorize(decompose_root, signature="(r,c)->(r,r),(r),(c,r)")
            self._rotation, values, vectors = by_member(
                factorization.compute_root() if root is None else root
            )
        elif root is not None:
            vectors = adjoint(root) @ vectors / np.sqrt(values)[..., None, :]
        self.values = values.copy()
        self.vectors = _fix_signs(vectors)

    def suits(self, ridge: float | Array) -> Array:
        """Tell whether θ = Σ v vᴴp / (λ + ridge) keeps its digits, for each ridge."""
        if not len(self.values):
            return np.zeros(np.shape(ridge), bool)
        least = _SPECTRAL * self.values[0]
        if len(self.values) == len(self.vectors):
            return self.values[-1] + ridge >= least
        # A small ridge may use directions that the rank leaves out.
        return np.where(ridge, ridge, self.values[-1]) >= least

    def solve_in_eigenbasis(self, right: Array, ridge: float | Array, rank: int) -> Array:
        """Return θ's coordinate vᴴ right / (λ + ridge) along each of so many leading vectors."""
        return adjoint(self.vectors[..., :rank]) @ right / (self.values[..., :rank, None] + ridge)

    @cached_property
    def whitener(self) -> Array:
        """V / √Λ, up to each column's sign, which takes rows to principal components of power 1."""
        if self._rotation is None:
            return self.vectors / np.sqrt(self.values)
        # Dividing by a small eigenvalue would magnify the rounding of its vector.
        whitener = self._factorization.whitener
        whitener = ldexp(whitener, -self._factorization.gram.scale.exponent[:, None])
        return whitener @ self._rotation

    @cached_property
    def all_values(self) -> Array:
        """The eigenvalues with the zeros, (..., columns)."""
        values = np.zeros(self.vectors.shape[:-1])
        values[..., : self.values.shape[-1]] = self.values
        return values

    @cached_property
    def all_vectors(self) -> Array:
        """The eigenvectors with those of the null space, (..., columns, columns)."""
        return np.concatenate([self.vectors, _fix_signs(self._factorization.null_space)], axis=-1)


class Eigen(Factorization):
    """A + ridge I within its ``rank`` leading eigen-directions. A stack's ridge is (members, 1)."""

    def __init__(self, gram: Gram, spectrum: Spectrum, ridge: float | Array, rank: int) -> None:
        super().__init__(gram)
        self.rank = rank
        self._spectrum, self._ridge = spectrum, np.expand_dims(ridge, -1)

    def solve(self, right: Matrix) -> Matrix:
        """Return θ = Σ v vᴴ right / (λ + ridge)."""
        theta: Matrix = self._project(as_float64(right))
        values = self._spectrum.values
        if self.gram.is_precise and (values[..., self.rank - 1] < _DROWNED * values[..., 0]).any():
            # The rounding of ``right`` along the largest direction drowns its part along the least.
            theta = Twofold(theta)
            ridge = np.ldexp(self._ridge, -2 * self.gram.scale.exponent[..., None])
            for _ in range(_REFINEMENTS):
                residual = right - self.gram.times(ALL, ALL, theta) - theta * ridge
                theta += self._project(as_float64(residual))
        return theta

    def _project(self, right: Array) -> Array:
        units, spectrum = self.gram.scale.exponent[..., None], self._spectrum
        along = spectrum.solve_in_eigenbasis(ldexp(right, units), self._ridge, self.rank)
        return ldexp(spectrum.vectors[..., : self.rank] @ along, units)


def _fix_signs(vectors: Array) -> Array:
    """Make the first sizeable entry of each vector positive, so that figures never flip."""
    is_sizeable = np.abs(vectors) > 0.5 / np.sqrt(vectors.shape[-2])
    leading = np.take_along_axis(vectors, is_sizeable.argmax(axis=-2, keepdims=True), axis=-2)
    return vectors * (np.abs(leading) / leading)
