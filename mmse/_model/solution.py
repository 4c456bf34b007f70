"""`Solution`: the solved normal equations, and the public face of their parts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import check_row_weights, format_names
from .._data.frames import Data
from .._data.options import Missing, Options
from .._data.pairing import check_paired
from .._data.samples import read_fitted_rows
from .._moments.moments import Moments, shape_cost
from .._moments.sampled.targets import MOST_PAIRED
from .._numerics.arrays import Array, Statistic, freeze
from .._numerics.limits import check_size
from .._numerics.routes.eigen import is_representable
from .._numerics.threads import cached_property
from .._support.files import PathLike
from .._support.text import format_number, make_encodable
from .._support.warnings import UndefinedWarning, warn
from . import explanation, records, report, storage
from .estimate import Estimate
from .inference.covariance import Robust, ratio
from .inference.diagnostics import FTest, Influence, influence, is_weighted, overall, tested
from .inference.robust import Scores, robust_covariance
from .inference.theory import Inference

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, repr=False, eq=False)
class Solution:
    """The solved normal equations, as `fit` and `solve` return them. It is immutable.

    ``print(solution)`` gives a report. A figure that has no meaning for this fit is NaN, with an
    `UndefinedWarning` that says why.

    Examples
    --------
    >>> import mmse
    >>> solution = mmse.solve(mmse.Moments([[2, 1], [1, 2]], [7, 8], 42))
    >>> solution.theta, solution.mse, solution.rank
    (array([2., 3.]), 4.0, 2)
    """

    estimate: Estimate
    options: Options
    robust: Robust | None = None

    @cached_property
    def inference(self) -> Inference:
        """The sampling theory.

        :meta private:
        """
        return Inference(self.estimate, self.options, self.robust)

    def after_selection(self) -> Solution:
        """The same fit, known to follow a choice of features on its own rows.

        :meta private:
        """
        return replace(self, options=self.options._replace(is_selected=True))

    def with_robust(self, options: Options, sums: Scores) -> Solution:
        """The same fit with robust errors, from a second pass over all its rows.

        :meta private:
        """
        return replace(self, robust=robust_covariance(self.inference, options, sums))

    @property
    def moments(self) -> Moments:
        """The moments that were solved: centred if there is an intercept."""
        return self.estimate.moments

    @property
    def ridge(self) -> float:
        """As given to `solve`."""
        return float(self.options.ridge)

    @property
    def components(self) -> int | None:
        """As given to `solve`."""
        return self.options.components

    @property
    def constraints(self) -> tuple[Array, Array] | None:
        """The pair (A, b) given to `solve`, less any rows that the others imply."""
        return self.options.constraints

    @property
    def bounds(self) -> tuple[Array, Array] | None:
        """The pair (low, high) given to `solve`, each of shape (features,)."""
        return self.options.bounds

    @property
    def names(self) -> tuple[str, ...]:
        """The features' names."""
        return self.moments.names

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that `predict` needs. Categories and formulas make `names` from them."""
        return self.moments.schema.x.inputs("x")

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """Each category's levels as text, the reference first."""
        encoding = self.moments.schema.x.encoding
        return {v.name: v.levels for v in encoding.needed if v.is_category} if encoding else {}

    @property
    def dropped(self) -> int:
        """The number of rows that were dropped for a missing value."""
        return self.moments.dropped

    @property
    def theta(self) -> Array:
        """θ*, shape (features,) or (features, targets). The estimate is θᴴx + intercept."""
        return self.moments.schema.shape_by_target(self.estimate.theta)

    @property
    def coef(self) -> Array:
        """The conjugate of θ*, for ``X @ coef + intercept``. For real data it is θ*."""
        return self.moments.schema.shape_by_target(self.estimate.theta.conj())

    @property
    def intercept(self) -> Statistic:
        """E[y] − θᴴE[x], or 0 where the moments are not centred: a number, or shape (targets,)."""
        return self.moments.schema.shape_by_target(self.estimate.intercept)

    @property
    def mse(self) -> Statistic:
        """J at the θ returned, never negative: a float, or shape (targets,)."""
        return shape_cost(self.moments, self.estimate.mse)

    @property
    def error_covariance(self) -> Array:
        """E[e eᴴ] between the targets' errors, shape (targets, targets). Its diagonal is `mse`."""
        joint = self.moments.equations.joint
        if joint.rows < joint.size and self.moments.count is not None:
            raise ValueError(
                f"error_covariance is not kept among more than {MOST_PAIRED} targets, as its cost "
                "grows with their square; ask the rows for it: with e = y - fit.predict(X), it is "
                "e.T @ e.conj() / len(e)"
            )
        errors = self.estimate.error_covariance()
        if np.isnan(errors).any():
            warn(
                "the errors' covariances are undefined: give sigma2 as the matrix E[y yᴴ]",
                UndefinedWarning,
            )
        return errors

    @property
    def r2(self) -> Statistic:
        """1 − J/σ², with σ² about the mean if the model has a constant. Shaped as `mse`."""
        return shape_cost(self.moments, 1 - self.inference.unexplained())

    @property
    def rank(self) -> int:
        """The rank of Φ, judged against the rounding of the input and whatever its units."""
        return self.moments.rank

    @property
    def null_space(self) -> Array:
        """Orthonormal directions along which J is flat, shape (features, features − rank)."""
        return freeze(self.moments.equations.factorization.null_space)

    @property
    def dependent(self) -> tuple[str, ...]:
        """The features that take part in a linear dependency, or are constant."""
        return self.inference.dependent()

    @property
    def condition(self) -> float:
        """λmax/λmin of Φ in the user's units, and infinite if Φ is singular."""
        if self.rank < len(self.names):
            return np.inf
        if not self.moments.shape and not is_representable(
            self.moments.equations.factorization.gram
        ):
            warn("the condition number is undefined: Φ is beyond float64's range", UndefinedWarning)
            return np.nan
        values = self.moments.eigenvalues
        return freeze(np.asarray(ratio(values[..., 0], values[..., -1])))

    def predict(self, X: Data, *, missing: Missing = "raise") -> Array | Any:
        """The estimate θᴴx + intercept for each row.

        Parameters
        ----------
        X : array_like, frame, mapping or sparse matrix, shape (rows, features)
            If the fit had column names, a frame or a mapping is matched by name and may have
            other columns too. A vector of one number for each feature is a single row.
        missing : {"raise", "drop"}
            With "drop", a row that lacks a value gets NaN, in its place.

        Returns
        -------
        ndarray, shape (rows,) or (rows, targets). A single row has no axis of rows.

        Examples
        --------
        >>> import mmse
        >>> fit = mmse.fit({"a": [0, 1, 0], "b": [0, 0, 1]}, [0, 1, 10])
        >>> round(fit.predict({"b": 2, "a": 1}), 12)
        21.0
        """
        x, single, gaps = self.moments.schema.x.read(X, "X", missing)
        estimates = self.estimate.predicted(x, gaps)
        self.inference.check_rows(x, "predict")
        return self._shaped(estimates, single)

    def predict_interval(
        self,
        X: Data,
        level: float = 0.95,
        *,
        mean: bool = False,
        weights: ArrayLike = 1.0,
        missing: Missing = "raise",
    ) -> Array:
        """Intervals for new observations, or for their expected values.

        Parameters
        ----------
        X, missing
            As for `predict`.
        level : float
            The coverage, between 0 and 1.
        mean : bool
            Give the confidence interval of E[y | x], without a new observation's own error.
        weights : float or array_like, shape (rows,)
            The new observations' precisions, on the scale of the fit's weights. They set the size
            of an observation's own error, which E[y | x] does not have.

        Returns
        -------
        ndarray, shape (rows, 2) or (rows, targets, 2)

        Examples
        --------
        >>> import mmse
        >>> mmse.fit([0, 1, 2, 3], [0, 1, 1, 3]).predict_interval([4]).round(2)
        array([[-0.52,  7.52]])
        """
        x, single, gaps = self.moments.schema.x.read(X, "X", missing)
        check_paired(X=X, weights=weights)
        weights = check_row_weights(weights, (x.rows,))
        estimates = self.estimate.predicted(x, gaps)
        stderr = self.inference.prediction_stderr(x, None if mean else weights)
        if np.isnan(stderr).any() and not self.inference.obstacle:
            self.inference.check_rows(x, "predict_interval")
        return self._shaped(self.inference.chosen.interval(estimates, stderr, level), single)

    def pairs(self, X: Data, y: Data | None = None) -> tuple[Array, Array]:
        """The estimates and the observed values for rows of data, as `influence` takes them.

        :meta private:
        """
        x, targets, weights = read_fitted_rows(self.moments.schema, X, y, None, bool(self.dropped))
        gaps = np.isnan(weights)
        observed = np.where(gaps[:, None], np.nan, targets.block(slice(None)).T)
        return self._shaped(self.estimate.predicted(x, gaps), False), self._shaped(observed, False)

    def influence(self, X: Data, y: Data | None = None, weights: Data | None = None) -> Influence:
        """Each row's residual, leverage, studentized residual and Cook's distance.

        Parameters
        ----------
        X, y, weights
            The rows that were fitted, as `mmse.fit` had them. After a formula, X is its frame and
            y is left out.

        Examples
        --------
        >>> import mmse
        >>> mmse.fit([0, 1, 2], [0, 2, 1]).influence([0, 1, 2], [0, 2, 1]).residuals
        array([-0.5,  1. , -0.5])
        """
        if weights is None and is_weighted(self.moments):
            raise ValueError("the fit had weights; give influence the same weights")
        x, targets, weights = read_fitted_rows(
            self.moments.schema, X, y, weights, bool(self.dropped)
        )
        self.estimate.predicted(x, np.isnan(weights))  # refuses NaN
        return influence(self.inference, x, targets, weights)

    def _shaped(self, values: Array, single: bool) -> Any:
        """``values`` of shape (rows, targets, ...), without the axes that the user did not give."""
        values = values[:, 0] if self.moments.schema.flat else values
        if not single:
            return values
        return values[0] if values.ndim > 1 else values.item()

    @property
    def dof(self) -> int | None:
        """Residual degrees of freedom: rows − rank − 1 for an intercept, + any constraints."""
        return self.inference.dof

    @property
    def residual_std(self) -> Statistic:
        """The unbiased-variance estimate s of the error at weight 1. Shaped as `mse`."""
        return self.moments.schema.shape_by_target(self.inference.residual_std("residual_std"))

    @property
    def cov_type(self) -> str:
        """The kind of standard error: "classical", or as given to `mmse.fit`."""
        return self.robust.kind if self.robust else "classical"

    @property
    def cov(self) -> Array:
        """The covariance of `coef` and then any intercept: (k, k), or (targets, k, k)."""
        check_size(self.moments.schema.x.width, "cov is as large as Φ, and X has", "Use stderr.")
        self.inference.stderr("cov")  # which warns of what is undetermined
        matrix = self.inference.matrix()
        return freeze(matrix[..., 0, :, :] if self.moments.schema.flat else matrix)

    @property
    def f_statistic(self) -> Statistic:
        """F for the hypothesis that the features explain nothing. Shaped as `mse`."""
        return overall(self.inference).statistic

    @property
    def f_pvalue(self) -> Statistic:
        """The p value of `f_statistic`."""
        return overall(self.inference).pvalue

    def test(self, hypothesis: str | Sequence[str | int] | tuple[ArrayLike, ArrayLike]) -> FTest:
        """Test several coefficients at once.

        Parameters
        ----------
        hypothesis : names, or a pair (A, b)
            That these features' coefficients are all zero, where a category's name stands for all
            of its levels. Or that ``A @ coef == b``, where a last, extra column is the intercept's.
            A may be a dict by name, and without b it stands for b = 0.

        Examples
        --------
        >>> import mmse
        >>> fit = mmse.fit({"g": ["a", "a", "b", "b", "c", "c"]}, [1, 2, 4, 5, 9, 7])
        >>> round(fit.test("g").statistic, 2), round(fit.test(([1, -1], 0)).pvalue, 3)
        (21.17, 0.039)
        """
        return tested(self.inference, hypothesis)

    def table(self, level: float = 0.95) -> pandas.DataFrame:
        """The report's table as a pandas frame, the intercept's row last.

        Its columns are coef, stderr, t, pvalue, and the interval's low and high. With several
        targets its index is (target, feature).

        Examples
        --------
        >>> import mmse
        >>> mmse.fit([0, 1, 2, 3], [0, 1, 1, 3]).table().coef.round(9).to_dict()
        {'x0': 0.9, '(intercept)': -0.1}
        """
        return report.as_frame(self, level)

    @property
    def stderr(self) -> Array:
        """Standard errors, shaped as `coef`."""
        return self.moments.schema.shape_by_target(self.inference.stderr("stderr"))

    @property
    def tvalues(self) -> Array:
        """``coef / stderr``, and NaN for a coefficient that constraints fix."""
        return self.moments.schema.shape_by_target(
            self.inference.chosen.t(*self._coefficients("tvalues"))
        )

    @property
    def pvalues(self) -> Array:
        """Two-sided p values against a coefficient of zero, shaped as `coef`."""
        return self._pvalues(*self._coefficients("pvalues"))

    def conf_int(self, level: float = 0.95) -> Array:
        """Confidence intervals for `coef`.

        Parameters
        ----------
        level : float
            The coverage, between 0 and 1.

        Returns
        -------
        ndarray, shape (features, 2) or (features, targets, 2)
            Lower and upper ends. Complex ends bound the real and the imaginary part, each alone.

        Examples
        --------
        >>> import mmse
        >>> mmse.fit([0, 1, 2, 3], [0, 1, 1, 3]).conf_int(0.9).round(3)
        array([[0.127, 1.673]])
        """
        return self._intervals(*self._coefficients("conf_int"), level)

    @property
    def intercept_stderr(self) -> Statistic:
        """The standard error of `intercept`."""
        return self.moments.schema.shape_by_target(
            self.inference.intercept_stderr("intercept_stderr")
        )

    @property
    def intercept_tvalue(self) -> Statistic:
        """``intercept / intercept_stderr``."""
        return self.moments.schema.shape_by_target(
            self.inference.chosen.t(*self._intercepts("intercept_tvalue"))
        )

    @property
    def intercept_pvalue(self) -> Statistic:
        """The two-sided p value against an intercept of zero."""
        return self._pvalues(*self._intercepts("intercept_pvalue"))

    def intercept_conf_int(self, level: float = 0.95) -> Array:
        """The confidence interval for `intercept`, shape (2,) or (targets, 2).

        Examples
        --------
        >>> import mmse
        >>> mmse.fit([0, 1, 2, 3], [0, 1, 1, 3]).intercept_conf_int().round(2)
        array([-2.23,  2.03])
        """
        return self._intervals(*self._intercepts("intercept_conf_int"), level)

    def _coefficients(self, figure: str) -> tuple[Array, Array]:
        return self.estimate.theta.conj(), self.inference.stderr(figure)

    def _intercepts(self, figure: str) -> tuple[Array, Array]:
        return self.estimate.intercept, self.inference.intercept_stderr(figure)

    def _pvalues(self, values: Array, stderr: Array) -> Any:
        return self.moments.schema.shape_by_target(self.inference.chosen.pvalue(values, stderr))

    def _intervals(self, values: Array, stderr: Array, level: float) -> Array:
        ends = self.inference.chosen.interval(values, stderr, level)
        return freeze(ends[..., 0, :] if self.moments.schema.flat else ends)

    @property
    def adjusted_r2(self) -> Statistic:
        """R² with both variances corrected for their degrees of freedom. Shaped as `mse`."""
        return self.moments.schema.shape_by_target(self.inference.adjusted_r2())

    @property
    def aic(self) -> Statistic:
        """−2 log L + 2k, where k counts the coefficients and the intercept. Shaped as `mse`."""
        return self.moments.schema.shape_by_target(self.inference.criterion("aic"))

    @property
    def bic(self) -> Statistic:
        """−2 log L + k log n. Shaped as `mse`."""
        return self.moments.schema.shape_by_target(self.inference.criterion("bic"))

    @property
    def vif(self) -> Array:
        """Variance inflation Φᵢᵢ (Φ⁻¹)ᵢᵢ, shape (features,). Infinite for a dependent feature."""
        return freeze(self.inference.vif())

    def explain(self) -> str:
        """Walk through Φ, p, the solve, J* and orthogonality, for up to 12 features.

        Examples
        --------
        >>> import mmse
        >>> "42 − 38 = 4" in mmse.solve(mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)).explain()
        True
        """
        return explanation.explained(self)

    def save(self, path: PathLike) -> None:
        """Write the fit and its moments as JSON, atomically. `mmse.load` restores them exactly.

        Examples
        --------
        >>> import mmse
        >>> mmse.fit([0, 1, 2], [1, 3, 5]).save("line.json")
        >>> mmse.load("line.json").coef
        array([2.])
        """
        storage.write(path, "solution", records.of_solution(self))

    def __str__(self) -> str:
        return make_encodable(report.as_text(self))

    def _repr_html_(self) -> str:
        return report.as_html(self)

    def __repr__(self) -> str:
        mse = ", ".join(map(format_number, self.estimate.mse.ravel()[:4]))
        targets = format_names(self.moments.targets, 4)
        names = format_names(self.names, 4)
        return f"<Solution: {targets} from {names}, J = {mse}>"
