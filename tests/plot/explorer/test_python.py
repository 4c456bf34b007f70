"""The class and the command that make the page."""

import sys
import webbrowser
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mmse
from mmse import Moments
from mmse.cli import main
from mmse.plot import Explorer

BOWL = Moments([[2, 1], [1, 2]], [7, 8], 42)
X = np.random.default_rng(0).normal(size=(40, 4)) @ np.random.default_rng(1).normal(size=(4, 4))
Y = X @ [1, 2, 0.5, -1] + np.random.default_rng(2).normal(size=40)


def test_the_command_saves_one_small_page(capsys):
    mmse.fit(X, Y).save("fit.json")
    assert main(["explore", "fit.json", "--pair", "x0", "x3", "-o", "bowl.html"]) == 0
    assert Path("bowl.html").stat().st_size < 150_000
    Explorer(mmse.load("fit.json"), ["x0", "x3"]).save("same.html")
    assert Path("bowl.html").read_bytes() == Path("same.html").read_bytes()
    assert main(["explore", "-o", "bowl.png"]) == 1 and not Path("bowl.png").exists()
    assert ".html" in capsys.readouterr().err


def test_without_a_browser_the_command_says_where_the_page_is(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(webbrowser, "open", lambda url: False)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert main(["explore"]) == 0
    where, why = capsys.readouterr().out.splitlines()
    assert Path(where.removeprefix("The explorer is at ")).is_file() and "No browser" in why


def test_show_in_a_notebook_is_inline(monkeypatch):
    shown, explorer = [], Explorer()
    ipython = SimpleNamespace(
        get_ipython=lambda: SimpleNamespace(kernel=None),
        display=SimpleNamespace(display=shown.append),
    )
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    explorer.show()
    monkeypatch.undo()
    assert shown == [explorer]


def test_the_command_chooses_among_targets(capsys):
    mmse.fit(X, {"rain": Y, "sun": X[:, 0]}).save("fit.json")
    for target, words in ("rain", []), ("sun", ["--target", "sun"]):
        assert main(["explore", "fit.json", *words, "-o", "bowl.html"]) == 0
        assert f"estimating {target}" in Path("bowl.html").read_text("utf-8")
    for words in ["fit.json", "--target", "snow"], ["--target", "sun"]:
        assert main(["explore", *words, "-o", "other.html"]) == 1
    assert not Path("other.html").exists()
    assert "rain" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"correlation": 2}, "correlation is 2"),
        ({"correlation": np.nan}, "correlation is nan"),
        ({"noise": -1}, "noise must"),
        ({"ridge": -1}, "ridge must"),
        ({"step": np.inf}, "step must"),
        ({"source": BOWL, "noise": 1}, "its own correlation and noise"),
    ],
)
def test_bad_keywords_are_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        Explorer(**options)


def test_a_ridge_that_is_given_replaces_the_fits_own():
    fit = mmse.solve(BOWL, 3)
    assert_allclose(Explorer(fit).solution.theta, fit.theta)
    assert_allclose(Explorer(fit, ridge=0).solution.theta, [2, 3])
