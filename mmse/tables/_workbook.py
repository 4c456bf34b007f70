"""A sheet of an Excel workbook, written out as text so that the same rules read it."""

from __future__ import annotations

import csv
import datetime
import io
import re
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import IO, Any

from .._data.checks import format_names
from .._support.warnings import warn
from ._cells import key
from ._dialect import MAX_TITLE
from ._piece import Table
from ._text import text_table


@contextmanager
def workbook_table(
    raw: IO[bytes], wanted: Sequence[str], decimal: str | None, sheet: str | None
) -> Iterator[Table]:
    """The sheet of this name or number, or else the first with the ``wanted`` columns."""
    try:
        import openpyxl
    except ImportError:
        raise ValueError("reading a workbook needs openpyxl; pip install 'mmse[excel]'") from None
    # It warns of the styles and validations that it would lose if it saved the workbook.
    warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
    try:
        book = openpyxl.load_workbook(raw, read_only=True, data_only=True)
    except KeyError:
        raise ValueError("it is a zip file, but no workbook") from None
    with closing(book), io.TextIOWrapper(tempfile.TemporaryFile(), "utf-8", newline="") as spool:
        for each in book.worksheets:
            each.reset_dimensions()  # some programs record a wrong size, which would cut a sheet
        sheets = book.worksheets
        chosen = _likeliest(sheets, wanted) if sheet is None else _named(sheets, sheet)
        writer = csv.writer(spool, delimiter="\t", lineterminator="\n")
        width = 1
        for row in chosen.iter_rows(values_only=True):
            cells = [_text(value, decimal) for value in row]
            width = max(width, len(cells))  # a row stops at its last cell
            writer.writerow(cells + [""] * (width - len(cells)))
        spool.seek(0)
        yield text_table(spool.buffer, wanted, "\t")._replace(unit="row", separator=None)


def _likeliest(sheets: Sequence[Any], wanted: Sequence[str]) -> Any:
    def merit(sheet: Any) -> tuple[int, bool, bool]:
        top = {key(str(value)) for row in islice(sheet.values, MAX_TITLE) for value in row if value}
        names = {key(name) for name in wanted if not name.isdecimal()}
        return len(top & names), bool(top), sheet.sheet_state == "visible"

    merits = list(map(merit, sheets))
    best = [sheet for sheet, its in zip(sheets, merits, strict=True) if its == max(merits)]
    if len(best) > 1:
        titles = format_names([sheet.title for sheet in best])
        warn(f"only the first of the sheets {titles} is read; choose with sheet=...", UserWarning)
    return best[0]


def _named(sheets: Sequence[Any], wanted: str) -> Any:
    for sheet in sheets:
        if key(sheet.title) == key(wanted):
            return sheet
    if wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
        return sheets[int(wanted) - 1]
    titles = format_names([sheet.title for sheet in sheets])
    raise ValueError(f"there is no sheet {wanted!r}; the sheets are {titles}")


def _text(value: Any, decimal: str | None) -> str:
    if isinstance(value, float):
        # A fourth decimal keeps 1.234 from looking like a thousand.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(value)).replace(".", decimal or ".")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    # A break inside a cell would put the lines out of step with the sheet's rows.
    return "" if value is None else " ".join(str(value).splitlines())
