"""What a cell of text means: a number as spreadsheets write them, a missing value, or neither."""

from __future__ import annotations

import math
import re
import string
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Literal

# These are pandas', R's, Excel's and SQL's words for a missing value, and then Stata's.
_MISSING_WORDS = "NA N/A n/a #N/A NaN nan NULL null None <NA> ? -"
MISSING_NUMBER = ("", *_MISSING_WORDS.split(), ".", *(f".{c}" for c in string.ascii_lowercase))
# Among text, three of those are as likely to be levels, and a spreadsheet's errors never are.
_SHEET_ERRORS = "#DIV/0!", "#NAME?", "#NUM!", "#REF!", "#VALUE!"
MISSING_TEXT = {*MISSING_NUMBER, *_SHEET_ERRORS} - {"None", "?", "-"}
# This decimal mark is a point by custom alone, so a comma is not taken to group digits.
POINT_UNLESS_COMMA = ".?"

_FOLDED_MISSING = {word.casefold() for word in MISSING_NUMBER}
_BOOLEANS = {"true": 1.0, "false": 0.0}
_WORD_VALUES = _BOOLEANS | dict.fromkeys(_FOLDED_MISSING, math.nan)
_PLAIN = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_CURRENCY = "[$€£¥₹]"
_FORMATTED = re.compile(
    rf"""(?:{_CURRENCY}\s*(?=\())?
    (?P<bracket>\()?                  # an accountant's minus
    (?P<sign>[-+]?) \s*{_CURRENCY}?\s* (?P<inner_sign>[-+]?)
    (?P<digits>[\d.,][\d.,'’\s]*?) (?P<exponent>[eE][-+]?\d+)?
    \s*{_CURRENCY}?\s* (?P<percent>%?)
    (?(bracket)\))""",
    re.VERBOSE,
)
_ACCOUNTANTS_ZERO = re.compile(rf"{_CURRENCY} *-|- *{_CURRENCY}")
# For each decimal mark: the whole part, which may be grouped in threes, and the fraction.
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{3}})+)(?:[{mark}](\d*))?")
    for mark, group in (".,", ",.")
}
_MONTH = re.compile(r"(0?[1-9]|1[0-2])\.(19|20)\d\d")  # 01.2024
_MAY_BE_DATE = re.compile(r"([0-3]?[1-9]|[1-3]0|(19|20)\d\d)\.(0[1-9]|1[0-2])\.?")  # 15.03, 2024.01
_THOUSANDS = re.compile(r"\D*[1-9]\d{0,2}(\.\d{3})+\D*")  # 1.800
_LONGEST = 400  # characters, which hold any float64 in full and keep the patterns quick
_JUDGED = 1000  # so many filled cells decide what a column holds
_CONVINCING = 5  # once one decimal mark leads by so many cells, the rest need not be read


def parse_number(cell: str, decimal: str | None) -> float | None:
    """Return the cell's value, NaN if it is missing, or None if it is text.

    If no ``decimal`` mark is known, a cell counts only if both marks give it the same value.
    """
    cell = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    if cell.casefold() in _WORD_VALUES:
        return _WORD_VALUES[cell.casefold()]
    if decimal == POINT_UNLESS_COMMA:
        decimal = None if "," in cell else "."
    if decimal == "." and _PLAIN.fullmatch(cell):
        return float(cell)
    if decimal is None:
        readings = {parse_number(cell, "."), parse_number(cell, ",")} - {None}
        return readings.pop() if len(readings) == 1 else None
    if _ACCOUNTANTS_ZERO.fullmatch(cell):
        return 0.0
    return _parse_formatted(cell, decimal) if len(cell) <= _LONGEST else None


def _parse_formatted(cell: str, decimal: str) -> float | None:
    """Parse a number that may have grouped digits, a currency, a percent sign or brackets."""
    parts = _FORMATTED.fullmatch(cell)
    if not parts:
        return None
    bracket, sign, inner_sign, body, exponent, percent = parts.groups("")
    signs = bracket + sign + inner_sign
    digits = _DIGITS[decimal].fullmatch(body)
    if not digits or not any(digits.groups()) or len(signs) > 1:
        return None
    if exponent and digits[1] and not digits[1].isdecimal():  # a mantissa is never grouped
        return None
    whole = re.sub(r"\D", "", digits[1])
    power = int(exponent[1:] or 0) - 2 * len(percent)
    value = float(f"{whole or 0}.{digits[2] or 0}e{power}")
    return -value if signs in ("(", "-") else value


