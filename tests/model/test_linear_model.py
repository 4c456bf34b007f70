"""`lmmse` against the textbook formula in exact rationals."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from truth import normal, rational, solve_exactly

import mmse


def exact(H, x, signal_cov, noise_cov):
    """The mean and the covariance for real data, by the gain C Hᵀ (H C Hᵀ + N)⁻¹."""
    H, x, C, N = (rational(np.asarray(a, float)) for a in (H, x, signal_cov, noise_cov))
    gain = np.array([solve_exactly(H @ C @ H.T + N, row) for row in C @ H.T])
    return (gain @ x).astype(float), (C - gain @ H @ C).astype(float)


def textbook(H, x, C, N, mean):
    gain = C @ H.conj().mT @ np.linalg.inv(H @ C @ H.conj().mT + N)
    return mean + (gain @ (x[..., None] - H @ mean[..., None]))[..., 0], C - gain @ H @ C


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("shape", [(2, 2), (3, 5), (40, 4)])
@pytest.mark.parametrize(
    "stacks", [((), ()), ((6,), (6,)), ((), (7,)), ((6,), (3, 1)), ((2, 1, 3), (4, 3))]
)
def test_each_form_of_covariance_and_each_broadcast(kind, shape, stacks):
    rng, (m, n) = np.random.default_rng(0), shape
    H, x = normal(rng, stacks[0] + shape, kind), normal(rng, (*stacks[1], m), kind)

    def forms(size):
        root = normal(rng, (*stacks[0], size, size + 2), kind)
        variances = rng.uniform(0.5, 2, (*stacks[0], 1, size))
        matrix = root @ root.conj().mT
        return [(0.5, 0.5 * np.eye(size)), (variances, variances * np.eye(size)), (matrix, matrix)]

    for (signal, C), (noise, N), mean in zip(forms(n), forms(m), normal(rng, (3, n)), strict=True):
        post = mmse.lmmse(H, x, signal, noise, mean)
        estimate, cov = textbook(H, x, C, N, mean)
        cov = np.broadcast_to(cov, (*estimate.shape, n))
        power, mse = C.diagonal(0, -2, -1).real, cov.diagonal(0, -2, -1).real
        assert_allclose(post.mean, estimate, 1e-8, 1e-10)
        assert_allclose(post.cov, cov, 1e-8, 1e-10)
        assert_allclose(post.sinr, power / mse - 1, 1e-8)
        assert_allclose(post.unbiased, mean + (estimate - mean) / (1 - mse / power), 1e-7)


@pytest.mark.parametrize("shape", [(2, 4), (4, 4), (6, 3)])
@pytest.mark.parametrize("noise", [1e-3, 1e-12, 1e-22, 1e-40, "mixed"])
@pytest.mark.parametrize("prior", ["white", "singular"])
def test_hard_members_keep_their_digits(shape, noise, prior):
    rng, (m, n) = np.random.default_rng(1), shape
    H = rng.normal(size=(6, m, n))
    H[:3, :, 1] = H[:3, :, 0] + 1e-7 * H[:3, :, 1]
    root = np.eye(n) if prior == "white" else rng.integers(-3, 4, (n, n - 1))
    variances = np.r_[0, 1e-30, np.ones(m - 2)] if noise == "mixed" else np.full(m, noise)
    x = H @ root @ rng.normal(size=root.shape[1]) + np.sqrt(variances) * rng.normal(size=(6, m))
    post = mmse.lmmse(H, x, root @ root.T, variances)
    for i in 0, 5:
        mean, cov = exact(H[i], x[i], root @ root.T, np.diag(variances))
        # A matrix's root is rounded, and the condition of H magnifies that.
        tolerance = 1e-11 if prior == "white" or i else 1e-7
        assert_allclose(post.mean[i], mean, 0, tolerance * np.abs(mean).max())
        assert_allclose(post.mse[i], cov.diagonal(), 10 * tolerance)


def test_no_prior_and_no_noise():
    rng = np.random.default_rng(2)
    H, s = normal(rng, (5, 4, 3), complex), normal(rng, (5, 3), complex)
    x = (H @ s[..., None])[..., 0]
    forced = mmse.lmmse(H, x, np.inf, 2)
    assert_allclose(forced.unbiased, s)
    assert_allclose(forced.cov, 2 * np.linalg.inv(H.conj().mT @ H), atol=1e-12)
    for noise in 0, np.zeros((4, 4)):
        exactly = mmse.lmmse(H, x, 1, noise)
        assert_allclose(exactly.mean, s)
        assert not exactly.mse.any()
    common = mmse.lmmse([[1], [2]], [4, 7], 1, np.ones((2, 2)))  # the difference has no noise
    assert_allclose([common.mean, common.mse], [[3], [0]])
    known = mmse.lmmse([[1, 1]], [5], [0, np.inf], 1, [2, 0])
    assert_allclose([known.mean, known.mse], [[2, 3], [0, 1]])


@pytest.mark.filterwarnings("ignore::mmse.RankWarning")
@pytest.mark.parametrize("prior", [2, np.inf, [np.inf, 0, 1]])
@pytest.mark.parametrize("noise", [0.3, 1e-10])
def test_updates_give_what_all_the_observations_do(prior, noise):
    rng = np.random.default_rng(3)
    H = normal(rng, (5, 6, 3), complex)
    x = H.sum(axis=2) + noise**0.5 * normal(rng, (5, 6), complex)
    post, whole = mmse.lmmse(H[:, :1], x[:, :1], prior, noise, 1), mmse.lmmse(H, x, prior, noise, 1)
    for row in range(1, 6):
        post = post.update(H[:, [row]], x[:, [row]], noise)
    for name in "mean", "mse", "unbiased":
        assert_allclose(getattr(post, name), getattr(whole, name), 1e-9)


def test_undetermined_signals_are_told_apart():
    with pytest.warns(mmse.RankWarning, match="undetermined"):
        post = mmse.lmmse([[1, 1, 0], [0, 0, 2]], [4, 6], np.inf, 1)
    assert_allclose([post.mean, post.mse], [[2, 2, 3], [np.inf, np.inf, 0.25]])


def test_many_observations():
    H = np.random.default_rng(4).normal(size=(200_000, 2))
    post = mmse.lmmse(H, H @ [1, 2], 1, np.full(len(H), 4.0))
    assert_allclose(post.cov, np.linalg.inv(H.T @ H / 4 + np.eye(2)), 1e-9)


def test_bad_input_names_its_member():
    H, x, noise = np.ones((9, 2, 2)), np.ones((9, 2)), np.tile(np.eye(2) + 1, (9, 1, 1))
    x[4, 1], noise[6, 0, 0] = np.nan, -1
    with pytest.raises(ValueError, match="member 4: x has a missing value"):
        mmse.lmmse(H, x, 1, 1)
    with pytest.raises(ValueError, match="member 6: noise_cov is not positive"):
        mmse.lmmse(H, x, 1, noise)
    with pytest.raises(ValueError, match=r"noise_cov has shape \(9,\)"):
        mmse.lmmse(H, x, 1, np.ones(9))
    with pytest.raises(ValueError, match="H has an infinite value"):
        mmse.lmmse([[np.inf]], [1], 1, 1)


def test_a_posterior_prints_pickles_and_saves(tmp_path):
    rng = np.random.default_rng(5)
    H, x = normal(rng, (50, 3, 2), complex), normal(rng, (50, 3), complex)
    post = mmse.lmmse(H, x, [1, np.inf], 0.1)
    post.save(tmp_path / "post.json")
    for copy in mmse.load(tmp_path / "post.json"), pickle.loads(pickle.dumps(post)):
        assert_array_equal(copy.unbiased, post.unbiased)
        assert_allclose(copy.update(H, x, 1).cov, post.update(H, x, 1).cov, 1e-13)
    assert len(str(post).splitlines()) == 5


@pytest.mark.parametrize("noise", [1, 1e-7, 1e-14])
def test_the_moments_of_a_tall_model_give_the_same_estimate(noise, tmp_path):
    rng = np.random.default_rng(6)
    H, x = normal(rng, (200, 2), complex), normal(rng, 200, complex)
    variances = noise * rng.uniform(1, 2, 200)
    m, post = mmse.Moments.from_linear_model(H, 4, variances), mmse.lmmse(H, x, 4, variances)
    mmse.solve(m).save(tmp_path / "fit.json")
    for fit in mmse.solve(m), mmse.load(tmp_path / "fit.json"):
        assert_allclose(fit.predict(x), post.mean, 1e-9)
        assert_allclose(fit.mse, post.mse, 1e-9)
    assert_allclose(m.phi, 4 * H @ H.conj().T + np.diag(variances))
