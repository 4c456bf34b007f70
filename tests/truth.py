"""Independent truth: exact rational least squares, and the outside data sets."""

import os
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
I = np.arange(40)  # noqa: E741
A, B = 7 * I % 11, 5 * I % 13
rational = np.vectorize(lambda value: Fraction(*value.as_integer_ratio()), otypes=[object])


def outside(name):
    folder = os.environ.get("MMSE_TEST_DATA")
    if not folder:
        pytest.skip("MMSE_TEST_DATA is unset")
    return ROOT / folder / name


def solve_exactly(matrix, right):
    """Gauss–Jordan elimination on a positive definite matrix of fractions."""
    table = np.column_stack([matrix, right])
    for i in range(len(table)):
        table[i] = table[i] / table[i, i]
        others = np.arange(len(table)) != i
        table[others] -= np.outer(table[others, i], table[i])
    return table[:, -1]


def exact_fit(X, y, weights=None, intercept=True, ridge=0):
    """Return θ, the intercept, J and the columns' root mean squares."""
    z = np.column_stack([rational(np.asarray(v).astype(object)) for v in (X, y)])
    w = rational(np.ones(len(z)) if weights is None else np.asarray(weights, float))
    w = w / w.sum()
    mean = w @ z * int(intercept)
    joint = ((z - mean).T * w) @ (z - mean)
    phi, p = joint[:-1, :-1], joint[:-1, -1]
    theta = solve_exactly(phi + np.diag([Fraction(ridge)] * len(p)), p)
    cost = joint[-1, -1] - 2 * p @ theta + theta @ phi @ theta
    scale = np.sqrt(phi.diagonal().astype(float))
    return theta.astype(float), float(mean[-1] - mean[:-1] @ theta), float(cost), scale


def digits(value, truth):
    """Correct digits of the worst entry, as NIST counts them."""
    value, truth = np.asarray(value), np.asarray(truth)
    error = np.abs(value - truth) / np.where(truth == 0, 1, np.abs(truth))
    return float(-np.log10(max(error.max(), 1e-15)))


# The digits that exact arithmetic reaches on each set once it is rounded to float64.
NIST_LIMITS = {
    "Norris": 14.1, "Pontius": 13.5, "NoInt1": 14.7, "NoInt2": 15, "Filip": 7.6, "Longley": 14.6,
    "Wampler1": 15, "Wampler2": 13.2, "Wampler3": 15, "Wampler4": 15, "Wampler5": 15,
}  # fmt: skip


def nist(name):
    """Return X, y, whether there is an intercept, and the certified values."""
    path = outside(f"nist/{name}.dat")
    text, data = path.read_text(), np.loadtxt(path, skiprows=60)
    estimates, errors = np.array(re.findall(r"^ +B\d+ +(\S+) +(\S+)", text, re.M), float).T
    intercept = not name.startswith("NoInt")
    X = data[:, 1:]
    if X.shape[1] == 1:
        X = X ** np.arange(1, len(estimates) + 1 - intercept)
    deviation = float(re.search(r"Standard Deviation +([\d.]\S*)", text)[1])
    r2 = float(re.search(r"R-Squared +(\S+)", text)[1])
    return X, data[:, 0], intercept, (estimates, errors, deviation, r2)


def conditioned(rng, rows, features, condition):
    """Centred columns of unit variance whose matrix has about this condition number."""
    u = np.linalg.qr(np.column_stack([np.ones(rows), rng.normal(size=(rows, features))]))[0][:, 1:]
    v = np.linalg.qr(rng.normal(size=(features, features)))[0]
    X = u * np.geomspace(1, 1 / condition, features) @ v
    return X / X.std(axis=0)


def normal(rng, shape, kind=float):
    values = rng.normal(size=shape)
    return values + 1j * rng.normal(size=shape) if kind is complex else values
