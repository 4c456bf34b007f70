"""Each kind of file, opened as a table."""

from __future__ import annotations

import bz2
import codecs
import gzip
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from .._support.errors import mention
from .._support.files import PathLike
from ._binary import PARQUET, list_parquet_files, open_npy, open_parquet
from ._options import ReadingOptions
from ._piece import OpenTable
from ._text import open_text
from ._workbook import open_workbook

_WORKBOOKS = (".xlsx", ".xlsm")
_UNREAD = (".xls", ".ods", ".npz", ".mat", ".dta", ".sav", ".h5", ".feather")


def as_paths(files: PathLike | Sequence[PathLike], sheet: object) -> list[PathLike]:
    """Return one path or several as a list, and refuse a sheet that would be ignored."""
    paths = [files] if isinstance(files, (str, os.PathLike)) else list(files)
    if not paths:
        raise ValueError("files is empty; give at least one")
    if sheet is not None and not any(Path(path).suffix.lower() in _WORKBOOKS for path in paths):
        raise ValueError(mention("sheet") + " is for .xlsx files, and none is given")
    return paths


@contextmanager
def open_table(
    path: PathLike, wanted: Sequence[str], options: ReadingOptions
) -> Iterator[OpenTable]:
    """Open a file, a folder of Parquet files, or standard input for "-".

    The names of the ``wanted`` columns help to find the header, and the sheet of a workbook.
    """
    encoding = options.encoding
    suffix = Path(path).suffix.lower()
    if suffix in _UNREAD:
        raise ValueError(f"{suffix} files are not read; export the table as CSV, .xlsx or Parquet")
    with ExitStack() as stack:
        if os.path.isdir(path):
            stack.enter_context(_explain_errors(encoding))
            yield open_parquet(list_parquet_files(Path(path)), Path(path))
            return
        raw = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        stack.enter_context(_explain_errors(encoding))
        if suffix == ".npy":
            yield open_npy(path)
        elif suffix in PARQUET:
            yield open_parquet([Path(path)], Path(path).parent)
        elif suffix in _WORKBOOKS:
            yield stack.enter_context(open_workbook(raw, wanted, options.decimal, options.sheet))
        else:
            stream = _UNPACK[suffix](raw) if suffix in _UNPACK else raw
            if codecs.lookup(encoding).name != "utf-8":
                stream = codecs.EncodedFile(stream, "utf-8", encoding)
            yield open_text(stream, wanted)


@contextmanager
def _explain_errors(encoding: str) -> Iterator[None]:
    """Reword the errors of decoders and decompressors, so that they say what to do."""
    try:
        yield
    except UnicodeError:
        problem = f"it is not {encoding} text; name its encoding, such as "
        examples = mention("encoding", "cp1252") + " or " + mention("encoding", "utf-16")
        raise ValueError(problem + examples) from None
    except (
        EOFError,
        OSError,
        SyntaxError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
    ) as error:
        raise ValueError(f"it is damaged or cut short ({error})") from None


def _open_only_member(raw: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(raw)
    members = [
        name
        for name in archive.namelist()
        if not (name.endswith("/") or name.startswith("__MACOSX/"))
    ]
    if len(members) != 1:
        raise ValueError(f"it holds {len(members)} files; unpack it, and name those to read")
    try:
        return archive.open(members[0])
    except RuntimeError:
        raise ValueError("it has a password or an unusual compression; unpack it first") from None


# The libraries' streams have no type in common.
_UNPACK: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_only_member,
}
