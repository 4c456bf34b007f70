"""Stacks, groups and windows, beside whichever peers are installed, and beside the plain fit.

polars-ols needs Polars 1, so it wants an environment of its own.
"""

from functools import partial
from importlib import import_module
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import best_time, compare, header, show, wanted

import mmse

SHAPES = (100_000, 30, 3), (10_000, 250, 5), (2_000, 500, 20), (20_000, 60, 10)
rng = np.random.default_rng(0)


def peer(name):
    try:
        return import_module(name)
    except ImportError:
        print(f"Not found: {name}")


torch, pl, pds, ols = map(peer, ["torch", "polars", "polars_ds", "polars_ols"])


def problem(*shape):
    X = rng.normal(size=shape)
    return X, X @ rng.normal(size=shape[-1]) + 3 + rng.normal(size=shape[:-1])


def titles(name, shape):
    for intercept in True, False:
        sizes = " × ".join(f"{n:,}" for n in shape)
        case = f"{name}, {sizes}, {'with' if intercept else 'no'} intercept"
        if wanted(case):
            yield case, intercept


def stacks(shape):
    for case, intercept in titles("Stack", shape):
        X, y = problem(*shape)
        # The peers' column of ones is made outside the timing.
        A = np.concatenate([X, np.ones((*y.shape, 1))], axis=2) if intercept else X
        b, own = y[..., None], slice(shape[2])
        peers = {"NumPy": lambda: np.linalg.solve(A.mT @ A, A.mT @ b)[:, own]}
        if torch:
            pair = torch.from_numpy(A), torch.from_numpy(b)
            peers["torch"] = lambda: torch.linalg.lstsq(*pair, driver="gels")[0][:, own].numpy()
        compare(case, lambda: mmse.fit(X, y, intercept=intercept).coef, peers)


def hard_stack():
    if wanted(case := "Every member hard, 2,000 × 30 × 3"):
        X, _ = problem(2000, 30, 3)
        X[..., 1] = X[..., 0] + 1e-6 * X[..., 1]
        y = X.sum(axis=2) + 1e-9 * rng.normal(size=(2000, 30))
        loop = {"A loop": lambda: [mmse.fit(*pair).coef for pair in zip(X, y, strict=True)]}
        compare(case, lambda: mmse.fit(X, y).coef, loop, 5)


def framed(X, y):
    names = [f"x{j}" for j in range(X.shape[1])]
    return pl.DataFrame(dict(zip(names, X.T.copy(), strict=True)) | {"y": y}), names


def matrix(lists, features):
    return lists.explode().to_numpy().reshape(len(lists), -1)[:, :features]


def groups(shape, is_shuffled):
    count, rows, features = shape
    for case, intercept in titles("Groups, shuffled" if is_shuffled else "Groups, sorted", shape):
        X, y = problem(count * rows, features)
        labels = np.repeat(np.arange(count), rows)
        labels = rng.permutation(labels) if is_shuffled else labels
        frame, names = framed(X, y)
        frame = frame.with_columns(
            g=pl.Series(labels) if is_shuffled else pl.Series(labels).set_sorted()
        )
        fit = pds.lin_reg(*names, target="y", add_bias=intercept).alias("coef")
        peers = {
            "polars-ds": lambda: matrix(frame.group_by("g").agg(fit).sort("g")["coef"], features)
        }
        target = 2 if is_shuffled else 4
        compare(case, lambda: mmse.fit(X, y, None, intercept, by=labels).coef, peers, target)


def windows(rows, features, window=250):
    for case, intercept in titles(f"Rolling {window}", (rows, features)):
        X, y = problem(rows, features)
        (frame, names), full, peers = framed(X, y), slice(window - 1, None), {}
        if pds:
            fit = pds.rolling_lin_reg(*names, target="y", window_size=window, add_bias=intercept)
            coef = fit.struct.field("coeffs")
            peers["polars-ds"] = lambda: matrix(frame.select(coef).to_series()[full], features)
        if ols:
            other = pl.col("y").least_squares.rolling_ols(
                *names, window_size=window, add_intercept=intercept, mode="coefficients"
            )
            peers["polars-ols"] = lambda: (
                frame.select(other).to_series().struct.unnest().to_numpy()[full, :features]
            )
        target = 3 if features <= 3 else 2
        compare(
            case, lambda: mmse.rolling(X, y, window, intercept=intercept).coef[full], peers, target
        )


