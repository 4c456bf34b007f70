"""Keeping a state: undo and redo, links, and views saved as SVG."""

import re
from pathlib import Path
from xml.etree import ElementTree

from browser import (
    click,
    drag,
    enter,
    find_middle,
    read_text,
    settle,
)

from mmse import Moments
from mmse.plot import Explorer

BOWL = Moments([[2, 1], [1, 2]], [7, 8], 42)


def describe(page):
    """Return all that the page shows."""
    settle(page)
    return page.evaluate("""[
        ...[...document.querySelectorAll("input")].map((box) => box.value),
        ...[...document.querySelectorAll(".view > svg")].filter((svg) => svg.checkVisibility())
            .map((svg) => [...svg.querySelectorAll("*")].map((node) =>
                ["d", "cx", "cy", "transform"].map((name) => node.getAttribute(name))).join()),
        document.querySelector("#question").textContent,
    ]""")


def drag_by(page, selector, offset):
    start = find_middle(page, selector)
    drag(page, start, start + offset)


def test_each_change_is_one_step_to_undo_and_redo(visit):
    page = visit()
    changes = [
        lambda: drag_by(page, "#plane .theta", [30, 40]),
        lambda: drag_by(page, "#data .point", [-20, 30]),
        lambda: drag_by(page, "#ridge", [-60, 0]),
        lambda: drag_by(page, "#surface", [30, 10]),
        lambda: page.keyboard.press("ArrowLeft"),
        lambda: click(page, "#remove"),
        lambda: click(page, "#squares"),
        lambda: click(page, "#reframe"),
        lambda: enter(page, phi00=3),
        lambda: click(page, "#lms"),
        lambda: click(page, "#presets :nth-child(3)"),
    ]
    seen = [describe(page)]
    for change in changes:
        change()
        seen.append(describe(page))
        assert seen[-1] != seen[-2]
    for expected in seen[-2::-1]:
        page.keyboard.press("Control+z")
        assert describe(page) == expected
    assert page.is_disabled("#undo")
    for expected in seen[1:]:
        page.keyboard.press("Control+Shift+z")
        assert describe(page) == expected
    click(page, "#undo")
    click(page, "#bottom")
    assert describe(page) and page.is_disabled("#redo")


def test_a_link_opens_the_same_points_theta_and_run(visit):
    page = visit()
    drag_by(page, "#data .point", [-20, 30])
    enter(page, theta0=4, step=0.05, ridge=0.2, sigma2="")
    click(page, "#lms")
    expected, link = describe(page), "#" + page.url.partition("#")[2]
    assert describe(visit(link=link)) == expected and not read_text(page, "#problem")

    default = describe(visit())
    for damaged in link[:-40], link[:200] + link[200:].swapcase(), "#%", "#e30.0":
        assert describe(visit(link=damaged)) == default
        assert "damaged" in read_text(page, "#problem")
    page.evaluate("link => { location.hash = link }", link)  # as when it is pasted in the same tab
    page.wait_for_selector("#lms[aria-pressed=true]")
    assert describe(page) == expected and not read_text(page, "#problem")
    assert "another page" in read_text(visit(Explorer(BOWL), link), "#problem")


def test_each_view_is_saved_as_an_svg_that_stands_alone(visit):
    page = visit(Explorer(Moments(BOWL.phi, BOWL.p, 42, names=["a<b", "c&d"])))
    click(page, "#descent")
    for view in "data", "plane", "surface", "learning":
        with page.expect_download() as download:
            click(page, f'[data-save="{view}"]')
        text = Path(download.value.path()).read_text("utf-8")
        assert download.value.suggested_filename == f"mmse-{view}.svg"
        assert not re.search(r"var\(|url\(|href|<style|<script", text)
        root = ElementTree.fromstring(text)
        labels = {node.text for node in root.findall(".//{*}text")}
        assert labels == set(page.locator(f"#{view} text").all_text_contents())
        paths = root.findall(".//{*}path")
        assert len(paths) == page.locator(f"#{view} path").count()
        assert all("rgb" in node.get("fill") + node.get("stroke") for node in paths)
