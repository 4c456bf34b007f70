"""The library's warnings, attributed to the caller's own line."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_held: ContextVar[dict[type[Warning], str] | None] = ContextVar("held", default=None)


class RankWarning(UserWarning):
    """Φ is singular, so θ* is the minimum-norm one of many equally good solutions.

    Examples
    --------
    >>> import warnings, mmse
    >>> with warnings.catch_warnings(action="ignore", category=mmse.RankWarning):
    ...     mmse.solve(mmse.Moments([[1, 2], [2, 4]], [1, 2], 1)).theta
    array([0.2, 0.4])
    """


class UndefinedWarning(RuntimeWarning):
    """A figure has no meaning here, and is NaN. The message says why.

    Examples
    --------
    >>> import warnings, mmse
    >>> with warnings.catch_warnings(action="ignore", category=mmse.UndefinedWarning):
    ...     mmse.metrics.mape([0, 1], [1, 1])
    nan
    """


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the first frame outside this package."""
    if (held := _held.get()) is not None:
        held.setdefault(category, message)
        return
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_back and frame.f_globals.get("__name__", "").startswith("mmse."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def hold_warnings() -> Iterator[dict[type[Warning], str]]:
    """Keep back this thread's calls of `warn`, and give the first message of each category."""
    held: dict[type[Warning], str] = {}
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)
