"""Each column's unit, and the rounding that it has suffered: all that decides rank."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .arrays import Array, Index, abs_square

# A column of zeros takes the least unit there is, and so yields to any that it is merged with.
LEAST_EXPONENT = np.int32(-1074)
# Where values repeat, as in dummy columns, the rounding errors of the precise pass add up in step
# over the rows and the columns, to far more than those of one product.
PASS_PRECISION = 2.0**-80
# Means of up to this many deviations cost about two digits, and are not worth a pass to take out.
MODEST = 16
# Values that flip between two neighbouring floats deviate by half a step, and are a constant.
# Values that fill three deviate by 0.82 steps, and are not.
_STEPS = 0.75
# Values that hover about a power of two are rounded on the coarser grid above it.
_HOVER = 1.01
# Terms of both signs cancel as they are added. In another order than that of the columns, their
# running sum may stray this many deviations further.
_STRAY = 4


class Scale(NamedTuple):
    """Column j is held in units of 2^exponent[j], which changes no digit.

    ``sum_rounding`` is the power that rounding in the moments' arithmetic could account for, and
    ``input_rounding`` the power that the rounding of the data's own values could. All have shape
    (..., columns).
    """

    exponent: Array
    sum_rounding: Array
    input_rounding: Array

    @property
    def zero_threshold(self) -> Array:
        """The power below which a column alone counts as zero."""
        return self.sum_rounding + self.input_rounding

    def favor_large_units(self, index: Array, bits: int) -> Array:
        """Return factors of up to 2^bits that favour large units, as the minimum norm does."""
        exponent = self.exponent[index] - self.exponent[index].min()
        return np.exp2(exponent * (bits / max(exponent.max(), bits)))

    def take(self, index: Index) -> Scale:
        """Return the scale of some columns."""
        return Scale(
            self.exponent[..., index],
            self.sum_rounding[..., index],
            self.input_rounding[..., index],
        )

    def rescale(self, exponent: Array) -> Scale:
        """Express the same rounding in units of 2^exponent."""
        change = self.exponent - exponent
        change += change
        return Scale(
            exponent, np.ldexp(self.sum_rounding, change), np.ldexp(self.input_rounding, change)
        )

    def compute_rounding_floor(
        self, index: Index, weights: Array, less: Index | None = None
    ) -> Array:
        """Return the power that rounding alone could give each combination of some columns.

        This is the rule of rank: a combination with no more power than this is a dependency. Each
        column of ``weights`` combines the columns ``index``. With ``less``, one of those columns
        is subtracted from each combination.
        """
        power = abs_square(weights)
        size = np.abs(weights)
        sum_rounding = (self.sum_rounding[..., None, index] @ power)[..., 0, :]
        squares = (self.input_rounding[..., None, index] @ power)[..., 0, :]
        steps = np.sqrt(self.input_rounding[..., None, index])
        sizes = (steps @ size)[..., 0, :]
        order = np.arange(self.input_rounding.shape[-1])[index].argsort()
        peak = np.abs((steps.mT * weights)[..., order, :].cumsum(axis=-2)).max(axis=-2, initial=0)
        if less is not None:
            own = np.sqrt(self.input_rounding[..., less])
            sum_rounding = sum_rounding + self.sum_rounding[..., less]
            squares = squares + own**2
            sizes, peak = sizes + own, peak + own
        # Arithmetic rounds a sum at the size that it reaches, and once for each term.
        reach = np.minimum(sizes**2, peak**2 + _STRAY**2 * squares)
        terms = reach / np.where(squares, squares, 1)
        return sum_rounding + reach * (1 + terms) / 2

    def bound_rounding_floor(self) -> Array | float:
        """Return a bound on the rounding floor of any weights of unit length."""
        if self.input_rounding.ndim == 1:  # lists are quicker on the few columns of a small fit
            return max(self.sum_rounding.tolist()) + sum(self.input_rounding.tolist()) * len(
                self.input_rounding
            )
        return (
            self.sum_rounding.max(axis=-1)
            + self.input_rounding.sum(axis=-1) * self.input_rounding.shape[-1]
        )


def estimate_input_rounding(resolution: Array | float, power: Array) -> Array:
    """Estimate `Scale.input_rounding` from the values' mean square and their dtype's resolution."""
    step = np.spacing(np.sqrt(_HOVER**2 * power)) * (resolution * _STEPS / math.ulp(1.0))
    return step * step


def choose_exponents(magnitudes: Array) -> Array:
    """Choose the power of two that is the unit of each column, from its largest value."""
    return np.where(magnitudes, np.frexp(magnitudes)[1], LEAST_EXPONENT)
