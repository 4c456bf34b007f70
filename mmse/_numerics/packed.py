"""Thousands of small Hermitian matrices, packed so that each NumPy call serves them all.

A packed stack has shape (entries, members). The stack's axis comes *last*, and the entries are the
matrix's columns, each from the diagonal down.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .arrays import Array
from .threads import CACHED
from .twofold import as_float64

# Up to this many real multiplications for each member, a call to BLAS costs more than they do.
_FEW_PRODUCTS = 500
# A NumPy call on fewer values is mostly overhead.
_FEW = 512
# From this many rows, and with so few other columns, more calls to BLAS cost less than a copy of x.
_LONG, _FEW_OTHERS = 64, 3


@cache
def column_spans(entries: int) -> list[slice]:
    """Where each column lies in a packed matrix of so many entries."""
    edges = accumulate(range(math.isqrt(2 * entries), 0, -1), initial=0)
    return [slice(*ends) for ends in pairwise(edges)]


@cache
def places(size: int) -> tuple[Array, Array]:
    """The row and the column of each entry."""
    columns, rows = np.triu_indices(size)
    return rows, columns


@cache
def diagonal_entries(entries: int) -> Array:
    """Where the diagonal lies."""
    return np.array([span.start for span in column_spans(entries)])


def pack(matrices: Any) -> Any:
    """(members, size, size) as (entries, members), in either precision."""
    return matrices[:, *places(as_float64(matrices).shape[-1])].mT


def unpack(packed: Array) -> Array:
    """(entries, members) as (members, size, size)."""
    size = len(column_spans(len(packed)))
    rows, columns = places(size)
    matrices = np.empty((packed.shape[1], size, size), packed.dtype)
    matrices[:, columns, rows], matrices[:, rows, columns] = packed.T.conj(), packed.T
    return matrices


def combine(vectors: Any, factors: Any, out: Array | None = None) -> Any:
    """Σₖ vectors[k] · factors[k], in either precision. ``out`` is for float64 alone."""
    if isinstance(vectors, np.ndarray) and (vectors.dtype.kind == "f" or vectors[0].size < _FEW):
        return np.einsum("k...,k...->...", vectors, factors, out=out)  # slow for complex
    total = vectors[0] * factors[0] if out is None else np.multiply(vectors[0], factors[0], out=out)
    for k in range(1, len(as_float64(factors))):
        total += vectors[k] * factors[k]
    return total


def packed_outer(z: Array) -> Array:
    """The matrix z zᴴ, for z of shape (columns, ...)."""
    entries = len(z) * (len(z) + 1) // 2
    packed = np.empty((entries, *z.shape[1:]), z.dtype)
    for j, span in enumerate(column_spans(entries)):
        np.multiply(z[j:], z[j].conj(), out=packed[span])
    return packed


def is_short(length: int, size: int, dtype: np.dtype[Any]) -> bool:
    """Whether rows of this many columns are best summed with the stack's axis last."""
    return length * size * (size + 1) // 2 * (4 if dtype.kind == "c" else 1) <= _FEW_PRODUCTS


