"""Files as people save them give the moments of the clean table, or name what is wrong."""

import bz2
import gzip
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from truth import A, B, I, conditioned, outside

import mmse
from mmse import tables
from mmse.tables import _cells, _dialect, _piece

FRAME = pd.DataFrame({"a": A / 4, "b c": 1000.5 * B - 3000, "y": I % 7 + A / 8})
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CLEAN.splitlines()
TRUTH = mmse.fit(FRAME[["a", "b c"]], FRAME["y"])


@pytest.fixture(params=[10**6, 300], ids=["one piece", "many pieces"])
def _pieces(request, monkeypatch):
    monkeypatch.setattr(_piece, "SIZE", request.param)


def lines(*parts):
    return (
        "\n".join(line for part in parts for line in ([part] if isinstance(part, str) else part))
        + "\n"
    )


def scan(text, target="y", **options):
    Path("t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return tables.scan("t.csv", target, **options)


def assert_clean(m):
    fit = mmse.solve(m.centered())
    assert_allclose(
        [m.count, *fit.coef, fit.intercept, fit.mse],
        [40, *TRUTH.coef, TRUTH.intercept, TRUTH.mse],
        rtol=1e-11,
    )


VARIANTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "spaces": FRAME.to_csv(index=False, sep=" ").replace(" 1", "   1"),
    "padded": CLEAN.replace(",", " , "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR alone": CLEAN.replace("\n", "\r"),
    "a stray quote": FRAME.assign(size=["5in"] * 39 + ["x"])
    .to_csv(index=False)
    .replace("5in", '5"'),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "letter case": lines("A, B  C , Y ", ROWS),
    "comments": lines("# made, by, hand", HEADER, ROWS[:30], "# 1,2,3", "#note", ROWS[30:]),
    "commented header": lines("# " + HEADER, ROWS),
    "title": lines("y,,", "Year,2020,", ",,", HEADER, ROWS),
    "empty rows": lines("", HEADER, "", ROWS[:25], ",,", "  ", ROWS[25:], ",,", ""),
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "index": FRAME.to_csv(),
    "R's row names": lines(HEADER, (f'"{i + 1}",{row}' for i, row in enumerate(ROWS))),
    "text of several lines": FRAME.assign(note='one,\n"two"').to_csv(index=False),
    "labels with a hash": FRAME.set_axis([f"#{i}x" for i in I]).to_csv(index_label="id"),
    "money": FRAME.assign(
        **{"b c": [f"(${-v:,})" if v < 0 else f"${v:,}" for v in FRAME["b c"]]}
    ).to_csv(index=False),
    "a last column with no heading": lines(
        HEADER + ",", (f"{row},{i}" for i, row in enumerate(ROWS))
    ),
    "a note beside the table": lines(
        HEADER + ",", ROWS[0] + ",check", (row + "," for row in ROWS[1:])
    ),
    "a heading of two lines": lines('a,"b\nc",y', ROWS),
    "settings above": lines("Rate,1000,1", "Gain,2,2", "", HEADER, ROWS),
    "dates with spaces": FRAME.assign(t="11 Jan 2024 10:00").to_csv(index=False),
    "ordinary labels": FRAME.assign(
        kind=["average", "Total Wine", "good", "All saints"] * 10
    ).to_csv(index=False),
    "a comment where there are no spaces": lines("a,b,y", ROWS[:9], "#note", ROWS[9:], "#"),
    "labels that start as comments do": lines("t," + HEADER, (f"# u,{row}" for row in ROWS)),
    "a comment among labels": lines("t," + HEADER, "# a, b, c, d", (f"u,{row}" for row in ROWS)),
    "a quote in a comment": lines(HEADER, ROWS[:9], '# said,"so', ROWS[9:]),
    "padded quotes": lines("t," + HEADER + ",u", (f'u, {row}, "v, w"' for row in ROWS)),
    "a hash inside quotes": FRAME.assign(note="see below\n#hashtag").to_csv(index=False),
    "an address": FRAME.assign(at="Springfield, IL, 62704\nUSA").to_csv(index=False),
    "inches among cells of several lines": FRAME.assign(size=["5in"] + ["u\nv"] * 39)
    .to_csv(index=False)
    .replace("5in", '5"'),
    "a heading that is a hash": FRAME.to_csv(sep="\t", index_label="#"),
    "an id": FRAME.assign(ID=I + 1, rownames=2 * I, obs=I).to_csv(index=False),
    "a firm named Total": FRAME.assign(firm=[*"ABCDEFGH", "Total", "Somme"] * 4).to_csv(),
    "a last firm named Total": FRAME.assign(firm=["Shell"] * 39 + ["Total"]).to_csv(),
    "months": FRAME.assign(month=[f"{i % 12 + 1:02}.2024" for i in I]).to_csv(sep=";", decimal=","),
    "a title that names the target": lines("Y, by, month", HEADER, ROWS),
    "hexadecimal text": FRAME.assign(code="0x1f", size="10x20").to_csv(index=False),
    "no last newline": CLEAN.strip(),
}


@pytest.mark.usefixtures("_pieces")
@pytest.mark.parametrize("variant", VARIANTS)
def test_variants(variant):
    assert_clean(scan(VARIANTS[variant]).folds[0])


@pytest.mark.parametrize(
    "text",
    [
        lines(ROWS),
        lines("A title", ROWS),
        CLEAN,
        lines("Table 3", CLEAN),
        lines("Measured, March 2024", "", ROWS),
        lines("Data for the north site", ROWS).replace(",", " "),
        lines(ROWS).replace(",", " ").replace(".", ","),
        lines(ROWS[0] + ",checked", (row + "," for row in ROWS[1:])),
    ],
)
def test_columns_by_number(text):
    assert_clean(scan(text, 3).folds[0])


@pytest.mark.usefixtures("_pieces")
def test_other_formats_and_several_files():
    for suffix, module in (".gz", gzip), (".bz2", bz2), (".xz", lzma):
        Path(f"t.csv{suffix}").write_bytes(module.compress(CLEAN.encode()))
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    FRAME.to_parquet("t.parquet")
    FRAME.set_index("y").to_parquet("indexed.parquet")
    assert_clean(tables.moments("indexed.parquet", "y"))
    np.save("t.npy", FRAME.to_numpy())
    np.save("named.npy", FRAME.to_records(index=False))
    for name in "t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.zip", "t.parquet", "t.npy", "named.npy":
        assert_clean(tables.moments(name, 3))
    FRAME[:9].to_parquet("first.parquet")
    FRAME[9:].iloc[:, ::-1].rename(columns=str.upper).to_csv("second.csv", sep=";", index=False)
    assert_clean(tables.moments(["first.parquet", "second.csv"], "y"))
    Path("cut.gz").write_bytes(Path("t.csv.gz").read_bytes()[:-20])
    with pytest.raises(ValueError, match="cut short"):
        tables.moments("cut.gz", "y")


@pytest.mark.usefixtures("_pieces")
def test_a_file_is_as_accurate_as_memory():
    data = conditioned(np.random.default_rng(0), 40, 3, 1e7) + 100
    np.savetxt("t.txt", np.c_[data, A], header="u v w y")
    assert_allclose(
        mmse.solve(tables.moments("t.txt", "y").centered()).coef, mmse.fit(data, A).coef, rtol=1e-12
    )


def spoilt(row):
    return lines(HEADER, "", ROWS[:35], row, ROWS[35:])


@pytest.mark.usefixtures("_pieces")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (spoilt("1,2O,3"), "t.csv: line 38, column 'b c': '2O' is not a number"),
        (spoilt("#DIV/0!,2,3"), "line 38, column 'a': '#DIV/0!'"),
        (spoilt("####,2,3"), "line 38, column 'a': '####'"),
        (lines("n,a,y", "u,1,3", '",2,5', '",4,9', "v,5,11"), "stray quote on line 3"),
        (lines("a,y", ["1,2"] * 400, '"1,125",3'), "line 402, column 'a': '1,125' is ambiguous"),
        (lines("a,y", ["1,2"] * 400, "0x10,3"), "line 402, column 'a': '0x10' is not a number"),
        (lines("a,y", "1,2", "0X1f,3", "2,4"), "line 3, column 'a': '0X1f' is not a number"),
        (spoilt("1,inf,3"), "line 38, column 'b c': 'inf'"),
        (spoilt("1,,3"), "line 38, column 'b c': the value is missing"),
        (spoilt("NA,NA,NA"), "line 38, column 'a': the value is missing"),
        (spoilt("1,2"), "line 38, column 'y': the value is missing"),
        (spoilt("1,2,3,4"), "line 38 has more fields"),
        (spoilt("1,2,3,4,5,6"), "line 38 has more fields"),
        (spoilt('1,"2,3'), "quote on line 38"),
        (lines("r,a,y", "u,1,3", "Total,,", "v,2,5"), "line 3"),
        (lines(HEADER, "x,2,3", ROWS), "line 2, column 'a': 'x'"),
        (lines(HEADER, ROWS, ",".join(map(str, FRAME.sum()))), "line 42 looks like a totals row"),
        (lines("a,n,y", '1,"u\nv",2', "2,w,3", "oops,w,4"), "line 5, column 'a'"),
        (lines("a;y", "1.234;5", "2.345;7"), "line 2, column 'a': '1.234' is ambiguous"),
        (lines("a y", "1 2", "3", "4 5"), "line 3 has fewer fields"),
        (lines("a,a,y", ROWS), "both named 'a'"),
        (lines("a,b,yy", ROWS), "no column 'y'; the columns are"),
        (lines(ROWS), "no header, so its columns are 1 to 3"),
        (HEADER, "no rows"),
        ("", "no rows"),
        (CLEAN.encode("utf-16"), "encoding="),
        ("x,y\n1,3\n#N/A,#N/A\n3,7\n#DIV/0!,#DIV/0!\n4,9", "line 3, .* use drop_missing=True"),
        ("id,x,y\n#101,1,3\n#102,,\n#103,3,7\n#104,4,9", "line 3, column 'x': the value is miss"),
        ('x,y,n\n1,3,ok\n2,5,"big\n3,9,ok\n4,1,12" pipe\n5,11,ok', "stray quote on line 3"),
        ('x,y,n\n1,3,ok\n2,5,"big\n3,9,ok\n4,1,12"\n5,11,ok', "stray quote on line 3"),
        ("x\ty\n1\t900 €\n2\t1.800 €\n3\t2.700 €", "line 3, .* '1.800 €' is ambiguous"),
        ("M;x;y\n01.2024;1;900\n02.2024;2;1.800\n03.2024;3;2.700", "'1.800' is ambiguous"),
        ("v;y\n1.2;900\n1.3;1.800\n2.1;2.700", "'1.800' is ambiguous"),
        ("x\ty\n1\t912\n2\t1.812\n3\t2.745", "'1.812' is ambiguous"),
        ("Tag;y\n15.03;1.012\n16.03;1.811\n17.03;2.713", "'1.012' is ambiguous"),
        ("x,y\n1,3\n2,.\n3,.a", "line 3, column 'y': the value is missing"),
    ],
    ids=lambda value: value[-25:] if isinstance(value, str) else "",
)
def test_refusals(text, message):
    with pytest.raises(ValueError, match=message):
        scan(text)


