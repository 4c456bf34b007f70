"""What columns stand for. A fit keeps this, and matches other data and other moments by it."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._numerics.arrays import Array, freeze
from .checks import check_choice, check_distinct, find_columns, format_names
from .columns import Columns, as_columns
from .frames import Table, as_table, is_instance
from .options import Missing
from .parts import Indicators
from .terms.encoding import CONSTANT, Encoding


class NewRows(NamedTuple):
    """New data. ``single`` is one row that came with no axis of rows; ``gaps`` lack a value."""

    columns: Columns
    single: bool
    gaps: Array | None


class ColumnSchema(NamedTuple):
    """The features or the targets: their number, any names, and how a frame gives them."""

    width: int
    names: tuple[str, ...] | None = None
    encoding: Encoding | None = None

    @classmethod
    def of(cls, given: Columns) -> ColumnSchema:
        """The side that these columns make."""
        return cls(given.width, given.names, given.encoding)

    @classmethod
    def coded_by(cls, encoding: Encoding) -> ColumnSchema:
        """The side that an encoding makes."""
        return cls(len(encoding.columns), tuple(encoding.columns), encoding)

    @property
    def has_constant(self) -> bool:
        """Whether the model may have an intercept, which a formula's ``- 1`` forbids."""
        return self.encoding is None or self.encoding.has_constant

    def shown(self, letter: str) -> tuple[str, ...]:
        """The names, or else the letter with each column's number."""
        if self.names is not None:
            return self.names
        is_lone_target = letter == "y" and self.width == 1
        return ("y",) if is_lone_target else tuple(f"{letter}{i}" for i in range(self.width))

    def positions(self, wanted: Any, label: str) -> list[int]:
        """Where some features stand. A category's name stands for all of its columns."""
        if self.encoding and not isinstance(wanted, (slice, Integral)):
            asked = [wanted] if isinstance(wanted, str) else wanted
            wanted = [each for term in asked for each in self.encoding.names_of(term) or [term]]
        return find_columns(wanted, self.shown("x"), label)

    def select(self, index: Sequence[int], letter: str) -> ColumnSchema:
        """Some columns, which keep the names that they were shown under."""
        shown = self.shown(letter)
        names = check_distinct((shown[i] for i in index), "columns")
        return ColumnSchema(
            len(names), names, self.encoding and replace(self.encoding, chosen=names)
        )

    def united(self, other: ColumnSchema, letter: str) -> ColumnSchema:
        """The side of both sets of rows. Columns match by name if both have names."""
        ours, theirs = self.encoding, other.encoding
        if ours and theirs and ours.is_like(theirs):
            return self if ours == theirs else ColumnSchema.coded_by(ours.united(theirs))
        is_named = self.names is not None and other.names is not None
        if self.width != other.width or (
            is_named and {*self.shown(letter)} != {*other.shown(letter)}
        ):
            what = "features" if letter == "x" else "targets"
            raise ValueError(
                f"unlike columns: one has the {self.width} {what} "
                f"{format_names(self.shown(letter))}, "
                f"the other the {other.width} {what} {format_names(other.shown(letter))}; "
                "select or rename them to match"
            )
        if ours and theirs:
            ours.united(theirs)  # refuses transforms that have learnt different things
        return self if self.names is not None else other

    def without_constant(self) -> ColumnSchema:
        """The side of a model with no intercept, whose first category needs all its levels."""
        encoding = self.encoding
        if not encoding or encoding.chosen is not None or not encoding.has_constant:
            return self
        return ColumnSchema.coded_by(replace(encoding, has_constant=False))

    def recoding(self, new: ColumnSchema) -> tuple[list[int], Array]:
        """Where the new columns stand among ours, followed by sums of ours and the constant.

        The sums' weights have shape (our columns + 1, sums).
        """
        if self.names is None or new.names is None:
            return list(range(new.width)), np.empty((self.width + 1, 0))
        places = {name: place for place, name in enumerate(self.names)}
        if not (self.encoding and new.encoding) or new.encoding.chosen is not None:
            return [places[name] for name in new.names], np.empty((self.width + 1, 0))
        rows = {column: row for row, column in enumerate(self.encoding.columns.values())}
        lacking = [column for column in new.encoding.columns.values() if column not in rows]
        weights = np.zeros((self.width + 1, len(lacking)))
        for j, column in enumerate(lacking):
            for term, weight in self.encoding.expansion(column).items():
                weights[-1 if term == CONSTANT else rows[term], j] = weight
        rows |= {column: self.width + j for j, column in enumerate(lacking)}
        return [rows[column] for column in new.encoding.columns.values()], weights

    def inputs(self, letter: str) -> tuple[str, ...]:
        """The columns that new data must have."""
        return self.encoding.inputs if self.encoding else self.shown(letter)

    def read(self, data: Any, label: str, missing: Missing = "raise") -> NewRows:
        """New data as these columns."""
        drops = is_dropping(missing)
        is_matrix = type(data) is np.ndarray and data.shape[1:] == (self.width,)
        if is_matrix and not (drops or self.encoding):  # the commonest case, and a quick one
            return NewRows(as_columns(data, label), False, None)
        raw, single, _ = self.gathered(data, label, drops)
        if not drops:
            return NewRows(self.coded(raw, None), single, None)
        gaps = raw.gaps()
        return NewRows(self.coded(raw, ~gaps), single, gaps)

    def gathered(self, data: Any, label: str, allows_gaps: bool) -> NewRows:
        """The `inputs` in new data: by name if both have names, and else by position."""
        inputs = self.inputs(label[0].lower())
        if not inputs:
            table = as_table(data, label)
            first = table.column(0) if table and table.names else data
            single = _is_cell(first)
            return NewRows(make_no_columns(1 if single else len(first), label), single, None)
        if self.names and _is_row_of_frame(data, inputs):
            data = data.to_dict()
        if table := as_table(data, label):
            single = _is_row(data, table)
            is_by_name = bool(self.names) or set(table.names) == set(inputs)
        else:
            single = _is_cell(data)
            is_by_name = bool(self.names)
            data = [data] if single else data
            if self.encoding:
                data, single = _named(data, inputs, single)
        wanted = inputs if is_by_name else None
        is_raw = bool(self.encoding)
        found = as_columns(data, label, wanted, allows_gaps=allows_gaps, is_raw=is_raw, table=table)
        if found.flat and found.rows == self.width > 1:  # one number for each feature
            return NewRows(Columns([found.parts[0][:].T], label), True, None)
        return NewRows(found, single, None)

    def coded(self, raw: Columns, present: Array | None) -> Columns:
        """These columns, from those `gathered`. Only the rows ``present`` need be sound."""
        found = encode_columns(raw, self.encoding, present) if self.encoding and raw.names else raw
        if found.width != self.width:
            inputs = self.inputs(raw.label[0].lower())
            raise ValueError(
                f"{raw.label} has {found.width} column(s); "
                f"give the fit's {len(inputs)}: {format_names(inputs)}"
            )
        return found


