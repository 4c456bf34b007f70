"""What the figures show, read back from what was drawn and compared with the mathematics."""

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from numpy.testing import assert_allclose
from PIL import Image
from scipy import stats
from truth import outside

import mmse
from mmse import Moments, plot
from mmse.adaptive import steepest_descent

pytestmark = pytest.mark.filterwarnings("ignore::mmse.RankWarning")
RNG = np.random.default_rng(1)
X = RNG.normal(size=(30, 4)) @ RNG.normal(size=(4, 4))
Y = X @ [1, -2, 0.5, 1] + RNG.normal(size=30)
BOWL = Moments([[2, 1], [1, 2]], [7, 8], 42)


def line(ax, start):
    (found,) = (one for one in ax.lines if one.get_label().startswith(start))
    return np.transpose(found.get_data_3d()) if ax.name == "3d" else found.get_xydata()


def in_view(ax, points):
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    return bool(((low < points) & (points < high)).all())


def on_screen(ax):
    """The outer contour's length over its width, in pixels, and the ratio of the axes' scales."""
    ax.apply_aspect()
    pixels = ax.transData.transform(ax.lines[0].get_xydata()[:-1])
    _, _, turn = np.linalg.svd(pixels - pixels.mean(axis=0), full_matrices=False)
    long, short = np.ptp(pixels @ turn.T, axis=0)
    scales = ax.bbox.size / [np.ptp(ax.get_xlim()), np.ptp(ax.get_ylim())]
    return long / short, scales[0] / scales[1]


def bowl_of(thinness, angle):
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    phi = turn @ np.diag([1, thinness**-2.0]) @ turn.T
    return Moments(phi, phi @ [1, 2], np.sum(phi * [[1, 2], [2, 4]]) + 0.1)


@settings(max_examples=20)
@given(st.floats(0, 4), st.floats(0, np.pi), st.sampled_from(["auto", "equal"]))
def test_the_shape_is_true_or_at_least_long(decades, angle, aspect):
    m = bowl_of(10**decades, angle)
    descent = steepest_descent(m, steps=5, start=[-3, 1])
    ax = plot.contours(m, paths=[descent], aspect=aspect)
    pyplot.close(ax.figure)
    drawn, scales = on_screen(ax)
    costs = m.cost(ax.lines[0].get_xydata())
    assert_allclose(costs, costs[0], rtol=1e-6)
    assert in_view(ax, np.vstack([descent.path, [1, 2]]))
    assert in_view(ax, ax.lines[0].get_xydata()) or 10**decades > 12
    unlike_units = np.ptp(np.log(m.phi.diagonal())) > np.log(12**2)
    if aspect == "equal" or not unlike_units:
        assert scales == pytest.approx(1)
        assert drawn == pytest.approx(10**decades, rel=0.01) or min(drawn, 10**decades) > 1000
    assert drawn > 0.99 * min(10**decades, 4)


def test_a_descent_stalls_in_a_valley_far_from_the_star():
    m = Moments([[1, 0.9999], [0.9999, 1]], [1, 0.9999], 1.1)
    ax = plot.overview(m, paths=[steepest_descent(m, steps=50)]).axes[1]
    assert_allclose(on_screen(ax), [141.4, 1], rtol=1e-3)
    end, star = line(ax, "steepest")[-1], line(ax, "θ*")[0]
    assert_allclose([end, star], [[0.5, 0.5], [1, 0]], atol=2e-3)
    assert np.linalg.norm(end - star) > np.ptp(ax.get_xlim()) / 4


def test_the_wine_figure():
    wine = pd.read_csv(outside("real/winequality-red.csv"), sep=None, engine="python")
    fit = mmse.fit(wine.iloc[:, :-1], wine["quality"])
    bowl, flat = plot.overview(fit, paths=[steepest_descent(fit)]).axes
    assert_allclose(on_screen(flat), [4.6, 1], rtol=0.01)
    assert line(bowl, "steepest")[0, 2] == pytest.approx(0.652, abs=1e-3)


@pytest.mark.parametrize("choice", [{}, {"others": "fixed"}, {"eigen": (0, 1)}, {"pair": 2}])
def test_a_path_stands_at_its_true_cost(choice):
    m = Moments.from_samples(X, Y)
    descent = steepest_descent(m, steps=9, start=[3, 3, -3, 3])
    ax = plot.surface(m, paths=[descent], **choice)
    true = ((Y - descent.path @ X.T) ** 2).mean(axis=1)
    assert_allclose(line(ax, "steepest")[:, -1], true)
    assert true.max() <= (ax.get_zlim() if ax.name == "3d" else ax.get_ylim())[1]


