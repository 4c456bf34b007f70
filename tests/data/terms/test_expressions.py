"""Arithmetic, comparisons and transforms in formulas, against NumPy, patsy and repeated rows."""

import json
import operator
from functools import partial

import numpy as np
import pandas as pd
import patsy
import polars as pl
import pytest
from numpy.testing import assert_allclose

import mmse
from mmse._data.inputs import Inputs, read_table
from mmse._data.options import Options
from mmse._data.terms.syntax import format_tree, parse_expression
from mmse._model.saving.storage import _compute_digest

ROWS = 60


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    columns = {name: rng.uniform(1, 3, ROWS) for name in ("x", "z", "y")}
    columns["g"], columns["h"] = rng.choice(["a", "b", "it's"], (2, ROWS))
    columns["day"] = pd.date_range("2024-01-01", periods=ROWS)
    columns["count"] = rng.integers(0, 5, ROWS)
    return pd.DataFrame(columns)


def compute_columns(right, frame):
    return read_table(Inputs(f"y ~ {right}", frame), Options()).x.read_block(slice(None)).T


# Each operator with how tightly it binds in R.
OPERATORS = [
    *[("|", 1, np.logical_or), ("&", 2, np.logical_and), ("<", 4, operator.lt)],
    *[("+", 5, operator.add), ("-", 5, operator.sub), ("*", 6, operator.mul)],
    *[("/", 6, operator.truediv), ("^", 8, operator.pow), ("**", 8, operator.pow)],
]


def draw_expression(rng, frame, depth):
    """Return a text with only the brackets that it needs, how tightly it binds, and its values."""

    def draw_operand(least):
        text, binding, values = draw_expression(rng, frame, depth - 1)
        return text if binding >= least else f"({text})", values

    if not depth or rng.random() < 0.15:
        leaf = rng.choice(["x", "z", "x", "z", "2", "0.5"])
        return leaf, 9, frame[leaf].to_numpy() if leaf in frame else np.full(ROWS, float(leaf))
    if rng.random() < 0.15:
        text, values = draw_operand(7)
        return f"-{text}", 7, -values
    if rng.random() < 0.1:
        text, values = draw_operand(0)
        return f"sin({text})", 9, np.sin(values)
    symbol, binding, function = OPERATORS[rng.integers(len(OPERATORS))]
    left, a = draw_operand(binding + (binding in (4, 8)))
    right, b = draw_operand(binding + (binding != 8))
    return f"{left}{symbol}{right}", binding, np.where(np.isnan(a + b), np.nan, function(a, b))


def test_random_expressions_give_the_column_that_numpy_does(frame):
    rng, checked = np.random.default_rng(1), 0
    while checked < 300:
        with np.errstate(all="ignore"):
            text, _, values = draw_expression(rng, frame, 4)
        if np.isfinite(values).all() and ("x" in text or "z" in text):
            assert_allclose(compute_columns(f"I({text})", frame)[:, 0], values, err_msg=text)
            tree = parse_expression(text)
            assert parse_expression(format_tree(tree)) == tree
            checked += 1


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("(x-3)^2", lambda x, z: (x - 3) ** 2),
        ("x^(1/2)", lambda x, z: x**0.5),
        ("(x+z)^2", lambda x, z: (x + z) ** 2),
        ("(-x)^2", lambda x, z: x**2),
        ("2*x %% 3", lambda x, z: 2 * (x % 3)),
        ("2^-x*z", lambda x, z: z / 2**x),
    ],
)
def test_powers_on_either_side_saved_and_from_files(text, values):
    table = pd.DataFrame({"x": np.arange(1.0, 8), "z": [3.0, 1, 4, 1, 5, 9, 2]})
    table["y"] = values(table.x, table.z)
    table.to_csv("t.csv", index=False)
    for formula in f"y ~ I({text})", f"I({text}) ~ y":
        for fit in mmse.fit(formula, table), mmse.tables.fit("t.csv", formula=formula):
            fit.save("fit.json")
            assert_allclose([*fit.coef, fit.r2], 1)
            assert_allclose(mmse.load("fit.json").predict(table), table.y, atol=1e-12)


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("g == 'a'", lambda d: d.g == "a"),
        ('"it\'s" != g', lambda d: d.g != "it's"),
        ("g == h", lambda d: d.g == d.h),
        ("g == 'a' & x > 2 | z < 1.2", lambda d: (d.g == "a") & (d.x > 2) | (d.z < 1.2)),
        ("!x > 2 & z > 2", lambda d: (d.x <= 2) & (d.z > 2)),
        ("day >= '2024-02-01'", lambda d: d.day >= "2024-02-01"),
        ("day == '2024-01-05'", lambda d: d.day == "2024-01-05"),
        ("day < '2024-02-01T03:00+09:00'", lambda d: d.day < "2024-02-01"),
    ],
)
def test_comparisons_with_text_and_dates(frame, text, truth):
    formula, expected = f"y ~ I({text})", mmse.fit(truth(frame) * 1.0, frame.y)
    frame.to_csv("t.csv", index=False)
    frame.to_parquet("t.parquet")
    fits = [
        mmse.fit(formula, each) for each in (frame, pl.from_pandas(frame), pd.read_csv("t.csv"))
    ]
    fits += [mmse.tables.fit(path, formula=formula) for path in ("t.csv", "t.parquet")]
    for fit in fits:
        assert_allclose(fit.coef, expected.coef)
    fits[0].save("fit.json")
    assert mmse.tables.score(mmse.load("fit.json"), ["t.csv"])["mse"] == pytest.approx(expected.mse)


