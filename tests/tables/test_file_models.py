"""A model fitted to files is the model that the same table gives in memory."""

import io
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mmse
from mmse import tables
from mmse.cli import main
from mmse.tables import _files, _passes, _piece

_RNG, _ROWS = np.random.default_rng(0), 120
FRAME = pd.DataFrame(
    {
        "a": _RNG.normal(size=_ROWS),
        # The reference comes last, so the first pieces lack it.
        "colour": np.repeat(["red", "None", "dark, green", "Blue"], _ROWS // 4),
        "b": _RNG.uniform(1, 2, _ROWS),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(_RNG.integers(0, 99, _ROWS), "D"),
        "firm": _RNG.integers(8, 14, _ROWS),
        "w": _RNG.integers(0, 4, _ROWS),
    }
)
FRAME["y"] = 9 + FRAME.a - FRAME.b + (FRAME.colour == "red") + _RNG.normal(size=_ROWS) * FRAME.b / 2
AB, Y = FRAME[["a", "b"]], FRAME.y
_ROWS_FOR_LEVELS = _files.ROWS_FOR_LEVELS


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch, _scratch_folder):
    monkeypatch.setattr(_piece, "SIZE", 1500)
    monkeypatch.setattr(_files, "ROWS_FOR_LEVELS", 1)
    monkeypatch.setattr(_passes, "ROWS_FOR_GROUPS", 0)
    monkeypatch.setattr(_passes, "ROWS_PER_GROUP", 0)
    FRAME.to_csv("t.csv", index=False)


@pytest.fixture
def run(capsys):
    def call(line, status=0):
        assert main(shlex.split(line)) == status
        out, err = capsys.readouterr()
        assert not status or (not out and len(err.splitlines()) == 1)
        return err if status else json.loads(out) if "--json" in line else out

    return call


def assert_same(found, truth):
    assert (found.levels, found.cov_type, found.dropped) == (
        truth.levels,
        truth.cov_type,
        truth.dropped,
    )
    pd.testing.assert_frame_equal(found.table(), truth.table(), rtol=1e-8)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a + colour + day", {}),
        ("log(y) ~ a * colour + I(b**2) + C(firm)", {"cov_type": "HC3"}),
        ("y ~ 0 + colour:b", {"cov_type": "HAC", "lags": 3}),
        ("y ~ colour + a", {"intercept": False, "cluster": "firm"}),
        ("y + b ~ log(firm) + .", {"weights": "w", "cluster": "firm"}),
        ("I(y / b) ~ b + colour", {"weights": "w", "weight_type": "frequency", "cov_type": "HC1"}),
        ("y ~ a + b", {"weights": "w", "weight_type": "absolute", "constraints": ([1, 1], 0)}),
    ],
)
def test_formulas_and_errors(formula, options):
    found = tables.fit("t.csv", formula=formula, **options)
    assert_same(found, mmse.fit(formula, FRAME, **options))


def test_every_kind_of_file():
    features = ["colour", "a", "day"]
    FRAME[:50].to_excel("first.xlsx", index=False)
    FRAME[50:].to_parquet("second.parquet")
    found = tables.fit(["first.xlsx", "second.parquet"], "y", features, cov_type="HAC")
    assert_same(found, mmse.fit(FRAME[features], Y, cov_type="HAC"))
    ordered = FRAME.astype({"colour": pd.CategoricalDtype(FRAME.colour.unique())})
    ordered.to_parquet("t.parquet")
    assert_same(tables.fit("t.parquet", "y", features), mmse.fit(ordered[features], Y))


@pytest.mark.parametrize(
    ("column", "term"),
    [
        (FRAME.day.dt.to_period("M").mask(FRAME.a > 1), "x"),
        (FRAME.firm.astype(str).astype("category"), "x"),
        (FRAME.a > 0, "C(x)"),
    ],
)
def test_types_in_parquet_mean_what_they_do_in_memory(column, term):
    frame = FRAME.assign(x=column)
    frame.to_parquet("t.parquet")
    found = tables.fit("t.parquet", formula=f"y ~ {term}", missing="drop")
    assert_same(found, mmse.fit(f"y ~ {term}", frame, missing="drop"))


