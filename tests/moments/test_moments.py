"""Moments from every source, and what can be done with them."""

import dataclasses
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from truth import A, B, normal

import mmse
from mmse import Moments

KINDS = pytest.mark.parametrize("kind", [float, complex])


@KINDS
def test_conventions(kind):
    rng = np.random.default_rng(0)
    X, Y, w = normal(rng, (50, 3), kind) + 2, normal(rng, (50, 2), kind), rng.uniform(size=50)
    m, w = Moments.from_samples(X, Y, w), w / w.sum()
    assert_allclose(m.phi, X.T * w @ X.conj())
    assert_allclose(m.p, X.T * w @ Y.conj())
    assert_allclose(m.sigma2, w @ np.abs(Y) ** 2)
    assert_allclose(m.centered().phi, np.cov(X.T, aweights=w, bias=True))
    assert_allclose(np.r_[m.centered().mean_x, m.mean_y], w @ np.c_[X, Y])
    assert_allclose(m.eigenvectors * m.eigenvalues @ m.eigenvectors.conj().T, m.phi)
    assert (np.diff(m.eigenvalues) < 0).all()
    theta = normal(rng, (4, 3, 2), kind)
    assert_allclose(m.cost(theta), w @ np.abs(Y - X @ theta.conj()) ** 2)
    assert_allclose(m.gradient(theta), 2 * (m.phi @ theta - m.p))

    fit = mmse.fit(X, Y, w)
    error = Y - fit.predict(X)
    assert_allclose(fit.predict(X), X @ fit.coef + fit.intercept)
    assert_allclose(np.c_[X, np.ones(50)].T * w @ error.conj(), 0, atol=1e-14)
    assert_allclose(fit.error_covariance, error.T * w @ error.conj())
    assert_allclose(fit.moments.phi @ fit.theta, fit.moments.p)
    assert_allclose(fit.mse, fit.moments.cost(fit.theta))


@pytest.mark.parametrize(
    ("statistics", "theta", "cost"),
    [
        (([[2, 1], [1, 2]], [7, 8], 42), [2, 3], 4),
        (
            ([[1.1, 0.5], [0.5, 1.1]], [0.5272, -0.4458], 0.9486),
            [0.836270833333, -0.785395833333],
            0.157588554167,
        ),
        ((2, 1, 1), [0.5], 0.5),
    ],
)
def test_classroom_examples(statistics, theta, cost):
    fit = mmse.solve(Moments(*statistics))
    assert_allclose([*fit.theta, fit.mse], [*theta, cost], rtol=1e-11)
    assert fit.intercept == 0


def test_rounded_moments_of_an_exact_singular_fit_are_accepted():
    X = np.random.default_rng(1).normal(size=(10_000, 6))
    z = np.c_[X, X @ np.arange(6) / 7, X.sum(axis=1)]
    joint = z.T @ z / len(z)
    with pytest.warns(mmse.RankWarning, match="rank 6"):
        assert mmse.solve(Moments(joint[:7, :7], joint[:7, 7], joint[7, 7])).mse < 1e-13


def test_targets_given_without_their_covariance():
    fit = mmse.solve(Moments([[2]], [[2, 4]], [3, 10]))
    assert_allclose(fit.mse, [1, 2])
    assert_allclose(fit.moments.cost(fit.theta), [1, 2])
    with pytest.warns(mmse.UndefinedWarning, match="give sigma2 as the matrix"):
        assert np.isnan(fit.error_covariance[0, 1])


@KINDS
@pytest.mark.parametrize("noise", [0.5, 1e-18])
def test_linear_model(kind, noise):
    H, prior = normal(np.random.default_rng(2), (4, 2), kind), np.array([[2, 1], [1, 3]])
    fit = mmse.solve(Moments.from_linear_model(H, prior, noise))
    posterior = np.linalg.inv(np.linalg.inv(prior) + H.conj().T @ H / noise)
    assert_allclose(fit.error_covariance, posterior, rtol=1e-9)
    assert_allclose(fit.coef.T, posterior @ H.conj().T / noise, rtol=1e-9)


