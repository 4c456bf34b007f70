"""Covariances that are held as uncorrelated coordinates, so that no variance can be negative."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import scipy  # which loads scipy.sparse on first use, so a plain fit does not wait for it

from ..._numerics.arrays import Array, adjoint
from ..._numerics.threads import cached_property

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The variances of coordinates that all have a variance of 1.
UNIT_VARIANCES = np.ones(1)
UNIT_VARIANCES.setflags(write=False)
# A band of this many rows of a large matrix stays in cache while it is mirrored.
_BAND = 128
# Rows with a smaller share of nonzeros, as when they pick out pilots, multiply quicker as sparse.
_SPARSE = 0.02


@dataclass(eq=False)
class FactoredCovariance:
    """C = A diag(v) Aᴴ: the covariance of A u, for uncorrelated coordinates u of variances v.

    Attributes
    ----------
    variances : ndarray, shape (..., coordinates), or (..., 1) if all are equal
        They are above 0, and may be infinite. With ``axes``, each is 1 or infinite.
    axes : ndarray of shape (..., variables, coordinates), or None for the identity
    known_diagonal, matrix : ndarray or None
        C's diagonal and C itself, where they are at hand already.
    """

    variances: Array
    axes: Array | None = None
    known_diagonal: Array | None = None
    matrix: Array | None = None

    @property
    def stack(self) -> tuple[int, ...]:
        """The stack's axes."""
        return self.variances.shape[:-1] if self.axes is None else self.axes.shape[:-2]

    @property
    def factored(self) -> FactoredCovariance:
        """The object itself, for callers that also take covariances that are not yet factored."""
        return self

    @property
    def precisions(self) -> Array | float:
        """1/v for each coordinate."""
        return 1.0 if self.variances is UNIT_VARIANCES else 1 / self.variances

    @property
    def is_finite(self) -> bool:
        """Whether no coordinate has an infinite variance."""
        return self.variances is UNIT_VARIANCES or self._has_finite_variances

    @cached_property
    def _has_finite_variances(self) -> bool:
        return bool(np.isfinite(self.variances).all())

    @property
    def has_rounded_infinite_axes(self) -> bool:
        """Whether an infinite axis is rounded, so that what is blind to it may seem to see it."""
        return self.axes is not None and not self.is_finite

    @cached_property
    def is_zero(self) -> bool:
        """Whether no variable has any variance."""
        return not self.diagonal.any()

    @cached_property
    def has_every_variance(self) -> bool:
        """Whether every variable has some variance."""
        return bool(self.diagonal.all())

    @cached_property
    def diagonal(self) -> Array:
        """Each variable's variance, which is infinite if it has a part on an infinite axis."""
        if self.known_diagonal is not None:
            return self.known_diagonal
        if self.axes is None:
            return self.variances
        diagonal = np.vecdot(self.axes, self.axes).real
        if not self.is_finite:
            diagonal[(self.axes * np.isinf(self.variances)[..., None, :]).any(axis=-1)] = np.inf
        return diagonal

    def compute_root(self, size: int) -> Array:
        """Return an L of ``size`` rows with L Lᴴ = C. An infinite axis keeps its own column."""
        if self.axes is not None:
            return self.axes
        deviations = np.sqrt(np.where(np.isinf(self.variances), 1, self.variances))
        return np.eye(size) * deviations[..., None, :]

    def compute_matrix(self, size: int) -> Array:
        """Return C, of ``size`` rows, with NaN beside an infinite variance."""
        if self.matrix is not None:
            return self.matrix
        matrix = multiply_by_adjoint(self.compute_root(size))
        if not self.is_finite:
            is_infinite = np.broadcast_to(np.isinf(self.diagonal), matrix.shape[:-1])
            matrix[is_infinite[..., None] | is_infinite[..., None, :]] = np.nan
        np.einsum("...ii->...i", matrix)[...] = self.diagonal
        return matrix

    def premultiply(self, rows: Array | csr_array) -> Array:
        """Return rows @ C, for one finite covariance."""
        if self.matrix is not None:
            is_selection = isinstance(rows, np.ndarray) and np.mean(rows != 0) < _SPARSE
            return (scipy.sparse.csr_array(rows) if is_selection else rows) @ self.matrix
        if self.axes is not None:
            return rows @ self.axes @ adjoint(self.axes)
        return (rows if isinstance(rows, np.ndarray) else rows.toarray()) * self.variances


@dataclass(eq=False)
class WhitenedNoise:
    """Noise whose combinations ``axesᴴ @ noise`` are uncorrelated, and have these ``variances``.

    The shapes are as in `FactoredCovariance`. A variance may be 0, or infinite.
    """

    variances: Array
    axes: Array | None = None

    @property
    def stack(self) -> tuple[int, ...]:
        """The stack's axes."""
        return self.variances.shape[:-1] if self.axes is None else self.axes.shape[:-2]

    @cached_property
    def has_exact(self) -> bool:
        """Whether some combination of the observations has no noise."""
        return not self.variances.all()

    @cached_property
    def _weights(self) -> Array:
        """1/σ as a column, or with ``axes`` the whole whitener. No observation may be exact."""
        weights = self.variances[:, None] ** -0.5
        return weights if self.axes is None else weights * adjoint(self.axes)

    def whiten_rows(self, rows: Array | csr_array) -> Array | csr_array:
        """Combine a matrix's rows, one for each observation, so that their noise is white."""
        if self.axes is not None:
            return self._weights @ rows
        if isinstance(rows, np.ndarray):
            return self._weights * rows
        weights = np.broadcast_to(self._weights[:, 0], rows.shape[0])
        return scipy.sparse.diags_array(weights) @ rows

    def whiten_vectors(self, x: Array) -> Array:
        """Do what `whiten_rows` does, to observations along the last axis."""
        return x * self._weights[:, 0] if self.axes is None else x @ self._weights.T


def multiply_by_adjoint(root: Array, sign: int = 1, base: Array | None = None) -> Array:
    """Return base ± root rootᴴ. One triangle mirrors the other, so it is exactly Hermitian."""
    size = root.shape[-2]
    product = np.empty((*root.shape[:-1], size), root.dtype)
    right = sign * adjoint(root)
    for start in range(0, size, _BAND):
        band, before, through = slice(start, start + _BAND), slice(start), slice(start + _BAND)
        np.matmul(root[..., band, :], right[..., through], out=product[..., band, through])
        if base is not None:
            product[..., band, through] += base[..., band, through]
        np.conjugate(product[..., band, before].mT, out=product[..., before, band])
        corner = product[..., band, band]
        corner[...] = (corner + adjoint(corner)) / 2
    return product
