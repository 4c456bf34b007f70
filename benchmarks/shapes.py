"""Shapes other than tall, noisy and of full rank: wide, many targets, clean, sparse, bounded."""

import tracemalloc

import numpy as np
import sklearn
from scipy import sparse
from scipy.optimize import nnls
from sklearn.linear_model import LinearRegression, Ridge
from timing import best_time, compare, header, regression, show, wanted

import mmse

sklearn.set_config(assume_finite=True, skip_parameter_validation=True)  # its fastest settings
rng = np.random.default_rng(1)


def against(peer, case, make, target, ridge=0.0, shown=lambda coef: coef):
    if wanted(case):
        X, y = make()
        peers = {type(peer).__name__: lambda: shown(peer.fit(X, y).coef_)}
        compare(case, lambda: shown(mmse.fit(X, y, ridge=ridge).coef.T), peers, target)


def clean(decibels):
    X = regression(600_000, 30)[0]
    y = X @ rng.normal(size=30)
    return X, y + y.std() * 10 ** (-decibels / 20) * rng.normal(size=len(y))


def with_dummies():
    X, y = regression(600_000, 30)
    X[:, :10] = np.eye(10)[rng.integers(10, size=len(X))]
    return X, X @ rng.normal(size=30) + rng.normal(size=len(y))


def mostly_zeros():
    X = sparse.random_array((300_000, 1000), density=0.005, rng=rng, format="csr")
    return X, X @ rng.normal(size=1000) + rng.normal(size=300_000)


def spectra():
    X, y = regression(200, 5000)
    return 1e-4 * (X - X.mean(axis=0)).cumsum(axis=1).cumsum(axis=1), y


def many_targets(rows, features, targets):
    X = regression(rows, features)[0]
    return X, X @ rng.normal(size=(features, targets)) + rng.normal(size=(rows, targets))


header()
for rows, features, target in (100, 1000, 1), (200, 5000, 2), (500, 50_000, 1.25), (60, 20_000, 1):
    size = f"{rows:,} × {features:,}"
    against(Ridge(1), f"Wide, {size}, ridge", lambda: regression(rows, features), target, 1 / rows)
    if rows < 500:
        against(LinearRegression(), f"Wide, {size}", lambda: regression(rows, features), 3)
against(Ridge(0.2), "Wide, 200 × 5,000, smooth rows, ridge", spectra, 1, 0.2 / 200)
for rows, features, targets in (200, 5, 5000), (5000, 20, 2000):
    case = f"{rows:,} × {features} with {targets:,} targets"
    against(LinearRegression(), case, lambda: many_targets(rows, features, targets), 2)
cholesky = Ridge(0, solver="cholesky")
for decibels in 60, 120:
    against(cholesky, f"600,000 × 30, noise {decibels} dB down", lambda: clean(decibels), 2)
against(cholesky, "600,000 × 30, no noise", lambda: clean(np.inf), 1.25)
# At alpha = 0 the peer's Cholesky may break down on dummies, and it then takes a slow SVD.
case = "600,000 × 30, ten of them a full set of dummies"
against(Ridge(1e-6, solver="cholesky"), case, with_dummies, 2, shown=lambda coef: coef[10:])
against(LinearRegression(tol=1e-10), "Sparse, 300,000 × 1,000", mostly_zeros, 1)
against(cholesky, "24,000 × 900", lambda: regression(24_000, 900), 1.25)

pure = rng.random((200, 8))
mixed = pure @ rng.dirichlet(np.full(8, 0.3), 5000).T + 0.01 * rng.normal(size=(200, 5000))
compare(
    "Nonnegative, 200 × 8 with 5,000 targets",
    lambda: mmse.fit(pure, mixed, intercept=False, bounds=(0, None)).coef.T,
    {"A loop of nnls": lambda: [nnls(pure, y)[0] for y in mixed.T]},
)
# The usual way to make nnls keep a sum is one more row, of a large weight.
heavy, heavy_mixed = (np.vstack([a, np.full(a.shape[1], 1e5)]) for a in (pure, mixed))
simplex = {"bounds": (0, None), "constraints": (np.ones(8), 1)}
compare(
    "Nonnegative with a sum of 1, 200 × 8 with 5,000 targets",
    lambda: mmse.fit(pure, mixed, intercept=False, **simplex).coef.T,
    {"A loop of nnls": lambda: [nnls(heavy, y)[0] for y in heavy_mixed.T]},
)

X, y = regression(50, 2000)
for kind, rows, bounds in (
    ("bounds", X, (0, None)),
    ("a box, smooth rows", X.cumsum(1), (-0.05, 0.05)),
):
    if wanted(case := f"Wide, 50 × 2,000, ridge and {kind}"):
        seconds = best_time(lambda: mmse.fit(rows, y, ridge=1e-3, bounds=bounds))[0]
        print(f"| {case} | {show(seconds)} | | | 500 ms{'' if seconds < 0.5 else ', **missed**'} |")

if wanted("memory"):
    for features in 3000, 30_000:
        X, y = regression(20, features)
        tracemalloc.start()
        mmse.fit(X, y, constraints=(np.ones(features), 1))
        share = tracemalloc.get_traced_memory()[1] / X.nbytes
        tracemalloc.stop()
        print(f"Extra memory, 20 × {features:,} with a constraint: {share:.0f} times X's")
    X, y = regression(500, 50_000)
    tracemalloc.start()
    mmse.fit(X, y, ridge=1)
    print(f"Extra memory, 500 × 50,000: {tracemalloc.get_traced_memory()[1] / X.nbytes:.2f} of X's")
