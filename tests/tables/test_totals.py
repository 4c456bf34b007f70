"""A row of totals is refused, and data that add up by chance are not."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mmse import tables


def count_rows(text, **options):
    Path("t.csv").write_text(text)
    return tables.scan("t.csv", "y", **options).folds[0].count


def format_rows(rows):
    return pd.DataFrame(rows, columns=["x", "y"]).to_csv(index=False)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("r,a,y\nu,1,3\nv,2,5\nw,4,8\nTotal 2023,2.33,16", 5),
        ("r,a,y\nAll,7,16\nu,1,3\nv,2,5\nw,4,8", 2),
        ("r,a,y\nu,9,9\nv,2,5\nw,4,8\nNew York Total,6,13\nx,1,1", 5),
        ("r,a,y\nu,1,3\nSubtotal,7,7\nv,2,5", 3),
    ],
)
def test_a_labelled_total_is_refused(text, line):
    with pytest.raises(ValueError, match=f"line {line} looks like a totals row"):
        count_rows(text)
    assert count_rows(text, keep_totals=True) == text.count("\n")


@pytest.mark.parametrize("count", [10, 12, 200])
def test_the_last_row_of_many_is_refused_if_it_sums_them(count):
    rng = np.random.default_rng(count)
    for rows in rng.integers(1, 9, (count, 2)), rng.normal(size=(count, 2)).round(3):
        for below in [], [rows.mean(axis=0)]:
            with pytest.raises(ValueError, match=f"line {count + 2} looks like a totals row"):
                count_rows(format_rows([*rows, rows.sum(axis=0), *below]))


def test_rows_that_add_up_by_chance_are_fitted():
    assert count_rows("x,y\n4,-3\n-2,0\n0,0\n2,-3\n3,5") == 5
    assert count_rows("x,y\n1,3\n2,5\n4,9\n7,17") == 4
    assert count_rows(format_rows([[4, -5], [-4, 5]] * 8 + [[2, 3], [2, 3]])) == 18
    assert count_rows(format_rows([[2**k / 100, 2**k] for k in range(14)])) == 14
