"""Draw a scene on plain axes: the contours of two weights, or the parabola of one."""

from __future__ import annotations

import math

import numpy as np
from matplotlib.axes import Axes

from .._numerics.arrays import Array
from ._scene import Scene
from ._style import (
    BLUE,
    GREEN,
    PINK,
    RED,
    choose_font,
    choose_level_colours,
    format_value,
    get_text_colour,
    label_axes,
    make_arrowhead,
    make_halo,
    make_star,
)
from ._viewport import Viewport

_INSIDE = 0.88  # text stays within this share of the way from the view's middle to its edge
_CLEARANCE = 1.2  # ems from a level's text to anything else, so that their halos do not touch


def draw_contours(ax: Axes, scene: Scene, scale: float = 1) -> None:
    """Draw the exact contours, their levels, the eigen-axes, θ* and the marks.

    A ``scale`` below 1 is that of a small panel, which gets fewer ticks and labels.
    """
    plane, levels, view = scene.plane, scene.levels, scene.viewport
    outlines = (
        [view.trace_contour(scene.measure_height(level)) for level in levels] if plane.rank else []
    )
    for outline, colour in zip(
        outlines[::-1], choose_level_colours(ax, len(levels))[::-1], strict=False
    ):
        ax.plot(*outline.T, color=colour, linewidth=2)
        ax.fill(*outline.T, color=colour, alpha=0.05, linewidth=0)

    occupied = [_sample_path(track.points) for track in scene.tracks] + [plane.center, np.zeros(2)]
    if plane.rank == 2:
        occupied += _draw_eigen_axes(ax, scene, view, np.vstack(occupied).mean(axis=0))
    elif plane.rank == 1:
        floor = plane.center + np.outer([-1, 1], view.along) * 3 * np.abs(view.stretch).max()
        ax.plot(*floor.T, color=RED, linewidth=3, label="line of minimisers, λ = 0")
        if not plane.note:  # the perpendicular from zero, when there are no other weights
            ax.plot(
                *np.outer(plane.center, [0, 1]),
                color=get_text_colour(),
                linestyle=":",
                linewidth=1.5,
            )
    ax.plot(*plane.center, **make_star(ax), label=scene.best_label)
    if not plane.note and np.abs(view.to_view(np.zeros(2))).max() < 1:
        text = f"θ = 0,  {plane.quantity} = {format_value(plane.cost([0, 0]))}"
        ax.plot(
            0,
            0,
            "+",
            color=get_text_colour(),
            markersize=13,
            markeredgewidth=2,
            zorder=7,
            label=text,
        )
    occupied += _draw_constraints(ax, scene, view)
    if region := scene.region:
        ax.fill(*region.points.T, color=GREEN, alpha=0.25, linewidth=0)
        ax.plot(
            *region.points.T,
            color=get_text_colour(),
            linestyle="--",
            linewidth=2.5,
            label=region.label,
        )
        occupied.append(region.points)
    for track in scene.tracks:
        ax.plot(*track.points.T, label=track.label, **track.style)

    _draw_level_labels(ax, scene, view, outlines, view.to_view(np.vstack(occupied)), scale)
    ax.set(xlim=view.limits[0], ylim=view.limits[1])
    ax.set_aspect("equal" if view.is_equal else "auto")
    ax.set_box_aspect(None if view.is_equal else 1)
    ax.locator_params(nbins=round(6 * scale), min_n_ticks=round(3 * scale))
    label_axes(
        ax,
        f"Contours of {scene.cost_label}{scene.title}",
        scene.labels[0],
        scene.labels[1],
        scene.note,
    )


def draw_parabola(ax: Axes, scene: Scene) -> None:
    """Draw the cost of a single weight."""
    plane = scene.plane
    steps = np.linspace(-1.05, 1.05, 201)[:, None]
    theta = plane.center + steps * plane.semi_axes(scene.levels[-1])
    text = f"J = J* + {format_value(plane.eigenvalues[0])} (θ − θ*)²"
    ax.plot(theta, plane.cost(theta), color=BLUE, linewidth=3, label=text)
    ax.axhline(plane.minimum, color=get_text_colour(), linestyle=":", linewidth=1)
    ax.plot(plane.center, plane.minimum, **make_star(ax), label=scene.best_label)
    if region := scene.region:
        ends = region.points.min(), region.points.max()
        ax.axvspan(*ends, color=GREEN, alpha=0.25, linewidth=0, label=region.label)
    for track in scene.tracks:
        ax.plot(track.points, track.cost, label=track.label, **track.style)
    label_axes(ax, f"MSE curve{scene.title}", scene.labels[0], scene.cost_label, scene.note)


