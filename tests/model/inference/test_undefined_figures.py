"""What the data do not determine is undefined or refused, whatever the units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mmse


def test_a_robust_error_that_cancels_is_undefined():
    data = {"y": [0.1, 0.2, 0.4, 0.1, 0.3, 0.35], "g": list("aaabbb")}
    fit = mmse.fit("y ~ g", data, cluster="g")
    for figure in "pvalues", "intercept_pvalue", "f_pvalue", "cov":
        with pytest.warns(mmse.UndefinedWarning):
            assert np.isnan(getattr(fit, figure)).all()
    y = np.r_[np.sin(np.arange(50)), 1]
    alone = mmse.fit("y ~ g", {"y": y, "g": ["a"] * 50 + ["z"]}, cov_type="HC2")
    assert_allclose(alone.stderr, y[:50].std(ddof=1) * np.sqrt(1 + 1 / 50))


def test_a_list_of_numbers_is_no_hypothesis_if_it_could_be_a_row():
    X = np.random.default_rng(0).normal(size=(20, 3))
    with pytest.raises(ValueError, match="columns or a row of A"):
        mmse.fit(X[:, :2], X[:, 2]).test([1, -1])


@pytest.mark.filterwarnings("ignore::mmse.RankWarning")
@pytest.mark.parametrize("unit", [1e-6, 1, 1e4, 1e7])
def test_what_wide_data_determine_does_not_depend_on_units(unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(25, 50)) * np.r_[unit, np.ones(49)]
    fit = mmse.fit(X[:20], y := rng.normal(size=20))
    assert len(fit.dependent) == 50
    assert_allclose(fit.predict(X[:20]), y)
    with pytest.warns(mmse.UndefinedWarning, match="break the dependency"):
        fit.predict(X[20:])
