"""A file's groups and clusters are those of the same table in memory."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from truth import A, B, I

import mmse
from mmse.cli import main
from mmse.tables import _files, _passes, _piece


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(_piece, "choose_piece_size", lambda *_: 64)
    monkeypatch.setattr(_files, "ROWS_FOR_LEVELS", 1)
    monkeypatch.setattr(_passes, "ROWS_FOR_GROUPS", 0)
    monkeypatch.setattr(_passes, "ROWS_PER_GROUP", 0)


@pytest.mark.parametrize(
    ("spellings", "groups"),
    [(["1", "1.0", "2", "2b"], ["1", "1.0", "2", "2b"]), (["1", "1.0", "2", "3"], [1, 2, 3])],
)
def test_labels_are_numbers_only_if_all_of_them_are(spellings, groups):
    pd.DataFrame({"g": np.repeat(spellings, 10), "x": A, "y": B}).to_csv("t.csv", index=False)
    frame = pd.read_csv("t.csv")
    fits = mmse.tables.fit("t.csv", formula="y ~ x", by="g", cov_type="HC1")
    assert fits.groups.tolist() == groups
    assert_allclose(fits.stderr, mmse.fit("y ~ x", frame, by="g", cov_type="HC1").stderr)
    clustered = mmse.tables.fit("t.csv", formula="y ~ x", cluster="g")
    assert_allclose(clustered.stderr, mmse.fit("y ~ x", frame, cluster="g").stderr)


DAYS = pd.Timestamp("2024-01-31") + pd.to_timedelta(I % 3, "D")
KINDS = {
    "boolean": I % 2 == 0,
    "timestamp": DAYS,
    "date": DAYS.date,
    "hour": DAYS + pd.Timedelta(hours=7),
    "zoned": DAYS.tz_localize("Asia/Tokyo"),
    "period": DAYS.to_period("M"),
    "duration": DAYS - DAYS[0],
    "decimal": [Decimal(int(i % 2 + 1)) / 10 for i in I],
    "padded decimal": [Decimal(f"{i % 2}.50") for i in I],
}


@pytest.mark.parametrize("by", [["g"], ["g", "half"]])
@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_of_a_file_predicts_the_frame_that_the_file_came_from(kind, by):
    frame = pd.DataFrame({"g": KINDS[kind], "half": I // 20, "x": A, "y": B})
    frame.to_parquet("t.parquet")
    expected = mmse.fit("y ~ x", frame, by=by).predict(frame, by=by)
    fits = mmse.tables.fit("t.parquet", formula="y ~ x", by=by)
    assert_allclose(fits.predict(frame, by=by), expected)


def test_two_spellings_of_a_number_are_two_labels_among_text():
    Path("t.csv").write_text("g,x,y\n1,0,1\n1,1,2\n2b,0,5\n2b,1,3\n")
    fits = mmse.tables.fit("t.csv", "y", "x", by="g")
    with pytest.raises(ValueError, match=r"no group '1\.0'"):
        fits.predict({"x": [1]}, by=["1.0"])


@pytest.mark.parametrize("name", ["out.xlsx", "out.PARQUET", "out.csv.gz"])
def test_predictions_are_not_written_under_another_formats_name(name, capsys):
    Path("t.csv").write_text("x,y\n0,1\n1,3\n")
    mmse.tables.fit("t.csv", "y").save("fit.json")
    assert main(["predict", "fit.json", "t.csv", "-o", name]) == 1
    assert "would hold CSV" in capsys.readouterr().err
    assert not Path(name).exists()


@pytest.mark.parametrize("levels", [["p", "q"], ["2024-01-01", "2024-01-03"]])
@pytest.mark.parametrize("name", ["t.parquet", "parts"])
def test_a_parquet_column_may_begin_with_gaps(levels, name):
    frame = pd.DataFrame({"g": np.where(I < 20, None, np.take(levels, I % 2)), "x": A, "y": B})
    frame.to_parquet("t.parquet", row_group_size=10)
    Path("parts").mkdir()
    frame[:20].assign(g=None).to_parquet("parts/0.parquet")
    frame[20:].to_parquet("parts/1.parquet")
    fit = mmse.tables.fit(name, formula="y ~ x + g", missing="drop")
    assert fit.dropped == 20
    assert_allclose(fit.mse, mmse.fit("y ~ x + g", frame[20:]).mse)
