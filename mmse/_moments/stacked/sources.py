"""Where many members' moments come from: roughly for all, and precisely for the hard ones."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._data.layout import StackLayout
from ..._data.members import Members
from ..._data.schema import Schema
from ..._numerics.arrays import Array
from ..._numerics.routes.stacked import WIDEST
from ..._numerics.threads import CACHED, count_threads, sum_blocks
from ..stacks import assemble_stack, attach_layout, reshape_stack, take_members
from ..summary import MeanAndCovariance
from .batches import FastPass, precise_summary
from .sums import Rough, Sums, tally_of

# An elimination takes members with about this many entries at a time: enough that Python's share of
# the time is small, and few enough to stay in cache. Past some members there is no more to gain.
_ENTRIES, _MOST = 2**21, 2**15
# Members with fewer values than this in all are not worth a second thread.
_THREADED = 2 * CACHED


class Source:
    """Members are numbered flatly, and worked on a ``block`` at a time.

    ``has_fit`` marks those that have rows enough for one.
    """

    dtype: np.dtype[Any]

    def __init__(self, layout: StackLayout, schema: Schema, has_fit: Array) -> None:
        self.layout, self.schema, self.has_fit = layout, schema, has_fit
        self.block = min(max(_ENTRIES // (schema.x.width + schema.y.width + 1) ** 2, 1), _MOST)

    def rough(self, span: slice, centered: bool, ridge: Any) -> Rough:
        """A block's solutions in float64."""
        raise NotImplementedError

    def precise(self, index: Array) -> MeanAndCovariance:
        """Some members' summary, with all the digits that one fit would have."""
        raise NotImplementedError

    def summaries(self, index: Array, is_easy: Array) -> Iterator[tuple[Array, MeanAndCovariance]]:
        """The summary of members of one block, in parts, each with its places in ``index``."""
        yield np.arange(len(index)), self.precise(index)

    def single(self, member: int, is_easy: bool) -> MeanAndCovariance:
        """The summary of one member."""
        return take_members(next(self.summaries(np.array([member]), np.array([is_easy])))[1], 0)

    def settle(self, hard: Array) -> None:
        """Let go of the caller's arrays, given the only members that `precise` will serve."""

    def solved_roughly(self, centered: bool, ridge: Array) -> Rough:
        """`rough` for all members, on all threads. Those that are not easy are left unset."""
        (x, y, _), count = self.schema, self.layout.size
        dtype = self.dtype
        found = Rough(
            np.empty((x.width, y.width, count), dtype),
            np.empty((y.width, count), dtype),
            np.empty((y.width, count)),
            np.empty(count, int),
            np.zeros(count, bool),
        )

        starts = range(0, count, self.block)

        def kernel(number: slice) -> int:
            start = starts[number.start]
            span = slice(start, min(start + self.block, count))
            own = ridge[span] if ridge.ndim else ridge
            for whole, part in zip(found, self.rough(span, centered, own), strict=True):
                whole[..., span] = part
            return 0

        if x.width + y.width <= WIDEST:
            sum_blocks(len(starts), 1, lambda: kernel)
        return found


class PrecomputedMoments(Source):
    """Moments that are there already."""

    def __init__(self, summary: MeanAndCovariance, schema: Schema, layout: StackLayout) -> None:
        self.summary = reshape_stack(summary, (layout.size,))
        rows = self.summary.tally.rows
        super().__init__(layout, schema, np.ones(layout.size, bool) if rows is None else rows > 0)
        self.dtype = summary.covariance.unscaled(slice(1), slice(1)).dtype

    def rough(self, span: slice, centered: bool, ridge: Any) -> Rough:
        """A block's solutions in float64."""
        sums = Sums.of_summary(take_members(self.summary, span))
        return sums.solved(self.schema.x.width, centered, ridge)

    def precise(self, index: Array) -> MeanAndCovariance:
        """Some members' summary."""
        return take_members(self.summary, index)


