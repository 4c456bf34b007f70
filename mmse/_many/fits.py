"""Many fits: the easy ones by one elimination, and the others by the one solver, in bulk."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._data.checks import check_finite, check_nonnegative
from .._data.groups import as_python_labels
from .._data.layout import StackLayout, broadcast_stack_shapes, count_axes, flatten_stack
from .._data.options import Options
from .._data.pairing import get_row_labels, reorder_by_labels
from .._data.schema import Schema
from .._model.estimate import Estimate
from .._model.relations import resolve_text
from .._model.solution import Solution
from .._moments.moments import Moments, make_moments
from .._moments.stacked.sources import Source, by_block, whole_summary
from .._moments.stacks import assemble_stack, take_members
from .._moments.summary import MeanAndCovariance
from .._numerics.arrays import Array, freeze
from .._numerics.routes.stacked import split_by_rank
from .._numerics.threads import sum_blocks
from .._support.warnings import hold_warnings, warn


class MemberOptions(NamedTuple):
    """What `solve` is asked for. Each array has the members first, or no axis for them."""

    ridge: Array
    components: Any
    constraints: list[Any] | None
    bounds: list[Any] | None

    @classmethod
    def checked(cls, layout: StackLayout, schema: Schema, options: Options) -> MemberOptions:
        """The options, with any stack axes of their own broadcast to the members'."""
        options = resolve_text(options, schema.x, options.intercept and schema.x.has_constant)
        ridge: Any = options.ridge
        constraints: Any = options.given_constraints
        bounds: Any = options.given_bounds
        groups = None if layout.groups is None else as_python_labels(layout.groups)

        def each(values: Any, label: str, axes: int) -> Any:
            if values is None or count_axes(values) <= axes:
                return _Shared(deepcopy(values))  # windows are solved again when needed
            values = np.array(reorder_by_labels(values, groups, label))
            stack = values.shape[: values.ndim - axes]
            if broadcast_stack_shapes({"the stack": layout.shape, label: stack}) != layout.shape:
                raise ValueError(
                    f"{label} has stack axes {stack}, but the fits have {layout.shape}"
                )
            return flatten_stack(values, layout.shape, axes)

        if count_axes(ridge):
            ridge = each(
                check_finite(reorder_by_labels(ridge, groups, "ridge"), "ridge"), "ridge", 0
            ).copy()
            layout.checked(lambda i: check_nonnegative(ridge[i].min().item(), "ridge"))
        else:
            ridge = np.asarray(check_nonnegative(ridge, "ridge"))
        if constraints is not None:
            A, b = _pair(constraints, "constraints")
            has_targets = not schema.flat and count_axes(b) >= count_axes(A)
            b = b if has_targets else reorder_by_labels(b, get_row_labels(A), "b", axis=1)
            constraints = [each(A, "constraints' A", 2), each(b, "constraints' b", 1 + has_targets)]
        if bounds is not None:
            ends = (
                reorder_by_labels(end, schema.x.names, "bounds", 1)
                for end in _pair(bounds, "bounds")
            )
            bounds = [each(end, "bounds", 1) for end in ends]
        return cls(ridge, options.components, constraints, bounds)

    @property
    def are_plain(self) -> bool:
        """Whether members can be solved together."""
        return self.components is None and self.constraints is None and self.bounds is None

    @property
    def are_constraints(self) -> bool:
        """Whether they are linear constraints, and at most one ridge for all."""
        is_rest_plain = self.components is None and self.bounds is None and not self.ridge.ndim
        return self.constraints is not None and is_rest_plain

    def of(self, member: int) -> Options:
        """The options of one member."""
        constraints, bounds = (pair and (pair[0][member], pair[1][member]) for pair in self[2:])
        return Options(
            ridge=float(self.ridge[member] if self.ridge.ndim else self.ridge),
            components=self.components,
            given_constraints=constraints or None,
            given_bounds=bounds or None,
        )


