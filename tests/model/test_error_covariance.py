"""The covariance of several targets' errors keeps its digits when the errors are tiny."""

import numpy as np
from numpy.testing import assert_allclose
from truth import normal

import mmse


def test_the_errors_of_clean_complex_targets_have_their_covariance():
    rng = np.random.default_rng(0)
    X = normal(rng, (3000, 12), complex)
    y = X @ normal(rng, (12, 2), complex) + 1e-7 * normal(rng, (3000, 2), complex)
    fit = mmse.fit(X, y)
    errors = y - fit.predict(X)
    assert_allclose(fit.error_covariance, errors.T @ errors.conj() / 3000, rtol=1e-5)