def short_products(z: Array, out: Array | None = None) -> Array:
    """Σ z zᴴ over each member's rows, for z of shape (rows, columns, members)."""
    size, conjugate = z.shape[1], z.conj()
    packed = np.empty((size * (size + 1) // 2, z.shape[2]), z.dtype) if out is None else out
    for j, span in enumerate(column_spans(len(packed))):
        combine(z[:, j:], conjugate[:, j], packed[span])
    return packed


def long_products(z: Array) -> Array:
    """Σ z zᴴ over each member's rows, for z of shape (members, rows, columns)."""
    sums = np.empty((len(z), z.shape[2], z.shape[2]), z.dtype)
    np.matmul(z[..., 1:].mT, z.conj(), out=sums[:, 1:])  # a square zᵀz takes a slow kernel
    sums[:, 0, 0] = np.vecdot(z[..., 0], z[..., 0])
    return pack(sums)


def bordered_products(parts: Sequence[Array], dtype: np.dtype[Any]) -> Array:
    """What `long_products` gives for z = [1, *parts], in one real product for each member."""
    count, length, _ = parts[0].shape
    edges = list(accumulate((part.shape[2] for part in parts), initial=1))
    is_readable = (
        parts[0].dtype == dtype and dtype.kind == "f" and parts[0].strides[2] == dtype.itemsize
    )
    if is_readable and length >= _LONG and edges[1] > 2 and edges[-1] - edges[1] <= _FEW_OTHERS:
        return _bordered_in_place(parts[0], parts[1:])
    width = edges[-1] * (2 if dtype.kind == "c" else 1)
    step = min(max(CACHED // (length * width), 1), count)
    z = np.empty((step, length, edges[-1]), dtype)
    sums = np.empty((count, width, width))
    z[..., 0], real = 1, z.view(float)
    copies = [
        _by_rows(z[..., start:stop], part)
        for (start, stop), part in zip(pairwise(edges), parts, strict=True)
    ]
    for start in range(0, count, step):
        span = slice(start, start + step)
        some = slice(count - start)
        for place, part in copies:
            place[some] = part[span]
        np.matmul(real[some].mT, real[some, :, 1:], out=sums[span, :, 1:])
    sums[:, 0, 0], sums[:, 1, 0] = length, 0
    if dtype.kind != "c":
        return pack(sums.mT)
    re, im = slice(0, None, 2), slice(1, None, 2)
    packed = np.empty((edges[-1] * (edges[-1] + 1) // 2, count), dtype)
    np.add(pack(sums.mT[:, re, re]), pack(sums.mT[:, im, im]), out=packed.real)
    np.subtract(pack(sums.mT[:, im, re]), pack(sums.mT[:, re, im]), out=packed.imag)
    return packed


def _bordered_in_place(x: Array, others: Sequence[Array]) -> Array:
    """`bordered_products` of [1, x, *others], where BLAS reads x as it lies."""
    count, length, width = x.shape
    size = 1 + width + sum(part.shape[2] for part in others)
    own = slice(1, 1 + width)
    border = np.empty((count, size - width, length))
    sums = np.empty((count, size, size))
    border[:, 0] = 1
    if others:
        np.concatenate([part.mT for part in others], axis=1, out=border[:, 1:])
    np.matmul(x.mT, x[..., 1:], out=sums[:, own, 2 : own.stop])  # a square one takes a slow kernel
    sums[:, 1, 1] = np.vecdot(x[..., 0], x[..., 0])
    across = border @ x
    sums[:, 0, own], sums[:, own, own.stop :] = across[:, 0], across[:, 1:].mT
    among = np.vecdot(border[:, :, None], border[:, None, 1:])
    sums[:, 0, own.stop :], sums[:, own.stop :, own.stop :] = among[:, 0], among[:, 1:]
    sums[:, 0, 0] = length
    return pack(sums.mT)


def _by_rows(place: Array, part: Array) -> tuple[Array, Array]:
    """Both with each row as one item where that can be, which NumPy copies much faster."""
    if part.shape[2] < 2 or part.dtype != place.dtype or part.strides[2] != part.itemsize:
        return place, part
    row = f"V{part.shape[2] * part.itemsize}"
    return place.view(row), part.view(row)


def products(parts: Sequence[Array], dtype: np.dtype[Any]) -> Array:
    """What `long_products` gives for z in parts, a batch at a time and by the quicker route."""
    count, length, _ = parts[0].shape
    size = sum(part.shape[2] for part in parts)
    step = max(CACHED // (length * size * (1 + (dtype.kind == "c"))), 1)
    packed = np.empty((size * (size + 1) // 2, count), dtype)
    for start in range(0, count, step):
        batch = [part[start : start + step] for part in parts]
        out = packed[:, start : start + step]
        if is_short(length, size, dtype):
            z = np.empty((length, size, out.shape[1]), dtype)
            short_products(np.concatenate([p.transpose(1, 2, 0) for p in batch], 1, out=z), out)
        else:
            out[:] = bordered_products(batch, dtype)[size + 1 :]
    return packed
