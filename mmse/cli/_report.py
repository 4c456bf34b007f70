"""What ``mmse fit`` prints beside a fit's own report: as text, and as JSON."""

from __future__ import annotations

import json
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._many.solutions import Solutions
from .._model.inference.hypotheses import FTest
from .._model.report import format_pvalue
from .._model.solution import Solution
from .._support.text import align_columns, escape_controls, format_number
from .._support.warnings import hold_warnings

_MAX_LISTED = 12  # columns left out; the JSON has them all
_FIGURES = (
    "names coef intercept mse r2 rank ridge stderr pvalues intercept_stderr intercept_pvalue dof "
    "f_statistic f_pvalue adjusted_r2 residual_std aic bic condition dependent cov_type levels"
)
_OF_GROUPS = "names coef intercept mse r2 rank stderr pvalues intercept_stderr intercept_pvalue dof"


def notes(left_out: dict[str, str], skipped: dict[str, int]) -> Iterator[str]:
    """The columns and the lines that were not used."""
    shown = [f"{name!r:.60} ({reason})" for name, reason in left_out.items()][:_MAX_LISTED]
    if others := Counter(list(left_out.values())[_MAX_LISTED:]):
        shown.append(f"and {others.total():,} more ({_counts(others)})")
    if shown:
        hint = " To use text or dates, name them in --features or --formula."
        yield f"Columns left out: {', '.join(shown)}." + (
            hint if "text" in left_out.values() else ""
        )
    if skipped:
        yield f"Lines skipped: {_counts(skipped)}."


def sections(solution: Solution, extras: dict[str, Any]) -> Iterator[str]:
    """The text for what the JSON has beyond the fit's own figures."""
    for note in notes(extras["left_out"], extras["skipped"]):
        yield textwrap.fill(note, 88, break_on_hyphens=False)
    for hypothesis, test in extras.get("hypotheses", {}).items():
        yield f"Test of {escape_controls(hypothesis)}: {test}"
    if "anova" in extras:
        yield _format_anova(extras["anova"], len(solution.moments.targets) > 1)
    if "influence" in extras:
        yield _influence(extras["influence"], len(solution.moments.targets) > 1)
    if scores := extras.get("test"):
        yield _held_out(scores, solution)
        if "skipped" in scores:
            yield f"Held-out lines skipped: {_counts(scores['skipped'])}."


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items())


def _format_anova(rows: list[dict[str, Any]], names_targets: bool) -> str:
    table = [["Analysis of variance, type II", "sum of squares", "df", "F", "p value"]]
    for row in rows:
        name = f"{row['term']}, {row['target']}" if names_targets else row["term"]
        figures = map(format_number, (row["sum_sq"], row["df"], row["F"]))
        table.append([escape_controls(name), *figures, format_pvalue(row["pvalue"])])
    return align_columns(table)


def _influence(rows: list[dict[str, Any]], names_targets: bool) -> str:
    table = [["Most influential rows", "residual", "leverage", "studentized", "Cook's distance"]]
    for row in rows:
        place = (
            f"{row['place']}, {escape_controls(row['target'])}" if names_targets else row["place"]
        )
        figures = (row[name] for name in ("residual", "leverage", "studentized", "cooks_distance"))
        table.append([place, *(format_number(figure, 4) for figure in figures)])
    return align_columns(table)


def _held_out(scores: dict[str, Any], solution: Solution) -> str:
    labels = {"mse": "MSE", "mae": "MAE", "rmse": "RMSE", "mape": "MAPE (%)", "r2": "R²"}
    rows = [[label, *map(format_number, np.ravel(scores[name]))] for name, label in labels.items()]
    dropped = f", {scores['dropped']:,} dropped" if scores["dropped"] else ""
    return align_columns(
        [
            [
                f"Held out: {scores['count']:,} rows{dropped}",
                *map(escape_controls, solution.moments.targets),
            ],
            *rows,
        ]
    )


def as_json(fit: Solution | Solutions, extras: dict[str, Any]) -> str:
    """One object. For groups, each figure is a list with an entry for each."""
    m = fit.moments
    names = _FIGURES if m.groups is None else f"groups {_OF_GROUPS}"
    with hold_warnings():  # those become null
        summary = {name: getattr(fit, name) for name in names.split()}
    summary |= {"targets": m.targets, "count": m.count}
    return json.dumps(_plain(summary | extras), allow_nan=False)


def _plain(value: Any) -> Any:
    """A value in JSON's types, with null for NaN and infinity."""
    if isinstance(value, FTest):
        return _plain(vars(value))
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, np.ndarray):
        if value.dtype.kind != "f":
            return _plain(value.tolist())
        return np.ma.masked_invalid(value).tolist()
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, complex):
        return _plain({"real": value.real, "imag": value.imag})
    return None if isinstance(value, float) and not np.isfinite(value) else value
