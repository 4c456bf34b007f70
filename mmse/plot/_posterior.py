"""A posterior's error ellipse, beside that of its prior."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from .._data.checks import check_positive, find_columns
from .._model.posterior import Posterior
from .._numerics.arrays import Array
from ..geometry import Pair
from ._style import BLUE, RED, add_legend_below, ensure_axes, label_axes, shorten_name

_DEFAULT_CONFIDENCE = 0.95
# Both axes get one scale, unless the drawing would then be this many times as long as wide.
_MOST_OBLONG = 4
# The name, the colour and the line style of each of the two.
_POSTERIOR, _PRIOR = ("posterior", RED, "-"), ("prior", BLUE, "--")


class _Marginal(NamedTuple):
    """The mean and the covariance of the one or two real numbers that are shown."""

    mean: Array
    cov: Array
    style: tuple[str, str, str]


def draw_posterior(
    post: Posterior, pair: Pair, confidence: float | None, is_equal: bool, ax: Axes | None
) -> Axes:
    """Draw the ellipses of two real signals or of a complex one, or the densities of a real one."""
    if post.mean.ndim > 1:
        raise ValueError("this takes one posterior, not a stack; give lmmse one H and one x")
    confidence = _DEFAULT_CONFIDENCE if confidence is None else confidence
    if check_positive(confidence, "confidence") >= 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95, not {confidence}")
    names = post.names or tuple(f"s{i}" for i in range(len(post.mean)))
    is_complex = np.iscomplexobj(post.mean) or np.iscomplexobj(post.cov)
    shown = _choose_signals(pair, names, is_complex)
    if np.isinf(post.mse[shown]).any():
        raise ValueError("a signal to be shown is undetermined; choose others with pair=")

    marginals = [_take_marginal(post.mean, post.cov, shown, is_complex, _POSTERIOR)]
    prior = post.prior
    if prior and prior.is_whole:
        cov = prior.covariance.compute_matrix(len(names))
        if np.isfinite(cov[shown, shown]).all():
            marginals.insert(0, _take_marginal(prior.mean, cov, shown, is_complex, _PRIOR))

    labels = [shorten_name(names[i]) for i in shown]
    if is_complex:
        labels = [f"{part} {labels[0]}" for part in ("Re", "Im")]
    ax = ensure_axes(ax, (6, 5.6))
    if len(labels) == 1:
        _draw_densities(ax, marginals)
        label_axes(ax, "Gaussian densities", labels[0], "density")
    else:
        _draw_ellipses(ax, marginals, confidence, is_equal)
        label_axes(ax, f"{100 * confidence:g}% error ellipses", labels[0], labels[1])
    # Several posteriors may be drawn on one set of axes, and then share their legend.
    entries = dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
    add_legend_below(ax, list(entries.values()), list(entries))
    return ax


def _choose_signals(pair: Pair, names: tuple[str, ...], is_complex: bool) -> list[int]:
    """Return the positions of the signals to show, which by default are the first."""
    most = 1 if is_complex else 2
    if pair is None:
        return list(range(min(most, len(names))))
    shown = find_columns(pair, names, "the posterior")
    if not 0 < len(set(shown)) == len(shown) <= most:
        wanted = "one complex signal" if is_complex else "one signal, or two different ones"
        raise ValueError(f"pair must name {wanted}, not {pair!r:.60}")
    return shown


def _take_marginal(
    mean: Array, cov: Array, shown: list[int], is_complex: bool, style: tuple[str, str, str]
) -> _Marginal:
    """Return the mean and the covariance of the signals shown, as real numbers."""
    mean, cov = mean[shown], cov[np.ix_(shown, shown)]
    if is_complex:  # a circular error has half of its power in each part
        return _Marginal(np.r_[mean.real, mean.imag], np.eye(2) * cov.real / 2, style)
    return _Marginal(mean, cov, style)


def _draw_ellipses(ax: Axes, marginals: list[_Marginal], confidence: float, is_equal: bool) -> None:
    """Draw the ellipses that hold Gaussian signals with this probability, and their centres."""
    radius = math.sqrt(-2 * math.log1p(-confidence))  # the root of a quantile of χ²(2)
    angles = np.linspace(0, 2 * np.pi, 361)
    for mean, cov, (name, colour, dashes) in marginals:
        deviations = np.sqrt(cov.diagonal())
        correlation = cov[0, 1] / deviations.prod() if deviations.all() else 0
        # Two cosines a phase φ apart have the correlation cos φ, even where that is ±1.
        phases = np.array([0, np.arccos(np.clip(correlation, -1, 1))])
        outline = mean + radius * deviations * np.cos(angles[:, None] + phases)
        ax.plot(*outline.T, dashes, color=colour, linewidth=2.5, label=name)
        ax.fill(*outline.T, color=colour, alpha=0.1, linewidth=0)
        ax.plot(*mean, "o", color=colour, markersize=7)
    shorter, longer = sorted(ax.dataLim.size)
    ax.set_aspect("equal" if is_equal or longer < _MOST_OBLONG * shorter else "auto")
    ax.locator_params(nbins=6)


def _draw_densities(ax: Axes, marginals: list[_Marginal]) -> None:
    """Draw the normal density of each, or a vertical line for one that is known exactly."""
    steps = np.linspace(-4, 4, 201)
    for mean, cov, (name, colour, dashes) in marginals:
        deviation = math.sqrt(cov[0, 0])
        if not deviation:
            ax.axvline(mean[0], linestyle=dashes, color=colour, linewidth=2.5, label=name)
            continue
        density = np.exp(-(steps**2) / 2) / (deviation * math.sqrt(2 * math.pi))
        ax.plot(mean + deviation * steps, density, dashes, color=colour, linewidth=2.5, label=name)
