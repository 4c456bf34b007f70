"""Where the moments of many members come from: a stack of moments, or each member's rows.

A source is read in two steps. `MemberSource.solve_quickly` solves every member in float64, and
finds out which are easy. After that it gives any member's moments: the float64 sums of an easy
one, and precise sums of a hard one.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ..._data.layout import StackLayout
from ..._data.members import Members
from ..._data.schema import Schema
from ..._numerics.arrays import Array, Index
from ..._numerics.routes.stacked import WIDEST
from ..._numerics.threads import CACHED, count_threads, run_blocks
from ..._numerics.twofold import as_float64
from ..._support.progress import Progress
from ..stacks import assemble_stack, attach_layout, reshape_stack, take_members
from ..summary import MeanAndCovariance
from .batches import FastPass, summarize_alone, summarize_precisely
from .quick import MemberEstimates, QuickProblem, keeps_raw_digits, solve_sums, solve_sums_for_reuse
from .sums import PackedSums, make_tally

# An elimination takes members with about this many entries at a time: enough that Python's share of
# the time is small, and few enough to stay in cache.
_BLOCK_ENTRIES = 2**21
# There is nothing more to gain from a block of more members than this.
_LONGEST_BLOCK = 2**15
# Members with fewer values than this in all are not worth a second thread.
_WORTH_THREADS = 2 * CACHED


class MemberSource(ABC):
    """The moments of members that are numbered flatly, and worked on a block at a time.

    Attributes
    ----------
    has_rows : ndarray of bool
        Which members have enough rows for a fit.
    is_easy : ndarray of bool
        Whose float64 sums are good enough. It is filled in by `solve_quickly`.
    is_stackable : bool
        Whether members can be solved together. If not, each is summarized and solved alone.
    """

    def __init__(
        self, layout: StackLayout, schema: Schema, has_rows: Array, dtype: np.dtype
    ) -> None:
        self.layout, self.schema, self.has_rows, self.dtype = layout, schema, has_rows, dtype
        self.is_easy = np.zeros(layout.size, bool)
        self.is_stackable = is_stackable(schema)
        size = 1 + schema.x.width + schema.y.width
        self.block_length = min(max(_BLOCK_ENTRIES // size**2, 1), _LONGEST_BLOCK)

    def solve_quickly(self, problem: QuickProblem, estimates: MemberEstimates) -> None:
        """Solve all members in float64, on all threads, and store their ``estimates``."""
        blocks = self._list_blocks()

        def solve_block(number: slice) -> None:
            members, found, is_easy = self._solve_block(blocks[number.start], problem)
            estimates.put(members, found)
            self.is_easy[members] = is_easy

        if self.is_stackable:
            run_blocks(len(blocks), 1, solve_block)

    def _list_blocks(self) -> list[slice]:
        edges = [*range(0, self.layout.size, self.block_length), self.layout.size]
        return [slice(*ends) for ends in pairwise(edges)]

    def _find_blocks(self, members: Array) -> Array:
        """Return the number of each member's block."""
        return members // self.block_length

    def _share_among_threads(self, values: int) -> None:
        """Shorten the blocks so that every thread gets as many, given the work in all."""
        count = self.layout.size
        if count > self.block_length or values > _WORTH_THREADS:
            threads = count_threads()
            blocks = threads * math.ceil(count / (self.block_length * threads))
            self.block_length = math.ceil(count / blocks)

    @abstractmethod
    def _solve_block(
        self, block: slice, problem: QuickProblem
    ) -> tuple[Index, MemberEstimates, Array]:
        """Return a block's members, their estimates in float64, and which of them are easy."""

    def split_by_block(self, members: Array) -> list[Array]:
        """Return, for each block, where its members stand in ``members``."""
        blocks = self._find_blocks(members)
        order = np.argsort(blocks, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1) if len(members) else []

    @abstractmethod
    def _summarize_precisely(self, members: Array) -> MeanAndCovariance:
        """Return some members' moments as one stack, with all the digits of a single fit's."""

    def summarize_in_parts(self, members: Array) -> Iterator[tuple[Array, MeanAndCovariance]]:
        """Yield stacks of some members' moments, each after its places in ``members``."""
        for start in range(0, len(members), self.block_length):
            places = np.arange(start, min(start + self.block_length, len(members)))
            yield places, self._summarize_precisely(members[places])

    def summarize_member(self, member: int) -> MeanAndCovariance:
        """Return the moments of one member that has rows."""
        _, summary = next(self.summarize_in_parts(np.array([member])))
        return take_members(summary, 0)

    def summarize_example(self) -> MeanAndCovariance:
        """Return moments with the members' columns, by which to check options before solving."""
        return self.summarize_member(int(self.has_rows.argmax()))

    def summarize(self, members: Array) -> MeanAndCovariance:
        """Return some members' moments as one stack. Those with too few rows have none in it."""
        kept = np.flatnonzero(self.has_rows[members])
        if not len(kept):
            raise ValueError("no member has enough rows for a fit, so there are no moments")
        parts = [(kept[places], part) for places, part in self.summarize_in_parts(members[kept])]
        return assemble_stack(len(members), parts)

    def count_rows(self) -> Array | None:
        """Return each member's `Moments.count`, or None for known statistics."""
        counts = np.zeros(self.layout.size, int)
        members = np.flatnonzero(self.has_rows)
        for places, summary in self.summarize_in_parts(members):
            if summary.tally.rows is None:
                return None
            counts[members[places]] = summary.tally.rows
        return counts


