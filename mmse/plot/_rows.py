"""A fit beside rows of data: the fitted curve with its bands, and the residuals."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from .._data.checks import check_integer, find_columns
from .._data.frames import Data
from .._model.inference.influence import is_weighted
from .._model.solution import Solution, predict_beside_targets
from .._numerics.arrays import Array
from .._support.warnings import hold_warnings
from ..geometry import NameOrNumber
from ._style import (
    BLUE,
    GREY,
    RED,
    Style,
    add_legend_below,
    choose_font,
    ensure_axes,
    get_background,
    get_text_colour,
    label_axes,
    shorten_name,
)

_MOST_DOTS = 20_000  # more points are slow to draw and merge, so their density is drawn
_NAME_SIZE = (0.2, 0.06)  # roughly the width and height of a row's name, as shares of the axes


def regression(
    fit: Solution,
    X: Data,
    y: Data | None = None,
    *,
    level: float = 0.95,
    target: NameOrNumber | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the data and the fitted curve with its bands, or y against ŷ if there is no curve.

    There is a curve where the fit has one feature, or a formula in one variable. The narrow band
    holds E[y | x] at each x, and the wide one a new observation of weight 1.

    Parameters
    ----------
    fit : Solution
    X : array_like, frame or mapping, shape (rows, features)
    y : array_like, shape (rows,) or (rows, targets)
        Left out for a formula, whose target is in the frame.
    level : float
        The bands' coverage. A fit without standard errors, as with a ridge, has no bands.
    target : name or number, optional
        Which of several targets.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import mmse
    >>> x, y = [0, 1, 2, 3], [0, 1, 1, 3]
    >>> regression(mmse.fit(x, y), x, y).get_legend_handles_labels()[1]
    ['data', 'fit', '95% confidence band', '95% prediction band']
    """
    which = _find_target(fit, target)
    estimate, observed, kept = _estimate_rows(fit, X, y, which)
    target_name = shorten_name(fit.moments.targets[which])
    variable = _find_single_input(fit, X, len(kept)) if np.isrealobj(estimate) else None
    curve = None if variable is None else _compute_curve(fit, variable[kept], level, which)
    ax = ensure_axes(ax, (7.2, 5.4))
    if variable is None or curve is None:
        parts = [np.real, np.imag] if np.iscomplexobj(estimate + observed) else [np.real]
        across, up = (np.hstack([part(v[kept]) for part in parts]) for v in (estimate, observed))
        _draw_points(ax, across, up, "data" if len(parts) == 1 else "real and imaginary parts")
        ends = [min(across.min(), up.min()), max(across.max(), up.max())]
        ax.plot(ends, ends, color=RED, linewidth=2.5, label="y = ŷ")
        label_axes(
            ax, "Observed against estimated", "estimate ŷ", target_name, _describe_missing(kept)
        )
    else:
        grid, line, narrow, wide = curve
        _draw_points(ax, variable[kept], observed[kept], "data")
        ax.plot(grid, line, color=RED, linewidth=2.5, zorder=4, label="fit")
        if np.isfinite(narrow).any():
            text = f"{100 * level:g}% confidence band"
            ax.fill_between(grid, *narrow.T, color=RED, alpha=0.3, lw=0, zorder=3, label=text)
            text = f"{100 * level:g}% prediction band"
            text += ", at weight 1" if is_weighted(fit.moments) else ""
            style: Style = {
                "facecolor": (GREY, 0.15),
                "edgecolor": GREY,
                "linestyle": "--",
            }
            ax.fill_between(grid, *wide.T, zorder=1.5, label=text, **style)
        if variable.dtype.kind == "M":
            ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
        label_axes(
            ax, "Data and fit", shorten_name(fit.inputs[0]), target_name, _describe_missing(kept)
        )
    add_legend_below(ax)
    return ax


