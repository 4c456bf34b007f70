"""Thousands of small Hermitian matrices, packed so that each NumPy call serves them all.

A packed stack has shape (entries, members). The stack's axis comes *last*, and the entries are the
matrix's columns, each from the diagonal down.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, TypeVar, cast

import numpy as np

from .arrays import Array
from .threads import CACHED
from .twofold import Matrix, as_float64

_Either = TypeVar("_Either", bound=Matrix)

# Up to this many real multiplications for each member, a call to BLAS costs more than they do.
_FEW_PRODUCTS = 500
# A NumPy call on fewer values is mostly overhead.
_FEW = 512


@cache
def locate_columns(entries: int) -> list[slice]:
    """Return where each column lies in a packed matrix of so many entries."""
    edges = accumulate(range(math.isqrt(2 * entries), 0, -1), initial=0)
    return [slice(*ends) for ends in pairwise(edges)]


@cache
def locate_entries(size: int) -> tuple[Array, Array]:
    """Return the row and the column of each entry of a packed matrix."""
    columns, rows = np.triu_indices(size)
    return rows, columns


@cache
def locate_diagonal(entries: int) -> Array:
    """Return which entries of a packed matrix are its diagonal."""
    return np.array([span.start for span in locate_columns(entries)])


def pack(matrices: _Either) -> _Either:
    """Pack (members, size, size) into (entries, members), in either precision."""
    return cast("_Either", matrices[:, *locate_entries(as_float64(matrices).shape[-1])].mT)


def unpack(packed: Array) -> Array:
    """Unpack (entries, members) into whole matrices, (members, size, size)."""
    size = len(locate_columns(len(packed)))
    rows, columns = locate_entries(size)
    matrices = np.empty((packed.shape[1], size, size), packed.dtype)
    matrices[:, columns, rows], matrices[:, rows, columns] = packed.T.conj(), packed.T
    return matrices


def combine(vectors: Any, factors: Any, out: Array | None = None) -> Any:
    """Return Σₖ vectors[k] · factors[k], in either precision. ``out`` is for float64 alone."""
    if isinstance(vectors, np.ndarray) and (vectors.dtype.kind == "f" or vectors[0].size < _FEW):
        return np.einsum("k...,k...->...", vectors, factors, out=out)  # slow for complex
    total = vectors[0] * factors[0] if out is None else np.multiply(vectors[0], factors[0], out=out)
    for k in range(1, len(as_float64(factors))):
        total += vectors[k] * factors[k]
    return total


def pack_outer_product(z: Array) -> Array:
    """Return the packed matrix z zᴴ, for z of shape (columns, ...)."""
    entries = len(z) * (len(z) + 1) // 2
    packed = np.empty((entries, *z.shape[1:]), z.dtype)
    for j, span in enumerate(locate_columns(entries)):
        np.multiply(z[j:], z[j].conj(), out=packed[span])
    return packed


def is_short(length: int, size: int, dtype: np.dtype) -> bool:
    """Tell whether members of this size are summed faster by NumPy's loops than by BLAS."""
    return length * size * (size + 1) // 2 * (4 if dtype.kind == "c" else 1) <= _FEW_PRODUCTS


def sum_short_members(z: Array, out: Array | None = None) -> Array:
    """Sum z zᴴ over each member's rows, for z of shape (rows, columns, members)."""
    size, conjugate = z.shape[1], z.conj()
    packed = np.empty((size * (size + 1) // 2, z.shape[2]), z.dtype) if out is None else out
    for j, span in enumerate(locate_columns(len(packed))):
        combine(z[:, j:], conjugate[:, j], packed[span])
    return packed


def sum_long_members(z: Array) -> Array:
    """Sum z zᴴ over each member's rows, for z of shape (members, rows, columns)."""
    sums = np.empty((len(z), z.shape[2], z.shape[2]), z.dtype)
    np.matmul(z[..., 1:].mT, z.conj(), out=sums[:, 1:])  # a square zᵀz takes a slow kernel
    sums[:, 0, 0] = np.vecdot(z[..., 0], z[..., 0])
    return pack(sums)


def sum_with_ones(parts: Sequence[Array], dtype: np.dtype) -> Array:
    """Sum z zᴴ for z = [1, *parts], with one real matrix product for each member."""
    count, length, _ = parts[0].shape
    edges = list(accumulate((part.shape[2] for part in parts), initial=1))
    width = edges[-1] * (2 if dtype.kind == "c" else 1)
    step = min(max(CACHED // (length * width), 1), count)
    z = np.empty((step, length, edges[-1]), dtype)
    sums = np.empty((count, width, width))
    z[..., 0], real = 1, z.view(float)
    copies = [
        _view_rows_as_items(z[..., start:stop], part)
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


def _view_rows_as_items(place: Array, part: Array) -> tuple[Array, Array]:
    """View both arrays with each row as one item, if possible. NumPy copies those much faster."""
    if part.shape[2] < 2 or part.dtype != place.dtype or part.strides[2] != part.itemsize:
        return place, part
    row = f"V{part.shape[2] * part.itemsize}"
    return place.view(row), part.view(row)
