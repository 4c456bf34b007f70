"""Files whose columns have types, as tables: ``.npy`` and Parquet."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from .._data.checks import format_names
from .._data.frames import list_stored_categories, restore_category
from .._support.files import PathLike
from .._support.warnings import warn
from . import _piece
from ._columns import is_numeric, is_temporal, numbers, texts
from ._piece import ROW, SAMPLE, Column, Marks, Piece, Table

PARQUET = (".parquet", ".pq", ".parq")


def npy_table(path: PathLike) -> Table:
    """A plain array of rows and columns, or a structured one."""

    def mapped() -> Any:  # afresh for each piece, so that pages already read leave memory
        return np.lib.format.open_memmap(os.fspath(path), mode="r")

    array = mapped()
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"it has shape {array.shape}; save an array of rows and columns")
    names = array.dtype.names
    step = _rows_in_piece(array.nbytes // len(array))

    def columns(start: int) -> list[Column]:
        block = np.array(mapped()[start : start + step], array.dtype.newbyteorder("="))
        return [block[name] for name in names] if names else list(block.reshape(len(block), -1).T)

    def pieces(marks: Marks, text: Collection[int]) -> Iterator[Piece]:
        for start in range(0, len(array), step):
            found = columns(start)
            yield _numbered({j: found[j] for j in {*marks, *text}}, start)

    return Table(names and list(names), list(map(_sample, columns(0))), pieces)


def parquet_files(folder: Path) -> list[Path]:
    """A folder's Parquet files in the order of their numbers, without Spark's bookkeeping."""

    def is_hidden(path: Path) -> bool:
        return any(re.match(r"\.|_[^=]*$", part) for part in path.relative_to(folder).parts)

    def order(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))

    paths = sorted((p for p in folder.rglob("*") if p.is_file() and not is_hidden(p)), key=order)
    others = [path.name for path in paths if path.suffix.lower() not in PARQUET]
    if len(others) == len(paths):
        raise ValueError("it is a folder without Parquet files; name the files to read")
    if others:
        warn(
            f"only the Parquet files of {folder} are read, not {format_names(others)}", UserWarning
        )
    return [path for path in paths if path.suffix.lower() in PARQUET]


def parquet_table(paths: Sequence[Path], folder: Path) -> Table:
    """Parquet files as one table. A subfolder named key=value gives its files a column."""
    from pyarrow import parquet

    def batches(path: Path, names: Sequence[str] | None) -> Iterator[dict[str, Column]]:
        parts = (part.partition("=") for part in path.relative_to(folder).parts[:-1])
        keys = {unquote(name): unquote(value) for name, equals, value in parts if equals}
        with parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            stored = file.schema_arrow.names
            if absent := set(names or ()) - {*stored, *keys}:
                raise ValueError(f"{path.name} has no column {format_names(sorted(absent))}")
            if len(set(stored)) < len(stored):
                raise ValueError(f"{path.name} has two columns of one name; rename one")
            periods = _periods(file.schema_arrow)
            categories = list_stored_categories(file.schema_arrow)
            read = stored if names is None else list(filter(set(names).__contains__, stored))
            for batch in file.iter_batches(_rows_in_piece(8 * len(read) + 1), columns=read):
                constants = {
                    name: pa.repeat(value.replace("__HIVE_DEFAULT_PARTITION__", ""), len(batch))
                    for name, value in keys.items()
                    if name not in stored
                }
                columns = dict(zip(batch.schema.names, batch.columns, strict=True))
                starts = {n: _starts(columns[n], periods[n]) for n in periods.keys() & columns}
                restored = {n: restore_category(columns[n]) for n in categories if n in columns}
                yield columns | restored | starts | constants

    first = next((batch for path in paths for batch in batches(path, None)), None)
    if first is None:
        raise ValueError("it has no rows")
    names = list(first)

    def pieces(marks: Marks, text: Collection[int]) -> Iterator[Piece]:
        wanted, start = {j: names[j] for j in {*marks, *text}}, 0
        for batch in (batch for path in paths for batch in batches(path, [*wanted.values()])):
            piece = _numbered({j: batch[name] for j, name in wanted.items()}, start)
            start += len(piece.places)
            yield piece

    index = (parquet.read_schema(paths[0]).pandas_metadata or {}).get("index_columns", ())
    return Table(
        [name.strip() for name in names],
        list(map(_sample, first.values())),
        pieces,
        indexes=[name.strip() for name in index if isinstance(name, str)],
        categorical=[n.strip() for n in names if isinstance(first[n], pa.DictionaryArray)],
    )


def _periods(schema: pa.Schema) -> dict[str, str]:
    """The dtypes of pandas' periods, which a file holds as mere counts of months or the like."""
    columns = (schema.pandas_metadata or {}).get("columns", ())
    dtypes = {column.get("field_name"): str(column.get("numpy_type")) for column in columns}
    return {name: dtype for name, dtype in dtypes.items() if dtype.startswith("period[")}


def _starts(column: pa.Array, dtype: str) -> pa.Array:
    """The times at which some periods start."""
    import pandas as pd

    counts = getattr(column, "storage", column).fill_null(pd.NaT.value)
    return pa.array(pd.arrays.PeriodArray(np.array(counts), dtype).to_timestamp())


def _rows_in_piece(row_bytes: int) -> int:
    return _piece.size_for(row_bytes) // row_bytes + 1


def _sample(column: Column) -> list[str]:
    """A column's first cells. Few are needed if its type is one of numbers or times."""
    if is_temporal(column):
        return ["1970-01-01"]
    if not is_numeric(column):
        return texts(column[:SAMPLE]).tolist()
    values, missing, _ = numbers(column, ".", ())
    return [str(value) for value in np.nan_to_num(values[~missing][:100].real).tolist()]


def _numbered(columns: dict[int, Column], start: int) -> Piece:
    count = len(next(iter(columns.values())))
    return Piece(columns, np.full(count, ROW), np.arange(start + 1, start + 1 + count))
