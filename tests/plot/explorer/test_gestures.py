"""The mouse, a finger and the keys in the views and on the sliders."""

import numpy as np
import pytest
from browser import (
    check_drawing,
    check_numbers,
    click,
    drag,
    find_middle,
    read_numbers,
    read_pixels,
    read_text,
    swipe,
)
from numpy.testing import assert_allclose, assert_array_equal

from mmse import Moments
from mmse.plot import Explorer

pytestmark = pytest.mark.filterwarnings("ignore::mmse.RankWarning")
PHONE = {"viewport": {"width": 360, "height": 900}, "has_touch": True, "is_mobile": True}


def test_dragging_theta_to_the_bottom_makes_the_error_orthogonal(visit):
    explorer = Explorer()
    page = visit(explorer)
    before = check_numbers(page, explorer.solution.moments)
    ring, star = find_middle(page, "#plane .theta"), find_middle(page, "#plane .star")
    drag(page, ring, (ring + star) / 2)
    assert_allclose(check_drawing(page).theta, (before.theta + before.best) / 2, atol=0.03)
    assert "Orthogonal" not in read_text(page, "#orthogonal")
    drag(page, ring, star)
    assert not check_numbers(page).pull.any() and "Orthogonal" in read_text(page, "#orthogonal")
    rim = read_pixels(page, "#surface .rim")
    drag(page, bowl := find_middle(page, "#surface"), bowl + 40)
    assert not np.allclose(read_pixels(page, "#surface .rim"), rim)


def test_points_are_dragged_added_and_removed(visit):
    page = visit()
    before, point = check_numbers(page), find_middle(page, "#data .point", 11)
    drag(page, point, low := np.add(point, [0, 90]))
    after = check_drawing(page)
    assert_allclose(after.phi, before.phi)  # y has no part in Φ
    assert (after.p < before.p).all()
    drag(page, low, np.add(low, [-60, 20]))
    after = check_drawing(page)
    assert after.phi11 < before.phi11
    page.mouse.click(*(empty := find_middle(page, "#data") - 80))
    assert check_drawing(page).phi01 < after.phi01 and len(read_pixels(page, "#data .point")) == 13
    page.mouse.dblclick(*empty)
    assert_allclose(check_numbers(page).p, after.p)
    for _ in range(12):
        page.keyboard.press("Delete")
    assert check_numbers(page).values[1] == 0 and len(read_pixels(page, "#data .point")) == 1


def test_sliders_reach_the_trough_and_come_back(visit):
    page = visit()
    for name in "noise", "ridge":
        page.mouse.click(*find_middle(page, f"#{name}"))
    drag(page, slider := find_middle(page, "#correlation"), np.add(slider, [300, 0]))
    shown = check_numbers(page, Moments([[1, 1], [1, 1]], [3, 3], 11))
    assert shown.ridge == 2.5 and "min. norm" in read_text(page, "#plane")
    page.keyboard.press("ArrowLeft")
    check_numbers(page, Explorer(correlation=0.99, noise=2).solution.moments)


def test_keyboard(visit):
    page = visit()
    before = check_numbers(page)
    page.focus("#remove")
    for key in "Tab", "Space", "Shift+ArrowUp", "Enter", *["Tab"] * 3, "ArrowRight", "ArrowDown":
        page.keyboard.press(key)
    after = check_drawing(page)
    assert_allclose(after.theta - before.theta, [0.1, -0.1])
    assert after.p0 != before.p0 and len(read_pixels(page, "#data .point")) == 13
    page.keyboard.press("Home")
    assert not check_numbers(page).pull.any()


def test_two_points_stay_when_the_noise_slider_is_pressed(visit):
    page = visit()
    page.focus("#data")
    for _ in range(10):
        page.keyboard.press("Delete")
    before = read_pixels(page, "#data .point")
    for slider in "#noise", "#correlation":
        click(page, slider)
    assert_array_equal(read_pixels(page, "#data .point"), before)
    assert len(before) == 2 and "third point" in read_text(page, "#data-hint")


def test_a_finger_drags_markers_and_sliders_and_taps(visit):
    page = visit(**PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    swipe(page, find_middle(page, "#plane .theta"), find_middle(page, "#plane .star"))
    assert not check_numbers(page).pull.any()
    point = find_middle(page, "#data .point")
    goal = np.add(point, [-30, -45])
    swipe(page, point, goal)
    assert_allclose(find_middle(page, "#data .point"), goal, atol=1.5)
    assert page.evaluate("scrollY") == 0
    spot = find_middle(page, "#plane") + 50
    page.touchscreen.tap(*spot)
    assert_allclose(find_middle(page, "#plane .theta"), spot, atol=1.5)
    page.locator("#noise").scroll_into_view_if_needed()
    slider = find_middle(page, "#noise")
    page.touchscreen.tap(*slider)
    assert check_drawing(page).minimum == pytest.approx(2, abs=0.1)
    swipe(page, slider, np.add(slider, [120, 0]))
    assert check_numbers(page).minimum == 4


def test_a_finger_scrolls_from_a_slider_or_a_view_and_changes_nothing(visit):
    page = visit(**PHONE)
    before = read_numbers(page)
    rim = read_pixels(page, "#surface .rim")
    for selector, offset in ("#data", 60), ("#plane", 60), ("#noise", 0), ("#surface", 0):
        page.locator(selector).evaluate("node => node.scrollIntoView({block: 'center'})")
        start, top = find_middle(page, selector) + offset, page.evaluate("scrollY")
        swipe(page, start, np.add(start, [4, 80 if top else -80]))
        page.wait_for_function("top => scrollY != top", arg=top)
    np.testing.assert_equal(vars(read_numbers(page)), vars(before))
    assert_array_equal(read_pixels(page, "#surface .rim"), rim)
    assert page.is_disabled("#undo")
