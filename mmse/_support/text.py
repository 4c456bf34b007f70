"""Users' names and numbers, made safe to show and lined up."""

from __future__ import annotations

import re
import sys
import unicodedata
from collections.abc import Sequence

_SPELLED = {"θ": "theta", "Φ": "Phi", "σ": "sigma", "λ": "lambda", "μ": "mu", "−": "-", "–": "-"}
_SPELLED |= {"²": "^2", "ᵀ": "^T", "ᴴ": "^H", "·": " "}
_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {"[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
# Past this, an exponent is easier to read than the digits.
_LONGEST = 1e9


def make_encodable(text: str) -> str:
    """Spell out the symbols that standard output lacks, as it does in a Windows pipe."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = {ord(c): word for c, word in _SPELLED.items() if not c.encode(encoding, "ignore")}
    return text.translate(lacking).encode(encoding, "backslashreplace").decode(encoding)


def escape_controls(text: str) -> str:
    """Escape control characters, so that the text cannot drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def escape_markdown(text: str) -> str:
    """Escape whatever Markdown would read as markup."""
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", escape_controls(text))


def escape_latex(text: str) -> str:
    """Escape whatever LaTeX would read as a command."""
    return "".join(_LATEX.get(c, c) for c in escape_controls(text))


def format_number(value: complex, digits: int = 6) -> str:
    """Write a real or complex number to some significant digits, or a dash for NaN."""
    if value != value:
        return "–"
    if not value.imag and 10**digits - 0.5 <= abs(value) < _LONGEST:
        return f"{value.real:.0f}"  # 1304 is shorter than 1.3e+03, and says more
    return f"{value + 0:.{digits}g}" if value.imag else f"{value.real + 0:.{digits}g}"


def align_columns(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Lay out a table, with its first ``left`` columns flush left and the others flush right."""
    rows = [[cell if cell.isascii() else make_encodable(cell) for cell in row] for row in rows]
    widths = [max(map(_measure_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        pads = [
            " " * (width - _measure_width(cell)) for cell, width in zip(row, widths, strict=True)
        ]
        cells = [
            c + p if i < left else p + c for i, (c, p) in enumerate(zip(row, pads, strict=True))
        ]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def _measure_width(text: str) -> int:
    """Count terminal cells: two for a wide character, and none for a combining mark."""
    return sum(
        1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c)
    )
