"""Tables of results as pandas frames. Importing this file loads pandas, so callers do it late."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import pandas

from .._data.schema import Schema
from .._numerics.arrays import Array
from .._support.text import escape_latex, escape_markdown


class ResultTable(pandas.DataFrame):
    """A frame whose labels stay text in LaTeX and Markdown, even ``x_1`` or ``I(x**2)``."""

    @property
    def _constructor(self) -> type[ResultTable]:
        return ResultTable

    def to_latex(self, *args: Any, **options: Any) -> Any:
        """Write LaTeX as pandas does. Unless ``escape`` is given, the labels are escaped."""
        if "escape" in options:
            return super().to_latex(*args, **options)
        headings = self.columns if options.get("columns") is None else options["columns"]
        options.setdefault("header", [escape_latex(str(heading)) for heading in headings])
        return self._escape_rows(escape_latex).to_latex(*args, **options)

    def to_markdown(self, *args: Any, **options: Any) -> Any:
        """Write Markdown as pandas does, with the labels escaped."""
        frame = self._escape_rows(escape_markdown)
        frame = frame.rename(columns=lambda heading: escape_markdown(str(heading)))
        if frame.index.nlevels > 1 and options.get("index", True):  # else they print as tuples
            frame, options["index"] = frame.reset_index(allow_duplicates=True), False
        return frame.to_markdown(*args, **options)

    def _escape_rows(self, escape: Callable[[str], str]) -> pandas.DataFrame:
        """Return a plain frame with the rows' labels and any cells of text escaped."""

        def escape_text(value: object) -> object:
            return escape(value) if isinstance(value, str) else value

        frame = pandas.DataFrame(self).rename(index=escape_text).map(escape_text)
        return frame.rename_axis(list(map(escape_text, frame.index.names)))


def make_table(
    columns: dict[str, Array], names: Sequence[str], heading: str, schema: Schema
) -> pandas.DataFrame:
    """Make a frame of columns of shape (names, targets). Several targets add a level of rows."""
    index = pandas.Index(names, name=heading)
    if not schema.flat:
        index = pandas.MultiIndex.from_product(
            [schema.y.list_names("y"), index], names=["target", heading]
        )
    return ResultTable({name: values.T.ravel() for name, values in columns.items()}, index)
