"""Rows that a fit is applied to, read as its columns and with any absorbed effects taken out."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._data.arguments import read_row_labels
from .._data.columns import Columns
from .._data.frames import Data, as_table, is_instance
from .._data.groups import MISSING
from .._data.options import Missing
from .._data.samples import read_fitted_rows
from .._moments.absorbed.effects import Effects
from .._moments.moments import Moments
from .._numerics.arrays import Array
from .._support.warnings import UndefinedWarning, warn
from .estimate import Estimate


class ModelRows(NamedTuple):
    """Some rows in the model's columns. With absorbed effects, x and y are what those leave."""

    x: Columns
    is_single: bool = False  # one row, which came with no axis of rows
    gaps: Array | None = None  # marks the rows that get NaN
    y: Columns | None = None
    weights: Array | None = None  # NaN for a row that is absent
    levels: tuple[Array, ...] = ()  # each row's level of each effect
    base: Array | None = None  # what the effects explain of the targets, (rows, targets)

    def predict(self, estimate: Estimate) -> Array:
        """Return the estimates, (rows, targets)."""
        estimates = estimate.predict(self.x, self.gaps)
        return estimates if self.base is None else estimates + self.base


def list_inputs(m: Moments) -> tuple[str, ...]:
    """List the columns that new rows must have: those of the features, and of any effects."""
    effects = m.summary.effects
    return tuple(dict.fromkeys(m.schema.x.list_inputs("x") + (effects.names if effects else ())))


def read_features(m: Moments, X: Data, missing: Missing) -> ModelRows:
    """Read new rows that have no target."""
    rows = ModelRows(*m.schema.x.read(X, "X", missing))
    return rows if m.summary.effects is None else _take_out(m.summary.effects, X, rows)


def read_features_and_targets(
    m: Moments, X: Data, y: Data | None, weights: Data | None, drops: bool
) -> ModelRows:
    """Read rows with their targets, as `mmse.fit` took them or as one frame."""
    x, targets, own = read_fitted_rows(m.schema, X, y, weights, drops)
    rows = ModelRows(x, False, np.isnan(own), targets, own)
    if m.summary.effects is None:
        return rows
    rows = _take_out(m.summary.effects, X, rows, drops)
    return rows._replace(weights=np.where(np.asarray(rows.gaps), np.nan, own))


def _take_out(effects: Effects, X: Data, rows: ModelRows, drops: bool = True) -> ModelRows:
    """Subtract from the rows what their levels of the effects explain."""
    levels, gaps = _read_levels(effects, X, rows, drops and rows.gaps is not None)
    everything, features = slice(0, rows.x.rows), rows.x.width
    explained = effects.add_up(levels)

    def subtract(columns: Columns, span: slice) -> Columns:
        left = columns.read_shifted_block(everything, effects.mean[span]).T - explained[:, span]
        return Columns([left], columns.label, columns.names)

    return rows._replace(
        x=subtract(rows.x, slice(features)),
        y=rows.y and subtract(rows.y, slice(features, None)),
        gaps=gaps,
        levels=levels,
        base=effects.mean[features:] + explained[:, features:],
    )


def _read_levels(
    effects: Effects, X: Data, rows: ModelRows, allows_gaps: bool
) -> tuple[tuple[Array, ...], Array]:
    """Return each row's level of each effect, and which rows can have no estimate."""
    if as_table(X, "X") is None and not is_instance(X, "pandas", "Series"):
        raise TypeError("the fit has absorbed effects; give a frame or a dict with their columns")
    given = tuple(read_row_labels(name, "an absorbed effect", X) for name in effects.names)
    gaps = np.zeros(rows.x.rows, bool) if rows.gaps is None else rows.gaps.copy()
    for name, labels in zip(effects.names, given, strict=True):
        if len(labels.codes) != rows.x.rows:
            raise ValueError(
                f"{name!r} has {len(labels.codes):,} labels; "
                f"give one for each of {rows.x.rows:,} rows"
            )
        is_lacking = (labels.codes == MISSING) & ~gaps
        if is_lacking.any() and not allows_gaps:
            row = is_lacking.argmax()
            raise ValueError(f"{name!r} has a missing value at row {row}; drop or fill it")
        gaps |= is_lacking
    # A row that gets no estimate may have any level, even one that the fit has dropped.
    present = tuple(each._replace(codes=np.where(gaps, MISSING, each.codes)) for each in given)
    levels = tuple(each.codes for each in effects.locate(present))
    is_undetermined = effects.dummies.find_undetermined(levels) & ~gaps
    if is_undetermined.any():
        warn(
            f"the estimate is undefined for {is_undetermined.sum():,} row(s), first row "
            f"{is_undetermined.argmax()}: no fitted rows connect their levels of the effects",
            UndefinedWarning,
        )
    return levels, gaps | is_undetermined
