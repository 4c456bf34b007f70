"""The input, the state between calls and the result, which all the adaptive filters share."""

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
from .._data.frames import as_table, is_instance
from .._data.pairing import check_paired
from .._numerics.arrays import Array, freeze
from .._numerics.threads import serial_blas
from ._level import InputLevel

# For fewer numbers than this, holding BLAS to one thread costs more time than it saves.
_SHORT_RUN = 10_000
# The input's level is worked out for at most this many rows at once, so that they stay in cache.
_MOST_ROWS = 2**14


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
    """The result of one call of `AdaptiveFilter.run`. It unpacks as ``output, error``.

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


class TrainingRows(NamedTuple):
    """The rows and targets to adapt to. The results are written to ``error`` and ``path[1:]``."""

    rows: Array
    d: Array
    error: Array
    path: Array | None
    is_signal: bool  # the rows come from a delay line, so all the columns have the same unit

    def slice_rows(self, start: int, stop: int) -> TrainingRows:
        """Return a view of some rows."""
        span = slice(start, stop)
        path = None if self.path is None else self.path[start : stop + 1]
        return TrainingRows(self.rows[span], self.d[span], self.error[span], path, self.is_signal)

    def compute_power(self) -> Array:
        """Return ‖x‖² for each row."""
        rows = self.rows[:, ::-1] if self.is_signal else self.rows  # BLAS reads only forwards
        return np.vecdot(rows, rows).real


class AdaptiveFilter(ABC):
    """The base of `LMS`, `NLMS` and `RLS`. Each call of `run` continues from the last one.

    Examples
    --------
    >>> from mmse.adaptive import LMS
    >>> lms = LMS(1, mu=0.5)
    >>> lms.run([1], [4]).error, lms.run([1], [4]).error, lms.theta
    (array([4.]), array([2.]), array([3.]))
    """

    _remedy: str  # what to do about divergence
    _runaway = np.inf  # an error of this many times ``_peak`` means divergence

    def __init__(self, taps: int, theta: ArrayLike | None = None) -> None:
        size = check_integer(taps, "taps")
        # The weights are held as taps, which are the conjugate of θ.
        self._start = self._weights = check_start(theta, size, "theta").conj().copy()
        self._history = np.zeros(size - 1)  # the delay line
        self._level = InputLevel()
        self._peak = 0.0  # the largest error that the starting weights could have made so far
        self._samples_seen = 0
        self._columns = _get_labels(theta)  # the features' names, once they are known

    @property
    def taps(self) -> Array:
        """The current weights for ``lfilter`` or ``X @ taps``, shape (taps,)."""
        return freeze(self._weights.copy())

    @property
    def theta(self) -> Array:
        """The current θ, the conjugate of `taps`."""
        return freeze(self.taps.conj())

    def run(self, x: ArrayLike, d: ArrayLike, record: bool = False, *, adapt: bool = True) -> Run:
        """Adapt to more samples. If it raises, the filter is left as it was.

        Parameters
        ----------
        x : array_like, shape (samples,) or (samples, taps)
            A signal, which continues that of the last call, or rows of features.
        d : array_like, shape (samples,)
            The target. There is no delay, so shift d if it needs one.
        record : bool
            Whether to keep the path of θ.
        adapt : bool
            If False, the weights are frozen for this call. The samples are filtered and pass
            through the delay line, but nothing is learnt from them and nothing is forgotten.

        Returns
        -------
        Run
        """
        # The state is only ever replaced, never changed in place, so a shallow copy keeps it.
        before = vars(self).copy()
        try:
            batch = self._prepare_rows(x, d, record)
            threads = serial_blas() if batch.rows.size > _SHORT_RUN else nullcontext()
            with np.errstate(all="ignore"), threads:
                if adapt:
                    self._adapt(batch)
                    self._check_convergence(batch)
                else:
                    self._hold_weights(batch)
            self._samples_seen += len(batch.d)
        except BaseException:
            vars(self).update(before)
            raise
        path = None if batch.path is None else freeze(batch.path.conj())
        return Run(freeze(batch.d - batch.error), freeze(batch.error), path, str(self))

    def _prepare_rows(self, x: ArrayLike, d: ArrayLike, record: bool) -> TrainingRows:
        """Check the input, and pass a signal through the delay line."""
        check_paired(x=x, d=d)
        if (table := as_table(x, "x")) and len(table.names) > 1:
            self._columns = self._columns or table.names
            if table.names != self._columns:
                raise ValueError(
                    f"the columns of x differ from those that the weights belong to; "
                    f"give {format_names(self._columns)}, in that order"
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
        return TrainingRows(rows, d, np.empty(len(d), dtype), path, x.ndim == 1)

    def _check_convergence(self, batch: TrainingRows) -> None:
        """Raise `DivergenceError` if the errors on these rows have run away."""
        worst = np.abs(batch.d)
        if self._start.any():
            worst += np.linalg.norm(self._start) * np.sqrt(batch.compute_power())
        self._peak = worst.max(initial=self._peak)
        # An error that is not finite compares as False.
        sound = np.abs(batch.error) / self._runaway <= self._peak
        if not (sound.all() and np.isfinite(self._weights).all()):
            sample = self._samples_seen + np.argmin(sound)
            raise DivergenceError(
                f"{type(self).__name__} diverged at sample {sample:,}; {self._remedy}"
            )

    def _hold_weights(self, batch: TrainingRows) -> None:
        """Fill in the results without changing the weights."""
        batch.error[:] = batch.d - np.einsum("nk,k->n", batch.rows, self._weights)
        if batch.path is not None:
            batch.path[1:] = self._weights

    def _split_by_level(
        self, batch: TrainingRows
    ) -> Iterator[tuple[TrainingRows, Array, Array, bool]]:
        """Cut the rows into parts, at each rise and each review of the input's level.

        Yield each part with the ‖x‖² of its rows, their usual ‖x‖², and whether the filter should
        restart there. The caller must adapt to a part before it asks for the next, because the
        level depends on the errors.
        """
        power, start = batch.compute_power(), 0
        while start < len(power):
            level, restarts = self._level.check_for_rise(power[start])
            stop = start + level.count_steady_rows(power[start : start + _MOST_ROWS])
            part, own = batch.slice_rows(start, stop), power[start:stop]
            yield part, own, level.compute_usual_power(own, part.d), restarts
            self._level = level.add_rows(own, part.d, part.error)
            start = stop

    @abstractmethod
    def _adapt(self, batch: TrainingRows) -> None:
        """Fill in the results, and replace the state with new objects."""


def check_start(values: ArrayLike | None, size: int, label: str) -> Array:
    """Return starting weights as a finite vector of this size. None stands for zeros."""
    theta = np.zeros(size) if values is None else np.atleast_1d(check_finite(values, label))
    if theta.shape != (size,):
        raise ValueError(f"{label} has shape {theta.shape}; give a vector of {size} weights")
    return theta


def _get_labels(theta: object) -> tuple[str, ...]:
    """Return the names of weights that come as a pandas Series indexed by text, and else none."""
    labels = tuple(getattr(theta, "index", ())) if is_instance(theta, "pandas", "Series") else ()
    return labels if all(isinstance(label, str) for label in labels) else ()
