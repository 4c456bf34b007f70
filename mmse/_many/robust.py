"""Robust standard errors of many fits: the second pass, over each member's residuals."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from .._data.groups import locate_groups
from .._data.members import Members, Runs
from .._data.options import Options
from .._data.samples import Samples
from .._model.inference.robust import Scores, compute_robust_errors, sum_scores
from .store import FitStore


@dataclass(frozen=True)
class GroupScores:
    """The sums for robust errors of some groups, by each group's position."""

    sums: dict[int, Scores]

    def __add__(self, later: GroupScores) -> GroupScores:
        both = {k: sums + later.sums[k] for k, sums in self.sums.items() if k in later.sums}  # type: ignore[operator]
        return GroupScores(self.sums | later.sums | both)


def add_errors_from_rows(store: FitStore, members: Members) -> FitStore:
    """Give the members robust errors, from their rows in memory."""
    return add_errors(store, store.options, _sum_scores(store, members, range(members.layout.size)))


def make_score_pass(store: FitStore, options: Options) -> Callable[[Samples], GroupScores]:
    """Make the function that sums each group's scores over one chunk of rows."""
    return partial(_sum_group_scores, store)


def _sum_group_scores(store: FitStore, data: Samples) -> GroupScores:
    members = Runs.of_groups(data)
    places = locate_groups(store.layout.groups, members.layout.groups, "by")
    return _sum_scores(store, members, places.tolist())


def _sum_scores(store: FitStore, members: Members, places: range | list[int]) -> GroupScores:
    sums = {}
    for own, place in enumerate(places):
        if not store.has_fit[place]:
            continue
        rows, inference = members.member(own), store.make_member(place).inference
        if rows.rows_present and inference.dof:
            with members.layout.naming(own):
                sums[place] = sum_scores(inference, store.options, rows)
    return GroupScores(sums)


def add_errors(store: FitStore, options: Options, scores: GroupScores) -> FitStore:
    """Give the members robust errors, from the sums of their scores over all their rows."""
    robust = {}
    for member, sums in scores.sums.items():
        with store.layout.naming(member):
            robust[member] = compute_robust_errors(
                store.make_member(member).inference, options, sums
            )
    return replace(store, robust=robust)
