"""The block algorithms against their textbook recursions, and theory against simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import toeplitz
from scipy.signal import lfilter
from truth import normal

import mmse
from mmse import adaptive
from mmse.adaptive import LMS, NLMS, RLS

KINDS = pytest.mark.parametrize("kind", [float, complex])
BOWL = mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)


def textbook(f, rows, d):
    theta, errors = np.zeros(rows.shape[1]), []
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
        lambda: RLS(5),
        lambda: RLS(70, 0.99),
        lambda: RLS(2, 0.6, 1),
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
    with pytest.raises(adaptive.DivergenceError, match=r"below 0\.666667"):
        adaptive.steepest_descent(BOWL, 0.7)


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


def test_rls_takes_an_outlier_and_a_faint_start():
    x = np.random.default_rng(5).normal(size=12_000)
    u = np.r_[1e-12 * x[:6000], x[6000:]]
    assert np.abs(RLS(8, 0.99).run(u, u + 0.01 * x[::-1]).error).max() < 100
    f = RLS(2, 0.95)
    f.run(np.where(np.arange(12_000) == 100, 1e9, x), x)
    assert_allclose(f.taps, [1, 0], atol=1e-9)


def test_lms_theory_counts_the_mean():
    x = np.random.default_rng(6).normal(10, 1, 2000)
    assert adaptive.step_bound(mmse.signal.predictor(x, 4)) < 2 / (3 * 4 * 100)
