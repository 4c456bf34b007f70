"""Geometry as numbers, and one contract for every plot."""

from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from numpy.testing import assert_allclose
from PIL import Image
from truth import A, B, I, normal

import mmse
from mmse import Moments, adaptive, geometry, plot, selection

pytestmark = pytest.mark.filterwarnings("ignore::mmse.RankWarning")
RNG = np.random.default_rng(0)
BOWL = Moments([[2, 1], [1, 2]], [7, 8], 42)
X, Y = RNG.normal(size=(40, 4)) @ RNG.normal(size=(4, 4)), RNG.normal(size=40)
FIT = mmse.fit({"$a^$": X[:, 0], "_b": X[:, 1], "c\\d": X[:, 2]}, Y + X[:, 0])
SOURCES = {
    "bowl": BOWL,
    "many": FIT,
    "units": mmse.fit(X * [1e8, 1, 1e-6, 1], Y),
    "needle": mmse.fit((1980.0 + I)[:, None] ** [1, 2], Y),
    "complex": mmse.fit(normal(RNG, (40, 3), complex), Y, ridge=0.1),
    "filter": mmse.signal.equalizer([1, 0.5], 0.1, 3),
}
with pytest.warns(mmse.RankWarning):
    DEGENERATE = {
        "one weight": Moments(2, 1, 1),
        "trough": Moments([[1, 2], [2, 4]], [1, 2], 1),
        "silence": Moments(np.zeros((2, 2)), [0, 0], 0),
        "nothing to explain": Moments(np.eye(2), [0, 0], 1),
        "wide": mmse.fit(X[:2], Y[:2]),
        "huge": mmse.fit(X[:, :2] * 1e100, Y * 1e-100),
    }


def moments_of(source):
    return getattr(getattr(source, "solution", source), "moments", source)


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize(
    "choice", [{}, {"pair": [1, 0], "others": "fixed"}, {"pair": [0, 1]}, {"eigen": (0, -1)}]
)
def test_every_point_of_a_contour_has_its_level(name, choice):
    plane, m = geometry.section(SOURCES[name], **choice), moments_of(SOURCES[name])
    for view in plane, plane.along_eigenvectors():
        for level in view.levels():
            points = view.contour(level, 19)
            assert_allclose(m.cost(view.theta(points)), level, rtol=1e-7)
            assert_allclose(view.cost(view.project(view.theta(points))), level, rtol=1e-7)


def test_the_other_weights_are_at_their_best_or_at_rest():
    free, held = (geometry.section(FIT, [0, 2], others) for others in ("optimized", "fixed"))
    assert_allclose(FIT.moments.gradient(free.theta([5, 7]))[1], 0, atol=1e-12)
    assert_allclose(held.theta([5, 7]), [5, FIT.theta[1], 7])
    assert "re-optimised" in free.note and "fixed" in held.note


def test_the_long_axis_has_the_smallest_eigenvalue():
    assert_allclose(geometry.section(BOWL).levels(), [10, 20, 30, 40, 50])
    lines = {line.get_label(): line.get_xydata() for line in plot.contours(BOWL).lines}
    for label, length in (
        ("λmin = 1 (long axis)", 46**0.5),
        ("λmax = 3 (short axis)", (46 / 3) ** 0.5),
    ):
        center, tip = lines[label]
        assert_allclose([*center, np.linalg.norm(tip - center), BOWL.cost(tip)], [2, 3, length, 50])


def test_vectors_keep_their_inner_products():
    m = Moments.from_samples(X[:, :2], Y)
    y, features = geometry.vectors(m)
    features = features * np.sqrt(m.phi.diagonal())[:, None]
    assert_allclose(
        [*(features @ features.T).flat, *features @ y, y @ y], [*m.phi.flat, *m.p, m.sigma2]
    )
    assert geometry.shares(FIT).sum() == pytest.approx(FIT.r2)


def words(drawn):
    return " | ".join(text.get_text() for text in drawn.figure.findobj(Text))


