"""Applying a filter, by every method of convolution, and forecasting."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import fftconvolve, lfilter
from truth import ROOT, normal, outside

import mmse
from mmse import signal


@given(
    seed=st.integers(0, 2**32),
    kinds=st.tuples(*[st.sampled_from([float, complex])] * 2),
    samples=st.sampled_from([1, 50, 3001, 40_000, 140_000]),
    taps=st.sampled_from([1, 5, 17, 64, 100, 300]),
    channels=st.sampled_from([1, 1, 3]),
    delay=st.sampled_from([-70, -1, 0, 3, 350]),
)
def test_apply_is_a_convolution(seed, kinds, samples, taps, channels, delay):
    rng = np.random.default_rng(seed)
    training = normal(rng, (1500, channels), kinds[0]) + 1
    f = signal.wiener(training, rng.normal(size=1500), taps, delay, intercept=True, ridge=1)
    x = normal(rng, (channels, samples), kinds[1]).T
    level = f.solution.moments.mean_x[::taps]
    padded = np.vstack([np.tile(level, (400, 1)), x, np.tile(level, (400, 1))])
    truth = fftconvolve(padded, f.taps, axes=0).sum(axis=1)[400 + delay :][:samples] + f.intercept
    assert_allclose(f.apply(x), truth, atol=1e-12)
    stream = f.stream()
    blocks = [stream.apply(block) for block in np.split(x, np.sort(rng.integers(0, 9000, 3)))]
    assert_allclose(np.concatenate([*blocks, stream.flush()]), truth, atol=1e-12)


def test_forecasting_sunspots():
    x = np.loadtxt(outside("real/sunspots.csv"), delimiter=",", skiprows=1)[:, 1]
    assert_allclose(signal.predictor(x, 9, horizon=3).forecast(x), [31.5, 63.2, 90.5], atol=0.05)


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize(
    ("order", "options"),
    [(2, {}), (3, {"ridge": 0.5, "intercept": False}), (130, {"method": "correlation"})],
)
def test_each_step_of_a_forecast_uses_the_newest_samples(kind, order, options):
    x = 5 + lfilter([1], [1, -0.9], normal(np.random.default_rng(0), 400, kind))
    designs = [signal.predictor(x, order, step, **options) for step in range(1, 5)]
    truth = [f.intercept + f.taps @ x[: -order - 1 : -1] for f in designs]
    f = designs[-1]
    truth.append(f.intercept + f.taps @ np.r_[truth[0], x[:-order:-1]])
    newest = x[-order:].copy()
    x[:] = 0  # the predictor must not depend on its caller's array
    f.save("f.json")
    for each in f, mmse.load("f.json"), pickle.loads(pickle.dumps(f)):
        assert_allclose(each.forecast(newest, 5), truth)
        assert_allclose(each.forecast(newest, 2), truth[:2])


def test_a_version_1_predictor_makes_the_most_of_its_moments():
    x = 5 + (0.9 ** np.arange(60)) + np.sin(0.3 * np.arange(60)) + 0.1 * np.sin(np.arange(60) ** 2)
    old = mmse.load(ROOT / "tests/fixtures/predictor-v1.json")  # predictor(x, 3, horizon=4)
    rows = np.column_stack([x[2:-4], x[1:-5], x[:-6]])
    first, second = (mmse.fit(rows[:, step:], rows[:, 0]) for step in (1, 2))
    assert first.mse < old.mse < second.mse
    later = [old.intercept + old.taps @ x[::-1][skip : skip + 3] for skip in (2, 1, 0)]
    assert_allclose(old.forecast(x), [first.predict(x[:-3:-1]), *later])


def test_named_channels_are_never_mispaired():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    d = frame.a + 10 * frame.b
    mmse.signal.wiener(frame, d, taps=1).save("f.json")
    f, rls = mmse.load("f.json"), mmse.adaptive.RLS(2)
    rls.run(frame, d)
    for use in f.apply, f.stream().apply, lambda x: rls.run(x, d).output:
        assert_allclose(use(frame), d, atol=1e-4)
        for wrong in frame[["b", "a"]], frame.set_axis(["b", "c"], axis=1):
            with pytest.raises(ValueError, match="give 'a', 'b'"):
                use(wrong)
