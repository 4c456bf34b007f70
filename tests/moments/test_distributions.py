"""Shifted discrete distributions, and both of SciPy's interfaces."""

import math

import pytest
from scipy import stats

from mmse import Moments


def mean_and_variance(dist):
    m = Moments.from_distribution(dist, lambda u: u, lambda u: u)
    return m.mean_y, m.centered().sigma2


@pytest.mark.parametrize("loc", [0.1, -7.3, 1 / 3, 4])
def test_a_shift_moves_only_the_mean(loc):
    for dist, mean, variance in [
        (stats.binom(10, 0.3, loc=loc), 3, 2.1),
        (stats.binom(10, 0.3, loc), 3, 2.1),
        (stats.poisson(mu=500, loc=loc), 500, 500),
        (stats.skellam(2, 5, loc), -3, 7),
    ]:
        assert mean_and_variance(dist) == pytest.approx((mean + loc, variance), rel=1e-11)


def test_families_need_their_parameters():
    table = stats.rv_discrete(values=([0.5, 2.5], [0.5, 0.5]))
    assert mean_and_variance(table) == (1.5, 1)
    with pytest.raises(TypeError, match="with its parameters given"):
        mean_and_variance(stats.binom)


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs SciPy 1.16")
def test_random_variables():
    for dist, truth in [
        (2 * stats.Normal() + 1, (1, 4)),
        (stats.Binomial(n=10, p=0.3), (3, 2.1)),
        (stats.Mixture([stats.Normal(), stats.Normal(mu=3)]), (1.5, 3.25)),
        (stats.exp(stats.Normal()), (math.exp(0.5), (math.e - 1) * math.e)),
    ]:
        assert mean_and_variance(dist) == pytest.approx(truth, rel=1e-11)
