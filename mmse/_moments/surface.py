"""The cost away from its minimum, in the user's units: at any θ, and along some of the weights."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._numerics.arrays import Array, abs_square
from .._numerics.equations import NormalEquations
from .._numerics.gram import Gram
from .._numerics.routes.choice import CachedEquations, factorize
from .._numerics.routes.eigen import Spectrum
from .._numerics.scale import Scale
from .._numerics.twofold import Matrix, Twofold, as_float64, ldexp

# A balanced θ of up to this many bits can be squared without overflow.
_FAR = 400


class Profile(NamedTuple):
    """The curvature of J over some weights, while others are kept at their best values.

    ``followers`` has the change in those others for a unit change in each of the moving weights.
    """

    eigenvalues: Array
    eigenvectors: Array
    followers: Array


class Gains(NamedTuple):
    """What each feature would add to those given: see `mmse.selection.Gain`."""

    fall: Array
    correlation: Array
    redundancy: Array
    cost: Array


def compute_cost(equations: CachedEquations, theta: Array, is_precise: bool = True) -> Array:
    """Return J, (..., targets), at a stack of θ of shape (..., features, targets).

    Without ``is_precise``, moments that are in float64 are multiplied in float64.
    """
    at, scaled, units = _arrange_as_columns(equations, theta)
    cost = as_float64(at.cost(scaled if is_precise else scaled.high))
    cost = np.ldexp(np.maximum(cost, 0), 2 * units)
    return cost.reshape(*theta.shape[:-2], -1)


def compute_gradient(equations: CachedEquations, theta: Array) -> Array:
    """Return ∇J at a stack of θ, in the same shape."""
    at, scaled, units = _arrange_as_columns(equations, theta)
    exponent = at.joint.scale.exponent[at.x, None]
    gradient = ldexp(as_float64(at.gradient(scaled)), exponent + units)
    return np.moveaxis(gradient.reshape(-1, *theta.shape[:-2], theta.shape[-1]), 0, -2)


def _arrange_as_columns(
    equations: CachedEquations, theta: Array
) -> tuple[NormalEquations, Twofold, Array]:
    """Return equations with a target for each θ, those θ as balanced columns, and their units.

    A target takes a larger unit if its θ is so far out that J would overflow.
    """
    joint, x = equations.joint, equations.x
    features, targets = theta.shape[-2:]
    exponent = joint.scale.exponent.copy()
    reach = np.frexp(np.abs(theta))[1] + exponent[x, None]
    reach = np.where(theta, reach, exponent[features:]).reshape(-1, targets).max(0, initial=-1074)
    exponent[features:] = np.maximum(exponent[features:], reach - _FAR)
    columns = np.moveaxis(theta, -2, 0).reshape(features, -1)
    y = features + np.arange(columns.shape[1]) % targets
    scaled = Twofold(ldexp(columns, exponent[x, None] - exponent[y]))
    return NormalEquations(joint.rescale(exponent), x, y), scaled, exponent[y]


def compute_profile(full: CachedEquations, moving: Array, following: Array) -> Profile:
    """Return the curvature along ``moving``: the covariance of its residuals on ``following``."""
    joint = full.joint
    equations, weights = _regress(joint, following, moving)
    exponent = joint.scale.exponent
    floor = joint.scale.compute_rounding_floor(following, as_float64(weights), moving)
    remainder = equations.remainder(weights, moving, weights).real
    curvature = Gram(remainder, Scale(exponent[moving], floor, 0 * floor)).balance()
    spectrum = Spectrum(factorize(curvature))
    followers = -ldexp(as_float64(weights), exponent[moving] - exponent[following, None])
    return Profile(spectrum.all_values, spectrum.all_vectors, followers)


def compute_gains(full: CachedEquations, given: Array) -> Gains:
    """Return each fall in J*, |E[x̃ ỹ*]|² / E|x̃|², where x̃ and ỹ are residuals on ``given``."""
    joint, x, y = full.joint, full.x, full.y
    everything = np.arange(full.joint.size)
    equations, weights = _regress(joint, given, everything)
    power = as_float64(equations.cost(weights))
    power = np.where(
        power <= joint.scale.compute_rounding_floor(given, as_float64(weights), everything),
        0,
        power,
    )
    own = np.where(joint.power() <= joint.scale.zero_threshold, np.inf, joint.power())
    cross = as_float64(NormalEquations(joint, given, y).remainder(weights[:, y], x, weights[:, x]))
    fall = abs_square(cross) / np.where(power[x], power[x], np.inf)[:, None]
    units = 2 * joint.scale.exponent[y]
    return Gains(
        np.ldexp(np.fmin(fall, power[y]), units),
        as_float64(full.p) / np.sqrt(np.outer(own[x], own[y])),
        np.clip(1 - power[x] / own[x], 0, 1),
        np.ldexp(power[y], units),
    )


def _regress(joint: Gram, x: Array, y: Array) -> tuple[CachedEquations, Matrix]:
    """Return the equations of the columns y on the columns x, and their solution."""
    equations = CachedEquations(joint, x, y)
    return equations, equations.theta if len(x) else equations.p
