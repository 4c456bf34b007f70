"""Tests of several coefficients at once, and each row's influence on the fit."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral, Number
from typing import Any

import numpy as np

from ..._data.columns import Columns
from ..._data.frames import as_table
from ..._data.options import Constraints
from ..._moments.moments import Moments
from ..._numerics.arrays import Array, Statistic, abs_square, adjoint, freeze
from ..._support.text import format_number
from ..._support.warnings import UndefinedWarning, warn
from ..constraints import independent, read_linear_system, row_names
from ..relations import is_text, parse_equations
from .covariance import Covariance, ratio
from .robust import EXACT
from .theory import NO_VARIANCE, Inference

# Totals of the same weights agree to this share, even if they were stored in float32.
_SAME_WEIGHT = 1e-6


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
    >>> mmse.fit([0, 1, 2, 3], [0, 1, 1, 3]).test(([1], 1))
    F(1, 2) = 0.142857, p = 0.74
    """

    statistic: Statistic
    pvalue: Statistic
    dof: tuple[int, float]

    def __repr__(self) -> str:
        statistic = ", ".join(map(format_number, np.ravel(self.statistic)))
        pvalue = ", ".join(format_number(p, 2) for p in np.ravel(self.pvalue))
        return f"F({self.dof[0]}, {format_number(self.dof[1])}) = {statistic}, p = {pvalue}"


@dataclass(frozen=True, eq=False)
class Influence:
    """How much each row weighs on a fit. A row that was dropped, or has no weight, has NaN.

    Attributes
    ----------
    residuals : ndarray, shape (rows,) or (rows, targets)
        y − ŷ.
    leverage : ndarray, shape (rows,)
        The weight of a row's own y in its ŷ.
    studentized : ndarray, shaped as ``residuals``
        Each residual over its deviation, as the other rows estimate it. Beyond ±3 is suspect.
    cooks_distance : ndarray, shaped as ``residuals``
        How far leaving the row out would move θ, against its confidence region.

    Examples
    --------
    >>> import mmse
    >>> x, y = [0, 1, 2, 3, 4], [0.1, 0.9, 20, 3.1, 3.9]
    >>> int(mmse.fit(x, y).influence(x, y).studentized.argmax())
    2
    """

    residuals: Array
    leverage: Array
    studentized: Array
    cooks_distance: Array


def tested(fit: Inference, hypothesis: Any) -> FTest:
    """The test that some features' coefficients are all zero, or that A @ coef = b."""
    m = fit.estimate.moments
    pair = _hypothesis(hypothesis, m)
    if not len(pair.A) or not pair.A.any():
        raise ValueError("the hypothesis is empty; name at least one feature")
    rows = independent(pair)
    a, b = pair.A[rows], pair.by_target[rows]
    covariance = fit.covariance("the test")
    features = len(m.names)
    z, level = a[:, :features].T, a[:, features:].sum(axis=1)
    gap = z.T @ fit.estimate.theta.conj() + level[:, None] * fit.estimate.intercept - b
    gap = gap.conj()  # which is zᴴθ, as the covariance has it
    if a.shape[1] > features:
        z = z + covariance.origin() * level
    return _result(fit, covariance, _wald(fit, covariance, z, level, gap), len(a))


def _hypothesis(given: Any, m: Moments) -> Constraints:
    """A pair (A, b) from a pair, from a matrix alone, or from names."""
    is_pair = isinstance(given, (tuple, list)) and len(given) == 2
    if is_pair and not isinstance(given[0], (str, Integral)):
        return read_linear_system(given, m, "the hypothesis")
    if as_table(given, "the hypothesis") or np.ndim(given) == 2:
        return read_linear_system((given, 0), m, "the hypothesis")
    names, index = row_names(m), []
    if is_text(given) and given:
        texts = []
        for word in [given] if isinstance(given, str) else given:
            is_equation = "=" in word and word not in m.names
            if not is_equation and m.is_centered and word == names[-1]:
                word = f"{word} = 0"
                is_equation = True
            index = [] if is_equation else m.schema.x.positions(word, "the fit")
            texts += [f"`{m.names[i]}` = 0" for i in index] or [word]
        return Constraints(*parse_equations(texts, m.schema.x, m.is_centered))
    terms = [given] if isinstance(given, (str, Integral)) else list(given)
    is_row = len(terms) > 1 and len(terms) in (len(m.names), len(names))
    if is_row and all(isinstance(term, Number) for term in terms):
        raise ValueError(
            f"the hypothesis {terms!r:.60} could be columns or a row of A; give names, or (A, b)"
        )
    for term in terms:
        is_intercept = m.is_centered and term == names[-1]
        index += [len(m.names)] if is_intercept else m.schema.x.positions([term], "the fit")
    return Constraints(np.eye(len(names))[index], np.zeros(len(index)))


