"""The rows of many problems: a stack of tables, or runs of the rows of one table."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._numerics.arrays import Array, Index
from .arguments import are_names
from .checks import as_numeric, find_columns
from .frames import as_table, is_sparse
from .groups import RowLabels, encode_labels
from .layout import (
    StackLayout,
    broadcast_stack_shapes,
    count_axes,
    flatten_stack,
    is_one_target,
)
from .options import Missing, WeightType
from .pairing import check_axes
from .samples import NoRows, Samples, attach_weights, read_samples, without_gaps
from .schema import is_dropping


class Batch(NamedTuple):
    """Some members' rows, padded to one length with rows of weight zero."""

    parts: list[Array]  # those of X and then of y, each (members, rows, columns)
    weights: Array | None  # (members, rows)


class Members:
    """``data`` has the columns of every member, and ``lengths`` counts each one's rows.

    Among all their rows, each one's begin at ``starts``, and those at ``gaps`` were dropped.
    """

    layout: StackLayout
    data: Samples
    starts: Array
    lengths: Array
    gaps: Array = np.zeros(0, int)

    def dropped(self, index: Any) -> Any:
        """How many rows some members, or one, have lost for a missing value."""
        starts = self.starts[index]
        return self.gaps.searchsorted(starts + self.lengths[index]) - self.gaps.searchsorted(starts)

    def batch(self, index: Index) -> Batch:
        """The rows of some members."""
        raise NotImplementedError

    def member(self, index: int) -> Samples:
        """The rows of one member."""
        raise NotImplementedError

    def has_rows(self) -> Array:
        """Which members have any row present."""
        if self.data.weights is None:
            return self.lengths > 0
        return np.array([self.member(i).rows_present > 0 for i in range(self.layout.size)])

    def check(self, index: int) -> None:
        """Refuse a member's first NaN or infinity."""
        with self.layout.naming(index):
            self.member(index).magnitudes()


class Runs(Members):
    """Member k has ``lengths[k]`` rows from ``starts[k]`` on, of the rows taken in ``order``."""

    def __init__(
        self,
        data: Samples,
        starts: Array,
        lengths: Array,
        order: Array | None = None,
        groups: Array | None = None,
    ) -> None:
        self.data, self.starts, self.lengths, self.order = data, starts, lengths, order
        self.layout = StackLayout(starts.shape, groups, data.dropped)
        if data.gaps is not None:
            self.gaps = data.gaps if order is None else np.flatnonzero(np.isin(order, data.gaps))

    @classmethod
    def of_groups(cls, data: Samples) -> Runs:
        """Make a member of each of the table's groups."""
        assert data.groups is not None
        labels, edges, order, names = data.groups
        runs = cls(data, edges[:-1], np.diff(edges), order, labels)
        runs.layout = runs.layout._replace(by=names)
        return runs

    def rows(self, index: int) -> Index:
        """Where one member's rows lie in the table."""
        span = slice(self.starts[index], self.starts[index] + self.lengths[index])
        return span if self.order is None else self.order[span]

    def member(self, index: int) -> Samples:
        """The rows of one member."""
        return self.data.take(self.rows(index))._replace(dropped=int(self.dropped(index)))

    def batch(self, index: Index) -> Batch:
        """The rows of some members: a view, if they are equally long and lie side by side."""
        starts, lengths = self.starts[index], self.lengths[index]
        shape = count, longest = len(starts), int(lengths.max())
        is_row = None if lengths.min() == longest else np.arange(longest) < lengths[:, None]
        rows: Index
        if is_row is None and (starts[1:] - starts[:-1] == longest).all():
            rows = slice(starts[0], starts[0] + count * longest)
        else:
            steps = np.arange(longest) if is_row is None else np.arange(longest) * is_row
            rows = (starts[:, None] + steps).ravel()
        rows = rows if self.order is None else self.order[rows]
        x, y, weights, *_ = self.data
        parts = [_taken(part, rows).reshape(*shape, -1) for part in x.parts + y.parts]
        if weights is None:
            return Batch(parts, is_row)
        weights = weights[rows].reshape(shape)
        return Batch(parts, weights if is_row is None else weights * is_row)

    def check(self, index: int) -> None:
        """Refuse a member's first NaN or infinity, by its row in the whole table."""
        is_own = np.zeros(self.data.x.rows, bool)
        is_own[self.rows(index)] = True
        weights = is_own if self.data.weights is None else is_own * self.data.weights
        try:
            self.data._replace(weights=weights).magnitudes()
        except ValueError:
            if self.layout.groups is None:  # a row may lie in many windows
                raise
            with self.layout.naming(index):
                raise


def _taken(part: Any, rows: Index) -> Array:
    is_by_rows = isinstance(part, np.ndarray) and part.flags.c_contiguous
    # `take` is the quicker, but it would first copy an array of any other layout.
    return part.take(rows, axis=0) if is_by_rows and not isinstance(rows, slice) else part[rows]


