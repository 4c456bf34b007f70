"""From rows to their mean and covariance: sum, solve, judge the digits, and refine."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from ..._data.samples import Samples
from ..._numerics.arrays import Array, abs_square
from ..._numerics.limits import check_size, check_width
from ..._numerics.scale import choose_exponents
from ..._numerics.twofold import Twofold, ldexp
from ..summary import MeanAndCovariance
from . import passes, sparse, targets, wide
from .digits import SMALL, has_enough_digits, solve_in_float64
from .from_sums import get_powers, summarize_rows, summarize_sums
from .passes import SAFE
from .remainders import sum_remainders

# A shift with this few bits below a column's deviation keeps whole numbers short, and exact.
_SHIFT_BITS = 6
# A mean of this many deviations makes it matter whether a column holds whole numbers.
_FAR = 8


def accumulate(data: Samples) -> MeanAndCovariance:
    """Return the mean and covariance of the columns [X y], with all the digits that θ and J need.

    The summary keeps the θ and J of the trial solve, so the solver does not compute them again.
    """
    if wide.is_wide(data):
        return summarize_rows(data)
    first = _sum_first_pass(data)
    trial = solve_in_float64(first.summary, first.spread) if first.is_lossless else None
    if trial and has_enough_digits(trial, data.rows_present):
        return first.summary
    return _refine(data, first)


class Passes(Protocol):
    """The two passes for one kind of data. Each returns Σ w z zᴴ, for z = [columns − shift, 1]."""

    def sum_in_float64(self, data: Samples, shift: Array) -> Array:
        """Sum in float64."""

    def sum_in_twofold(self, data: Samples, shift: Array, exponent: Array) -> Twofold:
        """Sum to about 30 digits, with each column first divided by 2^exponent."""


def choose_route(data: Samples) -> tuple[Passes, Array | bool]:
    """Choose the passes that suit the data, and tell which columns they can shift."""
    if targets.are_many(data):
        return targets, True
    if sparse.is_worth_sparse(data):
        return sparse, sparse.find_shiftable(data)
    return passes, True


class _FirstPass(NamedTuple):
    """What the first pass found, and how it was made."""

    summary: MeanAndCovariance
    spread: Array  # each column's mean square about its shift
    is_lossless: bool  # the sums are in float64, which held every bit of the values
    route: Passes
    shift: Array
    is_shiftable: Array | bool


def _sum_first_pass(data: Samples) -> _FirstPass:
    """Sum the products in float64, about a typical row so that large means cost no digits.

    Values whose squares are beyond float64's range are scaled, and summed precisely at once.
    """
    x, y = data.x, data.y
    check_size(x.width, "X has", "More are taken only from that many rows or fewer.")
    check_width(y.width, x.width, "y has", "Rows are samples: is y transposed?")
    route, is_shiftable = choose_route(data)
    shift = passes.find_typical_row(data)
    if is_shiftable is not True:
        shift *= is_shiftable
    sums = route.sum_in_float64(data, shift)
    spread = get_powers(sums) / sums[-1, -1].real
    sizes = (np.sqrt(spread) + np.abs(shift)).tolist()
    exponent = np.zeros(len(shift), np.int32)
    if not (min(sizes) > 1 / SAFE and sum(sizes) < SAFE):  # a NaN fails this too
        magnitudes = data.measure_magnitudes()  # refuses NaN, and tells zeros from tiny values
        exponent = choose_exponents(magnitudes)
        if not all(1 / SAFE < size < SAFE for size in np.compress(magnitudes, sizes)):
            shift = ldexp(shift, -exponent)
            summary = summarize_sums(
                data, route.sum_in_twofold(data, shift, exponent), shift, exponent
            )
            return _FirstPass(summary, spread, False, route, shift, is_shiftable)
        exponent[magnitudes > 0] = 0
    is_lossless = x.is_exact_in_float64(sizes[: x.width]) and y.is_exact_in_float64(
        sizes[x.width :]
    )
    summary = summarize_sums(data, sums, shift, exponent)
    return _FirstPass(summary, spread, is_lossless, route, shift, is_shiftable)


def _refine(data: Samples, first: _FirstPass) -> MeanAndCovariance:
    """Read the rows again: in float64 for the remainders if that will do, and else precisely."""
    summary = first.summary
    if summary.covariance.is_precise:
        return summary
    if first.is_lossless and data.rows_present * len(first.shift) >= SMALL:
        second = sum_remainders(data, summary, first.is_shiftable)
        if second and not _has_dependency_among_large_means(second):
            return second
    deviation = np.sqrt(np.abs(summary.covariance.power()))
    grid = np.ldexp(1.0, np.frexp(deviation)[1] - _SHIFT_BITS)
    short_mean = np.round(summary.mean.high / grid) * grid
    shift = np.where(first.spread, short_mean, first.shift) * first.is_shiftable
    exponent = summary.covariance.scale.exponent
    return summarize_sums(data, first.route.sum_in_twofold(data, shift, exponent), shift, exponent)


def _has_dependency_among_large_means(summary: MeanAndCovariance) -> bool:
    """Tell whether columns were found dependent whose large means make their rounding coarse.

    If they hold whole numbers they were not rounded at all, which only the precise pass checks.
    """
    gram, x = summary.covariance, summary.centered.x
    power = gram.power()[x]
    is_far = abs_square(summary.mean.high[x]) > _FAR**2 * power
    is_coarse = gram.scale.input_rounding[x] > gram.scale.sum_rounding[x]
    is_dependent = summary.centered.factorization.undetermined
    return bool((is_far & is_coarse & (power > 0) & is_dependent).any())
