"""The one solver: θ by whichever route suits, then its cost and its intercept."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import check_integer, check_nonnegative, format_names
from .._data.layout import StackLayout, broadcast_stack_shapes, count_axes
from .._moments.many.sources import PrecomputedMoments
from .._moments.moments import Moments
from .._moments.stacks import broadcast_stack
from .._numerics.arrays import Array, abs_square, adjoint, freeze
from .._numerics.routes.choice import CachedEquations, factorize
from .._numerics.routes.eigen import Eigen
from .._numerics.routes.rows import RowGram
from .._numerics.threads import WIDE, limit_threads_for_factoring, serial_blas
from .._numerics.twofold import Matrix, Twofold, as_float64, ldexp
from .._support.warnings import RankWarning, warn
from .bounds import Bounds, check_bounds, within_bounds
from .constraints import Constraints, Restriction, check_constraints, make_stated_values_exact
from .estimate import Estimate, Recipe
from .many.constrained import Member, in_bulk
from .many.fits import Fits, Options, together
from .many.solutions import Solutions, warn_if_singular
from .report import which_solution
from .solution import Solution

# Below this for each row, times 1 + ‖θ‖², the precise sums cannot tell J from zero. Their error
# has a least size, and stops growing at the length of a block.
_LEAST_COST, _FEWEST_ROWS, _MOST_ROWS = 2.0**-105, 2.0**6, 2.0**13
# A ridge that lifts the least eigenvalue to this magnifies no rounding that would show.
_STRONG_RIDGE = 1e-3
# A direction of mere rounding lowers J by about J / rows. One that does this much better is real.
_BEYOND_CHANCE = 10
# The sum over eigen-directions keeps ten digits while λ + ridge is above this share of λmax.
_SPECTRAL = 1e-6


def solve(
    m: Moments,
    ridge: ArrayLike = 0.0,
    components: int | None = None,
    *,
    constraints: tuple[ArrayLike, ArrayLike] | None = None,
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None,
) -> Solution | Any:
    """Solve the normal equations (Φ + ridge I) θ = p of exactly these moments.

    θ minimises J(θ) + ridge ‖θ‖². Where Φ is singular it is the pseudo-inverse solution, of
    minimum norm in the user's units, and one `RankWarning` names the dependent columns.

    Parameters
    ----------
    m : Moments
        Pass ``m.centered()`` for an intercept.
    ridge : float
        Added to Φ's diagonal. It is scikit-learn's ``alpha`` divided by the number of rows.
    components : int, optional
        Keep θ within this many leading eigen-directions of Φ.
    constraints : pair (A, b), shapes (constraints, features) and (constraints,), optional
        Keep ``A @ theta == b``. A last, extra column of A is for the intercept's conjugate. b may
        have a column for each target. Rows that the others imply are allowed.
    bounds : pair (low, high), each a number, None or of shape (features,), optional
        Keep ``low <= theta <= high``, in a real problem. A, low and high may also be dicts, series
        or frames, which are matched to the features by name.

    Returns
    -------
    Solution, or Solutions for a stack
        There ``ridge``, ``constraints`` and ``bounds`` may have stack axes too.

    Examples
    --------
    >>> solution = solve(Moments([[2, 1], [1, 2]], [7, 8], 42))
    >>> solution.theta, solution.mse
    (array([2., 3.]), 4.0)
    >>> solve(solution.moments, constraints=([1, 1], 2)).theta
    array([0.5, 1.5])
    """
    axes = () if constraints is None else _stack_axes(constraints)
    if isinstance(m, Moments) and (m.shape or axes):
        return _solve_many(m, axes, ridge, components, constraints, bounds)
    solution = solve_quietly(m, ridge, components, constraints, bounds)
    if (encoding := m.schema.x.encoding) and m.count:
        encoding.check_levels(m.count)
    if ridge:
        return solution
    phi = solution.inference.factorization if solution.constraints else m.equations.factorization
    if phi.rank < (components or phi.gram.size):
        warn(_singularity(solution), RankWarning)
    return solution


def _stack_axes(constraints: Any) -> tuple[int, ...]:
    A = constraints[0] if isinstance(constraints, (tuple, list)) and constraints else ()
    return np.shape(A)[:-2] if count_axes(A) > 2 else ()


def _solve_many(m: Moments, constraint_axes: tuple[int, ...], *arguments: Any) -> Solutions:
    """`solve` for a stack. Constraints may have stack axes that the moments lack."""
    shape = broadcast_stack_shapes({"the moments": m.shape, "constraints' A": constraint_axes})
    layout, summary = m.summary.layout, m.summary
    if layout is None or shape != m.shape:
        layout = StackLayout(shape)
        summary = broadcast_stack(summary, shape)
    options = Options.checked(layout, m.schema, *arguments)
    return warn_if_singular(
        solved_stack(PrecomputedMoments(summary, m.schema, layout), m.is_centered, options), options
    )


def solved_stack(source: PrecomputedMoments, centered: bool, options: Options) -> Fits:
    """The fits of a stack of moments."""
    if options.are_plain and source.schema.x.width:
        return together(source, centered, options.ridge, compute_estimate)
    return in_bulk(Member(source, centered, options, solve_quietly), compute_estimate)


def solve_quietly(
    m: Moments,
    ridge: Any = 0.0,
    components: int | None = None,
    constraints: Any = None,
    bounds: Any = None,
) -> Solution:
    """Do what `solve` does, without the warning."""
    if not isinstance(m, Moments):
        raise TypeError(
            f"m must be Moments, not {type(m).__name__}; for samples use mmse.fit(X, y)"
        )
    m.check_single()
    if not (features := m.schema.x.width):
        raise ValueError("X has no features: a category needs at least two levels")
    if components is not None:
        components = check_integer(components, "components", 1, features)
        if constraints is not None or bounds is not None:
            raise ValueError("components cannot go with constraints or bounds; use a ridge")
    constraints = None if constraints is None else check_constraints(constraints, m)
    bounds = None if bounds is None else check_bounds(bounds, m, constraints)
    constraints = constraints if constraints and len(constraints.A) else None
    recipe = Recipe(check_nonnegative(ridge, "ridge"), components, False, constraints, bounds)
    joint = m.equations.joint
    # Wide rows share their products among our own threads, which BLAS's would only hinder.
    is_wide = isinstance(joint, RowGram) and joint.height < WIDE
    with serial_blas() if is_wide else limit_threads_for_factoring(features):
        return Solution(compute_estimate(m, recipe), recipe)


def compute_estimate(m: Moments, recipe: Recipe) -> Estimate:
    """The estimate that a checked recipe asks for. The moments may be those of a stack."""
    equations, offset = m.equations, None
    if recipe.bounds:
        return _bounded(m, recipe, recipe.bounds)
    if recipe.constraints:
        theta, offset = Restriction(m, recipe.constraints, recipe.ridge).solve()
        cost = equations.cost(theta) + abs_square(offset)
    elif recipe.components is not None and recipe.components < m.rank:
        leading = Eigen(equations.factorization.gram, m.spectrum, recipe.ridge, recipe.components)
        theta = equations.solve(leading)
        cost = equations.cost(theta)
    elif not recipe.has_ridge:
        theta, cost = equations.theta, equations.minimum
    elif isinstance(equations.phi, RowGram):
        theta, cost = equations.shrunk_by_rows(recipe.ridge)
    else:
        theta, cost = _with_ridge(equations, recipe.ridge, m.count)

    exponent, x, y = equations.joint.scale.exponent, equations.x, equations.y
    cost, weights = as_float64(cost), as_float64(theta)
    if equations.joint.is_precise:
        cost = np.where(cost < _least_cost(weights, m.count), 0.0, cost)
    cost = np.maximum(cost, 0.0)
    intercept = _intercept(m, theta) if m.is_centered else np.zeros(cost.shape, weights.dtype)
    weights = freeze(ldexp(weights, exponent[..., None, y] - exponent[..., x, None]))
    if offset is None:
        return Estimate(m, weights, freeze(intercept), cost)
    offset = ldexp(offset, exponent[..., y])
    return make_stated_values_exact(
        Estimate(m, weights, freeze(intercept + offset), cost, offset), recipe
    )


def _least_cost(theta: Array, rows: Any) -> Array:
    rows = np.minimum(np.maximum(0 if rows is None else rows, _FEWEST_ROWS), _MOST_ROWS)
    return _LEAST_COST * rows[..., None] * (1 + np.vecdot(theta.mT, theta.mT).real)


def _bounded(m: Moments, recipe: Recipe, bounds: Bounds) -> Estimate:
    """Each target has bounds of its own that bind."""

    def alone(target: int) -> Estimate:
        one, constraints = m.target(target), recipe.constraints
        if constraints and constraints.b.ndim > 1:
            constraints = Constraints(
                constraints.A, constraints.b[:, target % constraints.b.shape[1]]
            )

        def solve_under(some: Moments, held: Constraints | None) -> Estimate:
            return compute_estimate(some, Recipe(recipe.ridge, constraints=held))

        return within_bounds(one, recipe.ridge, constraints, bounds, solve_under)

    found = [alone(target) for target in range(m.schema.y.width)]
    fields = ([e.theta, e.intercept, e.cost, e.offset + 0 * e.cost] for e in found)
    return Estimate(m, *(freeze(np.hstack(parts)) for parts in zip(*fields, strict=True)))


def solve_for_ridges(m: Moments, ridges: Array) -> Array:
    """θ for each ridge, (ridges, features, targets), from one eigen-decomposition where it can."""
    if isinstance((equations := m.equations).phi, RowGram):  # each solve is as small as the rows
        return np.array([compute_estimate(m, Recipe(ridge)).theta for ridge in ridges.tolist()])
    values = m.spectrum.values
    exponent = equations.joint.scale.exponent
    units = exponent[equations.y] - exponent[equations.x, None]

    def theta(ridge: float) -> Array:
        is_suspect = m.rank < len(m.names) and 0 < ridge < _SPECTRAL * values.max(initial=0)
        if not m.rank or is_suspect or values[-1] + ridge < _SPECTRAL * values[0]:
            return compute_estimate(m, Recipe(ridge)).theta
        return ldexp(
            equations.solve(Eigen(equations.factorization.gram, m.spectrum, ridge, m.rank)), units
        )

    return np.array([theta(ridge) for ridge in ridges.tolist()])


def _intercept(m: Moments, theta: Matrix) -> Array:
    """E[y] − θᴴE[x], in the precision of θ."""
    equations, summary = m.equations, m.summary
    exponent = equations.joint.scale.exponent
    mean: Any = summary.mean if isinstance(theta, Twofold) else summary.mean.high
    mean = ldexp(mean, summary.covariance.scale.exponent - exponent)[..., None]
    intercept = mean[..., equations.y, :] - adjoint(theta) @ mean[..., equations.x, :]
    return ldexp(as_float64(intercept)[..., 0], exponent[..., equations.y])


def _with_ridge(equations: CachedEquations, ridge: Any, rows: Any) -> tuple[Matrix, Array]:
    """θ and J with a ridge.

    A direction that may be mere rounding is left out, lest a small ridge magnify it. But if the
    stored values in that direction lower J by more than chance would, they are used.
    """
    theta, is_strong = _shrunk(equations, ridge)
    cost = as_float64(equations.cost(theta))
    if is_strong or not (
        doubtful := equations.factorization.gram.size - equations.factorization.rank
    ):
        return theta, cost
    if not equations.factorization.gram.scale.input_rounding.any():
        return theta, cost
    stored = CachedEquations(equations.joint.as_stored(), equations.x, equations.y)
    other = _shrunk(stored, ridge)[0]
    lower = as_float64(equations.cost(other))
    rows = np.asarray(np.inf if rows is None else rows)[..., None]
    is_real = cost - lower > lower * _BEYOND_CHANCE * doubtful / rows
    theta = theta * ~is_real[..., None, :] + other * is_real[..., None, :]
    return theta, np.where(is_real, lower, cost)


def _shrunk(equations: CachedEquations, ridge: Any) -> tuple[Matrix, bool]:
    """The θ of (Φ + ridge I) θ = p, and whether the ridge is so strong that rank is no matter."""
    phi = equations.phi
    system = factorize(phi.with_ridge(ridge))
    change = (phi.scale.exponent - system.gram.scale.exponent)[..., None]
    theta = ldexp(system.solve(ldexp(equations.p, change)), change)
    if np.greater(system.smallest, _STRONG_RIDGE).all():
        return theta, True
    # What θ has in Φ's null space is rounding, divided by the ridge.
    return equations.factorization.without_null_part(theta, as_float64(equations.p)), False


def _singularity(solution: Solution) -> str:
    """The warning for a singular Φ."""
    m = solution.moments
    if isinstance(m.equations.phi, RowGram) and not solution.constraints:
        return (
            f"Φ has rank {m.rank:,} of {m.schema.x.width:,}: with more features than rows they are "
            f"linearly dependent, so θ* is {which_solution(solution)}"
        )
    dependent = solution.dependent
    message = (
        f"Φ has rank {m.rank} of {len(m.names)}: {format_names(dependent, 20)} are linearly dependent "
        f"or {'constant' if m.is_centered else 'zero'}, so θ* is {which_solution(solution)}"
    )
    gram = m.equations.factorization.gram
    constants = [m.names[i] for i in np.flatnonzero(gram.power() <= gram.scale.zero_threshold)]
    if constants and m.is_centered:
        message += f". The intercept takes the constant: drop the column {format_names(constants)}"
    return message
