"""Many members' sums in float64: θ and J from one elimination, and for whom that is enough."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..._numerics.arrays import Array, abs_square
from ..._numerics.gram import Gram
from ..._numerics.packed import combine, diagonal_entries, pack, packed_outer, unpack
from ..._numerics.routes.cholesky import least_trusted
from ..._numerics.routes.elimination import Elimination
from ..._numerics.scale import PASS_PRECISION, Scale, estimate_input_rounding
from ..._numerics.twofold import Matrix, as_float64, as_twofold, ldexp, outer
from ..sampled.digits import LIMITS, keeps_digits
from ..sampled.passes import SAFE
from ..summary import MeanAndCovariance, Tally

# Among thousands of members, some have a θ or an intercept near zero by chance, which one fit would
# chase in twice the precision. Here they may lose this many ulps, and keep eleven digits.
_BY_CHANCE = 5e4
# That is this much more than a θ is otherwise allowed, and is granted up to this ‖θ‖².
_LENIENCY, _SHORT = 16, 1e-2
# While the trace of a balanced Φ⁻¹ is below this, float64 gives θ well enough to judge it by.
_LEGIBLE = 1e12


class Rough(NamedTuple):
    """The members' solutions, with the stack's axis last. They count only where ``is_easy``."""

    theta: Array  # (features, targets, members)
    intercept: Array  # (targets, members)
    cost: Array  # (targets, members)
    rank: Array
    is_easy: Array


class Sums(NamedTuple):
    """Σ w z zᴴ, packed, for z = [1, x − shift, y − shift].

    ``zero_threshold`` bounds the part of each column's Σ w |z|² that the data's rounding could
    account for.
    It is infinite where float64 does not hold the column. ``is_plain`` marks the columns in which
    no value is so small that its square would vanish.
    """

    packed: Array  # (entries, members)
    shift: Array  # (columns, members)
    zero_threshold: Array  # (columns, members)
    is_plain: Array  # (columns, 1)

    @classmethod
    def of_rows(cls, packed: Array, shift: Array, resolution: Array) -> Sums:
        """The sums of rows whose columns' dtypes have this resolution."""
        resolution = resolution[:, None]
        weight = packed[0].real
        ulp = math.ulp(1.0)
        # Σ w |z + shift|² is at most twice this.
        power = abs_square(shift)
        power *= weight
        power += packed[diagonal_entries(len(packed))[1:]].real
        # Integers must have few enough bits, and long doubles never do.
        largest = np.where(resolution, SAFE * (resolution >= ulp), 0.25 / ulp)
        zero_threshold = power * (2 * resolution**2)
        if not (power.max(axis=1, keepdims=True) <= largest**2 * weight.min()).all():
            zero_threshold[~(power <= largest**2 * weight)] = np.inf
        return cls(packed, shift, zero_threshold, resolution != ulp)

    @classmethod
    def of_summary(cls, summary: MeanAndCovariance) -> Sums:
        """A stack's moments, as sums about their means with a weight of 1."""
        gram, shift = summary.covariance, summary.unscaled_mean.high
        members, size = shift.shape
        units = gram.scale.exponent
        joint = np.zeros((members, size + 1, size + 1), as_float64(gram.matrix).dtype)
        joint[:, 1:, 1 : gram.rows + 1] = gram.unscaled(slice(gram.rows), slice(None)).conj().mT
        joint[:, range(size + 1), range(size + 1)] = np.pad(
            gram.unscaled_power(slice(None)), [(0, 0), (1, 0)], constant_values=1
        )
        zero_threshold = np.where(
            np.abs(units) < math.log2(SAFE), ldexp(gram.scale.zero_threshold, 2 * units), np.inf
        )
        return cls(pack(joint), shift.T, zero_threshold.T, np.zeros((size, 1), bool))

    def moved(self, shift: Array) -> Array:
        """The packed sums about another shift."""
        first = self.packed[: len(shift) + 1] / np.sqrt(self.packed[0].real)
        # Σ w z zᴴ = summary + u uᴴ, where u = Σ w z / √Σ w
        packed = self.packed - packed_outer(first)
        first[1:] += first[0] * (self.shift - shift)
        return packed + packed_outer(first)

    def summary(
        self, index: Array, resolution: Array, features: int, tally: Tally
    ) -> MeanAndCovariance:
        """Some members' summary. The tally is theirs."""
        ones_last = np.roll(np.arange(len(self.shift) + 1), -1)
        sums, shift = unpack(self.packed[:, index]), self.shift[:, index].T
        sums = sums[:, ones_last[:, None], ones_last]
        exponent = np.zeros(shift.shape, np.int32)
        return summary_of(sums, shift, exponent, resolution, features, tally)

    def solved(self, features: int, centered: bool, ridge: Any = 0.0, *others: Array) -> Rough:
        """With an intercept or without. The ridge is one number, or one for each member.

        ``others`` are solutions of the same sums on fewer columns, which must keep digits too.
        """
        packed, shift, size = self.packed, self.shift, len(self.shift) + 1
        if not centered:
            packed = self.moved(0 * shift) if shift.any() else packed.copy()
            packed[1:size], shift = 0, 0 * shift  # the ones now explain nothing
        x = slice(features)
        y = slice(features, None)
        weight = packed[0].real
        diagonal = diagonal_entries(len(packed))[1:]
        spread = packed[diagonal].real
        found = Elimination(packed, 1 + features)
        theta, cost = found.solution(), found.pivots[1:][y]
        if (is_constant := spread[x] == 0).any():
            is_constant &= self.is_plain[x] | (np.abs(shift[x]) > 1 / SAFE)
        thetas = [theta[1:], *others]
        is_easy = _is_easy(found, thetas, packed[:size], spread, self.zero_threshold, is_constant)
        if np.any(ridge):
            packed = packed.copy()
            packed[diagonal[x]] += ridge * weight
            found = Elimination(packed, 1 + features)
            theta = found.solution()
            cost = found.pivots[1:][y] - ridge * weight * abs_square(theta[1:]).sum(axis=0)
        intercept = shift[y] + theta[0].conj() - combine(theta[1:].conj(), shift[x, None])
        level = shift[y] + packed[1:size][y] / weight
        is_easy &= (np.abs(level) <= _BY_CHANCE * np.abs(intercept)).all(axis=0)
        rank = features - is_constant.sum(axis=0, dtype=np.int8)
        return Rough(theta[1:], intercept, cost / weight, rank, is_easy)

    def solved_raw(self, features: int, ridge: Any) -> Rough:
        """Without an intercept, but easy only where the sums serve with one too."""
        if self.shift.any() or np.any(ridge):
            found = self.solved(features, False, ridge)
            return found._replace(is_easy=found.is_easy & self.solved(features, True).is_easy)
        # Leaving out the ones lowers neither Φ's least eigenvalue nor J, so one verdict serves.
        raw = Elimination(self.packed[len(self.shift) + 1 :], features)
        theta = raw.solution()
        cost = raw.pivots[features:] / self.packed[0].real
        *_, rank, is_easy = self.solved(features, True, 0.0, theta)
        return Rough(theta, np.zeros_like(theta[0]), cost, rank, is_easy)

    def serve_raw(self, features: int) -> Array:
        """Whose θ without an intercept keeps its digits, if it is solved precisely from these sums.

        Their errors go with the columns' spread about the shift, but θ's with their whole power.
        """
        x = slice(features)
        y = slice(features, None)
        size = len(self.shift) + 1
        raw = self.moved(0 * self.shift)[size:]
        diagonal = diagonal_entries(len(raw))
        power, spread = raw[diagonal].real, self.packed[size:][diagonal].real
        found = Elimination(raw, features)
        squares = abs_square(found.solution())
        inverse = found.inverse_diagonal()
        trace = combine(inverse, power[x])
        growth = trace * np.maximum(combine(inverse, spread[x]), 1)
        noise = spread[y] + combine(squares, spread[x, None])
        is_kept = growth * noise < LIMITS[0] ** 2 * combine(squares, power[x, None])
        is_regular = ((found.pivots[x] > 0) | (power[x] == 0)).all(axis=0) & (trace < _LEGIBLE)
        return is_regular & is_kept.all(axis=0)


