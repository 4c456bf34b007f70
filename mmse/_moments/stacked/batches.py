"""The pass over many members' rows, a batch of members at a time, in two precisions."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._data.checks import are_whole
from ..._data.columns import Columns
from ..._data.members import Batch, Members
from ..._numerics.arrays import Array, Index, abs_square, adjoint, as_slice_if_consecutive
from ..._numerics.gram import ALL
from ..._numerics.packed import bordered_products, is_short, long_products, short_products
from ..._numerics.routes.stacked import WIDEST
from ..._numerics.scale import choose_exponents
from ..._numerics.threads import CACHED, sum_blocks
from ..._numerics.twofold import Twofold, exact_sum, ldexp, sliced_gram, split_into_slices
from ..sampled.accumulate import accumulate
from ..sampled.passes import GLANCE
from ..stacks import assemble_stack
from ..summary import MeanAndCovariance
from .sums import summary_of, tally_of

# The values in a batch. The precise pass has several arrays of that size, and the fast one at most
# two, so that it gains more from fewer calls than from the cache.
_PRECISE_VALUES, _FAST_VALUES = CACHED // 4, CACHED * 2
# A member of more values is a table in its own right.
_LARGE = 2**18
# Members share a batch if their lengths are within this factor, which bounds the padding.
_ALIKE = 1.125
# Rows are summed unshifted if no column's power is this many times its variance.
_OFFSET = 16
# More parts than this, as a frame's columns are, are best copied column by column.
_FEW_PARTS = 4


class FastPass:
    """`Sums.packed` and `Sums.shift`, the rows present, and Σ log w, once `run` has filled them."""

    def __init__(self, members: Members) -> None:
        x, y, count = members.data.x, members.data.y, members.layout.size
        size = 1 + x.width + y.width
        dtype = np.result_type(x.dtype, y.dtype)
        self.packed = np.empty((size * (size + 1) // 2, count), dtype)
        self.shift = np.empty((size - 1, count), dtype)
        self.rows = members.lengths.copy()
        self.log_weight = np.zeros(count)
        self.is_large = _is_large(members, ALL)
        self.is_offset = not self.is_large.all() and _is_offset(members, ~self.is_large)
        for index in np.flatnonzero(self.is_large).tolist():
            self.packed[:, index] = self.shift[:, index] = np.nan  # which makes it hard
            self.rows[index] = members.member(index).rows_present

    def run(self, members: Members, span: slice) -> None:
        """Sum a span of members, but for the large ones."""
        size, dtype = len(self.shift) + 1, self.packed.dtype
        small = span.start + np.flatnonzero(~self.is_large[span])
        for index in _batches(members.lengths, small, size, _FAST_VALUES):
            batch = members.batch(index)
            length = batch.parts[0].shape[1]
            is_bare = batch.weights is None and len(batch.parts) <= _FEW_PARTS
            if is_bare and not self.is_offset and not is_short(2 * length, size, dtype):
                self.packed[:, index] = bordered_products(batch.parts, dtype)
                self.shift[:, index] = 0
            else:
                self.packed[:, index], self.shift[:, index] = _shifted_sums(batch, size, dtype)
            if batch.weights is not None:
                self.rows[index], self.log_weight[index] = _counted(batch.weights)


def _is_large(members: Members, index: Index) -> Array:
    width = members.data.x.width + members.data.y.width
    return members.lengths[index] > (_LARGE // width if width <= WIDEST else 0)


def _batches(lengths: Array, index: Array, size: int, values: int) -> list[Index]:
    """The members at ``index``, in batches of like length. Neighbours come as a slice."""
    if not len(index):
        return []
    kinds = [index]
    if np.ptp(own := lengths[index]):
        kind = (np.log(own) / np.log(_ALIKE)).astype(np.int16)
        order = np.argsort(kind, kind="stable")
        kinds = np.split(index[order], np.flatnonzero(np.diff(kind[order])) + 1)
    batches: list[Index] = []
    for alike in kinds:
        step = max(values // (size * max(lengths[alike[0]], size)), 1)
        batches += [
            as_slice_if_consecutive(alike[start : start + step])
            for start in range(0, len(alike), step)
        ]
    return batches


@np.errstate(all="ignore")
def _is_offset(members: Members, is_small: Array) -> bool:
    """Whether a few members have columns far from zero. Any that this misjudges prove hard."""
    index = np.flatnonzero(is_small)
    parts = members.batch(index[:: len(index) // 4 + 1]).parts
    z = np.concatenate([part[:, :GLANCE] for part in parts], axis=-1) * 1.0
    return not (abs_square(z).mean(axis=1) <= _OFFSET * z.var(axis=1)).all()


def _shifted_sums(batch: Batch, size: int, dtype: np.dtype[Any]) -> tuple[Array, Array]:
    """The sums about each member's heaviest row, and that row."""
    count, length, _ = batch.parts[0].shape
    short = is_short(length, size, dtype)
    z = (
        np.empty((size, length, count), dtype).mT
        if short
        else np.empty((size, count, length), dtype)
    )
    z[0], start = 1, 1
    for part in batch.parts:
        z[start : (start := start + part.shape[2])] = part.transpose(2, 0, 1)
    weights = batch.weights
    shift = z[1:, :, 0].copy() if weights is None else z[1:, np.arange(count), weights.argmax(1)]
    z[1:] -= shift[..., None]
    if weights is not None:
        if weights.dtype != bool:
            z *= np.sqrt(weights, dtype=float)
        z[:, weights == 0] = 0
    sums = short_products(z.transpose(2, 0, 1)) if short else long_products(z.transpose(1, 2, 0))
    return sums, shift


