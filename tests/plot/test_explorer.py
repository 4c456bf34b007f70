"""The explorer's file and command, and its page in a real browser against the library's numbers."""

import re
import sys
import webbrowser
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from browser import CHROMIUM, chromium, drag, middle, settle, swipe
from numpy.testing import assert_allclose

import mmse
from mmse import Moments, adaptive, geometry
from mmse.cli import main
from mmse.plot import Explorer

pytestmark = pytest.mark.filterwarnings("ignore::mmse.RankWarning")
RNG = np.random.default_rng(0)
BOWL = Moments([[2, 1], [1, 2]], [7, 8], 42)
X = RNG.normal(size=(40, 4)) @ RNG.normal(size=(4, 4))
Y = X @ [1, 2, 0.5, -1] + RNG.normal(size=40)
READ = """() => [...document.querySelectorAll("[data-value]")].map(
    (node) => [node.dataset.value, node.value ?? node.textContent, node.title])"""
PIXELS = """(name) => [...document.querySelectorAll(name)].map(
    (node) => node.getAttribute("d") ?? [node.cx.baseVal.value, node.cy.baseVal.value].join())"""


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH; on Debian, apt-get install chromium")
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Open a page. It must raise no error, and ask for nothing but its own file."""
    pages, trouble = [], []

    def opened(explorer=None, **options):
        path = Path("page.html").resolve()
        if explorer:
            explorer.save(path)
        if options or not pages:
            page = browser.new_page(reduced_motion="reduce", **options)
            page.on("pageerror", trouble.append)
            page.on("console", trouble.append)  # where a blocked request or a NaN in a path shows
            page.on("request", lambda asked: asked.url == path.as_uri() or trouble.append(asked))
            pages.append(page)
        pages[-1].goto(path.as_uri())
        return pages[-1]

    yield opened
    for page in pages:
        page.close()
    assert not trouble


def numbers(page):
    """The page's numbers in full, having checked that its text shows them rounded."""
    settle(page)
    found = {}
    for name, text, title in page.evaluate(READ):
        found[name] = np.nan if title == "not known" else float(title)
        shown = np.nan if text in ("", "?") else float(text.replace("−", "-"))
        assert_allclose(shown, found[name], rtol=5e-4, err_msg=name)
    for name in "p", "best", "lambda", "theta", "pull", "ridged":
        found[name] = np.array([found[f"{name}0"], found[f"{name}1"]])
    phi = np.array([[found["phi00"], found["phi01"]], [found["phi01"], found["phi11"]]])
    return SimpleNamespace(phi=phi, values=found["lambda"], **found)


def agrees(page, m=None):
    """Check every number against the library's for these moments, or for those on the page."""
    shown = numbers(page)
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
        (shown.pull, -m.gradient(shown.theta) / 2),
        (shown.ridged, mmse.solve(m, shown.ridge).theta),
    ]
    for ours, theirs in pairs:
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-11)
    return shown


def pixels(page, selector):
    settle(page)
    found = re.findall(r"-?[\d.]+", " ".join(page.evaluate(PIXELS, selector)))
    return np.array(found, float).reshape(-1, 2)


def draws_its_numbers(page):
    """The dashed line is the fit of the points as drawn, and the errors as drawn give J."""
    shown, points = agrees(page), pixels(page, "#data .point")
    fit, line = mmse.fit(points[:, 0], points[:, 1]), pixels(page, "#data .best")
    assert_allclose(fit.predict(line[:, 0]), line[:, 1], atol=0.5)
    current = mmse.fit(*pixels(page, "#data .current").T)
    errors = points[:, 1] - current.predict(points[:, 0])
    assert_allclose(np.mean(errors**2) / fit.mse, shown.cost / shown.minimum, rtol=0.02)
    return shown


def enter(page, **boxes):
    for name, text in boxes.items():
        box = page.locator(f'input[data-value="{name}"]').first
        box.fill(str(text))
        box.press("Enter")


