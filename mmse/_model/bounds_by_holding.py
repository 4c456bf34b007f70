"""Bounds for any Φ, singular too, one target at a time: the active-set method with exact solves.

A weight that stands on a bound is held there by a constraint, so θ has the digits and the rank
rules of any other fit. A search in float64 guesses which to hold, and one solve mostly confirms it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from scipy.linalg import lstsq, qr

from .._data.options import Bounds, Constraints
from .._moments.moments import Moments
from .._numerics.arrays import Array
from .._numerics.routes.active_set import minimize_in_box
from .._numerics.routes.choice import factorize
from .constraints import Restriction, find_independent_rows, find_largest
from .estimate import Estimate

# For the guess, constraints enter as rows of this weight.
_PENALTY = 1e5
# A slope of J below this share of its terms may be their rounding.
_FLAT = 1e-13
# This is the tightest tolerance that SciPy's `linprog` takes.
_FEASIBLE = 1e-10
# A fit with this many weights held by constraints takes about a minute, which grows as their cube.
_MOST_HOLDS = 2000

# Returns the best estimate from some moments, under any constraints.
Solver: TypeAlias = Callable[[Moments, Constraints | None], Estimate]


def solve_one_target(
    m: Moments, ridge: float, constraints: Constraints | None, bounds: Bounds, solve: Solver
) -> Estimate:
    """Return the best estimate of one target within the bounds."""
    low, high = bounds
    held = np.where(low == high, low, np.nan)  # the value of each held weight, and NaN if free
    estimate = solve(m, _add_holds(held, constraints))
    theta = estimate.theta[:, 0]
    if ((low <= theta) & (theta <= high) | (low == high)).all():
        return estimate.replace_theta(theta.clip(low, high))

    guess = _guess(m, ridge, _add_holds(held, constraints), theta, bounds)
    point = _find_feasible_point(guess, constraints, bounds) if constraints else guess
    held = np.where((point == guess) & ((point == low) | (point == high)), point, np.nan)
    if m.equations.is_wide:
        # It needs few of its weights. If the others were free and then crossed their bounds, they
        # would have to be held one by one.
        shortest = _solve_with_holds(m, held, constraints, solve).theta[:, 0]
        if (np.isnan(held) & (shortest.clip(low, high) != shortest)).any():
            held[(point == 0) & (np.isfinite(low) | np.isfinite(high))] = 0
    tried = set()  # rounding could else lead round in a circle
    while True:
        estimate = _solve_with_holds(m, held, constraints, solve)
        theta = np.where(np.isnan(held), estimate.theta[:, 0], held)
        inside = theta.clip(low, high)
        if (inside != theta).any():  # J falls all the way to θ, so go as far as the first bound
            shares = (theta - inside) / np.where(inside != theta, theta - point, 1)
            first = shares.argmax()
            point = (theta + (point - theta) * shares[first]).clip(low, high)
            point[first] = held[first] = inside[first]
            continue
        point, estimate = theta, estimate.replace_theta(theta)
        state = held.tobytes()
        pulled = _find_pulled_weights(estimate, ridge, constraints, held, bounds)
        untried = [weight for weight in pulled if (state, weight) not in tried]
        if not untried:
            return estimate
        tried.add((state, untried[0]))
        held[untried[0]] = np.nan


def _find_pulled_weights(
    best: Estimate, ridge: float, constraints: Constraints | None, held: Array, bounds: Bounds
) -> list[int]:
    """Return the held weights that would lower J if they were freed, the steepest first."""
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
            multipliers = _compute_multipliers(
                constraints.A[:, is_free], slope[is_free], size[is_free]
            )
            slope = slope - multipliers @ constraints.A
            size = size + np.abs(multipliers) @ np.abs(constraints.A)
        slope = (slope / size)[:features]
    can_descend = np.where(slope > 0, held > bounds.low, held < bounds.high)
    steepness = np.where(can_descend, np.abs(slope), 0)
    found = np.flatnonzero(steepness > _FLAT)
    return found[np.argsort(-steepness[found])].tolist()


def _compute_multipliers(a: Array, slope: Array, size: Array) -> Array:
    """Return Lagrange's μ, for which μ A is J's slope, from the slopes with the least rounding."""
    if not (a.any() and size.any() and np.isfinite(size).all()):
        return np.zeros(len(a))
    rank = len(find_independent_rows(Constraints(a, np.zeros(len(a)))))
    rows = find_largest(a, axis=1)
    trust = 1 / np.maximum(size / size.max(), _FLAT)
    basis = qr(a / rows * trust, mode="r", pivoting=True)[1][:rank]
    square = (a / rows)[:, basis]
    columns = find_largest(square, axis=0)
    return lstsq((square / columns).T, slope[basis] / columns[0])[0] / rows[:, 0]


def _find_feasible_point(guess: Array, constraints: Constraints, bounds: Bounds) -> Array:
    """Return a θ that meets the constraints and the bounds, and keeps near the guess's bounds."""
    from scipy.optimize import linprog

    a, features = constraints.A, len(guess)
    box = np.tile([-np.inf, np.inf], (a.shape[1], 1))
    box[:features] = np.transpose(bounds)
    # `linprog` has absolute tolerances, so everything is scaled near 1, by powers of two.
    units = _round_up_to_power_of_two(find_largest(a, axis=0)[0])
    rows = find_largest(a / units, axis=1)
    a = a / units / rows
    b = constraints.b / rows[:, 0]
    least = np.zeros(len(box)).clip(*box.T) * units * a.any(axis=0)
    size = _round_up_to_power_of_two(find_largest(np.append(b, least), axis=0))
    away = np.zeros(len(box))
    away[:features] = (guess == bounds.low) * 1.0 - (guess == bounds.high)
    box = box * (units / size)[:, None]
    tight = {"primal_feasibility_tolerance": _FEASIBLE}
    found = linprog(away, A_eq=a, b_eq=b / size, bounds=box, options=tight)
    if not found.success:
        raise _make_contradiction_error()
    point = (found.x * size / units)[:features].clip(*bounds)
    return np.where(a[:, :features].any(axis=0), point, guess)


