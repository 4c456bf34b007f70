"""From many members' rows, or from their moments, to their fits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._data.layout import StackLayout, broadcast_stack_shapes
from .._data.members import Members
from .._data.options import Options
from .._data.samples import Samples
from .._model.estimate import Estimate
from .._model.solver import compute_estimate, solve_quietly
from .._moments.moments import Moments, make_moments
from .._moments.sampled.wide import has_wide_shape
from .._moments.stacked.quick import MemberEstimates
from .._moments.stacked.sources import MemberSource, StackedMoments, make_source
from .._moments.stacked.windows import Windows
from .._moments.stacks import broadcast_stack
from .._numerics.arrays import Array
from .._numerics.routes.stacked import ALONE, UnlikeMembers, require_alike
from .._numerics.threads import run_blocks
from .._support.progress import Progress
from .._support.warnings import RankWarning, UndefinedWarning, warn
from . import robust
from .options import get_constraint_axes, make_quick_problem, match_member_options, select_options
from .solutions import Solutions
from .store import FitStore

# A precise solve has several times the arrays of one in float64, so its blocks are shorter.
_PRECISE_SHARE = 4


def fit_members(members: Members, options: Options) -> Solutions:
    """Fit each table of a stack, or each group."""
    return _fit_rows(make_source(members), members, options)


def fit_windows(windows: Windows, options: Options) -> Solutions:
    """Fit each window."""
    return _fit_rows(windows, windows.members, options)


def _fit_rows(source: MemberSource, members: Members, options: Options) -> Solutions:
    features = source.schema.x
    if features.encoding:
        features.encoding.check_levels(members.data.observations)
    store = _solve(source, options.intercept and features.has_constant, options)
    return Solutions(robust.add_errors_from_rows(store, members) if options.is_robust else store)


def is_stack(m: Moments, options: Options) -> bool:
    """Tell whether the moments or the constraints have stack axes."""
    return bool(m.shape or get_constraint_axes(options))


def solve_stack(m: Moments, options: Options) -> Solutions:
    """Solve a stack of moments. Constraints may have stack axes that the moments lack."""
    axes = get_constraint_axes(options)
    shape = broadcast_stack_shapes({"the moments": m.shape, "constraints' A": axes})
    layout, summary = m.summary.layout, m.summary
    if layout is None or shape != m.shape:
        layout = StackLayout(shape)
        summary = broadcast_stack(summary, shape)
    if m.schema.x.encoding and m.count is not None:
        m.schema.x.encoding.check_levels(int(np.sum(m.count)))
    return Solutions(_solve(StackedMoments(summary, m.schema, layout), m.is_centered, options))


def make_score_pass(fits: Solutions, options: Options) -> Callable[[Samples], robust.GroupScores]:
    """Make the function that sums each group's scores over one chunk of rows."""
    if fits.groups is None:
        raise ValueError("robust errors need constraints without stack axes, or a stack of tables")
    return robust.make_score_pass(fits.store, options)


def with_robust(fits: Solutions, options: Options, scores: robust.GroupScores) -> Solutions:
    """Give the groups robust errors, from the sums of their scores over all chunks."""
    return Solutions(robust.add_errors(fits.store, options, scores))


def _solve(source: MemberSource, is_centered: bool, options: Options) -> FitStore:
    """Solve all members in float64, and give those that need more to the solver of one fit."""
    options, failures = match_member_options(options, source, is_centered)
    x, y, _ = source.schema
    dtype = np.result_type(source.dtype, *(options.constraints or ()))
    estimates = MemberEstimates.allocate(x.width, y.width, source.layout.size, dtype)
    source.solve_quickly(make_quick_problem(options, source, is_centered), estimates)

    store = FitStore(source, is_centered, options, estimates, failures)
    unsolved = np.flatnonzero(store.find_fitted() & ~_find_solved(store))
    if len(unsolved):
        _solve_precisely(store, unsolved)
    estimates.clear(np.flatnonzero(~store.has_fit))
    _report_failures(store)
    _warn_if_singular(store)
    return store


def _find_solved(store: FitStore) -> Array:
    """Tell whose solution in float64 stands. That solve knows nothing of bounds or components."""
    options, is_solved = store.options, store.source.is_easy
    if options.components is not None:
        is_solved = is_solved & (store.estimates.rank <= options.components)
    if options.bounds:
        theta = store.estimates.theta.swapaxes(0, 1).mT  # (targets, members, features)
        is_inside = (options.bounds.low < theta) & (theta < options.bounds.high)
        is_solved = is_solved & is_inside.all(axis=(0, 2))
    return is_solved


def _solve_precisely(store: FitStore, members: Array) -> None:
    """Give members to the solver of one fit, in stacks where it can take them."""
    progress = Progress("fits", len(members))

    def solve_block(block: slice) -> None:
        own = members[block]

        def solve_alike(moments: Moments, places: Array) -> None:
            some = np.asarray(own[places])
            try:
                estimate = _compute_estimate(moments, select_options(store.options, some))
            except ValueError as error:
                if some.ndim:  # each is tried alone, to find out which of them fail
                    raise UnlikeMembers(np.full(len(some), ALONE)) from error
                store.failures[int(some)] = str(error)
            else:
                store.put_estimate(some, estimate, moments.rank)

        for places, _ in store.map_moments(own, solve_alike):
            progress.advance(places.size)

    length = max(store.source.block_length // _PRECISE_SHARE, 1)
    members = members[np.concatenate(store.source.split_by_block(members))]
    with progress:
        run_blocks(len(members), length if store.source.is_stackable else len(members), solve_block)


def _compute_estimate(m: Moments, options: Options) -> Estimate:
    """Solve one member or a stack. It may raise `UnlikeMembers`."""
    if options.has_ridge and m.count is not None:
        # On wide data a ridge takes the stored values as exact, whether or not the rows are kept.
        is_wide = has_wide_shape(m.schema.x.width, m.count)
        require_alike(is_wide)
        if np.all(is_wide):
            summary = replace(m.summary, covariance=m.summary.covariance.as_stored())
            m = make_moments(summary, m.schema, m.is_centered)
    return compute_estimate(m, options) if m.shape else solve_quietly(m, options).estimate


def _report_failures(store: FitStore) -> None:
    """Give one warning that counts the members which failed, or an error if all did."""
    if not store.failures:
        return
    first = min(store.failures)
    reason = f"in {store.layout.name_member(first)}: {store.failures[first]}"
    if not store.has_fit.any():
        raise ValueError(reason)
    count = f"{len(store.failures):,} of {store.layout.size:,}"
    warn(f"{count} members cannot be fitted, and are NaN; first {reason}", UndefinedWarning)


def _warn_if_singular(store: FitStore) -> None:
    """Give one warning that counts the members whose θ the data leave open."""
    options, layout = store.options, store.layout
    is_singular = store.estimates.rank < (options.components or store.schema.x.width)
    singular = np.flatnonzero(is_singular & store.has_fit & (options.ridge == 0))
    if options.constraints and len(singular):  # they may settle what the data do not
        is_open = store.gather(singular, lambda fit: bool(fit.dependent))
        singular = singular[np.asarray(is_open)]
    if len(singular):
        warn(
            f"Φ is singular in {len(singular):,} of {layout.size:,} members, first in "
            f"{layout.name_member(singular[0])}, so their θ* is the solution of minimum norm; "
            "see rank",
            RankWarning,
        )
