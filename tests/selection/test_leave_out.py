"""Cross-validation from one decomposition, against a refit without each row or fold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from truth import conditioned, exact_fit, normal

import mmse
from mmse.selection import ridge_cv

pytestmark = pytest.mark.filterwarnings("ignore::mmse.RankWarning", "ignore:predict is undefined")
RIDGES = [0, 1e-7, 0.05, 20]


def refit(X, y, w, intercept, folds):
    predicted = np.zeros((len(RIDGES), *y.shape), y.dtype)
    for fold in np.unique(folds):
        out = folds == fold
        m = mmse.Moments.from_samples(X[~out], y[~out], w[~out])
        for k, ridge in enumerate(RIDGES):
            predicted[k, out] = mmse.solve(m.centered() if intercept else m, ridge).predict(X[out])
    return np.average(np.abs(y - predicted) ** 2, axis=1, weights=w).mean(axis=1)


def make_problem(kind, features):
    rng = np.random.default_rng(features)
    dtype = complex if kind == "complex" else float
    X, w = normal(rng, (9, features), dtype) + 1, rng.uniform(0.2, 3, 9)
    if kind == "offsets":
        X += 1e5
    if kind == "units":
        X *= np.logspace(-6, 6, features)
    if kind == "smooth":
        X = X[:, :2] @ X[:2] + 1e-5 * X
    if kind == "twin rows":
        X[1] = X[0]
    if kind == "low rank":
        X = rng.integers(-5, 5, (9, 2)) @ rng.integers(-5, 5, (2, features)) * 1.0
    if kind in ("lone level", "outlier"):
        X[:, 0] = np.eye(9)[4] * 1e7 + (kind == "outlier") * X[:, 0]
    if kind == "heavy row":
        w[2] = 1e9
    return X, normal(rng, (9, 2), dtype) + 3, np.ones(9) if kind == "unweighted" else w


KINDS = ["unweighted", "complex", "offsets", "units", "smooth", "twin rows", "low rank"]
KINDS += ["lone level", "outlier", "heavy row"]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("features", "folds"), [(4, "loo"), (12, "loo"), (20, "loo"), (20, 3)])
def test_it_equals_refitting(features, folds, kind, intercept):
    X, y, w = make_problem(kind, features)
    labels = np.arange(9) if folds == "loo" else np.arange(9) // 3
    found = ridge_cv(X, y, RIDGES, folds, weights=w, intercept=intercept, shuffle=False)
    assert_allclose(found.cv_mse, refit(X, y, w, intercept, labels), rtol=1e-8)


@pytest.mark.parametrize("noise", [1, 1e-6])
def test_it_equals_exact_refits_of_ill_conditioned_rows(noise):
    rng = np.random.default_rng(0)
    X, w = conditioned(rng, 12, 3, 1e6) + 10, rng.integers(1, 4, 12)
    y = X @ [1, 2, 3] + noise * rng.normal(size=12)
    errors = []
    for row in range(12):
        theta, *_ = exact_fit(X, y, w * (np.arange(12) != row), ridge=1e-12)
        centered = np.c_[X, y] - np.average(np.c_[X, y], 0, w * (np.arange(12) != row))
        errors.append(centered[row] @ [*theta, -1])
    found = ridge_cv(X, y, [1e-12], "loo", weights=w)
    assert_allclose(found.cv_mse, np.average(np.square(errors), weights=w), rtol=1e-7)


def test_a_fold_for_each_row_is_the_same_however_it_is_asked_for():
    rng = np.random.default_rng(0)
    frame = {"x": rng.normal(size=30), "g": np.array(list("abc") * 10), "y": rng.normal(size=30)}
    frame["x"][7] = np.nan
    found = ridge_cv("y ~ x + g", data=frame, folds="loo", missing="drop")
    kept = {name: np.delete(values, 7) for name, values in frame.items()}
    folds = [
        mmse.Moments.from_samples("y ~ x + g", kept, np.arange(29) == row).centered()
        for row in range(29)
    ]
    by_moments = mmse.selection.ridge_cv_from_folds(folds)
    for other in ridge_cv("y ~ x + g", kept, folds=29), by_moments:
        assert_allclose([other.ridges, other.cv_mse], [found.ridges, found.cv_mse])
    assert found.solution.dropped == 1


def test_lone_rows_in_several_blocks_of_a_long_table():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5000, 70)), rng.normal(size=5000)
    X[:, :2] = 0
    X[[10, 4900], [0, 1]] = 1
    found = ridge_cv(X, y, [0], "loo").cv_mse[0]
    design = np.delete(np.c_[X[:, 2:], np.ones(5000)], [10, 4900], axis=0)
    others = np.delete(y, [10, 4900])
    coef, leverage = np.linalg.lstsq(design, others)[0], np.sum(np.linalg.qr(design)[0] ** 2, 1)
    lone = y[[10, 4900]] - X[[10, 4900], 2:] @ coef[:-1] - coef[-1]
    assert found == pytest.approx(
        np.mean(np.r_[(others - design @ coef) / (1 - leverage), lone] ** 2)
    )


def test_other_words_for_folds_are_refused():
    with pytest.raises(ValueError, match='give a number, "loo", or a label'):
        ridge_cv(range(9), range(9), folds="leave")
    with pytest.raises(ValueError, match="at least 2 folds"):
        ridge_cv([1], [1], folds="loo")
