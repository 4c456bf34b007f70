"""Saved files: versioned JSON with a checksum. docs/format.md describes them."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from ..._numerics.twofold import Twofold
from ..._support.files import PathLike, write_atomically

VERSION = 3
Record = dict[str, Any]


def write(path: PathLike, kind: str, content: Record) -> None:
    """Save ``content`` atomically."""
    record = {"format": "mmse", "version": VERSION, "kind": kind, **content}
    with write_atomically(path) as scratch:
        text = json.dumps(record | {"sha256": _compute_digest(record)}, allow_nan=False)
        scratch.write_text(text + "\n", encoding="utf-8")


def read(path: PathLike) -> Record:
    """Read the record in a file, and refuse one that is damaged or of a later version."""
    try:
        record = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError):
        raise ValueError(
            f"{path} is damaged, or is not a saved mmse model: it is not JSON"
        ) from None
    if not isinstance(record, dict) or record.get("format") != "mmse":
        raise ValueError(
            f"{path} is not a saved mmse model; make one with save() or mmse fit --save"
        )
    if isinstance(version := record.get("version"), int) and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, newer than the {VERSION} that this mmse reads; "
            "upgrade mmse"
        )
    if record.pop("sha256", None) != _compute_digest(record):
        raise ValueError(
            f"{path} is damaged or was edited: its checksum does not match; save it again"
        )
    return record


def _compute_digest(record: Record) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()


def encode_array(array: Any) -> Any:
    """Convert an array to JSON's types."""
    if array is None:
        return None
    if isinstance(array, Twofold):
        return {"high": encode_array(array.high), "low": encode_array(array.low)}
    array = np.asarray(array)
    if array.dtype.kind == "c":
        return {"real": encode_array(array.real), "imag": encode_array(array.imag)}
    if not (special := ~np.isfinite(array)).any():
        return array.tolist()
    cells = array.astype(object)
    cells[special] = array[special].astype(str)  # JSON has no NaN or infinity
    return cells.tolist()


def decode_array(saved: Any) -> Any:
    """Restore the array that `encode_array` was given."""
    if saved is None:
        return None
    if not isinstance(saved, dict):
        return np.array(saved, float)[()]
    if "high" in saved:
        return Twofold(decode_array(saved["high"]), decode_array(saved["low"]))
    return decode_array(saved["real"]) + 1j * decode_array(saved["imag"])
