"""Whether any random variables can have the given Φ, p and σ², and if not, what is wrong.

A quick test judges a whole stack at once. Only a member that fails it is solved, to find the cause.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from decimal import ROUND_CEILING, Decimal

import numpy as np

from ..._numerics.arrays import Array, abs_square
from ..._numerics.routes.choice import CachedEquations
from ..._numerics.twofold import as_float64
from ..stacks import reshape_stack, take_members
from ..summary import MeanAndCovariance
from .statistics import (
    MARGIN,
    check_semidefinite,
    correlates_with_zero,
    is_semidefinite,
    lift_diagonal,
)

# A number that is printed to three significant figures is off by up to this share of itself.
_PRINTED_ROUNDING = 5e-3


@np.errstate(all="ignore")  # impossible statistics may overflow
def check_possible(summary: MeanAndCovariance) -> None:
    """Refuse statistics that no random variables can have, and name the member of a stack."""
    if _passes_quick_test(summary):
        return
    layout = summary.layout
    if layout is None:
        _diagnose(summary)
        return
    members = reshape_stack(summary, (layout.size,))
    for member in _find_failures(members, 0, layout.size):
        with layout.name_errors(member):
            _diagnose(take_members(members, member))


def _find_failures(members: MeanAndCovariance, start: int, stop: int) -> Iterator[int]:
    """Yield the members that fail the quick test, by halving a range in which some do."""
    if stop - start == 1:
        yield start
        return
    middle = (start + stop) // 2
    for half in (start, middle), (middle, stop):
        if not _passes_quick_test(take_members(members, slice(*half))):
            yield from _find_failures(members, *half)


def _passes_quick_test(summary: MeanAndCovariance) -> bool:
    """Tell whether every member's joint matrix is semidefinite, as far as it was given."""
    joint = summary.covariance
    if joint.tail is None:
        return is_semidefinite(joint)
    x, y = slice(summary.features), slice(summary.features, None)
    power, rounding = joint.power()[..., y], joint.scale.sum_rounding[..., y]
    if not joint.is_precise:  # Φ is known to be regular, and `solve` will use this same solution
        return bool(np.isnan(power).all()) or not len(_find_negative_costs(summary.centered))

    phi, p = joint.select(x), as_float64(joint.block(x, y))
    if not is_semidefinite(phi) or correlates_with_zero(as_float64(joint.matrix)):
        return False
    if not p.any():
        return not (power < 0).any()
    theta = np.linalg.solve(lift_diagonal(phi), p)
    if np.isnan(power).all():  # any σ² may go with a p that is in Φ's range
        unexplained = MARGIN * phi.scale.sum_rounding[..., None] * theta
        return _is_rounding(unexplained, p, rounding)
    explained = np.vecdot(theta.mT, p.mT).real
    return bool((explained <= power + MARGIN * rounding).all())


def _find_negative_costs(equations: CachedEquations) -> Array:
    """Return the targets whose J* is below zero by more than rounding could account for."""
    cost = as_float64(equations.minimum)
    negative = np.flatnonzero(~(cost >= 0))
    size = 1 + abs_square(as_float64(equations.theta)[:, negative]).sum(axis=0)
    allowed = MARGIN * equations.joint.scale.sum_rounding[equations.y][negative] * size
    return negative[~(cost[negative] > -allowed)]


def _is_rounding(unexplained: Array, p: Array, rounding: Array) -> bool:
    """Tell whether rounding could account for p − Φθ, for every target."""
    allowed = np.sqrt(rounding.max()) * np.abs(p).max(axis=-2)
    return bool((np.abs(unexplained).max(axis=-2) <= allowed).all())


def _diagnose(summary: MeanAndCovariance) -> None:
    """Raise the error for one problem that failed the quick test, if it is indeed impossible."""
    equations = summary.centered
    joint = equations.joint
    check_semidefinite(equations.phi, "phi")
    unexplained = as_float64(equations.subtract_explained(equations.theta))
    if not _is_rounding(unexplained, as_float64(equations.p), joint.scale.sum_rounding):
        raise ValueError(
            "p is outside the range of phi: a combination of features that is always zero would "
            "correlate with y, and J would have no minimum; check p against phi's dependent "
            "columns, or give both more digits"
        )
    if np.isnan(joint.power()).any():
        return
    cost = as_float64(equations.minimum)
    if (cost >= 0).all():
        raise ValueError(
            "sigma2 − pᴴθ is not positive semidefinite, so no targets have these moments; "
            "check sigma2"
        )
    shortfalls = -np.ldexp(cost, 2 * joint.scale.exponent[equations.y])
    raise ValueError(_describe_shortfall(equations, int(shortfalls.argmax()), shortfalls.max()))


def _describe_shortfall(equations: CachedEquations, target: int, shortfall: float) -> str:
    """Say that a target's σ² is below pᴴθ, and give the likely cause."""
    powers = equations.joint.unscale_power(equations.y)
    power = powers[target]
    explained = power + shortfall
    which = f" for target {target}" if len(powers) > 1 else ""
    fact = (
        f"sigma2 is {power:.15g}{which}, less than pᴴθ = {explained:.15g}, so the error would have "
        "negative power"
    )
    # Rounding each entry moves J = σ² − 2θᴴp + θᴴΦθ by that share of these terms, at the most.
    theta = np.abs(as_float64(equations.theta)[:, target])
    phi, p = np.abs(as_float64(equations.phi.matrix)), np.abs(as_float64(equations.p)[:, target])
    terms = as_float64(equations.sigma2)[target] + 2 * theta @ p + theta @ phi @ theta
    is_rounding = -as_float64(equations.minimum)[target] <= _PRINTED_ROUNDING * terms
    if not (is_rounding and shortfall < power):
        return f"{fact}; sigma2 is E|y|², the power of the target and not of the noise"
    step = Decimal(1).scaleb(math.floor(math.log10(shortfall)))
    enough = float((Decimal(explained) / step).to_integral_value(ROUND_CEILING) * step)
    return (
        f"{fact}. The gap is small enough to come from the rounding of the figures given; "
        f"give them more digits, or write sigma2={enough!r}"
    )