def _round_up_to_power_of_two(values: Array) -> Array:
    return np.ldexp(1.0, np.frexp(values)[1])


def _solve_with_holds(
    m: Moments, held: Array, constraints: Constraints | None, solve: Solver
) -> Estimate:
    """Return the best estimate with some weights held. Those held at 0 are simply left out."""
    kept = np.flatnonzero(held != 0) if held.any() else np.array([0])  # one feature has to stay
    if len(kept) == len(held):
        return solve(m, _add_holds(held, constraints))
    if constraints:
        a = np.delete(constraints.A, np.setdiff1d(np.arange(len(held)), kept), axis=1)
        constraints = _drop_implied(Constraints(a, constraints.b))
    found = solve(m.select(kept.tolist()), _add_holds(held[kept], constraints))
    theta = np.zeros((len(held), 1))
    theta[kept] = found.theta
    return replace(found, moments=m, theta=theta)


def _add_holds(held: Array, constraints: Constraints | None) -> Constraints | None:
    """Return the constraints, with one more for each weight that is held."""
    index = np.flatnonzero(~np.isnan(held))
    if not len(index):
        return constraints
    if len(index) > _MOST_HOLDS:
        raise ValueError(
            f"the bounds hold {len(index):,} weights, but at most {_MOST_HOLDS:,} can be held "
            "where Φ is singular or a constraint binds the intercept; add a ridge, and leave the "
            "intercept free"
        )
    a, b = constraints or (np.empty((0, len(held))), np.empty(0))
    both = Constraints(
        np.vstack([a, index[:, None] == range(a.shape[1])]), np.append(b, held[index])
    )
    return _drop_implied(both) if constraints else both


def _drop_implied(constraints: Constraints) -> Constraints | None:
    """Return the constraints without those that the others imply, or None if none is left."""
    try:
        rows = find_independent_rows(constraints)
    except ValueError:
        raise _make_contradiction_error() from None
    return Constraints(constraints.A[rows], constraints.b[rows]) if len(rows) else None


def _guess(
    m: Moments, ridge: float, constraints: Constraints | None, best: Array, bounds: Bounds
) -> Array:
    """Return roughly the θ within the bounds that has the least J = J(best) + ‖F (θ − best)‖²."""
    if constraints:
        system = Restriction(m, constraints, ridge).system
        phi, a = system.factorization, system.a.high
    else:
        equations = m.equations
        phi = factorize(equations.phi.with_ridge(ridge)) if ridge else equations.factorization
        a = np.empty((0, phi.gram.size))
    features, units = len(best), np.ldexp(1.0, phi.gram.scale.exponent)
    start = np.zeros(features).clip(*bounds)
    # The unknown is θ − best in balanced units. A constraint on the intercept adds a last entry.
    first, low, high = np.full((3, len(units)), [[0], [-np.inf], [np.inf]])
    is_open = bounds.low < bounds.high  # the others are among the constraints
    for scaled, side in zip((first, low, high), (start, *bounds), strict=True):
        scaled[:features][is_open] = ((side - best) * units[:features])[is_open]
    reach = np.abs(first).max() or 1.0
    first, low, high = first / reach, low / reach, high / reach
    step = minimize_in_box(np.vstack([_PENALTY * a, phi.compute_root() / units]), first, low, high)
    theta = (best + (step * reach / units)[:features]).clip(*bounds)
    landmarks = [(step == place)[:features] for place in (first, low, high)]
    return np.select(landmarks, [start, *bounds], theta)


def _make_contradiction_error() -> ValueError:
    return ValueError("the constraints and the bounds are contradictory: no θ meets them all")
