"""Applying an FIR filter to a record that comes in blocks."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import check_finite
from .._numerics.arrays import Array
from .._numerics.convolution import convolve_channels
from ._names import check_columns


class Stream:
    """A filter that takes a record in blocks. Make one with `Filter.stream`.

    The outputs of `apply`, follrest by that of `flush`, are what `Filter.apply` gives for the whole
    record. A filter with a positive delay has to wait for later samples, so its last outputs come
    only with the flush.

    Examples
    --------
    >>> import mmse
    >>> stream = mmse.signal.from_correlation([2, 0], [1, 0.5], 1).stream()
    >>> stream.apply([4]), stream.apply([0, 0])
    (array([2.]), array([1., 0.]))
    """

    def __init__(
        self,
        taps: Array,
        delay: int,
        intercept: ArrayLike,
        level: Array,
        columns: tuple[str, ...] = (),
    ) -> None:
        self._columns = columns
        self._taps = taps[:, None] if taps.ndim == 1 else taps  # a third axis is for outputs
        self._intercept = np.ravel(intercept).tolist()
        # Before and after the record, each channel is taken to be constant at ``level``.
        length, channels = self._taps.shape[:2]
        self._before = np.full((max(length - 1 - delay, 0), channels), level)
        self._after = np.full((max(delay, 0), channels), level)
        self._lead = max(-delay, 0)  # a predictor's newest samples serve only later outputs
        self._early = max(delay - length + 1, 0)  # outputs that belong before the record's start
        self._restart()

    def apply(self, x: ArrayLike) -> Array:
        """Take a block of shape (samples,) or (samples, channels), and return what is ready."""
        return self._advance(self._check_block(x))

    def flush(self, x: ArrayLike | None = None) -> Array:
        """End the record, after a last block ``x`` if given. Return the rest, and start afresh."""
        last = [] if x is None else [self._check_block(x)]
        rest = self._advance(*last, self._after)
        self._restart()
        return rest

    def _restart(self) -> None:
        self._history, self._skip = self._before, self._early

    def _finish(self, outputs: Array) -> Array:
        """Turn the convolution's outputs into results. If this raises, the block is not taken."""
        return outputs

    def _check_block(self, x: ArrayLike) -> Array:
        """Return the block as finite floats of shape (samples, channels)."""
        check_columns(x, self._columns)
        block, channels = check_finite(x, "x"), self._taps.shape[1]
        block = block[:, None] if block.ndim == 1 else block
        if block.shape[1:] != (channels,):
            raise ValueError(
                f"x has shape {np.shape(x)}; give one column for each of {channels} channel(s)"
            )
        return block

    def _advance(self, *blocks: Array) -> Array:
        """Filter the next blocks, and keep the samples that later outputs still need."""
        parts = [self._history, *blocks]
        each = zip(np.atleast_3d(self._taps).transpose(2, 0, 1), self._intercept, strict=True)
        outputs = [convolve_channels(parts, taps, intercept) for taps, intercept in each]
        output = outputs[0] if self._taps.ndim == 2 else np.column_stack(outputs)
        ready = self._finish(output[self._skip : max(len(output) - self._lead, 0)])
        self._skip = max(self._skip - len(output), 0)
        memory = len(self._taps) - 1 + self._lead
        newest = np.concatenate([part[max(len(part) - memory, 0) :] for part in parts])
        self._history = newest[max(len(newest) - memory, 0) :]
        return ready
