"""Standard errors and their kin, and the report that shows them."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats.outliers_influence import variance_inflation_factor
from truth import A, I, normal

import mmse

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(2, 1, (60, 3)), RNG.normal(size=(5, 3))
Y = X @ [1, 0, -2] + RNG.normal(size=60)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [None, RNG.integers(0, 5, 60) * 7.0])
def test_against_statsmodels(intercept, weights):
    fit = mmse.fit(X, Y, weights, intercept)
    w = np.ones(60) if weights is None else weights
    design, new = (sm.add_constant(x, prepend=False) if intercept else x for x in (X, NEW))
    peer = sm.WLS(Y[w > 0], design[w > 0], w[w > 0]).fit()
    assert_allclose(
        [fit.stderr, fit.tvalues, fit.pvalues], [peer.bse[:3], peer.tvalues[:3], peer.pvalues[:3]]
    )
    assert_allclose(fit.conf_int(0.9), peer.conf_int(0.1)[:3])
    assert_allclose(
        [fit.r2, fit.adjusted_r2, fit.aic, fit.bic, fit.dof, fit.residual_std**2],
        [peer.rsquared, peer.rsquared_adj, peer.aic, peer.bic, peer.df_resid, peer.scale],
    )
    forecast = peer.get_prediction(new, weights=np.full(5, 3))
    assert_allclose(fit.predict_interval(NEW, weights=3), forecast.conf_int(obs=True))
    assert_allclose(fit.predict_interval(NEW, mean=True), forecast.conf_int())
    if intercept:
        ours = [
            fit.intercept_stderr,
            fit.intercept_tvalue,
            fit.intercept_pvalue,
            *fit.intercept_conf_int(),
        ]
        assert_allclose(ours, [peer.bse[3], peer.tvalues[3], peer.pvalues[3], *peer.conf_int()[3]])


def test_variance_inflation():
    design = sm.add_constant(X, prepend=False)
    assert_allclose(mmse.fit(X, Y).vif, [variance_inflation_factor(design, i) for i in range(3)])


def test_several_targets_are_separate_fits():
    both, second = mmse.fit(X, np.c_[-3 * Y, Y**2]), mmse.fit(X, Y**2)
    for name in "coef", "stderr", "pvalues", "aic", "intercept_stderr", "adjusted_r2":
        assert_allclose(getattr(both, name)[..., 1], getattr(second, name))
    assert_allclose(both.conf_int()[:, 1], second.conf_int())
    assert_allclose(both.predict_interval(NEW[0])[1], second.predict_interval(NEW[0]))
    assert str(both).count("Linear MMSE estimate") == 2


def test_complex_intervals_have_their_coverage():
    rng = np.random.default_rng(1)
    fit = mmse.fit(normal(rng, (6, 2), complex), normal(rng, (6, 3000), complex))
    low, high = np.moveaxis(fit.conf_int(0.9), -1, 0)
    assert np.mean((low.imag < 0) & (high.imag > 0)) == pytest.approx(0.9, abs=0.015)
    assert np.mean(fit.pvalues < 0.1) == pytest.approx(0.1, abs=0.015)


@pytest.mark.parametrize(
    ("fit", "reason"),
    [
        (mmse.solve(mmse.Moments(2, 1, 1)), "known statistics"),
        (mmse.fit(X, Y, ridge=1), "ridge"),
        (mmse.solve(mmse.Moments.from_samples(X, Y), components=1), "eigen-directions"),
        (mmse.fit(X[:4], Y[:4]), "no degrees of freedom"),
    ],
)
def test_figures_without_meaning(fit, reason):
    for name in "stderr", "pvalues", "aic", "adjusted_r2", "residual_std":
        with pytest.warns(mmse.UndefinedWarning, match=reason):
            assert np.isnan(getattr(fit, name)).all()
    assert reason in str(fit)
    assert "std error" not in str(fit)
    assert "Check E[e·x]" in fit.explain()


def test_a_singular_fit_keeps_what_the_data_determine():
    dummies, y = np.eye(3)[I % 3], Y[:40]
    with pytest.warns(mmse.RankWarning):
        fit = mmse.fit(np.c_[dummies, A], y)
    reduced = mmse.fit(np.c_[dummies[:, 1:], A], y)
    with pytest.warns(mmse.UndefinedWarning, match="'x0', 'x1', 'x2'"):
        assert_allclose(fit.stderr, [np.nan] * 3 + [reduced.stderr[2]])
    with pytest.warns(mmse.UndefinedWarning, match="intercept undetermined"):
        assert np.isnan(fit.intercept_stderr)
    with pytest.warns(mmse.UndefinedWarning, match="break the dependency"):
        ends = fit.predict_interval([[0, 1, 0, 4], [1, 1, 0, 4]])
    assert_allclose(ends, [reduced.predict_interval([1, 0, 4]), [np.nan] * 2])
    assert_allclose([fit.aic, *fit.vif], [reduced.aic, *[np.inf] * 3, reduced.vif[2]])
    assert "nan" not in str(fit)


def test_r2_of_a_constant():
    fit = mmse.fit([1, 2, 3], [0.1] * 3)
    with pytest.warns(mmse.UndefinedWarning, match="constant"):
        assert np.isnan(fit.r2)
    assert "R² is undefined" in str(fit)
