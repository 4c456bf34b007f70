"""Tests of whole terms, against statsmodels and against fits of the smaller models."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats.anova import anova_lm

import mmse
from mmse.cli import main


def make_table(rows=120):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(2, 1, rows), "w": rng.uniform(1, 3, rows)})
    data["a"] = rng.choice(list("pqr"), rows, p=[0.5, 0.3, 0.2])
    data["b"] = rng.choice(list("uvw"), rows)
    return data.assign(y=data.x + (data.a == "q") + rng.normal(size=rows) * data.w)


DATA = make_table()


@pytest.mark.parametrize("kind", [None, "HC1", "HC3"])
@pytest.mark.parametrize("formula", ["y ~ a * b", "y ~ x * a + b + w"])
def test_against_statsmodels(formula, kind):
    fit = mmse.fit(formula, DATA, cov_type=kind)
    found, peer = fit.anova(), smf.ols(formula, DATA).fit()
    wanted = anova_lm(peer, typ=2, robust=kind and kind.lower()).loc[found.index]
    assert_allclose(found[["df", "F", "pvalue"]], wanted[["df", "F", "PR(>F)"]])
    assert_allclose(found.sum_sq, anova_lm(peer, typ=2).sum_sq[found.index])
    assert_allclose([fit.test(term).statistic for term in found.index], found.F)


def compute_fall(data, smaller, larger):
    """Return the fall in the weighted sum of squares from one model to another, and its df."""
    fits = [mmse.fit(f"y ~ {terms}", data, "w") for terms in (smaller, larger)]
    return (fits[0].mse - fits[1].mse) * data.w.sum(), fits[0].dof - fits[1].dof


@pytest.mark.filterwarnings("ignore::mmse.RankWarning")
@pytest.mark.parametrize("empty", ["pu", "qv"])
def test_an_empty_cell_leaves_what_can_be_estimated(empty):
    data = DATA[DATA.a + DATA.b != empty]
    found = mmse.fit("y ~ a * b", data, "w").anova()
    pairs = ("b", "a + b"), ("a", "a + b"), ("a + b", "a * b")
    assert_allclose(found[["sum_sq", "df"]], [compute_fall(data, *pair) for pair in pairs])
    assert found.df.tolist() == [2, 2, 3]


@pytest.mark.parametrize(
    ("formula", "term", "smaller"),
    [("a + b - 1", "a", "b - 1"), ("x:a + x:b", "x:a", "x:b"), ("a:b + x", "a:b", "x")],
)
def test_a_term_that_holds_columns_for_others(formula, term, smaller):
    found = mmse.fit(f"y ~ {formula}", DATA, "w").anova().loc[term]
    assert_allclose(found[["sum_sq", "df"]], compute_fall(DATA, smaller, formula))


def test_plain_columns_and_several_targets():
    fit = mmse.fit(DATA[["x", "w"]], DATA[["y"]].assign(z=DATA.y**2))
    assert_allclose(fit.anova().F, fit.tvalues.T.ravel() ** 2)
    assert fit.anova().index[-1] == ("z", "w")


def test_a_term_that_the_others_explain_cannot_be_tested():
    with pytest.warns(mmse.RankWarning):
        fit = mmse.fit("y ~ x + I(2 * x) + w", DATA)
    with pytest.warns(mmse.UndefinedWarning, match="undetermined"):
        found = fit.anova()
    assert found.df.tolist() == [0, 0, 1]
    assert_allclose(found.F, [np.nan, np.nan, mmse.fit("y ~ x + w", DATA).anova().F["w"]])


def test_terms_and_equations_in_one_test():
    fit = mmse.fit("y ~ x + a", DATA)
    wanted = fit.test((np.eye(3), [1, 0, 0]))
    assert fit.test(["a", "x = 1", "a[q] = a[r]"]).dof == wanted.dof
    assert_allclose(fit.test(["a", "x = 1", "a[q] = a[r]"]).statistic, wanted.statistic)


def test_the_command(capsys):
    DATA.to_csv("t.csv", index=False)
    line = ["fit", "t.csv", "--formula", "y ~ a * b", "--cov-type", "HC3", "--anova"]
    wanted = mmse.fit("y ~ a * b", DATA, cov_type="HC3").anova()
    assert main([*line, "--json"]) == 0
    found = pd.DataFrame(json.loads(capsys.readouterr().out)["anova"]).set_index("term")
    assert_allclose(found[wanted.columns], wanted)
    assert main(line) == 0
    assert capsys.readouterr().out.splitlines()[-1].split()[::3] == [
        "a:b",
        f"{wanted.F['a:b']:.6g}",
    ]
