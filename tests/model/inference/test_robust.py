"""Robust errors, tests and influence, against statsmodels and exact arithmetic."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from truth import conditioned, normal, rational, solve_exactly

import mmse

RNG = np.random.default_rng(0)
N = 300
X, W, GROUP = RNG.normal(2, 1, (N, 3)), RNG.uniform(0.5, 2, N), RNG.choice(list("abcdefghijk"), N)
Y = X @ [1, 0, -2] + RNG.normal(size=N) * X[:, 0]
KINDS = {
    "classical": ({}, {}),
    **{kind: ({"cov_type": kind},) * 2 for kind in ("HC0", "HC1", "HC2", "HC3")},
    "HAC": (
        {"cov_type": "HAC", "lags": 4},
        {"cov_type": "HAC", "cov_kwds": {"maxlags": 4, "use_correction": True}},
    ),
    "cluster": (
        {"cluster": GROUP},
        {"cov_type": "cluster", "cov_kwds": {"groups": np.unique(GROUP, return_inverse=True)[1]}},
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weights", [None, W])
@pytest.mark.parametrize("intercept", [True, False])
def test_against_statsmodels(kind, weights, intercept):
    ours, theirs = KINDS[kind]
    mmse.fit(X, Y, weights, intercept, **ours).save("fit.json")
    fit, design = mmse.load("fit.json"), sm.add_constant(X, prepend=False) if intercept else X
    peer = sm.WLS(Y, design, 1.0 if weights is None else weights).fit(use_t=True, **theirs)
    assert_allclose(fit.cov, peer.cov_params())
    expected = np.c_[peer.params, peer.bse, peer.tvalues, peer.pvalues, peer.conf_int(0.1)]
    assert_allclose(fit.table(0.9), expected)
    assert_allclose([fit.f_statistic, fit.f_pvalue], [peer.fvalue, peer.f_pvalue])
    A, b = np.array([[1, -1, 0, 1], [0, 2, 1, 0]])[:, : design.shape[1]], [1, -2]
    for found, wanted in (
        (fit.test((A, b)), peer.f_test((A, b))),
        (
            fit.test(["x1", "x2"]),
            peer.f_test(np.eye(design.shape[1])[1:3]),
        ),
    ):
        assert_allclose([found.statistic, found.pvalue], [wanted.fvalue, wanted.pvalue])
    low, high = fit.predict_interval(X[:2], mean=True).T
    quantile = np.diff(peer.conf_int()[0]) / peer.bse[0]
    assert_allclose(high - low, quantile * peer.get_prediction(design[:2]).se_mean)
    assert kind in str(fit)
    assert fit.cov_type == kind


@pytest.mark.parametrize("kind", ["HC0", "HAC", "cluster"])
def test_digits_on_badly_scaled_data(kind):
    rng = np.random.default_rng(2)
    x = (conditioned(rng, 40, 3, 1e5) + np.array([1e6, 0, 50])) * [1e-60, 1, 1e90]
    y, groups = 1e7 + rng.normal(size=40), np.arange(40) % 8
    z = rational(np.c_[x, np.ones(40)])
    inverse = np.array([solve_exactly(z.T @ z, unit) for unit in rational(np.eye(4))])
    scores = (z @ inverse) * (rational(y) - z @ (inverse @ (z.T @ rational(y))))[:, None]
    distance = np.abs(np.subtract.outer(range(40), range(40)))
    options, kernel, factor = {
        "HC0": ({"cov_type": "HC0"}, distance == 0, 1),
        "HAC": ({"cov_type": "HAC", "lags": 3}, (1 - distance / 4).clip(0), 40 / 36),
        "cluster": ({"cluster": groups}, distance % 8 == 0, 8 / 7 * 39 / 36),
    }[kind]
    variance = (scores.T @ rational(kernel * 1.0) @ scores).diagonal().astype(float) * factor
    assert_allclose(mmse.fit(x, y, **options).table().stderr, np.sqrt(variance), rtol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_complex_targets_and_many_blocks(kind):
    rng, rows = np.random.default_rng(1), 70_000
    x, y, groups = (
        normal(rng, (rows, 2), complex) + 1j,
        normal(rng, (rows, 2), complex),
        np.arange(rows) % 9,
    )
    options = KINDS[kind][0] | ({"cluster": groups} if kind == "cluster" else {})
    fit, z = mmse.fit(x, y, **options), np.c_[x, np.ones(rows)]
    bread, error = np.linalg.inv(z.conj().T @ z), (y - fit.predict(x))[:, 1]
    scores = z.conj() * error[:, None]
    meat = scores.T @ scores.conj()
    if kind == "classical":
        meat = np.linalg.inv(bread) * np.var(error)
    for lag in range(1, 5 if kind == "HAC" else 0):
        across = scores[lag:].T @ scores[:-lag].conj()
        meat += (1 - lag / 5) * (across + across.conj().T)
    if kind == "cluster":
        sums = np.array([scores[groups == g].sum(axis=0) for g in range(9)])
        meat = sums.T @ sums.conj() * 9 / 8
    cov = bread @ meat @ bread
    assert_allclose(fit.cov[1], cov, atol=3e-4 * np.abs(cov).max())
    A = np.array([[1, 1j, 2], [0, 1, 1j]])
    gap = A @ np.r_[fit.coef[:, 1], fit.intercept[1]] - 1j
    wald = np.vdot(gap, np.linalg.solve(A @ fit.cov[1] @ A.conj().T, gap)).real / 2
    assert fit.test((A, 1j)).statistic[1] == pytest.approx(wald)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "HAC"])
def test_frequency_weights_repeat_rows(kind):
    counts, options = np.random.default_rng(3).integers(0, 4, N), KINDS[kind][0]
    fit = mmse.fit(X, Y, counts, weight_type="frequency", **options)
    again = options | ({"cluster": GROUP.repeat(counts)} if kind == "cluster" else {})
    assert str(fit) == str(mmse.fit(X.repeat(counts, axis=0), Y.repeat(counts), **again))


def test_absolute_weights_are_not_rescaled():
    fit, design = mmse.fit(X, Y, W, weight_type="absolute"), sm.add_constant(X, prepend=False)
    peer = sm.WLS(Y, design, W).fit(cov_type="fixed scale")
    assert_allclose(fit.cov, np.linalg.inv(design.T * W @ design))
    assert_allclose(fit.table().iloc[:, 3:], np.c_[peer.pvalues, peer.conf_int()])
    assert_allclose(mmse.fit([0, 1], [3, 5], [4, 4], weight_type="absolute").stderr, [0.5**0.5])
    with pytest.raises(ValueError, match="absolute"):
        fit.moments + mmse.Moments.from_samples(X, Y)


def test_influence_finds_a_typo():
    y = Y + 90 * (np.arange(N) == 17)
    found = mmse.fit(X, y, W).influence(X, y, W)
    peer = sm.OLS(y * W**0.5, sm.add_constant(X) * W[:, None] ** 0.5).fit().get_influence()
    assert_allclose(found.residuals * W**0.5, peer.resid)
    assert_allclose(found.leverage, peer.hat_matrix_diag)
    assert_allclose(found.studentized, peer.resid_studentized_external)
    assert_allclose(found.cooks_distance, peer.cooks_distance[0])
    assert found.cooks_distance.argmax() == 17


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov_type": "HC9"}, "cov_type must be"),
        ({"lags": 3}, "lags is for"),
        ({"cov_type": "HC1", "cluster": GROUP}, "go together"),
        ({"cov_type": "HC1", "ridge": 1}, "a ridge biases"),
        ({"cluster": GROUP[1:]}, "299 labels"),
        ({"cluster": [None, *GROUP[1:]]}, "missing value at row 0"),
        ({"cluster": np.zeros(N)}, "at least two"),
        ({"weight_type": "frequency"}, "no weights"),
        ({"weights": W, "weight_type": "frequency"}, "whole number"),
        ({"missing": "skip"}, "missing must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        mmse.fit(X, Y, **options)


def test_more_hypotheses_than_clusters():
    with pytest.warns(mmse.UndefinedWarning, match="too few clusters"):
        assert np.isnan(mmse.fit(X, Y, cluster=np.arange(N) % 3).f_statistic)


@pytest.mark.parametrize("kind", KINDS)
def test_a_few_dummies_or_a_small_sparse_matrix(kind):
    level = np.arange(N) % 3
    dense, options = np.c_[X[:, 0], level == 1, level == 2], KINDS[kind][0]
    expected = mmse.fit(dense, Y, **options).cov
    for x in {"x": X[:, 0], "g": level.astype(str)}, csr_array(dense):
        assert_allclose(mmse.fit(x, Y, **options).cov, expected)


def test_influence_under_weights():
    counts = np.arange(N) % 3
    found = mmse.fit(X, Y, counts, weight_type="frequency").influence(X, Y, counts)
    again = X.repeat(counts, axis=0), Y.repeat(counts)
    assert_allclose(
        found.studentized.repeat(counts), mmse.fit(*again).influence(*again).studentized
    )
    frame, used = {"g": GROUP, "x": X[:, 0]}, GROUP != "a"
    leverage = mmse.fit(frame, Y, used).influence(frame, Y, used).leverage
    assert leverage[used].sum() == pytest.approx(11)
    with pytest.raises(ValueError, match="the same weights"):
        mmse.fit(X, Y, W).influence(X, Y)


def test_ways_to_write_a_hypothesis():
    fit = mmse.fit("y ~ x + C(k)", {"y": Y, "x": X[:, 0], "k": np.arange(N) % 3})
    for hypothesis, matrix in [
        ("k", np.eye(3)[1:]),
        (["x", "(intercept)"], np.eye(4)[[0, 3]]),
        ({"C(k)[2]": -1, "C(k)[1]": 1}, np.array([[0, 1, -1]])),
        (pd.Series({"C(k)[2]": -1, "C(k)[1]": 1}), np.array([[0, 1, -1]])),
        ("C(k)[2] = C(k)[0]", np.array([[0, 0, 1]])),
    ]:
        expected = fit.test((matrix, 0)).statistic
        assert_allclose([fit.test(hypothesis).statistic, fit.test(matrix).statistic], expected)
    with pytest.raises(ValueError, match="is a reference level"):
        fit.test("C(k)[0]")


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("rows", [30, 300, 2000])
def test_an_exact_fit_has_no_robust_error(rows, seed):
    x = np.random.default_rng(seed).normal(2, 1, (rows, 3))
    fit = mmse.fit(x, 2 * x[:, 0] + 1, cov_type="HC3")
    assert not fit.stderr.any()
    assert "exact to rounding" in str(fit)


def test_influence_refuses_rows_and_weights_that_were_not_fitted():
    with pytest.raises(ValueError, match="or none if it had none"):
        mmse.fit(X, Y).influence(X, Y, W)
    with pytest.raises(ValueError, match="give the weights that it had"):
        mmse.fit(X, Y, W).influence(X, Y, W / 2)
    labels = np.where(np.arange(N) < 3, np.nan, np.arange(N) % 9)
    fit = mmse.fit(X, Y, cluster=labels, missing="drop")
    with pytest.raises(ValueError, match="300 complete rows, but the fit had 297"):
        fit.influence(X, Y)
    assert_allclose(fit.influence(X[3:], Y[3:]).leverage.sum(), 4)