def test_hac_refuses_a_stored_index_of_shuffled_dates():
    frame = FRAME[["a", "b"]].set_index(pd.date_range("2024-01-01", periods=_ROWS))
    frame.to_parquet("sorted.parquet")
    frame.sample(frac=1, random_state=0).to_parquet("shuffled.parquet")
    fit = tables.fit("sorted.parquet", "b", "a", cov_type="HAC")
    assert_allclose(fit.stderr, mmse.fit("b ~ a", frame, cov_type="HAC").stderr)
    with pytest.raises(ValueError, match="order of time"):
        tables.fit("shuffled.parquet", "b", "a", cov_type="HAC")


def test_moments_of_files_take_no_groups():
    with pytest.raises(TypeError, match="'by'"):
        tables.moments("t.csv", "y", "a", by="firm")


def test_nan_is_no_label():
    frame = FRAME.assign(firm=FRAME.firm.mask(FRAME.a > 1))
    np.save("t.npy", frame[["firm", "b", "y"]].to_records(index=False))
    found = tables.fit("t.npy", "y", cluster="firm", missing="drop")
    assert_same(found, mmse.fit("y ~ b", frame, cluster="firm", missing="drop"))


def test_a_dot_leaves_out_an_id(run):
    FRAME[["a", "y"]].to_csv("t.csv", index_label="rownames")
    found = run("fit t.csv --formula y~. --json")
    assert (found["names"], found["left_out"]) == (["a"], {"rownames": "row numbers"})
    assert run("fit t.csv --formula y~.+rownames --json")["names"] == ["rownames", "a"]
    assert run("fit t.csv --formula y~.-rownames-1 --json")["names"] == ["a"]


def test_held_out_rows_take_weights_given_by_number(run):
    found = run("fit t.csv --target y --features a --weights 3 --test t.csv --json")
    assert found["test"]["mse"] == pytest.approx(mmse.fit(FRAME.a, Y, weights=FRAME.b).mse)


@pytest.mark.filterwarnings("ignore:1 row.*no prediction")
def test_gaps_where_a_fit_has_only_text(run):
    mmse.fit("y ~ colour", FRAME).save("fit.json")
    Path("new.csv").write_text("id,colour\n1,\n")
    line = "predict fit.json new.csv --drop-missing --interval 0.9 --keep id"
    assert run(line).splitlines()[1] == "1,,,"


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d %b %Y", "%FT01:00+01:00"])
def test_dates_that_have_one_reading(form):
    FRAME.to_csv("t.csv", index=False, date_format=form)
    assert_same(tables.fit("t.csv", "y", "day"), mmse.fit(FRAME[["day"]], Y))


def test_ambiguous_dates(run):
    Path("t.csv").write_text("d,y\n01/02/2024,1\n02/02/2024,3\n04/02/2024,7\n")
    line = "fit t.csv --target y --features d --json"
    assert "--date-format %d/%m/%Y or --date-format %m/%d/%Y" in run(line, 1)
    assert run(line + " --date-format %d/%m/%Y")["coef"] == pytest.approx([2])
    Path("t.csv").write_text("d,y\n20240131,1\n20240201,3\n20240203,7\n")
    assert run(line + " --date-format %Y%m%d")["coef"] == pytest.approx([2])
    assert "no feature holds dates" in run(line + " --date-format %d/%m/%Y", 1)


@pytest.mark.parametrize(
    ("column", "cell", "formula", "message"),
    [
        ("a", "oops", "y ~ a", "line 101, column 'a': 'oops' is not a number"),
        ("day", "2024-02-30", "y ~ day", "line 101, column 'day': '2024-02-30' is not a date"),
        ("colour", "NA", "y ~ colour", "line 101, .* 'NA' marks a missing value"),
        ("b", -1, "y ~ log(b)", r"t.csv: line 101: 'log\(b\)' is undefined"),
        ("a", 1, "y ~ log(colour)", "line 2, column 'colour': 'red' is not a number"),
        ("a", 1, "y ~ . - color", "no column 'color'; did you mean 'colour'"),
        ("a", 1, "y ~ . - Firm", "no column 'Firm'; did you mean 'firm'"),
        ("a", 1, "y ~ center(a)", "learns from all the rows"),
    ],
)
def test_a_bad_cell_names_its_line(column, cell, formula, message):
    spoilt = FRAME.astype(str)
    spoilt.loc[99, column] = str(cell)
    spoilt.to_csv("t.csv", index=False)
    with pytest.raises(ValueError, match=message):
        tables.fit("t.csv", formula=formula)


