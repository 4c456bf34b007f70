"""Draw a scene in space: the bowl, with its contours on it and on the floor."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from matplotlib.ticker import FixedFormatter, MaxNLocator
from mpl_toolkits.mplot3d import Axes3D
from mpl_toolkits.mplot3d.axis3d import Axis

from .._numerics.arrays import Array
from ._scene import Scene
from ._style import (
    PINK,
    RED,
    choose_font,
    choose_level_colours,
    format_value,
    get_background,
    get_text_colour,
    label_axes,
    make_star,
    shorten_name,
)
from ._viewport import Viewport

_WALLS = np.array([-1, 1])


def draw_surface(ax: Axes3D, scene: Scene) -> None:
    """Draw the bowl up to its outer contour, θ*, and each path at its true J."""
    plane, levels, view = scene.plane, scene.levels, scene.viewport
    rise = levels[-1] - plane.minimum
    # The floor is J = 0, unless J* is so high that the bowl would then look flat.
    floor = 0 if plane.minimum < rise / 2 else plane.minimum - rise / 5
    points = _make_mesh(view)
    height = plane.cost(points)
    depth = ((height - plane.minimum) / rise).clip(0, 1)
    shade = choose_level_colours(ax, 256)[(255 * depth).astype(int)]
    ax.computed_zorder = False
    ax.plot_surface(
        *np.moveaxis(points, -1, 0),
        height,
        facecolors=shade,
        rstride=1,
        cstride=1,
        alpha=0.62,
        linewidth=0,
        shade=False,
        antialiased=False,
        rasterized=True,
        zorder=2,
    )
    for level, colour in zip(levels, choose_level_colours(ax, len(levels)), strict=True):
        share = scene.measure_height(level)
        width = 1.5 if level == levels[-1] else 0.8
        walls = view.make_sheet(share, _WALLS, view.space_along(share, *view.stretch))
        for wall in walls if plane.rank else ():
            ax.plot(*wall.T, floor, color=colour, linewidth=1.3, zorder=1)
            ax.plot(*wall.T, level, color=get_text_colour(), linewidth=width, alpha=0.8, zorder=3)
    if not view.is_whole and plane.rank:
        bed = view.make_sheet(1, np.zeros(1), view.space_along(1, *view.stretch))[0]
        ax.plot(*bed.T, plane.cost(bed), color=RED, linewidth=3, zorder=4)
    if floor == 0:  # the stalk is as tall as J*
        stalk = np.outer(plane.center, [1, 1])
        ax.plot(*stalk, [0, plane.minimum], color=get_text_colour(), linestyle=":", zorder=4)
    ax.plot(*plane.center, plane.minimum, **make_star(ax), label=scene.best_label)
    _draw_marks(ax, scene, view)

    top = max([levels[-1], *(track.cost.max() for track in scene.tracks)])
    shown = view.to_view(np.vstack([*points, *(track.points for track in scene.tracks)]))
    low, high = shown.min(axis=0), shown.max(axis=0)
    half = 0.52 * max(high - low)  # of a square floor, with a small margin
    ends = view.middle + view.reach * ((low + high) / 2 + np.c_[_WALLS] * half)
    ax.set(xlim=ends[:, 0], ylim=ends[:, 1], zlim=(floor, top))
    _set_up_axes(ax, scene, view)


def _make_mesh(view: Viewport) -> Array:
    """Return points under the surface: rings for a whole bowl, and strips for a valley."""
    if not view.is_whole:
        return view.make_sheet(1, np.linspace(-1, 1, 49), np.linspace(*view.stretch, 13))
    rim = view.trace_contour(1)[:-1][np.r_[0:91:3, 94:182:3]]
    return view.center + np.linspace(0, 1, 25)[:, None, None] * (rim - view.center)


def _draw_marks(ax: Axes3D, scene: Scene, view: Viewport) -> None:
    """Draw the constraints, the confidence region and the paths on the surface."""
    for i, (normal, value) in enumerate(scene.lines):
        start, end = view.extend_line(normal, value)
        line = np.linspace(start, end, 2000)
        cost = scene.plane.cost(line)
        on = (cost <= scene.levels[-1]) & (np.abs(view.to_view(line)).max(axis=1) <= 1)
        text = None if i else "constraint"
        ax.plot(*line[on].T, cost[on], color=PINK, linewidth=3, zorder=5, label=text)
    if region := scene.region:
        style = {"color": get_text_colour(), "linestyle": "--", "linewidth": 2.5, "zorder": 5}
        ax.plot(*region.points.T, region.cost, label=region.label, **style)
    for track in scene.tracks:
        if track.style["linestyle"]:  # an edge, to set it off from the surface in greyscale too
            edge = {
                "color": get_background(ax),
                "linewidth": track.style["linewidth"] + 2,
                "zorder": 4,
            }
            ax.plot(*track.points.T, track.cost, **edge)
        ax.plot(*track.points.T, track.cost, label=track.label, **track.style)


def _set_up_axes(ax: Axes3D, scene: Scene, view: Viewport) -> None:
    """Set the point of view, the ticks and the labels."""
    # Look across a bowl's long axis, to see its width, and along a valley, to see its profile.
    long = view.along / view.reach
    if view.is_whole:
        azimuth = -58 if long[0] * long[1] > 0 else -122
    else:
        azimuth = -110 if long[0] * long[1] > 0 else -70
    ax.view_init(elev=22 if view.is_whole else 32, azim=azimuth)
    ax.set_box_aspect((1, 1, 0.9), zoom=1.0)
    ax.grid(False)
    x, y = (shorten_name(text, 28) for text in scene.labels)
    label_axes(ax, f"MSE surface{scene.title}", x, y, scene.note)
    ax.title.set_y(1)
    quantity = scene.plane.quantity
    ax.set_zlabel(quantity, rotation=0 if quantity == "J" else 90, **choose_font(1.4))
    ax.zaxis.set_rotate_label(False)
    side = "lower" if azimuth > -90 else "upper"  # on the left in either view
    ax.zaxis.set_ticks_position(side)
    ax.zaxis.set_label_position(side)
    _set_ticks(ax.zaxis, ax.get_zlim(), 5, scene.format_level, slant=1)
    _set_ticks(ax.xaxis, ax.get_xlim(), 4, _format_weight, slant=abs(np.cos(np.radians(azimuth))))
    _set_ticks(ax.yaxis, ax.get_ylim(), 4, _format_weight, slant=abs(np.sin(np.radians(azimuth))))


def _format_weight(value: float) -> str:
    """Format a tick on a weight's axis."""
    return format_value(value, 6)


