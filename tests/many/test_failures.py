"""Bad values name their member. A member that cannot be fitted stops no other."""

import numpy as np
import pytest
from many_fits import assert_members, table

import mmse


def test_bad_values_name_their_member():
    X, y, _ = table((3, 4, 10))
    w = np.ones(y.shape)
    X[1, 2, 7, 1], w[2, 0, 3] = np.nan, -1
    with pytest.raises(ValueError, match=r"member \(1, 2\): X has a missing value.* row 7"):
        mmse.fit(X, y)
    with pytest.raises(ValueError, match=r"member \(2, 0\): weights is negative at row 3"):
        mmse.fit(X, y, w)
    with pytest.raises(ValueError, match=r"group 'c': X has a missing value.* row 27"):
        mmse.fit(X[1].reshape(40, 3), y[1].ravel(), by=np.repeat(list("abcd"), 10))
    with pytest.raises(ValueError, match="row 27"):
        mmse.rolling(X[1].reshape(40, 3), y[1].ravel(), 6)
    with pytest.raises(ValueError, match="do not broadcast"):
        mmse.fit(X, y[:2])
    fits = mmse.fit(X, y, missing="drop")
    assert fits.dropped == 1
    assert_members(fits, {(1, 2): mmse.fit(X[1, 2], y[1, 2], missing="drop")})


@pytest.mark.parametrize("cause", ["constraints", "bounds", "both"])
def test_a_member_without_a_solution_is_nan_and_counted(cause, tmp_path):
    X, y, _ = table((6, 10))
    b, high = np.ones((6, 2)), np.ones((6, 3))
    if cause == "constraints":
        b[2, 1] = 2
    else:
        high[2] = -1 if cause == "bounds" else 0.1
    A = np.ones((2, 3))
    with pytest.warns(mmse.UndefinedWarning, match="1 of 6 members cannot.*member 2") as caught:
        fits = mmse.fit(X, y, constraints=(A, b), bounds=(0, high))
    assert len(caught) == 1
    fits.save(tmp_path / "fits.json")
    singles = {i: mmse.fit(X[i], y[i], constraints=(A, b[i]), bounds=(0, high[i])) for i in (0, 5)}
    for copy in fits, mmse.load(tmp_path / "fits.json"):
        assert_members(copy, singles, "coef intercept mse rank r2")
        assert np.isnan([*copy.coef[2], copy.mse[2], copy.r2[2], *copy.predict(X[0])[2]]).all()
        assert list(copy)[2] is None and "1 could not be fitted" in str(copy)
        with pytest.raises(ValueError, match=r"member 2 has no fit: .*(contradictory|no room)"):
            copy[2]


def test_it_is_an_error_if_no_member_has_a_solution():
    X, y, _ = table((6, 10))
    with pytest.raises(ValueError, match="contradictory"):
        mmse.fit(X, y, constraints=([1, 1, 1], -1), bounds=(0, None))
    with pytest.raises(ValueError, match="contradictory"):
        mmse.fit(X, y, constraints=(np.ones((2, 3)), [1, 2]))


def test_a_missing_constraint_is_bad_input():
    X, y, _ = table((6, 10))
    A = np.ones((6, 1, 3))
    A[4, 0, 1] = np.nan
    with pytest.raises(ValueError, match="member 4: A has a missing value"):
        mmse.fit(X, y, constraints=(A, 1))


def test_windows_that_are_all_too_short_are_nan():
    X, y, _ = table((6,))
    for options in {}, {"bounds": (0, 1)}, {"cov_type": "HC1"}:
        fits = mmse.rolling(X, y, 10, **options)
        assert np.isnan(fits.stderr).all() and fits.stderr.shape == (6, 3)
        assert "6 with too few rows" in str(fits) and len(fits.table()) == 6
