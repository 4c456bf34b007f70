"""A formula, expanded into its terms by R's rules.

From the loosest to the tightest, the operators are ``~``, ``|``, ``+ -``, ``* /``, ``%in%``, ``:``
and ``^``. Each method of `_TermParser` reads one of those levels.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, TypeAlias

from ..checks import find_columns
from .encoding import Encoding
from .expressions import Expression
from .syntax import Call, Name, Node, Tokens, format_tree, parse_factor
from .variables import Variable

# A term is a product of factors, each of which is a column or a call.
_Product: TypeAlias = tuple[Node, ...]
# To cross so many factors makes 2¹³ terms, and one more would pass the limit on columns.
_MAX_CROSSED = 13
# Crossing two sums takes a step for each pair of their terms. This many take about a second.
_MAX_PAIRS = 200_000


class Formula(NamedTuple):
    """A parsed formula, whose encodings have not seen any data yet."""

    features: Encoding
    targets: Encoding
    effects: tuple[str, ...]  # the columns after the bar, whose effects are absorbed
    removed: tuple[str, ...]  # the columns that it names only in order to take them away

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that the features and the targets are made from."""
        return tuple(dict.fromkeys(self.features.inputs + self.targets.inputs))


def parse_formula(text: str, available: Sequence[str], reserved: Iterable[object] = ()) -> Formula:
    """Parse ``targets ~ features | effects``.

    A dot stands for the columns ``available``, less the targets, the effects and any that are named
    in ``reserved``. Whether the other columns exist is left to the caller.
    """
    without_effects, effects = split_effects(text)
    tokens = Tokens(without_effects)
    left = _parse_targets(tokens)
    targets = _make_encoding([(factor,) for factor in left], False, set(), tokens)
    taken = {*targets.inputs, *effects, *_get_names(reserved)}
    parser = _TermParser(tokens, [name for name in available if name not in taken])
    right = parser.parse_sum()
    tokens.expect("")
    if not right.terms and (right.has_constant is False or parser.has_dot):
        raise tokens.make_error("has no features; name a column, or write y ~ 1 for the mean")
    for factor in left:
        if (factor,) in right.terms:
            raise tokens.make_error(
                f"has its target {format_tree(factor)} among the features; leave it out there"
            )
    # As in R, single factors come first, then the products of two, and so on.
    terms = sorted(right.terms, key=len)
    features = _make_encoding(terms, right.has_constant is not False, parser.nests, tokens)
    used = {*features.inputs, *taken}
    removed = tuple(name for name in parser.columns if name not in used)
    return Formula(replace(features, formula=text), targets, effects, removed)


def split_effects(text: str) -> tuple[str, tuple[str, ...]]:
    """Split ``y ~ x | firm + year`` into ``y ~ x`` and the names of the absorbed effects."""
    if "|" not in text:
        return text, ()
    tokens = Tokens(text)
    depth = 0
    while depth or tokens.peek().text != "|":
        token = tokens.take()
        if token.kind == "end":
            return text, ()
        depth += (token.text in ("(", "[", "{")) - (token.text in (")", "]", "}"))
    bar = tokens.take()
    effects = [_parse_effect(tokens)]
    while tokens.accept("+"):
        effects.append(_parse_effect(tokens))
    return text[: bar.start].rstrip(), tuple(dict.fromkeys(effects))


def _parse_effect(tokens: Tokens) -> str:
    match parse_factor(tokens):
        case Name(column) | Call("C", (Name(column),), ()) if tokens.peek().text in ("+", ""):
            return column
    raise tokens.make_error(
        "may only list columns after its bar, as in y ~ x | firm + year; "
        "to absorb a combination of columns, make a column of it"
    )


def list_names(text: str) -> list[str]:
    """List the words of a formula that may be names of columns, without parsing it."""
    tokens = Tokens(text)
    names = []
    while tokens.peek().kind != "end":
        token = tokens.take()
        if token.kind == "name" and tokens.peek().text not in ("(", "="):
            names.append(token.text.strip("`"))
        elif token.text == "Q" and tokens.peek(1).kind == "text":
            names.append(tokens.peek(1).text[1:-1])
    return names


