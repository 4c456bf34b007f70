"""Every pair of abilities gives what dense NumPy gives, or a refusal that is listed here."""

import re
from itertools import combinations

import dask
import numpy as np
import pytest
from composition import Case
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import mmse

pytestmark = pytest.mark.filterwarnings(
    "ignore::mmse.RankWarning", "ignore::mmse.UndefinedWarning", "ignore:dropped"
)

ROBUST = "HC0", "HC1", "HC2", "HC3", "HAC", "cluster"
# Each ability sets one field of a case. Two that set the same field are alternatives.
ABILITIES = {
    **{kind: ("weight_type", kind) for kind in ("precision", "frequency", "absolute")},
    "origin": ("intercept", False),
    "ridge": ("ridge", 0.3),
    "targets": ("targets", 2),
    "101 targets": ("targets", 101),
    "complex": ("kind", complex),
    "category": ("has_category", True),
    "date": ("has_date", True),
    "formula": ("has_formula", True),
    "gaps": ("has_gaps", True),
    "wide": ("is_wide", True),
    **{kind: ("members", kind) for kind in ("by", "stack", "rolling")},
    **{kind: ("holder", kind) for kind in ("sparse", "dask", "file")},
    **{kind: ("cov_type", kind) for kind in ROBUST},
    "constraints": ("is_constrained", True),
    "bounds": ("is_bounded", True),
    **{kind: ("route", kind) for kind in ("merge", "forward", "ridge_cv")},
    **{kind: ("copy", kind) for kind in ("save", "pickle")},
}
SEARCHES = "forward", "ridge_cv"
# No call can ask for these.
UNSPEAKABLE = [
    (["sparse"], ["category", "date", "formula"]),
    (["stack"], ["formula", "file"]),
    (["rolling"], ["file", "merge", *SEARCHES]),
    (["file"], SEARCHES),
]
REFUSED = [
    (["frequency"], ["HAC"], "needs rows in order of time"),
    (["complex"], ["file"], "is not a number"),
    (["complex"], ["bounds"], "bounds need a real problem"),
    (["stack"], ["sparse"], "a stack takes no sparse X"),
    (["stack"], ["dask"], "Dask takes no stack axes"),
    (["stack"], SEARCHES, "give it one row for each sample"),
    (["dask"], ["rolling", *SEARCHES], "which this call would load whole"),
    (ROBUST, ["ridge"], "a ridge biases the estimate"),
    (ROBUST, ["bounds"], "a bound holds a weight"),
    (ROBUST, ["wide"], "no degrees of freedom are left"),
    (ROBUST, ["merge"], "unexpected keyword"),
    (SEARCHES, ["ridge", "by", "constraints", "bounds", *ROBUST], "unexpected keyword"),
]


def listed(table, names):
    return [row for row in table if all(set(side) & set(names) for side in row[:2])]


def mixes(size):
    for names in combinations(ABILITIES, size):
        if len(dict(map(ABILITIES.get, names))) == size and not listed(UNSPEAKABLE, names):
            yield names


def close(found, truth):
    assert_allclose(np.reshape(found, np.shape(truth)), truth, rtol=1e-7, atol=1e-9)


def first_target(case, values, axis):
    is_flat = case.targets == 1 and case.members != "stack"
    return values if is_flat else np.take(values, 0, axis)


def chosen_columns(case):
    """Those of the best fit, one at a time."""
    chosen = []
    while len(chosen) < 2:
        rest = [j for j in range(case.design.shape[1]) if j not in chosen]
        chosen.append(min(rest, key=lambda j: np.log(case.truth([*chosen, j]).mse).sum()))
    return chosen


def check_search(case):
    curve = np.zeros(2)
    for fold in range(3):
        weights = case.weights * case.is_present
        share = weights * (case.folds == fold) / weights.sum()
        for k, ridge in enumerate(case.search.ridges):
            truth = case.truth(among=case.folds != fold, ridge=ridge)
            errors = np.nan_to_num(case.y - truth.design @ truth.coef)
            curve[k] += share @ np.mean(abs(errors) ** 2, axis=1)
    close(case.search.cv_mse, curve)


def check_errors(case, fit, truth):
    stderr = np.sqrt(truth.cov.diagonal().real)
    close(first_target(case, fit.cov, 0), truth.cov)
    close(first_target(case, fit.stderr, 1), stderr[: truth.features])
    close(fit.table().stderr.iloc[: len(stderr)].to_numpy(), stderr)
    close(np.ravel(fit.test([1]).statistic)[0], abs(truth.coef[1, 0] / stderr[1]) ** 2)
    assert fit.dof == truth.dof and fit.cov_type == (case.cov_type or "classical")