def test_a_column_with_a_time_zone_needs_a_date_with_one(frame):
    table = frame.assign(day=frame.day.dt.tz_localize("Asia/Tokyo"))
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    truth = mmse.fit((frame.day >= "2024-02-01") * 1.0, frame.y)
    holders = table, pl.from_pandas(table), pd.read_csv("t.csv")
    fitters = [partial(mmse.fit, y=holder) for holder in holders]
    fitters += [lambda f, p=path: mmse.tables.fit(p, formula=f) for path in ("t.csv", "t.parquet")]
    for fit in fitters:
        with pytest.raises(ValueError, match="give the date its offset"):
            fit("y ~ I(day >= '2024-02-01')")
        assert_allclose(fit("y ~ I(day >= '2024-02-01T00:00+09:00')").coef, truth.coef)
    with pytest.raises(TypeError, match="give a number of days"):
        mmse.fit("y ~ I(day > '2024-02-01')", frame.assign(day=frame.day - frame.day[0]))


def test_a_category_of_numbers_is_compared_with_a_number(frame):
    found = compute_columns("I(count == 2)", frame.astype({"count": "category"}))
    assert_allclose(found[:, 0], frame["count"] == 2)


def test_a_comparison_does_not_hide_a_gap(frame):
    gappy = frame.assign(g=frame.g.mask(frame.index == 3))
    with pytest.raises(ValueError, match=r"missing value.* at row 3, column 'g'"):
        mmse.fit("y ~ I(g == 'a' | x > 2)", gappy)
    assert mmse.fit("y ~ I(g == 'a' | x > 2)", gappy, missing="drop").dropped == 1


@pytest.mark.parametrize(
    ("ours", "patsys"),
    [
        ("bs(x, degree=1)", "bs(x, df=1, degree=1)"),
        ("bs(x, degree=2)", "bs(x, df=2, degree=2)"),
        ("bs(x, 6)", "bs(x, df=6)"),
        ("bs(x, knots=c(2.5, 1.5))", "bs(x, knots=[1.5, 2.5])"),
        ("bs(x - 2, knots=[-0.5, 0], degree=1)", "bs(x - 2, knots=[-0.5, 0], degree=1)"),
        (
            "bs(x, knots=2, Boundary.knots=c(0, 4))",
            "bs(x, knots=[2], lower_bound=0, upper_bound=4)",
        ),
    ],
)
def test_splines_against_patsy(frame, ours, patsys):
    truth = patsy.dmatrix(patsys, frame)[:, 1:]
    assert_allclose(compute_columns(ours, frame), truth, atol=1e-14)
    fit = mmse.fit(f"y ~ {ours}", frame)
    assert_allclose(fit.predict(frame[:5]), truth[:5] @ fit.coef + fit.intercept)


def test_orthogonal_polynomials(frame):
    plain = mmse.fit("y ~ x + I(x^2 + 0) + I(`x`**3)", frame)
    fit = mmse.fit("y ~ poly(x, 3)", frame)
    assert_allclose(fit.moments.phi, np.eye(3) / ROWS, atol=1e-15)
    assert fit.predict({"x": 7}) == pytest.approx(plain.predict({"x": 7}))
    assert_allclose(mmse.fit("y ~ poly(x, 3, raw=TRUE)", frame).coef, plain.coef)


