"""Axes are told apart by their place or their name, and never by a length that happens to fit."""

from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import mmse

# The axes of X and of y: a and b are the stack's, r the rows, f the features and t the targets.
LAYOUTS = [
    ("r", "abr"),
    ("rf", "abr"),
    ("arf", "r"),
    ("arf", "ar"),
    ("arf", "art"),
    ("abrf", "br"),
    ("abrf", "abr"),
    ("abrf", "abrt"),
    ("brf", "abbr"),
]
SIZES = {"equal": dict.fromkeys("abrft", 4), "unequal": {"a": 2, "b": 3, "r": 7, "f": 4, "t": 5}}


def draw(axes, sizes, seed):
    return np.random.default_rng(seed).normal(size=[sizes[axis] for axis in axes])


def solve_by_numpy(X, y, x_axes, y_axes):
    """Return the coefficients through the origin, as (stack, features) and then any targets."""
    X = X if "f" in x_axes else X[..., None]
    return np.linalg.pinv(X) @ y if "t" in y_axes else (np.linalg.pinv(X) @ y[..., None])[..., 0]


@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
@pytest.mark.parametrize(("x_axes", "y_axes"), LAYOUTS)
def test_axes_of_equal_length_are_read_as_unequal_ones_are(x_axes, y_axes, sizes):
    X, y = draw(x_axes, sizes, 0), draw(y_axes, sizes, 1)
    truth = solve_by_numpy(X, y, x_axes, y_axes)
    found = mmse.fit(X, y, intercept=False).coef
    assert found.shape == truth.shape
    assert_allclose(found, truth, rtol=1e-7)


def test_a_line_for_each_pixel_with_as_many_frames_as_columns():
    t = np.arange(64.0)
    trends = mmse.fit(t, np.ones((48, 64, 1)) * 2 * t)
    assert trends.coef.shape == (48, 64, 1)
    assert_allclose(trends.coef, 2)


def test_y_has_no_targets_where_they_would_not_broadcast():
    X, y = draw("rrf", {"r": 4, "f": 2}, 0), draw("arr", {"a": 3, "r": 4}, 1)
    assert_allclose(mmse.fit(X, y, intercept=False).coef, solve_by_numpy(X, y, "rrf", "arr"))


@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
@pytest.mark.parametrize(
    ("x_axes", "y_axes"), [*LAYOUTS[:2], *LAYOUTS[3:8], ("rf", "r"), ("rf", "rt")]
)
def test_xarrays_dimensions_go_by_name(x_axes, y_axes, sizes):
    X, y = draw(x_axes, sizes, 0), draw(y_axes, sizes, 1)
    truth = solve_by_numpy(X, y, x_axes, y_axes)
    X, y = xr.DataArray(X, dims=list(x_axes)), xr.DataArray(y, dims=list(y_axes))
    if "a" not in x_axes or "a" in y_axes:  # the features are then told by name, wherever they are
        X = X.transpose(*(["f"] if "f" in x_axes else []), ...)
    for order in permutations(y_axes):
        if x_axes in ("r", "rf") and [axis for axis in order if axis in "ab"] == ["b", "a"]:
            assert_allclose(fit_through_origin(X, y.transpose(*order)), truth.swapaxes(0, 1))
        else:
            assert_allclose(fit_through_origin(X, y.transpose(*order)), truth, rtol=1e-7)


def fit_through_origin(X, y):
    return mmse.fit(X, y, intercept=False).coef


CUBE = xr.DataArray(draw("rab", SIZES["equal"], 0), dims=["time", "lat", "lon"])
STEPS = xr.DataArray(np.arange(4.0), dims="time")


@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        (np.arange(4.0), CUBE, None, "does not tell one of y's dimensions"),
        (CUBE, CUBE, None, "does not tell the rows from the features"),
        (CUBE, STEPS, None, "does not tell the rows from the features"),
        (CUBE.rename(time="t", lat="p", lon="q"), CUBE, None, "the same names"),
        (STEPS[:3], CUBE, None, "X has 3 rows in each member"),
        (
            STEPS.assign_coords(time=[1, 2, 3, 4]),
            CUBE.assign_coords(time=[4, 3, 2, 1]),
            None,
            "orders",
        ),
        (STEPS, CUBE, np.ones((4, 4, 4)), "give it as a DataArray"),
        (STEPS, CUBE, STEPS.rename(time="depth"), "the dimension 'depth'"),
    ],
)
def test_dimensions_that_cannot_be_matched_are_refused(X, y, weights, message):
    with pytest.raises(ValueError, match=message):
        mmse.fit(X, y, weights)


