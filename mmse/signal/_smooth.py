"""Smoothing and deconvolution: every sample of a signal is estimated from the whole record."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import as_numeric, check_choice, check_nonnegative, check_sequence
from .._moments.known.statistics import get_given_resolution
from .._numerics.arrays import Array, abs_square
from ._autoregression import Autoregression
from ._correlation import Correlation, check_autocorrelation
from ._levinson import LinearPrediction
from ._predictor import Predictor
from ._stationary import FFT_ROUNDING, CirculantEmbedding, solve_covariance

# An autocorrelation that is cut off has ripples in its spectrum, which may dip below zero. They are
# harmless if they stay below this share of the noise.
_RIPPLE = 1e-3
# Lags below this share of the power change no digit, and would only lengthen the FFTs.
_NEGLIGIBLE = 1e-20

_Description: TypeAlias = Correlation | Predictor | LinearPrediction


def smooth(
    x: ArrayLike,
    signal_autocorr: _Description,
    noise_var: float | _Description,
    missing: Literal["raise", "fill"] = "raise",
    *,
    blur: ArrayLike | None = None,
) -> Array:
    """Estimate a stationary signal s from x = s + noise, or from x = blur ∗ s + noise.

    The estimate is ŝ = E[s xᴴ] E[x xᴴ]⁻¹ x for the whole record, so it is exact at both ends and
    in gaps. Conjugate gradients with FFT products find it in O(n log n) time and linear memory.

    Parameters
    ----------
    x : array_like, shape (samples,)
    signal_autocorr : array_like of shape (lags,), function of the lag, or Predictor
        E[s[n] s*[n − k]] for k = 0, 1, …, of a signal of zero mean. It counts as zero beyond the
        lags given. A stable predictor of horizon 1 stands for the autoregressive signal that it
        describes, with that signal's mean. So does the result of `lpc` for one frame.
    noise_var : float, array_like of shape (lags,), function of the lag, or Predictor
        The variance of white noise. Coloured noise is described in the same ways as the signal.
        The noise is uncorrelated with the signal.
    missing : {"raise", "fill"}
        With "fill", samples of x may be NaN, None or masked, and s is estimated there too.
    blur : array_like, shape (taps,), optional
        A known causal filter: x[n] = Σₖ blur[k] s[n − k] + noise. The signal began before the
        record did, so the first samples of x also hold earlier samples of s.

    Returns
    -------
    ndarray, shape (samples,)
        The estimate of s[n] for each x[n].

    Examples
    --------
    >>> smooth([42, 0], [1, 0.8], noise_var=1)
    array([17., 10.])
    >>> smooth([5, np.nan, 5], [1, 0.5, 0.25], noise_var=0, missing="fill")
    array([5., 4., 5.])
    >>> smooth([8, 0], [1], noise_var=1, blur=[1, 1])
    array([ 2., -1.])
    """
    x, seen = _check_record(x, missing)
    blur = np.ones(1) if blur is None else check_sequence(blur, "blur")
    noise = _describe_noise(noise_var, len(x))
    ripple = 0.0
    if blur.any():
        ripple = _RIPPLE * _find_noise_floor(noise) / np.abs(blur).sum() ** 2
    span = len(x) + len(blur) - 1  # the samples of s that reach x
    signal = _describe_process(signal_autocorr, "signal_autocorr", span, ripple)

    deviation = np.where(seen, x - signal.mean * blur.sum() - noise.mean, 0)
    deviation = deviation.astype(np.result_type(deviation, signal.lags, noise.lags))
    if not (signal.lags.any() and blur.any() and deviation.any()):
        return np.full_like(deviation, signal.mean)
    is_direct = len(blur) == 1 and not noise.lags.any()  # then each x[n] tells s[n] exactly
    if is_direct and seen.all():
        return (x - noise.mean) / blur
    estimate = signal.mean + _estimate_signal(deviation, seen, signal, noise, blur)
    return np.where(seen, (x - noise.mean) / blur, estimate) if is_direct else estimate


class _Process(NamedTuple):
    """The statistics of the signal or of the noise."""

    label: str  # the argument that gave them
    mean: complex
    lags: Array  # the autocovariance, until it has died away
    span: int  # the number of samples that matter
    resolution: float = 0.0  # how finely the lags were rounded
    ripple: float = 0.0  # how far below zero the spectrum may dip

    def compute_spectra(self, embedding: CirculantEmbedding) -> tuple[Array, Array]:
        """Return the spectrum of the lags, and an estimate of it that is nowhere negative."""
        spectrum = estimate = embedding.compute_spectrum(self.lags)
        tolerance = self.ripple + max(self.resolution, FFT_ROUNDING) * spectrum.max()
        if spectrum.min() < -tolerance:
            # Fejér's taper gives the covariance's Rayleigh quotient at each frequency, which is
            # never negative, even if the lags have not died away within the record.
            taper = 1 - np.arange(len(self.lags)) / self.span
            estimate = embedding.compute_spectrum(self.lags * taper)
            if estimate.min() < -tolerance:
                raise ValueError(
                    f"{self.label}, continued by zeros, is not an autocorrelation: its spectrum "
                    "is negative; give lags until it has died away"
                )
        return spectrum, np.maximum(estimate, 0)


def _check_record(x: ArrayLike, missing: str) -> tuple[Array, Array]:
    """Return the record with zeros in its gaps, and a mask of the samples that were seen."""
    check_choice(missing, "missing", ("raise", "fill"))
    values = as_numeric(x, "x", allows_gaps=True)
    gaps = np.isnan(values)
    values = check_sequence(np.where(gaps, 0, values), "x")
    if missing == "raise" and gaps.any():
        raise ValueError(
            f'x has a missing value at row {gaps.argmax()}; pass missing="fill" to estimate it'
        )
    return values, ~gaps.ravel()


def _describe_noise(given: float | _Description, span: int) -> _Process:
    """Check the noise's statistics, which may be a single variance."""
    if not (callable(given) or isinstance(given, (Predictor, LinearPrediction))):
        values = as_numeric(given, "noise_var")
        if not values.ndim:
            variance = check_nonnegative(values.item(), "noise_var")
            return _Process("noise_var", 0.0, np.array([variance]), span)
        if values.size == span > 1 and values.any() and (values == values.flat[0]).all():
            raise ValueError(
                "noise_var has the same value for each sample, but an array is read as the "
                "noise's autocorrelation; for white noise, give one number"
            )
    return _describe_process(given, "noise_var", span, 0.0)


