"""Robust standard errors of many fits: the second pass, over batches of like members.

The formulas are those of a single fit, in `_model.inference.robust`, which take leading axes.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._data.groups import RowLabels, locate_groups
from .._data.members import Members, Runs
from .._data.options import Options
from .._data.samples import Samples
from .._model.inference.robust import Scores, compute_robust_errors, sum_scores
from .._model.inference.rows import StackedRows
from .._model.inference.theory import Inference
from .._model.solution import Solution
from .._moments.stacked.batches import read_batch, split_into_batches
from .._numerics.arrays import Array, Index, as_slice_if_consecutive
from .._numerics.threads import CACHED, run_blocks
from .._support.progress import Progress
from .._support.warnings import UndefinedWarning, warn
from .robust_store import RobustStore
from .store import FitStore

# A batch has this many values for each entry of its members' joint matrix. Small batches stay in
# cache and reuse their memory, but to factor a batch takes more calls the more columns there are.
_VALUES_PER_ENTRY = 5000
_LARGEST_BATCH = 4 * CACHED
# Where the rows come in chunks, a batch is visited once for each chunk, so batches are larger.
_CHUNKED_BATCH_VALUES = 16 * CACHED
_ONE_CLUSTER = "cluster has one label; clustered errors need at least two"
_NO_DOF = "no degrees of freedom are left"


def add_errors_from_rows(store: FitStore, members: Members) -> FitStore:
    """Give the members robust errors, from their rows in memory."""
    options = store.options
    robust = RobustStore.allocate(options.cov_type, store.estimates, store.is_centered)
    size = 1 + store.schema.x.width + store.schema.y.width
    values = min(_VALUES_PER_ENTRY * size**2, _LARGEST_BATCH)
    batches = _list_batches(store, members.lengths, values)
    progress = Progress("fits", sum(map(len, batches)))

    def finish(batch: Array, fit: Solution, places: Array) -> None:
        own = np.asarray(batch[places])
        scores = _sum_scores(fit.inference, options, members, own, are_labels_needed=False)
        _store_errors(robust, own, fit.inference, options, scores)

    def finish_batch(number: slice) -> None:
        batch = batches[number.start]
        for places, _ in store.map_solutions(batch, partial(finish, batch)):
            progress.advance(places.size)

    if batches:
        with progress:
            run_blocks(len(batches), 1, finish_batch)
    return _attach(store, robust)


class _Batch(NamedTuple):
    """Groups that are alike, and their fits as a stack. With no axis it is one group alone."""

    groups: Array
    fit: Inference


@dataclass(frozen=True)
class GroupScores:
    """The sums of the scores over some chunks, by the number of each batch that had rows there."""

    sums: dict[int, Scores]

    def __add__(self, later: GroupScores) -> GroupScores:
        both = {k: sums + later.sums[k] for k, sums in self.sums.items() if k in later.sums}
        return GroupScores(self.sums | later.sums | both)


def make_score_pass(store: FitStore, options: Options) -> Callable[[Samples], GroupScores]:
    """Make the function that sums each group's scores over one chunk of rows."""
    return partial(_sum_chunk, _batch_groups(store), store.layout.groups, options)


def add_errors(store: FitStore, options: Options, scores: GroupScores) -> FitStore:
    """Give the groups robust errors, from the sums of their scores over all chunks."""
    robust = RobustStore.allocate(options.cov_type, store.estimates, store.is_centered)
    for number, (groups, fit) in enumerate(_batch_groups(store)):
        _store_errors(robust, groups, fit, options, scores.sums.get(number))
    return _attach(store, robust)


def _list_batches(store: FitStore, lengths: Array, values: int) -> list[Array]:
    """Split the members that have a fit into batches of like length and about so many values."""
    everyone = np.arange(store.layout.size)
    size = 1 + store.schema.x.width + store.schema.y.width
    batches = split_into_batches(lengths, np.flatnonzero(store.has_fit), size, values)
    return [everyone[batch] for batch in batches]


