"""A descent as a GIF."""

from __future__ import annotations

from pathlib import Path
from typing import Unpack, cast

import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from .._model.target import Source
from .._support.files import PathLike, write_atomically
from ..adaptive import Descent, Run
from ..geometry import Pair
from ._bowl import ContourKeywords, contours
from ._scene import build_scene
from ._style import choose_font

_AT_REST = 2e-3  # this share of a path's extent is about a pixel
_MOST_FRAMES = 60  # a quarter of a minute


def animate(
    source: Source,
    path: Descent | Run | ArrayLike,
    file: PathLike,
    *,
    pair: Pair = None,
    others: str = "optimized",
    **options: Unpack[ContourKeywords],
) -> None:
    """Save a GIF of a descent or a recorded run, moving over the contours.

    Parameters
    ----------
    source : Moments, Solution or Filter
    path : Descent, Run, or array_like of shape (steps, features)
    file : path
    pair, others, **options
        As for `contours`.

    Examples
    --------
    >>> import mmse
    >>> m = mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)
    >>> animate(m, mmse.adaptive.steepest_descent(m, steps=3), "descent.gif")
    """
    from matplotlib import pyplot

    if Path(file).suffix.lower() != ".gif":
        raise ValueError(f"an animation is saved as a GIF; end the name {file} in .gif")
    if "paths" in options:
        raise TypeError("an animation shows one path, its second argument; leave out paths=")
    options["paths"] = [path]
    ax = contours(source, pair, others, **options)
    figure = cast("Figure", ax.figure)
    try:
        # The tracks are the last lines drawn, and the path is the first of them.
        line = ax.lines[-len(build_scene(source, pair, others, **options).tracks)]
        points = np.asarray(line.get_xydata())
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # so that the frames neither shift nor wait for it
        # Early steps get a frame each, and those after the path has come to rest get none.
        is_moving = np.abs(points - points[-1]) > _AT_REST * np.ptp(points, axis=0)
        last_move = int(np.flatnonzero(is_moving.any(axis=1)).max(initial=0))
        count = min(last_move + 2, len(points))
        ends = np.unique(np.geomspace(1, count, _MOST_FRAMES).round().astype(int))
        counter = ax.text(
            0.98, 0.98, "", transform=ax.transAxes, ha="right", va="top", **choose_font()
        )

        def draw_frame(end: int) -> list[Artist]:
            line.set_data(*points[:end].T)
            counter.set_text(f"step {end - 1}")
            return [line, counter]

        with write_atomically(file) as scratch:
            FuncAnimation(figure, draw_frame, ends).save(scratch, PillowWriter(fps=4), dpi=90)
    finally:
        pyplot.close(figure)
