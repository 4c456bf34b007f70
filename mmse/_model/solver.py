"""From moments to a solution. `compute_estimate` finds θ and J, and then the intercept.

The formulas themselves are in `_numerics/equations.py`.
"""

from __future__ import annotations

import numpy as np

from .._data.checks import check_integer, check_nonnegative, format_names
from .._data.options import Bounds, Constraints, Options
from .._data.schema import ColumnSchema
from .._moments.moments import Moments, check_single
from .._numerics.arrays import Array, abs_square, adjoint, freeze
from .._numerics.routes.eigen import Eigen
from .._numerics.routes.stacked import ALONE, require_alike
from .._numerics.twofold import Matrix, Twofold, as_float64, ldexp
from .._support.progress import Progress
from .._support.warnings import RankWarning, warn
from .bounds import check_bounds, solve_all_targets
from .bounds_by_holding import solve_one_target
from .constraints import Restriction, check_constraints, make_stated_values_exact
from .estimate import Estimate
from .relations import resolve_text
from .report import describe_singular_solution
from .solution import Solution

# Below this for each row, times σ² + ‖θ‖², the precise sums cannot tell J from zero. Their error
# has a least size, and stops growing at the length of a block.
_LEAST_COST, _FEWEST_ROWS, _MOST_ROWS = 2.0**-105, 2.0**6, 2.0**13

_PLAIN = Options()


def solve_quietly(m: Moments, options: Options = _PLAIN) -> Solution:
    """Solve the moments of one problem, with no warning if Φ is singular."""
    check_single(m)
    options = _match_options(options, m)
    with m.equations.limit_threads():
        return Solution(compute_estimate(m, options), options)


def compute_estimate(m: Moments, options: Options) -> Estimate:
    """Find the θ that checked options ask for, and its J. The moments may be those of a stack."""
    equations, ridge = m.equations, options.ridge
    if options.bounds:
        return _solve_within_bounds(m, options, options.bounds)
    if options.constraints:
        theta, offset = Restriction(m, options.constraints, ridge).solve()
        cost = equations.cost(theta) + abs_square(offset)
        return make_stated_values_exact(_make_estimate(m, theta, cost, offset), options)
    if options.components is not None and options.components < m.rank:
        theta = equations.solve(Eigen(equations.phi, m.spectrum, ridge, options.components))
        cost = equations.cost(theta)
    elif options.has_ridge:
        theta, cost = equations.solve_with_ridge(ridge, m.count)
    else:
        theta, cost = equations.theta, equations.minimum  # θ* = Φ⁺p and J* = σ² − pᴴθ*
    return _make_estimate(m, theta, cost)


def _make_estimate(
    m: Moments, theta: Matrix, cost: Matrix, offset: Array | None = None
) -> Estimate:
    """Add the intercept, and take θ from the equations' balanced units to the user's.

    ``offset`` is how far a constraint has moved the estimate at x = E[x] away from E[y].
    """
    equations = m.equations
    exponent, x, y = equations.joint.scale.exponent, equations.x, equations.y
    cost, weights = as_float64(cost), as_float64(theta)
    least = _estimate_cost_rounding(m, weights) if equations.joint.is_precise else 0.0
    cost = np.where(cost <= least, 0.0, cost)
    if m.is_centered:
        intercept = _compute_intercept(m, theta)
    else:
        intercept = np.zeros(cost.shape, weights.dtype)
    weights = freeze(ldexp(weights, exponent[..., None, y] - exponent[..., x, None]))
    if offset is None:
        return Estimate(m, weights, freeze(intercept), cost)
    offset = ldexp(offset, exponent[..., y])
    return Estimate(m, weights, freeze(intercept + offset), cost, offset)


def _compute_intercept(m: Moments, theta: Matrix) -> Array:
    """Return E[y] − θᴴE[x] in the user's units. It is computed in the precision of θ."""
    equations, summary = m.equations, m.summary
    exponent = equations.joint.scale.exponent
    mean = summary.mean if isinstance(theta, Twofold) else summary.mean.high
    mean = ldexp(mean, summary.covariance.scale.exponent - exponent)[..., None]
    intercept = mean[..., equations.y, :] - adjoint(theta) @ mean[..., equations.x, :]
    return ldexp(as_float64(intercept)[..., 0], exponent[..., equations.y])


def _estimate_cost_rounding(m: Moments, theta: Array) -> Array:
    """Return the J of each target that the precise sums cannot tell from zero."""
    rows = np.minimum(np.maximum(0 if m.count is None else m.count, _FEWEST_ROWS), _MOST_ROWS)
    # A balanced target has a power near 1, unless it is zero. Then its unit means nothing.
    power = m.equations.joint.power()[..., m.equations.y] > 0
    return _LEAST_COST * rows[..., None] * (power + np.vecdot(theta.mT, theta.mT).real)