LEARNING = [
    "center(x)",
    "scale(x)",
    "standardize(x)",
    "poly(x, 3)",
    "bs(x, df=5)",
    "bs(x, knots=2)",
]


@pytest.mark.parametrize("term", LEARNING)
def test_a_transform_counts_frequencies_as_repeated_rows(frame, term):
    formula = f"scale(y) ~ {term}"
    fit = mmse.fit(formula, frame, "count", weight_type="frequency")
    repeated = mmse.fit(formula, frame.loc[frame.index.repeat(frame["count"])])
    assert_allclose([*fit.coef, *fit.stderr], [*repeated.coef, *repeated.stderr])


@pytest.mark.parametrize("formula", [*(f"y ~ {term}" for term in LEARNING), "center(y) ~ x"])
def test_a_transform_that_learns_is_refused_on_parts_of_the_rows(frame, formula):
    with pytest.raises(ValueError, match=r"learns from all the rows.*by groups"):
        mmse.fit(formula, frame, by="g")
    with pytest.raises(ValueError, match=r"learns from all the rows.*by groups"):
        mmse.Moments.from_samples(formula, frame, by="g")
    with pytest.raises(ValueError, match=r"learns from all the rows.*in windows"):
        mmse.rolling(formula, frame, 20)
    with pytest.raises(ValueError, match=r"learns from all the rows.*in chunks"):
        sum(mmse.Moments.from_samples(formula, part) for part in (frame[:20], frame[20:]))


@pytest.mark.parametrize("term", ["poly(x, 2, raw=True)", "bs(x, knots=2, Boundary.knots=c(1, 3))"])
def test_a_transform_with_fixed_numbers_gives_each_member_its_own_fit(frame, term):
    formula = f"y ~ {term}"
    assert_allclose(mmse.rolling(formula, frame, 20).coef[25], mmse.fit(formula, frame[6:26]).coef)
    own = mmse.fit(formula, frame[frame.g == "a"])
    assert_allclose(mmse.fit(formula, frame, by="g").coef[0], own.coef)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("I(__import__('os').getcwd())", "may not hold"),
        ("open('made', 'w')", "may not hold"),
        ("{[v for v in x]}", "may not hold"),
        ("np.load(x)", "may not hold"),
        ("I(x.sum())", "may not hold"),
        ("log(x, z)", "may not hold"),
        ("offset(x)", "may not hold"),
        ("I(2)", "uses no column"),
        ("log(g)", "not a number"),
        ("log(x - 2)", r"'log\(x - 2\)' is undefined at row \d+, where 'x' is 1"),
        ("I(log(x - 2) > 0)", "is undefined at row"),
        ("I(1 < x < 2)", "chains comparisons"),
        ("I(g < 'b')", "compare text with =="),
        ("I(g == 1)", "put a level in quotes"),
        ("I(x == 'a')", "leave out the quotes"),
        ("I(x + 'a')", "may not hold"),
        ("I(day > '01/02/2024')", "write a date as"),
        ("I(g > '2024-01-01')", "give a date"),
        ("I(2 * poly(x, 2))", "a factor of its own"),
        ("poly(x, z)", "plain numbers"),
        ("poly(count, 5)", "needs 6 distinct values"),
        ("bs(x, intercept=TRUE)", "its settings are df, degree, knots"),
        ("bs(x, df=5, knots=2)", "not both"),
        ("bs(x, knots=9)", "strictly between the ends"),
        ("I(" + "(" * 500 + "x" + ")" * 501, "nested more than"),
        ("I(x" + " + x" * 500 + ")", "compute it as a column"),
    ],
    ids=lambda value: value[:30],
)
def test_an_expression_is_checked(frame, term, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mmse.fit(f"y ~ {term}", frame)


def test_a_saved_expression_is_checked_again(frame, tmp_path):
    mmse.fit("y ~ log(x)", frame).save(path := tmp_path / "fit.json")
    record = json.loads(path.read_text().replace("log(x)", "exec(x)"))
    del record["sha256"]
    path.write_text(json.dumps(record | {"sha256": _compute_digest(record)}))
    with pytest.raises(ValueError, match="may not hold"):
        mmse.load(path)
