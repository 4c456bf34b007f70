"""``mmse fit``, from the rows to the output."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import NamedTuple

from .. import selection
from .._data.checks import check_integer
from .._data.options import Options
from .._driver import add_robust_errors, fit_source, solve_moments
from .._many import Solutions
from .._model.solution import Solution
from .._moments.derived import with_intercept
from .._moments.moments import recode
from .._support.text import format_number
from ..tables._files import Files
from ..tables._options import ReadingKeywords
from ..tables._passes import InFiles
from . import _report
from ._checks import Findings, account_for_lines, run_checks
from ._commands import draw_with_rows
from ._parser import FIGURES_OF_ROWS
from ._paths import open_output
from ._tabular import Cell, write_table

_DEFAULT_FOLDS = 5


def fit_and_report(
    args: Namespace, files: Files, options: Options, keywords: ReadingKeywords
) -> None:
    """Fit the files, and write all that the command was asked for."""
    source = InFiles(files, options)
    if args.forward is None and args.ridge != "cv":
        choice = _Choice(fit_source(source, options), [], [])
    else:
        choice = _cross_validate(args, source, options)
    if isinstance(choice.fit, Solutions):
        _report_groups(args, files, choice.fit, options)
    else:
        findings = run_checks(args, files, choice.fit, keywords)
        findings["left_out"] |= dict.fromkeys(choice.unselected, "not selected")
        if args.plot:
            _draw(args, choice.fit, keywords)
        _report_single(args, choice.fit, findings, choice.sections)


class _Choice(NamedTuple):
    """A fit, the account of any cross-validation, and the features that it turned down."""

    fit: Solution | Solutions
    sections: list[str]
    unselected: list[str]


def _cross_validate(args: Namespace, source: InFiles, options: Options) -> _Choice:
    """Choose the features, the ridge or both on folds of the rows, and fit with that choice."""
    raw = source.sum_folds(args.folds or _DEFAULT_FOLDS, args.shuffle)
    folds = [with_intercept(m, options.intercept) for m in raw]
    total = sum(folds[1:], folds[0])
    sections, unselected = [], []
    if args.forward is not None:
        check_integer(args.forward, "--forward", 0, len(total.names))
        forward = selection.forward_from_folds(folds, args.forward or None)
        sections.append(str(forward))
        unselected = [name for name in total.names if name not in forward.selected]
        folds = [recode(m, total.schema.x).select(forward.selected) for m in folds]
        total = total.select(forward.selected)
        options = options._replace(is_selected=True)
    if args.ridge == "cv":
        ridge = selection.ridge_cv_from_folds(folds).ridge
        sections.append(
            f"{len(folds)}-fold cross-validation chose a ridge of {format_number(ridge)}."
        )
        options = options._replace(ridge=float(ridge))
    fit = add_robust_errors(solve_moments(total, options), source, options)
    return _Choice(fit, sections, unselected)


def _report_groups(args: Namespace, files: Files, fits: Solutions, options: Options) -> None:
    """Write a row for each group."""
    by = files.reader.roles.by
    account = account_for_lines(files)
    if args.save:
        fits.save(args.save)
    if args.json:
        print(_report.format_json(fits, {"by": by, "cov_type": options.cov_type, **account}))
        return
    table = fits.table().assign(rows=fits.moments.count)  # 0 for a group without a fit
    columns = [(name, table.index.get_level_values(i).tolist()) for i, name in enumerate(by)]
    columns += [(name, table[name].tolist()) for name in table]
    notes = list(_report.describe_unused(account))
    if options.is_robust:
        notes.append(f"Standard errors: {options.cov_type}.")
    _print_table(args.table or "csv", columns, notes, fits.dropped)


def _report_single(args: Namespace, fit: Solution, findings: Findings, notes: list[str]) -> None:
    """Save the fit, and print it with what was found out about it."""
    sections = [*notes, *_report.format_findings(findings, fit.moments.targets)]
    if args.explain:
        sections.append(fit.explain())
    if args.save:
        fit.save(args.save)
    if args.json:
        print(_report.format_json(fit, findings))
    elif args.table:
        table = fit.table().reset_index()
        columns = [(name, table[name].tolist()) for name in table]
        _print_table(args.table, columns, sections, fit.dropped)
    else:
        print(fit, *sections, sep="\n\n")


def _draw(args: Namespace, solution: Solution, options: ReadingKeywords) -> None:
    from .. import plot as figures

    if args.kind in FIGURES_OF_ROWS:
        figures.save(draw_with_rows(args, solution, args.files, options), args.plot)
    else:
        figures.save(getattr(figures, args.kind or "overview")(solution, target=0), args.plot)


def _print_table(
    style: str, columns: list[tuple[str, list[Cell]]], sections: list[str], dropped: int
) -> None:
    """Print the table alone on standard output, and the rest on standard error."""
    with open_output(None) as out:
        write_table(out, style, columns)
    for section in sections:
        print(section, file=sys.stderr)
    if dropped:
        print(f"Dropped {dropped:,} row(s) with missing values.", file=sys.stderr)
