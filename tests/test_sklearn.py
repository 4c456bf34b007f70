import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from truth import conditioned

from mmse.sklearn import LinearMMSE

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(80, 3)), columns=list("abc"))
Y = X @ [1, 2, 3] + RNG.normal(size=80)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks():
    results = check_estimator(LinearMMSE(), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert failed.keys() == {"check_complex_data"}, failed


def test_partial_fit_equals_fit():
    x, model = conditioned(RNG, 80, 3, 1e7) + 100, LinearMMSE()
    for row in range(80):
        model.partial_fit(x[row : row + 1], Y[row : row + 1])
    assert_allclose(model.coef_, LinearMMSE().fit(x, Y).coef_, rtol=1e-11)
    assert model.fit(x[:9], Y[:9]).solution_.moments.count == 9


def test_ridge_and_several_targets():
    ours, peer = (model.fit(X, np.c_[Y, -Y]) for model in (LinearMMSE(0.5), Ridge(40)))
    assert_allclose(ours.coef_, peer.coef_)
    assert_allclose(ours.predict(X), peer.predict(X))


def test_in_a_search_over_a_pipeline():
    search = GridSearchCV(
        make_pipeline(StandardScaler(), LinearMMSE()), {"linearmmse__ridge": [100, 0]}
    )
    assert search.fit(X, Y).best_params_ == {"linearmmse__ridge": 0}


def test_complex_data():
    x = X.to_numpy() * 1j
    assert LinearMMSE().fit(x, x @ [1, 1j, 2]).score(x, x @ [1, 1j, 2]) == pytest.approx(1)


def test_positive_weights():
    y = np.c_[Y - 3 * X.a, -Y]
    ours, peer = (kind(positive=True).fit(X, y) for kind in (LinearMMSE, LinearRegression))
    assert_allclose(np.c_[ours.coef_, ours.intercept_], np.c_[peer.coef_, peer.intercept_])


def test_one_weight_for_all_rows():
    model = LinearMMSE().partial_fit(X[:30], Y[:30], 3).partial_fit(X[30:], Y[30:], 0.5)
    peer = LinearRegression().fit(X, Y, np.where(X.index < 30, 3, 0.5))
    assert_allclose([*model.coef_, model.score(X, Y, 2)], [*peer.coef_, peer.score(X, Y)])


def test_the_score_of_a_constant_fold():
    assert LinearMMSE().fit(X, Y).score(X[:9], np.ones(9)) == 0
    assert LinearMMSE().fit(X, np.ones(80)).score(X[:9], np.ones(9)) == 1


@pytest.mark.parametrize("intercept", [True, False])
def test_categories_that_arrive_one_at_a_time(intercept):
    frame = pd.DataFrame({"g": np.repeat(list("dbca"), 20)})
    model = LinearMMSE(fit_intercept=intercept)
    for start in range(0, 80, 10):
        model.partial_fit(frame[start : start + 10], Y[start : start + 10])
    assert_allclose(model.predict(frame), Y.groupby(frame.g).transform("mean"))
    assert_allclose(model.coef_, LinearMMSE(fit_intercept=intercept).fit(frame, Y).coef_)


def test_selecting_columns_by_the_coefficients_of_a_category_is_refused():
    X = pd.DataFrame({"g": list("abcabcab"), "x": [1, 4, 2, 8, 5, 7, 3, 6]})
    y = 3 * X.x + (X.g == "b") / 10
    assert_allclose(LinearMMSE().fit(X, y).coef_, [0.1, 0, 3], atol=1e-12)
    with pytest.raises(ValueError, match="OneHotEncoder"):
        SelectFromModel(LinearMMSE()).fit(X, y).transform(X)
    two_levels = X.assign(g=X.g.replace("c", "a"))
    assert SelectFromModel(LinearMMSE()).fit(two_levels, y).get_support().tolist() == [False, True]
