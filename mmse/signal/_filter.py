"""A designed FIR filter: applying it, whole or block by block, and saving it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._model import records, storage
from .._model.solution import Solution
from .._numerics.arrays import Array, Statistic
from .._numerics.threads import cached_property
from .._support.files import PathLike
from .._support.text import format_number
from ._names import make_tap_schema, name_lags
from ._stream import Stream


@dataclass(frozen=True, eq=False, repr=False)
class Filter:
    """The estimate d̂[n − delay] = Σₖ taps[k] x[n − k] + intercept. It is immutable.

    Attributes
    ----------
    solution : Solution
        The solved normal equations, with their rank, moments and cost surface.
    delay : int

    Examples
    --------
    >>> import mmse
    >>> f = mmse.signal.from_correlation(rxx=[2, 0], rdx=[1, 0.5], power=1)
    >>> f.taps, f.mse, f.apply([4, 0, 0])
    (array([0.5 , 0.25]), 0.375, array([2., 1., 0.]))
    """

    solution: Solution
    delay: int
    _channels: tuple[int, ...] = ()  # empty if the input was a vector
    _searched: Mapping[int, float] = field(default_factory=dict)
    _columns: tuple[str, ...] = ()  # of the frame that it was fitted to

    @cached_property
    def taps(self) -> Array:
        """Shape (taps,) or (taps, channels), ready for ``scipy.signal.lfilter(taps, 1, x)``."""
        coef = self.solution.coef  # channel after channel
        return coef.reshape(*self._channels, -1, *coef.shape[1:]).swapaxes(0, len(self._channels))

    @property
    def mse(self) -> Statistic:
        """J at these taps."""
        return self.solution.mse

    @property
    def intercept(self) -> Statistic:
        """The constant that is added."""
        return self.solution.intercept

    @property
    def mse_by_delay(self) -> dict[int, float]:
        """J* for each delay that was searched, on the samples that all of them can use."""
        return dict(self._searched) or {self.delay: self.mse}

    def apply(self, x: ArrayLike) -> Array:
        """Filter a whole record. Output n estimates d[n]: the delay is taken out.

        Outside the record, x counts as 0, or as its mean if the filter has an intercept.

        Parameters
        ----------
        x : array_like, shape (samples,) or (samples, channels)

        Returns
        -------
        ndarray, shape (samples,)
        """
        return self.stream().flush(x)

    def stream(self) -> Stream:
        """A `Stream`, which filters a record that comes in blocks."""
        # Outside the record each channel is at its mean if there is an intercept, and else at 0.
        level = self.solution.estimate.center[:: len(self.taps)]
        return Stream(self.taps, self.delay, self.intercept, level, self._columns)

    def save(self, path: PathLike) -> None:
        """Write the filter and its moments as JSON, atomically. `mmse.load` restores them."""
        storage.write(path, type(self).__name__.lower(), self._content())

    def _content(self) -> storage.Record:
        return {
            "solution": records.of_solution(self.solution),
            "delay": self.delay,
            "channels": self._channels,
            "searched": [
                [delay, storage.encode_array(cost)] for delay, cost in self._searched.items()
            ],
            "columns": self._columns,
        }

    @classmethod
    def from_record(cls, record: storage.Record) -> Self:
        """The filter that was saved, by any version.

        :meta private:
        """
        delay = record["delay"]
        searched = {k: float(cost) for k, cost in record["searched"]}
        shape = np.shape(storage.decode_array(record.get("taps")))  # version 1 has them in full
        if "toeplitz" in record:
            schema = make_tap_schema(shape[0], 1, name_lags("d", (delay,)))
            parts = records.version_1_toeplitz(record, schema)
        else:
            parts = records.solution_parts(record["solution"])
        channels = record.get("channels", shape[1:])
        columns = record.get("columns", ())
        return cls(Solution(*parts), delay, tuple(channels), searched, tuple(columns))

    def __repr__(self) -> str:
        text = f"{type(self).__name__}: {self._shape()}, delay {self.delay}"
        if self.solution.moments.has_sigma2:
            text += ", J = " + ", ".join(map(format_number, np.ravel(self.mse)))
        return f"<{text}>"

    def _shape(self) -> str:
        return f"{len(self.taps)} taps"
