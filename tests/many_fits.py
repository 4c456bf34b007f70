"""What the tests of many fits share: their tables, and the comparison with single fits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from truth import normal

quiet = pytest.mark.filterwarnings("ignore::mmse.RankWarning", "ignore::mmse.UndefinedWarning")
FIGURES = "coef intercept mse rank r2 stderr pvalues intercept_stderr dof aic vif cov f_pvalue"


def table(shape, features=3, kind=float, seed=0):
    rng = np.random.default_rng(seed)
    X = normal(rng, (*shape, features), kind) + 2
    return X, X @ normal(rng, features, kind) + 5 + normal(rng, shape, kind), rng


def assert_members(fits, singles, figures=FIGURES):
    """``singles`` maps members to their single fits."""
    assert singles
    members = {index: fits[index] for index in singles}
    for name in figures.split():
        for index, single in singles.items():
            wanted = getattr(single, name)
            for found in getattr(fits, name)[index], getattr(members[index], name):
                assert_allclose(found, wanted, 1e-8, 1e-11, err_msg=f"{name} of {index}")