def residuals(
    fit: Solution,
    X: Data,
    y: Data | None = None,
    *,
    worst: int = 3,
    target: NameOrNumber | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the errors against the estimates, or in the complex plane if they are complex.

    Parameters
    ----------
    fit, X, y, target, ax
        As for `regression`.
    worst : int
        How many rows to label, by a frame's index or else by number from 0. They are those of the
        largest studentized residuals, or of the largest errors for new rows, a ridge or weights.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import mmse
    >>> x, y = [0, 1, 2, 3, 4, 5], [0.1, 1, 20, 3.1, 3.9, 5]
    >>> [text.get_text() for text in residuals(mmse.fit(x, y), x, y, worst=1).texts]
    ['2']
    """
    which = _find_target(fit, target)
    estimate, observed, kept = _estimate_rows(fit, X, y, which)
    error, ax = observed - estimate, ensure_axes(ax)
    if np.iscomplexobj(error):
        across, up, names = error.real, error.imag, ("Re e", "Im e")
    else:
        across, up, names = estimate, error, ("estimate ŷ", "error y − ŷ")
    _draw_points(ax, across[kept], up[kept])
    ax.axhline(0, color=get_text_colour(), linewidth=1)

    scores = _score_outliers(fit, X, y, which, error)
    rows = np.flatnonzero(scores > 0)
    rows = rows[np.argsort(-scores[rows])[: check_integer(worst, "worst", 0)]]
    index = _get_row_labels(X, y, len(error))
    _label_points(
        ax, np.column_stack([across[rows], up[rows]]), [str(index[row]) for row in rows.tolist()]
    )
    ax.margins(y=0.08)
    label_axes(ax, "Residuals", *names, _describe_missing(kept))
    return ax


def _label_points(ax: Axes, points: Array, texts: list[str]) -> None:
    """Circle and name some points. The names point toward the middle, and avoid each other."""
    ax.plot(*points.T, "o", color=RED, markersize=11, fillstyle="none", mew=2)
    em, box = choose_font(1.2)["fontsize"], ax.dataLim
    places = (points - box.min) / np.where(box.size, box.size, 1)
    for i, (point, text) in enumerate(zip(points, texts, strict=True)):
        right, up = np.where(places[i] < 0.5, 1, -1)
        neighbours = np.count_nonzero((np.abs(places[:i] - places[i]) < _NAME_SIZE).all(axis=1))
        ax.annotate(
            shorten_name(text.removesuffix(" 00:00:00"), 24),
            point,
            (1.5 * em * right, 1.6 * em * up * neighbours),
            textcoords="offset points",
            ha="left" if right > 0 else "right",
            va="center",
            arrowprops={"arrowstyle": "-", "color": RED, "shrinkA": 0, "shrinkB": 5},
            bbox={"facecolor": get_background(ax), "alpha": 0.7, "linewidth": 0, "pad": 1},
            **choose_font(1.2),
        )


def _find_target(fit: Solution, target: NameOrNumber | None) -> int:
    """Return the number of the target to draw."""
    if not isinstance(fit, Solution):
        raise TypeError(f"fit must be a Solution, as from mmse.fit, not {type(fit).__name__}")
    if target is None and len(fit.moments.targets) > 1:
        raise ValueError("the fit has several targets; choose one with target=")
    return find_columns(target or 0, fit.moments.targets, "y")[0]


def _estimate_rows(
    fit: Solution, X: Data, y: Data | None, which: int
) -> tuple[Array, Array, Array]:
    """Return one target's estimates and observations, and a mask of the rows that have both."""
    count = len(fit.moments.targets)
    estimate, observed = (
        np.reshape(v, (-1, count))[:, which] for v in predict_beside_targets(fit, X, y)
    )
    kept = ~np.isnan(observed - estimate)
    if not kept.any():
        raise ValueError("X and y have no complete row to draw")
    return estimate, observed, kept


def _get_row_labels(X: Data, y: Data | None, count: int) -> Sequence[object]:
    """Return the rows' labels in a pandas frame or series, or else their numbers."""
    for data in X, y:
        if hasattr(data, "iloc"):
            return data.index  # type: ignore[union-attr, return-value]
    return range(count)


def _describe_missing(kept: Array) -> str:
    """Say how many rows are left out, or return "" if none is."""
    return "" if kept.all() else f"{np.count_nonzero(~kept):,} row(s) with missing values left out"


def _draw_points(ax: Axes, across: Array, up: Array, text: str | None = None) -> None:
    """Draw the points, or their density if there are very many."""
    if len(up) > _MOST_DOTS:
        ax.xaxis.update_units(across)  # dates
        ax.hexbin(ax.convert_xunits(across), up, gridsize=70, bins="log", mincnt=1, linewidths=0.1)
    else:
        alpha = np.clip(20 / len(up) ** 0.5, 0.15, 0.9)
        ax.plot(across, up, "o", color=BLUE, markersize=5, mew=0, alpha=alpha, label=text)


def _find_single_input(fit: Solution, X: Data, count: int) -> Array | None:
    """Return the fit's input column, if it has only one and that holds real numbers or dates."""
    if len(fit.inputs) != 1:
        return None
    try:
        column = np.asarray(X[fit.inputs[0]]).ravel()  # type: ignore[index, call-overload]
    except (LookupError, TypeError):  # X has no names, and so only this column
        column = np.asarray(X.toarray() if hasattr(X, "toarray") else X).ravel()
    if len(column) != count or column.dtype.kind not in "iufM":
        return None
    return column if column.dtype.kind == "M" else column.astype(float)


def _compute_curve(fit: Solution, x: Array, level: float, which: int) -> tuple[Array, ...] | None:
    """Return a grid over x, and on it the estimate and the ends of the two bands."""
    grid = x.min() + (x.max() - x.min()) * np.linspace(0, 1, 200)
    rows = {fit.inputs[0]: grid}
    try:
        line = fit.predict(rows).reshape(len(grid), -1)[:, which]
    except ValueError:  # the numbers are a category's levels, with nothing between them
        return None
    with hold_warnings():
        bands = [fit.predict_interval(rows, level, mean=mean) for mean in (True, False)]
    return grid, line, *(band.reshape(len(grid), -1, 2)[:, which] for band in bands)


def _score_outliers(fit: Solution, X: Data, y: Data | None, which: int, error: Array) -> Array:
    """Return how far each row lies from the fit, by its studentized residual where it has one.

    The plain error can hide an outlier, since an outlier pulls the fit toward itself.
    """
    m = fit.moments
    if is_weighted(m) or m.count != np.count_nonzero(~np.isnan(error)):
        return np.abs(error)  # these are not the fit's own rows, or it weighed them
    with hold_warnings():
        studentized = np.reshape(fit.influence(X, y).studentized, (len(error), -1))[:, which]
    return np.abs(error if np.isnan(studentized).all() else studentized)
