"""The one path from rows to a fit, for memory, files, Dask, the command and scikit-learn."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Protocol, cast

from numpy.typing import ArrayLike

from . import _many
from ._data.inputs import Inputs, read_members, read_table
from ._data.members import Members
from ._data.options import BoundsLike, ConstraintsLike, Options, check_options
from ._data.samples import Samples
from ._data.schema import Schema
from ._many import Solutions
from ._model.inference.robust import share_blind_directions, sum_scores
from ._model.solution import Solution, add_scores
from ._model.solver import solve_quietly, warn_if_singular
from ._moments import within
from ._moments.absorbed.effects import solve_effects
from ._moments.absorbed.levels import sum_levels
from ._moments.derived import with_intercept
from ._moments.moments import Moments, make_moments, sum_moments
from ._numerics.threads import Sum

if TYPE_CHECKING:

    class SolutionOrSolutions(Solution, Solutions):  # type: ignore[misc]
        """What arrays or moments give, as only their values tell whether they are a stack.

        A type checker lets it serve as either, and still catches a name that neither has.
        """

else:
    SolutionOrSolutions = Solution | Solutions


class Source(Protocol):
    """Rows that can be read more than once: in memory, in files, or spread over Dask."""

    def sum_moments(self) -> Moments | Members:
        """Make the first pass, for the raw moments of the table or of each of its groups.

        Many members in memory are returned unsummed, as it is quicker to solve each block of them
        while its sums are in cache.
        """

    def sum_chunks(self, function: Callable[[Samples], Sum], schema: Schema) -> Sum:
        """Make another pass in a fit's own coding, and add up ``function`` of each chunk."""


def fit_source(source: Source, options: Options) -> Solution | Solutions:
    """Sum the moments, solve them, and read the rows again if the standard errors need that."""
    moments = source.sum_moments()
    if isinstance(moments, Members):
        return _many.fit_members(moments, options)
    if options.effects:
        return _fit_with_effects(source, moments, options)
    fit = solve_moments(with_intercept(moments, options.intercept), options)
    return add_robust_errors(fit, source, options)


def solve_moments(m: Moments, options: Options) -> Solution | Solutions:
    """Solve exactly these moments, of one problem or of many, and warn if Φ is singular."""
    if _many.is_stack(m, options):
        return _many.solve_stack(m, options)
    return warn_if_singular(solve_quietly(m, options))


def add_robust_errors(
    fit: Solution | Solutions, source: Source, options: Options
) -> Solution | Solutions:
    """Replace the classical standard errors, if the options ask for others."""
    if not options.is_robust:
        return fit
    schema = fit.moments.schema
    if isinstance(fit, Solution):
        scores = source.sum_chunks(partial(sum_scores, fit.inference, options), schema)
        return add_scores(fit, options, scores)
    group_scores = source.sum_chunks(_many.make_score_pass(fit, options), schema)
    return _many.with_robust(fit, options, group_scores)


def _fit_with_effects(source: Source, whole: Moments, options: Options) -> Solution:
    """Fit what the absorbed effects leave of the rows, whose own moments are ``whole``."""
    left = WithinEffects(source, whole)
    fit = warn_if_singular(solve_quietly(left.sum_moments(), options))
    fit = cast(Solution, add_robust_errors(fit, left, options))
    if options.cov_type != "cluster" or not fit.names:
        return fit
    # A feature that varies in one cluster alone, such as one firm's treatment, has no clustered
    # error. Subtracting the years' effects spreads it over all firms, so only the raw rows show it.
    pooled = solve_quietly(whole.centered(), fit.options._replace(bounds=None))
    pooled = cast(Solution, add_robust_errors(pooled, source, options))
    return replace(fit, robust=share_blind_directions(fit.inference, pooled.inference))


class InMemory:
    """Rows in arrays or frames. They are checked and encoded once, for every pass."""

    def __init__(self, inputs: Inputs, options: Options) -> None:
        self._rows = (read_members if inputs.is_many else read_table)(inputs, options)

    def sum_moments(self) -> Moments | Members:
        """Make the first pass. See `Source.sum_moments`."""
        return self._rows if isinstance(self._rows, Members) else sum_moments(self._rows)

    def sum_chunks(self, function: Callable[[Samples], Sum], schema: Schema) -> Sum:
        """Apply ``function`` to the table, which is the only chunk."""
        return function(self._rows.data if isinstance(self._rows, Members) else self._rows)


class WithinEffects:
    """What absorbed effects leave of the rows of another source, whose moments are ``whole``."""

    def __init__(self, source: Source, whole: Moments) -> None:
        self._source = source
        self._whole = whole
        mean, deviation = within.measure_columns(whole.summary)
        sum_chunk = partial(sum_levels, mean, float(whole.total_weight))
        sums = source.sum_chunks(partial(within.sum_present_rows, sum_chunk), whole.schema)
        self._effects = solve_effects(sums, mean, deviation)

    def sum_moments(self) -> Moments:
        """Sum the moments of what is left, which needs no intercept."""
        left = self.sum_chunks(sum_moments, self._whole.schema).summary
        summary = within.attach_effects(left, self._whole.summary, self._effects)
        return make_moments(summary, self._whole.schema)

    def sum_chunks(self, function: Callable[[Samples], Sum], schema: Schema) -> Sum:
        """Subtract the effects from each chunk of the source, and add up ``function`` of it."""
        apply = partial(within.apply_within, function, self._effects)
        return self._source.sum_chunks(partial(within.sum_present_rows, apply), schema)


def solve(
    m: Moments,
    ridge: ArrayLike = 0.0,
    components: int | None = None,
    *,
    constraints: ConstraintsLike | None = None,
    bounds: BoundsLike | None = None,
) -> SolutionOrSolutions:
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
    if not isinstance(m, Moments):
        raise TypeError(
            f"m must be Moments, not {type(m).__name__}; for samples use mmse.fit(X, y)"
        )
    options = check_options(
        ridge=ridge, components=components, constraints=constraints, bounds=bounds
    )
    # Raw moments have no intercept, so their first category needs a column for every level.
    m = m if m.is_centered else with_intercept(m, False)
    return cast("SolutionOrSolutions", solve_moments(m, options))
