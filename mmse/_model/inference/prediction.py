"""Intervals for new rows: the weights that they are given, and their standard errors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..._data.arguments import look_up_column
from ..._data.checks import check_row_weights
from ..._data.columns import Columns, as_columns
from ..._data.frames import (
    Data,
    Recognised,
    Table,
    Values,
    as_table,
    is_dask,
    is_instance,
    is_single_value,
    recognise,
)
from ..._data.options import Options
from ..._data.pairing import check_paired
from ..._numerics.arrays import Array
from ..._numerics.threads import choose_block_length, run_blocks
from .theory import Inference


def name_weights_column(weights: object, frames: Sequence[object]) -> object:
    """Return the name of a series of weights if it is a column of a frame, or else ``weights``.

    The name alone proves nothing, as ``1 / frame["variance"]`` is still named "variance".
    """
    name = getattr(weights, "name", None)
    if not isinstance(name, str) or any(map(is_dask, [weights, *frames])):
        return weights
    for table in (as_table(frame, "the frame") for frame in frames):
        if table and name in table.names:
            pair = table.column(table.names.index(name)), weights
            ours, theirs = (np.asarray(column) for column in pair)
            is_numeric = {ours.dtype.kind, theirs.dtype.kind} <= set("iuf")
            if is_numeric and np.array_equal(ours, theirs, equal_nan=True):
                return name
    return weights


def has_weights_column(options: Options, frame: Recognised) -> bool:
    """Tell whether a frame has the column, or index level, that the fit took its weights from."""
    if options.weights_column is None or not isinstance(frame, Table):
        return False
    levels = () if frame.row_labels is None else frame.row_labels.names
    return options.weights_column in (*frame.names, *levels)


def read_new_weights(
    options: Options, X: Data, weights: ArrayLike | None, shape: tuple[int, ...]
) -> Array:
    """Return the weights of new rows in this shape, with NaN for a row that has none.

    They are those given, or else those in the column of X that the fit took its weights from.
    """
    if weights is not None:
        check_paired(X=X, weights=weights)
        return np.broadcast_to(check_row_weights(weights, shape), shape)
    name = options.weights_column
    if name is None:
        return np.broadcast_to(np.nan, shape)
    frame = recognise(X, "X")
    if isinstance(frame, Values) and is_instance(X, "pandas", "Series"):  # one row of a frame
        frame = recognise(frame.data.to_dict(), "X")
    if not has_weights_column(options, frame):
        return np.broadcast_to(np.nan, shape)
    column = look_up_column(name, "weights", [frame])
    column = Values([column.data]) if is_single_value(column.data) else column
    own = as_columns(column, f"the weights {name!r}", allows_gaps=True).read_block(slice(None))[0]
    is_absent = np.isnan(own) | (own == 0)  # as the fit itself takes such a row
    own = np.where(is_absent, np.nan, check_row_weights(np.where(is_absent, 1, own), own.shape))
    return np.broadcast_to(own, shape)


def compute_stderr_by_row(fit: Inference, x: Columns, weights: Array | None) -> Array:
    """Return `Inference.compute_prediction_stderr` for each row, (rows, targets), and warn."""
    targets = fit.estimate.cost.shape[-1]
    stderr = np.empty((x.rows, targets))

    def compute_block(rows: slice) -> None:
        z = fit.estimate.read_deviations(x, rows)
        stderr[rows] = fit.compute_prediction_stderr(z, None if weights is None else weights[rows])

    fit.warn_of_obstacle("predict_interval")
    copies = 2 + 2 * targets * bool(fit.robust)  # of a block, while it is worked on
    run_blocks(x.rows, choose_block_length(copies * (x.width + 1)), compute_block)
    if not fit.obstacle and np.isnan(stderr).any():
        fit.warn_of_undetermined_rows(x, "predict_interval")
        row = np.isnan(stderr).any(axis=1) & ~x.find_gaps()
        if fit.robust and row.any():
            z = fit.estimate.read_deviations(x, slice(row.argmax(), row.argmax() + 1))
            robust, classical = fit.chosen.compute_stderr(z), fit.classical.compute_stderr(z)
            fit.warn_of_blindness("predict_interval", robust, classical)
    return stderr
