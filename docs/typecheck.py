"""Check the manual's code with mypy, and that mypy refuses a misspelt option."""

import doctest
import re
import sys
import tempfile
from pathlib import Path

from mypy import api
from pages import BLOCK, PAGES, ROOT


def extract_code(page: Path) -> str:
    """Return a page's Python, with each statement on the line where the page has it."""
    text = page.read_text("utf-8")
    lines = [""] * len(text.splitlines())
    for block in re.finditer(BLOCK, text, re.M | re.S):
        first = text.count("\n", 0, block.start(2))
        pieces = [(0, block[2])] if block[1] == "python" else []
        if block[1] == "pycon":
            examples = doctest.DocTestParser().get_examples(block[2])
            pieces = [(example.lineno, example.source) for example in examples]
        for offset, source in pieces:
            for number, line in enumerate(source.splitlines(), first + offset):
                lines[number] = line
    return "\n".join(lines)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        paths = [
            Path(scratch, f"page_{re.sub(r'[^a-z0-9]', '_', p.stem.lower())}.py") for p in PAGES
        ]
        for page, path in zip(PAGES, paths, strict=True):
            path.write_text(extract_code(page), "utf-8")
        # A page gives one name to several things in turn, as a session at the prompt does.
        options = ["--allow-redefinition", "--allow-untyped-defs", "--check-untyped-defs"]
        report, errors, status = api.run(
            [*options, *map(str, paths), str(ROOT / "tests/static_types.py")]
        )
    print(report, errors, sep="", end="")
    sys.exit(status)
