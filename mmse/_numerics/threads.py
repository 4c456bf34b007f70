"""Work shared among threads, within the limits that the user has set for BLAS."""

from __future__ import annotations

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial, reduce
from itertools import islice
from operator import add
from typing import Any, Protocol, Self, TypeAlias, TypeVar

import numpy as np
from threadpoolctl import LibController, ThreadpoolController

T = TypeVar("T")
Item = TypeVar("Item")
_Limits = dict[LibController, int]
# A block of this many values stays in cache, and is work enough for one NumPy call.
CACHED = 2**18
# On fewer rows than this, a matrix product runs far below BLAS's speed.
FOR_BLAS = 256
# Each thread has buffers of a few MB, and needs the interpreter between its NumPy calls.
_MAX_THREADS = 8
# Past this many columns BLAS's own threads do as well as ours, and need no Φ of their own.
WIDE = 1500
# Up to this size BLAS factors a matrix on one thread of its own accord.
_NARROW = 48
# More parsers than this outrun the one thread that takes their results.
_MAX_READERS = 3
# Items that the helpers get at the start, when their caller has yet to import what it needs.
_HEAD_START = 10


class _Addable(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


# The result of a pass over some rows, which can be added to that of the next.
Sum = TypeVar("Sum", bound=_Addable)
# A function that sums some of the rows.
Kernel: TypeAlias = Callable[[slice], Sum]


class cached_property(functools.cached_property[T]):
    """A cached property without Python 3.11's lock, which queues threads and can hang a fork."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        return vars(instance).setdefault(self.attrname, self.func(instance))


@cache
def _find_blas() -> ThreadpoolController:
    """Find the BLAS libraries of NumPy and of SciPy."""
    import scipy.linalg  # noqa: F401  # SciPy's own BLAS is found only once it is loaded

    return ThreadpoolController().select(user_api="blas")


@cache
def _find_loaded_blas() -> ThreadpoolController:
    """Find the BLAS libraries that are loaded already, without importing SciPy."""
    return ThreadpoolController().select(user_api="blas")


@cache
def has_small_kernels() -> bool:
    """Tell whether BLAS is an OpenBLAS that multiplies small matrices without packing them."""
    kinds = {getattr(library, "architecture", "") for library in _find_blas().lib_controllers}
    return bool(kinds & {"SkylakeX", "Cooperlake", "SapphireRapids"})


def _get_limits(blas: Callable[[], ThreadpoolController] = _find_blas) -> _Limits:
    """Return each BLAS's limit as this thread sees it. Apple's Accelerate has none."""
    return {library: library.get_num_threads() or 1 for library in blas().lib_controllers}


def _count_allowed(limits: _Limits) -> int:
    """Return the number of threads that these limits allow."""
    return min(limits.values()) if limits else os.cpu_count() or 1


def count_threads() -> int:
    """Count the threads among which `sum_blocks` would share its blocks."""
    return min(_share.get() or _count_allowed(_get_limits()), _MAX_THREADS)


def _lower(library: LibController) -> bool:
    """Set a limit of 1, and tell whether it took. It does not while another thread owns it."""
    library.set_num_threads(1)
    return library.get_num_threads() == 1


def _restore(limits: _Limits) -> None:
    """Put back the limits that `_lower` has set to 1."""
    for library, limit in limits.items():
        if library.get_num_threads() == 1:  # a limit that was set meanwhile stays
            library.set_num_threads(limit)


@cache
def _claim_limit() -> AbstractContextManager[object]:
    """Return a context that limits nothing, but ends this thread's claim to the limit.

    threadpoolctl 3.8 heeds only the first thread to set OpenBLAS's limit, until that thread leaves
    its outermost ``with``. A real ``limit(1)`` would do too, but adds a tenth to a small fit.
    """
    return _find_blas().select(user_api=[]).limit()


# For each caller inside `serial_blas`, the limits that it has lowered.
_holds: dict[object, _Limits] = {}
_lock = threading.Lock()
# The threads that a caller inside `serial_blas` may still start, and None outside it.
_share: ContextVar[int | None] = ContextVar("share", default=None)


@contextmanager
def _set_share(threads: int) -> Iterator[int]:
    """Set the number of threads that this caller may start, within the context."""
    token = _share.set(threads)
    try:
        yield threads
    finally:
        _share.reset(token)


def serial_blas() -> AbstractContextManager[int]:
    """Hold BLAS to one thread, and give this caller's share of the threads that it had."""
    return _hold_blas() if (share := _share.get()) is None else nullcontext(share)


@contextmanager
def _hold_blas() -> Iterator[int]:
    """Do the work of a thread's outermost `serial_blas`.

    The limit belongs to the process under OpenBLAS's own threads, and to each thread under MKL and
    OpenMP. One rule suits both: whoever lowers the limit restores it, and nobody else does.
    """
    caller = object()
    with _claim_limit():
        try:
            with _lock:
                limits = _get_limits()
                threaded = {library: n for library, n in limits.items() if n > 1}
                _holds[caller] = {library: n for library, n in threaded.items() if _lower(library)}
                # Where BLAS has kept its threads, we add none.
                share = _count_allowed(limits) // len(_holds) if _holds[caller] == threaded else 1
            with _set_share(max(share, 1)) as threads:
                yield threads
        finally:
            with _lock:
                _restore(_holds.pop(caller, {}))


def _release_in_child() -> None:
    """Restore BLAS's limit in a forked child, where the threads that held it are gone."""
    for lowered in _holds.values():
        with _claim_limit():
            _restore(lowered)
    _holds.clear()
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_release_in_child
    )


