"""A = L D Lᴴ for a packed stack of small matrices, in either precision.

Python loops over the few columns, and each NumPy call serves every member.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array, abs_square
from ..packed import column_spans, combine
from ..threads import cached_property
from ..twofold import Twofold, as_float64


class Elimination:
    """Of the first ``count`` columns, in order: each is regressed on those before it.

    A column is dependent, and passed over, if what is left of it has no more power than ``floor``
    gives for its weights. For the later columns, which are targets, what is left is J.

    Attributes
    ----------
    pivots : ndarray, shape (columns, members)
        The power that is left of each column: D.
    reciprocals : ndarray, shape (count, members)
        1/D, and 0 for a dependent column.
    """

    @np.errstate(all="ignore")  # a dependent column's pivot may be 0
    def __init__(
        self, packed: Any, count: int, floor: Callable[[Array], Array] | None = None
    ) -> None:
        high = as_float64(packed)
        spans, members = column_spans(len(high)), high.shape[1]
        # table[j, j:] is column j of L D.
        table: Any = np.empty((len(spans), len(spans), members), high.dtype)
        reciprocals: Any = np.empty((count, members))
        if isinstance(packed, Twofold):
            table, reciprocals = (Twofold(a, np.empty_like(a)) for a in (table, reciprocals))
        self._table = as_float64(table)
        self.reciprocals = as_float64(reciprocals)
        self.count = count
        one: Any = Twofold(1.0) if isinstance(packed, Twofold) else 1.0
        if floor:
            self.weights = np.zeros((count, count, members), high.dtype)
        for j, span in enumerate(spans):
            if done := min(j, count):
                multipliers = table[:done, j].conj() * reciprocals[:done]
                if isinstance(table, Twofold):
                    table[j, j:] = packed[span] - combine(table[:done, j:], multipliers)
                else:
                    explained = combine(table[:done, j:], multipliers, table[j, j:])
                    np.subtract(packed[span], explained, out=explained)
            else:
                table[j, j:] = packed[span]
            if j < count:
                pivot = table[j, j].real
                is_new = as_float64(pivot) > (floor(self._weigh(self.weights, j)) if floor else 0)
                reciprocals[j] = one / pivot
                if not is_new.all():
                    reciprocals[j, ~is_new] = 0.0
        self.pivots = self._table.diagonal().real.T

    def solution(self) -> Array:
        """θ = L⁻ᴴ D⁻¹ L⁻¹ p by back substitution, (count, targets, members)."""
        table, count = self._table, self.count
        theta = np.empty_like(table[:count, count:])  # conjugated, until the end
        for j in reversed(range(count)):
            left = table[j, count:]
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
            self._weigh(weights, j)
        return weights

    def _weigh(self, weights: Array, j: int) -> Array:
        weights[j, j] = 1
        if j:
            multipliers = self._table[:j, j].conj() * -self.reciprocals[:j]
            weights[j, :j] = multipliers
            for k in range(1, j):
                weights[j, :k] += weights[k, :k] * multipliers[k]
        return weights[j]

    def inverse_diagonal(self) -> Array:
        """The diagonal of Φ⁻¹ = L⁻ᴴ D⁻¹ L⁻¹, (count, members)."""
        diagonal = self.reciprocals.copy()
        for j in range(1, self.count):
            diagonal[:j] += abs_square(self.weights[j, :j]) * self.reciprocals[j]
        return diagonal

    def whitener(self) -> Array:
        """W = L⁻ᴴ D^(−1/2), with the stack's axis first: (members, count, count)."""
        roots = np.sqrt(self.reciprocals).astype(self.weights.dtype, copy=False)
        return (self.weights * roots[:, None]).T
