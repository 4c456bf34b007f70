"""The autoregressive model: its recursion, spectrum, reflection coefficients and autocovariance."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from .._data.checks import check_finite, check_positive
from .._model.solution import Solution
from .._numerics.arrays import Array, adjoint

# If |κ|² is this close to 1, the reflection coefficients of lower orders are only rounding error.
_LOSSLESS = 1e-12


class Autoregression(NamedTuple):
    """The model x[n + h] = Σₖ x[n − k] @ taps[k] + intercept + e, where x[n] is a row of channels.

    The horizon h is 1, except in the methods that take it as an argument.
    """

    taps: Array  # (order, channels, channels)
    intercept: Array  # (channels,)
    errors: Array  # E[e eᴴ]

    @classmethod
    def from_solution(cls, solution: Solution) -> Autoregression:
        """Read the model from a fit of all the channels on the lags of each channel in turn."""
        intercept = np.ravel(solution.intercept)
        channels = len(intercept)
        taps = solution.coef.reshape(channels, -1, channels).swapaxes(0, 1)
        errors = np.array([[solution.mse]]) if channels == 1 else solution.error_covariance
        return cls(np.ascontiguousarray(taps), intercept, errors)

    def predict(self, past: Array) -> Array:
        """Estimate x[n + h] from ``past``, which ends at n and is (samples, cases, channels)."""
        return (past[: -len(self.taps) - 1 : -1] @ self.taps).sum(axis=0) + self.intercept

    def make_error_filter(self, horizon: int = 1) -> Array:
        """Return the matrices a[k] for which e[n] = Σₖ x[n − k] @ a[k] − intercept."""
        a = np.zeros((horizon + len(self.taps), *self.taps.shape[1:]), self.taps.dtype)
        a[0], a[horizon:] = np.eye(len(self.intercept)), -self.taps
        return a

    def extrapolate(self, past: Array, count: int, horizon: int = 1) -> Array:
        """Return the ``count`` samples after ``past``, (samples, cases, channels), if e stays 0."""
        if past[0].size == 1:
            from scipy.signal import lfilter, lfiltic

            a = self.make_error_filter(horizon).ravel()
            state = lfiltic([1.0], a, past.ravel()[::-1])
            return lfilter([1.0], a, self.intercept.repeat(count), zi=state)[0].reshape(-1, 1, 1)
        known, (cases, channels) = len(past), past.shape[1:]
        x = np.empty((cases, known + count, channels), np.result_type(past, self.taps))
        x[:, :known] = past.swapaxes(0, 1)
        oldest_first = self.taps[::-1].reshape(-1, channels)
        for n in range(known, known + count):
            window = x[:, n - horizon + 1 - len(self.taps) : n - horizon + 1]
            x[:, n] = window.reshape(cases, -1) @ oldest_first + self.intercept
        return x[:, known:].swapaxes(0, 1)

    def compute_spectrum(self, frequencies: Array) -> Array:
        """Return G E[e eᴴ] Gᴴ, (..., channels, channels), where G inverts the error filter."""
        response = polyval(np.exp(-2j * np.pi * frequencies), self.make_error_filter())
        response = np.moveaxis(response, (0, 1), (-1, -2))
        is_pole = (np.linalg.slogdet(response).sign == 0)[..., None, None]
        gain = np.linalg.inv(np.where(is_pole, np.eye(len(self.errors)), response))
        return np.where(is_pole, np.inf, gain @ self.errors @ adjoint(gain))

    def compute_reflections(self) -> Array | None:
        """Return the reflection coefficients of one channel, by Levinson's recursion in reverse.

        Return None if the recursion breaks down.
        """
        a = -self.taps.ravel()
        for order in range(len(a), 1, -1):
            last, rest = a[order - 1], a[: order - 1]
            kept = 1 - abs(last) ** 2  # the share of the error that this order leaves
            if abs(kept) < _LOSSLESS:
                return None
            rest[:] = (rest - last * rest[::-1].conj()) / kept
        return a

    def compute_autocovariance(self, lags: int) -> Array | None:
        """Return one channel's autocovariance, or None if the model is not stationary."""
        reflections = self.compute_reflections()
        error = self.errors.real.item()
        if reflections is None or np.abs(reflections).max() >= 1 or not error:
            return None
        # r[k] = Σⱼ taps[j] r[k − 1 − j], with the predictor of order k, or the full one beyond it
        r = np.array([error / np.prod(1 - np.abs(reflections) ** 2)])
        taps = np.empty(0)
        for last in reflections:
            taps = np.append(taps + last * taps[::-1].conj(), -last)
            r = np.append(r, taps @ r[::-1])
        later = self.drop_intercept().extrapolate(r[:, None, None], lags)
        return np.append(r, later)[:lags]

    def drop_intercept(self) -> Autoregression:
        """Return the model of the deviations from the mean."""
        return self._replace(intercept=np.zeros_like(self.intercept))


def check_frequencies(frequencies: ArrayLike, rate: float) -> Array:
    """Return real frequencies in cycles per sample, given them in the unit of ``rate``."""
    cycles = check_finite(frequencies, "frequencies") / check_positive(rate, "rate")
    if cycles.dtype.kind == "c":
        raise ValueError("frequencies is complex; give real numbers")
    return cycles