def check_rows(case, fit, truth, X):
    """``X`` has the fit's own rows."""
    estimates = truth.D @ truth.coef
    close(fit.predict(X), estimates)
    ends = first_target(case, fit.predict_interval(X, 0.9, weights=1), 1)
    weights = truth.w if case.weight_type else None
    y = case.target(truth.rows) if case.members != "stack" else truth.y
    influence = fit.influence(X, y, weights)
    close(influence.residuals, truth.errors)
    if case.is_wide and case.weight_type in ("frequency", "absolute"):
        # Each row is fitted exactly. Repeated rows show no noise, and known weights give it.
        variance = 1 / truth.w + 1 if case.weight_type == "absolute" else 0 * truth.w
        close(ends, estimates + np.outer(stats.norm.isf(0.05) * np.sqrt(variance), [-1, 1]))
        return
    if not truth.has_errors:
        assert np.isnan(ends).all()
        return
    close(influence.leverage, truth.leverage)
    variance = np.vecdot(truth.D, truth.D @ truth.cov).real + truth.variance
    parts = 2 if case.kind is complex else 1
    half = stats.t.isf(0.05, parts * truth.dof_of_tests) * np.sqrt(variance / parts)
    close(ends.real, estimates[:, :1].real + np.outer(half, [-1, 1]))


def check_members(case, fits, truth):
    X, estimates = case.features(), truth.design @ truth.coef
    estimates[case.X.isna().any(axis=1)] = np.nan
    close(fits.predict(X, missing="drop")[-1], estimates)
    ends = fits[-1].predict_interval(X, missing="drop")
    close(fits.predict_interval(X, missing="drop")[-1], ends)
    assert_array_equal(fits.moments.rank, fits.rank)


def check_reports(case, fit, fits, truth):
    """Each report shows the first coefficient, under its name."""
    name, coef = fit.names[0], truth.coef[0, 0]
    close(fit.table().coef.iloc[0], coef)
    line = next(line for line in str(fit).splitlines() if line.startswith(f"{name} "))
    assert complex(shown := line.split()[1]) == pytest.approx(coef, rel=1e-5, abs=1e-9)
    assert f">{shown}<" in fit._repr_html_()
    if len(fit.names) <= 12 and len(fit.moments.targets) == 1:
        assert name in fit.explain() and "Φ" in fit.explain()
    if case.members:
        close(fits.table().iloc[-1, 0], coef)
        assert name in str(fits)


def check(case, fits):
    columns = chosen_columns(case) if case.route == "forward" else slice(None)
    truth, fit = case.truth(columns), fits[-1] if case.members else fits
    for found in fit, fits:
        last = (lambda values: values) if found is fit else (lambda values: values[-1])
        close(last(found.coef), truth.coef[: truth.features])
        close(last(found.mse), truth.mse)
        close(last(found.intercept), truth.coef[-1] * case.intercept)
    check_reports(case, fit, fits, truth)
    assert fits.dropped == 2 * case.has_gaps * (2 if case.members == "stack" else 1)
    if case.is_named:
        assert fit.names == tuple(case.design.columns[columns])
    if truth.has_errors:
        check_errors(case, fit, truth)
        close(fits.stderr[-1] if case.members else fit.stderr, fit.stderr)
    else:
        assert np.isnan(fit.stderr).all()
    if case.route == "ridge_cv":
        check_search(case)
    X = case.features(truth.rows)
    check_rows(case, fit, truth, X if case.is_named else X[:, columns])
    if case.members:
        check_members(case, fits, truth)
    return fit


@pytest.mark.parametrize("names", [*mixes(1), *mixes(2)], ids=" + ".join)
def test_abilities_compose(names):
    case = Case(**dict(map(ABILITIES.get, names)))
    with dask.config.set(scheduler="synchronous"):
        if refusals := listed(REFUSED, names):
            with pytest.raises((ValueError, TypeError), match=re.escape(refusals[0][2])) as error:
                case.fitted()
            assert "\n" not in str(error.value)
        else:
            check(case, case.fitted())


def test_a_member_without_degrees_of_freedom_stops_no_other():
    X, y = (case := Case()).features(), case.target()
    stderr = mmse.rolling(X, y, None, cov_type="HC1").stderr
    assert np.isnan(stderr[:4]).all()
    close(stderr[-1], Case(cov_type="HC1").truth().cov.diagonal()[:3] ** 0.5)


@pytest.mark.parametrize("name", ["origin", "category", "formula", "wide", "sparse", "bounds"])
def test_figures_take_any_fit(name):
    case = Case(**dict([ABILITIES[name]]))
    fit, truth = case.fitted(), case.truth()
    dots = mmse.plot.residuals(fit, case.features(), case.target()).lines[0]
    close(dots.get_xydata(), np.c_[truth.D @ truth.coef, truth.errors])
    close(mmse.geometry.shares(fit).sum(), 1 - mmse.solve(fit.moments).mse / fit.moments.sigma2)
    assert mmse.plot.contours(fit, eigen=(0, 1)).get_xlabel() == "θ along eigenvector 0"
