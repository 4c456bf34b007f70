"""The progress bar of work that stays slow."""

import io

import numpy as np
import pytest

import mmse
from mmse._support import progress

pytestmark = pytest.mark.filterwarnings("ignore::mmse.RankWarning")
X = np.random.default_rng(0).normal(size=(5, 9, 2))
Y = X.sum(axis=-1) ** 2
TWINS = X[..., [0, 0]]
PANEL = {"x": X[0, :, 0], "y": Y[0], "firm": np.arange(9) % 3}
WORK = {
    "solves": (lambda: mmse.fit(TWINS, Y, bounds=(0, 1)), "/5 ", "fits"),
    "targets": (lambda: mmse.fit(TWINS[0], Y.T, bounds=(0, 1)), "/5 ", "targets"),
    "robust errors": (lambda: mmse.fit(X, Y, cov_type="HC1"), "/5 ", "fits"),
    "ridge_cv": (lambda: mmse.selection.ridge_cv(X[0], Y[0]), "/5 ", "folds"),
    "forward": (lambda: mmse.selection.forward(X[0], Y[0]), "/5 ", "folds"),
    "many columns": (lambda: mmse.fit(X, np.tile(X, 30)), "/5 ", "tables"),
    "statistics": (lambda: mmse.fit(X, Y).stderr, "/5 ", "fits"),
    "leave-one-out": (lambda: mmse.selection.ridge_cv(X[0], Y[0], folds="loo"), "/9 ", "rows"),
    "HAC": (lambda: mmse.fit(X[0], Y[0], cov_type="HAC"), "/9 ", "rows"),
    "clusters": (lambda: mmse.fit(X[0], Y[0], cluster=PANEL["firm"]), "/9 ", "rows"),
    "absorbed effects": (lambda: mmse.fit("y ~ x | firm", PANEL), "/9 ", "rows"),
}


class Terminal(io.StringIO):
    def isatty(self):
        return True


def capture(monkeypatch, stream, delay, work):
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "_DELAY", delay)
    work()
    return stream.getvalue()


@pytest.mark.parametrize("name", WORK)
def test_long_work_shows_a_bar_on_a_terminal_and_clears_it(name, monkeypatch):
    work, *words = WORK[name]
    text = capture(monkeypatch, Terminal(), 0, work)
    assert all(word in text for word in words)
    assert text.endswith("\r")


def test_there_is_no_bar_in_a_pipe_nor_for_short_work(monkeypatch):
    work = WORK["solves"][0]
    assert not capture(monkeypatch, io.StringIO(), 0, work)
    assert not capture(monkeypatch, Terminal(), 3600, work)


def test_reading_a_file_counts_its_rows(monkeypatch, tmp_path):
    (path := tmp_path / "t.csv").write_text("x,y\n1,2\n2,5\n3,6\n")
    assert "rows" in capture(monkeypatch, Terminal(), 0, lambda: mmse.tables.fit(path, "y"))
