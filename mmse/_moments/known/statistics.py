"""Checks of a given matrix of second moments, or of a stack: finite, Hermitian and semidefinite."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..._data.checks import as_floating, as_numeric, check_finite, get_resolution
from ..._data.layout import StackLayout
from ..._numerics.arrays import Array, adjoint
from ..._numerics.gram import ALL, Gram, make_known_gram
from ..._numerics.packed import locate_diagonal, pack
from ..._numerics.routes.elimination import Elimination
from ..._numerics.threads import sum_blocks
from ..._numerics.twofold import as_float64

# Moments that were computed elsewhere carry rounding of their own. They are refused only if they
# miss being possible by this many times the rounding of their entries.
MARGIN = 64
# With no unit below 2 to this power, the product of two units is still a normal float.
_LEAST_EXPONENT = -511
# A block of this many entries stays in cache, along with its few temporary copies.
_BLOCK_ENTRIES = 2**17
# From this many members in a block, one elimination for all is quicker than LAPACK on each.
_MANY_MEMBERS = 256


def get_given_resolution(values: object, label: str) -> float:
    """Return the relative rounding of given numbers: that of their dtype, and at best float64's."""
    return max(get_resolution(as_numeric(values, label).dtype), math.ulp(1.0))


def check_members(check: Callable[[Array], object], values: Array, axes: int) -> None:
    """Run a check on each member of a stack, so that an error names the first bad one.

    The last ``axes`` axes belong to a member. With no axes before those, no member is named.
    """
    stack = values.shape[: values.ndim - axes]
    members = values.reshape(-1, *values.shape[len(stack) :])
    StackLayout(stack).check_members(lambda index: check(members[index]))


def check_finite_members(values: Array, label: str, axes: int) -> None:
    """Refuse NaN and infinity, and name the member of a stack that has it."""
    if not np.isfinite(values).all():
        check_members(partial(check_finite, label=label), values, axes)


def choose_units(power: Array) -> Array:
    """Return the exponents of the powers of two that are just above these deviations, √power."""
    return np.maximum(np.frexp(np.sqrt(np.abs(power)))[1], _LEAST_EXPONENT)


@np.errstate(all="ignore")  # NaN and overflow are found in the result
def balance_hermitian(values: Array, label: str) -> tuple[Array, Array]:
    """Check square matrices, and return exactly Hermitian copies with a diagonal near 1.

    The second result has the units: row and column j have been divided by 2^exponent[j].
    """
    tolerance = math.sqrt(get_given_resolution(values, label))
    given = as_floating(values, label)
    exponent = choose_units(given.diagonal(0, -2, -1).real)
    size = given.shape[-1]
    members = given.reshape(-1, size, size)
    factors = np.ldexp(1.0, -exponent).reshape(-1, size)
    balanced = np.empty(members.shape, given.dtype)

    def count_doubts(span: slice) -> int:
        own = factors[span]
        matrix = np.multiply(members[span], own[:, :, None] * own[:, None], out=balanced[span])
        skew = np.conjugate(matrix.mT, order="C")
        skew -= matrix
        parts = skew.view(float)
        largest = max(parts.max(), -parts.min())
        if largest:
            parts *= 0.5
            matrix += skew
        # The diagonal is at least ¼ and an entry has two parts, so an eighth leaves no doubt.
        return 0 if largest <= tolerance / 8 else 1

    if _sum_over_blocks(members, count_doubts):
        check_members(partial(_check_hermitian, label=label, tolerance=tolerance), given, 2)
    return balanced.reshape(given.shape), exponent


def _sum_over_blocks(matrices: Array, count: Callable[[slice], int]) -> int:
    """Add up a count over blocks of a stack that stay in cache, on several threads."""
    block = max(_BLOCK_ENTRIES // matrices[0].size, 1)
    return int(sum_blocks(len(matrices), block, lambda: count))


def _check_hermitian(matrix: Array, label: str, tolerance: float) -> None:
    """Refuse an entry that is not finite, or that is not the conjugate of its mirror image."""
    check_finite(matrix, label)
    deviations = np.sqrt(np.abs(matrix.diagonal(0, -2, -1)))
    allowed = tolerance * deviations[..., None] * deviations[..., None, :]
    is_skew = np.abs(matrix - adjoint(matrix)) > allowed
    if is_skew.any():
        *member, i, j = np.argwhere(is_skew)[0]
        matrix = matrix[tuple(member)]
        raise ValueError(
            f"{label} is not symmetric (Hermitian): [{i}, {j}] is {matrix[i, j]:g} but "
            f"[{j}, {i}] is {matrix[j, i]:g}; each must be the other's conjugate"
        )


def lift_diagonal(gram: Gram) -> Array:
    """Return a matrix that is positive definite if this one is semidefinite up to rounding."""
    return _add_diagonal(as_float64(gram.matrix), _choose_lift(gram.scale.sum_rounding))


def _choose_lift(rounding: Array) -> Array:
    """Return the rounding that each diagonal entry is forgiven, or 1 for an entry of zero."""
    return MARGIN * rounding + (rounding == 0)


def _add_diagonal(matrix: Array, added: Array) -> Array:
    total = matrix.copy()
    np.einsum("...ii->...i", total)[...] += added
    return total


def correlates_with_zero(matrix: Array) -> bool:
    """Tell whether a variable without power has a product with another, which none can."""
    return bool(matrix[matrix.diagonal(0, -2, -1) == 0].any())


def is_semidefinite(gram: Gram) -> bool:
    """Tell whether a balanced matrix, or every one of a stack, is semidefinite up to rounding."""
    matrices = as_float64(gram.matrix).reshape(-1, gram.size, gram.size)
    rounding = gram.scale.sum_rounding.reshape(-1, gram.size)

    def count_failures(span: slice) -> int:
        is_definite = _are_definite(matrices[span], _choose_lift(rounding[span]))
        return int(not is_definite or correlates_with_zero(matrices[span]))

    return not _sum_over_blocks(matrices, count_failures)


def _are_definite(matrices: Array, lift: Array) -> bool:
    """Tell whether all matrices are positive definite once ``lift`` is added to their diagonals."""
    size = matrices.shape[-1]
    if len(matrices) >= _MANY_MEMBERS:
        packed = pack(matrices)
        packed[locate_diagonal(len(packed))] += lift.T
        return bool((Elimination(packed, size).pivots > 0).all())
    try:
        root = np.linalg.cholesky(_add_diagonal(matrices, lift))
    except np.linalg.LinAlgError:
        return False
    return bool(np.isfinite(root[:, -1, -1]).all())  # any overflow ends up there


def check_semidefinite(gram: Gram, label: str) -> None:
    """Refuse a balanced matrix that no random variables can have as their moments."""
    if not is_semidefinite(gram):
        lowest = np.linalg.eigvalsh(gram.unscale_block(ALL, ALL)).min()
        raise ValueError(
            f"{label} is not positive semidefinite (its lowest eigenvalue is {lowest:.3g}), so no "
            "random variables have these moments; check its entries, or give them more digits"
        )


def check_moments(matrix: Array, resolution: float, label: str) -> None:
    """Do what `check_semidefinite` does, for a plain matrix with this relative rounding."""
    check_semidefinite(make_known_gram(matrix, resolution), label)
