"""All that is kept of a set of rows: their mean and covariance, and how two such sets merge."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._data.layout import StackLayout
from .._numerics.arrays import Array, Index, abs_square, adjoint
from .._numerics.gram import ALL, Gram
from .._numerics.limits import MAX_COLUMNS
from .._numerics.routes.choice import CachedEquations
from .._numerics.routes.rows import RowGram
from .._numerics.scale import LEAST_EXPONENT, Scale
from .._numerics.threads import cached_property
from .._numerics.twofold import Matrix, Twofold, as_twofold, ldexp, select_where

# A power of two that is safely below float64's largest.
_LARGEST_EXPONENT = 1000


class Tally(NamedTuple):
    """The rows behind some moments. In a stack each figure is an array.

    ``rows`` is None for known statistics. ``log_weight`` is Σ log w, for the likelihood.
    """

    weight: Twofold = Twofold(1.0)
    rows: Any = None
    log_weight: Any = 0.0
    dropped: Any = 0  # rows, for a missing value
    is_absolute: bool = False  # the weights are known 1/σ²

    def merged(self, other: Tally) -> Tally:
        """The tally of both sets of rows."""
        if self.rows is None or other.rows is None:
            raise ValueError(
                "known statistics have no row count to merge by; add moments of samples"
            )
        if self.is_absolute != other.is_absolute:
            raise ValueError('cannot merge weight_type="absolute" with relative weights')
        sums = (ours + theirs for ours, theirs in zip(self[:-1], other[:-1], strict=True))
        return Tally._make([*sums, self.is_absolute])


@dataclass(eq=False)
class MeanAndCovariance:
    """Of ``features`` columns and then the targets. ``mean`` has the units of ``covariance``.

    Moments that were given without means are held about a mean of zero.
    """

    covariance: Gram
    mean: Twofold
    features: int
    tally: Tally
    has_means: bool = True
    layout: StackLayout | None = None  # of a stack that a user holds

    @classmethod
    def known(cls, joint: Gram, features: int, has_means: bool = False) -> MeanAndCovariance:
        """Known statistics."""
        return cls(joint, Twofold(0 * joint.scale.sum_rounding), features, Tally(), has_means)

    @cached_property
    def centered(self) -> CachedEquations:
        """The normal equations about the mean."""
        return self._equations(self.covariance)

    @cached_property
    def raw(self) -> CachedEquations:
        """The normal equations with no mean removed: E[z zᴴ] = C + μ μᴴ."""
        covariance, mean = self.covariance, self.mean.high
        if not mean.any():
            return self.centered
        would_drown = covariance.is_precise or (abs_square(mean) > covariance.power()).any()
        return self._equations(covariance.plus_outer(self.mean if would_drown else mean))

    def _equations(self, joint: Gram) -> CachedEquations:
        return CachedEquations(joint.balanced(), slice(self.features), slice(self.features, None))

    @cached_property
    def unscaled_mean(self) -> Twofold:
        """The mean in the user's units."""
        return ldexp(self.mean, self.covariance.scale.exponent)

    def formed(self) -> MeanAndCovariance:
        """The same summary as a matrix, if it was held as rows."""
        gram = self.covariance
        if not isinstance(gram, RowGram):
            return self
        is_square = gram.size - self.features <= self.features  # else the targets get no rows
        rows = gram.size if is_square else self.features
        tail = None if is_square else gram.diagonal()[rows:]
        mean = gram.sharpened(self.mean)
        return replace(
            self, covariance=Gram(gram.block(slice(rows), ALL), gram.scale, tail), mean=mean
        )

    def select(self, index: Index, features: int) -> MeanAndCovariance:
        """The summary of some columns, of which the first are features."""
        covariance = self.covariance.select(index)
        mean = self.mean[..., index]
        if isinstance(covariance, RowGram) and features <= covariance.most_rank:
            return replace(self, covariance=covariance, mean=mean, features=features).formed()
        return replace(self, covariance=covariance, mean=mean, features=features)

    def rescaled(self, exponent: Array) -> MeanAndCovariance:
        """The same summary in units of 2^exponent."""
        change = self.covariance.scale.exponent - exponent
        if not change.any():
            return self
        covariance = self.covariance.rescaled(exponent)
        return replace(self, covariance=covariance, mean=ldexp(self.mean, change))

    def with_sums(self, columns: Array, weights: Array, constants: Matrix) -> MeanAndCovariance:
        """The summary once Kᴴx + constants is added to some columns: see `Gram.with_sums`."""
        mean = self.mean + np.zeros(1, weights.dtype)
        moved = (adjoint(weights) @ self.mean[: len(weights), None])[:, 0]
        mean[columns] = mean[columns] + moved + constants
        return replace(self, covariance=self.covariance.with_sums(columns, weights), mean=mean)

    def with_features(self, weights: Array) -> MeanAndCovariance:
        """The summary with more features: sums of the features and, by the last row, of 1."""
        features, size, count = self.features, self.covariance.size, weights.shape[1]
        new = np.arange(features, features + count)
        wider = self.formed().select(
            np.r_[:features, np.zeros(count, int), features:size], features + count
        )
        covariance = wider.covariance.zeroed(new)
        # Each sum takes the unit of its largest term, and the rounding of them all.
        scale = covariance.scale
        units = np.append(self.covariance.scale.exponent[:features], 0)
        scale.exponent[new] = np.where(weights, units[:, None], LEAST_EXPONENT).max(axis=0)
        weights = np.ldexp(weights, units[:, None] - scale.exponent[new])
        scale.sum_rounding[new] = scale.sum_rounding[:features] @ weights[:-1] ** 2
        scale.input_rounding[new] = scale.input_rounding[:features] @ weights[:-1] ** 2
        wider.mean[new] = 0.0
        return replace(wider, covariance=covariance).with_sums(new, weights[:-1], weights[-1])

    def about(self, other: MeanAndCovariance) -> MeanAndCovariance:
        """The summary of these rows less the other's mean."""
        a, b = _in_like_units(self, other)
        return replace(a, mean=a.mean - b.mean)

    def merged(self, other: MeanAndCovariance) -> MeanAndCovariance:
        """The summary of both sets of rows (Chan's update, in twice the precision)."""
        tally = self.tally.merged(other.tally)
        ours, theirs = self.covariance, other.covariance
        most = min(self.features, MAX_COLUMNS)
        if (
            isinstance(ours, RowGram)
            and isinstance(theirs, RowGram)
            and ours.height + theirs.height < most
        ):
            both = ours.above(theirs, self.tally.weight.high / tally.weight.high)
            return MeanAndCovariance(both, both.source.mean, self.features, tally)
        a, b = _in_like_units(self.formed(), other.formed())
        f, g = _shares(a.tally.weight, b.tally.weight, tally.weight)
        step = b.mean - a.mean
        # C = f Cₐ + g C_b + f g δ δᴴ, where f and g are the shares of the weight
        covariance = _mixed(a.covariance, f, b.covariance, g).plus_outer(step, f * g)
        # The mean moves from that of the heavier part, so that a tiny share leaves it as it was.
        is_heavier = f.high >= g.high
        mean = select_where(is_heavier, a.mean, b.mean) + step * select_where(is_heavier, g, -f)
        return MeanAndCovariance(covariance, mean, a.features, tally, a.has_means and b.has_means)


