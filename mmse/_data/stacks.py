"""Read a stack of tables: arrays with leading axes, lists of frames, or xarray's fields."""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from .._numerics.arrays import Array
from .arguments import look_up_column
from .checks import Native, find_columns
from .columns import Columns, as_columns
from .coordinates import Grid
from .fields import Field, align_with_grid, get_labels, is_field, match_dimensions
from .frames import Table, as_table, is_sparse, recognise
from .groups import RowLabels, encode_labels
from .layout import (
    StackLayout,
    broadcast_stack_shapes,
    count_axes,
    find_common_shape,
    flatten_stack,
)
from .members import MemberBatch, Stack
from .nested import (
    NO_INDEX,
    ReadEntry,
    StackedArgument,
    map_frames,
    read_label_array,
    read_nested,
    read_numbers,
)
from .options import Options
from .pairing import check_axes, check_same_labels
from .parts import MISSING
from .samples import Samples, check_weight_type, check_weights, drop_gaps, make_no_rows_error
from .schema import encode_columns
from .terms.encoding import Encoding
from .time_order import check_time_order

# What messages call each way of clustering.
_WAYS = ("cluster", "the second cluster")


class _Side(NamedTuple):
    """The features or the targets of a stack. ``first`` describes the columns of every member."""

    first: Columns
    parts: list[Array]  # each (..., rows, columns)
    indexes: Array
    gaps: Array | None = None  # the incomplete rows, where the parts have no NaN to show them

    @property
    def shape(self) -> tuple[int, ...]:
        """The stack axes, and then the rows."""
        return self.parts[0].shape[:-1]

    def find_gaps(self) -> Array:
        """Return a mask of the rows that lack a value, of shape (..., rows)."""
        return np.any(np.isnan(self.parts[0]), axis=-1) if self.gaps is None else self.gaps


def read_stack(X: Native, y: Native, weights: Native, cluster: Native, options: Options) -> Stack:
    """Read and pair the arguments of a stack, whose leading axes broadcast."""
    if isinstance(X, str):
        raise TypeError("a formula takes one frame, not a stack; join the frames, and use by=")
    if is_sparse(X):
        raise TypeError("a stack takes no sparse X; use X.toarray(), or several targets")
    field = match_dimensions(X, y)
    if field is None:
        check_axes(X=X, y=y, weights=weights, cluster=cluster)
    features, weights, ways = _resolve_names(X, y, weights, cluster)
    read = partial(read_numbers, drops=options.missing == "drop")

    x = _read_features(features, field, read, options)
    targets = _read_targets(y, field, read, x)
    by_row = {
        label: _read_by_row(way, label, field, read_label_array) for label, way in ways.items()
    }
    if weights is not None:
        by_row["weights"] = _read_by_row(weights, "weights", field, read)

    layout = _pair_arguments(x, targets, by_row, options)
    if field is not None:
        layout = layout._replace(grid=field.make_grid(X))
    return _assemble(layout, x, targets, by_row, options)


def read_new_stack(
    X: Native, names: tuple[str, ...] | None, grid: Grid | None, drops: bool
) -> Array:
    """Read a stack of new rows as (..., rows, features), by the fits' ``names`` and ``grid``."""
    read = partial(read_numbers, drops=drops)
    if is_field(X):
        X = align_with_grid(X, grid, "X", 2)
        values, own = read(recognise(X, "X"), "X"), get_labels(X, X.dims[-1], "X")
    else:
        values, own, _ = read_nested(X, "X", read)
    return values[..., find_columns(names, own, "X")] if names and own else values


