"""The product a bᴴ of two short, very wide matrices, arranged as BLAS does it fastest."""

from __future__ import annotations

import numpy as np

from .arrays import Array, adjoint
from .threads import has_small_kernels

# Block lengths are multiples of this, so that they divide into whole runs.
RUN = 512
# With more rows than these, stored by columns or by rows, packing pays.
_MOST_BY_COLUMNS, _MOST_BY_ROWS = 160, 100
# Up to this many rows, plain dot products are quicker than any matrix kernel.
_DOTS = 3
# The float64 values in one of AVX-512's registers.
_LANES = 8


def product(a: Array, b: Array) -> Array:
    """Return a bᴴ for ``a`` (m, n) and ``b`` (k, n).

    OpenBLAS copies its operands into a packed form, which with few rows costs more than the
    arithmetic. Its AVX-512 kernels skip that for small matrices. So there this sums a stack of
    small products over short runs of columns, and takes a aᴴ in strips that cover one triangle.
    """
    (m, n), k = a.shape, len(b)
    by_columns = a.strides[0] < a.strides[1]
    is_large = max(m, k) > (_MOST_BY_COLUMNS if by_columns else _MOST_BY_ROWS)
    if n < RUN or is_large or a.dtype.kind == "c" or not has_small_kernels():
        return a @ adjoint(b)
    if a is b and m <= _DOTS and not by_columns:
        return np.vecdot(a, a[:, None])
    run = _choose_run(max(m, k), b.strides[0] < b.strides[1])
    # A triangle wastes less in narrow strips. Many rows stored by columns need the wider ones.
    is_narrow = a is b and m > _LANES + 1 and (m <= 2 * _LANES or not by_columns)
    width = _LANES if is_narrow else 2 * _LANES
    whole = n - n % run
    left = a[:, :whole].reshape(m, -1, run).transpose(1, 0, 2)
    right = b[:, :whole].reshape(k, -1, run).transpose(1, 2, 0)
    result = np.empty((m, k))
    for start in range(0, k, width):
        strip = slice(start, start + width)
        if a is not b:
            result[:, strip] = (left @ right[:, :, strip]).sum(axis=0)
        elif 1 < m <= width:
            # NumPy sends a square a aᵀ to the symmetric kernel, which always packs.
            result[:, 1:] = (left @ right[:, :, 1:]).sum(axis=0)
            result[0, 0] = np.vecdot(a[0, :whole], a[0, :whole])
            result[1:, 0] = result[0, 1:]
        else:
            top = max(start - 1, 0)
            result[top:, strip] = (left[:, top:] @ right[:, :, strip]).sum(axis=0)
            result[strip, start + width :] = result[start + width :, strip].T
    return result + a[:, whole:] @ b[:, whole:].T if whole < n else result


def _choose_run(rows: int, by_columns: bool) -> int:
    """Choose the longest run of columns whose operands stay in the first-level cache."""
    if by_columns and rows <= 2 * _LANES:
        return RUN
    return RUN // 4 if by_columns and rows > 3 * _LANES else RUN // 2