def test_numbers_among_many_words_are_no_category():
    Path("t.csv").write_text("x,y\n" + "<LOD,1\n" * 9 + "1.5,2\n2.5,4\n")
    with pytest.raises(ValueError, match="'<LOD' is not a number"):
        tables.fit("t.csv", "y", "x")
    Path("t.csv").write_text("x,y\n" + "<LOD,1\n" * 1000 + "1.5,2\n2.5,4\n")
    with pytest.raises(ValueError, match="words in its first rows, and numbers later"):
        tables.fit("t.csv", "y", "x")


def test_levels_that_look_alike():
    Path("t.csv").write_text("g,y\nSão João,1\n Sa\u0303o\xa0João ,3\nAa,5\nAa,7\nAA,0\n", "utf-8")
    with pytest.warns(UserWarning, match="'AA' and 'Aa', which are fitted apart"):
        assert tables.fit("t.csv", "y", "g").levels == {"g": ("AA", "Aa", "São João")}


def test_dropped_rows_are_counted_once(run):
    gappy = FRAME.assign(colour=FRAME.colour.mask(FRAME.a > 1), firm=FRAME.firm.mask(FRAME.b > 1.9))
    gappy.to_csv("t.csv", index=False, na_rep="NA")
    report = run("fit t.csv --formula 'y ~ colour' --cluster firm --drop-missing --save fit.json")
    truth = mmse.fit("y ~ colour", gappy, cluster="firm", missing="drop")
    assert report.count("Dropped") == 1
    assert_same(mmse.load("fit.json"), truth)
    assert "colour[NA]" in run("fit t.csv --formula 'y ~ colour' --not-missing NA")


def test_a_model_from_python_on_files(run):
    fit = mmse.fit("log(y) ~ center(a) + colour + C(firm) + day", FRAME)
    fit.save("fit.json")
    found = pd.read_csv(io.StringIO(run("predict fit.json t.csv")))
    assert_allclose(found["predicted log(y)"], fit.predict(FRAME))
    assert tables.score(fit, ["t.csv"])["mse"] == pytest.approx(fit.mse)
    assert_allclose(fit.residuals(tables.rows(fit, ["t.csv"])), fit.residuals(FRAME))
    FRAME.replace("Blue", "pink").to_csv("new.csv")
    assert "new.csv: line 92 has the level 'pink'" in run("predict fit.json new.csv", 1)


def test_a_file_of_text_alone(run):
    mmse.fit({"arm": ["arm", "arm", "NA", "NA"]}, [1, 1, 5, 5]).save("fit.json")
    Path("new.csv").write_text("arm\nNA\narm\nNA\n")
    assert run("predict fit.json new.csv").split()[2:] == ["5.0", "1.0", "5.0"]


