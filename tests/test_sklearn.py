import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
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