def list_chunk_inputs(text: str, available: Sequence[str], reserved: Sequence[object]) -> list[str]:
    """List the columns that each chunk of a stream must have, in the frame's order."""
    formula = parse_formula(text, available, reserved)
    for encoding in formula.features, formula.targets:
        encoding.refuse_learning("in chunks")
    needed = [*formula.inputs, *formula.effects, *formula.removed, *_get_names(reserved)]
    return [available[i] for i in sorted(set(find_columns(needed, available, "the frame")))]


def _get_names(arguments: Iterable[object]) -> list[str]:
    return [argument for argument in arguments if isinstance(argument, str)]


def _parse_targets(tokens: Tokens) -> list[Node]:
    """Parse the left side and the tilde."""
    left, tilde, _ = tokens.formula.partition("~")
    if not (tilde and left.strip()):
        raise tokens.make_error("must be target ~ features")
    has_brackets = tokens.accept("(")
    targets = [] if tokens.peek().text == "-" else [parse_factor(tokens)]
    while tokens.accept("+"):
        targets.append(parse_factor(tokens))
    if has_brackets:
        tokens.accept(")")
    is_arithmetic = tokens.peek().text in ("+", "-", "*", "/", "^", "**")
    if is_arithmetic or not all(isinstance(target, (Name, Call)) for target in targets):
        raise tokens.make_error(
            "has arithmetic on its left, where + alone lists several targets; "
            f"write it as I({left.strip():.60})"
        )
    tokens.expect("~")
    return list(dict.fromkeys(targets))


class _Expansion(NamedTuple):
    """What a part of a formula comes to."""

    terms: list[_Product]
    has_constant: bool | None = None  # None if this part neither adds nor removes the intercept


