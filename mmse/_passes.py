"""The blocked pass over the data, in two precisions.

Both return Σ w z zᴴ over the rows, where z = [x − shift, y − shift, 1]. Its last column holds the
sums and the total weight. Weights are divided by `weight_unit`, so that their size cannot overflow.
"""

from __future__ import annotations

import math

import numpy as np

from ._products import RUN, product
from ._samples import Samples
from ._threads import Kernel, sum_blocks
from ._twofold import Array, Twofold, adjoint, exact_sum, ldexp, sliced_gram, slices


def weight_unit(data: Samples) -> float:
    """The power of two just below the largest weight."""
    return math.ldexp(0.5, math.frexp(data.heaviest)[1])


def fast_pass(data: Samples, shift: Array) -> Array:
    """The sums in float64. Each block is shifted into buffers that stay in cache."""
    x, y, weights, *_ = data
    size, parts = len(shift) + 1, x.parts + y.parts
    block = min(_block(size, 300_000, 2048), x.rows)
    # Transposing is slow, so a wide row-major X keeps its layout, in a buffer of its own.
    lead = parts[0].shape[1]
    if lead > 6 and x.rows > RUN and abs((strides := parts[0][:2].strides)[0]) > abs(strides[1]):
        leading, parts = parts[0], parts[1:]
    else:
        lead = 0

    def new_kernel() -> Kernel:
        tail_buffer = np.empty((size - lead, block), shift.dtype)
        if lead:
            head_buffer = np.empty((block, lead), shift.dtype)

        def kernel(rows: slice) -> Array:
            length, start = rows.stop - rows.start, lead
            tail = tail_buffer[:, :length]
            for part in parts:
                stop = start + part.shape[1]
                np.subtract(part[rows].T, shift[start:stop, None], out=tail[start - lead : stop - lead])
                start = stop
            tail[-1] = 1
            panels = [tail]
            if lead:
                head = _shifted(leading[rows], shift[:lead], head_buffer[:length]).T
                panels.append(head)
            if weights is not None:
                root = np.sqrt(np.divide(weights[rows], weight_unit(data), dtype=float))
                for panel in panels:
                    panel *= root
                    if data.rows_present < x.rows:
                        panel[:, root == 0] = 0
            if not lead:
                return product(tail, tail)
            sums = np.empty((size, size), shift.dtype)
            sums[:lead, :lead], sums[lead:, lead:] = product(head, head), product(tail, tail)
            sums[:lead, lead:] = product(head, tail)
            sums[lead:, :lead] = adjoint(sums[:lead, lead:])
            return sums

        return kernel

    return sum_blocks(x.rows, block, new_kernel)


def precise_pass(data: Samples, shift: Array, exponent: Array) -> Twofold:
    """The sums to about 30 digits, with each column first divided by 2^exponent."""
    x, y, weights, *_ = data
    size = len(shift) + 1

    def kernel(rows: slice) -> Twofold:
        z = Twofold(*np.zeros((2, size, rows.stop - rows.start), shift.dtype))
        z[: x.width], z[x.width : -1], z.high[-1] = x.exact_block(rows), y.exact_block(rows), 1
        if exponent.any():
            z[:-1] = ldexp(z[:-1], -exponent[:, None])
        shifted = exact_sum(z.high, -np.append(shift, 0)[:, None])
        z = exact_sum(shifted.high, shifted.low + z.low) if z.low.any() else shifted
        if weights is not None:
            weight = np.divide(weights[rows], weight_unit(data), dtype=float)
            present = slice(None) if weight.all() else weight > 0
            z = z[:, present] * Twofold(weight[present]).sqrt()
        return sliced_gram(slices(z, axis=-1), product)

    return sum_blocks(x.rows, _block(size, 50_000, max(size, 1024)), lambda: kernel)


def _block(size: int, values: int, least: int) -> int:
    return max(values // size, least) // RUN * RUN


def _shifted(rows: Array, shift: Array, out: Array) -> Array:
    """Subtract ``shift`` from every row, many rows to each of NumPy's inner loops."""
    group = math.gcd(len(rows), RUN) if rows.flags.c_contiguous else 1
    shape = (-1, group * len(shift))
    np.subtract(rows.reshape(shape), np.tile(shift, group), out=out.reshape(shape))
    return out