def _describe_process(given: _Description, label: str, span: int, ripple: float) -> _Process:
    """Check an autocorrelation, or derive one from a predictor, for ``span`` samples."""
    mean, resolution = 0.0, 0.0
    if isinstance(given, (Predictor, LinearPrediction)):
        model = _get_model(given, label)
        lags = model.compute_autocovariance(span)
        if lags is None:
            raise ValueError(
                f"{label} is a predictor that is unstable or has no error, so it describes no "
                'stationary signal; fit it with method="correlation", or remove the trend'
            )
        mean = model.intercept.item() / given.error_filter.sum()
    else:
        values = [given(k) for k in range(span)] if callable(given) else given
        lags = check_autocorrelation(values, label, span, ripple)
        resolution = get_given_resolution(values, label)
    last = np.flatnonzero(np.abs(lags) > _NEGLIGIBLE * lags[0].real).max(initial=0)
    return _Process(label, mean, lags[: last + 1], span, resolution, ripple)


def _get_model(given: Predictor | LinearPrediction, label: str) -> Autoregression:
    """Return the model of the one signal that a predictor describes."""
    if isinstance(given, Predictor):
        return given.get_model(label, one_channel=True)
    if np.size(given.mse) != 1:
        raise ValueError(
            f"{label} has a predictor for each of several frames; call lpc on one frame alone"
        )
    taps = -given.error_filter.reshape(-1, 1, 1)[1:]
    return Autoregression(
        taps if given.order else np.zeros((1, 1, 1)), np.zeros(1), np.reshape(given.mse, (1, 1))
    )


def _find_noise_floor(noise: _Process) -> float:
    """Return the least value of the noise's spectrum, which is its variance if it is white."""
    embedding = CirculantEmbedding(len(noise.lags), 3 * len(noise.lags), is_real=False)
    return max(float(embedding.compute_spectrum(noise.lags).min()), 0.0)


def _estimate_signal(
    x: Array, seen: Array, signal: _Process, noise: _Process, blur: Array
) -> Array:
    """Return ŝ = C_sx α, where α solves C_xx α = x on the samples seen. All means are zero."""
    reach = max(len(signal.lags) + len(blur) - 1, len(noise.lags))
    embedding = CirculantEmbedding(len(x), reach, is_real=x.dtype.kind == "f")
    # With x and its power scaled to about 1, nothing overflows.
    peak = np.abs(x).max()
    power = signal.lags[0].real * abs_square(blur).sum() + noise.lags[0].real
    signal_spectrum, signal_estimate = (s / power for s in signal.compute_spectra(embedding))
    noise_spectrum, noise_estimate = (s / power for s in noise.compute_spectra(embedding))
    response = embedding.transform(blur)

    # C_xx has the spectrum |H|² S + N, where H is the blur's response. C_sx has S H*.
    spectrum = abs_square(response) * signal_spectrum + noise_spectrum
    estimate = abs_square(response) * signal_estimate + noise_estimate
    has_noise = bool(noise.lags.any())
    alpha = peak * solve_covariance(
        embedding, spectrum, estimate, x / peak, seen, has_noise=has_noise, blur_taps=len(blur)
    )
    cross_spectrum = signal_spectrum * response.conj()
    if len(blur) > 1:
        return embedding.multiply(cross_spectrum, alpha)
    # Where x was seen, ŝ is x less the estimate of the noise, which keeps more digits.
    denoised = (x - embedding.multiply(noise_spectrum, alpha)) / blur
    if seen.all():
        return denoised
    return np.where(seen, denoised, embedding.multiply(cross_spectrum, alpha))
