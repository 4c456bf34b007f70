"""Bounds on θ, by the active-set method: those that bind become constraints of an exact solve.

SciPy's solvers guess which bind, on a factor of Φ, and the first solve nearly always confirms it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import lstsq, qr

from .._data.checks import as_floating
from .._data.options import Bounds, Constraints
from .._moments.moments import Moments
from .._numerics.arrays import Array, freeze
from .._numerics.routes.choice import factorize
from .constraints import Restriction, by_name, independent, largest
from .estimate import Estimate

# For the guess, constraints enter as rows of this weight.
_PENALTY = 1e5
# A slope of J below this share of its terms may be their rounding.
_FLAT = 1e-13
# The tightest tolerances that SciPy's solvers take: for a feasible point, and for the guess.
_FEASIBLE, _SETTLED = 1e-10, 1e-15
# The guess may take this many steps for each weight: ten times SciPy's default for `nnls`.
_STEPS = 30


Solver: TypeAlias = Callable[[Moments, Constraints | None], Estimate]


def check_bounds(pair: Any, m: Moments, constraints: Constraints | None) -> Bounds:
    """The bounds that a user gave. None is no bound."""
    if not (isinstance(pair, (tuple, list)) and len(pair) == 2):
        raise TypeError("bounds must be a pair (low, high), such as (0, np.inf)")
    features, sides = m.schema.x.width, []
    for given, unbounded in zip(pair, (-np.inf, np.inf), strict=True):
        cells = np.array(by_name(given, m.names, unbounded, "bounds"), object)
        side = as_floating(np.where(np.equal(cells, None), unbounded, cells), "bounds")  # type: ignore[call-overload]
        if side.shape not in ((), (features,)) or np.isnan(side).any():
            raise ValueError(f"each of bounds must be one number, or {features}, and none NaN")
        sides.append(freeze(np.full(features, side)))
    if any(map(np.iscomplexobj, [m.p, *sides, *(constraints or ())])):
        raise ValueError("bounds need a real problem: complex numbers have no order")
    low, high = sides
    if (is_empty := (low > high) | (low == np.inf) | (high == -np.inf)).any():
        name = m.names[is_empty.argmax()]
        raise ValueError(f"the bounds on {name!r} leave no room: low must be at most high")
    return Bounds(low, high)


def within_bounds(
    m: Moments,
    ridge: float,
    constraints: Constraints | None,
    bounds: Bounds,
    solve: Solver,
) -> Estimate:
    """The best estimate of one target. ``solve`` gives the best under any constraints."""
    low, high = bounds
    held = np.where(low == high, low, np.nan)  # the value of each weight that a bound holds
    estimate = solve(m, _holding(held, constraints))
    theta = estimate.theta[:, 0]
    if ((low <= theta) & (theta <= high) | (low == high)).all():
        return estimate.with_theta(theta.clip(low, high))
    guess = _guess(m, ridge, _holding(held, constraints), theta, bounds)
    point = _feasible(guess, constraints, bounds) if constraints else guess
    held = np.where((point == guess) & ((point == low) | (point == high)), point, np.nan)
    tried = set()  # rounding could else lead round in a circle
    while True:
        estimate = _best_holding(m, held, constraints, solve)
        theta = np.where(np.isnan(held), estimate.theta[:, 0], held)
        inside = theta.clip(low, high)
        if (inside != theta).any():  # J falls all the way to θ, so go as far as the first wall
            shares = (theta - inside) / np.where(inside != theta, theta - point, 1)
            first = shares.argmax()
            point = (theta + (point - theta) * shares[first]).clip(low, high)
            point[first] = held[first] = inside[first]
            continue
        point, estimate = theta, estimate.with_theta(theta)
        moves = (
            (held.tobytes(), j) for j in _held_back(estimate, ridge, constraints, held, bounds)
        )
        if (move := next((move for move in moves if move not in tried), None)) is None:
            return estimate
        tried.add(move)
        held[move[1]] = np.nan


def _held_back(
    best: Estimate, ridge: float, constraints: Constraints | None, held: Array, bounds: Bounds
) -> list[int]:
    """The held weights that would lower J by leaving their bound, the steepest first."""
    m, theta, features = best.moments, best.theta[:, 0], len(held)
    with np.errstate(all="ignore"):
        deviation = np.sqrt(m.power)
        slope = m.gradient(theta) / 2 + ridge * theta
        size = deviation * (deviation @ np.abs(theta)) + np.abs(m.p) + ridge * np.abs(theta)
        if constraints:
            if constraints.A.shape[1] > features:  # J has the term offset², and the intercept too
                along_offset = np.append(best.center, 1) * best.offset
                slope = np.append(slope, 0) + along_offset
                size = np.append(size, 0) + np.abs(along_offset)
            is_free = np.append(np.isnan(held), True)[: len(slope)]
            multipliers = _multipliers(constraints.A[:, is_free], slope[is_free], size[is_free])
            slope = slope - multipliers @ constraints.A
            size = size + np.abs(multipliers) @ np.abs(constraints.A)
        outward = (held == bounds.high) * 1.0 - (held == bounds.low)
        steepness = outward * (slope / size)[:features]
    found = np.flatnonzero(steepness > _FLAT)
    return found[np.argsort(-steepness[found])].tolist()


def _multipliers(a: Array, slope: Array, size: Array) -> Array:
    """Lagrange's μ, for which μ A is the slope. It is read from the slopes with least rounding."""
    if not (a.any() and size.any() and np.isfinite(size).all()):
        return np.zeros(len(a))
    rank = len(independent(Constraints(a, np.zeros(len(a)))))
    rows = largest(a, axis=1)
    trust = 1 / np.maximum(size / size.max(), _FLAT)
    basis = qr(a / rows * trust, mode="r", pivoting=True)[1][:rank]
    square = (a / rows)[:, basis]
    columns = largest(square, axis=0)
    return lstsq((square / columns).T, slope[basis] / columns[0])[0] / rows[:, 0]


