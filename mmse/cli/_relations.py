"""Equations and inequalities among coefficients, as they are typed: "a + 2 b = 1", "0 <= a"."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from .._data.checks import format_names
from .._moments.moments import Moments
from .._numerics.arrays import Array

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_BOUND = re.compile(
    rf"((?P<first>[-+]?{_NUMBER})\s*(?P<before>[<>]=)\s*)?(?P<name>.+?)"
    rf"(\s*(?P<after>[<>]=)\s*(?P<last>[-+]?{_NUMBER}))?"
)


def equations(texts: Sequence[str], m: Moments) -> tuple[Array, Array]:
    """The pair (A, b). A has a last column for the intercept if an equation names it."""
    rows = np.array([_equation(text, m) for text in texts])
    a, b = rows[:, :-1], -rows[:, -1]
    return a if a[:, -1].any() else a[:, :-1], b


def bounds(texts: Sequence[str], m: Moments, is_nonnegative: bool) -> tuple[Array, Array]:
    """The pair (low, high), from inequalities that each bound one feature, or * for all."""
    count = len(m.names)
    low = np.full(count, 0.0 if is_nonnegative else -np.inf)
    high = np.full(count, np.inf)
    for text in texts:
        found = _BOUND.fullmatch(text.strip())
        if not found or not (found["first"] or found["last"]):
            raise ValueError(f'{text!r} is no bound; write one such as "0 <= a <= 1" or "a >= 0"')
        name = found["name"]
        chosen = slice(None) if name == "*" else m.schema.x.positions(name, f"in {text!r}, the fit")
        for value, is_low in (
            (found["first"], found["before"] == "<="),
            (found["last"], found["after"] == ">="),
        ):
            if value and is_low:
                low[chosen] = low[chosen].clip(min=float(value))
            elif value:
                high[chosen] = high[chosen].clip(max=float(value))
    return low, high


def _equation(text: str, m: Moments) -> Array:
    """The left side less the right, as multiples of the features, of the intercept and of 1."""
    count = len(m.names)
    places = {"intercept": count, "(intercept)": count} if m.is_centered else {}
    places |= {name: place for place, name in enumerate(m.names)}
    # A name that is a number needs its backquotes.
    spelled = {f"`{name}`": place for name, place in places.items()}
    spelled |= {name: j for name, j in places.items() if not re.fullmatch(_NUMBER, name)}
    names = "|".join(map(re.escape, sorted(spelled, key=len, reverse=True)))
    term = re.compile(
        rf"\s*(?P<equals>==?)?\s*(?P<sign>[-+]?)\s*"
        rf"(((?P<factor>{_NUMBER})\s*\*?\s*)??(?P<name>{names})|(?P<constant>{_NUMBER}))"
        r"\s*(?=[-+=]|$)"
    )
    row, side, position = np.zeros(count + 2), 1, 0
    while (found := term.match(text, position)) and not (found["equals"] and side < 0):
        side = -1 if found["equals"] else side
        position = found.end()
        size = float(found["sign"] + (found["factor"] or found["constant"] or "1"))
        row[spelled.get(found["name"], -1)] += side * size
    if position < len(text) or side > 0 or not row[:-1].any():
        raise ValueError(
            f'{text!r} is no linear equation, such as "a + 2 b = 1", in '
            f"{format_names([*m.names, 'intercept'] if m.is_centered else m.names)}"
        )
    return row
