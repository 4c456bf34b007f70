"""Wide data, many targets, clean signals and dummies, against exact rationals."""

import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from truth import conditioned, exact_fit, normal, rational, solve_exactly

import mmse

pytestmark = pytest.mark.filterwarnings("ignore::mmse.RankWarning")


def exact_wide_fit(X, y, w, intercept, ridge):
    """θ = Zᵀα in rationals, with the pseudo-inverse as the limit of a vanishing ridge."""
    z, w = rational(np.c_[X, y]), rational(w * 1.0)
    w = w / w.sum()
    z = z - w @ z * int(intercept)
    x, y = z[:, :-1], z[:, -1]
    theta = x.T @ solve_exactly(x @ x.T + np.diag(Fraction(ridge or 2.0**-600) / w), y)
    return theta.astype(float), float(w @ (y - x @ theta) ** 2), float(w @ y**2)


@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(
        ["plain", "offsets", "units", "one giant", "twin rows", "near twins", "bands"]
    ),
    ridge=st.sampled_from([0, 0, 1e-9, 0.1, 1e6]),
    weighted=st.booleans(),
    intercept=st.booleans(),
)
def test_wide_data(seed, kind, ridge, weighted, intercept):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(6, 19)), rng.normal(size=6) + 5
    if kind == "offsets":
        X += 10 ** rng.uniform(0, 7, 19)
    if kind == "units":
        X *= 10 ** rng.uniform(-8, 8, 19)
    if kind == "one giant":
        X[:, 3] = 1.7e18 + 1e15 * X[:, 3]
    if kind == "bands":  # as spectra are: a few shapes, and faint noise
        X = rng.normal(size=(6, 2)) @ X[:2] + 10 ** rng.uniform(-7, -3) * X
    if "twin" in kind:
        X[1] = X[0] + (kind == "near twins") * 10 ** rng.uniform(-8, -1) * X[1]
    w = rng.uniform(0.1, 3, 6) if weighted else np.ones(6)
    theta, cost, power = exact_wide_fit(X, y, w, intercept, ridge)
    merged = sum(mmse.Moments.from_samples(X[s], y[s], w[s]) for s in (slice(1), slice(1, 6)))
    whole = mmse.fit(X, y, w if weighted else None, intercept, ridge)
    for fit in whole, mmse.solve(merged.centered() if intercept else merged, ridge):
        for scale in 1, X.std(axis=0):
            assert np.linalg.norm((fit.theta - theta) * scale) <= 1e-11 * np.linalg.norm(
                theta * scale
            )
        terms = power + fit.moments.power @ theta**2
        assert fit.mse == pytest.approx(cost, rel=1e-8, abs=1e-28 * terms)
        assert fit.rank == 6 - intercept - (kind == "twin rows")


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("ridge", [0, 0.1])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_wide_fit_is_an_ordinary_solution(kind, ridge, intercept):
    rng = np.random.default_rng(0)
    X, y = normal(rng, (70, 40), kind) + 1, normal(rng, (70, 2), kind)
    mmse.fit(X[:12], y[:12], None, intercept, ridge).save("wide.json")
    fit = pickle.loads(pickle.dumps(mmse.load("wide.json")))
    x, t = (v[:12] - intercept * v[:12].mean(axis=0) for v in (X, y))
    phi = x.T @ x.conj() / 12
    theta = np.linalg.pinv(phi + ridge * np.eye(40), 1e-10) @ (x.T @ t.conj() / 12)
    assert_allclose(fit.theta, theta, atol=1e-12)
    errors = y[:12] - fit.predict(X[:12])
    assert_allclose(fit.error_covariance, errors.T @ errors.conj() / 12, atol=1e-14)
    assert_allclose(fit.mse, fit.moments.cost(fit.theta), atol=1e-14)
    m = fit.moments
    assert_allclose(m.phi, phi, atol=1e-14)
    assert_allclose(m.eigenvectors * m.eigenvalues @ m.eigenvectors.conj().T, phi, atol=1e-13)
    assert len(fit.dependent) == 40
    assert "rank of Φ" in str(fit)
    assert_allclose(mmse.solve(m.select(range(4))).coef, np.linalg.lstsq(x[:, :4], t)[0])
    for stop in 20, 70:
        more = mmse.solve(m + mmse.Moments.from_samples(X[12:stop], y[12:stop]), ridge)
        assert_allclose(
            more.coef, mmse.fit(X[:stop], y[:stop], None, intercept, ridge).coef, atol=1e-12
        )
    if not ridge:
        with pytest.warns(mmse.UndefinedWarning, match="break the dependency"):
            fit.predict(X[12])


