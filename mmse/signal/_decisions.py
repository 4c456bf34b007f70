"""Deciding symbols, when each decision is fed back into those that follow."""

from __future__ import annotations

import math
from operator import mul

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._numerics.arrays import Array, abs_square

# Fewer symbols than this are decided sooner by a plain loop than by NumPy's calls.
_FEW = 500
# Walkers that have not met the decisions ahead after this many stretches cost more than the loop.
_MOST_STRETCHES = 20


def decided(forward: Array, feedback: Array, past: Array, points: Array) -> Array:
    """d[n], the point nearest to forward[n] − Σᵢ feedback[i] d[n − 1 − i].

    ``past`` has the decisions before the first, oldest first, one for each tap of ``feedback``.
    """
    d = np.zeros(len(past) + len(forward), np.result_type(past, points))
    d[: len(past)] = past
    weights = feedback[::-1].copy()  # for the window d[n : n + len(past)]
    settled = _side_by_side(forward, weights, d, points) if len(forward) >= _FEW else 0
    d[settled:] = _one_by_one(forward[settled:], weights, d[settled : settled + len(past)], points)
    return d[len(past) :]


def _one_by_one(forward: Array, weights: Array, past: Array, points: Array) -> list[complex]:
    """The past and then the decisions, as the definition has them."""
    d, taps, choices = past.tolist(), weights.tolist(), points.tolist()
    for n, value in enumerate(forward.tolist()):
        estimate = value - sum(map(mul, taps, d[n:]))
        distances = [abs(estimate - point) for point in choices]
        d.append(choices[distances.index(min(distances))])
    return d


def _side_by_side(forward: Array, weights: Array, d: Array, points: Array) -> int:
    """Fill ``d`` with the same decisions, by many walkers in step. Return how many are final.

    Each walker decides a stretch, from a past that may be wrong. It then walks on and corrects the
    next, until it has left a whole window unchanged, after which nothing else would change.
    """
    count, memory = len(forward), len(weights)
    stretch = math.isqrt(count) | 1  # an even stride would crowd a few lines of the cache
    windows, made = sliding_window_view(d, memory), d[memory:]
    # The nearest point c has the largest Re z c* − |c|²/2.
    axes = np.array([points.real, points.imag])
    handicap = abs_square(points) / 2
    at = np.arange(0, count, stretch)
    until = at + stretch
    for _ in range(_MOST_STRETCHES * stretch):
        estimates = (forward[at] - windows[at] @ weights).astype(complex, copy=False)
        scores = estimates.view(float).reshape(-1, 2) @ axes - handicap
        choices = points[scores.argmax(axis=1)]
        is_changed = choices != made[at]
        made[at] = choices
        at += 1
        np.maximum(until, at + memory, out=until, where=is_changed)
        if not (goes_on := at < np.minimum(until, count)).all():
            at, until = at[goes_on], until[goes_on]
            if not len(at):
                return count
    return int(at[0])
