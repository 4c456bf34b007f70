import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from truth import A, B, I

import mmse
from mmse.cli import main

FRAME = pd.DataFrame({"a": A, "b": B, "w": I % 4, "=y": 3 + A + 2 * B + (-1) ** I})
X, Y = FRAME[["a", "b", "w"]], FRAME["=y"]
COMMAND = [sys.executable, "-m", "mmse"]


@pytest.fixture
def run(capsys, _scratch_folder):
    FRAME.assign(day="Monday").to_csv("t.csv", index=False)

    def call(line, status=0):
        try:
            code = main(line.split())
        except SystemExit as stop:
            code = stop.code
        assert code == status
        out, err = capsys.readouterr()
        assert not status or (not out and 1 <= len(err.splitlines()) <= 2)
        return err if status else json.loads(out) if "--json" in line else out

    return call


def test_the_main_job(run):
    report = run("fit t.csv --target =y --plot surface.png --explain")
    for words in (
        "θ*",
        "(intercept)",
        "J(θ*)",
        "rank of Φ",
        "condition number",
        "'day' (text)",
        "Check E[e·x]",
    ):
        assert words in report
    assert Path("surface.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "library"),
    [
        ("", lambda: mmse.fit(X, Y)),
        (
            "--weights W --no-intercept --ridge 0.5",
            lambda: mmse.fit(X[["a", "b"]], Y, X.w, False, 0.5),
        ),
        ("--target b --features a", lambda: mmse.fit(X[["a"]], FRAME[["=y", "b"]])),
        ("--ridge cv", lambda: mmse.selection.ridge_cv(X, Y).solution),
        ("--forward 2 --folds 3", lambda: mmse.selection.forward(X, Y, 2, folds=3).solution),
    ],
)
def test_options_reach_the_library(run, options, library):
    result, fit = run(f"fit t.csv --json --target =y {options}"), library()
    assert (tuple(result["names"]), result["rank"], result["count"]) == (
        fit.names,
        fit.rank,
        fit.moments.count,
    )
    for field in "coef", "intercept", "mse":
        assert_allclose(result[field], getattr(fit, field), rtol=1e-10)


def test_a_held_out_file(run):
    FRAME[:9].to_csv("new.csv", index=False)
    truth = mmse.metrics.report(Y[:9], mmse.fit(X, Y).predict(X[:9]))
    assert run("fit t.csv --target =y --test new.csv --json")["test"] == pytest.approx(
        truth | {"count": 9, "dropped": 0}
    )
    assert "MAPE (%)" in run("fit t.csv --target =y --test new.csv")


@pytest.mark.filterwarnings("default")
def test_save_and_predict(run):
    run("fit t.csv --target =y --features a b --save fit.json")
    Path("new.csv").write_text("note;B;A\nu;2;1\nv;;1\n\nw;0,5;0\n")
    assert "line 3" in run("predict fit.json new.csv -o out.csv", 1)
    assert sorted(os.listdir()) == ["fit.json", "new.csv", "t.csv"]
    header, first, gap, blank, last = run("predict fit.json new.csv --drop-missing").splitlines()
    assert (header, gap, blank) == ("predicted =y", '""', "")
    assert_allclose(
        [float(first), float(last)], mmse.load("fit.json").predict([[1, 2], [0, 0.5]]), rtol=1e-15
    )
    run("plot fit.json --kind contours --descent 0.01 -o fit.svg")
    assert "<svg" in Path("fit.svg").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit t.csv --target dya", "no column 'dya'"),
        ("fit t.csv --target days", "did you mean 'day'"),
        ("fit t.csv --target a --features a", "asked for twice"),
        ("fit nowhere.csv --target a", "nowhere.csv: No such file"),
        ("fit t.csv --target a --save ./t.csv", "is an input"),
        ("fit t.csv --target a --save no/fit.json", "folder does not exist"),
        ("fit t.csv --target a --plot figure.doc", ".png, .svg or .pdf"),
        ("predict t.csv t.csv", "not a saved mmse model"),
        ("plot --phi 1,2;2,1 --p 1,1 --sigma2 9 -o a.png", "not positive semidefinite"),
        ("plot -o a.png", "give either"),
    ],
)
def test_errors_are_short_and_leave_nothing(run, line, message):
    before = Path("t.csv").read_text()
    assert message in run(line, 1)
    assert os.listdir() == ["t.csv"] and Path("t.csv").read_text() == before


def test_usage_errors(run):
    assert "--target" in run("fit t.csv", 2)
    assert "--encoding" in run("fit t.csv --target a --encoding klingon", 2)


def test_standard_input_and_a_light_help():
    out = subprocess.check_output(
        [*COMMAND, "fit", "-", "--target", "y", "--json"], input=b"x y\n0 1\n1 3\n"
    )
    assert json.loads(out)["coef"] == [2]
    traced = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mmse", "--help"], capture_output=True, text=True
    )
    assert "predict" in traced.stdout and "numpy" not in traced.stderr


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_an_interrupt_leaves_no_file():
    mmse.fit({"x": np.arange(3)}, [1, 3, 5]).save("fit.json")
    with subprocess.Popen(
        [*COMMAND, "predict", "fit.json", "-", "-o", "out.csv"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while len(os.listdir()) < 2 and process.poll() is None:
            time.sleep(0.02)
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (130, b"mmse: error: interrupted\n")
    assert os.listdir() == ["fit.json"]


@pytest.mark.skipif(os.name != "posix", reason="uses /dev/stdout")
def test_a_log_is_appended_to():
    mmse.fit({"x": [0, 1]}, [1, 3]).save("fit.json")
    Path("log").write_text("before\n")
    with open("log", "a") as log:
        line = [*COMMAND, "predict", "fit.json", "-", "-o", "/dev/stdout"]
        subprocess.run(line, input=b"x\n3\n", stdout=log, check=True)
    assert Path("log").read_text() == "before\npredicted y\n7.0\n"


def test_a_report_prints_where_there_is_no_greek(monkeypatch):
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    fit = mmse.fit({"größe": A, "重": B}, Y)
    print(fit, fit.explain(), flush=True)
    printed = out.buffer.getvalue().decode("cp1252")
    assert all(words in printed for words in ("J(theta*)", "R²", "größe", "\\u91cd"))


def test_a_fit_does_not_wait_for_pandas(run):
    line = [sys.executable, "-X", "importtime", "-m", "mmse", "fit", "t.csv", "--target", "a"]
    traced = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "pyarrow" in traced.stderr and " pandas\n" not in traced.stderr
