"""Public objects list only what the manual documents, for `dir` and for tab completion."""

from __future__ import annotations

from typing import ClassVar


class _ListsPublicNames(type):
    """The same listing for the class itself, which is what `help` and the API reference read."""

    _internal: frozenset[str]

    def __dir__(cls) -> list[str]:
        return [name for name in super().__dir__() if name not in cls._internal]


class Public(metaclass=_ListsPublicNames):
    """A base for results. The parts that other layers need are named in ``_internal``."""

    _internal: ClassVar[frozenset[str]] = frozenset()

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name not in self._internal]
