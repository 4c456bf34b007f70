"""A fit applied to the rows of a file: its predictions, its errors, or the rows to draw it with."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO, TYPE_CHECKING, Any, Unpack

import numpy as np

from .._data.checks import format_names
from .._data.groups import MISSING, find_labels
from .._data.parts import Labels
from .._numerics.arrays import Array
from .._support.errors import mention
from .._support.files import PathLike
from .._support.text import escape_controls
from .._support.warnings import warn
from ..metrics import report
from ._checker import CheckedLines
from ._options import NameOrNames, ReadingKeywords, as_names, check_reading_options
from ._piece import BLANK, COMMENT
from ._reader import FileReader
from ._roles import Roles, get_fitted_kinds
from ._rows import FileRows, read_labels
from ._sources import as_paths

# The solver and pandas are imported on first use, so that the command can start reading sooner.
if TYPE_CHECKING:
    import pandas as pd

    from .._many.solutions import Solutions
    from .._model.solution import Solution
    from .._moments.moments import Moments

# A spreadsheet evaluates a cell that starts like this. A number with a sign is harmless.
_FORMULA = re.compile(r"(?![-+][\d.,]+([eE][-+]?\d+)?%?\Z)(\s*[-+=@]|[\t\n])")


def write_predictions(
    fit: Solution | Solutions,
    path: PathLike,
    out: IO[str],
    *,
    keep: NameOrNames = (),
    by: NameOrNames = (),
    interval: float | None = None,
    **options: Unpack[ReadingKeywords],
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
        raise ValueError(
            mention("interval") + f" must be between 0 and 1, such as 0.95, not {interval}"
        )
    (path,) = as_paths(path, options.get("sheet"))
    m = fit.moments
    by = as_names(by) or (list(m.summary.layout.by) if m.summary.layout else [])
    known = getattr(fit, "groups", None)
    if m.shape and known is None:
        raise ValueError("a stack of fits has no labels by which to match it to a file's rows")
    if bool(by) != bool(m.shape):
        raise ValueError("a fit of groups, and no other, needs their column as " + mention("by"))
    weights = None if interval is None else _get_weights_column(fit)
    roles = Roles(by=by, copied=as_names(keep), optional=as_names(weights))
    options["keep_totals"] = True
    reader = _make_reader(m, roles, options)
    words = ["predicted"] if interval is None else ["predicted", "lower", "upper"]
    # The word in front keeps a spreadsheet from reading a name as a formula.
    headings = [f"{word} {escape_controls(name)}" for name in m.targets for word in words]
    writer = csv.writer(out, lineterminator="\n")
    gaps = blanks = comments = 0
    for number, lines in enumerate(reader.read_lines(path)):
        if number == 0:
            writer.writerow([*map(escape_for_spreadsheet, lines.copied), *headings])
        groups = None if known is None else _find_groups(lines.rows, known)
        for kind, cells in _predict_lines(fit, lines, interval, groups):
            if kind == BLANK:
                blanks += 1  # held back, as those at the end of a file line nothing up
            elif kind == COMMENT:
                comments += 1
            else:
                out.write("\n" * blanks)
                writer.writerow(cells)
                gaps += cells[len(lines.copied)] == ""
                blanks = 0
    if comments:
        warn(f"{comments:,} line(s) among the rows are # comments, and got no row", UserWarning)
    return gaps


def _get_weights_column(fit: Solution | Solutions) -> str | None:
    """Return the column that the fit's weights came from, which sets an interval's width."""
    from .._model.solution import Solution

    return (fit if isinstance(fit, Solution) else fit.store).options.weights_column


def _find_groups(rows: FileRows, known: Array) -> Array:
    """Return each row's label as the fit has it."""
    typed = read_labels(rows, list(rows.labels))
    places = find_labels(known, typed.labels)[typed.codes]
    for row in np.flatnonzero(places == MISSING)[:1]:
        label = format_names([column.levels[column.codes[row]] for column in rows.labels.values()])
        raise ValueError(
            f"{rows.describe_place(row)} has the group {label}, which the fit has not seen"
        )
    return known[places]


