"""Labels stay apart, markers stay in their frames, and the page fits its window."""

from pathlib import Path

import numpy as np
import pytest
from browser import check_numbers, click, find_faults, read_text, settle

import mmse
from mmse import Moments
from mmse.plot import Explorer

pytestmark = pytest.mark.filterwarnings("ignore::mmse.RankWarning")
BOWL = Moments([[2, 1], [1, 2]], [7, 8], 42)
X = np.random.default_rng(0).normal(size=(40, 4)) @ np.random.default_rng(1).normal(size=(4, 4))
Y = X @ [1, 2, 0.5, -1] + np.random.default_rng(2).normal(size=40)
NAMES = ["temperature_indoor_sensor", "temperature_outdoor_sensor", "wind", "residual sugar"]


def make_fit(seed):
    """Make up a fit in unlike units, which may be singular, restricted or of one weight."""
    rng = np.random.default_rng(seed)
    width = 1 + seed % 4
    rows = rng.normal(size=(30, width)) @ rng.normal(size=(width, width)) + rng.normal(0, 3, width)
    if seed % 5 == 0:
        rows[:, -1] = 1.8 * rows[:, 0]
    y = rows @ rng.normal(size=width) + rng.normal(0, 10.0 ** rng.integers(-3, 3), 30)
    rows *= 10.0 ** rng.integers(-3, 4, width)
    restrictions = [{}, {"ridge": 1}, {"bounds": (5, 9)}, {"components": 1}, {"intercept": False}]
    return mmse.fit(dict(zip(NAMES, rows.T, strict=False)), y, **restrictions[rng.integers(5)])


@pytest.mark.parametrize("size", [(1280, 720), (1920, 1080), (360, 740)])
def test_no_labels_overlap_and_no_marker_leaves_its_frame(visit, size):
    page = visit()
    page.set_viewport_size({"width": size[0], "height": size[1]})
    for seed in range(size[0], size[0] + 8):
        visit(Explorer(make_fit(seed)))
        assert not find_faults(page), seed
        assert {"θ", "∇J"} <= set(page.locator("#plane text").all_text_contents()), seed
        page.dispatch_event("#descent", "click")
        assert not find_faults(page), seed


def test_long_names_are_told_apart(visit):
    page = visit(Explorer(Moments(BOWL.phi, BOWL.p, 42, names=NAMES[:2])))
    assert "ind" in read_text(page, "#feature0") and "out" in read_text(page, "#feature1")
    for view in "#plane", "#surface":
        assert (
            len({text for text in page.locator(f"{view} text").all_text_contents() if "θ[" in text})
            == 2
        )


def test_every_preset_fits_a_projector(visit):
    page = visit()
    questions = set()
    for preset in page.locator("#presets button").all():
        preset.dispatch_event("click")
        check_numbers(page)
        questions.add(read_text(page, "#question"))
        assert page.evaluate("document.documentElement.scrollHeight") == 720
        assert not find_faults(page)
    assert len(questions) == 6


@pytest.mark.parametrize(
    "restriction",
    [
        {"ridge": 0.5},
        {"constraints": ([[1, 1, 0, 0]], [50])},
        {"bounds": (0, 1)},
        {"components": 1},
    ],
)
def test_a_restricted_fit_is_marked_until_the_bowl_changes(visit, restriction):
    fit = mmse.fit(X, Y, **restriction)
    page = visit(Explorer(fit, [0, 1]))
    assert "your fit" in read_text(page, "#plane") and not find_faults(page)
    note = read_text(page, "#note").replace("−", "-")
    assert f"{fit.theta[1]:.4g}), and has J = {fit.mse:.4g}" in note
    click(page, "#noise")
    assert "your fit" not in read_text(page, "#plane") and "J =" not in read_text(page, "#note")


def test_a_notebook_holds_several_that_fit_their_frames_and_names_stay_text(visit):
    names = ['"></script><img src=x>', "<!--<script> $style &lt;"]
    own = Explorer(Moments(BOWL.phi, BOWL.p, 42, names=names))
    cells = '<meta charset="utf-8">' + own._repr_html_() + Explorer()._repr_html_()
    Path("notebook.html").write_text(cells, "utf-8")
    page = visit(Path("notebook.html"), viewport={"width": 1100, "height": 2400})
    first, second = page.frames[1:]
    check_numbers(first, BOWL)
    check_numbers(second, Explorer().solution.moments)
    assert all(f"θ[{name[:12]}" in first.text_content("#plane") for name in names)
    assert not first.locator("img").count()
    assert first.evaluate("origin") == "null"  # which shows that it is sandboxed
    assert not page.inner_text("body").strip()
    for width in 1100, 800, 400:
        page.set_viewport_size({"width": width, "height": 2400})
        first.wait_for_function("width => innerWidth == width - 16", arg=width)
        first.dispatch_event("#lms", "click")
        settle(first)
        assert first.evaluate("document.documentElement.scrollHeight == innerHeight"), width
    page.evaluate("document.querySelector('iframe').remove()")  # as an untrusted notebook does
    assert "trust this notebook" in page.inner_text("body")
