"""A designed FIR filter: applying it, whole or block by block, and saving it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._model.saving import storage
from .._model.saving.solution import decode_solution, encode_solution
from .._model.saving.version_1 import decode_toeplitz_filter
from .._model.solution import Solution
from .._numerics.arrays import Array, Statistic
from .._numerics.threads import cached_property
from .._support.files import PathLike
from .._support.public import Public
from .._support.text import format_number
from ._names import make_tap_schema, name_lags
from ._stream import Stream


@dataclass(frozen=True, eq=False, repr=False)
class Filter(Public):
    """The estimate d̂[n − delay] = Σₖ taps[k] x[n − k] + intercept. It is immutable.

    Attributes
    ----------
    solution : Solution
        The solved normal equations, with their rank, moments and cost surface.
    delay : int
        0 filters, a positive delay smooths, and a negative one predicts.

    Examples
    --------
    >>> import mmse
    >>> f = mmse.signal.from_correlation(rxx=[2, 0], rdx=[1, 0.5], power=1)
    >>> f.taps, f.mse, f.apply([4, 0, 0])
    (array([0.5 , 0.25]), 0.375, array([2., 1., 0.]))
    """

    solution: Solution
    delay: int
    _channels: tuple[int, ...] = ()  # the input's shape after its first axis
    _searched: Mapping[int, float] = field(default_factory=dict)  # J* by delay
    columns: tuple[str, ...] = ()  # the channels' names, if it was fitted to a frame

    _internal = frozenset({"columns", "from_record"})

    @cached_property
    def taps(self) -> Array:
        """The impulse response, shape (taps,) or (taps, channels), as ``lfilter`` takes it."""
        coef = self.solution.coef  # channel after channel
        return coef.reshape(*self._channels, -1, *coef.shape[1:]).swapaxes(0, len(self._channels))

    @property
    def mse(self) -> Statistic:
        """The mean squared error J at these taps."""
        return self.solution.mse

    @property
    def intercept(self) -> Statistic:
        """The constant that is added to each output."""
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
        """Return a `Stream`, which filters a record that comes in blocks."""
        # Outside the record each channel is at its mean if there is an intercept, and else at 0.
        level = self.solution.estimate.center[:: len(self.taps)]
        return Stream(self.taps, self.delay, self.intercept, level, self.columns)

    def save(self, path: PathLike) -> None:
        """Write the filter and its moments as JSON, atomically. `mmse.load` restores them."""
        storage.write(path, type(self).__name__.lower(), self._to_record())

    def _to_record(self) -> storage.Record:
        return {
            "solution": encode_solution(self.solution),
            "delay": self.delay,
            "channels": self._channels,
            "searched": [
                [delay, storage.encode_array(cost)] for delay, cost in self._searched.items()
            ],
            "columns": self.columns,
        }

    @classmethod
    def from_record(cls, record: storage.Record) -> Self:
        """Restore the filter from a saved record of any version."""
        delay = record["delay"]
        searched = {k: float(cost) for k, cost in record["searched"]}
        shape = np.shape(storage.decode_array(record.get("taps")))  # version 1 has them in full
        if "toeplitz" in record:
            schema = make_tap_schema(shape[0], 1, name_lags("d", (delay,)))
            solution = Solution(*decode_toeplitz_filter(record, schema))
        else:
            solution = Solution(*decode_solution(record["solution"]))
        channels = record.get("channels", shape[1:])
        columns = record.get("columns", ())
        return cls(solution, delay, tuple(channels), searched, tuple(columns))

    def __repr__(self) -> str:
        text = f"{type(self).__name__}: {self._describe_taps()}, delay {self.delay}"
        if self.solution.moments.has_sigma2:
            text += ", J = " + ", ".join(map(format_number, np.ravel(self.mse)))
        return f"<{text}>"

    def _describe_taps(self) -> str:
        return f"{len(self.taps)} taps"
