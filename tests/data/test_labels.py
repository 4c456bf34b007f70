"""Labels, long integers and formulas mean the same whatever holds them, in every kind of fit."""

import datetime
import io
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from truth import normal

import mmse
from mmse.sklearn import LinearMMSE

LINE = {"x": [1, 2, 3] * 2, "y": [11, 12, 13] * 2, "g": list("aaabbb"), "h": list("uuuuuu")}
HOLDERS = {
    "dict": dict,
    "pandas": lambda data: pd.DataFrame({k: pd.array(v) for k, v in data.items()}),
    "Polars": pl.DataFrame,
    "Arrow": pa.table,
}


def test_a_formula_without_an_intercept_has_none_in_many_fits():
    for fits in mmse.fit("y ~ x - 1", LINE, by="g"), mmse.rolling("y ~ 0 + x", LINE, 3)[2:]:
        assert_allclose(fits.coef, 74 / 14)
        assert not fits.intercept.any()
    assert mmse.rolling("y ~ x - 1", LINE, None).coef[0] == 11


@pytest.mark.parametrize("formula", ["y - x ~ g", "y / x ~ g", "y * x ~ g", "y + 1 ~ x", "-y ~ x"])
def test_arithmetic_on_the_left_needs_its_own_brackets(formula):
    with pytest.raises(ValueError, match=r"write it as I\("):
        mmse.fit(formula, LINE)


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_a_gap_costs_long_integers_no_bits(holder):
    steps = list(range(30))
    data = holder(
        {
            "t": [*(17 * 10**17 + 2 * i for i in steps), None],
            "firm": [*(10**17 + i % 3 for i in steps), None],
            "y": [*steps, 0],
        }
    )
    fit = mmse.fit("y ~ t", data, missing="drop")
    assert (fit.coef.tolist(), fit.dropped) == ([0.5], 1)
    assert_allclose(fit.predict(data, missing="drop"), [*steps, np.nan], atol=1e-9)
    levels = mmse.fit("y ~ C(firm)", data, missing="drop")
    assert_allclose(levels.coef, [1, 2])
    groups = mmse.fit("y ~ t", data, by="firm", missing="drop")
    assert groups.groups.tolist() == [10**17, 10**17 + 1, 10**17 + 2]
    assert_allclose(groups.coef, 0.5)


@pytest.mark.parametrize("term", ["scale({})", "center({})", "log({})", "I(100 * {})", "{}:z"])
def test_a_term_inherits_the_rounding_of_its_input(term):
    rng = np.random.default_rng(0)
    inch = rng.uniform(60, 80, 100).astype(np.float32)
    data = {"inch": inch, "cm": inch * np.float32(2.54), "y": rng.normal(size=100)}
    data["z"] = rng.normal(size=100)
    with pytest.warns(mmse.RankWarning):
        assert mmse.fit(f"y ~ {term.format('cm')} + {term.format('inch')}", data).rank == 1
    powers = "y ~ " + " + ".join(f"I(inch**{k})" for k in range(1, 7))
    assert mmse.fit(powers, data).rank == 6


def test_centred_temperatures_are_one_direction():
    celsius, y = np.random.default_rng(0).normal(20, 0.5, (2, 100))
    with pytest.warns(mmse.RankWarning):
        fit = mmse.fit("y ~ center(c) + center(k)", {"c": celsius, "k": celsius + 273.15, "y": y})
    assert_allclose(fit.coef, np.polyfit(celsius, y, 1)[0] / 2)


def test_known_statistics_constraints_and_ridges_go_by_their_labels():
    phi = pd.DataFrame([[2, 0], [0, 1]], index=list("ab"), columns=list("ab"))
    m = mmse.Moments(phi[::-1], pd.Series({"b": 1, "a": 4}), 20, names="ab")
    assert mmse.solve(m).theta.tolist() == [2, 1]
    assert m.cost(pd.Series({"b": 1, "a": 2})) == 11
    A = pd.DataFrame({"b": [1, 0], "a": [0, 1]}, index=["r1", "r2"])
    assert mmse.solve(m, constraints=(A, pd.Series({"r2": 1, "r1": 10}))).theta.tolist() == [1, 10]
    fits = mmse.fit("y ~ x", LINE, by="g", ridge=pd.Series({"b": 2 / 3, "a": 0}))
    assert_allclose(fits.coef.ravel(), [1, 0.5])
    with pytest.raises(ValueError, match="p is labelled 'a', 'c', not 'a', 'b'"):
        mmse.Moments(phi, pd.Series({"a": 1, "c": 4}))


