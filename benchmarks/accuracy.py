"""Correct digits against NIST's certified values, and against exact rational arithmetic."""

import sys
import warnings
from pathlib import Path

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.linear_model import LinearRegression

import mmse

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from truth import NIST_LIMITS, conditioned, digits, exact_fit, nist

warnings.simplefilter("ignore")


def ours(X, y, intercept=True):
    fit = mmse.fit(X, y, intercept=intercept)
    return np.r_[[fit.intercept] * intercept, fit.coef]


def exact(X, y, intercept=True):
    theta, level, *_ = exact_fit(X, y, intercept=intercept)
    return np.r_[[level] * intercept, theta]


def design(X, intercept):
    return np.c_[np.ones((len(X), int(intercept))), X]


def householder(X, y, intercept=True):
    q, r = np.linalg.qr(design(X, intercept))
    return solve_triangular(r, q.T @ y)


def scikit_learn(X, y, intercept=True):
    fit = LinearRegression(fit_intercept=intercept).fit(X, y)
    return np.r_[[fit.intercept_] * intercept, fit.coef_]


METHODS = {
    "mmse": ours,
    "Householder QR": householder,
    "numpy.linalg.lstsq": lambda X, y, intercept=True: np.linalg.lstsq(design(X, intercept), y)[0],
    "scikit-learn": scikit_learn,
}


def row(label, values):
    print(f"| {label} | " + " | ".join(f"{max(value, 0):.1f}" for value in values) + " |")


print("| Set | Exact arithmetic | " + " | ".join(METHODS) + " |\n" + "|---" * 6 + "|")
for name in NIST_LIMITS:
    *problem, (certified, *_) = nist(name)
    row(name, [digits(method(*problem), certified) for method in (exact, *METHODS.values())])

print("\n| Condition | " + " | ".join(METHODS) + " | mmse, J |\n" + "|---" * 6 + "|")
rng = np.random.default_rng(0)
for condition in 1, 1e1, 1e2, 1e4, 1e6, 1e8:
    found = []
    for rows in [100] * 20 + [3000] * 3:
        X = conditioned(rng, rows, 6, condition)
        y = X @ rng.normal(size=6) + 10 ** rng.uniform(-6, 0) * rng.normal(size=rows)
        X = (X + rng.uniform(-100, 100, 6)) * 10 ** rng.uniform(-3, 3, 6)
        theta, _, cost, scale = exact_fit(X, y)
        errors = [np.linalg.norm((method(X, y)[1:] - theta) * scale) for method in METHODS.values()]
        relative = np.r_[errors / np.linalg.norm(theta * scale), abs(mmse.fit(X, y).mse / cost - 1)]
        found.append(-np.log10(np.maximum(relative, 1e-16)))
    row(f"{condition:.0e}", np.min(found, axis=0))
