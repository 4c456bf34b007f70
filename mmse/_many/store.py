"""All that is kept of many fits, and how any of them becomes a `Solution` again.

The store holds θ, the intercept, J and the rank of every member. Any other statistic comes from the
code of a single fit, which takes leading axes: it is run on stacks of members that are alike.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._data.layout import StackLayout
from .._data.options import Options
from .._data.schema import Schema
from .._model.estimate import Estimate
from .._model.solution import Solution
from .._moments.moments import Moments, make_moments
from .._moments.stacked.quick import MemberEstimates
from .._moments.stacked.sources import MemberSource
from .._moments.stacks import take_members
from .._moments.summary import MeanAndCovariance
from .._numerics.arrays import Array, freeze
from .._numerics.routes.stacked import require_alike, split_by_rank
from .._numerics.threads import cached_property
from .._support.progress import Progress
from .._support.warnings import hold_warnings, warn
from .options import select_options
from .robust_store import RobustStore

T = TypeVar("T")


@dataclass(eq=False)
class FitStore:
    """The fits of members that are numbered flatly.

    Wherever a method passes on ``places`` or takes ``members``, an array with no axis stands for
    one member alone, whose `Solution` or `Moments` then have no stack axis.
    """

    source: MemberSource
    is_centered: bool
    options: Options
    estimates: MemberEstimates
    # The members that have enough rows but no solution, each with the reason.
    failures: dict[int, str] = field(default_factory=dict)
    robust: RobustStore | None = None

    @property
    def layout(self) -> StackLayout:
        """The members' shape and labels."""
        return self.source.layout

    @property
    def schema(self) -> Schema:
        """What the columns stand for."""
        return self.source.schema

    def find_fitted(self) -> Array:
        """Return a mask of the members that have enough rows, and have not failed."""
        has_fit = self.source.has_rows.copy()
        has_fit[list(self.failures)] = False
        return has_fit

    @cached_property
    def has_fit(self) -> Array:
        """A mask of the members that have a fit. It is cached, so read it only after solving."""
        return self.find_fitted()

    def put_estimate(self, members: Array, estimate: Estimate, rank: int) -> None:
        """Store what the solver of one fit has found, for one member or for a stack."""
        offset = estimate.offset + 0 * estimate.intercept
        units = estimate.target_exponent
        parts = estimate.theta, estimate.intercept, estimate.cost, rank, units, offset
        for whole, part in zip(self.estimates, parts, strict=True):
            np.moveaxis(whole, -1, 0)[members] = part

    def make_member(self, member: int) -> Solution:
        """Make the solution of one member."""
        if not self.has_fit[member]:
            why = self.failures.get(member, "it has too few rows")
            raise ValueError(f"{self.layout.name_member(member)} has no fit: {why}")
        moments = self._make_moments(self.source.summarize_member(member))
        return self._make_solution(np.asarray(member), moments)

    def _make_moments(self, summary: MeanAndCovariance) -> Moments:
        return make_moments(summary, self.schema, self.is_centered)

    def _make_solution(self, members: Array, moments: Moments) -> Solution:
        """Make the solution of one member or of a stack. It may raise `UnlikeMembers`."""
        options = select_options(self.options, members)
        theta, intercept, cost, _, units, offset = (
            np.moveaxis(part, -1, 0)[members] for part in self.estimates
        )
        if members.ndim and options.bounds:  # those that a bound holds have no standard errors
            low, high = (side[..., None] for side in options.bounds)
            require_alike(((theta == low) | (theta == high)).any(axis=(1, 2)))
        equations = moments.equations
        cost = np.ldexp(cost, 2 * (units - equations.joint.scale.exponent[..., equations.y]))
        estimate = Estimate(moments, freeze(theta), freeze(intercept), cost, offset)
        fit = Solution(estimate, options)
        if self.robust is None:
            return fit
        return Solution(estimate, options, self.robust.select(members, fit.inference))

    def map_moments(
        self, members: Array, work: Callable[[Moments, Array], T]
    ) -> Iterator[tuple[Array, T]]:
        """Yield ``places, work(moments, places)`` for stacks of like members, until all are done.

        ``places`` tell where a stack's members stand in ``members``. If ``work`` raises
        `UnlikeMembers`, the stack is split, if need be into single members.
        """

        def work_alone(place: int) -> T:
            summary = self.source.summarize_member(int(members[place]))
            return work(self._make_moments(summary), np.asarray(place))

        def work_on_part(places: Array, summary: MeanAndCovariance, some: Array) -> T:
            if not np.ndim(some):
                return work_alone(int(places[some]))
            part = summary if len(some) == len(places) else take_members(summary, some)
            return work(self._make_moments(part), places[some])

        if not self.source.is_stackable:
            yield from ((np.asarray(place), work_alone(place)) for place in range(len(members)))
            return
        for places, summary in self.source.summarize_in_parts(members):
            everyone = np.arange(len(places))
            for some, result in split_by_rank(partial(work_on_part, places, summary), everyone):
                yield np.asarray(places[some]), result

    def map_solutions(
        self, members: Array, work: Callable[[Solution, Array], T]
    ) -> Iterator[tuple[Array, T]]:
        """Do what `map_moments` does with the solutions, of those ``members`` that have a fit."""
        fitted = np.flatnonzero(self.has_fit[members])

        def work_on_solution(moments: Moments, within: Array) -> T:
            places = np.asarray(fitted[within])
            return work(self._make_solution(np.asarray(members[places]), moments), places)

        for within, result in self.map_moments(members[fitted], work_on_solution):
            yield np.asarray(fitted[within]), result

    def run(self, members: Array, work: Callable[[Solution, Array], T]) -> list[tuple[Array, T]]:
        """Do all of `map_solutions`, with at most one warning of each kind."""
        # Members that lack robust errors were counted in a warning when they were fitted.
        is_counted = np.isin(members, list(self.robust.failures if self.robust else ()))

        def work_once(fit: Solution, places: Array) -> T:
            require_alike(is_counted[places])
            with hold_warnings() if is_counted[places].any() else nullcontext():
                return work(fit, places)

        results = []
        progress = Progress("fits", int(self.has_fit[members].sum()))
        with progress, hold_warnings() as held:
            for places, result in self.map_solutions(members, work_once):
                results.append((places, result))
                progress.advance(places.size)
        for category, message in held.items():
            warn(f"in one or more members, {message}", category)
        return results

    def gather(
        self, members: Array, statistic: Callable[[Solution], ArrayLike | None]
    ) -> Array | None:
        """Return a statistic of each member, with NaN for those that have no fit.

        The result is None if no member has a fit, or if the statistic is None.
        """
        results = self.run(members, lambda fit, _: statistic(fit))
        parts = [(places, np.asarray(part)) for places, part in results if part is not None]
        if not parts:
            return None
        is_complete = self.has_fit[members].all()
        dtype = np.result_type(*{part.dtype for _, part in parts}, bool if is_complete else float)
        # A statistic that a stack's members share may come without the stack's axis.
        shape = parts[0][1].shape[parts[0][0].ndim :]
        whole = np.full((len(members), *shape), 0 if is_complete else np.nan, dtype)
        for places, part in parts:
            whole[places] = part
        return whole
