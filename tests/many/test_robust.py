"""Robust errors of stacks, groups and windows are those of single fits."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from many_fits import assert_members, quiet, table
from numpy.testing import assert_allclose

import mmse

FIGURES = "stderr intercept_stderr cov pvalues f_pvalue"
KINDS = {
    "HC0": {"cov_type": "HC0"},
    "HC3": {"cov_type": "HC3"},
    "HAC": {"cov_type": "HAC"},
    "one way": {"cluster": "k"},
    "two ways": {"cluster": ["k", "j"]},
    "frequencies": {"cov_type": "HC2", "weights": "n", "weight_type": "frequency"},
    "weights": {"cov_type": "HC1", "weights": "n", "intercept": False},
    "constrained": {"cov_type": "HC1", "constraints": "a + b = 1"},
}


def make_panel(kind=float):
    """Make 16 groups of unequal length, of which four are singular and four are hard."""
    groups = np.repeat(np.arange(16), np.arange(16) % 2 + 60)
    X, y, rng = table(groups.shape, 2, kind)
    X[groups < 4, 1] = 7
    X[groups > 11, 1] = X[groups > 11, 0] + 1e-3 * X[groups > 11, 1] + 1e4
    labels = {name: rng.integers(12, size=len(y)) for name in "kjn"}
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y, "z": y**2, "g": groups} | labels)
    return frame.sample(frac=1, random_state=0, ignore_index=True)


@quiet
@pytest.mark.parametrize("kind", KINDS)
def test_groups_in_memory_in_chunks_and_saved(kind, tmp_path):
    frame, options = make_panel(), KINDS[kind]
    singles = {g: mmse.fit("y + z ~ a + b", frame[frame.g == g], **options) for g in (1, 6, 15)}
    fits = mmse.fit("y + z ~ a + b", frame, by="g", **options)
    fits.save(tmp_path / "fits.json")
    # Each chunk lacks some groups, and some groups lie in two chunks.
    chunks = dd.from_pandas(frame.sort_values("g", kind="stable", ignore_index=True), 3)
    for copy in (
        fits,
        mmse.load(tmp_path / "fits.json"),
        mmse.fit("y + z ~ a + b", chunks, by="g", **options),
    ):
        assert_members(copy, singles, FIGURES)
        assert str(copy[6]) == str(singles[6])


@quiet
@pytest.mark.parametrize("kind", ["HC3", "HAC", "two ways"])
def test_complex_windows_within_groups(kind):
    frame = make_panel(complex).query("g > 3 and g < 6").reset_index(drop=True)
    fits = mmse.rolling("y ~ a + b", frame, 40, 30, by="g", **KINDS[kind])
    ends = [75, 99, 120]
    rows = {i: frame[: i + 1][lambda f, i=i: f.g == f.g[i]].tail(40) for i in ends}
    assert_members(fits, {i: mmse.fit("y ~ a + b", rows[i], **KINDS[kind]) for i in ends}, FIGURES)


@pytest.mark.parametrize("count", [2, 8])
def test_a_stack_has_whites_errors(count):
    X, y, rng = table((count, 20), 2)
    X = rng.integers(100, size=X.shape)
    design = np.concatenate([X, np.ones((count, 20, 1))], axis=2)
    solver = np.linalg.pinv(design)
    residuals = y - (design @ solver @ y[..., None])[..., 0]
    cov = solver * residuals[:, None] ** 2 @ solver.mT
    assert_allclose(mmse.fit(X, y, cov_type="HC0").cov, cov, 1e-9)
    shifted = mmse.fit(X + 2**60, y, cov_type="HC0")  # float64 cannot hold these
    assert_allclose(shifted.cov[:, :2, :2], cov[:, :2, :2], 1e-9)


@pytest.mark.parametrize("count", [3, 12])
@pytest.mark.parametrize("cause", ["one label", "no degrees of freedom", "a bound holds"])
def test_a_member_that_can_have_no_errors_stops_no_other(count, cause):
    X, y, _ = table((count, 12), 1)
    options = {"cluster": np.tile(np.arange(12) % 4, (count, 1))}
    if cause == "one label":
        options["cluster"][1] = 0
    elif cause == "a bound holds":
        options["bounds"] = None, np.where(np.arange(count) == 1, -9, 9)[:, None]
    else:
        options = {"weights": np.ones(y.shape), "weight_type": "absolute", "cov_type": "HC1"}
        options["weights"][1, 2:] = 0
    with pytest.warns(mmse.UndefinedWarning, match=f"1 of {count} .*member 1: .*{cause}") as caught:
        fits = mmse.fit(X, y, **options)
        stderr = fits.stderr[:, 0]
    assert len(caught) == 1
    assert np.flatnonzero(np.isnan(stderr)).tolist() == [1] and np.isfinite(fits.coef).all()
    with pytest.warns(mmse.UndefinedWarning):
        assert np.isnan(fits[1].stderr).all()
    assert "nan" not in str(fits[0]) and "x0" in str(fits[1])


def test_it_is_an_error_if_no_member_can_have_errors():
    frame = make_panel().query("g > 3")
    with pytest.raises(ValueError, match="in group 4: cluster has one label"):
        mmse.fit("y ~ a", frame, by="g", cluster="g")
