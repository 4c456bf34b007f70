"""Charts of a filter: how it learns, its taps and its frequency response."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from .. import adaptive
from .._data.checks import check_finite
from .._model.solver import solve_quietly
from .._model.target import Source, select_target
from .._moments.moments import Moments
from .._numerics.arrays import Array, abs_square
from ..signal import Equalizer, Filter
from ._style import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    PINK,
    RED,
    add_legend_below,
    ensure_axes,
    format_value,
    get_text_colour,
    label_axes,
    shorten_name,
)

_Taps = Filter | adaptive.AdaptiveFilter | ArrayLike
_Design = _Taps | Mapping[str, _Taps]
_Runs = adaptive.Run | adaptive.Descent | Sequence[adaptive.Run | adaptive.Descent]
_SERIES = [
    (BLUE, "-", "o"),
    (RED, "--", "s"),
    (GREEN, ":", "^"),
    (PINK, "-.", "v"),
    (AMBER, "-", "D"),
    (GREY, "--", "P"),
]
# A lone run is averaged down to this few points, to be smooth; a mean of runs, only to be quick.
_LONE_POINTS, _MOST_POINTS = 50, 1000
_PLAIN_RANGE = 50  # a log axis of a smaller ratio has too few powers of ten to label
_MOST_STEMS = 100  # more would merge
_DEEPEST_NULL = 1e-5  # of the peak gain, 100 dB down: a true null is at −∞


def learning_curve(
    runs: _Runs | Mapping[str, _Runs],
    source: Source | None = None,
    mu: float | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the squared error of adaptive runs, against what Φ's eigenvalues predict for LMS.

    Parameters
    ----------
    runs : Run or Descent, or a sequence or dict of them
        Runs with the same settings are averaged, and a lone run is smoothed. Keys are labels.
    source : Moments, Solution or Filter, optional
        Adds J*.
    mu : float, optional
        LMS's step. With ``source``, adds the predicted curve.
    ax : Axes, optional

    Examples
    --------
    >>> import mmse
    >>> run = adaptive.LMS(1, 0.1).run([1] * 50, [2] * 50)
    >>> len(learning_curve(run, mmse.Moments(1, 2, 4.1), 0.1).lines)
    3
    """
    groups = _grouped(runs)
    descents = [group[0] for group in groups.values() if isinstance(group[0], adaptive.Descent)]
    has_runs = len(descents) < len(groups)
    m = None if source is None else select_target(source)
    if mu is not None and (source is None or not has_runs):
        raise ValueError("mu draws the theory of LMS; give it with adaptive runs and their source")
    if any(np.isnan(each.cost[0]) for each in descents) or (m is not None and not m.has_sigma2):
        raise ValueError("a learning curve is J, which needs σ²; give the moments their sigma2")

    ax, longest = ensure_axes(ax, (7.2, 5.2)), 0
    for (text, group), (colour, dashes, _) in zip(groups.items(), cycle(_SERIES)):
        style = {"color": colour, "linestyle": dashes}
        if isinstance(group[0], adaptive.Descent):
            ax.semilogy(group[0].cost, marker=".", linewidth=2, label=text, **style)
        else:
            steps, power, how = _mean_power(group)
            ax.semilogy(steps, power, linewidth=1.4, label=f"{text}, {how}", **style)
            longest = max(longest, len(group[0].error))
    if source is not None and mu is not None:
        theory = adaptive.learning_curve(source, mu, longest - 1)
        ax.plot(theory, "--", color=get_text_colour(), linewidth=2.5, label="LMS theory")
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


def _grouped(runs: Any) -> dict[str, list[Any]]:
    """The runs that make up each curve, by its label. Descents are never averaged."""
    if isinstance(runs, dict):
        return {shorten_name(str(key)): _listed(group) for key, group in runs.items()}
    groups: dict[str, list[Any]] = {}
    for number, run in enumerate(_listed(runs), 1):
        is_repeat = isinstance(run, adaptive.Descent) and run.label in groups
        text = f"{run.label} ({number})" if is_repeat else run.label
        groups.setdefault(text, []).append(run)
    return groups


def _mean_power(group: list[adaptive.Run]) -> tuple[Array, Array, str]:
    """Steps, the mean |e|² about each, and how that mean was taken."""
    power = np.mean([abs_square(run.error) for run in group], axis=0)
    is_lone = len(group) == 1
    window = len(power) // (_LONE_POINTS if is_lone else _MOST_POINTS) + 1
    count = len(power) // window
    means = power[: count * window].reshape(count, window).mean(axis=1)
    middles = window * np.arange(count) + (window - 1) / 2
    how = f"mean over {window} samples" if is_lone else f"mean of {len(group)} runs"
    return middles, means, how