def _draw_eigen_axes(ax: Axes, scene: Scene, view: Viewport, crowd: Array) -> list[Array]:
    """Draw an arrow along each eigenvector, away from the ``crowd``, and return points on them."""
    plane = scene.plane
    axes = plane.semi_axes(scene.levels[-1]).T
    arrows = [(1, "λmin", "long axis", RED, "-"), (0, "λmax", "short axis", BLUE, "--")]
    if plane.eigenvalues[0] < 1.001 * plane.eigenvalues[1]:  # equal in the digits shown
        arrows = [(1, "λ", "every direction", RED, "-")]
    covered = []
    for which, symbol, meaning, colour, dashes in arrows:
        tip = axes[which]
        if tip / view.reach @ ((crowd - plane.center) / view.reach) > 0:
            tip = -tip
        fits = _count_steps_to_margin(view, tip) >= 1
        tip = tip * min(_count_steps_to_margin(view, tip), 1)
        where = " in this plane" if plane.note else ""
        text = f"{symbol} = {format_value(plane.eigenvalues[which])} ({meaning}{where})"
        ends = plane.center + np.outer([0, 1], tip)
        ax.plot(*ends.T, dashes, color=colour, lw=2.6, solid_capstyle="butt", zorder=4, label=text)
        ax.annotate("", ends[1], ends[1] - 0.03 * tip, arrowprops=make_arrowhead(colour), zorder=4)
        # The name lies on the contour's tangent, which is parallel to the other axis, or else
        # beside an arrow that the viewport cuts short.
        normal, turn = _orient_text((axes[1 - which] if fits else tip) / view.reach)
        side = np.sign(normal @ (tip / view.reach if fits else -view.to_view(ends[1]))) or 1
        place = ends[1] if fits else ends[1] - 0.1 * tip / math.hypot(*tip / view.reach)
        ax.annotate(
            symbol,
            place,
            choose_font(1.2)["fontsize"] * side * normal,
            textcoords="offset points",
            rotation=turn,
            ha="center",
            va="center",
            color=colour,
            **choose_font(1.4),
            **make_halo(ax),
        )
        covered += [_sample_path(ends), place + 0.1 * side * normal * view.reach]
    return covered


def _count_steps_to_margin(view: Viewport, step: Array) -> float:
    """Return how many such steps lead from θ* to the viewport's margin."""
    ahead = _INSIDE - np.sign(step) * view.to_view(view.center)
    return float(1 / np.max(np.abs(step / view.reach) / ahead))


def _draw_constraints(ax: Axes, scene: Scene, view: Viewport) -> list[Array]:
    """Draw each constraint's line and the contour that touches them, and return points on them."""
    covered = []
    for i, (normal, value) in enumerate(scene.lines):
        ends = view.extend_line(normal, value)
        ax.plot(*ends.T, color=PINK, linewidth=3, zorder=5, label=None if i else "constraint")
        covered.append(_sample_path(ends))
    if scene.touching and scene.touching > scene.plane.minimum:
        outline = view.trace_contour(scene.measure_height(scene.touching))
        text = f"{scene.plane.quantity} = {format_value(scene.touching)}"
        ax.plot(*outline.T, color=get_text_colour(), linestyle="--", linewidth=2, label=text)
        covered.append(outline)
    return covered


def _draw_level_labels(
    ax: Axes, scene: Scene, view: Viewport, outlines: list[Array], occupied: Array, scale: float
) -> None:
    """Write each level on its contour, from the outside in, clear of the ``occupied`` points."""
    # This is a character's height in the view's coordinates, once the layout has shrunk the axes.
    em = 2.6 * choose_font(1.2)["fontsize"] * ax.figure.dpi / 72 / (scale * min(ax.bbox.size))
    last = None
    for level, outline in zip(scene.levels[::-1], outlines[::-1], strict=False):
        text, spots = scene.format_level(level), view.to_view(outline)
        tangents = np.gradient(spots, axis=0)
        half = 0.3 * em * len(text)
        usable = (np.abs(spots).max(axis=1) < 1 - half - em / 2) & tangents.any(axis=1)
        spots, tangents = spots[usable], tangents[usable]
        tangents = tangents / np.hypot(*tangents.T)[:, None]
        # The gap from the text's own stretch of the tangent to what is drawn already.
        offsets = occupied - spots[:, None]
        along = np.vecdot(offsets, tangents[:, None]).clip(-half, half)
        gap = np.linalg.norm(offsets - along[..., None] * tangents[:, None], axis=-1).min(axis=1)
        is_clear = gap > _CLEARANCE * em
        if not is_clear.any():
            continue
        if last is None:  # where the contours lie far apart, the text is upright and there is room
            radii = spots - view.to_view(view.center)
            apart = np.abs(radii[:, 0] * tangents[:, 1] - radii[:, 1] * tangents[:, 0])
            merit = apart * (2 + np.abs(tangents[:, 0])) * np.minimum(gap, 4 * em)
        else:
            merit = -np.hypot(*(spots - last).T)
        best = np.argmax(np.where(is_clear, merit, -np.inf))
        last = spots[best]
        occupied = np.vstack(
            [occupied, last + np.outer(np.linspace(-half, half, 5), tangents[best])]
        )
        x, y = view.middle + last * view.reach
        ax.text(
            x,
            y,
            text,
            rotation=_orient_text(tangents[best])[1],
            ha="center",
            va="center",
            clip_on=True,
            **choose_font(1.2),
            **make_halo(ax),
        )


def _sample_path(points: Array) -> Array:
    """Return a few hundred points on a path, some of them between its steps."""
    steps = points[:: len(points) // 200 + 1]
    between = max(120 // len(steps), 3)
    return np.vstack([steps, *np.linspace(steps[:-1], steps[1:], between)])


def _orient_text(tangent: Array) -> tuple[Array, float]:
    """Return a tangent's unit normal, and the angle at which text along it is upright."""
    turn = 90 - (90 - np.degrees(np.arctan2(tangent[1], tangent[0]))) % 180
    return np.array([-tangent[1], tangent[0]]) / np.hypot(*tangent), turn
