"""The named dimensions and the coordinates of a stack that came from xarray."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._numerics.arrays import Array


class Coordinate(NamedTuple):
    """The values of one coordinate along some dimensions, with text such as its units."""

    dims: tuple[str, ...]
    values: Array
    attrs: dict[str, str]


class Grid(NamedTuple):
    """A name for each axis of a stack, and the coordinates on those axes."""

    dims: tuple[str, ...]
    coordinates: dict[str, Coordinate]

    def take(self, shape: tuple[int, ...], members: Array) -> Grid:
        """Return the grid of some members, given their flat positions in a stack of ``shape``.

        An axis that runs along one dimension keeps its name. One that runs across several, as after
        a mask, is called "member". A dimension that is indexed away leaves a scalar coordinate.
        """
        positions = dict(zip(self.dims, np.unravel_index(members, shape), strict=True))
        axes = {dim: _find_changing_axes(places) for dim, places in positions.items()}
        dims = tuple(self._name_axis(axis, members.ndim, axes) for axis in range(members.ndim))
        for axis, dim in enumerate(dims):
            axes.get(dim, set()).add(axis)  # an axis of length 1 shows no change

        def take_values(coordinate: Coordinate) -> Coordinate:
            if not coordinate.dims:
                return coordinate
            kept = sorted(set().union(*(axes[dim] for dim in coordinate.dims)))
            values = coordinate.values[tuple(positions[dim] for dim in coordinate.dims)]
            if not members.size:
                return coordinate._replace(dims=dims, values=values)
            cut = tuple(slice(None) if axis in kept else 0 for axis in range(members.ndim))
            return coordinate._replace(dims=tuple(dims[i] for i in kept), values=values[*cut, ...])

        return Grid(dims, {name: take_values(each) for name, each in self.coordinates.items()})

    def check_same(self, other: Grid) -> None:
        """Refuse another grid whose members, place by place, are not those of this one."""
        if self.dims != other.dims:
            raise ValueError(
                f"the stacks have the dimensions {self.dims} and {other.dims}; transpose one field"
            )
        for dim in self.dims:
            ours, theirs = self.coordinates.get(dim), other.coordinates.get(dim)
            if ours and theirs and not np.array_equal(ours.values, theirs.values):
                raise ValueError(
                    f"the stacks are labelled differently along {dim!r}; align the fields"
                )

    def _name_axis(self, axis: int, count: int, axes: dict[str, set[int]]) -> str:
        """Name one of ``count`` new axes, given the axes along which each dimension changes."""
        changing = [dim for dim in self.dims if axis in axes[dim]]
        if len(changing) == 1 and len(axes[changing[0]]) == 1:
            return changing[0]
        if not changing and count == len(self.dims) and not axes[self.dims[axis]]:
            return self.dims[axis]
        return "member" if count == 1 else f"member_{axis}"


def _find_changing_axes(positions: Array) -> set[int]:
    return {axis for axis in range(positions.ndim) if np.diff(positions, axis=axis).any()}
