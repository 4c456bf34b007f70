"""``mmse fit``, from the rows to the output."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import Any, NamedTuple

from .. import selection, tables
from .._data.checks import check_integer
from .._data.options import Options
from .._driver import add_robust_errors, fit_source, solve_moments
from .._many import Solutions
from .._model.inference.hypotheses import FTest, analyze_variance
from .._model.solution import Solution
from .._moments.derived import with_intercept
from .._moments.moments import recode
from .._support.text import format_number
from ..tables._files import Files
from ..tables._passes import InFiles
from . import _report
from ._commands import rows_figure
from ._influence import find_influential_rows
from ._parser import OF_ROWS
from ._paths import reading, written
from ._tabular import write_table

_FOLDS = 5


def fit_and_report(args: Namespace, files: Files, options: Options) -> None:
    """Fit the files, and write all that the command was asked for."""
    source = InFiles(files, options)
    if args.forward is None and args.ridge != "cv":
        choice = _Choice(fit_source(source, options), [], [])
    else:
        choice = _cross_validate(args, source, options)
    if isinstance(choice.fit, Solutions):
        _report_groups(args, files, choice.fit, options)
    else:
        _report_single(args, files, choice.fit, choice.sections, choice.unselected)


class _Choice(NamedTuple):
    """A fit, the account of any cross-validation, and the features that it turned down."""

    fit: Solution | Solutions
    sections: list[str]
    unselected: list[str]


def _cross_validate(args: Namespace, source: InFiles, options: Options) -> _Choice:
    """Choose the features, the ridge or both on folds of the rows, and fit with that choice."""
    raw = source.sum_folds(args.folds or _FOLDS, args.shuffle)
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
    account = _account_for_lines(files)
    if args.save:
        fits.save(args.save)
    if args.json:
        print(_report.as_json(fits, {"by": by, "cov_type": options.cov_type} | account))
        return
    table = fits.table().assign(rows=fits.moments.count)  # 0 for a group without a fit
    columns = [(name, table.index.get_level_values(i).tolist()) for i, name in enumerate(by)]
    columns += [(name, table[name].tolist()) for name in table]
    notes = list(_report.notes(account["left_out"], account["skipped"]))
    if options.is_robust:
        notes.append(f"Standard errors: {options.cov_type}.")
    _print_table(args.table or "csv", columns, notes, fits.dropped)


def _account_for_lines(files: Files) -> dict[str, Any]:
    reader = files.reader
    return {"left_out": reader.left_out, "dropped": reader.dropped, "skipped": dict(reader.skipped)}


def _report_single(
    args: Namespace, source: Files, solution: Solution, sections: list[str], unselected: list[str]
) -> None:
    """Make the checks that were asked for, and write the fit."""
    options = reading(args) | {"keep_totals": args.keep_totals}
    extras = _account_for_lines(source)
    extras["left_out"] |= dict.fromkeys(unselected, "not selected")
    if args.hypothesis:
        extras["hypotheses"] = dict(_tested(solution, words) for words in args.hypothesis)
    if args.anova:
        extras["anova"] = _analyze_variance(solution)
    if args.influence:
        extras["influence"] = [
            row._asdict() for row in find_influential_rows(source, solution, args.influence)
        ]
    if args.test:
        extras["test"] = tables.score(solution, args.test, source.reader.roles.weights, **options)
    sections += _report.sections(solution, extras)
    if args.explain:
        sections.append(solution.explain())
    if args.plot:
        _draw(args, solution, options)
    if args.save:
        solution.save(args.save)
    if args.json:
        print(_report.as_json(solution, extras))
    elif args.table:
        table = solution.table().reset_index()
        columns = [(name, table[name].tolist()) for name in table]
        _print_table(args.table, columns, sections, solution.dropped)
    else:
        print(solution, *sections, sep="\n\n")


def _tested(solution: Solution, words: list[str]) -> tuple[str, FTest]:
    """Return a hypothesis in full, and its test."""
    if obstacle := solution.inference.obstacle:
        raise ValueError(f"--hypothesis cannot be tested: {obstacle}")
    shown = ", ".join(word if "=" in word else f"{word} = 0" for word in words)
    return shown, solution.test(words)


def _analyze_variance(solution: Solution) -> list[dict[str, object]]:
    """Return a row for each target and term."""
    if obstacle := solution.inference.obstacle:
        raise ValueError(f"--anova cannot test the terms: {obstacle}")
    terms, columns = analyze_variance(solution.inference)
    return [
        {"target": target, "term": term} | {name: v[i, k].item() for name, v in columns.items()}
        for k, target in enumerate(solution.moments.targets)
        for i, term in enumerate(terms)
    ]


def _draw(args: Namespace, solution: Solution, options: dict[str, Any]) -> None:
    from .. import plot as figures

    if args.kind in OF_ROWS:
        figures.save(rows_figure(args, solution, args.files, options), args.plot)
    else:
        figures.save(getattr(figures, args.kind or "overview")(solution, target=0), args.plot)


def _print_table(
    style: str, columns: list[tuple[str, list[Any]]], sections: list[str], dropped: int
) -> None:
    """Standard output gets the table alone, and standard error the rest."""
    with written(None) as out:
        write_table(out, style, columns)
    for section in sections:
        print(section, file=sys.stderr)
    if dropped:
        print(f"Dropped {dropped:,} row(s) with missing values.", file=sys.stderr)
