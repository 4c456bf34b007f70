"""What a solved estimator is, and how it predicts."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._data.columns import Columns
from .._moments.moments import Moments
from .._numerics.arrays import Array, freeze
from .._numerics.threads import cached_property, choose_block_length, run_blocks, sum_blocks
from .._numerics.twofold import Twofold, as_float64, ldexp

# Where the terms of θᴴx are this many times the size of y, their sum would lose as many ulps.
CANCELLATION = 1e3


@dataclass(frozen=True, eq=False)
class Estimate:
    """ŷ = θᴴx + intercept. ``cost`` is J, in the balanced units of the moments' equations."""

    moments: Moments
    theta: Array  # (..., features, targets)
    intercept: Array  # (..., targets)
    cost: Array  # (..., targets)
    offset: Array | float = 0.0  # ŷ − E[y] at x = E[x], which only a constraint can cause

    def replace_theta(self, theta: Array) -> Estimate:
        """Return the estimate of one target, with θ moved by no more than its rounding."""
        return replace(self, theta=freeze(theta[:, None]))

    @property
    def target_exponent(self) -> Array:
        """The targets' units, as powers of two."""
        equations = self.moments.equations
        return equations.joint.scale.exponent[..., equations.y]

    @property
    def mse(self) -> Array:
        """J in the user's units."""
        return np.ldexp(self.cost, 2 * self.target_exponent)

    @property
    def center(self) -> Array:
        """E[x] if there is an intercept, and else 0."""
        mean = self.moments.summary.unscaled_mean.high[..., : self.theta.shape[-2]]
        return mean * self.moments.is_centered

    def read_deviations(self, x: Columns, rows: slice) -> Array:
        """Return some rows less `center`, as (features, rows), to the last digit of the mean."""
        block = x.read_block(rows)
        return self.subtract_center(block, x.find_lost_bits(rows, block))

    def subtract_center(self, x: Array, low: Array | None = None) -> Array:
        """Return x + low − E[x], (..., features, rows), or x + low if there is no intercept."""
        z = x - self.center[..., None]
        if low is not None:
            z += low
        if self.moments.is_centered:
            z -= self.moments.summary.unscaled_mean.low[..., : x.shape[-2], None]
        return z

    def predict_deviations(self, z: Array) -> Array:
        """Return the estimates, (..., rows, targets), for rows from `subtract_center`."""
        base, rise = self._split_estimates(z)
        return base + rise

    def subtract_estimates(self, z: Array, y: Array, low: Array | None = None) -> Array:
        """Return the residuals, (..., rows, targets), of y + low, (..., targets, rows)."""
        base, rise = self._split_estimates(z)
        centered = y.mT - base
        return (centered if low is None else centered + low.mT) - rise

    def _split_estimates(self, z: Array) -> tuple[Array | float, Array]:
        """Return E[y] as float64 has it, and the estimates less that, so that nothing cancels."""
        rise = z.mT @ self.theta.conj()
        if not self.moments.is_centered:
            return 0.0, rise
        mean = self.moments.summary.unscaled_mean[..., None, z.shape[-2] :]
        return mean.high, rise + (mean.low + (self.offset + 0 * self.cost)[..., None, :])

    def compute_error_covariance(self) -> Array:
        """Return E[e eᴴ], (..., targets, targets), with NaN where the moments do not tell."""
        equations, exponent = self.moments.equations, self.target_exponent
        joint, targets = equations.joint, self.cost.shape[-1]
        errors = np.full((*self.cost.shape, targets), np.nan, self.theta.dtype)
        if joint.rows == joint.size:
            units = joint.scale.exponent[..., equations.x, None] - exponent[..., None, :]
            theta = Twofold(ldexp(self.theta, units))
            errors = as_float64(equations.remainder(theta, equations.y, theta))
            offset = ldexp(self.offset + 0 * self.intercept, -exponent)
            errors = errors + offset[..., None] * offset.conj()[..., None, :]
            is_inexact = self.cost > 0
            errors = errors * is_inexact[..., None] * is_inexact[..., None, :]
        errors[..., range(targets), range(targets)] = self.cost
        return freeze(ldexp(errors, exponent[..., None] + exponent[..., None, :]))

    @cached_property
    def _size_of_terms(self) -> Array:
        """The size of the terms of θᴴx at the centre, which a sum of them is rounded at."""
        return np.abs(self.center) @ np.abs(self.theta)

    @cached_property
    def _origin(self) -> tuple[Array | None, Array]:
        """A point to measure x from, and the estimate there: the mean, if θᴴx would cancel."""
        summary, y = self.moments.summary, self.moments.equations.y
        mean = summary.unscaled_mean.high[y]
        deviation = np.ldexp(1.0, self.target_exponent)
        if not (self._size_of_terms > CANCELLATION * (np.abs(mean) + deviation)).any():
            return None, self.intercept
        return self.center, mean + self._compute_rise(self.center)

    def _compute_rise(self, origin: Array) -> Array:
        """Return the estimate at a point, less E[y] as float64 has it."""
        mean, features = self.moments.summary.unscaled_mean, len(self.theta)
        step = as_float64(origin - mean[:features]) @ self.theta.conj()
        return step + mean.low[features:] + self.offset

    def predict(self, x: Columns, gaps: Array | None = None) -> Array:
        """Return ŷ, (rows, targets). Rows with ``gaps`` get NaN, and any other NaN is refused."""
        coef, (origin, level) = self.theta.conj(), self._origin
        out = np.empty((x.rows, coef.shape[1]), np.result_type(x.dtype, coef, level))

        def kernel(rows: slice) -> Array:
            return np.add(x.multiply(coef, rows, origin), level, out=out[rows]).sum()

        is_direct = origin is None and x.is_matrix_of(out.dtype)  # BLAS takes it whole
        block = x.rows if is_direct else choose_block_length(x.stored_width)
        if x.rows and not np.isfinite(sum_blocks(x.rows, block, lambda: kernel)):
            x.measure_magnitudes(None if gaps is None else ~gaps)  # names the NaN or infinity
        if gaps is not None:
            out[gaps] = np.nan
        return out

    def compute_residuals(self, x: Columns, y: Columns) -> Array:
        """Return the errors y − ŷ, (rows, targets), without the cancellation of large means."""
        coef = self.theta.conj()
        origin = None
        base = np.zeros(y.width)
        rise = self.intercept
        if self.moments.is_centered:
            base = self.moments.summary.unscaled_mean.high[x.width :]
            spread = np.ldexp(np.sqrt(self.cost), self.target_exponent)
            origin = self.center if (self._size_of_terms > CANCELLATION * spread).any() else None
            rise = self._compute_rise(np.zeros(x.width) if origin is None else origin)
        out = np.empty((x.rows, y.width), np.result_type(x.dtype, y.dtype, coef))

        def subtract_estimates(rows: slice) -> None:
            np.subtract(
                y.read_shifted_block(rows, base).T, x.multiply(coef, rows, origin), out=out[rows]
            )
            out[rows] -= rise

        run_blocks(x.rows, choose_block_length(x.stored_width), subtract_estimates)
        return out
