"""``mmse fit``, from the rows to the output."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import Any, cast

from .. import selection, tables
from .._data.checks import check_integer
from .._data.options import Options, check_options
from .._driver import add_robust_errors, solve
from .._model.inference.diagnostics import FTest
from .._model.solution import Solution
from .._moments.derived import with_intercept
from .._moments.moments import Moments, recode
from .._support.text import format_number
from ..tables import _passes
from ..tables._files import Files
from . import _report
from ._commands import rows_figure
from ._parser import OF_ROWS
from ._paths import reading, written
from ._tabular import write_table

_FOLDS = 5


def groups(args: Namespace, source: Files) -> None:
    """Fit each group, and write a row for it."""
    options = _check_options(args, source)
    rows = _passes.InFiles(source, options)
    m = with_intercept(rows.sum_moments(), args.intercept)
    fits: Any = add_robust_errors(solve(m, args.ridge, **_held(args)), rows, options)
    by, account = source.reader.roles.by, _account(source)
    if args.save:
        fits.save(args.save)
    if args.json:
        cov_type = options.cov_type
        print(_report.as_json(fits, {"by": by, "cov_type": cov_type} | account))
        return
    table = fits.table().assign(rows=m.count)  # 0 for a group without a fit
    columns = [(name, table.index.get_level_values(i).tolist()) for i, name in enumerate(by)]
    columns += [(name, table[name].tolist()) for name in table]
    notes = list(_report.notes(account["left_out"], account["skipped"]))
    notes += [f"Standard errors: {options.cov_type}."] if options.is_robust else []
    _print_table(args.table or "csv", columns, notes, m.dropped)


def _check_options(args: Namespace, source: Files) -> Options:
    return check_options(
        weight_type=source.weight_type,
        ridge=1.0 if args.ridge == "cv" else args.ridge,
        cov_type=args.cov_type,
        lags=args.lags,
        has_clusters=bool(args.cluster),
    )


def _account(source: Files) -> dict[str, Any]:
    reader = source.reader
    return {"left_out": reader.left_out, "dropped": reader.dropped, "skipped": dict(reader.skipped)}


def single(args: Namespace, source: Files) -> None:
    """Fit, check and report."""
    options = reading(args) | {"keep_totals": args.keep_totals}
    asked = _check_options(args, source)
    rows = _passes.InFiles(source, asked)
    is_validated = args.ridge == "cv" or args.forward is not None
    folds = _passes.folds(source, args.folds or _FOLDS if is_validated else 1, args.shuffle)
    solution, sections, unselected = _solved(
        args, [with_intercept(m, args.intercept) for m in folds]
    )
    solution = cast(Solution, add_robust_errors(solution, rows, asked))

    extras = _account(source)
    extras["left_out"] |= dict.fromkeys(unselected, "not selected")
    if args.hypothesis:
        extras["hypotheses"] = dict(_tested(solution, words) for words in args.hypothesis)
    if args.influence:
        extras["influence"] = _passes.influential(source, solution, args.influence)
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


def _solved(args: Namespace, folds: list[Moments]) -> tuple[Solution, list[str], list[str]]:
    """The fit, an account of any cross-validation, and the features that it turned down."""
    if args.forward is None and args.ridge != "cv":
        return solve(folds[0], args.ridge, **_held(args)), [], []
    total, sections, unselected = sum(folds[1:], folds[0]), [], []
    if args.forward is not None:
        check_integer(args.forward, "--forward", 0, len(total.names))
        forward = selection.forward_from_folds(folds, args.forward or None)
        unselected = [name for name in total.names if name not in forward.selected]
        folds = [recode(m, total.schema.x).select(forward.selected) for m in folds]
        sections.append(str(forward))
    if args.ridge == "cv":
        solution = selection.ridge_cv_from_folds(folds).solution
        chosen = format_number(solution.ridge)
        sections.append(f"{len(folds)}-fold cross-validation chose a ridge of {chosen}.")
    else:
        solution = solve(forward.solution.moments, args.ridge) if args.ridge else forward.solution
    return solution if args.forward is None else solution.after_selection(), sections, unselected


def _held(args: Namespace) -> dict[str, Any]:
    """Return any constraints and bounds, as `solve` takes them."""
    bounds = args.bound + ["* >= 0"] * args.nonnegative
    return {"constraints": args.constraint or None, "bounds": bounds or None}


def _tested(solution: Solution, words: list[str]) -> tuple[str, FTest]:
    """Return a hypothesis in full, and its test."""
    if obstacle := solution.inference.obstacle:
        raise ValueError(f"--hypothesis cannot be tested: {obstacle}")
    shown = ", ".join(word if "=" in word else f"{word} = 0" for word in words)
    return shown, solution.test(words)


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