@dataclass
class _Shared:
    """The same value for every member."""

    value: Any

    def __getitem__(self, member: int) -> Any:
        return self.value


def _pair(given: Any, label: str) -> Any:
    if not isinstance(given, (tuple, list)) or len(given) != 2:
        raise TypeError(f"{label} must be a pair, not {given!r:.60}")
    return given


class Results(NamedTuple):
    """What is known of every member at once, with the stack's axis last. J = cost · 4^units."""

    theta: Array  # (features, targets, members)
    intercept: Array  # (targets, members)
    cost: Array  # (targets, members)
    units: Array  # (targets, members)
    rank: Array

    def put(self, index: Any, estimate: Estimate) -> None:
        """Take in the estimate of some members, or of one."""
        found = estimate.theta, estimate.intercept, estimate.cost, estimate.target_exponent
        for whole, part in zip(self[:-1], found, strict=True):
            np.moveaxis(whole, -1, 0)[index] = part
        self.rank[index] = estimate.moments.rank

    def blank(self, index: Array) -> None:
        """Mark members that have no fit."""
        self.theta[..., index] = self.intercept[..., index] = self.cost[..., index] = np.nan
        self.rank[index] = 0


@dataclass(eq=False)
class Fits:
    """Members' results, and the way to all their other figures."""

    layout: StackLayout
    schema: Schema
    centered: bool
    has_fit: Array
    results: Results

    def member(self, index: int) -> Solution:
        """The solution of one that has a fit."""
        raise NotImplementedError

    def figures(self, index: Array, work: Callable[[Solution, Any], Any]) -> Iterator[Any]:
        """``work(solution, places)``, for parts of the members at ``index``, with those places."""
        for place, member in enumerate(index.tolist()):
            yield place, work(self.member(member), place)

    def summary(self, index: Array) -> MeanAndCovariance:
        """The summary of the members at ``index``."""
        places = np.flatnonzero(self.has_fit[index]).tolist()
        parts = [(place, self.member(index[place]).moments.summary) for place in places]
        return assemble_stack(len(index), parts)

    def gathered(self, index: Array, work: Callable[[Solution, Any], Any]) -> Any:
        """``work(solution, places)`` of all at ``index``, or None if that is all that it gives.

        Members with no fit get NaN, and there is at most one warning of each kind.
        """
        fitted, whole = np.flatnonzero(self.has_fit[index]), None
        with hold_warnings() as held:
            for places, part in self.figures(index[fitted], lambda fit, i: work(fit, fitted[i])):
                if part is None:
                    continue
                part = np.asarray(part)
                if whole is None:
                    dtype = np.result_type(part, 1 if len(fitted) == len(index) else 1.0)
                    whole = np.empty((len(index), *part.shape[np.ndim(places) :]), dtype)
                    whole[~self.has_fit[index]] = np.nan if len(fitted) < len(index) else 0
                whole = whole.astype(np.result_type(whole, part), copy=False)
                whole[fitted[places]] = part
        for category, message in held.items():
            warn(f"in one or more members, {message}", category)
        return whole


@dataclass(eq=False)
class Separate(Fits):
    """Fits that were made one by one, for options that only one fit at a time has."""

    solution: Callable[[int], Solution]

    def member(self, index: int) -> Solution:
        """The solution of one that has a fit."""
        return self.solution(index)


def one_by_one(
    layout: StackLayout, has_fit: Array, solution: Callable[[int], Solution], keep: bool = True
) -> Separate:
    """Solve each member that has a fit. Unless they are kept, they are solved again when needed."""
    kept, results = {}, None
    for index in np.flatnonzero(has_fit).tolist():
        with layout.naming(index):
            fit = solution(index)
        if results is None:
            m, results = fit.moments, unset(fit.estimate.theta, layout.size)
        results.put(index, fit.estimate)
        if keep:
            kept[index] = fit
    if results is None:
        raise ValueError("no member has rows enough for a fit; give more rows")
    results.blank(np.flatnonzero(~has_fit))
    return Separate(
        layout, m.schema, m.is_centered, has_fit, results, kept.__getitem__ if keep else solution
    )


