"""Absorbed effects give what their dummies give, in exact rationals and in a fit of the dummies."""

from contextlib import nullcontext
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from truth import exact_fit

import mmse
from mmse.cli import main

ABSORBED, DUMMIES = "y ~ x + z | firm + year", "y ~ x + z + C(firm) + C(year)"


def make_panel(seed=0, firms=12, years=5):
    """Return an unbalanced panel, in which the features go with the effects."""
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(firms * years), years)
    x = rng.normal(size=len(firm)) + firm / 3 - year
    z = rng.normal(size=len(firm)) + 1e4
    y = 2 * x - z + rng.normal(size=firms)[firm] * 5 + year**2 + rng.normal(size=len(firm))
    panel = pd.DataFrame({"firm": firm, "year": 2000 + year, "x": x, "z": z, "y": y})
    panel = panel.assign(
        w=rng.integers(1, 5, len(firm)), region=firm // 3, g=rng.choice(list("pqr"), len(firm))
    )
    return panel[(year < 2) | (rng.random(len(firm)) < 0.8)].reset_index(drop=True)


def assert_same_slopes(absorbed, dummies, figures=("coef", "stderr")):
    for name in figures:
        expected = getattr(dummies, name)[: len(absorbed.names)]
        assert_allclose(getattr(absorbed, name), expected, rtol=1e-9, err_msg=name)
    for name in "dof", "mse", "r2", "count", "dropped":
        assert_allclose(getattr(absorbed, name), getattr(dummies, name), rtol=1e-9, err_msg=name)


def test_theta_and_the_cost_are_those_of_exact_arithmetic():
    d = make_panel(firms=6, years=4)
    design = np.c_[
        d.x, d.z, pd.get_dummies(d[["firm", "year"]].astype(str), drop_first=True, dtype=float)
    ]
    theta, _, cost, _ = exact_fit(design, d.y, d.w)
    fit = mmse.fit(ABSORBED, d, "w")
    assert_allclose(fit.coef, theta[:2], rtol=1e-13)
    assert_allclose(fit.mse, cost, rtol=1e-13)
    without_features = exact_fit(design[:, 2:], d.y, d.w)[2]
    assert_allclose(fit.within_r2, 1 - cost / without_features, rtol=1e-13)
    assert_allclose(mmse.fit("y ~ 1 | firm + year", d, "w").mse, without_features, rtol=1e-13)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 999),
    effects=st.sampled_from([["firm"], ["year", "firm"], ["firm", "year", "g"]]),
    cov_type=st.sampled_from([None, "HC0", "HC1", "HC2", "HC3", "HAC"]),
    weight_type=st.sampled_from([None, "precision", "absolute", "frequency"]),
    has_gaps=st.booleans(),
    is_complex=st.booleans(),
)
def test_the_fit_is_that_of_the_dummies(seed, effects, cov_type, weight_type, has_gaps, is_complex):
    d = make_panel(seed, years=6)
    options = {"cov_type": cov_type, "missing": "drop"}
    if weight_type and (weight_type, cov_type) != ("frequency", "HAC"):
        options |= {"weights": "w", "weight_type": weight_type}
    if has_gaps:
        d = d.assign(x=d.x.mask(d.index == 3), firm=d.firm.mask(d.index == 9))
    if is_complex:
        d = d.assign(z=d.z + 1j * np.sin(d.index))
    absorbed = mmse.fit(f"y ~ x + z | {' + '.join(effects)}", d, **options)
    dummies = mmse.fit("y ~ x + z + " + " + ".join(f"C({e})" for e in effects), d, **options)
    assert_same_slopes(absorbed, dummies)
    assert_allclose([absorbed.aic, absorbed.adjusted_r2], [dummies.aic, dummies.adjusted_r2])
    assert_allclose(absorbed.f_statistic, dummies.test(["x", "z"]).statistic)
    assert_allclose(absorbed.predict(d, missing="drop"), dummies.predict(d, missing="drop"))
    assert_allclose(absorbed.residuals(d), dummies.residuals(d), atol=1e-9)


