"""Sampling theory for least squares, from the moments alone.

The classical model is y = θᴴx + intercept + e, with independent Gaussian errors of variance
s²/weight, circular if the data are complex. A figure that has no meaning is NaN, with a warning.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._data.checks import format_names
from ..._data.columns import Columns
from ..._data.options import Options
from ..._numerics.arrays import Array, Index, abs_square
from ..._numerics.factorization import Factorization
from ..._numerics.routes.constrained import Constrained
from ..._numerics.threads import cached_property, choose_block_length, run_blocks
from ..._numerics.twofold import ldexp
from ..._support.warnings import UndefinedWarning, warn
from ..constraints import Restriction
from ..estimate import Estimate
from .covariance import Covariance

# The first row that a fit cannot determine ends the check, so wide rows go a few at a time.
_FEW_ROWS = 16
# A row whose leverage is this near to 1 is fitted exactly, and its residual is mere rounding.
EXACT = 1e-10
NO_RESIDUAL = (
    "the residuals cannot show its error, as when it rests on a level that has one row or lies in "
    "one cluster, or when there are too few clusters"
)


class RobustErrors(NamedTuple):
    """The parts of a sandwich R M Rᴴ, as `robust.compute_robust_errors` finds them.

    ``blind`` projects onto the directions whose errors no residual shows, if there are any.
    Only ``root`` has units: its row j is in the inverse of 2^exponent[j], as `Inference.exponent`
    has them. The other matrices refer to its columns.
    """

    kind: str
    root: Array  # R, the classical one, (..., parameters, rank)
    meat: Array  # M, in units of the classical variance, (..., targets, rank, rank)
    blind: Array | None  # (..., rank, rank)
    dof: Array  # (...)
    sizes: Array  # (..., 0, 1 or 2): the lags of HAC, or the clusters in each way

    @property
    def detail(self) -> str:
        """The lags or the numbers of clusters in words, or "" for errors that have neither."""
        if self.kind == "HAC":
            return f"Newey–West, {self.sizes[0]} lags"
        counts = " and ".join(f"{count:,}" for count in self.sizes.tolist())
        return counts and f"{counts} clusters"

    def take(self, members: Index | int) -> RobustErrors:
        """Return the errors of some members of a stack, or of one."""
        blind = None if self.blind is None else self.blind[members]
        dof, sizes = np.asarray(self.dof[members]), self.sizes[members]
        return RobustErrors(self.kind, self.root[members], self.meat[members], blind, dof, sizes)


@dataclass(frozen=True, eq=False)
class Inference:
    """An estimate with its covariance. Methods take a figure's name, to put in a warning."""

    estimate: Estimate
    options: Options
    robust: RobustErrors | None = None

    # The model

    @cached_property
    def _system(self) -> Constrained | None:
        constraints = self.options.constraints
        return Restriction(self.estimate.moments, constraints).system if constraints else None

    @cached_property
    def factorization(self) -> Factorization:
        """The factorisation that tells what the data, with any constraints, determine."""
        return (self._system or self.estimate.moments.equations).factorization

    @property
    def _has_free_intercept(self) -> bool:
        """Whether there is an intercept that no constraint has made a column of `factorization`."""
        m = self.estimate.moments
        return m.is_centered and self.factorization.gram.size == m.schema.x.width

    @property
    def exponent(self) -> Array:
        """The features' units in the covariance's root, as powers of two."""
        return self.factorization.gram.scale.exponent[..., : self.estimate.theta.shape[-2]]

    @property
    def is_absolute(self) -> bool:
        """Whether the errors' variances are known, and not estimated."""
        return self.estimate.moments.summary.tally.is_absolute

    @property
    def total_weight(self) -> Array:
        """The sum of the rows' weights, (..., 1)."""
        return np.asarray(self.estimate.moments.total_weight)[..., None]

    @property
    def mean_weight(self) -> Array:
        """The weight of an average row, (..., 1). Under frequency weights it is 1."""
        count = self.estimate.moments.count
        return self.total_weight / np.asarray(1 if count is None else count)[..., None]

    @cached_property
    def parameters(self) -> int:
        """The number of parameters that were fitted freely, the intercept or effects included."""
        return (self._system or self.factorization).rank + self._has_free_intercept + self.absorbed

    @property
    def absorbed(self) -> int:
        """The number of parameters that any absorbed effects take, their constant included."""
        effects = self.estimate.moments.summary.effects
        return effects.rank if effects else 0

    @property
    def unnested_parameters(self) -> int:
        """`parameters`, without the effects that are nested in the clusters, as fixest counts."""
        effects = self.estimate.moments.summary.effects
        return self.parameters - (effects.rank - effects.unnested_rank if effects else 0)

    @property
    def dof(self) -> int | None:
        """The residual degrees of freedom, or None for known statistics. A stack has an array."""
        count = self.estimate.moments.count
        return None if count is None else count - self.parameters

    @cached_property
    def positive_dof(self) -> Array:
        """`dof` with shape (..., 1), but NaN where there are none or there is an obstacle."""
        dof = np.zeros(self.estimate.cost.shape[:-1]) if self.obstacle else np.asarray(self.dof)
        return np.where(dof > 0, dof, np.nan)[..., None]

    @cached_property
    def obstacle(self) -> str | None:
        """The reason why sampling theory does not apply, or None if it does."""
        components = self.options.components
        if self.dof is None:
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
    def dependent(self) -> tuple[str, ...]:
        """The features that take part in a dependency."""
        names, factorization = self.estimate.moments.names, self.factorization
        if factorization.rank == factorization.gram.size:
            return ()
        undetermined = factorization.undetermined[..., : len(names)]
        is_involved = undetermined.reshape(-1, len(names)).any(axis=0)
        return tuple(names[i] for i in is_involved.nonzero()[0])

    # The covariance

    @cached_property
    def balanced_variance(self) -> Array:
        """J / dof, which is s² / Σ w, in the targets' balanced units, (..., targets)."""
        return self.estimate.cost / self.positive_dof

    @property
    def _estimated_deviation(self) -> Array:
        return np.ldexp(np.sqrt(self.balanced_variance), self.estimate.target_exponent)

    @cached_property
    def classical(self) -> Covariance:
        """Cov θ = s² (Σ w x xᴴ)⁻¹ = Φ⁻¹ J / dof. Under absolute weights s is known to be 1."""
        estimate, m = self.estimate, self.estimate.moments
        *stack, features, _ = estimate.theta.shape
        deviation, dof = self._estimated_deviation, self.positive_dof
        if self.is_absolute and not self.obstacle:
            deviation = np.ones_like(deviation) / np.sqrt(self.total_weight)
            dof = np.full_like(dof, np.inf)
        no_root = np.empty((*stack, features + m.is_centered, 0))
        return Covariance(
            no_root if self.obstacle else self._compute_root(),
            deviation,
            dof,
            self.factorization,
            features,
            center=estimate.center if m.is_centered else None,
            is_complex=estimate.theta.dtype.kind == "c",
            is_constrained=self._system is not None,
        )

    def _compute_root(self) -> Array:
        """Return a root of Φ⁻¹, with a last row for the estimate at E[x] beside an intercept."""
        whitener = (self._system or self.factorization).whitener
        if self._has_free_intercept:
            *stack, features, rank = whitener.shape
            root = np.zeros((*stack, features + 1, rank + 1), whitener.dtype)
            root[..., :features, :rank] = whitener
            root[..., -1, -1] = 1
            return root
        # Under a constraint that row is already there, but it has been balanced with the others.
        exponent = self.factorization.gram.scale.exponent.copy()
        exponent[..., : self.estimate.theta.shape[-2]] = 0
        return ldexp(whitener, -exponent[..., None]) if self._system else whitener

    @cached_property
    def chosen(self) -> Covariance:
        """The covariance that was asked for: the robust one if there is one."""
        if not (robust := self.robust):
            return self.classical
        return replace(
            self.classical,
            root=robust.root,
            meat=robust.meat,
            blind=robust.blind,
            deviation=self._estimated_deviation,
            dof=robust.dof[..., None],
        )

    def scale_meat(self, total: Array) -> Array:
        """Put a covariance of the scores in units of the classical one. An exact fit gets I."""
        variance = self.balanced_variance[..., None, None]
        is_exact = variance == 0
        return np.where(is_exact, np.eye(total.shape[-1]), total / np.where(is_exact, 1, variance))

    def compute_lengths(self, x: Columns, levels: Sequence[Array] = ()) -> Array:
        """Return ‖u‖² for each whitened row u. Times the row's w / Σ w, it is the leverage.

        With absorbed effects, u includes the dummies of the row's ``levels``.
        """
        lengths, classical = np.empty(x.rows), self.classical

        def measure(rows: slice) -> None:
            whitened = classical.whiten(self.estimate.read_deviations(x, rows))
            lengths[rows] = abs_square(whitened).sum(axis=0)

        run_blocks(x.rows, choose_block_length(2 * (x.width + 1)), measure)
        effects = self.estimate.moments.summary.effects
        return lengths + effects.dummies.compute_leverage(levels) if effects else lengths

    # Warnings

    def warn_of_obstacle(self, figure: str) -> None:
        """Warn that a figure is undefined, if sampling theory does not apply."""
        if self.obstacle:
            warn(f"{figure} is undefined: {self.obstacle}", UndefinedWarning)

    def warn_of_blindness(self, figure: str, robust: Array, classical: Array) -> None:
        """Warn if a robust standard error is undefined where the classical one is not."""
        if (np.isnan(robust) & ~np.isnan(classical)).any():
            warn(f"{figure} is undefined for an estimate: {NO_RESIDUAL}", UndefinedWarning)

    @cached_property
    def is_unique(self) -> bool:
        """Whether one θ alone is the best, by the data or by what the options add."""
        options = self.options
        is_biased = options.has_ridge or options.components or options.bounds
        return bool(is_biased) or self.factorization.rank == self.factorization.gram.size

    def warn_of_undetermined_rows(self, x: Columns, figure: str) -> None:
        """Warn if a singular fit cannot determine the estimate for some row."""
        if self.is_unique:
            return
        step = choose_block_length(2 * x.width, _FEW_ROWS)
        for start in range(0, x.rows, step):
            z = self.estimate.read_deviations(x, slice(start, start + step))
            if self.warn_if_undetermined(z, figure):
                return

    @np.errstate(invalid="ignore")  # rows with gaps
    def warn_if_undetermined(self, z: Array, figure: str) -> bool:
        """Warn if the estimate is undetermined at a column z = x − E[x], and return whether so."""
        if self.is_unique or not self.classical.is_undetermined(z).any():
            return False
        warn(
            f"{figure} is undefined for rows that break the dependency among "
            f"{format_names(self.dependent)}: the data do not determine them",
            UndefinedWarning,
        )
        return True

    # Standard errors

    def compute_stderr(self, figure: str) -> Array:
        """Return the standard errors of θ, (..., features, targets)."""
        self.warn_of_obstacle(figure)
        if not self.obstacle and self.dependent:
            warn(
                f"{figure} is undefined for {format_names(self.dependent)}: "
                "a singular Φ leaves them undetermined",
                UndefinedWarning,
            )
        stderr = self.chosen.compute_coef_stderr()
        if self.robust and np.isnan(stderr).any():
            self.warn_of_blindness(figure, stderr, self.classical.compute_coef_stderr())
        return stderr

    def compute_intercept_stderr(self, figure: str) -> Array:
        """Return the standard error of the intercept, (..., targets)."""
        if not self.estimate.moments.is_centered:
            warn(f"{figure} is undefined: the fit has no intercept", UndefinedWarning)
            return np.full(self.estimate.cost.shape, np.nan)
        self.warn_of_obstacle(figure)
        stderr = self.chosen.compute_intercept_stderr()
        if np.isnan(stderr).any() and not self.obstacle:
            if self.classical.is_undetermined(self.classical.origin).any():
                why = "a singular Φ leaves the intercept undetermined"
                warn(f"{figure} is undefined: {why}", UndefinedWarning)
            self.warn_of_blindness(figure, stderr, self.classical.compute_intercept_stderr())
        return stderr

    def compute_prediction_stderr(self, z: Array, weights: Array | None) -> Array:
        """Return the errors of the estimates at columns z = x − E[x], (..., cases, targets).

        With ``weights``, (..., cases), they are the errors of new observations of those weights.
        A weight of NaN stands for the mean weight.
        """
        stderr = self.chosen.compute_stderr(z)
        if weights is None:
            return stderr
        weights = np.where(np.isnan(weights), self.mean_weight, weights)
        own = np.sqrt(self.total_weight / weights)[..., None]
        return np.hypot(stderr, own * self.classical.deviation[..., None, :])

    def compute_effects_stderr(self, levels: Sequence[Array]) -> Array:
        """Return the error of the absorbed effects' part of some estimates, (rows, targets)."""
        effects = self.estimate.moments.summary.effects
        assert effects is not None
        if self.robust:
            raise ValueError(
                f"absorbed effects have no {self.robust.kind} errors of their own, so there is no "
                "interval; fit with classical errors, or with the effects as terms"
            )
        return np.sqrt(effects.dummies.compute_leverage(levels))[:, None] * self.classical.deviation
