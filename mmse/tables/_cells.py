"""What a cell of text means: a number as spreadsheets write them, a gap, or neither."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "?", "-")
# A decimal mark that is a point by custom alone, so that a comma is not read as grouping digits.
POINT_UNLESS_COMMA = ".?"
_WORDS = {"true": 1.0, "false": 0.0} | {word.casefold(): math.nan for word in MISSING}
_PLAIN = re.compile(r"-?\d+(\.\d+)?")
_MONEY = r"\s*[$€£¥₹]?\s*"
_DRESSED = re.compile(
    rf"(?:[$€£¥₹]\s*(?=\())?(\()?([-+]?){_MONEY}([-+]?)([\d.,][\d.,'’\s]*?)([eE][-+]?\d+)?{_MONEY}(%?)(?(1)\))"
)
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{3}})+)(?:[{mark}](\d*))?")
    for mark, group in (".,", ",.")
}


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
    if len(cell) > 400 or not (dressed := _DRESSED.fullmatch(cell)):
        return None
    bracket, sign, inner_sign, body, exponent, percent = dressed.groups("")
    digits = _DIGITS[decimal].fullmatch(body)
    if not digits or not any(digits.groups()) or len(signs := bracket + sign + inner_sign) > 1:
        return None
    if exponent and digits[1] and not digits[1].isdecimal():  # a mantissa is never grouped
        return None
    whole, power = re.sub(r"\D", "", digits[1]), int(exponent[1:] or 0) - 2 * len(percent)
    value = float(f"{whole or 0}.{digits[2] or 0}e{power}")
    return -value if signs in ("(", "-") else value


@lru_cache(maxsize=4096)
def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return any(
        value is not None and value == value for value in (number(cell, mark) for mark in ".,")
    )


def is_missing(cell: str) -> bool:
    """Whether the cell is empty, or a word for that."""
    return math.isnan(_WORDS.get(cell.strip().casefold(), 0))


def decimal_mark(columns: Iterable[Iterable[str]]) -> str | None:
    """The mark that most columns call for, or None if they do not tell."""
    votes = 0
    for column in columns:
        marked = [cell for cell in column if "." in cell or "," in cell]
        lean = sum((number(c, ".") is not None) - (number(c, ",") is not None) for c in marked)
        votes += (lean > 0) - (lean < 0)
    return "." if votes > 0 else "," if votes < 0 else None


def key(name: str) -> str:
    """A column's name without regard to case and spacing."""
    return " ".join(name.casefold().removeprefix("#").split())