@pytest.mark.parametrize("name", [*SOURCES, *DEGENERATE])
def test_hard_cases_draw_with_default_arguments(name):
    source = (SOURCES | DEGENERATE)[name]
    expected = {
        "one weight": "MSE curve",
        "trough": "line of minimisers",
        "units": "axes rescaled",
        "needle": "stretch of the valley",
        "complex": "Im θ",
        "wide": "held fixed",
        "many": "θ[$a^$]",
    }
    figure = plot.overview(source, ridge_path=True)
    assert expected.get(name, "J* = ") in words(figure)
    for drawn in figure, plot.projection(source), plot.spectrum(source), plot.gain(source):
        drawn.figure.draw_without_rendering()
        assert "nan" not in words(drawn)


RUN = adaptive.LMS(2, 0.01).run(X[:, :2], Y, record=True)
CALLS = {
    "contours": (BOWL,),
    "surface": (FIT,),
    "projection": (BOWL,),
    "spectrum": (FIT,),
    "gain": (FIT, [1]),
    "cross_validation": (selection.forward({"$a^$": A, "b": B}, Y),),
    "learning_curve": ([RUN, RUN], BOWL, 0.01),
    "regression": (FIT, X[:, :3], Y),
    "residuals": (FIT, X[:, :3], Y),
    "taps": (np.array([1, 1j]),),
    "response": (SOURCES["filter"],),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_contract(name):
    with pyplot.style.context("dark_background"):
        ax = pyplot.figure().add_subplot(projection="3d" if name == "surface" else None)
        settings = dict(mpl.rcParams)
        assert getattr(plot, name)(*CALLS[name], ax=ax) is ax
        assert ax.has_data() and len(pyplot.get_fignums()) == 1
        plot.save(ax, "figure.png", dpi=40)
        assert dict(mpl.rcParams) == settings


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_formats_and_paths(suffix, start):
    figure = plot.overview(BOWL, paths=[adaptive.steepest_descent(BOWL), RUN])
    assert "LMS, μ = 0.01" in words(figure) and figure.axes[1].get_aspect() == 1
    plot.save(figure, f"bowl.{suffix}")
    assert Path(f"bowl.{suffix}").read_bytes().startswith(start)


def test_animation():
    plot.animate(BOWL, adaptive.steepest_descent(BOWL, 0.05, 4), "descent.gif")
    with Image.open("descent.gif") as gif:
        assert gif.n_frames == 5


def test_learning_curves_keep_algorithms_apart():
    runs = [RUN, adaptive.RLS(2).run(X[:, :2], Y), RUN, adaptive.steepest_descent(BOWL)]
    labels = [line.get_label().split(",")[0] for line in plot.learning_curve(runs).lines]
    assert labels == ["LMS", "RLS", "steepest descent"]


@pytest.mark.parametrize("size", [10, 14, 18])
@pytest.mark.parametrize("draw", [plot.contours, plot.overview])
def test_larger_type_stays_on_the_page(draw, size):
    with mpl.rc_context({"font.size": size}):
        figure = draw(SOURCES["units"], ridge_path=True).figure
        figure.draw_without_rendering()
    key = (figure.legends or [figure.axes[0].get_legend()])[0].get_window_extent()
    assert 0 <= key.x0 < key.x1 <= figure.bbox.width
    assert figure.axes[-1].bbox.width > 3.5 * figure.dpi


@pytest.mark.parametrize("tighten", [False, True])
def test_legends_in_a_plain_grid_are_whole_and_cover_no_panel(tighten):
    figure, panels = pyplot.subplots(2, 2)
    sources = [BOWL, mmse.solve(BOWL, 1), Moments(1, 3, 25), BOWL]
    for ax, source in zip(panels.flat, sources, strict=True):
        plot.contours(source, ax=ax)
    if tighten:
        figure.tight_layout()
    figure.draw_without_rendering()
    for ax in panels.flat:
        legend = ax.get_legend().get_window_extent()
        assert figure.bbox.count_contains(legend.corners()) == 4
        others = [other.get_tightbbox() for other in panels.flat if other is not ax]
        assert not legend.count_overlaps([ax.bbox, *others])
