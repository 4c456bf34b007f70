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
    values, targets, vectors, residuals, slack, _ = rows
    sums = np.zeros((len(ridges), targets.shape[1]))
    if not len(slack):
        return sums
    is_even = remaining.min() == remaining.max()
    squares = abs_square(vectors).T if is_even else None
    size = residuals.size + (targets.size if is_even else vectors.size)
    length = max(_BATCH // size, 1)
    for start in range(0, len(ridges), length):
        batch = slice(start, start + length)
        penalties = ridges[batch, None] * remaining
        if squares is not None:  # all rows share 1 / (λ + α), so it can go on the smaller factor
            inverse = 1 / (values + penalties[:, :1])
            errors, diagonal = vectors @ (inverse[..., None] * targets), inverse @ squares
        else:
            shrunk = vectors / (values + penalties[..., None])
            errors, diagonal = shrunk @ targets, np.vecdot(vectors, shrunk).real
        # Where P is zero, α cancels. That gives the limit at α = 0 too, which is the minimum norm.
        penalties = np.where(slack > 0, penalties, 1)
        errors *= penalties[..., None]
        errors += residuals
        errors /= (slack + penalties * diagonal)[..., None]
        sums[batch] = np.einsum("kij,kij->kj", errors, errors.conj()).real
    return sums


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
    length = max(_BATCH // both.size, 1)
    for start in range(0, len(penalties), length):
        batch = slice(start, start + length)
        inverse = _scale_inverse(values, penalties[batch])
        if inverse.min() * _CONDITION > 1:
            system = (adjoint(both[:, :rows]) * inverse[:, None, ::-1]) @ both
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
