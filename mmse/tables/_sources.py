"""Each kind of file as a series of pieces: small frames that know where they came from."""

from __future__ import annotations

import bz2
import csv
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from .._files import PathLike
from .._threads import allowed_threads
from ._cells import MISSING
from ._dialect import SPACES, Dialect, sniff

MAX_LINE = 1_000_000  # characters
_PIECE = 4_000_000  # characters, or bytes of numbers
# Before 3.1, pandas' default parser can be off in the last place.
_ROUNDING: dict[str, Any] = (
    {}
    if tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
    else {"float_precision": "round_trip"}
)


class Piece(NamedTuple):
    """Some rows. The frame's index counts ``unit``s from 1, and its columns go by number."""

    frame: pd.DataFrame
    names: Sequence[str] | None
    decimal: str | None = "."
    unit: str = "row"


def pieces(
    path: PathLike, wanted: Sequence[str], encoding: str, decimal: str | None
) -> Iterator[Piece]:
    """Read a file, or standard input for "-", and show progress on a terminal."""
    suffix = Path(path).suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods"):
        raise ValueError("it is a spreadsheet; export the sheet as CSV")
    with ExitStack() as stack:
        raw = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        size = os.fstat(raw.fileno()).st_size if raw.seekable() and path != "-" else None
        bar = stack.enter_context(
            tqdm(
                total=size,
                unit="B" if size else " rows",
                unit_scale=True,
                delay=0.5,
                leave=False,
                disable=None,
            )
        )
        if suffix == ".npy":
            source = _npy(path, raw)
        elif suffix in (".parquet", ".pq"):
            source = _parquet(raw)
        else:
            source = _text(raw, suffix, wanted, encoding, decimal)
        try:
            for piece in source:
                bar.update(raw.tell() - bar.n if size else len(piece.frame))
                yield piece
        except UnicodeError:
            raise ValueError(
                f"it is not {encoding} text; name its encoding, such as --encoding cp1252 or utf-16"
            ) from None
        except (
            EOFError,
            OSError,
            zlib.error,
            lzma.LZMAError,
            zipfile.BadZipFile,
            csv.Error,
        ) as error:
            raise ValueError(f"it is damaged or cut short ({error})") from None


