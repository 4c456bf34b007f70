"""A formula's terms. formulaic parses it, and evaluates nothing."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from keyword import iskeyword
from typing import Any

from ..checks import find_columns
from .encoding import Encoding
from .expressions import Expression
from .variables import Variable, not_in_chunks

# Each * doubles the number of terms, and 2¹³ of them is past the limit on columns.
_MAX_CROSSED = 13
# Text in quotes, or a column's name in backticks.
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`([^`]*)`""")
_MINUS = re.compile(f"(?P<quoted>{_QUOTED.pattern})|-")
_ALIAS = re.compile(r"_mmse_(\d+)_")


def parsed(
    formula: str, available: Sequence[str], reserved: Sequence[object] = ()
) -> tuple[Encoding, Encoding]:
    """The encodings of the features and of the targets, before they have seen any data.

    A dot stands for the other columns ``available``, less any that ``reserved`` arguments name.
    """
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    # formulaic would misread some names, such as 1 or class, so it is shown plain stand-ins.
    odd = list(dict.fromkeys(["1", *filter(_is_odd, _QUOTED.findall(formula))]))
    aliases = {name: f"_mmse_{number}_" for number, name in enumerate(odd)}
    plain = _QUOTED.sub(lambda match: aliases.get(match[1], match[0]), formula)
    others = [aliases.get(name, name) for name in available if name not in _names_among(reserved)]
    try:
        _check_operators(formula)
        sides: Any = Formula(plain, _context={"__formulaic_variables_available__": others})
        left, right = ([list(term.factors) for term in side] for side in (sides.lhs, sides.rhs))
    except (FormulaicError, SyntaxError) as error:
        reason = _restored(str(error).splitlines()[0], odd)
        if isinstance(error, SyntaxError):
            reason += "; put a name such as `class` or `unit price` in backticks"
        raise ValueError(f"the formula {formula!r:.200} cannot be read: {reason}") from None
    except AttributeError:
        raise ValueError(f"the formula {formula!r:.200} must be target ~ features") from None
    for side, what in (right, "features"), (left, "target"):
        if all(map(_is_constant, side)):
            raise ValueError(
                f"the formula {formula!r:.200} has no {what}; name at least one column"
            )
    return _encoding(right, odd), _encoding(left, odd)


@lru_cache  # each chunk of a stream asks again
def mentioned(formula: str) -> tuple[str, ...]:
    """The columns that a formula's features name, if it has a minus to take any of them away.

    A misspelt name after a minus would leave its column in the model, so it must be checked too.
    """
    if "-" not in formula:
        return ()
    added = _MINUS.sub(lambda found: found["quoted"] or "+", formula)
    stand_in = "_mmse_dot_"  # for a dot to stand for
    return tuple(name for name in parsed(added, [stand_in])[0].inputs if name != stand_in)


def chunk_inputs(formula: str, available: Sequence[str], reserved: Sequence[object]) -> list[str]:
    """The columns that each chunk of a stream must have. Refuses what needs all rows at once."""
    needed = []
    for encoding in parsed(formula, available, reserved):
        for variable in encoding.variables:
            if variable.expression and variable.expression.learns:
                raise not_in_chunks(variable.name)
        needed += encoding.inputs
    index = find_columns(
        [*needed, *mentioned(formula), *_names_among(reserved)], available, "the frame"
    )
    return [available[i] for i in sorted(set(index))]


def _names_among(arguments: Sequence[object]) -> list[str]:
    return [argument for argument in arguments if isinstance(argument, str)]


def _check_operators(formula: str) -> None:
    from formulaic.parser.algos.tokenize import tokenize

    found = list(tokenize(formula))
    tokens = [token.token for token in found]
    left = takewhile(lambda token: not token.token.startswith("~"), found if "~" in formula else [])
    if any(map(_is_arithmetic, left)):
        raise ValueError(
            f"the formula {formula!r:.200} has arithmetic on its left, where + alone lists several "
            f"targets; write it as I({formula.partition('~')[0].strip():.60})"
        )
    crossed = 0
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token in ("**", "^") and before != ")":
            raise ValueError(
                f"in a formula, {before}{token}{after} is {before} crossed with itself, which is "
                f"just {before}; for a power write I({before}**{after})"
            )
        is_power = token in ("**", "^") and re.fullmatch(r"\d+", after)
        if is_power:
            crossed = int(after)
        elif token in ("*", "+"):
            crossed = crossed + 1 if token == "*" else 0
        if crossed > _MAX_CROSSED:
            raise ValueError(f"the formula crosses more than {_MAX_CROSSED} factors; use fewer")


def _is_arithmetic(token: Any) -> bool:
    kind = token.kind.value
    return kind == "value" or (kind == "operator" and token.token[0] in "-*/")


def _is_odd(name: str) -> bool:
    return bool(name) and (iskeyword(name) or not (name.isascii() and name.isidentifier()))


def _is_constant(term: list[Any]) -> bool:
    return [factor.expr for factor in term] == ["1"]


def _encoding(terms: list[list[Any]], odd: list[str]) -> Encoding:
    products = [[_variable(f, odd) for f in term] for term in terms if not _is_constant(term)]
    variables = tuple(dict.fromkeys(variable for term in products for variable in term))
    names = tuple(tuple(variable.name for variable in term) for term in products)
    return Encoding(variables, names, has_constant=len(products) < len(terms))


def _variable(factor: Any, odd: list[str]) -> Variable:
    if factor.eval_method.value == "lookup":
        return Variable(_restored(factor.expr, odd))
    text = _restored(factor.expr, [f"`{name}`" for name in odd])
    Expression(text)  # refuses what is not allowed, before any data is read
    return Variable(text, is_expression=True)


def _restored(text: str, names: list[str]) -> str:
    return _ALIAS.sub(lambda match: names[int(match[1])], text)
