"""Writing a file so that it is whole or absent."""

from __future__ import annotations

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Refuse a path that cannot be a file."""
    if Path(path).is_dir():
        raise IsADirectoryError(f"cannot write {os.fspath(path)}: it is a folder; give a file name")
    if not Path(path).parent.is_dir():
        raise FileNotFoundError(f"cannot write {os.fspath(path)}: its folder does not exist")


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which takes the place of ``path`` on success."""
    check_writable(path)
    if (descriptor := _find_descriptor(path)) is not None:
        # Opened anew, the file behind `>> log` would be emptied.
        with tempfile.TemporaryDirectory() as folder:
            yield (scratch := Path(folder, Path(path).name))
            with scratch.open("rb") as written, open(descriptor, "wb", closefd=False) as stream:
                shutil.copyfileobj(written, stream)
        return
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # a pipe or a device is written to, not replaced
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex[:12]}{Path(path).suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def _find_descriptor(path: PathLike) -> int | None:
    """Return the open stream that a path such as /dev/stdout or /dev/fd/3 stands for."""
    if Path(path).name.isdecimal() and Path(path).parent.resolve() == Path("/dev/fd").resolve():
        return int(Path(path).name)
    for descriptor in 1, 2:
        with suppress(OSError):  # a new file, or a closed stream
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None