def test_wide_selection_and_figures_form_no_phi():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 12_000))
    y = 9 * X[:, 7] + rng.normal(size=40)
    tracemalloc.start()
    fit = mmse.fit(X, y, ridge=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes
    assert mmse.selection.forward(X, y).columns[0] == 7
    chosen = mmse.selection.ridge_cv(X, y, [1, 100], folds=2, shuffle=False)
    errors = [
        y[b] - mmse.fit(X[a], y[a], ridge=1).predict(X[b])
        for a, b in np.array([[range(20), range(20, 40)], [range(20, 40), range(20)]])
    ]
    assert chosen.cv_mse[0] == pytest.approx(np.mean(np.square(errors)))
    assert mmse.solve(fit.moments, components=3).mse > fit.mse
    assert mmse.plot.overview(fit).axes
    with pytest.raises(ValueError, match="needs all of Φ"):
        _ = fit.moments.phi


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_wide_data_of_extreme_size_or_with_gaps(scale):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(8, 30)), rng.normal(size=8)
    X[:, 5], X[:, 6] = 0, 3
    assert_allclose(mmse.fit(X * scale, y).coef * scale, mmse.fit(X, y).coef, atol=1e-13)
    assert_allclose(mmse.fit(sparse.csr_array(X), y).coef, mmse.fit(X, y).coef)
    X[2, 9] = np.nan
    assert_allclose(mmse.fit(X, y, missing="drop").coef, mmse.fit(X, y, np.arange(8) != 2).coef)
    with pytest.raises(ValueError, match="row 2, column 9"):
        mmse.fit(X, y)


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("rows", [20, 400])
@pytest.mark.parametrize("noise", [1, 1e-5, 1e-10])
def test_many_targets_are_separate_fits(kind, rows, noise):
    rng = np.random.default_rng(0)
    X, w = normal(rng, (rows, 3), kind) + 2, rng.integers(0, 3, rows)
    Y = X @ rng.normal(size=(3, 150)) + noise * rng.normal(size=(rows, 150))
    mmse.fit(X, Y, w).save("many.json")
    halves = (mmse.Moments.from_samples(X[s], Y[s], w[s]) for s in (slice(9), slice(9, None)))
    for fit in mmse.load("many.json"), mmse.solve(sum(halves).centered()):
        alone = mmse.fit(X, Y[:, 77], w)
        for name in "coef", "intercept", "mse", "stderr", "r2":
            assert_allclose(
                getattr(fit, name)[..., 77],
                getattr(alone, name),
                rtol=1e-8,
                atol=1e-14 * (name == "intercept"),
            )
        assert mmse.solve(fit.moments.target(77)).mse == pytest.approx(alone.mse, rel=1e-8, abs=0)
        assert_allclose(mmse.solve(fit.moments.raw()).mse[77], mmse.fit(X, Y[:, 77], w, False).mse)
    with pytest.raises(ValueError, match="ask the rows for it"):
        _ = fit.error_covariance


