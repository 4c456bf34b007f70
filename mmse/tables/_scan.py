"""Files reduced to moments or to a fit, in memory that does not grow with their length."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Unpack, overload

from numpy.typing import ArrayLike

from .._data.checks import format_names
from .._data.options import BoundsLike, ConstraintsLike, CovType, check_options
from .._support.files import PathLike
from .._support.warnings import warn
from ._files import Files, TableKeywords
from ._options import NameOrNames

# The solver is imported on first use, so that the command can start its parser before that.
if TYPE_CHECKING:
    from .._many.solutions import Solutions
    from .._model.solution import Solution
    from .._moments.moments import Moments


@dataclass(frozen=True)
class Scan:
    r"""What `scan` found.

    Attributes
    ----------
    folds : tuple of Moments
        Raw moments. Rows are dealt to the folds by the fixed shuffle of `mmse.selection`.
    left_out : dict
        The columns that were not used, each with the reason.
    dropped : int
        The number of rows dropped for a missing value.
    skipped : dict
        The number of other lines that are neither the header nor a row in use, for each reason
        that occurs: "title", "comment", "empty", "zero weight" or "inside quotes".

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("t.csv").write_text("id,x,y\na,1,3\nb,2,5\n")
    >>> scan("t.csv", "y").left_out
    {'id': 'text'}
    """

    folds: tuple[Moments, ...]
    left_out: dict[str, str]
    dropped: int
    skipped: dict[str, int] = field(default_factory=dict)


class _FitKeywords(TableKeywords, total=False):
    """The keywords of `fit` that have no bearing on the type of its result."""

    intercept: bool
    ridge: ArrayLike
    components: int | None
    cov_type: CovType | None
    lags: int | None
    cluster: NameOrNames | None
    constraints: ConstraintsLike | None
    bounds: BoundsLike | None


@overload
def fit(
    files: PathLike | Sequence[PathLike],
    target: NameOrNames | None = None,
    features: NameOrNames | None = None,
    *,
    by: None = None,
    **options: Unpack[_FitKeywords],
) -> Solution: ...
@overload
def fit(
    files: PathLike | Sequence[PathLike],
    target: NameOrNames | None = None,
    features: NameOrNames | None = None,
    *,
    by: NameOrNames,
    **options: Unpack[_FitKeywords],
) -> Solutions: ...
def fit(
    files: PathLike | Sequence[PathLike],
    target: NameOrNames | None = None,
    features: NameOrNames | None = None,
    *,
    by: NameOrNames | None = None,
    intercept: bool = True,
    ridge: ArrayLike = 0.0,
    components: int | None = None,
    cov_type: CovType | None = None,
    lags: int | None = None,
    cluster: NameOrNames | None = None,
    constraints: ConstraintsLike | None = None,
    bounds: BoundsLike | None = None,
    **options: Unpack[TableKeywords],
) -> Solution | Solutions:
    r"""Do what `mmse.fit` does, for files that may be larger than memory.

    Robust standard errors and absorbed effects read the files again, which standard input and pipes
    do not allow.

    Parameters
    ----------
    files, target, features, **options
        As for `scan`. The options include ``formula``, ``weights`` and ``drop_missing``.
    by : name or sequence of names, optional
        Fit each group of rows that agree in these columns.
    intercept, ridge, components, cov_type, lags, constraints, bounds
        As for `mmse.fit`.
    cluster : name or two names, optional
        The columns that label the clusters.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("t.csv").write_text("g,y\na,1\na,3\nb,7\nb,9\n")
    >>> fit("t.csv", formula="y ~ g", cov_type="HC0").table().stderr.round(3).to_dict()
    {'g[b]': 1.0, '(intercept)': 0.707}
    """
    from .._driver import fit_source
    from ._passes import InFiles

    table = Files(files, target, features, by, cluster, **options)
    asked = check_options(
        weight_type=table.weight_type,
        intercept=intercept,
        ridge=ridge,
        components=components,
        constraints=constraints,
        bounds=bounds,
        cov_type=cov_type,
        lags=lags,
        weights=table.reader.roles.weights,
        formula=table.reader.roles.formula,
        has_clusters=bool(table.reader.roles.cluster),
        has_groups=by is not None,
    )
    found = fit_source(InFiles(table, asked), asked)
    _warn_of_left_out(table.reader.left_out, features, options)
    return found


def moments(
    files: PathLike | Sequence[PathLike],
    target: NameOrNames | None = None,
    features: NameOrNames | None = None,
    **options: Unpack[TableKeywords],
) -> Moments:
    r"""The moments of the rows in one or more files, which may be larger than memory.

    A warning tells of dropped rows, and of columns that the default features leave out.

    Parameters
    ----------
    files, target, features, **options
        As for `scan`.

    Returns
    -------
    Moments
        Raw: solve ``m.centered()`` for an intercept.

    Examples
    --------
    >>> import mmse
    >>> from pathlib import Path
    >>> _ = Path("t.csv").write_text("x;y\n1;3,5\n2;5,5\n")
    >>> mmse.solve(moments("t.csv", "y").centered()).intercept
    1.5
    """
    found = scan(files, target, features, **options)
    _warn_of_left_out(found.left_out, features, options)
    if found.dropped:
        warn(f"dropped {found.dropped:,} row(s) with missing values", UserWarning)
    return sum(found.folds[1:], found.folds[0])


def _warn_of_left_out(left_out: dict[str, str], features: object, options: TableKeywords) -> None:
    unasked = [name for name, reason in left_out.items() if reason != "excluded"]
    if unasked and features is None and options.get("formula") is None:
        warn(
            f"columns left out: {format_names(unasked)}; name the features to silence this",
            UserWarning,
        )


def scan(
    files: PathLike | Sequence[PathLike],
    target: NameOrNames | None = None,
    features: NameOrNames | None = None,
    *,
    folds: int = 1,
    shuffle: bool = True,
    **options: Unpack[TableKeywords],
) -> Scan:
    r"""Read files once into the moments of each fold, and say what was left out.

    Parameters
    ----------
    files : path or sequence of paths
        Text (also .gz, .bz2, .xz or .zip), .xlsx, .npy, .parquet, a folder of Parquet files, or
        "-" for standard input. Their columns are matched by name.
    target : name or sequence of names
        Names match whatever their case. A number counts columns from 1.
    features : sequence of names, optional
        By default, the other numeric columns of the first file, except ids and a frame's index.
        Columns of text or dates are used if they are named.
    folds : int
    shuffle : bool
        False makes each fold one run of rows, at the cost of a second reading.
    **options
        Those that follow.

    Other Parameters
    ----------------
    formula : str, optional
        In place of target and features. Functions that learn from the rows are refused.
    weights : name, optional
    weight_type : {"precision", "frequency", "absolute"}
    encoding : str, default "utf-8"
    decimal : {".", ","}, optional
        By default it is read off the numbers.
    drop_missing : bool
        Drop the rows that have a missing value, instead of refusing them.
    keep_totals : bool
        Fit rows that look like totals, instead of refusing them.
    exclude : name or sequence of names
        Columns to leave out of the default features.
    missing : code or sequence of codes
        Further words or numbers that mark a missing value, such as -999 or ``["refused"]``. The
        plain strings "drop" and "raise" mean what they do in `mmse.fit`, so any other lone word
        needs ``drop_missing=True`` or a list around it.
    not_missing : word or sequence of words
        Words such as "NA" that are levels of a text column, and mark no missing value.
    sheet : name or number from 1, optional
        Of a workbook. By default, the first that has the columns.
    date_format : str, optional
        Of dates that are not written as 2024-12-31, in `strptime`'s codes, such as "%d/%m/%Y".

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("t.csv").write_text("x,y\n1,3\n2,\n3,7\n")
    >>> scan("t.csv", "y", drop_missing=True).dropped
    1
    """
    from ._passes import InFiles

    table = Files(files, target, features, **options)
    found = InFiles(table, check_options(weight_type=table.weight_type)).sum_folds(folds, shuffle)
    reader = table.reader
    return Scan(tuple(found), reader.left_out, reader.dropped, dict(reader.skipped))
