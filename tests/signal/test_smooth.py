"""Filling gaps, against the dense formula and closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import toeplitz
from scipy.signal import lfilter
from truth import normal

from mmse.signal import predictor, smooth

N = np.arange(200)
CORRELATIONS = [0.99**N, (0.6 + 0.7j) ** N, np.pad([2.0, 1.0], (0, 198)), 0.9**N * np.cos(N)]


def dense(x, r, noise):
    seen, R = ~np.isnan(x), toeplitz(r[: len(x)])
    return R[:, seen] @ np.linalg.solve(R[seen][:, seen] + noise * np.eye(seen.sum()), x[seen])


@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from([float, complex]),
    length=st.sampled_from([2, 9, 40, 200]),
    r=st.sampled_from(CORRELATIONS),
    noise=st.sampled_from([0, 1e-6, 1]),
    share=st.sampled_from([0.05, 0.5, 0.95]),
    scale=st.sampled_from([1, 1e-100, 1e100]),
)
def test_gaps_equal_the_dense_formula(seed, kind, length, r, noise, share, scale):
    rng = np.random.default_rng(seed)
    x = normal(rng, length, kind)
    x[rng.random(length) < share] = np.nan
    x[slice(*np.sort(rng.integers(0, length + 1, 2)))] = np.nan
    found = smooth(scale * x, scale**2 * r, scale**2 * noise, missing="fill")
    assert_allclose(found / scale, dense(x, r, noise), atol=1e-9)


def test_a_long_record_with_long_and_scattered_gaps():
    rng, n, rho = np.random.default_rng(0), np.arange(50_000), 0.9999
    x = rng.normal(size=len(n)).cumsum()
    lost = (rng.random(len(n)) < 0.4) | ((n > 9000) & (n < 30_000))
    lost[[0, -1]] = False
    found = smooth(np.ma.masked_array(x, lost), rho**n, 0, missing="fill")
    assert_array_equal(found[~lost], x[~lost])
    # A Markov signal is interpolated from the two ends of its gap alone.
    later = n[~lost].searchsorted(n[lost])
    left, right, rate = n[~lost][later - 1], n[~lost][later], -np.log(rho)
    ends = x[left] * np.sinh(rate * (right - n[lost])) + x[right] * np.sinh(rate * (n[lost] - left))
    assert_allclose(found[lost], ends / np.sinh(rate * (right - left)), atol=1e-5)


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("noise", [0, 2])
def test_a_predictor_as_the_model(kind, noise):
    poles = [0.9, 0.8j, -0.8j if kind is float else 0.5]
    x = 100 + lfilter([1], np.poly(poles), normal(np.random.default_rng(1), 2000, kind))
    model = predictor(x, 3)
    response = lfilter([1], model.error_filter, np.arange(2000) == 0)
    r = model.mse * np.correlate(response, response, "full")[1999:]
    mean = model.intercept * response.sum()
    x = np.where((N % 7 < 2) | (N > 150), np.nan, x[:200])
    assert_allclose(smooth(x, model, noise, "fill"), mean + dense(x - mean, r, noise), atol=1e-9)
    assert_allclose(smooth([np.nan] * 2, model, noise, "fill"), [mean] * 2)


def test_a_tone_without_noise_is_continued():
    x = np.cos(0.3 * N + 1)
    assert_allclose(smooth(np.where(N < 50, x, np.nan), np.cos(0.3 * N), 0, "fill"), x, atol=1e-9)


@pytest.mark.parametrize(
    ("x", "model", "missing", "message"),
    [
        ([1, np.nan], [1], "raise", 'row 1; pass missing="fill"'),
        ([np.nan, np.inf], [1], "fill", "infinite value at row 1"),
        (N, [1, 0.9], "fill", "signal_autocorr is not an autocorrelation"),
        ([1], [1], "drop", "missing must be"),
        (N, predictor(np.sin(N**2), 2, horizon=2), "fill", "horizon 1"),
        (N, predictor(1.1**N + np.sin(N), 1), "fill", "unstable"),
    ],
)
def test_refusals(x, model, missing, message):
    with pytest.raises(ValueError, match=message):
        smooth(x, model, 1, missing)


def test_none_is_a_gap():
    assert_allclose(smooth([5, None, 5], [1, 0.5, 0.25], 0, missing="fill"), [5, 4, 5])


def test_the_autocorrelation_may_be_a_function_of_the_lag():
    assert_allclose(smooth([42, 0], lambda k: 0.8 ** abs(k), noise_var=1), [17, 10])


@pytest.mark.parametrize("noise", [1, 1e-6])
@pytest.mark.parametrize(
    "r",
    [
        0.9 ** np.arange(400),
        (0.6 + 0.7j) ** np.arange(400),
        np.cos(0.2 * np.arange(300)),
        np.array([2.0, 1.0]),
    ],
)
def test_smoothing_is_exact_at_the_ends(r, noise):
    x = np.random.default_rng(3).normal(size=300)
    R = toeplitz(np.pad(r, (0, 300))[:300])
    assert_allclose(
        smooth(x, r, noise),
        x - noise * np.linalg.solve(R + noise * np.eye(300), x),
        atol=1e-12 / noise,
    )


def test_smoothing_a_tone():
    k = np.arange(20_000)
    basis = np.c_[np.cos(0.3 * k), np.sin(0.3 * k)]
    x = np.cos(0.3 * k + 1) + np.random.default_rng(6).normal(size=20_000)
    truth = basis @ np.linalg.solve(basis.T @ basis + 1e-3 * np.eye(2), basis.T @ x)
    assert_allclose(smooth(x, basis[:, 0], 1e-3), truth, atol=1e-7)
