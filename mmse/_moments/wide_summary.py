"""The mean and the covariance of data with more features than rows, which are held as the rows."""

from __future__ import annotations

from dataclasses import dataclass, fields

from .._numerics.arrays import Index
from .._numerics.gram import ALL, Gram
from .._numerics.limits import MAX_COLUMNS
from .._numerics.routes.choice import CachedEquations
from .._numerics.routes.row_gram import RowGram
from .._numerics.routes.wide_equations import WideEquations
from .summary import MeanAndCovariance


@dataclass(eq=False)
class WideSummary(MeanAndCovariance):
    """A summary that forms no Φ, until selecting or merging leaves the data no longer wide."""

    covariance: RowGram

    def _make_equations(self, joint: Gram) -> CachedEquations:
        return WideEquations(joint.balance(), slice(self.features), slice(self.features, None))

    def form_matrix(self) -> MeanAndCovariance:
        """Return the same summary with its covariance held as a matrix."""
        gram = self.covariance
        if gram.size - self.features <= self.features:
            matrix = Gram(gram.block(ALL, ALL), gram.scale)
        else:  # so many targets get no products with each other
            tail = gram.diagonal()[self.features :]
            matrix = Gram(gram.block(slice(self.features), ALL), gram.scale, tail)
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        parts.update(covariance=matrix, mean=self.mean + gram.mean_error)
        return MeanAndCovariance(**parts)

    def select(self, index: Index, features: int) -> MeanAndCovariance:
        """Return the summary of some columns, of which the first ``features`` are the features."""
        chosen = super().select(index, features)
        return chosen if features > chosen.covariance.most_rank else chosen.form_matrix()

    def merge(self, other: MeanAndCovariance) -> MeanAndCovariance:
        """Return the summary of both sets of rows, which is those rows if they are still wide."""
        if not isinstance(other, WideSummary):
            return super().merge(other)
        if self.covariance.height + other.covariance.height >= min(self.features, MAX_COLUMNS):
            return super().merge(other)
        tally = self.tally.merge(other.tally)
        both = self.covariance.append(other.covariance, self.tally.weight.high / tally.weight.high)
        return WideSummary(both, both.source.mean, self.features, tally)