class Schema(NamedTuple):
    """Features come first, then targets. ``flat`` says that results have no axis of targets."""

    x: ColumnSchema
    y: ColumnSchema
    flat: bool

    def refuse_learning(self, how: str) -> None:
        """Refuse a transform that learns from all the rows, as they are fitted in parts."""
        for side in self.x, self.y:
            if side.encoding:
                side.encoding.refuse_learning(how)

    def shape_by_target(self, values: Array) -> Any:
        """Give a result whose last axis is the targets the shape that the user gave y."""
        return freeze(values[..., 0] if self.flat else values)


def is_dropping(missing: str) -> bool:
    """Whether rows that lack a value are to be dropped."""
    return check_choice(missing, "missing", ("raise", "drop")) == "drop"


def named_parts(raw: Columns, encoding: Encoding) -> dict[str, Any]:
    """A frame's own columns, by name."""
    return dict(zip(raw.names or encoding.inputs, raw.one_by_one(), strict=True))


def make_no_columns(rows: int, label: str, index: Any = None) -> Columns:
    """Make the features of ``y ~ 1``, which have rows but no column."""
    return Columns([Indicators(np.zeros(rows, int), 0)], label, (), False, index)


def encode_columns(
    raw: Columns, encoding: Encoding, present: Array | None, frequencies: Array | None = None
) -> Columns:
    """The model's columns, from a frame's own. Only the rows ``present`` need be sound."""
    encoding, found = encoding.apply(named_parts(raw, encoding), present, raw.label, frequencies)
    found = found or [Indicators(np.zeros(raw.rows, int), 0)]  # a lone level has no column
    return Columns(found, raw.label, tuple(encoding.columns), raw.flat, raw.index, encoding)


def _is_cell(value: object) -> bool:
    return value is None or np.isscalar(value) or isinstance(value, datetime.date)


def _is_row_of_frame(data: Any, inputs: tuple[str, ...]) -> bool:
    """Whether ``data`` is a pandas series that holds a row, and not a column."""
    return is_instance(data, "pandas", "Series") and (len(inputs) > 1 or inputs[0] in data.index)


def _is_row(data: Any, table: Table) -> bool:
    cells = map(table.column, range(len(table.names)))
    return not getattr(data, "shape", ()) and any(map(_is_cell, cells))


def _named(data: Any, inputs: tuple[str, ...], single: bool) -> tuple[Any, bool]:
    """Unnamed data as a frame's columns, by position, if it has as many. Else it is encoded."""
    if hasattr(data, "name") and len(inputs) == 1:
        return data if data.name else {inputs[0]: data}, single
    cells = data if isinstance(data, np.ndarray) else np.array(data, object)
    if cells.ndim == 1 and len(inputs) in (1, len(cells)):
        cells = cells.reshape(-1, len(inputs))
        single = single or len(inputs) > 1
    if cells.ndim == 2 and cells.shape[1] == len(inputs):
        return dict(zip(inputs, cells.T, strict=True)), single
    return data, single