def test_intervals_and_influence_are_those_of_the_dummies():
    d = make_panel()
    absorbed, dummies = mmse.fit(ABSORBED, d, "w"), mmse.fit(DUMMIES, d, "w")
    new = {"x": [0, 1], "z": 1e4, "firm": 3, "year": [2000, 2004]}
    for mean in False, True:
        expected = dummies.predict_interval(new, mean=mean)
        assert_allclose(absorbed.predict_interval(new, mean=mean), expected)
    ours, theirs = (fit.influence(d, weights="w") for fit in (absorbed, dummies))
    assert_allclose(ours.leverage, theirs.leverage)
    assert_allclose(ours.cooks_distance, theirs.cooks_distance)
    assert_allclose(absorbed.predict(d.iloc[4]), dummies.predict(d.iloc[4]))


@pytest.mark.filterwarnings("ignore::mmse.UndefinedWarning")  # of the dummies' own errors
@pytest.mark.parametrize(
    ("cluster", "counted"),
    [("firm", 5), ("region", 5), ("year", 12), ("g", 16), (["firm", "year"], 1)],
)
def test_effects_that_are_nested_in_the_clusters_are_not_counted(cluster, counted):
    d = make_panel()
    absorbed, dummies = (mmse.fit(f, d, cluster=cluster) for f in (ABSORBED, DUMMIES))
    assert np.isfinite(absorbed.stderr).all()
    factor = dummies.dof / (len(d) - 2 - counted)
    assert_allclose(absorbed.stderr, dummies.stderr[:2] * np.sqrt(factor))


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_the_treatment_of_one_firm_has_no_error_clustered_by_firm(unit):
    d = make_panel()
    for firms, is_undefined in ([4], True), ([4, 7], False):
        d["treated"] = (d.firm.isin(firms) & (d.year > 2000)) * unit
        fit = mmse.fit("y ~ x + treated + z | firm + year", d, cluster="firm")
        with pytest.warns(mmse.UndefinedWarning) if is_undefined else nullcontext():
            assert np.isnan(fit.stderr).tolist() == [False, is_undefined, False]


@pytest.mark.filterwarnings("ignore::mmse.RankWarning", "ignore:stderr is undefined")
def test_unconnected_and_redundant_effects_take_only_their_rank():
    d = make_panel()
    d["year"] += 10 * (d.firm >= 6)
    fit = mmse.fit("y ~ x + z | firm + year + region", d)
    assert fit.dof == len(d) - 2 - (12 + 10 - 2)
    assert_same_slopes(fit, mmse.fit(DUMMIES, d))
    across = d[:2].assign(year=[2000, 2010])
    with pytest.warns(mmse.UndefinedWarning, match="no fitted rows connect"):
        assert np.isnan(fit.predict(across)).tolist() == [False, True]


@pytest.mark.parametrize("dtype", [float, "float32"])
@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_a_feature_that_the_effects_explain_is_named(unit, dtype):
    d = make_panel()
    d["age"] = ((d.year - 1990 + np.sqrt(d.firm)) * unit).astype(dtype)
    with pytest.warns(mmse.RankWarning, match="'age' is explained by the absorbed effects"):
        fit = mmse.fit("y ~ x + z + age | firm + year", d)
    assert fit.dependent == ("age",)
    assert_allclose(fit.coef, [*mmse.fit(ABSORBED, d).coef, 0], rtol=1e-9)
    assert_allclose(fit.predict(d), mmse.fit(ABSORBED, d).predict(d))


def test_categories_targets_and_restrictions_go_with_effects():
    d = make_panel()
    fit = mmse.fit("y + z ~ x + g | firm", d, constraints=["x = 1"])
    dummies = mmse.fit("y + z ~ x + g + C(firm)", d, constraints=["x = 1"])
    assert fit.names == ("x", "g[q]", "g[r]")
    assert_same_slopes(fit, dummies)
    smaller = mmse.solve(fit.moments.select(["g"]).target("z"))
    assert_allclose(smaller.predict(d), mmse.fit("z ~ g + C(firm)", d).predict(d))


