"""The errors of a ridge fit on rows that it leaves out, from the fit of all the rows.

Let the centred, weighted rows have the left singular vectors U and the squared singular values λ,
and let c = Uᴴy. With a penalty α, the fit of all the rows has the errors M y, where

    M = P + U diag(α / (λ + α)) Uᴴ,

and P projects on what neither U nor the intercept spans. Without the rows f, the errors on those
rows are (M_ff)⁻¹ (M y)_f. A ridge is added to a mean over the training rows, so α is the ridge
times the share of the weight that is left.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array, abs_square, adjoint

# The arrays for a batch of ridges have about this many values, so that they stay in cache.
_BATCH = 2**17
# The series for unequal weights is cut at this error. With more products than this it is slower
# than to divide each row by its own λ + α.
_SERIES_ERROR, _MOST_PRODUCTS = 2.0**-44, 24
# Up to this spread of λ + α, the normal equations of a fold keep ten digits.
_CONDITION = 1e6
# The rounding of U may move the errors by this share.
_TOLERANCE = 1e-9
# Errors that are this small beside the target itself need no more digits.
_NEGLIGIBLE = 1e-6


class RowComponents(NamedTuple):
    """Some rows, in the terms of the principal components of all of them."""

    values: Array  # λ, (components,), largest first
    targets: Array  # c, (components, targets)
    vectors: Array  # these rows of U, (rows, components)
    residuals: Array  # these rows of P y, (rows, targets): the errors with no ridge
    slack: Array  # their diagonal of P, (rows,): 1 − leverage with no ridge
    rounding: float = math.ulp(1.0)  # of U's entries

    def take(self, rows: Array | slice) -> RowComponents:
        """Return some of the rows."""
        return self._replace(
            vectors=self.vectors[rows], residuals=self.residuals[rows], slack=self.slack[rows]
        )


def sum_row_errors(rows: RowComponents, ridges: Array, remaining: Array) -> Array:
    """Sum the squared errors of leaving out each row alone, (ridges, targets).

    ``remaining`` is the share of the weight that is left without each row.
    """
    sums = np.zeros((len(ridges), rows.targets.shape[1]))
    if not len(remaining):
        return sums
    terms = _count_terms(remaining)
    is_series = terms == 1 or terms * (1 + sums.shape[1]) <= _MOST_PRODUCTS
    squares = abs_square(rows.vectors).T
    length = max(_BATCH // (rows.residuals.size + (rows.targets if is_series else squares).size), 1)
    for start in range(0, len(ridges), length):
        batch = ridges[start : start + length, None]
        # These are U (λ + α)⁻¹ c, (ridges, targets, rows), and the diagonal of U (λ + α)⁻¹ Uᴴ.
        if is_series:
            errors, diagonal = _sum_series(rows, squares, batch, remaining, terms)
        else:
            shrunk = rows.vectors / (rows.values + (batch * remaining)[..., None])
            errors, diagonal = rows.targets.T @ shrunk.mT, np.vecdot(rows.vectors, shrunk).real
        # Where P is zero, α cancels. That gives the limit at α = 0 too, which is the minimum norm.
        penalties = np.where(rows.slack > 0, batch * remaining, 1)
        errors *= penalties[:, None]
        errors += rows.residuals.T
        errors /= (rows.slack + penalties * diagonal)[:, None]
        sums[start : start + length] = np.vecdot(errors, errors).real
    return sums


def _count_terms(remaining: Array) -> int:
    """Return the number of terms that `_sum_series` needs, which is 1 for equal weights."""
    ratio = np.ptp(remaining) / (remaining.max() + remaining.min())
    return math.ceil(math.log(_SERIES_ERROR) / math.log(np.clip(ratio, _SERIES_ERROR, 0.99)))


def _sum_series(
    rows: RowComponents, squares: Array, ridges: Array, remaining: Array, terms: int
) -> tuple[Array, Array]:
    """Expand each row's 1 / (λ + α) about a common α₀, so that the rows can share their products.

    With α = α₀ (1 − d), it is Σ dᵐ α₀ᵐ / (λ + α₀)ᵐ⁺¹.
    """
    targets = rows.targets.shape[1]
    middle = (remaining.max() + remaining.min()) / 2
    inverse = 1 / (rows.values + ridges * middle)

    def multiply(order: int) -> tuple[Array, Array]:
        term = inverse * (ridges * middle * inverse) ** order
        scaled = (term[:, None] * rows.targets.T).reshape(len(term) * targets, len(rows.values))
        return (scaled @ rows.vectors.T).reshape(len(term), targets, len(remaining)), term @ squares

    errors, diagonal = multiply(0)
    for order in range(1, terms):
        power, (more_errors, more_diagonal) = (1 - remaining / middle) ** order, multiply(order)
        errors += power * more_errors
        diagonal += power * more_diagonal
    return errors, diagonal


def sum_lone_row_errors(
    rows: RowComponents, ridges: Array, remaining: Array
) -> tuple[Array, Array]:
    """Do what `sum_row_errors` does for rows that have a leverage of 1, and so no P.

    Also return which rows are left out of the sum, because rounding would spoil their errors.
    """
    rows = rows._replace(residuals=0 * rows.residuals, slack=0 * rows.slack)
    inverse = _scale_inverse(rows.values, ridges)
    diagonal = inverse @ abs_square(rows.vectors).T
    is_spoilt = np.zeros(len(remaining), bool)
    while True:
        with np.errstate(all="ignore"):
            sums = sum_row_errors(rows.take(~is_spoilt), ridges, remaining[~is_spoilt])
        least = rows.rounding * _compute_least_diagonal(rows.targets, inverse, sums)
        is_faint = ~(diagonal > least[:, None])
        newly = is_faint.any(axis=0) & ~is_spoilt
        if not newly.any():
            return sums, is_spoilt
        is_spoilt |= newly


def sum_fold_errors(fold: RowComponents, penalties: Array) -> Array:
    """Sum the squared errors of leaving out these rows together, (penalties, targets).

    P must be zero, as it is for wide data. The errors are then the weighted regression of c on
    these rows of U, with the weights 1 / (λ + α). Those that rounding would spoil are NaN.
    """
    values, targets, vectors, _, _, rounding = fold
    sums = np.empty((len(penalties), targets.shape[1]))
    rows = len(vectors)
    both = np.hstack([adjoint(vectors), targets])[::-1].copy()  # heaviest first, as QR needs
    left = np.ascontiguousarray(vectors[:, ::-1])
    length = max(_BATCH // both.size, 1)
    for start in range(0, len(penalties), length):
        batch = slice(start, start + length)
        inverse = _scale_inverse(values, penalties[batch])
        if inverse.min() * _CONDITION > 1:
            system = (left * inverse[:, None, ::-1].copy()) @ both
            sums[batch] = _solve_and_sum_squares(system)
            continue
        weighted = both * np.sqrt(inverse[:, ::-1, None])
        system = adjoint(np.linalg.qr(weighted[..., :rows])[0]) @ weighted
        found = _solve_and_sum_squares(system)
        least = np.linalg.svd(system[..., :rows], compute_uv=False)[:, -1] ** 2
        is_sound = least > rounding * _compute_least_diagonal(targets, inverse, found)
        sums[batch] = np.where(is_sound[:, None], found, np.nan)
    return sums


def _solve_and_sum_squares(system: Array) -> Array:
    """Solve each [A B] for A⁻¹B, and sum the squares in each column."""
    rows = system.shape[1]
    return abs_square(np.linalg.solve(system[..., :rows], system[..., rows:])).sum(axis=1)


def _scale_inverse(values: Array, penalties: Array) -> Array:
    """Return 1 / (λ + α) over its largest entry, (penalties, components)."""
    shifted = values + penalties[:, None]
    return shifted[:, -1:] / shifted


def _compute_least_diagonal(targets: Array, inverse: Array, sums: Array) -> Array:
    """Return for each penalty the least M_ff that keeps the digits, per unit of U's rounding.

    M_ff is that small for a row that alone has a large value in some column.
    """
    power = abs_square(targets)
    size = sums + _NEGLIGIBLE**2 * power.sum(axis=0)
    ratios = inverse**2 @ power / np.where(size > 0, size, 1)
    return np.sqrt(ratios.max(axis=1)) / _TOLERANCE
