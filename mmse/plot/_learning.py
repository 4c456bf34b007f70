"""The learning curve of adaptive filters and of steepest descent."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from .. import adaptive
from .._model.solver import solve_quietly
from .._model.target import Source, select_target
from .._moments.moments import Moments
from .._numerics.arrays import Array, abs_square
from ._filters import choose_style
from ._style import (
    add_legend_below,
    ensure_axes,
    format_value,
    get_text_colour,
    label_axes,
    shorten_name,
)

_Result: TypeAlias = adaptive.Run | adaptive.Descent
_Results: TypeAlias = _Result | Sequence[_Result]

# A single run is averaged down to this many points, so that its curve is smooth.
_SINGLE_RUN_POINTS = 50
# The mean of several runs is smooth already, and is averaged down only to draw it quickly.
_MOST_POINTS = 1000
# A log axis whose ends have a smaller ratio than this has too few powers of ten to label.
_PLAIN_RANGE = 50


def learning_curve(
    runs: _Results | Mapping[str, _Results],
    source: Source | None = None,
    mu: float | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the squared error of adaptive runs, against what Φ's eigenvalues predict for LMS.

    Parameters
    ----------
    runs : Run or Descent, or a sequence or dict of them
        Runs with the same settings are averaged, and a single run is smoothed. Keys are labels.
    source : Moments, Solution or Filter, optional
        With it, a line marks J*.
    mu : float, optional
        LMS's step. With it and ``source``, the curve that theory predicts is drawn too.
    ax : Axes, optional

    Examples
    --------
    >>> import mmse
    >>> run = adaptive.LMS(1, 0.1).run([1] * 50, [2] * 50)
    >>> len(learning_curve(run, mmse.Moments(1, 2, 4.1), 0.1).lines)
    3
    """
    groups = _group_runs(runs)
    descents = [group[0] for group in groups.values() if isinstance(group[0], adaptive.Descent)]
    has_runs = len(descents) < len(groups)
    m = None if source is None else select_target(source)
    if mu is not None and (source is None or not has_runs):
        raise ValueError("mu draws the theory of LMS; give it with adaptive runs and their source")
    if any(np.isnan(each.cost[0]) for each in descents) or (m is not None and not m.has_sigma2):
        raise ValueError("a learning curve is J, which needs σ²; give the moments their sigma2")

    ax = ensure_axes(ax, (7.2, 5.2))
    longest = 0
    for number, (text, group) in enumerate(groups.items()):
        colour, dashes, _ = choose_style(number)
        if isinstance(group[0], adaptive.Descent):
            ax.semilogy(
                group[0].cost, marker=".", linestyle=dashes, color=colour, linewidth=2, label=text
            )
        else:
            errors = [run.error for run in group if isinstance(run, adaptive.Run)]
            steps, power, how = _average_power(errors)
            ax.semilogy(steps, power, dashes, color=colour, linewidth=1.4, label=f"{text}, {how}")
            longest = max(longest, len(errors[0]))
    if source is not None and mu is not None:
        theory = adaptive.learning_curve(source, mu, longest - 1)
        text = "LMS theory: undefined at this μ" if np.isnan(theory[0]) else "LMS theory"
        ax.plot(theory, "--", color=get_text_colour(), linewidth=2.5, label=text)
    if m is not None:
        _draw_floor(ax, m, has_runs)
    low, high = ax.get_ylim()
    if high < _PLAIN_RANGE * low:
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter(NullFormatter())
    label_axes(ax, "Learning curve", "step", "mean squared error")
    add_legend_below(ax)
    return ax


def _group_runs(runs: _Results | Mapping[str, _Results]) -> dict[str, list[_Result]]:
    """Return the runs that make up each curve, by its label. Descents are never averaged."""
    if isinstance(runs, Mapping):
        return {shorten_name(str(key)): _as_list(group) for key, group in runs.items()}
    groups: dict[str, list[_Result]] = {}
    for number, run in enumerate(_as_list(runs), 1):
        is_repeat = isinstance(run, adaptive.Descent) and run.label in groups
        text = f"{run.label} ({number})" if is_repeat else run.label
        groups.setdefault(text, []).append(run)
    return groups


def _average_power(errors: list[Array]) -> tuple[Array, Array, str]:
    """Return some steps, the mean |e|² around each, and words that say how it was averaged."""
    power = np.mean([abs_square(error) for error in errors], axis=0)
    is_single = len(errors) == 1
    window = len(power) // (_SINGLE_RUN_POINTS if is_single else _MOST_POINTS) + 1
    count = len(power) // window
    means = power[: count * window].reshape(count, window).mean(axis=1)
    middles = window * np.arange(count) + (window - 1) / 2
    how = f"mean over {window} samples" if is_single else f"mean of {len(errors)} runs"
    return middles, means, how


def _draw_floor(ax: Axes, m: Moments, has_runs: bool) -> None:
    """Mark the least J that the curves can reach. An adaptive filter has no intercept."""
    floor = solve_quietly(m.raw() if has_runs else m).mse
    remark = ", with no intercept" if has_runs and m.is_centered else ""
    text = f"J* = {format_value(floor)}{remark}"
    ax.axhline(floor, color=get_text_colour(), linestyle=":", linewidth=1.5, label=text)


def _as_list(runs: _Results) -> list[_Result]:
    return [runs] if isinstance(runs, (adaptive.Run, adaptive.Descent)) else list(runs)
