"""Questions about several coefficients at once: tests, contrasts and the analysis of variance.

Each is put as some combinations zᴴθ + level · ŷ(E[x]), and answered by the fit's own covariance.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Number
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._data.options import ByFeature, Constraints
from ..._moments.moments import Moments
from ..._numerics.arrays import Array, Statistic, abs_square, adjoint, freeze
from ..._support.public import Public
from ..._support.text import format_number
from ..._support.warnings import UndefinedWarning, hold_warnings, warn
from ..constraints import as_named_table, find_independent_rows, read_linear_system
from ..relations import INTERCEPT, SumParser, check_unambiguous, is_text, name_reference_levels
from . import goodness
from .covariance import Covariance, compute_t_interval, divide
from .exact import mask_rounding, measure_rounding, warn_of_rounding
from .terms import Term, Terms
from .theory import NO_RESIDUAL, Inference

# Names of terms or of coefficients, equations, a pair (A, b), or A alone.
Hypothesis: TypeAlias = str | Sequence[str | int] | tuple[ByFeature, ByFeature] | ByFeature
_UNDETERMINED = "a singular Φ leaves its terms undetermined"


@dataclass(frozen=True, eq=False, repr=False)
class FTest:
    """Wald's test of some hypotheses at once, under the fit's own covariance.

    Attributes
    ----------
    statistic, pvalue : float or ndarray of shape (targets,)
        F, and the chance of a larger one if the hypotheses hold.
    dof : tuple
        The number of hypotheses, and the degrees of freedom of the covariance.

    Examples
    --------
    >>> import mmse
    >>> mmse.fit([0, 1, 2, 3], [0, 1, 1, 3]).test("x0 = 1")
    F(1, 2) = 0.142857, p = 0.74
    """

    statistic: Statistic
    pvalue: Statistic
    dof: tuple[int, float]

    def __repr__(self) -> str:
        statistic, pvalue = _format_each(self.statistic), _format_each(self.pvalue, 2)
        return f"F({self.dof[0]}, {format_number(self.dof[1])}) = {statistic}, p = {pvalue}"


@dataclass(frozen=True, eq=False, repr=False)
class Contrast(Public):
    """A linear combination of a fit's coefficients, with its standard error.

    Attributes
    ----------
    estimate, stderr : number or ndarray of shape (targets,)
    tvalue, pvalue : number or ndarray of shape (targets,)
        ``estimate / stderr``, and its two-sided p value against a true value of zero.
    dof : float
        The degrees of freedom of that t.

    Examples
    --------
    >>> import mmse
    >>> mmse.fit([0, 1, 2, 3], [0, 1, 1, 3]).contrast("intercept + 4 x0")
    3.5 with standard error 0.725, p = 0.04
    """

    estimate: Statistic
    stderr: Statistic
    tvalue: Statistic
    pvalue: Statistic
    dof: float

    def conf_int(self, level: float = 0.95) -> Array:
        """Return the confidence interval of this coverage, shape (2,) or (targets, 2).

        Examples
        --------
        >>> import mmse
        >>> mmse.fit([0, 1, 2, 3], [0, 1, 1, 3]).contrast("2 x0").conf_int(0.9).round(2)
        array([0.25, 3.35])
        """
        estimate, stderr = np.asarray(self.estimate), np.asarray(self.stderr)
        is_complex = np.iscomplexobj(estimate)
        dof = (1 + is_complex) * self.dof
        return freeze(compute_t_interval(estimate, stderr, level, dof, is_complex))

    def __repr__(self) -> str:
        stderr, pvalue = _format_each(self.stderr, 3), _format_each(self.pvalue, 2)
        return f"{_format_each(self.estimate)} with standard error {stderr}, p = {pvalue}"


def _format_each(values: Statistic, digits: int = 6) -> str:
    return ", ".join(format_number(value, digits) for value in np.ravel(values))


class _Combinations(NamedTuple):
    """Combinations zᴴθ + level · ŷ(E[x]), and the ``gap`` from their values under a hypothesis."""

    z: Array  # (..., features, cases)
    level: Array  # (cases,)
    gap: Array  # (..., cases, targets)

    @classmethod
    def from_system(cls, fit: Inference, system: Constraints) -> _Combinations:
        """Make those of A @ coef = b, where a last, extra column of A is the intercept's."""
        features = fit.estimate.theta.shape[-2]
        z, level = system.A[:, :features].T, system.A[:, features:].sum(axis=1)
        values = z.T @ fit.estimate.theta.conj() + level[:, None] * fit.estimate.intercept
        z = z + fit.chosen.origin * level if level.any() else z
        return cls(z, level, (values - system.by_target).conj())

    @classmethod
    def from_columns(cls, fit: Inference, z: Array) -> _Combinations:
        """Make those of zᴴθ = 0."""
        return cls(z, np.zeros(z.shape[-1]), adjoint(z) @ fit.estimate.theta)

    def standardize(self, covariance: Covariance) -> Array:
        """Return each gap less what the earlier ones predict of it, over its own standard error.

        The result has shape (..., targets, cases), and is in units of the covariance's deviation.
        """
        lower = adjoint(covariance.factor_jointly(self.z, self.level))
        sizes = np.abs(lower).max(axis=-1, keepdims=True, initial=0)
        with np.errstate(invalid="ignore"):  # NaN marks a covariance that is undefined
            return np.linalg.solve(lower / sizes, self.gap.mT[..., None] / sizes)[..., 0]


