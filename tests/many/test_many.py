"""Stacks, groups and windows: each member is the single fit of its rows."""

import pickle
import tracemalloc
import warnings
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from truth import conditioned, exact_fit, normal

import mmse
from mmse import selection

quiet = pytest.mark.filterwarnings("ignore::mmse.RankWarning", "ignore::mmse.UndefinedWarning")
FIGURES = "coef intercept mse rank r2 stderr pvalues intercept_stderr dof aic vif cov f_pvalue"


def table(shape, features=3, kind=float, seed=0):
    rng = np.random.default_rng(seed)
    X = normal(rng, (*shape, features), kind) + 2
    return X, X @ normal(rng, features, kind) + 5 + normal(rng, shape, kind), rng


def assert_members(fits, singles, figures=FIGURES):
    """``singles`` maps members to their single fits."""
    for name in figures.split():
        for index, single in singles.items():
            wanted = getattr(single, name)
            for found in getattr(fits, name)[index], getattr(fits[index], name):
                assert_allclose(found, wanted, 1e-8, 1e-11, err_msg=f"{name} of {index}")


@quiet
def test_a_member_counts_as_dropped_only_its_rows_with_a_missing_value():
    X, y, rng = table((4, 12))
    w, order = np.ones(y.shape), rng.permutation(48)
    w[:, 3] = 0
    y[2] = X[2].sum(axis=-1)  # hard
    y[1, 5] = y[2, 0] = y[2, 11] = y[3, 3] = np.nan
    flat = X.reshape(48, 3), y.ravel(), w.ravel()
    for fits in (
        mmse.fit(X, y, w, missing="drop"),
        mmse.fit(*(a[order] for a in flat), by=order // 12, missing="drop"),
        mmse.rolling(*flat[:2], 12, 6, weights=flat[2], missing="drop")[11::12],
    ):
        assert [fit.dropped for fit in fits] == [0, 1, 2, 0]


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
        for i in range(count):
            member = X[i], y[i], None if w is None else w[i], intercept
            assert fits.rank[i] == mmse.fit(*member).rank
            if fits.rank[i] == features:
                theta, level, cost, scale = exact_fit(*member)
                size = np.linalg.norm(theta * scale)
                assert np.linalg.norm((fits.theta[i] - theta) * scale) < 1e-11 * size
                assert fits.mse[i] == pytest.approx(cost, rel=1e-8, abs=1e-28 * size**2)
                assert fits.intercept[i] == pytest.approx(level, rel=1e-9, abs=1e-11 * size)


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


def test_bad_values_name_their_member():
    X, y, _ = table((3, 4, 10))
    w = np.ones(y.shape)
    X[1, 2, 7, 1], w[2, 0, 3] = np.nan, -1
    with pytest.raises(ValueError, match=r"member \(1, 2\): X has a missing value.* row 7"):
        mmse.fit(X, y)
    with pytest.raises(ValueError, match=r"member \(2, 0\): weights is negative at row 3"):
        mmse.fit(X, y, w)
    with pytest.raises(ValueError, match=r"group 'c': X has a missing value.* row 27"):
        mmse.fit(X[1].reshape(40, 3), y[1].ravel(), by=np.repeat(list("abcd"), 10))
    with pytest.raises(ValueError, match="row 27"):
        mmse.rolling(X[1].reshape(40, 3), y[1].ravel(), 6)
    with pytest.raises(ValueError, match="do not broadcast"):
        mmse.fit(X, y[:2])
    fits = mmse.fit(X, y, missing="drop")
    assert fits.dropped == 1
    assert_members(fits, {(1, 2): mmse.fit(X[1, 2], y[1, 2], missing="drop")})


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


def test_a_beamformer_for_each_frequency():
    X, _, rng = table((5, 30), 4, complex)
    phi, steering = X.mT @ X.conj(), normal(rng, (5, 4), complex)
    for own in phi, phi[0]:
        m = mmse.Moments(own, np.zeros(own.shape[:-1]), 0)
        fits = mmse.solve(m, constraints=(steering.conj()[:, None], [1]))
        w = np.linalg.solve(own, steering[..., None])[..., 0]
        assert_allclose(fits.theta, w / np.vecdot(steering, w)[:, None])


@quiet
@pytest.mark.parametrize(
    "options",
    [
        {"cov_type": "HC1"},
        {"cov_type": "HAC", "lags": 2},
        {"bounds": (0, 0.5)},
        {"constraints": ([1, 1, 1], 1)},
        {"cluster": np.arange(120) % 5},
        {"weights": np.arange(120) % 4, "weight_type": "frequency"},
        {"weights": np.arange(120) % 4 + 0.5, "weight_type": "absolute"},
    ],
    ids=lambda options: " ".join(options),
)
def test_options_compose_with_each_layout(options, tmp_path):
    X, y, _ = table((120,))

    def cut(change):
        return {k: change(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}

    single = mmse.fit(X[100:], y[100:], **cut(lambda v: v[100:]))
    stack = mmse.fit(X.reshape(6, 20, 3), y.reshape(6, 20), **cut(lambda v: v.reshape(6, 20)))
    groups = mmse.fit(X, y, by=np.arange(120) // 20, **options)
    windows = mmse.rolling(X, y, 20, 15, **options)[-2:]
    groups.save(tmp_path / "fits.json")
    for fits in (
        stack,
        groups,
        pickle.loads(pickle.dumps(windows)),
        mmse.load(tmp_path / "fits.json"),
    ):
        assert_members(fits, {-1: single}, "coef intercept mse stderr dof aic")
        assert_allclose(fits.predict_interval(X[:2])[-1], single.predict_interval(X[:2]))


LABELS = {
    "integers": lambda k: (k - 5) * 2**59,
    "floats": lambda k: k / 4,
    "text": lambda k: [f"g{i:02}" for i in k],
    "pandas": lambda k: pd.Series([f"g{i:02}" for i in k], dtype="category"),
    "polars": lambda k: pl.Series([f"g{i:02}" for i in k]),
    "dates": lambda k: np.datetime64("2020-01-01") + k,
    "pairs": lambda k: [(i // 3, "abc"[i % 3]) for i in k.tolist()],
}


@quiet
@pytest.mark.parametrize("kind", LABELS)
def test_groups_of_any_label_order_and_size(kind, tmp_path):
    codes = np.repeat(np.arange(12), [1, 1, 1, 1, 2, 3, 30, 31, 32, 33, 90, 200])
    X, y, rng = table(codes.shape)
    codes = rng.permutation(codes)
    fits = mmse.fit(X, y, by=LABELS[kind](codes))
    labels = list(LABELS[kind](np.arange(12)))
    singles = {k: mmse.fit(X[codes == k], y[codes == k]) for k in (0, 4, 6, 11)}
    fits.save(tmp_path / "fits.json")
    for copy in fits, mmse.load(tmp_path / "fits.json"), pickle.loads(pickle.dumps(fits)):
        assert list(copy.groups) == labels
        assert_array_equal(copy.coef, fits.coef)
        assert_members(copy, singles, "coef intercept mse rank stderr")
    assert_allclose(fits.group(labels[6]).coef, singles[6].coef)
    assert_allclose(
        fits.predict(X, by=LABELS[kind](codes))[codes == 6], singles[6].predict(X[codes == 6])
    )
    assert_array_equal(fits.table()["rows"], np.bincount(codes))
    assert len(str(fits).splitlines()) < 15


@quiet
@pytest.mark.parametrize("intercept", [True, False])
def test_groups_of_a_frame_with_formulas_gaps_chunks_and_dask(intercept):
    X, y, rng = table((300,))
    frame = pd.DataFrame({"a": X[:, 0], "c": np.repeat(list("wvu"), 100), "y": y})
    frame["firm"] = rng.choice(list("pqrst"), 300)
    frame.loc[:40, "firm"] = "early"
    frame.loc[70, "a"], frame.loc[80, "firm"] = np.nan, None
    options = {"missing": "drop", "intercept": intercept}
    single = mmse.fit("y ~ a + c", frame[frame.firm == "q"], **options)
    with pytest.raises(ValueError, match="by has a missing value at row 80"):
        mmse.fit("y ~ c", frame, by="firm")
    chunks = dd.from_pandas(frame, npartitions=4)
    for fits in (
        mmse.fit("y ~ .", frame, by="firm", **options),
        mmse.fit(frame[["a", "c", "firm"]], frame.y, by="firm", **options),
        mmse.fit("y ~ a + c", chunks, by="firm", **options),
        mmse.fit(chunks[["a", "c"]], chunks.y, by=chunks.firm, **options),
    ):
        assert list(fits.groups) == ["early", *"pqrst"] and fits.dropped == 2
        assert_members(fits, {2: single}, "coef intercept mse r2 stderr")
        rows = frame[frame.firm == "q"].dropna()
        assert_allclose(fits.predict(rows, by="firm"), single.predict(rows))
    rolled = mmse.rolling("y ~ a + c", frame, 250, 200, **options)
    assert_members(rolled, {299: mmse.fit("y ~ a + c", frame[50:], **options)})
    assert rolled.table().index.equals(frame.index)


@quiet
@pytest.mark.parametrize("window", [1, 5, 7, 64, 20_000, None])
@pytest.mark.parametrize("noise", [1, 1e-7])
def test_windows(window, noise):
    rows = 200 if window and window < 100 else 36_000
    X, y, rng = table((rows,), 1 if rows > 200 else 2)
    w = rng.uniform(size=rows) * (np.arange(rows) % 9 != 4)
    quiet_rows = slice(None) if rows == 200 else slice(16_500)
    y[quiet_rows] = X[quiet_rows].sum(axis=1) + noise * y[quiet_rows]
    X[w == 0] = np.nan
    fits = mmse.rolling(X, y, window, 1, weights=w)
    ends = [0, 63, 128, 199] + [16_383, 16_384, 19_999, 20_000, 32_768, 35_999] * (rows > 200)
    spans = {i: slice(max(i + 1 - (window or rows), 0), i + 1) for i in ends}
    singles = {i: mmse.fit(X[s], y[s], w[s]) for i, s in spans.items()}
    assert_members(fits[ends], dict(enumerate(singles.values())), "coef intercept mse rank dof aic")


@pytest.mark.parametrize("size", [1e9, 1e150])
def test_a_value_that_has_left_the_window_leaves_no_trace(size):
    X, y, _ = table((100,), 2)
    clean = mmse.rolling(X, y, 10)
    X[30, 0], y[33] = size, -size
    with np.errstate(over="ignore"):
        fits = mmse.rolling(X, y, 10)
    X[:] = 0  # the fits have their own copy
    for name in "coef", "mse", "stderr":
        assert_allclose(getattr(fits[43:], name), getattr(clean[43:], name), 1e-10)
    assert np.isnan(fits.coef[:9]).all() and np.isfinite(fits.coef[9:]).all()
    assert next(iter(fits)) is None
    with pytest.raises(ValueError, match="too few rows"):
        fits[0]
    assert np.isnan(mmse.rolling(*table((9,))[:2], None).mse).sum() == 3


def test_groups_of_an_arrow_table_in_pieces():
    X, y, _ = table((60,), 1)
    whole = pa.table({"x": X[:, 0], "g": np.arange(60) % 4})
    fits = mmse.fit(pa.concat_tables([whole[:25], whole[25:]]), y, by="g")
    assert_members(fits, {3: mmse.fit(X[3::4], y[3::4])}, "coef condition error_covariance bic")


def test_what_takes_one_problem_refuses_a_stack():
    m = mmse.Moments.from_samples(*table((4, 9))[:2])
    for call in m.cost, partial(selection.ridge_path, m), partial(selection.gain, m):
        with pytest.raises(ValueError, match="not a stack"):
            call([1])


def test_windows_keep_no_matrix_for_each_row():
    X, y, _ = table((30_000,), 12)
    tracemalloc.start()
    fits = mmse.rolling(X, y, 100)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 4 * X.nbytes and fits.shape == (30_000,)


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


@quiet
@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("ridge", [0, 0.1])
@pytest.mark.parametrize("shared", ["", "A", "b", "Ab"])
def test_constraints_in_bulk_are_those_of_single_fits(kind, ridge, shared):
    X, y, rng = table((14, 12), 4, kind)
    X *= 10 ** rng.uniform(-4, 4, (14, 1, 4))
    X[1, :, 0], X[2, :, 1], y[3] = 7, X[2, :, 0], X[3].sum(axis=1)
    y = np.stack([y, y**2], axis=-1)
    A, b = normal(rng, (14, 2, 4), kind), rng.normal(size=(14, 2, 2))
    A[4, 0] = A[0, 1] = 0, 0, 3, 0
    if not shared:
        A[5, 1], b[5, 1] = 2 * A[5, 0], 2 * b[5, 0]
    A, b = (v[[0] * 14] if name in shared else v for name, v in (("A", A), ("b", b)))
    given = A[0] if "A" in shared else A, b[0] if shared == "Ab" else b
    fits = pickle.loads(pickle.dumps(mmse.fit(X, y, ridge=ridge, constraints=given)))
    singles = {i: mmse.fit(X[i], y[i], ridge=ridge, constraints=(A[i], b[i])) for i in range(14)}
    assert_members(fits, singles, "coef intercept mse rank stderr")
    assert (fits.theta[0, 2] == b[0, 1] / 3).all()
