"""The data arguments of a fit, and how they become one table or many members.

`read_table` is the one way in for rows. It recognises each argument once, looks up the columns that
are given by name, pairs the rows, drops those with gaps, and encodes the rest.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from .._numerics.arrays import Array
from .arguments import get_names, look_up_column, resolve_columns
from .checks import find_columns
from .columns import Columns, as_columns
from .fields import is_along_coordinate, put_rows_first
from .frames import Data, Native, Recognised, Table, Values, recognise
from .groups import Groups, RowLabels, encode_labels, group_rows
from .identifiers import list_identifiers
from .layout import has_stack_axes
from .members import Members, Runs
from .options import Options
from .pairing import check_same_labels
from .parts import MISSING
from .samples import (
    Samples,
    attach_weights,
    check_weight_type,
    drop_gaps,
    make_no_rows_error,
    pair_rows,
)
from .schema import Schema, encode_columns, get_named_parts, make_no_columns
from .series import read_times
from .stacks import read_stack
from .terms.encoding import Encoding
from .terms.formula import parse_formula, split_effects
from .terms.rounding import estimate_rounding
from .time_order import check_time_order


class Inputs(NamedTuple):
    """The data of a fit, as the user gave them. After a formula in ``X``, ``y`` is its frame."""

    X: Native
    y: Native
    weights: Native = None
    by: Native = None
    cluster: Native = None
    on: Native = None  # the times of the rows, for windows

    @property
    def is_stack(self) -> bool:
        """Whether X or y has more axes than one table does, or y is a field along X."""
        return has_stack_axes(self.X, self.y) or is_along_coordinate(self.X, self.y)

    @property
    def is_many(self) -> bool:
        """Whether they ask for many fits: those of a stack, or of groups."""
        return self.by is not None or self.is_stack


def make_inputs(
    X: Data,
    y: Data | None = None,
    data: Data | None = None,
    *,
    weights: Data | None = None,
    by: Data | None = None,
    cluster: Data | None = None,
    on: Data | None = None,
) -> Inputs:
    """Gather the data arguments of a call. A formula's frame may come as ``y`` or as ``data``."""
    if not isinstance(X, str):
        if data is not None:
            raise TypeError('data goes with a formula such as "y ~ x"; give one, or leave data out')
        if y is None:
            raise TypeError('y is missing; give X and y, or a formula such as "y ~ x" and a frame')
    elif y is None and data is None:
        raise TypeError("a formula needs a frame or a dict; give it as data=")
    elif y is not None and data is not None:
        raise TypeError(
            "a formula takes one frame, and there are two arguments for it; "
            "beside data=, give the other arguments by keyword"
        )
    return Inputs(X, data if y is None else y, weights, by, cluster, on)


def read_members(inputs: Inputs, options: Options) -> Members:
    """Read a stack, or a table with a member for each group."""
    if not inputs.is_stack:
        return Runs.from_groups(read_table(inputs, options))
    if inputs.by is not None:
        raise ValueError("by cannot go with stack axes; give one table, or leave by out")
    return read_stack(inputs.X, inputs.y, inputs.weights, inputs.cluster, options)


def read_table(
    inputs: Inputs,
    options: Options,
    schema: Schema | None = None,
    left_out: Collection[str] | None = None,
) -> Samples:
    """Read one table, with its weights and labels. NaN and infinity are left for the pass to find.

    A fit's ``schema`` gives its own coding. ``left_out`` names the columns that a formula's dot
    leaves out as identifiers: a source of chunks decides that once, for all of them.
    """
    drops = options.missing == "drop"
    X, y = put_rows_first(inputs.X, inputs.y)
    if isinstance(X, str):
        frame = _recognise_frame(y)
        arguments = _resolve_arguments(inputs, [frame], _get_effects(X, options))
        sides = _read_formula(X, frame, arguments.named, schema, left_out, drops)
    else:
        features, targets = recognise(X, "X"), recognise(y, "y")
        arguments = _resolve_arguments(inputs, [features, targets], ())
        sides = _read_sides(features, targets, arguments.named, schema, drops)

    weights = pair_rows(sides.x, sides.y, arguments.weights, drops)
    check_weight_type(weights, options.weight_type)
    labels = _read_labels(arguments, sides) if arguments.columns else _NO_LABELS
    if options.cov_type == "HAC":
        check_time_order(sides.x.index if sides.y.index is None else sides.y.index, labels.groups)

    data = _weigh_rows(sides, weights, labels.unlabelled, options)
    if sides.features:
        data = _encode(data, sides.features, sides.targets, options.intercept)
    if labels is _NO_LABELS:
        return data
    if labels.groups:
        data.schema.refuse_learning("by groups")
    return data._replace(
        groups=labels.groups, clusters=labels.clusters, times=labels.times, effects=labels.effects
    )


