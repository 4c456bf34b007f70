"""Least squares within bounds in float64, for a matrix of any rank: Lawson and Hanson's method.

One unknown is freed at a time, and only if its column is independent of those already free. So no
step meets a singular system, and a repeated column does no harm.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import qr_delete, qr_insert, solve_triangular

from ..arrays import Array

# A residual, or what is new in a column, below this share of its terms is rounding.
_ROUNDING = 1e-15
# The method frees each unknown about once. This many times stops any cycle that rounding causes.
_MOST_VISITS = 5


def minimize_in_box(matrix: Array, start: Array, low: Array, high: Array) -> Array:
    """Return an x within the bounds that has the least ‖matrix x‖.

    Unknowns that need not move keep their value in ``start``, which must be within the bounds.
    """
    x, free = start.copy(), _FreeColumns(matrix)
    norms = np.linalg.norm(matrix, axis=0)
    is_useless = norms == 0
    for _ in range(_MOST_VISITS * len(x)):
        residual = free.project_out(matrix @ x)
        size = np.linalg.norm(residual)
        if size <= _ROUNDING * (norms @ np.abs(x)):
            break
        slope = residual @ matrix
        can_move = np.where(slope < 0, x < high, x > low) & ~is_useless
        can_move[free.columns] = False
        pull = np.abs(slope) / np.where(can_move, norms, np.inf)
        best = int(pull.argmax())
        if pull[best] <= _ROUNDING * size:
            break
        before = x[best]
        if np.linalg.norm(free.project_out(matrix[:, best])) > _ROUNDING * len(x) * norms[best]:
            free.add(best)
            _descend(x, free, low, high)
        is_useless[best] = x[best] == before
    return x


def _descend(x: Array, free: _FreeColumns, low: Array, high: Array) -> None:
    """Move x to the minimum over the free unknowns, and hold each that meets a bound on the way."""
    while columns := free.columns:
        step = free.solve(-(free.matrix @ x))
        target = x[columns] + step
        inside = target.clip(low[columns], high[columns])
        if (inside == target).all():
            x[columns] = target
            return
        shares = np.divide(
            inside - x[columns], step, np.full_like(step, np.inf), where=inside != target
        )
        first = int(shares.argmin())
        x[columns] = (x[columns] + shares[first] * step).clip(low[columns], high[columns])
        x[columns[first]] = inside[first]
        free.remove(first)


class _FreeColumns:
    """Some columns of a matrix, with QR factors that are updated as columns come and go."""

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix
        self.columns: list[int] = []
        self._factorize()

    def _factorize(self) -> None:
        self._q, self._r = np.linalg.qr(self.matrix[:, self.columns], mode="complete")

    def add(self, column: int) -> None:
        """Append a column of the matrix."""
        place = len(self.columns)
        self.columns.append(column)
        if not place:  # SciPy's updates need a column to start from
            self._factorize()
            return
        values = self.matrix[:, column]
        self._q, self._r = qr_insert(self._q, self._r, values, place, "col", check_finite=False)

    def remove(self, place: int) -> None:
        """Remove the column at this place among the free ones."""
        del self.columns[place]
        if not self.columns:
            self._factorize()
            return
        self._q, self._r = qr_delete(self._q, self._r, place, which="col", check_finite=False)

    def project_out(self, vector: Array) -> Array:
        """Return the part of a vector that is orthogonal to the columns."""
        across = self._q[:, len(self.columns) :]
        return across @ (vector @ across)

    def solve(self, right: Array) -> Array:
        """Return the weights with which the columns come nearest to ``right``."""
        count = len(self.columns)
        return solve_triangular(self._r[:count], right @ self._q[:, :count], check_finite=False)
