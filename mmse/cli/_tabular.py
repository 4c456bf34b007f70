"""A table as CSV, Markdown or LaTeX, in which users' names stay text."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from typing import IO, TypeAlias

from .._support.text import escape_latex, escape_markdown, format_number
from ..tables._apply import escape_for_spreadsheet

Cell: TypeAlias = str | complex
_ESCAPES = {"csv": escape_for_spreadsheet, "markdown": escape_markdown, "latex": escape_latex}


def write_table(out: IO[str], style: str, columns: Sequence[tuple[str, list[Cell]]]) -> None:
    """Write headed columns of text or numbers. CSV keeps every digit, and NaN is left empty."""

    def format_cell(value: Cell) -> Cell:
        if isinstance(value, str):
            return _ESCAPES[style](value)
        if value != value:
            return ""
        return value if style == "csv" or isinstance(value, int) else format_number(value)

    cells = [map(format_cell, [name, *values]) for name, values in columns]
    header, *rows = zip(*cells, strict=True)
    is_text = [isinstance(values[0], str) for _, values in columns]
    if style == "csv":
        csv.writer(out, lineterminator="\n").writerows([header, *rows])
    elif style == "markdown":
        rule = tuple(":--" if flag else "--:" for flag in is_text)
        out.writelines(f"| {' | '.join(map(str, row))} |\n" for row in [header, rule, *rows])
    else:
        top, *lines = (" & ".join(map(str, row)) + r" \\" for row in [header, *rows])
        begin = r"\begin{tabular}{" + "".join("l" if flag else "r" for flag in is_text) + "}"
        lines = [begin, r"\hline", top, r"\hline", *lines, r"\hline", r"\end{tabular}"]
        out.writelines(f"{line}\n" for line in lines)
