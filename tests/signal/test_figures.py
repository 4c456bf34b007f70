"""The figures of filters and predictors show the right numbers under the right names."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mmse import plot, signal


def make_frame():
    values = np.random.default_rng(0).normal(size=(400, 3))
    return pd.DataFrame(values, columns=["a", "b", "c"])


def get_curves(ax):
    return {line.get_label(): line for line in ax.lines if not line.get_label().startswith("_")}


@pytest.mark.parametrize("order", [2, 101])
def test_the_taps_of_three_channels_have_nine_styles_and_their_names(order):
    p = signal.predictor(make_frame(), order, ridge=1)
    lines = get_curves(plot.taps(p))
    styles = {
        (line.get_color(), line.get_marker(), line.get_linestyle()) for line in lines.values()
    }
    assert len(styles) == 9
    assert_allclose(lines["a to c"].get_ydata(), p.taps[:, 0, 2])


def test_a_filter_of_a_frame_names_its_channels():
    frame = make_frame()
    f = signal.wiener(frame, frame.a, 2)
    assert list(get_curves(plot.taps(f))) == list(get_curves(plot.response(f))) == ["a", "b", "c"]


@pytest.mark.parametrize(("second", "pole", "lowest"), [(1, 0.5, 0), (1j, 0.5j, -4000)])
@pytest.mark.parametrize(("draw", "unit"), [(plot.spectrum, 8000), (plot.response, 1)])
def test_a_predictor_is_drawn_as_its_spectrum(draw, unit, second, pole, lowest):
    x = [1, second]
    for model in signal.lpc(x, 1), signal.predictor(x, 1, method="correlation", intercept=False):
        hertz, decibels = draw(model, rate=8000).lines[0].get_xydata().T
        truth = 0.75 / abs(1 - pole * np.exp(-2j * np.pi * hertz / 8000)) ** 2
        assert (hertz[0], hertz[-1]) == (lowest, 4000)
        assert_allclose(10 ** (decibels / 10), truth / unit)


def test_one_channel_of_a_predictor():
    p = signal.predictor(make_frame(), 1)
    [(label, line)] = get_curves(plot.spectrum(p, target="b")).items()
    assert label == "b"
    assert_allclose(10 ** (line.get_ydata() / 10), p.spectrum(line.get_xdata())[:, 1, 1].real)


def test_a_tone_without_error_still_shows_its_peak():
    line = plot.spectrum(signal.predictor(np.sin(np.arange(100)), 2)).lines[0]
    cycles, decibels = line.get_xydata().T
    assert cycles[decibels.argmax()] == pytest.approx(1 / (2 * np.pi), abs=1e-3)


def test_what_is_not_a_model_keeps_its_eigenvalues():
    far = signal.predictor(make_frame().a, 2, horizon=3)
    assert len(plot.spectrum(far).patches) == 2
    with pytest.raises(ValueError, match="leave out rate"):
        plot.spectrum(far, rate=8000)
    with pytest.raises(ValueError, match="at most 24"):
        plot.spectrum(signal.lpc(make_frame(), 1))
