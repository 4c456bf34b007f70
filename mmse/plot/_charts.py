"""Charts of a fit, a selection, an adaptation and a filter."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from .. import adaptive, geometry, selection
from .._checks import finite
from .._solver import single_target
from .._twofold import Array, squared
from ._style import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    PINK,
    RED,
    axes,
    figure_of,
    font,
    ink,
    label,
    legend,
    legend_below,
    name,
)

_SERIES = [
    (BLUE, "-", "o"),
    (RED, "--", "s"),
    (GREEN, ":", "^"),
    (PINK, "-.", "v"),
    (AMBER, "-", "D"),
    (GREY, "--", "P"),
]


def spectrum(source: Any, *, target: Any = None, ax: Any = None) -> Any:
    """Draw each eigenvalue of Φ beside the share of y that its direction explains.

    Parameters
    ----------
    source : Moments, Solution or Filter
    target : name or number, optional
    ax : Axes, optional

    Examples
    --------
    >>> import mmse
    >>> len(spectrum(mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)).patches)
    2
    """
    best, ax = single_target(source, target), axes(ax)
    values, index = best.moments.eigenvalues[: best.rank], np.arange(len(best.names))
    bars = ax.bar(
        index, geometry.shares(best), 0.6, color=BLUE, alpha=0.75, label="share of y explained"
    )
    twin = ax.twinx()
    (line,) = twin.plot(
        values,
        "o-",
        color=RED,
        linewidth=2,
        markersize=9 if len(index) < 30 else 3,
        label="eigenvalue λ",
    )
    if best.rank and values[0] > 50 * values[-1]:
        twin.set_yscale("log")
    else:
        twin.set_ylim(bottom=0)
    zeros = len(index) - best.rank
    label(twin, "", "", "eigenvalue λ")
    label(
        ax,
        "Spectrum of Φ",
        "eigen-direction",
        "share of σ² explained",
        f"the last {zeros} of the {len(index)} eigenvalues: 0" * bool(zeros),
    )
    twin.spines["top"].set_visible(ax.spines["top"].get_visible())
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    legend_below(ax, [bars, line], [bars.get_label(), line.get_label()])
    return ax


def gain(source: Any, given: Any = (), *, target: Any = None, ax: Any = None) -> Any:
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
    m = single_target(source, target).moments
    table = selection.gain(m, given)
    order = np.argsort(-table.gain, kind="stable")[:20]
    ax, rows = axes(ax, (7.6, 2.6 + 0.34 * max(len(order), 3))), np.arange(len(order))
    ax.barh(
        rows,
        table.gain[order],
        0.6,
        color=BLUE,
        label="added to those in use" if table.given else "alone",
    )
    if table.given:
        ax.plot(
            squared(table.correlation[order]) * m.sigma2,
            rows,
            "D",
            color=RED,
            markersize=9,
            clip_on=False,
            label="alone",
        )
        legend_below(ax)
    note = f"in use: {name(', '.join(table.given), 50)}, with J* = {figure_of(table.mse)}" * bool(
        table.given
    )
    label(ax, "Which feature helps", "fall in J*", "", note)
    ax.set_yticks(rows, [name(table.names[i], 28) for i in order], **font(1.3))
    ax.yaxis.set_inverted(True)
    return ax


def cross_validation(result: selection.Forward | selection.RidgeCV, *, ax: Any = None) -> Any:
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
    ax = axes(ax)
    if isinstance(result, selection.Forward):
        errors, kept = np.r_[result.baseline, result.cv_mse], len(result.selected)
        ax.plot(errors, "o-", color=BLUE, linewidth=2.5)
        chosen, text = (float(kept), errors[kept]), f"{kept} kept"
        label(ax, "Forward selection", "feature added", "cross-validated MSE")
        if len(errors) <= 25:
            ax.set_xticks(
                range(len(errors)),
                ["(none)", *(name(n, 20) for n in result.order)],
                rotation=35,
                ha="right",
                rotation_mode="anchor",
                **font(1.2),
            )
    else:
        order = np.argsort(result.ridges)
        ridges, errors = result.ridges[order], result.cv_mse[order]
        ax.semilogx(ridges[ridges > 0], errors[ridges > 0], ".-", color=BLUE, linewidth=2.5)
        if ridges[0] == 0:
            ax.axhline(errors[0], color=GREY, linestyle="--", label="no ridge")
        chosen = (result.ridge or min(ridges[ridges > 0], default=1), errors.min())
        text = f"best ridge, {figure_of(result.ridge)}"
        label(ax, "Choosing the ridge", "ridge", "cross-validated MSE")
    ax.plot(*chosen, "*", color=RED, markersize=20, label=f"{text}: MSE {figure_of(chosen[1])}")
    legend(ax)
    return ax


def learning_curve(
    runs: Any, source: Any = None, mu: float | None = None, *, ax: Any = None
) -> Any:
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
    groups: dict[str, list[Any]] = {}
    if isinstance(runs, dict):
        groups = {name(str(key)): _listed(group) for key, group in runs.items()}
    else:
        for i, run in enumerate(_listed(runs)):
            alone = isinstance(run, adaptive.Descent) and run.label in groups
            groups.setdefault(f"{run.label} ({i + 1})" if alone else run.label, []).append(run)
    ax, longest = axes(ax), 0
    for i, (text, group) in enumerate(groups.items()):
        colour, dashes, _ = _SERIES[i % len(_SERIES)]
        if isinstance(group[0], adaptive.Descent):
            ax.semilogy(group[0].cost, ".", linestyle=dashes, color=colour, linewidth=2, label=text)
            continue
        power = np.mean([squared(run.error) for run in group], axis=0)
        window, longest = (
            len(power) // (50 if len(group) == 1 else 1000) + 1,
            max(longest, len(power)),
        )
        means = power[: len(power) // window * window].reshape(-1, window).mean(axis=1)
        how = f"mean of {len(group)} runs" if len(group) > 1 else f"mean over {window} samples"
        steps = window * np.arange(len(means)) + (window - 1) / 2
        ax.semilogy(
            steps, means, linestyle=dashes, color=colour, linewidth=1.4, label=f"{text}, {how}"
        )
    if mu is not None and (source is None or not longest):
        raise ValueError("mu draws the theory of LMS; give it with adaptive runs and their source")
    if source is not None:
        if mu is not None:
            theory = adaptive.learning_curve(source, mu, longest - 1)
            ax.plot(theory, "--", color=ink(), linewidth=2.5, label="LMS theory")
        floor = single_target(source).mse
        ax.axhline(
            floor, color=ink(), linestyle=":", linewidth=1.5, label=f"J* = {figure_of(floor)}"
        )
    if np.divide(*ax.get_ylim()) > 0.02:  # plain numbers, where there are few decades
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter(NullFormatter())
    label(ax, "Learning curve", "step", "mean squared error")
    legend(ax, loc="upper right")
    return ax


def residuals(fit: Any, X: Any, y: Any, *, ax: Any = None) -> Any:
    """Draw the errors against the estimates, or in the complex plane if they are complex.

    Parameters
    ----------
    fit : Solution
        Of one target.
    X, y : array_like, shapes (rows, features) and (rows,)
    ax : Axes, optional

    Examples
    --------
    >>> import mmse
    >>> residuals(mmse.fit([0, 1, 2], [0, 1, 4]), [0, 1, 2], [0, 1, 4]).get_title()
    'Residuals'
    """
    estimate, y = np.ravel(fit.predict(X)), finite(y, "y").ravel()
    if len(fit.moments.targets) > 1 or y.shape != estimate.shape:
        raise ValueError("residuals needs a fit of one target, and one y for each row of X")
    error, ax = y - estimate, axes(ax)
    is_complex = error.dtype.kind == "c"
    across, up = (error.real, error.imag) if is_complex else (estimate, error)
    if len(error) > 20_000:
        ax.hexbin(across, up, gridsize=70, bins="log", mincnt=1, linewidths=0.1)
    else:
        ax.plot(
            across,
            up,
            "o",
            color=BLUE,
            markersize=5,
            markeredgewidth=0,
            alpha=np.clip(20 / len(error) ** 0.5, 0.15, 0.9),
        )
    ax.axhline(0, color=ink(), linewidth=1)
    label(
        ax,
        "Residuals",
        "Re e" if is_complex else "estimate ŷ",
        "Im e" if is_complex else "error y − ŷ",
    )
    return ax


def taps(design: Any, *, ax: Any = None) -> Any:
    """Draw the impulse response of a `Filter`, an adaptive filter, or an array of taps.

    Examples
    --------
    >>> taps([1, -0.5, 0.25]).get_xlabel()
    'lag k'
    """
    ax, series = axes(ax), _channels(design)
    if any(values.dtype.kind == "c" for values in series.values()):
        series = {
            f"{part} {text}": take(v)
            for text, v in series.items()
            for part, take in (("Re", np.real), ("Im", np.imag))
        }
    for i, (text, values) in enumerate(series.items()):
        colour, dashes, marker = _SERIES[i % len(_SERIES)]
        lags = np.arange(len(values)) + 0.4 * (i - (len(series) - 1) / 2) / len(series)
        if len(values) <= 100:
            ax.vlines(lags, 0, values, color=colour, linewidth=2)
        ax.plot(
            lags,
            values,
            marker if len(values) <= 100 else dashes,
            color=colour,
            markersize=7,
            label=text,
        )
    ax.axhline(0, color=ink(), linewidth=1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    label(ax, "Filter taps", "lag k", "taps[k]")
    if len(series) > 1:
        legend_below(ax)
    return ax


def response(design: Any, rate: float | None = None, *, ax: Any = None) -> Any:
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
    ax, series = axes(ax), _channels(design)
    for i, (text, values) in enumerate(series.items()):
        size = max(1024, 8 * len(values))
        frequency = np.fft.fftshift(np.fft.fftfreq(size)) * (rate or 1)
        size_of = np.abs(np.fft.fftshift(np.fft.fft(values, size)))
        decibels = 20 * np.log10(np.maximum(size_of, 1e-5 * (size_of.max() or 1)))  # a null is −∞
        shown = slice(0 if values.dtype.kind == "c" else size // 2, None)
        ax.plot(
            frequency[shown],
            decibels[shown],
            _SERIES[i % len(_SERIES)][1],
            color=_SERIES[i % len(_SERIES)][0],
            linewidth=2.5,
            label=text,
        )
    ax.grid(alpha=0.3)
    label(
        ax,
        "Frequency response",
        f"frequency ({'Hz' if rate else 'cycles per sample'})",
        "gain (dB)",
    )
    if len(series) > 1:
        legend_below(ax)
    return ax


def _channels(design: Any) -> dict[str, Array]:
    if isinstance(design, dict):
        found = {name(str(key)): _channels(one) for key, one in design.items()}
        return {
            key if len(parts) == 1 else f"{key}, {part}": values
            for key, parts in found.items()
            for part, values in parts.items()
        }
    values = finite(getattr(design, "taps", design), "taps")
    return (
        {"taps": values}
        if values.ndim == 1
        else {f"channel {i}": v for i, v in enumerate(values.T)}
    )


def _listed(runs: Any) -> list[Any]:
    return [runs] if isinstance(runs, (adaptive.Run, adaptive.Descent)) else list(runs)
