"""The arithmetic that a formula may hold. Its tree is checked and walked, never run as Python."""

from __future__ import annotations

import datetime
import inspect
from collections.abc import Mapping
from functools import lru_cache, reduce
from typing import TypeAlias

import numpy as np

from ..._numerics.arrays import Array
from ..checks import LONG
from ..parts import Labels
from ..series import as_days
from .syntax import COMPARISONS, Call, Constant, Name, Node, Operation, format_tree
from .transforms import TRANSFORMS, Memory, Setting, is_fixed, subtract

_Value: TypeAlias = Array | Labels | str

_FUNCTIONS: dict[str, np.ufunc] = {
    name: getattr(np, name)
    for name in (
        *("log", "log2", "log10", "log1p", "exp", "exp2", "expm1", "sqrt", "cbrt", "square"),
        *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh", "arcsinh"),
        *("abs", "sign", "floor", "ceil", "power", "minimum", "maximum"),
    )
} | {"I": np.positive}
_PREFIX: dict[str, np.ufunc] = {"+": np.positive, "-": np.negative, "!": np.logical_not}
_INFIX: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.mod,
    "%%": np.mod,
    "^": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}
_LOGICAL = {*COMPARISONS, "&", "|", "!"}
# These jump, and are flat in between.
_STEPS = {*_LOGICAL, "//", "%", "%%", "floor", "ceil", "sign"}


class Expression:
    """One factor of a formula, such as ``log(wage)``, ``I(x**2)`` or ``C(year)``, checked whole.

    Attributes
    ----------
    inputs : dict
        The columns that it uses, as keys in order.
    numbers : set of str
        The inputs that must be numbers or dates. The others are only tested for equality.
    quoted : set of str
        The inputs that it compares with quoted text, and which must so be text or dates.
    zoneless : set of str
        Those of them that it compares with a date that gives no time zone.
    column : str or None
        The column that it is, if it does no arithmetic.
    is_category : bool
        Whether it stands inside ``C()``.
    reference : str, float or None
        The level that ``C(x, Treatment(level))`` names.
    learns : bool
        Whether it depends on all the rows at once, as ``center(x)`` does.
    has_steps : bool
        Whether its value can jump, as that of ``I(x > 0)`` does.
    """

    def __init__(self, tree: Node) -> None:
        self.tree = self._body = tree
        self.inputs: dict[str, None] = {}
        self.numbers: set[str] = set()
        self.quoted: set[str] = set()
        self.zoneless: set[str] = set()
        self.is_category = self.learns = self.has_steps = False
        self.reference: str | float | None = None
        if isinstance(tree, Call) and tree.function == "C":
            self.is_category = True
            self._body, self.reference = _split_category(tree)
        self.column = self._body.column if isinstance(self._body, Name) else None
        self._check(self._body)
        if not self.inputs:
            raise ValueError(f"the formula's term {format_tree(tree)!r:.80} uses no column")

    @property
    def is_boolean(self) -> bool:
        """Whether its value is true or false."""
        match self._body:
            case Call("I", (Operation(operator),)):
                return operator in _LOGICAL
        return False

    def _check(self, node: Node) -> None:
        """Refuse any node of a tree that is not allowed, and note what the others need."""
        operands: tuple[Node, ...] = ()
        match node:
            case Name(column):
                self.inputs[column] = None
                self.numbers.add(column)
            case Constant(int() | float()) | Call("pi", (), ()):
                pass
            case Operation(operator, (left, right)) if operator in COMPARISONS:
                self._check_compared(left, operator, right)
                self._check_compared(right, operator, left)
                self.has_steps = True
            case Operation(operator, operands):
                self.has_steps |= operator in _STEPS
            case Call(name, operands, ()) if (
                name in _FUNCTIONS and len(operands) == _FUNCTIONS[name].nin
            ):
                self.has_steps |= name in _STEPS
            case Call(name, (operand, *_)) if name in TRANSFORMS:
                if name in ("poly", "bs") and node is not self.tree:
                    raise _make_refusal(self.tree, f"{name}() must be a factor of its own")
                self.learns |= not is_fixed(_read_settings(node))
                operands = (operand,)
            case _:
                functions = ", ".join(["C", "factor", *_FUNCTIONS, *TRANSFORMS])
                allowed = f"columns, numbers, arithmetic, comparisons and the functions {functions}"
                raise _make_refusal(node, f"it may hold {allowed}")
        for operand in operands:
            self._check(operand)

    def _check_compared(self, side: Node, operator: str, other: Node) -> None:
        """Check one side of a comparison, which is the only place where text may stand."""
        is_equality = operator in ("==", "!=")
        match side, other:
            case Constant(str() as text), Name(column):
                date = _parse_date(text)
                if date and not date.tzinfo:
                    self.zoneless.add(column)
                if not is_equality and not date:
                    remedy = "compare text with == or !=, and write a date as '2024-12-31'"
                    raise _make_refusal(self.tree, remedy)
                self.quoted.add(column)
            case Name(column), Name() | Constant() if is_equality:
                self.inputs[column] = None
            case _:
                self._check(side)

    def make_zone_error(self, column: str) -> ValueError:
        """Return the error for a `zoneless` date beside a column that has a time zone."""
        return ValueError(
            f"{format_tree(self.tree)} compares column {column!r}, which has a time zone, with a "
            "date that has none; give the date its offset, as in '2024-12-31T00:00+09:00'"
        )

    def evaluate(self, columns: Mapping[str, Array | Labels], memory: Memory) -> Array:
        """Compute the values, (rows, columns), from inputs that are text or of shape (rows, 1)."""
        with np.errstate(all="ignore"):  # the caller names the row of any value that is undefined
            return _evaluate(self._body, columns, memory)