def test_weights_go_by_name_too():
    weights = 1 + CUBE.isel(lat=0) ** 2
    found = mmse.fit(STEPS, CUBE, weights).coef[2, 3]
    assert_allclose(found, np.polyfit(STEPS, CUBE[:, 2, 3], 1, w=np.sqrt(weights[:, 3]))[0])


def test_dimensions_without_names_go_by_position():
    video = CUBE.to_numpy()
    found = mmse.fit(xr.DataArray(STEPS.to_numpy()), xr.DataArray(video))
    assert_allclose(found.coef[1, 2], np.polyfit(STEPS, video[1, 2], 1)[0])


def make_frames():
    X = np.random.default_rng(0).normal(size=(2, 8, 2))
    frames = [pd.DataFrame(X[0], columns=["a", "b"]), pd.DataFrame(X[1], columns=["b", "a"])]
    return frames, [frame.a + 10 * frame.b for frame in frames]


@pytest.mark.parametrize("holder", [pd.DataFrame, pl.from_pandas])
def test_a_list_of_frames_goes_by_name(holder):
    frames, y = make_frames()
    fits = mmse.fit(list(map(holder, frames)), y)
    assert fits.names == ("a", "b")
    assert_allclose(fits.coef, [[1, 10], [1, 10]])


def test_a_list_of_frames_is_paired_member_by_member():
    frames, y = make_frames()
    frames[1].index = y[1].index = list("stuvwxyz")
    assert_allclose(mmse.fit(frames, y).coef, [[1, 10], [1, 10]])
    with pytest.raises(ValueError, match="X and y have the same index in different orders"):
        mmse.fit(frames, [y[0], y[1][::-1]])
    with pytest.raises(ValueError, match="give all the same columns"):
        mmse.fit([frames[0], frames[1].rename(columns={"a": "c"})], y)
    with pytest.raises(ValueError, match="join them and use by="):
        mmse.fit([frames[0], frames[1][:5]], y)


def test_a_list_of_frames_may_name_its_weights_and_clusters():
    frames, _ = make_frames()
    y = np.random.default_rng(1).normal(size=(2, 8))
    frames = [frame.assign(w=1 + frame.a**2, g=np.arange(8) % 4) for frame in frames]
    fits = mmse.fit(frames, y, "w", cluster="g")
    alone = mmse.fit(frames[1][["a", "b"]], y[1], frames[1].w, cluster=frames[1].g)
    assert_allclose(fits.stderr[1], alone.stderr)


def test_rows_of_a_frame_in_a_list_must_agree_in_order():
    rows = [pd.Series({"a": 1, "b": 2}), pd.Series({"b": 1, "a": 5}), pd.Series({"a": 0, "b": 0})]
    with pytest.raises(ValueError, match="the same labels in the same order"):
        mmse.fit(rows, [1, 2, 3])


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_list_of_masked_arrays_keeps_its_masks(depth):
    X = list(np.ma.masked_equal([[0.0], [1.0], [-999.0], [3.0]], -999))
    X = X if not depth else [np.ma.array(X)] if depth == 1 else [[np.ma.array(X)]]
    with pytest.raises(ValueError, match="masked value"):
        mmse.fit(X, [0, 2, 5, 6])
    fit = mmse.fit(X, [0, 2, 5, 6], missing="drop")
    assert fit.dropped == 1
    assert_allclose(fit.coef, 2)


@pytest.mark.parametrize("option", ["weights", "cluster"])
def test_a_stack_refuses_a_series_in_another_order(option):
    (frame, _), (y, _) = make_frames()
    reverse = {option: pd.Series(np.arange(8) % 4 + 1)[::-1]}
    for X, targets in (frame, np.ones((2, 3, 8))), (np.array([frame] * 3), y):
        with pytest.raises(ValueError, match=f"and {option} have the same index in different"):
            mmse.fit(X, targets, **reverse)
