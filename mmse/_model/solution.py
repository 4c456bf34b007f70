"""`Solution`: the solved normal equations, and the public face of their parts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NoReturn, cast

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import format_names
from .._data.frames import Data, recognise
from .._data.options import ByFeature, Missing, Options
from .._data.schema import is_dropping
from .._moments.moments import Moments, shape_cost
from .._moments.sampled.targets import MOST_PAIRED
from .._numerics.arrays import Array, Statistic, freeze
from .._numerics.limits import check_size
from .._numerics.threads import cached_property
from .._support.files import PathLike
from .._support.public import Public
from .._support.text import format_number, make_encodable
from .._support.warnings import UndefinedWarning, warn
from . import explanation, report
from .estimate import Estimate
from .foreign import make_attribute_error
from .inference import goodness, hypotheses
from .inference.collinearity import compute_condition, compute_vif
from .inference.covariance import Covariance
from .inference.exact import mask_rounding
from .inference.hypotheses import Contrast, FTest, Hypothesis
from .inference.influence import Influence, is_weighted, measure_influence
from .inference.prediction import compute_stderr_by_row, has_weights_column, read_new_weights
from .inference.robust import Scores, compute_robust_errors
from .inference.theory import Inference, RobustErrors
from .new_rows import list_inputs, read_features, read_features_and_targets
from .relations import name_coefficients
from .saving import storage
from .saving.solution import encode_solution

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, repr=False, eq=False)
class Solution(Public):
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
    robust: RobustErrors | None = None
    _internal = frozenset({"estimate", "options", "robust", "inference", "inputs"})

    @cached_property
    def inference(self) -> Inference:
        """The sampling theory, which computes most of the figures below."""
        return Inference(self.estimate, self.options, self.robust)

    @property
    def moments(self) -> Moments:
        """The moments that were solved: centred if there is an intercept."""
        return self.estimate.moments

    @property
    def ridge(self) -> float:
        """The ridge that was added to Φ's diagonal."""
        return float(self.options.ridge)

    @property
    def components(self) -> int | None:
        """The number of eigen-directions that θ was kept within, or None."""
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
        return list_inputs(self.moments)

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """Each category's levels as text, the reference first."""
        encoding = self.moments.schema.x.encoding
        return {v.name: v.levels for v in encoding.needed if v.is_category} if encoding else {}

    @property
    def count(self) -> int | None:
        """The number of rows fitted, or the sum of their frequencies. None for known statistics."""
        return self.moments.count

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
        errors = self.estimate.compute_error_covariance()
        if np.isnan(errors).any():
            warn(
                "the errors' covariances are undefined: give sigma2 as the matrix E[y yᴴ]",
                UndefinedWarning,
            )
        return errors

    @property
    def r2(self) -> Statistic:
        """1 − J/σ², with σ² about the mean if the model has a constant. Shaped as `mse`."""
        return shape_cost(self.moments, goodness.compute_r2(self.inference))

    @property
    def within_r2(self) -> Statistic:
        """R² among what absorbed effects leave of y. Without any effects it is `r2`."""
        return shape_cost(self.moments, 1 - goodness.compute_unexplained(self.inference))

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
        return self.inference.dependent

    @property
    def condition(self) -> float:
        """λmax/λmin of Φ in the user's units, and infinite if Φ is singular."""
        return freeze(compute_condition(self.moments))

    def predict(self, X: Data, *, missing: Missing = "raise") -> Statistic:
        """Return the estimate θᴴx + intercept for each row.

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
        rows = read_features(self.moments, X, missing)
        estimates = rows.predict(self.estimate)
        self.inference.warn_of_undetermined_rows(rows.x, "predict")
        return _drop_unused_axes(self, estimates, rows.is_single)

    def predict_interval(
        self,
        X: Data,
        level: float = 0.95,
        *,
        mean: bool = False,
        weights: ArrayLike | None = None,
        missing: Missing = "raise",
    ) -> Array:
        """Return intervals for new observations, or for their expected values.

        Parameters
        ----------
        X, missing
            As for `predict`.
        level : float
            The coverage, between 0 and 1.
        mean : bool
            Give the confidence interval of E[y | x], without a new observation's own error.
        weights : float or array_like, shape (rows,), optional
            The new observations' precisions, on the scale of the fit's weights. They set the size
            of an observation's own error. If the fit named a column as its weights, the default is
            that column of X. A row that has no weight gets the mean of the fit's.

        Returns
        -------
        ndarray, shape (rows, 2) or (rows, targets, 2)

        Examples
        --------
        >>> import mmse
        >>> mmse.fit([0, 1, 2, 3], [0, 1, 1, 3]).predict_interval([4]).round(2)
        array([[-0.52,  7.52]])
        """
        rows = read_features(self.moments, X, missing)
        own = read_new_weights(self.options, X, weights, (rows.x.rows,))
        estimates = rows.predict(self.estimate)
        stderr = compute_stderr_by_row(self.inference, rows.x, None if mean else own)
        if rows.levels:
            stderr = np.hypot(stderr, self.inference.compute_effects_stderr(rows.levels))
        ends = self.inference.chosen.compute_interval(estimates, stderr, level)
        return _drop_unused_axes(self, ends, rows.is_single)

    def residuals(self, X: Data, y: Data | None = None, *, missing: Missing = "raise") -> Array:
        """Return y − ŷ for each row, of the rows that were fitted or of new ones.

        Parameters
        ----------
        X, y
            As `mmse.fit` had them. Leave y out if X is a frame that holds the target too, as it
            does after a formula.
        missing : {"raise", "drop"}
            With "drop", or if the fit dropped rows itself, a row that lacks a value gets NaN.

        Returns
        -------
        ndarray, shape (rows,) or (rows, targets)

        Examples
        --------
        >>> import mmse
        >>> rows = {"x": [0, 1, 2], "y": [0, 2, 1]}
        >>> mmse.fit("y ~ x", rows).residuals(rows)
        array([-0.5,  1. , -0.5])
        """
        drops = is_dropping(missing) or bool(self.dropped)
        rows = read_features_and_targets(self.moments, X, y, None, drops)
        x, gaps = rows.x, rows.gaps
        assert rows.y is not None and gaps is not None
        residuals = self.estimate.compute_residuals(x, rows.y)
        if not np.isfinite(residuals[~gaps]).all():
            x.measure_magnitudes(~gaps)  # names the NaN or infinity
        residuals[gaps] = np.nan
        self.inference.warn_of_undetermined_rows(x, "residuals")
        return _drop_unused_axes(self, residuals)

    def influence(self, X: Data, y: Data | None = None, weights: Data | None = None) -> Influence:
        """Measure each row's residual, leverage, studentized residual and Cook's distance.

        Parameters
        ----------
        X, y, weights
            The rows that were fitted, as `mmse.fit` had them. After a formula, X is its frame and
            y is left out. Weights that came from a column of the frame may be left out too.

        Examples
        --------
        >>> import mmse
        >>> mmse.fit([0, 1, 2], [0, 2, 1]).influence([0, 1, 2], [0, 2, 1]).residuals
        array([-0.5,  1. , -0.5])
        """
        if weights is None and has_weights_column(self.options, recognise(X, "X")):
            weights = self.options.weights_column
        if weights is None and is_weighted(self.moments):
            raise ValueError("the fit had weights; give influence the same weights")
        rows = read_features_and_targets(self.moments, X, y, weights, bool(self.dropped))
        rows.predict(self.estimate)  # refuses NaN
        return measure_influence(self.inference, rows)

    @property
    def dof(self) -> int | None:
        """The residual degrees of freedom: the rows, less the free parameters."""
        return self.inference.dof

    @property
    def residual_std(self) -> Statistic:
        """The deviation s of an error of weight 1, where s² is unbiased. Shaped as `mse`."""
        return self.moments.schema.shape_by_target(goodness.compute_residual_std(self.inference))

    @property
    def cov_type(self) -> str:
        """The kind of standard error: "classical", or as given to `mmse.fit`."""
        return self.robust.kind if self.robust else "classical"

    @property
    def cov(self) -> Array:
        """The covariance of `coef` and then any intercept: (k, k), or (targets, k, k)."""
        check_size(self.moments.schema.x.width, "cov is as large as Φ, and X has", "Use stderr.")
        self.inference.compute_stderr("cov")  # which warns of what is undefined
        matrix = self.inference.chosen.compute_matrix()
        return freeze(matrix[..., 0, :, :] if self.moments.schema.flat else matrix)

    @property
    def f_statistic(self) -> Statistic:
        """F for the hypothesis that the features explain nothing. Shaped as `mse`."""
        return hypotheses.run_overall_test(self.inference).statistic

    @property
    def f_pvalue(self) -> Statistic:
        """The p value of `f_statistic`."""
        return hypotheses.run_overall_test(self.inference).pvalue

    def test(self, hypothesis: Hypothesis) -> FTest:
        """Test one or more hypotheses at once, by an F test under the fit's kind of error.

        Parameters
        ----------
        hypothesis : str, list of str, or a pair (A, b)
            A term's name, such as ``"region"``, says that the term adds nothing, as in `anova`.
            The name of one level says that its coefficient is zero. An equation, such as
            ``"a = 2 b"``, says that it holds. A pair says that ``A @ coef == b``, where a last,
            extra column is the intercept's. A may be a dict by name, and b is 0 if it is left out.

        Examples
        --------
        >>> import mmse
        >>> fit = mmse.fit({"g": ["a", "a", "b", "b", "c", "c"]}, [1, 2, 4, 5, 9, 7])
        >>> round(fit.test("g").statistic, 2), round(fit.test("g[b] = g[c]").pvalue, 3)
        (21.17, 0.039)
        """
        return hypotheses.run_test(self.inference, hypothesis)

    def contrast(self, combination: str | ByFeature) -> Contrast:
        """Estimate a linear combination of the coefficients, with its error and its p value.

        Parameters
        ----------
        combination : str, dict, or array_like of shape (features,)
            Such as ``"a - 2 b"`` or ``{"a": 1, "b": -2}``. It may name the ``intercept``, and a
            reference level, whose coefficient is zero.

        Examples
        --------
        >>> import mmse
        >>> fit = mmse.fit({"g": ["a", "a", "b", "b", "c", "c"]}, [1, 2, 4, 5, 9, 7])
        >>> fit.contrast("g[c] - (g[a] + g[b]) / 2")
        5 with standard error 0.866, p = 0.01
        """
        return hypotheses.estimate_contrast(self.inference, combination)

    def anova(self) -> pandas.DataFrame:
        """Return the analysis of variance, of type II: a pandas frame with a row for each term.

        Each term is tested after all the others, but for those that contain it. ``sum_sq`` is the
        fall in the residuals' sum of squares that it brings, and ``df`` the number of its
        parameters that the data determine. ``F`` and ``pvalue`` follow the fit's kind of error.
        With several targets the index is (target, term).

        Examples
        --------
        >>> import mmse
        >>> mmse.fit({"g": ["a", "a", "b", "b", "c", "c"]}, [1, 2, 4, 5, 9, 7]).anova().round(3).T
        term         g
        sum_sq  42.333
        df       2.000
        F       21.167
        pvalue   0.017
        """
        from .frames import make_table

        terms, columns = hypotheses.analyze_variance(self.inference)
        return make_table(columns, terms, "term", self.moments.schema)

    def table(self, level: float = 0.95) -> pandas.DataFrame:
        """Return the report's table as a pandas frame, the intercept's row last.

        Its columns are coef, stderr, t, pvalue, and the interval's low and high. With several
        targets its index is (target, feature).

        Examples
        --------
        >>> import mmse
        >>> mmse.fit([0, 1, 2, 3], [0, 1, 1, 3]).table().coef.round(9).to_dict()
        {'x0': 0.9, '(intercept)': -0.1}
        """
        from .frames import make_table

        m = self.moments
        names = name_coefficients(m.schema.x, m.is_centered)
        return make_table(report.compute_table(self.inference, level), names, "feature", m.schema)

    @property
    def stderr(self) -> Array:
        """Standard errors, shaped as `coef`."""
        return self.moments.schema.shape_by_target(self.inference.compute_stderr("stderr"))

    @property
    def tvalues(self) -> Array:
        """``coef / stderr``, and NaN for a coefficient that constraints fix."""
        return self._compute_t(*self._get_coefficients("tvalues"))

    @property
    def pvalues(self) -> Array:
        """Two-sided p values against a coefficient of zero, shaped as `coef`."""
        return self._compute_pvalues(*self._get_coefficients("pvalues"))

    def conf_int(self, level: float = 0.95) -> Array:
        """Return confidence intervals for `coef`.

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
        stderr = self.inference.compute_stderr("conf_int")
        return self._compute_intervals(self.estimate.theta.conj(), stderr, level)

    @property
    def intercept_stderr(self) -> Statistic:
        """The standard error of `intercept`."""
        return self.moments.schema.shape_by_target(
            self.inference.compute_intercept_stderr("intercept_stderr")
        )

    @property
    def intercept_tvalue(self) -> Statistic:
        """``intercept / intercept_stderr``."""
        return self._compute_t(*self._get_intercepts("intercept_tvalue"))

    @property
    def intercept_pvalue(self) -> Statistic:
        """The two-sided p value against an intercept of zero."""
        return self._compute_pvalues(*self._get_intercepts("intercept_pvalue"))

    def intercept_conf_int(self, level: float = 0.95) -> Array:
        """Return the confidence interval for `intercept`, shape (2,) or (targets, 2).

        Examples
        --------
        >>> import mmse
        >>> mmse.fit([0, 1, 2, 3], [0, 1, 1, 3]).intercept_conf_int().round(2)
        array([-2.23,  2.03])
        """
        stderr = self.inference.compute_intercept_stderr("intercept_conf_int")
        return self._compute_intervals(self.estimate.intercept, stderr, level)

    def _get_coefficients(self, figure: str) -> tuple[Array, Array]:
        """Return the coefficients as their t takes them, and their standard errors."""
        fit, coef = self.inference, self.estimate.theta.conj()
        return mask_rounding(fit, coef, Covariance.compute_coef_stderr), fit.compute_stderr(figure)

    def _get_intercepts(self, figure: str) -> tuple[Array, Array]:
        """Return the intercepts as their t takes them, and their standard errors."""
        fit, intercept = self.inference, self.estimate.intercept
        if self.moments.is_centered:
            intercept = mask_rounding(fit, intercept, Covariance.compute_intercept_stderr)
        return intercept, fit.compute_intercept_stderr(figure)

    def _compute_t(self, values: Array, stderr: Array) -> Statistic:
        return self.moments.schema.shape_by_target(self.inference.chosen.compute_t(values, stderr))

    def _compute_pvalues(self, values: Array, stderr: Array) -> Statistic:
        pvalues = self.inference.chosen.compute_pvalue(values, stderr)
        return self.moments.schema.shape_by_target(pvalues)

    def _compute_intervals(self, values: Array, stderr: Array, level: float) -> Array:
        ends = self.inference.chosen.compute_interval(values, stderr, level)
        return freeze(ends[..., 0, :] if self.moments.schema.flat else ends)

    @property
    def adjusted_r2(self) -> Statistic:
        """R² with both variances corrected for their degrees of freedom. Shaped as `mse`."""
        return self.moments.schema.shape_by_target(goodness.compute_adjusted_r2(self.inference))

    @property
    def aic(self) -> Statistic:
        """−2 log L + 2k, where k counts the coefficients and the intercept. Shaped as `mse`."""
        return self.moments.schema.shape_by_target(
            goodness.compute_criterion(self.inference, "aic")
        )

    @property
    def bic(self) -> Statistic:
        """−2 log L + k log n. Shaped as `mse`."""
        return self.moments.schema.shape_by_target(
            goodness.compute_criterion(self.inference, "bic")
        )

    @property
    def vif(self) -> Array:
        """Variance inflation Φᵢᵢ (Φ⁻¹)ᵢᵢ, shape (features,). Infinite for a dependent feature."""
        return freeze(compute_vif(self.moments, self.inference.has_constant))

    def explain(self) -> str:
        """Walk through Φ, p, the solve, J* and orthogonality, for up to 12 features.

        Examples
        --------
        >>> import mmse
        >>> "42 − 38 = 4" in mmse.solve(mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)).explain()
        True
        """
        return explanation.explain(self.inference)

    def save(self, path: PathLike) -> None:
        """Write the fit and its moments as JSON, atomically. `mmse.load` restores them exactly.

        Examples
        --------
        >>> import mmse
        >>> mmse.fit([0, 1, 2], [1, 3, 5]).save("line.json")
        >>> mmse.load("line.json").coef
        array([2.])
        """
        storage.write(path, "solution", encode_solution(self))

    def __str__(self) -> str:
        return make_encodable(report.format_text(self.inference))

    def _repr_html_(self) -> str:
        return report.format_html(self.inference)

    def __repr__(self) -> str:
        mse = ", ".join(map(format_number, self.estimate.mse.ravel()[:4]))
        targets = format_names(self.moments.targets, 4)
        names = format_names(self.names, 4)
        return f"<Solution: {targets} from {names or 'a constant'}, J = {mse}>"

    if not TYPE_CHECKING:  # else a type checker would accept any misspelt name

        def __getattr__(self, name: str) -> NoReturn:
            raise make_attribute_error(self, name)