def test_rows_at_the_top_are_not_lost_or_invented():
    with pytest.raises(ValueError, match="line 1, column '2': the value is missing"):
        scan(lines("1,", "2,5", "3,7"), 2)
    assert scan(lines("0,1", "0.5,2.1", "1,2.9"), 2).folds[0].count == 3
    pandas = mmse.solve(scan("0,1\n1.5,4.0\n2.5,6.0\n3.5,8.0\n5.0,11.0", 1).folds[0].centered())
    assert (pandas.moments.count, pandas.coef) == (4, 2)
    with pytest.raises(ValueError, match="line 1 is ambiguous"):
        scan(lines("0,1", "3,7", "5,11"), 1)
    assert scan(lines("name,2019,2020", "a,1,2", "b,2,4"), 3).folds[0].count == 2
    assert scan(lines("x,y", (f"{2**k},{2 ** (k + 1)}" for k in range(12)))).folds[0].count == 12


def test_a_single_column_keeps_its_rows():
    Path("t.csv").write_text('x\n1,5\n""\n2,5\n')
    with open("out.csv", "w") as out:
        tables.write_predictions(mmse.fit({"x": [0, 1]}, [0, 2]), "t.csv", out, drop_missing=True)
    assert Path("out.csv").read_text().split()[2:] == ["3.0", '""', "5.0"]


