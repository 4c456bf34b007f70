"""All that is kept of a set of rows: their mean and covariance, and how two such sets merge."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._data.layout import StackLayout
from .._numerics.arrays import Array, Index, abs_square, adjoint
from .._numerics.gram import ALL, Gram
from .._numerics.routes.choice import CachedEquations
from .._numerics.scale import LEAST_EXPONENT, PASS_PRECISION, Scale
from .._numerics.threads import cached_property
from .._numerics.twofold import Matrix, Twofold, as_twofold, ldexp, select_where
from .absorbed.effects import Effects

# A power of two that is safely below float64's largest.
_LARGEST_EXPONENT = 1000


class Tally(NamedTuple):
    """The counts and weights of the rows behind some moments. In a stack each is an array."""

    weight: Twofold = Twofold(1.0)
    rows: Any = None  # None for known statistics
    log_weight: Any = 0.0  # Σ log w, for the likelihood
    dropped: Any = 0  # the rows that were left out for a missing value
    is_absolute: bool = False  # the weights are known 1/σ²

    def merge(self, other: Tally) -> Tally:
        """Return the tally of both sets of rows."""
        if self.rows is None or other.rows is None:
            raise ValueError(
                "known statistics have no row count to merge by; add moments of samples"
            )
        if self.is_absolute != other.is_absolute:
            raise ValueError('cannot merge weight_type="absolute" with relative weights')
        return Tally(
            self.weight + other.weight,
            self.rows + other.rows,
            self.log_weight + other.log_weight,
            self.dropped + other.dropped,
            self.is_absolute,
        )


@dataclass(eq=False)
class MeanAndCovariance:
    """The mean and the covariance of the columns [x y], of which the first ``features`` are x.

    ``mean`` has the units of ``covariance``. Moments that were given without means are held about
    a mean of zero.
    """

    covariance: Gram
    mean: Twofold
    features: int
    tally: Tally
    has_means: bool = True
    layout: StackLayout | None = None  # of a stack that a user holds
    effects: Effects | None = None  # if the columns are what some absorbed effects leave

    @classmethod
    def from_known(cls, joint: Gram, features: int, has_means: bool = False) -> MeanAndCovariance:
        """Make the summary of known statistics, which have no rows and a mean of zero."""
        return cls(joint, Twofold(0 * joint.scale.sum_rounding), features, Tally(), has_means)

    @cached_property
    def centered(self) -> CachedEquations:
        """The normal equations about the mean."""
        return self._make_equations(self.covariance)

    @cached_property
    def raw(self) -> CachedEquations:
        """The normal equations with no mean removed: E[z zᴴ] = C + μ μᴴ."""
        covariance, mean = self.covariance, self.mean.high
        if not mean.any():
            return self.centered
        # In float64, the square of a large mean would drown the covariance.
        needs_precision = covariance.is_precise or (abs_square(mean) > covariance.power()).any()
        return self._make_equations(covariance.plus_outer(self.mean if needs_precision else mean))

    def _make_equations(self, joint: Gram) -> CachedEquations:
        return CachedEquations(joint.balance(), slice(self.features), slice(self.features, None))

    @cached_property
    def unscaled_mean(self) -> Twofold:
        """The mean in the user's units."""
        return ldexp(self.mean, self.covariance.scale.exponent)

    def form_matrix(self) -> MeanAndCovariance:
        """Return the same summary with its covariance held as a matrix, as it is here already."""
        return self

    def select(self, index: Index, features: int) -> MeanAndCovariance:
        """Return the summary of some columns, of which the first ``features`` are the features."""
        covariance = self.covariance.select(index)
        mean = self.mean[..., index]
        effects = self.effects and self.effects.select(index)
        return replace(self, covariance=covariance, mean=mean, features=features, effects=effects)

    def rescale(self, exponent: Array) -> MeanAndCovariance:
        """Return the same summary in units of 2^exponent."""
        change = self.covariance.scale.exponent - exponent
        if not change.any():
            return self
        covariance = self.covariance.rescale(exponent)
        return replace(self, covariance=covariance, mean=ldexp(self.mean, change))

    def with_sums(self, columns: Array, weights: Array, constants: Matrix) -> MeanAndCovariance:
        """Return the summary once Kᴴx + constants is added to some columns, as in `Gram`."""
        mean = self.mean + np.zeros(1, weights.dtype)
        moved = (adjoint(weights) @ self.mean[: len(weights), None])[:, 0]
        mean[columns] = mean[columns] + moved + constants
        return replace(self, covariance=self.covariance.with_sums(columns, weights), mean=mean)

    def with_features(self, weights: Array) -> MeanAndCovariance:
        """Return the summary with a new feature for each column of ``weights``.

        Each is a weighted sum of the old features, plus the constant in the last row.
        """
        features, size, count = self.features, self.covariance.size, weights.shape[1]
        new = np.arange(features, features + count)
        wider = self.form_matrix().select(
            np.r_[:features, np.zeros(count, int), features:size], features + count
        )
        covariance = wider.covariance.clear_columns(new)
        # Each sum takes the unit of its largest term, and the rounding of them all.
        scale = covariance.scale
        units = np.pad(self.covariance.scale.exponent[:features], (0, 1))
        scale.exponent[new] = np.where(weights, units[:, None], LEAST_EXPONENT).max(axis=0)
        weights = np.ldexp(weights, units[:, None] - scale.exponent[new])
        scale.sum_rounding[new] = scale.sum_rounding[:features] @ weights[:-1] ** 2
        scale.input_rounding[new] = scale.input_rounding[:features] @ weights[:-1] ** 2
        wider.mean[new] = 0.0
        return replace(wider, covariance=covariance).with_sums(new, weights[:-1], weights[-1])

    def center_on(self, other: MeanAndCovariance) -> MeanAndCovariance:
        """Return the summary of these rows once the other's mean is subtracted from them."""
        a, b = _match_units(self, other)
        return replace(a, mean=a.mean - b.mean)

    def merge(self, other: MeanAndCovariance) -> MeanAndCovariance:
        """Return the summary of both sets of rows, by Chan's update in twice the precision."""
        tally = self.tally.merge(other.tally)
        a, b = _match_units(self.form_matrix(), other.form_matrix())
        f, g = _compute_shares(a.tally.weight, b.tally.weight, tally.weight)
        step = b.mean - a.mean
        # C = f Cₐ + g C_b + f g δ δᴴ, where f and g are the shares of the weight
        covariance = _mix(a.covariance, f, b.covariance, g).plus_outer(step, f * g)
        covariance = _allow_for_one_pass(covariance)
        # The mean moves from that of the heavier part, so that a tiny share leaves it as it was.
        is_heavier = f.high >= g.high
        mean = select_where(is_heavier, a.mean, b.mean) + step * select_where(is_heavier, g, -f)
        return MeanAndCovariance(covariance, mean, a.features, tally, a.has_means and b.has_means)


