"""The values that labels spell, so that a file's text can be matched with a frame's own types."""

from __future__ import annotations

import datetime
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from decimal import Decimal

import numpy as np


def parse_plain_number(text: str) -> int | float | None:
    """Return the number that Python writes in just this way, or None, as for 007 and 1.10."""
    with suppress(ValueError):
        value = float(text) if "." in text else int(text)
        if str(value) == text:
            return value
    return None


def match_spellings(known: Sequence[Hashable], wanted: Sequence[Hashable]) -> list[int | None]:
    """Find for each wanted label the one known label that spells it, or that it spells.

    The text "2024-01-31" matches that date, "True" that boolean, and "1.50" the decimal that prints
    so. Two unequal texts never match.
    """
    values = list(map(_read_value, known))
    counts = Counter(values)
    places = {value: place for place, value in enumerate(values) if counts[value] == 1}
    found = [places.get(_read_value(label)) for label in wanted]
    return [
        None if place is None or _are_unequal_texts(known[place], label) else place
        for place, label in zip(found, wanted, strict=True)
    ]


def _read_value(label: Hashable) -> Hashable:
    """Return the number, boolean or moment in UTC that a label stands for, or else the label."""
    if isinstance(label, tuple):
        return tuple(map(_read_value, label))
    if isinstance(label, (Decimal, np.timedelta64)):  # a file's labels hold these as they print
        label = str(label)
    if isinstance(label, str):
        if label.lower() in ("true", "false"):
            return label.lower() == "true"
        if (number := parse_plain_number(label)) is not None:
            return number
        with suppress(ValueError):
            label = datetime.datetime.fromisoformat(label) if "-" in label else label
    label = getattr(label, "start_time", label)  # pandas' periods count as their start
    if isinstance(label, datetime.datetime) and label.tzinfo:
        label = label.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(label, (datetime.date, np.datetime64)):
        return np.datetime64(label).astype("M8[us]").item()
    return label


def _are_unequal_texts(first: Hashable, second: Hashable) -> bool:
    if isinstance(first, tuple) and isinstance(second, tuple):
        return any(map(_are_unequal_texts, first, second))
    return isinstance(first, str) and isinstance(second, str) and first != second