def test_dragging_theta_to_the_bottom_makes_the_error_orthogonal(visit):
    explorer = Explorer()
    page = visit(explorer)
    before = agrees(page, explorer.solution.moments)
    ring, star = middle(page, "#plane .theta"), middle(page, "#plane .star")
    drag(page, ring, (ring + star) / 2)
    assert_allclose(draws_its_numbers(page).theta, (before.theta + before.best) / 2, atol=0.03)
    assert "Orthogonal" not in page.inner_text("#orthogonal")
    drag(page, ring, star)
    assert not agrees(page).pull.any() and "Orthogonal" in page.inner_text("#orthogonal")
    rim = pixels(page, "#surface .rim")
    drag(page, bowl := middle(page, "#surface"), bowl + 40)
    assert not np.allclose(pixels(page, "#surface .rim"), rim)


def test_points_are_dragged_added_and_removed(visit):
    page = visit(Explorer())
    before, point = agrees(page), middle(page, "#data .point", 11)
    drag(page, point, low := np.add(point, [0, 90]))
    after = draws_its_numbers(page)
    assert_allclose(after.phi, before.phi)  # y has no part in Φ
    assert (after.p < before.p).all()
    drag(page, low, np.add(low, [-60, 20]))
    after = draws_its_numbers(page)
    assert after.phi11 < before.phi11
    page.mouse.click(*(empty := middle(page, "#data") - 80))
    assert draws_its_numbers(page).phi01 < after.phi01 and len(pixels(page, "#data .point")) == 13
    page.mouse.dblclick(*empty)
    assert_allclose(agrees(page).p, after.p)
    for _ in range(12):
        page.keyboard.press("Delete")
    assert agrees(page).values[1] == 0 and len(pixels(page, "#data .point")) == 1


def test_sliders_reach_the_trough_and_come_back(visit):
    explorer = Explorer()
    page = visit(explorer)
    for name in "noise", "ridge":
        page.mouse.click(*middle(page, f"#{name}"))
    drag(page, slider := middle(page, "#correlation"), np.add(slider, [300, 0]))
    shown = agrees(page, Moments([[1, 1], [1, 1]], [3, 3], 11))
    assert shown.ridge == 2.5 and "min. norm" in page.text_content("#plane")
    page.keyboard.press("ArrowLeft")
    explorer.sliders["correlation"].set_val(0.99)
    explorer.sliders["noise"].set_val(2)
    agrees(page, explorer.solution.moments)


def test_runs_from_a_clicked_start(visit):
    page = visit(Explorer())
    page.mouse.click(*middle(page, "#plane") - 60)
    start, m = agrees(page).theta, Explorer().solution.moments
    page.click("#descent")
    for step, verdict in (0.05, "converges"), (1.3, "diverges"):
        page.fill("#step", str(step))
        descent = adaptive.steepest_descent(m, step, 30, start, strict=False)
        assert_allclose(agrees(page).theta, descent.theta)
        assert verdict in page.inner_text("#verdict")
    page.click("#lms")
    page.fill("#step", "2")
    assert agrees(page).cost > 1e4 and "diverges" in page.inner_text("#verdict")
    page.fill("#step", "0.1")
    assert 1e-3 < agrees(page).excess < 0.5  # noise keeps it from the bottom
    page.fill("#noise", "0")
    assert agrees(page).excess < 1e-4


def test_typed_moments(visit):
    page = visit(Explorer())
    enter(page, phi00=2, phi11=2, phi01=1, p0=7, p1=8)
    assert "at least pᵀθ* ≈ 38" in page.inner_text("#problem")
    enter(page, sigma2=42)
    agrees(page, BOWL)
    draws_its_numbers(page)
    for text, reason in (3, "negative eigenvalue"), (2, "no minimum"), ("1,5", "not a number"):
        enter(page, phi01=text)
        assert reason in page.inner_text("#problem")
        assert_allclose(numbers(page).best, [2, 3])
    enter(page, phi01=1, sigma2="")
    shown = numbers(page)
    assert np.isnan([shown.minimum, shown.cost]).all() and not page.inner_text("#problem")
    assert_allclose(shown.excess, BOWL.cost(shown.theta) - 4)


