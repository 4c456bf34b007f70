"""What the routes to a posterior take and give."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._moments.known.factored import FactoredCovariance, WhitenedNoise
from ..._numerics.arrays import Array
from .observations import DenseOrSparse


class LinearModel(NamedTuple):
    """All that the gain and the error covariance depend on. The parts' stack axes broadcast."""

    H: DenseOrSparse
    prior: FactoredCovariance
    noise: WhitenedNoise

    @property
    def stacks(self) -> dict[str, tuple[int, ...]]:
        """The stack axes of each part, by the name of its argument."""
        return {
            "H": self.H.shape[:-2],
            "signal_cov": self.prior.stack,
            "noise_cov": self.noise.stack,
        }


class ModelBatch(NamedTuple):
    """Models along one axis of members. Each member serves the same number of cases of x."""

    H: Array  # (members, observations, signals)
    x: Array  # (members, cases, observations)
    mean: Array | None  # (members, cases, signals), and None for zero
    signal_variances: Array
    signal_axes: Array | None
    noise_variances: Array
    noise_axes: Array | None

    def take(self, index: int | slice | Array) -> ModelBatch:
        """Return some members, or one."""
        return ModelBatch._make(None if part is None else part[index] for part in self)

    @property
    def coordinates(self) -> int:
        """The number of the prior's uncorrelated coordinates."""
        return (self.H if self.signal_axes is None else self.signal_axes).shape[-1]

    @property
    def dtype(self) -> np.dtype[np.inexact]:
        """The dtype of the estimates."""
        return np.result_type(float, *(part for part in self if part is not None))


class BatchEstimate(NamedTuple):
    """s = mean + axes @ u, where each coordinate u has a variance of 1, or an infinite one."""

    mean: Array  # (members, cases, signals)
    axes: Array  # (members, signals, coordinates)
    is_infinite: Array  # (members, coordinates)
    mse: Array  # (members, signals)

    def put(self, index: int | slice | Array, part: BatchEstimate) -> None:
        """Write the estimates of some members, or of one."""
        for whole, values in zip(self, part, strict=True):
            whole[index] = values