@pytest.mark.parametrize(
    "statistics", [([[1, 2], [2, 4]], [1, 2], 1), (BOWL.phi, BOWL.p, 38.5), (BOWL.phi, BOWL.p, 999)]
)
def test_no_cost_is_negative_and_a_stalk_is_as_tall_as_the_least(statistics):
    m = Moments(*statistics)
    ax = plot.surface(m)
    assert min(ax.get_zlim()[0], *(one.get_data_3d()[2].min() for one in ax.lines)) >= 0
    for stalk in (one for one in ax.lines if one.get_linestyle() == ":"):
        assert_allclose(stalk.get_data_3d()[2], [0, mmse.solve(m).mse])


def residual_squares(columns, y):
    design = np.column_stack([np.ones(len(y)), columns])
    return np.sum(np.abs(y - design @ np.linalg.lstsq(design, y)[0]) ** 2)


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_the_confidence_region_is_where_the_f_test_is_on_the_edge(level):
    ax = plot.contours(mmse.fit(X, Y), pair=(0, 2), confidence=level)
    rim, least = line(ax, f"{100 * level:g}% joint"), residual_squares(X, Y)
    for point in rim[::20]:
        f = (residual_squares(X[:, [1, 3]], Y - X[:, [0, 2]] @ point) - least) / 2 / (least / 25)
        assert stats.f.cdf(f, 2, 25) == pytest.approx(level)
    assert in_view(ax, rim) and np.ptp(rim, axis=0).max() > np.ptp(ax.get_xlim()) / 5


def test_the_region_of_a_complex_weight_of_a_second_target():
    z, y = X[:, 0] + 1j * X[:, 1], np.c_[Y, X[:, 2] + 1j * X[:, 3]]
    rim = line(plot.contours(mmse.fit(z, y), target=1, confidence=0.9), "90% joint")
    least = residual_squares(z, y[:, 1])
    for real, imag in rim[::30]:
        rise = residual_squares(np.empty((30, 0)), y[:, 1] - (real - 1j * imag) * z) - least
        assert stats.f.cdf(rise / 2 / (least / 56), 2, 56) == pytest.approx(0.9)


def test_one_weight_has_its_confidence_interval():
    fit = mmse.fit(X, Y)
    (band,) = plot.contours(fit, pair=1, confidence=0.9).patches
    assert_allclose([band.get_x(), band.get_x() + band.get_width()], fit.conf_int(0.9)[1])


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (BOWL, {"confidence": 0.95}, "known statistics"),
        (mmse.fit(X, Y), {"confidence": 95}, "between 0 and 1"),
        (mmse.fit(X, Y, ridge=1), {"confidence": 0.95}, "ridge"),
        (Moments.from_samples(X[:, [0, 0]], Y), {"confidence": 0.95}, "undetermined"),
        (BOWL, {"aspect": "square"}, "aspect"),
    ],
)
def test_what_cannot_be_drawn_is_refused(source, options, cause):
    with pytest.raises(ValueError, match=cause):
        plot.contours(source, **options)


def test_the_ridge_path_solves_the_ridge_equations():
    ax = plot.contours(mmse.solve(BOWL, ridge=2), ridge_path=True)
    assert_allclose(line(ax, "θ at ridge 2")[0], [20 / 15, 25 / 15])
    path = line(ax, "ridge path")
    ridges = (BOWL.p - path @ BOWL.phi) / path
    assert_allclose(ridges[:, 0], ridges[:, 1])
    assert_allclose(path[[0, -1]], [[2, 3], [0, 0]], atol=0.01)


@pytest.mark.parametrize("size", [10, 20])
@pytest.mark.parametrize("draw", [plot.overview, plot.surface, plot.contours, plot.projection])
def test_nothing_is_cut_off_at_the_edge(draw, size):
    with mpl.rc_context({"font.size": size}):
        plot.save(draw(mmse.fit(X[:, :2] * [1, 1e3], Y)), "figure.png", dpi=50)
    with Image.open("figure.png") as image:
        grey = np.asarray(image.convert("L"))
    assert grey[[0, -1]].min() == grey[:, [0, -1]].min() == 255


@pytest.mark.parametrize("size", [10, 20])
def test_labels_in_space_keep_off_the_ticks(size):
    with mpl.rc_context({"font.size": size}):
        ax = plot.overview(mmse.fit(X[:, :2] * [1, 1e3], Y * 1e3)).axes[0]
        ax.figure.draw_without_rendering()
    for axis in ax.xaxis, ax.yaxis, ax.zaxis:
        ticks = [text.get_window_extent() for text in axis.get_ticklabels()]
        assert len(ticks) > 1 and not axis.label.get_window_extent().count_overlaps(ticks)