def test_the_linear_model_goes_by_its_labels():
    H = pd.DataFrame({"a": [1.0, 0], "b": [0, 1.0]})
    with pytest.raises(ValueError, match="different orders"):
        mmse.lmmse(H, pd.Series([20.0, 10], index=[1, 0]), np.inf, 1)
    assert_allclose(mmse.lmmse(H, [4, 4], pd.Series({"b": 3, "a": 1}), 1).mean, [2, 3])
    mmse.lmmse(H, [0, 0], 1, 1).save("post.json")
    for row, x in (pl.DataFrame({"b": [1], "a": [0]}), [5]), (pd.Series({"b": 1, "a": 0}), 5):
        assert_allclose(mmse.load("post.json").update(row, x, 0).mean, [0, 5], atol=1e-15)


def test_scores_and_stacks_refuse_other_orders():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(20, 2)), columns=list("ab"))
    y = pd.DataFrame({"u": X.a, "v": X.b})
    model = LinearMMSE().fit(X, y)
    assert model.score(X, y[["v", "u"]]) == pytest.approx(1)
    with pytest.raises(ValueError, match="different orders"):
        model.score(X, y[::-1])
    stack = xr.DataArray(rng.normal(size=(3, 9, 2)), {"site": list("pqr")}, ["site", "t", "k"])
    with pytest.raises(ValueError, match="different orders"):
        mmse.fit(stack, stack.sum("k")[::-1])


def test_dates_periods_and_intervals_held_by_arrow():
    days = [datetime.date(2020, 1, day) for day in (1, 2, 4)]
    frame = pa.table({"t": days, "y": [1.0, 2, 4]}).to_pandas(types_mapper=pd.ArrowDtype)
    assert_allclose(mmse.fit("y ~ t", frame).coef, 1)
    y = np.arange(12.0) ** 2
    frame = pd.DataFrame({"m": pd.period_range("2020-01", periods=12, freq="M"), "y": y})
    frame["band"] = pd.cut(np.arange(12) % 4, 2)
    ours, theirs = (mmse.fit("y ~ m + band", data) for data in (frame, pa.table(frame)))
    assert_allclose(theirs.coef, ours.coef)


def test_several_names_group_a_dask_frame():
    fits = mmse.fit("y ~ .", dd.from_pandas(pd.DataFrame(LINE), npartitions=2), by=["g", "h"])
    assert fits.groups.tolist() == [("a", "u"), ("b", "u")]
    assert_allclose(fits.coef, 1)


def test_a_robust_error_that_cancels_is_undefined():
    data = {"y": [0.1, 0.2, 0.4, 0.1, 0.3, 0.35], "g": list("aaabbb")}
    fit = mmse.fit("y ~ g", data, cluster="g")
    for figure in "pvalues", "intercept_pvalue", "f_pvalue", "cov":
        with pytest.warns(mmse.UndefinedWarning):
            assert np.isnan(getattr(fit, figure)).all()
    y = np.r_[np.sin(np.arange(50)), 1]
    alone = mmse.fit("y ~ g", {"y": y, "g": ["a"] * 50 + ["z"]}, cov_type="HC2")
    assert_allclose(alone.stderr, y[:50].std(ddof=1) * np.sqrt(1 + 1 / 50))


def test_a_list_of_numbers_is_no_hypothesis_if_it_could_be_a_row():
    X = np.random.default_rng(0).normal(size=(20, 3))
    with pytest.raises(ValueError, match="columns or a row of A"):
        mmse.fit(X[:, :2], X[:, 2]).test([1, -1])


def test_a_group_warns_of_a_row_that_it_cannot_determine():
    data = {"y": [1, 2, 3, 5, 4, 6], "g": list("ababaa"), "h": list("uuuuvv")}
    with pytest.warns(mmse.RankWarning):
        fits = mmse.fit("y ~ g", data, by="h")
    assert_allclose(fits.predict({"g": ["b", "a"], "h": ["u", "v"]}, by="h"), [3.5, 5])
    with pytest.warns(mmse.UndefinedWarning, match="do not determine"):
        fits.predict({"g": ["b"], "h": ["v"]}, by="h")


@pytest.mark.filterwarnings("ignore::mmse.RankWarning")
@pytest.mark.parametrize("unit", [1e-6, 1, 1e4, 1e7])
def test_what_wide_data_determine_does_not_depend_on_units(unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(25, 50)) * np.r_[unit, np.ones(49)]
    fit = mmse.fit(X[:20], y := rng.normal(size=20))
    assert len(fit.dependent) == 50
    assert_allclose(fit.predict(X[:20]), y)
    with pytest.warns(mmse.UndefinedWarning, match="break the dependency"):
        fit.predict(X[20:])


