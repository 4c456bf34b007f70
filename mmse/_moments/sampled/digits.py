"""Whether moments that were summed in float64 leave θ eleven digits, and J eight."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

import numpy as np

from ..._numerics.arrays import Array, abs_square
from ..._numerics.threads import limit_threads_for_factoring
from ..._numerics.twofold import as_float64, ldexp
from ..summary import MeanAndCovariance

# The errors allowed, in ulps, of θ and of J. The moments themselves are off by a few ulps.
LIMITS = 3e3, 3e6
# On a table of fewer values than this the precise pass is cheap, so smaller errors are allowed.
SMALL = 10_000
_SMALL_LIMITS = 2e2, 1e6
# On such a table the intercept too is judged. It must not be this many times smaller than E[y].
_INTERCEPT_LIMIT = 1e3

_Values = TypeVar("_Values", float, Array)


class Trial(NamedTuple):
    """A solve of float64 moments, in the units of their normal equations."""

    theta: Array  # (features, targets)
    cost: Array  # (targets,)
    least_eigenvalue: float  # of Φ
    spread: Array  # of the features and the targets. Their sums are off by about an ulp of it.
    mean: Array  # of the features and the targets


def solve_in_float64(summary: MeanAndCovariance, spread: Array) -> Trial | None:
    """Solve for θ and J about the mean, or return None if Φ is too near to singular for that.

    ``spread`` is each column's mean square about its shift. A constant column has none, and so no
    rounding error, and is left out.
    """
    if np.count_nonzero(spread) < len(spread):
        varying = spread.nonzero()[0]
        summary = summary.select(varying, int(np.searchsorted(varying, summary.features)))
        spread = spread[varying]
    if not 0 < summary.features < min(len(spread), summary.tally.rows):
        return None
    equations = summary.centered
    with limit_threads_for_factoring(summary.features):
        factorization = equations.quick_factorization
        if factorization is None:
            return None
        theta = as_float64(equations.theta)
        cost = as_float64(equations.minimum)
    change = summary.covariance.scale.exponent - equations.joint.scale.exponent
    spread = np.ldexp(spread, change + change)
    mean = ldexp(summary.mean.high, change)
    return Trial(theta, cost, float(factorization.smallest), spread, mean)


def has_enough_digits(trial: Trial, rows: int) -> bool:
    """Tell whether θ, J and the intercept keep their digits, despite the sums' rounding."""
    x = slice(len(trial.theta))
    y = slice(len(trial.theta), None)
    values = rows * len(trial.spread)
    # Lists are quicker than arrays on the few columns of a small fit.
    spreads = trial.spread.tolist()
    lengths = (trial.spread[x] @ abs_square(trial.theta)).tolist()
    least_eigenvalue = trial.least_eigenvalue / (max(spreads[x]) * min(spreads[x])) ** 0.5
    for spread, length, cost in zip(spreads[y], lengths, trial.cost.tolist(), strict=True):
        if not keeps_digits(least_eigenvalue, length / spread, cost / spread, values):
            return False
    if values >= SMALL:
        return True
    # The intercept is E[y] − θᴴE[x], which may cancel.
    pairs = zip(trial.mean[y].tolist(), (trial.mean[x] @ trial.theta.conj()).tolist(), strict=True)
    return all(abs(mean) <= _INTERCEPT_LIMIT * abs(mean - part) for mean, part in pairs)


def keeps_digits(least_eigenvalue: _Values, length: _Values, cost: _Values, values: float) -> Array:
    """Tell which targets keep their digits, in units that give every column a power of 1.

    ``least_eigenvalue`` is Φ's, ``length`` is ‖θ‖², and ``values`` is the size of the table.
    """
    theta_limit, cost_limit = _SMALL_LIMITS if values < SMALL else LIMITS
    # Relative errors, in ulps: θ has ‖Φ⁻¹‖ √(1 + ‖θ‖²) / ‖θ‖, and J has (1 + ‖θ‖²) / J.
    size = 1 + length
    keeps_theta = size < (theta_limit * least_eigenvalue) ** 2 * length
    keeps_cost = size < cost_limit * cost
    return keeps_theta & keeps_cost  # type: ignore[return-value]
