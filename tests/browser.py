"""The explorer in a real Chromium, handled as a user would. Tests and a benchmark share it."""

import re
import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_allclose
from playwright.sync_api import sync_playwright

import mmse
from mmse import Moments

CHROMIUM = shutil.which("chromium")
# Left to itself, Chromium calls home as it starts.
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
READ_VALUES = """() => [...document.querySelectorAll("[data-value]")].map(
    (node) => [node.dataset.value, node.value ?? node.textContent, node.title])"""
READ_PIXELS = """(name) => [...document.querySelectorAll(name)].map(
    (node) => node.getAttribute("d") ?? [node.cx.baseVal.value, node.cy.baseVal.value].join())"""
# This lists the labels that overlap, and the labels and markers that are outside their frames.
FIND_FAULTS = """() => [...document.querySelectorAll(".view > svg")].flatMap((svg) => {
    if (!svg.checkVisibility()) return [];
    const box = (node) => node.getBoundingClientRect();
    const name = (node) => `${svg.id}: ${node.textContent || node.getAttribute("class")}`;
    const isOutside = (a, b) => a.left < b.left - 1 || a.right > b.right + 1
        || a.top < b.top - 1 || a.bottom > b.bottom + 1;
    const overlap = (a, b) => a.left < b.right && b.left < a.right
        && a.top < b.bottom && b.top < a.bottom;
    const texts = [...svg.querySelectorAll("text")];
    const markers = [...svg.querySelectorAll(".theta, .star, .diamond, .point")];
    const frame = box(svg.querySelector(".box") ?? svg);
    return [
        ...texts.flatMap((a, i) => texts.slice(0, i).filter((b) => overlap(box(a), box(b)))
            .map((b) => `${name(a)} is on ${name(b)}`)),
        ...texts.filter((text) => isOutside(box(text), box(svg))).map(name),
        ...texts.filter((text) => text.textContent.endsWith("is outside")).map(name),
        ...markers.filter((marker) => isOutside(box(marker), frame)).map(name),
    ];
})"""


@contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


def settle(page):
    """Wait until what has been done is drawn."""
    page.evaluate("new Promise(requestAnimationFrame)")


def find_middle(page, selector, index=0):
    settle(page)
    box = page.locator(selector).nth(index).bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def swipe(page, start, end):
    session = page.context.new_cdp_session(page)
    kinds = ["touchStart", "touchMove", "touchMove", "touchMove"]
    for kind, (x, y) in zip(kinds, np.linspace(start, end, 4), strict=True):
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def read_numbers(page):
    """Return the page's numbers in full, having checked that its text shows them rounded."""
    settle(page)
    found = {}
    for name, text, title in page.evaluate(READ_VALUES):
        found[name] = np.nan if title == "not known" else float(title)
        shown = np.nan if text in ("", "?") else float(text.replace("−", "-"))
        assert_allclose(shown, found[name], rtol=5e-4, err_msg=name)
    for name in "p", "best", "lambda", "theta", "gradient", "pull", "ridged":
        found[name] = np.array([found[f"{name}0"], found[f"{name}1"]])
    phi = np.array([[found["phi00"], found["phi01"]], [found["phi01"], found["phi11"]]])
    return SimpleNamespace(phi=phi, values=found["lambda"], **found)


def check_numbers(page, m=None):
    """Check every number against the library's for these moments, or for those on the page."""
    shown = read_numbers(page)
    m = m or Moments(shown.phi, shown.p, shown.sigma2)
    best = mmse.solve(m)
    pairs = [
        (shown.phi, m.phi),
        (shown.p, m.p),
        (shown.sigma2, m.sigma2),
        (shown.values, m.eigenvalues),
        (shown.best, best.theta),
        (shown.minimum, best.mse),
        (shown.explained, m.p @ best.theta),
        (shown.cost, m.cost(shown.theta)),
        (shown.gradient, m.gradient(shown.theta)),
        (shown.pull, -m.gradient(shown.theta) / 2),
        (shown.ridged, mmse.solve(m, shown.ridge).theta),
    ]
    for ours, theirs in pairs:
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-11)
    return shown


def read_pixels(page, selector):
    settle(page)
    found = re.findall(r"-?[\d.]+", " ".join(page.evaluate(READ_PIXELS, selector)))
    return np.array(found, float).reshape(-1, 2)


def check_drawing(page):
    """Check that the dashed line fits the points as drawn, and that the errors as drawn give J."""
    shown, points = check_numbers(page), read_pixels(page, "#data .point")
    fit, line = mmse.fit(points[:, 0], points[:, 1]), read_pixels(page, "#data .best")
    assert_allclose(fit.predict(line[:, 0]), line[:, 1], atol=0.5)
    current = mmse.fit(*read_pixels(page, "#data .current").T)
    errors = points[:, 1] - current.predict(points[:, 0])
    assert_allclose(np.mean(errors**2) / fit.mse, shown.cost / shown.minimum, rtol=0.02)
    return shown


def find_faults(page):
    """Return the faults of layout in the views, of which there should be none."""
    settle(page)
    return page.evaluate(FIND_FAULTS)


def read_text(page, selector):
    settle(page)
    return page.text_content(selector)


def find_box(page, name):
    return page.locator(f'input[data-value="{name}"]').first


def type_keys(page, name, text):
    """Go to a box and type, key by key. A tab in the text moves to the next box."""
    find_box(page, name).focus()
    for i, part in enumerate(text.split("\t")):
        if i:
            page.keyboard.press("Tab")
            settle(page)  # a person is slower than a redraw
        page.keyboard.type(part)


def enter(page, **boxes):
    """Replace the text of each box, and press Enter."""
    for name, text in boxes.items():
        find_box(page, name).fill(str(text))
        page.keyboard.press("Enter")


def click(page, selector):
    """Click with the mouse, without Playwright's slow wait for the page to stand still."""
    page.mouse.click(*find_middle(page, selector))
