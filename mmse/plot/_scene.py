"""What a picture of the bowl shows: the section, its levels and its marks, ready for any view."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import check_choice, check_sequence
from .._model.target import Source, select_target
from .._moments.moments import Moments
from .._numerics.arrays import Array
from ..geometry import NameOrNumber, Pair, Section, section
from . import _marks
from ._marks import Paths, Track
from ._style import format_value, shorten_name
from ._viewport import Viewport, choose_viewport, measure_elongation

_VALLEY_SHARE = 0.4  # a valley fills at least this share of the view, to keep its contours apart
_REGION_SHARE = 0.5  # a confidence region fills this share of the outer contour's width


class Scene(NamedTuple):
    """A section, and all that is drawn on it."""

    plane: Section
    levels: Array
    held: Array  # the points that must be in view
    equal: bool  # whether the axes must have one scale
    tracks: list[Track]
    lines: list[tuple[Array, float]]  # constraints n · u = b
    touching: float | None  # the level of the contour that touches them
    region: Track | None
    note: str
    title: str

    @property
    def viewport(self) -> Viewport:
        """The part of a plane of two coordinates that is on show."""
        return choose_viewport(self.plane, self.levels[-1], self.held, self.equal)

    @property
    def labels(self) -> list[str]:
        """The axis labels."""
        return [shorten_name(label, 48) for label in self.plane.labels]

    @property
    def cost_label(self) -> str:
        """The name of the quantity that is drawn."""
        return self.plane.quantity.replace("J", "J(θ)", 1)

    @property
    def best_label(self) -> str:
        """The legend's line for θ*."""
        plane = self.plane
        place = ", ".join(map(format_value, plane.center))
        kind = "θ*" if plane.rank == len(plane.center) else "minimum-norm θ*"
        place = f"({place})" if len(plane.center) > 1 else place
        least = f",  J* = {format_value(plane.minimum)}" if plane.quantity == "J" else ""
        return f"{kind} = {place}{least}"

    def measure_height(self, level: float) -> float:
        """Return how far a level lies from J*, at 0, toward the outer contour, at 1."""
        return float((level - self.plane.minimum) / (self.levels[-1] - self.plane.minimum))

    def format_level(self, level: float) -> str:
        """Format a level with enough digits to tell it from the next."""
        closeness = self.levels[-1] / (self.levels[-1] - self.plane.minimum)
        return format_value(level, 4 + math.ceil(math.log10(closeness)))


def choose_plane(
    m: Moments, pair: Pair = None, others: str = "optimized", eigen: Sequence[int] | None = None
) -> Section:
    """Return the section asked for, but hold the other weights fixed if they would flatten it."""
    plane = section(m, pair, others, eigen=eigen)
    if plane.rank or eigen is not None:
        return plane
    fixed = section(m, pair, "fixed")
    if not fixed.rank:
        return plane
    return replace(fixed, note=f"{fixed.note}, as they could make up for any change")


def build_scene(
    source: Source,
    pair: Pair = None,
    others: str = "optimized",
    *,
    eigen: Sequence[int] | None = None,
    target: NameOrNumber | None = None,
    paths: Paths = (),
    ridge_path: bool = False,
    levels: ArrayLike | None = None,
    confidence: float | None = None,
    aspect: str = "auto",
    in_space: bool = False,
) -> Scene:
    """Choose the section, its levels and its marks. The arguments are those of `contours`.

    With ``in_space``, the outer level is raised above every path, as a surface needs.
    """
    check_choice(aspect, "aspect", ("auto", "equal"))
    m = select_target(source, target)
    plane = choose_plane(m, pair, others, eigen)
    equal = aspect == "equal"
    in_space = in_space or len(plane.center) == 1  # a parabola shows heights too
    moving = _marks.make_path_tracks(plane, m, paths)
    moving += _marks.make_ridge_tracks(plane, m) if ridge_path else []
    restricted = _marks.make_restricted_tracks(plane, m, source)
    tracks = moving + restricted
    lines = _marks.find_constraint_lines(plane, m, source)
    held = np.vstack([plane.center, *(track.points for track in tracks)])

    region = None
    if confidence is not None:
        rim = _marks.compute_confidence_region(plane, m, source, confidence)
        what = "joint confidence region" if len(plane.center) == 2 else "confidence interval"
        region = Track(rim, plane.cost(rim), f"{100 * confidence:g}% {what}", {})
        held = np.vstack([held, plane.center + (rim - plane.center) / _REGION_SHARE])

    if levels is None:
        heights = [track.cost.max() for track in tracks] if in_space else []
        has_extent = region is not None and np.ptp(region.points, axis=0).any()
        levels = _choose_levels(plane, held, heights, equal, zoomed=bool(has_extent))
    levels = np.unique(check_sequence(levels, "levels"))
    levels = levels[levels > plane.minimum]
    if not levels.size:
        raise ValueError(f"levels must include one above J* = {plane.minimum:g}")

    view = choose_viewport(plane, levels[-1], held, equal) if len(plane.center) == 2 else None
    touching = _find_touching_level(plane, restricted[0]) if lines else None
    title = "" if m.targets == ("y",) else f" for {shorten_name(m.targets[0], 24)}"
    note = _write_note(plane, view, bool(tracks), in_space)
    return Scene(plane, levels, held, equal, tracks, lines, touching, region, note, title)


def _choose_levels(
    plane: Section, held: Array, heights: list[float], equal: bool, zoomed: bool
) -> Array:
    """Return round levels that enclose the points ``held`` and, unless ``zoomed``, θ = 0."""
    if zoomed:
        levels = plane.levels_up_by(plane.cost(held).max() - plane.minimum)
    else:
        levels = plane.levels(held)
    top = max([levels[-1], *heights])
    rise = top - plane.minimum
    view = choose_viewport(plane, top, held, equal) if len(plane.center) == 2 else None
    if view and not view.is_whole:
        width = math.hypot(*view.across / view.reach)
        rise *= max(_VALLEY_SHARE / width, 1) ** 2
    return plane.levels_up_by(rise) if rise > levels[-1] - plane.minimum else levels


def _find_touching_level(plane: Section, fit: Track) -> float | None:
    """Return the level of the contour through a constrained fit, if the fit is in the plane."""
    rises = plane.cost(fit.points)[0] - plane.minimum, fit.cost[0] - plane.minimum
    return float(fit.cost[0]) if math.isclose(*rises, rel_tol=1e-6) else None


def _write_note(plane: Section, view: Viewport | None, has_tracks: bool, in_space: bool) -> str:
    """Write the note that says how the picture differs from the whole, true surface."""
    notes = [plane.note] if plane.note else []
    if plane.note and has_tracks:
        notes[0] += "; paths are projected" + (", at their true J" if in_space else "")
    if plane.rank == 0:
        notes.append("J is the same everywhere")
    elif view and plane.rank == 2:
        changes = [] if view.is_equal else ["axes rescaled"]
        changes += [] if view.is_whole else ["a stretch of the valley"]
        if changes:
            ratio = format_value(measure_elongation(plane), 3)
            notes.append(
                f"{', '.join(changes)}: the true ellipses are {ratio} times as long as wide"
            )
    return "\n".join(notes)
