"""Whatever holds moments: `Moments` themselves, a `Solution`, or a filter."""

from __future__ import annotations

from typing import Protocol, TypeAlias

from .._data.checks import format_names
from .._moments.moments import Moments, check_single
from .solution import Solution


class Design(Protocol):
    """A filter, which holds the solution that it came from."""

    @property
    def solution(self) -> Solution:
        """The solved normal equations."""


Source: TypeAlias = Moments | Solution | Design


def select_target(source: object, target: str | int | None = None) -> Moments:
    """Return the moments for one target of a `Moments`, a `Solution` or a filter."""
    source = getattr(source, "solution", source)
    m = getattr(source, "moments", source)
    if not isinstance(m, Moments):
        raise TypeError(f"expected Moments, a Solution or a Filter, not {type(source).__name__}")
    check_single(m)
    if target is None and len(m.targets) > 1:
        raise ValueError(
            f"there are several targets, {format_names(m.targets)}; "
            "fit one, or choose it with target="
        )
    return m.target(0 if target is None else target)
