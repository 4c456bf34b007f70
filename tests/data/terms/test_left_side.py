"""A formula's left side lists targets, and takes no bare arithmetic."""

import pytest

import mmse

LINE = {"x": [1, 2, 3] * 2, "y": [11, 12, 13] * 2, "g": list("aaabbb"), "h": list("uuuuuu")}


@pytest.mark.parametrize("formula", ["y - x ~ g", "y / x ~ g", "y * x ~ g", "y + 1 ~ x", "-y ~ x"])
def test_arithmetic_on_the_left_needs_its_own_brackets(formula):
    with pytest.raises(ValueError, match=r"write it as I\("):
        mmse.fit(formula, LINE)