def _batch_groups(store: FitStore) -> list[_Batch]:
    """Put the groups in batches that are the same for every chunk, so that their sums add."""
    batches = _list_batches(store, np.asarray(store.source.count_rows()), _CHUNKED_BATCH_VALUES)

    def factor(fit: Solution, _: Array) -> Inference:
        fit.inference.classical  # noqa: B018  # it splits the stack if the ranks differ
        return fit.inference

    return [
        _Batch(np.asarray(batch[places]), fit)
        for batch in batches
        for places, fit in store.map_solutions(batch, factor)
    ]


def _sum_chunk(
    batches: list[_Batch], labels: Array | None, options: Options, data: Samples
) -> GroupScores:
    """Sum the scores of each batch of groups over one chunk, which may lack any of the groups."""
    assert labels is not None and data.groups is not None
    present = locate_groups(labels, data.groups.labels, "by")
    starts, lengths = np.zeros((2, len(labels)), int)
    starts[present], lengths[present] = data.groups.edges[:-1], np.diff(data.groups.edges)
    members = Runs(data, starts, lengths, data.groups.order)
    sums = {
        number: _sum_scores(fit, options, members, groups, are_labels_needed=True)
        for number, (groups, fit) in enumerate(batches)
        if lengths[groups].any()
    }
    return GroupScores({number: each for number, each in sums.items() if each is not None})


def _sum_scores(
    fit: Inference, options: Options, members: Members, own: Array, are_labels_needed: bool
) -> Scores | None:
    """Sum the scores of one member or of a stack, or return None if it can have no errors.

    The clusters' labels are needed only to match them with those in other chunks.
    """
    if fit.obstacle or not np.asarray(fit.dof).any():
        return None
    if not own.ndim:
        data = members.take_member(int(own))
        return sum_scores(fit, options, data) if data.rows_present else None
    is_sorted = (own[1:] > own[:-1]).all()
    index: Index = as_slice_if_consecutive(own) if is_sorted else own
    batch = members.take_batch(index)
    features = len(members.data.x.parts)
    x, y = (read_batch(parts) for parts in (batch.parts[:features], batch.parts[features:]))
    z = fit.estimate.subtract_center(*x)
    residuals = fit.estimate.subtract_estimates(z, *y)
    clusters = []
    for way, codes in enumerate(members.take_cluster_codes(index)):
        labels = (
            members.data.clusters[way].labels if are_labels_needed else np.arange(codes.max() + 1)
        )
        clusters.append(RowLabels(codes, labels))
    rows = StackedRows(fit, z, residuals, batch.weights, members.data.weight_type, tuple(clusters))
    return sum_scores(fit, options, rows)


def _store_errors(
    robust: RobustStore, own: Array, fit: Inference, options: Options, scores: Scores | None
) -> None:
    """Store the errors of one member or of a stack, and note those that have none, and why."""
    # That a fit with no degrees of freedom has no errors is said when they are asked for.
    dof = np.asarray(fit.dof)
    is_expected = (dof == 0) & (not fit.is_absolute)
    errors = None
    if scores is not None:
        with suppress(ValueError):  # one member alone is refused where a stack would get NaN
            errors = compute_robust_errors(fit, options, scores)
    robust.put(own, fit, errors)
    is_lacking = (errors is None or np.isnan(errors.dof)) & ~is_expected
    for member, left in zip(own[is_lacking].tolist(), dof[is_lacking], strict=True):
        robust.failures[member] = fit.obstacle or (_ONE_CLUSTER if left else _NO_DOF)


def _attach(store: FitStore, robust: RobustStore) -> FitStore:
    """Add the errors to the store, with one warning that counts the members which have none."""
    if robust.failures:
        first = min(robust.failures)
        reason = f"in {store.layout.name_member(first)}: {robust.failures[first]}"
        errors = f"{robust.errors.kind} standard errors"
        if len(robust.failures) == store.has_fit.sum():
            raise ValueError(f"no member can have {errors}; {reason}")
        count = f"{len(robust.failures):,} of {store.layout.size:,}"
        warn(f"{count} members have NaN for their {errors}; first {reason}", UndefinedWarning)
    return replace(store, robust=robust)
