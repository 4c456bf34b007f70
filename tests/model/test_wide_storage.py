"""A saved wide fit tells no more than its moments do, and still gives the same figures."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import null_space
from truth import normal

import mmse

pytestmark = pytest.mark.filterwarnings("ignore::mmse.RankWarning")


def read_numbers(fit):
    """Save the fit, and return every number in the file."""
    fit.save("wide.json")
    numbers = []
    json.loads(Path("wide.json").read_text(), parse_float=lambda text: numbers.append(float(text)))
    return np.array(numbers)


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("weighted", [False, True])
def test_other_rows_with_the_same_moments_give_the_same_file(kind, weighted):
    rng = np.random.default_rng(0)
    rows = normal(rng, (7, 31), kind) + np.linspace(0, 300, 31)
    rows[:, :9] = 0  # a triangular factor without pivots would leave the rows unmixed
    w = rng.uniform(0.5, 2, 7) if weighted else np.ones(7)
    mean, root = np.average(rows, 0, w), np.sqrt(w)[:, None]
    across = null_space(root.T)
    rotation = across @ np.linalg.qr(normal(rng, (6, 6), kind))[0] @ across.T
    others = mean + rotation @ (root * (rows - mean)) / root
    ours, theirs = (read_numbers(mmse.fit(z[:, :-1], z[:, -1], w)) for z in (rows, others))
    assert np.abs(rows - others).max() > 1
    assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("ridge", [0, 1e-9])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", ["offsets", "units", "twins", "smooth", "integers", "one row"])
def test_a_loaded_wide_fit_has_the_same_figures(kind, intercept, ridge):
    rng = np.random.default_rng(1)
    X, y, w = rng.normal(size=(9, 20)), rng.normal(size=9), rng.uniform(0.1, 3, 9)
    X = {
        "offsets": X + 1e6,
        "units": X * np.logspace(-8, 8, 20),
        "twins": X[[0, 0, 1, 2, 3, 4, 5, 6, 7]],
        "smooth": X[:, :2] @ X[:2] + 1e-6 * X,
        "integers": (1e12 * X).astype(int) + 2**55,
        "one row": X,
    }[kind]
    count = 1 if kind == "one row" else 6
    fit = mmse.fit(X[:count], y[:count], w[:count], intercept, ridge)
    fit.save("wide.json")
    loaded = mmse.load("wide.json")
    assert_array_equal(loaded.moments.mean_x, fit.moments.mean_x)
    assert (loaded.rank, loaded.dependent) == (fit.rank, fit.dependent)
    assert_allclose(loaded.moments.eigenvalues, fit.moments.eigenvalues, rtol=1e-8)
    more = mmse.Moments.from_samples(X[count:], y[count:], w[count:])
    for moments, truth in (
        (loaded.moments, fit),
        (loaded.moments + more, mmse.fit(X, y, w, intercept, ridge)),
    ):
        again = mmse.solve(moments, ridge)
        assert np.linalg.norm(again.coef - truth.coef) <= 1e-11 * np.linalg.norm(truth.coef)
        assert again.rank == truth.rank