class Sampled(Source):
    """Moments of rows, whose float64 sums serve as the summary of an easy member."""

    def __init__(self, members: Members, rows: Array, log_weight: Array, least: int = 1) -> None:
        x, y = members.data.x, members.data.y
        super().__init__(members.layout, members.data.schema, rows >= least)
        dropped = members.dropped(slice(None)) if self.layout.dropped else np.zeros(len(rows), int)
        self.counts, self.weight_type = (rows, log_weight, dropped), members.data.weight_type
        self.dtype = np.result_type(x.dtype, y.dtype)
        self.resolution = np.array(x.resolution() + y.resolution())

    def parts(
        self, index: Array, is_easy: Array, sums: Sums, start: int
    ) -> Iterator[tuple[Array, MeanAndCovariance]]:
        """Do what `summaries` does, given the sums of the members from ``start`` on."""
        if len(easy := index[is_easy]):
            rows, log_weight, dropped = (count[easy] for count in self.counts)
            weight = sums.packed[0, easy - start].real
            tally = tally_of(weight, rows, log_weight, dropped, self.weight_type)
            summary = sums.summary(easy - start, self.resolution, self.schema.x.width, tally)
            yield np.flatnonzero(is_easy), summary
        if not is_easy.all():
            yield np.flatnonzero(~is_easy), self.precise(index[~is_easy])


class Summed(Sampled):
    """A stack or groups. It keeps every member's sums, and the precise summary of the hard ones."""

    def __init__(self, members: Members) -> None:
        self.members, self.fast = members, FastPass(members)
        super().__init__(members, self.fast.rows, self.fast.log_weight)
        count = self.layout.size
        values = int(members.lengths.sum()) * len(self.fast.shift)
        if count > self.block or values > _THREADED:  # as few blocks as keep the threads even
            threads = count_threads()
            blocks = threads * math.ceil(count / (self.block * threads))
            self.block = math.ceil(count / blocks)

    def _sums(self, span: slice) -> Sums:
        return Sums.of_rows(self.fast.packed[:, span], self.fast.shift[:, span], self.resolution)

    def rough(self, span: slice, centered: bool, ridge: Any) -> Rough:
        """Sum a block, and solve it at once: one thread's BLAS then overlaps another's Python."""
        self.fast.run(self.members, span)
        self.has_fit[span] = self.fast.rows[span] > 0
        sums, features = self._sums(span), self.schema.x.width
        return sums.solved(features, True, ridge) if centered else sums.solved_raw(features, ridge)

    def settle(self, hard: Array) -> None:
        """Sum the hard members precisely, and let go of the rows."""
        self.hard, self.kept = hard, precise_summary(self.members, hard) if len(hard) else None
        del self.members

    def precise(self, index: Array) -> MeanAndCovariance:
        """Some hard members' summary."""
        assert self.kept is not None
        return take_members(self.kept, np.searchsorted(self.hard, index))

    def summaries(self, index: Array, is_easy: Array) -> Iterator[tuple[Array, MeanAndCovariance]]:
        """The summary of members of one block, in parts, each with its places in ``index``."""
        start = index.min()
        return self.parts(index, is_easy, self._sums(slice(start, index.max() + 1)), start)


class _Kept(Summed):
    """Sums that become `Moments`, which may be solved with an intercept or without."""

    def rough(self, span: slice, centered: bool, ridge: Any) -> Rough:
        found = super().rough(span, centered, ridge)
        found.is_easy[:] &= self._sums(span).serve_raw(self.schema.x.width)
        return found


def by_block(source: Source, index: Array) -> list[Array]:
    """The places in ``index`` of the members of each block."""
    order = np.argsort(blocks := index // source.block, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1) if len(index) else []


def whole_summary(source: Source, index: Array, is_easy: Array) -> MeanAndCovariance:
    """The summary of the members at ``index``, as one stack. Those with no fit have no rows."""
    fitted = np.flatnonzero(source.has_fit[index])
    blocks = [fitted[places] for places in by_block(source, index[fitted])]
    parts = [
        (places[within], summary)
        for places in blocks
        for within, summary in source.summaries(index[places], is_easy[index[places]])
    ]
    if not parts:
        raise ValueError("no member has rows enough for a fit, so there are no moments")
    return assemble_stack(len(index), parts)


def accumulate_many(members: Members) -> MeanAndCovariance:
    """What `accumulate` gives for each member, as a stack."""
    source = _Kept(members)
    is_easy = source.solved_roughly(True, np.zeros(())).is_easy
    source.settle(np.flatnonzero(source.has_fit & ~is_easy))
    summary = whole_summary(source, np.arange(members.layout.size), is_easy)
    return attach_layout(summary, members.layout)