def windows_in_groups(is_interleaved, groups=500, rows=1_000_000, features=3, window=250):
    order = "interleaved" if is_interleaved else "sorted"
    if not wanted(case := f"Rolling {window} in {groups} groups, {order}, {rows:,} × {features}"):
        return
    X, y = problem(rows, features)
    places = np.arange(rows)
    labels, steps = (
        divmod(places, groups)[::-1] if is_interleaved else divmod(places, rows // groups)
    )
    frame, names = framed(X, y)
    frame = frame.with_columns(g=labels)
    is_full = steps >= window - 1
    last = np.flatnonzero(is_full)[::997]  # to convert all of the peer's lists would slow it
    fit = pds.rolling_lin_reg(*names, target="y", window_size=window, add_bias=True)
    coef = fit.struct.field("coeffs").over("g")
    peers = {"polars-ds": lambda: matrix(frame.select(coef).to_series()[last], features)}
    compare(case, lambda: mmse.rolling(X, y, window, by=labels).coef[last], peers, 3)
    days = steps.astype("datetime64[D]")
    by_time = {"window": f"{window}D", "on": days, "by": labels}
    compare(f"{case}, by time", lambda: mmse.rolling(X, y, **by_time).coef[last], peers, 3)


def beside_plain(case, ours, plain, most):
    """Print a row for a case that may take at most so many times as long as the plain fit."""
    if wanted(case):
        seconds, base = best_time(ours, 0.4)[0], best_time(plain, 0.2)[0]
        verdict = f"At most {most}" + ("" if seconds <= most * base else ", **missed**")
        cells = case, show(seconds), f"The plain fit, {show(base)}", f"{seconds / base:.3g} times"
        print(f"| {' | '.join(cells)} | {verdict} |", flush=True)


def options(count=5000, rows=100):
    X, y = problem(count, rows, 3)
    labels, clusters = np.arange(count * rows) // rows, rng.integers(10, size=y.shape)
    flat = X.reshape(-1, 3), y.ravel()
    layouts = {
        f"Stack, {count:,} × {rows} × 3": (lambda **how: mmse.fit(X, y, **how), clusters),
        f"Groups, {count:,} × {rows} × 3": (
            lambda **how: mmse.fit(*flat, by=labels, **how),
            clusters.ravel(),
        ),
    }
    for name, (fit, cluster) in layouts.items():
        for option, how, most in (
            ("HC1", {"cov_type": "HC1"}, 5),
            ("clustered", {"cluster": cluster}, 5),
            ("constrained", {"constraints": ([1, 1, 1], 1)}, 10),
            ("bounded", {"bounds": (0, 1)}, 10),
            ("two components", {"components": 2}, 10),
        ):
            case = f"{name}, {option}, with standard errors"
            beside_plain(case, lambda: fit(**how).stderr, lambda: fit().stderr, most)
    for name, constraints in ("", "x0 + x1 + x2 = 1"), (" on the intercept", "(intercept) = 0"):
        beside_plain(
            f"Rolling 250, {count * rows:,} × 3, with a constraint{name}",
            lambda: mmse.rolling(*flat, 250, constraints=constraints).coef,
            lambda: mmse.rolling(*flat, 250).coef,
            10,
        )


def robust_errors_from_a_file(count=5000, rows=100):
    if not wanted(name := f"Groups in Parquet, {count:,} × {rows} × 3"):
        return
    X, y = problem(count * rows, 3)
    labels = {"g": rng.integers(count, size=len(y)), "k": rng.integers(10, size=len(y))}
    with TemporaryDirectory() as folder:
        path = f"{folder}/groups.parquet"
        pd.DataFrame(X, columns=list("abc")).assign(y=y, **labels).to_parquet(path)
        fit = partial(mmse.tables.fit, path, formula="y ~ a + b + c", by="g")
        for option, how in ("HC1", {"cov_type": "HC1"}), ("clustered", {"cluster": "k"}):
            case = f"{name}, {option}, with standard errors"
            beside_plain(case, lambda: fit(**how).stderr, lambda: fit().stderr, 5)


def predictions(rows=100_000, groups=10, levels=40):
    frame = pd.DataFrame({"x": rng.normal(size=rows), "y": rng.normal(size=rows)})
    frame["c"] = pd.Categorical(rng.integers(levels, size=rows))
    frame["g"] = rng.integers(groups, size=rows)
    fits = mmse.fit("y ~ x + c", frame, by="g")
    for method, ends in ("predict", ()), ("predict_interval", (2,)):

        def loop():
            results = np.empty((rows, *ends))
            for label, own in frame.groupby("g"):
                results[own.index] = getattr(fits.group(label), method)(own)
            return results

        case = f"{method} by group, {rows:,} rows, {groups} groups, {levels} levels"
        compare(case, lambda: getattr(fits, method)(frame, by="g"), {"A loop": loop}, 1)


header()
for shape in SHAPES:
    stacks(shape)
hard_stack()
for shape in SHAPES[:3] if pds else ():
    groups(shape, False)
    groups(shape, True)
for shape in ((1_000_000, 1), (1_000_000, 3), (300_000, 10)) if pds or ols else ():
    windows(*shape)
for is_interleaved in (False, True) if pds else ():
    windows_in_groups(is_interleaved)
options()
robust_errors_from_a_file()
predictions()
