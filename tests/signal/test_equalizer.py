"""Equalisers against closed forms, simulation, and the definition of decision feedback."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter, upfirdn
from truth import normal

import mmse
from mmse.signal import equalizer

PAM = np.array([-3, -1, 1, 3]) / np.sqrt(5)
QAM = (PAM[:, None] + 1j * PAM).ravel() / np.sqrt(2)


def link(rng, channel, noise_var, oversampling, count):
    kind = complex if np.iscomplexobj(channel) else float
    points = QAM if kind is complex else PAM
    s = rng.choice(points, count)
    x = upfirdn(channel, np.r_[s, 0], oversampling)[: count * oversampling]
    noise = normal(rng, len(x), kind)
    return points, s, x + noise * np.sqrt(noise_var / (2 if kind is complex else 1))


@pytest.mark.parametrize("oversampling", [1, 2])
@pytest.mark.parametrize("channel", [[0.3, 1, 0.6, -0.2], [0.3j, 1, 0.5 - 0.4j, 0.2]])
def test_long_equalisers_reach_the_limits_of_the_folded_spectrum(channel, oversampling):
    gain = np.abs(np.fft.fft(channel, 4096)) ** 2
    snr = 2 * gain.reshape(oversampling, -1).mean(axis=0) / 0.3
    linear, fed = (
        equalizer(channel, 0.3, 70, signal_var=2, oversampling=oversampling, feedback=feedback)
        for feedback in (0, 4)
    )
    assert linear.mse == pytest.approx(2 * np.mean(1 / (1 + snr)), rel=1e-7)
    assert fed.mse == pytest.approx(2 * np.exp(-np.mean(np.log1p(snr))), rel=1e-7)


@pytest.mark.parametrize(("oversampling", "feedback"), [(1, 2), (2, 0), (3, 9)])
@pytest.mark.parametrize("channel", [[0.3, 1, 0.9, -0.4], [0.3j, 1, 0.5 - 0.4j, 0.2, 0.3]])
def test_the_cost_is_what_a_link_achieves(channel, oversampling, feedback):
    options = {"oversampling": oversampling, "feedback": feedback}
    f = equalizer(channel, 0.002, 7, **options)
    points, s, x = link(np.random.default_rng(0), channel, 0.002, oversampling, 50_000)
    assert np.mean(np.abs(f.apply(x, symbols=s) - s)[20:-20] ** 2) == pytest.approx(f.mse, rel=0.03)
    assert_array_equal(f.detect(x, points)[:-20], s[:-20])
    each = [equalizer(channel, 0.002, 7, delay, **options).mse for delay in f.mse_by_delay]
    assert_allclose(list(f.mse_by_delay.values()), each, rtol=1e-9)
    assert f.mse == pytest.approx(min(each))
    f.save("f.json")
    loaded = mmse.load("f.json")
    assert repr(loaded) == repr(f)
    assert_array_equal(loaded.apply(x, points), f.apply(x, points))


def by_definition(f, x, points, known):
    forward = np.convolve(np.r_[x, np.zeros(100)], f.taps)[:: f.oversampling][f.delay :]
    d, estimates = [0] * f.feedback, []
    for n in range(-(-len(x) // f.oversampling)):
        estimates.append(forward[n] - f.feedback_taps @ d[n:][::-1])
        nearest = points[np.abs(estimates[-1] / (1 - f.mse) - points).argmin()]
        d.append(known[n] if n < len(known) else nearest)
    return estimates, d[f.feedback :]


@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from([float, complex]),
    oversampling=st.integers(1, 3),
    feedback=st.integers(0, 5),
    noise_var=st.sampled_from([1e-3, 0.3]),
    known=st.sampled_from([1, 40]),
)
def test_decisions_whole_or_streamed(seed, kind, oversampling, feedback, noise_var, known):
    rng = np.random.default_rng(seed)
    channel = normal(rng, 6, kind)
    points, s, x = link(rng, channel, noise_var, oversampling, 700)
    f, x = equalizer(channel, noise_var, 5, oversampling=oversampling, feedback=feedback), x[:-1]
    estimates, decisions = by_definition(f, x, points, s[:known])
    assert_allclose(f.apply(x, points, symbols=s[:known]), estimates, atol=1e-12)
    assert_array_equal(f.detect(x, points, symbols=s[:known]), decisions)
    stream = f.stream(points, symbols=s[:known])
    for _ in range(2):
        blocks = [stream.apply(block) for block in np.split(x, np.sort(rng.integers(0, 200, 6)))]
        assert_allclose(np.concatenate([*blocks, stream.flush()]), estimates, atol=1e-12)


def test_a_wrong_decision_that_would_never_die_out():
    s = np.resize([1.0, -1.0], 5000)  # on this channel −s fits as well, but for the start
    f = equalizer([1, 1], 1e-6, 1, delay=0, feedback=1)
    assert_array_equal(f.detect(np.convolve(s, [1, 1])[:-1], [-1, 1]), s)


def test_without_noise_feedback_cancels_the_whole_tail():
    f = equalizer([1, 2, 0.5], 0, 1, feedback=2)
    assert_allclose([f.delay, f.mse, *f.taps, *f.feedback_taps], [0, 0, 1, 2, 0.5], atol=1e-15)


def test_feedback_is_never_left_out():
    f = equalizer([1, 0.5], 0.1, 2, feedback=1)
    for call in lambda: f.apply([1, 2]), f.stream:
        with pytest.raises(ValueError, match="feeds symbols back"):
            call()
    with pytest.raises(ValueError, match="symbols has 2; give constellation="):
        f.apply([1, 2, 3], symbols=[1, 1])


def test_equalising_qpsk():
    rng = np.random.default_rng(4)
    s = np.exp(1j * np.pi * (rng.integers(4, size=100_000) / 2 + 0.25))
    channel = [0.3 - 0.2j, 1j, 0.4]
    x = lfilter(channel, 1, s) + normal(rng, len(s), complex) * 0.005**0.5
    known, learnt = equalizer(channel, 0.01, 11), mmse.signal.wiener(x, s, 11, "best")
    assert known.mse == min(known.mse_by_delay.values()) < 0.03
    for f in known, learnt:
        assert np.mean(np.abs(f.apply(x) - s)[20:-20] ** 2) == pytest.approx(known.mse, rel=0.02)
    assert_allclose(mmse.signal.wiener(x, s, 11, known.delay).taps, known.taps, atol=0.003)


def test_a_constellation_must_have_the_power_of_the_design():
    channel, wide = [0.4, 1, 0.4], np.sqrt(10) * QAM
    rng = np.random.default_rng(0)
    s = rng.choice(wide, 20_000)
    x = lfilter(channel, 1, s) + normal(rng, len(s), complex) * np.sqrt(0.05)
    for f in equalizer(channel, 0.1, 21), equalizer(channel, 0.1, 21, signal_var=50, feedback=1):
        for use in f.detect, f.apply:
            with pytest.raises(ValueError, match="design it with signal_var=10,"):
                use(x, wide)
    errors = equalizer(channel, 0.1, 21, signal_var=10).detect(x, wide.round(1)) != s.round(1)
    assert errors.mean() == pytest.approx(0.043, abs=0.005)


def test_a_delay_that_sees_no_symbol_is_refused():
    with pytest.raises(ValueError, match="from 0 to 3"):
        equalizer([1, 0.5], 0.1, 3, delay=4)
