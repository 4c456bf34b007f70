"""Convolution over complete windows, in pieces that stay in cache and are shared among threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from scipy import fft

from .arrays import Array
from .threads import run_blocks

# Below both of these counts, preparing a matrix or a spectrum costs more than it saves.
_FEW_OUTPUTS = 3000
_FEW_PRODUCTS = 10**6
# NumPy unrolls its loop for real filters up to this length, and then only threads are faster.
_UNROLLED_TAPS = 11
# Up to these lengths matrix products are faster than FFTs.
_REAL_MATRIX_TAPS, _COMPLEX_MATRIX_TAPS = 192, 32
# A row of a matrix product has this many outputs, which fill BLAS's registers and waste few zeros.
_RUN = 16
# A piece has this many outputs, so that its input and output fit in the second-level cache.
_PIECE = 2**15
# For fewer outputs than this, starting a thread costs more than it saves.
_THREADED = 2**17
# A transform spans at least this many filter lengths, so that little is wasted on the overlap.
_FFT_LENGTHS = 8

# A plan is a stride and a function ``fill(samples, output)``, which computes the outputs of a
# whole number of strides from the samples that they need.
_ConvolutionPlan = tuple[int, Callable[[Array, Array], None]]


def convolve(signal: Array, taps: Array) -> Array:
    """Return Σₖ taps[k] signal[n − k] for each n at which the signal has all these samples."""
    return convolve_channels([signal[:, None]], taps[:, None])


def convolve_channels(parts: Sequence[Array], taps: Array, offset: complex = 0) -> Array:
    """Return offset + Σₖ taps[k] · record[n − k], summed over channels, for each complete window.

    The record is ``parts`` end to end, each (samples, channels), and is never copied whole.
    ``taps`` is (length, channels).
    """
    length = len(taps)
    count = max(sum(map(len, parts)) - length + 1, 0)
    dtype = np.result_type(*parts, taps, offset)
    if not count:
        return np.empty(0, dtype)
    is_unrolled = length <= _UNROLLED_TAPS and dtype.kind == "f"
    is_small = count < _FEW_OUTPUTS and count * length < _FEW_PRODUCTS
    if is_small or (is_unrolled and count < _THREADED):
        output = np.full(count, offset, dtype)
        for signal, own_taps in zip(np.concatenate(parts).T, taps.T, strict=True):
            output += np.convolve(signal, own_taps, "valid")
        return output

    taps = taps.astype(dtype, copy=False)
    is_short = length <= (_REAL_MATRIX_TAPS if dtype.kind == "f" else _COMPLEX_MATRIX_TAPS)
    stride, fill = _plan_matrix_products(taps) if is_short else _plan_overlap_save(taps, count)
    strides = -(-count // stride)
    output = np.empty(strides * stride, dtype)

    def fill_piece(span: slice) -> None:
        start, stop = span.start * stride, span.stop * stride
        fill(_read_samples(parts, start, stop + length - 1, dtype), output[start:stop])
        if offset:
            output[start:stop] += offset

    run_blocks(strides, max(_PIECE // stride, 1), fill_piece, threaded=count > _THREADED)
    return output[:count]


def _read_samples(parts: Sequence[Array], start: int, stop: int, dtype: np.dtype) -> Array:
    """Return the record's samples from ``start`` to ``stop``, contiguous and padded with zeros."""
    pieces = []
    for part in parts:
        if start < len(part) and stop > 0:
            pieces.append(part[max(start, 0) : stop])
        start, stop = start - len(part), stop - len(part)
    if stop > 0:
        pieces.append(np.zeros((stop, parts[0].shape[1])))
    return np.ascontiguousarray(np.concatenate(pieces) if len(pieces) > 1 else pieces[0], dtype)


def _plan_matrix_products(taps: Array) -> _ConvolutionPlan:
    """Plan to compute each run of outputs as its window of samples times a banded matrix."""
    length, channels = taps.shape
    width = length + _RUN - 1
    band = np.zeros((width, channels, _RUN), taps.dtype)
    for shift in range(_RUN):
        band[shift : shift + length, :, shift] = taps[::-1]
    matrix = band.reshape(-1, _RUN)
    # The rows of a BLAS matrix cannot overlap, so consecutive windows go to different matrices.
    matrices = -(-width // _RUN)

    def fill(samples: Array, output: Array) -> None:
        rows = _view_windows(samples, width, _RUN).reshape(-1, matrices, len(matrix)).swapaxes(0, 1)
        np.matmul(rows, matrix, out=output.reshape(-1, matrices, _RUN).swapaxes(0, 1))

    return matrices * _RUN, fill


def _plan_overlap_save(taps: Array, count: int) -> _ConvolutionPlan:
    """Plan to convolve overlapping windows by FFT, and to drop the outputs that wrapped around."""
    length, channels = taps.shape
    # A real filter keeps real and imaginary parts apart, so one transform carries two windows.
    lanes = 2 if taps.dtype.kind == "f" else 1
    enough = fft.next_fast_len(count // lanes + length)
    size = min(2 ** (_FFT_LENGTHS * length - 1).bit_length(), enough)
    hop = size - length + 1
    response = fft.fft(taps.T, size)

    def fill(samples: Array, output: Array) -> None:
        windows = _view_windows(samples, size, hop).reshape(-1, lanes, size, channels)
        packed = np.empty((len(windows), channels, size, lanes), taps.dtype)
        for lane in range(lanes):
            packed[..., lane] = windows[:, lane].mT
        spectra = fft.fft(packed.view(complex)[..., 0], overwrite_x=True)
        spectra *= response
        total = spectra.sum(axis=1) if channels > 1 else spectra[:, 0]
        results = fft.ifft(total, overwrite_x=True)[:, length - 1 :, None]
        output.reshape(-1, lanes, hop)[:] = results.view(taps.dtype).mT

    return lanes * hop, fill


def _view_windows(samples: Array, width: int, hop: int) -> Array:
    """Return overlapping windows as a view of shape (windows, width, channels).

    The checks in `sliding_window_view` would take as long as the product that uses the view.
    """
    shape = (len(samples) - width) // hop + 1, width, samples.shape[1]
    row = samples.shape[1] * samples.itemsize
    return np.ndarray(shape, samples.dtype, samples, strides=(hop * row, row, samples.itemsize))
