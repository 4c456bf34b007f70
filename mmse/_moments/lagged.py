"""Moments of delayed copies of signals, by FFT and without forming the delay matrix."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._data.checks import as_floating, check_finite, get_resolution
from .._numerics.arrays import Array, abs_square, adjoint
from .._numerics.fourier import transforms
from .._numerics.gram import Gram, estimate_entry_rounding
from .._numerics.routes.toeplitz import ToeplitzGram
from .._numerics.scale import Scale, estimate_input_rounding
from .._numerics.threads import sum_blocks
from .._numerics.twofold import Twofold, exact_sum, ldexp
from .summary import MeanAndCovariance, Tally

# A signal whose power is within 10^±100 can be correlated without overflow or underflow.
_SAFE = 1e100
# A transform spans several times the lags, so that little is wasted on the overlap, and is long
# enough to be worth its call.
_FFT_LENGTHS, _SHORTEST_FFT = 4, 512
# Samples that a thread transforms at a time, which then stay in its cache.
_BLOCK = 2**16
# Up to this many products for each pair of signals, plain sums are quicker than transforms.
_FEW_PRODUCTS = 2**16


class Lagged(NamedTuple):
    """The columns s[n], s[n−1], …, s[n−count+1] of a signal s = 2^exponent (values + shift).

    The rows are the complete windows of ``values``. ``resolution`` is that of the user's dtype.
    """

    values: Array
    count: int  # type: ignore[assignment]
    shift: complex
    exponent: int
    resolution: float

    @classmethod
    def of(cls, signal: Array, label: str, intercept: bool, padded: bool) -> Lagged:
        """A signal as floats of a safe size, less its mean where that is wanted or would cancel."""
        values, exponent = as_floating(signal, label), 0
        with np.errstate(all="ignore"):
            power = _energy(values) / len(values)
        if not 1 / _SAFE < power < _SAFE:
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
    def newest(self) -> Array:
        """The first column."""
        return self.values[self.count - 1 :]

    def sums(self) -> Array:
        """Each column's sum. It differs from the one before by a sample at each end."""
        if self.count == 1:
            return self.values.sum(keepdims=True)
        entering, leaving = self.edges().T
        return self.newest.sum() + np.concatenate([[0], np.cumsum(entering - leaving)])

    def edges(self) -> Array:
        """The samples that enter and leave from one column to the next, (count − 1, 2)."""
        size = self.count - 1
        return np.array([self.values[:size], self.values[len(self.values) - size :]]).T[::-1]


