"""The page's numbers and drawings, against the library's."""

import re

import numpy as np
import pytest
from browser import (
    check_numbers,
    click,
    enter,
    find_middle,
    read_numbers,
    read_pixels,
    read_text,
    settle,
)
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import mmse
from mmse import Moments, adaptive, geometry
from mmse.plot import Explorer

pytestmark = pytest.mark.filterwarnings("ignore::mmse.RankWarning")
BOWL = Moments([[2, 1], [1, 2]], [7, 8], 42)
X = np.random.default_rng(0).normal(size=(40, 4)) @ np.random.default_rng(1).normal(size=(4, 4))
Y = X @ [1, 2, 0.5, -1] + np.random.default_rng(2).normal(size=40)


def test_runs_from_a_clicked_start(visit):
    page = visit()
    page.mouse.click(*find_middle(page, "#plane") - 60)
    start, m = check_numbers(page).theta, Explorer().solution.moments
    click(page, "#descent")
    for step, verdict in (0.05, "converges"), (1.3, "diverges"):
        page.fill("#step", str(step))
        descent = adaptive.steepest_descent(m, step, 30, start, strict=False)
        assert_allclose(check_numbers(page).theta, descent.theta)
        assert verdict in read_text(page, "#verdict")
    click(page, "#lms")
    page.fill("#step", "2")
    assert check_numbers(page).cost > 1e4 and "diverges" in read_text(page, "#verdict")
    page.fill("#step", "0.1")
    assert 1e-3 < check_numbers(page).excess < 0.5  # noise keeps it from the bottom
    page.fill("#noise", "0")
    assert check_numbers(page).excess < 1e-4


def test_own_fits_show_their_true_numbers(visit):
    years = np.arange(1980.0, 2020)[:, None]
    for source in [
        mmse.fit(X[:, :2] * [1e8, 1e-6], Y, ridge=1e-12),
        mmse.fit(years ** [1, 2], Y, intercept=False),
        mmse.solve(Moments([[1, 2], [2, 4]], [1, 2], 3)),
        mmse.solve(Moments(np.zeros((2, 2)), [0, 0], 0)),
    ]:
        shown, m = read_numbers(visit(Explorer(source))), source.moments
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
        page.mouse.click(*find_middle(page, "#plane") + 40)
        shown, size = read_numbers(page), len(plane.center)
        ours = [*shown.best[-size:], *shown.values[:size], shown.minimum, shown.cost]
        cost = plane.cost(shown.theta[-size:])
        assert_allclose(ours, [*plane.center, *plane.eigenvalues, plane.minimum, cost], rtol=1e-9)
        assert plane.note in read_text(page, "#note")


def test_without_sigma2_only_the_least_cost_is_unknown(visit):
    shown = read_numbers(visit(Explorer(Moments(BOWL.phi, BOWL.p))))
    assert np.isnan([shown.minimum, shown.sigma2, shown.cost]).all()
    assert_allclose([*shown.best, shown.excess], [2, 3, BOWL.cost(shown.theta) - 4])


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
    click(page, "#descent")
    shown, run = read_numbers(page), explorer.descent
    assert_allclose(run.theta[:2], shown.theta)
    assert_allclose([run.cost[-1], fit.moments.cost(run.theta)], shown.cost)
    assert 0.1 < run.mu * shown.values[0] < 0.5  # a step that gets somewhere


def test_keywords_set_what_the_page_opens_with(visit):
    explorer = Explorer(correlation=0.9, noise=2, ridge=0.3, step=0.7)
    shown = check_numbers(visit(explorer), Moments([[1, 0.9], [0.9, 1]], [2.9, 2.8], 10.6))
    assert (shown.ridge, shown.step, explorer.descent.mu) == (0.3, 0.7, 0.7)
    assert_allclose(shown.ridged, explorer.solution.theta)


@pytest.mark.parametrize("units", [(1, 1), (1, 300)])
def test_the_gradient_points_uphill_at_a_right_angle_to_the_contour(visit, units):
    page = visit(Explorer(Moments(BOWL.phi * np.outer(units, units), BOWL.p * units, 42)))
    page.mouse.click(*find_middle(page, "#plane") + np.array([-60, 25]))
    (theta,), ring = read_pixels(page, "#plane .theta"), read_pixels(page, "#plane .own-ring")
    arrow = read_pixels(page, "#plane .gradient")[3] - theta
    # The ring is the ellipse (u − c)ᵀA(u − c) = 1, whose outward normal at θ is A(θ − c).
    centre = (ring.min(axis=0) + ring.max(axis=0)) / 2
    x, y = (ring - centre).T
    a, b, c = np.linalg.lstsq(np.c_[x * x, 2 * x * y, y * y], np.ones(len(x)))[0]
    normal = np.array([[a, b], [b, c]]) @ (theta - centre)
    assert normal @ (theta - centre) == pytest.approx(1, abs=0.02)
    assert_allclose(arrow / np.hypot(*arrow), normal / np.hypot(*normal), atol=0.02)
    click(page, "#bottom")
    assert not check_numbers(page).gradient.any() and not page.locator(".gradient").count()


def test_the_squares_have_the_mean_area_j(visit):
    page = visit()
    click(page, "#squares")
    sides = np.ptp(read_pixels(page, "#data .square").reshape(12, 4, 2), axis=1)
    assert_allclose(sides[:, 0], sides[:, 1], atol=0.2)
    shown, points = check_numbers(page), read_pixels(page, "#data .point")
    # The points' y has the variance σ² − E[y]², and E[y] = p₀, which gives the pixels in a unit.
    area = shown.cost * points[:, 1].var() / (shown.sigma2 - shown.p0**2)
    assert sides.prod(axis=1).mean() == pytest.approx(area, rel=0.01)
    mean_square = np.ptp(read_pixels(page, "#data .mean-square"), axis=0)
    assert mean_square.prod() == pytest.approx(area, rel=0.01)


def test_lms_shows_its_own_bound(visit):
    page = visit()
    enter(page, step=1)
    assert "Descent converges" in read_text(page, "#verdict")
    (bound,) = re.findall(r"✗ LMS is unstable: μ > ([\d.]+)\.", read_text(page, "#verdict"))
    across = read_pixels(page, "#data .point")[:, 0]
    rows = np.c_[np.ones(12), 0.6 + 0.8 * (across - across.mean()) / across.std()]

    def grow(mu):
        """Return the growth of E[(θ − θ*)(θ − θ*)ᵀ] in a step, less 1."""
        steps = [np.eye(2) - mu * np.outer(x, x) for x in rows]
        return np.linalg.eigvalsh(np.mean([np.kron(a, a) for a in steps], axis=0))[-1] - 1

    assert float(bound) == pytest.approx(brentq(grow, 0.1, 2), rel=3e-3)


@pytest.mark.parametrize("pair", [None, ["cold", "wind"]])
def test_a_dependent_column_gives_a_level_trough(visit, pair):
    cold, wind, noise = np.random.default_rng(3).normal([10, 5, 0], 3, (200, 3)).T
    columns = {"cold": cold, "wind": wind, "fahrenheit": 1.8 * cold + 32}
    page = visit(Explorer(mmse.fit(columns, 2.4 * cold + wind + noise), pair))
    shown = read_numbers(page)
    assert shown.phi01 == shown.correlation == shown.phi.diagonal().min() == 0
    assert np.ptp(read_pixels(page, "#plane .floor"), axis=0).min() == 0
    assert not re.search(r"\de−?\d", read_text(page, "#plane") + read_text(page, "#data"))