class Stack(Members):
    """Tables of one shape, on leading axes that broadcast. None is copied for being shared."""

    def __init__(
        self, X: Any, y: Any, weights: Any, cluster: Any, missing: Missing, weight_type: WeightType
    ) -> None:
        if is_sparse(X):
            raise TypeError("a stack takes no sparse X; use X.toarray(), or several targets")
        check_axes(X=X, y=y, weights=weights)
        drops = is_dropping(missing)
        x, y = as_numeric(X, "X", drops), as_numeric(y, "y", drops)
        x = x.reshape(-1, 1) if x.ndim < 2 else x
        self.shared = X if as_table(X, "X") else None  # it has the names
        self.is_flat = is_one_target(x.shape, y.shape)
        arrays = {"X": x, "y": y[..., None] if self.is_flat else y}
        if weights is not None:
            arrays["weights"] = as_numeric(weights, "weights", drops)[..., None]
        for label, array in arrays.items():
            if array.shape[-2:-1] != x.shape[-2:-1]:
                raise ValueError(
                    f"X has {x.shape[-2]:,} rows in each member but {label} has shape "
                    f"{np.shape(y if label == 'y' else weights)}; give one row for each sample"
                )
        self.layout = StackLayout(
            broadcast_stack_shapes({k: a.shape[:-2] for k, a in arrays.items()})
        )
        self.x, self.y, *rest = (flatten_stack(a, self.layout.shape, 2) for a in arrays.values())
        self.weights = rest[0][..., 0] if rest else None
        self.lengths = np.full(self.layout.size, x.shape[-2])
        self.starts = np.arange(self.layout.size) * x.shape[-2]
        self.weight_type = weight_type
        self.cluster = cluster
        table = self._table(0, None, "precision")
        if self.weights is None:
            self._table(0, None, weight_type)
        else:
            self._check_weights(self.weights, drops)
        if drops:
            gaps: Any = np.isnan(self.x).any(axis=2) | np.isnan(self.y).any(axis=2)
            self.weights, self.gaps = without_gaps(self.weights, gaps)
            self.layout = self.layout._replace(dropped=len(self.gaps))
        first = None if self.weights is None else self.weights[0]
        self.data = table._replace(weights=first, weight_type=weight_type)

    def _check_weights(self, weights: Array, drops: bool) -> None:
        """Put the members with the most doubtful weights to the checks of one table."""
        weights = np.where(np.isnan(weights), 0, weights) if drops else weights
        suspects = [weights.argmin(), weights.argmax()]
        if self.weight_type == "frequency" and weights.dtype.kind == "f":
            suspects.append((weights > np.floor(weights)).argmax())
        for index in np.array(suspects) // weights.shape[1]:
            with self.layout.naming(index), suppress(NoRows):
                self._table(index, weights[index], self.weight_type)

    def _table(self, index: int, weights: Array | None, weight_type: WeightType) -> Samples:
        x = self.x[index] if self.shared is None else self.shared
        y = self.y[index, :, 0] if self.is_flat else self.y[index]
        return read_samples(x, y, weights, weight_type=weight_type)

    def member(self, index: int) -> Samples:
        """The rows of one member."""
        data = self._table(index, None, "precision")
        if self.weights is not None:
            dropped = int(self.dropped(index))
            data = attach_weights(data.x, data.y, self.weights[index], dropped, self.weight_type)
        return data if self.cluster is None else data._replace(clusters=(self._clusters(index),))

    def _clusters(self, index: int) -> RowLabels:
        shape = (*self.layout.shape, self.x.shape[1])
        if np.shape(self.cluster)[-1:] != shape[-1:]:
            raise ValueError(
                f"cluster has shape {np.shape(self.cluster)}; give a label for each row"
            )
        own = np.broadcast_to(self.cluster, shape)[np.unravel_index(index, self.layout.shape)]
        clusters = RowLabels(*encode_labels(own, "cluster"))
        if (clusters.codes < 0).any():
            raise ValueError("cluster has a missing value; drop or fill it")
        return clusters

    def batch(self, index: Index) -> Batch:
        """The rows of some members."""
        weights = None if self.weights is None else self.weights[index]
        return Batch([self.x[index], self.y[index]], weights)


def labels_in(frame: Any, by: Any) -> tuple[Any, Any]:
    """The labels that ``by`` gives or names, and the frame without any columns that it names."""
    if isinstance(by, list) and any(hasattr(each, "name") for each in by[:1] if count_axes(each)):
        raise TypeError("by is a list of columns; give their names, or one frame of them")
    table = as_table(frame, "X")
    if table is None or not are_names(by, table.names):
        return by, frame
    names = [by] if isinstance(by, str) else by
    find_columns(names, table.names, "for by, the frame")
    columns = {name: table.column(j) for j, name in enumerate(table.names)}
    labels = {name: columns.pop(name) for name in names}
    return labels[names[0]] if len(names) == 1 else labels, columns
