import os
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from dask.dataframe.io.parquet.arrow import ArrowDatasetEngine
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
        robust = mmse.fit("y ~ a + C(w)", frame(5), cov_type="HC1")
        fit = mmse.fit(x.map_blocks(end_this_worker_once, meta=X[:0]), da.from_array(Y, 10), W)
    assert os.path.exists(marker)
    assert_allclose(robust.stderr, mmse.fit("y ~ a + C(w)", FRAME, cov_type="HC1").stderr)
    assert_allclose(fit.coef, TRUTH, rtol=1e-11)


TABLE = pd.DataFrame({"x": RNG.normal(size=200), "g": np.repeat(list("dcab"), 50), "w": W})
TABLE = TABLE.assign(y=TABLE.x * W + Y, firm=RNG.choice(list("pqrstuvw"), 200))
TABLE.loc[[70, *range(100, 125)], "x"] = np.nan  # all of one partition
OPTIONS = [
    {"weights": "w", "weight_type": "frequency", "cov_type": "HC3"},
    {"weights": "w", "weight_type": "absolute"},
    {"cov_type": "HC1", "intercept": False},
    {"cov_type": "HAC", "lags": 40},
    {"cluster": "firm", "weights": "w"},
    {"constraints": ([1, 1, 1, 1], 1), "cov_type": "HC2"},
    {"bounds": (0, None)},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_options_give_the_answer_in_memory(options):
    def reports(table):
        columns = {k: table[v] for k, v in options.items() if k in ("weights", "cluster")}
        yield str(mmse.fit("y ~ I(2 * x) + g", table, missing="drop", **options))
        yield str(mmse.fit(table[["x", "g"]], table.y, missing="drop", **options | columns))

    assert list(reports(dd.from_pandas(TABLE, npartitions=8))) == list(reports(TABLE))


def test_a_transform_that_learns_is_refused_even_in_one_partition():
    with pytest.raises(ValueError, match="learns from all the rows"):
        mmse.fit("y ~ center(a)", frame(1))


LINE = pd.DataFrame({"a": RNG.permutation(200) * 1.0, "k": np.arange(200) % 7})
LINE["y"] = 2 * LINE.a
SHUFFLES = {
    "merge": lambda d: d.merge(dd.from_pandas(pd.DataFrame({"k": range(7)}), 3), on="k"),
    "shuffle": lambda d: d.shuffle("k"),
    "set_index": lambda d: d.set_index("k"),
    "sort_values": lambda d: d.sort_values("k"),
}


@pytest.mark.parametrize("shuffle", SHUFFLES.values(), ids=SHUFFLES)
def test_shuffled_rows_are_paired_rightly_or_refused(shuffle):
    e = shuffle(dd.from_pandas(LINE, 5))
    values = e[["a", "y"]].values
    for data in (e[["a"]], e.y), ("y ~ a", e), (values[:, :1], values[:, 1]):
        assert_allclose(mmse.fit(*data).coef, [2])
    for data in (e[["a"]].values, e.y.values), (e[["a"]], e.y.compute()):
        with pytest.raises(ValueError, match=r"cannot be paired"):
            mmse.fit(*data)


def test_indexes_must_agree():
    d = dd.from_pandas(LINE, 5)
    for y in LINE.y[::-1], dd.from_pandas(LINE.y[::-1], 5, sort=False), d.sort_values("a").y:
        with pytest.raises(ValueError, match=r"align them|cannot be paired"):
            mmse.fit(d[["a"]], y)
    apart = (d[[name]].assign(t=-d.a).set_index("t") for name in "ay")
    assert_allclose(mmse.fit(*apart).coef, [[2]])


def test_rows_that_a_reader_numbers_from_zero_in_each_partition():
    LINE.to_csv("line.csv", index=False)
    d = dd.read_csv("line.csv", blocksize=900)
    for y in LINE.y, d.y.compute():
        assert_allclose(mmse.fit(d[["a"]], y).coef, [2])
    with pytest.raises(ValueError, match="align them"):
        mmse.fit(d[["a"]], LINE.y[::-1])


def test_only_the_columns_in_use_are_read_and_only_once(monkeypatch):
    frame(4).to_parquet("wide")
    d, read, original = dd.read_parquet("wide"), [], ArrowDatasetEngine.read_partition.__func__

    def spy(cls, fs, pieces, columns, *rest, **options):
        read.append(sorted(columns))
        return original(cls, fs, pieces, columns, *rest, **options)

    monkeypatch.setattr(ArrowDatasetEngine, "read_partition", classmethod(spy))
    for data in (d[["a", "b"]], d.y), ("y ~ a + b", d):
        assert mmse.fit(*data).names == ("a", "b")
    assert read == [["a", "b", "y"]] * 8
    stored = pq.read_table("wide")  # which shows the index as a column
    assert mmse.fit(stored.drop_columns(["y", "w"]), Y).names == ("a", "b", "c")
