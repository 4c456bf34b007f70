"""Products with the centred rows of wide data. In float64 they never form those rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array, abs_square, adjoint
from ..threads import cached_property, sum_blocks
from ..twofold import Matrix, Twofold, concatenate, sliced_gram, split_into_slices

if TYPE_CHECKING:
    from .rows import Rows

# Values that make it worth starting a thread: to multiply by all the rows, and by one vector.
_HEAVY, LIGHT = 2**19, 2**21
# Values in a block whose slices stay in cache.
_SLICED = 2**16


class Kernel:
    """Z's rows in the user's units: the weighted, centred rows, and then any ``mean``."""

    def __init__(self, source: Rows, mean: Array | None) -> None:
        self._values, self._mean = source.values, mean
        self._root = np.sqrt(source.shares.high)
        # The unit combination of rows that centring makes zero.
        self.idle = self._root if mean is None else np.append(self._root, 0)
        # Each column's power as it is multiplied, which sets the size of its rounding.
        self.raw_power = source.variance + abs_square(source.offset)
        if mean is not None:
            self.raw_power += abs_square(mean)

    def _over_blocks(self, work: Callable[[Array, slice], Any], values: int) -> Any:
        rows, size = self._values.shape
        block = max(values // rows, 4 * rows)
        return sum_blocks(size, block, lambda: lambda span: work(self._values[:, span], span))

    def _centered(self, rows: Array) -> Array:
        return (rows - self._root**2 @ rows) * self._root[:, None]

    @cached_property
    def products(self) -> tuple[Array, Array]:
        """The products of rows with each other, and the size at which each one's were rounded."""
        raw = self._over_blocks(lambda block, _: block @ adjoint(block), _HEAVY)
        shares = self._root**2
        products = self._centered(adjoint(self._centered(raw)))
        size = (raw.diagonal().real + raw.diagonal().real @ shares) * shares
        if self._mean is None:
            return products, size
        border = self.rows_times(self._mean.conj()[:, None])
        bordered = np.block([[products, border[:-1]], [adjoint(border)]])
        return bordered, np.append(size, border[-1].real)

    def rows_times(self, coef: Array) -> Array:
        """Z's rows times a matrix, (rows, its columns)."""
        found = self._centered(self._over_blocks(lambda block, span: block @ coef[span], LIGHT))
        return found if self._mean is None else np.vstack([found, self._mean @ coef])

    def combined(self, alpha: Array) -> Array:
        """Combinations of the conjugates of Z's rows, (features, columns of alpha)."""
        root = self._root[:, None]
        own = alpha[: len(root)]
        weights = adjoint((own - root * (root.T @ own)) * root)
        found = adjoint(np.hstack(self._over_blocks(lambda block, _: [weights @ block], LIGHT)))
        return found if self._mean is None else found + np.outer(self._mean.conj(), alpha[-1])


class PreciseKernel:
    """The products of a `Kernel` in twice the precision. ``factor`` is Z, in the user's units."""

    def __init__(self, rough: Kernel, factor: Twofold) -> None:
        self.idle, self.raw_power, self._rows = rough.idle, rough.raw_power, factor.mT

    def _over_blocks(self, work: Callable[[Twofold, slice], Any]) -> Any:
        rows, size = self._rows.high.shape
        block = max(_SLICED // rows, rows)
        return sum_blocks(size, block, lambda: lambda span: work(self._rows[:, span], span))

    @cached_property
    def products(self) -> tuple[Twofold, Array]:
        """The products of rows with each other, and the size at which each one's were rounded."""
        products = self._over_blocks(
            lambda block, _: sliced_gram(
                split_into_slices(block, axis=-1), lambda a, b: a @ adjoint(b)
            )
        )
        # A row that equals the mean has no size of its own.
        size = products.high.diagonal().real
        return products, size + size.sum() * self.idle**2 / len(size)

    def rows_times(self, coef: Matrix) -> Twofold:
        """Z's rows times a matrix, (rows, its columns)."""
        return self._over_blocks(lambda block, span: block @ coef[span])

    def combined(self, alpha: Matrix) -> Twofold:
        """Combinations of the conjugates of Z's rows, (features, columns of alpha)."""
        return adjoint(concatenate(self._over_blocks(lambda block, _: [adjoint(alpha) @ block])))
