"""What a picture of the bowl shows: the section, its levels and its marks, ready for any view."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._data.checks import check_choice, check_sequence
from .._model.target import select_target
from .._moments.moments import Moments
from .._numerics.arrays import Array
from ..geometry import Pair, Section, section
from . import _marks
from ._marks import Track
from ._style import format_value, shorten_name
from ._viewport import Viewport, choose_viewport, measure_elongation

_VALLEY_SHARE = 0.4  # of the window's width that a valley fills at least, to keep its walls apart
_REGION_SHARE = 0.5  # of the outer contour's width that a confidence region fills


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
    def window(self) -> Viewport:
        """The part of a plane of two coordinates that is on show."""
        return choose_viewport(self.plane, self.levels[-1], self.held, self.equal)

    @property
    def labels(self) -> list[str]:
        """The axis labels."""
        return [shorten_name(label, 48) for label in self.plane.labels]

    @property
    def cost(self) -> str:
        """The name of what is drawn."""
        return self.plane.quantity.replace("J", "J(θ)", 1)

    @property
    def best(self) -> str:
        """The legend's line for θ*."""
        plane = self.plane
        place = ", ".join(map(format_value, plane.center))
        kind = "θ*" if plane.rank == len(plane.center) else "minimum-norm θ*"
        place = f"({place})" if len(plane.center) > 1 else place
        least = f",  J* = {format_value(plane.minimum)}" if plane.quantity == "J" else ""
        return f"{kind} = {place}{least}"

    def share(self, level: float) -> float:
        """How far a level lies from J* toward the outer contour."""
        return float((level - self.plane.minimum) / (self.levels[-1] - self.plane.minimum))

    def level_text(self, level: float) -> str:
        """A level, with enough digits to tell it from the next."""
        closeness = self.levels[-1] / (self.levels[-1] - self.plane.minimum)
        return format_value(level, 4 + math.ceil(math.log10(closeness)))


def choose_plane(
    m: Moments, pair: Pair = None, others: str = "optimized", eigen: Any = None
) -> Section:
    """The section asked for, but with the other weights held still if they would flatten it."""
    plane = section(m, pair, others, eigen=eigen)
    if plane.rank or eigen is not None or not (fixed := section(m, pair, "fixed")).rank:
        return plane
    return replace(fixed, note=f"{fixed.note}, as they could make up for any change")


def build_scene(
    source: Any,
    paths: Any = (),
    ridge_path: bool = False,
    levels: Any = None,
    *,
    aspect: str = "auto",
    confidence: float | None = None,
    in_space: bool = False,
    **which: Any,
) -> Scene:
    """Choose the section, its levels and the window. ``in_space`` lifts the rim over the paths."""
    check_choice(aspect, "aspect", ("auto", "equal"))
    m = select_target(source, which.pop("target", None))
    plane = choose_plane(m, **which)
    equal = aspect == "equal"
    in_space = in_space or len(plane.center) == 1  # a parabola shows heights too
    moving = _marks.make_path_tracks(plane, m, paths)
    moving += _marks.make_ridge_tracks(plane, m) if ridge_path else []
    restrained = _marks.make_restricted_tracks(plane, m, source)
    tracks = moving + restrained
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
    if not (levels := levels[levels > plane.minimum]).size:
        raise ValueError(f"levels must include one above J* = {plane.minimum:g}")

    view = choose_viewport(plane, levels[-1], held, equal) if len(plane.center) == 2 else None
    touching = _find_touching_level(plane, restrained[0]) if lines else None
    title = "" if m.targets == ("y",) else f" for {shorten_name(m.targets[0], 24)}"
    note = _write_note(plane, view, bool(tracks), in_space)
    return Scene(plane, levels, held, equal, tracks, lines, touching, region, note, title)


def _choose_levels(
    plane: Section, held: Array, heights: list[float], equal: bool, zoomed: bool
) -> Array:
    """Round levels that enclose the points held and, unless ``zoomed`` in on them, θ = 0."""
    if zoomed:
        levels = plane.levels_up_by(plane.cost(held).max() - plane.minimum)
    else:
        levels = plane.levels(held)
    top = max([levels[-1], *heights])
    rise = top - plane.minimum
    if len(plane.center) == 2 and not (view := choose_viewport(plane, top, held, equal)).is_whole:
        width = math.hypot(*view.across / view.reach)
        rise *= max(_VALLEY_SHARE / width, 1) ** 2
    return plane.levels_up_by(rise) if rise > levels[-1] - plane.minimum else levels


def _find_touching_level(plane: Section, fit: Track) -> float | None:
    """The level of the contour through a constrained fit, unless the fit lies off the plane."""
    rises = plane.cost(fit.points)[0] - plane.minimum, fit.cost[0] - plane.minimum
    return float(fit.cost[0]) if math.isclose(*rises, rel_tol=1e-6) else None


def _write_note(plane: Section, view: Viewport | None, has_tracks: bool, in_space: bool) -> str:
    """What a reader must know in order not to be misled."""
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
