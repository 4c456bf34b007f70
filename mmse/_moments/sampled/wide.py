"""The summary of data with more features than rows, which keeps the rows and forms no Φ."""

from __future__ import annotations

import numpy as np

from ..._data.samples import Samples
from ..._numerics.limits import MAX_COLUMNS, check_width
from ..._numerics.routes.rows import WideRows
from ..._numerics.scale import choose_exponents
from .passes import SAFE

# With no more features than this, Φ is so small that the rows would save nothing.
_NARROW = 16


def is_wide(data: Samples) -> bool:
    """Tell whether the rows take less space than their moments would."""
    return has_wide_shape(data.x.width, data.rows_present) and data.rows_present <= MAX_COLUMNS


def has_wide_shape(features: int, rows: int) -> bool:
    """Tell whether there are more features than rows, and not merely a few of both."""
    return (features > rows) & (features > _NARROW)


def copy_rows(data: Samples) -> WideRows:
    """Copy and measure the rows that are present."""
    x, y = data.x, data.y
    for side, name in (x, "X"), (y, "y"):
        remedy = f"Rows are samples: is {name} transposed?"
        check_width(side.width, data.rows_present, f"{name} has", remedy)
    own = data
    if data.weights is not None and data.rows_present < x.rows:
        own = data.take(np.flatnonzero(data.weights))
    everything = slice(0, own.x.rows)
    width = x.width + y.width
    values = np.empty((own.x.rows, width), np.result_type(x.dtype, y.dtype))
    values[:, x.width :] = own.y.read_block(everything).T
    source = own.x.parts[0][:] if len(x.parts) == 1 else own.x.read_block(everything).T
    low = None
    for side, span in (own.x, slice(x.width)), (own.y, slice(x.width, None)):
        lost = (
            None if side.is_float else side.find_lost_bits(everything, side.read_block(everything))
        )
        if lost is not None:
            low = np.zeros_like(values) if low is None else low
            low[:, span] = lost.T
    weights = np.ones(len(values)) if own.weights is None else own.weights.astype(float)
    with np.errstate(all="ignore"):
        rows = WideRows.from_values(values, low, weights, np.zeros(width, np.int32), source)
        sizes = np.sqrt(rows.variance) + np.abs(rows.origin + rows.offset)
    if 1 / SAFE < sizes.min() <= sizes.max() < SAFE:
        return rows
    # This refuses NaN, and tells zeros from values whose squares vanish.
    magnitudes = data.measure_magnitudes()
    is_safe = (magnitudes > 0) & (sizes > 1 / SAFE) & (sizes < SAFE)
    values += rows.origin
    exponent = np.where(is_safe, np.int32(0), choose_exponents(magnitudes))
    return WideRows.from_values(values, low, weights, exponent)