def _npy(path: PathLike, raw: IO[bytes]) -> Iterator[Piece]:
    def mapped() -> Any:  # afresh for each piece, so that pages already read leave memory
        return np.lib.format.open_memmap(os.fspath(path), mode="r")

    array = mapped()
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"it has shape {array.shape}; save an array of rows and columns")
    step = 4 * _PIECE * len(array) // array.nbytes + 1
    for start in range(0, len(array), step):
        block = mapped()[start : start + step].astype(array.dtype.newbyteorder("="))
        raw.seek(array.nbytes * start // len(array))  # for the progress bar
        yield _numbered(pd.DataFrame(block, copy=False), array.dtype.names, start)


def _parquet(raw: IO[bytes]) -> Iterator[Piece]:
    try:
        from pyarrow import parquet
    except ImportError:
        raise ValueError("reading Parquet needs pyarrow; pip install pyarrow") from None
    file, start = parquet.ParquetFile(raw, buffer_size=2**20, pre_buffer=False), 0
    for batch in file.iter_batches(_PIECE // (2 * len(file.schema)) + 1):
        frame = batch.to_pandas()
        yield _numbered(frame, [str(name).strip() for name in frame.columns], start)
        start += len(frame)


def _numbered(frame: pd.DataFrame, names: Sequence[str] | None, start: int) -> Piece:
    frame.index, frame.columns = (
        pd.RangeIndex(start + 1, start + 1 + len(frame)),
        range(frame.shape[1]),
    )
    return Piece(frame, names)


def _only_member(raw: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(raw)
    members = [
        name
        for name in archive.namelist()
        if not (name.endswith("/") or name.startswith("__MACOSX/"))
    ]
    if len(members) != 1:
        raise ValueError(f"it holds {len(members)} files; unpack it, and name those to read")
    return archive.open(members[0])


_UNPACK: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def _text(
    raw: IO[bytes], suffix: str, wanted: Sequence[str], encoding: str, decimal: str | None
) -> Iterator[Piece]:
    """Pieces of whole lines, parsed by pandas on a few threads and yielded in order."""
    stream = io.TextIOWrapper(_UNPACK[suffix](raw) if suffix in _UNPACK else raw, encoding)
    text = _whole_lines(stream, 1).removeprefix("\ufeff")
    dialect = sniff(text.split("\n", 2000)[:2000], wanted, decimal)
    text, line = "".join(text.split("\n", dialect.skip)[dialect.skip :]), dialect.skip + 1
    threads = min(allowed_threads(), 4)
    pending: deque[Future[Piece]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        while text or pending:
            if text:
                data = text.encode()
                pending.append(pool.submit(_parsed, data, line, dialect))
                line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
                text = _whole_lines(stream, line)
            if len(pending) > threads or not text:
                yield pending.popleft().result()


def _whole_lines(stream: IO[str], line: int) -> str:
    """About a piece of text, ending at the end of a line that is not inside quotes."""
    text = stream.read(_PIECE) + stream.readline(MAX_LINE + 1)
    more, inside, length = [], '"' in text and text.count('"') % 2, 0
    while inside and length < MAX_LINE and (extra := stream.readline(MAX_LINE + 1)):
        more.append(extra)
        inside, length = inside ^ extra.count('"') % 2, length + len(extra)
    text += "".join(more)
    if "\0" in text:
        raise UnicodeError
    start = 0
    while len(text) - start > MAX_LINE:
        if (end := text.rfind("\n", start, start + MAX_LINE + 1)) < 0:
            line += text.count("\n", 0, start)
            raise ValueError(f"line {line:,} is longer than the limit of {MAX_LINE:,} characters")
        start = end + 1
    return text


def _parsed(data: bytes, line: int, dialect: Dialect) -> Piece:
    if b"#" in data:
        data = re.sub(
            rb"(?m)^[ \t]*#.*", lambda m: b"" if dialect.is_comment(m[0].decode()) else m[0], data
        )
    # A first row of zeros fixes the number of fields, so that pandas refuses any longer row.
    ruler = dialect.separator.join("0" * (dialect.fields + 1)).encode() + b"\n"
    separator = r"\s+" if dialect.separator == SPACES else dialect.separator
    read = partial(
        pd.read_csv,
        sep=separator,
        decimal=dialect.decimal or ".",
        header=None,
        skipinitialspace=True,
        skip_blank_lines=False,
        keep_default_na=False,
        na_values=MISSING,
        low_memory=False,
        **_ROUNDING,
    )
    try:
        # Where 1.234 might be a thousand, every cell is read as text and judged alone.
        frame = read(
            io.BytesIO(ruler + data), dtype=object if not dialect.decimal and b"." in data else None
        ).iloc[1:]
    except pd.errors.ParserError as error:
        found = re.search(r"(line|row) (\d+)", str(error))
        if found and found[1] == "line":
            raise _ragged(line + int(found[2]) - 2, "more", dialect) from None
        raise ValueError(
            f"a quote on line {line + int(found[2]) - 1 if found else line:,} or later is never closed"
        ) from None

    offsets = np.arange(len(frame))
    if b'"' in data and data.count(b"\n") + (not data.endswith(b"\n")) > len(
        frame
    ):  # cells of several lines
        breaks = (
            frame.select_dtypes(exclude="number")
            .map(lambda cell: str(cell).count("\n"))
            .sum(axis=1)
            .to_numpy(int)
        )
        offsets += breaks.cumsum() - breaks
    frame.index = line + offsets
    if (extra := frame.iloc[:, dialect.width :].notna().to_numpy().any(axis=1)).any():
        raise _ragged(frame.index[extra.argmax()], "more", dialect)
    frame = frame.iloc[:, : dialect.width]
    if (gaps := frame[dialect.width - 1].isna().to_numpy()).any():
        lines, blank = data.split(b"\n"), np.zeros(len(frame), bool)
        for row in gaps.nonzero()[0]:
            content = lines[offsets[row]]
            blank[row] = not content.strip(b' \t"' + dialect.separator.encode())
            # Between spaces a gap cannot be seen, and the later cells would slide left.
            if dialect.separator == SPACES and 0 < len(content.split()) < dialect.width:
                raise _ragged(frame.index[row], "fewer", dialect)
        frame = frame[~blank]
    return Piece(frame, dialect.names, dialect.decimal, "line")


def _ragged(line: int, comparison: str, dialect: Dialect) -> ValueError:
    return ValueError(
        f"line {line:,} has {comparison} fields than the table's {dialect.width} columns; mend or delete it"
    )
