import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from truth import normal

from mmse import UndefinedWarning, metrics


@given(
    st.integers(0, 2**32),
    st.sampled_from([float, complex]),
    st.sampled_from([7, 70_000]),
    st.booleans(),
)
def test_definitions(seed, kind, rows, weighted):
    rng = np.random.default_rng(seed)
    true, predicted = normal(rng, (2, rows, 2), kind)
    w = np.r_[1, 1, rng.integers(0, 3, rows - 2)] if weighted else None
    error = np.abs(true - predicted)
    square, absolute, relative, variance = (
        np.average(v, 0, w)
        for v in (error**2, error, error / np.abs(true), np.abs(true - np.average(true, 0, w)) ** 2)
    )
    truth = {
        "mse": square,
        "mae": absolute,
        "rmse": square**0.5,
        "mape": 100 * relative,
        "r2": 1 - square / variance,
    }
    for name, value in metrics.report(true, predicted, w).items():
        assert_allclose(
            [value, getattr(metrics, name)(true, predicted, w)], [truth[name]] * 2, rtol=1e-9
        )


def test_integers_never_wrap():
    assert metrics.mse(np.uint8([10, 220]), np.uint8([30, 20])) == 20200
    assert 3 * metrics.mse(np.int16([200, -300, 400]), np.int16([0, 0, 0])) == pytest.approx(290000)
    report = metrics.report(2**62 + np.array([1, 5]), 2**62 + np.array([2, 4]))
    assert (report["mse"], report["r2"]) == (1, 0.75)


def test_a_column_is_a_vector():
    assert metrics.mse([[1], [2]], [1, 4]) == metrics.mse([1, 2], [[1], [4]]) == 2


def test_frames_are_matched_by_name():
    frame = pd.DataFrame({"a": [1, 2], "b": [5, 9]})
    assert_allclose(metrics.mse(frame, frame[["b", "a"]]), 0)


@pytest.mark.parametrize("scale", [1e-200, 1e-20, 1e200])
def test_no_hidden_epsilon(scale):
    report = metrics.report(scale * np.array([2, 4]), scale * np.array([3, 6]))
    assert_allclose([report["mape"], report["r2"], report["rmse"] / scale], [50, -1.5, 2.5**0.5])


def test_r2_with_a_large_offset():
    assert metrics.r2(1e15 + np.array([0, 4]), 1e15 + np.array([1, 3])) == 0.75


def test_undefined_measures():
    with pytest.warns(UndefinedWarning, match="constant"):
        assert np.isnan(metrics.r2([0.1] * 3, [0.11] * 3))
    with pytest.warns(UndefinedWarning, match="has a zero"):
        assert np.isnan(metrics.mape([0, 1], [0, 1]))
    assert metrics.mape([0, 2], [5, 3], weights=[0, 1]) == 50


@pytest.mark.parametrize(
    ("true", "predicted", "message"),
    [
        ([1, 2], [1, np.nan], "y_pred has a missing value .* row 1"),
        ([1, 2], [1], "2 rows"),
        ([], [], "no rows"),
        ([[1, 2]], [1], "same targets"),
    ],
)
def test_bad_input(true, predicted, message):
    with pytest.raises(ValueError, match=message):
        metrics.report(true, predicted)
