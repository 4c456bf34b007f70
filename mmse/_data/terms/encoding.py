"""From the columns of a frame to those of a model: dummies, products and expressions."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import TypeAlias

import numpy as np

from ..._numerics.arrays import Array
from ..._numerics.limits import check_width
from ..._numerics.threads import cached_property
from ..parts import Indicators, Part
from .syntax import Name, Node, Tokens, parse_factor
from .variables import RawColumns, Variable, make_learning_error

# The columns of one product of variables. Each variable says whether its reference is left out.
_Coding: TypeAlias = dict[str, bool]
# One column of a model is a product of variables, each at a level, or at None for a plain number.
ModelColumn: TypeAlias = frozenset[tuple[str, str | None]]
CONSTANT: ModelColumn = frozenset()
# A category is taken for an identifier if it has this many levels, and over this many per row.
_ID_LEVELS, _ID_SHARE = 4, 0.8
# With this many levels one chunk is enough to tell, and its columns need never be formed.
_ID_CERTAIN = 1000


@dataclass(frozen=True)
class Encoding:
    """How a frame's columns become a model's.

    Attributes
    ----------
    variables : tuple of Variable
    terms : tuple of tuples of str
        Each term is a product of variables, given by their names.
    has_constant : bool
        Whether the model has an intercept, for which categories leave out their reference.
    chosen : tuple of str or None
        The model's columns that are kept, if a selection has left out others.
    formula : str or None
        The formula as it was typed, if there was one.
    date_formats : mapping
        The format of each input that held dates as text in a file.
    """

    variables: tuple[Variable, ...]
    terms: tuple[tuple[str, ...], ...]
    has_constant: bool = True
    chosen: tuple[str, ...] | None = None
    formula: str | None = field(default=None, compare=False)
    date_formats: Mapping[str, str] = field(default_factory=dict, compare=False)

    @classmethod
    def from_names(cls, names: tuple[str, ...]) -> Encoding:
        """Make each column a term of its own."""
        return cls(tuple(map(Variable, names)), tuple((name,) for name in names))

    @cached_property
    def _by_name(self) -> dict[str, Variable]:
        return {variable.name: variable for variable in self.variables}

    @cached_property
    def _codings(self) -> list[_Coding]:
        """The terms, coded so that none repeats what the constant or an earlier term spans.

        A term spans one piece for each subset of its categories, with their references left out.
        Two new pieces that differ by one category join into one that has all of its levels.
        """
        spanned: set[frozenset[str]] = {frozenset()} if self.has_constant else set()
        codings = []
        for term in self.terms:
            categories = [name for name in term if self._by_name[name].is_category]
            pieces: list[_Coding] = []
            for size in range(len(categories) + 1):
                for subset in combinations(categories, size):
                    piece = {n: n in subset for n in term if n in subset or n not in categories}
                    if frozenset(piece) not in spanned:
                        spanned.add(frozenset(piece))
                        pieces = _add_piece(pieces, piece)
            codings += pieces
        return codings

    def _list_levels(self, coding: _Coding) -> list[tuple[str | None, ...]]:
        """List, for each variable of a product, the levels that get a column."""
        return [
            self._by_name[name].levels[drops_first:] if self._by_name[name].levels else (None,)
            for name, drops_first in coding.items()
        ]

    def _name_columns(self, coding: _Coding) -> Iterator[tuple[str, ModelColumn]]:
        # The first variable changes fastest.
        for backwards in product(*self._list_levels(coding)[::-1]):
            factors = list(zip(coding, backwards[::-1], strict=True))
            names = (name if level is None else f"{name}[{level}]" for name, level in factors)
            yield ":".join(names), frozenset(factors)

    @cached_property
    def columns(self) -> dict[str, ModelColumn]:
        """The model's columns by name, in order."""
        width = sum(math.prod(map(len, self._list_levels(coding))) for coding in self._codings)
        check_width(
            width, 1, "with its categories, X has", "Join rare levels, or leave a column out."
        )
        columns = dict(pair for coding in self._codings for pair in self._name_columns(coding))
        if len(columns) < width:
            raise ValueError("a column has the name that a category's level gets; rename it")
        return columns if self.chosen is None else {name: columns[name] for name in self.chosen}

    @cached_property
    def needed(self) -> tuple[Variable, ...]:
        """The variables that the model's columns are made from."""
        if self.chosen is None:
            return self.variables
        names = {name for column in self.columns.values() for name, _ in column}
        return tuple(variable for variable in self.variables if variable.name in names)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The frame's columns that the model's are made from."""
        return tuple(dict.fromkeys(name for variable in self.needed for name in variable.inputs))

    def find_term(self, text: str) -> tuple[str, ...] | None:
        """Return the term that a text such as ``x:colour`` or ``I(x**2)`` spells, if there is one.

        The order of its factors and their spacing do not matter, and ``year`` finds ``C(year)``.
        """
        wanted = self._find_variables(text)
        return next((term for term in self.terms if set(term) == wanted), None)

    def list_term_columns(self, term: object) -> list[str]:
        """List the columns of a term that is spelt as for `find_term`, or none if it is no term."""
        if not isinstance(term, str) or term in self.columns:
            return []
        wanted = self._find_variables(term)
        return [name for name, column in self.columns.items() if {n for n, _ in column} == wanted]

    def _find_variables(self, text: str) -> set[str | None]:
        """Return the names of the variables that a text multiplies, with None for an unknown."""
        if text in self._by_name:
            return {text}
        if self._by_name.keys() >= set(text.split(":")):  # as names print, without backticks
            return set(text.split(":"))
        categories = (v for v in self.variables if v.is_category)
        names: dict[Node, str] = {Name(v.inputs[0], ""): v.name for v in categories}
        names |= {variable.tree: variable.name for variable in self.variables}
        tokens = Tokens(text)
        try:
            factors = [parse_factor(tokens)]
            while tokens.accept(":"):
                factors.append(parse_factor(tokens))
            tokens.expect("")
        except ValueError:
            factors = [Name(part, part) for part in text.split(":")]
        return set(map(names.get, factors))

    def check_levels(self, rows: int) -> None:
        """Refuse what only all the rows can show: an identifier, or a reference that is absent."""
        _refuse_identifiers(self.needed, rows, _ID_LEVELS)
        for variable in self.needed:
            variable.check_reference()

    def refuse_learning(self, how: str) -> None:
        """Refuse any transform that learns, as the rows are fitted ``how``, such as "by groups"."""
        for variable in self.needed:
            if variable.expression and variable.expression.learns:
                raise make_learning_error(variable.name, how)

    def apply(
        self,
        parts: Mapping[str, Part],
        present: Array | None,
        label: str,
        frequencies: Array | None = None,
    ) -> tuple[Encoding, list[Part]]:
        """Return the encoding once it has seen data, and the model's columns for these inputs.

        Only the rows ``present`` need be sound, and each counts as often as any frequencies say.
        """
        raw = RawColumns(parts, label, slice(None) if present is None else present, frequencies)
        results = [variable.read(raw) for variable in self.needed]
        seen = self
        if self.variables and self.variables[0].kind is None:
            seen = replace(self, variables=tuple(variable for variable, _ in results))
            counts = present if frequencies is None else frequencies
            rows = next(iter(parts.values())).shape[0] if counts is None else int(counts.sum())
            _refuse_identifiers(seen.needed, rows, _ID_CERTAIN)
        return seen, seen.form_columns({variable.name: values for variable, values in results})

    def form_columns(self, values: Mapping[str, Part]) -> list[Part]:
        """Form the model's columns from each variable's numbers or codes."""
        if not self.columns:
            return []
        parts = []
        places: dict[str, tuple[Part, int]] = {}
        for coding in self._codings:
            if values.keys() >= coding.keys():  # a selection may have left its variables out
                part = self._form_product(coding, values)
                parts += [part] if part.shape[1] else []
                places |= {
                    name: (part, j) for j, (name, _) in enumerate(self._name_columns(coding))
                }
        if self.chosen is None:
            return parts
        return [_take_column(*places[name]) for name in self.chosen]

    def _form_product(self, coding: _Coding, values: Mapping[str, Part]) -> Part:
        """Form the columns of one product, without forming any dummies if it can be helped."""
        categories = [name for name in coding if self._by_name[name].is_category]
        sizes = list(map(len, self._list_levels(coding)))
        width = math.prod(sizes)
        if len(coding) == 1:
            ((name, drops_first),) = coding.items()
            if not categories:
                return values[name]
            # `Indicators` gives the reference the last code.
            lookup = np.roll(np.arange(width + drops_first), drops_first)
            return Indicators(lookup.take(values[name][:]), width)

        # The categories say in which column a row's entry stands, and the numbers give its value.
        # A variable of several columns gives each row as many entries, at these offsets.
        place = np.array(0)
        is_reference = np.array(False)
        entries: list[tuple[int, Array | None]] = [(0, None)]
        strides = np.cumprod([1, *sizes[:-1]]).tolist()
        for stride, (name, drops_first) in zip(strides, coding.items(), strict=True):
            given = values[name][:]
            if name in categories:
                place = place + (given - drops_first) * stride
                is_reference = is_reference | (given < drops_first)
            else:
                entries = [
                    (offset + j * stride, factor if value is None else value * factor)
                    for j, factor in enumerate((given * 1.0).T)
                    for offset, value in entries
                ]
        if not categories:
            return np.column_stack([np.asarray(value) for _, value in entries])
        parts = [
            Indicators(np.where(is_reference, width, place + offset), width, value)
            for offset, value in entries
        ]
        return parts[0] if len(parts) == 1 else np.asarray(sum(part[:] for part in parts))

    def is_like(self, other: Encoding) -> bool:
        """Tell whether both have all the columns of the same terms, whatever their levels."""
        ours, theirs = (set(map(frozenset, each.terms)) for each in (self, other))
        return self.chosen is None and other.chosen is None and ours == theirs

    def merge(self, other: Encoding) -> Encoding:
        """Return the encoding of both sets of rows."""
        theirs = other._by_name
        return replace(
            self,
            variables=tuple(v.merge(theirs.get(v.name, v)) for v in self.variables),
            has_constant=self.has_constant and other.has_constant,
        )

    def expand_column(self, column: ModelColumn) -> Counter[ModelColumn]:
        """Write a column of another coding as a sum of ours and the constant, on our own rows."""
        if any(level not in (None, *self._by_name[name].levels) for name, level in column):
            return Counter()  # its level does not occur in our rows
        if column == CONSTANT or column in self._column_set:
            return Counter({column: 1})
        levels = dict(column)
        coding = min((each for each in self._codings if each.keys() >= levels.keys()), key=len)
        if extra := next((name for name in coding if name not in levels), None):
            # The coding has every level of one more category, and those add up to 1.
            return self._sum_over(column, extra, self._by_name[extra].levels)
        # The dummy of a reference level is 1 less the others.
        name = next(n for n in coding if coding[n] and levels[n] == self._by_name[n].levels[0])
        rest = column - {(name, levels[name])}
        total = self.expand_column(rest)
        total.subtract(self._sum_over(rest, name, self._by_name[name].levels[1:]))
        return total

    def _sum_over(
        self, column: ModelColumn, name: str, levels: tuple[str, ...]
    ) -> Counter[ModelColumn]:
        """Expand a column times the sum of a category's dummies at these levels."""
        total: Counter[ModelColumn] = Counter()
        for level in levels:
            total.update(self.expand_column(column | {(name, level)}))
        return total

    @cached_property
    def _column_set(self) -> set[ModelColumn]:
        return set(self.columns.values())


def _refuse_identifiers(variables: tuple[Variable, ...], rows: int, least: int) -> None:
    """Refuse a category of at least so many levels, if it has nearly one for each row."""
    for variable in variables:
        levels = len(variable.levels)
        if variable.is_category and levels >= least and levels > _ID_SHARE * rows:
            raise ValueError(
                f"column {variable.name!r} has {levels:,} levels in {rows:,} rows, so it is an id "
                "and explains nothing; leave it out, or convert it to numbers"
            )


def _add_piece(pieces: list[_Coding], piece: _Coding) -> list[_Coding]:
    """Add a piece to a term's others. It takes in any that lacks only one of its categories."""
    for other in pieces:
        extra = piece.items() - other.items()
        if len(extra) == 1 and other.items() < piece.items():
            ((name, drops_first),) = extra
            if drops_first:
                rest = [each for each in pieces if each is not other]
                return _add_piece(rest, piece | {name: False})
    return [*pieces, piece]


def _take_column(part: Part, column: int) -> Part:
    if isinstance(part, Indicators):
        return part.select(np.array([column]))
    return part if part.shape[1] == 1 else part[:][:, column : column + 1]
