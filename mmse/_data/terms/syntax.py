"""The tokens of a formula, and the trees of the arithmetic in it.

Operators bind as they do in R, and ``**`` is another spelling of ``^``. Two trees are equal if they
compute the same thing in the same steps, however they were spelt.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# An operator with a higher number binds more tightly.
_PREFIX = {"!": 3, "-": 8, "+": 8}
_INFIX = {"|": 1, "&": 2, "+": 5, "-": 5, "*": 6, "/": 6, "//": 6, "%": 6, "%%": 7}
_INFIX |= {"^": 9, "**": 9} | dict.fromkeys(COMPARISONS, 4)
_BOOLEANS = {"True": True, "TRUE": True, "False": False, "FALSE": False}
_SYNONYMS = {"factor": "C", "as.factor": "C", "contr.treatment": "Treatment"}
# Trees are walked by recursion, and these limits keep them well within Python's stack.
_MAX_NESTING, _MAX_TOKENS = 40, 300

_LETTER = r"(?:[\w.]|[^\x00-\x7f\s])"
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!{_LETTER}))
    |(?P<name>`[^`]+`|(?!\.(?!{_LETTER})){_LETTER}+)
    |(?P<text>'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")
    |(?P<symbol>%in%|%%|\*\*|//|[=!<>]=|\S)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Name:
    """A column, which may be spelt bare, in backticks or as ``Q("…")``."""

    column: str
    spelling: str = field(compare=False)


@dataclass(frozen=True)
class Constant:
    """A number, a boolean or some text."""

    value: float | str


@dataclass(frozen=True)
class Operation:
    """An operator with its one or two operands."""

    operator: str
    operands: tuple[Node, ...]
    spelling: str = field(compare=False)


@dataclass(frozen=True)
class Call:
    """A function with its arguments. A list in brackets is a call of R's ``c``."""

    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...]
    spelling: str = field(compare=False)


Node: TypeAlias = Name | Constant | Operation | Call


class Token(NamedTuple):
    """A "number", a "name", some quoted "text", a "symbol" or the "end", and where it starts."""

    kind: str
    text: str
    start: int


class Tokens:
    """A formula's tokens, which the parsers take from the front."""

    def __init__(self, formula: str) -> None:
        self.formula = formula
        matches = _TOKEN.finditer(formula)
        self._tokens = [Token(str(m.lastgroup), m[0], m.start()) for m in matches]
        self._tokens.append(Token("end", "", len(formula)))
        self.position = 0
        self._nesting = 0

    def peek(self, ahead: int = 0) -> Token:
        """Return a token that is yet to come, without taking it."""
        return self._tokens[min(self.position + ahead, len(self._tokens) - 1)]

    def take(self) -> Token:
        """Take the next token."""
        self.position += 1
        return self.peek(-1)

    def accept(self, *symbols: str) -> str | None:
        """Take the next token if it is one of these symbols, and return it."""
        return self.take().text if self.peek().text in symbols else None

    def expect(self, symbol: str) -> None:
        """Take the next token, which must be this symbol, or the end for an empty one."""
        if self.accept(symbol) is None:
            raise self.make_unexpected_error(f"{symbol!r}" if symbol else "an operator")

    @contextmanager
    def descend(self) -> Iterator[None]:
        """Count one more level of recursion, and refuse too many."""
        self._nesting += 1
        if self._nesting > _MAX_NESTING:
            raise self.make_error(f"is nested more than {_MAX_NESTING} deep; simplify it")
        yield
        self._nesting -= 1

    def make_error(self, problem: str) -> ValueError:
        """Return an error that quotes the formula."""
        return ValueError(f"the formula {self.formula!r:.200} {problem}")

    def make_unexpected_error(self, expected: str) -> ValueError:
        """Return the error for a next token that is not what the grammar expects."""
        token = self.peek()
        found = "it ends" if token.kind == "end" else f"it may not hold {token.text!r:.60}"
        problem = f"cannot be read: {found} where {expected} should be"
        if token.text in COMPARISONS or token.text in ("&", "!", "%", "%%", "//"):
            problem += "; comparisons and arithmetic go inside I(), as in I(x > 0 & x < 5)"
        elif token.text == "%in%":
            problem += "; test for several levels as in I(g == 'a' | g == 'b')"
        elif token.kind != "end" and token.text not in (*_INFIX, "~", ":", ")"):
            problem += "; a name such as `unit price` goes in backticks"
        return self.make_error(problem)


def parse_expression(text: str) -> Node:
    """Parse a text that holds one expression and nothing else."""
    tokens = Tokens(text)
    tree = _parse_operators(tokens)
    tokens.expect("")
    _check_length(tokens, 0)
    return tree


