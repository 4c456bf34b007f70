"""Moments of delayed copies of signals, by FFT and without forming the delay matrix."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._data.checks import as_floating, check_finite, get_resolution
from .._numerics.arrays import Array, abs_square, adjoint
from .._numerics.fourier import get_transforms
from .._numerics.gram import Gram, estimate_entry_rounding
from .._numerics.routes.toeplitz import ToeplitzGram
from .._numerics.scale import Scale, estimate_input_rounding
from .._numerics.threads import sum_blocks
from .._numerics.twofold import Twofold, exact_sum, ldexp
from .summary import MeanAndCovariance, Tally

# A signal whose power is within 10^±100 can be correlated without overflow or underflow.
_SAFE_POWER = 1e100
# A transform spans this many times the lags, so that little of it is wasted on the overlap.
_FFT_LENGTHS = 4
# A shorter transform than this would not repay the cost of calling it.
_SHORTEST_FFT = 512
# A thread transforms this many samples at a time, so that they stay in its cache.
_BLOCK = 2**16
# Up to this many products for each pair of signals, plain sums are quicker than transforms.
_FEW_PRODUCTS = 2**16


class LaggedSignal(NamedTuple):
    """The columns s[n], s[n−1], …, s[n−lags+1] of a signal s = 2^exponent (values + shift).

    There is a row for each complete window of ``values``. ``resolution`` is the relative spacing
    of the dtype in which the user gave the signal.
    """

    values: Array
    lags: int
    shift: complex
    exponent: int
    resolution: float

    @classmethod
    def from_array(cls, signal: Array, label: str, intercept: bool, padded: bool) -> LaggedSignal:
        """Convert a signal to floats of a safe size.

        Its mean is subtracted if there is an intercept, or if the mean is so large that it would
        cancel digits. A signal that will be padded with zeros keeps its mean in the second case.
        """
        values, exponent = as_floating(signal, label), 0
        with np.errstate(all="ignore"):
            power = _sum_squares(values) / len(values)
        if not 1 / _SAFE_POWER < power < _SAFE_POWER:
            exponent = math.frexp(np.abs(check_finite(values, label)).max())[1]
            values = ldexp(values, -exponent)
            power = abs_square(values).mean()
        is_constant = values[0] == values[-1] and (values == values[0]).all()
        mean = values[0] if is_constant else values.mean()
        would_cancel = not padded and abs(mean) ** 2 > power / 2
        shift = mean if intercept or would_cancel else 0.0
        values = values - shift if shift else values
        return cls(values, 1, shift, exponent, get_resolution(signal.dtype))

    @property
    def first_column(self) -> Array:
        """The column s[n], which holds the newest sample of each row."""
        return self.values[self.lags - 1 :]

    @property
    def edges(self) -> Array:
        """The samples that enter and leave from one column to the next, shape (lags − 1, 2)."""
        size = self.lags - 1
        return np.array([self.values[:size], self.values[len(self.values) - size :]]).T[::-1]

    def sum_columns(self) -> Array:
        """Return each column's sum, which differs from the one before by a sample at each end."""
        if self.lags == 1:
            return self.values.sum(keepdims=True)
        entering, leaving = self.edges.T
        return self.first_column.sum() + np.concatenate([[0], np.cumsum(entering - leaving)])


