"""The shape that many problems stand in, and what a message calls each of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .._numerics.arrays import Array
from .groups import as_python_labels


class StackLayout(NamedTuple):
    """Who the members are: the shape that they stand in, and their labels if they are groups."""

    shape: tuple[int, ...]
    groups: Array | None = None
    dropped: int = 0  # rows in all, for a missing value
    index: Any = None  # the labels of the rows at which windows end
    by: tuple[str, ...] = ()  # the names of the columns that held the groups' labels, if known

    @property
    def size(self) -> int:
        """The number of members."""
        return math.prod(self.shape)

    def labels(self, members: Array) -> Array | None:
        """Some members' groups, if they are groups."""
        return None if self.groups is None else self.groups[members]

    def take(self, members: Array) -> StackLayout:
        """Return the layout of some members, given their flat positions in the new shape."""
        index = None if self.index is None else self.index[members.ravel()]
        return self._replace(shape=members.shape, groups=self.labels(members), index=index)

    def name(self, member: int) -> str:
        """What a message calls a member, given its flat position."""
        if self.groups is not None:
            return f"group {as_python_labels(self.groups[member : member + 1])[0]!r:.60}"
        place = tuple(map(int, np.unravel_index(member, self.shape)))
        return f"member {place if len(place) > 1 else place[0]}"

    @contextmanager
    def naming(self, member: int) -> Iterator[None]:
        """Put the member's name before the message of a bad value."""
        try:
            yield
        except ValueError as error:
            raise ValueError(f"in {self.name(member)}: {error}") from None

    def checked(self, check: Callable[[Any], object]) -> None:
        """Check a slice of all members. If that fails, find the first bad one and check it."""
        if not self.shape:
            check(0)
            return
        start, stop, middle = 0, self.size + 1, self.size
        while start + 1 < stop and start < self.size:
            try:
                check(slice(start, middle))
                start = middle
            except ValueError:
                stop = middle
            middle = (start + stop) // 2
        if start < self.size:
            with self.naming(start):
                check(start)
                raise ValueError("its values are on the edge of the possible; give more digits")


def has_stack_axes(X: Any, y: Any) -> bool:
    """Whether X or y has more axes than one table does."""
    return count_axes(X) > 2 or count_axes(y) > 2


def count_axes(data: Any) -> int:
    """The number of axes of an array or of nested lists, without converting them."""
    if isinstance(data, (list, tuple)):
        return 1 + count_axes(data[0]) if data else 1
    return getattr(data, "ndim", 0)


def is_one_target(x: tuple[int, ...], y: tuple[int, ...]) -> bool:
    """Whether y is (..., rows), not (..., rows, targets). If both fit, its count of axes tells."""
    rows = x[-2]
    if y[-2:-1] != (rows,) or y[-1] != rows:
        return y[-2:-1] != (rows,)
    return len(y) < len(x)


def broadcast_stack_shapes(shapes: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    """The shape that the stack axes of some named arguments broadcast to."""
    listed = ", ".join(f"{label} {shape}" for label, shape in shapes.items() if shape)
    try:
        shape = np.broadcast_shapes(*shapes.values())
    except ValueError:
        raise ValueError(f"the stack axes do not broadcast: {listed}; make them alike") from None
    if 0 in shape:
        raise ValueError(f"the stack is empty: {listed}; give at least one member")
    return shape


def flatten_stack(array: Array, shape: tuple[int, ...], axes: int) -> Array:
    """An array broadcast to a stack, with one axis for the members before its own last ``axes``."""
    own = array.shape[array.ndim - axes :]
    return np.broadcast_to(array, shape + own).reshape(math.prod(shape), *own)