def _in_like_units(
    a: MeanAndCovariance, b: MeanAndCovariance
) -> tuple[MeanAndCovariance, MeanAndCovariance]:
    exponent = np.maximum(a.covariance.scale.exponent, b.covariance.scale.exponent)
    return a.rescaled(exponent), b.rescaled(exponent)


def _shares(a: Twofold, b: Twofold, total: Twofold) -> list[Twofold]:
    """Of two weights in their total: Python's own numbers, or for a stack shape (..., 1)."""
    # In a unit near the total no product overflows.
    unit: Any = np.ldexp(1.0, np.minimum(-np.frexp(total.high)[1], _LARGEST_EXPONENT))
    unit = unit[..., None] if np.ndim(unit) else float(unit)
    a, b, total = (Twofold(_column(w.high) * unit, _column(w.low) * unit) for w in (a, b, total))
    return [a / total, b / total]


def _column(values: Any) -> Any:
    """A stack's values with an axis to broadcast along."""
    return values[..., None] if getattr(values, "ndim", 0) else values


def _mixed(a: Gram, f: Twofold, b: Gram, g: Twofold) -> Gram:
    """The mixture f A + g B, of as many rows as both have."""
    rows = slice(min(gram.rows for gram in (a, b)))
    ours, theirs = (Twofold(_column(share.high), _column(share.low)) for share in (f, g))
    matrix = ours * a.block(rows, ALL) + theirs * b.block(rows, ALL)
    tail = None
    if rows.stop < a.size:
        tail = (as_twofold(a.diagonal()) * f + as_twofold(b.diagonal()) * g)[..., rows.stop :]
    sum_rounding = f.high * a.scale.sum_rounding + g.high * b.scale.sum_rounding
    input_rounding = f.high * a.scale.input_rounding + g.high * b.scale.input_rounding
    return Gram(matrix, Scale(a.scale.exponent, sum_rounding, input_rounding), tail)
