"""Many members' sums in float64, and how they become means and covariances."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._data.options import WeightType
from ..._numerics.arrays import Array, Index, abs_square
from ..._numerics.gram import Gram
from ..._numerics.packed import locate_columns, locate_diagonal, pack_outer_product, unpack
from ..._numerics.twofold import Matrix, as_float64, as_twofold
from ..sampled.from_sums import make_scale, remove_mean
from ..sampled.passes import SAFE
from ..summary import MeanAndCovariance, Tally


class PackedSums(NamedTuple):
    """Σ w z zᴴ for z = [1, x − shift, y − shift], packed with the stack's axis last.

    ``zero_threshold`` bounds the part of each column's Σ w |z|² that the rounding of its values
    could account for. It is infinite where float64 cannot hold the column. ``cannot_underflow``
    marks the columns in which a sum of zero proves that every value is zero.
    """

    packed: Array  # (entries, members)
    shift: Array  # (columns, members)
    zero_threshold: Array  # (columns, members)
    cannot_underflow: Array  # (columns, 1)

    @classmethod
    def from_rows(cls, packed: Array, shift: Array, resolution: Array) -> PackedSums:
        """Wrap the sums of rows whose columns were stored with this relative rounding."""
        resolution = resolution[:, None]
        weight = packed[0].real
        ulp = math.ulp(1.0)
        # Σ w |z + shift|² is at most twice this.
        power = abs_square(shift)
        power *= weight
        power += packed[locate_diagonal(len(packed))[1:]].real
        # float64 holds integers only if they are small enough, and never holds long doubles.
        largest = np.where(resolution, SAFE * (resolution >= ulp), 0.25 / ulp)
        zero_threshold = power * (2 * resolution**2)
        if not (power.max(axis=1, keepdims=True) <= largest**2 * weight.min()).all():
            zero_threshold[~(power <= largest**2 * weight)] = np.inf
        return cls(packed, shift, zero_threshold, resolution != ulp)

    @classmethod
    def from_summary(cls, summary: MeanAndCovariance) -> PackedSums:
        """Express a stack's moments as sums about their means, with a total weight of 1."""
        gram = summary.covariance
        members, size = summary.mean.high.shape
        matrix = as_float64(gram.block(slice(gram.rows), slice(None)))
        exponent = np.ascontiguousarray(gram.scale.exponent.T)
        units = np.ldexp(1.0, exponent)
        packed = np.zeros(((size + 1) * (size + 2) // 2, members), matrix.dtype)
        packed[0] = 1
        for j, span in enumerate(locate_columns(len(packed))[1 : gram.rows + 1]):
            np.conjugate(matrix[:, j, j:].T, out=packed[span])
            packed[span] *= units[j:] * units[j]
        tail = slice(gram.rows, None)  # the targets whose products with each other are not kept
        packed[locate_diagonal(len(packed))[1:][tail]] = gram.power().T[tail] * units[tail] ** 2
        is_in_range = np.abs(exponent) < math.log2(SAFE)
        zero_threshold = np.where(is_in_range, gram.scale.zero_threshold.T * units**2, np.inf)
        is_target = np.arange(size)[:, None] >= summary.features
        return cls(packed, summary.unscaled_mean.high.T, zero_threshold, is_target)

    def take(self, members: Index) -> PackedSums:
        """Return the sums of some members."""
        own = self.packed, self.shift, self.zero_threshold
        packed, shift, zero_threshold = (array[:, members] for array in own)
        return PackedSums(packed, shift, zero_threshold, self.cannot_underflow)

    def shift_to(self, shift: Array) -> Array:
        """Return the packed sums about another shift."""
        # Σ w z zᴴ = (the sums about the mean) + u uᴴ, where u = Σ w z / √Σ w
        u = self.packed[: len(shift) + 1] / np.sqrt(self.packed[0].real)
        about_mean = self.packed - pack_outer_product(u)
        u[1:] += u[0] * (self.shift - shift)
        return about_mean + pack_outer_product(u)

    def summarize(self, resolution: Array, features: int, tally: Tally) -> MeanAndCovariance:
        """Return the members' means and covariances."""
        ones_last = np.roll(np.arange(len(self.shift) + 1), -1)
        sums = unpack(self.packed)[:, ones_last[:, None], ones_last]
        shift = self.shift.T
        exponent = np.zeros(shift.shape, np.int32)
        return summarize_stack(sums, shift, exponent, resolution, features, tally)


def summarize_stack(
    sums: Matrix,
    shift: Array,
    exponent: Array,
    resolution: Array,
    features: int,
    tally: Tally,
    is_whole: Array | None = None,
) -> MeanAndCovariance:
    """Return a stack's means and covariances, given Σ w z zᴴ for z = [columns − shift, 1]."""
    mean, matrix, tail, spread = remove_mean(sums / sums[:, -1:, -1:].real, shift, features)
    scale = make_scale(exponent, resolution, spread, mean.high, is_whole)
    return MeanAndCovariance(Gram(matrix, scale, tail), mean, features, tally)


def make_tally(
    weight: Matrix, rows: Array, log_weight: Array, dropped: Array, weight_type: WeightType
) -> Tally:
    """Make the tally of members that have so many ``rows`` present."""
    if weight_type == "frequency":  # each row stands for that many of weight 1
        rows = np.rint(as_float64(weight)).astype(int)
        log_weight = 0 * log_weight
    return Tally(as_twofold(weight), rows, log_weight, dropped, weight_type == "absolute")