def estimate_contrast(fit: Inference, combination: str | ByFeature) -> Contrast:
    """Estimate one linear combination of the coefficients. See `Solution.contrast`."""
    m, covariance = fit.estimate.moments, fit.chosen
    if isinstance(combination, str):
        row = SumParser(m.schema.x, m.is_centered).parse_sum(combination)
        system = Constraints(row[None, :-1], -row[-1:])
    elif is_text(combination):
        raise TypeError("contrast takes one sum at a time; to test several at once, use test()")
    else:
        system = read_linear_system((combination, 0), m, "the contrast")
    if len(system.A) != 1:
        raise ValueError(f"the contrast has {len(system.A)} rows; give one, or use test()")
    z, level, gap = _Combinations.from_system(fit, system)
    estimate, stderr = gap[0].conj(), covariance.compute_stderr(z, level)[0]
    fit.warn_of_obstacle("the contrast's standard error")
    fit.warn_of_blindness("stderr", stderr, fit.classical.compute_stderr(z, level))
    if not fit.is_unique and covariance.is_undetermined(z).any():
        warn(f"the contrast is undefined: {_UNDETERMINED}", UndefinedWarning)
        estimate = estimate * np.nan
    tested = mask_rounding(fit, estimate, lambda other: other.compute_stderr(z, level)[0])
    tvalue = covariance.compute_t(tested, stderr)
    pvalue = covariance.compute_pvalue(tested, stderr)
    estimate, stderr, tvalue, pvalue = map(
        m.schema.shape_by_target, (estimate, stderr, tvalue, pvalue)
    )
    return Contrast(estimate, stderr, tvalue, pvalue, covariance.dof.item())


def run_test(fit: Inference, hypothesis: Hypothesis) -> FTest:
    """Test that some terms add nothing and that some equations hold. See `Solution.test`."""
    terms = Terms(fit)
    tested, stated = _read_hypothesis(hypothesis, fit.estimate.moments, terms)
    if not tested and not stated.A.any():
        raise ValueError("the hypothesis is empty; name at least one feature")
    given, own = terms.find_combinations(tested)
    if not len(stated.A):
        combinations = _Combinations.from_columns(fit, np.hstack([given, own]))
        return _run_wald_test(fit, combinations, own.shape[1])
    # The terms' own combinations join the equations, some of which may repeat them.
    joined = _prepend_zeroed(own, stated)
    kept = find_independent_rows(joined)
    system = _prepend_zeroed(given, Constraints(joined.A[kept], joined.b[kept]))
    stated_z = _Combinations.from_system(fit, stated).z
    is_open = not fit.obstacle and bool(fit.chosen.is_undetermined(stated_z).any())
    return _run_wald_test(fit, _Combinations.from_system(fit, system), len(kept), is_open)


def _prepend_zeroed(z: Array, system: Constraints) -> Constraints:
    """Put the equations zᴴθ = 0 in front of a system A @ coef = b."""
    features, count = z.shape
    a = np.pad(z.T, ((0, 0), (0, system.A.shape[1] - features)))
    return Constraints(np.vstack([a, system.A]), np.pad(system.by_target, ((count, 0), (0, 0))))


def _read_hypothesis(given: object, m: Moments, terms: Terms) -> tuple[list[Term], Constraints]:
    """Sort a hypothesis into the terms that it names, and equations A @ coef = b."""
    words = [given] if _is_name(given) else given
    if isinstance(words, (tuple, list)) and len(words) == 2 and not _is_name(words[0]):
        return [], read_linear_system(words, m, "the hypothesis")
    is_by_name = as_named_table(words, m.names, "the hypothesis") is not None
    if is_by_name or np.asarray(words, object).ndim == 2:
        return [], read_linear_system((words, 0), m, "the hypothesis")
    if not isinstance(words, Iterable):
        raise TypeError(f'the hypothesis is {given!r:.60}; give a name, or an equation as "a = b"')
    words = list(words)
    features = m.schema.x.width
    is_row = len(words) > 1 and len(words) in (features, features + m.is_centered)
    if is_row and all(isinstance(word, Number) for word in words):
        raise ValueError(
            f"the hypothesis {words!r:.60} could be columns or a row of A; give names, or (A, b)"
        )
    tested, rows = [], [np.empty((0, features + 2))]
    parser = SumParser(m.schema.x, m.is_centered)
    for word in words:
        check_unambiguous(word, m.schema.x, m.is_centered)
        if isinstance(word, str) and (term := terms.find(word)):
            tested.append(term)
        elif isinstance(word, str) and word not in m.names and "=" in word:
            rows.append(parser.parse_equation(word))
        elif word not in m.names and word in (INTERCEPT, "intercept", f"`{INTERCEPT}`"):
            rows.append(parser.parse_sum(str(word)))
        elif word not in m.names and word in name_reference_levels(m.schema.x):
            raise ValueError(
                f"{word!r} is a reference level, so its coefficient is 0 by definition; "
                "test its whole term, or an equation between two levels"
            )
        elif word not in m.names and m.summary.effects and word in m.summary.effects.names:
            raise ValueError(
                f"{word!r} is an absorbed effect, which has no coefficients to test; "
                f"put it before the bar, as C({word})"
            )
        else:
            places = m.schema.x.find_positions([word], "the fit")
            rows += [np.eye(1, features + 2, place) for place in places]
    system = np.vstack(rows)
    return tested, Constraints(system[:, :-1], -system[:, -1])


