"""Sampling theory for least squares, from the moments alone.

The classical model is y = θᴴx + intercept + e, with independent Gaussian errors of variance
s²/weight, circular if the data are complex. A figure that has no meaning is NaN, with a warning.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._data.checks import format_names
from ..._data.columns import Columns
from ..._data.options import Options
from ..._numerics.arrays import Array
from ..._numerics.factorization import Factorization
from ..._numerics.routes.constrained import Constrained
from ..._numerics.threads import cached_property, choose_block_length, sum_blocks
from ..._numerics.twofold import as_float64, ldexp
from ..._support.warnings import UndefinedWarning, warn
from ..constraints import Restriction
from ..estimate import Estimate
from .covariance import Covariance, Robust, bordered

# The first row that a fit cannot determine ends the check, so wide rows go a few at a time.
_FEW_ROWS = 16
# A combination with less than this share of its classical deviation has only that of rounding.
NO_VARIANCE = 1e-7


@dataclass(frozen=True, eq=False)
class Inference:
    """How far an estimate can be trusted. Each method takes the figure's name, for its warning."""

    estimate: Estimate
    options: Options
    robust: Robust | None = None

    @cached_property
    def _system(self) -> Constrained | None:
        constraints = self.options.constraints
        return Restriction(self.estimate.moments, constraints).system if constraints else None

    @cached_property
    def factorization(self) -> Factorization:
        """The factorisation that tells what the data, with any constraints, determine."""
        return (
            self._system.factorization
            if self._system
            else self.estimate.moments.equations.factorization
        )

    @property
    def _lacks_level(self) -> bool:
        """Whether there is an intercept that `factorization` knows nothing of."""
        m = self.estimate.moments
        return m.is_centered and self.factorization.gram.size == m.schema.x.width

    @property
    def exponent(self) -> Array:
        """The features' units in the covariance's root."""
        return self.factorization.gram.scale.exponent[..., : self.estimate.theta.shape[-2]]

    @property
    def is_absolute(self) -> bool:
        """Whether the errors' variances are known, and not estimated."""
        return self.estimate.moments.summary.tally.is_absolute

    @cached_property
    def parameters(self) -> int:
        """The number that were fitted freely, the intercept included."""
        return (self._system or self.factorization).rank + self._lacks_level

    @property
    def dof(self) -> Any:
        """The residual degrees of freedom, or None for known statistics."""
        count = self.estimate.moments.count
        return None if count is None else count - self.parameters

    @cached_property
    def obstacle(self) -> str | None:
        """Why sampling theory does not apply, if it does not."""
        components = self.options.components
        if self.estimate.moments.count is None:
            return "known statistics have no sampling error"
        if self.options.has_ridge:
            return "a ridge biases the estimate"
        if components is not None and components < self.estimate.moments.rank:
            return "dropping eigen-directions biases the estimate"
        if self.options.bounds and self.options.bounds.bind(self.estimate.theta):
            return "a bound holds a weight, which biases the estimate"
        if not self.is_absolute and not np.greater(self.dof, 0).any():
            return "no degrees of freedom are left"
        return None

    @cached_property
    def has_constant(self) -> bool:
        """Whether the model can fit a constant: by its intercept, or by some of its columns."""
        m = self.estimate.moments
        return m.is_centered or (m.summary.has_means and m.rank > m.centered().rank)

    @cached_property
    def _dof(self) -> Array:
        """Shape (..., 1), and NaN where there is an obstacle."""
        dof = np.zeros(self.estimate.cost.shape[:-1]) if self.obstacle else self.dof
        return np.where(dof > 0, dof, np.nan)[..., None]

    @property
    def _weight(self) -> Array:
        return np.asarray(self.estimate.moments.total_weight)[..., None]

    @cached_property
    def classical(self) -> Covariance:
        """Cov θ = s² (Σ w x xᴴ)⁻¹ = Φ⁻¹ J / dof. Under absolute weights s is known to be 1."""
        estimate, m, dof = self.estimate, self.estimate.moments, self._dof
        *stack, features, _ = estimate.theta.shape
        deviation = np.ldexp(np.sqrt(estimate.cost / dof), estimate.target_exponent)
        if self.obstacle:
            root = np.empty((*stack, features + m.is_centered, 0))
        else:
            root = self._root()
            if self.is_absolute:
                deviation = np.ones_like(deviation) / np.sqrt(self._weight)
                dof = np.full_like(dof, np.inf)
        center = estimate.center if m.is_centered else None
        is_complex = estimate.theta.dtype.kind == "c"
        return Covariance(
            root[..., None, :, :], deviation, dof, self.factorization, features, center, is_complex
        )

    def _root(self) -> Array:
        """Of Φ⁻¹, with a last row for the estimate at E[x] if there is an intercept."""
        whitener = (self._system or self.factorization).whitener
        if self._lacks_level:
            return bordered(whitener)
        # Under a constraint that row is already there, but it has been balanced with the others.
        exponent = self.factorization.gram.scale.exponent.copy()
        exponent[..., : self.estimate.theta.shape[-2]] = 0
        return ldexp(whitener, -exponent[..., None]) if self._system else whitener

    @cached_property
    def chosen(self) -> Covariance:
        """The covariance that was asked for."""
        if not self.robust:
            return self.classical
        deviation = np.ldexp(1.0, self.estimate.target_exponent)
        dof = np.array([self.robust.dof])
        return replace(self.classical, root=self.robust.root, deviation=deviation, dof=dof)

    def covariance(self, figure: str) -> Covariance:
        """That covariance, with a warning if it has no meaning."""
        self._check(figure)
        return self.chosen

    def whitener_about(self, shift: Array) -> Array:
        """The classical root, for rows [x − shift, 1] in place of [x − E[x], 1]."""
        root, m = self.classical.root[0], self.estimate.moments
        if not m.is_centered:
            return np.vstack([root, 0 * root[:1]])
        step = ldexp(as_float64(shift - m.summary.unscaled_mean[: len(shift)]), -self.exponent)
        return np.vstack([root[:-1], root[-1] + step.conj() @ root[:-1]])

    def leverage(self, x: Columns, covariance: Covariance | None = None) -> Array:
        """`Covariance.leverage` of each row, (rows, 1 or targets). By default, the classical."""
        covariance = covariance or self.classical
        leverage = np.empty((x.rows, len(covariance.root)))

        def kernel(rows: slice) -> int:
            leverage[rows] = covariance.leverage(self.estimate.deviations(x, rows))
            return 0

        sum_blocks(x.rows, choose_block_length(2 * x.width), lambda: kernel)
        return leverage

    @cached_property
    def _is_determined(self) -> bool:
        """Whether one θ alone is the best, by the data or by what the options adds."""
        options = self.options
        is_biased = options.has_ridge or options.components or options.bounds
        return bool(is_biased) or self.factorization.rank == self.factorization.gram.size

    def check_rows(self, x: Columns, figure: str) -> None:
        """Warn if a singular fit cannot determine the estimate for some row."""
        step = choose_block_length(2 * x.width, _FEW_ROWS)
        for start in () if self._is_determined else range(0, x.rows, step):
            if not self.determines(self.estimate.deviations(x, slice(start, start + step)), figure):
                return

    @np.errstate(invalid="ignore")  # rows with gaps
    def determines(self, z: Array, figure: str) -> bool:
        """Whether it does for every column z = x − E[x]. If not, it warns."""
        if self._is_determined or not self.classical.is_undetermined(z).any():
            return True
        warn(
            f"{figure} is undefined for rows that break the dependency among "
            f"{format_names(self.dependent())}: the data do not determine them",
            UndefinedWarning,
        )
        return False

    def _check(self, figure: str) -> None:
        if self.obstacle:
            warn(f"{figure} is undefined: {self.obstacle}", UndefinedWarning)

    def dependent(self) -> tuple[str, ...]:
        """The features that take part in a dependency."""
        m, phi = self.estimate.moments, self.factorization
        if phi.rank == phi.gram.size:
            return ()
        undetermined = phi.undetermined[..., : len(m.names)]
        is_involved = undetermined.reshape(-1, len(m.names)).any(axis=0)
        return tuple(m.names[i] for i in is_involved.nonzero()[0])

    def stderr(self, figure: str) -> Array:
        """Of θ, (..., features, targets)."""
        if not self.obstacle and (dependent := self.dependent()):
            warn(
                f"{figure} is undefined for {format_names(dependent)}: "
                "a singular Φ leaves them undetermined",
                UndefinedWarning,
            )
        stderr = self.covariance(figure).stderr()
        return self._resolved(stderr, self.classical.stderr(), figure) if self.robust else stderr

    def _resolved(self, robust: Array, classical: Array, figure: str) -> Array:
        """Robust errors, with NaN where the sums that make them cancel to their rounding."""
        if (is_lost := robust < NO_VARIANCE * classical).any():
            warn(
                f"{figure} is undefined for some coefficients: the rows that determine them leave "
                "no error to judge by, as when a category is also the cluster",
                UndefinedWarning,
            )
        return np.where(is_lost, np.nan, robust)

    def matrix(self) -> Array:
        """The covariance of the coefficients, with NaN wherever `stderr` has it."""
        matrix = self.chosen.matrix()
        if not self.robust:
            return matrix
        own, usual = (np.abs(m.diagonal(0, -2, -1)) for m in (matrix, self.classical.matrix()))
        is_lost = own < NO_VARIANCE**2 * usual
        return np.where(is_lost[..., None] | is_lost[..., None, :], np.nan, matrix)

    def intercept_stderr(self, figure: str) -> Array:
        """Of the intercept, (..., targets)."""
        if not self.estimate.moments.is_centered:
            warn(f"{figure} is undefined: the fit has no intercept", UndefinedWarning)
            return np.full(self.estimate.cost.shape, np.nan)
        stderr = self.covariance(figure).intercept_stderr()
        if np.isnan(stderr).any() and not self.obstacle:
            warn(
                f"{figure} is undefined: a singular Φ leaves the intercept undetermined",
                UndefinedWarning,
            )
        if self.robust:
            return self._resolved(stderr, self.classical.intercept_stderr(), figure)
        return stderr

    def residual_std(self, figure: str) -> Array:
        """s, the error's deviation at a weight of 1."""
        self._check(figure)
        variance = self.estimate.cost * self._weight / self._dof
        return np.ldexp(np.sqrt(variance), self.estimate.target_exponent)

    def prediction_stderr(self, x: Columns, weights: Array | None) -> Array:
        """Of the estimates, (rows, targets), and of new observations if they have ``weights``."""
        covariance = self.covariance("predict_interval")
        stderr = np.sqrt(self.leverage(x, covariance)) * covariance.deviation
        if weights is None:
            return stderr
        return np.hypot(
            stderr, self.classical.deviation * np.sqrt(self._weight / weights[..., None])
        )

    def unexplained(self) -> Array:
        """1 − R²: J as a share of y's variance if the model has a constant, and else of σ²."""
        m = self.estimate.moments
        equations = m.summary.centered if self.has_constant else m.equations
        power = equations.joint.power()[..., equations.y]
        if (is_silent := power <= 0).any():
            kind = "constant" if self.has_constant else "zero"
            warn(f"R² is undefined: the target is {kind}", UndefinedWarning)
        change = self.estimate.target_exponent - equations.joint.scale.exponent[..., equations.y]
        return np.ldexp(self.estimate.cost / np.where(is_silent, np.nan, power), 2 * change)

    def adjusted_r2(self) -> Array:
        """R² with both variances corrected for their degrees of freedom."""
        self._check("adjusted_r2")
        total = self._dof + self.parameters - self.has_constant
        return 1 - self.unexplained() * total / self._dof

    def criterion(self, figure: str) -> Array:
        """AIC or BIC."""
        self._check(figure)
        estimate, parts = self.estimate, 1 + self.classical.is_complex
        rows = self._dof + self.parameters
        with np.errstate(divide="ignore"):  # an exact fit has an infinite likelihood
            log_variance = np.log(estimate.cost * self._weight / rows)
        log_variance += estimate.target_exponent * np.log(4)
        log_weight = np.asarray(estimate.moments.summary.tally.log_weight)[..., None]
        # −2 log L, at the best variance of an error of weight 1, or at the known one
        misfit = rows * np.exp(log_variance) if self.is_absolute else rows * (log_variance + 1)
        deviance = misfit + rows * np.log(2 * np.pi / parts) - log_weight
        return parts * (deviance + self.parameters * (2 if figure == "aic" else np.log(rows)))

    def vif(self) -> Array:
        """Φᵢᵢ (Φ⁻¹)ᵢᵢ, where Φᵢᵢ is about the mean if other columns make a constant."""
        m = self.estimate.moments
        phi, power = m.equations.factorization, m.equations.factorization.gram.power()
        if self.has_constant and not m.is_centered:
            centered = m.summary.centered.factorization
            variance = centered.gram.rescaled(phi.gram.scale.exponent).power()
            power = np.where(centered.undetermined, power, variance)
        return np.where(phi.undetermined, np.inf, power * phi.inverse_diagonal())
