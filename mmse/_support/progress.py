"""A progress bar for work that may be long. It shows only on a terminal."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn, Self, TypeVar

if TYPE_CHECKING:
    from tqdm import tqdm

# Work that ends within this many seconds shows no bar.
_DELAY = 0.5

T = TypeVar("T")


class Progress:
    """A context that counts units of work, such as "rows", from any thread."""

    def __init__(self, unit: str, total: int | None = None) -> None:
        self._unit, self._total = unit, total
        self._done = 0
        self._start = time.monotonic()
        self._lock = threading.Lock()
        # tqdm has a delay of its own, but to import it and start its thread would slow a small fit.
        self._bar: tqdm[NoReturn] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, count: int = 1) -> None:
        """Count so many more units as done."""
        with self._lock:
            self._done += count
            if self._bar is not None:
                self._bar.update(count)
            elif time.monotonic() - self._start >= _DELAY and sys.stderr and sys.stderr.isatty():
                self._bar = self._open_bar()

    def track(self, work: Callable[[slice], T]) -> Callable[[slice], T]:
        """Return a function that does ``work`` on a block of rows, and counts them as done."""

        def work_and_count(rows: slice) -> T:
            result = work(rows)
            self.advance(rows.stop - rows.start)
            return result

        return work_and_count

    def _open_bar(self) -> tqdm[NoReturn]:
        from tqdm import tqdm

        return tqdm(
            total=self._total,
            initial=self._done,
            unit=f" {self._unit}",
            unit_scale=max(self._done, self._total or 0) >= 1000,  # 1.20k, but not 5.00
            leave=False,
        )