def _solve_within_bounds(m: Moments, options: Options, bounds: Bounds) -> Estimate:
    """Solve all targets at once, and then one at a time any that this could not confirm."""
    theta, is_confirmed = solve_all_targets(m, options, bounds)
    require_alike(np.where(is_confirmed.all(axis=-1), 0, ALONE))
    estimate = _make_estimate(m, theta, m.equations.cost(theta))
    if options.constraints:
        estimate = make_stated_values_exact(estimate, options)
    if is_confirmed.all():
        return estimate

    parts = estimate.theta, estimate.intercept, estimate.cost, np.zeros_like(estimate.cost)
    theta, intercept, cost, offset = (part.copy() for part in parts)
    targets = np.flatnonzero(~is_confirmed).tolist()
    with Progress("targets", len(targets)) as progress:
        for target in targets:
            one = _solve_target_alone(m, target, options, bounds)
            own = slice(target, target + 1)
            theta[:, own], intercept[own] = one.theta, one.intercept
            cost[own], offset[own] = one.cost, one.offset
            progress.advance()
    return Estimate(m, freeze(theta), freeze(intercept), cost, offset)


def _solve_target_alone(m: Moments, target: int, options: Options, bounds: Bounds) -> Estimate:
    """Solve one target within the bounds, by the slow method that takes any Φ."""
    ridge, constraints = float(options.ridge), options.constraints
    if constraints:
        b = constraints.by_target
        constraints = Constraints(constraints.A, b[:, target % b.shape[1]])

    def solve_under(some: Moments, holds: Constraints | None) -> Estimate:
        estimate = compute_estimate(some, Options(ridge=ridge, constraints=holds))
        progress.advance()
        return estimate

    with Progress("solves") as progress:
        return solve_one_target(m.target(target), ridge, constraints, bounds, solve_under)


def _match_options(options: Options, m: Moments) -> Options:
    """Check the options that refer to the features, and put constraints and bounds in arrays."""
    check_has_parameters(m.schema.x, m.is_centered or m.summary.effects is not None)
    if not isinstance(options.ridge, float):
        options = options._replace(ridge=check_nonnegative(options.ridge, "ridge"))
    if options.components is not None:
        check_integer(options.components, "components", 1, m.schema.x.width)
    options = resolve_text(options, m.schema.x, m.is_centered)
    if options.given_constraints is not None:
        constraints = check_constraints(options.given_constraints, m)
        kept = constraints if len(constraints.A) else None
        options = options._replace(constraints=kept, given_constraints=None)
    if options.given_bounds is not None and m.schema.x.width:  # a mean alone has none to keep
        bounds = check_bounds(options.given_bounds, m, options.constraints)
        options = options._replace(bounds=bounds, given_bounds=None)
    return options


def check_has_parameters(features: ColumnSchema, has_intercept: bool) -> None:
    """Refuse a model without features, unless it is the formula y ~ 1, which fits a mean."""
    if not features.width and (not features.encoding or features.encoding.terms):
        raise ValueError("X has no features: a category needs at least two levels")
    if not features.width and not has_intercept:
        raise ValueError("the model has neither a feature nor an intercept; for a mean, fit y ~ 1")


def warn_if_singular(solution: Solution) -> Solution:
    """Warn if the data leave θ undetermined, and refuse a category that looks like an id."""
    m = solution.moments
    if (encoding := m.schema.x.encoding) and m.count:
        encoding.check_levels(m.count)
    if solution.ridge:
        return solution
    factorization = (solution.inference if solution.constraints else m.equations).factorization
    if factorization.rank < (solution.components or factorization.gram.size):
        warn(_describe_singularity(solution), RankWarning)
    return solution


def _describe_singularity(solution: Solution) -> str:
    """Write the warning for a singular Φ."""
    m = solution.moments
    rank = f"Φ has rank {m.rank:,} of {m.schema.x.width:,}"
    outcome = f"so θ* is {describe_singular_solution(solution.options)}"
    if m.equations.is_wide and not solution.constraints:
        return f"{rank}: with more features than rows they are linearly dependent, {outcome}"
    dependent = format_names(solution.dependent, 20)
    verb = "is" if len(solution.dependent) == 1 else "are"
    if effects := m.summary.effects:
        return (
            f"{rank}: {dependent} {verb} explained by the absorbed effects "
            f"{format_names(effects.names)}, or by those and other features, {outcome}"
        )
    if not m.is_centered:
        return f"{rank}: {dependent} {verb} linearly dependent or zero, {outcome}"
    message = f"{rank}: {dependent} {verb} linearly dependent or constant, {outcome}"
    phi = m.equations.phi
    constants = [m.names[i] for i in np.flatnonzero(phi.power() <= phi.scale.zero_threshold)]
    if constants:
        message += f". The intercept takes the constant: drop the column {format_names(constants)}"
    return message
