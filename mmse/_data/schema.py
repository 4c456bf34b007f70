"""What columns stand for. A fit keeps this, and matches other data and other moments by it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import numpy as np

from .._numerics.arrays import Array, freeze
from .arguments import count_rows, repeat_single_values
from .checks import as_numeric, check_choice, check_distinct, find_columns, format_names
from .columns import Columns, as_columns
from .frames import (
    Data,
    Native,
    PandasIndex,
    Recognised,
    Table,
    Values,
    is_instance,
    is_single_value,
    recognise,
)
from .options import Missing
from .parts import Indicators, Part
from .terms.encoding import CONSTANT, Encoding


class NewRows(NamedTuple):
    """New data. It is ``single`` if it came as one bare row. ``gaps`` masks incomplete rows."""

    columns: Columns
    single: bool
    gaps: Array | None


class ColumnSchema(NamedTuple):
    """The features or the targets: their number, any names, and how a frame gives them."""

    width: int
    names: tuple[str, ...] | None = None
    encoding: Encoding | None = None

    @classmethod
    def from_columns(cls, given: Columns) -> ColumnSchema:
        """Describe these columns."""
        return cls(given.width, given.names, given.encoding)

    @classmethod
    def from_encoding(cls, encoding: Encoding) -> ColumnSchema:
        """Describe the columns that an encoding makes."""
        return cls(len(encoding.columns), tuple(encoding.columns), encoding)

    @property
    def has_constant(self) -> bool:
        """Whether the model may have an intercept, which a formula's ``- 1`` forbids."""
        return self.encoding is None or self.encoding.has_constant

    def list_names(self, letter: str) -> tuple[str, ...]:
        """Return the names, or else the letter with each column's number."""
        if self.names is not None:
            return self.names
        is_lone_target = letter == "y" and self.width == 1
        return ("y",) if is_lone_target else tuple(f"{letter}{i}" for i in range(self.width))

    def find_positions(self, wanted: Native, label: str) -> list[int]:
        """Find some features' positions. A category's name stands for all of its columns."""
        if self.encoding and not isinstance(wanted, (slice, Integral)):
            asked = [wanted] if isinstance(wanted, str) else wanted
            wanted = [
                each for term in asked for each in self.encoding.list_term_columns(term) or [term]
            ]
        return find_columns(wanted, self.list_names("x"), label)

    def select(self, index: Sequence[int], letter: str) -> ColumnSchema:
        """Return some columns, which keep the names that they were shown under."""
        shown = self.list_names(letter)
        names = check_distinct((shown[i] for i in index), "columns")
        return ColumnSchema(
            len(names), names, self.encoding and replace(self.encoding, chosen=names)
        )

    def unite(self, other: ColumnSchema, letter: str) -> ColumnSchema:
        """Describe the columns of two sets of rows together, matched by name if both have names."""
        ours, theirs = self.encoding, other.encoding
        if ours and theirs and ours.is_like(theirs):
            return self if ours == theirs else ColumnSchema.from_encoding(ours.merge(theirs))
        is_named = self.names is not None and other.names is not None
        if self.width != other.width or (
            is_named and {*self.list_names(letter)} != {*other.list_names(letter)}
        ):
            what = "features" if letter == "x" else "targets"
            raise ValueError(
                f"unlike columns: one has the {self.width} {what} "
                f"{format_names(self.list_names(letter))}, "
                f"the other the {other.width} {what} {format_names(other.list_names(letter))}; "
                "select or rename them to match"
            )
        if ours and theirs:
            ours.merge(theirs)  # refuses transforms that have learnt different things
        return self if self.names is not None else other

    def remove_constant(self) -> ColumnSchema:
        """Recode for a model with no intercept, whose first category needs all its levels."""
        encoding = self.encoding
        if not encoding or encoding.chosen is not None or not encoding.has_constant:
            return self
        return ColumnSchema.from_encoding(replace(encoding, has_constant=False))

    def plan_recoding(self, new: ColumnSchema) -> tuple[list[int], Array]:
        """Express another coding by this one: return its columns' positions, and some weights.

        A column that this coding lacks is a weighted sum of these columns and the constant, and
        stands after them. The weights have shape (these columns + 1, lacking columns).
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
            for term, weight in self.encoding.expand_column(column).items():
                weights[-1 if term == CONSTANT else rows[term], j] = weight
        rows |= {column: self.width + j for j, column in enumerate(lacking)}
        return [rows[column] for column in new.encoding.columns.values()], weights

    def list_inputs(self, letter: str) -> tuple[str, ...]:
        """Return the names of the columns that new data must have."""
        return self.encoding.inputs if self.encoding else self.list_names(letter)

    def read(self, data: Data, label: str, missing: Missing = "raise") -> NewRows:
        """Read new data, and encode it as these columns."""
        drops = is_dropping(missing)
        # The commonest case is a matrix that is these columns already.
        needs_reading = drops or self.encoding
        if type(data) is np.ndarray and data.shape[1:] == (self.width,) and not needs_reading:
            return NewRows(Columns([as_numeric(data, label)], label), False, None)
        raw, single, _ = self.read_inputs(recognise(data, label), label, drops)
        if not drops:
            return NewRows(self.encode(raw, None), single, None)
        gaps = raw.find_gaps()
        return NewRows(self.encode(raw, ~gaps), single, gaps)

    def read_inputs(self, data: Recognised, label: str, allows_gaps: bool) -> NewRows:
        """Pick the inputs from new data: by name if both have names, and else by position."""
        inputs = self.list_inputs(label[0].lower())
        if isinstance(data, Values) and self.names and _is_row_of_frame(data, inputs):
            data = recognise(data.data.to_dict(), label)
        is_by_name = bool(self.names)
        if isinstance(data, Table):
            data, single = repeat_single_values(data, inputs)
            is_by_name = is_by_name or set(data.names) == set(inputs)
        else:
            single = is_single_value(data.data)
            data = Values([data.data]) if single else data
            if self.encoding and inputs:
                data, is_row = _name_by_position(data, inputs)
                single = single or is_row
        if not inputs:  # the model is a mean, so only the number of rows matters
            rows = 1 if single else count_rows(data)
            return NewRows(make_no_columns(rows, label, data.row_labels), single, None)
        wanted = inputs if is_by_name else None
        found = as_columns(data, label, wanted, allows_gaps=allows_gaps, is_raw=bool(self.encoding))
        if found.flat and found.rows == self.width > 1:  # one number for each feature
            return NewRows(Columns([found.to_array().T], label), True, None)
        return NewRows(found, single, None)

    def encode(self, raw: Columns, present: Array | None) -> Columns:
        """Make these columns from their inputs. Only the rows ``present`` need be sound."""
        found = encode_columns(raw, self.encoding, present) if self.encoding and raw.names else raw
        if found.width != self.width:
            inputs = self.list_inputs(raw.label[0].lower())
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

    def shape_by_target(self, values: Array) -> Native:
        """Give a result whose last axis is the targets the shape that the user gave y."""
        return freeze(values[..., 0] if self.flat else values)


def is_dropping(missing: str) -> bool:
    """Tell whether rows that lack a value are to be dropped."""
    return check_choice(missing, "missing", ("raise", "drop")) == "drop"


def get_named_parts(raw: Columns, encoding: Encoding) -> dict[str, Part]:
    """Return a frame's own columns, by name."""
    return dict(zip(raw.names or encoding.inputs, raw.split_columns(), strict=True))