def _predict_lines(
    fit: Solution | Solutions, lines: CheckedLines, level: float | None, groups: Array | None
) -> Iterator[tuple[int, list[object]]]:
    """Return the kind of each line, and the cells to write for it."""
    by: dict[str, Any] = {} if groups is None else {"by": groups}  # one fit has no such keyword
    count = len(lines.rows.places)
    x = lines.rows.columns or np.empty((count, 0))  # a fit of the mean has no inputs
    targets = len(fit.moments.targets)
    with lines.rows.locate_errors():
        values = fit.predict(x, **by).reshape(count, targets, 1)
    if level is not None:
        ends = fit.predict_interval(x, level, **by) if count else np.empty(0)
        values = np.dstack([values, ends.reshape(count, targets, 2)])
    numbers = np.full((len(lines.is_complete), targets * values.shape[2]), np.nan, values.dtype)
    numbers[lines.is_complete] = values.reshape(count, numbers.shape[1])
    cells = np.where(np.isnan(numbers), "", numbers.astype(object))
    copies = [
        np.array(list(map(escape_for_spreadsheet, column)), object)
        for column in lines.copied.values()
    ]
    return zip(lines.kinds.tolist(), np.column_stack([*copies, cells]).tolist(), strict=True)


def escape_for_spreadsheet(text: str) -> str:
    """Return a text as a cell of CSV that no spreadsheet will evaluate."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")  # the csv module quotes only the last
    return f"'{text}" if _FORMULA.match(text) else text


def score(
    fit: Solution,
    files: Sequence[PathLike],
    weights: str | None = None,
    **options: Unpack[ReadingKeywords],
) -> dict[str, Any]:
    r"""Compute the five measures of `mmse.metrics.report` on files of features and targets.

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
    from .._model.solution import predict_beside_targets

    targets = fit.moments.schema.y.list_inputs("y")
    reader = _make_reader(fit.moments, Roles(targets, weights=weights), options)
    pairs, weight = [], []
    for piece in reader.read_rows(as_paths(files, None)):
        with piece.locate_errors():
            pairs.append(predict_beside_targets(fit, piece.columns, piece.select(targets)))
        weight += [piece.get_numbers(weights)] if weights else []
    predicted, true = map(np.concatenate, zip(*pairs, strict=True))
    measures = report(true, predicted, np.concatenate(weight) if weights else None)
    counts: dict[str, object] = {"count": reader.used, "dropped": reader.dropped}
    if reader.skipped:
        counts["skipped"] = dict(reader.skipped)
    return measures | counts


def rows(
    fit: Solution, files: Sequence[PathLike], **options: Unpack[ReadingKeywords]
) -> pd.DataFrame:
    r"""Load the complete rows of the columns that a fit uses, labelled by their lines.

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
    import pandas as pd

    reader = _make_reader(fit.moments, Roles(fit.moments.schema.y.list_inputs("y")), options)
    paths, frames = as_paths(files, None), []
    for number, path in enumerate(paths, 1):
        prefix = f"file {number}, line " if len(paths) > 1 else "line "
        for piece in (lines.rows for lines in reader.read_lines(path)):
            with piece.locate_errors():
                fit.predict(piece.columns)  # refuses an unseen level
            columns = {
                name: np.array(v.levels, object)[v.codes] if isinstance(v, Labels) else v
                for name, v in piece.columns.items()
            }
            frames.append(pd.DataFrame(columns, prefix + pd.Index(piece.places).astype(str)))
    frame = pd.concat(frames)
    frame.attrs["dropped"] = reader.dropped
    return frame


def _make_reader(m: Moments, roles: Roles, keywords: ReadingKeywords) -> FileReader:
    """Make a reader that takes each column as the fit of these moments did."""
    from .._model.new_rows import list_inputs

    # To predict, a fit without names takes the file's numeric columns, in order.
    if m.schema.x.names is not None or roles.targets:
        roles = roles._replace(features=list_inputs(m))
    encodings = [side.encoding for side in (m.schema.x, m.schema.y) if side.encoding]
    variables = [variable for encoding in encodings for variable in encoding.needed]
    # A word such as "NA" marks no missing value if the fit has it as a level or a group.
    levels = [level for variable in variables for level in variable.levels]
    groups = [] if m.groups is None else m.groups.tolist()
    kinds = get_fitted_kinds(variables)
    if effects := m.summary.effects:
        for name, labels in zip(effects.names, effects.labels, strict=True):
            if labels.dtype.kind not in "iuf":  # text also matches the date or boolean it spells
                kinds.setdefault(name, "text")
                levels += [label for label in labels.tolist() if isinstance(label, str)]
    options = check_reading_options(**keywords)
    options = replace(
        options,
        not_missing=[*options.not_missing, *levels, *groups],
        fitted_date_formats={n: f for each in encodings for n, f in each.date_formats.items()},
    )
    roles = roles._replace(kinds=kinds)
    return FileReader(roles, options, is_settled=roles.features is not None)
