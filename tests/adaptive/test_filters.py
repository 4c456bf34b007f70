"""The block algorithms against their textbook recursions, and their default rules."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile
from scipy.linalg import toeplitz
from scipy.signal import lfilter
from truth import normal, outside

import mmse
from mmse import adaptive
from mmse.adaptive import LMS, NLMS, RLS

KINDS = pytest.mark.parametrize("kind", [float, complex])


def textbook(f, rows, d):
    theta, errors = f.theta, []
    path, P = [theta], np.eye(len(theta)) / getattr(f, "delta", 1)
    for x, target in zip(rows, d, strict=True):
        errors.append(target - theta.conj() @ x)
        if isinstance(f, RLS):
            gain = P @ x / (f.forgetting + x.conj() @ P @ x)
            P = (P - np.outer(gain, x.conj() @ P)) / f.forgetting
            P = (P + P.conj().T) / 2
        else:
            gain = f.mu * x / (f.eps + x.conj() @ x if isinstance(f, NLMS) else 1)
        path.append(theta := theta + gain * errors[-1].conj())
    return np.array(errors), np.array(path)


@KINDS
@pytest.mark.parametrize("as_rows", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda: LMS(1, 0.1),
        lambda: LMS(70, 0.002),
        lambda: NLMS(5, 1.2, 0.01),
        lambda: RLS(5, delta=0.01),
        lambda: RLS(70, 0.99, 0.01),
        lambda: RLS(2, 0.6, 1),
        lambda: LMS(2, 0.1, theta=[3, -2j]),
        lambda: NLMS(2, 1, 0.01, theta=[3, -2j]),
        lambda: RLS(2, 0.99, 5, theta=[3, -2j]),
    ],
)
def test_equals_the_recursion(make, as_rows, kind):
    f, (x, d) = make(), normal(np.random.default_rng(0), (2, 1300), kind)
    x[500:510] = 0
    rows = toeplitz(x, np.zeros(len(f.taps)))
    errors, path = textbook(f, rows, d)
    cuts = [0, 1, 4, 203]
    runs = [
        f.run(*part, record=True)
        for part in zip(np.split(rows if as_rows else x, cuts), np.split(d, cuts), strict=True)
    ]
    assert_allclose(np.concatenate([run.error for run in runs]), errors, atol=1e-9)
    assert_allclose(np.concatenate([run.output for run in runs]), d - errors, atol=1e-9)
    assert_allclose(runs[-1].path, path[203:], atol=1e-9)
    assert_allclose([f.theta, f.taps.conj()], [path[-1]] * 2, atol=1e-9)


@KINDS
@pytest.mark.parametrize("scale", [1, 1e4])
def test_rls_without_forgetting_is_ridge(kind, scale):
    rng, f = np.random.default_rng(1), RLS(6, delta=0.5)
    X, y = scale * normal(rng, (300, 6), kind), normal(rng, 300, kind)
    f.run(X, y)
    assert_allclose(f.theta, mmse.fit(X, y, intercept=False, ridge=0.5 / 300).theta, rtol=1e-9)


@pytest.mark.parametrize("level", [1, 8000])
@pytest.mark.parametrize(
    "gap",
    [
        np.zeros(100_000),
        np.sin(np.arange(20_000), dtype="f4"),
        1e-9 * np.sin(np.arange(9000.0) ** 2),
    ],
    ids=["silence", "tone", "hiss"],
)
def test_rls_survives_poor_excitation(gap, level):
    rng, f = np.random.default_rng(2), RLS(8, 0.98)
    x = level * np.r_[rng.normal(size=500), gap, rng.normal(size=500)]
    error = f.run(x, lfilter([1, -0.5], 1, x) + 1e-3 * level * rng.normal(size=len(x))).error
    assert np.abs(error[500:]).max() < (0.5 if gap.any() else 0.02) * level
    assert_allclose(f.taps, [1, -0.5, 0, 0, 0, 0, 0, 0], atol=1e-3)


def test_divergence_is_an_error_that_changes_nothing():
    x, f = np.random.default_rng(3).normal(size=5000), LMS(8, 0.1)
    f.run(x[:100], x[:100])
    before = f.taps
    with pytest.raises(adaptive.DivergenceError, match="lower mu"):
        f.run(10 * x, x)
    assert_array_equal(f.taps, before)


def test_rls_takes_an_outlier_and_a_faint_start():
    x = np.random.default_rng(5).normal(size=12_000)
    u = np.r_[1e-12 * x[:6000], x[6000:]]
    assert np.abs(RLS(8, 0.99).run(u, u + 0.01 * x[::-1]).error).max() < 100
    f = RLS(2, 0.95)
    f.run(np.where(np.arange(12_000) == 100, 1e9, x), x)
    assert_allclose(f.taps, [1, 0], atol=1e-9)


SYSTEM, TIME = [1, 0.5, -0.3], np.arange(1500)
ENVELOPES = {
    "steady": np.ones(1500),
    "silence first": 1.0 * (TIME > 300),
    "hiss first": np.where(TIME > 300, 1, 1e-4),
    "fade in": np.exp(np.minimum(TIME - 400, 0) / 20),
    "pause": np.where(abs(TIME - 700) < 400, 1e-4, 1),
    "gap": 1.0 * (abs(TIME - 700) > 400),
}
DEFAULTS = [lambda: NLMS(3), lambda: RLS(3), lambda: RLS(3, 0.95)]


@given(
    seed=st.integers(0, 2**32),
    make=st.sampled_from(DEFAULTS),
    envelope=st.sampled_from(list(ENVELOPES)),
    kind=st.sampled_from([float, complex]),
    as_rows=st.booleans(),
    scales=st.tuples(*[st.sampled_from([1, -3e-4, 32768, 1e-120, 1e120])] * 2),
)
def test_defaults_know_neither_units_nor_blocks(seed, make, envelope, kind, as_rows, scales):
    rng = np.random.default_rng(seed)
    x = ENVELOPES[envelope] * normal(rng, 1500, kind)
    d = lfilter(SYSTEM, 1, x) + 0.01 * normal(rng, 1500, kind)
    x = toeplitz(x, np.zeros(3)) if as_rows else x
    whole, f, cuts = make().run(x, d, record=True), make(), np.sort(rng.integers(0, 1500, 5))
    assert_allclose(whole.path[-1], SYSTEM, atol=0.05)
    blocks = zip(np.split(scales[0] * x, cuts), np.split(scales[1] * d, cuts), strict=True)
    output = np.concatenate([f.run(*block).output for block in blocks])
    assert_allclose(output / scales[1], whole.output, rtol=1e-7, atol=1e-8)
    if not as_rows:
        assert np.abs(whole.error).max() < 2 * np.abs(d).max()


@pytest.mark.parametrize("start", ["at once", "after hiss", "fading in"])
def test_nlms_cancels_an_echo_through_pauses(start):
    rng, speech = np.random.default_rng(0), wavfile.read(outside("real/0_jackson_0.wav"))[1]
    room = rng.normal(size=128) * np.exp(-np.arange(128) / 25)
    pause = 1e-4 * speech.std() * rng.normal(size=4000)
    x = np.tile(np.r_[pause, speech] if start == "after hiss" else np.r_[speech, pause], 5)
    if start == "fading in":
        x[:3000] *= np.geomspace(1e-6, 1, 3000)
    echo = lfilter(room, 1, x)
    d = echo + 10**-1.5 * echo.std() * rng.normal(size=len(x))
    left = echo - NLMS(128).run(x, d).output
    with_hindsight = echo - NLMS(128, eps=0.01 * 128 * x.var()).run(x, d).output
    assert left.var() < 1.1 * with_hindsight.var()
    assert 10 * np.log10(echo.var() / left.var()) > 26


@pytest.mark.parametrize("make", [lambda: NLMS(3), lambda: RLS(3, 0.95)])
def test_talk_in_a_long_pause_spoils_nothing(make):
    rng, f = np.random.default_rng(8), make()
    x, talk = rng.normal(size=(2, 3000)) * np.repeat([[1, 1e-4], [0.03, 1]], [1000, 2000], axis=1)
    f.run(x, lfilter(SYSTEM, 1, x) + talk)
    assert_allclose(f.taps, SYSTEM, atol=0.5)


def test_rls_on_a_faint_input_and_on_unlike_units():
    rng, on_signal, on_rows = np.random.default_rng(9), RLS(3), RLS(3)
    x = 1e-3 * rng.normal(size=5000)
    on_signal.run(x, lfilter(SYSTEM, 1, x))
    assert_allclose(on_signal.taps, SYSTEM, atol=1e-5)
    X, y = rng.normal(size=(300, 3)) * [1e-6, 1, 1e6], rng.normal(size=300)
    on_rows.run(X, y)
    assert_allclose(on_rows.theta, mmse.fit(X, y, intercept=False).theta, rtol=1e-6)


@pytest.mark.parametrize("make", [lambda: NLMS(3), lambda: RLS(3, 0.99), lambda: RLS(3, 0.99, 1)])
@pytest.mark.parametrize(
    ("start", "reaches_d"), [(0, True), (1000, True), (0, False), (1000, False)]
)
def test_tracking_resumes_after_a_burst(make, start, reaches_d):
    (x, burst), f = np.random.default_rng(10).normal(size=(2, 6000)), make()
    burst[:start] = burst[start + 200 :] = 0
    source = x + 1e5 * burst if reaches_d else x
    d = lfilter(SYSTEM, 1, source) * np.where(np.arange(6000) < 2000, -1, 1)
    f.run(x + 1e5 * burst, d)
    assert_allclose(f.taps, SYSTEM, atol=1e-3)


@KINDS
@pytest.mark.parametrize("envelope", ["steady", "silence first", "hiss first", "fade in", "gap"])
@pytest.mark.parametrize("make", [NLMS, RLS, lambda taps, theta: RLS(taps, 0.95, theta=theta)])
def test_starting_weights_survive_the_default_rules(make, envelope, kind):
    rng = np.random.default_rng(11)
    x, system = ENVELOPES[envelope] * normal(rng, 1500, kind), normal(rng, 16, kind)
    d = lfilter(system, 1, x) + 0.01 * normal(rng, 1500, kind)
    run = make(16, theta=system.conj()).run(x, d, record=True)
    assert_array_equal(run.path[0], system.conj())
    assert np.abs(run.error).max() < 0.25  # from zero, the errors reach about 5


def test_a_start_that_is_far_from_a_silent_target_is_not_divergence():
    f = LMS(1, 0.5, theta=[8])
    assert_array_equal(f.run([1, 1, 1], [0, 0, 0]).error, [-8, -4, -2])


@KINDS
@pytest.mark.parametrize("make", [lambda: LMS(3, 0.05), *DEFAULTS])
def test_frozen_weights_filter_and_keep_the_delay_line(make, kind):
    f, (x, talk) = make(), normal(np.random.default_rng(12), (2, 900), kind)
    d = lfilter(SYSTEM, 1, x)
    f.run(x[:300], d[:300])
    taps = f.taps
    frozen = f.run(x[300:600], d[300:600] + 100 * talk[:300], record=True, adapt=False)
    assert_allclose(frozen.output, lfilter(taps, 1, x)[300:600])
    assert (frozen.path == taps.conj()).all() and (f.taps == taps).all()
    assert np.abs(f.run(x[600:], d[600:]).error).max() < 1e-3


def test_starting_weights_are_copied_and_checked():
    start = np.array([1.0, 2.0])
    f = NLMS(2, theta=start)
    start[:] = 0
    assert_array_equal(f.theta, [1, 2])
    with pytest.raises(ValueError, match="give a vector of 3 weights"):
        RLS(3, theta=start)
    with pytest.raises(ValueError, match="adapt=False"):
        LMS(2, 0, theta=start)
    named = RLS(2, theta=pd.Series({"a": 1, "b": 2}))
    with pytest.raises(ValueError, match="give 'a', 'b'"):
        named.run(pd.DataFrame({"b": [1], "a": [2]}), [0])