class _Arguments(NamedTuple):
    """The arguments besides X and y, with each name replaced by its column."""

    weights: Recognised | None
    columns: dict[str, list[Values]]  # under "by", "cluster", "on" and "an absorbed effect"
    named: list[str]  # the columns that were given by name, and so are no features


class _Sides(NamedTuple):
    """The columns of X and y as they came, and any encodings that are yet to be applied."""

    x: Columns
    y: Columns
    features: Encoding | None
    targets: Encoding | None


class _SampleLabels(NamedTuple):
    """The labels of the rows. ``unlabelled`` masks the rows that lack one, for each argument."""

    unlabelled: dict[str, Array]
    groups: Groups | None = None
    clusters: tuple[RowLabels, ...] = ()
    times: Array | None = None
    effects: tuple[RowLabels, ...] = ()


_NO_LABELS = _SampleLabels({})
_EFFECT = "an absorbed effect"


def _recognise_frame(data: object) -> Table:
    frame = recognise(data, "the frame")
    if not isinstance(frame, Table):
        raise TypeError(f"a formula needs a frame or a dict after it, not {type(data).__name__}")
    return frame


def _get_effects(formula: str, options: Options) -> tuple[str, ...]:
    """Return the names of a formula's absorbed effects, if the caller is ready to absorb them."""
    _, effects = split_effects(formula)
    if effects and not options.effects:
        raise ValueError(
            "absorbed effects need all the rows of one fit; use mmse.fit, "
            f"or add them as terms, as in C({effects[0]})"
        )
    return effects


def _resolve_arguments(
    inputs: Inputs, data: Sequence[Recognised], effects: Sequence[str]
) -> _Arguments:
    weights: Recognised | None = None
    columns, named = {}, []
    if isinstance(inputs.weights, str):
        weights = look_up_column(inputs.weights, "weights", data)
        named.append(inputs.weights)
    elif inputs.weights is not None:
        weights = recognise(inputs.weights, "weights")
    for label, given in ("by", inputs.by), ("cluster", inputs.cluster), ("on", inputs.on):
        if given is not None:
            columns[label], names = resolve_columns(given, label, data)
            named += names
    if effects:
        columns[_EFFECT] = [look_up_column(name, _EFFECT, data) for name in effects]
    return _Arguments(weights, columns, named)


def _read_formula(
    text: str,
    frame: Table,
    named: list[str],
    schema: Schema | None,
    left_out: Collection[str] | None,
    drops: bool,
) -> _Sides:
    """Read the columns of the frame that a formula needs."""
    features, targets = (schema.x.encoding, schema.y.encoding) if schema else (None, None)
    if not (features and targets):
        if left_out is None:
            left_out = list_identifiers(frame) if "." in text else ()
        formula = parse_formula(text, frame.names, [*named, *left_out])
        # A misspelt name after a minus would leave its column in the model.
        find_columns(formula.removed, frame.names, "the frame")
        features, targets = formula.features, formula.targets
    y = as_columns(frame, "the frame", targets.inputs, allows_gaps=drops, is_raw=True)
    if features.inputs:
        x = as_columns(frame, "the frame", features.inputs, allows_gaps=drops, is_raw=True)
    else:
        x = make_no_columns(y.rows, "the frame", y.index)
    return _Sides(x, y, features, targets)


def _read_sides(
    X: Recognised, y: Recognised, named: list[str], schema: Schema | None, drops: bool
) -> _Sides:
    """Read all columns of X and y, but those that another argument has named."""
    if named:
        X, y = (side.drop(named) if isinstance(side, Table) else side for side in (X, y))
    x = as_columns(X, "X", allows_gaps=drops, is_raw=True)
    features, targets = (schema.x.encoding, schema.y.encoding) if schema else (None, None)
    if not features and x.is_raw:
        features = Encoding.from_names(x.names or ("x0",))
    return _Sides(x, as_columns(y, "y", allows_gaps=drops), features, targets)