def _counted(weights: Array) -> tuple[Array, Any]:
    """Each member's rows of positive weight, and their Σ log w."""
    rows = np.count_nonzero(weights, axis=1)
    if weights.dtype == bool:
        return rows, np.zeros(len(rows))
    return rows, np.log(weights + (weights == 0), dtype=float).sum(axis=1)


def precise_summary(members: Members, index: Array) -> MeanAndCovariance:
    """The summary of the members at ``index``, with all the digits that one fit would have."""
    is_large = _is_large(members, index)
    lengths = members.lengths[index]
    size = 1 + members.data.x.width + members.data.y.width
    batches = _batches(lengths, np.flatnonzero(~is_large), size, _PRECISE_VALUES)

    def kernel(number: slice) -> list[tuple[Any, MeanAndCovariance]]:
        places = batches[number.start]
        return [(places, _precise_batch(members, index[places]))]

    parts = sum_blocks(len(batches), 1, lambda: kernel) if batches else []
    for place in np.flatnonzero(is_large).tolist():
        if (data := members.member(index[place])).rows_present:
            try:
                parts.append((place, accumulate(data)))
            except ValueError:
                members.check(index[place])
                raise
        else:
            parts.append(([place], _precise_batch(members, index[[place]])))
    return assemble_stack(len(index), parts)


@np.errstate(all="ignore")
def _precise_batch(members: Members, index: Array) -> MeanAndCovariance:
    """What `precise_pass` does for one table. Each member has units of its own."""
    parts, weights = members.batch(index)
    (count, length, _), x, y = parts[0].shape, members.data.x, members.data.y
    columns = Columns([part.reshape(count * length, -1) for part in parts], "")
    weights = np.ones((count, length), bool) if weights is None else weights

    def laid_out(block: Array) -> Array:
        """(members, columns, rows), with a last column of zeros, and zeros in absent rows."""
        z = np.zeros((count, columns.width + 1, length), block.dtype)
        z[:, :-1] = block.reshape(-1, count, length).swapaxes(0, 1)
        z.mT[weights == 0] = 0
        return z

    values = laid_out(block := columns.block(ALL))
    magnitudes = np.abs(values).max(axis=-1)
    if not np.isfinite(magnitudes).all():
        members.check(index[np.isfinite(magnitudes).all(axis=1).argmin()])
    exponent = choose_exponents(magnitudes)
    high = ldexp(values, -exponent[..., None])
    shift = high[np.arange(count), :, weights.argmax(axis=1)]
    high[:, -1] = 1
    z = exact_sum(high, -shift[..., None])
    if (low := columns.dropped_bits(ALL, block)) is not None:
        z = z + ldexp(laid_out(low), -exponent[..., None])
    unit = np.zeros(count, np.int32)
    if weights.dtype != bool:
        unit = np.frexp(weights.max(axis=1))[1].astype(np.int32)
        shares = np.ldexp(weights.astype(float), -unit[:, None]) + (weights == 0)
        z = z * Twofold(shares).sqrt()[:, None]
    z.high.mT[weights == 0] = z.low.mT[weights == 0] = 0
    sums = sliced_gram(split_into_slices(z, axis=-1), lambda a, b: a @ adjoint(b))

    resolution = np.array(x.resolution() + y.resolution())
    is_whole: Any = are_whole(values[:, :-1], resolution[:, None]).all(axis=-1)
    is_whole[:, x.width :] = False
    weight = ldexp(sums[:, -1, -1].real, unit)
    tally = tally_of(weight, *_counted(weights), members.dropped(index), members.data.weight_type)
    return summary_of(sums, shift[:, :-1], exponent[:, :-1], resolution, x.width, tally, is_whole)
