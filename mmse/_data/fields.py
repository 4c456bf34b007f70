"""Match the dimensions of xarray's arrays by name, and put them in the order that a fit needs.

The rows are the last dimension of X that y has too. A dimension that only X has holds the features.
One that only y has holds the targets, if y has as many dimensions as X. All others make the stack.
"""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from .._numerics.arrays import Array
from .checks import check_distinct
from .coordinates import Coordinate, Grid
from .frames import Native, Table, is_data_array, recognise
from .layout import count_axes
from .pairing import check_dimensions, check_same_labels

# xarray's names for dimensions that were given none. They say nothing, so those go by position.
_DEFAULT_NAME = re.compile(r"dim_\d+")


def is_field(data: Native) -> bool:
    """Tell whether ``data`` is one of xarray's arrays, with dimensions that someone has named."""
    if type(data) is np.ndarray or not is_data_array(data):
        return False
    return not all(_DEFAULT_NAME.fullmatch(str(dim)) for dim in data.dims)


def is_along_coordinate(X: Native, y: Native) -> bool:
    """Tell whether X is a coordinate of the field y, as in ``fit(field.time, field)``."""
    return is_field(y) and y.ndim > 1 and is_data_array(X) and X.ndim == 1 and X.name in y.coords


def put_rows_first(X: Native, y: Native) -> tuple[Native, Native]:
    """Transpose the two arrays of one table, so that the dimension that they share comes first."""
    if not (is_field(X) and is_field(y)):
        return X, y
    shared = [dim for dim in X.dims if dim in y.dims]
    rows = shared[:1]
    return (X.transpose(*rows, ...), y.transpose(*rows, ...)) if shared else (X, y)


class Field(NamedTuple):
    """The role of each dimension in a stack whose y is a field."""

    y: Native
    stack: tuple[Hashable, ...]
    rows: Hashable
    features: Hashable | None  # None if X is one table for all members
    targets: Hashable | None

    def arrange(self, data: Native, label: str, last: Hashable | None = None) -> Array:
        """Return the values as (stack axes, rows), and then any ``last`` dimension.

        A dimension that the array lacks gets the length 1, so that it broadcasts.
        """
        check_dimensions(**{"y": self.y, label: data})
        order = (*self.stack, self.rows, *([] if last is None else [last]))
        if self.rows not in data.dims:
            data = data.expand_dims({self.rows: self.y.sizes[self.rows]})
        if unknown := [dim for dim in data.dims if dim not in order]:
            raise ValueError(
                f"{label} has the dimension {unknown[0]!r}, which neither X nor y has; "
                "rename it, or select along it"
            )
        lacking = [dim for dim in order if dim not in data.dims]
        return data.expand_dims(lacking).transpose(*order).data

    def make_grid(self, X: Native) -> Grid:
        """Collect the coordinates of X and y that lie on the stack's dimensions."""
        coordinates = {}
        for array in filter(is_data_array, (X, self.y)):
            for name, values in array.coords.items():
                # A MultiIndex only repeats its levels, which are coordinates of their own.
                is_multi_index = name in array.dims and array.get_index(name).nlevels > 1
                if set(values.dims) <= set(self.stack) and not is_multi_index:
                    coordinates[str(name)] = _read_coordinate(values)
        return Grid(tuple(map(str, self.stack)), coordinates)


def _read_coordinate(values: Native) -> Coordinate:
    attrs = {str(key): text for key, text in values.attrs.items() if isinstance(text, str)}
    return Coordinate(tuple(map(str, values.dims)), np.array(values), attrs)


def align_with_grid(data: Native, grid: Grid | None, label: str, axes: int) -> Native:
    """Transpose a field to the fits' dimensions, followed by ``axes`` dimensions of its own.

    Anything else goes by position, and is returned as it is.
    """
    if grid is None or not is_field(data):
        return data
    own = [dim for dim in data.dims if dim not in grid.dims]
    if len(own) != axes:
        raise ValueError(
            f"{label} has the dimensions {data.dims}; give it {axes} besides the fits' {grid.dims}"
        )
    for dim in grid.dims:
        is_labelled = dim in data.indexes and dim in grid.coordinates
        if is_labelled and not np.array_equal(data[dim], grid.coordinates[dim].values):
            raise ValueError(
                f"{label} and the fits are labelled differently along {dim!r}; align them"
            )
    lacking = [dim for dim in grid.dims if dim not in data.dims]
    return data.expand_dims(lacking).transpose(*grid.dims, *own)


def get_labels(data: Native, dim: Hashable | None, label: str) -> tuple[str, ...] | None:
    """Return the labels along a dimension as names of columns, if it has any."""
    return check_distinct(data.indexes[dim], label) if dim in data.indexes else None


def match_dimensions(X: Native, y: Native) -> Field | None:
    """Give each dimension its role. Return None if the axes have to go by position."""
    if not is_field(y):
        return None
    shared = [dim for dim in X.dims if dim in y.dims] if is_field(X) else []
    if not shared:
        if count_axes(X) <= 2:
            rows = _find_rows(X, y)
            return Field(y, tuple(dim for dim in y.dims if dim != rows), rows, None, None)
        if is_field(X):
            raise ValueError(
                f"X has the dimensions {X.dims} and y has {y.dims}; give those that they share "
                "the same names"
            )
        return None
    rows = shared[-1]
    only_x = [dim for dim in X.dims if dim not in shared]
    only_y = [dim for dim in y.dims if dim not in shared]
    is_unclear = not only_x or (len(only_x) > 1 and X.dims[-2] != rows)
    if X.ndim > 1 and is_unclear:
        raise ValueError(
            f"X has the dimensions {X.dims} and y has {y.dims}, which does not tell the rows from "
            "the features; transpose X to (..., rows, features), with a last dimension that y "
            'lacks, as X.transpose(..., "time").expand_dims("feature", -1) does'
        )
    features = only_x[-1] if only_x else None
    targets = only_y[0] if len(only_y) == 1 and y.ndim == X.ndim else None
    # The array with more dimensions sets their order, as it would in NumPy's broadcasting.
    dims = (
        (*X.dims, *y.dims) if X.ndim - 1 >= y.ndim - (targets is not None) else (*y.dims, *X.dims)
    )
    stack = tuple(dim for dim in dict.fromkeys(dims) if dim not in (rows, features, targets))
    return Field(y, stack, rows, features, targets)


def _find_rows(X: Native, y: Native) -> Hashable:
    """Find the dimension of y that the rows of one table run along, by name or else by length."""
    found = recognise(X, "X")
    first = found.column(0) if isinstance(found, Table) and found.names else X
    index = X if hasattr(X, "nlevels") else found.row_labels
    names = first.dims[:1] if is_data_array(first) else getattr(index, "names", ())
    length = len(first) if np.ndim(first) else 1
    candidates = [dim for dim in names if dim in y.dims]
    candidates = candidates or [dim for dim in y.dims if y.sizes[dim] == length]
    if len(candidates) != 1:
        raise ValueError(
            f"X has {length:,} rows, which does not tell one of y's dimensions {dict(y.sizes)}; "
            'name it, as with xarray.DataArray(X, dims="time")'
        )
    check_same_labels([("X", found.row_labels), ("y", y.indexes.get(candidates[0]))])
    return candidates[0]
