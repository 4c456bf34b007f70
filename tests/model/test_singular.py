"""Rank, null space and the minimum-norm solution."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from truth import A, B, I, conditioned, exact_fit, normal

import mmse


def singular_fit(*data, **options):
    with pytest.warns(mmse.RankWarning) as caught:
        fit = mmse.fit(*data, **options)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    return fit


def test_dummy_trap():
    k = np.arange(3000)
    y = np.array([2, 3, 7])[k % 3] + np.where(k // 3 % 2, 1, -1)
    fit = singular_fit(np.eye(3)[k % 3], y)
    assert_allclose([fit.intercept, *fit.coef, fit.mse, fit.rank], [4, -2, -1, 3, 1, 2], rtol=1e-14)
    assert_allclose(np.abs(fit.null_space), np.full((3, 1), 3**-0.5))
    assert fit.condition == np.inf


def test_known_statistics():
    with pytest.warns(mmse.RankWarning):
        fit = mmse.solve(mmse.Moments([[1, 2], [2, 4]], [1, 2], 1))
    assert_allclose(fit.theta, [0.2, 0.4], rtol=1e-15)
    assert fit.mse == 0


def test_only_the_dependent_columns_are_named():
    celsius = np.random.default_rng(0).normal(size=40)
    with pytest.warns(mmse.RankWarning, match="rank 2 of 4: 'c', 'k', 'one' are"):
        fit = mmse.fit(
            {"c": celsius, "a": A, "k": celsius + 273.15, "one": 0.1 + 0 * A}, A + celsius
        )
    assert_allclose(fit.coef, [0.5, 1, 0.5, 0], atol=1e-13)


@pytest.mark.parametrize("terms", [2, 30])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_rounded_sum_is_dependent(dtype, terms):
    X = np.random.default_rng(1).normal(3, 1, (5000, terms)).astype(dtype)
    assert singular_fit(np.c_[X, X.sum(axis=1)], X[:, 0]).rank == terms


def test_a_column_constant_up_to_rounding():
    assert singular_fit(np.c_[A, np.where(I % 2, 0.3, 0.1 + 0.2)], B).coef[1] == 0


@given(st.integers(0, 2**32), st.integers(1, 4), st.integers(1, 4), st.sampled_from([0, 10, 60]))
def test_minimum_norm_in_the_users_units(seed, rank, extra, spread):
    rng = np.random.default_rng(seed)
    mixing = np.c_[np.eye(rank), rng.integers(-2, 3, (rank, extra))]
    X = rng.integers(-50, 50, (25, rank)) @ rng.permutation(mixing, axis=1)
    X, y = X * 2.0 ** rng.integers(-spread, spread + 1, rank + extra), rng.normal(size=25)
    fit = singular_fit(X, y)
    # The pseudo-inverse is the limit of a vanishing ridge.
    theta, intercept, cost, _ = exact_fit(X, y, ridge=Fraction(1, 10**200))
    assert fit.rank == rank
    assert np.linalg.norm(fit.theta - theta) <= 1e-10 * np.linalg.norm(theta)
    assert_allclose([fit.mse, fit.intercept], [cost, intercept], rtol=1e-10)


def test_a_duplicate_among_ill_conditioned_columns():
    rng = np.random.default_rng(2)
    X, y = conditioned(rng, 60, 5, 1e8), rng.normal(size=60)
    theta, _, cost, _ = exact_fit(X, y)
    fit = singular_fit(np.c_[X, X[:, 0]], y)
    assert fit.dependent == ("x0", "x5")
    assert_allclose(fit.theta, [theta[0] / 2, *theta[1:], theta[0] / 2], rtol=1e-10)
    assert fit.mse == pytest.approx(cost, rel=1e-11)


@pytest.mark.parametrize("kind", [float, complex])
def test_more_features_than_rows(kind):
    rng = np.random.default_rng(3)
    X, y = normal(rng, (8, 30), kind), normal(rng, 8, kind)
    fit = singular_fit(X, y, intercept=False)
    assert_allclose(fit.coef, X.conj().T @ np.linalg.solve(X @ X.conj().T, y), atol=1e-14)
    assert (fit.rank, fit.mse) == (8, 0)
    assert_allclose(fit.moments.phi @ fit.null_space, 0, atol=1e-13)
    assert_allclose(fit.null_space.conj().T @ fit.null_space, np.eye(22), atol=1e-14)


@pytest.mark.parametrize("X", [np.zeros((3, 2)), np.full((3, 2), 7.0), [[1.0, 2.0]]])
def test_nothing_to_learn_from(X):
    fit = singular_fit(X, [2.0] * len(X))
    assert (fit.rank, fit.intercept, fit.mse, *fit.coef) == (0, 2, 0, 0, 0)
    assert "rank of Φ" in str(fit)


def test_ridge_needs_no_rank():
    X = np.c_[A, A, 0 * A + 5]
    assert_allclose(mmse.fit(X, B, ridge=0.5).theta, exact_fit(X, B, ridge=0.5)[0], atol=1e-16)


def test_small_eigenvalues_keep_their_digits():
    X = (
        np.random.default_rng(4).normal(size=(30, 4))
        @ np.triu(np.ones((4, 4)))
        * [1e-9, 1e8, 1, 1e-4]
    )
    fit = mmse.fit(X, X[:, 0], intercept=False)
    with mpmath.workdps(80):
        data = mpmath.matrix(X.tolist())
        values = np.array(sorted(mpmath.eigsy(data.T * data / 30)[0], reverse=True), float)
    assert_allclose(fit.moments.eigenvalues, values, rtol=1e-11)
    assert fit.condition == pytest.approx(values[0] / values[-1], rel=1e-10)


def test_components():
    m = mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)
    leading = mmse.solve(m, components=1)
    assert_allclose([*leading.theta, leading.mse], [2.5, 2.5, 4.5])
    assert_allclose(mmse.solve(m, ridge=2, components=1).theta, [1.5, 1.5])
    assert_allclose(mmse.solve(m, components=2).theta, [2, 3])
    with pytest.raises(ValueError, match="components must be from 1 to 2"):
        mmse.solve(m, components=3)


@pytest.mark.parametrize("kind", ["plain", "standardised", "weighted"])
def test_the_dummy_trap_at_every_size(kind):
    rng = np.random.default_rng(5)
    for levels in [*range(2, 130, 3), 400]:
        rows = 100_000 // levels + 20 * levels
        X = np.eye(levels)[
            np.sort(np.arange(rows) % levels) if levels % 2 else rng.permutation(rows) % levels
        ]
        X = (X - X.mean(axis=0)) / X.std(axis=0) if kind == "standardised" else X
        weights = 0.1 + np.arange(rows) % 3 if kind == "weighted" else None
        assert singular_fit(X, np.arange(rows) % 7, weights).rank == levels - 1


T = np.linspace(0, 1, 200)


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "X",
    [T[:, None] ** np.arange(1, k) for k in (21, 40)]
    + [
        np.exp(-((T[:, None] - np.linspace(0, 1, k)) ** 2) / w)
        for k, w in [(30, 0.1), (50, 0.1), (80, 1)]
    ],
)
def test_a_spectrum_with_no_gap(X, dtype, noise):
    X, y = X.astype(dtype), np.sin(6 * T) + noise * np.random.default_rng(6).normal(size=200)
    fit = singular_fit(X, y)
    assert np.mean((y - fit.predict(X)) ** 2) == pytest.approx(fit.mse, rel=1e-4, abs=1e-12)
    assert fit.mse < noise**2 * 1.2 + 1e-4
    assert np.abs((X - X.mean(axis=0, dtype=float)) @ fit.null_space).max() < (
        1e-4 if dtype == np.float32 else 1e-9
    )


def test_the_null_space_of_a_hilbert_matrix():
    phi = 1 / (np.arange(16) + np.arange(1, 17)[:, None])
    m = mmse.Moments(phi, phi.sum(axis=1), phi.sum())
    assert_allclose(m.eigenvectors.T @ m.eigenvectors, np.eye(16), atol=1e-3)
    assert_allclose(m.eigenvectors * m.eigenvalues @ m.eigenvectors.T, phi, atol=1e-12)


@pytest.mark.parametrize("ridge", [1e-20, 1e-8, 1e-6])
def test_a_small_ridge_does_not_fit_rounding(ridge):
    X = np.c_[A / 10, A / 10 + 273.15].astype(np.float32)
    assert_allclose(mmse.fit(X, B, ridge=ridge).coef, singular_fit(X, B).coef, rtol=1e-4)
    X = np.c_[A, 3 * A, B] * 1e9
    assert_allclose(mmse.fit(X, I, ridge=ridge).coef, exact_fit(X, I, ridge=ridge)[0], rtol=1e-12)


@pytest.mark.parametrize("ridge", [0, 1])
@pytest.mark.parametrize(("dtype", "degree"), [("f4", 16), ("f4", 18), ("f8", 24)])
@pytest.mark.filterwarnings("ignore::mmse.RankWarning")
def test_the_minimum_norm_never_spoils_the_fit(dtype, degree, ridge):
    x = np.linspace(0, 100, 300)
    y = np.sin(0.06 * x) + 0.1 * np.random.default_rng(0).normal(size=300)
    X = (x[:, None] ** np.arange(1, degree + 1)).astype(dtype)
    fit = mmse.fit(X, y, ridge=ridge)
    assert 0.008 < fit.mse < 0.011
    assert np.mean((y - fit.predict(X)) ** 2) == pytest.approx(fit.mse, rel=1e-3)


@pytest.mark.parametrize("ridge", [0, 1])
@pytest.mark.parametrize(
    "x",
    [
        np.float32(1.7e9 + np.arange(600)),
        np.float16(2020 + np.arange(6)),
        np.float16(2020 + np.arange(6) % 2),
        np.float16(2020 + np.arange(6)) / 64,
        2.0**60 + 256 * np.arange(5),
    ],
)
def test_what_the_stored_values_resolve_is_kept(x, ridge):
    y = np.arange(len(x))
    assert_allclose(mmse.fit(x, y, ridge=ridge).coef, exact_fit(x, y, ridge=ridge)[0], rtol=1e-11)


@pytest.mark.parametrize(("start", "ridge"), [(1990, 0), (1990, 1e-9), (1990.3, 1e-9)])
def test_a_cubic_in_float32_years(start, ridge):
    t = start + np.arange(35)
    X, y = np.float32(t[:, None] ** [1.0, 2, 3]), (t - 2007) ** 3
    cost = exact_fit(X, y, ridge=ridge)[2]
    assert mmse.fit(X, y, ridge=ridge).mse == pytest.approx(cost, rel=1e-8)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("spread", [0.1, 1, 4])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_shares_that_sum_to_one_are_dependent(dtype, spread, order):
    rng = np.random.default_rng(7)
    for classes in 3, 9, 32, 150:
        odds = np.exp(np.asarray(spread * rng.normal(size=(2000, classes)), dtype, order))
        shares = odds / odds.sum(axis=1, keepdims=True)
        assert singular_fit(shares, rng.normal(size=2000)).rank == classes - 1


def test_a_rounded_mixture_of_whole_numbers_is_dependent():
    rng = np.random.default_rng(8)
    X = np.float32(rng.integers(0, 100, (500, 12)))
    for weights in rng.normal(size=(2, 12)), rng.uniform(size=(2, 12)):
        assert singular_fit(np.c_[X, X @ np.float32(weights.T)], X[:, 0]).rank == 12


def test_a_column_of_ones():
    X, y = np.c_[np.ones(40), A, B], 100 + A + 2 * B - 0.5 * (-1) ** I
    plain, through_origin = mmse.fit(X[:, 1:], y), mmse.fit(X, y, intercept=False)
    with pytest.warns(mmse.RankWarning, match="drop the column 'x0'"):
        assert mmse.fit(X, y).intercept_stderr == pytest.approx(0.18591, abs=5e-6)
    assert through_origin.r2 == pytest.approx(0.99676, abs=5e-6)
    assert_allclose(through_origin.vif[1:], plain.vif)
    assert through_origin.adjusted_r2 == pytest.approx(plain.adjusted_r2)
    dummies = np.eye(3)[I % 3]
    assert mmse.fit(dummies, y, intercept=False).r2 == pytest.approx(mmse.fit(dummies[:, 1:], y).r2)


@pytest.mark.parametrize("ridge", [0, 1e-5])
def test_components_keep_their_digits_over_twenty_decades_of_eigenvalues(ridge):
    rng = np.random.default_rng(5)
    rotation = np.linalg.qr(rng.normal(size=(4, 4)))[0]
    X = rng.normal(size=(30, 4)) * [1e7, 20, 3e-3, 5e-4] @ rotation
    y = X @ [1, -2, 3, 4] + rng.normal(size=30) / 1000
    with mpmath.workdps(80):
        rows = mpmath.matrix(X.tolist())
        values, vectors = mpmath.eigsy(rows.T * rows / 30)
        along = vectors.T * rows.T * mpmath.matrix(y.tolist()) / 30
        terms = (vectors[:, j] * along[j] / (values[j] + ridge) for j in (1, 2, 3))
        truth = np.array(sum(terms, mpmath.zeros(4, 1)).tolist(), float)[:, 0]
    fit = mmse.fit(X, y, intercept=False, ridge=ridge, components=3)
    assert_allclose(fit.theta, truth, rtol=1e-8)