def test_keyboard(visit):
    page = visit(Explorer())
    before = agrees(page)
    page.focus("#remove")
    for key in "Tab", "Space", "Shift+ArrowUp", "Enter", "Tab", "Tab", "ArrowRight", "ArrowDown":
        page.keyboard.press(key)
    after = draws_its_numbers(page)
    assert_allclose(after.theta - before.theta, [0.1, -0.1])
    assert after.p0 != before.p0 and len(pixels(page, "#data .point")) == 13
    page.keyboard.press("Home")
    assert not agrees(page).pull.any()


def test_touch_on_a_phone(visit):
    page = visit(Explorer(), viewport={"width": 360, "height": 900}, has_touch=True, is_mobile=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    swipe(page, middle(page, "#plane .theta"), middle(page, "#plane .star"))
    assert not agrees(page).pull.any()
    swipe(page, point := middle(page, "#data .point"), goal := np.add(point, [-30, -45]))
    assert_allclose(middle(page, "#data .point"), goal, atol=1.5)
    draws_its_numbers(page)
    assert page.evaluate("scrollY") == 0
    page.locator("#noise").scroll_into_view_if_needed()
    swipe(page, slider := middle(page, "#noise"), np.add(slider, [120, 0]))
    assert agrees(page).minimum == 4
    page.evaluate("scrollTo(0, 0)")
    swipe(page, empty := middle(page, "#data") + 50, empty - [0, 80])  # off a point, it scrolls
    page.wait_for_function("() => scrollY > 0")
    assert len(pixels(page, "#data .point")) == 12


def test_every_preset_fits_a_projector(visit):
    page = visit(Explorer(), viewport={"width": 1280, "height": 720})
    questions = set()
    for preset in page.locator("#presets button").all():
        preset.click()
        agrees(page)
        questions.add(page.inner_text("#question"))
        assert page.evaluate("document.documentElement.scrollHeight") == 720
    assert len(questions) == 6


def test_own_fits_show_their_true_numbers(visit):
    years = np.arange(1980.0, 2020)[:, None]
    for source in [
        mmse.fit(X[:, :2] * [1e8, 1e-6], Y, ridge=1e-12),
        mmse.fit(years ** [1, 2], Y, intercept=False),
        mmse.solve(Moments([[1, 2], [2, 4]], [1, 2], 3)),
        mmse.solve(Moments(np.zeros((2, 2)), [0, 0], 0)),
    ]:
        shown, m = numbers(visit(Explorer(source))), source.moments
        ours = [*shown.phi.flat, *shown.p, *shown.values, *shown.ridged, shown.minimum]
        theirs = [*m.phi.flat, *m.p, *m.eigenvalues, *source.theta, mmse.solve(m).mse]
        assert_allclose(ours, theirs, rtol=1e-8)
    for source, choice in [
        (mmse.fit(X[:, 0], Y), {}),
        (mmse.fit(X * [1e60, 1, 1e-60, 1], Y), {"pair": [0, 2]}),
        (mmse.fit(X, X[:, ::-1] + Y[:, None]), {"others": "fixed", "target": 1}),
        (mmse.signal.equalizer([1, 0.5j], 0.1, 3), {}),
    ]:
        page, plane = visit(Explorer(source, **choice)), geometry.section(source, **choice)
        page.mouse.click(*middle(page, "#plane") + 40)
        shown, size = numbers(page), len(plane.center)
        ours = [*shown.best[-size:], *shown.values[:size], shown.minimum, shown.cost]
        cost = plane.cost(shown.theta[-size:])
        assert_allclose(ours, [*plane.center, *plane.eigenvalues, plane.minimum, cost], rtol=1e-9)
        assert plane.note in page.inner_text("#note")


def test_without_sigma2_only_the_least_cost_is_unknown(visit):
    shown = numbers(visit(Explorer(Moments(BOWL.phi, BOWL.p))))
    assert np.isnan([shown.minimum, shown.sigma2, shown.cost]).all()
    assert_allclose([*shown.best, shown.excess], [2, 3, BOWL.cost(shown.theta) - 4])


@pytest.mark.parametrize(
    "restraint", [{"ridge": 0.5}, {"constraints": ([[1, 1, 0, 0, 1]], [1])}, {"bounds": (0, 1)}]
)
def test_a_restrained_fit_is_marked_where_it_is(visit, restraint):
    fit = mmse.fit(X, Y, **restraint)
    page = visit(Explorer(fit, [0, 1]))
    assert numbers(page).ridge == 0 and "your fit" in page.text_content("#plane")
    assert f"{fit.theta[1]:.4g}), and has J = {fit.mse:.4g}" in page.inner_text("#note")


def test_a_notebook_holds_several_and_names_stay_text(visit):
    names = ['"></script><img src=x>', "<!--<script> $style &lt;"]
    own = Explorer(Moments(BOWL.phi, BOWL.p, 42, names=names))
    cells = '<meta charset="utf-8">' + own._repr_html_() + Explorer()._repr_html_()
    Path("page.html").write_text(cells, "utf-8")
    first, second = visit(viewport={"width": 1100, "height": 1500}).frames[1:]
    agrees(first, BOWL)
    agrees(second, Explorer().solution.moments)
    assert all(f"θ[{name[:16]}" in first.text_content("#plane") for name in names)
    assert not first.locator("img").count()
    assert first.evaluate("origin") == "null"  # sandboxed


def test_the_command_saves_one_small_page(capsys):
    mmse.fit(X, Y).save("fit.json")
    assert main(["explore", "fit.json", "--pair", "x0", "x3", "-o", "bowl.html"]) == 0
    assert Path("bowl.html").stat().st_size < 300_000
    Explorer(mmse.load("fit.json"), ["x0", "x3"]).save("same.html")
    assert Path("bowl.html").read_bytes() == Path("same.html").read_bytes()
    assert main(["explore", "-o", "bowl.png"]) == 1 and not Path("bowl.png").exists()
    assert ".html" in capsys.readouterr().err


def test_without_a_browser_the_command_says_where_the_page_is(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(webbrowser, "open", lambda url: False)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert main(["explore"]) == 0
    where, why = capsys.readouterr().out.splitlines()
    assert Path(where.removeprefix("The explorer is at ")).is_file() and "No browser" in why


def test_show_in_a_notebook_is_inline(monkeypatch):
    shown, explorer = [], Explorer()
    ipython = SimpleNamespace(
        get_ipython=lambda: SimpleNamespace(kernel=None),
        display=SimpleNamespace(display=shown.append),
    )
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    explorer.show()
    monkeypatch.undo()
    assert shown == [explorer]


def test_a_slider_out_of_range_is_refused():
    explorer = Explorer()
    explorer.sliders["correlation"].set_val(2)
    with pytest.raises(ValueError, match="correlation is 2"):
        explorer.save("bowl.html")
    assert not list(Path().iterdir())


@pytest.mark.parametrize(("phi11", "length"), [(4.6**2, 4.6), (1e-2, 10), (1e8, 4), (1e-8, 4)])
def test_an_ellipse_is_true_or_else_plainly_long(visit, phi11, length):
    page = visit(Explorer(Moments(np.diag([1, phi11]), [1, phi11**0.5], 3)))
    settle(page)
    box = page.evaluate(
        "(({width, height}) => [width, height])"
        "([...document.querySelectorAll('#plane .ring')].at(-1).getBBox())"
    )
    assert box[0] / box[1] == pytest.approx(length if phi11 > 1 else 1 / length, rel=0.02)


def test_the_descent_of_many_weights_is_the_one_on_the_page(visit):
    fit = mmse.fit(X * [1, 1, 1e3, 1e3], Y)
    explorer = Explorer(fit, pair=(0, 1))
    page = visit(explorer)
    page.click("#descent")
    shown, run = numbers(page), explorer.descent
    assert_allclose(run.theta[:2], shown.theta)
    assert_allclose([run.cost[-1], fit.moments.cost(run.theta)], shown.cost)
    assert 0.1 < run.mu * shown.values[0] < 0.5  # a step that gets somewhere
