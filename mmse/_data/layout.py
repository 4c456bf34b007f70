"""The shape that many problems stand in, and what a message calls each of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from .._numerics.arrays import Array
from .coordinates import Grid
from .frames import PandasIndex
from .groups import as_python_labels


class StackLayout(NamedTuple):
    """The shape that the members stand in, and what labels them: groups, rows or coordinates."""

    shape: tuple[int, ...]
    groups: Array | None = None
    dropped: int = 0  # the rows of all members that were dropped for a missing value
    index: PandasIndex = None  # the labels of the rows at which windows end
    by: tuple[str, ...] = ()  # the names of the columns that held the groups' labels, if known
    grid: Grid | None = None  # the dimensions and coordinates of an xarray field

    @property
    def size(self) -> int:
        """The number of members."""
        return math.prod(self.shape)

    def get_labels(self, members: Array) -> Array | None:
        """Return the labels of some members, if they are groups."""
        return None if self.groups is None else self.groups[members]

    def take(self, members: Array) -> StackLayout:
        """Return the layout of some members, given their flat positions in the new shape."""
        return self._replace(
            shape=members.shape,
            groups=self.get_labels(members),
            index=None if self.index is None else self.index[members.ravel()],
            grid=self.grid and self.grid.take(self.shape, members),
        )

    def name_member(self, member: int) -> str:
        """Name a member for a message, given its flat position."""
        if self.groups is not None:
            return f"group {as_python_labels(self.groups[member : member + 1])[0]!r:.60}"
        place = tuple(map(int, np.unravel_index(member, self.shape)))
        return f"member {place if len(place) > 1 else place[0]}"

    @contextmanager
    def name_errors(self, member: int) -> Iterator[None]:
        """Put the member's name before the message of any ValueError."""
        try:
            yield
        except ValueError as error:
            raise ValueError(f"in {self.name_member(member)}: {error}") from None

    def check_members(self, check: Callable[[int | slice], object]) -> None:
        """Run a check on all members at once. If it fails, bisect to name the first bad one."""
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
            with self.name_errors(start):
                check(start)
                raise ValueError("its values are on the edge of the possible; give more digits")


def has_stack_axes(X: object, y: object) -> bool:
    """Tell whether X or y has more axes than one table does."""
    return count_axes(X) > 2 or count_axes(y) > 2


def count_axes(data: object) -> int:
    """Count the axes of an array, a frame or nested lists, without converting them."""
    if isinstance(data, (list, tuple)):
        return 1 + count_axes(data[0]) if data else 1
    axes = getattr(data, "ndim", None)
    return len(getattr(data, "shape", ())) if axes is None else axes


def is_one_target(phi: tuple[int, ...], p: tuple[int, ...]) -> bool:
    """Tell from the shapes whether p is (..., features), and not (..., features, targets).

    If both readings fit, it has targets unless it has fewer axes than Φ.
    """
    features = phi[-2]
    if p[-2:-1] != (features,) or p[-1] != features:
        return p[-2:-1] != (features,)
    return len(p) < len(phi)


def broadcast_stack_shapes(shapes: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    """Return the shape that the stack axes of some named arguments broadcast to."""
    shape = find_common_shape(*shapes.values())
    if shape is not None and 0 not in shape:
        return shape
    listed = ", ".join(f"{label} {own}" for label, own in shapes.items() if own)
    if shape is None:
        raise ValueError(f"the stack axes do not broadcast: {listed}; make them alike")
    raise ValueError(f"the stack is empty: {listed}; give at least one member")


def find_common_shape(*shapes: tuple[int, ...]) -> tuple[int, ...] | None:
    """Return the shape that some shapes broadcast to, or None if there is none."""
    if len(set(shapes)) == 1:
        return shapes[0]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        return None


def flatten_stack(array: Array, shape: tuple[int, ...], axes: int) -> Array:
    """Broadcast an array to a stack, and give it one axis of members before its last ``axes``."""
    own = array.shape[array.ndim - axes :]
    whole = array if array.shape == shape + own else np.broadcast_to(array, shape + own)
    return whole.reshape(math.prod(shape), *own)
