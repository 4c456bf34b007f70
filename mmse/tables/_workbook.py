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
from typing import IO, TYPE_CHECKING

from .._data.checks import format_names
from .._support.errors import mention
from .._support.warnings import warn
from ._cells import fold_name
from ._dates import format_duration
from ._dialect import MAX_TITLE
from ._piece import OpenTable
from ._text import open_text

if TYPE_CHECKING:
    from openpyxl.worksheet.worksheet import Worksheet


@contextmanager
def open_workbook(
    raw: IO[bytes], wanted: Sequence[str], decimal: str | None, sheet: str | None
) -> Iterator[OpenTable]:
    """Open the sheet of this name or number, or else the first with the ``wanted`` columns."""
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
        chosen = _choose_sheet(sheets, wanted) if sheet is None else _find_sheet(sheets, sheet)
        writer = csv.writer(spool, delimiter="\t", lineterminator="\n")
        width = 1
        for row in chosen.iter_rows(values_only=True):
            cells = [_format_cell(value, decimal) for value in row]
            width = max(width, len(cells))  # a row stops at its last cell
            writer.writerow(cells + [""] * (width - len(cells)))
        spool.seek(0)
        yield open_text(spool.buffer, wanted, "\t")._replace(unit="row", separator=None)


def _choose_sheet(sheets: Sequence[Worksheet], wanted: Sequence[str]) -> Worksheet:
    """Choose the sheet with the most of the wanted names, and among those a visible one."""

    def rate(sheet: Worksheet) -> tuple[int, bool, bool]:
        top = {
            fold_name(str(value))
            for row in islice(sheet.values, MAX_TITLE)
            for value in row
            if value
        }
        names = {fold_name(name) for name in wanted if not name.isdecimal()}
        return len(top & names), bool(top), sheet.sheet_state == "visible"

    merits = list(map(rate, sheets))
    best = [sheet for sheet, its in zip(sheets, merits, strict=True) if its == max(merits)]
    if len(best) > 1:
        titles = format_names([sheet.title for sheet in best])
        warn(
            f"only the first of the sheets {titles} is read; choose with " + mention("sheet"),
            UserWarning,
        )
    return best[0]


def _find_sheet(sheets: Sequence[Worksheet], wanted: str) -> Worksheet:
    for sheet in sheets:
        if fold_name(sheet.title) == fold_name(wanted):
            return sheet
    if wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
        return sheets[int(wanted) - 1]
    titles = format_names([sheet.title for sheet in sheets])
    raise ValueError(f"there is no sheet {wanted!r}; the sheets are {titles}")


def _format_cell(value: object, decimal: str | None) -> str:
    """Write a cell's value as text that is read back as the same value."""
    if isinstance(value, float):
        # A fourth decimal keeps 1.234 from looking like a thousand.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(value)).replace(".", decimal or ".")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, datetime.time):  # which a sheet holds as the duration since midnight
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        return format_duration(value)
    # A break inside a cell would put the lines out of step with the sheet's rows.
    return "" if value is None else " ".join(str(value).splitlines())