def _make_refusal(node: Node, remedy: str) -> ValueError:
    return ValueError(f"the formula may not hold {format_tree(node)!r:.80}; {remedy}")


def _split_category(call: Call) -> tuple[Node, str | float | None]:
    """Return what stands inside ``C()``, and the reference level if it names one."""
    match _list_arguments(call):
        case [inside]:
            return inside, None
        case [inside, Call("Treatment") as coding]:
            match _list_arguments(coding):
                case [Constant(level)]:
                    return inside, level
                case [Operation("-", (Constant(int() | float() as size),))]:
                    return inside, -size
    raise _make_refusal(call, "write C(x) or C(x, Treatment(level))")


def _list_arguments(call: Call) -> list[Node]:
    return [*call.arguments, *(value for _, value in call.keywords)]


@lru_cache  # each prediction asks again
def _read_settings(call: Call) -> Mapping[str, Setting]:
    """Return a transform's settings by name, such as the degree in ``poly(x, 3)``."""

    def read_number(node: Node) -> float:
        match node:
            case Constant(int() | float() as number):
                return number
            case Operation("-", (operand,)):
                return -read_number(operand)
        raise _make_refusal(call, "all but its first argument must be plain numbers")

    def read(node: Node) -> Setting:
        if isinstance(node, Call) and node.function == "c":
            return tuple(map(read_number, _list_arguments(node)))
        return read_number(node)

    signature = inspect.signature(TRANSFORMS[call.function])
    names = list(signature.parameters)[2:]  # those after the column and the memory
    # R's Boundary.knots is our boundary_knots.
    keywords = {name.lower().replace(".", "_"): read(value) for name, value in call.keywords}
    try:
        bound = signature.bind(None, None, *map(read, call.arguments[1:]), **keywords)
    except TypeError:
        remedy = f"its settings are {', '.join(names)}" if names else "it takes no settings"
        raise _make_refusal(call, remedy) from None
    return {name: value for name, value in bound.arguments.items() if name in names}


def _evaluate(node: Node, columns: Mapping[str, Array | Labels], memory: Memory) -> Array:
    def evaluate_side(side: Node) -> _Value:
        match side:
            case Constant(str() as text):
                return text
            case Name(column):
                return columns[column]
        return _evaluate(side, columns, memory)

    match node:
        case Name(column):
            return np.asarray(columns[column])
        case Constant(value):
            is_long = isinstance(value, int) and LONG <= value <= np.iinfo(np.int64).max
            return np.array(value, np.int64) if is_long else np.array(value, float)
        case Call("pi"):
            return np.array(np.pi)
        case Call(name, (operand, *_)) if name in TRANSFORMS:
            x = _evaluate(operand, columns, memory)
            return TRANSFORMS[name](x, memory, **_read_settings(node))
        case Call(name, operands):
            function = _FUNCTIONS[name]
        case Operation(operator, operands) if operator in COMPARISONS:
            return _apply(_INFIX[operator], _make_comparable(*map(evaluate_side, operands)))
        case Operation(operator, operands):
            function = (_PREFIX if len(operands) == 1 else _INFIX)[operator]
    return _apply(function, [_evaluate(operand, columns, memory) for operand in operands])


def _apply(function: np.ufunc, operands: list[Array]) -> Array:
    if function is np.subtract:
        return subtract(*operands)
    operands = [x * 1.0 if x.dtype.kind in "iu" else x for x in operands]  # integers would overflow
    result = function(*operands)
    if result.dtype != bool:
        return result
    # A comparison with NaN is False, which would hide the NaN.
    return np.where(reduce(np.logical_or, map(np.isnan, operands)), np.nan, result)


def _make_comparable(*sides: _Value) -> list[Array]:
    """Turn both sides of a comparison into numbers that compare as they do."""
    has_numbers = any(not isinstance(side, (Labels, str)) for side in sides)
    numbering: dict[str, int] = {}

    def number_level(level: object) -> float:
        if not has_numbers:
            return numbering.setdefault(str(level), len(numbering))
        try:
            return float(str(level))  # a category may be named by numbers
        except ValueError:
            raise TypeError(
                f"the formula compares the text {level!r:.60} with a number; "
                "put a level in quotes, as in I(region == 'west')"
            ) from None

    def convert(side: _Value) -> Array:
        if isinstance(side, Labels):
            # The last entry is for a row that lacks a value.
            return np.array([*map(number_level, side.levels), np.nan])[side.codes, None]
        if isinstance(side, str) and has_numbers:  # which are dates, counted in days
            return as_days(Labels(np.zeros(1, int), [side]), "the formula")[:]
        return np.array(number_level(side)) if isinstance(side, str) else side

    return list(map(convert, sides))


def _parse_date(text: str) -> datetime.datetime | None:
    try:
        return datetime.datetime.fromisoformat(text)
    except ValueError:
        return None
