"""Paired columns with row weights, checked: the form in which every pass gets its rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._numerics.arrays import Array, Index
from .._support.errors import RowError
from .arguments import look_up_column
from .checks import as_numeric, get_resolution, make_nonfinite_error
from .columns import Columns, as_columns
from .frames import Data, PandasIndex, Recognised, Table, recognise
from .groups import Groups, RowLabels
from .options import WeightType
from .pairing import check_same_labels
from .schema import ColumnSchema, Schema

# Weights whose total is larger could overflow.
_MAX_TOTAL = 1e305


class NoRows(ValueError):
    """No row is left to fit. A stream passes over such a chunk, and counts those ``dropped``."""

    dropped = 0


class Samples(NamedTuple):
    """Rows of ``x`` and ``y``. A row of weight zero is absent, whatever it holds."""

    x: Columns
    y: Columns
    weights: Array | None
    rows_present: int
    heaviest: float  # the largest weight
    dropped: int = 0  # the number of rows that lack a value, and have been given weight zero
    weight_type: WeightType = "precision"
    gaps: Array | None = None  # the numbers of the dropped rows, for groups and windows to count
    groups: Groups | None = None  # those that ``by`` makes
    clusters: tuple[RowLabels, ...] = ()  # one entry for each way of clustering
    times: Array | None = None  # of the rows, as ``on`` gives them: dates, durations or numbers
    effects: tuple[RowLabels, ...] = ()  # one entry for each absorbed effect

    @property
    def observations(self) -> int:
        """The number of rows present, where a row counts as often as its frequency says."""
        if self.weights is None or self.weight_type != "frequency":
            return self.rows_present
        return int(self.weights.sum(dtype=float))

    @property
    def row_labels(self) -> PandasIndex | None:
        """The pandas index of the rows, or None if neither side has one."""
        return self.x.index if self.y.index is None else self.y.index

    @property
    def schema(self) -> Schema:
        """What the columns stand for."""
        return Schema(
            ColumnSchema.from_columns(self.x), ColumnSchema.from_columns(self.y), self.y.flat
        )

    def take(self, rows: Index) -> Samples:
        """Return some rows, given as a slice or as an array of row numbers."""
        weights = None if self.weights is None else self.weights[rows]
        part = attach_weights(self.x.take(rows), self.y.take(rows), weights, 0, self.weight_type)
        return part._replace(
            clusters=tuple(way.take(rows) for way in self.clusters),
            effects=tuple(effect.take(rows) for effect in self.effects),
        )

    def get_resolution(self) -> float | Array:
        """Return the relative rounding of each column, as one number if they have one dtype."""
        dtypes = {part.dtype for part in self.x.parts + self.y.parts}
        if len(dtypes) == 1 and self.x.inherited is None:
            return get_resolution(dtypes.pop())
        return np.array(self.x.get_resolution() + self.y.get_resolution())

    def measure_magnitudes(self) -> Array:
        """Return the largest absolute value in each column. Refuse the first NaN or infinity."""
        return np.concatenate([side.measure_magnitudes(self.weights) for side in (self.x, self.y)])


def pair_rows(x: Columns, y: Columns, weights: Recognised | None, drops: bool) -> Array | None:
    """Check that the rows of all three belong together, and return any weights as a vector."""
    if x.index is not None or y.index is not None:
        ours, theirs = ("the features", "the target") if x.label == y.label else (x.label, y.label)
        check_same_labels(
            [(ours, x.index), (theirs, y.index), ("weights", weights and weights.row_labels)]
        )
    if x.rows != y.rows:
        remedy = "transpose it" if x.width == y.rows else "give one row for each sample"
        if y.width == x.rows != x.width and x.label == "X":
            remedy = "transpose y, or give X[None] for a stack of fits that share X"
        raise ValueError(f"{x.label} has {x.rows:,} rows but {y.label} has {y.rows:,}; {remedy}")
    if x.rows == 0:
        raise NoRows(f"{x.label} has no rows; give at least one sample")
    if weights is None:
        return None
    values = _read_weights(weights, drops)
    if values.shape not in ((x.rows,), (x.rows, 1)):
        raise ValueError(
            f"weights has shape {values.shape}; give one for each of the {x.rows:,} rows"
        )
    return values.reshape(-1)


def _read_weights(weights: Recognised, drops: bool) -> Array:
    if isinstance(weights, Table) or weights.is_column:
        return as_columns(weights, "weights", allows_gaps=drops).to_array()
    return as_numeric(weights.data, "weights", drops)


def check_weights(weights: Array) -> tuple[float, float]:
    """Refuse weights that are not finite and at least 0. Return the least and the greatest."""
    if weights.dtype.kind == "c":
        raise TypeError("weights is complex; give real precisions")
    lightest, heaviest = float(weights.min()), float(weights.max())
    if not 0 <= lightest <= heaviest < np.inf:
        row = int(np.argmin((weights >= 0) & (weights < np.inf)))
        if weights[row] < 0:
            raise ValueError(
                f"weights is negative at row {row}; a weight is a precision, 0 or more"
            )
        raise make_nonfinite_error("weights", weights[row], f" at row {row}")
    if heaviest * len(weights) > _MAX_TOTAL:
        raise ValueError("weights are too large to add up; scale them down, as only ratios matter")
    return lightest, heaviest


def check_weight_type(weights: Array | None, weight_type: WeightType) -> None:
    """Refuse a type of weights without weights, and frequencies that are not whole numbers."""
    if weight_type == "precision":
        return
    if weights is None:
        raise ValueError(f'weight_type is "{weight_type}", but there are no weights; give them')
    if weight_type == "frequency" and weights.dtype.kind == "f":
        fractions = np.flatnonzero(weights > np.floor(weights))
        if len(fractions):
            row = fractions[0]
            raise RowError(f"weights is {weights[row]:g}", row, "; a frequency is a whole number")


def drop_gaps(weights: Array | None, is_gap: Array) -> tuple[Array | None, Array]:
    """Return weights under which the rows with gaps are absent, and those rows' flat positions.

    A row that was absent already does not count as dropped.
    """
    if weights is None:
        return ~is_gap if is_gap.any() else None, np.flatnonzero(is_gap)
    is_gap = (is_gap & (weights != 0)) | np.isnan(weights)
    return np.where(is_gap, 0, weights), np.flatnonzero(is_gap)


def make_no_rows_error(dropped: int) -> NoRows:
    """Make the error for a fit that has no row present."""
    if not dropped:
        return NoRows("there are no rows, or their weights are all zero; make one positive")
    error = NoRows(f"no rows are left: all {dropped:,} have a missing value")
    error.dropped = dropped
    return error


def attach_weights(
    x: Columns,
    y: Columns,
    weights: Array | None,
    dropped: int = 0,
    weight_type: WeightType = "precision",
) -> Samples:
    """Check the weights, and make the samples that have them."""
    if weights is None:
        return Samples(x, y, None, x.rows, 1.0, dropped, weight_type)
    lightest, heaviest = check_weights(weights)
    present = x.rows if lightest else int(np.count_nonzero(weights))
    return Samples(x, y, weights, present, heaviest, dropped, weight_type)


def read_fitted_rows(
    schema: Schema, X: Data, y: Data | None, weights: Data | None, drops: bool
) -> tuple[Columns, Columns, Array]:
    """Read the rows of a fit once more, in its own coding. An absent row's weight is NaN."""
    frame = recognise(X, "X")
    if y is None and not (schema.y.names and isinstance(frame, Table)):
        raise TypeError("y is needed, unless X is a frame that holds the fit's target too")
    given = frame if y is None else recognise(y, "y")
    x = schema.x.read_inputs(frame, "X", drops).columns
    if schema.y.encoding or isinstance(given, Table):
        targets = schema.y.read_inputs(given, "y", drops).columns
    else:
        targets = as_columns(given, "y", allows_gaps=drops)
    if isinstance(weights, str):
        column: Recognised | None = look_up_column(weights, "weights", [frame, given])
    else:
        column = None if weights is None else recognise(weights, "weights")
    values = pair_rows(x, targets, column, drops)
    if drops:
        values, _ = drop_gaps(values, x.find_gaps() | targets.find_gaps())
    values = np.ones(x.rows) if values is None else values
    check_weights(values)
    present = values > 0
    x, targets = schema.x.encode(x, present), schema.y.encode(targets, present)
    targets.measure_magnitudes(present)  # refuses NaN
    return x, targets, np.where(present, values, np.nan)
