"""The commands' files: how to read them, and where output may go."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from .._support.files import check_writable, write_atomically

if TYPE_CHECKING:  # only `fit` and `predict` wait for the readers to load
    from ..tables._options import ReadingKeywords

# Suffixes that programs take for a promise of what a file holds.
_FORMATS = {
    *(".csv", ".tsv", ".json", ".xlsx", ".xlsm", ".xls", ".ods", ".html", ".npy", ".npz", ".mat"),
    *(".parquet", ".pq", ".parq", ".feather", ".arrow", ".h5", ".gz", ".bz2", ".xz", ".zip"),
}


def get_reading_keywords(args: Namespace) -> ReadingKeywords:
    """Pick out the options that say how to read a table."""
    return {
        "encoding": args.encoding,
        "decimal": args.decimal,
        "drop_missing": args.drop_missing,
        "missing": args.missing,
        "not_missing": args.not_missing,
        "sheet": args.sheet,
        "date_format": args.date_format,
    }


def check_format(path: str | None, written: str, own_suffix: str) -> None:
    """Refuse a name that promises another format than the one that will be written."""
    suffix = Path(path or "").suffix.lower()
    if suffix in _FORMATS and suffix != own_suffix:
        raise ValueError(f"{path} would hold {written}, not {suffix}; end its name in {own_suffix}")


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Before any work, refuse an output that cannot be written or would replace an input."""
    read = [os.stat(0) if path == "-" else os.stat(path) for path in inputs if path]
    paths = [path for path in outputs if path]
    for path in paths:
        check_writable(path)
        if os.path.isfile(path) and any(os.path.samestat(os.stat(path), other) for other in read):
            raise ValueError(f"{path} is an input, and would be overwritten; choose another name")
    if len({Path(path).resolve() for path in paths}) < len(paths):
        raise ValueError(f"{paths[0]} is named for two outputs; choose another name for one")


@contextmanager
def open_output(path: str | None) -> Iterator[IO[str]]:
    """Open a file or standard output for UTF-8 text, which it gets whole or not at all."""
    if path:
        with write_atomically(path) as scratch, scratch.open("w", encoding="utf-8") as out:
            yield out
        return
    with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
        yield spool
        spool.seek(0)
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(encoding="utf-8")
        shutil.copyfileobj(spool, sys.stdout)
