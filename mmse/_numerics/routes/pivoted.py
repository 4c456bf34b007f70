"""Finding a basis: pivoted Cholesky, in rounds.

One round in float64 does it up to a condition of 10¹². The columns that a round cannot vouch for
are regressed on the basis precisely. What is left of each is either rounding, which makes the
column dependent, or joins a new, better-conditioned matrix for the next round.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import get_lapack_funcs

from ..arrays import Array, abs_square
from ..equations import NormalEquations
from ..gram import Gram
from ..twofold import Matrix, as_float64
from .basis import Basis, Relations

# Up to this condition float64 leaves four digits, enough for refinement to converge quickly.
_CONDITION = 1e12
# Pivots favour columns in large units by at most this many bits, as the minimum norm does.
_FAVOR_BITS = 8


def find_basis(gram: Gram) -> Basis:
    """Find independent columns of one balanced matrix, and how the others depend on them."""
    zero_threshold, nothing = gram.scale.zero_threshold, np.arange(0)
    rest = np.flatnonzero(gram.power() > zero_threshold)
    dtype = as_float64(gram.block(nothing, nothing)).dtype
    basis = Basis(gram, nothing, np.empty((0, 0), dtype))
    # Row i of `weights` belongs to the basis's i-th column. A constant needs no weights.
    weights = np.zeros((min(len(rest), gram.most_rank), gram.size), dtype)
    residue = np.zeros(gram.size)
    floor = zero_threshold.copy()
    fitted: Matrix = weights[:0, rest]
    while len(rest):
        tried = gram.choose_candidates(rest, basis.independent, as_float64(fitted))
        basis = _extend_basis(basis, rest[tried], fitted[:, tried], floor[rest[tried]])
        rest = rest[~np.isin(rest, basis.independent)]
        if not len(rest):
            break
        found, fitted = basis.regress(rest)
        is_new = (found.residue > found.floor) & (basis.rank < gram.most_rank)
        kept = basis.prune(Relations._make(part[..., ~is_new] for part in found))
        weights[: basis.rank, rest[~is_new]] = kept.weights
        residue[rest], floor[rest] = found.residue, found.floor
        rest, fitted = rest[is_new], fitted[:, is_new]
    free = basis.dependent
    relations = Relations(weights[: basis.rank, free], residue[free], floor[free])
    return Basis(gram, basis.independent, basis.rough_whitener, relations)


def _extend_basis(basis: Basis, rest: Array, fitted: Matrix, floor: Array) -> Basis:
    """Add to the basis those of the columns ``rest`` that float64 can show to be independent.

    ``fitted`` has their weights on the basis so far, and ``floor`` the rounding of their residuals.
    """
    gram, known, weights = basis.gram, basis.rank, as_float64(fitted)
    if known:
        equations = NormalEquations(gram, basis.independent, rest)
        remainder = as_float64(equations.remainder(fitted, rest, fitted))
    else:
        remainder = as_float64(gram.block(rest, rest))
    power = remainder.diagonal().real
    favor = gram.scale.favor_large_units(rest, _FAVOR_BITS)
    pstrf, trtri = get_lapack_funcs(("pstrf", "trtri"), (remainder,))
    factor, order, count, _ = pstrf(
        remainder * favor * favor[:, None], tol=power.min() / _CONDITION
    )
    pivots = order[:count] - 1  # LAPACK counts from 1
    inverse = np.triu(trtri(factor[:count, :count])[0]) * favor[pivots, None]

    # Each column of `new` combines the original columns into one of unit power.
    members = np.concatenate([basis.independent, rest[pivots]])
    new = np.concatenate([-weights[:, pivots] @ inverse, inverse])
    is_lost_to_float64 = (power[pivots] @ abs_square(inverse)).cumsum() > _CONDITION
    rounding = np.maximum(
        gram.scale.compute_rounding_floor(members, new), floor[pivots] @ abs_square(inverse)
    )
    first_doubt = min([count, *np.flatnonzero(is_lost_to_float64 | (rounding >= 1))])
    count = max(first_doubt, 1)  # each of `rest` has been found to be new on its own

    whitener = np.zeros((known + count, known + count), new.dtype)
    whitener[:known, :known] = basis.rough_whitener
    whitener[:, known:] = new[: known + count, :count]
    return Basis(gram, members[: known + count], whitener)
