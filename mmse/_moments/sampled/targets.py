"""The two passes for many targets, which leave out the targets' products with each other.

Their sums have a row for each feature, then the diagonal, and then the row of the constant.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._data.samples import Samples
from ..._numerics.arrays import Array, adjoint
from ..._numerics.threads import Sum, choose_block_length, sum_blocks
from ..._numerics.twofold import Twofold, column_dots, concatenate
from .passes import read_block_weights, read_precise_rows

# Up to this many targets, or as many as there are features, all their products cost little more.
MOST_PAIRED = 100
# On fewer rows, adding up the blocks takes longer than making them.
_FEWEST_ROWS = 32


def are_many(data: Samples) -> bool:
    """Tell whether time and memory would go mostly to pairs of targets."""
    return data.y.width > max(MOST_PAIRED, data.x.width)


def sum_in_float64(data: Samples, shift: Array) -> Array:
    """Sum in float64."""
    x, y = data.x, data.y

    def kernel(rows: slice) -> Array:
        lead = np.ones((x.width + 1, rows.stop - rows.start), shift.dtype)
        lead[:-1] = x.read_shifted_block(rows, shift[: x.width])
        targets = y.read_shifted_block(rows, shift[x.width :])
        if data.weights is not None:
            root = np.sqrt(read_block_weights(data, rows))
            lead, targets = (np.where(root, part * root, 0) for part in (lead, targets))
        own, cross = lead @ adjoint(lead), lead @ adjoint(targets)
        powers = np.einsum("ij,ij->i", targets, targets.conj())
        sums = np.hstack([own[:, :-1], cross, own[:, -1:]])
        return np.insert(sums, -1, np.r_[own.diagonal()[:-1], powers, own[-1, -1]], axis=0)

    return _sum_in_blocks(data, kernel)


def sum_in_twofold(data: Samples, shift: Array, exponent: Array) -> Twofold:
    """Sum to about 30 digits, with each column first divided by 2^exponent."""

    def kernel(rows: slice) -> Twofold:
        z = read_precise_rows(data, rows, shift, exponent)
        sums = z[np.r_[: data.x.width, -1]] @ adjoint(z)
        return concatenate([sums[:-1], column_dots(z.mT, z.mT)[None], sums[-1:]], 0)

    return _sum_in_blocks(data, kernel)


def _sum_in_blocks(data: Samples, kernel: Callable[[slice], Sum]) -> Sum:
    # Half the cache, as y has a shifted copy, and several times the rows of the block's own result.
    block = choose_block_length(2 * data.y.width, least=max(4 * data.x.width, _FEWEST_ROWS))
    return sum_blocks(data.x.rows, block, lambda: kernel)
