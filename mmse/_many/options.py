"""The options of many fits, of which the ridge, constraints and bounds may differ by member.

They are held in the one `Options`. An array that differs has one more axis than it has for a single
fit, and that axis comes first. A member with fewer constraints than others has rows of zeros last.
"""

from __future__ import annotations

import numpy as np

from .._data.checks import as_floating, as_numeric, check_finite, check_integer, check_nonnegative
from .._data.fields import align_with_grid
from .._data.groups import as_python_labels
from .._data.layout import StackLayout, broadcast_stack_shapes, count_axes, flatten_stack
from .._data.options import Bounds, ByFeature, Constraints, Options
from .._data.pairing import check_same_labels, get_row_labels, reorder_by_labels
from .._model.bounds import check_bounds
from .._model.constraints import (
    are_plainly_independent,
    check_constraints,
    find_stated_values,
    read_linear_system,
)
from .._model.relations import resolve_text
from .._model.solver import check_has_parameters
from .._moments.moments import Moments, make_moments
from .._moments.stacked.quick import QuickProblem
from .._moments.stacked.sources import MemberSource
from .._numerics.arrays import Array, freeze
from .._numerics.routes.stacked import require_alike


def get_constraint_axes(options: Options) -> tuple[int, ...]:
    """Return the stack axes of the constraints' A, as the user gave it."""
    given = options.given_constraints
    if not isinstance(given, (tuple, list)) or not given or count_axes(given[0]) <= 2:
        return ()
    return np.shape(given[0])[:-2]


def match_member_options(
    options: Options, source: MemberSource, is_centered: bool
) -> tuple[Options, dict[int, str]]:
    """Check the options against the members, and put them in arrays.

    Also return the members whose own options leave them no solution, each with the reason.
    """
    layout, schema = source.layout, source.schema
    check_has_parameters(schema.x, is_centered)
    if options.components is not None:
        check_integer(options.components, "components", 1, schema.x.width)
    options = resolve_text(options, schema.x, is_centered)
    options = options._replace(ridge=_match_ridge(options.ridge, layout))
    failures: dict[int, str] = {}
    if options.given_constraints is None and options.given_bounds is None:
        return options, failures
    example = make_moments(source.summarize_example(), schema, is_centered)
    constraints = bounds = None
    if options.given_constraints is not None:
        constraints = _match_constraints(options.given_constraints, layout, example, failures)
    if options.given_bounds is not None:
        bounds = _match_bounds(options.given_bounds, layout, example, constraints, failures)
    matched = options._replace(
        given_constraints=None, given_bounds=None, constraints=constraints, bounds=bounds
    )
    return matched, failures


def _spread_over_members(given: object, layout: StackLayout, label: str, axes: int) -> Array:
    """Copy values that have stack axes before their own last ``axes``, one for each member."""
    if layout.groups is not None:
        given = reorder_by_labels(given, as_python_labels(layout.groups), label)
    check_same_labels([("X", layout.index), (label, get_row_labels(given))])
    values = np.array(align_with_grid(given, layout.grid, label, axes))
    stack = values.shape[: values.ndim - axes]
    if broadcast_stack_shapes({"the stack": layout.shape, label: stack}) != layout.shape:
        raise ValueError(f"{label} has stack axes {stack}, but the fits have {layout.shape}")
    return flatten_stack(values, layout.shape, axes)


def _match_ridge(given: float | Array, layout: StackLayout) -> float | Array:
    if not count_axes(given):
        return given
    ridge = check_finite(_spread_over_members(given, layout, "ridge", 0), "ridge")
    layout.check_members(lambda members: check_nonnegative(ridge[members].min().item(), "ridge"))
    return ridge


def _unpack_pair(given: object, label: str) -> tuple[ByFeature, ByFeature]:
    if not isinstance(given, (tuple, list)) or len(given) != 2:
        raise TypeError(f"{label} must be a pair, not {given!r:.60}")
    return given[0], given[1]


def _match_constraints(
    given: object, layout: StackLayout, example: Moments, failures: dict[int, str]
) -> Constraints | None:
    """Check the constraints, and note in ``failures`` the members whose own are contradictory."""
    A, b = _unpack_pair(given, "constraints")
    _refuse_rows_meant_for_members(A, b, layout)
    b_axes = 2 if not example.schema.flat and count_axes(b) >= count_axes(A) else 1
    each_A = each_b = None
    if count_axes(b) > b_axes:
        b = b if b_axes == 2 else reorder_by_labels(b, get_row_labels(A), "b", axis=1)
        each_b = as_numeric(_spread_over_members(b, layout, "constraints' b", b_axes), "b")
    if count_axes(A) > 2:
        each_A = as_numeric(_spread_over_members(A, layout, "constraints' A", 2), "A")
    if each_A is None and each_b is None:
        shared = check_constraints((A, b), example)
        return shared if len(shared.A) else None

    def get_given(member: int) -> tuple[ByFeature, ByFeature]:
        return A if each_A is None else each_A[member], b if each_b is None else each_b[member]

    with layout.name_errors(0):
        first = read_linear_system(get_given(0), example, "constraints")
    if not len(first.A):
        return None
    stack = Constraints(*map(_fill_stack, (each_A, each_b), first, [layout.size] * 2))
    by_target = Constraints(stack.A, stack.by_target)
    for member in np.flatnonzero(~are_plainly_independent(by_target)).tolist():
        with layout.name_errors(member):  # a NaN is bad input, and no mere failure of one member
            read_linear_system(get_given(member), example, "constraints")
        stack.A[member] = stack.b[member] = 0
        try:
            own = check_constraints(get_given(member), example)
        except ValueError as error:
            failures[member] = str(error)
        else:
            stack.A[member, : len(own.A)], stack.b[member, : len(own.A)] = own
    return stack


