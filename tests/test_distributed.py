import os
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from truth import conditioned

import mmse

RNG = np.random.default_rng(0)
X, Y, W = conditioned(RNG, 200, 3, 1e7) + 50, RNG.normal(size=200), np.arange(200) // 50
FRAME = pd.DataFrame(X, columns=list("abc")).assign(y=Y, w=W)
TRUTH = mmse.fit(X, Y, W).coef


def frame(partitions):
    return dd.from_pandas(FRAME, npartitions=partitions)


def uneven():
    return frame(4).repartition(divisions=[0, 3, 10, 190, 199])


@pytest.mark.parametrize(
    "data",
    [
        lambda: (da.from_array(X, (7, 2)), da.from_array(Y, 33), da.from_array(W, 200)),
        lambda: (da.from_array(X, ((0, 1, 199), 3)), list(Y), W),
        lambda: (da.from_array(X, 30)[da.from_array(W, 30) > 0], Y[50:], W[50:]),
        lambda: (frame(9)[list("abc")], frame(9).y, frame(9).w),
        lambda: (frame(4)[list("abc")], uneven().y, frame(4).w),
        lambda: (frame(3)[list("abc")], da.from_array(Y, 45), FRAME.w),
    ],
)
def test_any_chunking(data):
    assert_allclose(mmse.fit(*data()).coef, TRUTH, rtol=1e-11)


def test_errors_name_the_place():
    with pytest.raises(ValueError, match=r"starts at row 100: y has a missing value .* row 0"):
        mmse.fit(da.from_array(X, 100), np.where(W == 2, np.nan, Y))
    with pytest.raises(ValueError, match="200 rows but y has 199"):
        mmse.fit(da.from_array(X, 100), Y[1:])
    with pytest.raises(TypeError, match="Dask collection"):
        mmse.Moments.from_samples(da.from_array(X), Y)


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_that_loses_a_worker(tmp_path):
    marker = str(tmp_path / "ended")

    def end_this_worker_once(block, block_id=None):
        if block_id[0] == 12 and not os.path.exists(marker):
            Path(marker).touch()
            os._exit(1)
        return block

    x = da.from_array(X, (10, 3))
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=50,
        ) as cluster,
        Client(cluster),
    ):
        assert mmse.fit(frame(5)[list("abc")], frame(5).y).names == ("a", "b", "c")
        fit = mmse.fit(x.map_blocks(end_this_worker_once, meta=X[:0]), da.from_array(Y, 10), W)
    assert os.path.exists(marker)
    assert_allclose(fit.coef, TRUTH, rtol=1e-11)
