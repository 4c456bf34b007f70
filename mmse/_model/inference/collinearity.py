"""How near Φ is to singular: its condition numbers, and each feature's variance inflation."""

from __future__ import annotations

import numpy as np

from ..._moments.moments import Moments
from ..._numerics.arrays import Array, adjoint
from ..._numerics.gram import ALL
from ..._numerics.routes.eigen import is_representable
from ..._numerics.twofold import as_float64
from ..._support.warnings import UndefinedWarning, warn
from .covariance import divide


def compute_condition(m: Moments) -> Array:
    """Return λmax/λmin of Φ in the user's units, which is infinite if Φ is singular."""
    if m.rank < m.schema.x.width:
        return np.asarray(np.inf)
    if not m.schema.x.width:
        return np.ones(m.shape)
    if not m.shape and not is_representable(m.equations.factorization.gram):
        warn("the condition number is undefined: Φ is beyond float64's range", UndefinedWarning)
        return np.asarray(np.nan)
    values = m.eigenvalues
    return np.asarray(divide(values[..., 0], values[..., -1]))


def compute_unit_free_condition(m: Moments) -> float:
    """Return λmax/λmin of Φ once each feature is scaled to a power of 1."""
    if m.rank < m.schema.x.width:
        return np.inf
    if not m.schema.x.width:
        return 1.0
    factorization = m.equations.factorization
    sizes = np.sqrt(factorization.gram.power())[:, None]
    scaled = as_float64(factorization.gram.block(ALL, ALL)) / sizes / sizes.T
    # λmin may lie below the rounding of λmax, so it is taken from the inverse's largest.
    root = factorization.whitener * sizes
    return float(np.linalg.eigvalsh(scaled)[-1] * np.linalg.eigvalsh(root @ adjoint(root))[-1])


def compute_vif(m: Moments, has_constant: bool) -> Array:
    """Return Φᵢᵢ (Φ⁻¹)ᵢᵢ, where Φᵢᵢ is about the mean if other columns make a constant."""
    factorization = m.equations.factorization
    power = factorization.gram.power()
    if has_constant and not m.is_centered:
        centered = m.summary.centered.factorization
        variance = centered.gram.rescale(factorization.gram.scale.exponent).power()
        power = np.where(centered.undetermined, power, variance)
    return np.where(
        factorization.undetermined, np.inf, power * factorization.compute_inverse_diagonal()
    )
