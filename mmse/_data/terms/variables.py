"""One variable of a model: a column or an expression, with what it learnt from the data."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Literal, NamedTuple

import numpy as np

from ..._numerics.arrays import Array
from ..._support.errors import RowError
from ..checks import LONG, format_names, make_nonfinite_row_error
from ..groups import MISSING
from ..parts import Days, Flags, Labels, Part, ZonedDays
from ..series import as_days, as_labels
from .expressions import Expression
from .syntax import Name, Node, format_tree, parse_expression
from .transforms import Memory


class RawColumns(NamedTuple):
    """A frame's own columns, from which variables are computed."""

    parts: Mapping[str, Part]
    label: str  # what messages call the frame
    present: Array | slice = slice(None)  # the rows that count; the others may hold anything
    frequencies: Array | None = None  # how many times each row counts


class Variable(NamedTuple):
    """A column as it stands, or an expression whose text is its name.

    Attributes
    ----------
    kind : {"number", "text", "code"}, or None until it has seen data
        A "code" is a category whose levels are numbers, and are sorted as numbers.
    levels : tuple of str
        The levels of a category that occur, with the reference first. A variable of several
        columns, such as ``poly(x, 3)``, has their numbers here.
    order : tuple of str
        Levels that come first, in this order. Any others are sorted.
    learnt : tuple of float
        The statistics that its transforms took from the fitted rows.
    dates, texts : tuple of str
        The inputs that hold dates, and those that hold text for an expression to compare.
    is_nest : bool
        Whether others are nested in it, as x is in ``b / x``. A boolean then becomes a category.
    """

    name: str
    is_expression: bool = False
    kind: Literal["number", "text", "code"] | None = None
    levels: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    learnt: tuple[float, ...] = ()
    dates: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    is_nest: bool = False

    @classmethod
    def from_tree(cls, tree: Node, is_nest: bool) -> Variable:
        """Make the variable of one factor in a formula."""
        if isinstance(tree, Name) and tree.spelling != f"Q({tree.column!r})":
            return cls(tree.column, is_nest=is_nest)
        return cls(format_tree(tree), is_expression=True, is_nest=is_nest)

    @property
    def is_category(self) -> bool:
        """Whether it stands for dummy columns."""
        return self.kind in ("text", "code")

    @property
    def expression(self) -> Expression | None:
        """What it computes, or None for a column as it stands."""
        return _make_expression(self.name) if self.is_expression else None

    @property
    def tree(self) -> Node:
        """Its tree, which is equal to that of any other spelling."""
        return self.expression.tree if self.expression else Name(self.name, self.name)

    @property
    def column(self) -> str | None:
        """The column that it is, as for ``year`` and ``C(year)``, or None if it does arithmetic."""
        return self.expression.column if self.expression else self.name

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that it is made from."""
        return tuple(self.expression.inputs) if self.expression else (self.name,)

    def read(self, raw: RawColumns) -> tuple[Variable, Part]:
        """Return the variable once it has seen data, and its numbers or its category's codes."""
        if self.kind is None:
            return self._learn(raw)
        values = self.compute(raw, Memory(self.learnt, raw.present))
        if self.is_category:
            return self, self.encode(as_labels(values, raw.label), raw)
        return self, values

    def _learn(self, raw: RawColumns) -> tuple[Variable, Part]:
        """Read the first data, which settle its kind, its levels and its transforms."""
        seen = self._learn_input_kinds(raw)
        memory = Memory(None, raw.present, raw.frequencies)
        values = seen.compute(raw, memory)
        seen = seen._replace(learnt=tuple(memory.learnt), is_nest=False)
        if self._is_category_of(values):
            labels = as_labels(values, raw.label)
            seen = seen.learn_levels(labels, raw.present)
            return seen, seen.encode(labels, raw)
        width = values.shape[1]
        numbered = tuple(str(j + 1) for j in range(width)) if width > 1 else ()
        return seen._replace(kind="number", levels=numbered), values

    def _learn_input_kinds(self, raw: RawColumns) -> Variable:
        dates = [name for name in self.inputs if isinstance(raw.parts[name], Days)]
        texts = []
        if (expression := self.expression) and not self.column:
            for name in self.inputs:
                is_text = isinstance(raw.parts[name], Labels)
                if is_text and name not in expression.numbers:
                    texts.append(name)
                elif is_text and name in expression.quoted:  # as in day > '2024-12-31'
                    dates.append(name)
                elif name in expression.quoted and name not in dates:
                    raise TypeError(
                        f"{self.name!r} compares the numbers in column {name!r} with text; "
                        "leave out the quotes, or convert the column"
                    )
        return self._replace(dates=tuple(dates), texts=tuple(texts))

    def _is_category_of(self, values: Part) -> bool:
        expression = self.expression
        if isinstance(values, Labels) or (expression and expression.is_category):
            return True
        is_boolean = isinstance(values, Flags) or values.dtype == bool
        return self.is_nest and (is_boolean or bool(expression and expression.is_boolean))

    def compute(self, raw: RawColumns, memory: Memory) -> Part:
        """Return the column as it is, or what the expression makes of its inputs."""
        expression, column = self.expression, self.column
        if expression is None or column is not None:
            (column,) = self.inputs
            return self._read_numbers(raw, column) if self.kind == "number" else raw.parts[column]
        for name in expression.quoted.intersection(self.dates):
            dates = self._read_numbers(raw, name)
            if isinstance(dates, ZonedDays) and name in expression.zoneless:
                raise expression.make_zone_error(name)
            if isinstance(dates, Days) and dates.source.dtype.kind == "m":
                raise TypeError(
                    f"{self.name} compares the durations in column {name!r} with a date; "
                    "give a number of days"
                )
        inputs = {
            name: as_labels(raw.parts[name], raw.label)
            if name in self.texts
            else self.read_floats(raw, name)
            for name in expression.inputs
        }
        values = expression.evaluate(inputs, memory)
        if not np.isfinite(values).all():
            self._refuse_undefined(inputs, values, raw)
        return values

    def _refuse_undefined(
        self, inputs: Mapping[str, Array | Labels], values: Array, raw: RawColumns
    ) -> None:
        """Name a gap in an input, or else a row that has no value, as for the log of 0."""
        numbers = {name: part[:] for name, part in inputs.items()}
        for name, x in numbers.items():
            if (row := _find_nonfinite(x, raw.present)) is not None:
                raise make_nonfinite_row_error(raw.label, x[row, 0], row, repr(name))
        if (row := _find_nonfinite(values, raw.present)) is not None:
            given = " and ".join(
                f"{name!r} is {x[row, 0]:g}"
                for name, x in numbers.items()
                if name not in self.texts
            )
            where = f", where {given}" if given else ""
            remedy = "leave such rows out, or change the formula"
            raise RowError(f"{self.name!r} is undefined", row, f"{where}; {remedy}")

    def _read_numbers(self, raw: RawColumns, name: str) -> Part:
        """Return an input that must hold numbers, or dates if it did in the fit."""
        part, label = raw.parts[name], f"{raw.label} column {name!r}"
        if name in self.dates and isinstance(part, Labels):
            return as_days(part, label)
        if isinstance(part, Labels):
            raise TypeError(f"{label} has {format_names(part.levels[:1])}, which is not a number")
        if isinstance(part, Days) != (name in self.dates) and not np.isnan(part[:]).all():
            wanted = "dates" if name in self.dates else "numbers"
            raise TypeError(f"{label} must hold {wanted}, as it did in the fit")
        return part

    def read_floats(self, raw: RawColumns, name: str) -> Array:
        """Return an input as float64 or wider, or as integers if float64 would round them."""
        values = self._read_numbers(raw, name)[:]
        floats = values.astype(np.result_type(values.dtype, float), copy=False)
        is_long = values.dtype.kind in "iu" and np.abs(floats).max(initial=0) >= LONG
        return values if is_long else floats

    def learn_levels(self, labels: Labels, present: Array | slice) -> Variable:
        """Return the category of these labels, with the levels that occur."""
        counts = np.bincount(labels.codes[present] + 1, minlength=len(labels.levels) + 1)[1:]
        occurring = {_name_level(labels.levels[i]) for i in counts.nonzero()[0]}
        is_code = all(isinstance(v, Real) and not isinstance(v, bool) for v in labels.levels)
        reference = self.expression.reference if self.expression else None
        order = labels.order if reference is None else (reference, *labels.order)
        category = self._replace(
            kind="code" if is_code else "text", order=tuple(dict.fromkeys(map(_name_level, order)))
        )
        return category._replace(levels=category.sort_levels(occurring))

    def sort_levels(self, levels: set[str]) -> tuple[str, ...]:
        """Put some levels in this category's order, with the reference first."""
        rest = sorted(levels.difference(self.order), key=Decimal if self.kind == "code" else None)
        return (*(level for level in self.order if level in levels), *rest)

    def encode(self, labels: Labels, raw: RawColumns) -> Array:
        """Return each row's place in `levels`. An absent row may get any."""
        places = {level: place for place, level in enumerate(self.levels)}
        given = map(_read_code, labels.levels) if self.kind == "code" else labels.levels
        names = list(map(_name_level, given))
        lookup = np.array([*(places.get(name, MISSING) for name in names), MISSING])
        codes = lookup.take(labels.codes)
        if codes[raw.present].min(initial=0) == MISSING:
            row = np.arange(len(codes))[raw.present][codes[raw.present].argmin()]
            fault, ending = "a missing value", "; drop or fill it"
            if labels.codes[row] != MISSING:
                fault = f"the level {names[labels.codes[row]]!r:.60}"
                ending = f", which the fit has not seen; its levels are {format_names(self.levels)}"
            raise RowError(fault, row, ending, raw.label, repr(self.name))
        return codes if isinstance(raw.present, slice) else codes.clip(0)

    def check_reference(self) -> None:
        """Refuse a reference level that the formula names and the rows lack."""
        reference = self.expression.reference if self.expression else None
        if reference is not None and _name_level(reference) != self.levels[0]:
            raise ValueError(
                f"{self.name} has no level {reference!r}; "
                f"its levels are {format_names(self.levels)}"
            )

    def merge(self, other: Variable) -> Variable:
        """Return the variable of both sets of rows."""
        if self.learnt != other.learnt:
            raise make_learning_error(self.name, "in chunks")
        if (self.kind, self.dates, self.texts) != (other.kind, other.dates, other.texts):
            raise ValueError(f"unlike columns: {self.name!r} is not of one kind in both")
        if not self.is_category:
            return self
        is_within = set(self.order) < set(other.order)
        both = self._replace(
            order=other.order if is_within else tuple(dict.fromkeys(self.order + other.order))
        )
        return both._replace(levels=both.sort_levels({*self.levels, *other.levels}))


