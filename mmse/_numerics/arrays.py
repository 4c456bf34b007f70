"""Types and small functions for arrays, whose leading axes are a stack of problems."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Index: TypeAlias = slice | Array

if TYPE_CHECKING:

    class Statistic(float, NDArray[Any]):  # type: ignore[misc]
        """A result for each target: a Python number if y was a vector, and else an array.

        Only the data tell which, so a type checker lets it serve as either.
        """

else:
    Statistic = float | np.ndarray


def adjoint(a: Any) -> Any:
    """Return the conjugate transpose, aᴴ."""
    return a.conj().mT


def abs_square(a: Array) -> Array:
    """Return |a|², elementwise."""
    return (a * a.conj()).real if a.dtype.kind == "c" else a * a


def as_slice_if_consecutive(index: Array) -> Index:
    """Turn increasing numbers into a slice if they are consecutive, as that copies nothing."""
    return slice(int(index[0]), int(index[-1]) + 1) if index[-1] - index[0] < len(index) else index


def freeze(array: Any) -> Any:
    """Make an array read-only, or return it as a Python number if it has no dimensions."""
    if array.ndim == 0:
        return array.item()
    if isinstance(array.base, np.ndarray) and array.base.flags.writeable:
        array = array.copy()  # else a write to its base would change it
    array.setflags(write=False)
    return array
