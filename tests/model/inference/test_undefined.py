"""A robust error that no residual can show is NaN, in every figure alike."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import mmse

KINDS = [{"cov_type": "HC0"}, {"cov_type": "HC1"}, {"cov_type": "HAC"}, {"cluster": "firm"}]
quiet = pytest.mark.filterwarnings("ignore::mmse.UndefinedWarning")


def make_noise(seed, levels):
    rng, rows = np.random.default_rng(seed), len(levels)
    numbers = {"x": rng.normal(size=rows), "y": rng.normal(size=rows)}
    return pd.DataFrame(numbers | {"g": levels, "firm": rng.integers(0, 30, rows)})


def find_undefined(fit):
    """Return the names that have no error, once all the figures are seen to agree on them."""
    table = fit.table()
    is_undefined = table.stderr.isna()
    assert_array_equal(table.drop(columns="coef").isna(), np.tile(is_undefined, (5, 1)).T)
    assert_array_equal(np.isnan([*fit.stderr, fit.intercept_stderr]), is_undefined)
    assert_array_equal(np.isnan(fit.cov.diagonal()), is_undefined)
    for name in table.index:
        assert np.isnan(fit.contrast(name).pvalue) == is_undefined[name]
        assert np.isnan(fit.test(f"{name} = 0").pvalue) == is_undefined[name]
    assert ("A dash marks" in str(fit)) == is_undefined.any()
    return list(table.index[is_undefined])


@quiet
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_two_levels_of_one_row(kind, seed):
    fit = mmse.fit("y ~ g", make_noise(seed, ["a", "b"] + ["c", "d"] * 500), **kind)
    assert find_undefined(fit) == ["g[b]", "g[c]", "g[d]", "(intercept)"]
    assert fit.contrast("g[c] - g[d]").stderr > 0


@quiet
@pytest.mark.parametrize("kind", KINDS)
def test_only_what_rests_on_a_level_of_one_row_is_lost(kind):
    data = make_noise(0, ["a"] * 1000 + ["z"])
    fit = mmse.fit("y ~ x + g", data, **kind)
    fit.save("fit.json")
    assert find_undefined(fit) == find_undefined(mmse.load("fit.json")) == ["g[z]"]
    assert np.isnan([fit.f_statistic, fit.anova().F["g"]]).all()
    assert_array_equal(np.isnan(fit.predict_interval(data[-2:], mean=True)[:, 0]), [False, True])
    assert_allclose(fit.stderr[0], mmse.fit("y ~ x", data[:-1], **kind).stderr[0], rtol=1e-3)
    as_numbers = np.c_[1e9 * data.x, data.g == "z"]
    kind = {"cluster": data.firm} if "cluster" in kind else kind
    assert_array_equal(np.isnan(mmse.fit(as_numbers, data.y, **kind).stderr), [False, True])


@pytest.mark.parametrize("kind", ["HC2", "HC3"])
def test_the_corrected_kinds_give_such_a_row_the_common_variance(kind):
    data = make_noise(0, ["a"] * 1000 + ["z"])
    usual = mmse.fit("y ~ g", data).stderr
    assert_allclose(mmse.fit("y ~ g", data, cov_type=kind).stderr, usual, rtol=1e-3)


@quiet
@pytest.mark.parametrize("formula", ["y ~ g", "y ~ x + g"])
def test_a_category_that_is_also_the_cluster(formula):
    data = make_noise(1, list("abc") * 10)
    fit = mmse.fit(formula, data, cluster="g")
    assert find_undefined(fit) == ["g[b]", "g[c]", "(intercept)"]
    assert np.isnan(fit.predict_interval(data[:3], mean=True)).all()


@quiet
def test_too_few_clusters_lose_only_the_joint_test_and_the_clusters_own_effects():
    data = make_noise(2, list("abcd") * 24).assign(t=np.arange(96) // 8)
    groups = {"groups": pd.factorize(data.g)[0]}
    for formula, lost in [("x + C(t)", []), ("x + C(t) + g", ["g[b]", "g[c]", "g[d]"])]:
        fit = mmse.fit(f"y ~ {formula}", data, cluster="g")
        peer = smf.ols(f"y ~ {formula}", data).fit(cov_type="cluster", cov_kwds=groups)
        assert find_undefined(fit) == lost + ["(intercept)"] * bool(lost)
        assert_allclose(fit.table().stderr[["x", "C(t)[5]"]], peer.bse[["x", "C(t)[T.5]"]])
        assert np.isnan(fit.f_statistic)


@quiet
@pytest.mark.parametrize("kind", [{"cov_type": "HC0"}, {"cluster": "firm"}])
def test_levels_that_happen_to_be_constant(kind):
    data = make_noise(3, list("abc") * 40)
    data["y"] = data.y.where(data.g == "c", data.g.map({"a": 0.1, "b": 0.7}))
    # The rows of a and b show no error at all, but those of c do.
    assert find_undefined(mmse.fit("y ~ g", data, **kind)) == ["g[b]", "(intercept)"]


@quiet
@pytest.mark.parametrize("kind", KINDS)
def test_a_level_of_one_row_beside_absorbed_effects(kind):
    data = make_noise(4, ["a"] * 299 + ["z"]).assign(t=np.arange(300) % 7)
    assert np.isnan(mmse.fit("y ~ x + g | firm + t", data, **kind).stderr).tolist() == [False, True]


def test_the_warning_says_why():
    data = make_noise(0, ["a"] * 50 + ["z"])
    fit = mmse.fit("y ~ g", data, cov_type="HC1")
    for figure in fit.table, fit.anova, lambda: fit.predict_interval(data), lambda: fit.pvalues:
        with pytest.warns(mmse.UndefinedWarning, match="level that has one row"):
            figure()
