"""The data arguments of a fit, and how they become one table or many members."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .groups import MISSING, RowLabels, encode_labels, group_rows
from .layout import has_stack_axes
from .members import Members, Runs, Stack, labels_in
from .options import Options
from .samples import Samples, check_label_count, check_labelled, column_of, read_samples
from .schema import Schema


class Inputs(NamedTuple):
    """The data of a fit, as the user gave them. After a formula in ``X``, ``y`` is its frame."""

    X: Any
    y: Any
    weights: Any = None
    by: Any = None
    cluster: Any = None

    @property
    def is_stack(self) -> bool:
        """Whether X or y has more axes than one table does."""
        return has_stack_axes(self.X, self.y)

    @property
    def is_many(self) -> bool:
        """Whether they ask for many fits: those of a stack, or of groups."""
        return self.by is not None or self.is_stack


def read_members(inputs: Inputs, options: Options) -> Members:
    """Read a stack, or a table with a member for each group."""
    if not inputs.is_stack:
        return Runs.of_groups(read_table(inputs, options))
    if inputs.by is not None:
        raise ValueError("by cannot go with stack axes; give one table, or leave by out")
    X, y, weights, _, cluster = inputs
    return Stack(X, y, weights, cluster, options.missing, options.weight_type)


def read_table(inputs: Inputs, options: Options, schema: Schema | None = None) -> Samples:
    """Read one table, with any groups and clusters. A fit's ``schema`` gives its own coding."""
    X, y, weights, by, cluster = inputs
    read = partial(
        read_samples,
        missing=options.missing,
        weight_type=options.weight_type,
        has_constant=options.intercept,
        schema=schema,
    )
    if by is None and cluster is None:
        return read(X, y, weights)
    reserved = (*(by if isinstance(by, list) else [by]), cluster) if isinstance(X, str) else ()
    labelled, groups = [], None
    clusters: tuple[RowLabels, ...] = ()
    if by is not None:
        labels, rest = labels_in(y if isinstance(X, str) else X, by)
        X = X if isinstance(X, str) else rest
        groups = group_rows(labels, "by")
        lacking = np.zeros(groups.edges[-1], bool)
        first = groups.edges[0]
        lacking[slice(first) if groups.order is None else groups.order[:first]] = True
        labelled.append((labels, lacking, "by"))
    if cluster is not None:
        given = column_of(y, cluster, "cluster") if isinstance(X, str) else cluster
        if getattr(given, "shape", ())[1:] not in ((), (1,)):
            raise ValueError(
                "cluster has several columns; errors are clustered one way, so give one"
            )
        clusters = (RowLabels(*encode_labels(given, "cluster")),)
        labelled.append((given, clusters[0].codes == MISSING, "cluster"))
    check_label_count(labelled[-1][1], len(labelled[0][1]))
    data = read(X, y, weights, gaps=labelled[0][1] | labelled[-1][1], reserved=reserved)
    for given, lacking, label in labelled:
        check_labelled(data, given, lacking, label)
    return data._replace(groups=groups, clusters=clusters)
