"""Summaries with stack axes: how members are picked, put together and added."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.groups import unite_labels
from .._data.layout import StackLayout
from .._numerics.arrays import Array
from .._numerics.gram import ALL, Gram
from .._numerics.scale import Scale
from .._numerics.twofold import Twofold, as_twofold
from .summary import MeanAndCovariance, Tally


def _arrays(summary: MeanAndCovariance) -> list[Any]:
    """Those that have a value for each member. Known statistics share one tally."""
    gram, tally = summary.covariance, summary.tally
    own = [gram.matrix, gram.tail, summary.mean, *gram.scale]
    return own if tally.rows is None else [*own, *tally[:-1]]


def _rebuilt(like: MeanAndCovariance, arrays: list[Any]) -> MeanAndCovariance:
    matrix, tail, mean, exponent, sum_rounding, input_rounding, *tally = arrays
    covariance = Gram(matrix, Scale(exponent, sum_rounding, input_rounding), tail)
    counts = Tally._make([*tally, like.tally.is_absolute]) if tally else like.tally
    return MeanAndCovariance(covariance, mean, like.features, counts, like.has_means)


def map_arrays(function: Callable[[Array], Array], summary: MeanAndCovariance) -> MeanAndCovariance:
    """The summary with a function applied to the stack axes of each of its arrays."""

    def apply(array: Any) -> Any:
        if isinstance(array, Twofold):
            return Twofold(function(array.high), function(array.low))
        return None if array is None else function(array)

    return _rebuilt(summary, list(map(apply, _arrays(summary))))


def take_members(summary: MeanAndCovariance, index: Any) -> MeanAndCovariance:
    """Some members, or one."""
    return map_arrays(lambda a: part if np.ndim(part := a[index]) else part.item(), summary)


def reshape_stack(summary: MeanAndCovariance, shape: tuple[int, ...]) -> MeanAndCovariance:
    """The same members on other stack axes."""
    axes = summary.mean.high.ndim - 1
    return map_arrays(lambda a: a.reshape(shape + a.shape[axes:]), summary)


def broadcast_stack(summary: MeanAndCovariance, shape: tuple[int, ...]) -> MeanAndCovariance:
    """One problem, or a stack, repeated to fill a larger stack."""
    axes = summary.mean.high.ndim - 1
    return map_arrays(lambda a: np.broadcast_to(a, shape + np.shape(a)[axes:]), summary.formed())


def assemble_stack(count: int, parts: Sequence[tuple[Any, MeanAndCovariance]]) -> MeanAndCovariance:
    """A stack with each part at its index, over any earlier one. Other members have no rows."""
    indexes = [index for index, _ in parts]
    summaries = [summary.formed() for _, summary in parts]
    if any(summary.covariance.tail is not None for summary in summaries):
        summaries = list(map(_without_target_rows, summaries))
    axes = summaries[0].mean.high.ndim - 1

    def filled(*arrays: Any) -> Any:
        if arrays[0] is None:
            return None
        if any(isinstance(array, Twofold) for array in arrays):
            pairs = [(array.high, array.low) for array in map(as_twofold, arrays)]
            return Twofold(*map(filled, *pairs))
        dtype = np.result_type(*{np.asarray(array).dtype for array in arrays})
        whole = np.zeros((count, *np.shape(arrays[0])[axes:]), dtype)
        for index, array in zip(indexes, arrays, strict=True):
            whole[index] = array
        return whole

    return _rebuilt(summaries[0], list(map(filled, *map(_arrays, summaries))))


def _without_target_rows(summary: MeanAndCovariance) -> MeanAndCovariance:
    gram, features = summary.covariance, summary.features
    head = Gram(gram.block(slice(features), ALL), gram.scale, gram.diagonal()[..., features:])
    return replace(summary, covariance=head)


def attach_layout(summary: MeanAndCovariance, layout: StackLayout) -> MeanAndCovariance:
    """A flat stack as a user holds it."""
    return replace(reshape_stack(summary, layout.shape), layout=layout)


def map_members(
    function: Callable[[MeanAndCovariance], MeanAndCovariance], summary: MeanAndCovariance
) -> MeanAndCovariance:
    """A function of one problem's summary, applied to it or to each member of a stack."""
    if (layout := summary.layout) is None:
        return function(summary)
    flat = reshape_stack(summary, (layout.size,))
    parts = [(member, function(take_members(flat, member))) for member in range(layout.size)]
    return attach_layout(assemble_stack(layout.size, parts), layout)


def merge_stacks(a: MeanAndCovariance, b: MeanAndCovariance) -> MeanAndCovariance:
    """Groups are merged by label, over the union of their labels, and other members by place."""
    ours, theirs = a.layout, b.layout
    if not (ours and theirs) or (ours.groups is None) != (theirs.groups is None):
        raise ValueError("cannot add unlike moments: give two stacks, or two sets of groups")
    if a.tally.rows is None or b.tally.rows is None or a.tally.is_absolute != b.tally.is_absolute:
        a.tally.merged(b.tally)  # which says why they cannot be
    layout = ours._replace(dropped=ours.dropped + theirs.dropped)
    first = second = np.arange(ours.size)
    if ours.groups is not None and theirs.groups is not None:
        groups, first, second = unite_labels(ours.groups, theirs.groups)
        layout = layout._replace(shape=groups.shape, groups=groups)
    elif ours.shape != theirs.shape:
        raise ValueError(f"cannot add stacks of shapes {ours.shape} and {theirs.shape}")
    total = assemble_stack(layout.size, [(first, reshape_stack(a, (ours.size,)))])
    with np.errstate(invalid="ignore"):  # members without rows are NaN
        return attach_layout(
            merge_into_members(total, second, reshape_stack(b, (theirs.size,))), layout
        )


def merge_into_members(
    total: MeanAndCovariance, index: Array, more: MeanAndCovariance
) -> MeanAndCovariance:
    """A stack with ``more`` merged into its members at ``index``. Either may have no rows."""
    has_rows = total.tally.rows[index] > 0
    has_more = more.tally.rows > 0
    parts = [(slice(None), total), (index[~has_rows], take_members(more, ~has_rows))]
    if (both := has_rows & has_more).any():
        parts.append(
            (index[both], take_members(total, index[both]).merged(take_members(more, both)))
        )
    return assemble_stack(len(total.tally.rows), parts)


def merge_spans(pieces: MeanAndCovariance, starts: Array, stops: Array) -> MeanAndCovariance:
    """The merge of ``pieces[start:stop]`` for each span, with nothing ever subtracted.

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
    if not len(inner := np.flatnonzero(starts < stops)):
        return total
    evens = take_members(pieces, slice(0, -1, 2))
    odds = take_members(pieces, slice(1, None, 2))
    pairs = merge_into_members(evens, np.arange(size // 2), odds)
    spans, back = np.unique(starts[inner] * size + stops[inner], return_inverse=True)
    return merge_into_members(
        total, inner, take_members(merge_spans(pairs, *np.divmod(spans, size)), back)
    )
