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
    """J over some weights while others follow, by ``followers`` for each unit that those move."""

    eigenvalues: Array
    eigenvectors: Array
    followers: Array


class Gains(NamedTuple):
    """What each feature would add to those given: see `mmse.selection.Gain`."""

    fall: Array
    correlation: Array
    redundancy: Array
    cost: Array


def cost_at(equations: CachedEquations, theta: Array) -> Array:
    """J, (..., targets), at a stack of θ of shape (..., features, targets)."""
    at, scaled, units = _spread(equations, theta)
    cost = np.ldexp(np.maximum(as_float64(at.cost(scaled)), 0), 2 * units)
    return cost.reshape(*theta.shape[:-2], -1)


def gradient_at(equations: CachedEquations, theta: Array) -> Array:
    """∇J, in the shape of a stack of θ."""
    at, scaled, units = _spread(equations, theta)
    exponent = at.joint.scale.exponent[at.x, None]
    gradient = ldexp(as_float64(at.gradient(scaled)), exponent + units)
    return np.moveaxis(gradient.reshape(-1, *theta.shape[:-2], theta.shape[-1]), 0, -2)


def _spread(equations: CachedEquations, theta: Array) -> tuple[NormalEquations, Twofold, Array]:
    """Each θ as a column, its equations, and its target's unit, raised if θ is very far out."""
    joint, x, (features, targets) = equations.joint, equations.x, theta.shape[-2:]
    exponent = joint.scale.exponent.copy()
    reach = np.frexp(np.abs(theta))[1] + exponent[x, None]
    reach = np.where(theta, reach, exponent[features:]).reshape(-1, targets).max(0, initial=-1074)
    exponent[features:] = np.maximum(exponent[features:], reach - _FAR)
    columns = np.moveaxis(theta, -2, 0).reshape(features, -1)
    y = features + np.arange(columns.shape[1]) % targets
    scaled = Twofold(ldexp(columns, exponent[x, None] - exponent[y]))
    return NormalEquations(joint.rescaled(exponent), x, y), scaled, exponent[y]


def profile(full: CachedEquations, moving: Array, following: Array) -> Profile:
    """Re-optimising ``following`` leaves the remainder of ``moving`` as the curvature."""
    joint = full.joint
    equations, weights = _given(joint, following, moving)
    exponent = joint.scale.exponent
    floor = joint.scale.floor(following, as_float64(weights), moving)
    remainder = equations.remainder(weights, moving, weights).real
    curvature = Gram(remainder, Scale(exponent[moving], floor, 0 * floor)).balanced()
    spectrum = Spectrum(factorize(curvature))
    followers = -ldexp(as_float64(weights), exponent[moving] - exponent[following, None])
    return Profile(spectrum.all_values, spectrum.all_vectors, followers)


def gains(full: CachedEquations, given: Array) -> Gains:
    """The fall in J* is |E[x̃ ỹ*]|² / E|x̃|², with the remainders x̃ and ỹ that ``given`` leave."""
    joint = full.joint
    x = full.x
    y = full.y
    everything = np.arange(full.joint.size)
    equations, weights = _given(joint, given, everything)
    power = as_float64(equations.cost(weights))
    power = np.where(power <= joint.scale.floor(given, as_float64(weights), everything), 0, power)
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


def _given(joint: Gram, x: Array, y: Array) -> tuple[CachedEquations, Matrix]:
    equations = CachedEquations(joint, x, y)
    return equations, equations.theta if len(x) else equations.p
