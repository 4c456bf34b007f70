"""From the pieces of a file to checked columns, with an account of every line."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .._data.parts import Labels
from .._data.schema import ColumnSchema
from .._numerics.arrays import Array
from .._support.files import PathLike
from .._support.text import escape_controls
from ._cells import MISSING_TEXT, decimal_marks, filled, is_number, key, kind, mark_shown
from ._choice import Header, Roles, as_names
from ._columns import labels, numbers, texts, times
from ._dates import ISO, date_format
from ._piece import BLANK, COMMENT, EMPTY, ROW, Marks, Piece, Table
from ._rows import Rows, taken
from ._sources import opened
from ._totals import Totals

_INFINITE = "{} is not finite; mend or delete it"
_MISSING = "the value is missing; fill it in, or use drop_missing=True"
_MISSING_TEXT = "{} marks a missing value; use drop_missing=True, or not_missing=... if it is none"
_NO_DATE = "{} is not a date in the column's format; mend it, or give date_format=..."
_NEGATIVE = "{} is a negative weight; a weight is a precision, 0 or more"
_NO_NUMBER = "{} is not a number; mend the cell, give it as missing=..., or do not use the column"
_NO_BOOLEAN = "{} is neither true nor false, as the cells above it are; mend it"
_AMBIGUOUS = '{} is ambiguous; give decimal="." or decimal=","'
_OTHER_MARK = "{} does not fit the file's decimal mark; mend it, or give the mark as decimal=..."


class Batch(NamedTuple):
    """Some lines. Those that are ``complete`` give the ``rows``, and ``kinds`` tells all apart."""

    rows: Rows
    copied: dict[str, Array]  # as typed, for every line
    complete: Array
    kinds: Array
    unused: Counter[tuple[str, ...]]  # the rows dropped under each group that has an unused row


@dataclass
class ReadingOptions:
    """How to read files, as `scan` describes it."""

    encoding: str = "utf-8"
    decimal: str | None = None
    drop_missing: bool = False
    keep_totals: bool = False
    missing: Any = ()
    sheet: Any = None
    date_format: str | None = None
    not_missing: Any = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ",", not {self.decimal!r}')
        if isinstance(self.missing, str) and self.missing in ("drop", "raise"):  # as in `mmse.fit`
            if self.drop_missing and self.missing == "raise":
                raise ValueError('missing="raise" contradicts drop_missing=True; give one')
            self.drop_missing, self.missing = self.missing == "drop", ()
        self.missing = [code.strip() for code in as_names(self.missing)]
        self.not_missing = as_names(self.not_missing)
        self.sheet = None if self.sheet is None else str(self.sheet)


@dataclass
class Reader:
    """Reads the same columns from one file after another. The first file settles their names.

    ``exact`` says that the roles are settled, and no user's typing: "2" is not the second column.
    """

    roles: Roles
    options: ReadingOptions
    exact: bool = False
    left_out: dict[str, str] = field(default_factory=dict)
    used: int = 0
    dropped: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    unused: Counter[tuple[str, ...]] = field(default_factory=Counter)  # as in `Batch`
    categorical: Collection[str] = ()  # by their type in the file
    date_formats: dict[str, str] = field(default_factory=dict)  # those met so far, by column
    _width: int = 0

    def attach_date_formats(self, side: ColumnSchema) -> ColumnSchema:
        """Record in a fit's features or targets how their dates were written."""
        if not side.encoding:
            return side
        formats = {n: self.date_formats[n] for n in side.encoding.inputs if n in self.date_formats}
        return side._replace(encoding=replace(side.encoding, date_formats=formats))

    def rows(self, paths: Sequence[PathLike]) -> Iterator[Rows]:
        """The rows that count, of which there must be some."""
        yield from (b.rows for path in paths for b in self.batches(path) if len(b.rows.places))
        if not self.used:
            raise ValueError("no rows are left: each has a missing value or a weight of zero")

    def batches(self, path: PathLike) -> Iterator[Batch]:
        """The lines below a file's header, a piece at a time. Errors name the file."""
        encoding, decimal, sheet = self.options.encoding, self.options.decimal, self.options.sheet
        source = "standard input" if path == "-" else escape_controls(str(path))
        try:
            with opened(path, self.roles.named, encoding, decimal, sheet) as table:
                yield from _with_progress(self._batches(table, source))
        except ValueError as error:
            raise ValueError(f"{source}: {error}") from None

    def _batches(self, table: Table, source: str) -> Iterator[Batch]:
        if not any(map(any, table.sample)):
            raise ValueError("it has no rows of data")
        header = Header(table, self.options.missing, self.options.date_format)
        unsure = self._choose(header)
        self.categorical = {*self.categorical, *map(key, table.categorical)}
        file = _File(table, header, self.roles, self.options, f"{source}: {table.unit}")
        self.date_formats = {n: f for n, f in file.formats.items() if f != ISO} | self.date_formats
        totals = None if self.options.keep_totals else Totals(table.unit)
        # A totals row has its label in a column of text, or in the first.
        labelled = [
            j for j, kind in enumerate(header.kinds) if totals and (kind == "text" or not j)
        ]
        labelled = [j for j in labelled if j not in file.marks]
        self.skipped.update(table.above)
        for piece in table.pieces(file.marks, {*file.text, *labelled, *unsure}):
            for j in unsure:
                cells = filled(texts(piece.columns[j]).tolist(), self.options.missing)
                if kind(cells) == "numeric":
                    raise ValueError(
                        f"column {header.names[j]!r} has numbers, but none in its first rows; "
                        "name it in features=... or in exclude=..."
                    )
            batch, summable, weightless = file.batch(piece)
            counts = np.bincount(piece.kinds, minlength=4).tolist()
            self.skipped += Counter(empty=counts[EMPTY] + counts[BLANK], comment=counts[COMMENT])
            self.skipped += Counter({"inside quotes": piece.quoted_rows, "zero weight": weightless})
            self.used += len(batch.rows.places)
            self.dropped += counts[ROW] - len(batch.rows.places) - weightless
            self.unused.update(batch.unused)
            if totals and summable:
                totals.add(piece, labelled, summable)
            yield batch
        if totals:
            totals.check()

    def _choose(self, header: Header) -> list[int]:
        """Settle the columns in use, and return those left out on too little evidence."""
        if not header.given and self._width not in (0, len(header.names)):
            raise ValueError(
                f"it has {len(header.names)} columns and no header, but the file before it has "
                f"{self._width}; give the files headers"
            )
        roles = self.roles if self.exact else header.resolved(self.roles)
        if self.options.date_format and not (self.exact or "date" in roles.kinds.values()):
            raise ValueError("no feature holds dates that fit date_format=...; name one that does")
        self.roles, left_out, unsure = header.choose(roles)
        self.left_out = left_out | self.left_out
        self._width, self.exact = len(header.names), True
        return unsure