def is_stackable(schema: Schema) -> bool:
    """Tell whether members have so few columns that it pays to solve them together."""
    return schema.x.width + schema.y.width <= WIDEST


class StackedMoments(MemberSource):
    """Members whose moments were summed earlier, or are known statistics."""

    def __init__(self, summary: MeanAndCovariance, schema: Schema, layout: StackLayout) -> None:
        self._summary = reshape_stack(summary, (layout.size,))
        rows = self._summary.tally.rows
        has_rows = np.ones(layout.size, bool) if rows is None else np.greater(rows, 0)
        dtype = as_float64(summary.covariance.block(slice(1), slice(1))).dtype
        super().__init__(layout, schema, has_rows, dtype)
        self._share_among_threads(layout.size * summary.covariance.size**2)

    def _solve_block(
        self, block: slice, problem: QuickProblem
    ) -> tuple[Index, MemberEstimates, Array]:
        sums = PackedSums.from_summary(take_members(self._summary, block))
        return block, *solve_sums(sums, problem.take(block))

    def _summarize_precisely(self, members: Array) -> MeanAndCovariance:
        return take_members(self._summary, members)


class SeparateMoments(MemberSource):
    """Members that each have moments of their own, because they have too many columns to stack."""

    def __init__(
        self,
        summaries: Sequence[MeanAndCovariance | None],
        schema: Schema,
        layout: StackLayout,
        dtype: np.dtype,
    ) -> None:
        self._summaries = {i: each for i, each in enumerate(summaries) if each is not None}
        super().__init__(layout, schema, np.array([each is not None for each in summaries]), dtype)
        self.is_stackable = False

    def _solve_block(
        self, block: slice, problem: QuickProblem
    ) -> tuple[Index, MemberEstimates, Array]:
        raise TypeError("separate moments are solved one member at a time")

    def _summarize_precisely(self, members: Array) -> MeanAndCovariance:
        parts = list(enumerate(map(self.summarize_member, members.tolist())))
        return assemble_stack(len(members), parts)

    def summarize_member(self, member: int) -> MeanAndCovariance:
        """Return the moments of one member that has rows."""
        return self._summaries[member]

    def count_rows(self) -> Array | None:
        """Return each member's `Moments.count`, without forming any Φ."""
        counts = np.zeros(self.layout.size, int)
        for member, summary in self._summaries.items():
            if summary.tally.rows is None:
                return None
            counts[member] = summary.tally.rows
        return counts


class RowSource(MemberSource):
    """Members that are summed from their rows. ``rows`` counts those that are present."""

    def __init__(self, members: Members, rows: Array, log_weight: Array, min_rows: int = 1) -> None:
        data = members.data
        dtype = np.result_type(data.x.dtype, data.y.dtype)
        super().__init__(members.layout, data.schema, rows >= min_rows, dtype)
        self._rows, self._log_weight = rows, log_weight
        has_gaps = self.layout.dropped > 0
        self._dropped = members.count_dropped(slice(None)) if has_gaps else np.zeros(len(rows), int)
        self._weight_type = data.weight_type
        self._resolution = np.array(data.x.get_resolution() + data.y.get_resolution())

    @abstractmethod
    def _get_sums(self, members: Array) -> tuple[PackedSums, Array]:
        """Return the float64 sums of easy members of one block, and which can serve as moments."""

    def summarize_in_parts(self, members: Array) -> Iterator[tuple[Array, MeanAndCovariance]]:
        """Yield the easy members' moments from their float64 sums, and then the hard ones'."""
        is_hard = ~self.is_easy[members]
        easy = np.flatnonzero(~is_hard)
        for block in self.split_by_block(members[easy]):
            places = easy[block]
            sums, is_usable = self._get_sums(members[places])
            if not is_usable.all():
                is_hard[places[~is_usable]] = True
                sums, places = sums.take(is_usable), places[is_usable]
            if len(places):
                yield places, self._summarize_sums(members[places], sums)
        hard = np.flatnonzero(is_hard)
        hard = hard[np.argsort(self._find_blocks(members[hard]), kind="stable")]
        for within, summary in super().summarize_in_parts(members[hard]):
            yield hard[within], summary

    def _summarize_sums(self, members: Array, sums: PackedSums) -> MeanAndCovariance:
        counts = self._rows[members], self._log_weight[members], self._dropped[members]
        tally = make_tally(sums.packed[0].real, *counts, self._weight_type)
        return sums.summarize(self._resolution, self.schema.x.width, tally)

    def count_rows(self) -> Array | None:
        """Return each member's `Moments.count`. Only frequencies need its sums for that."""
        if self._weight_type == "frequency":
            return super().count_rows()
        return self._rows * self.has_rows


