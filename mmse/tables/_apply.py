"""A fit applied to the rows of a file: its predictions, its errors, or the rows to draw it with."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from .._data.checks import format_names
from .._data.groups import MISSING, find_labels
from .._data.parts import Labels
from .._model.solution import Solution, predict_beside_targets
from .._numerics.arrays import Array
from .._support.files import PathLike
from .._support.text import escape_controls
from .._support.warnings import warn
from ..metrics import report
from ._choice import Names, Roles, as_names, kinds_of
from ._labels import read_labels
from ._piece import BLANK, COMMENT
from ._reader import Batch, Reader, ReadingOptions
from ._rows import Rows
from ._sources import as_paths

if TYPE_CHECKING:
    import pandas as pd

    from .._many.solutions import Solutions
    from .._moments.moments import Moments

# What a spreadsheet would evaluate. A signed number is no formula.
_FORMULA = re.compile(r"(?![-+][\d.,]+([eE][-+]?\d+)?%?\Z)(\s*[-+=@]|[\t\n])")


def write_predictions(
    fit: Solution | Solutions,
    path: PathLike,
    out: IO[str],
    *,
    keep: Names = (),
    by: Names = (),
    interval: float | None = None,
    **options: Any,
) -> int:
    r"""Write CSV with one row for each row of a file, and return how many have no prediction.

    An empty row gets an empty prediction, and a blank line between rows stays a blank line.

    Parameters
    ----------
    fit : Solution, or Solutions of groups
    path : path
    out : text stream
    keep : name or sequence of names
        Columns to copy in front. Text that a spreadsheet would evaluate gets a leading ``'``.
    by : name or sequence of names
        For fits of groups, the columns that give each row's group. By default, the fit's own.
    interval : float, optional
        Add the ends of the prediction interval that has this coverage, between 0 and 1.
    **options
        How to read the file, as for `scan`. With ``drop_missing`` a row that has a missing value
        gets an empty prediction.

    Examples
    --------
    >>> import mmse, pathlib, sys
    >>> _ = pathlib.Path("t.csv").write_text("id,x\n007,3\n")
    >>> write_predictions(mmse.fit({"x": [0, 1]}, [1, 3]), "t.csv", sys.stdout, keep="id")
    id,predicted y
    007,7.0
    0
    """
    if interval is not None and not 0 < interval < 1:
        raise ValueError(f"interval=... must be between 0 and 1, such as 0.95, not {interval}")
    (path,) = as_paths(path, options.get("sheet"))
    m = fit.moments
    by = as_names(by) or (list(m.summary.layout.by) if m.summary.layout else [])
    known = getattr(fit, "groups", None)
    if m.shape and known is None:
        raise ValueError("a stack of fits has no labels by which to match it to a file's rows")
    if bool(by) != bool(m.shape):
        raise ValueError("a fit of groups, and no other, needs their column as by=...")
    named = m.schema.x.names is not None
    roles = Roles((), m.schema.x.inputs("x") if named else None, None, by, as_names(keep))
    reader = _reader(m, roles, options | {"keep_totals": True})
    reader.exact = named
    words = ["predicted"] if interval is None else ["predicted", "lower", "upper"]
    # The word in front keeps a spreadsheet from reading a name as a formula.
    headings = [f"{word} {escape_controls(name)}" for name in m.targets for word in words]
    writer = csv.writer(out, lineterminator="\n")
    gaps = blanks = comments = 0
    for number, batch in enumerate(reader.batches(path)):
        if number == 0:
            writer.writerow([*map(inert, batch.copied), *headings])
        own = {} if known is None else {"by": _find_groups(batch.rows, known)}
        for kind, cells in _output(fit, batch, interval, own):
            if kind == BLANK:
                blanks += 1  # held back, as those at the end of a file line nothing up
            elif kind == COMMENT:
                comments += 1
            else:
                out.write("\n" * blanks)
                writer.writerow(cells)
                gaps, blanks = gaps + (cells[len(batch.copied)] == ""), 0
    if comments:
        warn(f"{comments:,} line(s) among the rows are # comments, and got no row", UserWarning)
    return gaps


def _find_groups(rows: Rows, known: Array) -> Array:
    """Return each row's label as the fit has it."""
    typed = read_labels(rows, list(rows.labels))
    places = find_labels(known, typed.labels)[typed.codes]
    for row in np.flatnonzero(places == MISSING)[:1]:
        label = format_names([column.levels[column.codes[row]] for column in rows.labels.values()])
        raise ValueError(f"{rows.place(row)} has the group {label}, which the fit has not seen")
    return known[places]


