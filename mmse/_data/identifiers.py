"""The columns that only number the rows, and that a formula's dot therefore leaves out."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .frames import STORED_INDEX, Table
from .parts import Days, Labels, take_rows
from .series import read_column

# What pandas, Dask and R's readr call a column that has no heading.
UNNAMED = re.compile(rf"(Unnamed: \d+(\.\d+)?|{STORED_INDEX.pattern}|\.\.\.\d+)?")
_ID = re.compile(r"(?i:(.*[ _.-])?id|row[ _.-]?(names?|id|num(ber)?))|.*[a-z]I[dD]")
# These may also be measurements, so their values must go up in ones.
_COUNTER = re.compile(r"(?i)index|idx|level_0|row|obs|observation|case|record|n[or]\.?|#")
# The first rows decide, since a file is judged before it has been read to its end.
JUDGED_ROWS = 1000


def may_be_identifier(name: str) -> bool:
    """Tell whether a column's name suggests that it only tells the rows apart."""
    return bool(_ID.fullmatch(name) or _COUNTER.fullmatch(name))


def is_identifier(name: str, numbers: Sequence[int]) -> bool:
    """Tell whether the first whole numbers of a column that `may_be_identifier` bear that out."""
    if _ID.fullmatch(name):
        return len(set(numbers)) == len(numbers)
    return all(later - earlier == 1 for earlier, later in pairwise(numbers))


def list_identifiers(table: Table) -> list[str]:
    """Return the names of a table's identifiers, and of its columns without a heading."""
    return [
        name
        for j, name in enumerate(table.names)
        if UNNAMED.fullmatch(name) or (may_be_identifier(name) and _numbers_rows(table, j))
    ]


def _numbers_rows(table: Table, j: int) -> bool:
    name = table.names[j]
    part = read_column(table.column(j), f"the frame column {name!r}", allows_gaps=True)
    if isinstance(part, (Labels, Days)) or part.dtype.kind not in "iuf":
        return False
    values = take_rows(part, slice(JUDGED_ROWS))[:][:, 0]
    values = values[np.isfinite(values)]
    are_whole = ((values >= 0) & (values % 1 == 0)).all()
    return bool(are_whole) and is_identifier(name, list(map(int, values)))
