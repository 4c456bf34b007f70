"""Files whose columns have types, as tables: ``.npy`` and Parquet."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from .._data.checks import format_names
from .._data.frames import PandasIndex, list_stored_categories, restore_category
from .._data.series import is_local
from .._numerics.arrays import Array
from .._support.files import PathLike
from .._support.warnings import warn
from . import _piece
from ._columns import is_boolean, is_numeric, is_temporal, read_numbers, read_texts
from ._piece import ROW, SAMPLE, Cells, DecimalMarks, OpenTable, Piece

PARQUET = (".parquet", ".pq", ".parq")
# These systems keep old files beside the current ones, and say which is which in a log.
_VERSION_LOGS = {
    "Delta Lake": "_delta_log",
    "Hudi": ".hoodie",
    "Iceberg": "metadata/*.metadata.json",
}
# A column that has a type of numbers is judged from so many of them.
_TYPED_SAMPLE = 100


def open_npy(path: PathLike) -> OpenTable:
    """Open a plain array of rows and columns, or a structured array."""

    def map_array() -> Array:
        # It is mapped afresh for each piece, so that the pages already read leave memory.
        return np.lib.format.open_memmap(os.fspath(path), mode="r")

    array = map_array()
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"it has shape {array.shape}; save an array of rows and columns")
    names = array.dtype.names
    step = _count_piece_rows(array.nbytes // len(array))

    def read_columns(start: int) -> list[Cells]:
        block = np.array(map_array()[start : start + step], array.dtype.newbyteorder("="))
        return [block[name] for name in names] if names else list(block.reshape(len(block), -1).T)

    def read_pieces(marks: DecimalMarks, text: Collection[int]) -> Iterator[Piece]:
        for start in range(0, len(array), step):
            found = read_columns(start)
            yield _make_piece({j: found[j] for j in {*marks, *text}}, start)

    return OpenTable(
        list(names) if names else None, list(map(_sample_cells, read_columns(0))), read_pieces
    )


def list_parquet_files(folder: Path) -> list[Path]:
    """List a folder's Parquet files in the order of their numbers, without Spark's bookkeeping."""
    _refuse_versioned(folder)

    def is_hidden(path: Path) -> bool:
        return any(re.match(r"\.|_[^=]*$", part) for part in path.relative_to(folder).parts)

    def pad_numbers(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))

    paths = sorted(
        (p for p in folder.rglob("*") if p.is_file() and not is_hidden(p)), key=pad_numbers
    )
    others = [path.name for path in paths if path.suffix.lower() not in PARQUET]
    if len(others) == len(paths):
        raise ValueError("it is a folder without Parquet files; name the files to read")
    if others:
        warn(
            f"only the Parquet files of {folder} are read, not {format_names(others)}", UserWarning
        )
    return [path for path in paths if path.suffix.lower() in PARQUET]


def _refuse_versioned(folder: Path) -> None:
    """Refuse a folder that is a versioned table, holds one, or lies inside one."""
    for system, log in _VERSION_LOGS.items():
        above = (parent.glob(log) for parent in folder.resolve().parents)
        if any(chain(folder.rglob(log), *above)):
            raise ValueError(
                f"it belongs to a table of {system}, whose files still hold deleted rows; "
                f"read it with a library for {system}, and save the rows as plain Parquet"
            )


def open_parquet(paths: Sequence[Path], folder: Path) -> OpenTable:
    """Open Parquet files as one table. A subfolder named key=value gives its files a column."""
    from pyarrow import parquet

    def read_batches(path: Path, names: Sequence[str] | None) -> Iterator[dict[str, Cells]]:
        parts = (part.partition("=") for part in path.relative_to(folder).parts[:-1])
        keys = {unquote(name): unquote(value) for name, equals, value in parts if equals}
        with parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            stored = file.schema_arrow.names
            if absent := set(names or ()) - {*stored, *keys}:
                raise ValueError(f"{path.name} has no column {format_names(sorted(absent))}")
            if len(set(stored)) < len(stored):
                raise ValueError(f"{path.name} has two columns of one name; rename one")
            periods = _find_periods(file.schema_arrow)
            categories = list_stored_categories(file.schema_arrow)
            read = stored if names is None else list(filter(set(names).__contains__, stored))
            for batch in file.iter_batches(_count_piece_rows(8 * len(read) + 1), columns=read):
                constants = {
                    name: pa.repeat(value.replace("__HIVE_DEFAULT_PARTITION__", ""), len(batch))
                    for name, value in keys.items()
                    if name not in stored
                }
                columns = dict(zip(batch.schema.names, batch.columns, strict=True))
                starts = {
                    n: _convert_periods(columns[n], periods[n]) for n in periods.keys() & columns
                }
                restored = {n: restore_category(columns[n]) for n in categories if n in columns}
                yield columns | restored | starts | constants

    first = next((batch for path in paths for batch in read_batches(path, None)), None)
    if first is None:
        raise ValueError("it has no rows")
    names = list(first)

    def read_pieces(marks: DecimalMarks, text: Collection[int]) -> Iterator[Piece]:
        wanted, start = {j: names[j] for j in {*marks, *text}}, 0
        for batch in (batch for path in paths for batch in read_batches(path, [*wanted.values()])):
            piece = _make_piece({j: batch[name] for j, name in wanted.items()}, start)
            start += len(piece.places)
            yield piece

    def sample_cells(name: str) -> list[str]:
        """Sample a column of text from where it has values, which may be far down."""
        column: pa.Array = first[name]
        if is_numeric(column) or is_temporal(column) or not column.null_count:
            return _sample_cells(column)
        holders = (path for path in paths if name in parquet.read_schema(path).names)
        later = (batch[name] for path in holders for batch in read_batches(path, [name]))
        parts: Iterator[pa.Array] = chain([column], later)
        column = next((part for part in parts if part.null_count < len(part)), column)
        return _sample_cells(column[max(column.is_valid().index(True).as_py(), 0) :])

    index = (parquet.read_schema(paths[0]).pandas_metadata or {}).get("index_columns", ())
    return OpenTable(
        [name.strip() for name in names],
        list(map(sample_cells, names)),
        read_pieces,
        indexes=[name.strip() for name in index if isinstance(name, str)],
        categorical=[n.strip() for n in names if isinstance(first[n], pa.DictionaryArray)],
    )


def read_stored_indexes(paths: Sequence[PathLike]) -> Iterator[PandasIndex]:
    """Read the index that pandas stored in each Parquet file or folder among some paths."""
    from pyarrow import parquet

    for path in map(Path, paths):
        if path.is_dir() or path.suffix.lower() in PARQUET:
            table = parquet.read_table(path, columns=[], use_pandas_metadata=True)
            yield table.to_pandas().index


def _find_periods(schema: pa.Schema) -> dict[str, str]:
    """Find the dtypes of pandas' periods, which a file holds as counts of months or the like."""
    columns = (schema.pandas_metadata or {}).get("columns", ())
    dtypes = {column.get("field_name"): str(column.get("numpy_type")) for column in columns}
    return {name: dtype for name, dtype in dtypes.items() if dtype.startswith("period[")}


