"""The two passes for a sparse X or for categories, at a cost that follows the stored entries."""

from __future__ import annotations

from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from ..._data.columns import Columns
from ..._data.parts import Indicators
from ..._data.samples import Samples
from ..._numerics.arrays import Array, abs_square, adjoint
from ..._numerics.sparse_products import sum_pairs
from ..._numerics.threads import sum_blocks
from ..._numerics.twofold import Twofold, ldexp, slice_by_norm, sum_slice_products
from . import passes

# Dense blocks are quicker with fewer sparse columns than these, or a larger share of entries.
_LEAST_COLUMNS, _LEAST_DUMMIES, _DENSITY = 50, 12, 0.03
# Rows of more entries than this are multiplied faster by SciPy.
_SHORT = 16
# A block has this many entries, so that each call into SciPy has work enough. Memory sets the most.
_ENTRIES, _MOST_ENTRIES = 400_000, 4_000_000


def is_worth_sparse(data: Samples) -> bool:
    """Tell whether sparse products beat making one block at a time dense."""
    x = data.x
    if x.encoding and sum(p.width for p in x.parts if isinstance(p, Indicators)) > _LEAST_DUMMIES:
        return True
    if x.sparse is None or x.width <= _LEAST_COLUMNS or x.sparse.nnz > _DENSITY * x.rows * x.width:
        return False
    is_float = x.sparse.dtype.kind in "fc"  # else its size tells whether bits would be dropped
    return x.is_exact_in_float64(
        [0 if is_float else np.abs(x.sparse.data * 1.0).max(initial=0)] * x.width
    )


def find_shiftable(data: Samples) -> Array:
    """Tell which columns a shift would not fill in: the dense ones, and those with no zeros."""
    x, movable = data.x, np.ones(data.x.width + data.y.width, bool)
    if x.sparse is not None:
        has_empty_row = not np.diff(x.sparse.indptr).all()  # which saves counting
        counts = 0 if has_empty_row else np.bincount(x.sparse.indices, minlength=x.width)
        movable[: x.width] = counts == x.rows
    for part, span in x.list_spans():
        movable[span] &= not isinstance(part, Indicators)
    return movable


def read_blocks(x: Columns, rows: slice, shift: Array, absent: Array | None) -> list[Any]:
    """Return some rows less the shift, as sparse and dense blocks. Absent rows are 0."""
    found = []
    for run, span in x.split_runs():
        if (block := run.to_sparse(rows)) is None or _is_filled_in(block, shift[span]):
            is_as_given = absent is None and not shift[span].any() and run.dtype == shift.dtype
            block = (
                run.read_block(rows) if is_as_given else run.read_shifted_block(rows, shift[span])
            ).T
            if absent is not None:
                block[absent] = 0
        else:
            block.data = block.data - (
                shift[span][block.indices] if shift[span].any() else shift[:1] * 0
            )
            if absent is not None:
                block.data[absent.repeat(np.diff(block.indptr))] = 0
        found.append(block)
    return found


def _is_filled_in(block: Any, shift: Array) -> bool:
    """Tell whether the shift would change any zero that is not stored."""
    if not shift.any():
        return False
    stored = np.bincount(block.indices, minlength=len(shift))
    return bool((stored[shift != 0] < block.shape[0]).any())


def make_dense(product: Any) -> Array:
    """Return a product of blocks as an array."""
    return product if isinstance(product, np.ndarray) else product.toarray()


def sum_in_float64(data: Samples, shift: Array) -> Array:
    """Sum in float64, as `passes.sum_in_float64` does, without making the sparse columns dense."""
    x, size = data.x, len(shift) + 1
    stored = [(run, span) for run, span in x.split_runs() if run.is_stored]
    plain = np.setdiff1d(np.arange(size), np.r_[tuple(span for _, span in stored)])
    rest = Columns(
        [*(p for run, _ in x.split_runs() if not run.is_stored for p in run.parts), *data.y.parts],
        "X",
    )

    def kernel(rows: slice) -> Array:
        weight = None if data.weights is None else passes.read_block_weights(data, rows)
        absent = None if weight is None or weight.all() else weight == 0
        tail = np.ones((rows.stop - rows.start, len(plain)), shift.dtype)
        tail[:, :-1] = read_blocks(rest, rows, shift[plain[:-1]], absent)[0]
        right = tail.conj() if weight is None else tail.conj() * weight[:, None]
        sums = np.empty((size, size), shift.dtype)
        sums[plain[:, None], plain] = tail.T @ right
        own = [(run, span, read_blocks(run, rows, shift[span], absent)[0]) for run, span in stored]
        for _, span, block in own:
            sums[span, plain] = block.T @ right
            sums[plain, span] = adjoint(sums[span, plain])
        for (a, i, first), (b, j, _) in combinations_with_replacement(own, 2):
            one, other = a.parts[0], b.parts[0]
            if isinstance(one, Indicators) and isinstance(other, Indicators):
                sums[i, j] = _count_pairs(one, other, rows, weight)
            else:
                sums[i, j] = _sum_sparse_products(first, weight)
            if a is not b:
                sums[j, i] = adjoint(sums[i, j])
        return sums

    return sum_blocks(x.rows, _choose_block(data), lambda: kernel)


