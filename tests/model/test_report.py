"""The printed report, and the tables that a fit writes."""

import numpy as np
import pandas as pd
import pytest
from truth import A, B

import mmse


def read_figure(fit, label):
    return float(next(line for line in str(fit).splitlines() if line.startswith(label)).split()[-1])


def test_one_condition_has_no_units():
    fit, r = mmse.fit(np.c_[A, 1e8 * B], A * B), abs(np.corrcoef(A, B)[0, 1])
    assert read_figure(fit, "condition number") > 1e14
    assert read_figure(fit, "condition without") == pytest.approx((1 + r) / (1 - r), rel=1e-3)


def test_the_formula_is_given_and_many_levels_are_cut_short():
    rng = np.random.default_rng(0)
    data = {"g": np.arange(400) % 100, "x": rng.normal(size=400), "y": rng.normal(size=400)}
    fit = mmse.fit("y ~ C(g) + x", data)
    lines = str(fit).splitlines()
    assert lines[1] == "Formula: y ~ C(g) + x"
    assert [line.split()[0] for line in lines[9:13]] == ["C(g)[6]", "(93", "x", "(intercept)"]
    assert "93 more" in fit._repr_html_()
    assert len(fit.table()) == 101


def test_names_stay_text():
    fit = mmse.fit({"<b>$x$": A, "温度\x1b[2J": B}, A * B)
    assert "\x1b" not in str(fit) + fit.explain()
    assert "&lt;b&gt;$x$" in fit._repr_html_()
    header, first, second = str(fit).splitlines()[2:5]
    assert len(header) == len(first) == len(second) + 2  # each Chinese character fills two cells


@pytest.mark.parametrize("y", [A * B, pd.DataFrame({"u": A * B, "v": A**2})])
def test_names_stay_text_in_latex_and_markdown(y):
    fit = mmse.fit({"r&d_%": A, "a|*b*": B}, y)
    for table in fit.table().round(3), fit.anova():
        assert r"r\&d\_\% &" in table.to_latex()
        assert r"| a\|\*b\* " in table.to_markdown()
    assert r"sum\_sq" in fit.anova().to_latex(columns=["sum_sq"])
    assert "r&d_%" in fit.table().to_latex(escape=False)


def test_the_report_says_which_r2():
    assert "R² (centred)" in str(mmse.fit(A, B))
    assert "R² (uncentred)" in str(mmse.fit(A, B, intercept=False))


def test_the_report_keeps_the_digits_that_people_compare():
    x = np.arange(300_000.0)
    report = str(mmse.fit(x, x + 1e4 * np.sin(x)))
    assert "e+0" not in report
    assert "<1e-300" in report


def test_a_fit_shows_only_what_the_manual_documents():
    shown = set(dir(mmse.fit(A, B)))
    assert {"coef", "anova", "count"} <= shown
    assert shown.isdisjoint({"estimate", "options", "robust", "inference", "inputs", "pairs"})


def test_a_report_of_very_many_targets_shows_the_first_few():
    fit = mmse.fit(np.arange(9.0), np.random.default_rng(0).normal(size=(9, 500)))
    for text in str(fit), fit._repr_html_():
        assert text.count("Linear MMSE estimate") == 3
        assert "497 more targets" in text
    assert len(fit.table()) == 2 * 500
