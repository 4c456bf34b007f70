"""From many members' rows, or from their moments, to their fits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._data.groups import locate_groups
from .._data.layout import StackLayout, broadcast_stack_shapes, count_axes
from .._data.members import Members, Runs
from .._data.options import Options
from .._data.samples import Samples
from .._model.inference.robust import Scores, sum_scores
from .._model.solution import Solution
from .._model.solver import compute_estimate, solve_quietly
from .._moments.derived import with_intercept
from .._moments.moments import Moments, sum_moments
from .._moments.stacked.sources import PrecomputedMoments, Summed, accumulate_many
from .._moments.stacked.windows import Windows
from .._moments.stacks import broadcast_stack
from .._numerics.routes.stacked import WIDEST
from .constrained import Member, in_bulk
from .fits import Fits, MemberOptions, one_by_one, together
from .solutions import Solutions, warn_if_singular


def fit_members(members: Members, options: Options, windows: Windows | None = None) -> Solutions:
    """Fit the members together, unless they are wide or an option takes one at a time."""
    x, y = members.data.x, members.data.y
    each = MemberOptions.checked(members.layout, members.data.schema, options)
    intercept = options.intercept and members.data.schema.x.has_constant
    if x.encoding:
        x.encoding.check_levels(members.data.rows_present)
    is_bulk = not options.is_robust and 0 < x.width <= WIDEST - y.width
    if is_bulk and each.are_plain:
        fits: Fits = together(windows or Summed(members), intercept, each.ridge, compute_estimate)
    elif is_bulk and each.are_constraints and not windows:  # which keep no Φ for each row
        source = PrecomputedMoments(accumulate_many(members), members.data.schema, members.layout)
        fits = _solve_members(source, intercept, each)
    else:
        if windows:
            members.data.magnitudes()  # names a NaN by its row in the table
        has_fit = windows.has_fit if windows else members.has_rows()
        alone = partial(_fit_member, members, options, each)
        fits = one_by_one(members.layout, has_fit, alone, keep=windows is None)
    return warn_if_singular(fits, each)


def _fit_member(members: Members, options: Options, each: MemberOptions, index: int) -> Solution:
    """Fit one member by the code of a single fit."""
    data = members.member(index)
    solution = solve_quietly(with_intercept(sum_moments(data), options.intercept), each.of(index))
    inference = solution.inference
    if not options.is_robust or (inference.obstacle and not inference.dof):
        return solution  # one member without degrees of freedom has NaN errors, and stops none
    return solution.with_robust(options, sum_scores(inference, options, data))


def is_stack(m: Moments, options: Options) -> bool:
    """Tell whether the moments or the constraints have stack axes."""
    return bool(m.shape or _get_constraint_axes(options))


def _get_constraint_axes(options: Options) -> tuple[int, ...]:
    given: Any = options.given_constraints
    A = given[0] if isinstance(given, (tuple, list)) and given else ()
    return np.shape(A)[:-2] if count_axes(A) > 2 else ()


def solve_stack(m: Moments, options: Options) -> Solutions:
    """Solve a stack of moments. Constraints may have stack axes that the moments lack."""
    axes = _get_constraint_axes(options)
    shape = broadcast_stack_shapes({"the moments": m.shape, "constraints' A": axes})
    layout, summary = m.summary.layout, m.summary
    if layout is None or shape != m.shape:
        layout = StackLayout(shape)
        summary = broadcast_stack(summary, shape)
    each = MemberOptions.checked(layout, m.schema, options)
    source = PrecomputedMoments(summary, m.schema, layout)
    return warn_if_singular(_solve_members(source, m.is_centered, each), each)


def _solve_members(source: PrecomputedMoments, centered: bool, each: MemberOptions) -> Fits:
    if each.are_plain and source.schema.x.width:
        return together(source, centered, each.ridge, compute_estimate)
    return in_bulk(Member(source, centered, each, solve_quietly), compute_estimate)


@dataclass(frozen=True)
class GroupScores:
    """The sums for robust errors of some groups, by each group's position."""

    sums: dict[int, Any]

    def __add__(self, later: GroupScores) -> GroupScores:
        both = {k: sums + later.sums[k] for k, sums in self.sums.items() if k in later.sums}
        return GroupScores(self.sums | later.sums | both)


def make_score_pass(fits: Solutions, options: Options) -> Callable[[Samples], GroupScores]:
    """Make the function that sums each group's scores over one chunk of rows."""
    if fits.groups is None:
        raise ValueError("robust errors need constraints without stack axes, or a stack of tables")
    return partial(_sum_group_scores, list(fits), fits.groups, options)


def _sum_group_scores(fits: list[Any], groups: Any, options: Options, data: Samples) -> GroupScores:
    members = Runs.of_groups(data)
    sums: dict[int, Scores] = {}
    for own, place in enumerate(locate_groups(groups, members.layout.groups, "by").tolist()):
        rows = members.member(own)
        if rows.rows_present and fits[place].inference.dof:
            with members.layout.naming(own):
                sums[place] = sum_scores(fits[place].inference, options, rows)
    return GroupScores(sums)


def with_robust(fits: Solutions, options: Options, scores: GroupScores) -> Solutions:
    """Give the groups robust errors. One without degrees of freedom has NaN, and stops no other."""

    def member(i: int) -> Solution:
        return fits[i].with_robust(options, scores.sums[i]) if i in scores.sums else fits[i]

    return Solutions(one_by_one(fits.fits.layout, fits.fits.has_fit, member))