def test_the_legend_of_one_weight_is_clear_of_the_path():
    m = Moments(2, 1, 1)
    ax = plot.contours(m, paths=[steepest_descent(m, 0.9, 8, [-1])])
    ax.figure.draw_without_rendering()
    assert not ax.get_legend().get_window_extent().overlaps(ax.bbox)


def test_axes_in_a_subfigure_save_the_whole_figure():
    ax = pyplot.figure(figsize=(10, 5)).subfigures(1, 2)[1].add_subplot()
    plot.save(plot.contours(BOWL, ax=ax), "figure.png", dpi=20)
    with Image.open("figure.png") as image:
        assert image.size == (200, 100)


def band(ax, start):
    """The x of a band's outline, with its lower and upper ends."""
    (found,) = (one for one in ax.collections if one.get_label().startswith(start))
    ends = pd.DataFrame(found.get_paths()[0].vertices).groupby(0)[1].agg(["min", "max"])
    return ends.index.to_numpy(), ends.to_numpy()


@pytest.mark.parametrize("degree", [1, 2])
def test_the_curve_and_its_bands_are_those_of_statsmodels(degree):
    ols = pytest.importorskip("statsmodels.formula.api").ols
    frame = pd.DataFrame({"other": X[:, 1], "x": X[:, 0], "y": Y})
    formula = "y ~ x + I(x**2)" if degree == 2 else "y ~ x"
    if degree == 2:
        ax = plot.regression(mmse.fit(formula, frame), frame, level=0.9)
    else:
        ax = plot.regression(mmse.fit(X[:, 0], Y), X[:, 0], Y, level=0.9)
    grid, narrow = band(ax, "90% confidence")
    truth = ols(formula, frame).fit().get_prediction(pd.DataFrame({"x": grid}))
    assert_allclose(line(ax, "data"), frame[["x", "y"]])
    assert_allclose(line(ax, "fit"), np.c_[grid, truth.predicted_mean])
    assert_allclose(narrow, truth.conf_int(alpha=0.1))
    assert_allclose(band(ax, "90% prediction")[1], truth.conf_int(obs=True, alpha=0.1))


def test_without_a_curve_y_is_drawn_against_its_estimate():
    fit = mmse.fit(X, Y)
    assert_allclose(
        line(plot.regression(fit, X, Y), "data"), np.c_[X @ fit.coef + fit.intercept, Y]
    )
    frame = pd.DataFrame({"kind": np.arange(30) % 3, "y": Y})
    ax = plot.regression(mmse.fit("y ~ C(kind)", frame), frame)
    assert_allclose(line(ax, "data")[:, 0], frame.groupby("kind")["y"].transform("mean"))


@pytest.mark.parametrize(
    "x",
    [np.int8([-100, 0, 50, 100]), np.array([0, 9, 40, 400], "datetime64[D]")],
    ids=["int", "date"],
)
def test_the_curve_spans_the_data(x):
    fit = mmse.fit({"x": x}, Y[:4])
    ax = plot.regression(fit, {"x": x}, Y[:4])
    assert_allclose(line(ax, "fit")[[0, -1], 0], line(ax, "data")[[0, -1], 0])
    assert_allclose(line(ax, "fit")[[0, -1], 1], fit.predict({"x": x[[0, -1]]}))


def test_a_ridge_has_no_bands_and_missing_rows_are_counted():
    x = np.r_[np.nan, X[1:, 0]]
    ax = plot.regression(mmse.fit(x, Y, ridge=1, missing="drop"), x, Y)
    assert not ax.collections and len(line(ax, "data")) == 29
    assert "1 row(s)" in ax.texts[0].get_text()


def test_a_typo_at_the_edge_is_named_though_its_error_is_small():
    frame = pd.DataFrame({"x": np.arange(30.0)}, index=[f"$row_{i}$" for i in range(30)])
    frame["y"] = frame["x"] + np.random.default_rng(2).normal(size=30)
    frame.loc["$row_7$", "x"] = 700
    fit = mmse.fit("y ~ x", frame)
    assert np.abs(frame["y"] - fit.predict(frame)).idxmax() != "$row_7$"
    assert [text.get_text() for text in plot.residuals(fit, frame, worst=1).texts] == ["$row_7$"]


