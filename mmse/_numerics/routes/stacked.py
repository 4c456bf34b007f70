"""The factorisation of a stack, whose members must have the same independent columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..factorization import Factorization
from ..gram import ALL, Gram
from ..packed import pack
from ..twofold import as_float64
from .basis import Basis
from .cholesky import is_plainly_regular
from .elimination import Elimination

T = TypeVar("T")
# With more columns than this, LAPACK is quicker on each member alone.
WIDEST = 48
# So it is with fewer members than this.
_FEWEST = 4
# The kind of a member that has to be worked on alone.
ALONE = -1

# A stack's columns are taken in order and not by pivoting, which is safe only in a clear case.
# So a member goes alone if a pivot lies between these multiples of what rounding accounts for,
_LOWEST_BORDERLINE, _HIGHEST_BORDERLINE = 0.1, 100
# or if its independent columns have an eigenvalue below this, when they are all the columns,
_LEAST_EIGENVALUE = 1e-21
# or below this, when other columns depend on them,
_LEAST_EIGENVALUE_OF_BASIS = 1e-10
# or if a dependent column's unit is this many bits above theirs, as the minimum norm will use it.
_MOST_EXTRA_BITS = 8


class UnlikeMembers(Exception):
    """A stack has to be split by these ``kinds``, one for each member. See `split_by_rank`."""

    def __init__(self, kinds: Array) -> None:
        self.kinds = kinds


def require_alike(kinds: ArrayLike) -> None:
    """Raise `UnlikeMembers` unless all members are of one kind. Kinds are integers, or `ALONE`."""
    kinds = np.asarray(kinds, int)
    if kinds.ndim and (np.ptp(kinds) or kinds[0] == ALONE):
        raise UnlikeMembers(kinds)


def split_by_rank(work: Callable[[Array], T], members: Array) -> Iterator[tuple[Array, T]]:
    """Yield ``part, work(part)`` for parts of the members, splitting where `UnlikeMembers` asks.

    A part is an array of members, or an integer for a member that is worked on alone.
    """
    if len(members) < _FEWEST:
        yield from ((member, work(member)) for member in members.tolist())
        return
    try:
        result = work(members)
    except UnlikeMembers as unlike:
        kinds = unlike.kinds
    else:
        yield members, result
        return
    order = np.argsort(kinds, kind="stable")
    kinds = kinds[order]
    is_boundary = (kinds[1:] != kinds[:-1]) | (kinds[1:] == ALONE)
    for part in np.split(order, np.flatnonzero(is_boundary) + 1):
        yield from split_by_rank(work, members[part])


@np.errstate(all="ignore")
def factorize_stack(gram: Gram) -> Factorization:
    """Factor balanced matrices, (members, size, size). It may raise `UnlikeMembers`."""
    if gram.size > WIDEST:
        raise UnlikeMembers(np.full(len(gram.scale.sum_rounding), ALONE))
    rough = Elimination(pack(as_float64(gram.block(ALL, ALL))), gram.size)
    # 1 / trace Φ⁻¹ is a lower bound on the least eigenvalue.
    trace = rough.compute_inverse_diagonal().sum(axis=0)
    smallest = np.where(rough.reciprocals.all(axis=0), 1 / trace, 0)
    if not is_plainly_regular(gram, smallest):
        return _find_basis(gram)
    regular = Factorization(gram)
    regular.smallest = smallest
    regular.rough_whitener = rough.compute_whitener()
    return regular


def _find_basis(gram: Gram) -> Basis:
    """Find the columns that stand out from their rounding, in the matrix's own precision."""
    # Columns in large units come first, since the solution of minimum norm prefers them.
    order = np.argsort(-np.median(gram.scale.exponent, axis=0), kind="stable")
    floors = []

    def find_floor(weights: Array) -> Array:
        floors.append(gram.scale.compute_rounding_floor(order, weights.T[..., None])[:, 0])
        return floors[-1]

    system = Elimination(pack(gram.block(order, order)), gram.size, find_floor)
    is_independent = system.reciprocals > 0
    is_varying = (gram.power() > gram.scale.zero_threshold).T[order]
    is_dependent = is_varying & ~is_independent

    ratio = system.pivots / floors
    is_doubtful = ((ratio > _LOWEST_BORDERLINE) & (ratio < _HIGHEST_BORDERLINE)).any(axis=0)
    exponent = gram.scale.exponent.T[order]
    least_unit = np.minimum.accumulate(np.where(is_independent, exponent, np.inf))
    is_doubtful |= (is_dependent & (exponent > least_unit + _MOST_EXTRA_BITS)).any(axis=0)
    limit = np.where(is_dependent.any(axis=0), _LEAST_EIGENVALUE_OF_BASIS, _LEAST_EIGENVALUE)
    is_doubtful |= ~(system.compute_inverse_diagonal().sum(axis=0) * limit < 1)

    # A member's kind has a bit for each of its independent columns.
    require_alike(np.where(is_doubtful, ALONE, 2 ** np.arange(gram.size) @ is_independent))
    chosen = np.flatnonzero(is_independent[:, 0])
    return Basis(gram, order[chosen], system.compute_whitener()[:, chosen[:, None], chosen])
