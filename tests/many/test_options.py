"""A ridge, components, constraints and bounds, shared or for each member."""

import pickle

import numpy as np
import pandas as pd
import pytest
from many_fits import assert_members, quiet, table
from numpy.testing import assert_allclose, assert_array_equal
from truth import normal

import mmse


def test_a_beamformer_for_each_frequency():
    X, _, rng = table((5, 30), 4, complex)
    phi, steering = X.mT @ X.conj(), normal(rng, (5, 4), complex)
    for own in phi, phi[0]:
        m = mmse.Moments(own, np.zeros(own.shape[:-1]), 0)
        fits = mmse.solve(m, constraints=(steering.conj()[:, None], [1]))
        w = np.linalg.solve(own, steering[..., None])[..., 0]
        assert_allclose(fits.theta, w / np.vecdot(steering, w)[:, None])


@quiet
@pytest.mark.parametrize(
    "options",
    [
        {"cov_type": "HC1"},
        {"cov_type": "HAC", "lags": 2},
        {"bounds": (0, 0.5)},
        {"constraints": ([1, 1, 1], 1)},
        {"cluster": np.arange(120) % 5},
        {"weights": np.arange(120) % 4, "weight_type": "frequency"},
        {"weights": np.arange(120) % 4 + 0.5, "weight_type": "absolute"},
    ],
    ids=lambda options: " ".join(options),
)
def test_options_compose_with_each_layout(options, tmp_path):
    X, y, _ = table((120,))

    def cut(change):
        return {k: change(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}

    single = mmse.fit(X[100:], y[100:], **cut(lambda v: v[100:]))
    stack = mmse.fit(X.reshape(6, 20, 3), y.reshape(6, 20), **cut(lambda v: v.reshape(6, 20)))
    groups = mmse.fit(X, y, by=np.arange(120) // 20, **options)
    windows = mmse.rolling(X, y, 20, 15, **options)[-2:]
    groups.save(tmp_path / "fits.json")
    for fits in (
        stack,
        groups,
        pickle.loads(pickle.dumps(windows)),
        mmse.load(tmp_path / "fits.json"),
    ):
        assert_members(fits, {-1: single}, "coef intercept mse stderr dof aic")
        assert_allclose(fits.predict_interval(X[:2])[-1], single.predict_interval(X[:2]))


@quiet
@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("ridge", [0, 0.1])
@pytest.mark.parametrize("shared", ["", "A", "b", "Ab"])
def test_constraints_in_bulk_are_those_of_single_fits(kind, ridge, shared):
    X, y, rng = table((14, 12), 4, kind)
    X *= 10 ** rng.uniform(-4, 4, (14, 1, 4))
    X[1, :, 0], X[2, :, 1], y[3] = 7, X[2, :, 0], X[3].sum(axis=1)
    y = np.stack([y, y**2], axis=-1)
    A, b = normal(rng, (14, 2, 4), kind), rng.normal(size=(14, 2, 2))
    A[4, 0] = A[0, 1] = 0, 0, 3, 0
    if not shared:
        A[5, 1], b[5, 1] = 2 * A[5, 0], 2 * b[5, 0]
    A, b = (v[[0] * 14] if name in shared else v for name, v in (("A", A), ("b", b)))
    given = A[0] if "A" in shared else A, b[0] if shared == "Ab" else b
    fits = pickle.loads(pickle.dumps(mmse.fit(X, y, ridge=ridge, constraints=given)))
    singles = {i: mmse.fit(X[i], y[i], ridge=ridge, constraints=(A[i], b[i])) for i in range(14)}
    assert_members(fits, singles, "coef intercept mse rank stderr")
    assert (fits.theta[0, 2] == b[0, 1] / 3).all()


@quiet
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "options",
    [
        {"components": 2},
        {"components": 2, "ridge": 0.1},
        {"bounds": (-0.3, 0.4)},
        {"bounds": (-9, 9)},
        {"bounds": (0, None), "constraints": ([1, 1, 1], 1)},
        {"constraints": "x0 + x1 = 1"},
        {"constraints": ["x0 = 0.1", "x1 - x2 = 0"], "ridge": 0.1},
        {"constraints": "(intercept) + x0 = 2"},
        {"constraints": "(intercept) = 0"},
    ],
    ids=str,
)
def test_options_that_members_share_are_those_of_single_fits(options, intercept):
    if "(intercept)" in str(options) and not intercept:
        options = {"constraints": ([[1, 2, 3], [1, 2, 4]], [1, 1])}
    X, y, _ = table((96,))
    options = options | {"intercept": intercept}
    singles = {i: mmse.fit(X[12 * i :][:12], y[12 * i :][:12], **options) for i in (0, 3, 7)}
    for fits in (
        mmse.fit(X, y, by=np.arange(96) // 12, **options),
        mmse.rolling(X, y, 12, **options)[11::12],
    ):
        assert_members(fits, singles, "coef intercept mse rank stderr intercept_stderr dof r2")
        for i, single in singles.items():
            assert_array_equal(fits.theta[i] == 0, single.theta == 0)
            assert_allclose(
                fits.predict_interval(X[:2])[i], single.predict_interval(X[:2]), 1e-8, 1e-11
            )


def test_each_window_may_have_its_own_options():
    X, y, rng = table((40,))
    labels = np.arange(40) % 2
    ridge, b, high = rng.choice([0, 0.5], 40), rng.normal(size=(40, 1)), rng.normal(size=(40, 3))
    for options in {"ridge": ridge}, {"ridge": ridge, "b": b}, {"high": high}:

        def pick(member, options=options):
            own = {name: values[member] for name, values in options.items()}
            return {
                "ridge": own.get("ridge", 0.0),
                "constraints": ([1, 1, 1], own["b"]) if "b" in own else None,
                "bounds": (None, own["high"]) if "high" in own else None,
            }

        fits = mmse.rolling(X, y, 8, by=labels, **pick(slice(None)))
        singles = {
            i: mmse.fit(X[i - 14 : i + 1 : 2], y[i - 14 : i + 1 : 2], **pick(i))
            for i in (14, 25, 39)
        }
        assert_members(fits, singles, "coef intercept mse")


def test_labelled_ridges_are_matched_or_refused():
    X, y, _ = table((30,), 1)
    frame = pd.DataFrame({"x": X[:, 0], "y": y, "g": list("abc") * 10})
    fits = mmse.fit("y ~ x", frame, by="g", ridge=pd.Series({"c": 3.0, "a": 1.0, "b": 2.0}))
    assert [fit.ridge for fit in fits] == [1, 2, 3]
    ridge = pd.Series(np.arange(30.0))
    assert mmse.rolling("y ~ x", frame, 5, ridge=ridge)[7].ridge == 7
    with pytest.raises(ValueError, match="the same index in different orders"):
        mmse.rolling("y ~ x", frame, 5, ridge=ridge[::-1])


@pytest.mark.parametrize("count, b", [(129, 1), (129, np.ones(129)), (5, 1), (8, [1])])
def test_one_row_of_constraints_for_each_member_is_refused(count, b):
    X, _, rng = table((count, 20), 8, complex)
    m = mmse.Moments(X.mT @ X.conj(), np.zeros((count, 8)), 0)
    with pytest.raises(ValueError, match=r"write A\[\.\.\., None, :\]"):
        mmse.solve(m, constraints=(normal(rng, (count, 8), complex), b))