@lru_cache(1024)  # each chunk of a stream, and each prediction, asks again
def _make_expression(text: str) -> Expression:
    return Expression(parse_expression(text))


def make_learning_error(name: str, how: str) -> ValueError:
    """Return the error for a transform that learns, on rows that are taken in parts."""
    return ValueError(
        f"{name} learns from all the rows at once, so it cannot be fitted {how}; write it with "
        "fixed numbers, such as I((x - 10) / 2), poly(x, 2, raw=True) or "
        "bs(x, knots=c(3, 6), Boundary.knots=c(0, 9))"
    )


def _find_nonfinite(values: Array, present: Array | slice) -> int | None:
    """Return the first row that is present and has a NaN or an infinity, if any does."""
    rows = np.arange(len(values))[present][~np.isfinite(values[present]).all(axis=1)]
    return rows[0] if len(rows) else None


def _name_level(level: object) -> str:
    """Return a level's name, which is the same for 4 and 4.0."""
    return str(int(level)) if isinstance(level, float) and level.is_integer() else str(level)


def _read_code(level: object) -> object:
    """Turn text such as "4.0" into its number, so that it finds the level 4."""
    if (
        isinstance(level, str)
        and "." in level
        and level.lstrip("-").replace(".", "", 1).isdecimal()
    ):
        return float(level)
    return level
