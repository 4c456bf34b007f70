"""A posterior's gain and transform, missing observations, and large and sparse models."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from truth import ROOT, normal, rational, solve_exactly

import mmse

KINDS = pytest.mark.parametrize("kind", [float, complex])


def adjoint(a):
    return a.conj().mT


def draw_covariance(rng, shape, kind=float, rank=None):
    root = normal(rng, (*shape, rank or shape[-1] + 2), kind)
    return root @ adjoint(root) / root.shape[-1]


def textbook_gain(H, C, N):
    return adjoint(np.linalg.solve(H @ C @ adjoint(H) + N, H @ C))


def exact_gain(H, C, N):
    return np.array([solve_exactly(H @ C @ H.T + N, row) for row in C @ H.T])


def without_a_prior(signals):
    with pytest.warns(mmse.RankWarning):
        return mmse.lmmse(np.zeros((1, signals)), [0], np.inf, 1)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from([((), ()), ((), (2, 3)), ((), (30,)), ((5,), (5,)), ((5,), (2, 1))]),
    st.sampled_from([(1, 1), (2, 4), (12, 5), (70, 2), (70, 1), (6, 70)]),
    st.sampled_from([float, complex]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_gaps_gain_and_transform_follow_the_textbook(stacks, shape, kind, full_C, full_N, has_gaps):
    (m, n), rng = shape, np.random.default_rng(sum(shape))
    H, x = normal(rng, (*stacks[0], m, n), kind), normal(rng, (*stacks[1], m), kind)
    C = draw_covariance(rng, (n,), kind, max(n - 1, 1)) if full_C else np.diag(1 + rng.random(n))
    N = draw_covariance(rng, (m,), kind) + np.eye(m) if full_N else np.diag(1 + rng.random(m))
    is_seen, mean = rng.random(x.shape) > 0.3 * has_gaps, normal(rng, n, kind)
    post = mmse.lmmse(H, np.where(is_seen, x, np.nan), C, N, mean, missing="drop")

    stack = np.broadcast_shapes(*stacks)
    member = tuple(size - 1 for size in stack)
    H, x = np.broadcast_to(H, (*stack, m, n))[member], np.broadcast_to(x, (*stack, m))[member]
    assert post.dropped == np.broadcast_to(~is_seen, (*stack, m)).sum()
    seen = np.broadcast_to(is_seen, (*stack, m))[member]
    gain = np.zeros((n, m), kind)
    gain[:, seen] = textbook_gain(H[seen], C, N[np.ix_(seen, seen)])
    estimate, cov = mean + gain @ (x - H @ mean), C - gain @ H @ C
    assert_allclose(post.gain[member], gain, 0, 1e-11)
    assert_allclose(post.mean[member], estimate, 0, 1e-11)
    assert_allclose(post.cov[member], cov, 0, 1e-11)

    F, Q = normal(rng, (3, n), kind), draw_covariance(rng, (3,), kind, 1)
    moved = post.transform(F, Q)
    assert_allclose(moved.mean[member], F @ estimate, 0, 1e-10)
    assert_allclose(moved.cov[member], F @ cov @ adjoint(F) + Q, 0, 1e-10)
    assert_allclose(moved.gain[member], F @ gain, 0, 1e-10)


@pytest.mark.parametrize("shape", [(2, 4), (3, 3), (5, 2)])
@pytest.mark.parametrize("noise", [1e-2, 1e-5, 1e-8, 1e-11, 1e-30])
def test_the_gain_keeps_its_digits_in_faint_noise(shape, noise):
    rng, (m, n) = np.random.default_rng(0), shape
    H, x = rng.normal(size=shape), rng.normal(size=m)
    exact = rational(H), rational(np.eye(n)), rational(noise * np.eye(m))
    gain, post = exact_gain(*exact), mmse.lmmse(H, x, 1, noise)
    assert_allclose(post.gain, gain.astype(float), 0, 1e-11)
    assert_allclose(post.mean, (gain @ rational(x)).astype(float), 0, 1e-11)
    assert_allclose(post.mse, (1 - (gain @ exact[0]).diagonal()).astype(float), 1e-11)


def test_the_gain_of_many_observations_with_an_exact_one():
    noise = np.r_[0, np.ones(99_999)]
    post = mmse.lmmse(np.c_[np.ones(100_000), noise], noise, np.inf, noise)
    assert_allclose(post.gain[:, 0], [1, -1])
    assert_allclose(post.gain[:, 1:].T * 99_999, np.tile([0, 1], (99_999, 1)), 0, 1e-9)


def test_overwriting_H_never_gives_a_wrong_gain():
    for members in 10, 140_000:
        H, x = np.ones((members, 2, 2)), np.ones((members, 2))
        kept, stale = mmse.lmmse(H, x, 1, 1), mmse.lmmse(H, x, 1, 1)
        assert_allclose(kept.gain[0], 0.2)
        H *= -1
        if members == 10:
            assert_allclose(stale.gain[0], 0.2)
    with pytest.raises(ValueError, match="overwritten"):
        _ = stale.gain


def test_a_kalman_filter_against_exact_rationals():
    rng = np.random.default_rng(1)
    F, H = np.array([[1, 0.5], [0, 1]]), np.array([[1.0, 0]])
    Q, N = np.array([[0.25, 0.5], [0.5, 1]]), np.array([[2.0**-20]])
    post = mmse.lmmse(H, [np.nan], 1024, 1, missing="drop")
    mean, C = rational(np.zeros(2)), rational(1024 * np.eye(2))
    exact_F, exact_H = rational(F), rational(H)
    for x in rng.integers(-9, 9, (8, 1)) * 1.0:
        post = post.transform(F, Q).update(H, x, N)
        mean, C = exact_F @ mean, exact_F @ C @ exact_F.T + rational(Q)
        gain = exact_gain(exact_H, C, rational(N))
        mean, C = mean + gain @ (rational(x) - exact_H @ mean), C - gain @ exact_H @ C
        for found, truth in (post.mean, mean), (post.mse, C.diagonal()), (post.gain, gain):
            assert_allclose(found, truth.astype(float), 1e-10, 1e-12 * (found is post.mean))


@KINDS
def test_a_long_run_settles_on_the_riccati_solution_and_does_not_grow(kind):
    rng = np.random.default_rng(2)
    F, H = normal(rng, (4, 4), kind) / 2, normal(rng, (2, 4), kind)
    Q, post, sizes = draw_covariance(rng, (4,), kind, 1), mmse.lmmse(H, [0, 0], 1e6, 1), []
    for step in range(400):
        post = post.update(H, [1, -1], 1e-4).transform(F, Q)
        if step % 100 == 99:
            sizes.append(len(pickle.dumps(post)))
    settled = linalg.solve_discrete_are(adjoint(F), adjoint(H), Q, 1e-4 * np.eye(2))
    assert_allclose(post.cov, settled, 1e-8)
    assert len(set(sizes)) == 1


@pytest.mark.filterwarnings("ignore::mmse.RankWarning")
@pytest.mark.parametrize("stack", [(), (6,)])
def test_a_track_without_a_prior_is_the_least_squares_line(stack):
    rng = np.random.default_rng(3)
    readings, post = rng.normal(size=(7, *stack, 1)), without_a_prior(2)
    for x in readings:
        post = post.transform([[1, 0.3], [0, 1]]).update([[1, 0]], x, np.ones((*stack, 1, 1)))
    design = np.c_[np.ones(7), 0.3 * np.arange(-6, 1)]
    assert_allclose(post.mean.T, np.linalg.pinv(design) @ readings[..., 0], 1e-11)
    assert_allclose(post.cov - np.linalg.inv(design.T @ design), 0, 0, 1e-12)


def test_what_is_undetermined_stays_so_until_it_is_observed():
    post = without_a_prior(2)
    for _ in range(3):
        with pytest.warns(mmse.RankWarning):
            post = post.update([0.3, 0.7], 1, 1)
    assert np.isinf(post.mse).all()
    seen = post.transform([[0.3, 0.7], [1, 0]], 1)
    assert_allclose([seen.mean[0], *seen.mse], [1, 4 / 3, np.inf])


def test_what_is_known_exactly_stays_so():
    post = mmse.lmmse([[1, -1, 0]], [0.3], [1, 2, 3], 0)
    Q = np.array([[1, 1, 0.5], [1, 1, 0.5], [0.5, 0.5, 1]])
    for _ in range(30):
        before = post.transform(1, Q)
        post = before.update([1, -1, 0], 0.3, 0)
        assert_allclose(post.cov, before.cov, 1e-12)
        assert_allclose(post.mean, [0.1, -0.2, 0], 0, 1e-12)
    assert post.transform([1, -1, 0]).mse == 0


def test_a_stack_of_maps_and_of_noises():
    post = mmse.lmmse(np.eye(2), [2, 4], 1, 1)
    moved = post.transform(np.arange(3)[:, None, None] * np.eye(2), np.ones((4, 1, 1, 1)))
    assert_allclose(moved.mean, np.broadcast_to([[0, 0], [1, 2], [2, 4]], (4, 3, 2)))
    assert_allclose(moved.mse[3, :, 0], [1, 1.5, 3])


def test_maps_of_small_integers_do_not_overflow():
    F = np.array([[100]], np.int8)
    assert_allclose(mmse.lmmse([[1]], [1], 1, 1).transform(F).transform(F).gain, [[5000]])


def test_a_map_goes_by_its_labels():
    post = mmse.lmmse(pd.DataFrame({"a": [1, 0], "b": [0, 1]}), [2, 4], 1, 1)
    F = pd.DataFrame({"b": [1, 0], "a": [1, 1]}, index=["sum", "first"])
    moved = post.transform(F, pd.Series({"first": 0, "sum": 5}))
    assert moved.names == ("sum", "first")
    assert_allclose([moved.mean, moved.mse], [[3, 1], [6, 0.5]])
    assert post.transform(0.5).names == ("a", "b")
    assert_allclose(post.transform(pd.Series({"b": 1, "a": 0})).mean, [2])


@pytest.mark.parametrize(
    ("F", "noise", "message"),
    [
        (np.eye(3), 0, r"F has shape \(3, 3\)"),
        ([[1, np.nan]], 0, "F has a missing value"),
        (np.eye(2), -1, "negative"),
        (np.eye(2), np.inf, "infinite variance"),
        (np.eye(2), [[1, 2], [2, 1]], "noise_cov is not positive semidefinite"),
        ([[1, 1]], [1, 1], "noise_cov has shape"),
    ],
)
def test_a_bad_map_is_refused(F, noise, message):
    with pytest.raises(ValueError, match=message):
        mmse.lmmse(np.eye(2), [2, 4], 1, 1).transform(F, noise)


def test_a_covariance_that_changes_in_place_is_read_again():
    post, Q = mmse.lmmse([[1]], [0], 1, 1), np.ones(1)
    first = post.transform(1, Q)
    Q *= 2
    assert_allclose([first.mse, post.transform(1, Q).mse], [[1.5], [2.5]])


def test_sinr_is_undefined_without_a_prior():
    post = mmse.lmmse(np.eye(2), [1, 1], [np.inf, 3], 0.5)
    with pytest.warns(mmse.UndefinedWarning, match="sinr is undefined"):
        assert_allclose(post.sinr, [np.nan, 6])
    moved = post.transform([1, 0], 1)
    with pytest.warns(mmse.UndefinedWarning, match="new prior"):
        assert np.isnan(moved.sinr).all()
    assert_allclose(moved.update([1], 1, 0.5).sinr, [3])


def test_gaps_of_every_kind():
    H, x = np.array([[1.0], [np.nan], [1], [1]]), np.ma.array([3, 9, 5, 9], mask=[0, 0, 0, 1])
    post = mmse.lmmse(H, x, 0.5, [1, np.nan, 1, 0], missing="drop")
    assert_allclose([*post.mean, *post.mse, post.dropped], [2, 0.25, 2])
    assert_allclose(post.update([1], None, 1, missing="drop").mse, [0.25])
    with pytest.raises(ValueError, match="x has an infinite value"):
        mmse.lmmse(H, [np.inf, 1, 1, 1], 1, 1, missing="drop")
    with pytest.raises(ValueError, match='missing must be "raise" or "drop"'):
        mmse.lmmse(H, x, 1, 1, missing="dorp")


@KINDS
@pytest.mark.parametrize("shape", [(30, 400), (600, 60)])
@pytest.mark.parametrize("has_matrix", [False, True])
def test_a_sparse_H_gives_the_textbook_estimate(kind, shape, has_matrix):
    rng, (m, n) = np.random.default_rng(4), shape
    H, x = normal(rng, shape, kind) * (rng.random(shape) < 0.05), normal(rng, (3, m), kind)
    C = draw_covariance(rng, (n,), kind) if has_matrix else np.diag(1 + rng.random(n))
    x[1, 2] = H[5] = np.nan
    posts = [mmse.lmmse(sparse.coo_matrix(H), some, C, 0.1, missing="drop") for some in (x[1], x)]
    seen = np.delete(np.arange(m), [2, 5])
    gain = textbook_gain(H[seen], C, 0.1 * np.eye(m - 2))
    for post, member in zip(posts, [(), 1], strict=True):
        assert_allclose(post.mean[member], gain @ x[1, seen], 0, 1e-10)
        assert_allclose(post.cov[member], C - gain @ H[seen] @ C, 0, 1e-10)
    assert_allclose(posts[0].gain[:, seen], gain, 0, 1e-10)
    with pytest.raises(ValueError, match=r"H has a missing value \(NaN\) at row 5"):
        mmse.lmmse(sparse.csr_array(H), x[0], 1, 1)
    with pytest.raises(ValueError, match="x has a missing value"):
        mmse.lmmse(sparse.csr_array(shape), x[1], 1, 1)


@pytest.mark.parametrize("floor", [0, 0.25])
@pytest.mark.parametrize("noise", [0.1, 1e-9])
def test_an_ofdm_channel_against_its_closed_form(floor, noise):
    """With evenly spaced pilots each path is estimated alone, and a white floor aliases onto it."""
    n, spacing, rng = 192, 4, np.random.default_rng(5)
    F = np.exp(-2j * np.pi * (np.outer(np.arange(n), np.arange(n)) % n) / n)
    profile = np.r_[0.7 ** np.arange(12), np.zeros(n - 12)] + floor / n
    units = 10.0 ** rng.integers(-20, 20, n)
    prior = F * profile @ adjoint(F) * units * units[:, None]
    x, H = normal(rng, n // spacing, complex), (np.eye(n) / units)[::spacing]
    if not floor:
        x = F[::spacing, :12] @ x[:12]
    post = mmse.lmmse(H, x, prior, noise)

    aliased = np.tile(profile.reshape(spacing, -1).sum(axis=0), spacing)
    shrinkage = profile / (aliased + noise / len(x))
    paths = shrinkage * np.tile(np.fft.ifft(x), spacing)
    assert_allclose(post.mean / units, F @ paths, 0, 1e-10)
    errors = profile * (aliased - profile + noise / len(x)) / (aliased + noise / len(x))
    assert_allclose((post.mse / units**2).mean(), errors.sum(), 1e-9)
    assert_array_equal(post.cov, adjoint(post.cov))
    again, twice = post.update(H, x, noise), mmse.lmmse(H, x, prior, noise / 2)
    assert_allclose(again.mse, twice.mse, 1e-8)


@pytest.mark.parametrize("rank", [5, 150])
@pytest.mark.parametrize(
    ("change", "mirrored", "message"),
    [(np.nan, 0, "has a missing value"), (0.01, 0, "is not symmetric"), (9, 9, "is not positive")],
)
def test_one_impossible_entry_of_a_large_prior_is_found(rank, change, mirrored, message):
    prior = draw_covariance(np.random.default_rng(6), (140,), rank=rank)
    for i, j in (3, 137), (137, 3):
        damaged = prior.copy()
        damaged[i, j] += change
        damaged[j, i] += mirrored
        with pytest.raises(ValueError, match=f"signal_cov {message}"):
            mmse.lmmse(np.eye(2, 140), [1, 2], damaged, 1)


def test_generalised_least_squares_in_autoregressive_noise():
    rng, size, rho = np.random.default_rng(7), 200, 0.9
    H, x = np.c_[np.ones(size), np.arange(size)], rng.normal(size=size)
    whitener = np.eye(size) - rho * np.eye(size, k=-1)
    whitener[0, 0] = np.sqrt(1 - rho**2)
    post = mmse.lmmse(H, x, np.inf, linalg.toeplitz(rho ** np.arange(size)) / (1 - rho**2))
    assert_allclose(post.gain, np.linalg.pinv(whitener @ H) @ whitener, 0, 1e-12)
    assert_allclose(post.mean, post.gain @ x, 1e-10)


def test_every_kind_of_posterior_saves_whole(tmp_path):
    rng = np.random.default_rng(8)
    H, x = normal(rng, (3, 2), complex), np.array([[1, np.nan, 2], [1, 2, 3]])
    first = mmse.lmmse(H, x, [[2, 1], [1, 2]], 1, [1, 2], missing="drop")
    moved = first.transform(np.ones((3, 2)), 0.5)
    wide = mmse.lmmse(rng.normal(size=(2, 70)), [1, 2], 1, 1)
    for post in first, moved, moved.update([1, 0, 0], 2, 0), wide:
        post.save(tmp_path / "post.json")
        for copy in mmse.load(tmp_path / "post.json"), pickle.loads(pickle.dumps(post)):
            with warnings.catch_warnings(action="ignore", category=mmse.UndefinedWarning):
                for name in "mean", "mse", "gain", "sinr", "unbiased", "dropped":
                    assert_array_equal(getattr(copy, name), getattr(post, name))
            assert_allclose(copy.transform(2, 1).cov, post.transform(2, 1).cov, 0, 1e-13)
    with pytest.raises(ValueError, match="older file"):
        _ = mmse.load(ROOT / "tests/fixtures/v2/posterior.json").gain


def test_a_posterior_shows_only_what_the_manual_documents():
    shown = {name for name in dir(mmse.lmmse([[1]], [1], 1, 1)) if not name.startswith("_")}
    results = {"mean", "cov", "mse", "gain", "sinr", "unbiased", "names", "dropped"}
    assert shown == results | {"update", "transform", "save"}


def test_labels_are_not_ignored_when_h_has_none():
    x, noise = pd.Series({"near": 4.0, "far": 4.0}), pd.Series({"far": 3, "near": 1})
    assert np.allclose(mmse.lmmse(np.eye(2), x, 1, noise).mean, [2, 1])
    assert np.allclose(mmse.lmmse(np.eye(2), pd.DataFrame([x]), 1, noise).mean, [[2, 1]])
    with pytest.raises(ValueError, match="same labels in different orders"):
        mmse.lmmse(np.eye(2), [1, 2], noise, 1, signal_mean=x)


def test_a_printed_posterior_names_its_signals_and_counts_those_left_out():
    H = pd.DataFrame(np.eye(20)).add_prefix("path ")
    text = str(mmse.lmmse(H, np.ones(20), 1, 1))
    assert "path 15" in text and text.endswith("and 4 more")


@pytest.mark.parametrize("H, x", [([1, 1], [1, np.nan]), ([1, np.nan], [1, 1])])
def test_a_gap_is_refused_with_the_option_that_takes_it(H, x):
    with pytest.raises(ValueError, match='missing="drop"'):
        mmse.lmmse(H, x, 1, 1)


def test_a_covariance_in_the_wrong_container_is_refused_with_the_right_one():
    with pytest.raises(TypeError, match=r"noise_cov is sparse.*\.diagonal\(\)"):
        mmse.lmmse(sparse.eye_array(2), [1, 2], 1, sparse.eye_array(2))
    with pytest.raises(TypeError, match=r"signal_cov is a dict.*Series"):
        mmse.lmmse(np.eye(2), [1, 2], {"a": 1, "b": 2}, 1)


def test_a_known_input_enters_through_a_constant_state():
    state = mmse.lmmse([[1, 0]], [0], [1, 0], 1, signal_mean=[0, 1])
    state = state.transform([[1, 3], [0, 1]], [0.5, 0]).update([1, 0], 5, 1)  # it predicts 3 ± 1
    assert_allclose(state.mean, [4, 1])
    assert_allclose(state.mse, [0.5, 0])
