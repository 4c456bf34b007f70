"""The terms that a formula expands to, against patsy and R's rules."""

import numpy as np
import pandas as pd
import patsy
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import mmse
from mmse._data.inputs import Inputs, read_table
from mmse._data.options import Options
from mmse._data.terms.formula import parse_formula, split_effects

ROWS = 150


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    columns = {name: rng.uniform(1, 5, ROWS) for name in ("y", "x", "z", "my col")}
    columns["g"] = rng.choice(["red", "green", "blue"], ROWS)
    columns["h"] = rng.choice(["S", "L"], ROWS)
    columns["k"] = rng.choice([4, 6, 10], ROWS)
    columns["b"] = rng.random(ROWS) < 0.5
    return pd.DataFrame(columns)


def draw_terms(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(["x", "z", "g", "h", "C(k)"])
    operator = rng.choice(["+", "+", "*", ":", "/", "-", "**"])
    left, right = draw_terms(rng, depth - 1), draw_terms(rng, depth - 1)
    if operator == "**":
        return f"(({left}) + log(x) + exp(z))**2"
    if operator == "-":
        return f"(({left}) + log(x) - ({right}))"
    return f"({left}){operator}({right})" if rng.random() < 0.5 else f"{left} {operator} {right}"


def test_random_terms_span_what_patsys_do(frame):
    rng, rank = np.random.default_rng(1), np.linalg.matrix_rank
    # With as many rows as columns, any two designs would span the same space.
    tall = frame.sample(400, replace=True, random_state=0).reset_index(drop=True)
    tall = tall.assign(x=rng.uniform(1, 5, 400), z=rng.normal(size=400))
    functions = patsy.EvalEnvironment([{"log": np.log, "exp": np.exp}])
    for _ in range(60):
        right = draw_terms(rng, 2) + rng.choice(["", " - 1", " + 0"])
        theirs = patsy.dmatrix(right, tall, eval_env=functions)
        data = read_table(Inputs(f"y ~ {right}", tall), Options())
        ours = data.x.read_block(slice(None)).T
        if data.schema.x.has_constant:
            ours = np.c_[ours, np.ones(len(tall))]
        assert ours.shape == theirs.shape, right
        assert rank(ours) == rank(theirs) == rank(np.c_[ours, theirs]), right


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x * g",
        "np.log(y) ~ g * h + I(x**2)",
        "y ~ 0 + g:x + h",
        "y ~ g:h",
        "y ~ x:g:h + z - 1",
        "y ~ (x + g + C(k))**2",
        "y ~ g / z + np.sqrt(x):z + Q('my col')",
        "y ~ C(k, Treatment(10)) + center(x) * standardize(z)",
        "y ~ bs(x, df=5):g + I(z > 2)",
        "y ~ b / x",
        "y ~ (b + h) / x",
        "y ~ I(z > 2) / x",
    ],
)
def test_a_formula_against_statsmodels(frame, formula):
    fit, peer = mmse.fit(formula, frame), smf.ols(formula, frame).fit()
    fit.save("fit.json")
    back = mmse.load("fit.json")
    assert back.moments.schema.x.encoding.formula == formula
    assert_allclose(back.predict(frame[:9]), peer.fittedvalues[:9])
    assert_allclose([fit.dof, fit.r2, fit.f_statistic], [peer.df_resid, peer.rsquared, peer.fvalue])
    assert_allclose(np.sort(fit.table().coef), np.sort(peer.params), atol=1e-10)


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("a %in% b", "1 a:b"),
        ("a %in% (b + c)", "1 a:b:c"),
        ("a * b %in% c", "1 a b:c a:b:c"),
        ("(a + b) / c", "1 a b a:b:c"),
        ("(a - 1)", "a"),
        ("a + (b + 0)", "a b"),
        ("0 + a + 1", "1 a"),
        ("-1 + a", "a"),
        ("a + -1", "a"),
        ("0 + a - (b - 1)", "1 a"),
        (".^2", "1 a b c a:b a:c b:c"),
        (". * a - b:a", "1 a b c c:a"),
        (". - Q('a') + `b`", "1 b c"),
        ("I(a^2) + I( a ** 2 ) + log(a) - np.log(a)", "1 I(a^2)"),
        ("1", "1"),
    ],
)
def test_the_terms_are_those_of_r(right, terms):
    features = parse_formula(f"log(y) ~ {right}", ["y", "a", "b", "c"]).features
    found = [":".join(term).replace(" ", "") for term in features.terms]
    assert ["1"] * features.has_constant + found == terms.split()


def test_a_boolean_is_a_number_unless_something_is_nested_in_it(frame):
    assert mmse.fit("y ~ b * x", frame).names == ("b", "x", "b:x")
    assert mmse.fit("y ~ b:x", frame).names == ("b:x",)
    slopes = [mmse.fit("y ~ x", rows).coef[0] for _, rows in frame.groupby("b")]
    for holder in frame, frame.astype({"b": "boolean"}), pl.from_pandas(frame):
        fit = mmse.fit("y ~ b / x", holder)
        assert fit.names == ("b[True]", "b[False]:x", "b[True]:x")
        assert_allclose(fit.coef[1:], slopes)


@pytest.mark.parametrize("formula", ["y ~ C(b) + b:x", "y ~ b / x", "y ~ b * x"])
def test_a_boolean_in_a_file_is_as_in_memory(frame, formula):
    frame.to_csv("python.csv", index=False)
    frame.assign(b=np.where(frame.b, "TRUE", "FALSE")).to_csv("r.csv", index=False)
    frame.to_parquet("t.parquet")
    truth = mmse.fit(formula, frame)
    for path in "python.csv", "r.csv", "t.parquet":
        fit = mmse.tables.fit(path, formula=formula)
        assert fit.names == truth.names
        assert_allclose(fit.coef, truth.coef)
        assert mmse.tables.score(truth, [path])["mse"] == pytest.approx(truth.mse)


