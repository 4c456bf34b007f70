"""What all figures share: colours, type, new axes and saving."""

from __future__ import annotations

import textwrap
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.colors import to_rgb, to_rgba
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.transforms import offset_copy

from .._numerics.arrays import Array
from .._support.files import PathLike, write_atomically
from .._support.text import escape_controls, format_number

# After Okabe and Ito's colour-blind-safe set, at a lightness that shows on white and on black.
RED, BLUE, GREEN = "#D55E00", "#1F86C8", "#009E73"
PINK, AMBER, GREY = "#C2589B", "#C99000", "#8A8A8A"
_CJK = (
    "Noto Sans CJK",
    "Noto Sans SC",
    "Source Han Sans",
    "WenQuanYi",
    "Microsoft YaHei",
    "SimHei",
    "PingFang",
    "Hiragino Sans",
    "Arial Unicode",
    "Droid Sans Fallback",
)


@cache
def _find_chinese_fonts() -> list[str]:
    names = {entry.name for entry in font_manager.fontManager.ttflist}
    return sorted(name for name in names if name.startswith(_CJK))[:1]


def choose_font(scale: float = 1.3) -> dict[str, Any]:
    """Text settings under which a column's name is never read as mathematics."""
    families = [*mpl.rcParams["font.family"], "DejaVu Sans", *_find_chinese_fonts()]
    return {
        "fontfamily": families,
        "fontsize": scale * mpl.rcParams["font.size"],
        "parse_math": False,
        "usetex": False,
    }


def shorten_name(text: str, most: int = 44) -> str:
    """A user's text, short enough for a label."""
    text = escape_controls(text)
    return text if len(text) <= most else f"{text[: most - 2]}…{text[-1]}"


def format_value(value: Any, digits: int = 3) -> str:
    """A number with a true minus sign."""
    return format_number(float(f"{value:.{digits}g}"), max(digits, 6)).replace("-", "−")


def get_text_colour() -> Any:
    """The style's colour for text."""
    return mpl.rcParams["text.color"]


def get_background(ax: Any) -> Any:
    """The colour behind what is drawn on ``ax``."""
    colours = (ax.get_facecolor(), ax.figure.get_facecolor(), "white")
    return next(to_rgb(colour) for colour in colours if to_rgba(colour)[3])


def make_halo(ax: Any) -> dict[str, Any]:
    """Settings that keep a label legible over lines."""
    return {"path_effects": [withStroke(linewidth=4, foreground=get_background(ax))], "zorder": 9}


def make_arrowhead(colour: Any) -> dict[str, Any]:
    """The properties of an arrow that ends exactly on its point."""
    return {"arrowstyle": "-|>", "color": colour, "mutation_scale": 24, "shrinkA": 0, "shrinkB": 0}


def make_star(ax: Any) -> dict[str, Any]:
    """The marker of θ*."""
    return {
        "marker": "*",
        "linestyle": "",
        "markersize": 20,
        "color": get_text_colour(),
        "markeredgecolor": get_background(ax),
        "zorder": 8,
    }


def choose_level_colours(ax: Any, count: int) -> Array:
    """From the bowl's bottom to its rim, within the part of viridis that shows on the paper."""
    low, high = (0.05, 0.72) if sum(get_background(ax)) > 1.5 else (0.35, 0.95)
    return mpl.colormaps["viridis"](np.linspace(low, high, count))


def get_enlargement() -> float:
    """How much to enlarge a figure for the font: less than the font, so that the text gains."""
    return max(mpl.rcParams["font.size"] / 10, 1) ** 0.6


def make_figure(size: tuple[float, float], layout: str | None = "constrained") -> Any:
    """A figure that ``plt.show()`` and notebooks know about."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout=layout)


def ensure_axes(ax: Any, size: tuple[float, float] = (7.2, 4.4)) -> Axes:
    """The caller's axes, or new ones."""
    if ax is None:
        ax = make_figure((size[0] * get_enlargement(), size[1] * get_enlargement())).add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def label_axes(ax: Any, title: str, x: str, y: str, note: str = "") -> None:
    """Set the title, with a smaller note under it, and the axis labels."""
    size = mpl.rcParams["font.size"]
    note = wrap_text(note, _inches(ax), 1.15)
    ax.set_title(title, pad=0.8 * size + 1.45 * size * len(note.splitlines()), **choose_font(1.5))
    if note:
        ax.annotate(
            note,
            (0.5, 1),
            (0, 0.6 * size),
            xycoords="axes fraction",
            textcoords="offset points",
            ha="center",
            va="bottom",
            **choose_font(1.15),
        )
    ax.set_xlabel(x, **choose_font(1.4))
    ax.set_ylabel(y, **choose_font(1.4))
    ax.tick_params(which="both", labelsize=1.2 * size)


def add_legend(owner: Any, *entries: Any, **where: Any) -> None:
    """A legend in the figures' type."""
    settings = choose_font(1.25)
    found = owner.legend(
        *entries,
        frameon=False,
        prop={"family": settings["fontfamily"], "size": settings["fontsize"]},
        **where,
    )
    for text in found.get_texts():
        text.set(**settings)


def add_legend_below(ax: Any, *entries: Any, gap: float = 4.4, columns: int | None = None) -> None:
    """A legend ``gap`` ems under the axes, by default in as many columns as fit."""
    below = offset_copy(ax.transAxes, ax.figure, y=-gap * mpl.rcParams["font.size"], units="points")
    handles, labels = entries or ax.get_legend_handles_labels()
    columns = columns or count_legend_columns(labels, _inches(ax), 2)
    add_legend(
        ax,
        handles,
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=columns,
        borderaxespad=0,
        columnspacing=1,
        labelspacing=0.3,
    )


def count_legend_columns(labels: list[str], inches: float, most: int) -> int:
    """How many columns of a legend fit in a width, at about half an em a character."""
    for count in range(min(most, len(labels)), 1, -1):
        widest = [max(map(len, column)) for column in np.array_split(labels, count)]
        if sum(0.55 * width + 4 for width in widest) * choose_font(1.25)["fontsize"] < 72 * inches:
            return count
    return 1


def wrap_text(text: str, inches: float, scale: float) -> str:
    """``text`` broken into lines that fit a width."""
    width = max(int(72 * inches / (0.54 * choose_font(scale)["fontsize"])), 20)
    return "\n".join(textwrap.fill(line, width) for line in text.splitlines())


def _inches(ax: Any) -> float:
    """The width that the axes and their labels may take up."""
    spec = ax.get_subplotspec()
    if spec:
        share = len(spec.colspan) / spec.get_gridspec().ncols
    else:
        share = 1.15 * ax.get_position().width
    return 0.92 * share * ax.figure.bbox.width / ax.figure.dpi


def check_format(path: PathLike) -> None:
    """Refuse a file name whose suffix matplotlib cannot write."""
    if Path(path).suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"cannot tell the format of {path}; end its name in .png, .svg or .pdf")


def save(drawn: Figure | Axes, path: PathLike, dpi: float = 130) -> None:
    """Write the figure that a plot function drew on, whole or not at all.

    Parameters
    ----------
    drawn : Figure or Axes
    path : path
        Its suffix gives the format: .png, .svg, .pdf and others.
    dpi : float

    Examples
    --------
    >>> import mmse
    >>> save(mmse.plot.contours(mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)), "bowl.pdf")
    """
    check_format(path)
    with write_atomically(path) as scratch:
        drawn.figure.canvas.figure.savefig(scratch, dpi=dpi)  # the whole of a subfigure's figure
