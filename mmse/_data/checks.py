"""Checks of small arguments: arrays of numbers, counts, and names of columns."""

from __future__ import annotations

import difflib
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cache
from itertools import chain
from numbers import Complex, Integral, Real
from typing import Any, TypeAlias

import numpy as np

from .._numerics.arrays import Array
from .._support.errors import RowError

# An object of a library that is never imported here, and whose types therefore cannot be named.
Native: TypeAlias = Any

# Whole numbers from here on have more bits than float64 holds.
LONG = 2**53
# No more than the last eleven of an int64's bits are dropped.
LAST_BITS = 0x7FF


def as_numeric(values: Native, label: str, allows_gaps: bool = False) -> Array:
    """Convert ``values`` to an array of numbers, unless it is one. Allowed gaps become NaN."""
    if type(values) is np.ndarray and values.dtype.kind in "biufc":
        return values
    if isinstance(values, (list, tuple)):
        values = _join_entries(values, label)
    mask = getattr(values, "mask", None)  # NumPy's or astropy's; pandas' is a method
    if isinstance(mask, (np.ndarray, np.bool_)) and mask.any():
        if allows_gaps:
            return np.where(mask, np.nan, as_numeric(np.asarray(values), label, allows_gaps))
        place = _format_place(np.argwhere(mask)[0])
        raise ValueError(f"{label} has a masked value{place}; drop or fill it")
    array = as_rectangular(values.magnitude if is_quantity(values) else values, label)
    if array.dtype.kind in "biufc":
        return array
    if array.dtype.kind in "mM":
        raise TypeError(f"{label} holds dates or durations; convert them to a number, such as days")
    if hasattr(values, "toarray"):
        raise TypeError(f"{label} is sparse; give its .toarray(), or for variances its .diagonal()")
    if isinstance(values, dict):
        raise TypeError(f"{label} is a dict; give its numbers as a list or a pandas Series")
    cells = np.asarray(values, dtype=object)
    kinds = set(map(type, cells.flat)) - ({type(None)} if allows_gaps else set())
    if wrong := {kind for kind in kinds if not issubclass(kind, (Complex, Decimal, np.bool_))}:
        index = next(index for index, cell in np.ndenumerate(cells) if type(cell) in wrong)
        if cells[index] is None:
            raise ValueError(f"{label} has a missing value{_format_place(index)}; drop or fill it")
        raise TypeError(
            f"{label} has {cells[index]!r:.60}{_format_place(index)}, which is not a number; "
            "convert it, or leave it out"
        )
    is_complex = any(issubclass(kind, (complex, np.complexfloating)) for kind in kinds)
    return cells.astype(complex if is_complex else float)


def _join_entries(lists: Sequence[object], label: str) -> object:
    """Join the entries of nested lists, without ignoring their masks and labels as NumPy would."""
    array = as_rectangular(lists, label)
    entries: Native = lists
    for depth in range(array.ndim - 1):
        entries = list(chain.from_iterable(entries)) if depth else entries
        kinds = set(map(type, entries))
        if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):
            masks = [np.ma.getmaskarray(entry) for entry in entries]
            return np.ma.array(array, mask=np.reshape(masks, array.shape))
        if not kinds <= {list, tuple, np.ndarray}:
            _check_same_columns(entries, label)
        if not kinds <= {list, tuple}:
            break
    return array if array.dtype.kind in "biufc" else lists


def _check_same_columns(entries: Iterable[Native], label: str) -> None:
    """Refuse a list of frames, or of their rows, that name their columns differently."""
    orders = {tuple(names) for names in map(_get_column_names, entries) if names is not None}
    if len(orders) > 1:
        first, second, *_ = sorted(map(format_names, orders))
        raise ValueError(
            f"{label} has entries labelled {first}, and others labelled {second}; "
            "give all the same labels in the same order"
        )


def _get_column_names(entry: Native) -> Sequence[str] | None:
    if getattr(entry, "ndim", None) == 1:  # a series with text for its index is a frame's row
        index = getattr(entry, "index", None)
        return index if getattr(index, "inferred_type", None) == "string" else None
    return getattr(entry, "column_names", getattr(entry, "columns", None))


def as_rectangular(values: object, label: str) -> Array:
    """Convert ``values`` to an array of any dtype. Refuse rows of unequal length."""
    try:
        return np.asarray(values)
    except ValueError:
        raise ValueError(f"{label} has rows of unequal length; make it rectangular") from None


def is_quantity(values: object) -> bool:
    """Tell whether ``values`` is one of pint's, which warn when NumPy takes their numbers."""
    return hasattr(type(values), "magnitude")


def as_floating(values: object, label: str) -> Array:
    """Convert ``values`` to float64 or complex128, without a copy if they are that already."""
    array = as_numeric(values, label)
    return array.astype(complex if array.dtype.kind == "c" else float, copy=False)


