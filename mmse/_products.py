"""The product a bᴴ of two short, very wide matrices, arranged as BLAS does it fastest."""

from __future__ import annotations

import numpy as np

from ._twofold import Array, adjoint

# Block lengths are multiples of this, so that they divide into whole runs.
RUN = 256
_STRIP = 16


def product(a: Array, b: Array) -> Array:
    """Return a bᴴ for ``a`` (m, n) and ``b`` (k, n).

    OpenBLAS copies its operands into a packed form unless they are small, and with few rows the
    copying costs more than the arithmetic. So this sums a stack of small products over short runs
    of columns, and takes a aᴴ in strips that cover one triangle.
    """
    (m, n), k = a.shape, len(b)
    by_columns = a.strides[0] < a.strides[1]
    if n < 2 * RUN or a.dtype.kind == "c" or min(m, k) > (160 if by_columns else 80):
        return a @ adjoint(b)
    run = RUN // 2 if by_columns and m > 12 else RUN
    whole = n - n % run
    left = a[:, :whole].reshape(m, -1, run).transpose(1, 0, 2)
    right = b[:, :whole].reshape(k, -1, run).transpose(1, 2, 0)
    result = np.empty((m, k))
    for start in range(0, k, _STRIP):
        strip = slice(start, start + _STRIP)
        if a is not b:
            result[:, strip] = (left @ right[:, :, strip]).sum(axis=0)
        elif 1 < m <= _STRIP:
            # NumPy sends a square a aᵀ to the symmetric kernel, which always packs.
            result[1:] = (left[:, 1:] @ right).sum(axis=0)
            result[0] = np.vecdot(a[0, :whole], a[0, :whole])
            result[0, 1:] = result[1:, 0]
        else:
            top = max(start - 1, 0)
            result[top:, strip] = (left[:, top:] @ right[:, :, strip]).sum(axis=0)
            result[strip, start + _STRIP :] = result[start + _STRIP :, strip].T
    return result + a[:, whole:] @ b[:, whole:].T if whole < n else result
