"""Fixed-interval smoothing: every sample estimated from the whole record."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from scipy.linalg import cho_solve_banded, cholesky_banded, solve_toeplitz

from .._data.checks import as_numeric, check_choice, check_nonnegative, check_sequence
from .._moments.known.statistics import get_given_resolution
from .._numerics.arrays import Array
from .._numerics.convolution import convolve
from ._known import Correlation, autocorrelation
from ._predictor import Predictor

_LABEL = "signal_autocorr, continued by zeros,"
# A sequence that is cut off leaves ripples in its spectrum, harmless below this share of the noise.
_RIPPLE = 1e-3
# Lags below this share of the power change no digit, and would only lengthen the FFTs.
_DIED_AWAY = 1e-20
# The rounding of a product by FFT, as a share of the spectrum's peak. The iteration stops there.
_ROUNDING = 1e-13
# Without noise R may be singular, and then x lies in its range only to x's own accuracy.
_CONSISTENT = 1e-10
# Steps within which a good preconditioner converges, plain steps do on tones, and all give up.
_GUIDED_STEPS, _PLAIN_STEPS, _MOST_STEPS = 60, 300, 5000
# The order of the model that guides the iteration across gaps, and its memory per missing sample.
_GUIDE_ORDER = 32

_Operator = Callable[[Array], Array]
_Attempt = tuple[_Operator, int, float]  # a guide, the most steps, and the relative residual


def smooth(
    x: ArrayLike,
    signal_autocorr: Correlation | Predictor,
    noise_var: float,
    missing: Literal["raise", "fill"] = "raise",
) -> Array:
    """The MMSE estimate of a signal s from x = s + white noise, exact at both ends and in gaps.

    It is ŝ = R (R + noise_var I)⁻¹ x, where R is the signal's Toeplitz covariance. Conjugate
    gradients with FFT products solve it in O(n log n) time and linear memory.

    Parameters
    ----------
    x : array_like, shape (samples,)
    signal_autocorr : array_like of shape (lags,), function of the lag, or Predictor
        E[s[n] s*[n − k]] for k = 0, 1, …, of a signal of zero mean. It counts as zero beyond the
        lags given. A stable predictor of horizon 1 stands for the autoregressive signal that it
        describes, with that signal's mean.
    noise_var : float
    missing : {"raise", "fill"}
        With "fill", samples that are NaN, None or masked are estimated from all the others.

    Returns
    -------
    ndarray, shape (samples,)

    Examples
    --------
    >>> smooth([42, 0], [1, 0.8], noise_var=1)
    array([17., 10.])
    >>> smooth([5, np.nan, 5], [1, 0.5, 0.25], noise_var=0, missing="fill")
    array([5., 4., 5.])
    """
    x, seen = _observed(x, missing)
    noise = check_nonnegative(noise_var, "noise_var")
    if callable(signal_autocorr):
        signal_autocorr = [signal_autocorr(k) for k in range(len(x))]
    if isinstance(signal_autocorr, Predictor):
        mean, r = _described(signal_autocorr, len(x))
        resolution = 0.0
    else:
        mean = 0.0
        r = autocorrelation(signal_autocorr, _LABEL, len(x), _RIPPLE * noise)
        resolution = get_given_resolution(signal_autocorr, _LABEL)
    deviation = np.where(seen, x - mean, 0).astype(np.result_type(x, r))
    if not r.any() or not deviation.any():
        return np.full_like(deviation, mean)
    if not noise and seen.all():
        return x.copy()
    # In these units nothing overflows.
    power = r[0].real + noise
    peak = np.abs(deviation).max()
    estimate = peak * _estimate(deviation / peak, seen, r / power, noise / power, resolution)
    return mean + estimate if noise else np.where(seen, x, mean + estimate)


def _observed(x: ArrayLike, missing: str) -> tuple[Array, Array]:
    """The record with zeros in its gaps, and which samples were seen."""
    check_choice(missing, "missing", ("raise", "fill"))
    values = as_numeric(x, "x", allows_gaps=True)
    gaps = np.isnan(values)
    values = check_sequence(np.where(gaps, 0, values), "x")
    if missing == "raise" and gaps.any():
        raise ValueError(
            f'x has a missing value at row {gaps.argmax()}; pass missing="fill" to estimate it'
        )
    return values, ~gaps.ravel()


def _described(predictor: Predictor, lags: int) -> tuple[complex, Array]:
    """The mean and the autocovariance of the signal that a predictor describes."""
    model = predictor.model("signal_autocorr", one_channel=True)
    r = model.autocovariance(lags)
    if r is None:
        raise ValueError(
            "signal_autocorr is a predictor that is unstable or has no error, so it describes "
            'no stationary signal; fit it with method="correlation", or remove the trend'
        )
    return predictor.intercept / predictor.error_filter.sum(), r


def _estimate(x: Array, seen: Array, r: Array, noise: float, resolution: float) -> Array:
    """ŝ = R α, where α solves (R + noise I) α = x on the samples seen, and is zero elsewhere."""
    length = len(x)
    r = r[: np.flatnonzero(np.abs(r) >= _DIED_AWAY * r[0].real)[-1] + 1]
    forward, inverse = (fft.rfft, fft.irfft) if x.dtype.kind == "f" else (fft.fft, fft.ifft)
    size = fft.next_fast_len(length + len(r), real=True)

    def spectrum(lags: Array) -> Array:
        return 2 * forward(lags, size).real - lags[0].real

    def circulant(eigenvalues: Array) -> _Operator:
        return lambda v: inverse(eigenvalues * forward(v, size), size)[:length]

    density = guide = spectrum(r)
    tolerance = _RIPPLE * noise + max(resolution, _ROUNDING) * density.max()
    if density.min() < -tolerance:
        # Fejér's taper gives R's Rayleigh quotients at each frequency, which cannot be negative.
        guide = spectrum(r * (1 - np.arange(len(r)) / length))
        if guide.min() < -tolerance:
            raise ValueError(
                f"{_LABEL} is not an autocorrelation: its spectrum is negative; "
                "give lags until it has died away"
            )
    guides = [circulant(1 / (np.maximum(guide, _ROUNDING * guide.max()) + noise))]
    if not seen.all():
        guides.insert(0, _across_gaps(r, noise, seen))
    # The guides approximate the inverse, but not where R has a few large eigenvalues and little
    # else, as for tones. There plain steps, with the identity as a guide, converge sooner.
    attempts: list[_Attempt] = [
        *((each, _GUIDED_STEPS, _ROUNDING) for each in guides),
        (np.copy, _PLAIN_STEPS, _ROUNDING if noise else _CONSISTENT),
        (guides[0], _MOST_STEPS, _ROUNDING),
        (np.copy, _MOST_STEPS, _ROUNDING),
    ]
    alpha = _solved(circulant(density + noise), x, seen, attempts)
    # Where x was seen, R α is x − noise α, which keeps more digits.
    estimate = x - noise * alpha
    return estimate if seen.all() else np.where(seen, estimate, circulant(density)(alpha))


def _solved(system: _Operator, x: Array, seen: Array, attempts: list[_Attempt]) -> Array:
    """Conjugate gradients on the samples seen, making each attempt in turn."""
    from scipy.sparse.linalg import LinearOperator, cg

    def on_seen(operator: _Operator) -> LinearOperator:
        return LinearOperator((len(x), len(x)), lambda v: seen * operator(v), dtype=x.dtype)

    for guide, steps, rtol in attempts:
        with np.errstate(all="ignore"):  # a singular system breaks down, and stays unfinished
            alpha, unfinished = cg(on_seen(system), x, rtol=rtol, maxiter=steps, M=on_seen(guide))
        if not unfinished:
            return alpha
    raise ValueError(
        "the smoother does not converge: the signal's spectrum is too far above noise_var; raise it"
    )


def _across_gaps(r: Array, noise: float, seen: Array) -> _Operator:
    """Nearly the inverse of R + noise I on the samples seen, however the gaps fall.

    An autoregressive model of x has a banded inverse covariance Q. That of the samples seen is the
    Schur complement Qₛₛ − Qₛₘ Qₘₘ⁻¹ Qₘₛ, where Qₘₘ, of the missing ones, is banded too.
    """
    order = min(_GUIDE_ORDER, len(seen) - 1)
    lags = np.pad(r, (0, order))[: order + 1]
    lags[0] = lags[0].real + noise + _CONSISTENT  # a little noise keeps the model regular
    whitener = np.r_[1, -solve_toeplitz(lags[:-1], lags[1:])]
    q = np.correlate(whitener, whitener, "full")  # Q[i, j] = q[order + i − j]
    lost = np.flatnonzero(~seen)
    column = np.r_[q[order:], 0]
    bands = np.zeros((order + 1, len(lost)), q.dtype)
    for k, band in enumerate(bands[: len(lost)]):
        distance = lost[k:] - lost[: len(lost) - k]
        band[: len(distance)] = column[np.minimum(distance, order + 1)]
    bands[0] *= 1 + _ROUNDING  # lest rounding leave it indefinite
    factor = cholesky_banded(bands, overwrite_ab=True, lower=True), True

    def times_q(v: Array) -> Array:
        return convolve(np.pad(v, order), q)

    def guide(v: Array) -> Array:
        filled = v.copy()
        filled[lost] = -cho_solve_banded(factor, times_q(v)[lost], check_finite=False)
        return times_q(filled)

    return guide
