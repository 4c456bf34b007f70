"""The reader, which takes files one after another and accounts for every line and column."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._data.schema import ColumnSchema
from .._numerics.arrays import Array
from .._support.errors import get_message, mention
from .._support.files import PathLike
from .._support.progress import Progress
from .._support.text import escape_controls
from ._cells import (
    fold_name,
    judge_kind,
    take_filled,
)
from ._checker import CellChecker, CheckedLines
from ._columns import read_texts
from ._dates import DURATION, ISO
from ._options import ReadingOptions
from ._piece import BLANK, COMMENT, EMPTY, ROW, OpenTable, Piece
from ._roles import Header, Roles
from ._rows import FileRows
from ._sources import open_table
from ._totals import TotalsCheck


class FileReader:
    """Reads the same columns from one file after another, and counts what it does not use.

    The first file settles the roles, unless they are settled already. Their names are then no
    longer a user's typing, so that "2" is a heading and not the second column.

    Attributes
    ----------
    left_out : dict
        The columns that are not in use, each with the reason.
    used, dropped : int
        The rows that were used, and those dropped for a missing value.
    skipped : Counter
        The other lines, by reason.
    unused : Counter
        For each group that has a row which is not used, the number of its rows that were dropped.
    categorical : set of str
        The folded names of the columns that a file's own types mark as categories.
    """

    def __init__(self, roles: Roles, options: ReadingOptions, is_settled: bool = False) -> None:
        self.roles, self.options = roles, options
        self.left_out: dict[str, str] = {}
        self.used = self.dropped = 0
        self.skipped: Counter[str] = Counter()
        self.unused: Counter[tuple[str, ...]] = Counter()
        self.categorical: set[str] = set()
        self._is_settled = is_settled
        self._date_formats: dict[str, str] = {}
        self._last_width = 0

    def attach_date_formats(self, side: ColumnSchema) -> ColumnSchema:
        """Record in a fit's features or targets how their dates were written."""
        if not side.encoding:
            return side
        formats = {n: form for n, form in self._date_formats.items() if n in side.encoding.inputs}
        return side._replace(encoding=replace(side.encoding, date_formats=formats))

    def read_rows(self, paths: Sequence[PathLike]) -> Iterator[FileRows]:
        """Read the rows that count, of which there must be some."""
        for path in paths:
            yield from (lines.rows for lines in self.read_lines(path) if len(lines.rows.places))
        if not self.used:
            raise ValueError("no rows are left: each has a missing value or a weight of zero")

    def read_lines(self, path: PathLike) -> Iterator[CheckedLines]:
        """Read the lines below a file's header, a piece at a time. Errors name the file."""
        source = "standard input" if path == "-" else escape_controls(str(path))
        wanted = self.roles.named
        try:
            with open_table(path, wanted, self.options) as table:
                yield from _show_progress(self._read_table(table, source))
        except ValueError as error:
            raise ValueError(f"{source}: " + get_message(error)) from None

    def _read_table(self, table: OpenTable, source: str) -> Iterator[CheckedLines]:
        if not any(map(any, table.sample)):
            raise ValueError("it has no rows of data")
        header = Header(table, self.options)
        doubtful = self._settle_roles(header)
        checker = CellChecker(table, header, self.roles, self.options, source)
        self.categorical.update(map(fold_name, table.categorical))
        self.skipped.update(table.above)
        for name, form in checker.date_formats.items():
            if form not in (ISO, DURATION):
                self._date_formats.setdefault(name, form)

        totals = None
        if checker.marks and not self.options.keep_totals:
            # A row of totals has its label in a column of text, or in the first column.
            labelled = (j for j, kind in enumerate(header.kinds) if kind == "text" or j == 0)
            totals = TotalsCheck(table.unit, [j for j in labelled if j not in checker.marks])
        as_text = {*checker.text_places, *doubtful, *(totals.label_places if totals else ())}
        for piece in table.read_pieces(checker.marks, as_text):
            for j in doubtful:
                self._refuse_late_numbers(header.names[j], read_texts(piece.columns[j]))
            lines = checker.check(piece)
            self._count(piece, lines)
            if totals:
                totals.add(piece, lines.numbers)
            yield lines
        if totals:
            totals.finish()

    def _settle_roles(self, header: Header) -> list[int]:
        """Settle the columns in use, and return those that were left out on too few cells."""
        if not header.has_names and self._last_width not in (0, len(header.names)):
            raise ValueError(
                f"it has {len(header.names)} columns and no header, but the file before it has "
                f"{self._last_width}; give the files headers"
            )
        roles = self.roles
        if not self._is_settled:
            roles = header.resolve(roles)
            if self.options.date_format and "date" not in roles.kinds.values():
                option = mention("date_format")
                raise ValueError(
                    "no feature holds dates that fit " + option + "; name one that does"
                )
        self.roles, left_out, doubtful = header.choose_features(roles)
        self.left_out = left_out | self.left_out
        self._last_width, self._is_settled = len(header.names), True
        return doubtful

    def _refuse_late_numbers(self, name: str, cells: Array) -> None:
        if judge_kind(take_filled(cells.tolist(), self.options.missing)) == "numeric":
            problem = f"column {name!r} has numbers, but none in its first rows; name it in "
            raise ValueError(problem + mention("features") + " or in " + mention("exclude"))

    def _count(self, piece: Piece, lines: CheckedLines) -> None:
        counts = np.bincount(piece.kinds, minlength=COMMENT + 1).tolist()
        self.skipped += Counter(empty=counts[EMPTY] + counts[BLANK], comment=counts[COMMENT])
        self.skipped += Counter(
            {"inside quotes": piece.quoted_rows, "zero weight": lines.weightless}
        )
        self.used += len(lines.rows.places)
        self.dropped += counts[ROW] - len(lines.rows.places) - lines.weightless
        self.unused.update(lines.unused)


def _show_progress(pieces: Iterator[CheckedLines]) -> Iterator[CheckedLines]:
    """Count the rows on a terminal, once reading has taken half a second."""
    with Progress("rows") as progress:
        for lines in pieces:
            progress.advance(len(lines.kinds))
            yield lines
