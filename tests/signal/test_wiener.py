"""`wiener` against closed forms, explicit delay matrices and real recordings."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile
from scipy.linalg import toeplitz
from scipy.signal import butter, lfilter
from truth import A, normal, outside

import mmse
from mmse import signal

KINDS = pytest.mark.parametrize("kind", [float, complex])


def delay_matrix(x, d, taps, delay):
    n = np.arange(max(taps - 1, delay), len(d) + min(delay, 0))
    windows = sliding_window_view(x.reshape(len(x), -1), taps, axis=0)[n - taps + 1, :, ::-1]
    return windows.reshape(len(n), -1), d[n - delay], n - delay


@given(
    seed=st.integers(0, 2**32),
    kinds=st.tuples(*[st.sampled_from([float, complex])] * 2),
    shape=st.sampled_from([(60,), (3000,), (700, 1), (700, 3)]),
    taps=st.integers(1, 9),
    delay=st.integers(-12, 12),
    offset=st.sampled_from([0, 1e4]),
    noise=st.sampled_from([1, 1e-6]),
    intercept=st.booleans(),
)
def test_least_squares_over_complete_windows(
    seed, kinds, shape, taps, delay, offset, noise, intercept
):
    rng = np.random.default_rng(seed)
    x = normal(rng, shape, kinds[0]) + offset
    d = np.roll(x.reshape(len(x), -1)[:, 0], -delay) + noise * normal(rng, len(x), kinds[1])
    X, y, places = delay_matrix(x, d, taps, delay)
    f = signal.wiener(x, d, taps, delay, intercept=intercept)
    truth = mmse.fit(X, y, intercept=intercept)
    assert f.taps.shape == (taps, *shape[1:])
    assert_allclose(f.taps.T.ravel(), truth.coef, atol=1e-11)
    assert_allclose(f.solution.moments.phi, truth.moments.phi, rtol=1e-12, atol=1e-12)
    assert f.mse == pytest.approx(truth.mse, rel=1e-8)
    assert_allclose(f.apply(x)[places], truth.predict(X), atol=1e-9)
    stream = f.stream()
    blocks = [stream.apply(block) for block in np.split(x, np.sort(rng.integers(0, 30, 4)))]
    assert_allclose(np.concatenate([*blocks, stream.flush()]), f.apply(x), atol=1e-9)


@pytest.mark.parametrize("scale", [1, 1e-150, 1e150])
def test_no_edge_bias(scale):
    x = (A - 5) * scale
    f = signal.wiener(x, lfilter([1, -0.5, 0.25], 1, x), 3)
    assert_allclose(f.taps, [1, -0.5, 0.25], rtol=1e-15)
    assert f.mse == 0


def test_a_long_system_under_a_narrow_band_input():
    rng = np.random.default_rng(0)
    x = lfilter(*butter(4, 0.2), rng.normal(size=200_000)) + 1e-4 * rng.normal(size=200_000)
    system = rng.normal(size=200)
    assert_allclose(signal.wiener(x, lfilter(system, 1, x), 200).taps, system, atol=1e-10)


@KINDS
@pytest.mark.parametrize("taps", [3, 150])
@pytest.mark.parametrize(
    "options", [{}, {"delay": 2, "intercept": True}, {"delay": -4, "ridge": 0.1}]
)
def test_correlation_method(kind, taps, options):
    x, d = normal(np.random.default_rng(1), (2, 500), kind) + 1
    f = signal.wiener(x, d, taps, method="correlation", **options)
    x0, d0 = (v - v.mean() * options.get("intercept", 0) for v in (x, d))
    rxx = np.correlate(x0, x0, "full")[499:][:taps] / 500
    rdx = np.correlate(d0, x0, "full")[499 - f.delay :][:taps] / 500
    assert_allclose(
        f.taps,
        np.linalg.solve(toeplitz(rxx) + options.get("ridge", 0) * np.eye(taps), rdx),
        atol=1e-12,
    )
    assert_allclose(
        [f.mse, f.intercept, *f.taps],
        [f.solution.mse, f.solution.intercept, *f.solution.coef],
        atol=1e-12,
    )


@pytest.mark.parametrize(
    ("method", "taps"), [("exact", 4), ("correlation", 4), ("correlation", 200)]
)
def test_silence(method, taps):
    with pytest.warns(mmse.RankWarning):
        f = signal.wiener(np.zeros(300), np.zeros(300), taps, method=method)
    assert not f.taps.any() and not f.apply(np.ones(9)).any() and f.mse == 0


@pytest.mark.parametrize("taps", [5, 64])
@pytest.mark.parametrize(("frequency", "rank"), [(0, 1), (0.3, 2), (0.01, 2)])
def test_tones_and_constants_give_the_minimum_norm(frequency, rank, taps):
    n = np.arange(5000)
    x, d = 0.1 * np.cos(frequency * n), np.cos(frequency * n + 1)
    with pytest.warns(mmse.RankWarning):
        f = signal.wiener(x, d, taps)
    X, y, _ = delay_matrix(x, d, taps, 0)
    assert f.solution.rank == rank
    assert_allclose(f.taps, np.linalg.pinv(X, rcond=1e-9) @ y, rtol=1e-7, atol=1e-9)


def test_the_best_delay_finds_a_distant_echo():
    s = np.random.default_rng(2).normal(size=4000)
    x = lfilter(np.r_[np.zeros(70), 0.5, 1], 1, s)
    f = signal.wiener(x, s, 8, "best")
    assert f.delay == 78 == min(f.mse_by_delay, key=f.mse_by_delay.get)
    assert f.mse_by_delay[73] == pytest.approx(signal.wiener(x, s, 8, 73).mse, rel=0.05)
    assert np.mean((f.apply(x) - s)[:-78] ** 2) < 1e-4
    assert list(signal.wiener(x, s, 8, range(-2, 5, 3)).mse_by_delay) == [-2, 1, 4]


def test_cancelling_noise_from_speech():
    speech = wavfile.read(outside("real/0_jackson_0.wav"))[1]
    reference = np.random.default_rng(5).normal(0, 6000, len(speech)).astype(np.int16)
    noisy = speech + lfilter([0.8, -0.4, 0.2], 1, reference)
    f = signal.wiener(reference, noisy, 8)
    power = np.mean(speech.astype(float) ** 2)
    assert f.mse == pytest.approx(power, rel=0.01)
    assert np.mean((noisy - f.apply(reference) - speech) ** 2) < 0.005 * power
    assert_array_equal(signal.predictor(speech, 10).taps, signal.predictor(speech * 1.0, 10).taps)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: signal.wiener(A, A, 41), "x has 40 samples, shorter than"),
        (lambda: signal.wiener(A, A, 41, method="correlation"), "shorter than"),
        (lambda: signal.wiener(A, A, 3, delay=-39), "shorter than"),
        (lambda: signal.wiener(A, A[1:], 3), "x has shape"),
        (lambda: signal.wiener(A, np.r_[A[1:], np.nan], 3), "d has a missing value .* row 39"),
        (lambda: signal.wiener(A, A, 3, "bets"), "delay must be"),
        (lambda: signal.wiener(np.ones(10**5), np.ones(10**5), 20_000), "limit"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


WHITE, OTHER = np.random.default_rng(6).normal(size=(2, 4000))
TIME = np.arange(4000)


@pytest.mark.parametrize(
    ("x", "d", "lag"),
    [
        (np.c_[np.roll(WHITE, 100), 1000 * OTHER], WHITE, 100),
        (np.roll(WHITE.cumsum(), 100), WHITE.cumsum(), 100),
        (np.roll(WHITE, 200) + 3 * np.sin(0.1 * TIME), WHITE + 3 * np.sin(0.1 * TIME), 200),
        (np.roll(WHITE, 1100), 1j * WHITE, 1100),
    ],
)
def test_the_best_delay_in_coloured_signals(x, d, lag):
    assert 0 <= signal.wiener(x, d, 8, "best").delay - lag < 8


@pytest.mark.parametrize("taps", [3, 129])
def test_a_constant_explains_nothing(taps):
    with pytest.warns(mmse.RankWarning):
        f = signal.wiener(
            np.full(1000, 0.1), WHITE[:1000], taps, method="correlation", intercept=True
        )
    assert not f.taps.any()


@pytest.mark.parametrize(("kind", "taps"), [(float, 300), (complex, 2600), (float, 10_001)])
def test_long_filters_where_much_of_the_band_is_empty(kind, taps):
    rng = np.random.default_rng(8)
    x = np.hanning(20_000) ** 2 * lfilter(*butter(8, 0.2), normal(rng, 20_000, kind))
    d = lfilter(rng.normal(size=50), 1, x)
    f = signal.wiener(x, d, taps, method="correlation")
    assert np.abs(f.apply(x) - d).max() < 1e-5 * np.abs(d).max()


@pytest.mark.parametrize(("lag", "taps"), [(300, 32), (1, 1), (5, 32), (1900, 8)])
@pytest.mark.parametrize("x", [WHITE, lfilter([1], [1, -0.9j], WHITE)], ids=["white", "coloured"])
def test_the_best_delay_is_negative_if_the_target_comes_later(x, lag, taps):
    d = np.r_[np.zeros(lag), x[:-lag]] + 0.01 * OTHER
    f = signal.wiener(x, d, taps, "best")
    assert 0 <= f.delay + lag < taps
    assert f.mse == pytest.approx(1e-4, rel=0.1)
    assert_allclose(f.apply(x)[lag:-taps], d[lag:-taps], atol=0.05)


@pytest.mark.filterwarnings("ignore::mmse.RankWarning")
@pytest.mark.parametrize("lag", [300, -300])
@pytest.mark.parametrize("band", [butter(8, 0.2), butter(4, 0.05), butter(4, [0.2, 0.25], "band")])
def test_the_best_delay_where_most_of_the_band_is_empty(band, lag):
    s = lfilter(*band, WHITE)
    x, d = s[500:-500], s[500 + lag : lag - 500] + 0.01 * s.std() * OTHER[:3000]
    assert signal.wiener(x, d, 32, "best").mse == pytest.approx(1e-4 * s.var(), rel=0.1)


def test_among_exact_fits_the_best_delay_is_nearest_to_zero():
    assert signal.wiener(WHITE, lfilter([0.2, 0, 1], 1, WHITE), 8, "best").delay == 0