def add_scores(fit: Solution, options: Options, scores: Scores) -> Solution:
    """Give a fit its robust errors, from the sums of a second pass over all its rows."""
    return replace(fit, robust=compute_robust_errors(fit.inference, options, scores))


def mark_as_selected(fit: Solution) -> Solution:
    """Record that the features were chosen on the fit's own rows, for the report to say."""
    return replace(fit, options=fit.options._replace(is_selected=True))


def predict_beside_targets(fit: Solution, X: Data, y: Data | None = None) -> tuple[Array, Array]:
    """Return the estimates and the observed targets, for rows as `residuals` takes them."""
    rows = read_features_and_targets(fit.moments, X, y, None, bool(fit.dropped))
    assert rows.y is not None and rows.gaps is not None
    observed = rows.y.read_block(slice(None)).T + (0 if rows.base is None else rows.base)
    observed = np.where(rows.gaps[:, None], np.nan, observed)
    estimates = rows.predict(fit.estimate)
    return _drop_unused_axes(fit, estimates), _drop_unused_axes(fit, observed)


def _drop_unused_axes(fit: Solution, values: Array, is_single_row: bool = False) -> Statistic:
    """Take from values of shape (rows, targets, ...) the axes that the user did not give."""
    values = values[:, 0] if fit.moments.schema.flat else values
    if is_single_row:
        values = values[0] if values.ndim > 1 else values.item()
    return cast("Statistic", values)
