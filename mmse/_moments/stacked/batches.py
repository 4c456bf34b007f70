"""The pass over many members' rows, a batch of members at a time, in two precisions."""

from __future__ import annotations

import numpy as np

from ..._data.checks import are_whole
from ..._data.columns import Columns
from ..._data.members import MemberBatch, Members
from ..._numerics.arrays import Array, Index, abs_square, adjoint, as_slice_if_consecutive
from ..._numerics.gram import ALL
from ..._numerics.packed import is_short, sum_long_members, sum_short_members, sum_with_ones
from ..._numerics.routes.stacked import WIDEST
from ..._numerics.scale import choose_exponents
from ..._numerics.threads import CACHED, sum_blocks
from ..._numerics.twofold import Twofold, exact_sum, ldexp, split_into_slices, sum_slice_products
from ..sampled.accumulate import accumulate
from ..sampled.passes import GLANCE
from ..stacks import assemble_stack
from ..summary import MeanAndCovariance
from .sums import make_tally, summarize_stack

# The values in a batch of the precise pass, which has several arrays of that size.
_PRECISE_VALUES = CACHED // 4
# The fast pass has at most two, so it gains more from fewer calls than from the cache.
_FAST_VALUES = CACHED * 2
# A member with more values than this is summed alone, by the code of a single fit.
_LARGE = 2**18
# Members share a batch if their lengths are within this factor, which bounds the padding.
_ALIKE = 1.125
# Rows are summed unshifted if no column's power is this many times its variance.
_OFFSET = 16
# More parts than this, as a frame's columns are, are best copied column by column.
_FEW_PARTS = 4


