"""Selection from moments against refitting from the rows."""

import io
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold
from truth import A, B, conditioned, exact_fit, normal

import mmse
from mmse import selection
from mmse.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::mmse.RankWarning", "ignore:predict is undefined")


def refitted(X, y, w, intercept, ridge=0.0):
    """The pooled held-out error of five refits."""
    predicted = np.zeros_like(y)
    for train, test in KFold(5).split(X):
        predicted[test] = mmse.fit(X[train], y[train], w[train], intercept, ridge).predict(X[test])
    return np.average(np.abs(y - predicted) ** 2, axis=0, weights=w).mean()


def problem(name):
    rng = np.random.default_rng(0)
    X = normal(rng, (63, 5), complex if name == "complex" else float) + 1
    if name == "ill-conditioned":
        X = (conditioned(rng, 63, 5, 1e6) + 10) * [1e-3, 1, 1, 10, 1e4]
    if name == "dummies":  # the last level lies within one fold
        X[:, :3] = np.eye(3)[np.where(np.arange(63) < 4, 2, np.arange(63) % 2)]
    y = X / X.std(axis=0) @ [1, 0, 3, 0, -2] + 0.3 * rng.normal(size=63)
    return X, np.c_[y, y**2] if name == "two targets" else y, rng.uniform(0.5, 2, 63)


PROBLEMS = pytest.mark.parametrize(
    "name", ["plain", "complex", "ill-conditioned", "dummies", "two targets"]
)


@PROBLEMS
@pytest.mark.parametrize("intercept", [True, False])
def test_forward(name, intercept):
    X, y, w = problem(name)
    result = selection.forward(X, y, max_features=3, weights=w, intercept=intercept, shuffle=False)

    def greedy(rows):
        order = []
        for _ in range(3):
            fits = (
                mmse.fit(X[rows][:, [*order, j]], y[rows], w[rows], intercept) for j in range(5)
            )
            costs = np.array([np.prod(fit.mse) for fit in fits])
            order.append(int(np.argmax(costs <= costs.min() * (1 + 1e-10))))
        return order

    predicted = np.zeros((3, *y.shape), y.dtype)
    for train, test in KFold(5).split(X):
        order = greedy(train)
        for k in range(3):
            x = X[:, order[: k + 1]]
            predicted[k, test] = mmse.fit(x[train], y[train], w[train], intercept).predict(x[test])
    errors = np.average(np.abs(y - predicted) ** 2, axis=1, weights=w).reshape(3, -1).mean(axis=1)
    assert_allclose(result.cv_mse, errors, rtol=1e-7)
    assert [int(name[1:]) for name in result.order] == greedy(slice(None))
    assert result.relative_error[len(result.columns)] == pytest.approx(result.relative_error.min())
    assert result.solution.names == result.selected
    assert_allclose(
        result.solution.predict(X[:, result.columns]),
        mmse.fit(X[:, result.columns], y, w, intercept).predict(X[:, result.columns]),
    )


@PROBLEMS
@pytest.mark.parametrize("intercept", [True, False])
def test_ridge_cv(name, intercept):
    X, y, w = problem(name)
    ridges = [0, 1e-9, 1e-3, 0.1, 10]
    result = selection.ridge_cv(X, y, ridges, weights=w, intercept=intercept, shuffle=False)
    assert_allclose(
        result.cv_mse, [refitted(X, y, w, intercept, ridge) for ridge in ridges], rtol=1e-7
    )
    assert result.solution.ridge == result.ridge == ridges[result.relative_error.argmin()]
    assert "best" in str(result)


@pytest.mark.parametrize("folds", [5, "loo"])
@pytest.mark.parametrize("features", [8, 40, 150])
def test_no_choice_depends_on_the_units_of_a_target(features, folds):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, features))
    clean = X @ rng.normal(size=features) + 1e-3 * rng.normal(size=100)
    y = np.c_[clean, 100 * rng.normal(size=100), np.full(100, 0.1)]
    first, second = (selection.ridge_cv(X, y * [1, unit, 1], folds=folds) for unit in (1, 1e-4))
    assert first.ridge == second.ridge
    assert_allclose(first.relative_error, second.relative_error)
    assert features > 100 or first.solution.mse[0] < 1e-5 * clean.var()
    first, second = (selection.forward(X, y * [1, unit, 1], max_features=4) for unit in (1, 1e-4))
    assert (first.order, first.selected) == (second.order, second.selected)


def test_the_relative_error_of_one_target_is_a_share_of_its_variance():
    X, y, _ = problem("plain")
    chosen = selection.ridge_cv(X, y)
    assert_allclose(chosen.relative_error, chosen.cv_mse / y.var())
    assert len(str(chosen).splitlines()) == 4 < len(chosen.ridges)


@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_targets_whose_squares_are_out_of_range_are_refused(unit):
    for search in selection.ridge_cv, selection.forward:
        with pytest.raises(ValueError, match="rescale it to within"):
            search(A, B * unit)


