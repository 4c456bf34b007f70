"""The moments of a window that ends at each row. Nothing that leaves a window is ever subtracted.

See `spans` for how a window is made of a head, a tail and a core. In float64 the rows are shifted
by the first row of their chunk, which lies in each of the chunk's windows.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..._data.checks import are_whole
from ..._data.columns import Columns
from ..._data.layout import StackLayout
from ..._data.members import Runs
from ..._data.samples import Samples
from ..._numerics.arrays import Array, Index
from ..._numerics.gram import ALL
from ..._numerics.packed import pack_outer_product
from ..._numerics.threads import cached_property
from ..sampled.accumulate import accumulate
from ..sampled.from_sums import make_scale
from ..stacks import assemble_stack, merge_into_members, merge_spans, take_members
from ..summary import MeanAndCovariance
from .batches import summarize_precisely
from .quick import MemberEstimates, QuickProblem, solve_sums
from .sources import RowSource
from .spans import StepPlan, WindowSpans, cut_into_blocks, plan_steps, sum_steps
from .sums import PackedSums

# The rows that all of a chunk's tails share become a core if they pass this share of a block.
_CORE_SHARE = 0.25
# To merge a window from precise pieces costs about as much as to sum this many rows precisely.
_ROWS_PER_MERGE = 64


class Windows(RowSource):
    """Keeps a copy of the rows, and sums them again whenever moments are asked for.

    Member i is the window that ends at row i of the user's table. The copy has the rows in
    ``order``, so that each group's lie together, and ``spans`` refer to the copy.
    """

    def __init__(
        self, data: Samples, spans: WindowSpans, order: Array | None, min_rows: int
    ) -> None:
        count = data.x.rows
        self._order = order
        self._ends = np.arange(count)  # of each member's window, in the copy
        if order is not None:
            self._ends[order] = np.arange(count)
        self._data = _copy_rows(data, order)
        # A bad value would be found later, but not by its row in the user's table if the order has
        # changed, and not at all if its windows are too short.
        if (order is not None or data.rows_present == count) and not _is_finite(self._data):
            data.measure_magnitudes()
        starts = spans.starts if order is None else spans.starts[self._ends]
        lengths = self._ends - starts
        lengths += 1
        self.members = Runs(self._data, starts, lengths)
        self.members.layout = StackLayout((count,), None, data.dropped, data.row_labels)
        weights = self._data.weights
        rows, log_weight = lengths, np.zeros(count)
        if weights is not None:
            rows = self._add_up(weights > 0)
            log_weight = self._add_up(np.log(weights + (weights == 0), dtype=float))
        super().__init__(self.members, rows, log_weight, min_rows)

        length = max(self.block_length // 2, 1)  # a window takes a head's term and a tail's
        (self._starts, self._firsts), self._edges = cut_into_blocks(spans, length)
        last_starts = self._starts[np.append(self._firsts[1:], count) - 1]
        self._has_core = self._firsts - last_starts > _CORE_SHARE * length
        self._tail_ends = np.where(self._has_core, last_starts, self._firsts)
        self._last_plan: tuple[list[Array], StepPlan] | None = None
        if self.is_stackable and self._has_core.any():
            ends = self._tail_ends[self._has_core], self._firsts[self._has_core]
            self._cores = self._summarize_spans(*ends)

    def _add_up(self, values: Array) -> Array:
        """Add up a count or a logarithm over each member's window."""
        running = np.concatenate([[0], values.cumsum()])
        return running[self._ends + 1] - running[self.members.starts]

    def _list_blocks(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self._edges.tolist())]

    def _find_blocks(self, members: Array) -> Array:
        return np.searchsorted(self._edges, self._ends[members], "right") - 1

    def _solve_block(
        self, block: slice, problem: QuickProblem
    ) -> tuple[Index, MemberEstimates, Array]:
        members = block if self._order is None else self._order[block]
        sums, places = self._sum_block(block, problem.is_centered)
        if not problem.is_shared:
            return members, *solve_sums(sums.take(places), problem.take(members))
        # To solve the steps that end no window too costs less than to pick out the others' sums.
        estimates, is_easy = solve_sums(sums, problem)
        return members, estimates.take(places), is_easy[places]

    @np.errstate(all="ignore")
    def _get_sums(self, members: Array) -> tuple[PackedSums, Array]:
        ends = self._ends[members]
        # Only the chunks in which these windows end are summed.
        first = self._firsts[np.searchsorted(self._firsts, ends.min(), "right") - 1]
        later = np.searchsorted(self._firsts, ends.max(), "right")
        stop = self._firsts[later] if later < len(self._firsts) else len(self._ends)
        sums, places = self._sum_block(slice(first, stop), True)
        sums = sums.take(places[ends - first])
        # Moments must serve with an intercept, even if the fit has none.
        return sums, solve_sums(sums, QuickProblem(self.schema.x.width))[1]

    def summarize_member(self, member: int) -> MeanAndCovariance:
        """Return the moments of one window, by the code of a single fit."""
        try:
            return accumulate(self.members.take_member(member))
        except ValueError:
            self.members.check_finite(member)  # this names the row in the whole table
            raise

    def summarize_example(self) -> MeanAndCovariance:
        """Return moments with the members' columns, by which to check options before solving."""
        return self.summarize_member(int(np.argmax(self._rows > 0)))

    def _sum_block(self, block: slice, is_shifted: bool) -> tuple[PackedSums, Array]:
        """Sum the windows that end in some whole chunks, and tell where each stands in the sums."""
        chunks = slice(*np.searchsorted(self._firsts, [block.start, block.stop]))
        firsts = self._firsts[chunks]
        plan = self._plan_steps(block, chunks)
        shift_of_chunk = self._choose_shifts(firsts) * is_shifted
        shift = shift_of_chunk[:, plan.chunk_of_run]
        rows = [self._read_rows(block.start, plan.heads)]
        if plan.tails is not None:
            rows.append(self._read_rows(self._starts[block.start], plan.tails))
        z = np.concatenate([*rows, np.zeros_like(rows[0][:, :1])], axis=1)
        z[1:] -= shift[:, None]
        z[1:] *= z[0]
        terms = pack_outer_product(z)
        has_core = self._has_core[chunks]
        if has_core.any():
            cores = np.zeros((len(terms), len(firsts)), terms.dtype)
            cores[:, has_core] = self._sum_cores(firsts[has_core], shift_of_chunk[:, has_core])
            terms[:, -1] = cores[:, plan.chunk_of_run]
        shift = np.tile(shift, len(plan.heads))
        return PackedSums.from_rows(sum_steps(terms, plan), shift, self._resolution), plan.places

    def _plan_steps(self, block: slice, chunks: slice) -> StepPlan:
        """Plan a block's steps. Windows of a fixed length have the same plan in most blocks."""
        rows = self._starts[block], self._firsts[chunks], self._tail_ends[chunks]
        pattern = [each - block.start for each in rows]
        last = self._last_plan  # another thread may replace it at any time
        if last is None or not all(map(np.array_equal, pattern, last[0])):
            last = self._last_plan = pattern, plan_steps(*pattern)
        return last[1]

    def _choose_shifts(self, firsts: Array) -> Array:
        """Return the values in each chunk's first row, or in a row near it that is present."""
        rows = firsts
        if self._data.rows_present < len(self._ends):
            present = self._present_rows
            after = np.searchsorted(present, firsts, "right")
            before = present[np.maximum(after - 1, 0)]
            is_in_window = before >= self._starts[firsts]
            rows = np.where(is_in_window, before, present[np.minimum(after, len(present) - 1)])
        return np.concatenate(
            [side.take(rows).read_block(ALL) for side in (self._data.x, self._data.y)]
        )

    @cached_property
    def _present_rows(self) -> Array:
        return np.flatnonzero(np.asarray(self._data.weights))

    def _read_rows(self, start: int, grid: Array) -> Array:
        """Return [√w, x, y] of the rows ``start + grid``, and zeros where the grid has no row."""
        x, y, weights = self._data.x, self._data.y, self._data.weights
        count = grid.max() + 1
        rows = slice(start, start + count)
        table = np.empty((1 + x.width + y.width, count + 1), self.dtype)
        table[0, :-1] = 1 if weights is None else np.sqrt(weights[rows], dtype=float)
        table[1 : 1 + x.width, :-1] = x.read_block(rows)
        table[1 + x.width :, :-1] = y.read_block(rows)
        table[:, -1] = 0  # `NO_ROW` wraps round to this
        if self._data.rows_present < x.rows:
            table[:, table[0] == 0] = 0
        return table.take(grid, axis=1, mode="wrap")

    def _take_cores(self, firsts: Array) -> MeanAndCovariance:
        """Return the cores of the chunks that begin at these rows."""
        return take_members(self._cores, np.searchsorted(self._firsts[self._has_core], firsts))

    def _sum_cores(self, firsts: Array, shift: Array) -> Array:
        """Return those cores as packed sums about a shift."""
        cores = self._take_cores(firsts)
        products = PackedSums.from_summary(cores).shift_to(shift)
        return np.where(cores.tally.rows, products, 0) * cores.tally.weight.high

    def _summarize_precisely(self, members: Array) -> MeanAndCovariance:
        ends = np.sort(self._ends[members])
        lengths = ends + 1 - self._starts[ends]
        shared_rows = (lengths - np.diff(ends, prepend=-1)).clip(0).sum()
        if shared_rows <= _ROWS_PER_MERGE * len(members):
            return summarize_precisely(self.members, members)
        return self._merge_pieces(members)

    def _merge_pieces(self, members: Array) -> MeanAndCovariance:
        """Return the precise moments of windows that overlap, by summing their common rows once."""
        ends = self._ends[members]
        starts = self._starts[ends]
        chunks = np.searchsorted(self._firsts, ends, "right") - 1
        has_core = self._has_core[chunks] & self.is_stackable
        summary = self._summarize_spans(np.where(has_core, self._firsts[chunks], starts), ends + 1)
        if has_core.any():
            places, chunks = np.flatnonzero(has_core), chunks[has_core]
            tails = self._summarize_spans(starts[has_core], self._tail_ends[chunks])
            summary = merge_into_members(summary, places, self._take_cores(self._firsts[chunks]))
            summary = merge_into_members(summary, places, tails)
        # The rank must be judged by each window's own rounding, and not by that of its pieces.
        gram = summary.covariance
        is_whole = self._fractions[ends + 1] == self._fractions[starts]
        scale = make_scale(
            gram.scale.exponent, self._resolution, np.abs(gram.power()), summary.mean.high, is_whole
        )
        return replace(summary, covariance=gram.with_scale(scale))

    @cached_property
    def _fractions(self) -> Array:
        """The count before each row of values that are not whole. A target's all count as such."""
        x, weights = self._data.x, self._data.weights
        is_fraction = np.ones((x.rows + 1, len(self._resolution)), bool)
        is_fraction[1:, : x.width] = ~are_whole(x.read_block(ALL).T, self._resolution[: x.width])
        if weights is not None:
            is_fraction[1:][weights == 0] = False
        return is_fraction.cumsum(axis=0, dtype=np.uint32)

    def _summarize_spans(self, starts: Array, stops: Array) -> MeanAndCovariance:
        """Return the precise moments of each span of rows. No row is read twice."""
        # The rows are cut at every end of a span, and the pieces that some span covers are summed.
        cuts, places = np.unique(np.concatenate([starts, stops, [0, 1]]), return_inverse=True)
        starts, stops = places[:-2].reshape(2, -1)
        opened = np.bincount(starts, minlength=len(cuts)) - np.bincount(stops, minlength=len(cuts))
        used = np.union1d(np.flatnonzero(opened.cumsum()), [0])
        pieces = summarize_precisely(Runs(self._data, cuts[:-1], np.diff(cuts)), used)
        return merge_spans(assemble_stack(len(cuts) - 1, [(used, pieces)]), starts, stops)


@np.errstate(all="ignore")
def _is_finite(data: Samples) -> bool:
    """Tell quickly whether all values are finite. The answer may be no if their sum overflows."""
    return all(np.isfinite(part[:].sum()) for part in data.x.parts + data.y.parts)


def _copy_rows(data: Samples, order: Array | None) -> Samples:
    """Copy the rows in this order, so that later changes to the user's arrays do no harm."""

    def copy(values: Array) -> Array:
        return np.array(values) if order is None else values.take(order, axis=0)

    def copy_columns(columns: Columns) -> Columns:
        return columns.replace_parts([copy(part[:]) for part in columns.parts])

    gaps = data.gaps
    if gaps is not None and order is not None:
        gaps = np.flatnonzero(np.isin(order, gaps))
    return data._replace(
        x=copy_columns(data.x),
        y=copy_columns(data.y),
        weights=None if data.weights is None else copy(data.weights),
        gaps=gaps,
        groups=None,
        clusters=tuple(way._replace(codes=copy(way.codes)) for way in data.clusters),
        times=None,
    )