def _feasible(guess: Array, constraints: Constraints, bounds: Bounds) -> Array:
    """A θ that meets the constraints and the bounds, as near as may be to the guess's walls."""
    from scipy.optimize import linprog

    a, features = constraints.A, len(guess)
    box = np.tile([-np.inf, np.inf], (a.shape[1], 1))
    box[:features] = np.transpose(bounds)
    # The solver's tolerances are absolute, so all is brought near 1, by exact powers of two.
    units = _power_of_two(largest(a, axis=0)[0])
    rows = largest(a / units, axis=1)
    a = a / units / rows
    b = constraints.b / rows[:, 0]
    least = np.zeros(len(box)).clip(*box.T) * units * a.any(axis=0)
    size = _power_of_two(largest(np.append(b, least), axis=0))
    away = np.zeros(len(box))
    away[:features] = (guess == bounds.low) * 1.0 - (guess == bounds.high)
    box = box * (units / size)[:, None]
    tight = {"primal_feasibility_tolerance": _FEASIBLE}
    found = linprog(away, A_eq=a, b_eq=b / size, bounds=box, options=tight)
    if not found.success:
        raise _infeasible()
    point = (found.x * size / units)[:features].clip(*bounds)
    return np.where(a[:, :features].any(axis=0), point, guess)


def _power_of_two(values: Array) -> Array:
    return np.ldexp(1.0, np.frexp(values)[1])


def _best_holding(
    m: Moments, held: Array, constraints: Constraints | None, solve: Solver
) -> Estimate:
    """The best estimate with some weights held. Those at 0, often most, are simply left out."""
    kept = np.flatnonzero(held != 0)
    if not 0 < len(kept) < len(held):
        return solve(m, _holding(held, constraints))
    if constraints:
        a = np.delete(constraints.A, np.flatnonzero(held == 0), axis=1)
        constraints = _reduced(Constraints(a, constraints.b))
    found = solve(m.select(kept.tolist()), _holding(held[kept], constraints))
    theta = np.zeros((len(held), 1))
    theta[kept] = found.theta
    return replace(found, moments=m, theta=theta)


def _holding(held: Array, constraints: Constraints | None) -> Constraints | None:
    """The constraints, with one more for each weight that is held."""
    index = np.flatnonzero(~np.isnan(held))
    if not len(index):
        return constraints
    a, b = constraints or (np.empty((0, len(held))), np.empty(0))
    both = Constraints(
        np.vstack([a, index[:, None] == range(a.shape[1])]), np.append(b, held[index])
    )
    return _reduced(both) if constraints else both


def _reduced(constraints: Constraints) -> Constraints | None:
    try:
        rows = independent(constraints)
    except ValueError:
        raise _infeasible() from None
    return Constraints(constraints.A[rows], constraints.b[rows]) if len(rows) else None


def _guess(
    m: Moments, ridge: float, constraints: Constraints | None, best: Array, bounds: Bounds
) -> Array:
    """Roughly, the θ in the box with the least J = J(best) + ‖F (θ − best)‖²."""
    if constraints:
        system = Restriction(m, constraints, ridge).system
        phi, a = system.factorization, system.a.high
    else:
        phi = (
            factorize(m.equations.factorization.gram.with_ridge(ridge))
            if ridge
            else m.equations.factorization
        )
        a = np.empty((0, phi.gram.size))
    units = np.ldexp(1.0, phi.gram.scale.exponent)
    features = len(best)
    low, high = np.full((2, len(units)), [[-np.inf], [np.inf]])
    is_open = bounds.low < bounds.high  # the others are among the constraints
    for scaled, side in zip((low, high), bounds, strict=True):
        scaled[:features][is_open] = ((side - best) * units[:features])[is_open]
    reach = max(low.max(), -high.min())
    low, high = low / reach, high / reach
    high = np.maximum(high, np.nextafter(low, np.inf))  # a narrow box may round to none
    step = _boxed(np.vstack([_PENALTY * a, phi.root() / units]), low, high)
    theta = (best + (step * reach / units)[:features]).clip(*bounds)
    theta = np.where((step <= low)[:features], bounds.low, theta)
    return np.where((step >= high)[:features], bounds.high, theta)


def _boxed(matrix: Array, low: Array, high: Array) -> Array:
    """The least ‖matrix · step‖ within bounds."""
    from scipy.optimize import lsq_linear, nnls

    if not len(matrix):
        return np.zeros(len(low)).clip(low, high)
    steps = _STEPS * len(low)
    if np.isfinite(low).all() and np.isinf(high).all():  # far quicker on many features
        return low + nnls(matrix, -matrix @ low, maxiter=steps)[0]
    return lsq_linear(
        matrix, np.zeros(len(matrix)), (low, high), "bvls", tol=_SETTLED, max_iter=steps
    ).x


def _infeasible() -> ValueError:
    return ValueError("the constraints and the bounds are contradictory: no θ meets them all")
