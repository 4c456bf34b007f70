"""The principal components of the rows, from which cross-validation needs no fit of each fold.

`_numerics/routes/deletion.py` has the formulas. Everything here is in the user's units.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from copy import copy
from typing import TypeAlias

import numpy as np
from scipy.linalg import qr

from .._data.samples import Samples
from .._numerics.arrays import Array, abs_square, adjoint
from .._numerics.gram import ALL
from .._numerics.routes.deletion import (
    RowComponents,
    sum_fold_errors,
    sum_lone_row_errors,
    sum_row_errors,
)
from .._numerics.routes.eigen import check_representable, decompose_root
from .._numerics.routes.row_gram import RowGram
from .._numerics.threads import choose_block_length, sum_blocks
from .._numerics.twofold import as_float64, ldexp
from .._support.progress import Progress
from .held_out import center_rows, compute_shares
from .moments import Moments, sum_moments

# The eigenvalues of the rows' kernel keep nine digits down to this share of its trace.
_RESOLVED = 1e-7
# Below this, 1 − leverage has lost too many digits. Below the second, it may be exactly zero.
_LEAST_SLACK, _NO_SLACK = 1e-4, 1e-8
# Each block scales all the targets' coordinates anew, which costs little beside so many rows.
_LONG_BLOCK = 500
# From this many wide rows on, a fold is enough work for a thread of its own.
_WORTH_A_THREAD = 150


class TallComponents:
    """The components of rows that are too many to hold, so they are computed a block at a time."""

    def __init__(self, data: Samples, total: Moments) -> None:
        self._data, self._total = data, total
        equations = total.equations
        exponent = equations.joint.scale.exponent
        units = exponent[equations.y] - exponent[equations.x, None]
        coef = ldexp(as_float64(equations.theta), units).conj()
        whitener = total.spectrum.whitener.conj()
        self.values = total.spectrum.values
        self._targets = (
            adjoint(whitener) @ equations.joint.unscale_block(equations.x, equations.y).conj()
        )
        self._weights = np.hstack([whitener, coef])
        self._rounding = math.ulp(1.0) * math.sqrt(total.power @ abs_square(whitener).sum(axis=1))

    def split_by_ridge(self, ridges: Array) -> Iterator[tuple[Array, Components]]:
        """Yield a mask of all the ridges, since the same components count for each."""
        yield np.ones(len(ridges), bool), self

    def get_rows(self, rows: slice | Array, shares: Array) -> RowComponents:
        """Return the components of some rows, which have these shares of the weight."""
        x, y = center_rows(self._data, rows, self._total, shares)
        vectors, fitted = np.hsplit(x @ self._weights, [len(self.values)])
        slack = 1 - shares * self._total.is_centered - np.vecdot(vectors, vectors).real
        return RowComponents(self.values, self._targets, vectors, y - fitted, slack, self._rounding)


class WideComponents:
    """The components of wide data, as many as its rows allow. The last may be mere rounding.

    They are accurate enough for any ridge from ``least_ridge`` up.
    """

    def __init__(self, total: Moments, least_ridge: float) -> None:
        self._total, equations = total, total.equations
        phi, targets = equations.phi, equations.joint.select(equations.y)
        assert isinstance(phi, RowGram) and isinstance(targets, RowGram)
        check_representable(phi)
        self.values, vectors = _decompose_kernel(phi, least_ridge) or _decompose_rows(phi)
        rows = ldexp(phi.drop_idle_row(targets.center_rows(ALL)), targets.scale.exponent)
        self._targets = adjoint(vectors) @ rows
        self._vectors = phi.restore_idle_row(vectors)

    def split_by_ridge(self, ridges: Array) -> Iterator[tuple[Array, Components]]:
        """Yield masks of the ridges, each with the components that count for them.

        A ridge takes the stored values of wide data as exact. With none, the rule of rank applies.
        """
        is_zero = ridges == 0
        if not is_zero.any() or self._total.rank == len(self.values):
            yield np.ones(len(ridges), bool), self
            return
        leading = copy(self)
        leading.values = self.values[: self._total.rank]
        yield is_zero, leading
        if not is_zero.all():
            yield ~is_zero, self

    def get_rows(self, rows: slice | Array, shares: Array) -> RowComponents:
        """Return the components of some rows. Their shares of the weight are already known."""
        rank = len(self.values)
        vectors, beyond = self._vectors[rows, :rank], self._vectors[rows, rank:]
        residuals, slack = beyond @ self._targets[rank:], abs_square(beyond).sum(axis=1)
        return RowComponents(self.values, self._targets[:rank], vectors, residuals, slack)


Components: TypeAlias = TallComponents | WideComponents


def compute_components(data: Samples, total: Moments, least_ridge: float) -> Components:
    """Decompose rows that have these moments, for ridges from ``least_ridge`` up."""
    if total.equations.is_wide:
        return WideComponents(total, least_ridge)
    return TallComponents(data, total)


def _decompose_kernel(phi: RowGram, least_ridge: float) -> tuple[Array, Array] | None:
    """Return λ and U from the rows' products with each other, if float64 resolves them."""
    if not phi.has_products:
        return None
    kernel, size = phi.products.kernel
    values, vectors = np.linalg.eigh(phi.drop_idle_row(adjoint(phi.drop_idle_row(kernel))))
    if values[0] + least_ridge <= _RESOLVED * size.sum():
        return None
    return values[::-1].clip(0), np.ascontiguousarray(vectors[:, ::-1])