def test_limits(monkeypatch):
    monkeypatch.setattr(_dialect, "MAX_WIDTH", 1000)
    with pytest.raises(ValueError, match="line 2 is longer than the limit"):
        scan("a,y\n" + "1" * 11_000_000)
    with pytest.raises(ValueError, match="limit is 1,000"):
        scan(lines([",".join("1" * 1001)]), 1)


def test_options():
    lists = FRAME.assign(u="1,5", v="2,7", w="3,4").to_csv()
    assert_clean(scan(lists, features=["a", "b c"]).folds[0])
    assert_clean(scan(CLEAN.encode("utf-16"), encoding="utf-16").folds[0])
    found = scan(spoilt("1,NA,3"), drop_missing=True, folds=3)
    assert (found.dropped, sorted(m.count for m in found.folds)) == (1, [13, 13, 14])
    assert_clean(sum(found.folds))
    assert scan(lines("a;y", "1.234;5", "2.346;7"), decimal=",").folds[0].mean_x == 1790
    assert scan(lines("n,a,y", "u,1,2", "Total,2,3"), keep_totals=True).folds[0].count == 2
    Path("t.csv").write_text(FRAME.assign(day="Monday").to_csv())
    with pytest.warns(UserWarning, match="left out: 'column 1', 'day'"):
        tables.moments("t.csv", "y")