def _convert_periods(column: pa.Array, dtype: str) -> pa.Array:
    """Convert periods to the times at which they start."""
    import pandas as pd

    counts = getattr(column, "storage", column).fill_null(pd.NaT.value)
    return pa.array(pd.arrays.PeriodArray(np.array(counts), dtype).to_timestamp())


def _count_piece_rows(row_bytes: int) -> int:
    return _piece.choose_piece_size(row_bytes) // row_bytes + 1


def _sample_cells(column: Cells) -> list[str]:
    """Return a column's first cells as text, or one cell that stands for its type."""
    if is_temporal(column):
        zone = getattr(getattr(column, "type", None), "tz", None)
        return ["1970-01-01T01:00+01:00" if is_local(zone) else "1970-01-01"]
    if is_boolean(column):
        return ["True"]
    if not is_numeric(column):
        return read_texts(column[:SAMPLE]).tolist()
    values, missing, _ = read_numbers(column, ".", ())
    return [str(value) for value in np.nan_to_num(values[~missing][:_TYPED_SAMPLE].real).tolist()]


def _make_piece(columns: dict[int, Cells], start: int) -> Piece:
    """Make a piece of rows that follow the first ``start`` of their file."""
    count = len(next(iter(columns.values())))
    return Piece(columns, np.full(count, ROW), np.arange(start + 1, start + 1 + count))
