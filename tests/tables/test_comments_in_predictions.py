"""Comment lines among a file's rows do not vanish uncounted from its predictions."""

import io
from pathlib import Path

import pytest

import mmse

LINE = {"x": [1, 2, 3] * 2, "y": [11, 12, 13] * 2, "g": list("aaabbb"), "h": list("uuuuuu")}


def test_predictions_count_the_comments_among_their_rows():
    Path("new.csv").write_text("n,x,c\n#1,1,k\n#2,2\n#3,3,k\n")
    with pytest.warns(UserWarning, match="1 line.s. among the rows are # comments"):
        mmse.tables.write_predictions(mmse.fit("y ~ x", LINE), "new.csv", io.StringIO())
