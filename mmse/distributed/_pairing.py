"""Which rows of several Dask collections, and of data in memory, belong together."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby, pairwise
from typing import Any

import dask
import numpy as np

from .._data.frames import is_dask, is_instance
from .._data.pairing import get_row_labels

# The steps after which the order of a partition's rows may change from one run to the next.
_SHUFFLE = re.compile(r"(disk|p2p|task|simple)shuffle|hashjoinp2p|broadcastjoin")
_UNSTABLE = (
    "{} went through different runs of a Dask shuffle (merge, set_index, sort_values), which "
    "keeps no order of rows, so they cannot be paired; take them as columns of one Dask frame, "
    "without .values"
)


class Misaligned(ValueError):
    """Blocks that were paired on trust differ in length."""


class Pairing:
    """Arguments cut into chunks of the same rows. Text, None and those ``shared`` go uncut."""

    def __init__(self, given: dict[str, Any], shared: list[str]) -> None:
        self._given = given
        self._data = {
            name: _make_sliceable(data, name)
            for name, data in given.items()
            if data is not None and not isinstance(data, str) and name not in shared
        }
        shuffles = {frozenset(_find_shuffles(data)) for data in self._data.values()}
        # A sorted index with no label twice settles the order, whatever shuffle came before.
        self._needs_unique = len(shuffles) > 1
        if self._needs_unique and not all(map(_has_sorted_index, self._data.values())):
            raise ValueError(_UNSTABLE.format(" and ".join(self._data)))
        # Dask's optimiser may run a shuffle once for each argument, which would part their rows.
        self._blocks = _split_into_blocks(
            self._data, optimize=len(self._data) == 1 or not any(shuffles)
        )
        # A series computed from a Dask frame repeats its partitions' row numbers, and so agrees.
        indexes = (get_row_labels(data) for data in self._data.values())
        self._renumbers = all(index is None or index.is_unique for index in indexes)
        self._lengths: Any = None
        is_known = all(map(_get_known_lengths, self._data.values()))
        # Columns of one frame are partitioned alike, and counting their rows would cost a pass.
        if is_known or len(set(map(len, self._blocks.values()))) > 1:
            self.count_rows()

    def count_rows(self) -> None:
        """Find each block's length, so that blocks may be cut where any of them ends."""
        lengths = {
            name: _get_known_lengths(data)
            or [dask.delayed(_count_block_rows)(b) for b in self._blocks[name]]
            for name, data in self._data.items()
        }
        (self._lengths,) = dask.compute(lengths)
        (first, rows), *others = ((name, sum(sizes)) for name, sizes in self._lengths.items())
        for name, count in others:
            if count != rows:
                raise ValueError(
                    f"{first} has {rows:,} rows but {name} has {count:,}; "
                    "give one row for each sample"
                )

    def make_tasks(self, function: Callable[..., Any]) -> list[Any]:
        """Make a task for each chunk, in order, that calls ``function`` with its arguments."""
        call = dask.delayed(partial(_call_on_chunk, function, self._needs_unique))
        return [call(place, self._given | pieces) for place, pieces in self._cut_chunks()]

    def _cut_chunks(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each chunk's place, as a message names it, and its piece of each argument."""
        if self._lengths is None:
            for i, blocks in enumerate(zip(*self._blocks.values(), strict=True)):
                yield f"partition {i}", dict(zip(self._blocks, blocks, strict=True))
            return
        starts = {name: np.cumsum([0, *sizes]) for name, sizes in self._lengths.items()}
        for start, stop in pairwise(np.unique(np.concatenate(list(starts.values()))).tolist()):
            pieces = {name: self._take_piece(name, starts[name], start, stop) for name in starts}
            yield f"the chunk that starts at row {start:,}", pieces

    def _take_piece(self, name: str, starts: Any, start: int, stop: int) -> Any:
        """Return the rows of one argument from ``start`` to ``stop``, which lie in one block."""
        index = np.searchsorted(starts, start, side="right") - 1
        block, first = self._blocks[name][index], int(starts[index])
        if not is_dask(block):
            return _cut(block, start, stop)
        if self._renumbers and hasattr(self._data[name], "divisions"):
            block = dask.delayed(_renumber)(block, first)
        elif (start, stop) == (first, starts[index + 1]):
            return block
        return dask.delayed(_cut)(block, start - first, stop - first)


def _call_on_chunk(function: Callable[..., Any], needs_unique: bool, place: str, chunk: Any) -> Any:
    """Check that the pieces of a chunk belong together, and call the function on them."""
    data = {name: part for name, part in chunk.items() if hasattr(part, "shape")}
    if len(set(map(_count_block_rows, data.values()))) > 1:
        raise Misaligned
    indexes = map(get_row_labels, data.values())
    if needs_unique and not all(index is not None and index.is_unique for index in indexes):
        raise ValueError(_UNSTABLE.format(" and ".join(data)))
    try:
        return function(*chunk.values())
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"in {place}: {error}") from None


