"""Filters from known correlations, against closed forms and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from truth import normal

import mmse
from mmse import signal


def test_classroom_filters():
    r = 0.8 ** np.arange(50)
    rxx = r + (np.arange(50) == 0)
    two = signal.from_correlation(rxx, r[:2], 1)
    assert_allclose([*two.taps, two.mse], [17 / 42, 10 / 42, 17 / 42])
    for rdx, gain, cost in (r[:49], 0.375, 0.375), (r[1:], 0.3, 0.6):
        f = signal.from_correlation(rxx, rdx, 1)
        assert_allclose([*f.taps, f.mse], [*gain * 0.5 ** np.arange(49), cost], atol=1e-14)
    n = np.arange(-200, 201)
    assert_allclose(
        signal.smooth(n == 0, 0.8 ** np.arange(200), 1), 0.3 * 0.5 ** np.abs(n), atol=1e-13
    )


def test_complex_correlations():
    turn = 0.8j ** np.arange(3)  # s[n] = 0.8j s[n−1] + white noise
    assert_allclose(
        signal.from_correlation(turn, turn[1:], 1, delay=-1).taps, [0.8j, 0], atol=1e-15
    )


def test_float32_correlations():
    r = np.cos(0.3 * np.arange(11), dtype="f4")
    with pytest.warns(mmse.RankWarning):
        assert signal.from_correlation(r, r[1:], 1).mse < 1e-6


@pytest.mark.parametrize("delay", [-2, 0, 5])
def test_correlations_as_functions_achieve_their_cost(delay):
    pole, rng = 0.8j, np.random.default_rng(7)
    s = lfilter([0.6], [1, -pole], normal(rng, 100_000, complex)) / np.sqrt(2)
    x = s + normal(rng, len(s), complex) / np.sqrt(2)

    def r(k):
        return pole**k if k >= 0 else np.conj(pole**-k)

    f = signal.from_correlation(lambda k: r(k) + (k == 0), r, 1, delay, taps=12)
    assert np.mean(np.abs(f.apply(x) - s) ** 2) == pytest.approx(f.mse, rel=0.02)
    rxx, rdx = [r(k) + (k == 0) for k in range(20)], [r(k - delay) for k in range(20)]
    assert_array_equal(signal.from_correlation(rxx, rdx, 1, delay, taps=12).taps, f.taps)
    with pytest.raises(ValueError, match="give taps="):
        signal.from_correlation(rxx, r, 1)


def test_known_correlations_need_no_power():
    mmse.signal.from_correlation([2, 0.8], [1, 0.8]).save("f.json")
    f = mmse.load("f.json")
    assert_allclose(42 * f.apply([1, 0]), [17, 10])
    assert repr(f) == "<Filter: 2 taps, delay 0>"


def test_impossible_correlations_are_refused():
    with pytest.raises(ValueError, match="rxx is not an autocorrelation"):
        signal.from_correlation([1, 0.9, -0.9], [1, 0, 0], 1)
    with pytest.raises(ValueError, match="no signals have"):
        signal.from_correlation([1, 0], [2, 0], 1)
