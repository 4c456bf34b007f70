"""Charts of a fit and of a selection."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .. import geometry, selection
from .._model.solver import solve_quietly
from .._model.target import Source, select_target
from ..geometry import NameOrNumber
from ..signal import LinearPrediction
from ._filters import draw_model_spectrum, is_model
from ._style import (
    BLUE,
    GREY,
    RED,
    add_legend,
    add_legend_below,
    choose_font,
    ensure_axes,
    format_value,
    label_axes,
    shorten_name,
)

_MOST_BARS = 20  # more names than this crowd a slide
_MOST_NAMED_STEPS = 25  # and more than this overlap along an axis
_LINEAR_SPREAD = 50  # eigenvalues further apart leave the small ones unreadable on a linear axis


def spectrum(
    source: Source | LinearPrediction,
    *,
    target: NameOrNumber | None = None,
    rate: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each eigenvalue of Φ beside the share of y that its direction explains.

    For a predictor of horizon 1, draw the power spectrum of the signal that it models instead.
    To see its eigenvalues, pass its ``solution``.

    Parameters
    ----------
    source : Moments, Solution, Filter or LinearPrediction
    target : name or number, optional
        The target to draw, or the channel of a predictor.
    rate : float, optional
        A predictor's sampling rate in Hz. By default frequency is in cycles per sample.
    ax : Axes, optional

    Examples
    --------
    >>> import mmse
    >>> len(spectrum(mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)).patches)
    2
    """
    if is_model(source):
        return draw_model_spectrum(source, target, rate, ax)
    if rate is not None:
        raise ValueError("only a predictor of horizon 1 has a spectrum in Hz; leave out rate")
    best = solve_quietly(select_target(source, target))
    ax = ensure_axes(ax)
    values = best.moments.eigenvalues[: best.rank]
    index = np.arange(len(best.names))
    shown = index[: best.rank + 1]  # the rest are zero, and may be thousands
    shares = geometry.shares(best)[shown]
    bars = ax.bar(shown, shares, 0.6, color=BLUE, alpha=0.75)
    twin = ax.twinx()
    (line,) = twin.plot(
        values,
        "o-",
        color=RED,
        linewidth=2,
        markersize=9 if len(index) < 30 else 3,
    )
    if best.rank and values[0] > _LINEAR_SPREAD * values[-1]:
        twin.set_yscale("log")
    else:
        twin.set_ylim(bottom=0)
    zeros = len(index) - best.rank
    label_axes(twin, "", "", "eigenvalue λ")
    label_axes(
        ax,
        "Spectrum of Φ",
        "eigen-direction",
        "share of σ² explained",
        f"the last {zeros} of the {len(index)} eigenvalues: 0" if zeros else "",
    )
    twin.spines["top"].set_visible(ax.spines["top"].get_visible())
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    add_legend_below(ax, [bars, line], ["share of y explained", "eigenvalue λ"])
    return ax


def gain(
    source: Source,
    given: Sequence[NameOrNumber] = (),
    *,
    target: NameOrNumber | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the fall in J* that each candidate brings, beside what it would bring alone.

    Parameters
    ----------
    source : Moments, Solution or Filter
    given : sequence of names or column numbers
        The features in use. The 20 best of the others are shown.
    target : name or number, optional
    ax : Axes, optional

    Examples
    --------
    >>> import mmse
    >>> gain(mmse.Moments([[2, 1], [1, 2]], [7, 8], 42), given=[0]).patches[0].get_width().round(9)
    np.float64(13.5)
    """
    m = select_target(source, target)
    table = selection.gain(m, given)
    order = np.argsort(-table.gain, kind="stable")[:_MOST_BARS]
    names = [table.names[i] for i in order]
    rows = np.arange(len(order))
    ax = ensure_axes(ax, (7.6, 2.6 + 0.34 * max(len(rows), 3)))
    ax.barh(rows, table.gain[order], 0.6, color=BLUE, label="added to those in use")
    note = ""
    if table.given:
        unaided = selection.gain(m)
        alone = [unaided.gain[unaided.names.index(each)] for each in names]
        ax.plot(alone, rows, "D", color=RED, markersize=9, clip_on=False, label="alone")
        add_legend_below(ax)
        note = f"in use: {shorten_name(', '.join(table.given), 50)}"
        note += f", with J* = {format_value(table.mse)}" if m.has_sigma2 else ""
    label_axes(ax, "Which feature helps", "fall in J*", "", note)
    ax.set_yticks(rows, [shorten_name(each, 28) for each in names], **choose_font(1.3))
    ax.set_ylim(len(rows) - 0.4, -0.6)  # the best on top
    return ax


def cross_validation(
    result: selection.Forward | selection.RidgeCV, *, ax: Axes | None = None
) -> Axes:
    """Draw the curve that `selection.forward` or `selection.ridge_cv` chose from.

    Examples
    --------
    >>> cross_validation(selection.ridge_cv(range(10), [1, 3] * 5)).get_xlabel()
    'ridge'
    """
    if not isinstance(result, (selection.Forward, selection.RidgeCV)):
        raise TypeError(
            "cross_validation draws the result of selection.forward or selection.ridge_cv"
        )
    ax = ensure_axes(ax)
    is_relative = len(result.solution.moments.targets) > 1  # their units must not count
    measure = "relative error" if is_relative else "MSE"
    if isinstance(result, selection.Forward):
        errors = result.relative_error if is_relative else np.r_[result.baseline, result.cv_mse]
        kept = len(result.selected)
        ax.plot(errors, "o-", color=BLUE, linewidth=2.5)
        chosen, text = (float(kept), errors[kept]), f"{kept} kept"
        label_axes(ax, "Forward selection", "feature added", f"cross-validated {measure}")
        if len(errors) <= _MOST_NAMED_STEPS:
            ax.set_xticks(
                range(len(errors)),
                ["(none)", *(shorten_name(n, 20) for n in result.order)],
                rotation=35,
                ha="right",
                rotation_mode="anchor",
                **choose_font(1.2),
            )
    else:
        order = np.argsort(result.ridges)
        ridges = result.ridges[order]
        errors = (result.relative_error if is_relative else result.cv_mse)[order]
        ax.semilogx(ridges[ridges > 0], errors[ridges > 0], ".-", color=BLUE, linewidth=2.5)
        if ridges[0] == 0:
            ax.axhline(errors[0], color=GREY, linestyle="--", label="no ridge")
        chosen = (result.ridge or min(ridges[ridges > 0], default=1), errors.min())
        text = f"best ridge, {format_value(result.ridge)}"
        label_axes(ax, "Choosing the ridge", "ridge", f"cross-validated {measure}")
    text = f"{text}: {measure} {format_value(chosen[1])}"
    ax.plot(*chosen, "*", color=RED, markersize=20, label=text)
    add_legend(ax)
    return ax