@pytest.mark.parametrize(
    ("options", "library"),
    [
        ("--nonnegative", lambda: mmse.fit(AB, Y, bounds=(0, None))),
        (
            "--bound '* <= 0.5' '-1e-1 <= b'",
            lambda: mmse.fit(AB, Y, bounds=([-np.inf, -0.1], 0.5)),
        ),
        (
            "--constraint '2 a = 1 - 3*b' 'intercept + a = -1e1' --ridge 1",
            lambda: mmse.fit(AB, Y, ridge=1, constraints=([[2, 3, 0], [1, 0, 1]], [1, -10])),
        ),
        ("--cov-type hac --lags 2", lambda: mmse.fit(AB, Y, cov_type="HAC", lags=2)),
        ("--forward 1 --cluster firm", lambda: mmse.fit(FRAME[["a"]], Y, cluster=FRAME.firm)),
        ("--ridge cv --no-shuffle", lambda: mmse.selection.ridge_cv(AB, Y, shuffle=False).solution),
        (
            "--features colour --forward 3",
            lambda: mmse.selection.forward(FRAME[["a", "b", "colour"]], Y, 3).solution,
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::mmse.UndefinedWarning")
def test_options_reach_the_core(run, options, library):
    run(f"fit t.csv --target y --features a b --save fit.json {options}")
    assert_same(mmse.load("fit.json"), library())


def test_tests_and_influence(run):
    line = "fit t.csv --formula 'y ~ a + colour' --cov-type HC1 --influence 3 --hypothesis colour a"
    line += " --hypothesis 'colour[red] = a'"
    found, fit = run(line + " --json"), mmse.fit("y ~ a + colour", FRAME, cov_type="HC1")
    assert (found["cov_type"], found["f_statistic"]) == ("HC1", pytest.approx(fit.f_statistic))
    truth = fit.test(["colour", "a"]), fit.test(([-1, 0, 0, 1], 0))
    assert_allclose([t["pvalue"] for t in found["hypotheses"].values()], [t.pvalue for t in truth])
    worst = np.argsort(-fit.influence(FRAME).cooks_distance)[:3]
    assert [row["line"] for row in found["influence"]] == list(worst + 2)
    assert f"t.csv: line {worst[0] + 2} " in run(line)


def test_the_table(run):
    FRAME.rename(columns={"a": "=a_|"}).to_csv("t.csv", index=False)
    line = "fit t.csv --target y --features 1 b --table "
    found = pd.read_csv(io.StringIO(run(line + "csv")), index_col=0)
    assert list(found.index) == ["'=a_|", "b", "(intercept)"]
    assert_allclose(found, mmse.fit(AB, Y).table())
    assert run(line + "markdown").splitlines()[2].startswith(r"| =a\_\| | ")
    assert r"=a\_\textbar{} & " in run(line + "latex")
    assert "name them in --features" in " ".join(run("fit t.csv --target y").split())


@pytest.mark.parametrize("by", ["firm", "colour", "day", ["colour", "firm"]])
@pytest.mark.filterwarnings("ignore::mmse.RankWarning")
def test_groups(run, by):
    truth, words = mmse.fit("y ~ a", FRAME, by=by), " ".join(np.atleast_1d(by))
    found = pd.read_csv(io.StringIO(run(f"fit t.csv --formula y~a --by {words} --save fit.json")))
    pd.testing.assert_frame_equal(truth.table().reset_index(drop=True), found[[*truth.table()]])
    if by != "day":  # whose labels stay text
        assert list(mmse.load("fit.json").groups) == list(truth.groups)
    truth.save("python.json")
    for model in "fit.json", "python.json":
        found = run(f"predict {model} t.csv --by {words}").split()[2:]
        assert_allclose(np.array(found, float), truth.predict(FRAME, by=by))


def test_groups_with_categories_gaps_and_bounds(run):
    gappy = FRAME.assign(firm=(FRAME.firm % 2).mask(FRAME.a > 1))
    gappy.to_csv("t.csv", index=False)
    how = {"by": "firm", "weights": "b", "bounds": (0, None)}
    truth = mmse.fit("y ~ a + colour", gappy, missing="drop", **how)
    found = tables.fit("t.csv", formula="y ~ a + colour", drop_missing=True, **how)
    pd.testing.assert_frame_equal(found.table(), truth.table())
    line = (
        "fit t.csv --formula y~a+colour --by firm --weights b --nonnegative --drop-missing --json"
    )
    summary = run(line)
    assert (summary["groups"], summary["dropped"], found.dropped) == ([0, 1], *[truth.dropped] * 2)
    assert_allclose(summary["coef"], truth.coef)


@pytest.mark.parametrize(
    "errors", [{}, {"cov_type": "HC3"}, {"cov_type": "HAC", "lags": 2}, {"cluster": "colour"}]
)
@pytest.mark.filterwarnings("ignore::mmse.UndefinedWarning", "ignore:1 row.*without a fit")
def test_groups_with_robust_errors_and_without_rows(run, errors):
    gappy = FRAME.assign(a=FRAME.a.mask((FRAME.firm == 9) | (FRAME.b > 1.9)))
    gappy.loc[gappy.firm == 11, "w"] = 0
    gappy.loc[[0, 1], ["firm", "a", "w"]] = [[99, 0, 1], [99, 1, 1]]  # no degrees of freedom
    gappy.to_csv("t.csv", index=False)
    how = {"by": "firm", "weights": "w", "missing": "drop"} | errors
    truth, found = mmse.fit("y ~ a", gappy, **how), tables.fit("t.csv", formula="y ~ a", **how)
    pd.testing.assert_frame_equal(found.table(), truth.table())
    assert [fit and fit.dropped for fit in found] == [fit and fit.dropped for fit in truth]
    assert found.moments.count.sum() + found.dropped + (gappy.w == 0).sum() == _ROWS

    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in errors.items())
    line = f"fit t.csv --formula y~a --by firm --weights w --drop-missing --save fit.json {flags}"
    assert run(line).splitlines()[2] == "9,,,,,,,0,0"
    assert_allclose(mmse.load("fit.json").stderr, truth.stderr)
    Path("new.csv").write_text("firm,a\n9,1\n")
    assert run("predict fit.json new.csv --by firm --keep firm").splitlines()[1] == "9,"


def test_the_words_that_missing_takes_in_memory():
    Path("t.csv").write_text("x,y\n1,3\n2,\n3,7\n4,drop\n")
    with pytest.raises(ValueError, match="'drop' is not a number"):
        tables.fit("t.csv", "y", missing="drop")
    with pytest.raises(ValueError, match="contradicts"):
        tables.fit("t.csv", "y", missing="raise", drop_missing=True)
    assert tables.fit("t.csv", "y", missing=["drop"], drop_missing=True).dropped == 2


def test_a_piece_of_distinct_levels_is_no_id(monkeypatch):
    monkeypatch.setattr(_files, "ROWS_FOR_LEVELS", _ROWS_FOR_LEVELS)
    monkeypatch.setattr(_piece, "SIZE", 12_000)
    rows = (f"p{person},{person + wave}\n" for wave in (-1, 1) for person in range(1100))
    Path("panel.csv").write_text("person,y\n" + "".join(rows))
    assert tables.fit("panel.csv", "y", "person").mse == pytest.approx(1)


def test_labels_stay_as_typed_and_inert(run):
    Path("t.csv").write_text(
        "g,=x,y\n" + "".join(f"{g},0,1\n{g},1,3\n" for g in ("7", "007", "@a"))
    )
    rows = run("fit t.csv --target y --by g --save fit.json").splitlines()
    assert [row.split(",")[:2] for row in rows] == [
        ["g", "'=x"],
        *([label, "2.0"] for label in ("007", "7", "'@a")),
    ]
    Path("new.csv").write_text("g,=x\n7,1\n8,1\n")
    assert "new.csv: line 3 has the group '8'" in run("predict fit.json new.csv --by g", 1)
    assert "line 3 has the group '8'" in run("predict fit.json new.csv", 1)


def test_more_columns_than_a_matrix_of_moments_could_have(monkeypatch):
    monkeypatch.setattr(_piece, "SIZE", 10**6)
    data = np.random.default_rng(0).integers(0, 99, (4, 10_100))
    np.savetxt("t.csv", data, "%d", ",")
    truth = mmse.fit(data[:, 1:], data[:, 0], ridge=1)
    assert_allclose(tables.fit("t.csv", 1, ridge=1).coef, truth.coef, atol=1e-15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("- --cov-type HC1", "standard input cannot be read twice"),
        ("- --influence", "standard input cannot be read twice"),
        ("- --ridge cv --no-shuffle", "needed for --no-shuffle"),
        ("t.csv --forward --nonnegative", "does not go with"),
        ("t.csv --ridge cv --cov-type HC1", "a ridge biases"),
        ("- --by firm --cov-type HC1", "standard input cannot be read twice"),
        ("t.csv --by firm --cluster firm", "in group 8: cluster has one label"),
        ("t.csv --lags 2", "--cov-type HAC"),
        ("t.csv --cov-type cluster", "as --cluster NAME"),
        ("t.csv --by firm firm", "asked for twice"),
        ("t.csv --no-shuffle", "is for cross-validation"),
        ("t.csv --weight-type absolute", "needs a column of --weights"),
        ("t.csv --weights b --weight-type frequency", "t.csv: line 2: weights is 1."),
        ("t.csv --constraint 'a b = 1'", "no linear equation"),
        ("t.csv --constraint 'a = b = 1'", "no linear equation"),
        ("t.csv --bound 'a < 1'", "no bound"),
    ],
)
def test_refusals(run, options, message):
    assert message in run(f"fit {options} --target y", 1)


def test_options_for_reading_need_rows_to_read(run):
    assert "--drop-missing is for" in run("plot --phi 1 --p 1 -o bowl.png --drop-missing", 1)
