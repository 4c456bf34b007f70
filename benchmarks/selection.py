"""Selection, inference and metrics against scikit-learn and statsmodels."""

import numpy as np
import sklearn
import statsmodels.api as sm
from sklearn import metrics
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression, RidgeCV
from timing import best_time, compare, header, regression, show, wanted

import mmse

sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
header()

X, y = regression(20_000, 30)
selector = SequentialFeatureSelector(
    LinearRegression(), n_features_to_select=10, cv=5, scoring="neg_mean_squared_error"
)
compare(
    "`forward`, 10 of 30 features, 20,000 rows, 5 folds",
    lambda: sorted(mmse.selection.forward(X, y, 10).columns),
    {"SequentialFeatureSelector": lambda: selector.fit(X, y).get_support(indices=True)},
    target=100,
)

rng = np.random.default_rng(0)
X, noise = rng.normal(size=(2000, 400)), rng.normal(size=2000)
for kind, y in ("noise", noise), ("50 true features", X[:, :50] @ rng.normal(size=50) + noise):
    if wanted(case := f"`forward`, 2,000 × 400, {kind}"):
        seconds = best_time(lambda: mmse.selection.forward(X, y))[0]
        print(f"| {case} | {show(seconds)} | | | 500 ms{'' if seconds < 0.5 else ', **missed**'} |")

X, y = regression(200_000, 50)
ridges = np.geomspace(1e-6, 10, 30)
compare(
    "`ridge_cv`, 30 values, 200,000 × 50",
    lambda: mmse.selection.ridge_cv(X, y, ridges).solution.coef,
    {
        "RidgeCV, leave-one-out": lambda: RidgeCV(ridges * len(X)).fit(X, y).coef_,
        "RidgeCV, 5 folds": lambda: RidgeCV(ridges * len(X), cv=5).fit(X, y).coef_,
    },
    target=25,
    tolerance=1e-3,  # leave-one-out may choose a neighbouring ridge
)


def against_ridge_cv(rows, features, folds, target, targets=None, weighted=False):
    """Time 30 ridges. RidgeCV leaves out single rows, which is its quickest way."""
    case = "`ridge_cv`, " + ("leave-one-out" if folds == "loo" else f"{folds} folds")
    case += f", {rows:,} × {features:,}" + (f" with {targets} targets" if targets else "")
    case += ", weighted" * weighted
    if not wanted(case):
        return
    X, y = regression(rows, features)
    if targets:
        y = X @ rng.normal(0, features**-0.5, (features, targets))
        y += rng.normal(size=y.shape)
    w = rng.uniform(0.5, 1.5, rows) if weighted else None
    peer = RidgeCV(ridges * (w.sum() - w.mean() if weighted else rows - 1))
    # Other folds may choose another ridge, and RidgeCV keeps its penalty whatever weight is left
    # out. So the least errors are compared, and closely only where the methods are the same.
    compare(
        case,
        lambda: mmse.selection.ridge_cv(X, y, ridges, folds, weights=w).cv_mse.min(),
        {"RidgeCV, leave-one-out": lambda: -peer.fit(X, y, w).best_score_},
        target,
        tolerance=0.25 if folds != "loo" else 0.05 if weighted else 1e-6,
    )


for weighted in False, True:
    against_ridge_cv(172, 100, "loo", 2, weighted=weighted)
    against_ridge_cv(200, 5000, "loo", 1.5, weighted=weighted)
    against_ridge_cv(50_000, 60, "loo", 2, weighted=weighted)
against_ridge_cv(2000, 500, "loo", 2, targets=300)
against_ridge_cv(200, 5000, 5, 1)
against_ridge_cv(2000, 500, 5, 1, targets=300)
against_ridge_cv(160_000, 60, 5, 25)

X, y = regression(1_000_000, 20)
design = sm.add_constant(X)
compare(
    "Fit with standard errors, 1,000,000 × 20",
    lambda: mmse.fit(X, y).stderr,
    {
        f"statsmodels, {how}": lambda how=how: sm.OLS(y, design, hasconst=True).fit(how).bse[1:]
        for how in ("pinv", "qr")
    },
    target=50,
)

true, noise = np.random.default_rng(0).normal(10, 1, (2, 10_000_000))
predicted = true + noise - 10
five = [
    metrics.mean_squared_error,
    metrics.mean_absolute_error,
    metrics.root_mean_squared_error,
    metrics.mean_absolute_percentage_error,
    metrics.r2_score,
]
compare(
    "`metrics.report`, 10 million values",
    lambda: list(mmse.metrics.report(true, predicted).values()),
    {
        "scikit-learn's five calls": lambda: np.multiply(
            [f(true, predicted) for f in five], [1, 1, 1, 100, 1]
        )
    },
    target=3,
)
