"""The orthogonality principle as a picture."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from .._model.solver import solve_quietly
from .._model.target import Source, select_target
from .._numerics.arrays import Array
from ..geometry import NameOrNumber, vectors
from ._marks import describe_restriction
from ._style import (
    BLUE,
    GREEN,
    GREY,
    RED,
    add_legend_below,
    choose_font,
    ensure_axes,
    format_value,
    get_text_colour,
    label_axes,
    make_arrowhead,
    make_halo,
    shorten_name,
)

# An oblique view that keeps the triangle of y, ŷ and e in its true shape.
_VIEW = np.array([[1, 0], [0.45, 0.3], [0, 1]])
_ORIGIN = np.zeros(3)


def projection(
    source: Source, *, target: NameOrNumber | None = None, ax: Axes | None = None
) -> Axes:
    """Draw y, its projection ŷ on the span of the features, and the error at a right angle.

    Lengths are root mean squares and are to scale, so the picture shows σ² = E|ŷ|² + J*.

    Parameters
    ----------
    source : Moments, Solution or Filter
    target : name or number, optional
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import mmse
    >>> projection(mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)).get_title()
    'The error is orthogonal to every feature'
    """
    best = solve_quietly(select_target(source, target))
    y, features = vectors(best)
    power = y**2
    y = y / (np.linalg.norm(y) or 1)
    estimate = y * [1, 0, 0]
    features = features * (0.62 if best.rank > 1 else y[0] + 0.25)  # a lone one passes ŷ
    ax = ensure_axes(ax, (8, 3.6 + 2.4 * y[2] ** 2))

    left = min([0, *features[:, 0]]) - 0.14
    right = max([y[0], *features[:, 0], 0.7]) + 0.2
    depth = 0.68 * (best.rank > 1)
    corners = np.array([[left, -depth, 0], [right, -depth, 0], [right, depth, 0], [left, depth, 0]])
    what = "feature" if len(best.names) == 1 else f"{len(best.names)} features"
    ax.fill(
        *(corners @ _VIEW).T,
        facecolor=(0.5, 0.5, 0.5, 0.16),
        edgecolor=GREY,
        label=f"span of the {what}",
    )
    for feature, text in zip(features, best.names, strict=False):
        _draw_arrow(ax, _ORIGIN, feature, GREEN, linewidth=2)
        _draw_name(
            ax, feature, shorten_name(text, 22), (6, 13 if feature[1] > 0 else -15), GREEN, 1.4
        )
    _draw_arrow(ax, _ORIGIN, y, get_text_colour(), label=f"y:  σ² = {format_value(power.sum())}")
    _draw_arrow(ax, _ORIGIN, estimate, BLUE, label=f"ŷ:  E|ŷ|² = {format_value(power[0])}")
    _draw_arrow(ax, estimate, y, RED, "--", label=f"e = y − ŷ:  J* = {format_value(power[2])}")
    size = min(0.06, y[2] / 3, y[0] / 3)
    right_angle = estimate + size * np.array([[-1, 0, 0], [-1, 0, 1], [0, 0, 1]])
    ax.plot(*(right_angle @ _VIEW).T, color=get_text_colour(), linewidth=1.3)
    _draw_name(ax, 0.8 * y, "y", (-10, 15), get_text_colour())
    _draw_name(ax, 0.92 * estimate, "ŷ", (0, -18), BLUE)
    _draw_name(ax, (y + estimate) / 2, "e", (15, 0), RED)
    ax.update_datalim([(0, -0.13), (0, y[2] + 0.06)])  # room for the labels
    ax.set_aspect("equal", adjustable="datalim")  # a box that shrank would mislead the layout
    ax.set_axis_off()
    note = "at θ*, which this fit is held away from" if describe_restriction(source) else ""
    label_axes(ax, "The error is orthogonal to every feature", "", "", note)
    add_legend_below(ax, gap=0.4)
    return ax


def _draw_arrow(
    ax: Axes,
    start: Array,
    end: Array,
    colour: ColorType,
    dashes: str = "-",
    *,
    linewidth: float = 3,
    label: str | None = None,
) -> None:
    """Draw an arrow between two points in space. Its shaft stops short, for a sharp tip."""
    tail, tip = start @ _VIEW, end @ _VIEW
    shaft = np.array([tail, tip - 0.03 * (tip - tail)])
    ax.plot(*shaft.T, color=colour, linestyle=dashes, linewidth=linewidth, label=label)
    ax.annotate("", tip, tip - 0.01 * (tip - tail), arrowprops=make_arrowhead(colour))


def _draw_name(
    ax: Axes,
    place: Array,
    text: str,
    offset: tuple[float, float],
    colour: ColorType,
    scale: float = 1.8,
) -> None:
    """Write a name beside a point in space, at an ``offset`` in tenths of an em."""
    ax.annotate(
        text,
        place @ _VIEW,
        tuple(np.multiply(offset, choose_font(0.1)["fontsize"])),
        textcoords="offset points",
        ha="center",
        va="center",
        color=colour,
        **choose_font(scale),
        **make_halo(ax),
    )
