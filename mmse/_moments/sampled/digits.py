"""Whether moments that were summed in float64 leave θ eleven digits, and J eight."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._numerics.arrays import Array, abs_square
from ..._numerics.routes.cholesky import Cholesky, is_plainly_regular
from ..._numerics.threads import limit_threads_for_factoring
from ..._numerics.twofold import as_float64, ldexp
from ..summary import MeanAndCovariance

# The errors allowed, in ulps, of θ and of J. The moments themselves are off by a few ulps.
LIMITS = 3e3, 3e6
# On a table of fewer values the precise pass is cheap, so less is tolerated,
SMALL = 10_000
_SMALL_LIMITS = 2e2, 1e6
# and the intercept too must not be this many times smaller than the mean that it comes from.
_INTERCEPT_LIMIT = 1e3


def keeps_digits(smallest: Any, length: Any, cost: Any, values: float) -> Any:
    """Which targets keep their digits, in units that give every column a power of 1.

    ``smallest`` is Φ's least eigenvalue, ``length`` is ‖θ‖², and ``values`` counts the table's.
    """
    theta_limit, cost_limit = _SMALL_LIMITS if values < SMALL else LIMITS
    # Relative errors, in ulps: θ has ‖Φ⁻¹‖ √(1 + ‖θ‖²) / ‖θ‖, and J has (1 + ‖θ‖²) / J.
    size = 1 + length
    return (size < (theta_limit * smallest) ** 2 * length) & (size < cost_limit * cost)


def is_enough(summary: MeanAndCovariance, spread: Array, rows: int) -> bool:
    """Whether errors of an ulp of each column's ``spread`` about its shift do no harm."""
    if np.count_nonzero(spread) < len(spread):  # a constant column has no error
        varying = spread.nonzero()[0]
        features = int(np.searchsorted(varying, summary.features))
        summary, spread = summary.select(varying, features), spread[varying]
    if not 0 < summary.features < min(len(spread), rows):
        return False
    equations = summary.centered
    x = slice(summary.features)
    y = slice(summary.features, None)
    with limit_threads_for_factoring(summary.features):
        phi = Cholesky(equations.phi)
        if not is_plainly_regular(phi.gram, phi.smallest):
            return False
        equations.factorization = phi  # the solver goes on from here
        theta, cost = as_float64(equations.theta), as_float64(equations.minimum)

    change = summary.covariance.scale.exponent - equations.joint.scale.exponent
    spread, values = np.ldexp(spread, change + change), rows * len(spread)
    spreads = spread.tolist()
    lengths = (spread[x] @ abs_square(theta)).tolist()
    smallest = phi.smallest / (max(spreads[x]) * min(spreads[x])) ** 0.5
    for own, length, least in zip(spreads[y], lengths, cost.tolist(), strict=True):
        if not keeps_digits(smallest, length / own, least / own, values):
            return False
    if values >= SMALL:
        return True
    mean = ldexp(summary.mean.high, change)
    pairs = zip(mean[y].tolist(), (mean[x] @ theta.conj()).tolist(), strict=True)
    return all(abs(level) <= _INTERCEPT_LIMIT * abs(level - part) for level, part in pairs)