def is_number(cell: str) -> bool:
    """Tell whether the cell is a number under either decimal mark."""
    if _PLAIN.fullmatch(cell):
        return True
    return not is_missing(cell) and any(parse_number(cell, mark) is not None for mark in ".,")


def are_booleans(cells: Sequence[str]) -> bool:
    """Tell whether a column's filled cells all say true or false."""
    return bool(cells) and all(cell.strip().casefold() in _BOOLEANS for cell in cells)


def is_missing(cell: str) -> bool:
    """Tell whether the cell is empty, or holds a word for a missing number."""
    return cell.strip().casefold() in _FOLDED_MISSING


def fold_name(name: str) -> str:
    """Return a column's name in a form that ignores case and spacing."""
    return " ".join(name.casefold().removeprefix("#").split())


def clean_level(cell: str) -> str:
    """Remove from a cell of text what cannot be seen: padding, hard spaces and loose accents."""
    return unicodedata.normalize("NFC", cell.replace("\xa0", " ").strip())


def take_filled(cells: Sequence[str], codes: Sequence[str] = ()) -> list[str]:
    """Return a column's first cells that are neither missing nor one of the user's codes for it."""
    filled = (cell for cell in cells if not is_missing(cell) and cell not in codes)
    return list(islice(filled, _JUDGED))


def judge_kind(cells: Sequence[str]) -> Literal["numeric", "text", "empty"]:
    """Judge a column by its filled cells. It is numeric if at least half of them are numbers."""
    if not cells:
        return "empty"
    if all(map(_MONTH.fullmatch, cells)):
        return "text"
    half = (len(cells) + 1) // 2
    return "numeric" if len(list(islice(filter(is_number, cells), half))) == half else "text"


def choose_decimal_marks(
    columns: Mapping[int, Sequence[str]], used: Sequence[int], separator: str
) -> dict[int, str | None]:
    """Return the decimal mark of each ``used`` column, or None where it is ambiguous.

    ``columns`` has the filled cells of all the numeric columns. A file has one mark: the one that
    most columns in use show, or else most of the others. If none shows any, it is a point, except
    between semicolons and in a column where a point may group thousands.
    """
    shown = {
        j: find_decimal_mark(cells)
        for j, cells in columns.items()
        if not all(map(_MAY_BE_DATE.fullmatch, cells))
    }
    # Between commas, "1,5" in a column that is not in use may well be a list.
    others = [mark for mark in shown.values() if mark != separator]
    votes = [shown[j] for j in used if shown.get(j)] or others
    if votes.count(",") > votes.count("."):
        return dict.fromkeys(used, ",")
    has_points = any("." in cell for cells in columns.values() for cell in cells)
    mark = None
    if votes.count(".") > votes.count(","):
        mark = "."
    elif separator == "," or (has_points and separator != ";"):
        mark = POINT_UNLESS_COMMA
    doubtful = {j for j in used if not shown.get(j) and _may_be_grouped(columns[j], separator)}
    return {j: None if j in doubtful else mark for j in used}


def _may_be_grouped(cells: Sequence[str], separator: str) -> bool:
    """Tell whether a column's points may all mark thousands, as in 1.800 €, or 1.800 below 900."""
    with_point = [cell for cell in cells if "." in cell]
    if not with_point or not all(map(_THOUSANDS.fullmatch, with_point)):
        return False
    if any("€" in cell for cell in with_point):
        return True
    without_point = [cell for cell in cells if "." not in cell and re.search("[1-9]", cell)]
    if separator == "," or not without_point:
        return False
    # A program that wrote 1.800 for 1.8 would also have written 45.000 for 45.
    if any(re.search(r"\.\d\d0", cell) for cell in with_point):
        return True
    # Hundreds are likely among thousands, and unlikely among numbers such as 1.812 and 2.745.
    has_hundreds = any(re.search(r"\d{3}", cell) for cell in without_point)
    return has_hundreds and not any(re.search(r"\d{3}\.", cell) for cell in with_point)


def find_decimal_mark(cells: Sequence[str]) -> str | None:
    """Return the mark under which more of a column's cells are numbers, if there is one."""
    lead = 0  # of the point over the comma
    for cell in (cell for cell in cells if "." in cell or "," in cell):
        lead += (parse_number(cell, ".") is not None) - (parse_number(cell, ",") is not None)
        if abs(lead) == _CONVINCING:
            break
    return "." if lead > 0 else "," if lead < 0 else None
