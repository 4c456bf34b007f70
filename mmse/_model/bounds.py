"""Bounds on θ: checked, and solved for all targets at once where Φ has full rank."""

from __future__ import annotations

import numpy as np

from .._data.checks import as_floating
from .._data.options import Bounds, BoundsLike, Constraints, Options
from .._moments.moments import Moments
from .._numerics.arrays import Array, abs_square, freeze
from .._numerics.gram import Gram
from .._numerics.routes.block_pivoting import BoundedProblem, solve_by_pivoting
from .._numerics.routes.choice import factorize
from .._numerics.routes.cholesky import compute_least_trusted
from .._numerics.routes.lowrank import LowRankGram
from .._numerics.routes.stacked import require_alike
from .._numerics.scale import Scale
from .._numerics.twofold import Matrix, ldexp
from .constraints import arrange_by_name

# Refinement converges on wide data down to a ridge of this share of a column's power.
_LEAST_WIDE_RIDGE = 1e-13
# It may on other data down to this eigenvalue. A target on which it does not is left unconfirmed.
_LEAST_REFINABLE = 1e-14


def check_bounds(pair: BoundsLike, m: Moments, constraints: Constraints | None) -> Bounds:
    """Check the bounds that a user gave, and return them as arrays. None stands for no bound."""
    if not (isinstance(pair, (tuple, list)) and len(pair) == 2):
        raise TypeError("bounds must be a pair (low, high), such as (0, np.inf)")
    features, sides = m.schema.x.width, []
    for given, unbounded in zip(pair, (-np.inf, np.inf), strict=True):
        cells = np.array(arrange_by_name(given, m.names, unbounded, "bounds"), object)
        side = as_floating(np.where(np.equal(cells, None), unbounded, cells), "bounds")  # type: ignore[call-overload]
        if side.shape not in ((), (features,)) or np.isnan(side).any():
            raise ValueError(
                f"each side of bounds must be one number, or {features} of them, with no NaN"
            )
        sides.append(freeze(np.full(features, side)))
    if any(map(np.iscomplexobj, [m.p, *sides, *(constraints or ())])):
        raise ValueError("bounds need a real problem: complex numbers have no order")
    low, high = sides
    is_empty = (low > high) | (low == np.inf) | (high == -np.inf)
    if is_empty.any():
        name = m.names[is_empty.argmax()]
        raise ValueError(f"the bounds on {name!r} leave no room: low must be at most high")
    return Bounds(low, high)


def solve_all_targets(m: Moments, options: Options, bounds: Bounds) -> tuple[Matrix, Array]:
    """Return θ in the equations' units, and for each target whether it is confirmed.

    None is if Φ with its ridge is singular or all but so, or if a constraint binds the intercept.
    """
    equations, features = m.equations, m.schema.x.width
    targets = m.schema.y.width
    unsolved = np.zeros((*m.shape, features, targets)), np.zeros((*m.shape, targets), bool)
    a, b = np.empty((0, features)), np.empty((0, 1))
    if options.constraints:
        a, b = options.constraints.A, options.constraints.by_target
    if a.shape[-1] > features:
        return unsolved
    is_idle = _find_idle_columns(m, a, bounds) & (not options.has_ridge)
    phi, smallest = _make_regular(m, options, is_idle)
    if not np.all(smallest):
        return unsolved

    exponent = equations.joint.scale.exponent
    x_units, y_units = phi.scale.exponent[..., None], exponent[..., None, equations.y]
    change = exponent[..., equations.x, None] - x_units
    with np.errstate(over="ignore"):  # a bound that far away is none
        low, high = (np.ldexp(side[..., None], x_units - y_units) for side in bounds)
    low, high = (np.where(is_idle[..., None], 0, side) for side in (low, high))
    a, b = np.ldexp(a, -x_units.mT), np.ldexp(b, -y_units)
    problem = BoundedProblem(phi, ldexp(equations.p, change), a, b, low, high)
    theta, is_confirmed = solve_by_pivoting(problem, smallest)
    return ldexp(theta, change), is_confirmed


def _find_idle_columns(m: Moments, a: Array, bounds: Bounds) -> Array:
    """Tell which features are constant, in no constraint, and may have the weight 0.

    That weight is then the shortest, and has no bearing on the others. A level of a category that a
    group lacks is such a feature.
    """
    phi = m.equations.phi
    is_constant = phi.power() <= phi.scale.zero_threshold
    return is_constant & ~a.any(axis=-2) & (bounds.low <= 0) & (bounds.high >= 0)


def _make_regular(m: Moments, options: Options, is_idle: Array) -> tuple[Gram, float | Array]:
    """Return Φ with any ridge, and its least eigenvalue, or 0 if pivoting cannot be trusted on it.

    The idle columns become those of the identity. A stack may raise `UnlikeMembers`.
    """
    equations = m.equations
    phi = equations.phi.with_ridge(options.ridge) if options.has_ridge else equations.phi
    if equations.is_wide and isinstance(phi, LowRankGram):  # its stored values count as exact
        return phi, phi.own.min() if phi.own.min() > _LEAST_WIDE_RIDGE else 0.0
    if equations.is_wide and not options.has_ridge:
        return phi, 0.0
    if is_idle.any():
        exponent, *roundings = phi.scale
        scale = Scale(exponent, *(rounding * ~is_idle for rounding in roundings))
        phi = phi.keep_columns(~is_idle, scale).plus_diagonal(is_idle * 1.0, scale)
    factorization = equations.factorization if phi is equations.phi else factorize(phi)
    if factorization.rank < phi.size:
        return phi, 0.0
    if np.all(factorization.smallest):
        return phi, factorization.smallest
    smallest = 1 / abs_square(factorization.rough_whitener).sum(axis=(-2, -1))  # 1 / trace Φ⁻¹
    # A faint ridge would magnify the rounding in the null space of a singular Φ.
    least = (
        compute_least_trusted(phi.scale.bound_rounding_floor())
        if options.has_ridge
        else _LEAST_REFINABLE
    )
    require_alike(smallest > least)
    return phi, smallest * (smallest > least)
