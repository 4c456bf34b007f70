"""Linear constraints A θ = b: checked, and put in the units of the normal equations."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.linalg import lstsq, qr

from .._data.checks import check_distinct, check_finite, find_columns
from .._data.frames import Native, Table, as_table, is_instance
from .._data.options import Constraints, Options
from .._data.pairing import get_row_labels, reorder_by_labels
from .._moments.known.statistics import get_given_resolution
from .._moments.moments import Moments
from .._numerics.arrays import Array, freeze
from .._numerics.gram import Gram
from .._numerics.routes.constrained import Constrained
from .._numerics.scale import Scale
from .._numerics.twofold import Matrix, Twofold, concatenate, ldexp
from .estimate import Estimate
from .relations import (
    INTERCEPT,
    check_unambiguous,
    find_numeric_term,
    name_coefficients,
    name_reference_levels,
)

# Constraints are often computed, so they count as the same if they agree to this many ulps.
_ULPS = 4096
# What a small solve in float64 leaves where the answer is zero.
_ROUNDING = 2.0**-48
# Rows with no singular value below this are independent in any dtype.
_PLAIN = 1e-2


def read_linear_system(pair: object, m: Moments, label: str) -> Constraints:
    """Return a pair (A, b) as arrays of the right shapes for these moments."""
    given_a, given_b = _unpack_pair(pair, label)
    x, y, _ = m.schema
    a = np.atleast_2d(check_finite(_arrange_rows(given_a, m), "A"))
    given_b = reorder_by_labels(given_b, get_row_labels(given_a) if len(a) > 1 else None, "b")
    if np.shape(given_b)[1:] != (1,):  # it may have a column for each target
        given_b = reorder_by_labels(given_b, y.names, "b", axis=1)
    b = check_finite(given_b, "b")
    if a.ndim != 2 or a.shape[1] not in (x.width, x.width + m.is_centered):
        last = ", and perhaps a last one for the intercept" if m.is_centered else ""
        raise ValueError(
            f"A has shape {a.shape}; give it a column for each of the {x.width} features{last}"
        )
    if b.shape not in ((), (len(a),), (len(a), 1), (len(a), y.width)):
        raise ValueError(f"b has shape {b.shape}; give one value for each of A's {len(a)} rows")
    b = np.full(len(a), b) if b.ndim == 0 else b.copy()
    return Constraints(freeze(a.copy()), freeze(b))


def _unpack_pair(pair: object, label: str) -> tuple[Native, Native]:
    if not (isinstance(pair, (tuple, list)) and len(pair) == 2):
        raise TypeError(
            f'{label} must be equations such as ["a + b = 1"], or a pair (A, b) for A @ theta = b'
        )
    return pair[0], pair[1]


def _arrange_rows(given: object, m: Moments) -> object:
    """Put an A that names its columns in the fit's order, without any reference levels.

    It gets a last column for the intercept only if that has a nonzero entry.
    """
    if (table := as_named_table(given, m.names, "A")) is None:
        return given
    features = m.schema.x
    for name in table.names:
        check_unambiguous(name, features, m.is_centered)
    names = name_coefficients(features, m.is_centered)
    # Other spellings: that of the formula for a term, and a shorter one for the intercept.
    aliases = {} if "intercept" in names else {"intercept": INTERCEPT}
    spelt = (find_numeric_term(n, features) or aliases.get(n, n) for n in table.names)
    table = replace(table, names=check_distinct(spelt, "A"))
    a = _stack_by_name(table, (*names, *name_reference_levels(features)), 0.0, "A")
    has_intercept = m.is_centered and a[..., features.width].any()
    return a[..., : features.width + has_intercept]


def arrange_by_name(given: object, names: tuple[str, ...], default: float, label: str) -> object:
    """Turn values under names into an array whose last axis is ``names``. Return others as is."""
    table = as_named_table(given, names, label)
    return given if table is None else _stack_by_name(table, names, default, label)


def as_named_table(given: Native, names: tuple[str, ...], label: str) -> Table | None:
    """View a dict, a frame or a series as a table, unless its columns are merely numbered."""
    if is_instance(given, "pandas", "Series") and given.index.inferred_type == "string":
        given = given.to_dict()
    if (table := as_table(given, label)) is None:
        return None
    is_numbered = all(name.isdigit() for name in table.names) and set(table.names).isdisjoint(names)
    return None if is_numbered else table


def _stack_by_name(table: Table, names: tuple[str, ...], default: float, label: str) -> Array:
    cells = [default] * len(names)
    for j, place in enumerate(find_columns(table.names, names, f"for {label}, the fit")):
        cells[place] = table.column(j)
    return np.stack(np.broadcast_arrays(*cells), axis=-1)


def find_independent_rows(pair: Constraints, resolution: float = 2.0**-52) -> Array:
    """Return the rows that imply all the others, and refuse rows that contradict each other."""
    a, b = _equilibrate(pair.A, pair.by_target)
    r, order = qr(a.T, mode="r", pivoting=True)
    tolerance = min(_ULPS * resolution, np.sqrt(resolution) / 16)
    rank = np.count_nonzero(np.abs(r.diagonal()) > tolerance)
    kept, others = np.sort(order[:rank]), order[rank:]
    if not len(others):
        return kept
    weights = lstsq(a[kept].T, a[others].T)[0].T if rank else np.empty((len(others), 0))
    weights = weights * (np.abs(weights) > tolerance)
    miss = b[others] - weights @ b[kept]
    size = np.abs(b[others]) + np.abs(weights) @ np.abs(b[kept])
    for row in np.flatnonzero((np.abs(miss) > tolerance * size).any(axis=1)):
        rows = sorted([others[row], *kept[weights[row] != 0]])
        raise ValueError(
            f"the constraints in row(s) {', '.join(map(str, rows))} of A and b are contradictory: "
            "no θ meets them all; mend or drop one"
        )
    return kept


def check_constraints(pair: object, m: Moments) -> Constraints:
    """Return the constraints that a user gave, less any that the others imply."""
    given = read_linear_system(pair, m, "constraints")
    if not len(given.A):
        return given
    a, b = _unpack_pair(pair, "constraints")
    resolutions = (get_given_resolution(part, "constraints") for part in (_arrange_rows(a, m), b))
    rows = find_independent_rows(given, max(resolutions))
    return Constraints(freeze(given.A[rows]), freeze(given.b[rows]))


def make_stated_values_exact(estimate: Estimate, options: Options) -> Estimate:
    """Remove the rounding from each value that the constraints state outright, or fix at zero."""
    assert options.constraints
    a, b = options.constraints.A, options.constraints.by_target
    values = np.concatenate([estimate.theta, estimate.intercept.conj()[..., None, :]], axis=-2)
    constrained = values[..., : a.shape[-1], :]
    stated = find_stated_values(a, b)
    np.copyto(constrained, stated, where=~np.isnan(stated))
    theta, intercept = values[..., :-1, :], values[..., -1, :].conj()
    return replace(estimate, theta=freeze(theta), intercept=freeze(intercept))


def find_stated_values(a: Array, b: Array) -> Array:
    """Return what A θ = b states or fixes at zero, (..., columns, targets), and NaN elsewhere."""
    stated = np.full((*a.shape[:-2], a.shape[-1], b.shape[-1]), np.nan, np.result_type(a, b))
    if a.shape[-2] > 1:  # one row alone can fix an unknown only by stating it
        stated[_is_fixed_at_zero(a, b)] = 0
    is_stated = (a != 0) & (np.count_nonzero(a, axis=-1, keepdims=True) == 1)
    if not is_stated.any():
        return stated
    values = is_stated.mT @ (b / np.where(is_stated.any(axis=-1), a.sum(axis=-1), 1)[..., None])
    return np.where(is_stated.any(axis=-2)[..., None], values, stated)


def _is_fixed_at_zero(a: Array, b: Array) -> Array:
    """Tell which unknowns, (..., columns, targets), follow from the constraints to be zero."""
    a, b = _equilibrate(a, b)
    combinations = np.linalg.pinv(a)
    combinations[np.abs(combinations) < _ROUNDING] = 0
    # Only an unknown that has all of its own weight can be fixed, and few of a wide fit's do.
    is_fixed = np.abs(np.vecdot(combinations.conj(), a.mT) - 1) < _ROUNDING
    columns = np.flatnonzero(is_fixed.reshape(-1, a.shape[-1]).any(axis=0))
    misses = combinations[..., columns, :] @ a - (columns[:, None] == np.arange(a.shape[-1]))
    is_fixed[..., columns] = np.abs(misses).max(axis=-1) < _ROUNDING
    is_zero = np.abs(combinations @ b) <= _ROUNDING * (np.abs(combinations) @ np.abs(b))
    return is_fixed[..., None] & is_zero


def _equilibrate(a: Array, b: Array) -> tuple[Array, Array]:
    """Scale the constraints so that A's columns, and then its rows, are alike in size."""
    a = a / find_largest(a, axis=-2)
    rows = find_largest(a, axis=-1)
    return a / rows, b / rows


