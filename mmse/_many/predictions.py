"""Many fits' estimates for new rows, and their intervals."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._data.arguments import read_row_labels
from .._data.checks import check_finite
from .._data.columns import Columns
from .._data.frames import Data
from .._data.groups import MISSING, group_rows, locate_groups
from .._data.layout import StackLayout, broadcast_stack_shapes, count_axes, flatten_stack
from .._data.options import Missing
from .._data.parts import Indicators
from .._data.schema import is_dropping
from .._data.stacks import read_new_stack
from .._model.estimate import CANCELLATION
from .._model.inference.prediction import read_new_weights
from .._model.solution import Solution
from .._moments.stacks import reorder_label_parts
from .._numerics.arrays import Array
from .._numerics.gram import ALL
from .._numerics.routes.stacked import require_alike
from .._numerics.threads import choose_block_length, run_blocks
from .._support.warnings import hold_warnings, warn
from .store import FitStore

# Members take at least this many rows at a time, so that each matrix product has some work.
_FEWEST_ROWS = 16


class Assignments(NamedTuple):
    """Which member is to estimate which new rows.

    In case i, ``members[i]`` takes ``lengths[i]`` rows of ``x`` from ``starts[i]`` on, in the
    given ``order``. With an order, each result goes to its row's place. Without one, the cases'
    results follow one another. The results have ``shape``, and then any axis of targets.
    """

    x: Columns
    gaps: Array | None  # a mask of the rows of x that get NaN
    members: Array
    starts: Array
    lengths: Array
    order: Array | None
    shape: tuple[int, ...]

    def locate(self, cases: Array, span: slice) -> tuple[Array, Array]:
        """Return a span of each case's rows, and their results' places, both as (..., rows).

        A case that has too few rows for the span repeats its last one.
        """
        lengths = self.lengths[cases][..., None]
        steps = np.minimum(np.arange(span.start, span.stop), lengths - 1)
        rows = self.starts[cases][..., None] + steps
        if self.order is None:
            return rows, cases[..., None] * lengths + steps
        return self.order[rows], self.order[rows]


def assign_rows(
    store: FitStore, chosen: Array, X: Data, by: object, missing: Missing
) -> Assignments:
    """Read new rows, and assign each to its own group, or else to all the ``chosen`` members."""
    side, drops = store.schema.x, is_dropping(missing)
    stack: tuple[int, ...] = ()
    if count_axes(X) > 2 and by is None:
        values = read_new_stack(X, side.names, store.layout.take(chosen).grid, drops)
        stack, count, is_single = values.shape[:-2], values.shape[-2], False
        side.read(values[(0,) * len(stack)], "X", missing)  # this refuses the wrong width
        check_finite(np.where(np.isnan(values), 0, values) if drops else values, "X")
        x = Columns([values.reshape(-1, side.width)], "X")
        gaps = x.find_gaps() if drops else None
    else:
        x, is_single, gaps = side.read(X, "X", missing)
        count = x.rows
    if by is not None:
        return _assign_to_groups(store.layout.take(chosen.ravel()), chosen, x, gaps, X, by)
    shape = broadcast_stack_shapes({"the fits": chosen.shape, "X": stack})
    tables = np.arange(np.prod(stack, dtype=int)).reshape(stack)
    members = flatten_stack(chosen, shape, 0)
    starts = flatten_stack(tables * count, shape, 0)
    lengths = np.broadcast_to(count, members.shape)
    return Assignments(x, gaps, members, starts, lengths, None, shape + (count,) * (not is_single))


def _assign_to_groups(
    layout: StackLayout, chosen: Array, x: Columns, gaps: Array | None, X: Data, by: object
) -> Assignments:
    codes, labels, names = read_row_labels(by, "by", X)
    if len(codes) != x.rows:
        raise ValueError(f"by has {len(codes):,} labels; give one for each of {x.rows:,} rows")
    is_lacking = codes == MISSING
    if gaps is not None:
        gaps = gaps | is_lacking
        codes = np.where(gaps, MISSING, codes)
    elif is_lacking.any():
        raise ValueError(
            f"by has a missing value at row {is_lacking.argmax()}; fill it, or get NaN for that "
            'row with missing="drop"'
        )
    used, edges, order, _ = group_rows(codes, "by")
    if len(used) and used[0] == MISSING:
        used, edges = used[1:], edges[1:]
    labels = reorder_label_parts(labels[used], names, layout.by)
    members = chosen.ravel()[locate_groups(layout.groups, labels, "by")]
    order = np.arange(x.rows) if order is None else order
    return Assignments(x, gaps, members, edges[:-1], np.diff(edges), order, (x.rows,))


def predict(store: FitStore, cases: Assignments) -> Array:
    """Return what `Solutions.predict` does."""
    estimates = store.estimates
    values, size = _multiply(store, cases)
    if not np.isfinite(values).all():
        _refuse_bad_values(cases)
    # Where θᴴx and the intercept cancel, the rows are measured from the member's mean instead.
    is_lossy = (np.abs(estimates.intercept[:, cases.members].T) > CANCELLATION * size).any(axis=1)
    is_singular = estimates.rank[cases.members] < store.schema.x.width

    def estimate_again(fit: Solution, z: Array, places: Array) -> None:
        fit.inference.warn_if_undetermined(z, "predict")
        values[places] = fit.estimate.predict_deviations(z)

    _visit_cases(store, cases, np.flatnonzero(is_lossy | is_singular), estimate_again)
    return _shape_results(store, cases, values)


@np.errstate(all="ignore")
def _multiply(store: FitStore, cases: Assignments) -> tuple[Array, Array]:
    """Return θᴴx + intercept, (results, targets), and its largest size in each case."""
    x, estimates = cases.x, store.estimates
    coef = np.moveaxis(estimates.theta[..., cases.members], -1, 0).conj()
    intercept = estimates.intercept[:, cases.members].T
    targets = intercept.shape[1]
    if not x.rows or not len(coef):
        shape = np.prod(cases.shape, dtype=int), targets
        return np.full(shape, np.nan, coef.dtype), np.full(intercept.shape, np.inf)
    if cases.order is None:
        tables = x.read_block(ALL).T.reshape(x.rows // cases.lengths[0], cases.lengths[0], x.width)
        if len(tables) > 1:
            tables = tables[cases.starts // cases.lengths[0]]
        values = tables @ coef + intercept[:, None]
        return values.reshape(-1, targets), np.fmax.reduce(np.abs(values), axis=1)

    case_of_row = np.zeros(x.rows, np.intp)
    case_of_row[cases.order[cases.starts[0] :]] = np.repeat(np.arange(len(coef)), cases.lengths)
    values = intercept.take(case_of_row, axis=0).astype(np.result_type(x.dtype, coef), copy=False)

    def add_terms(rows: slice) -> None:
        own = case_of_row[rows]
        for part, span in x.list_spans():
            if isinstance(part, Indicators):  # one coefficient is looked up, or none
                if part.width:
                    codes = part.codes[rows]
                    entries = (codes < part.width) * (
                        1 if part.values is None else part.values[rows]
                    )
                    column = span.start + np.minimum(codes, part.width - 1)
                    values[rows] += coef[own, column] * entries[:, None]
            else:
                values[rows] += np.einsum(
                    "rf,rft->rt", part[rows], coef[own, span], casting="unsafe", dtype=values.dtype
                )

    run_blocks(x.rows, choose_block_length(x.stored_width * targets), add_terms)
    return values, np.fmax.reduceat(np.abs(values[cases.order]), cases.starts)


def predict_intervals(
    store: FitStore,
    cases: Assignments,
    X: Data,
    level: float,
    mean: bool,
    weights: ArrayLike | None,
) -> Array:
    """Return what `Solutions.predict_interval` does."""
    new_weights = read_new_weights(store.options, X, weights, cases.shape).reshape(-1)
    dtype = np.result_type(cases.x.dtype, store.estimates.theta)
    ends = np.full((len(new_weights), store.schema.y.width, 2), np.nan, dtype)

    def find_ends(fit: Solution, z: Array, places: Array) -> None:
        inference = fit.inference
        inference.warn_of_obstacle("predict_interval")
        inference.warn_if_undetermined(z, "predict_interval")
        stderr = inference.compute_prediction_stderr(z, None if mean else new_weights[places])
        if fit.robust and np.isnan(stderr).any():
            classical = inference.classical.compute_stderr(z)
            inference.warn_of_blindness("predict_interval", stderr, classical)
        estimates = fit.estimate.predict_deviations(z)
        ends[places] = inference.chosen.compute_interval(estimates, stderr, level)

    _visit_cases(store, cases, np.arange(len(cases.members)), find_ends)
    if not np.isfinite(ends).all():
        _refuse_bad_values(cases)
    return _shape_results(store, cases, ends)


def _visit_cases(
    store: FitStore,
    cases: Assignments,
    wanted: Array,
    visit: Callable[[Solution, Array, Array], None],
) -> None:
    """Call ``visit(fit, z, places)`` on all rows of some cases, with z = x − E[x] of their member.

    z is (..., features, rows), and ``places`` tells where each row's result belongs.
    """
    wanted = wanted[cases.lengths[wanted] > 0]
    # Cases go together if their lengths have as many bits, so that no more than half is padding.
    bits = np.frexp(cases.lengths[wanted])[1]

    def visit_rows(fit: Solution, some: Array) -> None:
        own = np.asarray(wanted[some])
        require_alike(bits[some])
        messages: dict[type[Warning], str] = {}

        def visit_block(span: slice) -> None:
            rows, places = cases.locate(own, span)
            with hold_warnings() as held:  # each thread has to hold its own
                visit(fit, _subtract_center(fit, cases, rows), places)
            messages.update(held)

        block = choose_block_length(2 * (cases.x.width + 1) * own.size, _FEWEST_ROWS)
        run_blocks(int(cases.lengths[own].max()), block, visit_block)
        for category, message in messages.items():
            warn(message, category)

    store.run(cases.members[wanted], visit_rows)


def _subtract_center(fit: Solution, cases: Assignments, rows: Array) -> Array:
    """Return x − E[x] of some rows, (..., features, rows), with NaN in those that have gaps."""
    x = cases.x.take(rows.ravel())
    block = x.read_block(ALL)
    low = x.find_lost_bits(ALL, block)

    def lay_out(values: Array) -> Array:
        return np.moveaxis(values.reshape(x.width, *rows.shape), 0, -2)

    z = fit.estimate.subtract_center(lay_out(block), None if low is None else lay_out(low))
    if cases.gaps is not None:
        z.mT[cases.gaps[rows]] = np.nan
    return z


def _refuse_bad_values(cases: Assignments) -> None:
    """Name the first NaN or infinity in a row that is not dropped, if there is one."""
    if cases.x.rows:
        cases.x.measure_magnitudes(None if cases.gaps is None else ~cases.gaps)


def _shape_results(store: FitStore, cases: Assignments, results: Array) -> Array:
    """Give results of shape (results, targets, ...) the user's axes, and NaN for rows with gaps."""
    if cases.gaps is not None and cases.gaps.any():
        is_gap = cases.gaps
        if cases.order is None:
            is_gap = is_gap[cases.starts[:, None] + np.arange(cases.lengths[0])].ravel()
        results[is_gap] = np.nan
    results = results[:, 0] if store.schema.flat else results
    return results.reshape(cases.shape + results.shape[1:])