class FastPass:
    """The pass in float64. `run` fills in each member's sums, shift, rows present and Σ log w."""

    def __init__(self, members: Members) -> None:
        x, y, count = members.data.x, members.data.y, members.layout.size
        size = 1 + x.width + y.width
        dtype = np.result_type(x.dtype, y.dtype)
        self.packed = np.empty((size * (size + 1) // 2, count), dtype)
        self.shift = np.empty((size - 1, count), dtype)
        self.rows = members.lengths.copy()
        self.log_weight = np.zeros(count)
        self.is_large = find_large(members, ALL)
        self.is_offset = not self.is_large.all() and _is_offset(members, ~self.is_large)
        for index in np.flatnonzero(self.is_large).tolist():
            self.packed[:, index] = self.shift[:, index] = np.nan  # so it counts as hard
            self.rows[index] = members.take_member(index).rows_present

    def run(self, members: Members, span: slice) -> None:
        """Sum a span of members, except for the large ones."""
        size, dtype = len(self.shift) + 1, self.packed.dtype
        small = span.start + np.flatnonzero(~self.is_large[span])
        for index in split_into_batches(members.lengths, small, size, _FAST_VALUES):
            batch = members.take_batch(index)
            length = batch.parts[0].shape[1]
            is_bare = batch.weights is None and len(batch.parts) <= _FEW_PARTS
            if is_bare and not self.is_offset and not is_short(2 * length, size, dtype):
                self.packed[:, index] = sum_with_ones(batch.parts, dtype)
                self.shift[:, index] = 0
            else:
                self.packed[:, index], self.shift[:, index] = _sum_shifted(batch, size, dtype)
            if batch.weights is not None:
                self.rows[index], self.log_weight[index] = _count_weights(batch.weights)


def find_large(members: Members, index: Index) -> Array:
    """Tell which members are too large for a batch."""
    width = members.data.x.width + members.data.y.width
    return members.lengths[index] > (_LARGE // width if width <= WIDEST else 0)


def split_into_batches(lengths: Array, index: Array, size: int, values: int) -> list[Index]:
    """Split the members at ``index`` into batches of like length and about so many values."""
    if not len(index):
        return []
    kinds = [index]
    own = lengths[index]
    if np.ptp(own):
        kind = (np.log(np.maximum(own, 1)) / np.log(_ALIKE)).astype(np.int16)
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
    """Guess from a few members whether columns lie far from zero. A wrong guess costs only time."""
    index = np.flatnonzero(is_small)
    parts = members.take_batch(index[:: len(index) // 4 + 1]).parts
    z = np.concatenate([part[:, :GLANCE] for part in parts], axis=-1) * 1.0
    return not (abs_square(z).mean(axis=1) <= _OFFSET * z.var(axis=1)).all()


def _sum_shifted(batch: MemberBatch, size: int, dtype: np.dtype) -> tuple[Array, Array]:
    """Return each member's sums about its heaviest row, and that row."""
    count, length, _ = batch.parts[0].shape
    short = is_short(length, size, dtype)
    z = np.empty((size, length, count) if short else (size, count, length), dtype)
    z = z.mT if short else z
    z[0] = 1
    start = 1
    for part in batch.parts:
        z[start : start + part.shape[2]] = part.transpose(2, 0, 1)
        start += part.shape[2]
    weights = batch.weights
    shift = z[1:, :, 0].copy() if weights is None else z[1:, np.arange(count), weights.argmax(1)]
    z[1:] -= shift[..., None]
    if weights is not None:
        if weights.dtype != bool:
            z *= np.sqrt(weights, dtype=float)
        z[:, weights == 0] = 0
    if short:
        return sum_short_members(z.transpose(2, 0, 1)), shift
    return sum_long_members(z.transpose(1, 2, 0)), shift


def _count_weights(weights: Array) -> tuple[Array, Array]:
    """Return each member's number of rows of positive weight, and their Σ log w."""
    rows = np.count_nonzero(weights, axis=1)
    if weights.dtype == bool:
        return rows, np.zeros(len(rows))
    return rows, np.log(weights + (weights == 0), dtype=float).sum(axis=1)


def read_batch(parts: list[Array]) -> tuple[Array, Array | None]:
    """Return a batch's parts as floats, (members, columns, rows), and any bits that those lose."""
    count, length, _ = parts[0].shape
    columns = Columns([part[0] for part in parts], "")
    values = np.empty((count, columns.width, length), columns.dtype)
    np.concatenate([part.mT for part in parts], axis=1, out=values, casting="unsafe")
    if columns.is_float:
        return values, None
    columns = Columns([part.reshape(count * length, part.shape[2]) for part in parts], "")
    low = columns.find_lost_bits(ALL, values.swapaxes(0, 1).reshape(-1, count * length))
    return values, None if low is None else low.reshape(-1, count, length).swapaxes(0, 1)


def summarize_precisely(members: Members, index: Array) -> MeanAndCovariance:
    """Summarize the members at ``index`` with all the digits that one fit would have."""
    is_large = find_large(members, index)
    lengths = members.lengths[index]
    size = 1 + members.data.x.width + members.data.y.width
    batches = split_into_batches(lengths, np.flatnonzero(~is_large), size, _PRECISE_VALUES)

    def summarize(number: slice) -> list[tuple[Array | int, MeanAndCovariance]]:
        places = batches[number.start]
        return [(places, _summarize_batch(members, index[places]))]

    parts = sum_blocks(len(batches), 1, lambda: summarize) if batches else []
    for place in np.flatnonzero(is_large).tolist():
        summary = summarize_alone(members, index[place])
        if summary is None:
            parts.append((np.array([place]), _summarize_batch(members, index[[place]])))
        else:
            parts.append((place, summary))
    return assemble_stack(len(index), parts)


def summarize_alone(members: Members, index: int) -> MeanAndCovariance | None:
    """Summarize one member by the code of a single fit, or return None if it has no rows."""
    data = members.take_member(index)
    if not data.rows_present:
        return None
    try:
        return accumulate(data)
    except ValueError:
        members.check_finite(index)  # this names the member, and the row in the whole table
        raise


@np.errstate(all="ignore")
def _summarize_batch(members: Members, index: Array) -> MeanAndCovariance:
    """Do for a batch what `sum_in_twofold` does for one table. Each member has its own units."""
    batch = members.take_batch(index)
    parts, weights = batch.parts, batch.weights
    count, length, _ = parts[0].shape
    x, y = members.data.x, members.data.y
    columns = Columns([part.reshape(count * length, -1) for part in parts], "")
    weights = np.ones((count, length), bool) if weights is None else weights

    def lay_out(block: Array) -> Array:
        """Return (members, columns, rows), with zeros in a last column and in absent rows."""
        z = np.zeros((count, columns.width + 1, length), block.dtype)
        z[:, :-1] = block.reshape(-1, count, length).swapaxes(0, 1)
        z.mT[weights == 0] = 0
        return z

    block = columns.read_block(ALL)
    values = lay_out(block)
    magnitudes = np.abs(values).max(axis=-1)
    if not np.isfinite(magnitudes).all():
        members.check_finite(index[np.isfinite(magnitudes).all(axis=1).argmin()])
    exponent = choose_exponents(magnitudes)
    high = ldexp(values, -exponent[..., None])
    # The rule of rank goes by the spread about the shift, so that is the mean, as in a single fit.
    # Measured from one row, the mean of a constant column is exact.
    shift = high[np.arange(count), :, weights.argmax(axis=1)]
    relative = weights / np.where(weights.any(axis=1), weights.max(axis=1), 1)[:, None]
    total = np.maximum(relative.sum(axis=1, dtype=float), 1)[:, None]
    shift += np.vecdot(relative[:, None], high - shift[..., None]) / total
    high[:, -1] = 1
    z = exact_sum(high, -shift[..., None])
    low = columns.find_lost_bits(ALL, block)
    if low is not None:
        z = z + ldexp(lay_out(low), -exponent[..., None])
    unit = np.zeros(count, np.int32)
    if weights.dtype != bool:
        unit = np.frexp(weights.max(axis=1))[1].astype(np.int32)
        shares = np.ldexp(weights.astype(float), -unit[:, None]) + (weights == 0)
        z = z * Twofold(shares).sqrt()[:, None]
    z.high.mT[weights == 0] = z.low.mT[weights == 0] = 0
    sums = sum_slice_products(split_into_slices(z, axis=-1), lambda a, b: a @ adjoint(b))

    resolution = np.array(x.get_resolution() + y.get_resolution())
    is_whole = np.asarray(are_whole(values[:, :-1], resolution[:, None]).all(axis=-1))
    is_whole[:, x.width :] = False
    weight = ldexp(sums[:, -1, -1].real, unit)
    tally = make_tally(
        weight, *_count_weights(weights), members.count_dropped(index), members.data.weight_type
    )
    return summarize_stack(
        sums, shift[:, :-1], exponent[:, :-1], resolution, x.width, tally, is_whole
    )
