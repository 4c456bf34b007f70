"""The gain of a posterior, which is computed only if it is asked for."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._numerics.arrays import Array
from .conditioning import compute_gain, condition
from .model import LinearModel
from .single import ErrorCovariance

# An H of up to this many bytes is copied. To copy a larger one would add half to the time of lmmse.
_MOST_COPIED = 2**22
# Two runs on the same input agree to this share of the largest estimate, on any number of threads.
_REPEATABLE = 1e-6


class PendingGain(NamedTuple):
    """The model of the latest observations, from which their gain follows.

    A large H is still the user's own array. ``evidence`` then has x, the prior's mean, and the
    mean and mse that they gave, by which a later change to H is noticed.
    """

    model: LinearModel
    evidence: tuple[Array, Array, Array, Array] | None

    def compute(self) -> Array | None:
        """Return the gain, or None if H or x has been overwritten since."""
        if self.evidence:
            x, prior_mean, mean, mse = self.evidence
            try:
                again, error = condition(self.model, x, prior_mean)
            except ValueError:  # they now hold a NaN
                return None
            is_same = np.abs(again - mean).max() <= _REPEATABLE * np.abs(mean).max()
            if not (is_same and np.allclose(error.diagonal, mse, _REPEATABLE, 0)):
                return None
        return compute_gain(self.model)


def defer_gain(
    model: LinearModel, x: Array, prior_mean: Array, mean: Array, error: ErrorCovariance
) -> PendingGain:
    """Keep what the gain needs, given a model's input and the posterior that it gave."""
    H, prior, noise = model
    if not isinstance(H, np.ndarray):  # a sparse one was copied when it was read
        return PendingGain(model, None)
    if H.nbytes <= _MOST_COPIED:
        return PendingGain(LinearModel(H.copy(), prior, noise), None)
    return PendingGain(model, (x, prior_mean, mean, error.diagonal))
