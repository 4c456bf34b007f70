"""What a cell of text means: a number as spreadsheets write them, a gap, or neither."""

from __future__ import annotations

import math
import re
import string
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import islice

# pandas', R's, Excel's and SQL's words for a gap, then Stata's.
_WORDS_FOR_GAP = "NA N/A n/a #N/A NaN nan NULL null None <NA> ? -"
MISSING = ("", *_WORDS_FOR_GAP.split(), ".", *(f".{letter}" for letter in string.ascii_lowercase))
# Among text, three of those are as likely to be levels, and a spreadsheet's errors are none.
MISSING_TEXT = {*MISSING, "#DIV/0!", "#NAME?", "#NUM!", "#REF!", "#VALUE!"} - {"None", "?", "-"}
# A decimal mark that is a point by custom alone, so that a comma is not read as grouping digits.
POINT_UNLESS_COMMA = ".?"
_GAPS = {word.casefold() for word in MISSING}
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(_GAPS, math.nan)
_PLAIN = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_MONEY = r"\s*[$€£¥₹]?\s*"
_DRESSED = re.compile(
    rf"(?:[$€£¥₹]\s*(?=\())?(\()?([-+]?){_MONEY}([-+]?)([\d.,][\d.,'’\s]*?)([eE][-+]?\d+)?{_MONEY}(%?)(?(1)\))"
)
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{3}})+)(?:[{mark}](\d*))?")
    for mark, group in (".,", ",.")
}
_MONTH = re.compile(r"(0?[1-9]|1[0-2])\.(19|20)\d\d")
_MAY_BE_DATE = re.compile(r"([0-3]?[1-9]|[1-3]0|(19|20)\d\d)\.(0[1-9]|1[0-2])\.?")  # 15.03, 2024.01
_THOUSANDS = re.compile(r"\D*[1-9]\d{0,2}(\.\d{3})+\D*")
_LONGEST = 400  # characters, which hold any float64 in full and keep the pattern quick
_JUDGED = 1000  # filled cells that decide whether a column is numeric
_CONVINCING = 5  # cells by which one decimal mark must lead, for the rest to be spared


def number(cell: str, decimal: str | None) -> float | None:
    """The cell's value, NaN if it is missing, or None if it is text.

    With no ``decimal`` mark known, a cell counts only if every reading of it agrees.
    """
    cell = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    if (word := _WORDS.get(cell.casefold())) is not None:
        return word
    if decimal == POINT_UNLESS_COMMA:
        decimal = None if "," in cell else "."
    if decimal == "." and _PLAIN.fullmatch(cell):
        return float(cell)
    if decimal is None:
        readings = {number(cell, "."), number(cell, ",")} - {None}
        return readings.pop() if len(readings) == 1 else None
    if re.fullmatch(r"[$€£¥₹] *-|- *[$€£¥₹]", cell):  # an accountant's zero
        return 0.0
    if len(cell) > _LONGEST or not (dressed := _DRESSED.fullmatch(cell)):
        return None
    bracket, sign, inner_sign, body, exponent, percent = dressed.groups("")
    digits = _DIGITS[decimal].fullmatch(body)
    if not digits or not any(digits.groups()) or len(signs := bracket + sign + inner_sign) > 1:
        return None
    if exponent and digits[1] and not digits[1].isdecimal():  # a mantissa is never grouped
        return None
    whole = re.sub(r"\D", "", digits[1])
    power = int(exponent[1:] or 0) - 2 * len(percent)
    value = float(f"{whole or 0}.{digits[2] or 0}e{power}")
    return -value if signs in ("(", "-") else value


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    if _PLAIN.fullmatch(cell):
        return True
    return not is_missing(cell) and any(number(cell, mark) is not None for mark in ".,")


def are_booleans(cells: Sequence[str]) -> bool:
    """Tell whether a column's filled cells all say true or false."""
    return bool(cells) and all(cell.strip().casefold() in ("true", "false") for cell in cells)


def is_missing(cell: str) -> bool:
    """Whether the cell is empty, or a word for that."""
    return cell.strip().casefold() in _GAPS


def key(name: str) -> str:
    """A column's name without regard to case and spacing."""
    return " ".join(name.casefold().removeprefix("#").split())


def level(cell: str) -> str:
    """A cell of text without what cannot be seen: padding, hard spaces, and loose accents."""
    return unicodedata.normalize("NFC", cell.replace("\xa0", " ").strip())


def filled(cells: Sequence[str], codes: Sequence[str] = ()) -> list[str]:
    """A column's first cells that are not missing, and are none of the user's ``codes`` for it."""
    found = (cell for cell in cells if cell.strip().casefold() not in _GAPS and cell not in codes)
    return list(islice(found, _JUDGED))


def kind(cells: Sequence[str]) -> str:
    """Say "numeric" if at least half of a column's `filled` cells are numbers, else what it is."""
    if not cells:
        return "empty"
    if all(map(_MONTH.fullmatch, cells)):
        return "text"
    half = (len(cells) + 1) // 2
    return "numeric" if len(list(islice(filter(is_number, cells), half))) == half else "text"


def decimal_marks(
    columns: Mapping[int, Sequence[str]], used: Sequence[int], separator: str
) -> dict[int, str | None]:
    """The decimal mark of each ``used`` column, or None, from the `filled` cells of numeric ones.

    A file has one mark: that which most columns in use show, or else most of the others. If none
    does, it is a point, except between semicolons and in a column where it may group thousands.
    """
    witnesses = {j: c for j, c in columns.items() if not all(map(_MAY_BE_DATE.fullmatch, c))}
    shown = {j: mark_shown(cells) for j, cells in witnesses.items()}
    # Between commas, "1,5" in a column out of use may well be a list.
    others = [mark for mark in shown.values() if mark != separator]
    votes = [shown[j] for j in used if shown.get(j)] or others
    if votes.count(",") > votes.count("."):
        return dict.fromkeys(used, ",")
    has_points = any("." in cell for cells in columns.values() for cell in cells)
    customary = separator == "," or (has_points and separator != ";")
    mark = "." if votes.count(".") > votes.count(",") else POINT_UNLESS_COMMA if customary else None
    doubtful = {j for j in used if not shown.get(j) and _may_be_grouped(columns[j], separator)}
    return {j: None if j in doubtful else mark for j in used}


def _may_be_grouped(cells: Sequence[str], separator: str) -> bool:
    """Whether a column's points may all mark thousands, as in 1.800 €, or in 1.800 below 900."""
    pointed = [cell for cell in cells if "." in cell]
    if not pointed or not all(map(_THOUSANDS.fullmatch, pointed)):
        return False
    if any("€" in cell for cell in pointed):
        return True
    bare = [cell for cell in cells if "." not in cell and re.search("[1-9]", cell)]
    if separator == "," or not bare:
        return False
    # Whatever wrote 1.800 for 1.8 would have written 45.000 for 45.
    padded = any(re.search(r"\.\d\d0", cell) for cell in pointed)
    # Hundreds are at home among thousands, and not among 1.812 and 2.745.
    hundreds = any(re.search(r"\d{3}", cell) for cell in bare)
    return padded or (hundreds and not any(re.search(r"\d{3}\.", cell) for cell in pointed))


def mark_shown(cells: Sequence[str]) -> str | None:
    """The mark under which more of a column's cells are numbers, if there is one."""
    marked = (cell for cell in cells if "." in cell or "," in cell)
    lean = 0
    for cell in marked:
        lean += (number(cell, ".") is not None) - (number(cell, ",") is not None)
        if abs(lean) == _CONVINCING:
            break
    return "." if lean > 0 else "," if lean < 0 else None