def check_finite(values: object, label: str) -> Array:
    """Do what `as_floating` does, and refuse NaN and infinity."""
    array = as_floating(values, label)
    if not np.isfinite(array).all():
        index = tuple(np.argwhere(~np.isfinite(array))[0])
        raise make_nonfinite_error(label, complex(array[index]), _format_place(index))
    return array


@cache
def get_resolution(dtype: np.dtype) -> float:
    """Return the relative spacing of a dtype's values, and 0 for integers, which are exact."""
    return float(np.finfo(dtype).eps) if dtype.kind in "fc" else 0.0


def are_whole(values: Array, resolution: Array) -> Array:
    """Mark the values that are whole numbers that a dtype of this resolution holds exactly."""
    largest = 2 / np.maximum(resolution, np.finfo(float).tiny)
    return (values == np.rint(values)) & (np.abs(values) <= largest)


def make_nonfinite_error(label: str, value: complex, place: str) -> ValueError:
    """Make the error for a NaN or an infinity."""
    return ValueError(f"{label} has {_describe_nonfinite(value)}{place}; drop or fill it")


def make_nonfinite_row_error(label: str, value: complex, row: int, column: str | None) -> RowError:
    """Return the error for a NaN or an infinity in one row of a table."""
    return RowError(_describe_nonfinite(value), row, "; drop or fill it", label, column)


def _describe_nonfinite(value: complex) -> str:
    return "a missing value (NaN)" if np.isnan(value) else "an infinite value"


def check_sequence(values: object, label: str) -> Array:
    """Return a finite, non-empty vector of floats. A single column counts as one."""
    array = check_finite(values, label)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{label} has shape {array.shape}; give a sequence of one or more numbers")
    return array


def check_row_weights(values: object, shape: tuple[int, ...]) -> Array:
    """Return the positive weights of new rows. They have the rows' shape, or its last axes."""
    weights = check_finite(values, "weights")
    is_fitting = weights.shape == shape[len(shape) - weights.ndim :]
    if not is_fitting or weights.dtype != float or (weights <= 0).any():
        raise ValueError("weights must be positive: one number, or one for each row of X")
    return weights


def check_nonnegative(value: object, label: str) -> float:
    """Return ``value`` as a float. Refuse anything but a finite real number of at least 0."""
    if not isinstance(value, (float, Real)):  # the first is much quicker to tell
        raise TypeError(f"{label} must be a real number, not {value!r:.60}")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{label} must be finite and at least 0, not {value}")
    return float(value)


def check_positive(value: object, label: str) -> float:
    """Return ``value`` as a float. Refuse anything but a finite real number above 0."""
    number = check_nonnegative(value, label)
    if number == 0:
        raise ValueError(f"{label} must be above 0")
    return number


def check_integer(value: object, label: str, least: float = 1, most: float = math.inf) -> int:
    """Return ``value`` as an int. Refuse anything but an integer from ``least`` to ``most``."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{label} must be a whole number, not {value!r:.60}")
    if not least <= int(value) <= most:
        bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{label} must be {bounds}, not {value}")
    return int(value)


def check_choice(value: object, label: str, options: Sequence[str]) -> str:
    """Return ``value``, and refuse it unless it is one of these words."""
    if not isinstance(value, str) or value not in options:
        words = ", ".join(f'"{option}"' for option in options[:-1])
        raise ValueError(f'{label} must be {words} or "{options[-1]}", not {value!r:.60}')
    return value


def check_distinct(names: Iterable[object], label: str) -> tuple[str, ...]:
    """Return the names as strings. Refuse a name that comes twice."""
    texts = tuple(map(str, names))
    if len(set(texts)) < len(texts):
        twice = Counter(texts).most_common(1)[0][0]
        raise ValueError(f"{label} has the column {twice!r} twice; rename or drop one")
    return texts


def find_columns(wanted: Native, names: Sequence[str], label: str) -> list[int]:
    """Find the position in ``names`` of each ``wanted`` column, given by name or by number."""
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
    """Write a hint for someone who asked for ``name`` where there are only ``names``."""
    folded = {known.casefold(): known for known in names}
    close = difflib.get_close_matches(name.casefold(), folded, n=1, cutoff=0.7)
    return (
        f"did you mean {folded[close[0]]!r}?" if close else f"the columns are {format_names(names)}"
    )


def format_names(names: Sequence[object], most: int = 12) -> str:
    """Quote names for a message, and cut the list short if it is long."""
    shown = ", ".join(f"{name!r:.60}" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def _format_place(index: Sequence[int] | Array) -> str:
    if len(index) == 2:
        return f" at row {index[0]}, column {index[1]}"
    return f" at row {', '.join(map(str, index))}" if len(index) else ""