def _fill_stack(each: Array | None, first: Array, count: int) -> Array:
    """Return a new array with every member's values, which are the first's if none has its own."""
    values = first if each is None else as_floating(each, "constraints")
    return np.array(np.broadcast_to(values, (count, *first.shape)))


def _refuse_rows_meant_for_members(A: ByFeature, b: ByFeature, layout: StackLayout) -> None:
    """Refuse an A that has one row for each member, where every row would bind every member."""
    if not 2 <= count_axes(A) <= len(layout.shape) + 1:
        return
    *rows, columns = shape = np.asarray(A).shape
    if tuple(rows) != layout.shape[-len(rows) :] or rows[-1] == 1:
        return
    is_one_value = np.asarray(b).shape[:1] in ((), (1,))
    is_ambiguous = is_one_value and layout.groups is None
    if rows[-1] > columns or is_ambiguous:
        raise ValueError(
            f"constraints' A has shape {shape}, so all its rows would bind every member. To give "
            "each member one row, write A[..., None, :]"
            + ("" if rows[-1] > columns else "; to share them all, give b a value for each row")
        )


def _match_bounds(
    given: object,
    layout: StackLayout,
    example: Moments,
    constraints: Constraints | None,
    failures: dict[int, str],
) -> Bounds:
    """Check the bounds, and note in ``failures`` the members whose own leave no room."""
    pair = _unpack_pair(given, "bounds")
    shared_low, shared_high = (None if count_axes(side) > 1 else side for side in pair)
    bounds = check_bounds((shared_low, shared_high), example, constraints)
    if all(count_axes(side) <= 1 for side in pair):
        return bounds
    features = example.schema.x.width
    sides = []
    for side, checked in zip(pair, bounds, strict=True):
        values = np.broadcast_to(checked, (layout.size, features))
        if count_axes(side) > 1:
            ordered = reorder_by_labels(side, example.schema.x.names, "bounds", 1)
            own = _spread_over_members(ordered, layout, "bounds", 1)
            if own.shape != values.shape:
                raise ValueError(f"bounds must have a value for each of the {features} features")
            is_open = np.equal(own, None) if own.dtype == object else False  # type: ignore[call-overload]
            values = as_floating(np.where(is_open, values, own), "bounds")
            if values.dtype != float or np.isnan(values).any():
                raise ValueError("bounds must be real numbers or None, and none of them NaN")
        sides.append(values)
    low, high = sides
    has_room = (low <= high) & (low < np.inf) & (high > -np.inf)
    for member in np.flatnonzero(~has_room.all(axis=1)).tolist():
        try:
            check_bounds((low[member], high[member]), example, None)
        except ValueError as error:
            failures[member] = str(error)
    return Bounds(low, high)


def take_options(options: Options, members: Array) -> Options:
    """Return the options of some members, in the form that those of all have."""
    ridge, constraints, bounds = options.ridge, options.constraints, options.bounds
    if isinstance(ridge, np.ndarray):
        ridge = ridge[members]
    if constraints and constraints.A.ndim > 2:
        constraints = Constraints(constraints.A[members], constraints.b[members])
    if bounds and bounds.low.ndim > 1:
        bounds = Bounds(bounds.low[members], bounds.high[members])
    return options._replace(ridge=ridge, constraints=constraints, bounds=bounds)


def select_options(options: Options, members: Array) -> Options:
    """Return the options as the solver takes them, for one member or for a stack of like ones.

    ``members`` has no axis for one member. It raises `UnlikeMembers` if they have to be split.
    """
    options = take_options(options, members)
    ridge, constraints = options.ridge, options.constraints
    if isinstance(ridge, np.ndarray) and ridge.ndim:
        require_alike(ridge > 0)
        ridge = ridge[:, None]
    if constraints and constraints.A.ndim == 2 and members.ndim:
        constraints = Constraints(
            *(np.broadcast_to(part, (len(members), *part.shape)) for part in constraints)
        )
    if constraints:
        counts = np.count_nonzero(constraints.A.any(axis=-1), axis=-1)
        require_alike(counts)
        rows = (*[slice(None)] * members.ndim, slice(np.max(counts)))
        constraints = Constraints(*(freeze(part[rows]) for part in constraints))
    return options._replace(
        ridge=ridge if np.ndim(ridge) else float(ridge),
        constraints=constraints if constraints and constraints.A.size else None,
    )


def make_quick_problem(options: Options, source: MemberSource, is_centered: bool) -> QuickProblem:
    """Put the ridge and the constraints in the form that the elimination in float64 takes."""
    features = source.schema.x.width
    problem = QuickProblem(features, is_centered, np.atleast_1d(options.ridge))
    if not options.constraints or not source.is_stackable:
        return problem
    A, b = options.constraints.A, options.constraints.by_target
    if A.ndim == 2:
        A, b = A[None], b[None]
    stated = np.full((features + 1, b.shape[-1], len(A)), np.nan, np.result_type(A, b))
    stated[: A.shape[-1]] = np.moveaxis(find_stated_values(A, b), 0, -1)
    return problem._replace(A=np.ascontiguousarray(A.T), b=np.moveaxis(b, 0, -1), stated=stated)