def _read_labels(arguments: _Arguments, sides: _Sides) -> _SampleLabels:
    """Read the groups, clusters, times and effects, and check that they are of the same rows."""
    columns = arguments.columns
    indexes = [("X", sides.x.index), ("y", sides.y.index)]
    indexes.append(("weights", arguments.weights and arguments.weights.row_labels))
    indexes += [(label, each.row_labels) for label in columns for each in columns[label]]
    check_same_labels(indexes)

    unlabelled = {}
    groups = times = None
    if "by" in columns:
        groups = _read_groups(columns["by"])
        _check_length(groups.edges[-1], sides.x.rows, "by")
        unlabelled["by"] = groups.find_unlabelled()
    if "on" in columns:
        if len(columns["on"]) != 1:
            raise ValueError("on has several columns; give one column of times")
        times = read_times(columns["on"][0].data, "on")
        _check_length(len(times), sides.x.rows, "on")
    if "cluster" in columns and len(columns["cluster"]) not in (1, 2):
        raise ValueError(
            f"cluster has {len(columns['cluster']):,} columns; errors are clustered one way or "
            "two, so give one or two"
        )
    clusters, effects = (
        tuple(_encode_column(each, label, sides.x.rows) for each in columns.get(label, ()))
        for label in ("cluster", _EFFECT)
    )
    for label, ways in ("cluster", clusters), (_EFFECT, effects):
        if ways:
            unlabelled[label] = reduce(or_, (way.codes == MISSING for way in ways))
    return _SampleLabels(unlabelled, groups, clusters, times, effects)


def _read_groups(columns: list[Values]) -> Groups:
    labels = {j: column.data for j, column in enumerate(columns)}
    groups = group_rows(labels[0] if len(labels) == 1 else labels, "by")
    return groups._replace(names=get_names(columns))


def _encode_column(column: Values, label: str, rows: int) -> RowLabels:
    codes, labels = encode_labels(column.data, label)
    _check_length(len(codes), rows, label)
    return RowLabels(codes, labels, get_names([column]))


def _check_length(length: int, rows: int, label: str) -> None:
    if length != rows:
        raise ValueError(f"{label} has {length:,} labels; give one for each of {rows:,} rows")


def _weigh_rows(
    sides: _Sides, weights: Array | None, unlabelled: dict[str, Array], options: Options
) -> Samples:
    """Attach the weights. A row that lacks a value or a label gets weight zero, or is refused."""
    x, y = sides.x, sides.y
    if options.missing == "drop":
        is_gap = reduce(or_, unlabelled.values(), x.find_gaps() | y.find_gaps())
        weights, gaps = drop_gaps(weights, is_gap)
        data = attach_weights(x, y, weights, len(gaps), options.weight_type)
        data = data._replace(gaps=gaps) if len(gaps) else data
    else:
        data = attach_weights(x, y, weights, 0, options.weight_type)
        for label, is_lacking in unlabelled.items():
            rows = np.flatnonzero(is_lacking if weights is None else is_lacking & (weights > 0))
            if len(rows):
                raise ValueError(f"{label} has a missing value at row {rows[0]}; drop or fill it")
    if not data.rows_present:
        raise make_no_rows_error(data.dropped)
    return data


def _encode(
    data: Samples, features: Encoding, targets: Encoding | None, intercept: bool
) -> Samples:
    """Replace the frame's own columns by the model's: dummies, products and expressions."""
    if not intercept:
        features = replace(features, has_constant=False)
    present = None if data.rows_present == data.x.rows else np.asarray(data.weights) > 0
    frequencies = data.weights if data.weight_type == "frequency" else None
    x = encode_columns(data.x, features, present, frequencies)
    if x.encoding:
        x.inherited = estimate_rounding(x.encoding, get_named_parts(data.x, features), present)
    if not targets:
        return data._replace(x=x)
    y = encode_columns(data.y, targets, present, frequencies)
    for variable in y.encoding.variables if y.encoding else ():
        if variable.is_category:
            raise TypeError(f"the target {variable.name!r} is a category; it must be a number")
    y.flat = y.width == 1
    return data._replace(x=x, y=y)