def correlate(firsts: Sequence[Array], seconds: Sequence[Array]) -> Array:
    """Return Σₙ a[n] b*[n − k] for each b of ``seconds`` and each a of ``firsts``.

    The result has shape (seconds, firsts, lags). Each b ends where each a does, and starts
    lags − 1 samples earlier. The signals are cut into overlapping pieces whose FFTs stay in cache,
    and the cross-spectra of the pieces are summed before one inverse transform.
    """
    rows = len(firsts[0])
    lags = len(seconds[0]) - rows + 1
    if lags == 1:
        return np.array([[[np.vdot(b, a)] for a in firsts] for b in seconds])
    if rows * lags <= _FEW_PRODUCTS:
        delayed = sliding_window_view(np.array(seconds), rows, axis=1)[:, None, ::-1]
        return np.vecdot(delayed, np.array(firsts)[:, None])
    size = 2 ** min(max(_FFT_LENGTHS * lags, _SHORTEST_FFT), rows + lags).bit_length()
    hop = size - lags + 1
    is_real = np.result_type(*seconds, *firsts).kind == "f"
    forward, inverse = get_transforms(is_real)

    def sum_cross_spectra(pieces: slice) -> Array:
        start = pieces.start * hop
        length = (pieces.stop - pieces.start) * hop

        shorts = [
            forward(_slice_with_zeros(a, start, length).reshape(-1, hop), size) for a in firsts
        ]
        sums = np.empty((len(seconds), len(firsts), shorts[0].shape[1]), complex)
        for short in shorts:
            np.conjugate(short, out=short)
        for b, row in zip(seconds, sums, strict=True):
            long = forward(
                sliding_window_view(_slice_with_zeros(b, start, length + lags - 1), size)[::hop]
            )
            row[:] = [(short * long).sum(axis=0) for short in shorts]
        return sums

    spectra = sum_blocks(-(-rows // hop), max(_BLOCK // size, 1), lambda: sum_cross_spectra)
    return inverse(spectra, size)[..., lags - 1 :: -1].conj()


def _slice_with_zeros(signal: Array, start: int, length: int) -> Array:
    """Return ``length`` samples from ``start`` on, with zeros past the signal's end."""
    part = signal[start : start + length]
    return part if len(part) == length else np.append(part, np.zeros(length - len(part)))


def _compute_joint_moments(sides: list[Sequence[LaggedSignal]], units: Array, weight: int) -> Array:
    """Return E[z zᴴ], where z holds the columns of the inputs and then those of the targets.

    ``sides`` is [inputs, targets], and each signal is multiplied by its entry of ``units``. In the
    block of each pair of signals, the first row and column are correlations. Every other entry
    follows from the one above and to the left of it.
    """
    newest = [s.first_column for side in sides for s in side]
    # firsts[j][b, a, k] = Σ a[n] b*[n − k], for any signal a and the signals b of side j
    firsts = [correlate(newest, [s.values for s in side]) for side in sides]
    edges = [np.array([s.edges for s in side]) for side in sides]
    split = len(sides[0])
    features = len(sides[0]) * sides[0][0].lags
    signals = slice(split), slice(split, None)
    columns = slice(features), slice(features, None)
    size = features + len(sides[1]) * sides[1][0].lags
    joint = np.empty((size, size), np.result_type(*firsts))
    for i, j in (0, 0), (0, 1), (1, 1):
        factor = (np.outer(units[signals[i]], units[signals[j]]) / weight)[..., None]
        shape = len(sides[i]), sides[i][0].lags, len(sides[j]), sides[j][0].lags
        blocks = joint[columns[i], columns[j]].reshape(shape).swapaxes(1, 2)  # a view
        blocks[..., 0, :] = factor * firsts[j][:, signals[i]].swapaxes(0, 1)
        blocks[..., 0] = factor * firsts[i][:, signals[j]].conj()
        if i == j:  # two transforms gave each of these entries, which must be Hermitian
            blocks[..., 0, 0] = (blocks[..., 0, 0] + adjoint(blocks[..., 0, 0])) / 2
        # Φ[k+1, l+1] = Φ[k, l] + the product that enters the window − the one that leaves it
        signed = edges[i][:, None] * (factor * [1, -1])[..., None, :]
        np.matmul(signed, adjoint(edges[j]), out=blocks[..., 1:, 1:])
        for k in range(1, shape[1] if shape[3] > 1 else 0):
            blocks[:, :, k, 1:] += blocks[:, :, k - 1, :-1]
    joint[features:, :features] = adjoint(joint[:features, features:])
    return joint


def summarize_lags(
    inputs: Sequence[LaggedSignal],
    targets: Sequence[LaggedSignal],
    centered: bool,
    length: int | None,
) -> MeanAndCovariance:
    """Return the mean and the covariance of all the signals' columns.

    If the signals were padded with zeros, ``length`` is how long they were before. Their shifts
    then stand for their means, and the moments count as known statistics.
    """
    signals = [*inputs, *targets]
    weight = length or len(targets[0].first_column)
    has_means = centered or any(s.shift for s in signals)
    counts = [s.lags for s in signals]
    # Scale the signals to a power near 1 now, since rescaling a large Φ costs as much as its FFTs.
    powers = np.array([np.vdot(s.values, s.values).real / weight for s in signals])
    balance = np.frexp(np.sqrt(powers))[1]
    scale = np.ldexp(1.0, -balance)
    joint = _compute_joint_moments([inputs, targets], scale, weight)

    offset = np.zeros(len(joint))
    if has_means and not length:
        offset = np.concatenate(
            [s.sum_columns() * unit / weight for s, unit in zip(signals, scale, strict=True)]
        )
        joint -= np.outer(offset, offset.conj())
    shift = ldexp(np.array([s.shift for s in signals]), -balance).repeat(counts)
    power = (powers * scale**2).repeat(counts)
    resolutions = np.repeat([s.resolution for s in signals], counts)
    exponent = (balance + [s.exponent for s in signals]).repeat(counts).astype(np.int32)
    # The FFT adds about as much rounding error as storing the entries does, hence the factor of 2.
    rounding = Scale(
        exponent,
        2 * estimate_entry_rounding(power),
        estimate_input_rounding(resolutions, power + abs_square(shift)),
    )
    tally = Tally(Twofold(float(weight)), None if length else weight)
    features = sum(counts[: len(inputs)])
    return MeanAndCovariance(
        Gram(joint, rounding), exact_sum(shift, offset), features, tally, has_means
    )


def summarize_toeplitz(
    x: LaggedSignal, d: LaggedSignal, centered: bool, length: int
) -> MeanAndCovariance:
    """Do what `summarize_lags` does for one padded input and one target, without forming Φ."""
    row, cross = correlate([x.first_column, d.values], [x.values])[0] / length
    border = np.append(cross.conj(), _sum_squares(d.values) / length)
    means = np.array([x.shift, d.shift])
    return make_toeplitz_summary(row, border, means, centered, np.array([x.exponent, d.exponent]))


def make_toeplitz_summary(
    row: Array, border: Array, means: Array, has_means: bool, exponent: Array | None = None
) -> MeanAndCovariance:
    """Return the summary that has this first row of Φ, and the column [p, σ²] as its ``border``.

    ``means`` holds those of x and d. All the numbers are in the units 2^exponent of x and d.
    """
    joint = ToeplitzGram.from_row(row, border, np.zeros(2) if exponent is None else exponent)
    return MeanAndCovariance(
        joint, Twofold(means.repeat([len(row), 1])), len(row), Tally(), has_means
    )


def _sum_squares(values: Array) -> float:
    """Return Σ|value|². A dot product would do, but it would wake BLAS's threads."""
    return np.einsum("i,i", values, values.conj()).real
