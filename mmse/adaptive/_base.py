"""What the adaptive filters share: their input, their state between calls, and their result."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike

from .._data.checks import check_finite, check_integer, format_names
from .._data.frames import as_table
from .._data.pairing import check_paired
from .._numerics.arrays import Array, freeze
from .._numerics.threads import serial_blas
from ._level import Level

# On fewer numbers than this, holding BLAS to one thread costs more than its threads would.
_SHORT_RUN = 10_000
# Rows whose levels are worked out at once, few enough to stay in cache.
_STRETCH = 2**14


class DivergenceError(ValueError):
    """The step is too large, and the weights grow without bound.

    Examples
    --------
    >>> from mmse.adaptive import LMS
    >>> try:
    ...     LMS(1, mu=3).run([1] * 100, [1] * 100)
    ... except DivergenceError as error:
    ...     print(str(error)[:26])
    LMS diverged at sample 14;
    """


@dataclass(frozen=True, eq=False)
class Run:
    """What one call of `AdaptiveFilter.run` produced. It unpacks as ``output, error``.

    Attributes
    ----------
    output, error : ndarray, shape (samples,)
        θᴴx and d − θᴴx, each with the θ from before that sample's update.
    path : ndarray of shape (samples + 1, taps), or None
        θ at the start and after each sample, if it was recorded.
    label : str
        The algorithm and its setting, for a legend.

    Examples
    --------
    >>> from mmse.adaptive import LMS
    >>> LMS(1, mu=0.5).run([1, 1], [4, 4], record=True).path.ravel()
    array([0., 2., 3.])
    """

    output: Array
    error: Array
    path: Array | None
    label: str

    def __iter__(self) -> Iterator[Array]:
        return iter((self.output, self.error))


class Batch(NamedTuple):
    """Rows to adapt to, and the arrays that take the results: ``error`` and ``path[1:]``."""

    rows: Array
    d: Array
    error: Array
    path: Array | None
    is_signal: bool  # the rows are a delay line's, so all columns share their units

    def part(self, start: int, stop: int) -> Batch:
        """A view of some rows."""
        span = slice(start, stop)
        path = None if self.path is None else self.path[start : stop + 1]
        return Batch(self.rows[span], self.d[span], self.error[span], path, self.is_signal)

    def power(self) -> Array:
        """‖x‖² of each row."""
        rows = self.rows[:, ::-1] if self.is_signal else self.rows  # BLAS reads only forwards
        return np.vecdot(rows, rows).real


class AdaptiveFilter(ABC):
    """The base of `LMS`, `NLMS` and `RLS`. They start from θ = 0 and keep state between calls.

    Examples
    --------
    >>> from mmse.adaptive import LMS
    >>> lms = LMS(1, mu=0.5)
    >>> lms.run([1], [4]).error, lms.run([1], [4]).error, lms.theta
    (array([4.]), array([2.]), array([3.]))
    """

    _remedy: str
    _runaway = np.inf  # an error of this many times the target's peak means divergence

    def __init__(self, taps: int) -> None:
        size = check_integer(taps, "taps")
        self._weights = np.zeros(size)
        self._history = np.zeros(size - 1)
        self._peak, self._seen, self._level = 0.0, 0, Level()
        self._columns: tuple[str, ...] = ()  # of the first frame of features

    @property
    def taps(self) -> Array:
        """The current weights for ``lfilter`` or ``X @ taps``, shape (taps,)."""
        return freeze(self._weights.copy())

    @property
    def theta(self) -> Array:
        """The current θ, the conjugate of `taps`."""
        return freeze(self.taps.conj())

    def run(self, x: ArrayLike, d: ArrayLike, record: bool = False) -> Run:
        """Adapt to more samples. If it raises, the filter is left as it was.

        Parameters
        ----------
        x : array_like, shape (samples,) or (samples, taps)
            A signal, which continues that of the last call, or rows of features.
        d : array_like, shape (samples,)
        record : bool
            Keep the path of θ.

        Returns
        -------
        Run
        """
        # The state is only ever replaced, never changed in place, so a shallow copy keeps it.
        before = vars(self).copy()
        try:
            batch = self._take(x, d, record)
            threads = serial_blas() if batch.rows.size > _SHORT_RUN else nullcontext()
            with np.errstate(all="ignore"), threads:
                self._adapt(batch)
                self._check(batch)
        except BaseException:
            vars(self).update(before)
            raise
        path = None if batch.path is None else freeze(batch.path.conj())
        return Run(freeze(batch.d - batch.error), freeze(batch.error), path, str(self))

    def _take(self, x: ArrayLike, d: ArrayLike, record: bool) -> Batch:
        """Check the input, and pass a signal through the delay line."""
        check_paired(x=x, d=d)
        if (table := as_table(x, "x")) and len(table.names) > 1:
            self._columns = self._columns or table.names
            if table.names != self._columns:
                raise ValueError(
                    f"x has other columns than before; give {format_names(self._columns)}"
                )
        x, d = np.atleast_1d(check_finite(x, "x"), check_finite(d, "d"))
        size = len(self._weights)
        x = x[:, 0] if x.shape[1:] == (1,) else x
        if x.shape[1:] not in ((), (size,)) or d.shape not in ((len(x),), (len(x), 1)):
            raise ValueError(
                f"x has shape {x.shape} and d has {d.shape}; give (samples,) or (samples, {size}), "
                "and (samples,)"
            )
        dtype = np.result_type(x, d, self._weights)
        rows = x.astype(dtype, copy=False)
        if x.ndim == 1:  # row n is x[n], x[n−1], …
            signal = np.concatenate([self._history, rows])
            strides = signal.itemsize, -signal.itemsize
            rows = as_strided(signal[size - 1 :], (len(x), size), strides)
            self._history = signal[len(x) :].copy()
        path = np.empty((len(d) + 1, size), dtype) if record else None
        if path is not None:
            path[0] = self._weights
        d = d.ravel().astype(dtype, copy=False)
        return Batch(rows, d, np.empty(len(d), dtype), path, x.ndim == 1)

    def _check(self, batch: Batch) -> None:
        """Count the batch, unless the filter diverged on it."""
        self._peak = np.abs(batch.d).max(initial=self._peak)
        # An error that is not finite compares as False.
        sound = np.abs(batch.error) / self._runaway <= self._peak
        if not (sound.all() and np.isfinite(self._weights).all()):
            raise DivergenceError(
                f"{type(self).__name__} diverged at sample {self._seen + np.argmin(sound):,}; "
                f"{self._remedy}"
            )
        self._seen += len(batch.d)

    def _stretches(self, batch: Batch) -> Iterator[tuple[Batch, Array, Array, bool]]:
        """Cut the batch where `Level` needs to. Adapt to each part before taking the next.

        Yields the part, its rows' ‖x‖², their usual ‖x‖², and whether the part starts at a rise
        before which nothing was learnt.
        """
        power, start = batch.power(), 0
        while start < len(power):
            level, is_fresh = self._level.meeting(power[start])
            stop = start + level.steady_rows(power[start : start + _STRETCH])
            part, own = batch.part(start, stop), power[start:stop]
            yield part, own, level.usual(own, part.d), is_fresh
            self._level, start = level.after(own, part.d, part.error), stop

    @abstractmethod
    def _adapt(self, batch: Batch) -> None:
        """Fill in the batch's results, and replace the state."""
