"""Each row of docs/coming-from.md that is about Python runs, and both of its sides agree."""

import re

import numpy as np
import pages
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import linalg, optimize
from sklearn import decomposition, feature_selection, linear_model, metrics, pipeline
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.tsa.ar_model import AutoReg

import mmse

RNG = np.random.default_rng(0)
X = RNG.normal(1, 1, (100, 3))
Y, W, LABELS = X @ [2, -1, 0.5] + RNG.normal(5, 1, 100), RNG.uniform(1, 2, 100), np.arange(100) % 9
FIT, DESIGN = mmse.fit(X, Y), sm.add_constant(X, prepend=False)
DATA = pd.DataFrame({"x": X[:, 0], "y": Y, "g": RNG.choice(list("abc"), 100), "firm": LABELS})
NAMED = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y})
NAMES = {
    **vars(metrics),
    **vars(linear_model),
    **{"PCA": decomposition.PCA, "chain": pipeline.make_pipeline},
    **{"SequentialFeatureSelector": feature_selection.SequentialFeatureSelector},
    **{"np": np, "pd": pd, "sm": sm, "smf": smf, "mmse": mmse, "linalg": linalg},
    **{"optimize": optimize, "AutoReg": AutoReg, "yule_walker": sm.regression.yule_walker},
    **{"variance_inflation_factor": variance_inflation_factor},
    **{"X": X, "x": X[:, 0], "y": Y, "w": W, "s": W, "n": 100, "k": 2, "n_features": 2},
    **{"data": DATA, "labels": LABELS, "counts": LABELS + 1, "design": DESIGN},
    **{"fit": FIT, "m": FIT.moments, "phi": FIT.moments.phi, "p": FIT.moments.p},
    **{"model": sm.OLS(Y, DESIGN), "peer": sm.OLS(Y, DESIGN).fit()},
    "named": mmse.fit("y ~ a * b", NAMED),
    "named_peer": smf.ols("y ~ a * b", NAMED).fit(),
    **{"alpha": 30, "alphas": np.array([3, 30.0]), "low": 0.5, "high": 2},
    **{"A": np.array([[1, 1, 0.0]]), "b": np.ones(1), "rxx": [2, 1], "rdx": [1, 0.2], "power": 1},
    "line": lambda x, slope, level: slope * x + level,
    "slope": lambda group: np.polyfit(group.x, group.y, 1)[0],
}
# Under the first code of each row: pairs of expressions that must agree, in which {0}, {1}, …
# stand for the pieces of code in the row's first cell and in its second.
CHECKS = {
    "np.linalg.lstsq": [("{0}", "{0}")],
    "np.linalg.pinv": [("{0}", "{0}")],
    "np.polyfit": [("{0}[-2::-1]", "{0}.coef")],
    "np.cov": [("{0}", "{0}")],
    "np.linalg.eigh": [("{0}[0][::-1]", "{0}"), ("abs({0}[1][:, ::-1])", "abs({1})")],
    "optimize.nnls": [("{0}[0]", "{0}.coef")],
    "optimize.lsq_linear": [("{0}.x", "{0}.coef")],
    "optimize.curve_fit": [("{0}[1]", "{0}.cov")],
    "linalg.solve_toeplitz": [("{0}", "{0}")],
    "pd.get_dummies": [("LinearRegression().fit({0}, y).coef_", "{0}.coef")],
    "data.dropna": [
        (
            "[slope({0}) for data in [data.mask(data.x > 2)]]",
            "mmse.fit('y ~ x', data.mask(data.x > 2), {0}).coef",
        )
    ],
    "data.groupby": [("{0}", "{0}")],
    "data.x.rolling": [("{0}", "{0}")],
    "LinearRegression().fit": [
        ("{0}.coef_", "{0}.coef"),
        ("{0}.coef_", "{1}().fit(X, y, w).coef_"),
    ],
    "LinearRegression(positive": [("{0}.fit(X, y).coef_", "{0}.fit(X, y).coef_")],
    "Ridge(": [("{0}.fit(X, y).coef_", "mmse.fit(X, y, {0}).coef")],
    "RidgeCV(alphas)": [("-{0}.fit(X, y).best_score_", "{0}.cv_mse.min()")],
    "RidgeCV(alphas, cv": [
        (
            "-{0}.set_params(scoring='neg_mean_squared_error').fit(X, y).best_score_",
            "{0}.cv_mse.min()",
        )
    ],
    "SequentialFeatureSelector": [
        (
            "{0}(LinearRegression(), n_features_to_select=2).fit(X, y).get_support(True)",
            "sorted({0}.columns)",
        )
    ],
    "PCA": [("chain({0}, {1}).fit(X, y).predict(X)", "{0}.predict(X)")],
    "mean_absolute_percentage_error": [("100 * {0}(y, x)", "{0}(y, x)")],
    "r2_score": [("{0}(y, x)", "{0}(y, x)")],
    "sm.OLS": [("{0}.fittedvalues", "{0}.predict(X)")],
    "sm.WLS": [("{0}.bse", "{0}.stderr")],
    "smf.ols": [("{0}.fittedvalues", "{0}.predict(data)")],
    ".params": [(f"peer{{{i}}}[:3]", f"fit{{{i}}}") for i in range(3)],
    ".conf_int": [("peer{0}[:3]", "fit{0}")],
    ".cov_params": [("peer{0}", "fit{0}")],
    ".fvalue": [
        ("peer{0}", "fit{0}"),
        ("[peer{1}.pvalue for A in [np.c_[A, 0]]]", "fit{1}.pvalue"),
    ],
    ".t_test": [
        ("named_peer{0}.sd", "named{0}.stderr"),
        ("named_peer{1}.pvalue", "named{1}.pvalue"),
    ],
    "anova_lm": [("[sm.stats.{0}.F[:-1] for result in [named_peer]]", "named{0}.F")],
    ".resid": [("peer{0}", "fit{0}"), ("peer{1}", "fit{1}")],
    ".get_prediction": [("peer{0}", "fit{0}")],
    ".get_influence": [("peer{0}.resid_studentized_external", "fit{0}.studentized")],
    ".mse_resid": [("peer{0}", "fit{0}"), ("peer{1}", "fit{1}")],
    ".summary2": [("peer{0}", "fit{0}"), ("{1}(design, 1)", "fit{1}[1]")],
    **{
        f'cov_type="{kind}"': [
            ("model.fit(use_t=True, {0}).pvalues[:3]", "mmse.fit(X, y, {0}).pvalues")
        ]
        for kind in ("HC3", "HAC", "cluster")
    },
    "sm.GLM(y, X, freq": [("{0}.bse", "{0}.stderr")],
    "sm.GLM(y, X).": [("{0}.params", "{0}.coef"), ("{0}.bse", "{0}.stderr")],
    "AutoReg": [
        ("{0}.params[1:]", "{0}.taps"),
        ("{1}[0]", "mmse.signal.predictor(x, k, {1}).taps"),
    ],
    "pf.feols": [("{0}.se()", "{0}.stderr")],
}


def rows():
    page = (pages.ROOT / "docs/coming-from.md").read_text("utf-8").split("## MATLAB")[0]
    for line in re.findall(r"^\| `.*", page, re.M):
        cells = [cell.replace("\\|", "|") for cell in line.split(" | ")[:2]]
        yield [re.findall("`(.*?)`", cell) for cell in cells]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("theirs", "ours"), list(rows()), ids=lambda code: code[0][:30])
def test_a_row(theirs, ours):
    (pairs,) = (pairs for start, pairs in CHECKS.items() if theirs[0].startswith(start))
    if theirs[0].startswith("pf."):  # pyfixest has no build yet for the newest Python
        NAMES["pf"] = pytest.importorskip("pyfixest")
    for left, right in pairs:
        expected, found = eval(left.format(*theirs), NAMES), eval(right.format(*ours), NAMES)
        assert_allclose(np.ravel(found), np.ravel(expected), rtol=1e-6)
