"""`smooth` with a blur and with coloured noise, against exact rationals and the dense formula."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.io import wavfile
from scipy.linalg import convolution_matrix, toeplitz
from scipy.signal import lfilter
from truth import normal, outside, rational, solve_exactly

from mmse.signal import levinson, predictor, smooth

K = np.arange(400)
SIGNALS = [0.99**K, (0.6 + 0.7j) ** K, np.array([2.0, 1.0]), np.ones(1), np.cos(0.3 * K)]
NOISES = [np.array([0.01]), 0.1 * (-0.9) ** K, 0.5 * (0.5j) ** K, np.array([2.0, -1.0])]
BLURS = [[1], [-2j], [0, 0, 1], [1, 1], [0.3j, 1, -0.5], np.ones(25) / 25]


def build_covariances(length, r, noise, blur):
    """Return C_sx and C_xx, from a matrix that blurs the record and the samples before it."""
    span = length + len(blur) - 1
    H = convolution_matrix(blur, span, "valid")
    R, N = toeplitz(np.pad(r, (0, span))[:span]), toeplitz(np.pad(noise, (0, length))[:length])
    return (R @ H.conj().T)[-length:], H @ R @ H.conj().T + N


def test_exact_rationals():
    x, r, noise, blur = [3, -1, 4, 1, -5, 9], [4, 2, 1], [2, -1], [1, 2, -1]
    cross, covariance = (rational(m.astype(object)) for m in build_covariances(6, r, noise, blur))
    exact = cross @ solve_exactly(covariance, x)
    assert_allclose(smooth(x, r, noise, blur=blur), exact.astype(float), rtol=1e-12)


@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from([float, complex]),
    length=st.sampled_from([1, 3, 20, 90]),
    r=st.sampled_from(SIGNALS),
    noise=st.sampled_from(NOISES),
    blur=st.sampled_from(BLURS),
    share=st.sampled_from([0, 0.3]),
    units=st.sampled_from([(1, 1), (1e-100, 1e50), (1e100, 1e120)]),
)
def test_the_dense_formula(seed, kind, length, r, noise, blur, share, units):
    rng = np.random.default_rng(seed)
    x, seen = normal(rng, length, kind), rng.random(length) >= share
    cross, covariance = build_covariances(length, r, noise, blur)
    truth = cross[:, seen] @ np.linalg.solve(covariance[seen][:, seen], x[seen])
    of_x, of_s = units
    x, blur = np.where(seen, of_x * x, np.nan), np.multiply(blur, of_x / of_s)
    found = smooth(x, of_s**2 * r, of_x**2 * noise, "fill", blur=blur)
    assert_allclose(found / of_s, truth, atol=1e-9 * np.abs(truth).max() + 1e-12)


def test_far_from_the_ends_it_is_the_wiener_filter():
    impulse, f = np.arange(2**14) == 2**13, np.fft.fftfreq(2**14)
    delay = np.exp(-2j * np.pi * f)
    S, N, H = 0.36 / abs(1 - 0.8 * delay) ** 2, 0.02 + 0.02 * delay.real / 2, 1 + 1j * delay
    truth = np.fft.ifft(S * H.conj() / (abs(H) ** 2 * S + N) * np.fft.fft(impulse))
    assert_allclose(smooth(impulse, 0.8**K, [0.02, 0.005], blur=[1, 1j]), truth, atol=1e-12)


def test_without_noise_a_delay_is_undone_and_the_end_is_forecast():
    assert_allclose(smooth([9, 8, 4], 0.5**K, 0, blur=[0, 2]), [4, 2, 1])
    assert_allclose(smooth([9, 8], 0.5**K, 0, blur=[2]), [4.5, 4])
    assert not smooth([9, 8], 0.5**K, 0, blur=[0, 0]).any()


def test_predictors_bring_their_means():
    rng, blur = np.random.default_rng(0), [2, 1]
    s, v = (predictor(lfilter([1], [1, a], rng.normal(size=500)) + 50, 1) for a in (-0.8, 0.5))
    means = [p.intercept / (1 - p.taps[0]) for p in (s, v)]
    lags = [p.mse / (1 - p.taps[0] ** 2) * p.taps[0] ** K for p in (s, v)]
    cross, covariance = build_covariances(30, *lags, blur)
    deviation = rng.normal(size=30)
    truth = means[0] + cross @ np.linalg.solve(covariance, deviation)
    assert_allclose(smooth(deviation + 3 * means[0] + means[1], s, v, blur=blur), truth)


def test_the_predictor_of_a_frame_describes_its_signal():
    x = normal(np.random.default_rng(0), 20, complex)
    found = smooth(x, levinson([1, 0.8j]), levinson([0.5]), blur=[1, 1])
    assert_allclose(found, smooth(x, 0.8j**K, 0.5, blur=[1, 1]))
    with pytest.raises(ValueError, match="several frames"):
        smooth(x, levinson(np.ones((2, 1))), 1)


def test_speech_is_restored_from_an_echo_in_rumble():
    speech = wavfile.read(outside("real/0_jackson_0.wav"))[1] * 1.0
    blur = np.r_[1, np.zeros(39), 0.8]
    rumble = lfilter([30], [1, -0.95], np.random.default_rng(0).normal(size=len(speech)))
    x = lfilter(blur, 1, speech) + rumble
    model = predictor(speech, 16, method="correlation")
    found = smooth(x, model, lambda k: 900 / (1 - 0.95**2) * 0.95**k, blur=blur)
    assert np.var(found - speech) < 0.01 * np.var(x - speech)


@pytest.mark.parametrize(
    ("noise", "blur", "message"),
    [
        ([1, 2, 3], None, "noise_var is not an autocorrelation"),
        ([1, 0.9], None, "noise_var is not an autocorrelation"),
        (np.ones(9), None, "for white noise, give one number"),
        (-1, None, "noise_var must be"),
        (1, np.ones((3, 3)), "blur has shape"),
        (1, [1, np.nan], "blur has a missing value"),
    ],
)
def test_refusals(noise, blur, message):
    with pytest.raises(ValueError, match=message):
        smooth(np.arange(9), [1], noise, blur=blur)
