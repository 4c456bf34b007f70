"""Every line of a file is used, counted or refused, in every format and through the command."""

import csv
import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stdout
from decimal import Decimal
from pathlib import Path
from unittest import mock

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from truth import A, B, I

import mmse
from mmse import tables
from mmse.cli import main
from mmse.tables import _piece

FRAME = pd.DataFrame({"a": A / 4, "b": B, "y": I % 7 + A / 8})
TRUTH = mmse.fit(FRAME[["a", "b"]], FRAME["y"])
FRAGMENTS = ["\n", "\r\n", '"', ",", ";", "\t", "|", " ", "#", "# ", "a", "é", "5", "y", "Total"]
TEXT = st.lists(st.sampled_from(FRAGMENTS), max_size=6).map("".join)


def command(line):
    with redirect_stdout(io.StringIO()) as out:
        assert main(line.split()) == 0
    return json.loads(out.getvalue()) if "--json" in line else out.getvalue()


def write(text, name="t.csv"):
    Path(name).write_bytes(text.encode())
    return name


def predictions(text, **options):
    out = io.StringIO()
    tables.write_predictions(mmse.fit({"x": [0, 1]}, [0, 2]), write(text), out, **options)
    return list(csv.reader(io.StringIO(out.getvalue())))[1:]


@given(
    notes=st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=8),
    order=st.permutations(["a", "b", "y", "note", "tag"]),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    size=st.sampled_from([7, 100, 10**6]),
)
def test_whatever_the_csv_module_writes_is_read(notes, order, delimiter, quoting, size):
    rows = FRAME.to_dict("records")
    for i, row in enumerate(rows):
        row["note"], row["tag"] = notes[i % len(notes)]
    with open("t.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, order, delimiter=delimiter, quoting=quoting)
        writer.writeheader()
        writer.writerows(rows)
    with mock.patch.object(_piece, "SIZE", size):
        found = command("fit t.csv --target y --features a b --json")
    assert found["count"] == 40
    assert_allclose(found["coef"], TRUTH.coef, rtol=1e-12)


def test_every_line_is_accounted_for():
    write("Survey\n# by post\n\nx,y,w\n1,3,1\n,,\n2,5,1\n# later\n3,,1\n4,0,0\n5,11,2\n\n")
    line = "fit t.csv --target y --weights w --drop-missing"
    found = command(line + " --json")
    assert found["skipped"] == {"title": 1, "comment": 2, "empty": 3, "zero weight": 1}
    assert (found["count"], found["dropped"]) == (3, 1)
    assert "Lines skipped: 1 title, 2 comment, 3 empty, 1 zero weight." in command(line)


def test_a_quoted_line_that_looks_like_a_row_is_counted():
    found = tables.scan(write('x,y,note\n1,3,"see\n7,7,ok"\n2,5,ok\n'), "y")
    assert (found.folds[0].count, found.skipped) == (2, {"inside quotes": 1})


def test_numbers_are_rounded_correctly():
    x = np.random.default_rng(0).lognormal(0, 30, 500)
    found = predictions("x\n" + "\n".join(map(repr, x.tolist())))
    assert [float(cell) for (cell,) in found] == (2 * x).tolist()


@pytest.mark.parametrize("ending", ["\n", "NA,1", ",\n# end"])
def test_long_integers_stay_exact(ending):
    write("x,y\n" + "".join(f"{17 * 10**17 + 100 * k},{k}\n" for k in range(3)) + ending)
    assert command("fit t.csv --target y --drop-missing --json")["coef"] == pytest.approx([0.01])


def test_ids_and_excluded_columns_are_listed():
    FRAME.assign(id=I, year=1990 + I, index=I**2, c=I % 3).to_csv("t.csv", index=False)
    found = command("fit t.csv --target y --exclude C 1 --json")
    assert found["names"] == ["b", "year", "index"]
    assert found["left_out"] == {"a": "excluded", "id": "row numbers", "c": "excluded"}
    assert command("fit t.csv --target y --features id --json")["names"] == ["id"]
    FRAME.assign(**{f"t{k}": "u" for k in range(30)}).to_csv("t.csv", index=False)
    assert "and 18 more (18 text)" in command("fit t.csv --target y").replace("\n", " ")


def test_codes_for_missing_values(capsys):
    write("x,y\n1,3\n-999.0,4\n2,5\n3,refused\n4,9\n")
    found = command("fit t.csv --target y --missing -999 refused --drop-missing --json")
    assert (found["coef"], found["dropped"]) == (pytest.approx([2]), 2)
    assert main(["fit", "t.csv", "--target", "y", "--missing", "-999"]) == 1
    assert "line 3, column 'x': the value is missing; fill it in, or use --drop-missing" in (
        capsys.readouterr().err
    )


def test_predictions_line_up_with_their_rows():
    assert predictions("x\n1\n\n3", drop_missing=True) == [["2.0"], [""], ["6.0"]]
    with pytest.warns(UserWarning, match="# comments"):
        assert predictions("x,t\n1,u\n,\n\n# no\n3,v\n,") == [["2.0"], [""], [], ["6.0"], [""]]
    assert predictions("x,t\n,u\n", drop_missing=True, keep="t") == [["u", ""]]


def test_copied_text_is_as_typed_but_never_a_formula():
    kept = ["007", "NA", "-5", "a,\nb", "=1+1", "@x", "-a", " +b"]
    text = "x,t\n" + "".join(f'1.0,"{cell}"\n' for cell in kept)
    copies = [*kept[:4], *("'" + cell for cell in kept[4:])]
    assert predictions(text, keep=["T", "x"]) == [[cell, "1.0", "2.0"] for cell in copies]


def test_intervals_in_utf8_on_any_console():
    TRUTH.save("fit.json")
    FRAME.assign(town="Łódź").to_csv("t.csv", index=False)
    line = ["-m", "mmse", "predict", "fit.json", "t.csv", "--keep", "town", "--interval", "0.9"]
    out = subprocess.check_output(
        [sys.executable, *line], env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    found = pd.read_csv(io.BytesIO(out))
    assert set(found["town"]) == {"Łódź"}
    assert_allclose(found[["lower y", "upper y"]], TRUTH.predict_interval(FRAME, 0.9))


@pytest.mark.parametrize("by", [None, "g"])
def test_an_interval_takes_the_rows_own_weight_if_it_has_one(by):
    frame = FRAME.assign(w=1000.0 * (1 + I % 4), g=I % 2)
    fit = mmse.fit("y ~ a", frame, "w", by=by)
    fit.save("fit.json")
    for new in frame[:4].assign(w=[500, np.nan, 0, 9000]), frame[:4].drop(columns="w"):
        new.to_csv("t.csv", index=False)
        found = pd.read_csv(io.StringIO(command("predict fit.json t.csv --interval 0.9")))
        own = {"by": by} if by else {}
        assert_allclose(found[["lower y", "upper y"]], fit.predict_interval(new, 0.9, **own))


@pytest.mark.filterwarnings("ignore:MAPE")
def test_a_fit_of_the_mean_needs_no_column():
    FRAME.to_csv("t.csv", index=False)
    FRAME.to_parquet("t.parquet")
    for path in "t.csv", "t.parquet":
        found = command(f"fit {path} --formula y~1 --save fit.json --test {path} --json")
        assert found["test"]["mse"] == pytest.approx(FRAME.y.var(ddof=0))
        predicted = command(f"predict fit.json {path}").splitlines()[1:]
        assert_allclose(np.array(predicted, float), [FRAME.y.mean()] * len(FRAME))


def test_the_reader_can_start_before_the_solver_is_imported():
    code = "import sys, mmse.tables._files; print({'mmse._model', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_folder_of_parquet_files():
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    for k in range(11):
        FRAME[4 * k : 4 * k + 4].rename_axis("k").set_axis(I[:4][: 40 - 4 * k] ** 2).to_parquet(
            f"parts/part.{k}.parquet"
        )
    found = command("fit parts --target y --save fit.json --json")
    assert_allclose(found["coef"], TRUTH.coef)
    assert_allclose(
        np.array(command("predict fit.json parts").split()[2:], float), TRUTH.predict(FRAME)
    )
    FRAME.to_parquet("by_b", partition_cols=["b"])
    assert_allclose(command("fit by_b --target y --json")["coef"], TRUTH.coef)
    FRAME.set_index(pd.Index(I**2, name="k")).to_parquet("t.parquet")
    assert command("fit t.parquet --target y --json")["left_out"] == {"k": "index"}


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/1", "metadata/v1.metadata.json"])
def test_a_table_that_keeps_deleted_rows_is_refused(log):
    Path("lake/table", log).parent.mkdir(parents=True)
    Path("lake/table", log).touch()
    FRAME.to_parquet("lake/table", partition_cols=["b"])
    for folder in "lake", "lake/table", "lake/table/b=0":
        with pytest.raises(ValueError, match="still hold deleted rows"):
            tables.fit(folder, "y")


def test_parquet_types():
    money = [Decimal(f"{k}.234") for k in (1, 2, 4, 5)]
    frame = pd.DataFrame({"x": money, "y": np.float32([2, 4, 8, 0]), "lists": [[1]] * 4})
    frame.assign(ok=[True, True, True, None]).to_parquet("t.parquet")
    found = tables.scan("t.parquet", "y", drop_missing=True)
    assert (found.dropped, found.left_out) == (1, {"lists": "text"})
    assert_allclose(found.folds[0].mean_x, [7 / 3 + 0.234, 1])


def test_a_workbook():
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in ["Survey"], [], ["note", *FRAME], *(["u\nv", *r] for r in FRAME.values.tolist()):
        sheet.append(row)
    book.save("t.xlsx")
    found = command("fit t.xlsx --target y --json")
    assert_allclose(found["coef"], TRUTH.coef)
    assert found["skipped"] == {"title": 1, "empty": 1}
    sheet["C5"] = "1.800"
    book.save("t.xlsx")
    with pytest.raises(ValueError, match=r"row 5, column 'b': '1\.800' is ambiguous"):
        tables.scan("t.xlsx", "y", sheet="data")
    sheet["C5"], sheet["B9"] = 1.234, "#DIV/0!"
    book.save("t.xlsx")
    with pytest.raises(ValueError, match="row 9, column 'a': '#DIV/0!' is not a number"):
        tables.scan("t.xlsx", "y", sheet=2, drop_missing=True)
    with pytest.raises(ValueError, match="the sheets are 'Sheet', 'Data'"):
        tables.scan("t.xlsx", "y", sheet="Notes")
    with pytest.raises(ValueError, match="none is given"):
        tables.scan(write("x,y\n1,2\n"), "y", sheet=1)
