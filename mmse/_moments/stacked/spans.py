"""Which rows each window covers, and the order in which to add them up without subtracting any.

Rows are in order of group, and then of time. Window i ends at row i. The rows are cut into
*chunks*, so that every window that ends in a chunk holds the chunk's first row. Such a window is
then a *head*, from that row to its end, and a *tail*, from its start up to that row. Running sums
forwards give all of a chunk's heads, and running sums backwards all of its tails. Where the tails
are long, the rows that they all share are summed once, as the chunk's *core*.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._numerics.arrays import Array

# Running sums are made in runs of this many steps. Those within a run cost that many products for
# each entry, and those across runs are slower.
_RUN_LENGTH = 16
# Groups are put on one clock until it passes this many ticks, well short of overflow.
_LONGEST_CLOCK = 2.0**61
# Stands for a step at which no row is added.
NO_ROW = -1


class WindowSpans(NamedTuple):
    """Window i covers the rows from ``starts[i]`` to i. Chunks begin at the rows ``firsts``."""

    starts: Array
    firsts: Array


def span_rows(edges: Array, window: int) -> WindowSpans:
    """Find windows of so many rows, within groups that begin and end at ``edges``."""
    lengths = np.diff(edges)
    starts = np.arange(1 - window, edges[-1] + 1 - window)
    np.maximum(starts, np.repeat(edges[:-1], lengths) if len(lengths) > 1 else 0, out=starts)
    chunks = -(-lengths // window)
    earlier = np.cumsum(chunks) - chunks
    firsts = np.repeat(edges[:-1] - earlier * window, chunks) + np.arange(chunks.sum()) * window
    return WindowSpans(starts, firsts)


def span_times(edges: Array, steps: Array, window: int) -> WindowSpans:
    """Find the windows (t − window, t], given how many ticks each row is after the one before."""
    # A step of a whole window keeps rows apart as well as a longer one, and keeps groups apart too.
    steps = np.minimum(steps, window)
    steps[edges[:-1]] = window
    elapsed = np.cumsum(np.add.reduceat(steps, edges[:-1], dtype=float))
    restarts = edges[1:-1][np.diff(elapsed // _LONGEST_CLOCK) > 0]
    starts, firsts = [], []
    for first, stop in pairwise([0, *restarts.tolist(), len(steps)]):
        clock = np.cumsum(steps[first:stop])
        starts.append(first + np.searchsorted(clock, clock - window, "right"))
        firsts.append(first + np.flatnonzero(np.diff(clock // window, prepend=0)))
    return WindowSpans(np.concatenate(starts), np.concatenate(firsts))


def cut_into_blocks(spans: WindowSpans, length: int) -> tuple[WindowSpans, Array]:
    """Cut the windows into blocks in which about ``length`` rows enter, and as many leave.

    Return the spans with a chunk beginning at every block, and the blocks' edges.
    """
    starts, firsts = spans
    if len(firsts) > 1 and firsts[1] < length:  # equal chunks then make equal blocks
        length -= length % firsts[1]
    moved = np.arange(len(starts))
    moved += starts
    edges = np.searchsorted(moved, np.arange(0, moved[-1] + 1, 2 * length))
    # To cut a chunk is to sum its tails twice, so a block begins with one if that is near.
    nearest = firsts[np.searchsorted(firsts, edges, "right") - 1]
    is_near = edges - nearest < length / 2
    cuts = np.unique(edges[~is_near])
    firsts = np.insert(firsts, np.searchsorted(firsts, cuts), cuts) if len(cuts) else firsts
    edges = np.unique(np.where(is_near, nearest, edges))
    return WindowSpans(starts, firsts), np.append(edges, len(starts))


class StepPlan(NamedTuple):
    """The steps that sum a block's windows, laid out as (steps, runs). No run spans two chunks.

    The window at a step is the sum of its chunk's ``heads`` up to that step, and of its ``tails``
    from that step on. Both hold row numbers, or `NO_ROW`.
    """

    heads: Array  # counted from the block's first row
    tails: Array | None  # counted from the start of its first window, or None if no row leaves
    places: Array  # of each window among the steps, when those are flattened
    chunk_of_run: Array


def plan_steps(starts: Array, firsts: Array, tail_ends: Array) -> StepPlan:
    """Plan a block's steps. Each chunk's tails stop short of the row at ``tail_ends``.

    All rows are counted from the block's first.
    """
    count = len(starts)
    lasts = np.append(firsts[1:], count) - 1
    # After each window, some rows leave. It takes a step for each of those, and at least one.
    leaving = np.empty(count, np.intp)
    np.subtract(starts[1:], starts[:-1], out=leaving[:-1])
    leaving[lasts] = tail_ends - starts[lasts]
    lengths = np.maximum(leaving, 1)
    by_chunk = np.add.reduceat(lengths, firsts)
    run_length = min(_RUN_LENGTH, -(-int(by_chunk.sum()) // len(firsts)))
    runs = -(-by_chunk // run_length)
    lengths[lasts] += runs * run_length - by_chunk
    steps = np.cumsum(lengths)
    total = int(steps[-1])
    steps -= lengths
    # Step k of every run is stored together, so that one matrix product sums all the runs.
    stored_at = np.arange(total).reshape(run_length, -1).T.ravel()
    places = stored_at[steps]
    heads = np.full(total, NO_ROW)
    heads[places] = np.arange(count)
    tails: Array | None = None
    if leaving.any():
        rows = starts - starts[0]
        tails = np.full(total, NO_ROW)
        tails[places] = np.where(leaving, rows, NO_ROW)
        several = np.flatnonzero(leaving > 1)
        more = leaving[several] - 1
        further = np.arange(1, more.sum() + 1) - np.repeat(np.cumsum(more) - more, more)
        several = np.repeat(several, more)
        tails[stored_at[steps[several] + further]] = rows[several] + further
        tails = tails.reshape(run_length, -1)
    chunk_of_run = np.repeat(np.arange(len(firsts)), runs)
    return StepPlan(heads.reshape(run_length, -1), tails, places, chunk_of_run)


def sum_steps(terms: Array, plan: StepPlan) -> Array:
    """Return the window at each step, shape (entries, steps · runs).

    ``terms`` is (entries, terms, runs). Each run has its heads' terms, then any tails' terms, and
    last one that all its windows share, which is overwritten.
    """
    entries, _, runs = terms.shape
    steps = len(plan.heads)
    sides = 1 if plan.tails is None else 2
    # Products with 0 and 1 are exact, and BLAS adds faster than NumPy does.
    real = terms.view(float)
    totals = (np.eye(sides).repeat(steps, axis=1) @ real[:, :-1]).view(terms.dtype)
    terms[:, -1] += _sum_earlier_runs(totals[:, 0], plan.chunk_of_run)
    pattern = [np.tri(steps)]
    if sides == 2:
        terms[:, -1, ::-1] += _sum_earlier_runs(totals[:, 1, ::-1], plan.chunk_of_run[::-1])
        pattern.append(np.tri(steps).T)
    sums = np.hstack([*pattern, np.ones((steps, 1))]) @ real
    return sums.view(terms.dtype).reshape(entries, steps * runs)


def _sum_earlier_runs(totals: Array, chunks: Array) -> Array:
    """Sum the totals of the earlier runs in each run's chunk. Each pass doubles the reach."""
    sums = np.zeros(totals.shape, totals.dtype)
    np.copyto(sums[:, 1:], totals[:, :-1], where=chunks[1:] == chunks[:-1])
    reach = 1
    while (chunks[reach + 1 :] == chunks[: -reach - 1]).any():
        # An overflow may spread as NaN to the next chunk, whose windows then count as hard.
        sums[:, reach:] += sums[:, :-reach] * (chunks[reach:] == chunks[:-reach]).astype(float)
        reach *= 2
    return sums
