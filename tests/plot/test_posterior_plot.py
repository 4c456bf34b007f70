"""The ellipses of a posterior and of its prior lie where their covariances put them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mmse


def get_curves(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines if line.get_label()[0] != "_"}


def test_both_ellipses_hold_the_stated_probability():
    H = pd.DataFrame([[1, 2, 0], [0, 1, 1]], columns=["a", "$b$", "c"])
    prior, mean = np.array([[4, 1, -2], [1, 3, 0], [-2, 0, 5]]), np.array([1, 2, 3])
    post = mmse.lmmse(H, [3, 1], prior, 0.5, mean)
    ax = mmse.plot.contours(post, ("c", "a"), confidence=0.8)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("c", "a")
    for name, center, cov in ("prior", mean, prior), ("posterior", post.mean, post.cov):
        offsets = get_curves(ax)[name] - center[[2, 0]]
        distances = np.vecdot(offsets @ np.linalg.inv(cov[np.ix_([2, 0], [2, 0])]), offsets)
        assert_allclose(distances, stats.chi2(2).ppf(0.8))


def test_an_exact_observation_is_a_line_and_no_prior_has_no_ellipse():
    curves = get_curves(mmse.plot.contours(mmse.lmmse([[1, 1]], [2], 1, 0)))
    assert_allclose(curves["posterior"].sum(axis=1), 2, 1e-7)
    assert set(get_curves(mmse.plot.contours(mmse.lmmse(np.eye(2), [1, 2], np.inf, 1)))) == {
        "posterior"
    }


def test_one_signal_is_a_density_or_a_circle():
    x, density = get_curves(mmse.plot.contours(mmse.lmmse([1], [23], 4, 1, 20)))["posterior"].T
    assert_allclose(density, stats.norm(22.4, 0.8**0.5).pdf(x))
    circle = get_curves(mmse.plot.contours(mmse.lmmse([1], [2j], 1, 1)))["posterior"]
    assert_allclose(np.hypot(*(circle - [0, 1]).T) ** 2, 0.25 * stats.chi2(2).ppf(0.95))


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([[1, 2]] * 3, {}, "not a stack"),
        ([1, 2], {"pair": (0, 0)}, "two different"),
        ([1, 2], {"confidence": 95}, "between 0 and 1"),
        ([1, 2], {"ridge_path": True}, "a posterior takes only"),
    ],
)
def test_what_cannot_be_drawn_is_refused(x, options, message):
    with pytest.raises(ValueError, match=message):
        mmse.plot.contours(mmse.lmmse(np.eye(2), x, 1, 1), **options)
