"""Where the FFT's rounding would show in a filter: how to tell, and how to mend it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._numerics.arrays import Array, abs_square, adjoint
from .._numerics.convolution import convolved
from .._numerics.gram import ALL, Gram
from .._numerics.routes.toeplitz import Levinson
from .._numerics.twofold import Twofold, as_float64, ldexp
from .lagged import Lagged, correlations
from .moments import Moments, make_moments

# Below this least eigenvalue θ keeps under 11 digits, and below this cost J keeps under 8.
_LEAST_EIGENVALUE, _LEAST_COST = 1e-5, 1e-7
# Below this share of its trace, rounding can make an eigenvalue of Φ negative.
_DEFINITE = 1e-12


def stabilising_ridge(m: Moments) -> float:
    """The ridge that keeps a Toeplitz Φ positive definite, and so a predictor stable. Mostly 0."""
    least, phi = _DEFINITE * len(m.power), m.equations.factorization
    if isinstance(phi, Levinson) or not m.rank or phi.smallest >= least:  # Levinson lifts its own
        return 0.0
    return least * float(m.power[m.power > 0].min())  # which swamps no channel


def has_lost_digits(m: Moments) -> bool:
    """Whether the solution of these moments is short of digits."""
    equations = m.equations
    length = abs_square(as_float64(equations.theta)).sum(axis=0)
    is_cost_short = (as_float64(equations.minimum) < _LEAST_COST * (1 + length)).any()
    return bool(equations.factorization.smallest < _LEAST_EIGENVALUE or is_cost_short)


def polished(m: Moments, inputs: list[Lagged], targets: list[Lagged], theta: Array) -> Moments:
    """The same moments, with p and σ² recomputed from the error e of a first solution.

    The moments of e take the place of y's, and then θᴴx is added back in twice the precision. The
    FFT's rounding is then relative to e, and the next solve is a step of iterative refinement.
    """
    summary, taps = m.summary, inputs[0].count
    x = slice(summary.features)
    y = slice(summary.features, None)
    exponent = summary.covariance.scale.exponent
    theta = theta.reshape(summary.features, -1)
    to_balanced = np.array([target.exponent for target in targets]) - exponent[y]
    errors = np.array([_error(inputs, *each) for each in zip(targets, theta.T, strict=True)])
    errors = ldexp(errors, to_balanced[:, None])
    level = errors.mean(axis=1) * summary.has_means
    errors -= level[:, None]
    units = np.repeat([s.exponent for s in inputs], taps) - exponent[x]
    cross = correlations(list(errors), [s.values for s in inputs]).conj().mT.reshape(theta.shape)

    joint = as_float64(summary.covariance.block(ALL, ALL)).copy()
    rows = errors.shape[1]
    joint[x, y] = ldexp(cross, units[:, None]) / rows
    joint[y, x], joint[y, y] = adjoint(joint[x, y]), errors @ adjoint(errors) / rows
    mean = summary.mean + np.zeros(1, joint.dtype)
    mean[y] = level
    of_error = replace(summary, covariance=Gram(joint, summary.covariance.scale), mean=mean)
    # The signals' values lack their shifts, so y = e + θᴴx + (y's shift − θᴴ x's shifts).
    weights = ldexp(theta, exponent[x, None] - exponent[y])
    shifts = ldexp(np.repeat([s.shift for s in inputs], taps), units)[None]
    own_shifts = ldexp(np.array([target.shift for target in targets]), to_balanced)
    constants = own_shifts - (Twofold(shifts) @ weights.conj())[0]
    restored = of_error.with_sums(np.arange(len(joint))[y], weights, constants)
    return make_moments(restored, m.schema, m.is_centered)


def _error(inputs: list[Lagged], target: Lagged, theta: Array) -> Array:
    """The target's values less θᴴ the inputs' values, in the target's unit."""
    error = target.values
    for signal, weights in zip(inputs, theta.conj().reshape(len(inputs), -1), strict=True):
        error = error - convolved(signal.values, ldexp(weights, signal.exponent - target.exponent))
    return error