def test_windows_keep_their_own_options_and_shapes():
    rng = np.random.default_rng(0)
    X, high = rng.normal(size=(12, 2)), np.array([0.5, 0.5])
    fits = mmse.rolling(X, X @ [1, 2], 8, bounds=(None, high))
    high[:] = 9
    assert (fits[-1].coef <= 0.5).all()
    assert_allclose(fits[-1].coef, fits.coef[-1])
    early = mmse.rolling(X, rng.normal(size=12), 8)[:5]
    assert (early.conf_int().shape, early.cov.shape) == ((5, 2, 2), (5, 3, 3))


def test_printing_in_threads_leaves_the_warnings_as_they_were():
    X = np.random.default_rng(0).normal(size=(30, 3))
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: str(mmse.fit(X[:, :2], X[:, 2])), range(100)))
    assert warnings.filters == before


def test_the_errors_of_clean_complex_targets_have_their_covariance():
    rng = np.random.default_rng(0)
    X = normal(rng, (3000, 12), complex)
    y = X @ normal(rng, (12, 2), complex) + 1e-7 * normal(rng, (3000, 2), complex)
    fit = mmse.fit(X, y)
    errors = y - fit.predict(X)
    assert_allclose(fit.error_covariance, errors.T @ errors.conj() / 3000, rtol=1e-5)


def test_forward_keeps_one_feature_where_none_helps():
    rng = np.random.default_rng(95)
    found = mmse.selection.forward(rng.normal(size=(120, 10)), rng.normal(size=120))
    assert found.cv_mse.min() > found.baseline
    assert len(found.selected) == 1


STAMPS = pd.DataFrame({"y": np.arange(12.0), "a": 7 * np.arange(12) % 5 * 1.0, "g": list("ab") * 6})
STAMPS["t"] = 17 * 10**17 + 100 * np.arange(12)


def test_many_fits_predict_from_long_integers():
    fits = mmse.fit("y ~ t + a", STAMPS, by="g")
    assert_allclose(fits.predict(STAMPS, by="g"), STAMPS.y, atol=1e-9)
    assert_allclose(fits.predict(STAMPS), [STAMPS.y] * 2, atol=1e-9)


def test_a_formula_subtracts_long_integers_exactly():
    for term in "I(t - 1700000000000000001)", "center(t)":
        assert mmse.fit(f"y ~ {term}", STAMPS).coef == pytest.approx(0.01, rel=1e-14)
    assert mmse.fit("y ~ scale(t)", STAMPS).coef == pytest.approx(STAMPS.y.std())
    lagging = STAMPS.assign(u=STAMPS.t - 10 * np.arange(12))
    assert mmse.fit("I(t - u) ~ y", lagging).coef == pytest.approx(10)
    assert mmse.fit("I(t * t) ~ y", STAMPS).intercept == pytest.approx(1.7e18**2)


def test_the_options_of_groups_go_by_their_labels():
    X = pd.DataFrame({"a": [1.0, 2, 3, 4, 5, 7], "b": [1.0, 0, 4, 2, 9, 3]})
    y, by = X.a + 10 * X.b, list("pppqqq")
    high = pd.DataFrame({"b": [99, 99], "a": [99, 0]}, index=["q", "p"])
    assert_allclose(mmse.fit(X, y, by=by, bounds=(None, high)).coef[:, 0], [0, 1])
    b = pd.DataFrame({"c": [5, 7]}, index=["q", "p"])
    assert mmse.fit(X, y, by=by, constraints=([[1, 0]], b)).coef[:, 0].tolist() == [7, 5]
    with pytest.raises(ValueError, match="ridge is labelled '2', '7', not '1', '2'"):
        mmse.fit(X, y, by=[1, 1, 1, 2, 2, 2], ridge=pd.Series({2: 100, 7: 0}))


def test_known_statistics_keep_their_labels():
    phi = pd.DataFrame(np.eye(2), index=["r1", "r2"], columns=list("ab"))
    assert mmse.solve(mmse.Moments(phi, [1, 10], 200)).predict({"b": 2, "a": 1}) == 21
    assert mmse.Moments(np.eye(2), pd.Series({"b": 2, "a": 1}), 9, names="ab").p.tolist() == [1, 2]
    p = pd.DataFrame({"u": [1, 0], "v": [0, 2]})
    assert mmse.Moments(np.eye(2), p, pd.Series({"v": 5, "u": 3})).sigma2.tolist() == [3, 5]
    m = mmse.Moments.from_linear_model(phi, pd.Series({"b": 1, "a": 9}), 1)
    assert_allclose(mmse.solve(m).predict([1, 1]), [0.9, 0.5])


def test_predictions_count_the_comments_among_their_rows():
    Path("new.csv").write_text("n,x,c\n#1,1,k\n#2,2\n#3,3,k\n")
    with pytest.warns(UserWarning, match="1 line.s. among the rows are # comments"):
        mmse.tables.write_predictions(mmse.fit("y ~ x", LINE), "new.csv", io.StringIO())
