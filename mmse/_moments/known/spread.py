"""x = H s + noise: its moments, and its covariances as independent coordinates with variances."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._data.checks import as_floating, make_nonfinite_error
from ..._data.layout import StackLayout
from ..._numerics.arrays import Array, adjoint
from ..._numerics.factorization import Factorization
from ..._numerics.gram import make_known_gram
from ..._numerics.routes.basis import Basis
from ..._numerics.routes.choice import factorize
from ..._numerics.routes.stacked import split_by_rank
from ..._numerics.twofold import ldexp
from .statistics import balance_hermitian, check_semidefinite, get_given_resolution

# A linear model with this many observations for each source is not formed as a matrix.
_TALL = 32
# A variance computed as z z* may have an imaginary part of this share, from rounding.
_IMAGINARY = 1e-8


class Spread(NamedTuple):
    """Uncorrelated coordinates u of these variances, (..., 1 or size), which may be 0 or infinite.

    A signal is ``axes @ u``, and a noise's u is ``axesᴴ @ noise``. None stands for the identity.
    """

    variances: Array
    axes: Array | None = None

    @property
    def stack(self) -> tuple[int, ...]:
        """The stack's axes."""
        return self.variances.shape[:-1] if self.axes is None else self.axes.shape[:-2]


def _by_root(phi: Factorization) -> tuple[Array, Array]:
    return adjoint(phi.root()), np.ones(phi.gram.size)


def signal_spread(covariance: Any, size: int) -> Spread:
    """The prior. A signal that is known exactly has an axis of zeros."""
    spread = _spread(covariance, size, "signal_cov", _by_root)
    if (is_known := spread.variances == 0).any():
        return Spread(spread.variances + is_known, np.eye(size) * ~is_known[..., None, :])
    return spread


def noise_spread(covariance: Any, size: int) -> Spread:
    """The noise. Combinations of the observations that have none get a variance of 0."""

    def whitener(phi: Factorization) -> tuple[Array, Array]:
        exponent = phi.gram.scale.exponent[..., None]
        return ldexp(whitener_and_nulls(phi), -exponent), np.arange(size) < phi.rank

    return _spread(covariance, size, "noise_cov", whitener)


def whitener_and_nulls(phi: Factorization) -> Array:
    """A square matrix: the whitener's columns, and then one for each relation that gives zero."""
    if not isinstance(phi, Basis):
        return phi.whitener
    weights = phi.relations.weights
    nulls = np.zeros((*weights.shape[:-2], phi.gram.size, len(phi.dependent)), phi.whitener.dtype)
    nulls[..., phi.independent, :], nulls[..., phi.dependent, :] = -weights, np.eye(nulls.shape[-1])
    return np.concatenate([phi.whitener, nulls], axis=-1)


def _spread(
    covariance: Any, size: int, label: str, factored: Callable[[Factorization], tuple[Array, Array]]
) -> Spread:
    values = as_floating(covariance, label)
    if values.shape[-2:] not in ((), (1,), (size,), (1, 1), (1, size), (size, size)):
        raise ValueError(
            f"{label} has shape {values.shape}; to fit H, give a number, {size} variances or a "
            f"{size} × {size} matrix. A stack ends in (1, 1), (1, {size}) or ({size}, {size})"
        )
    values = np.atleast_2d(values)
    layout = StackLayout(values.shape[:-2])
    diagonal = values.diagonal(0, -2, -1)
    flat = values.reshape(-1, *values.shape[-2:])
    if values.shape[-2] == 1 or np.count_nonzero(values) == np.count_nonzero(diagonal):
        variances = values[..., 0, :] if values.shape[-2] == 1 else diagonal
        listed = variances.reshape(len(flat), -1)
        layout.checked(lambda index: _check_variances(listed[index], label))
        return Spread(variances.real.copy())

    def gram(index: Any) -> Any:
        return make_known_gram(
            hermitian(flat[index], label), get_given_resolution(covariance, label)
        )

    layout.checked(lambda index: check_semidefinite(gram(index), label))
    axes = np.zeros(flat.shape, flat.dtype)
    variances = np.empty(flat.shape[:-1])
    parts = split_by_rank(lambda index: factored(factorize(gram(index))), np.arange(len(flat)))
    for index, (columns, own) in parts:
        axes[index, :, : columns.shape[-1]], variances[index] = columns, own
    return Spread(variances.reshape(values.shape[:-1]), axes.reshape(values.shape))


def _check_variances(values: Array, label: str) -> None:
    if np.isnan(values).any():
        raise make_nonfinite_error(label, np.nan, "")
    if (values.real < 0).any() or (np.abs(values.imag) > _IMAGINARY * values.real).any():
        raise ValueError(f"{label} has a negative or complex variance; give real ones, 0 or more")


def hermitian(values: Array, label: str) -> Array:
    """Check a matrix, and make it exactly Hermitian."""
    matrix, exponent = balance_hermitian(values, label)
    return ldexp(matrix, exponent[..., None] + exponent[..., None, :])
