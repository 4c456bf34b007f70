"""Every kind of input gives the same fit, and bad input names its cause."""

import subprocess
import sys
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from threadpoolctl import threadpool_limits
from truth import exact_fit, normal

import mmse

X = np.random.default_rng(0).integers(0, 100, (700, 8))
Y = np.random.default_rng(1).normal(size=700)
THETA = exact_fit(X, Y)[0]


def memory_map(values):
    np.save("X.npy", values)
    return np.load("X.npy", mmap_mode="r")


FORMS = {
    "list": lambda x: x.tolist(),
    "fractions": lambda x: x.astype(object) * Fraction(1),
    "Fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "masked": np.ma.masked_array,
    "memory map": memory_map,
    "pandas": pd.DataFrame,
    "mixed pandas": lambda x: pd.DataFrame(x).astype(
        {0: "float32", 1: "Int64", 2: "double[pyarrow]"}
    ),
    "polars": pl.DataFrame,
    "chunked polars": lambda x: pl.concat(
        [pl.DataFrame(x[:9]), pl.DataFrame(x[9:])], rechunk=False
    ),
    "sparse": sparse.csc_matrix,
    "sparse dict": sparse.dok_array,
    **{
        code: lambda x, code=code: x.astype(code)
        for code in ["u1", "i2", "u8", "f2", "f4", ">f8", "g", "c8"]
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_input(form):
    data = FORMS[form](X)
    fit = mmse.fit(data, Y)
    assert_allclose(fit.coef, THETA, rtol=1e-11)
    assert_allclose(fit.predict(data), X @ THETA + fit.intercept, atol=1e-13)
    assert_allclose(
        mmse.selection.ridge_cv(data, Y, [0], folds=np.arange(700) % 3).solution.coef,
        THETA,
        rtol=1e-11,
    )


@pytest.mark.parametrize("offset", [0, 50])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("features", [1, 7, 9, 12, 16, 17, 40, 170])
def test_every_shape_of_block(features, order, offset):
    rng = np.random.default_rng(2)
    x = np.asarray(rng.normal(offset, 1, (1_500_001 // (features + 9), features)), order=order)
    x.setflags(write=False)
    assert_allclose(
        mmse.Moments.from_samples(x, rng.normal(size=len(x)) + x[:, 0]).centered().phi,
        np.atleast_2d(np.cov(x.T, bias=True)),
        atol=1e-13,
    )


@pytest.mark.parametrize("noise", [1, 1e-9])
def test_weights_repeat_or_remove_rows(noise):
    rng = np.random.default_rng(2)
    w, y = rng.integers(0, 4, 700), X[:, 0] + noise * Y
    spoilt = np.where(w[:, None], X, np.nan)
    repeated = mmse.fit(X.repeat(w, axis=0), y.repeat(w))
    for scale in 1, 1e-300, 1e300:
        fit = mmse.fit(spoilt, y, w * scale)
        assert_allclose(fit.coef, repeated.coef, atol=1e-14)
        assert fit.mse == pytest.approx(repeated.mse, rel=1e-9)
        assert fit.moments.count == np.count_nonzero(w)


@pytest.mark.parametrize("kind", [float, complex])
def test_very_sparse_input(kind):
    rng = np.random.default_rng(2)
    rows = 20_000
    dense = normal(rng, (rows, 70), kind) * (rng.uniform(size=(rows, 70)) < 0.01)
    dense[:, 0], dense[:, 1] = 1.7e9 + np.arange(rows), dense[:, 2] + 1e-7 * dense[:, 1]
    y, w = rng.normal(size=(rows, 2)), rng.integers(0, 3, rows)
    for weights in None, w:
        fit, truth = (mmse.fit(data, y, weights) for data in (sparse.csr_array(dense), dense))
        assert_allclose(fit.coef, truth.coef, rtol=1e-9)
    dense[5, 3] = np.nan
    with pytest.raises(ValueError, match="row 5, column 3"):
        mmse.fit(sparse.csr_array(dense), y)


def spoilt(value, dtype=float):
    x = X.astype(dtype)
    x[611, 2] = value
    return x


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (spoilt(np.nan), Y, {}, r"X has a missing value \(NaN\) at row 611, column 2"),
        (
            pd.DataFrame(spoilt(np.inf)).add_prefix("c"),
            Y,
            {},
            "infinite value at row 611, column 'c2'",
        ),
        (Y, spoilt(np.nan)[:, 2], {}, "y has a missing value .* at row 611;"),
        (np.ma.masked_invalid(spoilt(np.nan)), Y, {}, "masked value at row 611, column 2"),
        (spoilt("7", object).tolist(), Y, {}, "'7' at row 611, column 2, which is not a number"),
        (spoilt(None, object), Y, {}, "missing value at row 611, column 2"),
        (
            pd.DataFrame({"a": [1, None]}, dtype="Int64"),
            [1, 2],
            {},
            "missing value .* row 1, column 'a'",
        ),
        (pl.DataFrame({"a": [1, None]}), [1, 2], {}, "missing value .* row 1, column 'a'"),
        ({"b": [1, "u"]}, [1, 2], {}, "column 'b' has 'u' at row 1"),
        ([1, 2], pl.DataFrame({"b": ["u", "v"]}), {}, "column 'b' has 'u', which is not a number"),
        ([1, 2], pd.DataFrame({"t": pd.date_range("2020", periods=2)}), {}, "'t' holds dates"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), [1], {}, "'a' twice"),
        (pd.DataFrame(X), pd.Series(Y)[::-1], {}, "same index in different orders"),
        ([[1, 2], [3]], [1, 2], {}, "unequal length"),
        (X, Y[1:], {}, "700 rows but y has 699"),
        (X.T, Y, {}, "transpose it"),
        (X[:0], Y[:0], {}, "no rows"),
        (X[:, :0], Y, {}, "no columns"),
        (X[None], Y[1:], {}, "shape"),
        (X, Y, {"weights": spoilt(-1)[:, 2]}, "weights is negative at row 611"),
        (X, Y, {"weights": spoilt(np.nan)[:, 2]}, "weights has a missing value"),
        (X, Y, {"weights": 0 * Y}, "all zero"),
        (X, Y, {"weights": [1]}, "weights has shape"),
        (X, Y, {"ridge": -1}, "ridge must be"),
    ],
)
def test_bad_input(x, y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mmse.fit(x, y, **options)


@pytest.mark.parametrize("form", [np.asarray, np.float32, pd.DataFrame, lambda x: pl.DataFrame(x)])
@pytest.mark.parametrize("noise", [1, 0])
def test_x_is_never_copied_whole(form, noise):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(500_000, 20))
    data, y = form(x), x[:, 0] + noise * rng.normal(size=len(x))
    tracemalloc.start()
    with threadpool_limits(2):
        mmse.fit(data, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2


def test_a_fit_imports_only_what_it_needs():
    code = "import mmse, sys; mmse.fit([1, 2], [1, 3]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "matplotlib", "sklearn", "scipy.stats"} & set(loaded)
