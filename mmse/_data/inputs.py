"""The data arguments of a fit, and how they become one table or many members."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._numerics.arrays import Array
from .arguments import ArgumentColumn, get_names, resolve_columns
from .frames import Data, Table, as_table
from .groups import MISSING, RowLabels, encode_labels, group_rows
from .layout import has_stack_axes
from .members import Members, Runs, Stack
from .options import Options
from .samples import Samples, check_label_count, check_labelled, read_samples
from .schema import Schema
from .series import read_times


class Inputs(NamedTuple):
    """The data of a fit, as the user gave them. After a formula in ``X``, ``y`` is its frame."""

    X: Any
    y: Any
    weights: Any = None
    by: Any = None
    cluster: Any = None
    on: Any = None  # the times of the rows, for windows

    @property
    def is_stack(self) -> bool:
        """Whether X or y has more axes than one table does."""
        return has_stack_axes(self.X, self.y)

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
        return Runs.of_groups(read_table(inputs, options))
    if inputs.by is not None:
        raise ValueError("by cannot go with stack axes; give one table, or leave by out")
    X, y, weights, _, cluster, _ = inputs
    return Stack(X, y, weights, cluster, options.missing, options.weight_type)


def read_table(inputs: Inputs, options: Options, schema: Schema | None = None) -> Samples:
    """Read one table, with any groups and clusters. A fit's ``schema`` gives its own coding."""
    has_formula = isinstance(inputs.X, str)
    X = as_table(inputs.X, "X") or inputs.X
    y = as_table(inputs.y, "the frame" if has_formula else "y") or inputs.y
    given = {
        label: resolve_columns(argument, label, [X, y])
        for label, argument in zip(Inputs._fields[2:], inputs[2:], strict=True)
        if argument is not None and (label != "weights" or isinstance(argument, str))
    }
    reserved = tuple(c.name for columns in given.values() for c in columns if c.is_from_data)
    if reserved and not has_formula:
        X, y = (side.drop(reserved) if isinstance(side, Table) else side for side in (X, y))
    weights = given["weights"][0].values if "weights" in given else inputs.weights

    lacking: dict[str, Array] = {}
    groups = None
    if "by" in given:
        values = [column.values for column in given["by"]]
        groups = group_rows(values[0] if len(values) == 1 else dict(enumerate(values)), "by")
        groups = groups._replace(names=get_names(given["by"]))
        lacking["by"] = groups.find_unlabelled()
    clusters = _read_clusters(given.get("cluster", []))
    for way in clusters:
        check_label_count(way.codes, len(clusters[0].codes))
        lacking["cluster"] = lacking.get("cluster", False) | (way.codes == MISSING)
    gaps = None
    for each in lacking.values():
        check_label_count(each, len(each if gaps is None else gaps))
        gaps = each if gaps is None else gaps | each
    data = read_samples(
        X,
        y,
        weights,
        missing=options.missing,
        weight_type=options.weight_type,
        has_constant=options.intercept,
        schema=schema,
        gaps=gaps,
        reserved=reserved,
    )
    if not given:
        return data
    if groups is not None:
        data.schema.refuse_learning("by groups")
    times = None
    if "on" in given:
        if len(given["on"]) != 1:
            raise ValueError("on has several columns; give one column of times")
        times = read_times(given["on"][0].values, "on")
        lacking["on"] = np.zeros(len(times), bool)
    for label, is_lacking in lacking.items():
        for column in given[label]:
            check_labelled(data, column.values, is_lacking, label)
    return data._replace(groups=groups, clusters=clusters, times=times)


def _read_clusters(columns: list[ArgumentColumn]) -> tuple[RowLabels, ...]:
    if len(columns) > 2:
        raise ValueError(
            f"cluster has {len(columns):,} columns; errors are clustered one way or two, "
            "so give one or two"
        )
    return tuple(RowLabels(*encode_labels(c.values, "cluster"), get_names([c])) for c in columns)
