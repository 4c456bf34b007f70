"""Dates, durations and times of day in files."""

import datetime
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mmse
from mmse import tables

Y = [1.0, 4, 2, 8, 5]


def write(cells, name="t.csv"):
    pd.DataFrame({"t": cells, "y": Y[: len(cells)]}).to_csv(name, index=False)
    return name


def count_days(cells, **options):
    """Return the day that each cell is read as."""
    fit = mmse.fit({"t": np.array([0, 1], "M8[D]")}, pd.Series([0, 1], name="y"))
    out = io.StringIO()
    tables.write_predictions(fit, write(cells), out, **options)
    return [float(line) for line in out.getvalue().splitlines()[1:]]


@pytest.mark.parametrize("odd", ["today", "now", "2024", "2024-03", "20240301", "2024-02-30"])
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%Y-%m-%dT%H:%MZ"])
def test_a_cell_that_is_no_whole_date_is_refused(form, odd):
    cells = pd.date_range("2024-01-20", periods=4).strftime(form).tolist()
    with pytest.raises(ValueError, match=f"line 6, column 't': '{odd}' is not a date"):
        tables.fit(write([*cells, odd]), "y", "t")


def test_a_time_without_a_zone_does_not_take_that_of_its_neighbour():
    cells = ["1970-01-02T12:00+06:00", "1970-01-02T12:00", "1970-01-02 6:00 -0600", "1970-01-03"]
    assert count_days(cells) == [1.25, 1.5, 1.5, 2]
    assert count_days(["1970-01-02T12:00+06:00", "1970-01-02T12:00Z"]) == [1.25, 1.5]


def save_workbook(cells):
    book = openpyxl.Workbook()
    for row in ("t", "y"), *zip(cells, Y, strict=True):
        book.active.append(row)
    book.save("t.xlsx")
    return "t.xlsx"


@pytest.mark.parametrize("hours", [[1.5, 30, -3, 0, 100], [1.5, 23, 6, 0, 12.25]])
def test_durations_and_times_of_day_count_days(hours):
    cells = [datetime.timedelta(hours=each) for each in hours]
    frame = pd.DataFrame({"t": cells, "y": Y})
    paths = [write(cells)]
    if max(hours) < 24:
        cells = [(datetime.datetime.min + each).time() for each in cells]
    pd.DataFrame({"t": cells, "y": Y}).to_parquet("t.parquet")
    truth = mmse.fit(np.divide(hours, 24), Y)
    for path in *paths, "t.parquet", save_workbook(cells):
        for fit in tables.fit(path, "y", "t"), tables.fit(path, formula="y ~ t"):
            assert_allclose([*fit.coef, fit.intercept], [*truth.coef, truth.intercept])
            assert_allclose(fit.predict(frame), truth.predict(np.divide(hours, 24)))
        assert_allclose(tables.fit(path, formula="t ~ y").coef, mmse.fit("t ~ y", frame).coef)
        with pytest.raises(ValueError, match="is not a number"):
            tables.fit(path, "t", "y")


def test_a_number_format_with_an_m_is_no_date():
    book = openpyxl.load_workbook(save_workbook([1000 * y for y in Y]))
    for cell in book.active["A"]:
        cell.number_format = "#,##0_m"
    book.save("t.xlsx")
    assert_allclose(tables.fit("t.xlsx", "y", "t").coef, [0.001])


@pytest.mark.parametrize(
    ("form", "given"), [("%d/%m/%Y", None), ("%m/%d/%Y", None), ("%Y%m%d", "%Y%m%d")]
)
def test_a_saved_fit_knows_its_date_format(form, given):
    days = pd.date_range("2024-01-10", periods=5)
    tables.fit(write(days.strftime(form)), "y", "t", date_format=given).save("fit.json")
    fit = mmse.load("fit.json")
    new = pd.to_datetime(["2024-02-03", "2024-04-05"])  # which are ambiguous as 03/02 and 05/04
    for spelling in form, "%Y-%m-%d", "%d %b %Y":
        Path("new.csv").write_text("\n".join(["t", *new.strftime(spelling)]))
        tables.write_predictions(fit, "new.csv", out := io.StringIO())
        found = [float(line) for line in out.getvalue().splitlines()[1:]]
        assert_allclose(found, fit.predict({"t": new}))