def _resolve_names(
    X: Native, y: Native, weights: Native, cluster: Native
) -> tuple[Native, Native, dict[str, Native]]:
    """Look up what ``weights`` and ``cluster`` name, and take those columns out of X.

    Return X, the weights, and each way of clustering under the label that messages give it.
    """
    is_listed = isinstance(cluster, (list, tuple)) and count_axes(cluster) == 1
    if is_listed and len(cluster) <= 2 and all(isinstance(name, str) for name in cluster):
        ways = list(cluster)
    elif (
        not is_field(cluster) and (table := as_table(cluster, "cluster")) and len(table.names) <= 2
    ):
        ways = [table.column(j) for j in range(len(table.names))]
    else:
        ways = [] if cluster is None else [cluster]

    def look_up(given: Native, label: str) -> Native:
        if not isinstance(given, str):
            return given
        if is_field(y) and given in y.coords:
            return y.coords[given]
        return map_frames(X, lambda frame: look_up_column(given, label, [frame]))

    named = [given for given in (weights, *ways) if isinstance(given, str)]
    found = {label: look_up(way, "cluster") for label, way in zip(_WAYS, ways, strict=False)}
    weights = look_up(weights, "weights")
    if named and not is_field(X):
        X = map_frames(X, lambda frame: frame.drop(named) if isinstance(frame, Table) else frame)
    return X, weights, found


def _read_field(
    data: Native, label: str, field: Field, read: ReadEntry, last: Native
) -> StackedArgument:
    """Read one of xarray's arrays, with the dimension ``last``, if any, after the rows."""
    values = read(recognise(field.arrange(data, label, last), label), label)
    return StackedArgument(
        values, get_labels(data, last, label), _hold(data.indexes.get(field.rows))
    )


def _hold(index: object) -> Array:
    """Put one index in an array without axes."""
    return np.fromiter([index], object).reshape(())


def _read_features(X: Native, field: Field | None, read: ReadEntry, options: Options) -> _Side:
    if field is not None and field.features is not None:
        return _make_side(_read_field(X, "X", field, read, field.features), "X", False)
    if count_axes(X) > 2:
        return _make_side(read_nested(X, "X", read), "X", False)
    # One table for all members, which may have dates and categories like any other.
    drops = options.missing == "drop"
    x = as_columns(recognise(X, "X"), "X", allows_gaps=drops, is_raw=True)
    gaps = x.find_gaps() if drops else None
    if x.is_raw:
        encoding = replace(Encoding.from_names(x.names or ("x0",)), has_constant=options.intercept)
        x = encode_columns(x, encoding, None if gaps is None else ~gaps)
    parts = [part[:] for part in x.parts]
    return _Side(x.replace_parts([*parts]), parts, _hold(x.index), gaps)


def _read_targets(y: Native, field: Field | None, read: ReadEntry, x: _Side) -> _Side:
    if field is not None:
        stacked = _read_field(y, "y", field, read, field.targets)
        return _make_side(stacked, "y", field.targets is None)
    stacked = read_nested(y, "y", read)
    return _make_side(stacked, "y", not _has_target_axis(x.shape, stacked.values.shape))


def _has_target_axis(x: tuple[int, ...], y: tuple[int, ...]) -> bool:
    """Tell whether y is (..., rows, targets) and not (..., rows), given X's shape to its rows.

    If both readings fit, y has targets if it has as many axes as X.
    """
    if y[-2:-1] != x[-1:] or y[-1] != x[-1]:
        return y[-2:-1] == x[-1:]
    with_targets, without = (find_common_shape(x, rows) is not None for rows in (y[:-1], y))
    return len(y) == len(x) + 1 if with_targets == without else with_targets


def _make_side(stacked: StackedArgument, label: str, is_flat: bool) -> _Side:
    values, names, indexes = _put_rows_last(stacked) if is_flat else stacked
    values = np.atleast_1d(values)[..., None] if is_flat else values
    if not values.shape[-1]:
        raise ValueError(f"{label} has no columns; give at least one")
    no_rows = np.empty((0, values.shape[-1]), values.dtype)
    return _Side(Columns([no_rows], label, names, is_flat), [values], indexes)


def _put_rows_last(stacked: StackedArgument) -> StackedArgument:
    """Take the last axis for the rows. A frame then has members, not rows, along its index."""
    return StackedArgument(stacked.values, None, NO_INDEX) if stacked.names else stacked


