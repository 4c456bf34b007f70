"""Which part of a plane is on show, and at what scales, so that the contours keep their shape."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._numerics.arrays import Array
from ..geometry import Section

# An ellipse whose length over width is more than this looks like a line, so only a part is shown.
_LONGEST = 12.5
# On unequal axes an ellipse keeps at least this length over width, so that it never looks round.
_RESCALED = 4
_SHORTEST_STRETCH = 1.8  # a valley is shown for this many of its widths, so that it looks like one
_MARGIN = 1.2  # room for the names of the arrows


class Viewport(NamedTuple):
    """A square view. Its coordinates run from −1 to 1, and are to scale with the screen.

    The point ``center + u across + v along`` has J = J* + rise (u² + (v / length)²), so that
    ellipses, valleys and troughs are one case.
    """

    center: Array  # θ*
    middle: Array
    reach: Array  # from the middle to the edges
    across: Array  # from θ* to the outer contour, by the shortest way on the screen
    along: Array  # as long as `across` on the screen, and at a right angle to it there
    length: float  # of the outer contour over its width on the screen: infinite for a trough
    stretch: tuple[float, float]  # the range of v that is on show

    @property
    def is_whole(self) -> bool:
        """Whether all of the outer contour is in view."""
        return self.length <= _LONGEST

    @property
    def is_equal(self) -> bool:
        """Whether both axes have one scale."""
        return bool(self.reach[0] == self.reach[1])

    @property
    def limits(self) -> Array:
        """The low and high ends of each axis, as rows."""
        return np.column_stack([self.middle - self.reach, self.middle + self.reach])

    def to_view(self, points: Array) -> Array:
        """Convert points of the plane to the viewport's coordinates."""
        return (points - self.middle) / self.reach

    def extend_line(self, normal: Array, value: float) -> Array:
        """Return two points of the line normal · u = value, one beyond each side of the view."""
        slope = normal * self.reach
        nearest = slope * (value - normal @ self.middle) / (slope @ slope)
        direction = np.array([-slope[1], slope[0]]) / math.hypot(*slope)
        return self.middle + self.reach * (nearest + np.outer([-1.5, 1.5], direction))

    def make_sheet(self, share: float, steps: Array, v: Array) -> Array:
        """Return points, (steps, v, 2), from one side of a contour at step −1 to the other at 1.

        The contour lies a ``share`` of the way from J* up to the outer one.
        """
        width = np.sqrt((share - (v / self.length) ** 2).clip(0))
        u = np.outer(steps, width)
        return self.center + u[..., None] * self.across + v[:, None] * self.along

    def space_along(self, share: float, low: float, high: float) -> Array:
        """Return values of v along a contour, closer together toward the ends, where it turns."""
        end = self.length * math.sqrt(share)
        low, high = np.clip([low, high], -end, end)
        return low + (high - low) * (1 - np.cos(np.linspace(0, np.pi, 91))) / 2

    def trace_contour(self, share: float) -> Array:
        """Return a contour as a closed line, which reaches far beyond the view for panning."""
        size = np.abs(self.stretch).max()
        v = self.space_along(share, -1000 * size, 1000 * size)
        if not self.is_whole:
            v = np.union1d(v, self.space_along(share, -3 * size, 3 * size))
        left, right = self.make_sheet(share, np.array([-1, 1]), v)
        return np.vstack([left, right[::-1], left[:1]])


def measure_elongation(plane: Section) -> float:
    """Return the contours' true length over their width."""
    large, small = np.sqrt(plane.eigenvalues)
    return float(large / small) if small else math.inf


def choose_viewport(plane: Section, level: float, held: Array, equal: bool) -> Viewport:
    """Return a view of the contours up to ``level`` that holds θ* and the points ``held``."""
    axes = plane.semi_axes(level)
    scale = np.ones(2) if equal else _choose_scales(plane, axes)
    turn, (long, short), _ = np.linalg.svd(axes / scale[:, None])
    if scale[0] == scale[1]:  # the eigenvectors are the axes on the screen, to every digit
        turn, short = plane.eigenvectors[:, ::-1], math.hypot(*axes[:, 0])
        length = measure_elongation(plane)
    else:  # the SVD rounds a very small width away, so it is found from the area
        length = long**2 * np.prod(scale / np.hypot(*axes))
        short = long / length
    offsets = np.vstack([[0, 0], held - plane.center]) / scale
    if length <= _LONGEST:
        corner = np.hypot(*axes.T) / scale
        offsets = np.vstack([offsets, corner, -corner])
        stretch = (-length, length)
    else:
        least = short * turn.T * [[_SHORTEST_STRETCH], [1]]
        offsets = np.vstack([offsets, least, -least])
        v = offsets @ turn[:, 0] / short
        stretch = (1.1 * v.min(), 1.1 * v.max())
    low, high = offsets.min(axis=0), offsets.max(axis=0)
    along, across = short * turn.T * scale
    middle = plane.center + scale * (low + high) / 2
    reach = _MARGIN * scale * max(high - low) / 2
    return Viewport(plane.center, middle, reach, across, along, float(length), stretch)


def _choose_scales(plane: Section, axes: Array) -> Array:
    """Return each axis's units per length on the screen: equal, unless the units are unlike."""
    extent = np.hypot(*axes.T)
    if plane.rank < 2 or extent.max() <= _LONGEST * extent.min():
        return np.ones(2)
    # With each axis fitted to the ellipse its thinness is b, which may be 1. Widening one axis by f
    # makes that t, where t + 1/t = (f + 1/f)(b + 1/b)/2.
    boxed = np.linalg.cond(axes / extent[:, None])
    widening = math.exp(math.acosh(max((_RESCALED + 1 / _RESCALED) / (boxed + 1 / boxed), 1)))
    return extent * np.where(extent == extent.min(), widening, 1)
