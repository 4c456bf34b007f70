"""Stacks of tables and of known statistics: each member is the single fit of its rows."""

import warnings
from functools import partial

import numpy as np
import pytest
from many_fits import FIGURES, assert_members, quiet, table
from numpy.testing import assert_allclose, assert_array_equal
from truth import normal

import mmse
from mmse import selection


@pytest.mark.parametrize("dtype", [float, complex, np.float32, np.complex64, np.int16])
@pytest.mark.parametrize("intercept", [True, False])
def test_members_in_several_blocks_and_any_layout(dtype, intercept):
    X, y, _ = table((700, 200), kind=complex if np.dtype(dtype).kind == "c" else float)
    X = (9 * (X - 2)).astype(dtype)
    X[1, :, 0] = 1  # an intercept of its own, which the sums must hold for a centred solve too
    singles = {i: mmse.fit(X[i], y[i], intercept=intercept) for i in (0, 349, 350, 699)}
    for layout in X, np.asfortranarray(X):
        with warnings.catch_warnings(action="ignore", category=mmse.RankWarning):
            fits = mmse.fit(layout, y, intercept=intercept)
        assert fits.rank[1] == 3 - intercept
        assert_members(fits, singles, "coef intercept mse rank")
        assert_allclose(fits.moments[699].centered().phi, np.cov(X[699].T, bias=True), 0, 1e-11)


@quiet
@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("rows", [9, 70])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_stack_with_weights_targets_and_ridges(kind, rows, intercept):
    X, y, rng = table((2, 5, rows), kind=kind)
    y = np.stack([y, normal(rng, y.shape, kind)], -1)
    y[1, :, :, 0] = X[1].sum(axis=-1) + 1e-6 * y[1, :, :, 0]  # hard
    w, places = rng.uniform(size=(5, rows)), [(0, 0), (0, 4), (1, 1), (1, 4)]
    for weights, ridge in (None, 0.0), (w, 0.0), (w, np.array([0.5, 0, 0, 0, 0])), (None, 0.1):
        fits = mmse.fit(X, y, weights, intercept, ridge)
        ridges = np.broadcast_to(ridge, 5)
        singles = {
            i: mmse.fit(X[i], y[i], None if weights is None else w[i[1]], intercept, ridges[i[1]])
            for i in places
        }
        assert_members(fits, singles)
        assert_allclose(fits.predict(X)[1, 4], singles[1, 4].predict(X[1, 4]))
        assert_allclose(fits.conf_int(0.9)[0, 4], singles[0, 4].conf_int(0.9))
        wanted = singles[0, 4].predict_interval(X[0, 0], weights=2)
        assert_allclose(fits.predict_interval(X[0, 0], weights=2)[0, 4], wanted)


@pytest.mark.filterwarnings("ignore::mmse.UndefinedWarning")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_singular_members_spoil_no_others_and_one_warning_counts_them(dtype):
    X, y, _ = table((36, 20))
    X[:5, :, 2] = X[:5, :, 0] + 3 * X[:5, :, 1]
    X[5:10, :, 1], X[10:15, :, 0], X[15] = 7.3, 0, 1
    X[16:21, :, 2] = 1e8 * X[16:21, :, 0]
    X[21:26] *= 1e-200 if dtype is np.float64 else 1e-20
    X = X.astype(dtype)
    with pytest.warns(mmse.RankWarning, match="21 of 36 members") as caught:
        fits = mmse.fit(X, y)
    assert len(caught) == 1
    with warnings.catch_warnings(action="ignore", category=mmse.RankWarning):
        singles = {i: mmse.fit(X[i], y[i]) for i in (0, 4, 5, 10, 15, 16, 21, 30)}
    assert_members(fits, singles, "coef intercept mse rank r2 stderr dof")
    with pytest.warns(mmse.UndefinedWarning) as caught:
        assert np.isnan(fits.tvalues[0]).all()
    assert len(caught) == 1


def test_a_shared_design_and_long_integers():
    t = 1_700_000_000_000_000_000 + np.arange(7)
    y = np.arange(6).reshape(2, 3, 1) * np.arange(7.0)
    fits = mmse.fit(t, y)
    assert_allclose(fits.coef[..., 0], [[0, 1, 2], [3, 4, 5]])
    assert_allclose(fits.predict(t), y, atol=1e-9)
    assert fits[1].shape == (3,) and fits[:, ::2].coef.shape == (2, 2, 1) and len(list(fits)) == 2


@quiet
def test_members_that_are_wide_or_large():
    for shape, features in ((3, 70), 60), ((2, 70_000), 3):
        X, y, _ = table(shape, features)
        for fits in mmse.fit(X, y), mmse.solve(mmse.Moments.from_samples(X, y).centered()):
            assert_members(fits, {1: mmse.fit(X[1], y[1])}, "coef mse stderr")
    X, y, _ = table((5, 8), 60)
    for fits in mmse.fit(X, y), mmse.solve(mmse.Moments.from_samples(X, y).centered()):
        assert_members(fits, {1: mmse.fit(X[1], y[1])}, "coef rank")
        assert fits.moments.phi.shape == (5, 60, 60)


@quiet
def test_known_stacks():
    X, y, _ = table((6, 10), kind=complex)
    X[:4, :, 2] = X[:4, :, 0]
    phi, p, power = X.mT @ X.conj(), np.vecdot(y[:, None], X.mT), np.vecdot(y, y).real
    m = mmse.Moments(phi, p, power)
    singles = {i: mmse.solve(mmse.Moments(phi[i], p[i], power[i])) for i in (0, 5)}
    assert_members(mmse.solve(m), singles, "theta mse rank r2 condition")
    assert_members(mmse.solve(mmse.Moments(phi, p)), singles, "theta rank")
    assert_allclose(m.phi, phi)
    assert_array_equal(m.rank, [2, 2, 2, 2, 3, 3])
    both = mmse.solve(mmse.Moments(phi, p[..., None] * [1, 2], power[:, None] * [1, 4]))
    assert_allclose(both.mse[5], singles[5].mse * np.array([1, 4]))
    power[4] = 0.01
    with pytest.raises(ValueError, match=r"member 4: sigma2 is 0\.01"):
        mmse.Moments(phi, p, power)
    p[1, 2] += 1
    with pytest.raises(ValueError, match="member 1: p is outside the range"):
        mmse.Moments(phi, p)


def test_what_takes_one_problem_refuses_a_stack():
    m = mmse.Moments.from_samples(*table((4, 9))[:2])
    for call in m.cost, partial(selection.ridge_path, m), partial(selection.gain, m):
        with pytest.raises(ValueError, match="not a stack"):
            call([1])


@quiet
@pytest.mark.parametrize("rows, ridge", [(10, 1.0), (2, 0.0)])
def test_figures_without_a_meaning_keep_their_shape(rows, ridge):
    X, y, _ = table((4, rows), 1)
    fits = mmse.fit(X, y, ridge=ridge)
    singles = {i: mmse.fit(X[i], y[i], ridge=ridge) for i in range(4)}
    more = "intercept_pvalue intercept_tvalue tvalues adjusted_r2 bic residual_std f_statistic"
    for name in f"{FIGURES} {more}".split():
        assert getattr(fits, name).shape == (4, *np.shape(getattr(singles[0], name))), name
    assert fits.intercept_conf_int().shape == (4, 2)
    assert fits.conf_int().shape == (4, 1, 2)


def test_known_statistics_have_no_count():
    assert mmse.solve(mmse.Moments([[[2]], [[4]]], [[2], [2]], [3, 3])).count is None
