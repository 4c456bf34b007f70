"""Files as a source of rows, which can be read again. It imports none of the solver."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Unpack

from .._data.checks import check_choice
from .._data.options import WeightType
from .._numerics.arrays import Array
from .._numerics.limits import MAX_COLUMNS, check_size, check_width
from .._support.errors import mention
from .._support.files import PathLike
from ._options import NameOrNames, ReadingKeywords, as_names, check_reading_options
from ._reader import FileReader
from ._roles import Roles
from ._rows import FileRows, gather_rows
from ._sources import as_paths

# Among fewer rows than this, a category that is within the limit on columns could pass for an id.
ROWS_FOR_LEVELS = 15_000


class TableKeywords(ReadingKeywords, total=False):
    """The keywords that say how to read files, and those that give columns their roles."""

    formula: str | None
    weights: str | int | None
    weight_type: WeightType
    exclude: NameOrNames


class Files:
    """The rows of some files, with a role for each column. The arguments are those of `fit`.

    After a first reading, ``reader`` has the account of every column and line.
    """

    def __init__(
        self,
        files: PathLike | Sequence[PathLike],
        target: NameOrNames | None = None,
        features: NameOrNames | None = None,
        by: NameOrNames | None = None,
        cluster: NameOrNames | None = None,
        /,  # so that the options of `scan`, which has no groups, cannot bring any
        *,
        formula: str | None = None,
        weights: str | int | None = None,
        weight_type: WeightType = "precision",
        exclude: NameOrNames = (),
        **options: Unpack[ReadingKeywords],
    ) -> None:
        if (target is None) == (formula is None) or (formula is not None and features is not None):
            raise ValueError(
                "give either "
                + mention("target")
                + ", with any "
                + mention("features")
                + ", or "
                + mention("formula")
            )
        if by is not None and not as_names(by):
            raise ValueError(mention("by") + " names no column; give one, or leave it out")
        check_choice(weight_type, "weight_type", ("precision", "frequency", "absolute"))
        if weights is None and weight_type != "precision":
            raise ValueError(
                mention("weight_type", weight_type) + " needs a column of " + mention("weights")
            )
        roles = Roles(
            as_names(target),
            None if features is None else as_names(features),
            None if weights is None else str(weights),
            as_names(by),
            cluster=as_names(cluster),
            excluded=as_names(exclude),
            formula=formula,
        )
        self.paths = as_paths(files, options.get("sheet"))
        self.weight_type = weight_type
        self.reader = FileReader(roles, check_reading_options(**options))
        self._read = self.reader.read_rows(self.paths)

    def check_repeatable(self, reason: str) -> None:
        """Refuse a stream, before it is read."""
        for path in self.paths:
            is_pipe = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
            if path == "-" or is_pipe:
                name = "standard input" if path == "-" else f"the pipe {os.fspath(path)}"
                raise ValueError(
                    f"{name} cannot be read twice, which is needed for "
                    + reason
                    + "; save it to a file first"
                )

    def start(self) -> None:
        """Set the parser to work on a first file of the ordinary kind, ahead of the first pass."""
        if os.path.isfile(self.paths[0]) and self.paths[0] != "-":
            self._read = chain([next(self._read)], self._read)

    def first(self, least: Callable[[FileRows], int] | None = None) -> Iterator[FileRows]:
        """The first reading, in pieces of at ``least`` so many rows."""
        return self._in_bulk(self._read, least)

    def again(self) -> Iterator[FileRows]:
        """Another reading, of the same rows."""
        options = replace(self.reader.options, keep_totals=True)  # they have been looked for
        reader = FileReader(self.reader.roles, options, is_settled=True)
        yield from self._in_bulk(reader.read_rows(self.paths))
        if reader.used != self.reader.used:
            raise ValueError("the rows changed between two readings; fit a copy of the file")

    def weights(self, rows: FileRows) -> Array | None:
        """Those of some rows."""
        return rows.get_numbers(name) if (name := self.reader.roles.weights) else None

    def _in_bulk(
        self, pieces: Iterator[FileRows], least: Callable[[FileRows], int] | None = None
    ) -> Iterator[FileRows]:
        """Rows enough at a time for their moments to be worth merging."""
        first = next(pieces)  # which settles the roles
        pieces = self._within_limits(chain([first], pieces))
        roles = self.reader.roles
        has_levels = roles.formula or "text" in roles.kinds.values()
        fewest = max(4 * len(first.columns), ROWS_FOR_LEVELS if has_levels else 0)
        yield from gather_rows(pieces, lambda rows: max(fewest, least(rows) if least else 0))

    def _within_limits(self, pieces: Iterator[FileRows]) -> Iterator[FileRows]:
        """Refuse a table that is too large both ways, before much of it is held."""
        for rows in pieces:
            width = len(self.reader.roles.features or ())
            height = self.reader.used
            check_width(width, min(width, height), "the table has", "Use fewer features.")
            if height > MAX_COLUMNS:
                check_size(
                    width, "the table has", "More are taken only from that many rows or fewer."
                )
            yield rows