@pytest.mark.parametrize(
    ("cell", "mark", "value"),
    [
        ("1,234.5", None, 1234.5),
        ("1.234,5", None, 1234.5),
        ("1 234,5", ",", 1234.5),
        ("−3e2", ".", -300),
        ("12.3%", ".", 0.123),
        (" $ (1.50)", ".", -1.5),
        ("1,115e-03", None, 0.001115),
        ("TRUE", ".", 1),
        ("1,234", None, None),
        ("1,5", ".", None),
        ("01.02.2024", None, None),
        ("2024-01", None, None),
        ("..", ".", None),
    ],
)
def test_cells(cell, mark, value):
    assert _cells.parse_number(cell, mark) == value


def test_real_files():
    for name, target, read in [
        ("winequality-red.csv", 12, {"delimiter": ";", "skiprows": 1}),
        ("sunspots.csv", 2, {"delimiter": ",", "skiprows": 1}),
        ("co2_mm_mlo.txt", 8, {}),
    ]:
        data = np.loadtxt(path := outside(f"real/{name}"), **read)
        assert_allclose(
            mmse.solve(tables.moments(path, target).centered()).coef,
            mmse.fit(data[:, :-1], data[:, -1]).coef,
            rtol=1e-10,
        )
    with pytest.raises(ValueError, match="line 9 has fewer fields"):
        tables.moments(outside("real/GLB.Ts+dSST.txt"), "Jan", "Feb")