def _read_by_row(data: Native, label: str, field: Field | None, read: ReadEntry) -> StackedArgument:
    """Read the weights or the clusters, of shape (..., rows)."""
    if field is not None and is_field(data):
        return _read_field(data, label, field, read, None)
    if field is not None and count_axes(data) > 1 and field.y.dims[-1] != field.rows:
        raise ValueError(
            f"{label} has several axes without names, and y's go by name; give it as a DataArray"
        )
    return _put_rows_last(read_nested(data, label, read))


def _pair_arguments(
    x: _Side, y: _Side, by_row: dict[str, StackedArgument], options: Options
) -> StackLayout:
    """Check that all arguments have the same rows, and return the stack that they broadcast to."""
    shapes = {"X": x.shape, "y": y.shape} | {k: each.values.shape for k, each in by_row.items()}
    rows = x.shape[-1]
    for label, shape in shapes.items():
        if shape[-1:] != (rows,):
            raise ValueError(
                f"X has {rows:,} rows in each member but {label} has shape {shape}; "
                "give one row for each sample"
            )
    if not rows:
        raise make_no_rows_error(0)
    layout = StackLayout(broadcast_stack_shapes({k: shape[:-1] for k, shape in shapes.items()}))
    indexes = {"X": x.indexes, "y": y.indexes} | {k: each.indexes for k, each in by_row.items()}
    for member in np.broadcast(*indexes.values()):
        index = check_same_labels(zip(indexes, member, strict=True))
        if options.cov_type == "HAC":
            check_time_order(index)
    return layout


def _assemble(
    layout: StackLayout, x: _Side, y: _Side, by_row: dict[str, StackedArgument], options: Options
) -> Stack:
    """Give every argument one axis of members, check the weights, and drop the rows with gaps."""
    shape = layout.shape
    weights = flatten_stack(by_row["weights"].values, shape, 1) if "weights" in by_row else None
    _check_stacked_weights(weights, layout, options)
    clusters = tuple(_encode_clusters(by_row[way].values, shape) for way in _WAYS if way in by_row)
    unlabelled = [way.codes == MISSING for way in clusters]
    gaps = np.zeros(0, int)
    if options.missing == "drop":
        incomplete = [flatten_stack(side.find_gaps(), shape, 1) for side in (x, y)]
        weights, gaps = drop_gaps(weights, reduce(or_, incomplete + unlabelled))
    for is_lacking in unlabelled:
        if (is_lacking if weights is None else is_lacking & (weights > 0)).any():
            raise ValueError("cluster has a missing value; drop or fill it")

    x_parts, y_parts = ([flatten_stack(part, shape, 2) for part in side.parts] for side in (x, y))
    first = Samples(
        x.first.replace_parts([part[0] for part in x_parts]),
        y.first.replace_parts([part[0] for part in y_parts]),
        None if weights is None else weights[0],
        rows_present=x.shape[-1],
        heaviest=1.0,
        weight_type=options.weight_type,
    )
    whole = MemberBatch(x_parts + y_parts, weights)
    return Stack(layout._replace(dropped=len(gaps)), first, whole, clusters, gaps)


def _encode_clusters(labels: Array, shape: tuple[int, ...]) -> RowLabels:
    codes, distinct = encode_labels(labels.ravel(), "cluster")
    return RowLabels(flatten_stack(codes.reshape(labels.shape), shape, 1), distinct)


def _check_stacked_weights(weights: Array | None, layout: StackLayout, options: Options) -> None:
    """Put the members with the most doubtful weights to the checks of one table."""
    if weights is None:
        check_weight_type(None, options.weight_type)
        return
    if options.missing == "drop":
        weights = np.where(np.isnan(weights), 0, weights)
    suspects = [weights.argmin(), weights.argmax()]
    if options.weight_type == "frequency" and weights.dtype.kind == "f":
        suspects.append((weights > np.floor(weights)).argmax())
    for member in np.array(suspects) // weights.shape[1]:
        with layout.name_errors(member):
            check_weights(weights[member])
            check_weight_type(weights[member], options.weight_type)
