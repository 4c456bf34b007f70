"""The rounding that a formula's columns inherit, so that scale(cm) and scale(inch) stay dependent.

Only an input that one term alone uses passes its rounding on. Terms of the same input, such as its
powers, are exact functions of one stored value, however coarse that is.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._numerics.arrays import Array
from ..checks import are_whole, get_resolution
from ..parts import take_rows
from .encoding import Encoding
from .transforms import Memory
from .variables import Variable

# Rows enough to tell how much an expression magnifies rounding.
_SAMPLE = 64
# The relative change of an input by which that is measured: far above float64's own rounding.
_NUDGE = 2.0**-30
# No term counts as coarser than half precision, so none is lost to its own rounding.
_COARSEST = 2.0**-10


def inherited(encoding: Encoding, parts: Mapping[str, Any], present: Array | None) -> Array | None:
    """The relative rounding of each column, or None if the inputs are used as they stand."""
    variables = {v.name: v for v in encoding.needed if not v.is_category}
    numbers = [[name for name in term if name in variables] for term in encoding.terms]
    if all(len(term) < 2 for term in numbers) and not any(v.expression for v in variables.values()):
        return None
    uses = Counter(name for term in numbers for each in term for name in variables[each].inputs)
    rows = (
        np.arange(next(iter(parts.values())).shape[0]) if present is None else present.nonzero()[0]
    )
    rows = rows[:: len(rows) // _SAMPLE + 1]
    sample = {name: take_rows(parts[name], rows) for name in uses}
    lone = {name for name, count in uses.items() if count == 1}
    own = {name: _of_variable(variable, sample, lone) for name, variable in variables.items()}
    return np.array(
        [max(own.get(name, 0.0) for name, _ in column) for column in encoding.columns.values()]
    )


def _of_variable(variable: Variable, sample: Mapping[str, Any], lone: set[str]) -> float:
    if variable.levels or (variable.expression and variable.expression.has_steps):
        return 0.0  # several columns of one input, or values that rounding seldom moves
    inputs = {name: variable.floats(sample, name, "X") for name in variable.inputs}

    def values(given: Mapping[str, Array]) -> Array:
        if not variable.expression:
            return given[variable.name]
        return variable.expression.evaluate(given, Memory(variable.learnt, slice(None)))

    found, plain = 0.0, values(inputs)
    for name in lone.intersection(inputs):
        spacing = get_resolution(sample[name].dtype)
        if not are_whole(inputs[name].real, np.asarray(spacing)).all():
            moved = values(inputs | {name: inputs[name] * (1 + _NUDGE)})
            with np.errstate(all="ignore"):
                gain = np.abs(moved - plain).sum() / np.abs(plain).sum() / _NUDGE
            found = max(found, spacing * gain if np.isfinite(gain) else 0.0)
    return min(found, _COARSEST)