def unset(theta: Array, count: int) -> Results:
    """Room for the results of members with a θ like this one."""
    shape = theta.shape[-1], count
    return Results(
        np.empty((*theta.shape, count), theta.dtype),
        np.empty(shape, theta.dtype),
        np.empty(shape),
        np.zeros(shape, np.int32),
        np.empty(count, int),
    )


class Together(Fits):
    """Fits whose figures come from `Solution`'s own formulas, run on stacks of like members."""

    def __init__(
        self, source: Source, centered: bool, results: Results, ridge: Array, is_easy: Array
    ) -> None:
        super().__init__(source.layout, source.schema, centered, source.has_fit, results)
        self.source, self.ridge, self.is_easy = source, ridge, is_easy

    def options(self, index: Any) -> Options:
        """What was asked for some members, or for one."""
        ridge = self.ridge[index] if self.ridge.ndim else self.ridge
        return Options(ridge=ridge[:, None] if ridge.ndim else float(ridge))

    def member(self, index: int) -> Solution:
        """The solution of one that has a fit."""
        return self._solution(index, self.source.single(index, self.is_easy[index]))

    def figures(self, index: Array, work: Callable[[Solution, Any], Any]) -> Iterator[Any]:
        """``work(solution, places)``, for parts of the members at ``index``, with those places."""
        for block in by_block(self.source, index):
            for within, summary in self.source.summaries(index[block], self.is_easy[index[block]]):
                places = block[within]

                def part(
                    some: Any, places: Array = places, summary: MeanAndCovariance = summary
                ) -> Any:
                    solution = self._solution(index[places[some]], take_members(summary, some))
                    return work(solution, places[some])

                for some, found in self.alike(index[places], part):
                    yield places[some], found

    def alike(self, index: Array, work: Callable[[Any], Any]) -> Iterator[Any]:
        """Do ``work`` on places in ``index`` whose members agree in rank, and in having a ridge."""
        has_ridge = self.ridge[index] > 0 if self.ridge.ndim else np.zeros(len(index), bool)
        for kind in has_ridge, ~has_ridge:
            yield from split_by_rank(work, np.flatnonzero(kind))

    def _solution(self, index: Any, summary: MeanAndCovariance) -> Solution:
        moments = make_moments(summary, self.schema, self.centered)
        theta, intercept, cost, units = (np.moveaxis(a, -1, 0)[index] for a in self.results[:-1])
        equations = moments.equations
        cost = np.ldexp(cost, 2 * (units - equations.joint.scale.exponent[..., equations.y]))
        return Solution(
            Estimate(moments, freeze(theta), freeze(intercept), cost), self.options(index)
        )

    def summary(self, index: Array) -> MeanAndCovariance:
        """The summary of the members at ``index``."""
        return whole_summary(self.source, index, self.is_easy)


def together(
    source: Source, centered: bool, ridge: Array, estimated: Callable[[Moments, Options], Estimate]
) -> Together:
    """Solve every member. ``estimated`` is the solver of one fit, which also takes stacks."""
    theta, intercept, cost, rank, is_easy = source.solved_roughly(centered, ridge)
    results = Results(theta, intercept, cost, np.zeros(cost.shape, np.int32), rank)
    results.blank(np.flatnonzero(~source.has_fit))
    fits = Together(source, centered, results, ridge, is_easy)
    source.settle(hard := np.flatnonzero(source.has_fit & ~is_easy))

    def kernel(span: slice) -> int:
        index = hard[span]
        summary = source.precise(index)

        def work(some: Any) -> None:
            moments = make_moments(take_members(summary, some), source.schema, centered)
            results.put(index[some], estimated(moments, fits.options(index[some])))

        return len(list(fits.alike(index, work)))

    if len(hard):
        sum_blocks(len(hard), max(source.block // 4, 1), lambda: kernel)
    return fits