def are_plainly_independent(stack: Constraints) -> Array:
    """Tell which members' constraints are finite, and far from implying one another."""
    is_finite = np.isfinite(np.concatenate(stack, axis=-1)).all(axis=(1, 2), keepdims=True)
    rows, columns = stack.A.shape[1:]
    if rows == 1:
        return is_finite.ravel() & stack.A.any(axis=(1, 2))
    a = _equilibrate(np.where(is_finite, stack.A, 0), stack.b)[0]
    return (np.linalg.svd(a, compute_uv=False)[:, -1] > _PLAIN) & (rows <= columns)


def find_largest(a: Array, axis: int) -> Array:
    """Return the largest magnitudes along an axis, which is kept, or 1 where all are zero."""
    found = np.abs(a).max(axis=axis, keepdims=True)
    return np.where(found, found, 1)


class Restriction:
    """The normal equations under constraints.

    A constraint on the intercept adds an unknown: the offset of the estimate from E[y] at
    x = E[x]. Its feature is the constant 1, which is orthogonal to the others and takes no ridge.
    """

    def __init__(self, m: Moments, constraints: Constraints, ridge: float | Array = 0.0) -> None:
        equations, features = m.equations, m.schema.x.width
        exponent = equations.joint.scale.exponent
        phi = equations.joint.select(equations.x)
        gram = phi.with_ridge(ridge) if np.any(ridge) else phi
        change = exponent[..., equations.x] - gram.scale.exponent
        p: Matrix = ldexp(equations.p, change[..., None])
        a = Twofold(constraints.A)
        b = Twofold(constraints.by_target)
        if constraints.A.shape[-1] > features:
            # The intercept's conjugate is E[y]* + offset − E[x]ᴴθ.
            mean, last = m.summary.unscaled_mean.conj()[..., None, :], a[..., features:]
            a = concatenate([a[..., :features] - last * mean[..., :features], last])
            b = b - last * mean[..., features:]
            gram = gram.with_constant()
            p = concatenate([p, np.zeros((*m.shape, 1, m.schema.y.width))], -2)
        if (is_constant := gram.power() <= gram.scale.zero_threshold).any():
            gram = _zero_constant_columns(gram, is_constant, a.high)
            p = p * ~is_constant[..., None]
            change = exponent[..., equations.x] - gram.scale.exponent[..., :features]
        self._change = change[..., None]
        self.system = Constrained(gram, ldexp(a, -gram.scale.exponent[..., None, :]))
        self._p = p
        self._b = ldexp(b + np.zeros(m.schema.y.width), -exponent[..., None, equations.y])

    def solve(self) -> tuple[Matrix, Array]:
        """Return θ and the offset, in the equations' units."""
        found = self.system.solve(self._p, self._b)
        features = self._change.shape[-2]
        offset = found.high[..., features:, :].sum(axis=-2).conj()
        return ldexp(found[..., :features, :], self._change), offset


def _zero_constant_columns(gram: Gram, is_constant: Array, a: Array) -> Gram:
    """Return Φ with exact zeros for its constant columns, in units that suit their entries in A.

    Their own units are those of their rounding, in which their entries would swamp A's others.
    One that A leaves alone keeps its units and its rounding, by which new rows are judged.
    """
    is_live, scale = ~is_constant, gram.scale
    live_entries = ldexp(a * is_live[..., None, :], -scale.exponent[..., None, :])
    rows = np.abs(live_entries).max(axis=-1, keepdims=True)
    units = np.frexp((np.abs(a) / np.where(rows, rows, np.inf)).max(axis=-2))[1]
    is_kept = is_live | ~a.any(axis=-2)
    exponent = np.where(is_kept, scale.exponent, units)
    scale = Scale(exponent, scale.sum_rounding * is_kept, scale.input_rounding * is_kept)
    return gram.keep_columns(is_live, scale)
