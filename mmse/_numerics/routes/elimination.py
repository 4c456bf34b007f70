"""A = L D Lᴴ for a packed stack of small matrices, in either precision.

Python loops over the few columns, and each NumPy call serves every member.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..arrays import Array, Index, abs_square
from ..packed import combine, locate_columns
from ..threads import cached_property
from ..twofold import Matrix, Twofold, as_float64


class Elimination:
    """Regresses each column on those before it, using only the first ``count`` as regressors.

    The first ``count`` columns are the features, and any later ones are targets, of which what is
    left is J. A feature is dependent, and is passed over, if the power that is left of it is no
    more than ``floor`` returns for its weights.

    Attributes
    ----------
    pivots : ndarray, shape (columns, members)
        The power that is left of each column: D.
    reciprocals : ndarray, shape (count, members)
        1/D, and 0 for a dependent column.
    """

    @np.errstate(all="ignore")  # a dependent column's pivot may be 0
    def __init__(
        self, packed: Matrix, count: int, floor: Callable[[Array], Array] | None = None
    ) -> None:
        high = as_float64(packed)
        spans = locate_columns(len(high))
        members = high.shape[1]
        self.count = count
        # table[j, j:] is column j of L D.
        self._table = np.empty((len(spans), len(spans), members), high.dtype)
        self.reciprocals = np.empty((count, members))
        table: Matrix = self._table
        reciprocals: Matrix = self.reciprocals
        if isinstance(packed, Twofold):
            table = Twofold(self._table, np.empty_like(self._table))
            reciprocals = Twofold(self.reciprocals, np.empty_like(self.reciprocals))
        if floor:
            self.weights = np.zeros((count, count, members), high.dtype)
        for j, span in enumerate(spans):
            done = min(j, count)
            if done:
                multipliers = table[:done, j].conj() * reciprocals[:done]
                if isinstance(table, Twofold):
                    table[j, j:] = packed[span] - combine(table[:done, j:], multipliers)
                else:
                    explained = combine(table[:done, j:], multipliers, table[j, j:])
                    np.subtract(high[span], explained, out=explained)
            else:
                table[j, j:] = packed[span]
            if j < count:
                pivot = table[j, j].real
                least = floor(self._fill_weights(self.weights, j)) if floor else 0
                is_independent = as_float64(pivot) > least
                reciprocals[j] = Twofold(1.0) / pivot if isinstance(pivot, Twofold) else 1 / pivot
                if not is_independent.all():
                    reciprocals[j, ~is_independent] = 0.0
        self.pivots = self._table.diagonal().real.T

    def take(self, members: Index) -> Elimination:
        """Return the elimination of some members."""
        part = object.__new__(Elimination)
        own = {"_table": self._table, "reciprocals": self.reciprocals, "pivots": self.pivots}
        vars(part).update({name: a[..., members] for name, a in own.items()}, count=self.count)
        return part

    def solve_targets(self) -> Array:
        """Return the targets' θ = L⁻ᴴ D⁻¹ L⁻¹ p, shape (count, targets, members)."""
        return self._substitute_back(self._table[: self.count, self.count :])

    def solve(self, right: Array) -> Array:
        """Return Φ⁻¹ right for other right-hand sides, shape (count, sides, members)."""
        table = self._table
        shape = (*right.shape[:2], table.shape[-1])
        forward = np.empty(shape, np.result_type(table, right))
        np.conjugate(right, out=forward)
        for j in range(1, self.count):
            forward[j] -= combine(forward[:j], table[:j, j].conj() * self.reciprocals[:j])
        return self._substitute_back(forward)

    def _substitute_back(self, forward: Array) -> Array:
        """Return L⁻ᴴ D⁻¹ g, given the conjugate of g."""
        table, count = self._table, self.count
        theta = np.empty_like(forward)  # conjugated, until the end
        for j in reversed(range(count)):
            left = forward[j]
            if j + 1 < count:
                explained = combine(theta[j + 1 :], table[j, j + 1 : count], theta[j])
                left = np.subtract(left, explained, out=explained)
            np.multiply(left, self.reciprocals[j], out=theta[j])
        return np.conjugate(theta, out=theta) if theta.dtype.kind == "c" else theta

    @cached_property
    def weights(self) -> Array:
        """``weights[j]`` combines the columns into what is left of column j: a column of L⁻ᴴ."""
        weights = np.zeros((self.count, *self.reciprocals.shape), self._table.dtype)
        for j in range(self.count):
            self._fill_weights(weights, j)
        return weights

    def _fill_weights(self, weights: Array, j: int) -> Array:
        """Compute ``weights[j]`` from the earlier columns' weights, and return it."""
        weights[j, j] = 1
        if j:
            multipliers = self._table[:j, j].conj() * -self.reciprocals[:j]
            weights[j, :j] = multipliers
            for k in range(1, j):
                weights[j, :k] += weights[k, :k] * multipliers[k]
        return weights[j]

    def compute_inverse_diagonal(self) -> Array:
        """Return the diagonal of Φ⁻¹ = L⁻ᴴ D⁻¹ L⁻¹, shape (count, members)."""
        diagonal = self.reciprocals.copy()
        for j in range(1, self.count):
            diagonal[:j] += abs_square(self.weights[j, :j]) * self.reciprocals[j]
        return diagonal

    def compute_whitener(self) -> Array:
        """Return W = L⁻ᴴ D^(−1/2), with the stack's axis first: (members, count, count)."""
        roots = np.sqrt(self.reciprocals).astype(self.weights.dtype, copy=False)
        return (self.weights * roots[:, None]).T
