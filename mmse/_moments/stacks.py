"""Moments with stack axes: how members are picked out, put together and added."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from .._data.checks import format_names
from .._data.groups import as_python_labels, unite_labels
from .._data.layout import StackLayout
from .._numerics.arrays import Array, Index
from .._numerics.gram import ALL, Gram
from .._numerics.scale import Scale
from .._numerics.twofold import Matrix, Twofold, as_twofold
from .summary import MeanAndCovariance, Tally


def _list_arrays(summary: MeanAndCovariance) -> list[Matrix | None]:
    """List the arrays that have a value for each member. Known statistics share one tally."""
    gram, tally = summary.covariance, summary.tally
    own = [gram.matrix, gram.tail, summary.mean, *gram.scale]
    return own if tally.rows is None else [*own, *tally[:-1]]


def _rebuild(like: MeanAndCovariance, arrays: list[Any]) -> MeanAndCovariance:
    """Undo `_list_arrays`."""
    matrix, tail, mean, exponent, sum_rounding, input_rounding, *tally = arrays
    covariance = Gram(matrix, Scale(exponent, sum_rounding, input_rounding), tail)
    counts = Tally._make([*tally, like.tally.is_absolute]) if tally else like.tally
    return MeanAndCovariance(covariance, mean, like.features, counts, like.has_means)


def map_arrays(function: Callable[[Array], Array], summary: MeanAndCovariance) -> MeanAndCovariance:
    """Apply a function to the stack axes of each of the summary's arrays."""

    def apply(array: Matrix | None) -> Matrix | None:
        if isinstance(array, Twofold):
            return Twofold(function(array.high), function(array.low))
        return None if array is None else function(array)

    return _rebuild(summary, list(map(apply, _list_arrays(summary))))


def take_members(summary: MeanAndCovariance, index: Index | int) -> MeanAndCovariance:
    """Return some members, or one. One member's counts become Python's own numbers."""

    def take(array: Array) -> Array:
        part = array[index]
        return part if np.ndim(part) else part.item()

    return map_arrays(take, summary)


def reshape_stack(summary: MeanAndCovariance, shape: tuple[int, ...]) -> MeanAndCovariance:
    """Put the same members on other stack axes."""
    axes = summary.mean.high.ndim - 1
    return map_arrays(lambda a: a.reshape(shape + a.shape[axes:]), summary)


def broadcast_stack(summary: MeanAndCovariance, shape: tuple[int, ...]) -> MeanAndCovariance:
    """Repeat one problem, or a stack, to fill a larger stack."""
    axes = summary.mean.high.ndim - 1
    return map_arrays(
        lambda a: np.broadcast_to(a, shape + np.shape(a)[axes:]), summary.form_matrix()
    )


def assemble_stack(count: int, parts: Sequence[tuple[Any, MeanAndCovariance]]) -> MeanAndCovariance:
    """Make a stack with each part at its index, over any earlier one. The rest have no rows."""
    indexes = [index for index, _ in parts]
    summaries = [summary.form_matrix() for _, summary in parts]
    if any(summary.covariance.tail is not None for summary in summaries):
        summaries = list(map(_drop_target_rows, summaries))
    axes = summaries[0].mean.high.ndim - 1

    def fill(*arrays: Any) -> Any:
        if arrays[0] is None:
            return None
        if any(isinstance(array, Twofold) for array in arrays):
            pairs = [(array.high, array.low) for array in map(as_twofold, arrays)]
            return Twofold(*map(fill, *pairs))
        dtype = np.result_type(*{np.asarray(array).dtype for array in arrays})
        whole = np.zeros((count, *np.shape(arrays[0])[axes:]), dtype)
        for index, array in zip(indexes, arrays, strict=True):
            whole[index] = array
        return whole

    return _rebuild(summaries[0], list(map(fill, *map(_list_arrays, summaries))))


def _drop_target_rows(summary: MeanAndCovariance) -> MeanAndCovariance:
    """Keep only the diagonal of the targets' products with each other."""
    gram, features = summary.covariance, summary.features
    covariance = Gram(gram.block(slice(features), ALL), gram.scale, gram.diagonal()[..., features:])
    return replace(summary, covariance=covariance)


def attach_layout(summary: MeanAndCovariance, layout: StackLayout) -> MeanAndCovariance:
    """Reshape a flat stack to the user's stack axes, and attach the group labels."""
    return replace(reshape_stack(summary, layout.shape), layout=layout)


