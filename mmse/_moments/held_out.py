"""A fold that is held out, on which to measure the errors of a training set's estimates."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from .._data.samples import Samples
from .._numerics.arrays import Array
from .._numerics.gram import ALL
from .._numerics.routes.eigen import MAX_EXPONENT
from .._numerics.threads import choose_block_length
from .derived import center_on
from .moments import Moments
from .surface import compute_cost


class HeldOut(Protocol):
    """A fold, measured from the training set's mean if the model has an intercept."""

    def compute_errors(
        self, theta: Array, basis: Array | None = None, columns: list[int] | None = None
    ) -> Array:
        """Return the fold's part of the mean squared error over all folds, (thetas, targets).

        ``theta`` is (thetas, features, targets). It may weight only some ``columns``, or else the
        directions that are the columns of ``basis``.
        """


class HeldOutMoments:
    """A fold that is known by its moments, and has this ``share`` of the total weight."""

    def __init__(self, fold: Moments, train: Moments, share: float) -> None:
        self._moments, self._share = center_on(fold, train), share

    def compute_errors(
        self, theta: Array, basis: Array | None = None, columns: list[int] | None = None
    ) -> Array:
        """Return J at each θ, times the share. See `HeldOut`."""
        m = self._moments if columns is None else self._moments.select(columns)
        theta = theta if basis is None else basis @ theta
        # Sums in float64 have as much rounding already as their products with θ would add.
        return self._share * compute_cost(m.equations, theta, m.equations.joint.is_precise)


class HeldOutRows:
    """A fold of so few rows that they are quicker than their moments, and have no cancellation."""

    def __init__(self, data: Samples, rows: Array, train: Moments, shares: Array) -> None:
        self._x, self._y = center_rows(data, rows, train, shares)

    def compute_errors(
        self, theta: Array, basis: Array | None = None, columns: list[int] | None = None
    ) -> Array:
        """Return the weighted sum of the rows' squared errors at each θ. See `HeldOut`."""
        x = self._x[:, ALL if columns is None else columns]
        x = x if basis is None else x @ basis.conj()
        sums = np.empty((len(theta), self._y.shape[1]))
        length = choose_block_length(self._y.size, least=1)
        for start in range(0, len(theta), length):
            errors = x @ theta[start : start + length].conj() - self._y
            sums[start : start + length] = np.einsum("kij,kij->kj", errors, errors.conj()).real
        return sums


def center_rows(
    data: Samples, rows: slice | Array, m: Moments, shares: Array
) -> tuple[Array, Array]:
    """Return some rows of x and of y, less any mean that ``m`` removes, times √shares."""
    mean, root = m.summary.unscaled_mean, np.sqrt(shares)
    sides = []
    for side, span in (data.x, slice(data.x.width)), (data.y, slice(data.x.width, None)):
        block = side.take(rows).read_shifted_block(
            slice(0, len(shares)), mean.high[span] * m.is_centered
        )
        if m.is_centered:
            block -= mean.low[span, None]
        block *= root
        sides.append(block.T)
    return sides[0], sides[1]


def compute_shares(data: Samples) -> Array:
    """Return each row's share of the total weight."""
    if data.weights is None:
        return np.full(data.x.rows, 1 / data.x.rows)
    weights = np.divide(data.weights, data.heaviest, dtype=float)
    return weights / weights.sum()


def check_targets_in_range(m: Moments) -> None:
    """Refuse targets whose squared errors would overflow or vanish."""
    power = m.equations.joint.power()[m.equations.y]
    exponent = m.equations.joint.scale.exponent[m.equations.y]
    if (np.abs(exponent[power > 0]) > MAX_EXPONENT).any():
        raise ValueError(
            "y is too large or too small for its squared errors to be compared; "
            "rescale it to within 1e±150"
        )
