"""Paired columns with row weights, checked: the one way in for sampled data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._numerics.arrays import Array
from .checks import as_numeric, check_choice, find_columns, get_resolution, make_nonfinite_error
from .columns import Columns, as_columns
from .frames import Data, as_table
from .groups import Groups, RowLabels
from .options import Missing, WeightType
from .pairing import check_same_labels, get_row_labels
from .schema import ColumnSchema, Schema, encode_columns, is_dropping, make_no_columns, named_parts
from .terms.encoding import Encoding
from .terms.formula import parse_formula
from .terms.rounding import estimate_rounding

# Weights whose total is larger could overflow.
_MAX_TOTAL = 1e305


class NoRows(ValueError):
    """No row is left to fit. A stream passes over such a chunk, and counts those ``dropped``."""

    dropped = 0


class Samples(NamedTuple):
    """Rows of ``x`` and ``y``. Rows of weight zero are absent, whatever they hold."""

    x: Columns
    y: Columns
    weights: Array | None
    rows_present: int
    heaviest: float
    dropped: int = 0  # for a missing value
    weight_type: WeightType = "precision"
    gaps: Array | None = None  # the numbers of the dropped rows, for groups and windows to count
    groups: Groups | None = None  # that ``by`` makes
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
    def row_labels(self) -> Any:
        """The pandas index of the rows, or None if neither side has one."""
        return self.x.index if self.y.index is None else self.y.index

    @property
    def schema(self) -> Schema:
        """What the columns stand for."""
        return Schema(ColumnSchema.of(self.x), ColumnSchema.of(self.y), self.y.flat)

    def take(self, rows: slice | Array) -> Samples:
        """Some rows, given as a slice or as an array of row numbers."""
        weights = None if self.weights is None else self.weights[rows]
        part = attach_weights(self.x.take(rows), self.y.take(rows), weights, 0, self.weight_type)
        return part._replace(
            clusters=tuple(way.take(rows) for way in self.clusters),
            effects=tuple(effect.take(rows) for effect in self.effects),
        )

    def resolution(self) -> Any:
        """The relative rounding that each column has suffered, or all of them."""
        dtypes = {part.dtype for part in self.x.parts + self.y.parts}
        if len(dtypes) == 1 and self.x.inherited is None:
            return get_resolution(dtypes.pop())
        return np.array(self.x.resolution() + self.y.resolution())

    def magnitudes(self) -> Array:
        """The largest absolute value in each column. Raises at the first NaN or infinity."""
        return np.concatenate([side.magnitudes(self.weights) for side in (self.x, self.y)])


def read_samples(
    x: Data,
    y: Data,
    weights: Data | None = None,
    labels: tuple[str, str] = ("X", "y"),
    *,
    missing: Missing = "raise",
    weight_type: WeightType = "precision",
    gaps: Array | None = None,
    has_constant: bool = True,
    schema: Schema | None = None,
    reserved: tuple[Any, ...] = (),
) -> Samples:
    """Check shapes and weights, and encode. NaN and infinity cost a scan, so the pass finds them.

    ``x`` may be a formula. ``y`` is then its frame, and the formula's dot leaves out any columns
    in ``reserved``. ``gaps`` marks more rows to drop. A fit's ``schema`` gives its own coding.
    """
    drops = is_dropping(missing)
    features, targets = (schema.x.encoding, schema.y.encoding) if schema else (None, None)
    if isinstance(x, str):
        if not (features and targets):
            features, targets = _parse(x, _table(y).names, [weights, *reserved])
        weights = column_of(y, weights, "weights")
        right = as_columns(y, "the frame", targets.inputs, allows_gaps=drops, is_raw=True)
        if features.inputs:
            left = as_columns(y, "the frame", features.inputs, allows_gaps=drops, is_raw=True)
        else:
            left = make_no_columns(right.rows, "the frame", right.index)
    else:
        left = as_columns(x, labels[0], allows_gaps=drops, is_raw=labels[0] == "X")
        right = as_columns(y, labels[1], allows_gaps=drops)
        if left.is_raw and not features:
            features = Encoding.plain(left.names or ("x0",))
    weights = paired_weights(left, right, weights, drops)
    _check_type(weights, weight_type)
    dropped = 0
    if drops:
        weights, gaps = without_gaps(weights, _all_gaps(left, right, gaps))
        dropped = len(gaps)
    data = attach_weights(left, right, weights, dropped, weight_type)
    if dropped:
        data = data._replace(gaps=gaps)
    if not data.rows_present:
        raise make_no_rows_error(dropped)
    if not features:
        return data
    if not has_constant:
        features = replace(features, has_constant=False)
    return _encoded(data, features, targets)


def _parse(text: str, names: tuple[str, ...], reserved: list[Any]) -> tuple[Encoding, Encoding]:
    formula = parse_formula(text, names, reserved)
    # A misspelt name after a minus would leave its column in the model.
    find_columns(formula.removed, names, "the frame")
    if formula.effects:
        raise ValueError("effects cannot be absorbed; add them as terms, as in y ~ x + C(firm)")
    return formula.features, formula.targets


def _all_gaps(x: Columns, y: Columns, more: Array | None) -> Array:
    if more is None:
        return x.gaps() | y.gaps()
    check_label_count(more, x.rows)
    return x.gaps() | y.gaps() | more


def check_labelled(data: Samples, given: Any, is_lacking: Array, label: str) -> None:
    """Refuse labels that are of other rows, or that a row which is present lacks."""
    check_same_labels([("X", data.x.index), ("y", data.y.index), (label, get_row_labels(given))])
    check_label_count(is_lacking, data.x.rows)
    if data.weights is not None:
        is_lacking = is_lacking & (data.weights > 0)
    if is_lacking.any():
        row = is_lacking.argmax()
        raise ValueError(f"{label} has a missing value at row {row}; drop or fill it")


def check_label_count(labels: Array, rows: int) -> None:
    """Refuse labels that are not one for each row."""
    if len(labels) != rows:
        raise ValueError(f"there are {len(labels):,} labels; give one for each of {rows:,} rows")


def column_of(frame: Any, column: Any, label: str) -> Any:
    """An argument beside a formula, which may name a column of its frame."""
    if not isinstance(column, str):
        return column
    table = _table(frame)
    return table.column(find_columns(column, table.names, f"for {label}, the frame")[0])


def _table(frame: Any) -> Any:
    if (table := as_table(frame, "the frame")) is None:
        raise TypeError(f"a formula needs a frame or a dict after it, not {type(frame).__name__}")
    return table


def paired_weights(x: Columns, y: Columns, weights: Any, allows_gaps: bool) -> Array | None:
    """Any weights as a vector, once the rows of all three are known to belong together."""
    if x.index is not None or y.index is not None:
        ours, theirs = ("the features", "the target") if x.label == y.label else (x.label, y.label)
        check_same_labels(
            [(ours, x.index), (theirs, y.index), ("weights", get_row_labels(weights))]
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
    if hasattr(weights, "name"):
        weights = as_columns(weights, "weights", allows_gaps=allows_gaps).parts[0][:]
    weights = as_numeric(weights, "weights", allows_gaps)
    if weights.shape not in ((x.rows,), (x.rows, 1)):
        raise ValueError(
            f"weights has shape {weights.shape}; give one for each of the {x.rows:,} rows"
        )
    if weights.dtype.kind == "c":
        raise TypeError("weights is complex; give real precisions")
    return weights.reshape(-1)


def _check_type(weights: Array | None, weight_type: str) -> None:
    if (
        check_choice(weight_type, "weight_type", ("precision", "frequency", "absolute"))
        == "precision"
    ):
        return
    if weights is None:
        raise ValueError(f'weight_type is "{weight_type}", but there are no weights; give them')
    if weight_type == "frequency" and (is_fraction := weights > np.floor(weights)).any():
        row = is_fraction.argmax()
        raise ValueError(f"weights is {weights[row]:g} at row {row}; a frequency is a whole number")


def without_gaps(weights: Array | None, gaps: Array) -> tuple[Array | None, Array]:
    """Weights under which the rows with gaps are absent, and the flat positions of those."""
    if weights is None:
        return ~gaps if gaps.any() else None, np.flatnonzero(gaps)
    gaps = (gaps & (weights != 0)) | np.isnan(weights)
    return np.where(gaps, 0, weights), np.flatnonzero(gaps)


def make_no_rows_error(dropped: int) -> NoRows:
    """The error for a fit of nothing."""
    if not dropped:
        return NoRows("there are no rows, or their weights are all zero; make one positive")
    error = NoRows(f"no rows are left: all {dropped:,} have a missing value")
    error.dropped = dropped
    return error


def _encoded(data: Samples, features: Encoding, targets: Encoding | None) -> Samples:
    present = None if data.rows_present == data.x.rows else np.asarray(data.weights) > 0
    frequencies = data.weights if data.weight_type == "frequency" else None
    x, y = encode_columns(data.x, features, present, frequencies), data.y
    if x.encoding:
        x.inherited = estimate_rounding(x.encoding, named_parts(data.x, features), present)
    if targets:
        y = encode_columns(y, targets, present, frequencies)
        for variable in y.encoding.variables if y.encoding else ():
            if variable.is_category:
                raise TypeError(f"the target {variable.name!r} is a category; it must be a number")
        y.flat = y.width == 1
    return data._replace(x=x, y=y)


def attach_weights(
    x: Columns,
    y: Columns,
    weights: Array | None,
    dropped: int = 0,
    weight_type: WeightType = "precision",
) -> Samples:
    """The samples with these weights, which are checked."""
    if weights is None:
        return Samples(x, y, None, x.rows, 1.0, dropped, weight_type)
    lightest, heaviest = float(weights.min()), float(weights.max())
    if not 0 <= lightest <= heaviest < np.inf:
        row = int(np.argmin((weights >= 0) & (weights < np.inf)))
        if weights[row] < 0:
            raise ValueError(
                f"weights is negative at row {row}; a weight is a precision, 0 or more"
            )
        raise make_nonfinite_error("weights", weights[row], f" at row {row}")
    if heaviest * x.rows > _MAX_TOTAL:
        raise ValueError("weights are too large to add up; scale them down, as only ratios matter")
    present = x.rows if lightest else int(np.count_nonzero(weights))
    return Samples(x, y, weights, present, heaviest, dropped, weight_type)


def read_fitted_rows(
    schema: Schema, X: Any, y: Any, weights: Any, drops: bool
) -> tuple[Columns, Columns, Array]:
    """The rows of a fit once more, in its own coding. The weights are NaN where one is absent."""
    if y is None:
        if not schema.y.names or as_table(X, "X") is None:
            raise TypeError("y is needed, unless X is a frame that holds the fit's target too")
        y, weights = X, column_of(X, weights, "weights")
    x = schema.x.gathered(X, "X", drops).columns
    if schema.y.encoding or as_table(y, "y"):
        targets = schema.y.gathered(y, "y", drops).columns
    else:
        targets = as_columns(y, "y", allows_gaps=drops)
    weights = paired_weights(x, targets, weights, drops)
    if drops:
        weights, _ = without_gaps(weights, x.gaps() | targets.gaps())
    weights = np.ones(x.rows) if weights is None else attach_weights(x, targets, weights).weights
    present = weights > 0
    x, targets = schema.x.coded(x, present), schema.y.coded(targets, present)
    targets.magnitudes(present)  # refuses NaN
    return x, targets, np.where(present, weights, np.nan)