class SummedRows(RowSource):
    """A stack of tables, or groups. Once solved, it keeps the members' sums and not their rows."""

    def __init__(self, members: Members) -> None:
        self._members = members
        self._fast = FastPass(members)
        super().__init__(members, self._fast.rows, self._fast.log_weight)
        self._share_among_threads(int(members.lengths.sum()) * len(self._fast.shift))

    def solve_quickly(self, problem: QuickProblem, estimates: MemberEstimates) -> None:
        """Solve all members in float64, sum the hard ones again, and let go of the rows."""
        super().solve_quickly(problem, estimates)
        self._hard = np.flatnonzero(self.has_rows & ~self.is_easy)
        if len(self._hard):
            self._hard_summary = summarize_precisely(self._members, self._hard)
        del self._members

    def _solve_block(
        self, block: slice, problem: QuickProblem
    ) -> tuple[Index, MemberEstimates, Array]:
        # A block is solved as soon as it is summed, so one thread's BLAS overlaps another's Python.
        self._fast.run(self._members, block)
        self.has_rows[block] = self._fast.rows[block] > 0
        return block, *solve_sums_for_reuse(self._take_sums(block), problem.take(block))

    def _take_sums(self, members: Index) -> PackedSums:
        packed, shift = self._fast.packed[:, members], self._fast.shift[:, members]
        return PackedSums.from_rows(packed, shift, self._resolution)

    def _get_sums(self, members: Array) -> tuple[PackedSums, Array]:
        return self._take_sums(members), np.ones(len(members), bool)

    def _summarize_precisely(self, members: Array) -> MeanAndCovariance:
        return take_members(self._hard_summary, np.searchsorted(self._hard, members))

    def summarize_example(self) -> MeanAndCovariance:
        """Return moments with the members' columns, by which to check options before solving."""
        summaries = (summarize_alone(self._members, i) for i in range(self.layout.size))
        for summary in filter(None, summaries):
            return summary
        raise ValueError("no member has any rows; give at least one a positive weight")


class _SummedForMoments(SummedRows):
    """Sums that become `Moments`, which a user may solve with an intercept or without one."""

    def _solve_block(
        self, block: slice, problem: QuickProblem
    ) -> tuple[Index, MemberEstimates, Array]:
        members, estimates, is_easy = super()._solve_block(block, problem)
        is_easy &= keeps_raw_digits(self._take_sums(block), problem.features)
        return members, estimates, is_easy


def make_source(members: Members) -> MemberSource:
    """Make the source of a stack of tables, or of groups."""
    return SummedRows(members) if is_stackable(members.data.schema) else _sum_separately(members)


def _sum_separately(members: Members) -> SeparateMoments:
    data = members.data
    summaries = []
    with Progress("tables", members.layout.size) as progress:
        for member in range(members.layout.size):
            summaries.append(summarize_alone(members, member))
            progress.advance()
    dtype = np.result_type(data.x.dtype, data.y.dtype)
    return SeparateMoments(summaries, data.schema, members.layout, dtype)


def accumulate_many(members: Members) -> MeanAndCovariance:
    """Do what `accumulate` does for each member, and return the moments as a stack."""
    x, y, _ = schema = members.data.schema
    count = members.layout.size
    source: MemberSource
    if is_stackable(schema):
        source = _SummedForMoments(members)
        unused = MemberEstimates.allocate(x.width, y.width, count, source.dtype)
        source.solve_quickly(QuickProblem(x.width), unused)
    else:
        source = _sum_separately(members)
    return attach_layout(source.summarize(np.arange(count)), members.layout)
