"""The factorisation of a stack, whose members must have the same independent columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from ..arrays import Array
from ..factorization import Factorization
from ..gram import ALL, Gram
from ..packed import pack
from ..twofold import as_float64
from .basis import Basis
from .cholesky import is_plainly_regular
from .elimination import Elimination

T = TypeVar("T")
# With more columns, or fewer members, LAPACK is quicker on each member alone.
WIDEST = 48
_FEWEST = 4
# Columns are taken in order, not by pivoting, which only a clear case allows. A member goes alone
# if a pivot lies within these ratios of its floor,
_BORDERLINE = 0.1, 100
# or if its basis has an eigenvalue below this, with no dependent columns and with some,
_LEAST_EIGENVALUE = 1e-21, 1e-10
# or if a dependent column's unit is this many bits above the basis's, as the minimum norm uses it.
_LEAN = 8


class UnlikeMembers(Exception):
    """The members differ in kind. Those of kind −1 are each like no other."""

    def __init__(self, kinds: Array) -> None:
        self.kinds = kinds


def split_by_rank(work: Callable[[Any], T], members: Array) -> Iterator[tuple[Any, T]]:
    """Do ``work`` on the members, split until each part is even. A part may be one integer."""
    if len(members) < _FEWEST:
        yield from ((member, work(member)) for member in members.tolist())
        return
    try:
        result = work(members)
    except UnlikeMembers as uneven:
        kinds = uneven.kinds
    else:
        yield members, result
        return
    order = np.argsort(kinds, kind="stable")
    for part in np.split(order, np.flatnonzero(np.diff(kinds[order]) | (kinds[order[1:]] < 0)) + 1):
        yield from split_by_rank(work, members[part])


@np.errstate(all="ignore")
def factorize_stack(gram: Gram) -> Factorization:
    """A factorisation of balanced matrices, (members, size, size). It may raise `UnlikeMembers`."""
    if gram.size > WIDEST:
        raise UnlikeMembers(np.full(len(gram.scale.sum_rounding), -1))
    rough = Elimination(pack(as_float64(gram.block(ALL, ALL))), gram.size)
    smallest = np.where(rough.reciprocals.all(axis=0), 1 / rough.inverse_diagonal().sum(axis=0), 0)
    if not is_plainly_regular(gram, smallest):
        return _basis(gram)
    regular = Factorization(gram)
    regular.smallest = smallest
    regular.rough_whitener = rough.whitener()
    return regular


def _basis(gram: Gram) -> Basis:
    """The columns that stand out from their rounding, by an elimination in A's own precision."""
    is_live = gram.power() > gram.scale.zero_threshold
    order = np.argsort(-np.median(gram.scale.exponent, axis=0), kind="stable")
    floors = []

    def floor(weights: Array) -> Array:
        floors.append(gram.scale.floor(order, weights.T[..., None])[:, 0])
        return floors[-1]

    found = Elimination(pack(gram.block(order, order)), gram.size, floor)
    is_new = found.reciprocals > 0
    ratio = found.pivots / floors
    is_related = is_live.T[order] & ~is_new
    exponent = gram.scale.exponent.T[order]
    least = np.minimum.accumulate(np.where(is_new, exponent, np.inf))
    is_doubtful = ((_BORDERLINE[0] < ratio) & (ratio < _BORDERLINE[1])).any(axis=0)
    is_doubtful |= (is_related & (exponent > least + _LEAN)).any(axis=0)
    limit = np.take(_LEAST_EIGENVALUE, is_related.any(axis=0))
    is_doubtful |= ~(found.inverse_diagonal().sum(axis=0) * limit < 1)

    kinds = np.where(is_doubtful, -1, 2 ** np.arange(gram.size) @ is_new)
    if is_doubtful.any() or np.ptp(kinds):
        raise UnlikeMembers(kinds)
    chosen = np.flatnonzero(is_new[:, 0])
    return Basis(gram, order[chosen], found.whitener()[:, chosen[:, None], chosen])