def _sum_sparse_products(block: Any, weight: Array | None) -> Array:
    """Return Σ w x xᴴ of sparse rows. Where they are short, each pair is counted once."""
    lengths = np.diff(block.indptr)
    values = block.data if weight is None else block.data * np.sqrt(weight).repeat(lengths)
    if values.dtype.kind == "c" or lengths @ (lengths * 1.0) > _SHORT * len(values):
        block.data = values
        return _multiply(block.T, block.T)
    return sum_pairs(block, values)


def _count_pairs(a: Indicators, b: Indicators, rows: slice, weight: Array | None) -> Array:
    """Return the products of two categories' dummies, which count their pairs of levels."""
    terms = weight
    for values in a.values, None if b.values is None else b.values.conj():
        if values is not None:
            terms = values[rows] if terms is None else np.where(terms, terms * values[rows], 0)
    pairs = a.codes[rows] * (b.width + 1) + b.codes[rows]
    size = (a.width + 1) * (b.width + 1)
    counts = np.bincount(pairs, None if terms is None else terms.real, size)
    if terms is not None and terms.dtype.kind == "c":
        counts = counts + 1j * np.bincount(pairs, terms.imag, size)
    return counts.reshape(a.width + 1, -1)[:-1, :-1]


def sum_in_twofold(data: Samples, shift: Array, exponent: Array) -> Twofold:
    """Sum to about 30 digits, as `passes.sum_in_twofold` does, keeping the columns sparse."""
    from scipy import sparse

    sides = [*(run for run, _ in data.x.split_runs()), data.y]
    shift = np.append(shift, 0)
    exponent = np.append(exponent, np.int32(0))

    def store_every_entry(block: Array) -> Any:
        matrix = sparse.csr_array(np.ones(block.shape))  # so that zeros are shifted too
        matrix.data = block.ravel()
        return matrix

    def kernel(rows: slice) -> Twofold:
        highs, lows = [], []
        for side in sides:
            if (block := side.to_sparse(rows)) is None:
                low = side.find_lost_bits(rows, values := side.read_block(rows))
                block = store_every_entry(values.T)
            lows.append(block * 0 if side.is_stored or low is None else store_every_entry(low.T))
            highs.append(block)
        ones = store_every_entry(np.ones((rows.stop - rows.start, 1)))
        weight = None if data.weights is None else passes.read_block_weights(data, rows)
        present = slice(None) if weight is None else weight > 0
        z, low = (
            sparse.hstack(parts, format="csr")[present]
            for parts in ([*highs, ones], [*lows, ones * 0])
        )
        entries = (
            ldexp(Twofold(z.data.astype(shift.dtype)), -exponent[z.indices]) - shift[z.indices]
        )
        if low.data.any():
            entries += ldexp(low.data, -exponent[z.indices])
        if weight is not None:
            entries *= Twofold(weight[present]).sqrt()[
                np.arange(z.shape[0]).repeat(np.diff(z.indptr))
            ]
        norm = np.sqrt(np.bincount(z.indices, abs_square(entries.high), len(shift)))[z.indices]
        parts = []
        for piece in slice_by_norm(entries, norm, z.shape[0]):
            part = sparse.csr_array((piece, z.indices, z.indptr), z.shape, copy=True)
            part.eliminate_zeros()
            parts.append(part.T)
        return sum_slice_products(parts, _multiply)

    return sum_blocks(data.x.rows, _choose_block(data), lambda: kernel)


def _choose_block(data: Samples) -> int:
    """Choose enough rows to outnumber Φ's entries, or a quarter of those of a very large Φ."""
    x = data.x
    each = x.stored_width if x.sparse is None else x.sparse.nnz // x.rows
    entries = max(min(2 * x.width**2, _MOST_ENTRIES), x.width**2 // 4, _ENTRIES)
    return entries // (each + data.y.width + 1) + 1


def _multiply(a: Any, b: Any) -> Array:
    """Return a bᴴ of two sparse matrices, as an array."""
    return (a.tocsr() @ b.conj(copy=False).T).toarray()
