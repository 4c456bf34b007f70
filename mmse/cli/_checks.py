"""What ``mmse fit`` finds out beside the fit: tests, influential rows and held-out errors."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping
from operator import attrgetter
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from .. import tables
from .._model.inference.hypotheses import FTest, analyze_variance
from .._model.solution import Solution
from ..tables._files import Files
from ..tables._options import ReadingKeywords


class InfluentialRow(NamedTuple):
    """One row's influence on one target."""

    target: str
    place: str  # such as "t.csv: line 7"
    line: int
    residual: complex
    leverage: float
    studentized: complex
    cooks_distance: float


class AnovaRow(NamedTuple):
    """The test of one term, for one target."""

    target: str
    term: str
    sum_sq: float
    df: float
    F: float
    pvalue: float


class Findings(TypedDict):
    """What is reported beside the fit. The keys here and in the rows are those of the JSON."""

    left_out: dict[str, str]
    dropped: int
    skipped: dict[str, int]
    hypotheses: NotRequired[dict[str, FTest]]
    anova: NotRequired[list[AnovaRow]]
    influence: NotRequired[list[InfluentialRow]]
    test: NotRequired[Mapping[str, object]]


def account_for_lines(files: Files) -> Findings:
    """Tell which columns and lines of the files were not used."""
    reader = files.reader
    return Findings(
        left_out=dict(reader.left_out), dropped=reader.dropped, skipped=dict(reader.skipped)
    )


def run_checks(args: Namespace, files: Files, fit: Solution, keywords: ReadingKeywords) -> Findings:
    """Make the checks that the command was asked for."""
    findings = account_for_lines(files)
    if (args.hypothesis or args.anova) and fit.inference.obstacle:
        flag = "--hypothesis" if args.hypothesis else "--anova"
        raise ValueError(f"{flag} cannot be tested: {fit.inference.obstacle}")
    if args.hypothesis:
        findings["hypotheses"] = {_spell_out(words): fit.test(words) for words in args.hypothesis}
    if args.anova:
        findings["anova"] = _list_anova_rows(fit)
    if args.influence:
        findings["influence"] = _find_influential_rows(files, fit, args.influence)
    if args.test:
        findings["test"] = tables.score(fit, args.test, files.reader.roles.weights, **keywords)
    return findings


def _spell_out(hypothesis: list[str]) -> str:
    """Write a hypothesis as equations, where a bare name says that its coefficients are zero."""
    return ", ".join(word if "=" in word else f"{word} = 0" for word in hypothesis)


def _list_anova_rows(fit: Solution) -> list[AnovaRow]:
    terms, columns = analyze_variance(fit.inference)
    return [
        AnovaRow(target, term, **{name: values[i, k].item() for name, values in columns.items()})
        for k, target in enumerate(fit.moments.targets)
        for i, term in enumerate(terms)
    ]


def _find_influential_rows(files: Files, fit: Solution, count: int) -> list[InfluentialRow]:
    """Read the files again, and return for each target the rows of largest Cook's distance."""
    if obstacle := fit.inference.obstacle:
        raise ValueError(f"the rows' influence cannot be had: {obstacle}")
    targets = fit.moments.targets
    worst: list[list[InfluentialRow]] = [[] for _ in targets]
    for rows in files.again():
        found = fit.influence(rows.columns, None, files.weights(rows))
        residuals = found.residuals.reshape(-1, len(targets))
        studentized = found.studentized.reshape(-1, len(targets))
        cook = found.cooks_distance.reshape(-1, len(targets))
        for k, target in enumerate(targets):
            candidates = [
                InfluentialRow(
                    target,
                    rows.describe_place(i),
                    int(rows.places[i]),
                    residuals[i, k],
                    found.leverage[i],
                    studentized[i, k],
                    cook[i, k],
                )
                for i in np.argsort(-cook[:, k])[:count]
                if not np.isnan(cook[i, k])  # a row of leverage 1 has no residual to judge
            ]
            ranked = sorted(worst[k] + candidates, key=attrgetter("cooks_distance"), reverse=True)
            worst[k] = ranked[:count]
    return [row for kept in worst for row in kept]