def _set_ticks(
    axis: Axis, limits: tuple[float, float], most: int, text: Callable[[float], str], slant: float
) -> None:
    """Set round ticks, and move the label past them, which matplotlib does not do in 3-D.

    ``slant`` is 1 for an axis that is upright on the screen, and 0 for one that lies flat.
    """
    ticks = MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]).tick_values(*limits)
    shown = {tick: text(tick) for tick in ticks if limits[0] <= tick <= limits[1]}
    # Given labels, set_ticks would place them as if on flat axes. Before its first drawing,
    # matplotlib 3.9 takes those places for true, and a constrained layout collapses.
    axis.set_ticks([*shown])
    axis.set_major_formatter(FixedFormatter([*shown.values()]))
    for tick in axis.get_major_ticks():
        tick.label1.set(ha="right" if slant == 1 else "center", va="center")
    axis.set_pane_color((0.5, 0.5, 0.5, 0.06))
    em = choose_font(1.2)["fontsize"]
    width = 0.6 * em * max(map(len, shown.values()), default=0) * slant
    if slant == 1:
        axis.set_tick_params(pad=-3)
        axis.labelpad = 0.75 * width + em / 2 - 8
    else:
        axis.set_tick_params(pad=width / 3 + em / 2 - 6)
        axis.labelpad = 0.75 * width + 1.4 * em - 12
