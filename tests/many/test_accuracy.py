"""Each member has the rank and the digits that a single fit of its rows has."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from many_fits import quiet, table
from numpy.testing import assert_allclose, assert_array_equal
from truth import conditioned, exact_fit, rational, solve_exactly

import mmse


def hard_member(rng, rows, features):
    X = conditioned(rng, rows, features, 10 ** rng.uniform(0, 7))
    y = X @ rng.normal(size=features) + 10 ** rng.uniform(-8, 1) * rng.normal(size=rows)
    X = (X + rng.choice([0, 1, 1e3], features)) * 10 ** rng.uniform(-6, 6, features)
    return X, y + rng.choice([0, 100])


@pytest.mark.parametrize("offset", [0, 1e3])
def test_stacked_moments_keep_a_raw_theta_that_is_far_smaller_than_the_centred_one(offset):
    X, y, _ = table((6, 12), 2)
    X += offset
    for rows, target in zip(X, y, strict=True):
        target -= (1 - 1e-7) * rows @ np.linalg.lstsq(rows, target)[0]
    fits = mmse.solve(mmse.Moments.from_samples(X, y))
    for i in range(6):
        assert_allclose(fits.theta[i], exact_fit(X[i], y[i], None, False)[0], 1e-11)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    st.integers(0, 2**32),
    st.integers(1, 4),
    st.sampled_from(["stack", "groups", "rolling", "moments"]),
    st.booleans(),
    st.booleans(),
)
def test_each_member_is_as_exact_as_a_single_fit(seed, features, layout, weighted, intercept):
    rng, count, rows = np.random.default_rng(seed), 8, 12
    X, y = map(
        np.array, zip(*(hard_member(rng, rows, features) for _ in range(count)), strict=True)
    )
    w = rng.uniform(0.1, 9, y.shape) if weighted else None
    flat = [None if a is None else a.reshape(count * rows, *a.shape[2:]) for a in (X, y, w)]
    with warnings.catch_warnings(action="ignore", category=mmse.RankWarning):
        if layout == "stack":
            fits = mmse.fit(X, y, w, intercept)
        elif layout == "groups":
            order = rng.permutation(count * rows)
            fits = mmse.fit(
                *(a if a is None else a[order] for a in flat), intercept, by=order // rows
            )
        elif layout == "rolling":
            fits = mmse.rolling(*flat[:2], rows, weights=flat[2], intercept=intercept)
            fits = fits[rows - 1 :: rows]
        else:
            m = mmse.Moments.from_samples(X, y, w)
            fits = mmse.solve(m.centered() if intercept else m)
        members = [(X[i], y[i], None if w is None else w[i], intercept) for i in range(count)]
        assert_array_equal(fits.rank, [mmse.fit(*member).rank for member in members])
    # A singular member has no exact θ to compare with, so most must be regular.
    regular = np.flatnonzero(fits.rank == features)
    assert len(regular) >= count - 2
    for i in regular:
        theta, level, cost, scale = exact_fit(*members[i])
        size = np.linalg.norm(theta * scale)
        assert np.linalg.norm((fits.theta[i] - theta) * scale) < 1e-11 * size
        assert fits.mse[i] == pytest.approx(cost, rel=1e-8, abs=1e-28 * size**2)
        assert fits.intercept[i] == pytest.approx(level, rel=1e-9, abs=1e-11 * size)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.integers(1, 2), st.booleans())
def test_constrained_members_are_exact(seed, constraints, on_intercept):
    rng, count = np.random.default_rng(seed), 6
    X = rng.normal(size=(count, 12, 3)) * 10 ** rng.uniform(-3, 3, (count, 1, 3))
    X[:2, :, 1] = X[:2, :, 0] + 1e-4 * X[:2, :, 1]
    y = X.sum(axis=2) + 10 ** rng.uniform(-5, 3, (count, 1)) * rng.normal(size=(count, 12))
    A, b = rng.normal(size=(count, constraints, 4)), rng.normal(size=(count, constraints))
    A[..., 3] *= on_intercept
    fits = mmse.fit(X, y, constraints=(A[..., : 3 + on_intercept], b))
    for i in range(count):
        design, a = rational(np.c_[X[i], np.ones(12)]), rational(A[i])
        lagrange = np.block([[design.T @ design, a.T], [a, 0 * a @ a.T]])
        right = np.r_[design.T @ rational(y[i]), rational(b[i])]
        exact = solve_exactly(lagrange, right)[:4]
        scale = np.r_[X[i].std(axis=0), 1]
        error = (np.r_[fits.theta[i], fits.intercept[i]] - exact.astype(float)) * scale
        assert np.linalg.norm(error) < 1e-11 * np.linalg.norm(exact.astype(float) * scale)
        cost = float(((rational(y[i]) - design @ exact) ** 2).mean())
        assert fits.mse[i] == pytest.approx(cost, rel=1e-8)


@quiet
@pytest.mark.parametrize("places", [9, 11, 13])
def test_borderline_members_have_the_rank_of_a_single_fit(places):
    rng = np.random.default_rng(0)
    celsius = rng.normal(15, 8, 120)
    X = np.c_[celsius, np.round(1.8 * celsius + 32, places)]
    y = celsius + rng.normal(size=120)
    singles = [mmse.fit(X[i : i + 30], y[i : i + 30]) for i in range(0, 120, 30)]
    assert singles[0].rank == (2 if places == 9 else 1)
    for fits in (
        mmse.rolling(X, y, 30)[29::30],
        mmse.fit(X, y, by=np.arange(120) // 30),
        mmse.fit(X.reshape(4, 30, 2), y.reshape(4, 30)),
    ):
        assert_array_equal(fits.rank, [fit.rank for fit in singles])
        assert_allclose(fits.theta, [fit.theta for fit in singles], 1e-4 if places == 9 else 1e-9)


def test_wide_float32_groups_keep_their_digits_under_a_ridge():
    rng = np.random.default_rng(0)
    X = (1e5 + rng.normal(size=(5, 16, 46))).astype(np.float32)
    y = rng.normal(size=(5, 16))
    alone = [mmse.fit(*pair, ridge=0.01).theta for pair in zip(X, y, strict=True)]
    rows = X.reshape(80, 46), y.ravel()
    labels = np.arange(80) // 16
    for fits in (
        mmse.fit(*rows, by=labels, ridge=0.01),
        mmse.solve(mmse.Moments.from_samples(*rows, by=labels).centered(), 0.01),
        mmse.rolling(*rows, 16, ridge=0.01)[15::16],
    ):
        assert_allclose(fits.theta, alone, rtol=0, atol=1e-12 * np.abs(alone).max())