def limit_threads_for_factoring(size: int) -> AbstractContextManager[object]:
    """Return the context in which to factor a matrix of this size.

    NumPy and SciPy each bring a pool of BLAS threads that spin after use. On a matrix of middling
    size they take more from each other, and from the next pass, than they give.
    """
    return serial_blas() if _NARROW < size < WIDE else nullcontext()


def choose_block_length(width: int, least: int = FOR_BLAS) -> int:
    """Choose how many rows of this width stay in cache, but no fewer than ``least``."""
    return max(CACHED // width, least)


def sum_blocks(
    rows: int, block: int, new_kernel: Callable[[], Kernel[Sum]], threaded: bool = True
) -> Sum:
    """Sum a kernel's results over ``rows`` rows, at most ``block`` at a time.

    Each thread calls ``new_kernel`` once, so a kernel may own buffers. Sums are pairwise, so
    rounding errors do not grow with the number of blocks. Overflow and NaN raise no warning:
    callers find them in the result.
    """

    def pairwise(kernel: Kernel[Sum], start: int, stop: int) -> Sum:
        if stop - start <= block:
            return kernel(slice(start, stop))
        middle = start + block * max((stop - start) // block // 2, 1)
        return pairwise(kernel, start, middle) + pairwise(kernel, middle, stop)

    with np.errstate(all="ignore"):
        if rows <= block or not threaded:
            return pairwise(new_kernel(), 0, rows)

        @np.errstate(all="ignore")
        def share(index: int) -> Sum:
            return pairwise(new_kernel(), rows * index // threads, rows * (index + 1) // threads)

        def helper_share(index: int) -> Sum:
            # Where the limit is per thread, a new thread has none.
            with _hold_blas(), _set_share(1):
                return share(index)

        with serial_blas() as allowed, _set_share(1), ThreadPoolExecutor(allowed) as pool:
            threads = min(allowed, _MAX_THREADS, -(-rows // block))
            others = pool.map(helper_share, range(1, threads))
            return reduce(add, others, share(0))


def run_blocks(
    rows: int, block: int, work: Callable[[slice], object], threaded: bool = True
) -> None:
    """Call ``work`` on each block of rows, on several threads, for what it writes elsewhere."""

    def count_block(span: slice) -> int:
        work(span)
        return 1

    sum_blocks(rows, block, lambda: count_block, threaded)


def read_ahead(
    work: Callable[[Item], T], items: Iterator[Item]
) -> Iterator[tuple[Item, Callable[[], T]]]:
    """Yield each item in order with a call that gives its result, working a few items ahead.

    The caller's thread takes a share of the work. Were it to wait instead, the helpers would have
    to fill every core, and each time that it woke it would displace one of them. ``work`` should
    not call BLAS, whose limit the helpers leave alone.
    """
    helpers = min(_count_allowed(_get_limits(_find_loaded_blas)) - 1, _MAX_READERS)
    if not helpers:
        yield from ((item, partial(work, item)) for item in items)
        return
    backlog = 2 * helpers  # an item in hand for each helper, and one waiting
    most_pending = backlog + 3  # bounds the memory, with room for the caller's own results
    with ThreadPoolExecutor(helpers) as pool:
        pending = deque((item, pool.submit(work, item)) for item in islice(items, _HEAD_START))
        if pending:
            item, future = pending.popleft()
            yield item, future.result
        for item in items:
            unfinished = sum(not future.done() for _, future in pending)
            future = pool.submit(work, item) if unfinished < backlog else _work_here(work, item)
            pending.append((item, future))
            while pending and (pending[0][1].done() or len(pending) > most_pending):
                item, future = pending.popleft()
                yield item, future.result
        yield from ((item, future.result) for item, future in pending)


def _work_here(work: Callable[[Item], T], item: Item) -> Future[T]:
    """Work on this thread, keeping any error until the item's turn comes."""
    future: Future[T] = Future()
    try:
        future.set_result(work(item))
    except Exception as error:
        future.set_exception(error)
    return future
