"""The errors of nested models, each with a few more features, from one Cholesky factor."""

from __future__ import annotations

import numpy as np
from scipy.linalg import solve_triangular

from .._numerics.arrays import Array
from .._numerics.twofold import as_float64
from .moments import Moments

# Adding this many times its rounding to the diagonal makes a singular Φ positive definite.
_LIFT = 4


def compute_nested_errors(m: Moments, groups: Array) -> Array:
    """Return E[e eᴴ] of the model with the features ``groups[:k + 1]``, for each k.

    The result has shape (groups, targets, targets). Each error is divided by the root mean square
    of its target, and the entries are then accurate to about 1e-13.
    """
    joint, y, order = m.equations.joint, m.equations.y, groups.ravel()
    power = joint.power()
    is_silent = power <= joint.scale.zero_threshold
    lift = _LIFT * np.maximum(joint.scale.sum_rounding, np.spacing(power)) + is_silent
    factor = np.linalg.cholesky(as_float64(joint.block(order, order)) + np.diag(lift[order]))
    # With Φ = L Lᴴ, each row of L⁻¹p is what one more feature explains.
    rows = solve_triangular(
        factor, as_float64(joint.block(order, y)), lower=True, check_finite=False
    )
    rows = rows.reshape(*groups.shape, -1)
    errors = as_float64(joint.block(y, y)) - np.cumsum(rows.conj().mT @ rows, axis=0)
    size = np.sqrt(np.where(is_silent, 1, power)[y])
    return errors / np.outer(size, size)
