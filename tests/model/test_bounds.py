"""Bounds on many targets, wide data and singular data, against the conditions for a minimum."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from truth import conditioned, exact_fit

import mmse

pytestmark = pytest.mark.filterwarnings("ignore::mmse.RankWarning")


def check_minimum(X, Y, fit, low, high, ridge=0.0, sums_to_one=False):
    """Check that no weight within the bounds lowers J + ridge ‖θ‖² by moving."""
    theta, Y = fit.coef.reshape(X.shape[1], -1), Y.reshape(len(X), -1)
    errors = Y - X @ theta - fit.intercept
    downhill = X.T @ errors / len(X) - ridge * theta
    tolerance = 1e-12 * np.abs(X.T) @ (np.abs(Y) + np.abs(X) @ np.abs(theta)) / len(X)
    up = np.where(theta < high, downhill - tolerance, -np.inf).max(axis=0)
    down = np.where(theta > low, downhill + tolerance, np.inf).min(axis=0)
    assert ((low <= theta) & (theta <= high)).all()
    assert_allclose(fit.mse, np.mean(errors**2, axis=0), rtol=1e-8, atol=1e-20)
    if sums_to_one:
        assert_allclose(theta.sum(axis=0), 1, rtol=1e-13)
        assert (up <= down).all()
    else:
        assert (up <= 0).all() and (down >= 0).all()


@pytest.mark.parametrize("noise", [0.05, 0])
@pytest.mark.parametrize(("high", "sums_to_one"), [(np.inf, False), (1, True), (0.25, True)])
def test_unmixing_many_spectra(high, sums_to_one, noise):
    rng = np.random.default_rng(0)
    pure = np.abs(rng.normal(size=(40, 6)).cumsum(axis=0)) + 5
    shares = rng.multinomial(4, [1 / 6] * 6, 300).T / 4
    Y = pure @ shares + noise * rng.normal(size=(40, 300))
    constraints = (np.ones(6), 1) if sums_to_one else None
    fit = mmse.fit(pure, Y, intercept=False, bounds=(0, high), constraints=constraints)
    check_minimum(pure, Y, fit, 0, high, sums_to_one=sums_to_one)
    if not noise and high >= 1:
        assert_allclose(fit.coef, shares, atol=1e-13)


@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(["plain", "repeated", "constant", "smooth", "units"]),
    shape=st.sampled_from([(30, 5), (30, 14), (6, 10), (6, 24)]),
    limits=st.sampled_from([(0, np.inf), (-0.1, 0.3), (-np.inf, 0.3)]),
    ridge=st.sampled_from([0, 1e-6, 0.1]),
    sums_to_one=st.booleans(),
)
def test_any_problem_ends_at_its_minimum(seed, kind, shape, limits, ridge, sums_to_one):
    rng = np.random.default_rng(seed)
    X, Y = rng.normal(size=shape), rng.normal(size=(shape[0], 2))
    if kind == "repeated":
        X[:, 1] = X[:, 0]
    if kind == "constant":
        X[:, 1] = 3
    if kind == "smooth":
        X = X.cumsum(axis=1).cumsum(axis=1).cumsum(axis=1)
    if kind == "units":
        X *= 10 ** rng.uniform(-4, 4, shape[1])
    constraints = (np.ones(shape[1]), 1) if sums_to_one else None
    fit = mmse.fit(X, Y, ridge=ridge, bounds=limits, constraints=constraints)
    check_minimum(X, Y, fit, *limits, ridge, sums_to_one)


@pytest.mark.parametrize("ridge", [1, 1e-5])
def test_smooth_wide_rows_in_a_box(ridge):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 400)).cumsum(axis=1)
    y = 30 * rng.normal(size=20)
    check_minimum(X, y, mmse.fit(X, y, ridge=ridge, bounds=(-0.05, 0.05)), -0.05, 0.05, ridge)


def test_a_ridge_leaves_a_tiny_column_its_tiny_weight():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2)) * [1e7, 1e-10]
    y = X @ [1, 1e15] + 1e6 * rng.normal(size=4000)
    free = mmse.fit(X, y, ridge=1e6)
    assert 0 < free.coef[1] < 1e-10
    assert_allclose(mmse.fit(X, y, ridge=1e6, bounds=(0, None)).coef, free.coef, rtol=1e-9)


@pytest.mark.parametrize("condition", [1e3, 1e7])
def test_the_free_weights_have_the_digits_of_any_fit(condition):
    rng = np.random.default_rng(0)
    X = conditioned(rng, 30, 5, condition) + 100
    y = X @ [3, 2, 1, 2, -0.01] + 1e-9 * rng.normal(size=30)
    fit = mmse.fit(X, y, bounds=([None, None, None, None, 0], None))
    theta, intercept, cost, _ = exact_fit(X[:, :4], y)
    assert_allclose([*fit.coef, fit.intercept, fit.mse], [*theta, 0, intercept, cost], rtol=1e-10)


@pytest.mark.filterwarnings("ignore::mmse.RankWarning")
def test_wide_data_may_have_every_weight_at_zero():
    X = np.random.default_rng(0).uniform(1, 2, (4, 3000))
    fit = mmse.fit(X, -np.ones(4), intercept=False, bounds=(0, None))
    assert not fit.coef.any()
    assert fit.mse == pytest.approx(1)


def test_too_many_weights_held_away_from_zero_are_refused_without_a_ridge():
    X = np.random.default_rng(0).uniform(1, 2, (4, 3000))
    options = {"intercept": False, "bounds": (1, None)}
    with pytest.raises(ValueError, match=r"hold 3,000 weights, but at most 2,000 .* add a ridge"):
        mmse.fit(X, -np.ones(4), **options)
    assert (mmse.fit(X, -np.ones(4), ridge=0.1, **options).coef == 1).all()