def _decompose_rows(phi: RowGram) -> tuple[Array, Array]:
    """Return λ and U from the rows themselves, which resolves them in any units."""
    rows = ldexp(phi.drop_idle_row(phi.center_rows(ALL)), phi.scale.exponent)
    # With the largest columns first, QR keeps the digits of the small ones.
    by_size = np.argsort(-phi.unscale_power(ALL))
    triangle, order = qr(rows[:, by_size].T, mode="r", pivoting=True, overwrite_a=True)
    vectors, values, _ = decompose_root(triangle[: len(rows), np.argsort(order)].T)
    return values, vectors


def leave_rows_out(
    data: Samples, total: Moments, components: Components, ridges: Array
) -> tuple[Array, Array]:
    """Return the mean squared errors of leaving out each row, (ridges, targets).

    Also return the numbers of any rows whose errors are not among them, and need a refit. ``data``
    must have no absent rows.
    """
    shares = compute_shares(data)
    remaining = _compute_remaining(shares)
    slack = np.empty(len(shares))
    doubtful: list[tuple[Array, RowComponents]] = []  # rows by number, and their components

    def sum_block(span: slice) -> Array:
        rows = components.get_rows(span, shares[span])
        slack[span] = rows.slack
        is_clear = rows.slack >= _LEAST_SLACK
        if is_clear.all():
            return sum_row_errors(rows, ridges, remaining[span])
        doubtful.append((span.start + np.flatnonzero(~is_clear), rows.take(~is_clear)))
        return sum_row_errors(rows.take(is_clear), ridges, remaining[span][is_clear])

    width = min(data.x.width, data.x.rows) + data.y.width
    block = choose_block_length(2 * width, least=min(width, _LONG_BLOCK))
    with Progress("rows", len(shares)) as progress:
        errors = sum_blocks(len(shares), block, lambda: progress.track(sum_block))
    needs_refit = slack < _LEAST_SLACK
    if doubtful:
        is_alone = _find_lone_rows(data, total, len(components.values), slack)
        for numbers, rows in doubtful:
            lone = numbers[is_alone[numbers]]
            sums, is_spoilt = sum_lone_row_errors(
                rows.take(is_alone[numbers]), ridges, remaining[lone]
            )
            errors += sums
            needs_refit[lone] = is_spoilt
    return errors, np.flatnonzero(needs_refit)


def leave_folds_out(
    data: Samples, components: Components, ridges: Array, folds: list[Array]
) -> Array:
    """Return wide data's mean squared errors, (ridges, targets), with NaN where it must refit."""
    shares = compute_shares(data)
    remaining = _compute_remaining(np.array([shares[rows].sum() for rows in folds]))

    def sum_fold(span: slice) -> Array:
        rows = folds[span.start]
        fold = components.get_rows(rows, shares[rows])
        if fold.slack.any():
            return np.full((len(ridges), data.y.width), np.nan)
        return sum_fold_errors(fold, ridges * remaining[span.start])

    return sum_blocks(len(folds), 1, lambda: sum_fold, threaded=len(shares) >= _WORTH_A_THREAD)


def _find_lone_rows(data: Samples, total: Moments, rank: int, slack: Array) -> Array:
    """Tell which rows have a leverage of exactly 1, as the only row of some level does.

    An outlier can come as near to 1 as rounding. But without each lone row, the rank falls by one.
    """
    if rank == len(slack) - total.is_centered:  # with no ridge, the fit goes through every row
        return np.ones(len(slack), bool)
    is_alone = slack < _NO_SLACK
    count = np.count_nonzero(is_alone)
    if 0 < count < len(slack):
        others = sum_moments(data.take(np.flatnonzero(~is_alone)))
        if (others.centered() if total.is_centered else others).rank == rank - count:
            return is_alone
    return np.zeros(len(slack), bool)


def _compute_remaining(shares: Array) -> Array:
    """Return 1 − shares, without cancellation where one share is nearly everything."""
    remaining = 1 - shares
    if shares.max() > 0.5:
        remaining[shares.argmax()] = np.delete(shares, shares.argmax()).sum()
    return remaining
