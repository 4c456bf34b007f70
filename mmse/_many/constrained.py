"""Many fits under linear constraints: θ and J in bulk, and other figures one member at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._data.checks import as_floating
from .._data.options import Constraints, Options
from .._model.constraints import are_plainly_independent
from .._model.estimate import Estimate
from .._model.solution import Solution
from .._moments.moments import Moments, make_moments
from .._moments.stacked.sources import PrecomputedMoments
from .._moments.stacks import take_members
from .._numerics.arrays import Array
from .._numerics.routes.stacked import split_by_rank
from .._numerics.threads import choose_block_length
from .fits import MemberOptions, Separate, one_by_one, unset


@dataclass(eq=False)
class Member:
    """One member's solution from a stack of moments, by ``solved``. It is kept once it is made."""

    source: PrecomputedMoments
    centered: bool
    options: MemberOptions
    solved: Callable[..., Solution]
    _kept: dict[int, Solution] = field(default_factory=dict)

    def moments(self, index: Any) -> Moments:
        """Those of one member, or of some."""
        return make_moments(
            take_members(self.source.summary, index), self.source.schema, self.centered
        )

    def __call__(self, index: int) -> Solution:
        """The solution of one that has a fit."""
        if index not in self._kept:
            self._kept[index] = self.solved(self.moments(index), self.options.of(index))
        return self._kept[index]


def in_bulk(member: Member, estimated: Callable[[Moments, Options], Estimate]) -> Separate:
    """Solve every member. ``estimated`` is the solver of one fit, which also takes stacks."""
    source, layout = member.source, member.source.layout
    fitted = np.flatnonzero(source.has_fit)

    def alone(index: int) -> Solution:
        with layout.naming(index):
            return member(index)

    stack = _stacked(member.options, alone(fitted[0]), layout.size) if len(fitted) else None
    if stack is None:
        return one_by_one(layout, source.has_fit, member)
    dtype = np.result_type(source.dtype, *stack)
    results = unset(alone(fitted[0]).estimate.theta.astype(dtype), layout.size)

    def work(some: Any) -> None:
        if not np.ndim(some):
            return results.put(some, alone(some).estimate)
        options = Options(
            ridge=float(member.options.ridge), constraints=Constraints(*(v[some] for v in stack))
        )
        results.put(some, estimated(member.moments(some), options))

    is_plain = are_plainly_independent(stack)[fitted]
    for index in fitted[~is_plain].tolist():
        work(index)
    plain, step = fitted[is_plain], choose_block_length(source.schema.x.width**2, 1)
    for start in range(0, len(plain), step):
        list(split_by_rank(work, plain[start : start + step]))
    results.blank(np.flatnonzero(~source.has_fit))
    return Separate(layout, source.schema, member.centered, source.has_fit, results, member)


def _stacked(options: MemberOptions, first: Solution, count: int) -> Constraints | None:
    """Every member's constraints, if they can be solved together. ``first`` has checked them."""
    checked = first.options.constraints
    if not (options.are_constraints and checked and checked.A.shape[1] == len(first.names)):
        return None
    assert options.constraints
    A, b = options.constraints
    if isinstance(A, np.ndarray) and A.shape[1:] != checked.A.shape:
        return None  # some rows imply others, in the first member at least
    if isinstance(b, np.ndarray) and b.shape[1:] != checked.b.shape:
        return None
    return Constraints(_each(A, checked.A, count), _each(b, checked.by_target, count))


def _each(given: Any, first: Array, count: int) -> Array:
    if not isinstance(given, np.ndarray):
        return np.broadcast_to(first, (count, *first.shape))
    return as_floating(given, "constraints").reshape(count, *first.shape)
