"""What all figures share: colours, fonts, new axes, legends and saving."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, SupportsFloat, TypeAlias

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.colors import to_rgb, to_rgba
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.patheffects import withStroke
from matplotlib.transforms import offset_copy
from matplotlib.typing import ColorType

from .._numerics.arrays import Array
from .._support.files import PathLike, write_atomically
from .._support.text import escape_controls, format_number

# Keywords for matplotlib, whose values are of many types.
Style: TypeAlias = dict[str, Any]

_FULL_SIZE_INCHES = 4.5  # a smaller panel has no room for a square plot and labels of full size
_SMALLEST_SCALE = 0.55  # text at a smaller share of the style's font size could not be read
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
    """Return the name of one installed font with Chinese characters, or no name."""
    names = {entry.name for entry in font_manager.fontManager.ttflist}
    return sorted(name for name in names if name.startswith(_CJK))[:1]


def choose_font(scale: float = 1.3) -> Style:
    """Return text settings at ``scale`` times the font size, under which $ is plain text."""
    families = [*mpl.rcParams["font.family"], "DejaVu Sans", *_find_chinese_fonts()]
    return {
        "fontfamily": families,
        "fontsize": scale * mpl.rcParams["font.size"],
        "parse_math": False,
        "usetex": False,
    }


def shorten_name(text: str, most: int = 44) -> str:
    """Return a user's text with its control characters escaped, cut to ``most`` characters."""
    text = escape_controls(text)
    return text if len(text) <= most else f"{text[: most - 2]}…{text[-1]}"


def format_value(value: SupportsFloat, digits: int = 3) -> str:
    """Format a number to some significant digits, with a true minus sign."""
    return format_number(float(f"{float(value):.{digits}g}"), max(digits, 6)).replace("-", "−")


def get_text_colour() -> ColorType:
    """Return the colour of text in the matplotlib style that is in force."""
    return mpl.rcParams["text.color"]


def get_background(ax: Axes) -> tuple[float, float, float]:
    """Return the colour behind what is drawn on ``ax``."""
    colours = (ax.get_facecolor(), ax.figure.get_facecolor(), "white")
    return next(to_rgb(colour) for colour in colours if to_rgba(colour)[3])


def make_halo(ax: Axes) -> Style:
    """Return the settings that keep a label legible over lines."""
    return {
        "path_effects": [
            withStroke(
                linewidth=min(0.4 * mpl.rcParams["font.size"], 4), foreground=get_background(ax)
            )
        ],
        "zorder": 9,
    }


def make_arrowhead(colour: ColorType) -> Style:
    """Return the properties of an arrow that ends exactly on its point."""
    return {
        "arrowstyle": "-|>",
        "color": colour,
        "mutation_scale": min(2.4 * mpl.rcParams["font.size"], 24),
        "shrinkA": 0,
        "shrinkB": 0,
    }


def make_star(ax: Axes) -> Style:
    """Return the settings for the marker of θ*."""
    return {
        "marker": "*",
        "linestyle": "",
        "markersize": 20,
        "color": get_text_colour(),
        "markeredgecolor": get_background(ax),
        "zorder": 8,
    }


def choose_level_colours(ax: Axes, count: int) -> Array:
    """Return colours from the bowl's bottom to its rim, all visible on the background."""
    low, high = (0.05, 0.72) if sum(get_background(ax)) > 1.5 else (0.35, 0.95)
    return mpl.colormaps["viridis"](np.linspace(low, high, count))


def get_enlargement() -> float:
    """Return how much to enlarge a figure for a large font: less than the font itself grows."""
    return max(mpl.rcParams["font.size"] / 10, 1) ** 0.6


def make_figure(
    size: tuple[float, float], layout: Literal["constrained"] | None = "constrained"
) -> Figure:
    """Make a figure that ``plt.show()`` and notebooks know about."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout=layout)


def ensure_axes(ax: Axes | None, size: tuple[float, float] = (7.2, 4.4)) -> Axes:
    """Return the caller's axes, or else the axes of a new figure of this size in inches."""
    if ax is None:
        ax = make_figure((size[0] * get_enlargement(), size[1] * get_enlargement())).add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def label_axes(ax: Axes, title: str, x: str, y: str, note: str = "") -> None:
    """Set the title, with a smaller note under it, and the axis labels."""
    size = mpl.rcParams["font.size"]
    note = wrap_text(note, _measure_width(ax), 1.15)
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


