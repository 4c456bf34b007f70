"""One variable of a model: a column or an expression, with what it learnt from the data."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..._numerics.arrays import Array
from ..checks import LONG, format_names, make_nonfinite_error
from ..groups import MISSING
from ..parts import Days, Labels
from ..series import as_days, as_labels
from .expressions import Expression
from .transforms import Memory

# Each chunk of a stream, and each prediction, would else parse its terms anew.
_expression = lru_cache(1024)(Expression)


class Variable(NamedTuple):
    """``kind`` is "number", "text" or "code", which is a category named by numbers.

    ``levels`` are a category's that occur, the reference first, or the numbers of the columns of a
    term such as ``poly``. Those in ``order`` come first and so, and the others sorted.
    """

    name: str
    is_expression: bool = False
    kind: str | None = None  # until it has seen data
    levels: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    learnt: tuple[float, ...] = ()
    dates: tuple[str, ...] = ()  # the inputs that are dates

    @property
    def is_category(self) -> bool:
        """Whether it stands for dummy columns."""
        return self.kind in ("text", "code")

    @property
    def expression(self) -> Expression | None:
        """What it computes, unless it is a column as it stands."""
        return _expression(self.name) if self.is_expression else None

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that it is made from."""
        return self.expression.inputs if self.expression else (self.name,)

    def read(
        self, parts: Mapping[str, Any], present: Array | slice, label: str
    ) -> tuple[Variable, Any]:
        """The variable once it has seen data, and its values: a part, or a category's codes."""
        if self.kind is None:
            return self._learn(parts, present, label)
        values = self.values(parts, Memory(self.learnt, present), label)
        if self.is_category:
            return self, self.codes(as_labels(values, label), present, label)
        return self, values

    def _learn(
        self, parts: Mapping[str, Any], present: Array | slice, label: str
    ) -> tuple[Variable, Any]:
        dates = tuple(name for name in self.inputs if isinstance(parts[name], Days))
        memory = Memory(None, present)
        values = self._replace(dates=dates).values(parts, memory, label)
        seen = self._replace(dates=dates, learnt=tuple(memory.learnt))
        if isinstance(values, Labels) or (self.expression and self.expression.is_category):
            labels = as_labels(values, label)
            seen = seen.with_levels(labels, present)
            return seen, seen.codes(labels, present, label)
        width = values.shape[1]
        numbered = tuple(str(j + 1) for j in range(width)) if width > 1 else ()
        return seen._replace(kind="number", levels=numbered), values

    def values(self, parts: Mapping[str, Any], memory: Memory, label: str) -> Any:
        """The column as it is, or what the expression makes of its inputs."""
        expression = self.expression
        if expression is None or expression.column is not None:
            (column,) = self.inputs
            return self.numbers(parts, column, label) if self.kind == "number" else parts[column]
        floats = {name: self.floats(parts, name, label) for name in expression.inputs}
        values = expression.evaluate(floats, memory)
        if not np.isfinite(values).all():
            self._refuse_undefined(floats, values, memory.present, label)
        return values

    def _refuse_undefined(
        self, inputs: Mapping[str, Array], values: Array, present: Array | slice, label: str
    ) -> None:
        """Name a gap in an input, or else a row that has no value, as for the log of 0."""
        for name, x in inputs.items():
            if (row := _first_not_finite(x, present)) is not None:
                raise make_nonfinite_error(label, x[row, 0], f" at row {row}, column {name!r}")
        if (row := _first_not_finite(values, present)) is not None:
            given = " and ".join(f"{name!r} is {x[row, 0]:g}" for name, x in inputs.items())
            raise ValueError(
                f"{self.name!r} is undefined at row {row}, where {given}; "
                "leave such rows out, or change the formula"
            )

    def check_reference(self) -> None:
        """Refuse a reference that the formula names and the rows lack."""
        reference = self.expression and self.expression.reference
        if reference is not None and _text(reference) != self.levels[0]:
            raise ValueError(
                f"{self.name} has no level {reference!r}; "
                f"its levels are {format_names(self.levels)}"
            )

    def numbers(self, parts: Mapping[str, Any], name: str, label: str) -> Any:
        """An input that is to be a number or a date, as it was in the fit."""
        part, label = parts[name], f"{label} column {name!r}"
        if name in self.dates and isinstance(part, Labels):
            return as_days(part, label)
        if isinstance(part, Labels):
            raise TypeError(f"{label} has {format_names(part.levels[:1])}, which is not a number")
        if isinstance(part, Days) != (name in self.dates) and not np.isnan(part[:]).all():
            wanted = "dates" if name in self.dates else "numbers"
            raise TypeError(f"{label} must hold {wanted}, as it did in the fit")
        return part

    def floats(self, parts: Mapping[str, Any], name: str, label: str) -> Array:
        """Those `numbers` as an array of float64 or wider, unless that would round integers."""
        values = self.numbers(parts, name, label)[:]
        floats = values.astype(np.result_type(values.dtype, float), copy=False)
        is_long = values.dtype.kind in "iu" and np.abs(floats).max(initial=0) >= LONG
        return values if is_long else floats

    def with_levels(self, labels: Labels, present: Array | slice) -> Variable:
        """The category of these labels, with the levels that occur."""
        counts = np.bincount(labels.codes[present] + 1, minlength=len(labels.levels) + 1)[1:]
        occurring = [labels.levels[i] for i in counts.nonzero()[0]]
        is_code = all(isinstance(v, Real) and not isinstance(v, bool) for v in labels.levels)
        reference = self.expression and self.expression.reference
        order = labels.order if reference is None else (reference, *labels.order)
        found = self._replace(
            kind="code" if is_code else "text", order=tuple(dict.fromkeys(map(_text, order)))
        )
        return found._replace(levels=found.in_order(set(map(_text, occurring))))

    def in_order(self, levels: set[str]) -> tuple[str, ...]:
        """Some levels, the reference first."""
        rest = sorted(levels.difference(self.order), key=Decimal if self.kind == "code" else None)
        return (*(level for level in self.order if level in levels), *rest)

    def codes(self, labels: Labels, present: Array | slice, label: str) -> Array:
        """Each row's place in `levels`. An absent row may have any."""
        places = {level: place for place, level in enumerate(self.levels)}
        texts = [_text(_parsed(v) if self.kind == "code" else v) for v in labels.levels]
        lookup = np.array([*(places.get(text, MISSING) for text in texts), MISSING])
        codes = lookup.take(labels.codes)
        if codes[present].min(initial=0) == MISSING:
            row = np.arange(len(codes))[present][codes[present].argmin()]
            if labels.codes[row] == MISSING:
                raise ValueError(
                    f"{label} has a missing value at row {row}, column {self.name!r}; "
                    "drop or fill it"
                )
            raise ValueError(
                f"{label} has the level {texts[labels.codes[row]]!r:.60} at row {row}, column "
                f"{self.name!r}, which the fit has not seen; "
                f"its levels are {format_names(self.levels)}"
            )
        return codes if isinstance(present, slice) else codes.clip(0)

    def united(self, other: Variable) -> Variable:
        """The variable of both sets of rows."""
        if self.learnt != other.learnt:
            raise not_in_chunks(self.name)
        if (self.kind, self.dates) != (other.kind, other.dates):
            raise ValueError(f"unlike columns: {self.name!r} is not of one kind in both")
        if not self.is_category:
            return self
        is_within = set(self.order) < set(other.order)
        both = self._replace(
            order=other.order if is_within else tuple(dict.fromkeys(self.order + other.order))
        )
        return both._replace(levels=both.in_order({*self.levels, *other.levels}))


def not_in_chunks(term: str) -> ValueError:
    """The error for a transform that learns, on rows that come in chunks."""
    return ValueError(
        f"{term} learns from all the rows at once, so it cannot be taken in chunks; "
        "write it with fixed numbers, such as I(x - 10) or poly(x, 2, raw=True)"
    )


def _first_not_finite(values: Array, present: Array | slice) -> int | None:
    rows = np.arange(len(values))[present][~np.isfinite(values[present]).all(axis=1)]
    return rows[0] if len(rows) else None


def _text(level: Any) -> str:
    """A level's name, which is the same for 4 and 4.0."""
    return str(int(level)) if isinstance(level, float) and level.is_integer() else str(level)


def _parsed(level: Any) -> Any:
    is_numeral = isinstance(level, str) and level.lstrip("-").replace(".", "", 1).isdecimal()
    return float(level) if is_numeral and "." in level else level
