"""The figures that the command draws."""

from pathlib import Path

import matplotlib as mpl
import pytest

from mmse.cli import main


@pytest.fixture(autouse=True)
def _saved_fit():
    rows = [f"{i},{i * i % 7},{2 * i + (-1) ** i + 30 * (i == 5)}" for i in range(20)]
    Path("t.csv").write_text("\n".join(["# a comment", "a,b,y", *rows]))
    assert main(["fit", "t.csv", "--target", "y", "--save", "fit.json"]) == 0


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("plot fit.json --kind residuals --data t.csv -o a.svg", "line 8"),
        ("fit t.csv --target y --features a --kind regression --plot a.svg", "prediction band"),
        ("plot fit.json --kind contours --confidence 0.9 --aspect equal -o a.svg", "90% joint"),
    ],
)
def test_a_kind_is_drawn(line, words):
    with mpl.rc_context({"svg.fonttype": "none"}):
        assert main(line.split()) == 0
    assert words in Path("a.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plot fit.json --kind residuals -o a.png", "--data FILE"),
        ("plot fit.json --data t.csv -o a.png", "--data goes with"),
        ("plot fit.json --kind spectrum --confidence 0.9 -o a.png", "takes no --confidence"),
        ("plot fit.json --kind residuals --data t.csv -o t.csv", "is an input"),
        ("fit t.csv --target y --kind residuals", "--plot FILE"),
    ],
)
def test_options_that_do_not_go_together(line, message, capsys):
    assert main(line.split()) == 1
    assert message in capsys.readouterr().err