@pytest.mark.parametrize("rest", [0, 2])
def test_a_constraint_touches_its_contour_at_the_fit(rest):
    m = Moments.from_samples(X[:, : 2 + rest], Y)
    fit = mmse.solve(m, constraints=([[1, 2] + [0] * rest], [3]))
    ax = plot.contours(fit, pair=(0, 1))
    assert_allclose(line(ax, "constraint") @ [1, 2], 3)
    assert_allclose(line(ax, "θ under")[0], fit.theta[:2])
    side = line(ax, "J = ") @ [1, 2] - 3
    assert np.ptp(side) == pytest.approx(np.abs(side).max(), rel=1e-3)  # it ends on the line


def test_a_constraint_on_the_intercept_is_no_line_but_raises_the_fit():
    fit = mmse.fit(X[:, :2], Y, constraints=([[0, 0, 1], [1, 1, 0]], [5, 2]))
    bowl, flat = plot.overview(fit).axes
    assert_allclose(line(flat, "constraint").sum(axis=1), 2)
    assert line(bowl, "θ under")[0, 2] == pytest.approx(np.mean((Y - fit.predict(X[:, :2])) ** 2))


def test_a_bound_is_a_line_too():
    ax = plot.contours(mmse.solve(BOWL, bounds=(-np.inf, [1, np.inf])))
    assert_allclose(line(ax, "constraint")[:, 0], 1)
    assert_allclose(BOWL.cost(line(ax, "J = ")), BOWL.cost([1, 3.5]))


@pytest.mark.parametrize(
    "errors",
    [{"cov_type": "HC1"}, {"cluster": np.arange(30) // 3}, {"weight_type": "absolute"}],
)
def test_the_region_follows_the_kind_of_standard_error(errors):
    fit = mmse.fit(X, Y, np.arange(1, 31), **errors)
    for point in line(plot.contours(fit, pair=(0, 2), confidence=0.9), "90% joint")[::40]:
        assert fit.test((np.eye(4)[[0, 2]], point)).pvalue == pytest.approx(0.1)


def test_without_sigma2_the_shape_is_still_drawn():
    m = Moments(BOWL.phi, BOWL.p)
    bowl, flat = plot.overview(m, paths=[np.array([[0, 0], [2, 3]])]).axes
    assert flat.get_title() == "Contours of J(θ) − J*"
    assert_allclose(line(bowl, "path")[:, 2], [38, 0], atol=1e-12)
    assert_allclose(on_screen(flat), [3**0.5, 1], rtol=1e-3)
    with pytest.raises(ValueError, match="sigma2"):
        plot.projection(m)


def test_the_floor_of_a_learning_curve_is_one_that_lms_can_reach():
    rows, target = X[:, :2] + 1, Y + 9
    ax = plot.learning_curve(mmse.adaptive.LMS(2, 0.01).run(rows, target), mmse.fit(rows, target))
    assert_allclose(line(ax, "J*")[:, 1], np.linalg.lstsq(rows, target)[1].item() / len(rows))


def test_a_learning_curve_needs_sigma2():
    m = Moments(BOWL.phi, BOWL.p)
    for arguments in [steepest_descent(m)], [steepest_descent(BOWL), m]:
        with pytest.raises(ValueError, match="sigma2"):
            plot.learning_curve(*arguments)


@pytest.mark.filterwarnings("ignore::mmse.UndefinedWarning")
def test_what_a_feature_brings_alone_needs_no_sigma2():
    ax = plot.gain(Moments(BOWL.phi, BOWL.p), given=[0])
    assert_allclose(line(ax, "alone")[:, 0], 8**2 / 2)


def test_an_equaliser_shows_its_feedback_taps():
    ax = plot.taps(mmse.signal.equalizer([1, 0.5], noise_var=0.25, taps=1, feedback=1))
    assert_allclose([line(ax, "forward")[0, 1], line(ax, "feedback")[0, 1]], [0.8, 0.4])


@pytest.mark.parametrize(("second", "lowest"), [(0.9, 0), (0.9j, -4000)])
def test_a_response_reaches_half_the_sampling_rate(second, lowest):
    hertz, decibels = line(plot.response([1, second], rate=8000), "taps").T
    assert hertz[[0, -1]].tolist() == [lowest, 4000]
    assert_allclose(10 ** (decibels / 20), abs(1 + second * np.exp(-2j * np.pi * hertz / 8000)))


def test_a_weighted_fit_says_whose_prediction_band_it_shows():
    ax = plot.regression(mmse.fit(X[:, 0], Y, np.arange(1, 31)), X[:, 0], Y)
    assert "95% prediction band, at weight 1" in ax.get_legend_handles_labels()[1]
