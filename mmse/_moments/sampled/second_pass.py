"""Sums over rows that have been fitted, about the fit's own centre and in its units."""

from __future__ import annotations

import numpy as np

from ..._data.samples import Samples
from ..._numerics.arrays import Array
from ..._numerics.threads import choose_block_length, sum_blocks
from ..._numerics.twofold import Matrix, ldexp
from ..._support.progress import Progress
from . import passes, sparse
from .accumulate import SAFE, choose_route

# On fewer rows than this, making a sparse matrix costs more than using it.
_FOR_SCIPY = 2**14


def sum_products_about(
    data: Samples, center: Array, exponent: Array, is_precise: bool
) -> tuple[Matrix, Array]:
    """Return Σ w z zᴴ for z = [x − shift, 1], with x in units of 2^exponent, and that shift.

    The shift is ``center``, but 0 for sparse columns and dummies, whose zeros it would fill in.
    """
    route, movable = choose_route(data)
    shift = np.append(center, passes.find_typical_row(data)[data.x.width :]) * movable
    units = np.append(exponent, np.frexp(np.abs(shift[data.x.width :]))[1])
    sizes = (np.abs(shift) + np.ldexp(1.0, units)).tolist()
    is_safe = all(1 / SAFE < size < SAFE for size in sizes)
    if is_safe and not is_precise and data.x.is_exact_in_float64(sizes[: data.x.width]):
        scale = np.ldexp(1.0, -np.append(units, np.int32(0)))
        sums = route.sum_in_float64(data, shift) * scale * scale[:, None]
    else:
        sums = route.sum_in_twofold(data, ldexp(shift, -units), units)
    kept = np.r_[: data.x.width, len(shift)]
    return sums[kept[:, None], kept] * passes.choose_weight_unit(data), shift[: data.x.width]


def sum_by_group(
    data: Samples, center: Array, factors: Array, codes: Array, groups: int
) -> tuple[Array, Array]:
    """Return Σ factor [x − shift, 1] in each group, (columns of factors, groups, features + 1).

    The shift is returned too. It is as in `sum_products_about`.
    """
    from scipy.sparse import csc_array

    x = data.x
    shift = center * sparse.find_shiftable(data)[: x.width]

    def sum_block(rows: slice) -> Array:
        length = rows.stop - rows.start
        absent = None if data.weights is None else data.weights[rows] == 0
        blocks = sparse.read_blocks(x, rows, shift, absent) if x.width else []
        blocks.append(np.ones((length, 1)))
        shape, ends = (groups, length), np.arange(length + 1)

        def spread(columns: Array) -> list[csc_array]:
            return [csc_array((column, codes[rows], ends), shape) for column in columns.T]

        if factors.shape[1] > x.width + 1:  # Python loops over whichever are fewer
            own = np.ascontiguousarray(factors[rows])
            sums = [s @ own for block in blocks for s in spread(sparse.make_dense(block))]
            return np.array(sums).T
        sums = spread(factors[rows])
        return np.array(
            [np.hstack([sparse.make_dense(s @ block) for block in blocks]) for s in sums]
        )

    # A block has at least as many values as its result, so that many small groups cost no more.
    stored = max(x.stored_width, 1)
    block = choose_block_length(stored, max(groups * x.width // stored, _FOR_SCIPY))
    with Progress("rows", x.rows) as progress:
        return sum_blocks(x.rows, block, lambda: progress.track(sum_block)), shift
