"""θ for many ridges, from one eigen-decomposition of Φ wherever that keeps its digits."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._data.options import Options
from .._moments.moments import Moments
from .._numerics.arrays import Array
from .solver import compute_estimate

# Takes a stack of θ, or of its coordinates along the columns of a basis, to a result for each.
Evaluation = Callable[[Array, Array | None], Array]


def evaluate_ridges(m: Moments, ridges: Array, evaluate: Evaluation) -> Array:
    """Return what ``evaluate`` makes of each ridge's θ. A held-out error need never form θ."""
    equations = m.equations
    # For wide data each solve is as small as the rows are few.
    is_spectral = np.zeros(len(ridges), bool) if equations.is_wide else m.spectrum.suits(ridges)
    parts = []
    if is_spectral.any():
        p = equations.joint.unscale_block(equations.x, equations.y)
        coordinates = m.spectrum.solve_in_eigenbasis(p, ridges[is_spectral, None, None], m.rank)
        parts.append(evaluate(coordinates, m.spectrum.vectors))
    if not is_spectral.all():
        others = ridges[~is_spectral].tolist()
        thetas = [compute_estimate(m, Options(ridge=ridge)).theta for ridge in others]
        parts.append(evaluate(np.array(thetas), None))
    place = np.argsort(np.argsort(~is_spectral, kind="stable"))
    return np.concatenate(parts)[place]


def solve_for_ridges(m: Moments, ridges: Array) -> Array:
    """Return θ for each ridge, (ridges, features, targets)."""
    return evaluate_ridges(
        m, ridges, lambda theta, basis: theta if basis is None else basis @ theta
    )
