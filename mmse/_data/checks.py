"""Checks of small arguments: arrays of numbers, counts, and names of columns."""

from __future__ import annotations

import difflib
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cache
from numbers import Complex, Integral, Real
from typing import Any

import numpy as np

from .._numerics.arrays import Array

# Whole numbers from here on have more bits than float64 holds.
LONG = 2**53
# No more than the last eleven of an int64's bits are dropped.
LAST_BITS = 0x7FF


def as_numeric(values: Any, label: str, allows_gaps: bool = False) -> Array:
    """``values`` as a numeric array, not copied if it is one. Allowed gaps become NaN."""
    if type(values) is np.ndarray and values.dtype.kind in "biufc":
        return values
    mask = getattr(values, "mask", None)  # NumPy's or astropy's; pandas' is a method
    if isinstance(mask, (np.ndarray, np.bool_)) and mask.any():
        if allows_gaps:
            return np.where(mask, np.nan, as_numeric(np.asarray(values), label, allows_gaps))
        place = _place(np.argwhere(mask)[0])
        raise ValueError(f"{label} has a masked value{place}; drop or fill it")
    array = as_rectangular(values.magnitude if is_quantity(values) else values, label)
    if array.dtype.kind in "biufc":
        return array
    if array.dtype.kind in "mM":
        raise TypeError(f"{label} holds dates or durations; convert them to a number, such as days")
    cells = np.asarray(values, dtype=object)
    kinds = set(map(type, cells.flat)) - ({type(None)} if allows_gaps else set())
    if wrong := {kind for kind in kinds if not issubclass(kind, (Complex, Decimal, np.bool_))}:
        index = next(index for index, cell in np.ndenumerate(cells) if type(cell) in wrong)
        if cells[index] is None:
            raise ValueError(f"{label} has a missing value{_place(index)}; drop or fill it")
        raise TypeError(
            f"{label} has {cells[index]!r:.60}{_place(index)}, which is not a number; "
            "convert it, or leave it out"
        )
    is_complex = any(issubclass(kind, (complex, np.complexfloating)) for kind in kinds)
    return cells.astype(complex if is_complex else float)


def as_rectangular(values: Any, label: str) -> Array:
    """``values`` as an array of any dtype."""
    try:
        return np.asarray(values)
    except ValueError:
        raise ValueError(f"{label} has rows of unequal length; make it rectangular") from None


def is_quantity(values: object) -> bool:
    """Whether ``values`` is one of pint's, which warn when NumPy takes their numbers."""
    return hasattr(type(values), "magnitude")


def as_floating(values: Any, label: str) -> Array:
    """``values`` as float64 or complex128, not copied if they are already."""
    array = as_numeric(values, label)
    return array.astype(complex if array.dtype.kind == "c" else float, copy=False)


def check_finite(values: Any, label: str) -> Array:
    """Do what `as_floating` does, and refuse NaN and infinity."""
    array = as_floating(values, label)
    if not np.isfinite(array).all():
        index = tuple(np.argwhere(~np.isfinite(array))[0])
        raise make_nonfinite_error(label, array[index], _place(index))
    return array


@cache
def get_resolution(dtype: np.dtype[Any]) -> float:
    """The relative spacing of a dtype's values, and 0 for integers, which are exact."""
    return float(np.finfo(dtype).eps) if dtype.kind in "fc" else 0.0


def are_whole(values: Array, resolution: Array) -> Array:
    """Which values are whole numbers that a dtype of this resolution holds exactly."""
    largest = 2 / np.maximum(resolution, np.finfo(float).tiny)
    return (values == np.rint(values)) & (np.abs(values) <= largest)


def make_nonfinite_error(label: str, value: Any, place: str) -> ValueError:
    """The error for a NaN or an infinity."""
    what = "a missing value (NaN)" if np.isnan(value) else "an infinite value"
    return ValueError(f"{label} has {what}{place}; drop or fill it")


def check_sequence(values: Any, label: str) -> Array:
    """A finite, non-empty vector of floats. A single column counts as one."""
    array = check_finite(values, label)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{label} has shape {array.shape}; give a sequence of one or more numbers")
    return array


def check_row_weights(values: Any, shape: tuple[int, ...]) -> Array:
    """The positive weights of new rows that stand in this shape, or in its last axes."""
    weights = check_finite(values, "weights")
    is_fitting = weights.shape == shape[len(shape) - weights.ndim :]
    if not is_fitting or weights.dtype != float or (weights <= 0).any():
        raise ValueError("weights must be positive: one number, or one for each row of X")
    return weights


def check_nonnegative(value: Any, label: str) -> float:
    """A finite real number that is at least 0."""
    if not isinstance(value, (float, Real)):  # the first is much quicker to tell
        raise TypeError(f"{label} must be a real number, not {value!r:.60}")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{label} must be finite and at least 0, not {value}")
    return float(value)


def check_positive(value: Any, label: str) -> float:
    """A finite real number above 0."""
    if check_nonnegative(value, label) == 0:
        raise ValueError(f"{label} must be above 0")
    return float(value)


def check_integer(value: Any, label: str, least: float = 1, most: float = math.inf) -> int:
    """An integer within bounds."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{label} must be a whole number, not {value!r:.60}")
    if not least <= int(value) <= most:
        bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{label} must be {bounds}, not {value}")
    return int(value)


def check_choice(value: Any, label: str, options: Sequence[str]) -> str:
    """One of some words."""
    if not isinstance(value, str) or value not in options:
        words = ", ".join(f'"{option}"' for option in options[:-1])
        raise ValueError(f'{label} must be {words} or "{options[-1]}", not {value!r:.60}')
    return value


def check_distinct(names: Iterable[Any], label: str) -> tuple[str, ...]:
    """Names as strings, none of them twice."""
    texts = tuple(map(str, names))
    if len(set(texts)) < len(texts):
        twice = Counter(texts).most_common(1)[0][0]
        raise ValueError(f"{label} has the column {twice!r} twice; rename or drop one")
    return texts


def find_columns(wanted: Any, names: Sequence[str], label: str) -> list[int]:
    """Where each of the ``wanted`` columns, given by name or by number, stands in ``names``."""
    if isinstance(wanted, slice):
        return list(range(len(names))[wanted])
    index = {name: position for position, name in enumerate(names)}
    found = []
    for column in [wanted] if isinstance(wanted, (str, Integral)) else wanted:
        if not isinstance(column, str):
            number = check_integer(
                column, f"a column number in {label}", -len(names), len(names) - 1
            )
            found.append(number % len(names))
        elif column in index:
            found.append(index[column])
        else:
            raise ValueError(f"{label} has no column {column!r}; {suggest_name(column, names)}")
    return found


def suggest_name(name: str, names: Sequence[str]) -> str:
    """A hint for someone who asked for ``name`` where there are only ``names``."""
    folded = {known.casefold(): known for known in names}
    close = difflib.get_close_matches(name.casefold(), folded, n=1, cutoff=0.7)
    return (
        f"did you mean {folded[close[0]]!r}?" if close else f"the columns are {format_names(names)}"
    )


def format_names(names: Sequence[str], most: int = 12) -> str:
    """Quoted names for a message, cut short if there are many."""
    shown = ", ".join(f"{name!r:.60}" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def _place(index: Any) -> str:
    if len(index) == 2:
        return f" at row {index[0]}, column {index[1]}"
    return f" at row {', '.join(map(str, index))}" if len(index) else ""
