"""The Wiener filter for recorded signals."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Literal

from numpy.typing import ArrayLike

from .._data.checks import as_numeric, check_integer, check_nonnegative
from .._data.pairing import check_paired
from ._delay import choose_delay
from ._filter import Filter
from ._names import get_column_names
from ._recording import DesignMethod, Recording


def wiener(
    x: ArrayLike,
    d: ArrayLike,
    taps: int,
    delay: int | Literal["best"] | range = 0,
    *,
    method: DesignMethod = "exact",
    intercept: bool = False,
    ridge: float = 0.0,
) -> Filter:
    """The FIR filter that best estimates d[n − delay] from x[n], …, x[n − taps + 1].

    Parameters
    ----------
    x : array_like, shape (samples,) or (samples, channels)
        A frame's columns must keep their names and order in later calls.
    d : array_like, shape (samples,)
    taps : int
        The number of taps for each channel.
    delay : int, "best" or range
        A range is searched for the least J*. "best" first finds the lag, within half the record,
        at which x most resembles d. It then searches from ``taps`` before that lag to twice
        ``taps`` after it. Negative delays are searched if d comes later than x.
    method : {"exact", "correlation"}
        "exact" is least squares over the complete windows, so a noise-free system comes back
        exactly. "correlation" treats the signals as zero outside the record, which makes Φ
        Toeplitz. That biases the taps a little, but a very long filter then needs no Φ in memory.
    intercept : bool
        Whether to add a constant to the output.
    ridge : float
        Added to Φ's diagonal.

    Returns
    -------
    Filter

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=100)
    >>> wiener(x, np.convolve(x, [1, -0.5])[:100], taps=2).taps
    array([ 1. , -0.5])
    """
    taps, ridge = check_integer(taps, "taps"), check_nonnegative(ridge, "ridge")
    check_paired(x=x, d=d)
    columns = get_column_names(x)
    x, d = as_numeric(x, "x"), as_numeric(d, "d")
    if x.ndim not in (1, 2) or not x.size or d.shape not in ((len(x),), (len(x), 1)):
        raise ValueError(
            f"x has shape {x.shape} and d has {d.shape}; give (samples,) or (samples, channels), "
            "and (samples,)"
        )
    record = Recording.from_signals(x, d, taps, method, intercept)
    searched: dict[int, float] = {}
    if not isinstance(delay, Integral):
        delay, searched = choose_delay(record, delay, ridge)
    delay = check_integer(delay, "delay", -math.inf)
    return Filter(record.solve(delay, ridge), delay, x.shape[1:], searched, columns)
