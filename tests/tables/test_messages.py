"""The command spells options as flags and rows as lines, and leaves a user's own text alone."""

import pickle
from pathlib import Path

import pytest

import mmse
from mmse import tables
from mmse._support.errors import RowError, get_message, mention, respell
from mmse.cli import main


def test_a_cell_that_reads_like_an_option_is_quoted_as_it_is(capsys):
    Path("by=....csv").write_text("cov_type,y\n1,3\ndrop_missing=True,5\n2,7\n")
    assert main(["fit", "by=....csv", "--target", "y"]) == 1
    assert capsys.readouterr().err == (
        "mmse: error: by=....csv: line 3, column 'cov_type': 'drop_missing=True' is not a number; "
        "mend the cell, give it as --missing, or do not use the column\n"
    )
    with pytest.raises(ValueError, match=r"give it as missing=\.\.\., or"):
        tables.fit("by=....csv", "y")


def test_a_level_that_reads_like_a_row_is_quoted_as_it_is():
    fit = mmse.fit("y ~ g", {"y": [1, 2, 4], "g": ["a", "a", "seat at row 7"]})
    Path("t.csv").write_text("g,y\na,1\n\nseat at row 9,2\n")
    with pytest.raises(ValueError) as caught:
        tables.score(fit, ["t.csv"])
    assert str(caught.value) == (
        "t.csv: line 4 has the level 'seat at row 9' in column 'g', which the fit has not seen; "
        "its levels are 'a', 'seat at row 7'"
    )


def test_errors_keep_what_they_carry_between_processes():
    error = pickle.loads(pickle.dumps(ValueError("{0}: " + mention("decimal", ",") + ".")))
    assert respell(get_message(error), lambda option: option.name) == "{0}: decimal."
    assert pickle.loads(pickle.dumps(RowError("a gap", 3, "; fill it", "X"))).row == 3


@pytest.mark.parametrize("word", ["dorp", "omit", "Drop"])
def test_a_misspelt_choice_is_not_taken_for_a_missing_value(word):
    Path("t.csv").write_text(f"x,y\n1,3\n2,{word}\n3,7\n4,8\n")
    with pytest.raises(ValueError, match='missing must be "raise" or "drop"'):
        tables.fit("t.csv", "y", missing=word)
    assert tables.fit("t.csv", "y", missing=word, drop_missing=True).dropped == 1
