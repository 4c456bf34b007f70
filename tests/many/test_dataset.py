"""A field is fitted along one of its coordinates, and the results come back on the others."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import mmse

DAYS = np.arange(4) * 10


def make_field():
    """Return a field with as many longitudes as times, and the slope per day at each point."""
    coordinates = {
        "lat": ("lat", np.float32([-10.1, 0, 10.1]), {"units": "degrees_north"}),
        "lon": [0, 90, 180, 270],
        "basin": (("lon", "lat"), np.array([*"abcdefghijkl"]).reshape(4, 3)),
        "issued": np.datetime64("2024-06-01", "ns"),
    }
    slopes = xr.DataArray(np.arange(12.0).reshape(3, 4), coordinates, ["lat", "lon"])
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(DAYS, "D")
    bend = np.array([1, -1, -1, 1])  # which is orthogonal to a line
    return xr.DataArray(DAYS, {"time": time}) * slopes + xr.DataArray(bend, dims="time"), slopes


FIELD, SLOPES = make_field()


def get_slopes(fits):
    return fits.to_xarray().coef.sel(feature="time", drop=True).rename(None)


def assert_same(found, truth):
    xr.testing.assert_allclose(found, truth.transpose(*truth.dims), atol=1e-12)  # coordinates too
    assert found.lat.attrs == truth.lat.attrs
    assert found.lat.dtype == truth.lat.dtype


@pytest.mark.parametrize("order", list(permutations(FIELD.dims)))
def test_a_trend_at_each_point(order):
    fits = mmse.fit(FIELD.time, FIELD.transpose(*order))
    assert_same(get_slopes(fits), SLOPES.transpose(*(dim for dim in order if dim != "time")))
    results = fits.to_xarray()
    assert_allclose(results.stderr, np.sqrt(2 / 500))
    assert (results["count"] == 4).all()
    assert_allclose(fits.predict(FIELD.time)[0, 0], 0, atol=1e-9)


@pytest.mark.parametrize("order", [("time", "lon"), ("lon", "time")])
def test_a_field_of_two_dimensions(order):
    field = FIELD.isel(lat=1).transpose(*order)
    assert_same(get_slopes(mmse.fit(field.time, field)), SLOPES.isel(lat=1))


def test_gaps_are_dropped_point_by_point():
    field = FIELD - xr.DataArray([1, -1, -1, 1], dims="time")
    field[1, 0, 2] = field[:, 2, 3] = np.nan
    with pytest.raises(ValueError, match=r"member \(0, 2\).*row 1"):
        mmse.fit(field.time, field)
    fits = mmse.fit(field.time, field, missing="drop")
    assert fits.dropped == 5
    assert fits.to_xarray()["count"].sel(lon=[180, 270]).values.tolist() == [[3, 4], [4, 4], [4, 0]]
    assert_same(get_slopes(fits), SLOPES.where(SLOPES != 11))


@pytest.mark.parametrize(
    "index", [np.s_[:], np.s_[1], np.s_[:, 2], np.s_[:1, ::-2], np.s_[[2, 0]], np.s_[2:, 3:]]
)
def test_slices_and_saved_copies_keep_their_coordinates(index):
    fits = mmse.fit(FIELD.time, FIELD)[index]
    fits.save("trends.json")
    for copy in fits, mmse.load("trends.json"):
        assert_same(get_slopes(copy), SLOPES[index])


def test_a_mask_gives_a_list_of_points():
    found = get_slopes(mmse.fit(FIELD.time, FIELD)[SLOPES.values % 5 == 0])
    assert (found.dims, found.values.round(9).tolist()) == (("member",), [0, 5, 10])
    assert (found.lon.values.tolist(), found.basin.values.tolist()) == ([0, 90, 180], [*"aei"])


def test_features_and_targets_keep_their_labels():
    rng = np.random.default_rng(0)
    X = xr.DataArray(rng.normal(size=(2, 9, 2)), {"k": ["p", "q"]}, ["feature", "t", "k"])
    mixing = xr.DataArray([[1, 2, 3], [4, 5, 6]], {"k": ["p", "q"], "out": [*"uvw"]})
    fits = mmse.fit(X, xr.dot(X, mixing, dim="k"))
    results = fits.to_xarray()
    assert results.coef.dims == ("feature", "feature_", "target")
    assert_allclose(results.coef.sel(feature_="q", target="v"), 5)
    assert_allclose(
        fits.predict(X.transpose("t", "feature", "k")[..., ::-1]), fits.predict(X.values)
    )


def test_groups_windows_and_plain_stacks():
    frame = pd.DataFrame({"x": [0, 1] * 2, "y": [0, 1, 0, 2], "g": [*"aabb"], "h": 7}, FIELD.time)
    assert mmse.fit("y ~ x", frame, by="g").to_xarray().coef.sel(g="b") == 2
    both = mmse.fit("y ~ x", frame, by=["g", "h"]).to_xarray()
    assert (both.g.values.tolist(), both.h.values.tolist()) == (["a", "b"], [7, 7])
    windows = mmse.rolling("y ~ x", frame.rename_axis("day"), 2).to_xarray()
    assert_allclose(windows.coef.sel(day="2024-01-31"), 2)
    assert mmse.fit(DAYS, FIELD.values.T).to_xarray().mse.dims == ("dim_0", "dim_1")


def test_a_ridge_for_each_point_goes_by_name():
    field = FIELD.isel(lon=[0, 1, 2])
    ridge = xr.DataArray([0, 125, 375], {"lat": FIELD.lat})  # Var t is 125
    shrunk = SLOPES[:, :3] / [[1], [2], [4]]
    assert_allclose(get_slopes(mmse.fit(field.time, field, ridge=ridge)), shrunk, atol=1e-12)
    with pytest.raises(ValueError, match="labelled differently along 'lat'"):
        mmse.fit(field.time, field, ridge=ridge[::-1])


def test_chunks_of_a_field_add_up_only_on_one_grid():
    field = FIELD.isel(lon=[0, 1, 2])

    def sum_moments(chunk):
        return mmse.Moments.from_samples(chunk.time, chunk)

    total = sum_moments(field[:1]) + sum_moments(field[1:])
    assert_same(get_slopes(mmse.solve(total.centered())), SLOPES[:, :3])
    for other in field[1:, ::-1], field[1:].transpose("time", "lon", "lat"):
        with pytest.raises(ValueError, match="the stacks"):
            sum_moments(field[:1]) + sum_moments(other)
