"""From samples to their summary: a fast pass, and a precise one where digits would be lost."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._data.checks import are_whole
from ..._data.samples import Samples
from ..._numerics.arrays import Array, abs_square
from ..._numerics.gram import Gram
from ..._numerics.limits import check_size, check_width
from ..._numerics.routes.rows import RowGram
from ..._numerics.scale import PASS_PRECISION, Scale, choose_exponents, estimate_input_rounding
from ..._numerics.threads import CACHED, choose_block_length, sum_blocks
from ..._numerics.twofold import Matrix, Twofold, as_float64, exact_sum, ldexp, outer, sum_precisely
from ..summary import MeanAndCovariance, Tally
from . import passes, sparse, targets, wide
from .digits import SMALL, is_enough
from .passes import SAFE
from .remainders import by_remainders

# A shift with this few bits below a column's deviation keeps whole numbers short, and exact.
_SHIFT_BITS = 6
# A mean of this many deviations makes it matter whether a column holds whole numbers.
_FAR = 8


def accumulate(data: Samples, is_part: bool = False) -> MeanAndCovariance:
    """The summary of the columns [X y]. A part is left rough, for its sums to be judged instead."""
    x, y = data.x, data.y
    if not is_part and wide.is_wide(data):
        return _of_rows(data)
    check_size(x.width, "X has", "More are taken only from that many rows or fewer.")
    check_width(y.width, x.width, "y has", "Rows are samples: is y transposed?")
    route, movable = route_for(data)
    shift = passes.typical_row(data)
    if route is sparse:
        shift *= movable
    elif route is passes and passes.can_stay(data):
        shift[: x.width] = 0
    exponent = np.zeros(len(shift), np.int32)
    sums = route.fast_pass(data, shift)
    spread = _powers(sums) / sums[-1, -1].real
    sizes = (np.sqrt(spread) + np.abs(shift)).tolist()
    if not (min(sizes) > 1 / SAFE and sum(sizes) < SAFE):  # the sum also tells of NaN
        magnitudes = data.magnitudes()  # tells zeros from values whose squares vanish
        exponent = choose_exponents(magnitudes)
        if not all(1 / SAFE < size < SAFE for size in np.compress(magnitudes, sizes)):
            shift = ldexp(shift, -exponent)
            return _summary(data, route.precise_pass(data, shift, exponent), shift, exponent)
        exponent[magnitudes > 0] = 0

    summary = _summary(data, sums, shift, exponent)
    is_lossless = x.fit_float64(sizes[: x.width]) and y.fit_float64(sizes[x.width :])
    if is_lossless and (is_part or is_enough(summary, spread, data.rows_present)):
        return summary
    if is_lossless and data.rows_present * len(shift) >= SMALL:
        second = by_remainders(data, summary, movable)
        if second and not _has_coarse_offsets(second):
            return second
    deviation = np.sqrt(np.abs(summary.covariance.power()))
    grid = np.ldexp(1.0, np.frexp(deviation)[1] - _SHIFT_BITS)
    shift = np.where(spread, np.round(summary.mean.high / grid) * grid, shift) * movable
    return _summary(data, route.precise_pass(data, shift, exponent), shift, exponent)


def is_sum_enough(summary: MeanAndCovariance) -> bool:
    """Whether a sum of rough parts keeps the digits that `accumulate` would have."""
    return is_enough(
        summary, summary.covariance.scale.sum_rounding / PASS_PRECISION, summary.tally.rows
    )


def route_for(data: Samples) -> tuple[Any, Any]:
    """The module whose passes suit the data, and which columns they can shift."""
    if targets.are_many(data):
        return targets, True
    return (sparse, sparse.shiftable(data)) if sparse.is_worth_sparse(data) else (passes, True)


def _powers(sums: Array) -> Array:
    """Σ w |z|² of each column, from the sums of any route."""
    return (sums.diagonal() if len(sums) == sums.shape[1] else sums[-2])[:-1].real


def _summary(data: Samples, sums: Matrix, shift: Array, exponent: Array) -> MeanAndCovariance:
    """The summary, given Σ w z zᴴ for z = [columns − shift, 1]."""
    weight = sums[-1, -1].real
    means = sums / weight
    offset = means[-1, :-1].conj()
    spread = _powers(as_float64(means))
    is_precise = isinstance(offset, Twofold)
    mean = offset + shift if isinstance(offset, Twofold) else exact_sum(shift, offset)
    scale = _scale(data, exponent, spread, mean.high, is_precise)
    rows, tail = len(shift), None
    if len(as_float64(sums)) <= rows:  # the targets have no rows
        rows = data.x.width
        tail = (means[-2, rows:-1] - offset[rows:] * offset[rows:].conj()).real
    covariance = Gram(means[:rows, :-1] - outer(offset[:rows], offset), scale, tail)
    return MeanAndCovariance(covariance, mean, data.x.width, _tally(data, weight))


def _of_rows(data: Samples) -> MeanAndCovariance:
    rows = wide.kept_rows(data)
    scale = _scale(data, rows.exponent, rows.variance, rows.mean.high, True)
    weight = (
        None if data.weights is None else sum_precisely(rows.weights / passes.weight_unit(data))
    )
    return MeanAndCovariance(RowGram(rows, scale), rows.mean, data.x.width, _tally(data, weight))


def _scale(data: Samples, exponent: Array, spread: Array, mean: Array, is_final: bool) -> Scale:
    resolution = data.resolution()
    input_rounding = estimate_input_rounding(resolution, spread + abs_square(mean))
    if is_final:  # else rank is plain, or another pass follows
        input_rounding = _without_offsets_of_whole_numbers(data, input_rounding, resolution, spread)
    return Scale(exponent, PASS_PRECISION * spread, input_rounding)


def _has_coarse_offsets(summary: MeanAndCovariance) -> bool:
    """Whether a dependency was found among columns whose means make their rounding coarse."""
    gram, x = summary.covariance, summary.centered.x
    power, mean = gram.power()[x], summary.mean.high[x]
    is_coarse = (gram.scale.input_rounding[x] > gram.scale.sum_rounding[x]) & (
        abs_square(mean) > _FAR**2 * power
    )
    return bool((is_coarse & (power > 0) & summary.centered.factorization.undetermined).any())


def _without_offsets_of_whole_numbers(
    data: Samples, input_rounding: Array, resolution: Array, spread: Array
) -> Array:
    """Whole numbers that their dtype holds exactly, such as years, were not rounded at their size.

    Arithmetic on them still rounds, so they keep the finer input_rounding of their spread.
    """
    x = data.x
    matters = (input_rounding > PASS_PRECISION * spread) & (spread > 0)
    if not matters[: x.width].any():
        return input_rounding
    finer = estimate_input_rounding(resolution, spread)
    own = np.array(x.resolution())[:, None]

    def strays(rows: slice) -> Array:
        is_stray = ~are_whole(x.block(rows), own)
        return (is_stray if data.weights is None else is_stray[:, data.weights[rows] > 0]).sum(1)

    is_whole = strays(slice(0, min(x.rows, passes.GLANCE))) == 0
    if (is_whole & matters[: x.width]).any():
        is_whole = sum_blocks(x.rows, choose_block_length(x.width, 1), lambda: strays) == 0
    return np.where(
        np.append(is_whole, np.zeros(data.y.width, bool)) & matters, finer, input_rounding
    )


def _tally(data: Samples, weight: Any) -> Tally:
    """The tally, given the total weight in the units of the passes."""
    if (weights := data.weights) is None:
        return Tally(Twofold(float(data.x.rows), 0.0), data.x.rows)
    unit = passes.weight_unit(data)
    low = float(weight.low) if isinstance(weight, Twofold) else 0.0
    whole = Twofold(float(as_float64(weight)) * unit, low * unit)
    if data.weight_type == "frequency":  # each row stands for that many of weight 1
        return Tally(whole, round(whole.high), 0.0, data.dropped)

    def log_sum(rows: slice) -> float:
        block = weights[rows]
        is_all_there = data.rows_present == data.x.rows
        return np.log(block if is_all_there else block[block > 0], dtype=float).sum()

    log_weight = 0.0 if weights.dtype == bool else sum_blocks(data.x.rows, CACHED, lambda: log_sum)
    is_absolute = data.weight_type == "absolute"
    return Tally(whole, data.rows_present, float(log_weight), data.dropped, is_absolute)