def test_absent_rows_do_not_move_the_folds():
    X, y, _ = problem("plain")
    present = np.arange(63) > 20
    assert_allclose(
        selection.ridge_cv(X, y, weights=present).cv_mse,
        selection.ridge_cv(X[present], y[present]).cv_mse,
    )


def test_gain_is_the_fall_in_cost():
    X, y, _ = problem("ill-conditioned")
    table = selection.gain(mmse.fit(X, y), given=["x0", 1, 4])
    before = exact_fit(X[:, [0, 1, 4]], y)[2]
    assert_allclose(
        table.gain, [before - exact_fit(X[:, [0, 1, 4, j]], y)[2] for j in (2, 3)], rtol=1e-9
    )
    assert_allclose(table.correlation, np.corrcoef(X[:, 2:4].T, y)[-1, :2])
    assert_allclose(
        table.redundancy,
        [1 - exact_fit(X[:, [0, 1, 4]], X[:, j])[2] / X[:, j].var() for j in (2, 3)],
    )


def test_correlation_is_no_guide_to_gain():
    # y = s. In use: s + n. The copy tracks y closely but is redundant; n alone cancels the noise.
    mixing = np.array([[1, 0.3, 0], [2, 0.6, 0], [0, 1, 0], [1, 0, 1]])
    m = mmse.Moments(mixing @ mixing.T, mixing[:, 0], 1, names=["sensor", "copy", "noise", "other"])
    table = selection.gain(m, given=["sensor"])
    assert table.correlation[0] > 0.95
    assert (table["copy"], table.redundancy[0], table.correlation[1]) == (0, 1, 0)
    assert table["noise"] == pytest.approx(table.mse) == table.gain.max()
    assert "fall in J*" in str(table)


def test_bad_arguments():
    with pytest.raises(ValueError, match="row 39"):
        selection.forward(np.r_[A[:39], np.nan], B)
    with pytest.raises(ValueError, match="folds must be from 2 to 40"):
        selection.forward(A, B, folds=41)
    with pytest.raises(ValueError, match="n_features"):
        selection.forward(A, B, 2)
    with pytest.raises(ValueError, match="nothing to choose"):
        selection.ridge_cv("y ~ 1", {"y": A})
    with pytest.raises(ValueError, match="ridges"):
        selection.ridge_cv(A, B, [-1])


def test_noise_is_not_taken_for_signal():
    rng = np.random.default_rng(1)
    results = [selection.forward(rng.normal(size=(260, 200)), rng.normal(size=260)) for _ in "abc"]
    assert np.median([len(result.selected) for result in results]) == 1
    assert all(result.cv_mse.min() > 0.97 * result.baseline for result in results)
    results[0].solution.save("chosen.json")
    assert "follow a selection" in str(mmse.load("chosen.json"))


@pytest.mark.parametrize("period", [5, 10])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_folds_follow_neither_a_period_nor_an_order(period, is_sorted, capsys):
    day = np.sort(np.arange(500) % period) if is_sorted else np.arange(500) % period
    X, truth = np.eye(period)[day, 1:], np.r_[1:4, 10 : 6 + period]
    y = X @ truth + np.random.default_rng(2).normal(scale=0.3, size=500)
    chosen = selection.ridge_cv(X, y)
    assert_allclose(chosen.solution.coef, truth, atol=0.25)
    np.save("days.npy", np.c_[y, X])
    assert main(["fit", "days.npy", "--target", "1", "--ridge", "cv", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["ridge"] == chosen.ridge


def test_labels_of_folds_and_ids_are_checked():
    x = np.arange(12.0)
    with pytest.raises(ValueError, match="folds has a missing value at row 11"):
        mmse.selection.ridge_cv(x, x, folds=[*"abababababa", None])
    with pytest.raises(ValueError, match="is an id"):
        mmse.selection.forward({"x": x, "name": x.astype(str)}, x)


def test_results_print_under_cp1252(monkeypatch):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    x, y = {"θ": np.arange(12.0), "温": np.arange(12) % 5}, np.arange(12) % 3
    found = [mmse.selection.forward(x, y), mmse.selection.ridge_cv(x, y)]
    found.append(mmse.selection.gain(mmse.fit(x, y), ["温"]))
    assert [b"theta" in str(each).encode("cp1252") for each in found] == [True, False, True]


@pytest.mark.parametrize("condition", [1, 1e7])
def test_folds_with_fewer_rows_than_features_keep_their_digits(condition):
    rng = np.random.default_rng(0)
    x, labels = conditioned(rng, 200, 60, condition), np.arange(200) % 5
    y = x.sum(axis=1) + rng.normal(size=200)
    found = mmse.selection.ridge_cv(x, y, [0], labels)
    errors = [
        mmse.fit(x[labels != k], y[labels != k]).predict(x[labels == k]) - y[labels == k]
        for k in range(5)
    ]
    assert_allclose(found.cv_mse, np.mean(np.square(errors)), rtol=1e-8)
    assert_allclose(found.solution.coef, mmse.fit(x, y).coef, rtol=1e-9)
