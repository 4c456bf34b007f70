"""Relations among coefficients, as they are typed: "a - 2 b", "a + b = 1" and "0 <= a <= 1".

Contrasts, tests, constraints and the command all read their text here. No text is run as code.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import product
from typing import TypeGuard

import numpy as np

from .._data.checks import format_names
from .._data.options import Options
from .._data.schema import ColumnSchema
from .._numerics.arrays import Array

INTERCEPT = "(intercept)"
_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
# A name may hold any character, but one of these, or the end of the text, must follow it.
_AFTER_NAME = re.compile(r"(?=[-−+*/=)\s])|\Z")
_BOUND = re.compile(
    rf"((?P<first>[-+]?{_NUMBER.pattern})\s*(?P<before>[<>]=)\s*)?(?P<name>.+?)"
    rf"(\s*(?P<after>[<>]=)\s*(?P<last>[-+]?{_NUMBER.pattern}))?"
)
# A term of a formula may be typed with this many more spaces than its name has.
_SPARE_SPACES = 20


def name_coefficients(features: ColumnSchema, has_intercept: bool) -> tuple[str, ...]:
    """Name the features and any intercept. A feature with the intercept's name gets backquotes."""
    names = features.list_names("x")
    if not has_intercept:
        return names
    return (*(f"`{name}`" if name == INTERCEPT else name for name in names), INTERCEPT)


def check_unambiguous(name: object, features: ColumnSchema, has_intercept: bool) -> None:
    """Refuse the intercept's name where a feature has it too."""
    if name == INTERCEPT and has_intercept and INTERCEPT in features.list_names("x"):
        raise ValueError(
            f"{INTERCEPT} names both a feature and the intercept; rename the feature, "
            f"or write `{INTERCEPT}` in backquotes for it"
        )


def name_reference_levels(features: ColumnSchema) -> list[str]:
    """List the levels, and cells of interactions, whose coefficient the coding sets to zero."""
    if not (encoding := features.encoding):
        return []
    terms = {frozenset(term) for term in [(), *encoding.terms]}
    variables = {variable.name: variable for variable in encoding.variables}
    names = []
    for term in encoding.terms:
        categories = [name for name in term if variables[name].is_category]
        # Without its marginal terms, an interaction is not measured from a reference.
        if any(frozenset(term) - {name} not in terms for name in categories):
            continue
        for levels in product(*(variables[name].levels or (None,) for name in term)):
            cell = dict(zip(term, levels, strict=True))
            if any(cell[name] == variables[name].levels[0] for name in categories):
                names.append(":".join(n if v is None else f"{n}[{v}]" for n, v in cell.items()))
    return [name for name in names if name not in encoding.columns]


def find_numeric_term(text: str, features: ColumnSchema) -> str | None:
    """Return the name of the one numeric column that a text spells otherwise, as I(x^2) does."""
    if not (encoding := features.encoding) or len(names := encoding.list_term_columns(text)) != 1:
        return None
    return names[0] if all(level is None for _, level in encoding.columns[names[0]]) else None


def is_text(given: object) -> TypeGuard[str | Sequence[str]]:
    """Tell whether an argument is one string, or a list of strings."""
    is_list = isinstance(given, (list, tuple)) and all(isinstance(item, str) for item in given)
    return is_list or isinstance(given, str)


def resolve_text(options: Options, features: ColumnSchema, has_intercept: bool) -> Options:
    """Replace any constraints and bounds that were given as text by their pairs of arrays."""
    if is_text(equations := options.given_constraints):
        pair = parse_equations(equations, features, has_intercept) if equations else None
        options = options._replace(given_constraints=pair)
    if is_text(inequalities := options.given_bounds):
        pair = parse_bounds(inequalities, features) if inequalities else None
        options = options._replace(given_bounds=pair)
    return options


def parse_equations(
    texts: str | Sequence[str], features: ColumnSchema, has_intercept: bool
) -> tuple[Array, Array]:
    """Return A and b of A θ = b. A has a last column for the intercept if an equation names it."""
    parser = SumParser(features, has_intercept)
    rows = np.array([parser.parse_equation(text) for text in _as_list(texts)])
    a, b = rows[:, :-1], -rows[:, -1]
    return a if a[:, -1].any() else a[:, :-1], b


def parse_bounds(texts: str | Sequence[str], features: ColumnSchema) -> tuple[Array, Array]:
    """Return the pair (low, high), from inequalities that each bound one name, or * for all."""
    low = np.full(features.width, -np.inf)
    high = np.full(features.width, np.inf)
    for text in _as_list(texts):
        found = _BOUND.fullmatch(text.strip())
        if not found or not (found["first"] or found["last"]):
            raise ValueError(f'{text!r} is no bound; write one such as "0 <= a <= 1" or "a >= 0"')
        name = found["name"]
        chosen = (
            slice(None) if name == "*" else features.find_positions(name, f"in {text!r}, the fit")
        )
        for value, is_low in (
            (found["first"], found["before"] == "<="),
            (found["last"], found["after"] == ">="),
        ):
            if value and is_low:
                low[chosen] = low[chosen].clip(min=float(value))
            elif value:
                high[chosen] = high[chosen].clip(max=float(value))
    return low, high