class _TermParser:
    """Parses the right side of a formula, and expands its operators on the way."""

    def __init__(self, tokens: Tokens, dot: Sequence[str]) -> None:
        self._tokens = tokens
        self._dot = dot
        self.has_dot = False
        self.columns: dict[str, None] = {}  # all that are named, in order
        self.nests: set[Node] = set()  # the factors that others are nested in

    def parse_sum(self) -> _Expansion:
        """Parse ``a + b - c``. The last 0 or 1 decides whether there is an intercept."""
        terms: dict[frozenset[Node], _Product] = {}
        has_constant = None
        sign: str | None = "+"
        while sign:
            is_negated = self._tokens.accept("+", "-") == "-"
            part = self._parse_crossing()
            if is_negated and part.terms:
                raise self._tokens.make_error(
                    "has a minus with nothing in front to take a term from; to negate x write I(-x)"
                )
            for term in part.terms:
                if sign == "+":
                    terms.setdefault(frozenset(term), term)
                else:
                    terms.pop(frozenset(term), None)
            if part.has_constant is not None:
                has_constant = part.has_constant ^ is_negated ^ (sign == "-")
            sign = self._tokens.accept("+", "-")
        return _Expansion(list(terms.values()), has_constant)

    def _parse_crossing(self) -> _Expansion:
        """Parse ``a * b``, which is a + b + a:b, and ``a / b``, which is a + b %in% a."""
        left = self._parse_nesting()
        while operator := self._tokens.accept("*", "/"):
            right = self._parse_nesting()
            if operator == "*":
                added = right.terms + self._multiply(left, right).terms
            else:
                added = self._multiply(self._make_nest(left), right).terms
            left = _Expansion(_drop_repeats(left.terms + added))
        return left

    def _parse_nesting(self) -> _Expansion:
        """Parse ``x %in% g``, which is x times all the factors of g."""
        left = self._parse_product()
        while self._tokens.accept("%in%"):
            left = self._multiply(left, self._make_nest(self._parse_product()))
        return left

    def _parse_product(self) -> _Expansion:
        """Parse ``a:b``."""
        left = self._parse_power()
        while self._tokens.accept(":"):
            left = self._multiply(left, self._parse_power())
        return left

    def _parse_power(self) -> _Expansion:
        """Parse ``(a + b + c)^2``, which has the products of up to two of the terms."""
        tokens = self._tokens
        first = tokens.peek()
        base = self._parse_operand()
        written = tokens.formula[first.start : tokens.peek().start].strip()
        if not (operator := tokens.accept("^", "**")):
            return base
        exponent = tokens.take().text
        if len(base.terms) < 2 and written != ".":
            raise tokens.make_error(
                f"crosses {written} with itself, which leaves it as it is; "
                f"for a power write I({written}**{exponent if exponent.isdecimal() else 2})"
            )
        if not exponent.isdecimal() or not int(exponent):
            raise tokens.make_error(
                f"needs a whole number above 0 after {operator}; for a power use I(), "
                "as in I((a + b)**0.5)"
            )
        crossed = base
        for _ in range(min(int(exponent), len(base.terms)) - 1):
            crossed = self._multiply(crossed, base)
        return crossed

    def _parse_operand(self) -> _Expansion:
        tokens = self._tokens
        if tokens.accept("("):
            with tokens.descend():
                inside = self.parse_sum()
            tokens.expect(")")
            return inside
        if tokens.accept("."):
            self.has_dot = True
            return _Expansion([(Name(name, name),) for name in self._dot])
        if digit := tokens.accept("0", "1"):
            return _Expansion([], digit == "1")
        factor = parse_factor(tokens)
        if not isinstance(factor, (Name, Call)):
            raise tokens.make_error(
                f"has {format_tree(factor):.60} as a term; arithmetic goes inside I(), as in "
                "I(2 * x), and a name such as `2020` in backticks"
            )
        self.columns |= dict.fromkeys(Expression(factor).inputs)
        return _Expansion([(factor,)])

    def _make_nest(self, outer: _Expansion) -> _Expansion:
        """Join all the factors of some terms into the one term that others are nested in."""
        factors = tuple(dict.fromkeys(chain.from_iterable(outer.terms)))
        self.nests.update(factors)
        return outer._replace(terms=[factors] if factors else [])

    def _multiply(self, left: _Expansion, right: _Expansion) -> _Expansion:
        """Multiply each term on the left by each on the right."""
        # R and patsy give different models for (1 + a):b, and for (a - a) * b.
        if left.has_constant is not None or right.has_constant is not None:
            raise self._tokens.make_error(
                "has 0 or 1 inside an interaction; add or remove the intercept at the end, "
                "and put arithmetic inside I()"
            )
        if not (left.terms and right.terms):
            raise self._tokens.make_error("has an interaction with a side that has no terms left")
        if len(left.terms) * len(right.terms) > _MAX_PAIRS:
            raise self._tokens.make_error("has too many interactions; use fewer")
        products = [tuple(dict.fromkeys(a + b)) for a in left.terms for b in right.terms]
        if max(map(len, products)) > _MAX_CROSSED:
            raise self._tokens.make_error(f"crosses more than {_MAX_CROSSED} factors; use fewer")
        return _Expansion(_drop_repeats(products))


def _drop_repeats(terms: list[_Product]) -> list[_Product]:
    """Keep the first of any terms that have the same factors, as a:b and b:a do."""
    firsts: dict[frozenset[Node], _Product] = {}
    for term in terms:
        firsts.setdefault(frozenset(term), term)
    return list(firsts.values())


def _make_encoding(
    terms: list[_Product], has_constant: bool, nests: set[Node], tokens: Tokens
) -> Encoding:
    factors = dict.fromkeys(chain.from_iterable(terms))
    variables = {factor: Variable.from_tree(factor, factor in nests) for factor in factors}
    if len({variable.name for variable in variables.values()}) < len(variables):
        raise tokens.make_error(
            "has an expression and a column of the same name; rename the column"
        )
    names = tuple(tuple(variables[factor].name for factor in term) for term in terms)
    return Encoding(tuple(variables.values()), names, has_constant)
