"""A member keeps the options and the warnings that its own fit would have."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mmse

LINE = {"x": [1, 2, 3] * 2, "y": [11, 12, 13] * 2, "g": list("aaabbb"), "h": list("uuuuuu")}


def test_a_formula_without_an_intercept_has_none_in_many_fits():
    for fits in mmse.fit("y ~ x - 1", LINE, by="g"), mmse.rolling("y ~ 0 + x", LINE, 3)[2:]:
        assert_allclose(fits.coef, 74 / 14)
        assert not fits.intercept.any()
    assert mmse.rolling("y ~ x - 1", LINE, None).coef[0] == 11


def test_a_group_warns_of_a_row_that_it_cannot_determine():
    data = {"y": [1, 2, 3, 5, 4, 6], "g": list("ababaa"), "h": list("uuuuvv")}
    with pytest.warns(mmse.RankWarning):
        fits = mmse.fit("y ~ g", data, by="h")
    assert_allclose(fits.predict({"g": ["b", "a"], "h": ["u", "v"]}, by="h"), [3.5, 5])
    with pytest.warns(mmse.UndefinedWarning, match="do not determine"):
        fits.predict({"g": ["b"], "h": ["v"]}, by="h")


def test_windows_keep_their_own_options_and_shapes():
    rng = np.random.default_rng(0)
    X, high = rng.normal(size=(12, 2)), np.array([0.5, 0.5])
    fits = mmse.rolling(X, X @ [1, 2], 8, bounds=(None, high))
    high[:] = 9
    assert (fits[-1].coef <= 0.5).all()
    assert_allclose(fits[-1].coef, fits.coef[-1])
    early = mmse.rolling(X, rng.normal(size=12), 8)[:5]
    assert (early.conf_int().shape, early.cov.shape) == ((5, 2, 2), (5, 3, 3))