def _make_sliceable(data: Any, name: str) -> Any:
    """Return data whose rows can be sliced, and whose blocks hold whole rows."""
    if is_dask(data):
        if not hasattr(data, "to_delayed"):
            raise TypeError(f"{name} wraps a Dask array; give that array, such as {name}.data")
        return data.rechunk({1: -1}) if hasattr(data, "chunks") and data.ndim > 1 else data
    if hasattr(data, "tocsr"):
        return data.tocsr()
    if not np.shape(data):
        kind = type(data).__name__
        raise TypeError(f"beside a Dask collection, give {name} as an array or a frame, not {kind}")
    if hasattr(data, "shape"):
        return data
    values = np.asarray(data)
    return np.array(data, object) if values.dtype.kind == "U" else values  # so NaN is no text


def _find_shuffles(data: Any) -> set[str]:
    """Return the names of the shuffles that a collection has been through."""
    keys = data.__dask_graph__() if is_dask(data) else ()
    names = {str(key[0]) for key in keys if isinstance(key, tuple)}
    return set(filter(_SHUFFLE.search, names))


def _has_sorted_index(data: Any) -> bool:
    return data.known_divisions if hasattr(data, "divisions") else get_row_labels(data) is not None


def _split_into_blocks(given: dict[str, Any], optimize: bool) -> dict[str, list[Any]]:
    """Return each argument's blocks. Tasks that they share run once, so a file is read once."""
    found: dict[str, list[Any]] = {}
    frames = [name for name, data in given.items() if optimize and hasattr(data, "divisions")]
    for _, group in groupby(frames, lambda name: given[name].npartitions):
        names = list(group)
        zipped = _zip_partitions([given[name] for name in names])
        found |= {name: [parts[i] for parts in zipped] for i, name in enumerate(names)}
    for name, data in given.items():
        if name not in found:
            blocks = data.to_delayed(optimize_graph=False) if is_dask(data) else [data]
            found[name] = blocks if isinstance(blocks, list) else list(blocks.flat)
    return {name: found[name] for name in given}


def _zip_partitions(frames: list[Any]) -> list[Any]:
    """Return tuples of the frames' partitions. As one graph, they read only the columns in use."""
    first, *others = frames
    zipped = first.map_partitions(
        _as_tuple, *others, meta=(None, object), enforce_metadata=False, align_dataframes=False
    )
    # Tuning would join small partitions, and perhaps not the same ones in each frame.
    with dask.config.set({"optimization.tune.active": False}):
        return zipped.to_delayed()


def _as_tuple(*parts: Any) -> tuple[Any, ...]:
    return parts


def _get_known_lengths(data: Any) -> tuple[int, ...] | None:
    """Return the length of each block, or None if only computing would tell."""
    if not is_dask(data):
        return (_count_block_rows(data),)
    return data.chunks[0] if hasattr(data, "chunks") and not np.isnan(data.shape[0]) else None


def _count_block_rows(block: Any) -> int:
    return block.shape[0]


def _renumber(block: Any, first: int) -> Any:
    """Number a partition's rows as in the whole frame. Dask's readers number each from 0."""
    index = block.index
    is_default = is_instance(index, "pandas", "RangeIndex") and (index.start, index.step) == (0, 1)
    return block.set_axis(index + first) if is_default else block


def _cut(block: Any, start: int, stop: int) -> Any:
    return getattr(block, "iloc", block)[start:stop]