def parse_factor(tokens: Tokens) -> Node:
    """Parse the name or the call that comes next in a formula."""
    start = tokens.position
    tree = _parse_operand(tokens)
    _check_length(tokens, start)
    return tree


def _check_length(tokens: Tokens, start: int) -> None:
    if tokens.position - start > _MAX_TOKENS:
        raise tokens.make_error(
            f"has a term of over {_MAX_TOKENS} names and signs; compute it as a column"
        )


def _parse_operators(tokens: Tokens, loosest: int = 0) -> Node:
    """Parse operands for as long as the operators between them bind at least this tightly."""
    with tokens.descend():
        left: Node
        if prefix := tokens.accept(*_PREFIX):
            left = Operation(prefix, (_parse_operators(tokens, _PREFIX[prefix]),), prefix)
        else:
            left = _parse_operand(tokens)
        while _INFIX.get(tokens.peek().text, -1) >= loosest:
            spelling = tokens.take().text
            operator = "^" if spelling == "**" else spelling
            # Powers group from the right, and all other operators from the left.
            right = _parse_operators(tokens, _INFIX[operator] + (operator != "^"))
            if operator in COMPARISONS and tokens.peek().text in COMPARISONS:
                raise tokens.make_error("chains comparisons; write 0 < x < 5 as 0 < x & x < 5")
            left = Operation(operator, (left, right), spelling)
        return left


def _parse_operand(tokens: Tokens) -> Node:
    if tokens.accept("("):
        items = _parse_items(tokens, ")")
        return items[0] if len(items) == 1 else Call("c", items, (), "[")
    if tokens.accept("["):
        return Call("c", _parse_items(tokens, "]"), (), "[")
    if tokens.accept("{"):
        return Call("I", _parse_items(tokens, "}"), (), "I")
    if tokens.peek().kind in ("symbol", "end"):
        raise tokens.make_unexpected_error("a column")
    kind, text, _ = tokens.take()
    if kind == "number":
        is_integer = text.replace("_", "").isdecimal() and float(text) < 2**64
        return Constant(int(text) if is_integer else float(text))
    if kind == "text":
        return Constant(_unquote(text, tokens))
    if tokens.accept("("):
        return _parse_call(tokens, text)
    if text in _BOOLEANS:
        return Constant(_BOOLEANS[text])
    return Call("pi", (), (), text) if text == "np.pi" else Name(text.strip("`"), text)


def _unquote(text: str, tokens: Tokens) -> str:
    try:
        return str(ast.literal_eval(text))
    except (SyntaxError, ValueError):
        raise tokens.make_error(f"has a bad escape in {text:.60}; double the backslash") from None


def _parse_items(tokens: Tokens, closing: str) -> tuple[Node, ...]:
    items = [_parse_operators(tokens)]
    while tokens.accept(","):
        items.append(_parse_operators(tokens))
    tokens.expect(closing)
    return tuple(items)


def _parse_call(tokens: Tokens, spelling: str) -> Node:
    """Parse the arguments that follow a function's opening bracket."""
    arguments: list[Node] = []
    keywords: list[tuple[str, Node]] = []
    while not tokens.accept(")"):
        if (arguments or keywords) and not tokens.accept(","):
            raise tokens.make_unexpected_error("')'")
        if tokens.peek(1).text == "=":
            keyword = tokens.take().text
            tokens.expect("=")
            keywords.append((keyword, _parse_operators(tokens)))
        else:
            arguments.append(_parse_operators(tokens))
    function = re.sub(r"^(np|numpy)\.", "", spelling)
    match function, arguments, keywords:
        case "Q", [Constant(str() as column)], []:
            return Name(column, f"Q({column!r})")
    return Call(_SYNONYMS.get(function, function), tuple(arguments), tuple(keywords), spelling)


def format_tree(node: Node, loosest: int = 0) -> str:
    """Write a tree as text that parses to the same tree.

    It gets brackets if its operator binds less tightly than ``loosest``.
    """
    match node:
        case Name(spelling=spelling) | Call(spelling="np.pi" as spelling):
            return spelling
        case Constant(value):
            return repr(value).replace("inf", "1e999") if isinstance(value, float) else repr(value)
        case Call(_, arguments, keywords, spelling):
            named = (f"{keyword}={format_tree(value)}" for keyword, value in keywords)
            inside = ", ".join([*map(format_tree, arguments), *named])
            return f"[{inside}]" if spelling == "[" else f"{spelling}({inside})"
        case Operation(operator, (operand,)):
            binding = _PREFIX[operator]
            text = operator + format_tree(operand, binding)
        case Operation(operator, (left, right), spelling):
            binding = _INFIX[operator]
            left_text = format_tree(left, binding + (operator in ("^", *COMPARISONS)))
            text = f"{left_text} {spelling} {format_tree(right, binding + (operator != '^'))}"
    return f"({text})" if binding < loosest else text
