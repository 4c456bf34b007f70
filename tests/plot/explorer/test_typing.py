"""Typing in the boxes, key by key."""

import re

import numpy as np
import pytest
from browser import (
    check_drawing,
    check_numbers,
    click,
    enter,
    find_box,
    find_faults,
    read_numbers,
    read_text,
    type_keys,
)
from numpy.testing import assert_allclose, assert_array_equal

from mmse import Moments
from mmse.plot import Explorer

pytestmark = pytest.mark.filterwarnings("ignore::mmse.RankWarning")
BOWL = Moments([[2, 1], [1, 2]], [7, 8], 42)


def test_the_manuals_example_typed_box_by_box(visit):
    page = visit()
    type_keys(page, "phi00", "2\t1\t1\t2\t7\t8")
    assert_array_equal(find_box(page, "phi01").input_value(), "1")
    type_keys(page, "sigma2", "42")
    click(page, "#bottom")  # with no Enter
    shown = check_numbers(page, BOWL)
    assert_allclose([*shown.theta, shown.cost], [2, 3, 4])
    assert not read_text(page, "#problem")
    check_drawing(page)


def test_a_refusal_and_its_numbers_stay_or_go_together(visit):
    page = visit()
    for leave in "#presets button", "#dismiss", "#undo", "#noise":
        enter(page, p0=70, step=0.3)
        click(page, "#plane")
        assert "at least" in read_text(page, "#problem")
        assert find_box(page, "p0").input_value() == "70"
        assert find_box(page, "step").input_value() == "0.3"
        click(page, leave)
        assert not read_text(page, "#problem")
        assert check_numbers(page).p0 == 2.6


def test_impossible_moments_are_refused_with_the_reason(visit):
    page = visit(Explorer(BOWL))
    reasons = {3: "negative eigenvalue", 2: "no minimum", "1e99": "out of range"}
    reasons |= dict.fromkeys(["1,5", "0x10", "1/0", "1/2/3", ""], "not a number")
    for text, reason in reasons.items():
        enter(page, phi01=text)
        assert reason in read_text(page, "#problem")
        assert read_text(page, '[data-value="best1"]') == "3"
    enter(page, phi01=1, sigma2="")
    shown = read_numbers(page)
    assert np.isnan([shown.minimum, shown.cost]).all() and not read_text(page, "#problem")
    assert_allclose(shown.excess, BOWL.cost(shown.theta) - 4)


def test_fractions_are_read_and_zero_is_exact(visit):
    page = visit()
    enter(page, phi01="1/2", p0=0.5, p1="1/4")
    assert check_numbers(page).best.tolist() == [0.5, 0]
    enter(page, phi00=0.7, phi11=3, phi01=0.3, p0=0.07, p1=0.03, theta0=0.1, theta1=0)
    shown = check_numbers(page)
    assert shown.best1 == shown.excess == 0 and not shown.gradient.any()


def test_the_advised_sigma2_is_accepted(visit):
    page = visit(Explorer(Moments([[3, 0], [0, 7]], [1, 1], 1)))
    for p in 10, 20, 1e7:  # pᵀθ* rounds down for some, and up for others
        enter(page, p0=p)
        (advice,) = re.findall(r"≈ (\S+),", read_text(page, "#problem"))
        enter(page, sigma2=advice)
        assert not read_text(page, "#problem")
        assert 0 <= read_numbers(page).minimum < 1e-5 * p**2


def test_theta_and_the_step_stay_as_typed(visit):
    page = visit()
    enter(page, theta0=40, step=0.123, phi00=500)
    click(page, "#reframe")
    shown = check_numbers(page)
    assert [*shown.theta, shown.step] == [40, 2.5, 0.123]
    assert not find_faults(page)