def _output(
    fit: Solution | Solutions, batch: Batch, level: float | None, by: dict[str, Any]
) -> Iterator[tuple[int, list[Any]]]:
    """The kind of each line, and its cells."""
    x = batch.rows.columns
    count = len(batch.rows.places)
    targets = len(fit.moments.targets)
    with batch.rows.naming_lines():
        values = fit.predict(x, **by).reshape(count, targets, 1)
    if level is not None:
        ends = fit.predict_interval(x, level, **by) if count else np.empty(0)
        values = np.dstack([values, ends.reshape(count, targets, 2)])
    numbers = np.full((len(batch.complete), targets * values.shape[2]), np.nan, values.dtype)
    numbers[batch.complete] = values.reshape(count, numbers.shape[1])
    cells = np.where(np.isnan(numbers), "", numbers.astype(object))
    copies = [np.array(list(map(inert, column)), object) for column in batch.copied.values()]
    return zip(batch.kinds.tolist(), np.column_stack([*copies, cells]).tolist(), strict=True)


def inert(text: str) -> str:
    """A cell of CSV that no spreadsheet evaluates."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")  # the csv module quotes only the last
    return f"'{text}" if _FORMULA.match(text) else text


def score(
    fit: Solution, files: Sequence[PathLike], weights: str | None = None, **options: Any
) -> dict[str, Any]:
    r"""The five measures of `mmse.metrics.report` on files that hold the features and the targets.

    Parameters
    ----------
    fit : Solution
        With named columns.
    files : sequence of paths
    weights, **options
        As for `scan`.

    Returns
    -------
    dict
        The measures, with the ``count`` of rows scored, the number ``dropped`` and, if any other
        lines were not used, ``skipped`` as in `Scan`.

    Examples
    --------
    >>> import mmse, pathlib
    >>> _ = pathlib.Path("t.csv").write_text("x,y\n2,5\n3,9\n")
    >>> score(mmse.fit({"x": [0, 1]}, [1, 3]), ["t.csv"])["mse"]
    2.0
    """
    targets = fit.moments.schema.y.inputs("y")
    reader = _reader(fit.moments, Roles(targets, fit.inputs, weights), options)
    pairs, weight = [], []
    for piece in reader.rows(as_paths(files, None)):
        with piece.naming_lines():
            pairs.append(predict_beside_targets(fit, piece.frame(fit.inputs), piece.frame(targets)))
        weight += [piece.columns[weights]] if weights else []
    predicted, true = map(np.concatenate, zip(*pairs, strict=True))
    measures = report(true, predicted, np.concatenate(weight) if weights else None)
    counts: dict[str, Any] = {"count": reader.used, "dropped": reader.dropped}
    if reader.skipped:
        counts["skipped"] = dict(reader.skipped)
    return measures | counts


def rows(fit: Solution, files: Sequence[PathLike], **options: Any) -> pd.DataFrame:
    r"""The complete rows of the columns that a fit uses, in memory, labelled by their lines.

    Parameters
    ----------
    fit, files, **options
        As for `score`.

    Returns
    -------
    DataFrame
        Its ``attrs["dropped"]`` counts the rows that ``drop_missing`` left out.

    Examples
    --------
    >>> import mmse, pathlib
    >>> _ = pathlib.Path("t.csv").write_text("id,x,y\na,2,5\n")
    >>> rows(mmse.fit({"x": [0, 1]}, [1, 3]), ["t.csv"])
            x  y
    line 2  2  5
    """
    import pandas as pd  # it takes a third of a second, which a plain fit is spared

    reader = _reader(fit.moments, Roles(fit.moments.schema.y.inputs("y"), fit.inputs), options)
    paths, frames = as_paths(files, None), []
    for number, path in enumerate(paths, 1):
        prefix = f"file {number}, line " if len(paths) > 1 else "line "
        for piece in (batch.rows for batch in reader.batches(path)):
            with piece.naming_lines():
                fit.predict(piece.frame(fit.inputs))  # refuses an unseen level
            columns = {
                name: np.array(v.levels, object)[v.codes] if isinstance(v, Labels) else v
                for name, v in piece.columns.items()
            }
            frames.append(pd.DataFrame(columns, prefix + pd.Index(piece.places).astype(str)))
    frame = pd.concat(frames)
    frame.attrs["dropped"] = reader.dropped
    return frame


def _reader(m: Moments, roles: Roles, options: dict[str, Any]) -> Reader:
    """A reader that takes each column as a fit did. None of its levels or groups marks a gap."""
    variables = [v for side in m.schema[:2] if side.encoding for v in side.encoding.needed]
    how = ReadingOptions(**options)
    how.not_missing += [level for variable in variables for level in variable.levels]
    how.not_missing += [] if m.groups is None else m.groups.tolist()
    return Reader(roles._replace(kinds=kinds_of(variables)), how, exact=True)