def add_legend(owner: Axes | Figure, *entries: Sequence[object], **where: Any) -> Legend:
    """Add a legend in the figures' font. ``entries`` may give its handles and their labels."""
    settings = choose_font(1.25)
    font = {"family": settings["fontfamily"], "size": settings["fontsize"]}
    legend = owner.legend(*entries, frameon=False, prop=font, **where)  # type: ignore[call-overload]
    for text in legend.get_texts():
        text.set(**settings)
    return legend


def add_legend_below(
    ax: Axes,
    handles: Sequence[Artist | tuple[Artist, ...]] | None = None,
    labels: Sequence[str] = (),
    *,
    gap: float = 4.4,
    columns: int | None = None,
) -> None:
    """Add a legend ``gap`` ems under the axes, by default in as many columns as fit."""
    if handles is None:
        handles, labels = ax.get_legend_handles_labels()
    gap_inches = gap * mpl.rcParams["font.size"] / 72
    figure = ax.figure.canvas.figure
    # A layout engine makes room for a legend, and so has an earlier call on the same axes.
    has_room = figure.get_layout_engine() is not None or ax.get_legend() is not None
    legend = add_legend(
        ax,
        handles,
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=offset_copy(ax.transAxes, figure, y=-gap_inches),
        ncols=columns or count_legend_columns(labels, _measure_width(ax), 2),
        borderaxespad=0,
        columnspacing=1,
        labelspacing=0.3,
    )
    if not has_room:
        _make_room_below(ax, gap_inches * figure.dpi + legend.get_window_extent().height)


def _make_room_below(ax: Axes, pixels: float) -> None:
    """Raise the axes' bottom edge, so that what hangs under it covers no other panel."""
    slot = ax.get_subplotspec()
    if slot is None:  # the caller has placed these axes by hand
        return
    box = slot.get_position(ax.figure)  # type: ignore[arg-type]
    floor = box.y0 if slot.get_gridspec().nrows > 1 else 0
    share = (floor + pixels / ax.figure.bbox.height - box.y0) / box.height
    if not 0 < share < 1:
        return
    # The slot is split, as for a colour bar, so that a later tight_layout() keeps the room.
    upper = slot.subgridspec(2, 1, height_ratios=[1 - share, share], hspace=0)[0]
    for twin in ax.figure.axes:
        if twin.get_subplotspec() == slot:
            twin.set_subplotspec(upper)


def choose_panel_scale(ax: Axes) -> float:
    """Return the size for text and marks: 1, or less if the axes are a small panel of a grid."""
    slot = ax.get_subplotspec()
    if slot is None or slot.get_gridspec().get_geometry() == (1, 1):
        return 1.0
    rows, columns = slot.get_gridspec().get_geometry()
    shares = np.array([len(slot.colspan) / columns, len(slot.rowspan) / rows])
    inches = min(shares * ax.figure.bbox.size) / ax.figure.dpi
    return float(np.clip(inches / _FULL_SIZE_INCHES, _SMALLEST_SCALE, 1))


def count_legend_columns(labels: Sequence[str], inches: float, most: int) -> int:
    """Count the columns of a legend that fit in a width, at about half an em a character."""
    for count in range(min(most, len(labels)), 1, -1):
        widest = [max(map(len, column)) for column in np.array_split(labels, count)]
        if sum(0.55 * width + 4 for width in widest) * choose_font(1.25)["fontsize"] < 72 * inches:
            return count
    return 1


def wrap_text(text: str, inches: float, scale: float) -> str:
    """Break ``text`` into lines that fit a width, at ``scale`` times the font size."""
    width = max(int(72 * inches / (0.54 * choose_font(scale)["fontsize"])), 20)
    return "\n".join(textwrap.fill(line, width) for line in text.splitlines())


def _measure_width(ax: Axes) -> float:
    """Return the width in inches that the axes and their labels may take up."""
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
