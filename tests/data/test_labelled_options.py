"""Known statistics, priors and options that have labels are matched by them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import mmse
from mmse.sklearn import LinearMMSE

LINE = {"x": [1, 2, 3] * 2, "y": [11, 12, 13] * 2, "g": list("aaabbb"), "h": list("uuuuuu")}


def test_known_statistics_constraints_and_ridges_go_by_their_labels():
    phi = pd.DataFrame([[2, 0], [0, 1]], index=list("ab"), columns=list("ab"))
    m = mmse.Moments(phi[::-1], pd.Series({"b": 1, "a": 4}), 20, names="ab")
    assert mmse.solve(m).theta.tolist() == [2, 1]
    assert m.cost(pd.Series({"b": 1, "a": 2})) == 11
    A = pd.DataFrame({"b": [1, 0], "a": [0, 1]}, index=["r1", "r2"])
    assert mmse.solve(m, constraints=(A, pd.Series({"r2": 1, "r1": 10}))).theta.tolist() == [1, 10]
    fits = mmse.fit("y ~ x", LINE, by="g", ridge=pd.Series({"b": 2 / 3, "a": 0}))
    assert_allclose(fits.coef.ravel(), [1, 0.5])
    with pytest.raises(ValueError, match="p is labelled 'a', 'c', not 'a', 'b'"):
        mmse.Moments(phi, pd.Series({"a": 1, "c": 4}))


def test_the_linear_model_goes_by_its_labels():
    H = pd.DataFrame({"a": [1.0, 0], "b": [0, 1.0]})
    with pytest.raises(ValueError, match="different orders"):
        mmse.lmmse(H, pd.Series([20.0, 10], index=[1, 0]), np.inf, 1)
    assert_allclose(mmse.lmmse(H, [4, 4], pd.Series({"b": 3, "a": 1}), 1).mean, [2, 3])
    mmse.lmmse(H, [0, 0], 1, 1).save("post.json")
    for row, x in (pl.DataFrame({"b": [1], "a": [0]}), [5]), (pd.Series({"b": 1, "a": 0}), 5):
        assert_allclose(mmse.load("post.json").update(row, x, 0).mean, [0, 5], atol=1e-15)


def test_the_options_of_groups_go_by_their_labels():
    X = pd.DataFrame({"a": [1.0, 2, 3, 4, 5, 7], "b": [1.0, 0, 4, 2, 9, 3]})
    y, by = X.a + 10 * X.b, list("pppqqq")
    high = pd.DataFrame({"b": [99, 99], "a": [99, 0]}, index=["q", "p"])
    assert_allclose(mmse.fit(X, y, by=by, bounds=(None, high)).coef[:, 0], [0, 1])
    b = pd.DataFrame({"c": [5, 7]}, index=["q", "p"])
    assert mmse.fit(X, y, by=by, constraints=([[1, 0]], b)).coef[:, 0].tolist() == [7, 5]
    with pytest.raises(ValueError, match="ridge is labelled '2', '7', not '1', '2'"):
        mmse.fit(X, y, by=[1, 1, 1, 2, 2, 2], ridge=pd.Series({2: 100, 7: 0}))


def test_known_statistics_keep_their_labels():
    phi = pd.DataFrame(np.eye(2), index=["r1", "r2"], columns=list("ab"))
    assert mmse.solve(mmse.Moments(phi, [1, 10], 200)).predict({"b": 2, "a": 1}) == 21
    assert mmse.Moments(np.eye(2), pd.Series({"b": 2, "a": 1}), 9, names="ab").p.tolist() == [1, 2]
    p = pd.DataFrame({"u": [1, 0], "v": [0, 2]})
    assert mmse.Moments(np.eye(2), p, pd.Series({"v": 5, "u": 3})).sigma2.tolist() == [3, 5]
    m = mmse.Moments.from_linear_model(phi, pd.Series({"b": 1, "a": 9}), 1)
    assert_allclose(mmse.solve(m).predict([1, 1]), [0.9, 0.5])


def test_scores_and_stacks_refuse_other_orders():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(20, 2)), columns=list("ab"))
    y = pd.DataFrame({"u": X.a, "v": X.b})
    model = LinearMMSE().fit(X, y)
    assert model.score(X, y[["v", "u"]]) == pytest.approx(1)
    with pytest.raises(ValueError, match="different orders"):
        model.score(X, y[::-1])
    stack = xr.DataArray(rng.normal(size=(3, 9, 2)), {"site": list("pqr")}, ["site", "t", "k"])
    with pytest.raises(ValueError, match="different orders"):
        mmse.fit(stack, stack.sum("k")[::-1])
