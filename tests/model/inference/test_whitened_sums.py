"""Robust errors from rows that are whitened first: many targets, a singular Φ, and wide data."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from truth import normal

import mmse

pytestmark = pytest.mark.filterwarnings("ignore::mmse.RankWarning", "ignore::mmse.UndefinedWarning")


def compute_hc0(X, Y, weights):
    """Return the standard errors, (features, targets), from the textbook's sandwich."""
    A = np.column_stack([X, np.ones(len(X))])
    influence = np.linalg.solve(A.conj().T * weights @ A, A.conj().T * weights)
    residuals = Y - A @ influence @ Y
    return np.sqrt(np.abs(influence) ** 2 @ np.abs(residuals) ** 2)[:-1]


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("stack", [(), (5,)])
def test_more_targets_than_features(kind, stack):
    rng = np.random.default_rng(0)
    X, Y = normal(rng, (*stack, 30, 2), kind) + 3, normal(rng, (*stack, 30, 7), kind)
    weights = rng.uniform(1, 2, (*stack, 30))
    X[..., 0, 0] = np.nan
    fit = mmse.fit(X, Y, weights, cov_type="HC0", missing="drop")
    for i in np.ndindex(stack):
        assert_allclose(fit.stderr[i], compute_hc0(X[i][1:], Y[i][1:], weights[i][1:]), 1e-11)


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("ways", [1, 2])
def test_clustered_errors_of_many_targets_are_those_of_each(kind, ways):
    rng = np.random.default_rng(3)
    X = {"x": normal(rng, 200, kind), "kind": rng.choice(list("abcdefghij"), 200)}
    X["x"][0] = np.nan
    Y, labels = normal(rng, (200, 14), kind), list(rng.integers(0, 30, (2, 200)))
    options = {"cluster": labels if ways == 2 else labels[0], "missing": "drop"}
    wanted = np.transpose([mmse.fit(X, y, **options).stderr for y in Y.T])
    assert_allclose(mmse.fit(X, Y, **options).stderr, wanted, 1e-10)


def test_a_singular_phi_leaves_the_other_errors_alone():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(30, 3)), rng.normal(size=30)
    fit = mmse.fit(X[:, [0, 1, 2, 2]], y, cov_type="HC0")
    assert_allclose(fit.stderr[:2], compute_hc0(X, y, 1)[:2], 1e-13)


def test_wide_data_forms_no_phi():
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(6, 2000)), rng.normal(size=6)
    options = {"weights": np.full(6, 2), "weight_type": "frequency", "cov_type": "HC0"}
    mmse.fit(X[:, :50], y, **options)  # so that imports are not counted
    tracemalloc.start()
    mmse.fit(X, y, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * X.nbytes
