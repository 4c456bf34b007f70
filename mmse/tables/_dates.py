"""Which text is dates or durations, and in what format. Day and month are never told by a guess."""

from __future__ import annotations

import datetime
import re
import warnings
from collections.abc import Sequence

import numpy as np

from .._numerics.arrays import Array
from .._support.errors import mention

# These two formats are always read. Any other is written in strptime's codes.
ISO, DURATION = "ISO8601", "duration"
_TIME = r"([T ,]+\d\d?:\d\d.*)?"
_ISO = re.compile(rf"\d{{4}}-\d\d-\d\d{_TIME}")
# pandas takes a bare 2024 or 2024-03 for a date too. A cell must give the day.
_WHOLE_ISO = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?(?P<time>[T ]+[\d:.,]+ *(?P<zone>Z|[-+].*)?)? *")
_OFFSET = re.compile(r":\d\d[.\d]* *[-+](?!00:?00)\d\d")
_DURATION = re.compile(r"-?\d+ days \+?\d\d:\d\d:\d\d(\.\d+)?")  # as pandas writes them
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY_AND_MONTH = rf"(\d\d?[-/.]\d\d?[-/.]|(\d\d?[-/. ]+{_MONTH}|{_MONTH}[-/. ]+\d\d?)[-/., ]+)"
_DATE = re.compile(rf"(?i)(\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_DAY_AND_MONTH}(\d\d){{1,2}}){_TIME}")
# Formats are proposed from so many cells, and each is tried on all the others.
_PROPOSING = 20


def _mostly_match(cells: Sequence[str], pattern: re.Pattern[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(cell.strip())) for cell in cells) >= len(cells)


def find_standard_format(cells: Sequence[str]) -> str | None:
    """Return `ISO` or `DURATION` if at least half of a column's filled cells are written so."""
    if _mostly_match(cells, _ISO):
        return ISO
    return DURATION if _mostly_match(cells, _DURATION) else None


def have_offsets(cells: Sequence[str]) -> bool:
    """Tell whether any of a column's times ends in an offset from UTC other than zero."""
    return any(_OFFSET.search(cell) for cell in cells)


def are_times(cells: Sequence[str]) -> bool:
    """Tell whether at least half of a column's filled cells look like dates, or like durations."""
    return _mostly_match(cells, _DATE) or _mostly_match(cells, _DURATION)


def measure_fit(cells: Sequence[str], form: str) -> float:
    """Return the share of a column's filled cells that are dates in this format."""
    return float(np.mean(~np.isnat(parse_times([cell.strip() for cell in cells], form))))


def choose_date_format(
    name: str, cells: Sequence[str], given: str | None, fitted: str | None
) -> str:
    """Choose a column's format from its filled cells.

    A standard format comes first, then the one ``given`` by the user, and then the one that the
    column had when a model was ``fitted`` to it, if any cell is written so.
    """
    if standard := find_standard_format(cells):
        return standard
    if given:
        return given
    if fitted and measure_fit(cells, fitted):
        return fitted
    return _infer_format(name, [cell.strip() for cell in cells])


def _infer_format(name: str, cells: Sequence[str]) -> str:
    """Return the format that fits the most cells, and refuse the column if several do."""
    from pandas.tseries.api import guess_datetime_format

    with warnings.catch_warnings(action="ignore"):  # it warns that a day comes first
        proposed = {
            guess_datetime_format(cell, is_day_first)
            for cell in cells[:_PROPOSING]
            for is_day_first in (False, True)
        }
    # No one writes the day between the year and the month.
    forms = sorted(form for form in proposed if form and not re.match("%Y.?%d", form))
    shares = {form: measure_fit(cells, form) for form in forms}
    best = [form for form in forms if shares[form] == max(shares.values())]
    if len({form.replace("%B", "%b") for form in best}) == 1:  # May is its own abbreviation
        return best[0]
    first, *others = (mention("date_format", form) for form in best or ["%d/%m/%y"])
    for other in others:
        first += " or " + other
    raise ValueError(
        f"column {name!r} has {cells[0]!r:.60}, which is ambiguous as a date; "
        "write it as 2024-12-31, or give its format, such as " + first
    )


def parse_times(cells: Sequence[str], form: str) -> Array:
    """Return durations, or dates in UTC, with NaT for each cell that does not fit the format."""
    import pandas as pd

    def parse_dates(chosen: list[bool]) -> Array:
        texts = [cell if is_chosen else "" for cell, is_chosen in zip(cells, chosen, strict=True)]
        dates = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
        return dates.tz_localize(None).values.astype("M8[us]")

    if form == DURATION:
        texts = [cell if _DURATION.fullmatch(cell) else "" for cell in cells]
        return pd.to_timedelta(texts, errors="coerce").values.astype("m8[us]")
    if form != ISO:
        return parse_dates([cell not in ("now", "today") for cell in cells])  # which read the clock
    # pandas 2 lends a time without a zone the zone of the one before, so the two are parsed apart.
    matches = list(map(_WHOLE_ISO.fullmatch, cells))
    zoned = parse_dates([bool(match and match["zone"]) for match in matches])
    plain = parse_dates([bool(match and not match["zone"]) for match in matches])
    return np.where(np.isnat(zoned), plain, zoned)


def format_duration(duration: datetime.timedelta) -> str:
    """Write a duration in the format `DURATION`."""
    clock = datetime.datetime.min + (duration - datetime.timedelta(duration.days))
    return f"{duration.days} days {'+' * (duration.days < 0)}{clock.time()}"
