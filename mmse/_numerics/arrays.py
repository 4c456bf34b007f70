"""The few words about arrays that every layer uses. Leading axes are a stack of problems."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Index: TypeAlias = slice | Array
# A figure for each target: a Python number if y was a vector, else an array.
Statistic: TypeAlias = float | Any


def adjoint(a: Any) -> Any:
    """The conjugate transpose, aᴴ."""
    return a.conj().mT


def abs_square(a: Array) -> Array:
    """|a|², elementwise."""
    return (a * a.conj()).real if a.dtype.kind == "c" else a * a


def as_slice_if_consecutive(index: Array) -> Index:
    """Increasing numbers as a slice if they are consecutive, since that copies nothing."""
    return slice(int(index[0]), int(index[-1]) + 1) if index[-1] - index[0] < len(index) else index


def freeze(array: Any) -> Any:
    """``array`` made read-only, or a Python number if it has no dimensions."""
    if array.ndim == 0:
        return array.item()
    if isinstance(array.base, np.ndarray) and array.base.flags.writeable:
        array = array.copy()  # else a write to its base would change it
    array.setflags(write=False)
    return array
