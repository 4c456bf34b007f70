"""A member, a sum of chunks, a file, a Dask frame and a saved copy each equal one fit of the rows.

Each example draws three or more abilities at once. tests/test_composition.py checks that one fit
against the textbook.
"""

from dataclasses import dataclass, field

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mmse

pytestmark = pytest.mark.filterwarnings(
    "ignore::mmse.RankWarning", "ignore::mmse.UndefinedWarning", "ignore:dropped"
)

ROWS = 50
# Each ability is a keyword of the fit, or a trait of the table, with the values that it may take.
OPTIONS = {
    "weight_type": ["precision", "frequency", "absolute"],
    "intercept": [False],
    "ridge": [1e-9, 0.3],
    "components": [2],
    "cov_type": ["HC1", "HC3", "HAC", "cluster"],
    "constraints": [["a + b = 1.5"]],
    "bounds": [["b <= 0.25"]],
    "missing": ["drop"],
}
TRAITS = {
    "category": [True],
    "targets": [True],
    "dtype": ["float32"],
    "offset": [1e4],
    # A column is another in Fahrenheit, rounded to these decimals: from a real feature to none.
    "decimals": [3, 8, 10, 11, 12, 13, 14, 17],
}
CONFLICTS = [
    {"ridge", "cov_type"},
    {"components", "cov_type"},
    {"bounds", "cov_type"},
    {"components", "constraints"},
    {"components", "bounds"},
]


@dataclass
class Problem:
    asked: dict
    seed: int
    formula: str = field(repr=False)
    frame: pd.DataFrame = field(repr=False)
    options: dict = field(repr=False)
    tolerance: float = field(repr=False)

    def pick(self, *names):
        return {name: self.options[name] for name in names if name in self.options}


@st.composite
def problems(draw):
    abilities = OPTIONS | TRAITS
    names = draw(st.sets(st.sampled_from(sorted(abilities)), min_size=3, max_size=6))
    assume(not any(conflict <= names for conflict in CONFLICTS))
    asked = {name: draw(st.sampled_from(abilities[name])) for name in sorted(names)}
    assume((asked.get("weight_type"), asked.get("cov_type")) != ("frequency", "HAC"))
    return make_problem(asked, draw(st.integers(0, 99)))


def make_problem(asked, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(15, 8, (ROWS, 3)), columns=["a", "b", "c"])
    frame["y"] = frame.a + frame.b + rng.normal(size=ROWS)
    frame["z"] = frame.c - frame.b + rng.normal(size=ROWS)
    frame["a"] += asked.get("offset", 0)
    features = ["a", "b", "c"]
    if "decimals" in asked:
        frame["f"] = np.round(1.8 * frame.c + 32, asked["decimals"])
        features.append("f")
    frame = frame.astype(asked.get("dtype", float))
    if "category" in asked:  # sorted, so that each chunk lacks some levels
        frame["g"] = np.sort(rng.choice(["p", "q", "r"], ROWS))
        features.append("g")
    options = {name: value for name, value in asked.items() if name in OPTIONS}
    if "weight_type" in asked:
        frame["w"] = rng.integers(0, 4, ROWS)
        options["weights"] = "w"
    if asked.get("cov_type") == "cluster":
        frame["k"] = rng.integers(0, 9, ROWS)
        options["cluster"] = "k"
    if "missing" in asked:
        frame.loc[7, "b"] = frame.loc[31, "y"] = np.nan
    formula = f"{'y + z' if 'targets' in asked else 'y'} ~ {' + '.join(features)}"
    # Where the last decimals of a column are a feature, θ has fewer digits than usual.
    tolerance = 1e-3 if asked.get("decimals", 0) in range(8, 14) else 1e-7
    return Problem(asked, seed, formula, frame, options, tolerance)


def fit_among_groups(p):
    table = pd.concat([p.frame[::-1][5:].assign(group=0), p.frame.assign(group=1)])
    return mmse.fit(p.formula, table.reset_index(drop=True), by="group", **p.options)


def fit_among_windows(p):
    table = pd.concat([p.frame[::-1][:5], p.frame], ignore_index=True)
    return mmse.rolling(p.formula, table, ROWS, ROWS // 2, **p.options)


def fit_groups_in_a_file(p):
    table = pd.concat([p.frame[::-1][5:].assign(group=0), p.frame.assign(group=1)])
    table.to_parquet("groups.parquet", index=False)
    return mmse.tables.fit("groups.parquet", formula=p.formula, by="group", **p.options)


def fit_saved_groups(p):
    fit_among_groups(p).save("groups.json")
    return mmse.load("groups.json")


def fit_sum_of_chunks(p):
    reading = p.pick("weights", "weight_type", "missing")
    chunks = p.frame[:9], p.frame[9:20], p.frame[20:]
    total = sum(mmse.Moments.from_samples(p.formula, chunk, **reading) for chunk in chunks)
    total = total.centered() if p.options.get("intercept", True) else total
    return mmse.solve(total, **p.pick("ridge", "components", "constraints", "bounds"))


def fit_files(p):
    p.frame[:20].to_parquet("first.parquet", index=False)
    p.frame[20:].to_parquet("second.parquet", index=False)
    return mmse.tables.fit(["first.parquet", "second.parquet"], formula=p.formula, **p.options)


def fit_dask_frame(p):
    with dask.config.set(scheduler="synchronous"):
        return mmse.fit(p.formula, data=dd.from_pandas(p.frame, npartitions=3), **p.options)


def fit_saved_copy(p):
    mmse.fit(p.formula, p.frame, **p.options).save("fit.json")
    return mmse.load("fit.json")


OF_MANY = [fit_among_groups, fit_among_windows, fit_groups_in_a_file, fit_saved_groups]
OF_ONE = [fit_sum_of_chunks, fit_files, fit_dask_frame, fit_saved_copy]


def check_route(route, p):
    expected = mmse.fit(p.formula, p.frame, **p.options)
    found = route(p)
    assert found.names == expected.names
    # The last member is asked for as a part of the arrays, and as a fit of its own.
    views = [(found, -1), (found[-1], ())] if route in OF_MANY else [(found, ())]
    for fit, member in views:
        for name in "rank", "dof", "coef", "intercept", "mse", "r2", "stderr":
            value, truth = np.asarray(getattr(fit, name))[member], getattr(expected, name)
            floor = p.tolerance * np.nanmax(np.abs(truth), initial=0) / 100
            assert_allclose(value, truth, p.tolerance, floor, err_msg=name)
    assert views[-1][0].moments.count == expected.moments.count
    assert views[-1][0].dropped == expected.dropped


@pytest.mark.parametrize("route", OF_MANY + OF_ONE, ids=lambda route: route.__name__)
@settings(max_examples=40)
@given(problem=problems())
def test_a_route_equals_one_fit_of_the_same_rows(route, problem):
    assume(route is not fit_sum_of_chunks or "cov_type" not in problem.options)  # needs the rows
    check_route(route, problem)


@pytest.mark.parametrize("route", OF_MANY + OF_ONE, ids=lambda route: route.__name__)
def test_every_route_draws_the_line_of_rank_in_the_same_place(route):
    ranks = set()
    for decimals in TRAITS["decimals"]:
        problem = make_problem({"decimals": decimals}, seed=0)
        check_route(route, problem)
        ranks.add(mmse.fit(problem.formula, problem.frame).rank)
    assert ranks == {3, 4}
