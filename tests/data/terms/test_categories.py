"""Categories, dates and gaps, against explicit dummies."""

import datetime
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from truth import exact_fit

import mmse

RNG = np.random.default_rng(0)
N = 400
DATA = pd.DataFrame(
    {
        "x": RNG.uniform(1, 5, N),
        "z": RNG.normal(size=N),
        "colour": RNG.choice(["red", "green", "blue"], N),
        "size": RNG.choice(["S", "M", "L", "XL"], N),
        "k": RNG.choice([4, 6, 10], N),
        "my col": RNG.uniform(size=N),
    }
)
DATA["y"] = 9 + DATA.x * (DATA.colour == "red") + DATA.z + RNG.normal(size=N)
HOLDERS = pytest.mark.parametrize(
    "holder",
    [
        lambda frame: frame,
        lambda frame: frame.astype({"colour": object}),
        lambda frame: frame.astype({"colour": "category"}),
        lambda frame: frame.to_dict("list"),
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).cast({"colour": pl.Categorical}),
        pa.table,
    ],
)


@HOLDERS
@pytest.mark.parametrize("intercept", [True, False])
def test_text_is_a_category(holder, intercept):
    fit = mmse.fit(holder(DATA[["x", "colour"]]), DATA.y, intercept=intercept)
    dummies = pd.get_dummies(DATA[["x", "colour"]], drop_first=intercept).astype(float)
    assert fit.names == ("x", *("colour[blue]", "colour[green]", "colour[red]")[intercept:])
    assert_allclose(fit.coef, exact_fit(dummies, DATA.y, intercept=intercept)[0], rtol=1e-11)
    fit.save("fit.json")
    back, expected = mmse.load("fit.json"), dummies @ fit.coef + fit.intercept
    assert_allclose(back.predict(holder(DATA[7:8])), expected[7:8])
    for row in DATA.iloc[7], dict(DATA.iloc[7]), [DATA.x[7], DATA.colour[7]]:
        assert back.predict(row) == pytest.approx(expected[7])
    with pytest.raises(ValueError, match=r"'pink' at row 0, column 'colour'.*'blue', 'green'"):
        back.predict(holder(DATA[:1].assign(colour="pink")))


def test_a_categoricals_own_order_and_only_levels_that_occur():
    order = ["XS", "S", "M", "L", "XL"]
    frame = DATA[["size"]].astype(pd.CategoricalDtype(order))
    for holder in frame, pa.table(frame), pl.from_pandas(DATA[["size"]]).cast(pl.Enum(order)):
        assert mmse.fit(holder, DATA.y).levels == {"size": ("S", "M", "L", "XL")}
    assert mmse.fit(frame, DATA.y, DATA["size"] != "S").names == ("size[L]", "size[XL]")


def test_a_date_counts_days():
    days = 19_000 + np.arange(30)
    when = pd.Series(days.astype("M8[D]"), name="when").astype("M8[ns]")
    zoned = when.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    for dates in when, zoned, when.dt.date, pl.from_pandas(when).cast(pl.Date), pa.array(when):
        fit = mmse.fit({"when": dates}, 2 * days + 1)
        assert (*fit.coef, fit.intercept) == (2, 1)
    for one in datetime.date(1970, 1, 11), "1970-01-11", np.datetime64("1970-01-11T00:00"):
        assert fit.predict({"when": one}) == 21
    with pytest.raises(TypeError, match="must hold dates"):
        fit.predict({"when": 2024})


def test_an_id_is_refused():
    for rows in 30, 200_000:
        with pytest.raises(ValueError, match=f"'name' has {rows:,} levels.*is an id"):
            mmse.fit({"name": [f"n{i}" for i in range(rows)]}, np.arange(rows))


FORMULAS = [
    "y ~ x * colour",
    "np.log(y) ~ colour * size + I(x**2)",
    "y ~ 0 + colour:x + size",
    "y ~ colour:size",
    "y ~ x:colour:size + z - 1",
    "y ~ (x + colour + C(k))**2",
    "y ~ colour / z + np.sqrt(x):z + Q('my col')",
]


@pytest.mark.filterwarnings("ignore::mmse.RankWarning")
@given(st.sampled_from(FORMULAS), st.sampled_from(["colour", "size", "k"]), st.integers(0, 99))
def test_chunks_with_other_levels_merge(formula, key, seed):
    rng = np.random.default_rng(seed)
    ordered = DATA.sort_values(key, ascending=bool(seed % 2))
    cuts = [0, 1, *np.sort(rng.choice(np.arange(2, N), 2, replace=False)), N]
    chunks = (ordered[a:b] for a, b in zip(cuts, cuts[1:], strict=False))  # noqa: RUF007
    total, whole = (
        sum(mmse.Moments.from_samples(formula, c) for c in chunks),
        mmse.fit(formula, DATA),
    )
    merged = mmse.solve(total.centered() if whole.moments.is_centered else total)
    assert merged.names == whole.names
    assert_allclose(merged.coef, whole.coef, rtol=1e-9, atol=1e-11)


