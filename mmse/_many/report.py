"""Many fits in a few lines of text, or as a table with a row for each."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._data.checks import format_names
from .._data.groups import as_python_labels
from .._model.solution import Solution
from .._numerics.arrays import Array
from .._support.text import align_columns, escape_controls, format_number
from .._support.warnings import hold_warnings
from .store import FitStore

if TYPE_CHECKING:
    import pandas

# The text has at most this many rows of statistics.
_MOST_ROWS = 16
_INTERCEPT = "(intercept)"


def format_title(store: FitStore, chosen: Array) -> str:
    """Say how many fits there are, of which targets and from which features."""
    kind = "fits" if store.layout.groups is None else "groups"
    targets = format_names(store.schema.y.list_names("y"), 4)
    names = format_names(store.schema.x.list_names("x"), 4)
    return f"{' × '.join(f'{n:,}' for n in chosen.shape)} {kind}, {targets} from {names}"


def format_report(store: FitStore, chosen: Array) -> str:
    """Give the range of each coefficient and of J over the members, and count the odd ones."""
    members = chosen.ravel()
    has_fit = store.has_fit[members]
    estimates = store.estimates.take(members[has_fit])
    statistics = _name_coefficients(store, _join_coefficients(store, members[has_fit]))
    statistics["mse"] = np.ldexp(estimates.cost, 2 * estimates.units).T
    columns = _split_by_target(store, statistics)
    is_complex = estimates.theta.dtype.kind == "c"
    rows = [["magnitude" if is_complex else "", "least", "median", "greatest"]]
    for name, values in columns[: _MOST_ROWS * has_fit.any()]:
        sizes = np.abs(values) if is_complex else values
        quantiles = np.quantile(sizes, [0, 0.5, 1], method="nearest")
        rows.append([escape_controls(name), *(format_number(value, 4) for value in quantiles)])
    failed = np.isin(members, list(store.failures)).sum()
    counts = {
        "more rows of figures are in table().": len(columns) - _MOST_ROWS,
        "with a singular Φ.": (estimates.rank < store.schema.x.width).sum(),
        "with too few rows for a fit.": (~has_fit).sum() - failed,
        "could not be fitted.": failed,
        "row(s) dropped for a missing value.": store.layout.dropped,
    }
    notes = [f"{count:,} {what}" for what, count in counts.items() if count > 0]
    title = f"Linear MMSE estimates: {format_title(store, chosen)}"
    return "\n\n".join([title, align_columns(rows), *notes])


def make_table(store: FitStore, chosen: Array) -> pandas.DataFrame:
    """Return what `Solutions.table` does."""
    import pandas

    from .._model.frames import ResultTable

    members = chosen.ravel()
    coefficients = _join_coefficients(store, members)
    with hold_warnings():  # a NaN in a table speaks for itself
        _blank_undetermined_levels(store, members, coefficients)
        figures = store.gather(members, _join_errors_and_r2)
    statistics = _name_coefficients(store, coefficients)
    if figures is not None and not np.isnan(figures[:, :-1]).all():
        statistics |= _name_errors(store, figures[:, :-1])
    estimates = store.estimates.take(members)
    statistics["mse"] = np.ldexp(estimates.cost, 2 * estimates.units).T
    statistics["r2"] = statistics["mse"] if figures is None else figures[:, -1]
    counts = store.source.count_rows()
    rows = np.full(len(members), np.nan) if counts is None else counts[members]
    columns = [*_split_by_target(store, statistics), ("rank", estimates.rank), ("rows", rows)]
    table = ResultTable(dict(enumerate(values for _, values in columns)))
    table.columns = pandas.Index([name for name, _ in columns])
    table.index = _label_members(store, members)
    return table


def _label_members(store: FitStore, members: Array) -> pandas.Index:
    import pandas

    layout = store.layout
    if layout.groups is not None:
        return pandas.Index(as_python_labels(layout.groups[members]))
    if layout.index is not None:
        return layout.index[members]
    if len(layout.shape) > 1:
        return pandas.MultiIndex.from_arrays(np.unravel_index(members, layout.shape))
    return pandas.Index(members)


def _join_coefficients(store: FitStore, members: Array) -> Array:
    """Return the coefficients and then any intercept, (members, parameters, targets)."""
    estimates = store.estimates.take(members)
    parts = [estimates.theta.conj(), estimates.intercept[None]][: 1 + store.is_centered]
    return np.moveaxis(np.concatenate(parts), -1, 0)


def _join_errors_and_r2(fit: Solution) -> Array:
    """Return the standard errors, as `_join_coefficients` has them, and then R².

    They come together because each visit to the members may have to sum their rows again.
    """
    *stack, _, targets = fit.estimate.theta.shape
    errors = [fit.stderr, fit.intercept_stderr][: 1 + fit.moments.is_centered]
    parts = [*errors, fit.r2]
    return np.concatenate([np.reshape(part, (*stack, -1, targets)) for part in parts], axis=-2)


def _blank_undetermined_levels(store: FitStore, members: Array, coefficients: Array) -> None:
    """Put NaN for the effects of categories that a member's rows leave undetermined.

    The solution of minimum norm gives a level that never occurs an effect of 0, which would read as
    "no different". If the reference level is the one that is absent, the intercept is open too.
    """
    encoding, features = store.schema.x.encoding, store.schema.x.width
    if encoding is None:
        return
    categories = {variable.name for variable in encoding.needed if variable.is_category}
    is_level = np.array(
        [any(name in categories for name, _ in column) for column in encoding.columns.values()]
    )

    def find_open(fit: Solution, _: Array) -> Array:
        covariance = fit.inference.classical
        is_undetermined = covariance.factorization.undetermined[..., :features]
        is_open = (is_undetermined & is_level)[..., None]
        if fit.options.has_ridge:  # it determines every effect of a level that occurs
            return is_open & (fit.estimate.theta == 0)
        if not store.is_centered:
            return is_open
        is_intercept_open = covariance.is_undetermined(covariance.origin)[..., None]
        return np.concatenate([is_open, is_intercept_open & is_open.any(-2, keepdims=True)], -2)

    singular = np.flatnonzero((store.estimates.rank[members] < features) & is_level.any())
    for places, is_open in store.run(members[singular], find_open):
        own = singular[places], slice(is_open.shape[-2])
        coefficients[own] = np.where(is_open, np.nan, coefficients[own])


def _name_coefficients(store: FitStore, coefficients: Array) -> dict[str, Array]:
    """Label each coefficient. A feature that has the name of another column is told apart."""
    features = store.schema.x.list_names("x")
    taken = {_INTERCEPT, "mse", "r2", "rank", "rows", *_list_error_names(store)}
    names = []
    for name in features:
        if name in taken:
            while name in taken or name in features:
                name = f"coef({name})"
        names.append(name)
    return dict(zip([*names, _INTERCEPT], coefficients.swapaxes(0, 1), strict=False))


def _name_errors(store: FitStore, errors: Array) -> dict[str, Array]:
    return dict(zip(_list_error_names(store), errors.swapaxes(0, 1), strict=False))


def _list_error_names(store: FitStore) -> list[str]:
    """Name the standard errors' columns. The intercept gets brackets if a feature has its name."""
    features = store.schema.x.list_names("x")
    intercept = "intercept"
    while intercept in features:
        intercept = f"({intercept})"
    return [f"stderr({name})" for name in (*features, intercept)]


def _split_by_target(store: FitStore, statistics: dict[str, Array]) -> list[tuple[str, Array]]:
    """Make a named column for each target and each statistic of shape (members, targets)."""
    targets = store.schema.y.list_names("y")
    return [
        (name if len(targets) == 1 else f"{target}: {name}", values[:, k])
        for k, target in enumerate(targets)
        for name, values in statistics.items()
    ]
