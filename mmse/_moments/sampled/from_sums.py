"""From the sums of a pass to a mean and a covariance, with their rounding and their row counts."""

from __future__ import annotations

import numpy as np

from ..._data.checks import are_whole
from ..._data.samples import Samples
from ..._numerics.arrays import Array, abs_square
from ..._numerics.gram import Gram
from ..._numerics.routes.row_gram import RowGram
from ..._numerics.scale import PASS_PRECISION, Scale, estimate_input_rounding
from ..._numerics.threads import CACHED, choose_block_length, sum_blocks
from ..._numerics.twofold import Matrix, Twofold, as_float64, exact_sum, outer, sum_precisely
from ..summary import MeanAndCovariance, Tally
from ..wide_summary import WideSummary
from . import passes, wide


def summarize_sums(data: Samples, sums: Matrix, shift: Array, exponent: Array) -> MeanAndCovariance:
    """Return the mean and the covariance, given Σ w z zᴴ for z = [columns − shift, 1]."""
    weight = sums[-1, -1].real
    mean, matrix, tail, spread = remove_mean(sums / weight, shift, data.x.width)
    scale = _estimate_rounding(data, exponent, spread, mean.high, isinstance(sums, Twofold))
    covariance = Gram(matrix, scale, tail)
    return MeanAndCovariance(covariance, mean, data.x.width, _count_rows(data, weight))


def remove_mean(
    products: Matrix, shift: Array, features: int
) -> tuple[Twofold, Matrix, Matrix | None, Array]:
    """Take the mean out of E[z zᴴ] for z = [columns − shift, 1], of one table or of a stack.

    Return the mean, the covariance's `Gram.matrix` and `Gram.tail`, and E|z|² of each column.
    """
    offset = products[..., -1, :-1].conj()  # the mean, less the shift
    mean = offset + shift if isinstance(offset, Twofold) else exact_sum(shift, offset)
    rows, tail = shift.shape[-1], None
    if as_float64(products).shape[-2] <= rows:  # many targets, which have only their diagonal
        rows = features
        own = offset[..., rows:]
        tail = (products[..., -2, rows:-1] - own * own.conj()).real
    # C = E[z zᴴ] − E[z] E[z]ᴴ, whatever the shift
    matrix = products[..., :rows, :-1] - outer(offset[..., :rows], offset)
    return mean, matrix, tail, get_powers(as_float64(products))


def summarize_rows(data: Samples) -> MeanAndCovariance:
    """Return the mean and the covariance of wide data, which are held as a copy of its rows."""
    rows = wide.copy_rows(data)
    scale = _estimate_rounding(data, rows.exponent, rows.variance, rows.mean.high, True)
    weight = Twofold(float(data.x.rows))
    if data.weights is not None:
        weight = sum_precisely(rows.weights / passes.choose_weight_unit(data))
    return WideSummary(RowGram(rows, scale), rows.mean, data.x.width, _count_rows(data, weight))


def get_powers(sums: Array) -> Array:
    """Return Σ w |z|² of each column, from the sums of any pass."""
    is_square = sums.shape[-2] == sums.shape[-1]
    return (sums.diagonal(0, -2, -1) if is_square else sums[..., -2, :])[..., :-1].real


def make_scale(
    exponent: Array,
    resolution: Array | float,
    spread: Array,
    mean: Array,
    is_whole: Array | None = None,
) -> Scale:
    """Estimate how much of each column's power could be the rounding of its sums or its values.

    Whole numbers that their dtype holds exactly, such as years, were not rounded at their own size.
    Arithmetic on them still rounds, so they are given the finer rounding of their spread.
    """
    power = spread + abs_square(mean)
    if is_whole is not None:
        power = np.where(is_whole, spread, power)
    return Scale(exponent, PASS_PRECISION * spread, estimate_input_rounding(resolution, power))


def _estimate_rounding(
    data: Samples, exponent: Array, spread: Array, mean: Array, is_final: bool
) -> Scale:
    """Make the scale of one table, looking for columns of whole numbers only where that matters.

    To find them takes a pass. After sums that are not final, either the rank is plain or another
    pass follows.
    """
    resolution = data.get_resolution()
    scale = make_scale(exponent, resolution, spread, mean)
    if not is_final:
        return scale
    is_whole = _find_whole_columns(data, (scale.input_rounding > scale.sum_rounding) & (spread > 0))
    return make_scale(exponent, resolution, spread, mean, is_whole) if is_whole.any() else scale


def _find_whole_columns(data: Samples, candidates: Array) -> Array:
    """Tell which of the candidate columns are features that hold nothing but whole numbers."""
    x = data.x
    is_whole = candidates.copy()
    is_whole[x.width :] = False
    if not is_whole.any():
        return is_whole
    resolution = np.array(x.get_resolution())[:, None]

    def count_fractions(rows: slice) -> Array:
        is_fraction = ~are_whole(x.read_block(rows), resolution)
        if data.weights is not None:
            is_fraction = is_fraction[:, data.weights[rows] > 0]
        return is_fraction.sum(axis=1)

    # The first few rows rule most columns out.
    is_whole[: x.width] &= count_fractions(slice(0, min(x.rows, passes.GLANCE))) == 0
    if is_whole.any():
        block = choose_block_length(x.width, 1)
        is_whole[: x.width] &= sum_blocks(x.rows, block, lambda: count_fractions) == 0
    return is_whole


def _count_rows(data: Samples, weight: Matrix) -> Tally:
    """Count the rows and their weights, given the total weight in the units of the passes."""
    weights = data.weights
    if weights is None:
        return Tally(Twofold(float(data.x.rows), 0.0), data.x.rows)
    unit = passes.choose_weight_unit(data)
    low = float(weight.low) if isinstance(weight, Twofold) else 0.0
    total = Twofold(float(as_float64(weight)) * unit, low * unit)
    if data.weight_type == "frequency":  # each row stands for that many of weight 1
        return Tally(total, round(total.high), 0.0, data.dropped)

    def sum_logs(rows: slice) -> float:
        block = weights[rows]
        is_all_present = data.rows_present == data.x.rows
        return np.log(block if is_all_present else block[block > 0], dtype=float).sum()

    log_weight = 0.0 if weights.dtype == bool else sum_blocks(data.x.rows, CACHED, lambda: sum_logs)
    is_absolute = data.weight_type == "absolute"
    return Tally(total, data.rows_present, float(log_weight), data.dropped, is_absolute)