def map_members(
    function: Callable[[MeanAndCovariance], MeanAndCovariance], summary: MeanAndCovariance
) -> MeanAndCovariance:
    """Apply a function of one problem's summary to it, or to each member of a stack."""
    layout = summary.layout
    if layout is None:
        return function(summary)
    flat = reshape_stack(summary, (layout.size,))
    parts = [(member, function(take_members(flat, member))) for member in range(layout.size)]
    return attach_layout(assemble_stack(layout.size, parts), layout)


def merge_stacks(a: MeanAndCovariance, b: MeanAndCovariance) -> MeanAndCovariance:
    """Merge groups by label, over the union of their labels, and other members by position."""
    ours, theirs = a.layout, b.layout
    if not (ours and theirs) or (ours.groups is None) != (theirs.groups is None):
        raise ValueError("cannot add unlike moments: give two stacks, or two sets of groups")
    if a.tally.rows is None or b.tally.rows is None or a.tally.is_absolute != b.tally.is_absolute:
        a.tally.merge(b.tally)  # this raises the error that says why
    layout = ours._replace(dropped=ours.dropped + theirs.dropped)
    first = second = np.arange(ours.size)
    if ours.groups is not None and theirs.groups is not None:
        labels = reorder_label_parts(theirs.groups.ravel(), theirs.by, ours.by)
        groups, first, second = unite_labels(ours.groups.ravel(), labels)
        for places in first, second:
            _refuse_repeats(groups, places)
        layout = layout._replace(shape=groups.shape, groups=groups, by=ours.by or theirs.by)
    elif ours.shape != theirs.shape:
        raise ValueError(f"cannot add stacks of shapes {ours.shape} and {theirs.shape}")
    elif ours.grid and theirs.grid:
        ours.grid.check_same(theirs.grid)
    total = assemble_stack(layout.size, [(first, reshape_stack(a, (ours.size,)))])
    with np.errstate(invalid="ignore"):  # members without rows are NaN
        return attach_layout(
            merge_into_members(total, second, reshape_stack(b, (theirs.size,))), layout
        )


def reorder_label_parts(labels: Array, names: tuple[str, ...], wanted: tuple[str, ...]) -> Array:
    """Put the parts of labels that came from the columns ``names`` in the order of ``wanted``.

    Labels whose columns have no names, or none of the wanted ones, are matched by position.
    """
    if names == wanted or set(names).isdisjoint(wanted):
        return labels
    if set(names) != set(wanted):
        raise ValueError(
            f"the groups are by {format_names(wanted)}, not by {format_names(names)}; "
            "give the same columns"
        )
    pick = itemgetter(*map(names.index, wanted))
    return np.fromiter(map(pick, labels), object, len(labels))


def _refuse_repeats(groups: Array, places: Array) -> None:
    counts = np.bincount(places)
    if counts.max() > 1:
        (label,) = as_python_labels(groups[[counts.argmax()]])
        raise ValueError(
            f"cannot add moments that have the group {label!r:.60} more than once; "
            "select each group once"
        )


def merge_into_members(
    total: MeanAndCovariance, index: Array, more: MeanAndCovariance
) -> MeanAndCovariance:
    """Merge ``more`` into the members of a stack at ``index``. Either may have no rows."""
    has_rows = total.tally.rows[index] > 0
    has_more = more.tally.rows > 0
    parts = [(slice(None), total), (index[~has_rows], take_members(more, ~has_rows))]
    both = has_rows & has_more
    if both.any():
        parts.append(
            (index[both], take_members(total, index[both]).merge(take_members(more, both)))
        )
    return assemble_stack(len(total.tally.rows), parts)


def merge_spans(pieces: MeanAndCovariance, starts: Array, stops: Array) -> MeanAndCovariance:
    """Merge ``pieces[start:stop]`` for each span, with nothing ever subtracted.

    A span is made of whole pairs of pieces, and perhaps an odd piece at each end. The pairs' spans
    are half as many and half as long, so the work is linear.
    """
    count = len(starts)
    size = len(pieces.tally.rows)
    first = np.flatnonzero((starts < stops) & (starts % 2 == 1))
    last = np.flatnonzero((starts < stops) & (stops % 2 == 1))
    total = assemble_stack(count, [(first, take_members(pieces, starts[first]))])
    total = merge_into_members(total, last, take_members(pieces, stops[last] - 1))
    starts = (starts + 1) // 2
    stops = stops // 2
    inner = np.flatnonzero(starts < stops)
    if not len(inner):
        return total
    evens = take_members(pieces, slice(0, -1, 2))
    odds = take_members(pieces, slice(1, None, 2))
    pairs = merge_into_members(evens, np.arange(size // 2), odds)
    spans, back = np.unique(starts[inner] * size + stops[inner], return_inverse=True)
    return merge_into_members(
        total, inner, take_members(merge_spans(pairs, *np.divmod(spans, size)), back)
    )
