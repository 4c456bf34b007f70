"""The moments of a window that ends at each row. Nothing that leaves a window is ever subtracted.

The rows are cut into chunks, of one window if that is short. A window that ends in a chunk is a
*head* of that chunk, a *tail* of the rows a window earlier, and for long windows a *core* between
them, which the whole chunk shares. Sums over runs of rows give all heads and tails. Rows are
shifted by the chunk's first, which lies in each of its windows.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._data.columns import Columns
from ..._data.members import Runs
from ..._data.samples import Samples
from ..._numerics.arrays import Array
from ..._numerics.packed import packed_outer
from ..._numerics.threads import cached_property
from ..sampled.accumulate import accumulate
from ..stacks import assemble_stack, merge_into_members, merge_spans, take_members
from ..summary import MeanAndCovariance
from .batches import precise_summary
from .sources import Sampled
from .sums import Rough, Sums

# Sums within a run cost this many products for each entry, and those across runs a slow cumsum.
_STEPS = 16


class Windows(Sampled):
    """It keeps a copy of the rows, and sums them again whenever moments are asked for."""

    def __init__(self, data: Samples, window: int, min_rows: int) -> None:
        stops = np.arange(1, data.x.rows + 1)
        index = data.x.index if data.y.index is None else data.y.index
        self.window = min(window, data.x.rows)
        weights = data.weights
        lengths = np.minimum(stops, self.window)
        self.data = data = data._replace(
            x=_copied(data.x),
            y=_copied(data.y),
            weights=None if weights is None else weights.copy(),
        )
        self.members = Runs(data, stops - lengths, lengths)
        rows, log_weight = lengths, np.zeros(len(stops))
        if weights is not None:
            logs = np.log(weights + (weights == 0), dtype=float)
            rows = self._totals(weights > 0)
            log_weight = self._totals(logs)
        super().__init__(self.members, rows, log_weight, min_rows)
        self.layout = self.members.layout = self.layout._replace(index=index)
        self.block = max(self.block // 2, 1)  # each window has a head's terms and a tail's
        self.chunk = min(self.window, self.block)
        self.block -= self.block % self.chunk

    def _totals(self, values: Array) -> Array:
        running = np.concatenate([[0], values.cumsum()])
        return running[1:] - running[self.members.starts]

    def rough(self, span: slice, centered: bool, ridge: Any) -> Rough:
        """A block's solutions in float64."""
        sums, places = self._sums(span, centered)
        if np.ndim(ridge):
            given, ridge = ridge, np.zeros(sums.packed.shape[1])
            ridge[places] = given
        found = sums.solved(self.schema.x.width, centered, ridge)
        return Rough(*(part.take(places, axis=-1) for part in found))

    def summaries(self, index: Array, is_easy: Array) -> Iterator[tuple[Array, MeanAndCovariance]]:
        """The summary of members of one block, in parts, each with its places in ``index``."""
        start = index.min() - index.min() % self.chunk
        with np.errstate(all="ignore"):
            sums, places = self._sums(slice(start, index.max() + 1), True)
            sums = Sums.of_rows(sums.packed[:, places], sums.shift[:, places], self.resolution)
            # These sums must serve with an intercept, even if the fit has none.
            is_easy = is_easy & sums.solved(self.schema.x.width, True).is_easy[index - start]
        return self.parts(index, is_easy, sums, start)

    def single(self, member: int, is_easy: bool) -> MeanAndCovariance:
        """The summary of one window."""
        return accumulate(self.members.member(member))

    def _sums(self, span: slice, shifted: bool) -> tuple[Sums, Array]:
        """The sums of the windows that end in some chunks, and where each stands among them."""
        chunk, count = self.chunk, span.stop - span.start
        firsts = np.arange(span.start, span.stop, chunk)
        # A chunk is cut into runs of a few steps: (steps, runs, chunks).
        steps = min(_STEPS, chunk)
        offsets = np.arange(-(-chunk // steps) * steps).reshape(-1, steps).T[..., None]
        grid = offsets + (firsts - span.start)
        shift = self._anchors(firsts) * shifted
        rows = [self._rows(span.start, np.where(offsets < chunk, grid, -1))]
        if span.start + len(firsts) * chunk - self.window >= 0:
            is_tail = offsets < chunk - (chunk == self.window)  # else it is the head's first row
            rows.append(self._rows(span.start - self.window + 1, np.where(is_tail, grid, -1)))
        z = np.concatenate([*rows, np.zeros_like(rows[0][:, :1])], axis=1)
        z[1:].reshape(len(shift), z.shape[1], -1)[:] -= np.tile(shift, grid.shape[1])[:, None]
        z[1:] *= z[0]
        terms = packed_outer(z)
        if chunk < self.window:
            terms[:, -1] = self._core_sums(firsts // chunk, shift)[:, None]
        packed = _window_sums(terms, steps)

        places = np.arange(grid.size).reshape(grid.shape).T.reshape(len(firsts), -1)
        places = places[:, :chunk].ravel()[:count]
        shift = np.tile(shift, grid.size // len(firsts))
        return Sums.of_rows(packed, shift, self.resolution), places

    def _anchors(self, rows: Array) -> Array:
        """The values in these rows, or in the last ones before them that are present."""
        data = self.data.take(rows if self.data.weights is None else self._last_present[rows])
        return np.concatenate([side.block(slice(None)) for side in (data.x, data.y)])

    @cached_property
    def _last_present(self) -> Array:
        is_present = np.asarray(self.data.weights) > 0
        rows = np.where(is_present, np.arange(len(is_present)), is_present.argmax())
        return np.maximum.accumulate(rows)

    def _rows(self, start: int, grid: Array) -> Array:
        """[√w, x, y] in the rows ``start + grid``. A row of −1, or off the table, is zero."""
        x, y, weights, *_ = self.data
        rows = slice(max(start, 0), max(min(start + grid.max() + 1, x.rows), 0))
        table = np.zeros((1 + x.width + y.width, grid.max() + 2), self.dtype)
        inside = table[:, rows.start - start : rows.stop - start]
        inside[0] = 1 if weights is None else np.sqrt(weights[rows], dtype=float)
        inside[1 : 1 + x.width], inside[1 + x.width :] = x.block(rows), y.block(rows)
        if self.data.rows_present < x.rows:
            inside[:, inside[0] == 0] = 0
        return table.take(grid, axis=1, mode="wrap")

    def _core_sums(self, chunks: Array, shift: Array) -> Array:
        cores = take_members(self._cores, chunks)
        return np.where(cores.tally.rows, Sums.of_summary(cores).moved(shift), 0) * (
            cores.tally.weight.high
        )

    @cached_property
    def _cores(self) -> MeanAndCovariance:
        """For each chunk, the rows before it that all its windows have, but for its last tail."""
        firsts = np.arange(0, self.data.x.rows, self.chunk)
        return self._spans(firsts + self.chunk + 1 - self.window, firsts)

    def precise(self, index: Array) -> MeanAndCovariance:
        """Some windows' summary, merged from that of the pieces between their ends."""
        starts = index + 1 - self.window
        stops = index + 1
        if self.chunk == self.window:
            return self._spans(starts, stops)
        firsts = index - index % self.chunk
        everyone = np.arange(len(index))
        tails = self._spans(starts, firsts + self.chunk + 1 - self.window)
        cores = take_members(self._cores, index // self.chunk)
        return merge_into_members(
            merge_into_members(self._spans(firsts, stops), everyone, cores), everyone, tails
        )

    def _spans(self, starts: Array, stops: Array) -> MeanAndCovariance:
        """The precise summary of each span of rows. No row is read twice."""
        ends = np.maximum([starts, stops], 0)
        cuts, places = np.unique(np.append(ends, [0, 1]), return_inverse=True)
        starts, stops = places[:-2].reshape(2, -1)
        depth = np.bincount(starts, minlength=len(cuts)) - np.bincount(stops, minlength=len(cuts))
        used = np.union1d(np.flatnonzero(depth.cumsum()), [0])
        found = precise_summary(Runs(self.data, cuts[:-1], np.diff(cuts)), used)
        return merge_spans(assemble_stack(len(cuts) - 1, [(used, found)]), starts, stops)


def _copied(columns: Columns) -> Columns:
    return columns.with_parts([np.array(part[:]) for part in columns.parts])


def _window_sums(terms: Array, steps: int) -> Array:
    """Each head up to a row plus each tail from it on, (entries, steps · runs · chunks).

    ``terms`` is (entries, rows, runs, chunks). Its rows are the heads' steps, any tails' steps, and
    last what a run's windows all share. Products with 0 and 1 are exact, and BLAS adds fastest.
    """
    entries, rows, runs, chunks = terms.shape
    real = terms.reshape(entries, rows, -1).view(float)
    sides = np.eye((rows - 1) // steps).repeat(steps, axis=1)
    totals = (sides @ real[:, :-1]).view(terms.dtype).reshape(entries, -1, runs, chunks)
    terms[:, -1, 1:] += totals[:, 0, :-1].cumsum(axis=1)
    blocks = [np.tri(steps)]
    if len(sides) == 2:
        terms[:, -1, -2::-1] += totals[:, 1, :0:-1].cumsum(axis=1)
        blocks.append(np.tri(steps).T)
    return (np.hstack([*blocks, np.ones((steps, 1))]) @ real).view(terms.dtype).reshape(entries, -1)