def _match_units(
    a: MeanAndCovariance, b: MeanAndCovariance
) -> tuple[MeanAndCovariance, MeanAndCovariance]:
    exponent = np.maximum(a.covariance.scale.exponent, b.covariance.scale.exponent)
    return a.rescale(exponent), b.rescale(exponent)


def _compute_shares(a: Twofold, b: Twofold, total: Twofold) -> list[Twofold]:
    """Return two weights' shares of their total: floats, or shape (..., 1) for a stack."""
    # In a unit near the total no product overflows.
    unit = np.ldexp(1.0, np.minimum(-np.frexp(total.high)[1], _LARGEST_EXPONENT))
    unit = unit[..., None] if np.ndim(unit) else float(unit)
    a, b, total = (
        Twofold(_add_axis(w.high) * unit, _add_axis(w.low) * unit) for w in (a, b, total)
    )
    return [a / total, b / total]


def _add_axis(values: float | Array) -> float | Array:
    """Give a stack's values a last axis to broadcast along. One problem's stay as they are."""
    return values[..., None] if isinstance(values, np.ndarray) and values.ndim else values


def _mix(a: Gram, f: Twofold, b: Gram, g: Twofold) -> Gram:
    """Return the mixture f A + g B, with as many rows of the matrix as both hold."""
    rows = slice(min(gram.rows for gram in (a, b)))
    ours, theirs = (Twofold(_add_axis(share.high), _add_axis(share.low)) for share in (f, g))
    matrix = ours * a.block(rows, ALL) + theirs * b.block(rows, ALL)
    tail = None
    if rows.stop < a.size:
        tail = (as_twofold(a.diagonal()) * f + as_twofold(b.diagonal()) * g)[..., rows.stop :]
    sum_rounding = f.high * a.scale.sum_rounding + g.high * b.scale.sum_rounding
    input_rounding = f.high * a.scale.input_rounding + g.high * b.scale.input_rounding
    return Gram(matrix, Scale(a.scale.exponent, sum_rounding, input_rounding), tail)


def _allow_for_one_pass(gram: Gram) -> Gram:
    """Allow a merged covariance the rounding of one pass over its rows, so that its rank agrees.

    Parts of one row have no variance, and so would bring no allowance of their own.
    """
    sum_rounding = np.maximum(gram.scale.sum_rounding, PASS_PRECISION * gram.power())
    return Gram(gram.matrix, gram.scale._replace(sum_rounding=sum_rounding), gram.tail)