def _as_list(texts: str | Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts


class _NotLinear(Exception):
    """The text cannot be read as a linear sum. The argument says why."""


class SumParser:
    """A reader of linear sums of one fit's coefficients, by recursive descent.

    A sum is returned as a row: the multiple of each feature, then of the intercept, then of 1.
    """

    def __init__(self, features: ColumnSchema, has_intercept: bool) -> None:
        self._features, self._has_intercept = features, has_intercept
        # A reference level has no place in the row, as its coefficient is zero.
        places: dict[str, int | None] = dict.fromkeys(name_reference_levels(features))
        if has_intercept:
            places |= dict.fromkeys(["intercept", INTERCEPT], features.width)
        places |= {name: place for place, name in enumerate(features.list_names("x"))}
        # A name that is a number needs its backquotes.
        self._places = {name: j for name, j in places.items() if not _NUMBER.fullmatch(name)}
        self._places |= {f"`{name}`": place for name, place in places.items()}
        self._longest = max(map(len, self._places), default=0) + _SPARE_SPACES
        self._rest = ""

    def parse_sum(self, text: str) -> Array:
        """Read a sum such as "a - 2 b". An equation stands for its left side less its right."""
        return self._parse(text, is_equation=False)

    def parse_equation(self, text: str) -> Array:
        """Read an equation such as "a + 2 b = 1", as its left side less its right side."""
        return self._parse(text, is_equation=True)

    @np.errstate(all="ignore")
    def _parse(self, text: str, is_equation: bool) -> Array:
        self._rest = text.strip()
        try:
            row = self._read_sum()
            if self._skip("==", "="):
                row = row - self._read_sum()
            elif is_equation:
                raise self._stop("an = is needed")
            if self._rest:
                raise self._stop("a + or a - is needed")
            if is_equation and not row[:-1].any():
                raise _NotLinear("it involves no coefficient that was estimated")
            if not np.isfinite(row).all():
                raise _NotLinear("a number is too large")
        except _NotLinear as reason:
            wanted = 'equation, such as "a + 2 b = 1"' if is_equation else 'sum, such as "a - 2 b"'
            names = format_names(name_coefficients(self._features, self._has_intercept))
            raise ValueError(
                f"{text!r:.200} is no linear {wanted}: {reason}. The coefficients are {names}"
            ) from None
        return row

    def _read_sum(self) -> Array:
        row = self._read_product()
        while self._rest.startswith(("+", "-", "−")):
            row = row + self._read_product()
        return row

    def _read_product(self) -> Array:
        row = self._read_factor()
        while self._rest and self._rest[0] not in "+-−=)":
            if self._skip("/"):
                divisor = self._read_factor()
                if divisor[:-1].any() or not divisor[-1]:
                    raise _NotLinear("it divides by a coefficient, or by zero")
                row = row / divisor[-1]
                continue
            # The * may be left out before a name, as in "2 b", but "1 000" is no product.
            is_bare_number = not self._skip("*") and _NUMBER.match(self._rest)
            factor = self._read_factor()
            if is_bare_number and not factor[:-1].any():
                raise _NotLinear("a number follows with no sign or * before it")
            if row[:-1].any() and factor[:-1].any():
                raise _NotLinear("it multiplies two coefficients")
            row = row * factor[-1] if row[:-1].any() else factor * row[-1]
        return row

    def _read_factor(self) -> Array:
        """Read a name, a number, or a sum in brackets, with any sign."""
        row = np.zeros(self._features.width + 2)
        # Names may hold spaces and operators, so the longest one that stands here is taken.
        ends = [end.start() for end in _AFTER_NAME.finditer(self._rest[: self._longest + 1])]
        words = [self._rest[:end] for end in reversed(ends) if end]
        if name := next((word for word in words if word in self._places), None):
            check_unambiguous(name, self._features, self._has_intercept)
            if (place := self._places[name]) is not None:
                row[place] = 1
            self._skip(name)
        elif number := _NUMBER.match(self._rest):
            row[-1] = float(number[0])
            self._skip(number[0])
        elif sign := self._skip("+", "-", "−"):
            row = self._read_factor() * (1 if sign == "+" else -1)
        elif self._skip("("):
            row = self._read_sum()
            if not self._skip(")"):
                raise self._stop("a ) is needed")
        else:
            row[self._read_respelt_term(words)] = 1
        return row

    def _read_respelt_term(self, words: list[str]) -> int:
        """Read a numeric term that is spelt otherwise than in the report, and return its place."""
        for word in words:
            if name := find_numeric_term(word, self._features):
                self._skip(word)
                return self._features.list_names("x").index(name)
        if not self._has_intercept and {"intercept", INTERCEPT} & set(words):
            raise _NotLinear("the fit has no intercept")
        raise self._stop("a coefficient's name or a number is needed")

    def _skip(self, *words: str) -> str:
        """Pass over the first of these words that stands here, and return it, or else ""."""
        found = next((word for word in words if self._rest.startswith(word)), "")
        self._rest = self._rest.removeprefix(found).lstrip()
        return found

    def _stop(self, need: str) -> _NotLinear:
        """Make the error for text that has something else where ``need`` says what must come."""
        if self._rest.startswith(","):
            return _NotLinear("it has a comma, and several equations go in a list")
        return _NotLinear(f"{need} at {self._rest!r:.40}" if self._rest else f"{need} at its end")
