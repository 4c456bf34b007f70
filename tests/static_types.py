"""What a type checker must infer, and must refuse. docs/typecheck.py has mypy read this file.

mypy reports an ignored error that does not occur, so each line that ignores one is a check.
"""

# mypy: warn-unused-ignores

from typing import assert_type

import numpy as np
import pandas as pd
import polars as pl

import mmse
from mmse import Solution, Solutions


def results_follow_from_the_arguments() -> None:
    table = {"x": [0.0, 1.0], "y": [1.0, 3.0], "g": ["a", "b"]}
    assert_type(mmse.fit([0, 1], [1, 3]), Solution)
    assert_type(mmse.fit("y ~ x", table), Solution)
    assert_type(mmse.fit("y ~ x", pd.DataFrame(table), cov_type="HC1"), Solution)
    assert_type(mmse.fit("y ~ x", data=pl.DataFrame(table), cluster="g"), Solution)
    assert_type(mmse.fit(pl.DataFrame(table), np.ones(2)), Solution)
    assert_type(mmse.fit("y ~ x", table, by="g"), Solutions)
    assert_type(mmse.fit(np.ones(2), np.ones(2), by=["a", "b"]), Solutions)
    assert_type(mmse.rolling([0, 1], [1, 3], 2), Solutions)
    assert_type(mmse.tables.fit("t.csv", "y"), Solution)
    assert_type(mmse.tables.fit("t.csv", "y", by="g"), Solutions)


def arrays_may_be_one_table_or_a_stack() -> tuple[Solution, Solutions]:
    fit = mmse.fit(np.ones((2, 3, 4)), np.ones((2, 3)))
    print(fit.coeff)  # type: ignore[attr-defined]
    return fit, fit


def misspelt_options_are_errors() -> None:
    mmse.fit([0, 1], [1, 3], rigde=1)  # type: ignore[call-overload]
    mmse.fit([0, 1], [1, 3], cov_type="HC9")  # type: ignore[call-overload]
    mmse.fit([0, 1], [1, 3], missing="dorp")  # type: ignore[call-overload]
    mmse.rolling([0, 1], [1, 3], 2, min_row=1)  # type: ignore[call-arg]
    mmse.tables.fit("t.csv", "y", encodng="cp1252")  # type: ignore[call-overload]
    mmse.tables.moments("t.csv", "y", drop_mising=True)  # type: ignore[call-arg]
