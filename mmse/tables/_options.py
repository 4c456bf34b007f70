"""The options that say how to read a file, checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypedDict

from .._support.errors import mention

# One name or several. A column's number, or a code such as -999, counts as a name.
NameOrNames: TypeAlias = str | float | Sequence[str | float]


class ReadingKeywords(TypedDict, total=False):
    """The keywords that say how to read files. `mmse.tables.scan` describes them."""

    encoding: str
    decimal: str | None
    drop_missing: bool
    keep_totals: bool
    missing: NameOrNames
    not_missing: NameOrNames
    sheet: str | int | None
    date_format: str | None


@dataclass(frozen=True)
class ReadingOptions:
    """Those keywords once they are checked, and the date formats of any fit that is applied."""

    encoding: str
    decimal: str | None
    drop_missing: bool
    keep_totals: bool
    missing: Sequence[str]
    not_missing: Sequence[str]
    sheet: str | None
    date_format: str | None
    fitted_date_formats: Mapping[str, str] = field(default_factory=dict)


def check_reading_options(
    *,
    encoding: str = "utf-8",
    decimal: str | None = None,
    drop_missing: bool = False,
    keep_totals: bool = False,
    missing: NameOrNames = (),
    not_missing: NameOrNames = (),
    sheet: str | int | None = None,
    date_format: str | None = None,
) -> ReadingOptions:
    """Check the keywords, before any file is opened."""
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}')
    if isinstance(missing, str):
        if missing in ("drop", "raise"):  # which mean what they do in `mmse.fit`
            if drop_missing and missing == "raise":
                raise ValueError('missing="raise" contradicts drop_missing=True; give one')
            drop_missing, missing = missing == "drop", ()
        elif missing.strip().isalpha() and not drop_missing:
            raise ValueError(
                f'missing must be "raise" or "drop", not {missing!r:.60}; if that word marks a '
                f"missing value in the file, give it in a list: missing=[{missing!r:.60}]"
            )
    if date_format is not None and "%" not in date_format:
        raise ValueError(mention("date_format") + " needs strptime's codes, as in %d/%m/%Y")
    codes = [code.strip() for code in as_names(missing)]
    sheet = None if sheet is None else str(sheet)
    return ReadingOptions(
        encoding,
        decimal,
        drop_missing,
        keep_totals,
        codes,
        as_names(not_missing),
        sheet,
        date_format,
    )


def as_names(names: NameOrNames | None) -> list[str]:
    """Return any number of names or numbers as a list of strings."""
    if names is None:
        return []
    return [str(names)] if isinstance(names, (str, int, float)) else list(map(str, names))
