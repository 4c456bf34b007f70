"""Reports can be printed from several threads at once."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import mmse


def test_printing_in_threads_leaves_the_warnings_as_they_were():
    X = np.random.default_rng(0).normal(size=(30, 3))
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: str(mmse.fit(X[:, :2], X[:, 2])), range(100)))
    assert warnings.filters == before
