"""A category means the same in raw moments, in groups and in chunks as in one fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mmse


def test_raw_moments_are_solved_with_a_column_for_every_level():
    data = {"g": list("aabb"), "y": [10, 10, 20, 20]}
    for arguments in ("y ~ g", data), ({"g": data["g"]}, data["y"]):
        found = mmse.solve(mmse.Moments.from_samples(*arguments))
        assert (found.names, found.mse) == (("g[a]", "g[b]"), 0)
        assert_allclose(found.predict(data), data["y"])
    groups = mmse.solve(mmse.Moments.from_samples("y ~ g", data, by=[1] * 4))
    assert_allclose(groups.coef, [[10, 20]])


@pytest.mark.parametrize("rows", [slice(4), slice(4, None)])
def test_a_chunk_of_groups_may_have_one_level(rows):
    frame = pd.DataFrame({"c": list("aaaabbbb"), "s": [1, 2] * 4, "y": [1, 2, 3, 4, 6, 9, 8, 11]})
    first, second = frame[rows], frame.drop(frame.index[rows])
    total = sum(mmse.Moments.from_samples("y ~ c", chunk, by="s") for chunk in (first, second))
    assert_allclose(mmse.solve(total.centered()).coef, [[5], [7]])


def test_frequencies_count_as_rows_when_a_category_might_be_an_id():
    data = {"c": list("abcde"), "y": [1, 2, 4, 8, 16], "n": [100] * 5}
    fits = mmse.fit("y ~ c", data, "n", weight_type="frequency", by=np.ones(5))
    assert_allclose(fits.coef, [[1, 3, 7, 15]])
