"""A formula's columns inherit the rounding of their inputs, so dependent ones stay dependent."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mmse


@pytest.mark.parametrize("term", ["scale({})", "center({})", "log({})", "I(100 * {})", "{}:z"])
def test_a_term_inherits_the_rounding_of_its_input(term):
    rng = np.random.default_rng(0)
    inch = rng.uniform(60, 80, 100).astype(np.float32)
    data = {"inch": inch, "cm": inch * np.float32(2.54), "y": rng.normal(size=100)}
    data["z"] = rng.normal(size=100)
    with pytest.warns(mmse.RankWarning):
        assert mmse.fit(f"y ~ {term.format('cm')} + {term.format('inch')}", data).rank == 1
    powers = "y ~ " + " + ".join(f"I(inch**{k})" for k in range(1, 7))
    assert mmse.fit(powers, data).rank == 6


def test_centred_temperatures_are_one_direction():
    celsius, y = np.random.default_rng(0).normal(20, 0.5, (2, 100))
    with pytest.warns(mmse.RankWarning):
        fit = mmse.fit("y ~ center(c) + center(k)", {"c": celsius, "k": celsius + 273.15, "y": y})
    assert_allclose(fit.coef, np.polyfit(celsius, y, 1)[0] / 2)