@given(
    seed=st.integers(0, 2**32),
    log_condition=st.floats(0, 4),
    log_noise=st.floats(-9, 0),
    offset=st.sampled_from([0, 5, 1e5]),
    extra=st.sampled_from(["none", "dummies", "sum"]),
)
def test_a_long_table_that_float64_alone_would_spoil(seed, log_condition, log_noise, offset, extra):
    rng = np.random.default_rng(seed)
    X = np.round((conditioned(rng, 30, 3, 10**log_condition) + offset) * 2**30) / 2**30
    dummies, w = np.eye(3)[np.arange(30) % 3], rng.integers(0, 3, 30) + (np.arange(30) < 15)
    basis = np.c_[X, dummies[:, 1:]] if extra == "dummies" else X
    y = basis @ rng.normal(size=basis.shape[1]) + 10**log_noise * rng.normal(size=30)
    X = {"none": X, "dummies": np.c_[X, dummies], "sum": np.c_[X, X[:, 0] + X[:, 1]]}[extra]
    # Repeating rows leaves the moments as they were, and makes rounding errors add up.
    fit = mmse.fit(np.tile(X, (100, 1)), np.tile(y, 100), np.tile(w, 100))
    theta, _, cost, scale = exact_fit(X, y, w, ridge=Fraction(1, 10**60))
    assert fit.rank == basis.shape[1]
    assert np.linalg.norm((fit.theta - theta) * scale) <= 1e-11 * np.linalg.norm(theta * scale)
    assert fit.mse == pytest.approx(cost, rel=1e-8, abs=0)


@pytest.mark.parametrize("shape", [(2, 10**8), (20_000, 20_000), (5000, 10**6)])
def test_what_is_too_large_is_refused_at_once(shape):
    with pytest.raises(ValueError, match=r"GB of memory; the limit"):
        mmse.fit(np.broadcast_to(1.0, shape), np.arange(shape[0]))


def test_a_clean_signal_keeps_its_cost_in_unlike_units():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2600, 3))
    y = X @ [1, -2, 3] + 1e-7 * rng.normal(size=len(X))
    X *= [1e-8, 1, 1e8]
    assert_allclose(mmse.fit(X, y).mse, exact_fit(X, y)[2], rtol=1e-8)


def test_wide_twin_rows_far_from_the_origin():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5, 19)) + 10.0 ** rng.integers(0, 7, 19), rng.normal(size=5)
    X[-1] = X[0]
    fit, (theta, cost, _) = mmse.fit(X, y, intercept=False), exact_wide_fit(X, y, y**0, False, 0)
    assert fit.rank == 4
    assert_allclose([*fit.coef, fit.mse], [*theta, cost], rtol=1e-8)


@pytest.mark.parametrize("ridge", [0, 0.1])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("bound", ["a weight", "the sum", "the intercept"])
def test_constraints_on_more_features_than_phi_could_have(bound, dtype, ridge):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5, 12_000)).astype(dtype), rng.normal(size=5)
    X[:, 7] = 0
    a = {"a weight": np.eye(1, 12_000), "the sum": np.ones(12_000)}.get(bound)
    tracemalloc.start()
    fit = mmse.fit(
        X, y, ridge=ridge, constraints=(np.eye(1, 12_001, 12_000) if a is None else a, 0)
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 8 * X.size
    if a is None:
        free = mmse.fit(X, y, intercept=False, ridge=ridge)
    else:  # θ lies in the span of the rows, once they are made orthogonal to the constraint
        a = np.ravel(a)
        free = mmse.fit(X - np.outer(X @ a, a) / (a @ a), y, ridge=ridge)
    assert_allclose(fit.coef, free.coef, atol=1e-14)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("ridge", [1e-2, 1e-4])
def test_smooth_wide_rows_with_a_ridge(ridge, intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8, 2)) @ rng.normal(size=(2, 60)).cumsum(axis=1).cumsum(axis=1)
    X, y, w = X + 1e-3 * rng.normal(size=X.shape), rng.normal(size=8), rng.uniform(0.5, 2, 8)
    theta, cost, _ = exact_wide_fit(X, y, w, intercept, ridge)
    fit = mmse.fit(X, y, w, intercept, ridge)
    assert np.linalg.norm(fit.theta - theta) <= 1e-11 * np.linalg.norm(theta)
    assert fit.mse == pytest.approx(cost, rel=1e-10)


def test_faint_noise_in_many_float32_columns_is_no_rounding():
    rng = np.random.default_rng(0)
    X = 10 + rng.normal(size=(100, 3)) @ rng.random((3, 300)) + 1e-4 * rng.normal(size=(100, 300))
    fit = mmse.fit(X.astype("f4"), rng.normal(size=100))
    assert fit.rank == 99 and fit.mse < 1e-12
