"""The cells of a piece, converted and checked. The first bad one is refused by its line."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.parts import Labels
from .._numerics.arrays import Array
from .._support.errors import mention
from ._cells import (
    MISSING_TEXT,
    choose_decimal_marks,
    find_decimal_mark,
    is_number,
)
from ._columns import read_levels, read_numbers, read_texts, read_times
from ._dates import DURATION, choose_date_format
from ._options import ReadingOptions
from ._piece import ROW, DecimalMarks, OpenTable, Piece
from ._roles import Header, Roles
from ._rows import FileColumn, FileRows

# What can be wrong with a cell. In a message, all but the first follow the cell's own text.
_MISSING = "the value is missing; fill it in, or use " + mention("drop_missing", True)
_MISSING_WORD = (
    "marks a missing value; use "
    + mention("drop_missing", True)
    + ", or "
    + mention("not_missing")
    + " if it is a level"
)
_INFINITE = "is not finite; mend or delete it"
_NO_DATE = "is not a date in the column's format; mend it, or give " + mention("date_format")
_NO_DURATION = "is not a duration or a time of day, as the column's other cells are; mend it"
_NO_BOOLEAN = "is neither true nor false, as the cells above it are; mend it"
_NEGATIVE = "is a negative weight; a weight is a precision, 0 or more"
_NO_NUMBER = (
    "is not a number; mend the cell, give it as "
    + mention("missing")
    + ", or do not use the column"
)
_AMBIGUOUS = "is ambiguous; give " + mention("decimal", ".") + " or " + mention("decimal", ",")
_OTHER_MARK = "does not fit the file's decimal mark; mend it, or give the mark as " + mention(
    "decimal"
)


class CheckedLines(NamedTuple):
    """The lines of one piece, once their cells are known to be sound."""

    rows: FileRows  # of the lines that are complete
    is_complete: Array
    kinds: Array  # as in `Piece`
    copied: dict[str, Array]  # the copied columns as typed, for every line
    numbers: list[Array]  # the numeric columns for every line, with 0 for a missing value
    weightless: int  # how many rows have a weight of zero
    unused: Counter[tuple[str, ...]]  # as in `FileReader`


class _CellFault(NamedTuple):
    lines: Array  # whether each line has it
    name: str  # of the column
    problem: str


class CellChecker:
    """Knows where the columns in use stand in one file, and converts and checks their cells."""

    def __init__(
        self, table: OpenTable, header: Header, roles: Roles, options: ReadingOptions, source: str
    ) -> None:
        self._roles, self._options = roles, options
        self._unit, self._source = table.unit, f"{source}: {table.unit}"
        self._optional = [n for n in roles.optional if header.has(n) and n not in roles.fitted]
        names = *roles.fitted, *roles.labels, *roles.copied, *self._optional
        self._places = {name: header.find(name) for name in names}
        kinds = {name: roles.kinds.get(name) for name in roles.fitted}
        self._numbers = [name for name, kind in kinds.items() if kind in (None, "boolean")]
        self._texts = [name for name, kind in kinds.items() if kind == "text"]
        self.date_formats = {
            name: choose_date_format(
                name,
                header.cells[self._places[name]],
                options.date_format,
                options.fitted_date_formats.get(name),
            )
            for name, kind in kinds.items()
            if kind == "date"
        }
        as_numbers = [self._places[name] for name in (*self._numbers, *self._optional)]
        self.marks = _choose_marks(table, header, as_numbers, options)
        as_text = *self._texts, *self.date_formats, *roles.labels, *roles.copied
        # A fit of the mean predicts from no column, but one is needed to count the rows.
        self.text_places = {self._places[name] for name in as_text} if names else {0}
        self._known_levels = set(options.not_missing)
        # A file with types has its own mark for a missing value, so none of its words is one.
        words = MISSING_TEXT - self._known_levels if table.is_text else ()
        self._missing_words = {"", *words, *options.missing}

    def check(self, piece: Piece) -> CheckedLines:
        """Convert a piece's cells, refuse the first bad one, and keep the rows that count."""
        roles = self._roles
        values, texts, gaps, faults = self._convert(piece)
        is_row = piece.kinds == ROW
        is_complete = is_row & ~np.any([gap.lines for gap in gaps], axis=0)
        is_weightless = np.zeros_like(is_row)
        if roles.weights:
            is_blank = next(gap.lines for gap in gaps if gap.name == roles.weights)
            is_weightless = is_row & (values[roles.weights] == 0) & ~is_blank
            is_complete &= ~is_weightless
        self._refuse_first(piece, faults if self._options.drop_missing else faults + gaps)

        kept = slice(None) if is_complete.all() else is_complete
        kept_texts = {name: replace(text, codes=text.codes[kept]) for name, text in texts.items()}
        columns: dict[str, FileColumn] = {name: column[kept] for name, column in values.items()}
        columns |= {name: kept_texts[name] for name in self._texts}
        places = piece.places[kept]
        sources = np.broadcast_to(np.array(self._source, object), len(places))
        return CheckedLines(
            FileRows(columns, {name: kept_texts[name] for name in roles.labels}, sources, places),
            is_complete,
            piece.kinds,
            {name: read_texts(piece.columns[self._places[name]]) for name in roles.copied},
            [values[name] for name in self._numbers],
            int(is_weightless.sum()),
            self._count_unused(texts, gaps, is_row & ~is_complete, is_weightless),
        )

    def _convert(
        self, piece: Piece
    ) -> tuple[dict[str, Array], dict[str, Labels], list[_CellFault], list[_CellFault]]:
        """Return a piece's numbers and times, its text, its missing values and its bad cells."""
        cells = {name: piece.columns[j] for name, j in self._places.items()}
        codes = self._options.missing
        values, texts, gaps, faults = {}, {}, [], []
        for name in *self._numbers, *self._optional:
            numbers, missing, bad = read_numbers(cells[name], self.marks[self._places[name]], codes)
            faults.append(_CellFault(bad, name, _NO_NUMBER))
            faults.append(_CellFault(np.isinf(numbers), name, _INFINITE))
            if name == self._roles.weights or name in self._optional:
                faults.append(_CellFault(numbers.real < 0, name, _NEGATIVE))
            if name in self._optional:
                numbers = np.where(missing, np.nan, numbers)
            else:
                gaps.append(_CellFault(missing, name, _MISSING))
            if self._roles.kinds.get(name) == "boolean":
                faults.append(_CellFault((numbers != 0) & (numbers != 1), name, _NO_BOOLEAN))
                numbers = numbers.astype(bool)
            values[name] = numbers
        for name, form in self.date_formats.items():
            values[name], missing, bad = read_times(cells[name], form, codes)
            gaps.append(_CellFault(missing, name, _MISSING))
            faults.append(_CellFault(bad, name, _NO_DURATION if form == DURATION else _NO_DATE))
        for name in *self._texts, *self._roles.labels:
            texts[name], missing = read_levels(cells[name], self._missing_words, self._known_levels)
            gaps.append(_CellFault(missing, name, _MISSING_WORD))
        return values, texts, gaps, faults

    def _count_unused(
        self,
        texts: dict[str, Labels],
        gaps: list[_CellFault],
        is_unused: Array,
        is_weightless: Array,
    ) -> Counter[tuple[str, ...]]:
        """Find the groups of the rows that are not used, and count the dropped rows of each."""
        by = self._roles.by
        lines = is_unused & ~np.any([gap.lines for gap in gaps if gap.name in by], axis=0)
        labels = ([texts[name].levels[code] for code in texts[name].codes[lines]] for name in by)
        counts: Counter[tuple[str, ...]] = Counter()
        is_dropped = (~is_weightless[lines]).tolist()
        for group, count in zip(zip(*labels, strict=True), is_dropped, strict=False):
            counts[group] += count
        return counts

    def _refuse_first(self, piece: Piece, faults: list[_CellFault]) -> None:
        """Raise for the first line that has any of these faults."""
        is_wrong = np.array([fault.lines & (piece.kinds == ROW) for fault in faults])
        if not is_wrong.any():
            return
        row = int(is_wrong.any(axis=0).argmax())
        _, name, problem = faults[is_wrong[:, row].argmax()]
        place = self._places[name]
        cell = read_texts(piece.columns[place][row : row + 1])[0].strip()
        if problem == _NO_NUMBER and is_number(cell):
            problem = _OTHER_MARK if self.marks[place] in (".", ",") else _AMBIGUOUS
        if problem == _MISSING_WORD and cell in ("", *self._options.missing):
            problem = _MISSING
        quoted = "" if problem == _MISSING else f"{cell!r:.60} "
        raise ValueError(f"{self._unit} {piece.places[row]}, column {name!r}: {quoted}" + problem)


def _choose_marks(
    table: OpenTable, header: Header, used: list[int], options: ReadingOptions
) -> DecimalMarks:
    """Choose the decimal mark of each column of numbers that is in use."""
    if options.decimal:
        return dict.fromkeys(used, options.decimal)
    if table.separator is None:  # numbers that are stored as text say nothing of other columns
        return {j: find_decimal_mark(header.cells[j]) for j in used}
    numeric = {*used, *(j for j, kind in enumerate(header.kinds) if kind == "numeric")}
    return choose_decimal_marks({j: header.cells[j] for j in numeric}, used, table.separator)