def _is_name(given: object) -> bool:
    """Tell whether this is text or a column's number, and so no row of a matrix."""
    return isinstance(given, (str, Integral))


def run_overall_test(fit: Inference) -> FTest:
    """Test that the features explain nothing beyond the model's constant or absorbed effects."""
    m = fit.estimate.moments
    equations = m.summary.centered if fit.has_constant else m.equations
    hypotheses = fit.parameters - fit.has_constant - fit.absorbed
    statistic = np.full(fit.estimate.cost.shape, np.nan)
    fit.warn_of_obstacle("the overall F")
    if fit.options.constraints or not hypotheses:
        why = "the fit has constraints; use test()" if fit.options.constraints else "nothing varies"
        warn(f"the overall F is undefined: {why}", UndefinedWarning)
    elif fit.robust:
        root = equations.factorization.compute_root()  # θ explains nothing where F θ = 0
        return _run_wald_test(fit, _Combinations.from_columns(fit, adjoint(root)), root.shape[-2])
    elif not fit.obstacle:
        exponent = equations.joint.scale.exponent[..., equations.y]
        r2 = (1 - goodness.compute_unexplained(fit)).clip(0)
        explained = equations.joint.power()[..., equations.y] * r2
        statistic = divide(explained / hypotheses, np.ldexp(fit.chosen.deviation, -exponent) ** 2)
    return _make_result(fit, statistic, hypotheses)


def _run_wald_test(
    fit: Inference, combinations: _Combinations, hypotheses: int, is_open: bool = False
) -> FTest:
    """Test the last so many combinations, given that the earlier ones are zero.

    ``is_open`` says that the data do not determine them all.
    """
    statistic = np.full(fit.estimate.cost.shape, np.nan)
    if fit.obstacle:
        fit.warn_of_obstacle("the test")
    elif is_open or not hypotheses:
        warn(f"the test is undefined: {_UNDETERMINED}", UndefinedWarning)
    else:
        gaps = combinations.standardize(fit.chosen)[..., -hypotheses:]
        statistic = (divide(np.abs(gaps), fit.chosen.deviation[..., None]) ** 2).mean(axis=-1)
        if np.isnan(gaps).any():
            why = NO_RESIDUAL if fit.robust else "it has no variance, as when constraints fix it"
            warn(f"the test is undefined for a combination of its terms: {why}", UndefinedWarning)
        is_rounding = np.abs(gaps).max(axis=-1) < measure_rounding(fit)
        if is_rounding.any():
            warn_of_rounding("F")
            statistic = np.where(is_rounding, np.nan, statistic)
    return _make_result(fit, statistic, hypotheses)


def _make_result(fit: Inference, statistic: Array, hypotheses: int) -> FTest:
    shape = fit.estimate.moments.schema.shape_by_target
    pvalue = fit.chosen.compute_f_pvalue(statistic, hypotheses)
    return FTest(shape(statistic), shape(pvalue), (hypotheses, freeze(fit.chosen.dof[..., 0])))


def analyze_variance(fit: Inference) -> tuple[list[str], dict[str, Array]]:
    """Return the terms' names, and each column of `Solution.anova` as (terms, targets)."""
    terms, targets = Terms(fit), fit.estimate.cost.shape[-1]
    sum_sq, statistic, pvalue = np.full((3, len(terms.all), targets), np.nan)
    df = np.zeros(sum_sq.shape, int)
    names = [":".join(term) for term in terms.all]
    for row, term in enumerate(terms.all):
        given, own = terms.find_combinations([term])
        combinations = _Combinations.from_columns(fit, np.hstack([given, own]))
        df[row] = hypotheses = own.shape[1]
        with hold_warnings() as held:
            test = _run_wald_test(fit, combinations, hypotheses)
        for category, message in held.items():
            warn(message if fit.obstacle else f"for {names[row]!r:.60}, {message}", category)
        statistic[row], pvalue[row] = test.statistic, test.pvalue
        if not fit.obstacle:
            gaps = combinations.standardize(fit.classical)[..., given.shape[1] :]
            sum_sq[row] = abs_square(gaps).sum(axis=-1) * fit.total_weight
    return names, {"sum_sq": sum_sq, "df": df, "F": statistic, "pvalue": pvalue}
