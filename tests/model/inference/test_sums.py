"""The second pass: clusters in two ways, chunks that add, and stacks of fits."""

from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mmse
from mmse._data.groups import RowLabels
from mmse._data.inputs import Inputs, read_table
from mmse._data.options import Options
from mmse._model.inference.robust import sum_scores
from mmse._model.inference.rows import StackedRows
from mmse._model.solution import add_scores
from mmse._model.solver import compute_estimate

KINDS = [(kind, 0) for kind in ("HC1", "HC3", "HAC")] + [("cluster", 1), ("cluster", 2)]
pytestmark = pytest.mark.filterwarnings("ignore::mmse.UndefinedWarning")


def make_rows(shape, seed=0):
    """The last feature is 0 but in one row, and a tenth of the other rows are absent."""
    rng = np.random.default_rng(seed)
    x, y = rng.normal(3, 1, (*shape, 3)), rng.normal(size=(*shape, 2))
    x[..., 2] = np.arange(shape[-1]) == 7
    weights = rng.uniform(1, 2, shape) * (rng.uniform(size=shape) > 0.1) + x[..., 2]
    return x, y, weights, [rng.integers(0, count, shape) for count in (25, 12)]


@pytest.mark.parametrize("is_panel", [True, False])
def test_two_ways_are_the_sum_of_each_less_their_pairs(is_panel):
    x, y, weights, ways = make_rows((300,))
    x, y, weights = x[:, :2], y[:, 0], weights + 1
    first, second = np.divmod(np.arange(300), 12) if is_panel else ways
    fit, design = mmse.fit(x, y, weights, cluster=[first, second]), np.c_[x, np.ones(300)]
    scores = design @ np.linalg.inv(design.T * weights @ design)
    scores *= (weights * (y - fit.predict(x)))[:, None]
    is_related = (first[:, None] == first) | (second[:, None] == second)
    assert_allclose(fit.cov, scores.T @ is_related @ scores * 12 / 11 * 299 / 297)
    assert fit.test("x0").dof == (1, 11)
    assert "cluster (25 and 12 clusters)" in str(fit)


@pytest.mark.parametrize(("kind", "ways"), KINDS)
def test_chunks_add_up(kind, ways):
    x, y, weights, labels = make_rows((200,))
    labels = [labels[0].astype(str), labels[1]][:ways]
    options = Options(cov_type=kind, lags=4 if kind == "HAC" else None)
    whole = mmse.fit(x, y, weights, cov_type=kind, lags=options.lags, cluster=labels or None)
    plain, edges = mmse.fit(x, y, weights), [0, 2, 5, 60, 62, 120, 200]
    data = read_table(Inputs(x, y, weights, cluster=labels or None), options)
    chunks = (data.take(slice(*pair)) for pair in pairwise(edges))
    scores = reduce(add, (sum_scores(plain.inference, options, chunk) for chunk in chunks))
    assert_allclose(add_scores(plain, options, scores).cov, whole.cov)
    assert np.isnan(whole.stderr[:, 0]).tolist() == [False, False, kind != "HC3"]


@pytest.mark.parametrize(("kind", "ways"), KINDS)
@pytest.mark.parametrize("edges", [[0, 110], [0, 3, 50, 110]])
def test_a_stack_gives_what_each_member_does_alone(kind, ways, edges):
    x, y, weights, labels = make_rows((5, 110))
    m, options = mmse.Moments.from_samples(x, y, weights).centered(), Options(cov_type=kind)
    stack = mmse.Solution(compute_estimate(m, options), options)
    z = stack.estimate.subtract_center(x.mT)
    residuals = y - stack.estimate.predict_deviations(z)

    def sum_chunk(rows):
        clusters = tuple(RowLabels(way[:, rows], np.arange(25)) for way in labels[:ways])
        parts = z[..., rows], residuals[:, rows], weights[:, rows], "precision", clusters
        return sum_scores(stack.inference, options, StackedRows(stack.inference, *parts))

    scores = reduce(add, (sum_chunk(slice(*pair)) for pair in pairwise(edges)))
    found = add_scores(stack, options, scores)
    for i in range(5):
        own = [way[i] for way in labels[:ways]] or None
        alone = mmse.fit(x[i], y[i], weights[i], cov_type=kind, cluster=own)
        for figure in "cov", "pvalues", "f_pvalue":
            assert_allclose(getattr(found, figure)[i], getattr(alone, figure))
