"""Contrasts, residuals, intervals for new rows, and the fit of a mean alone."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import mmse


def make_table(rows=60):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: rng.normal(size=rows) for name in "aby"})
    return data.assign(g=list("pqr") * (rows // 3), w=rng.uniform(1e5, 9e5, rows))


DATA = make_table()


@pytest.mark.parametrize("kind", [None, "HC3"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("a - 2 b", "a - 2*b"),
        ({"a": 1, "b": -2}, "a - 2*b"),
        ("g[r] - (g[p] + g[q]) / 2", "g[T.r] - 0.5*g[T.q]"),
        ({"g[q]": 1, "g[p]": -1, "intercept": 0}, "g[T.q]"),
        ("intercept + 3 a", "Intercept + 3*a"),
        ([1, 1, 0, 0], "a + b"),
    ],
)
def test_contrasts_against_statsmodels(ours, theirs, kind):
    found = mmse.fit("y ~ a + b + g", DATA, cov_type=kind).contrast(ours)
    peer = smf.ols("y ~ a + b + g", DATA).fit(cov_type=kind or "nonrobust", use_t=True)
    wanted = peer.t_test(theirs)
    assert_allclose(
        [found.estimate, found.stderr, found.pvalue, *found.conf_int(0.9)],
        [wanted.effect.item(), wanted.sd.item(), wanted.pvalue, *wanted.conf_int(0.1)[0]],
    )


def test_a_complex_contrast_of_several_targets():
    x, y = DATA[["a", "b"]].to_numpy() * [1, 1j] + 1j, DATA[["y", "w"]].to_numpy() * (1 + 2j)
    fit, row = mmse.fit(x, y, cov_type="HC1"), np.array([1, 2j, 3])
    found = fit.contrast(row)
    assert_allclose(found.estimate, row @ np.vstack([fit.coef, fit.intercept]))
    assert_allclose(found.stderr**2, (row @ fit.cov @ row.conj()).real)
    assert_allclose(fit.contrast("x1").conf_int(), fit.conf_int()[1])


def test_contrasts_that_are_fixed_or_undetermined():
    fixed = mmse.fit("y ~ a + b", DATA, constraints=["a + b = 1"]).contrast("a + b")
    assert_allclose([fixed.estimate, fixed.stderr, fixed.pvalue], [1, 0, np.nan])
    with pytest.warns(mmse.RankWarning):
        fit = mmse.fit("y ~ a + c", DATA.assign(c=2 * DATA.a))
    assert_allclose(fit.contrast("a + 2 c").stderr, mmse.fit("y ~ a", DATA).stderr[0])
    with pytest.warns(mmse.UndefinedWarning, match="undetermined"):
        assert np.isnan(fit.contrast("a - c").estimate)


def test_residuals_keep_their_rows():
    gappy = DATA.assign(a=DATA.a.mask(DATA.index == 3))
    fit = mmse.fit("exp(y) ~ a + g", gappy, missing="drop")
    assert_allclose(fit.residuals(gappy), np.exp(gappy.y) - fit.predict(gappy, missing="drop"))
    assert (fit.count, np.isnan(fit.residuals(gappy)).sum()) == (59, 1)
    whole = mmse.fit(DATA[["a", "b"]], DATA.y)
    assert_allclose(whole.residuals(DATA[["a", "b"]], DATA.y), whole.residuals(DATA))
    assert np.isnan(whole.residuals(gappy, missing="drop")[3])
    with pytest.raises(ValueError, match=r"missing value.*row 3"):
        whole.residuals(gappy)


def test_a_new_row_has_its_own_weight_or_else_the_mean():
    mmse.fit("y ~ a", DATA, "w").save("fit.json")
    fit, new = mmse.load("fit.json"), DATA[:3]
    peer = smf.wls("y ~ a", DATA, weights=DATA.w).fit()

    def compute_ends(weights):
        return peer.get_prediction(new, weights=np.broadcast_to(weights, 3)).conf_int(obs=True)

    for rows in new, pl.from_pandas(new[["w", "a"]]), new.set_index("w"):
        assert_allclose(fit.predict_interval(rows), compute_ends(new.w))
    for row in new.iloc[0], new.iloc[0].to_dict():
        assert_allclose(fit.predict_interval(row), compute_ends(new.w)[0])
    for rows in new[["a"]], new.assign(w=[0, np.nan, DATA.w.mean()]):
        assert_allclose(fit.predict_interval(rows), compute_ends(DATA.w.mean()))
    assert_allclose(fit.predict_interval(new, weights=1), compute_ends(1))
    with pytest.raises(ValueError, match="must be positive"):
        fit.predict_interval(new.assign(w=-1))


def test_only_the_frames_own_column_is_looked_up_in_new_rows():
    by_name = mmse.fit("y ~ a", DATA, "w").predict_interval(DATA)
    assert_allclose(mmse.fit("y ~ a", DATA, DATA.w).predict_interval(DATA), by_name)
    inverse = mmse.fit("y ~ a", DATA, 1 / DATA.w)  # a series that is still named w
    assert_allclose(inverse.predict_interval(DATA), inverse.predict_interval(DATA[["a"]]))
    counted = mmse.fit("y ~ a", DATA.round({"w": 0}), "w", weight_type="frequency")
    assert_allclose(counted.predict_interval(DATA), counted.predict_interval(DATA, weights=1))


@pytest.mark.parametrize("kind", [{}, {"cov_type": "HC1"}, {"cluster": np.arange(60)}])
def test_a_mean_alone(kind):
    mmse.fit("y ~ 1", DATA, **kind).save("mean.json")
    fit, wanted = mmse.load("mean.json"), stats.ttest_1samp(DATA.y, 0.3)
    assert_allclose([fit.intercept, fit.mse, fit.r2], [DATA.y.mean(), DATA.y.var(ddof=0), 0])
    assert_allclose(fit.test("intercept = 0.3").pvalue, wanted.pvalue)
    assert_allclose(fit.predict_interval(DATA[:1], mean=True)[0], wanted.confidence_interval())
    assert_allclose(fit.residuals(DATA), DATA.y - DATA.y.mean())
    assert "y ~ 1" in str(fit)
    assert "no features" in fit.explain()


def test_the_means_of_groups_and_windows():
    mmse.fit("y ~ 1", DATA, by="g").save("means.json")
    assert_allclose(mmse.load("means.json").intercept_stderr, DATA.groupby("g").y.sem())
    assert_allclose(mmse.rolling("y ~ 1", DATA, 5).intercept, DATA.y.rolling(5).mean())
    with pytest.raises(ValueError, match="neither a feature nor an intercept"):
        mmse.fit("y ~ 1", DATA, intercept=False)


@pytest.mark.parametrize(("name", "ours"), [("params", "coef"), ("summary", r"print\(fit\)")])
def test_a_name_from_statsmodels_gives_ours(name, ours):
    with pytest.raises(AttributeError, match=f"{name}.*use {ours}"):
        getattr(mmse.fit("y ~ a", DATA), name)


def test_influence_takes_the_weights_from_their_column():
    x, w = np.array([0.0, 1, 2, 4]), np.array([1.0, 2, 3, 1])
    frame = {"x": x, "w": w, "y": [1, 0, 4, 3]}
    found = mmse.fit("y ~ x - 1", frame, weights="w").influence(frame)
    assert_allclose(found.leverage, w * x**2 / (w * x**2).sum())


def test_a_question_in_the_wrong_place_is_sent_to_the_right_one():
    x, y = np.arange(6.0), [1, 0, 4, 3, 7, 5]
    with pytest.raises(TypeError, match="one sum at a time"):
        mmse.fit(x, y).contrast(["x0", "intercept"])
    for name in "anova", "resid":
        with pytest.raises(AttributeError, match="one member"):
            getattr(mmse.fit(x, y, by=x % 2), name)
