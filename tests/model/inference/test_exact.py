"""An exact fit finds no effect in a coefficient that is mere rounding."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import mmse

pytestmark = pytest.mark.filterwarnings("ignore::mmse.UndefinedWarning")


def make_table(units=1.0):
    """Return a table in which y is a multiple of x alone."""
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 60))
    firm, year = rng.integers(0, 6, (2, 60))
    return pd.DataFrame({"x": x, "z": z, "y": 0.3 * x * units, "firm": firm, "year": year})


@pytest.mark.parametrize("units", [1e-40, 1, 1e40])
@pytest.mark.parametrize("errors", [{}, {"cov_type": "HC1"}, {"cluster": "firm"}])
def test_only_a_real_coefficient_has_a_p_value(units, errors):
    fit = mmse.fit("y ~ x + z", make_table(units), **errors)
    with pytest.warns(mmse.UndefinedWarning, match="zero to rounding"):
        assert_array_equal(fit.pvalues, [0, np.nan])
    assert_array_equal(fit.table().pvalue, [0, np.nan, np.nan])
    assert_array_equal(fit.anova().pvalue, [0, np.nan])
    assert np.isnan([fit.intercept_tvalue, fit.contrast("2 z").pvalue, fit.test("z").pvalue]).all()
    assert fit.test(["x", "z"]).pvalue == 0
    assert np.isfinite(fit.conf_int()).all()


def test_a_target_that_the_effects_explain_has_no_p_values():
    d = make_table().assign(y=lambda d: np.sqrt(d.firm) + np.log1p(d.year))
    fit = mmse.fit("y ~ x + z | firm + year", d, cluster="firm")
    assert np.isnan([*fit.pvalues, fit.f_pvalue]).all()


def test_other_targets_and_other_groups_keep_their_p_values():
    d = make_table()
    d["noise"] = np.random.default_rng(1).normal(size=len(d))
    targets = mmse.fit("y + noise ~ x + z", d)
    assert_array_equal(np.isnan(targets.pvalues), [[False, False], [True, False]])
    groups = mmse.fit("y ~ x + z", d.assign(y=d.y + d.noise * (d.firm > 2)), by=d.firm > 2)
    assert_array_equal(np.isnan(groups.pvalues), [[False, True], [False, False]])
