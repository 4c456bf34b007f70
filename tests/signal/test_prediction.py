"""Forecast intervals, the choice of order, several channels, and the model's spectrum."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import solve_toeplitz
from scipy.signal import lfilter
from scipy.stats import norm
from statsmodels.tsa.api import VAR
from statsmodels.tsa.ar_model import AutoReg, ar_select_order
from truth import normal, outside

import mmse
from mmse.signal import predictor

KINDS = pytest.mark.parametrize("kind", [float, complex])


def series(seed, samples, kind=float):
    turn = 1 if kind is float else 1j
    noise = normal(np.random.default_rng(seed), samples, kind)
    return lfilter([1], [1, -1.2 * turn, 0.6 * turn**2], noise) + 5


def channels(seed, samples, kind=float):
    a, b, c = (series(seed + i, samples + 1, kind) for i in range(3))
    return np.c_[a[1:], b[1:] + a[:-1], c[1:] - b[1:] * (1 if kind is float else 1j)]


@pytest.mark.parametrize("criterion", ["aic", "bic"])
@pytest.mark.parametrize("seed", range(4))
def test_one_channel_as_statsmodels_has_it(seed, criterion):
    x = series(seed, 120)
    order = len(ar_select_order(x, 20, criterion).ar_lags)
    for scale in 1e-140, 100, 1:
        p = predictor(x * scale, criterion)
        assert p.order == order
    peer = AutoReg(x, order).fit().get_prediction(120, 149).conf_int(alpha=0.1)
    assert_allclose(p.forecast_interval(x, 30, level=0.9), peer, rtol=1e-10)


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_several_channels_as_statsmodels_has_them(criterion):
    x = channels(0, 400)
    peer, p = VAR(x).fit(8, ic=criterion), predictor(x, criterion, max_order=8)
    assert predictor(x * [1e-9, 1, 1e12], criterion, max_order=8).order == p.order == peer.k_ar
    assert_allclose(p.taps, peer.coefs.mT, atol=1e-11)
    assert_allclose(p.apply(x)[p.order :], peer.fittedvalues, atol=1e-11)
    center, _, high = peer.forecast_interval(x, 12)
    half = (high - center) * np.sqrt(peer.df_resid / peer.nobs)  # it divides by the dof
    assert_allclose(p.forecast_interval(x, 12), np.dstack([center - half, center + half]))


@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from([float, complex]),
    order=st.integers(1, 4),
    horizon=st.integers(1, 3),
    intercept=st.booleans(),
    faint=st.sampled_from([1, 1e-4]),
)
def test_several_channels_are_least_squares(seed, kind, order, horizon, intercept, faint):
    x = channels(seed, 200, kind)
    x[1:, 2] = faint * x[1:, 2] + x[:-1, 0]
    x *= [1, 2.0**20, 1]
    X = sliding_window_view(x, order, axis=0)[..., ::-1].reshape(201 - order, -1)
    truth = mmse.fit(X[:-horizon], x[order + horizon - 1 :], intercept=intercept)
    p, units = predictor(x, order, horizon, intercept=intercept), np.array([1, 2.0**20, 1])
    assert_allclose(p.mse, truth.mse, rtol=1e-7)
    assert_allclose(p.forecast(x)[-1] / units, truth.predict(X[-1]) / units, atol=1e-7)
    stream = p.stream()
    assert_allclose(np.r_[stream.apply(x[:2]), stream.flush(x[2:])], p.apply(x), rtol=1e-9)


@KINDS
@pytest.mark.parametrize("horizon", [1, 3])
@pytest.mark.parametrize("make", [series, channels])
def test_intervals_cover_as_they_say(make, horizon, kind):
    x = make(1, 30_000, kind)
    p, starts = predictor(x, 3, horizon), np.arange(10, 29_990, 10)
    errors = np.array([x[n : n + 7] - p.forecast(x[n - 3 : n], 7) for n in starts])
    half = np.diff(p.forecast_interval(x, 7, 0.8))[..., 0] / 2
    assert_allclose(half.real, norm.ppf(0.9) * errors.real.std(axis=0), rtol=0.06)
    assert_allclose(half.imag, norm.ppf(0.9) * errors.imag.std(axis=0), rtol=0.06)
    assert_array_equal(p.forecast_interval(x, 2), p.forecast_interval(x, 7)[:2])


@pytest.mark.parametrize("make", [series, channels])
def test_saved_and_pickled(make):
    x = make(2, 100, complex)
    p = predictor(x, 2, horizon=3)
    p.save("p.json")
    for copy in mmse.load("p.json"), pickle.loads(pickle.dumps(p)):
        assert repr(copy) == repr(p)
        assert_array_equal(copy.forecast_interval(x, 6), p.forecast_interval(x, 6))
        assert_array_equal(copy.apply(x), p.apply(x))


@pytest.mark.filterwarnings("ignore::mmse.RankWarning")
@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_the_order_of_exact_short_and_redundant_series(criterion):
    n, x = np.arange(3000), series(3, 3000)
    assert predictor(np.sin(0.3 * n) + np.sin(n) + 1e3, criterion).order == 4
    assert predictor(np.sin(0.01 * n).astype("f4"), criterion).order == 2
    assert predictor(np.full(50, 0.1), criterion).order == 1
    assert predictor(x[:25], criterion).order <= 8
    assert predictor(x, criterion, method="correlation", max_order=200).order < 6
    assert predictor(np.c_[x, 3 * x, 0 * x], "bic").order == 2


def test_the_order_where_the_error_is_faint_beside_the_series():
    x = series(3, 2000) + 1e3 * np.arange(2000)
    X = sliding_window_view(x, 8)[:-1, ::-1]
    best = 1 + np.argmin([mmse.fit(X[:, :k], x[8:]).bic for k in range(1, 9)])
    with pytest.warns(UserWarning, match="BIC chose order 8"):
        assert predictor(x, "bic", max_order=8).order == best > 2


def test_a_frame_must_keep_its_order():
    frame = pd.DataFrame(channels(0, 50), columns=["a", "b", "c"])
    predictor(frame, 1).save("p.json")
    p = mmse.load("p.json")
    assert_allclose(p.forecast(frame), p.forecast(frame.to_numpy()))
    for method in p.apply, p.forecast:
        with pytest.raises(ValueError, match="another order; give 'a', 'b', 'c'"):
            method(frame[["b", "a", "c"]])


@KINDS
def test_reflection_coefficients_are_the_last_of_each_order(kind):
    x = series(4, 300, kind)
    r = np.correlate(x - x.mean(), x - x.mean(), "full")[299:] / 300
    p = predictor(x, 6, method="correlation")
    last = [-solve_toeplitz(r[:k], r[1 : k + 1])[-1] for k in range(1, 7)]
    assert_allclose(p.reflection_coefficients, last, atol=1e-12)
    assert p.mse == pytest.approx(r[0].real * np.prod(1 - np.abs(last) ** 2))


@KINDS
@pytest.mark.parametrize("make", [series, channels])
def test_the_yule_walker_spectrum_has_the_series_correlations(make, kind):
    x = make(5, 500, kind)
    density = predictor(x, 3, method="correlation").spectrum(np.arange(512) * 8000 / 512, 8000)
    r, x = np.fft.ifft(density, axis=0) * 8000, x - x.mean(axis=0)
    for k in range(4):
        assert_allclose(r[k], x[k:].T @ x[: 500 - k].conj() / 500, atol=1e-10)


def test_the_spectrum_is_infinite_at_a_unit_root():
    assert predictor([1, 1, 1], 1, intercept=False).spectrum(0) == np.inf


X, Y = series(6, 50), channels(6, 50)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: predictor(X, "hqic"), '"aic" or "bic"'),
        (lambda: predictor(X, "aic", max_order=0), "max_order must be at least 1"),
        (lambda: predictor(Y[None], 1), "x has shape"),
        (lambda: predictor(Y, 1).forecast(X), r"give \(samples, 3\)"),
        (lambda: predictor(X, 1).forecast(Y), r"give \(samples,\)"),
        (lambda: predictor(X, 3).forecast(X[:2]), "needs the last 3"),
        (lambda: predictor(X, 1).forecast_interval(X, 2, 95), "level must be between"),
        (lambda: predictor(X[:5], 2).forecast_interval(X), "its error is unknown"),
        (lambda: predictor(X, 1, 2).spectrum(0), "horizon 1"),
        (lambda: predictor(Y, 1).reflection_coefficients, "one channel"),
        (lambda: predictor(np.sin(np.arange(50)), 2).reflection_coefficients, "pure tones"),
        (lambda: mmse.signal.smooth(X, predictor(Y, 1), 1), "one channel"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_biased_estimates_keep_the_predictor_valid():
    f = predictor([2, -3, 3, -2], 1, method="correlation", intercept=False)
    assert_allclose([*f.taps, f.mse], [-21 / 26, 6.5 * (1 - (21 / 26) ** 2)])
    assert predictor([2, -3, 3, -2], 1).mse >= 0
    growing = predictor(1.1 ** np.arange(60), 4, method="correlation")
    assert np.abs(np.roots(growing.error_filter)).max() < 1


def test_forecasts_beyond_the_horizon():
    x = np.sin(0.3 * np.arange(60)) + 5
    f = predictor(x[:50], 2, horizon=3)
    assert_allclose(f.forecast(x[:50], 10), x[50:])
    assert_allclose(lfilter(f.error_filter, 1, x)[4:], f.intercept)
    assert_allclose(f.apply(x)[4:], x[4:])


def test_sunspots():
    x = np.loadtxt(outside("real/sunspots.csv"), delimiter=",", skiprows=1)[:, 1]
    f, peer = predictor(x, 9), AutoReg(x, 9).fit()
    assert_allclose([f.intercept, *f.taps, f.mse], [*peer.params, peer.sigma2], rtol=1e-10)
    assert_allclose(f.forecast(x, 20), peer.forecast(20), rtol=1e-10)


@pytest.mark.parametrize("order", [12, 128, 200])
def test_yule_walker_is_stable_where_phi_is_all_but_singular(order):
    f = predictor(
        np.hanning(4000) ** 2 * np.sin(0.3 * np.arange(4000)), order, method="correlation"
    )
    assert np.abs(np.roots(f.error_filter)).max() < 1


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_an_order_that_ends_at_the_limit_says_so(criterion):
    x = lfilter([1, -0.95], 1, np.random.default_rng(0).normal(size=5000))
    with pytest.warns(UserWarning, match="chose order 5, the highest.*raise max_order"):
        assert predictor(x, criterion, max_order=5).order == 5
    with pytest.warns(UserWarning, match="x is too short"):
        predictor(x[:5], criterion)
    assert predictor(x, criterion, max_order=200).order < 200


def test_only_documented_members_are_listed():
    listed = {name for name in dir(predictor(X, 1)) if not name.startswith("_")}
    assert "forecast" in listed and not listed & {"columns", "from_record", "get_model"}
