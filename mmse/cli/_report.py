"""What ``mmse fit`` prints beside a fit's own report: as text, and as JSON."""

from __future__ import annotations

import json
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from .._many.solutions import Solutions
from .._model.inference.hypotheses import FTest
from .._model.report import format_pvalue
from .._model.solution import Solution
from .._support.text import align_columns, escape_controls, format_number
from .._support.warnings import hold_warnings
from ._checks import AnovaRow, Findings, InfluentialRow

# The text lists at most this many columns that were left out. The JSON has them all.
_MAX_LISTED = 12
_LINE_WIDTH = 88
_JSON_KEYS = [
    "names",
    "coef",
    "intercept",
    "mse",
    "r2",
    "rank",
    "ridge",
    "stderr",
    "pvalues",
    "intercept_stderr",
    "intercept_pvalue",
    "dof",
    "f_statistic",
    "f_pvalue",
    "adjusted_r2",
    "residual_std",
    "aic",
    "bic",
    "condition",
    "dependent",
    "cov_type",
    "levels",
]
_JSON_KEYS_OF_GROUPS = [
    "groups",
    "names",
    "coef",
    "intercept",
    "mse",
    "r2",
    "rank",
    "stderr",
    "pvalues",
    "intercept_stderr",
    "intercept_pvalue",
    "dof",
]
_MEASURES = {"mse": "MSE", "mae": "MAE", "rmse": "RMSE", "mape": "MAPE (%)", "r2": "R²"}


def describe_unused(findings: Findings) -> Iterator[str]:
    """Say which columns and which lines were not used."""
    left_out = findings["left_out"]
    shown = [f"{name!r:.60} ({reason})" for name, reason in left_out.items()][:_MAX_LISTED]
    if others := Counter(list(left_out.values())[_MAX_LISTED:]):
        shown.append(f"and {others.total():,} more ({_format_counts(others)})")
    if shown:
        note = f"Columns left out: {', '.join(shown)}."
        if "text" in left_out.values():
            note += " To use text or dates, name them in --features or --formula."
        yield note
    if findings["skipped"]:
        yield f"Lines skipped: {_format_counts(findings['skipped'])}."


def format_findings(findings: Findings, targets: Sequence[str]) -> Iterator[str]:
    """Write the sections that follow the fit's own report."""
    for note in describe_unused(findings):
        yield textwrap.fill(note, _LINE_WIDTH, break_on_hyphens=False)
    for hypothesis, test in findings.get("hypotheses", {}).items():
        yield f"Test of {escape_controls(hypothesis)}: {test}"
    if "anova" in findings:
        yield _format_anova(findings["anova"], len(targets) > 1)
    if "influence" in findings:
        yield _format_influence(findings["influence"], len(targets) > 1)
    if "test" in findings:
        yield _format_held_out(findings["test"], targets)
        if isinstance(skipped := findings["test"].get("skipped"), dict):
            yield f"Held-out lines skipped: {_format_counts(skipped)}."


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items())


def _format_anova(rows: list[AnovaRow], names_targets: bool) -> str:
    table = [["Analysis of variance, type II", "sum of squares", "df", "F", "p value"]]
    for row in rows:
        name = f"{row.term}, {row.target}" if names_targets else row.term
        figures = map(format_number, (row.sum_sq, row.df, row.F))
        table.append([escape_controls(name), *figures, format_pvalue(row.pvalue)])
    return align_columns(table)


def _format_influence(rows: list[InfluentialRow], names_targets: bool) -> str:
    table = [["Most influential rows", "residual", "leverage", "studentized", "Cook's distance"]]
    for row in rows:
        place = f"{row.place}, {escape_controls(row.target)}" if names_targets else row.place
        figures = row.residual, row.leverage, row.studentized, row.cooks_distance
        table.append([place, *(format_number(figure, 4) for figure in figures)])
    return align_columns(table)


def _format_held_out(scores: Mapping[str, object], targets: Sequence[str]) -> str:
    title = f"Held out: {scores['count']:,} rows"
    if scores["dropped"]:
        title += f", {scores['dropped']:,} dropped"
    table = [[title, *map(escape_controls, targets)]]
    for name, label in _MEASURES.items():
        table.append([label, *map(format_number, np.array(scores[name], ndmin=1))])
    return align_columns(table)


def format_json(fit: Solution | Solutions, findings: Mapping[str, object]) -> str:
    """Write one JSON object. For groups, each figure is a list with an entry for each group."""
    m = fit.moments
    keys = [*(_JSON_KEYS if m.groups is None else _JSON_KEYS_OF_GROUPS)]
    if m.summary.effects:
        keys.append("within_r2")
    with hold_warnings():  # an undefined figure becomes null
        figures = {key: getattr(fit, key) for key in keys}
    record = {**figures, "targets": m.targets, "count": m.count, **findings}
    return json.dumps(_convert_to_json(record), allow_nan=False)


def _convert_to_json(value: object) -> object:
    """Convert a value to JSON's types, with null for NaN and infinity."""
    if isinstance(value, FTest):
        value = vars(value)
    elif isinstance(value, (AnovaRow, InfluentialRow)):
        value = value._asdict()
    elif isinstance(value, complex):
        value = {"real": value.real, "imag": value.imag}
    elif isinstance(value, np.ndarray):
        if value.dtype.kind == "f":
            return np.ma.masked_invalid(value).tolist()
        value = value.tolist()
    if isinstance(value, dict):
        return {name: _convert_to_json(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_convert_to_json, value))
    return None if isinstance(value, float) and not np.isfinite(value) else value
