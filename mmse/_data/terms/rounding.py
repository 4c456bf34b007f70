"""The rounding that a formula's columns inherit, so that scale(cm) and scale(inch) stay dependent.

An input passes its rounding on only if one term alone uses it. Several terms of the same input,
such as its powers, are exact functions of one stored value, however coarse that is.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

import numpy as np

from ..._numerics.arrays import Array
from ..checks import are_whole, get_resolution
from ..parts import Labels, Part, take_rows
from .encoding import Encoding
from .transforms import Memory
from .variables import RawColumns, Variable

# So many rows are enough to tell how much an expression magnifies rounding.
_SAMPLE = 64
# That is measured by changing an input by this fraction, far above float64's own rounding.
_NUDGE = 2.0**-30
# No term counts as coarser than half precision, so none is lost to its own rounding.
_COARSEST = 2.0**-10


def estimate_rounding(
    encoding: Encoding, parts: Mapping[str, Part], present: Array | None
) -> Array | None:
    """Return each column's relative rounding, or None if the inputs are used as they stand."""
    variables = {v.name: v for v in encoding.needed if not v.is_category}
    numbers = [[name for name in term if name in variables] for term in encoding.terms]
    if all(len(term) < 2 for term in numbers) and not any(v.expression for v in variables.values()):
        return None
    uses = Counter(name for term in numbers for each in term for name in variables[each].inputs)
    used_once = {name for name, count in uses.items() if count == 1}
    count = next(iter(parts.values())).shape[0]
    rows = np.arange(count) if present is None else present.nonzero()[0]
    rows = rows[:: len(rows) // _SAMPLE + 1]
    sample = RawColumns({name: _take_sample(parts[name], rows) for name in uses}, "X")
    own = {name: _estimate_own(variable, sample, used_once) for name, variable in variables.items()}
    return np.array(
        [max(own.get(name, 0.0) for name, _ in column) for column in encoding.columns.values()]
    )


def _take_sample(part: Part, rows: Array) -> Part:
    if isinstance(part, Labels):
        return Labels(part.codes[rows], part.levels)
    return take_rows(part, rows)


def _estimate_own(variable: Variable, sample: RawColumns, used_once: set[str]) -> float:
    """Return the relative rounding of one variable, by nudging each of its inputs in turn."""
    expression = variable.expression
    if variable.levels or (expression and expression.has_steps):
        return 0.0  # it makes several columns of one input, or values that rounding seldom moves
    inputs = {name: variable.read_floats(sample, name) for name in variable.inputs}

    def evaluate(given: Mapping[str, Array]) -> Array:
        if not expression:
            return given[variable.name]
        return expression.evaluate(given, Memory(variable.learnt, slice(None)))

    rounding, values = 0.0, evaluate(inputs)
    for name in used_once.intersection(inputs):
        spacing = get_resolution(sample.parts[name].dtype)
        if not are_whole(inputs[name].real, np.asarray(spacing)).all():
            moved = evaluate(inputs | {name: inputs[name] * (1 + _NUDGE)})
            with np.errstate(all="ignore"):
                gain = np.abs(moved - values).sum() / np.abs(values).sum() / _NUDGE
            rounding = max(rounding, spacing * gain if np.isfinite(gain) else 0.0)
    return min(rounding, _COARSEST)
