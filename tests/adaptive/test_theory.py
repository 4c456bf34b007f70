"""Steepest descent against closed forms, and the theory of LMS against simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import wavfile
from scipy.signal import lfilter
from truth import normal, outside

import mmse
from mmse import adaptive
from mmse.adaptive import LMS

KINDS = pytest.mark.parametrize("kind", [float, complex])
BOWL = mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)


def test_steepest_descent():
    descent = adaptive.steepest_descent(BOWL, 0.25, 30, start=[3, 3])
    n = np.arange(31)[:, None]
    assert_allclose(descent.path, [2, 3] + 0.25**n * [0.5, 0.5] + 0.75**n * [0.5, -0.5])
    assert_allclose(descent.cost, adaptive.learning_curve(BOWL, 0.25, 30, "descent", start=[3, 3]))


@KINDS
def test_lms_theory_against_an_ensemble(kind):
    rng, scale, theta = np.random.default_rng(4), np.sqrt([2, 1, 0.5]), np.array([1, -1, 1], kind)
    m = mmse.Moments(np.diag(scale**2), scale**2 * theta, 3.5 + 1)
    unit = 0.5**0.5 if kind is complex else 1
    mu, power = 0.3 * adaptive.step_bound(m), np.zeros(120)
    for _ in range(1500):
        X = unit * scale * normal(rng, (120, 3), kind)
        power += (
            np.abs(LMS(3, mu).run(X, X @ theta + unit * normal(rng, 120, kind)).error) ** 2 / 1500
        )
    curve = adaptive.learning_curve(m, mu, 119)
    assert_allclose(
        power.reshape(-1, 10).mean(axis=1), curve.reshape(-1, 10).mean(axis=1), rtol=0.05
    )
    assert curve[-1] == pytest.approx(1 + adaptive.misadjustment(m, mu), rel=1e-3)
    assert adaptive.misadjustment(m, 0.9999 * adaptive.step_bound(m)) > 1000


def test_lms_theory_counts_the_mean():
    x = np.random.default_rng(6).normal(10, 1, 2000)
    assert adaptive.step_bound(mmse.signal.predictor(x, 4)) < 2 / (3 * 4 * 100)


def test_descent_ends_at_the_solution_given():
    m = mmse.Moments([[1, 0.9], [0.9, 1]], [1, 0.5], 3)
    ridged = mmse.solve(m, ridge=0.3)
    assert_allclose(adaptive.steepest_descent(ridged, steps=300).theta, [85 / 88, -25 / 88])
    assert adaptive.step_bound(ridged, "descent") == pytest.approx(2 / 2.2)
    assert adaptive.learning_curve(ridged, 0.5, 300, "descent")[-1] == pytest.approx(ridged.mse)
    leading = adaptive.steepest_descent(mmse.solve(m, components=1), start=[3, 0])
    assert_allclose(leading.theta, [0.75 / 1.9] * 2)
    f = mmse.signal.predictor(np.sin(np.arange(1500) ** 2), 2, ridge=1)
    assert_allclose(adaptive.steepest_descent(f).theta, f.taps)


@pytest.mark.parametrize(
    "options",
    [
        {"constraints": ([1, 1], 2)},
        {"constraints": ([1, 1j], 2), "ridge": 0.5},
        {"constraints": ([[1e-20, 0], [1, 1]], [1e-20, 0])},
        {"bounds": (0, 2.5)},
    ],
)
@pytest.mark.parametrize("sigma2", [42, None])
def test_descent_keeps_constraints_and_bounds(options, sigma2):
    fit = mmse.solve(mmse.Moments([[2, 1], [1, 2]], [7, 8], sigma2), **options)
    descent = adaptive.steepest_descent(fit)
    assert_allclose(descent.theta, fit.theta)
    assert_allclose(descent.cost[-1], fit.mse if sigma2 else np.nan)
    with pytest.raises(ValueError, match="LMS keeps no constraints or bounds"):
        adaptive.misadjustment(fit, 0.01)


@pytest.mark.parametrize(
    "options", [{"constraints": ([1, 1], 2)}, {"constraints": ([1], 1), "bounds": (0, 2)}]
)
def test_descent_refuses_what_it_cannot_follow(options):
    with pytest.raises(ValueError, match="descent cannot follow"):
        adaptive.steepest_descent(mmse.fit([0, 1, 2], [1, 3, 4], **options))


def test_theory_without_the_power_of_the_target():
    whole, part = mmse.Moments(2, 1, 1), mmse.Moments(2, 1)
    assert adaptive.step_bound(part) == adaptive.step_bound(whole)
    assert adaptive.misadjustment(part, 0.1) == adaptive.misadjustment(whole, 0.1)
    with pytest.raises(ValueError, match="needs σ²"):
        adaptive.learning_curve(part, 0.1, 5)


def test_a_descent_that_diverges_is_refused():
    with pytest.raises(adaptive.DivergenceError, match=r"below 0\.666667"):
        adaptive.steepest_descent(BOWL, 0.7)


def identify(x, taps):
    """Return the Wiener filter for a noisy system, and the system's output."""
    rng = np.random.default_rng(1)
    d = lfilter(rng.normal(size=taps), 1, x) + 0.1 * x.std() * rng.normal(size=len(x))
    return mmse.signal.wiener(x, d, taps), d


@pytest.mark.parametrize(("pole", "taps"), [(0.9, 32), (0.5, 16), (0, 8), (0.99, 1), (0.9j, 16)])
@pytest.mark.parametrize("share", [0.5, 0.95])
def test_the_theory_of_a_delay_line_holds_up_to_its_bound(pole, taps, share):
    kind = complex if np.iscomplex(pole) else float
    x = lfilter([1], [1, -pole], normal(np.random.default_rng(0), 40_000, kind))
    f, d = identify(x, taps)
    mu = share * adaptive.step_bound(f)
    error = LMS(taps, mu).run(x, d).error[20_000:]
    least = d[20_000:] - f.apply(x)[20_000:]
    assert error.var() / least.var() - 1 == pytest.approx(adaptive.misadjustment(f, mu), rel=0.2)


def test_lms_converges_on_speech_at_half_of_the_bound():
    x = np.tile(wavfile.read(outside("real/0_jackson_0.wav"))[1] * 1.0, 4)
    f, d = identify(x, 32)
    assert LMS(32, adaptive.step_bound(f) / 2, theta=f.taps).run(x, d).error.var() < 1.1 * f.mse


def test_beyond_the_bound_of_a_delay_line_the_theory_is_undefined():
    x = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=40_000))
    f, d = identify(x, 32)
    mu = adaptive.step_bound(f.solution) / 2  # which would suit independent rows
    with pytest.raises(adaptive.DivergenceError):
        LMS(32, mu).run(x, d)
    with pytest.warns(mmse.UndefinedWarning, match="delay line"):
        assert np.isnan(adaptive.misadjustment(f, mu))
    with pytest.warns(mmse.UndefinedWarning, match="delay line"):
        assert np.isnan(adaptive.learning_curve(f, mu, 5)).all()
    with pytest.raises(adaptive.DivergenceError, match=f"below {adaptive.step_bound(f):.6g}"):
        adaptive.misadjustment(f, 2.1 * mu)
