"""The precise pass on a sparse X, whose cost follows the stored entries."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._columns import Deferred, is_sparse
from ._passes import block_weights
from ._samples import Samples
from ._scatter import exponents
from ._threads import sum_blocks
from ._twofold import Array, Twofold, adjoint, ldexp, sliced_gram, slices_by_norm, squared


def is_worth_sparse(data: Samples) -> bool:
    """Whether sparse products beat making one block at a time dense."""
    part = data.x.parts[0]
    if not (isinstance(part, Deferred) and is_sparse(part.source)):
        return False
    return data.x.width > 50 and part.source.nnz < 0.03 * data.x.rows * data.x.width


def sparse_pass(data: Samples) -> tuple[Twofold, Array, Array]:
    """The sums of `precise_pass`, with the shift and the exponents that they are taken in."""
    from scipy import sparse

    x, y, weights, *_ = data
    size = x.width + y.width + 1
    block = max(2**14, size * size * x.rows // (x.parts[0].source.nnz + 2 * x.rows) // 4)

    def present(rows: slice) -> tuple[Any, Array]:
        """The rows of [X y 1] that have weight, and their weights."""
        ones = np.ones(rows.stop - rows.start)
        tail = sparse.csr_array(np.vstack([y.block(rows), ones]).T)
        z = sparse.hstack([x.parts[0].source[rows], tail], format="csr")
        z.sum_duplicates()
        weight = ones if weights is None else block_weights(data, rows)
        return (z, weight) if weight.all() else (z[weight > 0], weight[weight > 0])

    def survey(rows: slice) -> list[Array]:
        z, _ = present(rows)
        largest = np.zeros(size)
        np.maximum.at(largest, z.indices, np.abs(z.data))
        first = z[:1].toarray().sum(axis=0)
        return [np.array([largest, np.bincount(z.indices, minlength=size), first])]

    largest, stored, firsts = np.stack(sum_blocks(x.rows, block, lambda: survey), axis=1)
    if not np.isfinite(largest).all():
        data.magnitudes()  # names the place
    exponent = exponents(largest.real.max(axis=0))
    # Shifting would fill in the zeros, so only columns that have none are shifted.
    full = stored.sum(axis=0) == data.rows_present
    shift = ldexp(full * firsts[firsts[:, -1].argmax()], -exponent)
    exponent[-1] = shift[-1] = 0

    def kernel(rows: slice) -> Twofold:
        z, weight = present(rows)
        values = Twofold(ldexp(z.data, -exponent[z.indices])) - shift[z.indices]
        if weights is not None:
            values *= Twofold(weight).sqrt()[np.repeat(np.arange(len(weight)), np.diff(z.indptr))]
        norm = np.sqrt(np.bincount(z.indices, squared(values.high), size))[z.indices]
        parts = []
        for entries in slices_by_norm(values, norm, len(weight)):
            part = sparse.csr_array((entries, z.indices, z.indptr), z.shape, copy=True)
            part.eliminate_zeros()
            parts.append(part.T)
        return sliced_gram(parts, lambda a, b: (a @ adjoint(b)).toarray())

    return sum_blocks(x.rows, block, lambda: kernel), shift[:-1], exponent[:-1]
