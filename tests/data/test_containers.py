"""The same values give the same fit, whichever library or kind of file holds them."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import mmse

ROWS = 60
START = datetime.date(2024, 1, 1)


def make_table():
    """Return one table of every kind of column, as lists. Each column lacks a value of its own."""
    rng = np.random.default_rng(0)
    table = {
        "x": rng.normal(size=ROWS).round(6).tolist(),
        "n": rng.integers(-3, 9, ROWS).tolist(),
        "flag": (rng.random(ROWS) < 0.5).tolist(),
        "kind": rng.choice(["ash", "elm", "oak"], ROWS).tolist(),
        "day": [START + datetime.timedelta(int(days)) for days in rng.integers(0, 3, ROWS)],
        "site": rng.integers(7, 10, ROWS).tolist(),
        "w": rng.integers(1, 4, ROWS).tolist(),
        "y": rng.normal(size=ROWS).round(6).tolist(),
    }
    for row, column in enumerate(table.values()):
        column[7 * row + 2] = None
    return table


TABLE = make_table()


def split_in_chunks(table):
    return pa.concat_tables([table[:13], table[13:13], table[13:]])


def encode_dictionaries(has_null_level=False):
    """Make an Arrow table whose chunks have dictionaries of their own."""

    def encode(cells, levels):
        levels = [*levels, None] if has_null_level else levels
        places = [levels.index(cell) if cell in levels else None for cell in cells]
        return pa.DictionaryArray.from_arrays(pa.array(places, pa.int8()), pa.array(levels))

    first, rest = TABLE["kind"][:13], TABLE["kind"][13:]
    chunks = [encode(first, ["ash", "elm", "oak"]), encode(rest, ["oak", "fir", "ash", "elm"])]
    return pa.table(TABLE | {"kind": pa.chunked_array(chunks)})


def with_views(table):
    return table.set_column(3, "kind", pa.array(TABLE["kind"], pa.string_view()))


def as_nullable():
    frame = pd.DataFrame({name: pd.array(cells) for name, cells in TABLE.items() if name != "day"})
    return frame.assign(day=pd.to_datetime(TABLE["day"]))


def as_masked():
    def mask(cells):
        filled = [cells[0] if cell is None else cell for cell in cells]
        dtype = "M8[D]" if isinstance(cells[0], datetime.date) else None
        return np.ma.array(np.array(filled, dtype), mask=[cell is None for cell in cells])

    return {name: mask(cells) for name, cells in TABLE.items()}


def write_parquet():
    pq.write_table(pa.table(TABLE), "t.parquet", row_group_size=13)
    return "t.parquet"


def write_csv():
    as_nullable().to_csv("t.csv", index=False)
    return "t.csv"


def write_workbook():
    import openpyxl

    book = openpyxl.Workbook()
    for row in [list(TABLE), *zip(*TABLE.values(), strict=True)]:
        book.active.append(row)
    book.save("t.xlsx")
    return "t.xlsx"


CONTAINERS = {
    "dict of lists": lambda: TABLE,
    "dict of masked arrays": as_masked,
    "dict of pandas' arrays": lambda: {name: each.array for name, each in as_nullable().items()},
    "dict of Arrow arrays": lambda: {name: pa.array(cells) for name, cells in TABLE.items()},
    "pandas": lambda: pd.DataFrame(TABLE),
    "pandas, nullable": as_nullable,
    "pandas, categorical": lambda: as_nullable().astype({"kind": "category"}),
    "pandas on Arrow": lambda: encode_dictionaries().to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": lambda: pl.DataFrame(TABLE),
    "Polars, chunked": lambda: pl.from_arrow(split_in_chunks(pa.table(TABLE)), rechunk=False),
    "Polars, categorical": lambda: pl.DataFrame(TABLE).cast({"kind": pl.Categorical}),
    "Polars, 128 bits": lambda: pl.DataFrame(TABLE).cast({pl.Int64: pl.Int128}),
    "Arrow, chunked": lambda: split_in_chunks(pa.table(TABLE)),
    "Arrow, dictionary": lambda: encode_dictionaries(),
    "Arrow, null in the dictionary": lambda: encode_dictionaries(True),
    "Arrow, string_view": lambda: with_views(pa.table(TABLE)),
    "Parquet": write_parquet,
    "CSV": write_csv,
    "workbook": write_workbook,
}


@pytest.fixture(params=CONTAINERS)
def fit(request):
    """Return a function that fits a formula to the table in one container, dropping its gaps."""
    data = CONTAINERS[request.param]()
    if isinstance(data, str):
        return lambda text, **how: mmse.tables.fit(data, formula=text, drop_missing=True, **how)
    return lambda text, **how: mmse.fit(text, data, missing="drop", **how)


def keep_complete(*names):
    """Return these columns as arrays, without the rows in which any of them lacks a value."""
    rows = [row for row in zip(*(TABLE[name] for name in names), strict=True) if None not in row]
    return [np.array(column) for column in zip(*rows, strict=True)]


def test_every_kind_of_column_as_a_feature(fit):
    x, n, flag, kind, day, w, y = keep_complete("x", "n", "flag", "kind", "day", "w", "y")
    days = [(each - START).days for each in day]
    design = np.column_stack([x, n, flag, kind == "elm", kind == "oak", days, np.ones(len(x))])
    truth = np.linalg.lstsq(design * np.sqrt(w)[:, None], y * np.sqrt(w))[0]
    found = fit("y ~ x + n + flag + kind + day", weights="w")
    assert found.names == ("x", "n", "flag", "kind[elm]", "kind[oak]", "day")
    assert found.dropped == 7
    assert_allclose(found.coef, truth[:-1], rtol=1e-9)


@pytest.mark.parametrize("name", ["flag", "kind", "day", "site"])
def test_every_kind_of_column_as_labels(fit, name):
    labels, x, y = keep_complete(name, "x", "y")
    masks = [labels == label for label in sorted(set(labels))]
    groups = fit("y ~ x", by=name)
    assert groups.dropped == 3
    assert_allclose(groups.coef[:, 0], [np.polyfit(x[rows], y[rows], 1)[0] for rows in masks])

    centred = x - x.mean()
    scores = centred * (y - np.polyval(np.polyfit(x, y, 1), x))
    factor = len(masks) / (len(masks) - 1) * (len(x) - 1) / (len(x) - 2)
    variance = factor * sum(scores[rows].sum() ** 2 for rows in masks) / (centred @ centred) ** 2
    assert_allclose(fit("y ~ x", cluster=name).stderr, np.sqrt(variance))


def test_a_missing_label_in_an_arrow_dictionary_joins_no_group():
    labels = pa.chunked_array([pa.array(["a", "a", "b", "b", None]).dictionary_encode()])
    x, y = [0, 1, 0, 1, 2], [0, 1, 0, 2, -99]
    assert_allclose(mmse.fit(x, y, by=labels, missing="drop").coef[:, 0], [1, 2])
    for option in "by", "cluster":
        with pytest.raises(ValueError, match=f"{option} has a missing value at row 4"):
            mmse.fit(x, y, **{option: labels})


CODES = pd.Categorical([1, 2, 3, 1, 2, 3], categories=[3, 1, 2])
BY_CODE = pd.DataFrame({"c": CODES, "y": [0, 9, 1, 0, 9, 1]})


@pytest.mark.parametrize(
    "data",
    [
        BY_CODE,
        {"c": CODES, "y": BY_CODE.y.tolist()},
        {"c": pd.CategoricalIndex(CODES), "y": BY_CODE.y.tolist()},
        pa.table(BY_CODE),
        pa.table(BY_CODE).to_pandas(types_mapper=pd.ArrowDtype),
    ],
    ids=["pandas", "dict", "dict with an index", "Arrow", "pandas on Arrow"],
)
def test_a_category_of_numbers_keeps_its_levels_and_their_order(data):
    fit = mmse.fit("y ~ c", data)
    assert fit.names == ("c[1]", "c[2]")
    assert_allclose(fit.coef, [-1, 8])


def test_a_category_of_numbers_alone_as_x():
    assert_allclose(mmse.fit(CODES, BY_CODE.y).coef, [-1, 8])


def test_parquet_keeps_a_category_of_numbers_though_not_its_order():
    BY_CODE.to_parquet("c.parquet")
    from_file = mmse.tables.fit("c.parquet", formula="y ~ c")
    for fit in from_file, mmse.fit("y ~ c", pq.read_table("c.parquet")):
        assert fit.names == ("c[2]", "c[3]")
        assert_allclose(fit.coef, [9, 1])
        assert_allclose(fit.predict(BY_CODE), BY_CODE.y, atol=1e-12)


HOURS = pd.date_range("2024-03-30", periods=4, freq="12h", tz="Europe/Paris")


@pytest.mark.parametrize(
    "column",
    [
        HOURS,
        HOURS.array,
        HOURS.tolist(),
        HOURS.tz_convert(None).to_numpy(),
        pl.Series(HOURS.to_pydatetime().tolist()),
        pa.array(HOURS),
        HOURS - HOURS[0],
        pd.period_range("2024-03-30", periods=4, freq="12h"),
        [Decimal(step) / 2 for step in range(4)],
    ],
    ids=lambda column: type(column).__name__,
)
def test_times_count_in_days_whatever_their_zone(column):
    assert_allclose(mmse.fit("y ~ t", {"t": column, "y": [1, 2, 3, 4]}).coef, [2])


def test_dates_periods_and_intervals_held_by_arrow():
    days = [datetime.date(2020, 1, day) for day in (1, 2, 4)]
    frame = pa.table({"t": days, "y": [1.0, 2, 4]}).to_pandas(types_mapper=pd.ArrowDtype)
    assert_allclose(mmse.fit("y ~ t", frame).coef, 1)
    y = np.arange(12.0) ** 2
    frame = pd.DataFrame({"m": pd.period_range("2020-01", periods=12, freq="M"), "y": y})
    frame["band"] = pd.cut(np.arange(12) % 4, 2)
    ours, theirs = (mmse.fit("y ~ m + band", data) for data in (frame, pa.table(frame)))
    assert_allclose(theirs.coef, ours.coef)


def test_integers_past_64_bits():
    huge = pl.Series([2**70, 2**71, 2**70, 2**71], dtype=pl.Int128)
    assert_allclose(mmse.fit(huge, [1, 2, 1, 2]).coef, 2.0**-70)
    assert mmse.fit([0, 0, 1, 1], [0, 0, 1, 2], by=huge).groups.tolist() == [2**70, 2**71]