def make_no_columns(rows: int, label: str, index: PandasIndex | None = None) -> Columns:
    """Make the features of ``y ~ 1``, which have rows but no column."""
    return Columns([Indicators(np.zeros(rows, int), 0)], label, (), False, index)


def encode_columns(
    raw: Columns, encoding: Encoding, present: Array | None, frequencies: Array | None = None
) -> Columns:
    """Make the model's columns from a frame's own. Only the rows ``present`` need be sound."""
    encoding, found = encoding.apply(
        get_named_parts(raw, encoding), present, raw.label, frequencies
    )
    found = found or [Indicators(np.zeros(raw.rows, int), 0)]  # a lone level has no column
    return Columns(found, raw.label, tuple(encoding.columns), raw.flat, raw.index, encoding)


def _is_row_of_frame(values: Values, inputs: tuple[str, ...]) -> bool:
    """Tell whether these values are a pandas series that holds a row, and not a column."""
    series = values.data
    return is_instance(series, "pandas", "Series") and (
        len(inputs) > 1 or inputs[0] in series.index
    )


def _name_by_position(values: Values, inputs: tuple[str, ...]) -> tuple[Recognised, bool]:
    """Give unnamed data the names of the inputs, and tell whether it is a single row.

    Data with another number of columns is left as it is, since it may be encoded already.
    """
    data = values.data
    if values.is_column and len(inputs) == 1:
        return replace(values, name=values.name or inputs[0]), False
    cells = data if isinstance(data, np.ndarray) else np.array(data, object)
    is_row = cells.shape == (len(inputs),) and len(inputs) > 1
    if is_row or (cells.ndim == 1 and len(inputs) == 1):
        cells = cells.reshape(-1, len(inputs))
    if cells.shape[1:] != (len(inputs),):
        return values, False
    return Table(inputs, cells.T.__getitem__, row_labels=values.row_labels), is_row