class _Fault(NamedTuple):
    lines: Array  # which have it
    name: str
    problem: str


class _File:
    """Where the columns in use stand in one file, and how their cells are read and checked."""

    def __init__(
        self, table: Table, header: Header, roles: Roles, options: ReadingOptions, source: str
    ) -> None:
        self.unit, self.roles, self.options, self.source = table.unit, roles, options, source
        self.places = {n: header.place(n) for n in [*roles.fitted, *roles.labels, *roles.copied]}
        self.numbers = [
            name
            for name in dict.fromkeys(roles.fitted)
            if roles.kinds.get(name, "boolean") == "boolean"
        ]
        self.levelled = [name for name in roles.fitted if roles.kinds.get(name) == "text"]
        self.formats = {
            name: date_format(name, header.cells[self.places[name]], options.date_format)
            for name in roles.fitted
            if roles.kinds.get(name) == "date"
        }
        self.marks = _marks(table, header, [self.places[n] for n in self.numbers], options.decimal)
        text = *self.levelled, *self.formats, *roles.labels, *roles.copied
        self.text = {self.places[name] for name in text}
        # A file with types has its own mark for a gap, so none of its words is one.
        self.exact = set(options.not_missing)
        words = MISSING_TEXT - self.exact if table.is_text else ()
        self.gaps = {"", *words, *options.missing}

    def batch(self, piece: Piece) -> tuple[Batch, list[Array], int]:
        """The piece once its cells are known sound, its numbers, and its rows of zero weight."""
        cells = {name: piece.columns[j] for name, j in self.places.items()}
        columns: dict[str, Any] = {}
        text, gaps, faults = {}, [], []
        for name in self.numbers:
            mark = self.marks[self.places[name]]
            columns[name], missing, bad = numbers(cells[name], mark, self.options.missing)
            gaps.append(_Fault(missing, name, _MISSING))
            faults.append(_Fault(bad, name, _NO_NUMBER))
            faults.append(_Fault(np.isinf(columns[name]), name, _INFINITE))
            if self.roles.kinds.get(name) == "boolean":
                faults.append(_Fault(~np.isin(columns[name], (0, 1)), name, _NO_BOOLEAN))
                columns[name] = columns[name].astype(bool)
        for name, form in self.formats.items():
            columns[name], missing, bad = times(cells[name], form, self.options.missing)
            gaps.append(_Fault(missing, name, _MISSING))
            faults.append(_Fault(bad, name, _NO_DATE))
        for name in *self.levelled, *self.roles.labels:
            text[name], missing = labels(cells[name], self.gaps, self.exact)
            gaps.append(_Fault(missing, name, _MISSING_TEXT))
        columns |= {name: text[name] for name in self.levelled}

        complete = (piece.kinds == ROW) & ~np.any([gap.lines for gap in gaps], axis=0)
        weightless = np.zeros_like(complete)
        if weights := self.roles.weights:
            faults.append(_Fault(columns[weights].real < 0, weights, _NEGATIVE))
            is_blank = gaps[self.numbers.index(weights)].lines
            weightless = (piece.kinds == ROW) & (columns[weights] == 0) & ~is_blank
            complete &= ~weightless
        self._refuse_first(piece, faults if self.options.drop_missing else faults + gaps)

        chosen = slice(None) if complete.all() else complete
        places = piece.places[chosen]
        rows = Rows(
            {name: taken(values, chosen) for name, values in columns.items()},
            {name: taken(text[name], chosen) for name in self.roles.labels},
            np.broadcast_to(np.array(self.source, object), len(places)),
            places,
        )
        copied = {name: texts(cells[name]) for name in self.roles.copied}
        unused = self._unused(text, gaps, (piece.kinds == ROW) & ~complete, weightless)
        batch = Batch(rows, copied, complete, piece.kinds, unused)
        return batch, [columns[name] for name in self.numbers], int(weightless.sum())

    def _unused(
        self, text: dict[str, Labels], gaps: list[_Fault], lines: Array, weightless: Array
    ) -> Counter[tuple[str, ...]]:
        """The groups of some lines, each with the number of those that were dropped."""
        by = self.roles.by
        lines = lines & ~np.any([gap.lines for gap in gaps if gap.name in by], axis=0)
        cells = ([text[name].levels[code] for code in text[name].codes[lines]] for name in by)
        found: Counter[tuple[str, ...]] = Counter()
        is_dropped = (~weightless[lines]).tolist()
        for group, count in zip(zip(*cells, strict=True), is_dropped, strict=False):
            found[group] += count
        return found

    def _refuse_first(self, piece: Piece, faults: list[_Fault]) -> None:
        wrong = np.array([fault.lines & (piece.kinds == ROW) for fault in faults])
        if not wrong.any():
            return
        row = int(wrong.any(axis=0).argmax())
        _, name, problem = faults[wrong[:, row].argmax()]
        cell = texts(piece.columns[self.places[name]][row : row + 1])[0].strip()
        if problem == _NO_NUMBER and is_number(cell):
            problem = _OTHER_MARK if self.marks[self.places[name]] in (".", ",") else _AMBIGUOUS
        if problem == _MISSING_TEXT and cell in ("", *self.options.missing):
            problem = _MISSING
        place = f"{self.unit} {piece.places[row]}, column {name!r}"
        raise ValueError(f"{place}: {problem.format(f'{cell!r:.60}')}")


def _marks(table: Table, header: Header, used: list[int], decimal: str | None) -> Marks:
    if decimal:
        return dict.fromkeys(used, decimal)
    if table.separator is None:  # numbers stored as text say nothing about other columns
        return {j: mark_shown(header.cells[j]) for j in used}
    numeric = {j for j, kind in enumerate(header.kinds) if kind == "numeric"}
    return decimal_marks({j: header.cells[j] for j in {*numeric, *used}}, used, table.separator)


def _with_progress(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Count the rows on a terminal, once reading has taken half a second."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield from batches
        return
    from tqdm import tqdm

    with tqdm(unit=" rows", unit_scale=True, delay=0.5, leave=False) as bar:
        for batch in batches:
            bar.update(len(batch.kinds))
            yield batch