@pytest.mark.parametrize("cluster", [None, "firm", ["region", "year"]])
def test_files_dask_and_a_saved_copy_give_the_same_fit(cluster):
    d = make_panel().sample(frac=1, random_state=0, ignore_index=True)
    d["firm"] = "firm " + d.firm.astype(str)
    formula, options = "y ~ x + g | firm + year", {"weights": "w", "cluster": cluster}
    fit = mmse.fit(formula, d, **options)
    fit.save("fit.json")
    d[:20].to_csv("a.csv", index=False)
    d[20:].to_csv("b.csv", index=False)
    with dask.config.set(scheduler="synchronous"):
        spread = mmse.fit(formula, dd.from_pandas(d, npartitions=4), **options)
    read = mmse.tables.fit(["a.csv", "b.csv"], formula=formula, **options)
    for other in spread, read, mmse.load("fit.json"):
        assert_same_slopes(other, fit)
        assert_allclose(other.predict(d), fit.predict(d))
        assert_allclose(other.within_r2, fit.within_r2)


def test_the_command_fits_reports_and_predicts(capsys):
    d = make_panel().assign(firm=lambda d: "f" + d.firm.astype(str))
    d.to_csv("t.csv", index=False)
    checks = ["--influence", "--test", "t.csv", "--save", "fit.json"]
    assert main(["fit", "t.csv", "--formula", ABSORBED, *checks]) == 0
    report = capsys.readouterr().out
    assert "'firm' (12 levels), 'year' (5 levels)" in report and "within R²" in report
    assert main(["predict", "fit.json", "t.csv", "-o", "out.csv"]) == 0
    assert_allclose(pd.read_csv("out.csv").iloc[:, 0], mmse.fit(DUMMIES, d).predict(d))
    Path("new.csv").write_text("firm,year,x,z\nf1,2000,0,0\nf99,2000,0,0\n")
    assert main(["predict", "fit.json", "new.csv"]) == 1
    assert "line 3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: mmse.fit(ABSORBED, d, by="region"), "for a single fit"),
        (lambda d: mmse.fit(ABSORBED, d, intercept=False), "include a constant"),
        (lambda d: mmse.rolling(ABSORBED, d, 20), "use mmse.fit"),
        (lambda d: mmse.Moments.from_samples(ABSORBED, d), "use mmse.fit"),
        (lambda d: sum([mmse.fit(ABSORBED, d).moments] * 2), "do not add"),
        (lambda d: mmse.fit(ABSORBED, d).predict(d.assign(firm=99)), "has not seen"),
        (lambda d: mmse.fit(ABSORBED, d).predict(d.assign(firm=None)), "missing value"),
        (lambda d: mmse.fit(ABSORBED, d, cluster="firm").predict_interval(d), "no interval"),
    ],
)
def test_what_effects_cannot_do_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(make_panel())


def test_too_many_levels_beside_the_largest_effect_are_refused():
    i = np.arange(20_000)
    with pytest.raises(ValueError, match="6,000 levels together, and the limit is 5,000"):
        mmse.fit("y ~ x | a + b", {"y": np.sin(i), "x": np.cos(i), "a": i // 2, "b": i % 6000})


@pytest.mark.filterwarnings("ignore::mmse.RankWarning")
def test_an_explained_feature_costs_a_constrained_fit_no_intervals():
    d = make_panel().assign(size=lambda d: np.sqrt(d.firm))
    fit = mmse.fit("y ~ x + z + size | firm + year", d, constraints="x = 2")
    expected = mmse.fit(ABSORBED, d, constraints="x = 2").predict_interval(d)
    assert_allclose(fit.predict_interval(d), expected)


def test_questions_about_an_effect_or_the_intercept_say_why_they_have_no_answer():
    d = make_panel()
    fit = mmse.fit(ABSORBED, d)
    with pytest.raises(ValueError, match=r"absorbed effect.*C\(firm\)"):
        fit.test("firm")
    with pytest.raises(ValueError, match="has no intercept"):
        fit.contrast("intercept + x")
    with pytest.raises(ValueError, match=r"index level.*reset_index"):
        mmse.fit(DUMMIES, d.set_index(["firm", "year"]))
