"""θ and J of many members from one elimination in float64, and for which members that is enough.

A member is *easy* if its pivots show that Φ is regular and that θ and J keep their digits. The
others are *hard*: their results here mean nothing, and they are solved again in twice the
precision. All arrays have the stack's axis last.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._numerics.arrays import Array, Index, abs_square
from ..._numerics.gram import ALL
from ..._numerics.packed import combine, locate_diagonal, pack
from ..._numerics.routes.cholesky import compute_least_trusted
from ..._numerics.routes.elimination import Elimination
from ..sampled.digits import LIMITS, keeps_digits
from ..sampled.passes import SAFE
from .sums import PackedSums

# Among thousands of members, some have an intercept near zero by chance, which one fit would
# compute again in twice the precision. Here it may lose this many ulps, and keep eleven digits.
_INTERCEPT_LIMIT = 5e4
# Likewise a short θ may lose this many times more than is otherwise allowed,
_LENIENCY = 16
# if ‖θ‖² is below this, in units that give every column a power of 1.
_SHORT = 1e-2
# While the trace of a balanced Φ⁻¹ is below this, float64 gives θ well enough to judge it by.
_LARGEST_TRACE = 1e12
# It pays to pick out the members that need more work if they are less than this share of all.
_FEW = 0.25
# A constraint must hold to this share of its terms, as it does after a precise solve.
_CONSTRAINT_TOLERANCE = 16 * math.ulp(1.0)


class QuickProblem(NamedTuple):
    """What the elimination solves. An array's last axis has length 1 if the members share it.

    Constraints are A [θ; intercept*] = b, where A may lack the intercept's column. ``stated`` holds
    the values that they fix exactly, and NaN for the others.
    """

    features: int
    is_centered: bool = True
    ridge: Array = np.zeros(1)
    A: Array | None = None  # (columns, constraints, members)
    b: Array = np.zeros(1)  # (constraints, targets, members)
    stated: Array = np.zeros(1)  # (features + 1, targets, members)

    @property
    def is_shared(self) -> bool:
        """Whether every member has the same ridge and constraints."""
        arrays = self.ridge, self.A, self.b, self.stated
        return all(array is None or array.shape[-1] == 1 for array in arrays)

    def take(self, members: Index) -> QuickProblem:
        """Return the problem of some members."""

        def take_own(array: Array) -> Array:
            return array if array.shape[-1] == 1 else array[..., members]

        A = None if self.A is None else take_own(self.A)
        ridge, b, stated = map(take_own, (self.ridge, self.b, self.stated))
        return self._replace(ridge=ridge, A=A, b=b, stated=stated)


class MemberEstimates(NamedTuple):
    """The estimates of many members. J is ``cost`` times 4 to the power ``units``.

    ``offset`` is that of `Estimate`. It and ``units`` may be given as a single zero.
    """

    theta: Array  # (features, targets, members)
    intercept: Array  # (targets, members)
    cost: Array  # (targets, members)
    rank: Array  # (members,)
    units: Array = np.zeros((), np.int32)  # (targets, members)
    offset: Array = np.zeros(())  # (targets, members)

    @classmethod
    def allocate(cls, features: int, targets: int, count: int, dtype: np.dtype) -> MemberEstimates:
        """Make room for the estimates of ``count`` members."""
        shape = targets, count
        return cls(
            theta=np.empty((features, *shape), dtype),
            intercept=np.empty(shape, dtype),
            cost=np.empty(shape),
            rank=np.empty(count, int),
            units=np.zeros(shape, np.int32),
            offset=np.zeros(shape, dtype),
        )

    def take(self, members: Array) -> MemberEstimates:
        """Return the estimates of some members."""
        return MemberEstimates(*(part.take(members, -1) if part.ndim else part for part in self))

    def put(self, members: Index, estimates: MemberEstimates) -> None:
        """Store the estimates of some members."""
        for whole, part in zip(self, estimates, strict=True):
            if part.ndim:
                whole[..., members] = part

    def clear(self, members: Array) -> None:
        """Mark members that have no fit."""
        for part in self.theta, self.intercept, self.cost:
            part[..., members] = np.nan
        self.rank[members] = 0


class _Answer(NamedTuple):
    """A solution of the sums, whose digits are to be judged."""

    theta: Array  # (features, targets, members)
    cost: Array  # (targets, members), times the total weight
    # Its rounding errors go with this power, (targets, members). It is the target's, or more.
    power: Array


def solve_sums(
    sums: PackedSums, problem: QuickProblem, others: Sequence[Array] = ()
) -> tuple[MemberEstimates, Array]:
    """Return the members' estimates, and a mask of the easy members.

    ``others`` are θ of the same sums on fewer columns, which must keep their digits too.
    """
    features = problem.features
    packed, shift = sums.packed, sums.shift
    size = len(shift) + 1
    totals = packed[1:size]
    weight = packed[0].real
    ones = int(problem.is_centered)  # with an intercept, the column of ones comes first
    if not ones:
        zeros = np.zeros((len(shift), 1))
        packed = (sums.shift_to(zeros) if shift.any() else packed)[size:]
        shift = totals = zeros
    x, y = slice(features), slice(features, None)
    diagonal = locate_diagonal(len(packed))[ones:]
    spread = packed[diagonal].real
    is_constant = spread == 0
    if is_constant.any():
        is_constant &= sums.cannot_underflow | (np.abs(shift) > 1 / SAFE)
        # Only constraints give a constant target an estimate, and they may use any feature.
        is_constant[y if problem.A is None else x] = False

    plain = system = Elimination(packed, ones + features)
    solution, cost = plain.solve_targets(), plain.pivots[ones:][y]
    answers = [_Answer(each, cost, spread[y]) for each in (solution[ones:], *others)]
    if problem.ridge.any():
        with_ridge = packed.copy()
        with_ridge[diagonal[x]] += problem.ridge * weight
        system = Elimination(with_ridge, ones + features)
        solution, cost = system.solve_targets(), system.pivots[ones:][y]
    theta = solution[ones:]
    if problem.A is not None:
        free = combine(abs_square(theta), spread[x, None]) + spread[y]
        A, b = problem.A, problem.b
        if ones:
            A, b = _shift_constraints(A, b, shift, features)
        solution, increase, independence = _constrain(system, solution, A, b)
        theta = solution[ones:]
        cost = cost + increase
        power = np.where(free, free, combine(abs_square(theta), spread[x, None]))
        constrained = _Answer(theta, cost, power / independence)
        # A constant target has the exact solution θ = 0, so only the constrained one is judged.
        pairs = zip(constrained, answers[0], strict=True)
        answers = [constrained, _Answer(*(np.where(is_constant[y], *pair) for pair in pairs))]
    if problem.ridge.any():
        cost = cost - problem.ridge * weight * abs_square(theta).sum(axis=0)

    is_easy = _keeps_digits(plain, answers, weight, totals, spread, sums, is_constant)
    at_shift = intercept = np.zeros(cost.shape, theta.dtype)
    if ones:
        at_shift = solution[0].conj()  # the estimate at x = shift, less y's shift
        intercept = shift[y] + at_shift - combine(theta.conj(), shift[x, None])
    rank = features - is_constant[x].sum(axis=0, dtype=np.int8)
    estimates = MemberEstimates(theta, intercept, cost / weight, rank)
    mean = shift[y] + totals[y] / weight
    keeps_intercept = np.abs(mean) <= _INTERCEPT_LIMIT * np.abs(intercept)
    if problem.A is not None:
        is_easy &= _meet_constraints(estimates, problem.A, problem.b, problem.stated)
        keeps_intercept |= ~np.isnan(problem.stated[-1])
        if len(problem.A) > features:
            rise = combine(theta.conj(), totals[x, None]) - totals[y]
            estimates = estimates._replace(offset=at_shift + rise / weight)
    return estimates, is_easy & keeps_intercept.all(axis=0)


def solve_sums_for_reuse(sums: PackedSums, problem: QuickProblem) -> tuple[MemberEstimates, Array]:
    """Do what `solve_sums` does, but call a member easy only if it is so with an intercept too.

    Its sums can then be kept as its moments, from which R² and the like take the mean.
    """
    if problem.is_centered:
        return solve_sums(sums, problem)
    features = problem.features
    if sums.shift.any() or problem.ridge.any() or problem.A is not None:
        estimates, is_easy = solve_sums(sums, problem)
        return estimates, is_easy & solve_sums(sums, QuickProblem(features))[1]
    # Leaving out the ones lowers neither Φ's least eigenvalue nor J, so one verdict serves both.
    raw = Elimination(sums.packed[len(sums.shift) + 1 :], features)
    theta = raw.solve_targets()
    cost = raw.pivots[features:] / sums.packed[0].real
    centered, is_easy = solve_sums(sums, QuickProblem(features), [theta])
    return MemberEstimates(theta, np.zeros_like(theta[0]), cost, centered.rank), is_easy


def keeps_raw_digits(sums: PackedSums, features: int) -> Array:
    """Tell whose θ without an intercept keeps its digits, if it is solved precisely from the sums.

    The sums' errors go with each column's spread about the shift, but θ's with its whole power.
    """
    x, y = slice(features), slice(features, None)
    size = len(sums.shift) + 1
    raw = sums.shift_to(0 * sums.shift)[size:]
    diagonal = locate_diagonal(len(raw))
    power = raw[diagonal].real
    spread = sums.packed[size:][diagonal].real
    system = Elimination(raw, features)
    squares = abs_square(system.solve_targets())
    inverse = system.compute_inverse_diagonal()
    trace = combine(inverse, power[x])
    growth = trace * np.maximum(combine(inverse, spread[x]), 1)
    error = spread[y] + combine(squares, spread[x, None])
    is_kept = growth * error < LIMITS[0] ** 2 * combine(squares, power[x, None])
    is_regular = ((system.pivots[x] > 0) | (power[x] == 0)).all(axis=0) & (trace < _LARGEST_TRACE)
    return is_regular & is_kept.all(axis=0)


def _shift_constraints(A: Array, b: Array, shift: Array, features: int) -> tuple[Array, Array]:
    """Rewrite constraints on θ and the intercept as constraints on θ₀, that of the ones, and θ."""
    if len(A) == features:
        return np.concatenate([np.zeros_like(A[:1]), A]), b
    # intercept* = shift_y* + θ₀ − shift_xᴴ θ
    on_intercept = A[-1]
    on_features = A[:-1] - on_intercept * shift[:features, None].conj()
    on_ones = np.broadcast_to(on_intercept, (1, *on_features.shape[1:]))
    b = b - on_intercept[:, None] * shift[features:].conj()
    return np.concatenate([on_ones, on_features]), b


def _constrain(system: Elimination, theta: Array, A: Array, b: Array) -> tuple[Array, Array, Array]:
    """Move θ onto the constraints by Lagrange's method.

    Return the new θ, the increase in the cost, and a bound on the least eigenvalue of A Φ⁻¹ Aᴴ
    with a unit diagonal, which tells how independent the constraints are.
    """
    directions = system.solve(A.conj())  # Φ⁻¹ Aᴴ
    response = combine(A[:, :, None], directions[:, None])  # A Φ⁻¹ Aᴴ
    inner = Elimination(pack(response.transpose(2, 0, 1)), len(response))

    def project(start: Array) -> tuple[Array, Array]:
        miss = b - combine(A[:, :, None], start[:, None])
        multipliers = inner.solve(miss)
        step = combine(directions.swapaxes(0, 1)[:, :, None], multipliers[:, None])
        return start + step, combine(miss.conj(), multipliers).real

    theta, increase = project(theta)
    theta, _ = project(theta)  # this takes out the rounding of the first step
    trace = combine(inner.compute_inverse_diagonal(), response.diagonal().real.T)
    return theta, increase, inner.reciprocals.all(axis=0) / trace


def _meet_constraints(estimates: MemberEstimates, A: Array, b: Array, stated: Array) -> Array:
    """Write the values that the constraints state into the estimates, and tell whose now hold."""
    is_stated = ~np.isnan(stated)
    np.copyto(estimates.theta, stated[:-1], where=is_stated[:-1])
    np.copyto(estimates.intercept, stated[-1].conj(), where=is_stated[-1])
    values = np.concatenate([estimates.theta, estimates.intercept.conj()[None]])[: len(A), None]
    miss = b - combine(A[:, :, None], values)
    terms = combine(np.abs(A)[:, :, None], np.abs(values))
    return (np.abs(miss) <= _CONSTRAINT_TOLERANCE * terms).all(axis=(0, 1))


def _keeps_digits(
    system: Elimination,
    answers: list[_Answer],
    weight: Array,
    totals: Array,
    spread: Array,
    sums: PackedSums,
    is_constant: Array,
) -> Array:
    """Tell whose Φ is plainly regular, constant columns aside, and whose answers keep digits."""
    features = len(answers[0].theta)
    x = slice(features)
    ones = system.count - features
    pivots = system.pivots[ones:]
    is_sound = (spread > weight * SAFE**-2) & (pivots > 0)
    is_sound |= is_constant
    is_sound &= sums.zero_threshold < np.inf
    is_sound = is_sound.all(axis=0) & (weight > 1 / SAFE) & (weight < SAFE)
    spread, is_constant = spread[x], is_constant[x]

    def skip_constants(values: Array, neutral: float) -> Array:
        if is_constant.any():
            values[is_constant] = neutral
        return values

    rounding = skip_constants(sums.zero_threshold[x] / spread, 0).sum(axis=0)
    least_regular = compute_least_trusted(features * rounding)
    judged = []
    for theta, cost, power in answers:
        length = combine(abs_square(theta), spread[:, None]) / power
        length = length if features else 1 + length  # a mean alone has no θ to lose digits of
        judged.append((np.maximum(length, np.minimum(_LENIENCY**2 * length, _SHORT)), cost / power))

    def is_enough(least_eigenvalue: Array, members: Index = ALL) -> Array:
        verdict = least_eigenvalue > least_regular[members]
        for length, cost in judged:
            own = length[:, members], cost[:, members]
            verdict &= keeps_digits(least_eigenvalue, *own, np.inf).all(axis=0)
        return verdict

    # A correlation matrix's least eigenvalue is above det / e, as the others' product is below e.
    variance = spread - abs_square(totals[x]) / weight
    determinant = skip_constants(pivots[x] / variance, 1).prod(axis=0)
    least_share = skip_constants(variance / spread, 1).min(axis=0, initial=1)
    is_clear = is_enough(determinant * least_share / math.e)
    doubtful = np.flatnonzero(is_sound & ~is_clear)
    if len(doubtful):  # 1 / trace Φ⁻¹ is a closer bound, but twice the work
        members = doubtful if len(doubtful) < _FEW * len(weight) else ALL
        inverse = system.take(members).compute_inverse_diagonal()[ones:]
        is_clear[members] |= is_enough(1 / combine(inverse, spread[:, members]), members)
    return is_sound & is_clear
