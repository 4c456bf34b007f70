"""Forward selection returns a model even where no feature helps."""

import numpy as np

import mmse


def test_forward_keeps_one_feature_where_none_helps():
    rng = np.random.default_rng(95)
    found = mmse.selection.forward(rng.normal(size=(120, 10)), rng.normal(size=120))
    assert found.cv_mse.min() > found.baseline
    assert len(found.selected) == 1
