"""Many fits' results as an xarray Dataset, on the coordinates of the field that was fitted."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import numpy as np

from .._data.coordinates import Coordinate, Grid
from .._data.layout import StackLayout
from .._data.schema import Schema
from .._model.saving.labels import decode_label_array, encode_label_array
from .._model.saving.storage import Record, decode_array, encode_array
from .._numerics.arrays import Array

if TYPE_CHECKING:
    import xarray

# The statistics in a Dataset, by the axes that follow the stack's. Any axis of targets comes last.
_BY_FEATURE = ("coef", "stderr", "pvalues")
_BY_TARGET = ("intercept", "intercept_stderr", "mse", "r2")
_BY_MEMBER = ("rank", "count")
STATISTICS = _BY_FEATURE + _BY_TARGET + _BY_MEMBER


def make_dataset(
    statistics: Mapping[str, Array | None], layout: StackLayout, schema: Schema
) -> xarray.Dataset:
    """Label each statistic with the stack's dimensions, the features and any targets."""
    import xarray

    dims, coordinates = layout.grid or _make_plain_grid(layout)
    taken = {*dims, *coordinates}
    feature, target = _make_unique("feature", taken), _make_unique("target", taken)
    labels: dict[str, object] = {name: tuple(each) for name, each in coordinates.items()}
    labels[feature] = list(schema.x.list_names("x"))
    if not schema.flat:
        labels[target] = list(schema.y.list_names("y"))
    variables = {}
    for name, values in statistics.items():
        if values is not None:
            own = [feature] * (name in _BY_FEATURE)
            own += [target] * (name not in _BY_MEMBER and not schema.flat)
            variables[_make_unique(name, taken)] = ((*dims, *own), np.array(values))
    return xarray.Dataset(variables, labels)


def _make_unique(name: str, taken: Collection[str]) -> str:
    """Add underscores to a name of ours until it differs from all of the field's."""
    return _make_unique(name + "_", taken) if name in taken else name


def _make_plain_grid(layout: StackLayout) -> Grid:
    """Label groups and windows by their own labels, and give other stacks xarray's default dims."""
    if len(layout.shape) == 1 and layout.groups is not None:
        dim = layout.by[0] if len(layout.by) == 1 else "group"
        columns = {dim: layout.groups}
        if len(layout.by) > 1:
            parts = zip(*layout.groups, strict=True)
            columns = dict(zip(layout.by, map(np.array, parts), strict=False))
    elif len(layout.shape) == 1 and layout.index is not None:
        index = layout.index
        names = [str(name or f"level_{i}") for i, name in enumerate(index.names)]
        dim = str(index.name or "row")
        names = [dim] if index.nlevels == 1 else names
        columns = {name: index.get_level_values(i).to_numpy() for i, name in enumerate(names)}
    else:
        return Grid(tuple(f"dim_{axis}" for axis in range(len(layout.shape))), {})
    return Grid((dim,), {name: Coordinate((dim,), each, {}) for name, each in columns.items()})


def encode_grid(grid: Grid) -> Record:
    """Return the record of a field's dimensions and coordinates."""
    coordinates = {
        name: {"dims": dims, "shape": values.shape, "attrs": attrs, **_encode_values(values)}
        for name, (dims, values, attrs) in grid.coordinates.items()
    }
    return {"dims": grid.dims, "coordinates": coordinates}


def decode_grid(record: Record) -> Grid:
    """Return the grid that `encode_grid` was given."""
    coordinates = {
        name: Coordinate(
            tuple(own["dims"]), _decode_values(own).reshape(own["shape"]), own["attrs"]
        )
        for name, own in record["coordinates"].items()
    }
    return Grid(tuple(record["dims"]), coordinates)


def _encode_values(values: Array) -> Record:
    if values.dtype.kind in "fc":
        return {"dtype": values.dtype.str, "numbers": encode_array(values)}
    return encode_label_array(values)


def _decode_values(record: Record) -> Array:
    if "numbers" in record:
        return np.asarray(decode_array(record["numbers"]), record["dtype"])
    return decode_label_array(record)
