"""Many fits in a few lines, or as a table with a row for each."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.checks import format_names
from .._data.groups import as_python_labels
from .._numerics.arrays import Array
from .._support.text import align_columns, escape_controls, format_number
from .._support.warnings import hold_warnings

if TYPE_CHECKING:
    import pandas

    from .solutions import Solutions

# A summary has at most this many rows of figures.
_MOST_ROWS = 16


def title(fits: Solutions) -> str:
    """How many fits there are, of what and from what."""
    kind = "fits" if fits.groups is None else "groups"
    targets = format_names(fits.fits.schema.y.shown("y"), 4)
    names = format_names(fits.names, 4)
    return f"{' × '.join(f'{n:,}' for n in fits.shape)} {kind}, {targets} from {names}"


def as_text(fits: Solutions) -> str:
    """The range of each coefficient, and of J, over the members."""
    has_fit = fits.fits.has_fit[fits.index.ravel()]
    with hold_warnings():
        columns = _by_target(fits, _estimates(fits) | {"mse": fits.mse})
    is_complex = fits.theta.dtype.kind == "c"
    rows = [["magnitude" if is_complex else "", "least", "median", "greatest"]]
    for name, values in list(columns.items())[: _MOST_ROWS * has_fit.any()]:
        values = np.abs(values[has_fit]) if is_complex else values[has_fit]
        quantiles = np.quantile(values, [0, 0.5, 1], method="nearest")
        rows.append([escape_controls(name), *(format_number(value, 4) for value in quantiles)])
    counts = {
        "more rows of figures are in table().": len(columns) - _MOST_ROWS,
        "with a singular Φ.": (has_fit & (fits.rank.ravel() < len(fits.names))).sum(),
        "with too few rows for a fit.": (~has_fit).sum(),
        "row(s) dropped for a missing value.": fits.dropped,
    }
    notes = [f"{count:,} {what}" for what, count in counts.items() if count > 0]
    return "\n\n".join([f"Linear MMSE estimates: {title(fits)}", align_columns(rows), *notes])


def as_frame(fits: Solutions) -> pandas.DataFrame:
    """What `Solutions.table` returns."""
    import pandas

    figures = _estimates(fits)
    with hold_warnings():  # a NaN in a table speaks for itself
        errors = [*np.moveaxis(fits.stderr, len(fits.shape), 0), fits.intercept_stderr]
        rows = fits.gathered(lambda fit: fit.moments.count, "rank")
        quality = {"mse": fits.mse, "r2": fits.r2}
    if not np.isnan(errors).all():
        names = [*fits.names, "intercept"][: len(figures)]
        figures |= {f"stderr({name})": values for name, values in zip(names, errors, strict=False)}
    columns = _by_target(fits, figures | quality)
    if not np.isnan(rows).all():  # known statistics have no rows to count
        rows = np.nan_to_num(rows).astype(int)
    columns |= {"rank": fits.rank.ravel(), "rows": rows.ravel()}
    layout, members = fits.fits.layout, fits.index.ravel()
    index: Any = members if layout.index is None else layout.index[members]
    if layout.groups is not None:
        index = pandas.Index(as_python_labels(layout.groups[members]))
    elif len(layout.shape) > 1:
        index = pandas.MultiIndex.from_arrays(np.unravel_index(members, layout.shape))
    return pandas.DataFrame(columns, index)


def _estimates(fits: Solutions) -> dict[str, Array]:
    """Each coefficient by name. One that has a figure's name is told apart from it."""
    taken = ("(intercept)", "mse", "r2", "rank", "rows")
    names = [f"coef({name})" if name in taken else name for name in fits.names]
    estimates = dict(zip(names, np.moveaxis(fits.coef, len(fits.shape), 0), strict=True))
    return estimates | {"(intercept)": fits.intercept} if fits.fits.centered else estimates


def _by_target(fits: Solutions, figures: dict[str, Array]) -> dict[str, Array]:
    """Flat columns, one for each target and figure."""
    targets = fits.fits.schema.y.shown("y")
    return {
        name if len(targets) == 1 else f"{target}: {name}": values.reshape(-1, len(targets))[:, k]
        for k, target in enumerate(targets)
        for name, values in figures.items()
    }