@HOLDERS
def test_gaps_are_dropped_on_request(holder):
    gappy = DATA.copy()
    gappy.loc[[3, 9], "x"], gappy.loc[[9, 20], "colour"], gappy.loc[30, "y"] = np.nan, None, np.nan
    gappy.loc[3, "colour"] = "amber"  # which must not become the reference
    formula, clean = "y ~ center(x) * colour", gappy.dropna()
    with pytest.raises(ValueError, match="missing value"):
        mmse.fit(formula, holder(gappy))
    fit = mmse.fit(formula, holder(gappy), missing="drop")
    assert_allclose(fit.stderr, mmse.fit(formula, clean).stderr)
    assert (fit.dropped, fit.moments.count) == (4, N - 4)
    assert "Dropped 4 row(s)" in str(fit)
    assert np.isnan(fit.predict(holder(gappy), missing="drop")).nonzero()[0].tolist() == [3, 9, 20]
    assert np.isnan(fit.influence(holder(gappy)).leverage).nonzero()[0].tolist() == [3, 9, 20, 30]
    chosen = mmse.selection.forward("y ~ x * colour + z", holder(gappy), missing="drop").solution
    assert chosen.dropped == 4
    assert_allclose(chosen.coef, mmse.selection.forward("y ~ x * colour + z", clean).solution.coef)
    assert_allclose(np.mean((chosen.predict(clean) - clean.y) ** 2), chosen.mse)


def test_gaps_in_arrays_and_weights():
    X, w = np.ma.masked_array(DATA[["x", "z"]].to_numpy(copy=True)), np.ones(N)
    X[0, 0], X[1, 1], w[2] = np.ma.masked, np.nan, np.nan
    fit = mmse.fit(X, [*DATA.y[:3], None, *DATA.y[4:]], w, missing="drop")
    assert_allclose(fit.coef, mmse.fit(X[4:], DATA.y[4:]).coef)
    assert fit.dropped == 4
    X[5, 0] = np.inf
    with pytest.raises(ValueError, match="infinite value at row 5"):
        fit.predict(X, missing="drop")


@pytest.mark.parametrize("noise", [1, 1e-9])
@pytest.mark.parametrize("weighted", [False, True])
def test_many_levels_need_no_dummies(noise, weighted):
    rows, rng = 3000, np.random.default_rng(1)
    frame = pd.DataFrame({"t": 1_700_000_000 + np.arange(rows), "x": rng.normal(size=rows)})
    frame["a"], frame["b"] = (rng.integers(0, k, rows).astype(str) for k in (20, 9))
    frame["y"] = frame.a.astype(int) + frame.x * frame.b.astype(int) + noise * rng.normal(size=rows)
    w = rng.integers(0, 3, rows) if weighted else None
    b = pd.get_dummies(frame.b, drop_first=True)
    X = np.c_[frame.t, pd.get_dummies(frame.a, drop_first=True), frame.x, b, b.mul(frame.x, axis=0)]
    for options in {}, {"cov_type": "HC1"}, {"cluster": np.arange(rows) % 77}:
        fit, truth = (
            mmse.fit("y ~ t + a + x * b", frame, w, **options),
            mmse.fit(X * 1.0, frame.y, w, **options),
        )
        assert_allclose(fit.coef, truth.coef, atol=1e-10)
        assert_allclose(fit.stderr, truth.stderr, rtol=1e-4 if noise < 1 else 1e-9)
        assert fit.mse == pytest.approx(truth.mse, rel=1e-8)


def test_memory_follows_the_rows_and_not_the_levels():
    rows, rng = 200_000, np.random.default_rng(2)
    frame = pd.DataFrame({"g": pd.Categorical(np.arange(rows) % 500), "x": rng.normal(size=rows)})
    tracemalloc.start()
    mmse.fit(frame, frame.x + np.arange(rows) % 500 / 500 + rng.normal(size=rows)).predict(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows * 500 * 8 / 8


def test_a_row_that_a_singular_fit_cannot_determine():
    with pytest.warns(mmse.RankWarning):
        fit = mmse.fit(np.c_[DATA.x, 2 * DATA.x], DATA.y)
    assert np.isfinite(fit.predict([3, 6]))
    with pytest.warns(mmse.UndefinedWarning, match="break the dependency"):
        assert np.isfinite(fit.predict([3, 5]))


def test_booleans_name_their_levels_alike_with_and_without_gaps():
    clean = DATA.assign(b=DATA.z > 0)
    gappy = clean.astype({"b": "boolean"}).mask(DATA.x > 4)
    for holder in gappy, pl.from_pandas(gappy), pa.table(gappy):
        fit = mmse.fit("y ~ C(b)", holder, missing="drop")
        assert fit.names == ("C(b)[True]",)
        assert fit.predict({"b": False}) == pytest.approx(gappy.y[~gappy.b.fillna(True)].mean())


def test_a_period_counts_as_its_first_day():
    months = pd.Series(pd.period_range("1970-01", periods=3, freq="M"))
    assert_allclose(mmse.fit({"month": months}, [0, 31, 59]).coef, [1])


def test_a_few_dummies_that_explain_the_target_beside_a_year():
    rng, rows = np.random.default_rng(0), 4000
    day = rng.integers(0, 7, rows)
    frame = pd.DataFrame({"year": 1990 + np.arange(rows) // 400, "day": day.astype(str)})
    for x in frame, csr_array(pd.get_dummies(frame, drop_first=True, dtype=float)):
        assert_allclose(mmse.fit(x, day).coef, range(7), atol=1e-12)


def test_folds_that_lack_some_levels_and_have_fewer_rows_than_features():
    frame = pd.DataFrame({"g": (np.arange(90) % 30).astype(str), "x": DATA.x[:90]})
    y, labels = DATA.y[:90], np.arange(90) // 18
    dummies = pd.get_dummies(frame, drop_first=True, dtype=float)
    errors = [
        mmse.fit(dummies[labels != k], y[labels != k], ridge=0.1).predict(dummies[labels == k])
        - y[labels == k]
        for k in range(5)
    ]
    found = mmse.selection.ridge_cv(frame, y, [0.1], labels)
    assert_allclose(found.cv_mse, np.mean(np.square(errors)))
