"""Options that are solved for many members at once, and give what each member would get alone."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from many_fits import assert_members, quiet, table
from numpy.testing import assert_allclose
from truth import exact_fit

import mmse
from mmse._model import solver

MEMBERS = 12
SUM = (np.ones(3), 1)


@pytest.fixture
def no_member_alone(monkeypatch):
    def refuse(*_):
        pytest.fail("a member was solved alone")

    monkeypatch.setattr("mmse._many.fitting.solve_quietly", refuse)
    monkeypatch.setattr(solver, "solve_one_target", refuse)


def fit_by_every_choice_of_zeros(X, y):
    """Return the best fit with no negative weight, from exact fits of each subset of columns."""
    X, y, best = np.vectorize(Fraction)(X), np.vectorize(Fraction)(y), []
    for kept in map(np.array, product([False, True], repeat=X.shape[1])):
        coef, intercept = np.zeros(len(kept), object), y.mean()
        if kept.any():
            coef[kept], intercept = exact_fit(X[:, kept].astype(float), y.astype(float))[:2]
        errors = y - X @ np.vectorize(Fraction)(coef) - Fraction(intercept)
        if (coef >= 0).all():
            best.append((errors @ errors, coef.astype(float).tolist()))
    return min(best)[1]


@quiet
@pytest.mark.parametrize(
    "options",
    [{"constraints": SUM}, {"bounds": (0, 1)}, {"components": 2}, {"constraints": (np.ones(4), 1)}],
)
def test_each_member_may_have_its_own_ridge(options, no_member_alone):
    X, y, rng = table((MEMBERS, 15))
    ridges = rng.uniform(0.01, 2, MEMBERS)
    singles = {i: mmse.fit(X[i], y[i], ridge=ridges[i], **options) for i in range(MEMBERS)}
    assert_members(mmse.fit(X, y, ridge=ridges, **options), singles, "coef intercept mse")


@quiet
@pytest.mark.parametrize("constant", [0, 0.1, 1e9])
@pytest.mark.parametrize("A", [[1, 1, 1], [1, 0, 1e-3], [1, 2, 0, 1]])
def test_constraints_beside_a_constant_feature(constant, A, no_member_alone):
    X, y, _ = table((MEMBERS, 15))
    X[::2, :, 1] = constant
    singles = {i: mmse.fit(X[i], y[i], constraints=(A, 1)) for i in range(MEMBERS)}
    assert_members(mmse.fit(X, y, constraints=(A, 1)), singles, "coef intercept mse rank stderr")


@quiet
@pytest.mark.parametrize("constant", [0, 0.1, 1e9])
def test_bounds_give_a_constant_feature_no_weight(constant, no_member_alone):
    X, y, _ = table((MEMBERS, 15))
    wanted = [fit_by_every_choice_of_zeros(x[:, ::2], each) for x, each in zip(X, y, strict=True)]
    X[..., 1] = constant
    fits = mmse.fit(X, y, bounds=(0, None))
    assert_allclose(fits.coef, np.insert(wanted, 1, 0, axis=1), 1e-12)
    assert (fits.rank == 2).all()


@quiet
def test_a_constant_feature_meets_a_bound_or_a_constraint_that_needs_it():
    X, y, _ = table((MEMBERS, 15))
    X[..., 1] = 3
    free = mmse.fit(X, y)
    bounded = mmse.fit(X, y, bounds=([None, 2, None], None))
    assert_allclose(bounded.coef, free.coef + np.array([0, 2, 0]))
    assert_allclose(bounded.intercept, free.intercept - 6)
    both = mmse.fit(X, y, bounds=(-99, 99), constraints=SUM)
    assert_allclose(both.coef[:, ::2], free.coef[:, ::2])


@pytest.mark.parametrize("gap", [1e-5, 1e-6])
def test_bounds_keep_their_digits_where_phi_is_nearly_singular(gap, no_member_alone):
    X, _, rng = table((MEMBERS, 15))
    X[..., 1] = X[..., 0] + gap * X[..., 1]
    y = X @ [1, 1, -1e-7] + gap * rng.normal(size=(MEMBERS, 15))
    wanted = list(map(fit_by_every_choice_of_zeros, X, y))
    assert_allclose(mmse.fit(X, y, bounds=(0, None)).coef, wanted, 1e-13)
