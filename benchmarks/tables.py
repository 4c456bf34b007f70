"""Categories, robust errors and bounds at a million rows, against the fitters made for them."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import polars_ds
import pyfixest
import sklearn
from sklearn.linear_model import LinearRegression
from timing import compare, header, regression, wanted

import mmse

sklearn.set_config(assume_finite=True, skip_parameter_validation=True)  # its fastest settings
ROWS, NUMBERS = 1_000_000, [f"x{j}" for j in range(10)]
FORMULA = "y ~ " + " + ".join(NUMBERS)


def table(dtype):
    """Ten numbers, and categories of 50 and 200 levels that each shift y."""
    rng, (X, y) = np.random.default_rng(0), regression(ROWS, 10, "F")
    frame = pd.DataFrame(X, columns=NUMBERS).assign(y=y, firm=rng.integers(0, 5000, ROWS))
    for name, levels in ("a", 50), ("b", 200):
        codes = rng.integers(0, levels, ROWS)
        frame[name] = pd.Categorical.from_codes(codes, [f"{name}{k}" for k in range(levels)])
        frame["y"] += rng.normal(size=levels)[codes]
    return frame.astype({"a": dtype, "b": dtype})


def feols(formula, frame, vcov):
    """With its leanest settings."""
    return pyfixest.feols(formula, frame, vcov, copy_data=False, store_data=False, lean=True)


def categories(kind, dtype):
    if wanted(case := f"Categories of 50 and 200 levels, as {kind}"):
        frame = table(dtype)
        compare(
            case,
            lambda: mmse.fit(f"{FORMULA} + a + b", frame).stderr[:10],
            {"pyfixest": lambda: feols(f"{FORMULA} | a + b", frame, "iid").se()},
            target=4,
        )


def hc1(frame):
    polar = pl.from_pandas(frame[[*NUMBERS, "y"]])
    report = polars_ds.lin_reg_report(*NUMBERS, target="y", add_bias=True, std_err="hc1")
    compare(
        "HC1",
        lambda: mmse.fit(FORMULA, polar, cov_type="HC1").stderr,
        {"polars-ds": lambda: polar.select(report).to_series().struct["hc1_se"][:10]},
    )


def clustered(frame):
    compare(
        "5,000 clusters",
        lambda: mmse.fit(FORMULA, frame, cluster="firm").stderr,
        {"pyfixest": lambda: feols(FORMULA, frame, {"CRV1": "firm"}).se()[1:]},
        target=5,
    )


def absorbed(rows, firms, years, cluster=("firm",), kind=int):
    """Five features that go with two effects, and clustered errors."""
    case = f"Absorbed effects, {rows:,} rows, {firms:,} × {years:,} levels"
    case += ", as strings" * (kind is str) + ", clustered two ways" * (len(cluster) > 1)
    if not wanted(case):
        return
    rng, (X, y) = np.random.default_rng(0), regression(rows, 5, "F")
    firm, year = np.arange(rows) % firms, rng.integers(0, years, rows)
    level = rng.normal(size=firms)[firm] + rng.normal(size=years)[year]
    frame = pd.DataFrame(X + level[:, None], columns=NUMBERS[:5])
    frame = frame.assign(y=y + level, firm=firm, year=year).astype({"firm": kind, "year": kind})
    formula = f"y ~ {' + '.join(NUMBERS[:5])} | firm + year"
    compare(
        case,
        lambda: mmse.fit(formula, frame, cluster=list(cluster)).stderr,
        {"pyfixest": lambda: feols(formula, frame, {"CRV1": " + ".join(cluster)}).se()},
        tolerance=1e-5,  # pyfixest's iteration stops at 1e-6
    )


header()
absorbed(6000, 1500, 4)
absorbed(ROWS, 100_000, 20)
absorbed(ROWS, 50_000, 1000)
absorbed(ROWS, 100_000, 20, kind=str)
absorbed(ROWS, 100_000, 20, cluster=("firm", "year"))
categories("categoricals", "category")
categories("strings", "str")
hc1(frame := table("category"))
clustered(frame)
X, y = regression(ROWS, 20)
compare(
    "Bounds, 1,000,000 × 20",
    lambda: mmse.fit(X, y, bounds=(0, None)).coef,
    {"LinearRegression": lambda: LinearRegression(positive=True).fit(X, y).coef_},
    target=10,
)
if wanted("memory"):
    tracemalloc.start()
    mmse.fit(f"{FORMULA} + a + b", frame)
    print(f"Extra memory with both categories: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
