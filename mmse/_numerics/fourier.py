"""SciPy's FFT, loaded on first use: importing it would slow the start of a plain fit by a fifth."""

from __future__ import annotations

from collections.abc import Callable

import scipy

from .arrays import Array

FourierTransform = Callable[..., Array]


def get_transforms(is_real: bool) -> tuple[FourierTransform, FourierTransform]:
    """Return the forward transform and its inverse, for real signals or for complex ones."""
    fft = scipy.fft
    return (fft.rfft, fft.irfft) if is_real else (fft.fft, fft.ifft)


def choose_fft_length(least: int, is_real: bool = False) -> int:
    """Return the shortest length of at least ``least`` samples for which the FFT is fast."""
    return scipy.fft.next_fast_len(least, real=is_real)
