"""Linear prediction of many short frames at once, by the Levinson–Durbin recursion."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from .._data.checks import as_floating, as_numeric, check_finite, check_integer
from .._moments.known.statistics import get_given_resolution
from .._numerics.arrays import Array, Statistic, abs_square, freeze
from .._numerics.fourier import choose_fft_length, get_transforms
from .._numerics.routes.toeplitz import ROUNDINGS, run_levinson_durbin
from .._numerics.threads import choose_block_length, run_blocks
from ._autoregression import check_frequencies
from ._correlation import IMAGINARY_ULPS

# A frame whose power is within 10^±200 can be correlated without overflow or underflow.
_SAFE_POWER = 1e200
# From this order on, an FFT finds the lags sooner than a dot product for each.
_FFT_ORDER = 200


@dataclass(frozen=True, eq=False, repr=False)
class LinearPrediction:
    """The one-step predictor of each frame, as `levinson` and `lpc` return it.

    The leading axes ``...`` are those of the frames. A silent frame has the error filter
    [1, 0, …], and its other figures are 0.

    Attributes
    ----------
    error_filter : ndarray, shape (..., order + 1)
        The filter a, with a[0] = 1, for which ``lfilter(a, 1, x)`` is the prediction error.
    reflection_coefficients : ndarray, shape (..., order)
        The last coefficient of the error filter of each order from 1.
    mse_by_order : ndarray, shape (..., order + 1)
        The mean squared error J of each order from 0, where it is the frame's power.

    Examples
    --------
    >>> found = levinson([[4, 2, 1], [0, 0, 0]])
    >>> found.mse_by_order
    array([[4., 3., 3.],
           [0., 0., 0.]])
    >>> found.spectrum([0, 0.25])
    array([[12. ,  2.4],
           [ 0. ,  0. ]])
    """

    error_filter: Array
    reflection_coefficients: Array
    mse_by_order: Array

    @property
    def order(self) -> int:
        """The number of past samples that each predictor uses."""
        return self.reflection_coefficients.shape[-1]

    @property
    def mse(self) -> Statistic:
        """The mean squared error J at the full order, shape (...)."""
        return freeze(self.mse_by_order[..., -1])

    def spectrum(self, frequencies: ArrayLike, rate: float = 1.0) -> Array:
        """Return each frame's two-sided power spectral density, J / (rate |A(f)|²).

        The arguments are those of `Predictor.spectrum`. The result has the axes of the frames,
        followed by those of ``frequencies``.
        """
        cycles = check_frequencies(frequencies, rate)
        delays = np.exp(-2j * np.pi * np.multiply.outer(np.arange(self.order + 1), cycles))
        gain = abs_square(np.tensordot(self.error_filter, delays, 1))
        mse = np.reshape(self.mse, np.shape(self.mse) + (1,) * cycles.ndim)
        return np.divide(mse / rate, gain, out=np.full(gain.shape, np.inf), where=gain > 0)[()]

    def __repr__(self) -> str:
        shape = self.error_filter.shape[:-1]
        frames = f", {' × '.join(map(str, shape))} frames" if shape else ""
        return f"<LinearPrediction: order {self.order}{frames}>"


def levinson(r: ArrayLike, order: int | None = None) -> LinearPrediction:
    """Find the one-step predictor for an autocorrelation, or for each one in a stack.

    Parameters
    ----------
    r : array_like, shape (..., lags)
        E[x[n] x*[n − k]] for k = 0, 1, …, along the last axis.
    order : int, optional
        By default it is lags − 1, which uses them all.

    Returns
    -------
    LinearPrediction

    Examples
    --------
    >>> found = levinson([3, 2, 1])
    >>> found.error_filter, round(found.mse, 9)
    (array([ 1. , -0.8,  0.2]), 1.6)
    """
    lags = check_finite(r, "r")
    if not lags.ndim or not lags.shape[-1]:
        raise ValueError(f"r has shape {lags.shape}; give the lags 0, 1, … along its last axis")
    if order is not None:
        _check_order(order, lags.shape[-1], "r", "lags")
        lags = lags[..., : order + 1]
    resolution = get_given_resolution(r, "r")
    power = lags[..., 0]
    is_wrong = np.abs(power.imag) > IMAGINARY_ULPS * resolution * power.real
    _refuse(is_wrong, "its first value is the power, which must be real and at least 0")
    return _run_recursion(lags, resolution)


def lpc(frames: ArrayLike, order: int) -> LinearPrediction:
    """Find the one-step predictor of each frame of samples, by the autocorrelation method.

    This is `levinson` on r[k] = Σₙ x[n] x*[n − k] / samples, so every predictor is stable. No mean
    is removed and no window is applied.

    Parameters
    ----------
    frames : array_like, shape (..., samples)
        Time runs along the last axis.
    order : int
        It must be less than the number of samples in a frame.

    Returns
    -------
    LinearPrediction

    Examples
    --------
    >>> found = lpc([[1, 1], [2, -2]], order=1)
    >>> found.error_filter
    array([[ 1. , -0.5],
           [ 1. ,  0.5]])
    >>> found.mse
    array([0.75, 3.  ])
    """
    x = np.atleast_1d(as_numeric(frames, "frames"))
    _check_order(order, x.shape[-1], "frames", "samples")
    rows = x.reshape(-1, x.shape[-1])
    r = _autocorrelate(rows, order)
    # A power outside the safe range comes from silence, NaN or extreme units.
    is_unsafe = ~((r[:, 0].real > 1 / _SAFE_POWER) & (r[:, 0].real < _SAFE_POWER))
    units = np.ones(len(rows))
    if is_unsafe.any():
        unsafe = as_floating(rows[is_unsafe], "frames")
        peaks = np.abs(unsafe).max(axis=1)
        if not np.isfinite(peaks).all():
            check_finite(x, "frames")  # which names the sample
        units[is_unsafe] = np.where(peaks, peaks, 1)
        r[is_unsafe] = _autocorrelate(unsafe / units[is_unsafe, None], order)
    stack = x.shape[:-1]
    return _run_recursion(r.reshape(*stack, order + 1), 0.0, units.reshape(*stack, 1))


def _check_order(order: int, length: int, label: str, what: str) -> None:
    """Refuse an order that needs more lags or samples than there are."""
    if check_integer(order, "order", 0) >= length:
        raise ValueError(
            f"order is {order}, but {label} has only {length} {what} along its last axis; "
            f"use an order below that, or transpose {label} if its {what} run down the columns"
        )


def _autocorrelate(rows: Array, order: int) -> Array:
    """Return Σₙ x[n] x*[n − k] / samples for each row x, and for k from 0 to ``order``."""
    count, samples = rows.shape
    is_real = rows.dtype.kind != "c"
    r = np.empty((count, order + 1), float if is_real else complex)
    forward, inverse = get_transforms(is_real)
    size = choose_fft_length(samples + order, is_real)

    def correlate_block(span: slice) -> None:
        padded = np.zeros((span.stop - span.start, samples + order), r.dtype)
        padded[:, :samples] = rows[span]
        if order >= _FFT_ORDER:
            r[span] = inverse(abs_square(forward(padded, size)), size)[:, : order + 1]
        else:
            later = sliding_window_view(padded, samples, axis=1)
            np.vecdot(later[:, :1], later, out=r[span])
        r[span] /= samples

    run_blocks(
        count, choose_block_length(samples + order, least=1), correlate_block, threaded=False
    )
    return r


def _run_recursion(r: Array, resolution: float, units: float | Array = 1.0) -> LinearPrediction:
    """Run the recursion on lags that were rounded to ``resolution``, in these units of x.

    Rounding can make the Toeplitz matrix of a pure tone slightly indefinite. Such a frame is tried
    again with its power raised by that rounding, and is refused only if that does not help.
    """
    # A power of two brings each frame's power near 1, and causes no rounding.
    scale = np.ldexp(1.0, np.frexp(r[..., :1].real)[1] // 2)
    units = units * scale
    lags = np.moveaxis(r / scale / scale, -1, 0).copy()
    a, reflections, costs = run_levinson_durbin(lags)
    is_indefinite = ~(np.abs(reflections) <= 1).all(axis=0)
    for rounding in ROUNDINGS:
        if not is_indefinite.any():
            break
        raised = lags[:, is_indefinite]
        # Gershgorin's theorem bounds the largest eigenvalue by 2 Σ|r|.
        raised[0] += max(rounding, resolution) * 2 * np.abs(raised).sum(axis=0)
        for whole, part in zip((a, reflections, costs), run_levinson_durbin(raised), strict=True):
            whole[:, is_indefinite] = part
        is_indefinite = ~(np.abs(reflections) <= 1).all(axis=0)
    _refuse(
        is_indefinite,
        "some predictor would have a negative error. If it was estimated, divide every lag by the "
        "number of samples, as lpc does. If it was rounded, raise its first value a little",
    )
    # Adding 0 turns −0 into 0.
    a, reflections, costs = (np.moveaxis(v, 0, -1).copy() + 0 for v in (a, reflections, costs))
    with np.errstate(over="ignore"):
        return LinearPrediction(freeze(a), freeze(reflections), freeze(costs * units * units))


def _refuse(is_wrong: Array | np.bool_, reason: str) -> None:
    """Raise an error that names the first autocorrelation that is wrong, if there is one."""
    if is_wrong.any():
        index = ", ".join(map(str, np.argwhere(is_wrong)[0]))
        label = f"r[{index}]" if index else "r"
        raise ValueError(f"{label} is not an autocorrelation: {reason}")
