"""Known statistics: checked for being possible, and arranged as a joint Gram matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._data.checks import as_numeric, check_finite, get_resolution
from ..._data.pairing import get_row_labels, reorder_by_labels, reorder_covariance
from ..._numerics.arrays import Array, adjoint
from ..._numerics.gram import ALL, Gram, make_known_gram
from ..._numerics.limits import check_size
from ..._numerics.routes.choice import CachedEquations
from ..._numerics.twofold import Twofold, as_float64, concatenate, ldexp
from ..summary import MeanAndCovariance

# Moments computed elsewhere carry some rounding, so refuse only what is well beyond the noise.
_MARGIN = 64


def by_their_labels(phi: Any, p: Any, sigma2: Any, names: list[str] | None) -> tuple[Any, Any, Any]:
    """The statistics with any labelled rows in the order of Φ's columns, and σ² in that of p's."""
    features = getattr(phi, "columns", names)
    if get_row_labels(phi) is not None and features is not None and set(phi.index) == set(features):
        phi = reorder_by_labels(phi, features, "phi")
    if (
        features is names
        and (own := get_row_labels(p)) is not None
        and set(own).isdisjoint(names or ())
    ):
        features = None  # the names are new ones
    targets = getattr(p, "columns", None)
    return phi, reorder_by_labels(p, features, "p"), reorder_covariance(sigma2, targets, "sigma2")


def known(phi: Any, p: Any, sigma2: Any) -> MeanAndCovariance:
    """The summary whose joint matrix is [[Φ, p], [pᴴ, σ²]]."""
    if sigma2 is None:
        return _without_power(phi, p)
    own = get_given_resolution(phi, "phi")
    eps = max(own, get_given_resolution(p, "p"), get_given_resolution(sigma2, "sigma2"))
    phi = hermitian(phi, "phi")
    size = len(phi)
    p = np.atleast_1d(check_finite(p, "p"))
    if p.ndim > 2 or len(p) != size or not p.size:
        raise ValueError(f"p has shape {p.shape}, but phi is {size} × {size}; give p {size} rows")
    p = p.reshape(size, -1)
    sigma2, targets = check_finite(sigma2, "sigma2"), p.shape[1]
    if sigma2.shape != (targets, targets) and not (sigma2.ndim < 2 and sigma2.size == targets):
        raise ValueError(
            f"sigma2 has shape {sigma2.shape}; give one E|y|² for each of p's {targets} "
            "column(s), or the matrix E[y yᴴ]"
        )
    power = hermitian(sigma2 if sigma2.ndim == 2 else np.diag(sigma2.ravel()), "sigma2")
    gram = make_known_gram(np.block([[phi, p], [adjoint(p), power]]), eps)
    check_semidefinite(gram.select(slice(size)), "phi")
    if sigma2.ndim == 2:
        _check_targets(gram, size)
    else:
        for target in range(size, size + targets):
            _check_targets(gram.select(np.append(np.arange(size), target)), size)
        if targets > 1:  # their products with each other were not given
            gram = Gram(gram.block(slice(size), ALL), gram.scale, gram.diagonal()[size:])
    gram.scale.sum_rounding[:size] *= own / eps  # Φ's rank depends on its own dtype alone
    return MeanAndCovariance.known(gram, size)


def _without_power(phi: Any, p: Any) -> MeanAndCovariance:
    """σ² is NaN, and so is all that needs it."""
    summary = known(phi, 0 * check_finite(p, "p"), np.zeros(np.shape(p)[1:2] or 1))
    gram, size = summary.covariance, summary.features
    scaled = ldexp(check_finite(p, "p").reshape(size, -1), -gram.scale.exponent[:size, None])
    exponent = np.append(gram.scale.exponent[:size], np.frexp(np.abs(scaled).max(axis=0))[1])
    matrix = concatenate([gram.block(slice(size), slice(size)), ldexp(scaled, -exponent[size:])])
    unknown = Twofold(np.full(gram.size - size, np.nan))
    joint = Gram(matrix, gram.scale._replace(exponent=exponent), unknown)
    _check_range(CachedEquations(joint, slice(size), slice(size, None)))
    return MeanAndCovariance.known(joint, size)


def check_semidefinite(gram: Gram, label: str) -> None:
    """Refuse a matrix that no random vector has."""
    if not _is_semidefinite(gram):
        lowest = np.linalg.eigvalsh(gram.unscaled(ALL, ALL)).min()
        raise ValueError(
            f"{label} is not positive semidefinite (its lowest eigenvalue is {lowest:.3g}), so no "
            "random variables have these moments; check its entries, or give them more digits"
        )


def check_moments(matrix: Array, resolution: float, label: str) -> None:
    """Do what `check_semidefinite` does, for numbers that were rounded this finely."""
    check_semidefinite(make_known_gram(matrix, resolution), label)


def get_given_resolution(values: Any, label: str) -> float:
    """How finely given numbers were rounded: by their dtype, and at best as float64."""
    return max(get_resolution(as_numeric(values, label).dtype), 2.0**-52)


def hermitian(values: Any, label: str) -> Array:
    """A matrix, or a stack of them, checked and made exactly Hermitian."""
    shape = as_numeric(values, label).shape[-2:]
    if shape not in ((), (1,)) and (len(shape) != 2 or shape[0] != shape[1] or not shape[0]):
        raise ValueError(f"{label} has shape {shape}; give a square matrix")
    check_size(max(shape, default=1), f"{label} has", "")
    matrix = np.atleast_2d(check_finite(values, label))
    size = np.sqrt(np.abs(matrix.diagonal(0, -2, -1)))
    tolerance = np.sqrt(get_given_resolution(values, label)) * size[..., None] * size[..., None, :]
    skew = np.abs(matrix - adjoint(matrix)) > tolerance
    if skew.any():
        *member, i, j = np.argwhere(skew)[0]
        matrix = matrix[tuple(member)]
        raise ValueError(
            f"{label} is not symmetric (Hermitian): [{i}, {j}] is {matrix[i, j]:g} but "
            f"[{j}, {i}] is {matrix[j, i]:g}; each must be the other's conjugate"
        )
    return matrix + (adjoint(matrix) - matrix) / 2


def _is_semidefinite(gram: Gram) -> bool:
    matrix = as_float64(gram.matrix)
    silent = gram.power() <= 0
    if matrix[silent].any():
        return False
    try:
        np.linalg.cholesky(
            matrix + (_MARGIN * gram.scale.sum_rounding + silent)[..., None] * np.eye(gram.size)
        )
    except np.linalg.LinAlgError:
        return False
    return True


def _check_range(equations: CachedEquations) -> None:
    miss = np.abs(as_float64(equations.unexplained(equations.theta))).max()
    if (
        miss
        > np.sqrt(equations.joint.scale.sum_rounding.max()) * np.abs(as_float64(equations.p)).max()
    ):
        raise ValueError(
            "p is outside the range of phi: a combination of features that is always zero would "
            "correlate with y, and J would have no minimum; check p against phi's dependent columns"
        )


def _check_targets(gram: Gram, size: int) -> None:
    if _is_semidefinite(gram):
        return
    equations = CachedEquations(gram, slice(size), slice(size, None))
    _check_range(equations)
    power = gram.unscaled_power(equations.y)
    explained = power - np.ldexp(as_float64(equations.minimum), 2 * gram.scale.exponent[size:])
    if (power >= explained).all():
        raise ValueError(
            "sigma2 − pᴴθ is not positive semidefinite, so no targets have these moments; "
            "check sigma2"
        )
    worst = np.argmin(power - explained)
    raise ValueError(
        f"sigma2 is {power[worst]:.15g}, less than pᴴθ = {explained[worst]:.15g}, so the error "
        "would have negative power; sigma2 is E|y|², the power of the target and not of the noise"
    )
