"""The cost surface: as contours, in space, or both."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, TypedDict, Unpack, cast

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d import Axes3D
from numpy.typing import ArrayLike

from .._model.posterior import Posterior
from .._model.target import Source
from ..geometry import NameOrNumber, Pair
from ._contours import draw_contours, draw_parabola
from ._marks import Paths
from ._posterior import draw_posterior
from ._scene import Scene, build_scene
from ._style import (
    add_legend,
    add_legend_below,
    choose_font,
    choose_panel_scale,
    count_legend_columns,
    ensure_axes,
    get_enlargement,
    make_figure,
    wrap_text,
)
from ._surface import draw_surface


class ContourKeywords(TypedDict, total=False):
    """The keywords of `contours` that choose the plane and its marks."""

    eigen: Sequence[int] | None
    target: NameOrNumber | None
    paths: Paths
    ridge_path: bool
    levels: ArrayLike | None
    confidence: float | None
    aspect: Literal["auto", "equal"]


def contours(
    source: Source | Posterior,
    pair: Pair = None,
    others: str = "optimized",
    *,
    eigen: Sequence[int] | None = None,
    target: NameOrNumber | None = None,
    paths: Paths = (),
    ridge_path: bool = False,
    levels: ArrayLike | None = None,
    confidence: float | None = None,
    aspect: Literal["auto", "equal"] = "auto",
    ax: Axes | None = None,
) -> Axes:
    """Draw the contours of J with their eigen-axes. A single real weight gives a parabola.

    Parameters
    ----------
    source : Moments, Solution, Filter or Posterior
        A fit with a ridge, constraints or bounds is marked beside θ*, and a constraint on the
        weights shown is a line, with the contour that touches it. A posterior gives the error
        ellipse of the signals in ``pair`` beside their prior's, at a ``confidence`` of 0.95.
    pair, others, eigen, target
        Which plane to draw, as for `mmse.geometry.section`.
    paths : sequence or dict
        Results of `steepest_descent`, recorded runs of adaptive filters, or arrays of shape
        (steps, features). A dict's keys label them.
    ridge_path : bool
        Add the path that θ follows as the ridge grows.
    levels : array_like, optional
        Values of J. By default they are round, and reach past θ = 0 and the paths.
    confidence : float, optional
        Mark the joint confidence region of the two weights at this level, such as 0.95.
    aspect : {"auto", "equal"}
        "equal" keeps both axes at one scale even for weights in very unlike units.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import mmse
    >>> m = mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)
    >>> contours(m, paths=[mmse.adaptive.steepest_descent(m, start=[-2, 4])]).get_title()
    'Contours of J(θ)'
    """
    if isinstance(source, Posterior):
        is_given = [option is not None for option in (eigen, target, levels)]
        has_paths = not isinstance(paths, tuple) or bool(paths)
        if any(is_given) or has_paths or ridge_path or others != "optimized":
            raise ValueError("a posterior takes only pair, confidence, aspect and ax")
        return draw_posterior(source, pair, confidence, aspect == "equal", ax)
    shown = build_scene(
        source,
        pair,
        others,
        eigen=eigen,
        target=target,
        paths=paths,
        ridge_path=ridge_path,
        levels=levels,
        confidence=confidence,
        aspect=aspect,
    )
    return _draw_flat(shown, ax)


def surface(
    source: Source,
    pair: Pair = None,
    others: str = "optimized",
    *,
    ax: Axes3D | None = None,
    **options: Unpack[ContourKeywords],
) -> Axes3D:
    """Draw the bowl of J in space. A single real weight gives a parabola, on plain axes.

    Parameters
    ----------
    source, pair, others, **options
        As for `contours`.
    ax : Axes3D, optional

    Returns
    -------
    Axes3D

    Examples
    --------
    >>> import mmse
    >>> surface(mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)).name
    '3d'
    """
    shown = build_scene(source, pair, others, in_space=True, **options)
    if len(shown.plane.center) == 1:
        return _draw_flat(shown, ax)
    if ax is None:
        ax = make_figure((7.6 * get_enlargement(), 7.4 * get_enlargement())).add_subplot(
            projection="3d"
        )
    else:
        ax = _check_3d(ax)
    draw_surface(ax, shown)
    add_legend_below(ax, gap=2.6)
    return ax


def overview(
    source: Source,
    pair: Pair = None,
    others: str = "optimized",
    *,
    ax: Sequence[Axes] | None = None,
    **options: Unpack[ContourKeywords],
) -> Figure:
    """Draw the surface beside its contours. A single real weight gives a parabola.

    Parameters
    ----------
    source, pair, others, **options
        As for `contours`.
    ax : (Axes3D, Axes), optional

    Returns
    -------
    Figure

    Examples
    --------
    >>> import mmse
    >>> len(overview(mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)).axes)
    2
    """
    shown = build_scene(source, pair, others, in_space=True, **options)
    if ax is not None and (not hasattr(ax, "__len__") or len(ax) != 2):
        raise TypeError(
            'overview draws on two axes; pass ax=(axes with projection="3d", plain axes)'
        )
    if len(shown.plane.center) == 1:
        return cast("Figure", _draw_flat(shown, None if ax is None else ax[1]).figure)
    if ax is not None:
        draw_surface(_check_3d(ax[0]), shown)
        return cast("Figure", _draw_flat(shown, ax[1]).figure)
    return _draw_side_by_side(shown)


def _draw_side_by_side(shown: Scene) -> Figure:
    """Draw the surface and the contours on a new figure, over one legend."""
    # The layout is in inches: an automatic one misplaces 3-D labels, and draws everything twice.
    em = choose_font(1)["fontsize"] / 72
    side = 4.9 * get_enlargement()
    width = 2 * side + 0.6 + 14.5 * em
    figure = make_figure((width, 6.4), layout=None)
    bowl: Axes3D = figure.add_axes((0, 0, 1, 1), projection="3d")
    flat = figure.add_axes((0, 0, 1, 1))
    draw_surface(bowl, shown._replace(note=""))
    draw_contours(flat, shown._replace(note=""))
    handles, labels = flat.get_legend_handles_labels()
    columns = count_legend_columns(labels, width - 0.5, 4 if len(labels) == 4 else 3)
    add_legend(
        figure,
        handles,
        labels,
        loc="lower center",
        ncols=columns,
        borderaxespad=0.2,
        columnspacing=1.2,
    )
    note = wrap_text(shown.note[:1].upper() + shown.note[1:].replace("\n", "; "), width - 0.5, 1.3)
    legend_rows = math.ceil(len(labels) / columns)
    bottom = em * (5.8 + 2 * legend_rows)
    height = bottom + side + em * (3.6 + 1.9 * len(note.splitlines()))
    figure.set_size_inches(width, height)
    if note:
        figure.suptitle(note, y=1 - 0.1 / height, **choose_font(1.3))
    size = np.array([width, height, width, height])
    inset = max(bowl.zaxis.labelpad / 72 - 2 * em, 0)  # for wide ticks
    box = side + 0.6 - inset
    bowl.set_position(tuple([4.5 * em + inset, bottom - 0.35 + inset, box, box] / size))
    flat.set_position(tuple([width - side - 0.2, bottom, side, side] / size))
    bowl.set_title(bowl.get_title(), y=1, pad=0.8 * 72 * em, **choose_font(1.5))
    bowl.title.set_y(1 - 0.25 / box)
    return figure


def _draw_flat(shown: Scene, ax: Axes | None) -> Axes:
    """Draw the contours, or the parabola of one weight, with a legend."""
    if ax is not None and ax.name == "3d":
        raise TypeError(
            'contours, and the parabola of one weight, need axes without projection="3d"'
        )
    is_parabola = len(shown.plane.center) == 1
    ax = ensure_axes(ax, (7.2, 5.2) if is_parabola else (7.2, 7.4))
    scale, earlier_lines = choose_panel_scale(ax), len(ax.lines)
    with mpl.rc_context({"font.size": scale * mpl.rcParams["font.size"]}):
        if is_parabola:
            draw_parabola(ax, shown)
        else:
            draw_contours(ax, shown, scale)
        for line in ax.lines[earlier_lines:]:
            line.set_linewidth(scale * line.get_linewidth())
            line.set_markersize(scale * line.get_markersize())
        add_legend_below(ax)
    return ax


def _check_3d(ax: Axes) -> Axes3D:
    """Return the axes, or refuse them if they are not 3-D."""
    if ax.name != "3d":
        raise TypeError('a surface needs 3-D axes; make them with fig.add_subplot(projection="3d")')
    return ax