@pytest.mark.parametrize(
    ("dist", "variance"),
    [
        (stats.randint(1, 7), 35 / 12),
        (stats.randint(-4, 5), 60 / 9),
        (stats.bernoulli(0.3), 0.21),
        (stats.poisson(1000), 1000),
        (stats.geom(0.01), 9900),
        (stats.rv_discrete(values=([0.5, 2.5], [0.5, 0.5]))(loc=3), 1),
        (stats.norm(1e3, 1e-2), 1e-4),
        (stats.beta(0.5, 0.5), 1 / 8),
        (stats.t(3), 3),
        (stats.lognorm(1), (math.e - 1) * math.e),
    ],
)
def test_variances(dist, variance):
    m = Moments.from_distribution(dist, lambda u: u, lambda u: u)
    assert m.centered().sigma2 == pytest.approx(variance, rel=1e-10)
    assert m.count is None


@pytest.mark.parametrize(
    ("target", "theta", "cost"),
    [
        (lambda u: u**3, 3, 6),
        (lambda u: u > 0.3, stats.norm.pdf(0.3), stats.norm.sf(0.3) - stats.norm.pdf(0.3) ** 2),
    ],
)
def test_functions_of_a_normal(target, theta, cost):
    fit = mmse.solve(Moments.from_distribution(stats.norm(), lambda u: [u], target))
    assert_allclose([*fit.theta, fit.mse], [theta, cost], rtol=1e-11)


@pytest.mark.parametrize("dist", [stats.cauchy(), stats.t(2), stats.norm(0, -1)])
def test_distributions_without_moments(dist):
    with pytest.raises(ValueError, match=r"too heavy|invalid parameters"):
        Moments.from_distribution(dist, lambda u: u, lambda u: u)


def test_merging_matches_columns_by_name():
    y = A * B
    merged = Moments.from_samples({"a": A[:9], "b": B[:9]}, y[:9]) + Moments.from_samples(
        {"b": B[9:], "a": A[9:]}, y[9:]
    )
    assert_allclose(merged.phi, np.c_[A, B].T @ np.c_[A, B] / 40, rtol=1e-14)
    assert_allclose(merged.select(["b"]).p, [B @ y / 40], rtol=1e-14)
    assert merged.count == 40


def test_merging_unlike_moments():
    m = Moments.from_samples({"a": A}, B)
    for other in (
        Moments.from_samples({"b": A}, B),
        Moments.from_samples(np.c_[A, B], B),
        Moments.from_samples(A, np.c_[A, B]),
    ):
        with pytest.raises(ValueError, match="unlike columns"):
            m + other
    with pytest.raises(ValueError, match="no row count"):
        m + Moments(1, 0, 1)
    with pytest.raises(ValueError, match="without means"):
        Moments(1, 0, 1).centered()


def test_results_are_immutable_and_can_be_pickled():
    fit = mmse.fit(A, B)
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.ridge = 1
    with pytest.raises(AttributeError):
        fit.notes = 1
    m = fit.moments
    for array in fit.theta, fit.coef, m.phi, m.p, m.mean_x, m.eigenvalues, m.eigenvectors:
        assert not array.flags.writeable
        assert array.base is None or not array.base.flags.writeable
    assert_array_equal(pickle.loads(pickle.dumps(fit)).stderr, fit.stderr)


def test_awkward_functions_of_an_outcome():
    def mean(dist, target):
        return Moments.from_distribution(dist, lambda u: 1, target).mean_y

    assert mean(stats.uniform(), lambda u: 0.2 < u < 0.205) == pytest.approx(0.005)
    assert mean(stats.norm(), lambda u: 0.2 < u < 0.21) == pytest.approx(
        np.diff(stats.norm.cdf([0.2, 0.21]))[0]
    )
    assert mean(stats.uniform(), lambda u: math.log(1 - u)) == pytest.approx(-1)
    assert mean(stats.poisson(3), lambda u: [5, 7][u % 2]) == pytest.approx(6 - math.exp(-6))


def test_the_cost_far_from_the_minimum():
    assert Moments(1e160, 0, 1e-160).cost(2) == pytest.approx(4e160)


def test_a_heavy_tail_without_far_quantiles():
    m = Moments.from_distribution(stats.f(5, 10), lambda u: u, lambda u: u)
    assert m.centered().sigma2 == pytest.approx(65 / 48, rel=1e-6)
