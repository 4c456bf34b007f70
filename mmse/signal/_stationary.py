"""Multiply by the covariance of a stationary signal, and solve with it, in O(n log n) time.

The covariance of n samples is Toeplitz, and so it is the corner of a larger circulant matrix. The
eigenvalues of that matrix are the signal's spectrum, and the FFT multiplies by it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

from .._numerics.arrays import Array
from .._numerics.convolution import convolve
from .._numerics.fourier import choose_fft_length, get_transforms
from .._numerics.routes.toeplitz import run_levinson_durbin

# A product by FFT has errors of this share of the spectrum's peak, so the iteration stops there.
FFT_ROUNDING = 1e-13
# Without noise the covariance may be singular. Then x lies in its range only to about this share.
_CONSISTENT = 1e-10
# Conjugate gradients converge within this many steps if the preconditioner is good,
_PRECONDITIONED_STEPS = 60
# and within this many without one if the signal is a few tones.
_PLAIN_STEPS = 300
# After this many steps they are given up.
_MOST_STEPS = 5000
# The preconditioner for gaps is an autoregressive model of at least this order.
_LEAST_ORDER = 32
# A blur puts narrow dips in the spectrum. Each tap adds this much to that order, and to the steps.
_PER_TAP = 4
# The model takes order × missing samples numbers, so its order grows only until it takes so many.
_MOST_BAND_ENTRIES = 2**24

MatrixProduct: TypeAlias = Callable[[Array], Array]


class CirculantEmbedding:
    """The FFT for ``length`` samples, padded so that lags up to ``reach`` do not wrap around."""

    def __init__(self, length: int, reach: int, is_real: bool) -> None:
        self._length = length
        self._size = choose_fft_length(length + reach, is_real=True)
        self._forward, self._inverse = get_transforms(is_real)

    def transform(self, taps: Array) -> Array:
        """Return the frequency response of a causal filter. One tap gives one number."""
        return taps if len(taps) == 1 else self._forward(taps, self._size)

    def compute_spectrum(self, lags: Array) -> Array:
        """Return the spectrum of an autocovariance that is given from lag 0 on."""
        return 2 * self.transform(lags).real - lags[0].real

    def multiply(self, spectrum: Array, vector: Array) -> Array:
        """Multiply a vector by the Toeplitz matrix that has this spectrum."""
        if len(spectrum) == 1:  # it is flat
            return spectrum * vector
        product = spectrum * self._forward(vector, self._size)
        return self._inverse(product, self._size)[: self._length]


def solve_covariance(
    embedding: CirculantEmbedding,
    spectrum: Array,
    estimate: Array,
    x: Array,
    seen: Array,
    *,
    has_noise: bool,
    blur_taps: int,
) -> Array:
    """Return the α that solves C α = x on the samples seen, and is zero at the others.

    The Toeplitz covariance C has this ``spectrum``, which can dip below zero because C has only
    so many lags. ``estimate`` is close to it and nowhere negative.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    def restrict(multiply: MatrixProduct) -> LinearOperator:
        return LinearOperator((len(x), len(x)), lambda v: seen * multiply(v), dtype=x.dtype)

    covariance = partial(embedding.multiply, spectrum)
    inverse_spectrum = 1 / np.maximum(estimate, FFT_ROUNDING * estimate.max())
    preconditioners: list[MatrixProduct] = [partial(embedding.multiply, inverse_spectrum)]
    if not seen.all():
        lags = covariance(np.eye(1, len(x), dtype=x.dtype)[0])
        preconditioners.insert(0, _make_gap_preconditioner(lags, seen, _PER_TAP * blur_taps))
    # The preconditioners approximate C⁻¹, but not if C has a few large eigenvalues and little else,
    # as for tones. Then the iteration converges sooner with the identity, np.copy, in their place.
    expected_steps = _PRECONDITIONED_STEPS + _PER_TAP * (blur_taps - 1)
    attempts: list[tuple[MatrixProduct, int, float]] = [
        *((each, expected_steps, FFT_ROUNDING) for each in preconditioners),
        (np.copy, _PLAIN_STEPS, FFT_ROUNDING if has_noise else _CONSISTENT),
        (preconditioners[0], _MOST_STEPS, FFT_ROUNDING),
        (np.copy, _MOST_STEPS, FFT_ROUNDING),
    ]
    for preconditioner, steps, tolerance in attempts:
        with np.errstate(all="ignore"):  # a singular system breaks down, and stays unfinished
            alpha, unfinished = cg(
                restrict(covariance), x, rtol=tolerance, maxiter=steps, M=restrict(preconditioner)
            )
        if not unfinished:
            return alpha
    raise ValueError(
        "the smoother does not converge, because noise_var is too small beside the peak of the "
        "signal's spectrum; raise noise_var"
    )


def _make_gap_preconditioner(lags: Array, seen: Array, wanted_order: int) -> MatrixProduct:
    """Approximate the inverse covariance of the samples seen, wherever the gaps fall.

    An autoregressive model of x has a banded inverse covariance Q. That of the samples seen is the
    Schur complement Qₛₛ − Qₛₘ Qₘₘ⁻¹ Qₘₛ, where the block Qₘₘ of the missing ones is banded too.
    """
    lost = np.flatnonzero(~seen)
    order = max(_LEAST_ORDER, min(wanted_order, _MOST_BAND_ENTRIES // len(lost)))
    order = min(order, len(seen) - 1)
    lags = lags[: order + 1].copy()
    lags[0] = lags[0].real * (1 + _CONSISTENT)  # a little noise keeps the model invertible
    whitener, _, _ = run_levinson_durbin(lags)
    q = np.correlate(whitener, whitener, "full")  # Q[i, j] = q[order + i − j]
    column = np.r_[q[order:], 0]
    bands = np.zeros((order + 1, len(lost)), q.dtype)
    for k, band in enumerate(bands[: len(lost)]):
        distance = lost[k:] - lost[: len(lost) - k]
        band[: len(distance)] = column[np.minimum(distance, order + 1)]
    bands[0] *= 1 + FFT_ROUNDING  # so that rounding cannot make it indefinite
    factor = cholesky_banded(bands, overwrite_ab=True, lower=True), True

    def multiply_by_q(v: Array) -> Array:
        return convolve(np.pad(v, order), q)

    def precondition(v: Array) -> Array:
        filled = v.copy()
        filled[lost] = -cho_solve_banded(factor, multiply_by_q(v)[lost], check_finite=False)
        return multiply_by_q(filled)

    return precondition
