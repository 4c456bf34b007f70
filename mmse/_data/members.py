"""The rows of many problems: a stack of tables, or runs of the rows of one table."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from .._numerics.arrays import Array, Index
from .groups import RowLabels
from .layout import StackLayout
from .parts import copy_rows
from .samples import Samples, attach_weights


class MemberBatch(NamedTuple):
    """Some members' rows, padded to one length with rows of weight zero."""

    parts: list[Array]  # those of X and then of y, each (members, rows, columns)
    weights: Array | None  # (members, rows)


class Members(ABC):
    """Many tables that have the same columns, which ``data`` describes.

    The rows of all members are numbered one after the other. Member k has ``lengths[k]`` of them
    from ``starts[k]`` on, and those numbered in ``gaps`` were dropped for a missing value.
    """

    layout: StackLayout
    data: Samples
    starts: Array
    lengths: Array
    gaps: Array = np.zeros(0, int)

    @abstractmethod
    def take_batch(self, index: Index) -> MemberBatch:
        """Return the rows of some members."""

    @abstractmethod
    def take_cluster_codes(self, index: Index) -> list[Array]:
        """Return the codes of a batch's clusters, of shape (members, rows), for each way."""

    @abstractmethod
    def take_member(self, index: int) -> Samples:
        """Return the rows of one member."""

    @abstractmethod
    def find_nonempty(self) -> Array:
        """Return a mask of the members that have any row present."""

    def count_dropped(self, index: Index | int) -> Array:
        """Count the rows that some members, or one, have lost for a missing value."""
        starts = self.starts[index]
        return self.gaps.searchsorted(starts + self.lengths[index]) - self.gaps.searchsorted(starts)

    def check_finite(self, index: int) -> None:
        """Refuse a member's first NaN or infinity."""
        with self.layout.name_errors(index):
            self.take_member(index).measure_magnitudes()


class Runs(Members):
    """Members that are runs of the rows of one table, once those are put in ``order``."""

    def __init__(
        self,
        data: Samples,
        starts: Array,
        lengths: Array,
        order: Array | None = None,
        groups: Array | None = None,
    ) -> None:
        self.data = data
        self.starts = starts
        self.lengths = lengths
        self.order = order
        by = data.groups.names if data.groups else ()
        self.layout = StackLayout(starts.shape, groups, data.dropped, by=by)
        if data.gaps is not None:
            self.gaps = data.gaps if order is None else np.flatnonzero(np.isin(order, data.gaps))

    @classmethod
    def from_groups(cls, data: Samples) -> Runs:
        """Make a member of each of the table's groups."""
        groups = data.groups
        assert groups is not None
        return cls(data, groups.edges[:-1], np.diff(groups.edges), groups.order, groups.labels)

    def locate_rows(self, index: int) -> Index:
        """Return where one member's rows lie in the table."""
        span = slice(self.starts[index], self.starts[index] + self.lengths[index])
        return span if self.order is None else self.order[span]

    def take_member(self, index: int) -> Samples:
        """Return the rows of one member."""
        return self.data.take(self.locate_rows(index))._replace(
            dropped=int(self.count_dropped(index))
        )

    def take_batch(self, index: Index) -> MemberBatch:
        """Return the rows of some members: a view, if they are equally long and adjacent."""
        rows, shape, is_own = self._locate_batch(index)
        data = self.data
        parts = [copy_rows(part, rows).reshape(*shape, -1) for part in data.x.parts + data.y.parts]
        if data.weights is None:
            return MemberBatch(parts, is_own)
        weights = data.weights[rows].reshape(shape)
        return MemberBatch(parts, weights if is_own is None else weights * is_own)

    def take_cluster_codes(self, index: Index) -> list[Array]:
        """Return the codes of a batch's clusters, of shape (members, rows), for each way."""
        rows, shape, _ = self._locate_batch(index)
        return [way.codes[rows].reshape(shape) for way in self.data.clusters]

    def _locate_batch(self, index: Index) -> tuple[Index, tuple[int, int], Array | None]:
        """Return a batch's rows in the table, its shape, and a mask that is false on padding."""
        starts, lengths = self.starts[index], self.lengths[index]
        count, longest = len(starts), int(lengths.max())
        is_own = None if lengths.min() == longest else np.arange(longest) < lengths[:, None]
        rows: Index
        if is_own is None and (starts[1:] - starts[:-1] == longest).all():
            rows = slice(starts[0], starts[0] + count * longest)
        else:  # the padding repeats a member's first row
            steps = np.arange(longest) if is_own is None else np.arange(longest) * is_own
            rows = (starts[:, None] + steps).ravel()
        return rows if self.order is None else self.order[rows], (count, longest), is_own

    def find_nonempty(self) -> Array:
        """Return a mask of the members that have any row present."""
        if self.data.weights is None:
            return self.lengths > 0
        weights = self.data.weights if self.order is None else self.data.weights[self.order]
        present_before = np.concatenate([[0], np.cumsum(weights > 0)])
        return present_before[self.starts + self.lengths] > present_before[self.starts]

    def check_finite(self, index: int) -> None:
        """Refuse a member's first NaN or infinity, and name its row in the whole table."""
        is_own = np.zeros(self.data.x.rows, bool)
        is_own[self.locate_rows(index)] = True
        weights = is_own if self.data.weights is None else is_own * self.data.weights
        try:
            self.data._replace(weights=weights).measure_magnitudes()
        except ValueError:
            if self.layout.groups is None:  # a row may lie in many windows
                raise
            with self.layout.name_errors(index):
                raise


class Stack(Members):
    """Tables of one shape. ``whole`` is the batch of all of them, in which none is copied.

    ``first`` is the first table, and each way of clustering has codes of shape (members, rows).
    """

    def __init__(
        self,
        layout: StackLayout,
        first: Samples,
        whole: MemberBatch,
        clusters: tuple[RowLabels, ...],
        gaps: Array,
    ) -> None:
        self.layout = layout
        self.data = first
        self.lengths = np.full(layout.size, first.x.rows)
        self.starts = np.arange(layout.size) * first.x.rows
        self.gaps = gaps
        self._whole = whole
        self._clusters = clusters

    def take_member(self, index: int) -> Samples:
        """Return the rows of one member."""
        parts, weights = self._whole
        split = len(self.data.x.parts)
        data = attach_weights(
            self.data.x.replace_parts([part[index] for part in parts[:split]]),
            self.data.y.replace_parts([part[index] for part in parts[split:]]),
            None if weights is None else weights[index],
            int(self.count_dropped(index)),
            self.data.weight_type,
        )
        clusters = tuple(way._replace(codes=way.codes[index]) for way in self._clusters)
        return data._replace(clusters=clusters)

    def take_batch(self, index: Index) -> MemberBatch:
        """Return the rows of some members."""
        parts, weights = self._whole
        return MemberBatch(
            [part[index] for part in parts], None if weights is None else weights[index]
        )

    def take_cluster_codes(self, index: Index) -> list[Array]:
        """Return the codes of a batch's clusters, of shape (members, rows), for each way."""
        return [way.codes[index] for way in self._clusters]

    def find_nonempty(self) -> Array:
        """Return a mask of the members that have any row present."""
        weights = self._whole.weights
        return self.lengths > 0 if weights is None else np.any(weights, axis=1)