def _draw_floor(ax: Axes, m: Moments, has_runs: bool) -> None:
    """The least J that the curves can reach. An adaptive filter has no intercept to help it."""
    floor = solve_quietly(m.raw() if has_runs else m).mse
    remark = ", with no intercept" if has_runs and m.is_centered else ""
    text = f"J* = {format_value(floor)}{remark}"
    ax.axhline(floor, color=get_text_colour(), linestyle=":", linewidth=1.5, label=text)


def taps(design: _Design, *, ax: Axes | None = None) -> Axes:
    """Draw the impulse response of a `Filter`, an adaptive filter, or an array of taps.

    A lone `Equalizer` shows its feedback taps too.

    Examples
    --------
    >>> taps([1, -0.5, 0.25]).get_xlabel()
    'lag k'
    """
    ax, series = ensure_axes(ax), _channels(design)
    if isinstance(design, Equalizer) and design.feedback:
        series = {"forward": design.taps, "feedback": design.feedback_taps}
    if any(values.dtype.kind == "c" for values in series.values()):
        series = {
            f"{part} {text}": take(values)
            for text, values in series.items()
            for part, take in (("Re", np.real), ("Im", np.imag))
        }
    for i, (text, values) in enumerate(series.items()):
        colour, dashes, marker = _SERIES[i % len(_SERIES)]
        aside = 0.4 * (i - (len(series) - 1) / 2) / len(series)  # so that no stem hides another
        lags = np.arange(len(values)) + aside
        if len(values) <= _MOST_STEMS:
            ax.vlines(lags, 0, values, color=colour, linewidth=2)
            ax.plot(lags, values, marker, color=colour, markersize=7, label=text)
        else:
            ax.plot(lags, values, dashes, color=colour, label=text)
    ax.axhline(0, color=get_text_colour(), linewidth=1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    label_axes(ax, "Filter taps", "lag k", "taps[k]")
    if len(series) > 1:
        add_legend_below(ax)
    return ax


def response(design: _Design, rate: float | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the gain against frequency of a `Filter`, an adaptive filter, or an array of taps.

    Parameters
    ----------
    design : Filter, AdaptiveFilter or array_like of shape (taps,) or (taps, channels)
        Or a dict of them, whose keys label the curves.
    rate : float, optional
        The sampling rate in Hz. By default frequency is in cycles per sample.
    ax : Axes, optional

    Examples
    --------
    >>> response([0.5, 0.5], rate=8000).get_xlabel()
    'frequency (Hz)'
    """
    ax, series = ensure_axes(ax), _channels(design)
    for (text, values), (colour, dashes, _) in zip(series.items(), cycle(_SERIES)):
        cycles, decibels = _gain(values)
        ax.plot(cycles * (rate or 1), decibels, dashes, color=colour, linewidth=2.5, label=text)
    ax.grid(alpha=0.3)
    unit = "Hz" if rate else "cycles per sample"
    label_axes(ax, "Frequency response", f"frequency ({unit})", "gain (dB)")
    if len(series) > 1:
        add_legend_below(ax)
    return ax


def _gain(values: Array) -> tuple[Array, Array]:
    """Cycles per sample up to ½, from 0 for real taps and else from −½, and the gain in dB."""
    half = max(512, 4 * len(values))  # eight points to each ripple
    bins = np.arange(-half if values.dtype.kind == "c" else 0, half + 1)
    gain = np.abs(np.fft.fft(values, 2 * half))[bins]
    floor = _DEEPEST_NULL * (gain.max() or 1)
    return bins / (2 * half), 20 * np.log10(np.maximum(gain, floor))


def _channels(design: Any) -> dict[str, Array]:
    if isinstance(design, dict):
        found = {shorten_name(str(key)): _channels(one) for key, one in design.items()}
        return {
            key if len(parts) == 1 else f"{key}, {part}": values
            for key, parts in found.items()
            for part, values in parts.items()
        }
    values = check_finite(getattr(design, "taps", design), "taps")
    if values.ndim == 1:
        return {"taps": values}
    if values.ndim == 3:  # a predictor of several channels
        pairs = np.ndindex(values.shape[1:])
        return {f"channel {i} to {j}": values[:, i, j] for i, j in pairs}
    return {f"channel {i}": v for i, v in enumerate(values.T)}


def _listed(runs: Any) -> list[Any]:
    return [runs] if isinstance(runs, (adaptive.Run, adaptive.Descent)) else list(runs)