def correlations(firsts: Sequence[Array], seconds: Sequence[Array]) -> Array:
    """Σₙ a[n] b*[n − k] for each b of ``seconds`` and a of ``firsts``, (seconds, firsts, lags).

    Each b ends where each a does, and starts lags − 1 samples earlier. Short FFTs of overlapping
    pieces stay in cache, and their cross-spectra are summed before one inverse.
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
    forward, inverse = transforms(is_real)

    def kernel(pieces: slice) -> Array:
        start = pieces.start * hop
        length = (pieces.stop - pieces.start) * hop

        shorts = [forward(_part(a, start, length).reshape(-1, hop), size) for a in firsts]
        sums = np.empty((len(seconds), len(firsts), shorts[0].shape[1]), complex)
        for short in shorts:
            np.conjugate(short, out=short)
        for b, row in zip(seconds, sums, strict=True):
            long = forward(sliding_window_view(_part(b, start, length + lags - 1), size)[::hop])
            row[:] = [(short * long).sum(axis=0) for short in shorts]
        return sums

    spectra = sum_blocks(-(-rows // hop), max(_BLOCK // size, 1), lambda: kernel)
    return inverse(spectra, size)[..., lags - 1 :: -1].conj()


def _part(signal: Array, start: int, length: int) -> Array:
    """A stretch of the signal, with zeros past its end."""
    part = signal[start : start + length]
    return part if len(part) == length else np.append(part, np.zeros(length - len(part)))


def _products(sides: list[Sequence[Lagged]], units: Array, weight: int) -> Array:
    """E[z zᴴ] of the inputs' and the targets' columns, with each signal times its unit."""
    newest = [s.newest for side in sides for s in side]
    # firsts[j][b, a, k] = Σ a[n] b*[n − k], for any signal a and the signals b of side j
    firsts = [correlations(newest, [s.values for s in side]) for side in sides]
    edges = [np.array([s.edges() for s in side]) for side in sides]
    split = len(sides[0])
    features = len(sides[0]) * sides[0][0].count
    signals, columns = (slice(split), slice(split, None)), (slice(features), slice(features, None))
    size = features + len(sides[1]) * sides[1][0].count
    joint = np.empty((size, size), np.result_type(*firsts))
    for i, j in (0, 0), (0, 1), (1, 1):
        factor = (np.outer(units[signals[i]], units[signals[j]]) / weight)[..., None]
        shape = len(sides[i]), sides[i][0].count, len(sides[j]), sides[j][0].count
        blocks = joint[columns[i], columns[j]].reshape(shape).swapaxes(1, 2)  # a view, by pairs
        blocks[..., 0, :] = factor * firsts[j][:, signals[i]].swapaxes(0, 1)
        blocks[..., 0] = factor * firsts[i][:, signals[j]].conj()
        if i == j:  # two transforms gave each of these, and must agree
            blocks[..., 0, 0] = (blocks[..., 0, 0] + adjoint(blocks[..., 0, 0])) / 2
        # Φ[k+1, l+1] = Φ[k, l] + the product that enters the window − the one that leaves it
        signed = edges[i][:, None] * (factor * [1, -1])[..., None, :]
        np.matmul(signed, adjoint(edges[j]), out=blocks[..., 1:, 1:])
        for k in range(1, shape[1] if shape[3] > 1 else 0):
            blocks[:, :, k, 1:] += blocks[:, :, k - 1, :-1]
    joint[features:, :features] = adjoint(joint[:features, features:])
    return joint


def lagged_summary(
    inputs: Sequence[Lagged], targets: Sequence[Lagged], centered: bool, length: int | None
) -> MeanAndCovariance:
    """The summary of all the signals' columns.

    With ``length``, the signals were that long before they were padded with zeros. Their shifts
    then stand for their means, and the moments count as known statistics.
    """
    signals = [*inputs, *targets]
    weight = length or len(targets[0].newest)
    has_means = centered or any(s.shift for s in signals)
    counts = [s.count for s in signals]
    # Balance now, on the edges, since a pass over a large Φ costs as much as its FFTs.
    powers = np.array([np.vdot(s.values, s.values).real / weight for s in signals])
    balance = np.frexp(np.sqrt(powers))[1]
    scale = np.ldexp(1.0, -balance)
    joint = _products([inputs, targets], scale, weight)

    offset = np.zeros(len(joint))
    if has_means and not length:
        offset = np.concatenate(
            [s.sums() * unit / weight for s, unit in zip(signals, scale, strict=True)]
        )
        joint -= np.outer(offset, offset.conj())
    shift = ldexp(np.array([s.shift for s in signals]), -balance).repeat(counts)
    power = (powers * scale**2).repeat(counts)
    resolutions = np.repeat([s.resolution for s in signals], counts)
    exponent = (balance + [s.exponent for s in signals]).repeat(counts).astype(np.int32)
    # The FFT rounds about as much again as the entries themselves are rounded.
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


def toeplitz_summary(x: Lagged, d: Lagged, centered: bool, length: int) -> MeanAndCovariance:
    """What `lagged_summary` gives for one padded input and one target, with no Φ formed."""
    row, cross = correlations([x.newest, d.values], [x.values])[0] / length
    border = np.append(cross.conj(), _energy(d.values) / length)
    means = np.array([x.shift, d.shift])
    return known_toeplitz(row, border, means, centered, np.array([x.exponent, d.exponent]))


def known_toeplitz(
    row: Array, border: Array, means: Array, has_means: bool, exponent: Array | None = None
) -> MeanAndCovariance:
    """From Φ's first row, the column [p, σ²], and the means of x and d, in their units."""
    joint = ToeplitzGram.of(row, border, np.zeros(2) if exponent is None else exponent)
    return MeanAndCovariance(
        joint, Twofold(means.repeat([len(row), 1])), len(row), Tally(), has_means
    )


def _energy(values: Array) -> float:
    return np.einsum("i,i", values, values.conj()).real  # a dot product would wake BLAS's threads