def summary_of(
    sums: Matrix,
    shift: Array,
    exponent: Array,
    resolution: Array,
    features: int,
    tally: Tally,
    is_whole: Array | bool = False,
) -> MeanAndCovariance:
    """A stack's summary from Σ w z zᴴ, for z = [columns − shift, 1], by the rules of one table."""
    means = sums / sums[:, -1:, -1:].real
    offset = means[:, :-1, -1]
    spread = as_float64(means).diagonal(0, 1, 2)[:, :-1].real
    mean = as_twofold(offset) + shift
    input_rounding = estimate_input_rounding(resolution, spread + abs_square(mean.high))
    input_rounding = np.where(
        is_whole,
        np.minimum(input_rounding, estimate_input_rounding(resolution, spread)),
        input_rounding,
    )
    scale = Scale(exponent, PASS_PRECISION * spread, input_rounding)
    return MeanAndCovariance(
        Gram(means[:, :-1, :-1] - outer(offset, offset), scale), mean, features, tally
    )


def tally_of(
    weight: Matrix, rows: Array, log_weight: Array, dropped: Array, weight_type: str
) -> Tally:
    """The tally of members that have so many ``rows`` present."""
    if weight_type == "frequency":  # each row stands for that many of weight 1
        rows = np.rint(as_float64(weight)).astype(int)
        log_weight = 0 * log_weight
    return Tally(as_twofold(weight), rows, log_weight, dropped, weight_type == "absolute")