def overall(fit: Inference) -> FTest:
    """The test that the features explain nothing beyond a constant, if the model has one."""
    m = fit.estimate.moments
    covariance = fit.covariance("the overall F")
    equations = m.summary.centered if fit.has_constant else m.equations
    hypotheses = fit.parameters - fit.has_constant
    statistic = np.full(fit.estimate.cost.shape, np.nan)
    if fit.options.constraints or not hypotheses:
        why = "the fit has constraints; use test()" if fit.options.constraints else "nothing varies"
        warn(f"the overall F is undefined: {why}", UndefinedWarning)
    elif fit.robust:
        root = equations.factorization.root()  # θ explains nothing where F θ = 0
        gap = root @ fit.estimate.theta
        statistic = _wald(fit, covariance, adjoint(root), np.zeros(len(root)), gap)
    elif not fit.obstacle:
        exponent = equations.joint.scale.exponent[..., equations.y]
        explained = equations.joint.power()[..., equations.y] * (1 - fit.unexplained()).clip(0)
        statistic = ratio(explained / hypotheses, np.ldexp(covariance.deviation, -exponent) ** 2)
    return _result(fit, covariance, statistic, hypotheses)


def _wald(fit: Inference, covariance: Covariance, z: Array, level: Array, gap: Array) -> Array:
    """F = gapᴴ V⁻¹ gap / hypotheses, where V = Bᴴ B is the covariance of the combinations."""
    undefined = np.full(gap.shape[1], np.nan)
    if fit.obstacle:
        return undefined
    if covariance.is_undetermined(z).any():
        warn("the test is undefined: a singular Φ leaves its terms undetermined", UndefinedWarning)
        return undefined
    # To keep digits, the combinations are first made orthonormal under the classical covariance.
    classical = fit.classical.whitened(z, level)[0]
    lengths = np.sqrt(abs_square(classical).sum(axis=0))
    triangle: Any = np.linalg.qr(classical / np.where(lengths, lengths, 1), mode="r")
    is_sound = len(triangle) == len(gap) and np.abs(triangle.diagonal()).min() > NO_VARIANCE**2
    if is_sound:
        mixing = np.linalg.inv(triangle) / lengths[:, None]
        _, deviations, axes = np.linalg.svd(covariance.whitened(z, level) @ mixing, False)
        spread = deviations * covariance.deviation[:, None]
        usual = np.maximum(spread[:, 0], fit.classical.deviation)
        is_sound = (spread[:, -1] >= NO_VARIANCE * usual).all()
    if not is_sound:
        warn(
            "the test is undefined: a combination of its terms has no variance, as constraints, "
            "too few clusters or a level with one row cause",
            UndefinedWarning,
        )
        return undefined
    along = axes @ (adjoint(mixing) @ gap).T[..., None]
    return (ratio(np.abs(along[..., 0]), spread) ** 2).mean(axis=1)


def _result(fit: Inference, covariance: Covariance, statistic: Array, hypotheses: int) -> FTest:
    per_target = fit.estimate.moments.schema.shape_by_target
    pvalue = covariance.tail(statistic, hypotheses)
    return FTest(
        per_target(statistic), per_target(pvalue), (hypotheses, freeze(covariance.dof[..., 0]))
    )


def is_weighted(m: Moments) -> bool:
    """Whether any row had a precision other than 1. Only ones have sum n and product 1."""
    if m.count is None:
        return False
    return not math.isclose(m.total_weight, m.count) or m.summary.tally.log_weight != 0


def influence(fit: Inference, x: Columns, y: Columns, weights: Array) -> Influence:
    """That of the fit's own rows. ``weights`` is NaN for a row that is absent."""
    m = fit.estimate.moments
    _check_own(m, weights)
    if not is_weighted(m):
        weights = np.sign(weights)  # any weights are frequencies, and one copy of a row is judged
    fit.covariance("influence")  # which warns of any obstacle
    deviation = fit.classical.deviation * np.sqrt(m.total_weight)
    residuals = np.where(np.isnan(weights)[:, None], np.nan, fit.estimate.residuals(x, y))
    leverage = (fit.leverage(x)[:, 0] * weights / m.total_weight).clip(max=1)
    if fit.obstacle:
        leverage[:] = np.nan
    with np.errstate(all="ignore"):  # a row of leverage 1 has no residual to judge
        room = np.where(leverage < 1 - EXACT, 1 - leverage, np.nan)[:, None]
        internal = residuals * np.sqrt(weights[:, None] / room) / deviation
        # Without the row, the sum of squares falls by its own internal².
        dof, power = fit.classical.dof, abs_square(internal)
        others = 1.0 if np.isinf(dof).all() else ((dof - power) / (dof - 1)).clip(0)
        studentized = internal / np.sqrt(others)
        cook = power * leverage[:, None] / (room * fit.parameters)
    residuals, studentized, cook = map(m.schema.shape_by_target, (residuals, studentized, cook))
    return Influence(residuals, freeze(leverage), studentized, cook)


def _check_own(m: Moments, weights: Array) -> None:
    """Refuse rows that can be neither the fit's own, with its weights, nor some of those."""
    if m.count is None:
        return
    rows = np.count_nonzero(weights > 0)
    total = float(np.nansum(weights))
    if rows > m.count:
        raise ValueError(
            f"there are {rows:,} complete rows, but the fit had {m.count:,}; give only its own, "
            "and so none that it dropped for a missing weight or cluster"
        )
    is_due = math.isclose(total, m.total_weight, rel_tol=_SAME_WEIGHT)
    if not is_due and (rows == m.count or total > m.total_weight):
        raise ValueError(
            f"the weights add up to {format_number(total)}, "
            f"but the fit's to {format_number(m.total_weight)}; "
            "give the weights that it had, or none if it had none"
        )
