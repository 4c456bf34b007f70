"""Fits obey the limits set for BLAS, and leave them as they were.

threadpoolctl remembers which thread first set a limit, so each scenario runs in a fresh process:
``python tests/test_threads.py SCENARIO``.
"""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  # so that its BLAS is listed from the start
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

import mmse
from mmse._numerics.threads import serial_blas, sum_blocks

X = np.random.default_rng(0).normal(size=(200_000, 8))
NOISE = np.random.default_rng(1).normal(size=len(X))


def blas_threads():
    return [info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"]


def large_fit():
    assert_allclose(mmse.fit(X, X[:, 0] + NOISE).coef, np.eye(8)[0], atol=0.01)


@contextmanager
def other_thread():
    """Yield a function that makes a call on one other thread, which stays alive between calls."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda call, *arguments: pool.submit(call, *arguments).result()


def limit_of_one_is_obeyed():
    with threadpool_limits(1):
        assert set(blas_threads()) == {1}
        start, threading.Thread.start = threading.Thread.start, None  # a helper would raise
        large_fit()
        threading.Thread.start = start


def concurrent_fits():
    with ThreadPoolExecutor(4) as pool:
        for future in [pool.submit(large_fit) for _ in range(12)]:
            future.result()
        assert list(pool.map(lambda _: blas_threads(), range(4))) == [blas_threads()] * 4


def the_first_in_is_not_the_last_out():
    before, first, second = blas_threads(), serial_blas(), serial_blas()
    with other_thread() as one, other_thread() as another:
        one(first.__enter__)
        another(second.__enter__)
        one(first.__exit__, None, None, None)
        another(second.__exit__, None, None, None)
        assert one(blas_threads) == another(blas_threads) == before


def a_limit_in_another_thread_after_a_fit():
    large_fit()
    with other_thread() as other:
        other(limit_of_one_is_obeyed)
        other(large_fit)
        limit_of_one_is_obeyed()


def a_fit_outlasts_the_limit_of_another_thread():
    hold = serial_blas()
    with other_thread() as other:
        with threadpool_limits(3):
            other(hold.__enter__)
        other(hold.__exit__, None, None, None)


def helpers_have_one_blas_thread():
    seen = sum_blocks(4, 1, lambda: lambda _: [(threading.get_ident(), max(blas_threads()))])
    assert len({thread for thread, _ in seen}) == 2
    assert {limit for _, limit in seen} == {1}


def a_fork_in_the_middle_of_a_fit():
    before, hold = blas_threads(), serial_blas()
    with other_thread() as other:
        other(hold.__enter__)
        if not os.fork():
            large_fit()
            os._exit(blas_threads() != before)
        other(hold.__exit__, None, None, None)
    assert os.wait()[1] == 0


SCENARIOS = [
    concurrent_fits,
    the_first_in_is_not_the_last_out,
    a_limit_in_another_thread_after_a_fit,
    a_fit_outlasts_the_limit_of_another_thread,
    helpers_have_one_blas_thread,
]
if sys.platform == "linux":
    SCENARIOS.append(a_fork_in_the_middle_of_a_fit)


@pytest.mark.skipif(max(blas_threads(), default=1) < 2, reason="BLAS has no threads to limit")
@pytest.mark.parametrize("scenario", [scenario.__name__ for scenario in SCENARIOS])
def test_in_a_fresh_process(scenario):
    two_threads = {"OPENBLAS_NUM_THREADS": "2", "MKL_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
    command = [sys.executable, __file__, scenario]
    subprocess.run(command, env=os.environ | two_threads, check=True, timeout=60)


if __name__ == "__main__":
    at_first = blas_threads()
    globals()[sys.argv[1]]()
    assert blas_threads() == at_first
