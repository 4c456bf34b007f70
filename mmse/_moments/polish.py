"""Detect when the FFT's rounding would cost a filter digits, and recover those digits."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._numerics.arrays import Array, abs_square, adjoint
from .._numerics.convolution import convolve
from .._numerics.gram import ALL, Gram
from .._numerics.routes.toeplitz import Levinson
from .._numerics.twofold import Twofold, as_float64, ldexp
from .lagged import LaggedSignal, correlate
from .moments import Moments, make_moments

# With Φ scaled to a unit diagonal, an eigenvalue below this leaves θ fewer than 11 digits.
_LEAST_EIGENVALUE = 1e-5
# In the same units, a J below this keeps fewer than 8 digits.
_LEAST_COST = 1e-7
# Rounding can turn an eigenvalue of Φ negative if it is below this share of the trace.
_DEFINITE = 1e-12


def choose_stabilizing_ridge(m: Moments) -> float:
    """Return the ridge that keeps a Toeplitz Φ positive definite, and so a predictor stable.

    It is 0 unless Φ is singular to rounding.
    """
    least = _DEFINITE * len(m.power)
    factorization = m.equations.factorization
    if isinstance(factorization, Levinson):  # which raises Φ's diagonal itself
        return 0.0
    if not m.rank or factorization.smallest >= least:
        return 0.0
    # The ridge goes by the faintest channel, so that it swamps none.
    return least * float(m.power[m.power > 0].min())


def has_lost_digits(m: Moments) -> bool:
    """Tell whether the FFT's rounding has cost θ or J more digits than the library allows."""
    equations = m.equations
    length = abs_square(as_float64(equations.theta)).sum(axis=0)
    is_cost_short = (as_float64(equations.minimum) < _LEAST_COST * (1 + length)).any()
    return bool(equations.factorization.smallest < _LEAST_EIGENVALUE or is_cost_short)


def polish_moments(
    m: Moments, inputs: list[LaggedSignal], targets: list[LaggedSignal], theta: Array
) -> Moments:
    """Return the same moments, with p and σ² recomputed from the residual e of a first θ.

    The moments of e take the place of y's, and then θᴴx is added back in twice the precision. The
    FFT's rounding is then relative to e, and the next solve is a step of iterative refinement.
    """
    summary, taps = m.summary, inputs[0].lags
    x = slice(summary.features)
    y = slice(summary.features, None)
    exponent = summary.covariance.scale.exponent
    theta = theta.reshape(summary.features, -1)
    to_balanced = np.array([target.exponent for target in targets]) - exponent[y]
    errors = np.array(
        [_compute_residual(inputs, *each) for each in zip(targets, theta.T, strict=True)]
    )
    errors = ldexp(errors, to_balanced[:, None])
    error_mean = errors.mean(axis=1) * summary.has_means
    errors -= error_mean[:, None]
    units = np.repeat([s.exponent for s in inputs], taps) - exponent[x]
    cross = correlate(list(errors), [s.values for s in inputs]).conj().mT.reshape(theta.shape)

    joint = as_float64(summary.covariance.block(ALL, ALL)).copy()
    rows = errors.shape[1]
    joint[x, y] = ldexp(cross, units[:, None]) / rows
    joint[y, x], joint[y, y] = adjoint(joint[x, y]), errors @ adjoint(errors) / rows
    mean = summary.mean + np.zeros(1, joint.dtype)
    mean[y] = error_mean
    error_summary = replace(summary, covariance=Gram(joint, summary.covariance.scale), mean=mean)
    # The signals' values lack their shifts, so y = e + θᴴx + (y's shift − θᴴ x's shifts).
    weights = ldexp(theta, exponent[x, None] - exponent[y])
    shifts = ldexp(np.repeat([s.shift for s in inputs], taps), units)[None]
    own_shifts = ldexp(np.array([target.shift for target in targets]), to_balanced)
    constants = own_shifts - (Twofold(shifts) @ weights.conj())[0]
    restored = error_summary.with_sums(np.arange(len(joint))[y], weights, constants)
    return make_moments(restored, m.schema, m.is_centered)


def _compute_residual(inputs: list[LaggedSignal], target: LaggedSignal, theta: Array) -> Array:
    """Return e = y − θᴴx in the target's unit, from the values without their shifts."""
    error = target.values
    for signal, weights in zip(inputs, theta.conj().reshape(len(inputs), -1), strict=True):
        error = error - convolve(signal.values, ldexp(weights, signal.exponent - target.exponent))
    return error
