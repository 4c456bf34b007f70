"""Constraints and bounds, against closed forms and enumeration."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import null_space
from scipy.optimize import nnls
from truth import A, B, I, conditioned, exact_fit, normal, rational, solve_exactly

import mmse

X = np.random.default_rng(1).normal(3, 1, (60, 4))
Y = X @ [1, -2, 0.5, 0] + np.random.default_rng(2).normal(size=60)


@pytest.mark.parametrize("ridge", [0, 0.3])
def test_a_beamformer(ridge):
    rng = np.random.default_rng(0)
    snapshots, steering = normal(rng, (50, 6), complex), normal(rng, (6, 2), complex)
    phi = snapshots.T @ snapshots.conj() / 50
    pushes = np.linalg.solve(phi + ridge * np.eye(6), steering)
    weights = pushes @ np.linalg.solve(steering.conj().T @ pushes, [1, 0.5j])
    fit = mmse.solve(
        mmse.Moments(phi, np.zeros(6), 0), ridge, constraints=(steering.conj().T, [1, 0.5j])
    )
    assert_allclose([*fit.theta, fit.mse], [*weights, np.vdot(weights, phi @ weights)])


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC3"}, {"cluster": np.arange(60) % 7}])
def test_weights_that_sum_to_one_equal_a_substitution(options):
    mmse.fit(X, Y, constraints=([[1] * 4, [3] * 4], [1, 3]), **options).save("fit.json")
    fit, free = mmse.load("fit.json"), mmse.fit(X[:, :3] - X[:, 3:], Y - X[:, 3], **options)
    assert_allclose(fit.table().drop("x3"), free.table())
    assert_allclose([fit.dof, fit.mse, fit.aic, fit.coef.sum()], [free.dof, free.mse, free.aic, 1])
    assert fit.stderr[3] ** 2 == pytest.approx(free.cov[:3, :3].sum())


def test_a_curve_through_a_point():
    t = 1e6 + I
    fit = mmse.fit(np.c_[t, t**2], A, constraints=([t[9], t[9] ** 2, 1], 4))
    through = np.c_[t - t[9], t**2 - t[9] ** 2]
    theta, _, cost, _ = exact_fit(through, A - 4, intercept=False)
    assert_allclose(
        [*fit.coef, fit.mse, fit.predict([t[9], t[9] ** 2])], [*theta, cost, 4], rtol=1e-10
    )
    assert_allclose(fit.stderr, mmse.fit(through, A - 4, intercept=False).stderr)
    assert fit.dof == 38


def test_a_constraint_can_settle_a_singular_fit():
    y = np.array([2, 3, 7])[I % 3] + A
    fit = mmse.fit(np.eye(3)[I % 3], y, constraints=([1, 0, 0], 0))
    assert_allclose(fit.table()[1:], mmse.fit(np.eye(3)[I % 3, 1:], y).table())
    assert fit.stderr[0] == 0


def test_what_constraints_leave_open_has_minimum_norm():
    x, a = np.c_[A, 10 * A, B, I], np.array([[0, 0, 1, 2.0]])
    with pytest.warns(mmse.RankWarning, match="'x0', 'x1' are"):
        fit = mmse.fit(x, Y[:40], intercept=False, constraints=(a, 5))
    start, free = np.linalg.pinv(a) @ [5], null_space(a)
    assert_allclose(fit.coef, start + free @ np.linalg.pinv(x @ free, 1e-10) @ (Y[:40] - x @ start))


def test_digits_survive_units_and_condition():
    rng = np.random.default_rng(0)
    x = conditioned(rng, 60, 4, 1e7) * [2.0**-30, 1, 2.0**20, 1]
    fit = mmse.fit(x, np.c_[Y, 2 * Y], constraints=([0, 0, 0, 1], [[0, 0]]))
    assert_allclose(fit.coef[:3, 0], exact_fit(x[:, :3], Y)[0], rtol=1e-11)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"constraints": ([[1, 0, 0, 0], [0, 1, 0, 0], [2, 0, 0, 0]], [1, 1, 3])},
            r"\(s\) 0, 2 of",
        ),
        ({"constraints": ([0, 0, 0, 0], 1)}, "contradictory"),
        ({"constraints": ([1, 1], 1)}, "A has shape"),
        ({"constraints": ([1] * 4, [1, 2])}, "b has shape"),
        ({"constraints": ([1] * 4, -1), "bounds": (0, None)}, "and the bounds are contradictory"),
        ({"constraints": ([1j] * 4, 1), "bounds": (0, None)}, "real problem"),
        ({"bounds": (1, 0)}, "'x0' leave no room"),
        ({"bounds": ([0, 0], 1)}, "one number, or 4"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        mmse.fit(X, Y, **options)


def test_nonnegative_weights():
    fit = mmse.fit(X, np.c_[Y, -Y], intercept=False, bounds=(0, np.inf))
    assert_allclose(fit.coef.T, [nnls(X, Y)[0], nnls(X, -Y)[0]])
    with pytest.warns(mmse.UndefinedWarning, match="a bound holds"):
        assert np.isnan(fit.stderr).all()
    assert_allclose(mmse.fit(X, Y, bounds=(-9, 9)).stderr, mmse.fit(X, Y).stderr)


@pytest.mark.filterwarnings("ignore::mmse.RankWarning")
@given(st.integers(0, 2**32), st.booleans(), st.sampled_from([0, 0.1]), st.sampled_from([3, 20]))
def test_bounds_against_every_choice_of_walls(seed, sums_to_one, ridge, rows):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(rows, 4)) * 10 ** rng.uniform(-1, 1, 4), 3 * rng.normal(size=rows)
    low, high = rng.choice([0, -0.2, -np.inf], 4), rng.choice([0.3, 0.6, np.inf], 4)
    constraints = (np.ones(4), 1) if sums_to_one else None
    fit = mmse.fit(x, y, None, False, ridge, constraints=constraints, bounds=(low, high))
    phi, p, best = x.T @ x / rows + ridge * np.eye(4), x.T @ y / rows, np.inf
    for walls in product(*np.c_[low, high, np.full(4, np.inf)]):
        held = np.isfinite(walls)
        a = np.vstack([np.eye(4)[held], np.ones((int(sums_to_one), 4))])
        b = np.r_[np.array(walls)[held], [1] * sums_to_one]
        system = np.block([[phi, a.T], [a, np.zeros((len(a), len(a)))]])
        theta = np.linalg.lstsq(system, np.r_[p, b])[0][:4]
        if (
            np.allclose(a @ theta, b)
            and (theta >= low - 1e-9).all()
            and (theta <= high + 1e-9).all()
        ):
            best = min(best, np.mean((y - x @ theta) ** 2) + ridge * theta @ theta)
    assert ((low <= fit.coef) & (fit.coef <= high)).all()
    assert fit.coef.sum() == pytest.approx(1) or not sums_to_one
    assert fit.mse + ridge * fit.coef @ fit.coef == pytest.approx(best, abs=1e-8)


def test_moments_without_sigma2():
    m = mmse.Moments([[2, 1], [1, 2]], [7, 8])
    mmse.solve(m).save("fit.json")
    fit = mmse.load("fit.json")
    assert_allclose([*fit.theta, *m.eigenvalues, *m.gradient([0, 0])], [2, 3, 3, 1, -14, -16])
    assert_allclose(mmse.solve(m, bounds=(None, 2)).theta, [2, 2])
    assert mmse.selection.gain(m)["x1"] == 32
    for figure in lambda: fit.mse, lambda: fit.r2, lambda: m.sigma2, lambda: m.cost([0, 0]):
        with pytest.warns(mmse.UndefinedWarning, match="no sigma2"):
            assert np.isnan(figure())
    assert "J is undefined" in str(fit)
    assert "nan" not in fit.explain()
    with pytest.raises(ValueError, match="outside the range"):
        mmse.Moments([[1, 2], [2, 4]], [1, 1])


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC1"}, {"cluster": np.arange(60) % 7}])
def test_a_constraint_on_the_intercept(options):
    fit = mmse.fit(X, Y, constraints=([0, 0, 0, 0, 3], 0.3), **options)
    free = mmse.fit(X, Y - 0.1, intercept=False, **options)
    assert_allclose(fit.table()[:4], free.table())
    assert_allclose(fit.predict_interval(X[:3]), free.predict_interval(X[:3]) + 0.1)
    assert (fit.intercept, fit.intercept_stderr) == (0.3 / 3, 0)


def test_a_fixed_coefficient_is_exact_and_has_no_t():
    fit = mmse.fit(X, Y, constraints=([[1, 1, 0, 0], [1, -1, 0, 0]], [1, 1]))
    assert [*fit.coef[:2], *fit.stderr[:2]] == [1, 0, 0, 0]
    assert np.isnan([fit.tvalues, fit.pvalues]).tolist() == [[True, True, False, False]] * 2
    assert "inf" not in str(fit)


def test_labelled_constraints_and_bounds_go_by_name():
    frame = pd.DataFrame(X, columns=list("abcd"))
    expected = mmse.fit(X, Y, constraints=([1, 0, 0, 2], 1), bounds=([None, 0, None, None], None))
    for kind in dict, pd.Series:
        options = {"constraints": (kind({"d": 2, "a": 1}), 1), "bounds": (kind({"b": 0}), None)}
        assert_allclose(mmse.fit(frame, Y, **options).coef, expected.coef)
    assert mmse.fit(frame, Y, constraints=(pd.DataFrame({"d": [2], "a": [0]}), 1)).coef[3] == 0.5
    with pytest.raises(ValueError, match="no column 'e'"):
        mmse.fit(frame, Y, bounds=({"e": 0}, None))


@pytest.mark.filterwarnings("ignore::mmse.RankWarning")
@pytest.mark.parametrize("seed", range(12))
def test_a_simplex_in_unlike_units_against_every_face(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(9, 4)) * 10 ** rng.uniform(-5, 7, 4), rng.normal(size=9)
    x[:, 0] = x[:, 0] if seed % 2 else 1
    faces = (np.flatnonzero(face) for face in product([0, 1], repeat=4) if any(face))
    fits = [mmse.fit(x[:, face], y, constraints=(np.ones(len(face)), 1)) for face in faces]
    fit = mmse.fit(x, y, constraints=(np.ones(4), 1), bounds=(0, 1))
    best = min(each.mse for each in fits if each.coef.min() >= 0)
    assert_allclose([fit.mse, fit.coef.sum()], [best, 1], rtol=1e-9)


@pytest.mark.parametrize("constant", [1, 0.1, 0])
def test_a_constant_column_takes_up_a_constraint(constant):
    fit = mmse.fit(np.c_[X, np.full(60, constant)], Y, constraints=(np.ones(5), 1))
    free = mmse.fit(X, Y)
    assert_allclose([*fit.coef, fit.mse], [*free.coef, 1 - free.coef.sum(), free.mse])
    assert_allclose(fit.stderr[:4], free.stderr)


@pytest.mark.parametrize("decades", [9, 40])
def test_several_constraints_on_columns_in_unlike_units(decades):
    x, a, b = X[:12] * np.logspace(-decades, decades, 4), X[20:23] - 3, Y[:3]
    z, zeros = rational(x), rational(np.zeros((3, 3)))
    system = np.block([[z.T @ z, rational(a.T)], [rational(a), zeros]])
    theta = solve_exactly(system, np.r_[z.T @ rational(Y[:12]), rational(b)])[:4]
    fit = mmse.fit(x, Y[:12], intercept=False, constraints=(a, b))
    assert_allclose(fit.coef, np.array(theta, float), rtol=1e-11)


@pytest.mark.parametrize("unit", [1e6, 1e12, 1e20])
def test_weights_that_sum_to_one_share_their_error_in_any_units(unit):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 3)) * [unit, 1, 1], rng.normal(size=50)
    reduced = mmse.fit(np.c_[X[:, 0] - X[:, 1], X[:, 2]], y - X[:, 1]).stderr
    assert_allclose(mmse.fit(X, y, constraints=([1, 1, 0], 1)).stderr, reduced[[0, 0, 1]], 1e-9)