def test_factor_is_another_name_for_c(frame):
    for name in "factor", "as.factor":
        fit = mmse.fit(f"y ~ {name}(k)", frame)
        assert fit.names == (f"{name}(k)[6]", f"{name}(k)[10]")
        assert_allclose(fit.coef, mmse.fit("y ~ C(k)", frame).coef)


@pytest.mark.parametrize("name", ["class", "µm", "a-b", "2020", "it's", "a", "x^2", "a|b", "TRUE"])
def test_any_name_in_backticks(frame, name):
    table = pd.DataFrame({name: frame.x, "ab": frame.z, "y": frame.y})
    fit = mmse.fit(f"y ~ . + I(`ab` * `{name}`)", table)
    assert fit.inputs == (name, "ab")
    assert_allclose(fit.coef, mmse.fit("y ~ x * z", frame).coef)


@pytest.mark.parametrize(
    ("name", "spelling"),
    [("µg", "µg"), ("a`b", "Q('a`b')"), ("lambda", "lambda"), ("a.b", "a.b"), ("ค่า", "ค่า")],
)
def test_a_name_inside_a_function(frame, name, spelling):
    fit = mmse.fit(f"y ~ exp({spelling})", frame.rename(columns={"x": name}))
    assert_allclose(fit.coef, mmse.fit(np.exp(frame.x), frame.y).coef)


def test_a_dot_leaves_out_weights_and_clusters_and_a_column_may_be_called_1(frame):
    table = frame[["y", "x", "k", "g"]].rename(columns={"x": 1})
    for formula in "y ~ .", "y ~ `1`", "y ~ log(`1`)":
        assert mmse.fit(formula, table, "k", cluster="g").inputs == ("1",)


@pytest.mark.parametrize("name", ["rownames", "id", "Unnamed: 0"])
def test_a_dot_leaves_out_an_identifier_in_files_as_in_memory(frame, name):
    table = frame[["y", "x"]].assign(**{name: range(ROWS)})
    table.to_csv("t.csv", index=False)
    for formula, count in ("y ~ .", 1), (f"y ~ . + sqrt(`{name}`)", 2):
        fit = mmse.tables.fit("t.csv", formula=formula)
        assert fit.names == mmse.fit(formula, table).names
        assert len(fit.names) == count


def test_a_term_is_found_however_it_is_spelt(frame):
    fit = mmse.fit("y ~ x + I(x**2) + np.log(z):`my col` + C(k) + poly(z,2)", frame)
    encoding = fit.moments.schema.x.encoding
    spellings = {
        ("I(x ** 2)",): ["I(x**2)", "I(x^2)", "I( (x) ^ 2.0 )"],
        ("np.log(z)", "my col"): ["`my col`:log(z)", "np.log(z):my col"],
        ("C(k)",): ["k", "factor(k)"],
        ("poly(z, 2)",): ["poly(z,2)"],
    }
    for term, texts in spellings.items():
        for text in texts:
            assert encoding.find_term(text) == term
            assert fit.test(text).pvalue == fit.test(":".join(term)).pvalue
    assert encoding.find_term("I(x**3)") is None


def test_the_bar_sets_the_effects_apart():
    text = "y ~ . + I(a > 0 | `c|d` == '|') | `the firm` + C(year)"
    assert split_effects(text) == ("y ~ . + I(a > 0 | `c|d` == '|')", ("the firm", "year"))
    assert split_effects("y ~ I(a | b)") == ("y ~ I(a | b)", ())
    formula = parse_formula(text, ["y", "a", "the firm", "year", "c|d"])
    assert formula.features.inputs == ("a", "c|d")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + x**2", r"write I\(x\*\*2\)"),
        ("y ~ log(x)^2", r"write I\(log\(x\)\*\*2\)"),
        ("y ~ (x - 1)^2", r"write I\(\(x - 1\)\*\*2\)"),
        ("y ~ (x + z)^0.5", "whole number"),
        ("y ~ 2 * x", r"goes inside I\(\)"),
        ("y ~ 1 / x", "0 or 1 inside an interaction"),
        ("y ~ (1 + x):g", "0 or 1 inside an interaction"),
        ("y ~ (x - x) * z", "no terms left"),
        ("y ~ -x + z", r"I\(-x\)"),
        ("y ~ x > 2", r"go inside I\(\)"),
        ("y ~ my col", "goes in backticks"),
        ("y ~ x + y", "target y among the features"),
        ("y ~ x + `log(x)` + log(x)", "of the same name"),
        ("y ~ x | g:h", "only list columns after its bar"),
        ("y ~ x | g | h", "only list columns after its bar"),
        ("y ~ G", "did you mean 'g'"),
        ("y ~ . - X", "no column 'X'; did you mean 'x'"),
        ("y ~ C(g, Treatment('pink'))", "no level 'pink'"),
        ("g ~ x", "must be a number"),
        ("x + z", "target ~ features"),
        ("~ x", "target ~ features"),
        ("y ~ 0", "no features"),
        ("y ~ (x", "cannot be read"),
        ("y ~ x ~ z", "cannot be read"),
        ("y ~ " + "(" * 500 + "x" + ")" * 500, "nested more than"),
        ("y ~ " + ":".join(f"v{i}" for i in range(30)), "crosses more"),
    ],
    ids=lambda value: value[:30],
)
def test_a_formula_is_checked(frame, formula, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mmse.fit(formula, frame)