def _is_easy(
    found: Elimination,
    thetas: list[Array],
    first: Array,
    spread: Array,
    zero_threshold: Array,
    is_constant: Array,
) -> Array:
    """Whose Φ is regular beyond doubt, but for constant columns, and whose θ and J keep digits."""
    features, weight = len(thetas[0]), first[0].real
    x = slice(features)
    y = slice(features, None)
    pivots = found.pivots[1:]
    is_sound = (spread > weight * SAFE**-2) & (pivots > 0)
    is_sound[x] |= is_constant
    is_sound &= zero_threshold < np.inf
    is_sound = is_sound.all(axis=0) & (weight > 1 / SAFE) & (weight < SAFE)
    length = np.array([combine(abs_square(theta), spread[x, None]) for theta in thetas]) / spread[y]
    length = np.maximum(length, np.minimum(_LENIENCY**2 * length, _SHORT))
    cost, spread = pivots[y] / spread[y], spread[x]
    share = _varying(zero_threshold[x] / spread, is_constant, 0)
    least = least_trusted(features * share.sum(axis=0))

    def holds(smallest: Array) -> Array:
        return (smallest > least) & keeps_digits(smallest, length, cost, np.inf).all(axis=(0, 1))

    # A correlation matrix's least eigenvalue is above det / e: the others' product is below e.
    variance = spread - abs_square(first[1:][x]) / weight
    determinant = _varying(pivots[x] / variance, is_constant, 1).prod(axis=0)
    is_clear = holds(determinant * _varying(variance / spread, is_constant, 1).min(axis=0) / math.e)
    if (is_sound & ~is_clear).any():  # 1 / trace Φ⁻¹ is a closer bound, and twice the work
        is_clear |= holds(1 / combine(found.inverse_diagonal()[1:], spread))
    return is_sound & is_clear


def _varying(values: Array, is_constant: Array, otherwise: float) -> Array:
    if is_constant.any():
        values[is_constant] = otherwise
    return values
