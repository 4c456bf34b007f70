"""The passes over files: one for the moments, and others for what needs the residuals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import add
from typing import Any
from unicodedata import normalize

import numpy as np

from .._data.checks import check_integer
from .._data.folds import deal_consecutive_folds, deal_shuffled_folds
from .._data.groups import group_rows as runs_of
from .._data.layout import StackLayout
from .._data.members import Runs
from .._data.samples import Samples, read_samples
from .._data.schema import Schema
from .._data.terms.formula import mentioned
from .._model.inference import robust
from .._model.many.fits import one_by_one
from .._model.many.solutions import Solutions
from .._model.solution import Solution
from .._moments.many.sources import accumulate_many
from .._moments.moments import Moments
from .._moments.stacks import assemble_stack, attach_layout, take_members
from .._moments.summary import MeanAndCovariance
from .._numerics.arrays import Array
from .._support.warnings import warn
from ..selection._folds import fold_moments
from ._cells import key, kind
from ._files import Files
from ._groups import Groups
from ._rows import Rows

# A merge costs as much as many rows of every group, so pieces grow with the number of groups.
ROWS_FOR_GROUPS, ROWS_PER_GROUP = 100_000, 30


def folds(files: Files, count: int = 1, shuffle: bool = True) -> list[Moments]:
    """The raw moments of each fold. The first counts the rows that were dropped."""
    count = check_integer(count, "folds")
    totals = dict[int, Any]()
    seen = 0
    pieces = files.first()
    if count > 1 and not shuffle:
        files.check_repeatable("shuffle=False")
        length = sum(len(rows.places) for rows in pieces)
        pieces = files.again()
    for rows in pieces:
        with rows.naming_lines():
            data = _samples(files, rows)
            if count == 1:
                parts = {0: Moments.of_samples(data)}
            else:
                span = seen, data.x.rows, count
                labels = (
                    deal_shuffled_folds(*span) if shuffle else deal_consecutive_folds(*span, length)
                )
                found = fold_moments(data, True, labels, shuffle)
                parts = dict(zip(np.unique(labels).tolist(), found, strict=True))
        totals |= {fold: totals.get(fold, 0) + m.raw() for fold, m in parts.items()}
        seen += data.x.rows
    _check_levels(files, totals.values())
    found = [_finished(m) for _, m in sorted(totals.items())]
    return [found[0].with_dropped(files.reader.dropped), *found[1:]]


def grouped(files: Files) -> Moments:
    """The raw moments of each group that the labels make."""
    groups, total = Groups(), None

    def least(rows: Rows) -> int:
        count = max(len(groups.numbers), *(len(column.levels) for column in rows.labels.values()))
        return ROWS_FOR_GROUPS + ROWS_PER_GROUP * count

    for rows in files.first(least):
        with rows.naming_lines():
            members = _members(_samples(files, rows), groups.of(rows, files.reader.roles.by))
            part = Moments.of(accumulate_many(members), members.data.schema)
        total = part if total is None else total + part
    assert total is not None  # a reading without rows is refused
    _check_levels(files, [total])
    summary = _with_unused(total.summary, groups, files.reader.unused)
    for place, name in enumerate(files.reader.roles.by):
        _tell_twins(name, (label[place] for label in groups.numbers))
    labels, order = groups.labels()
    layout = StackLayout(labels.shape, labels, files.reader.dropped)
    return _finished(Moments.of(attach_layout(take_members(summary, order), layout), total.schema))


def _members(data: Samples, groups: Array) -> Runs:
    numbers, edges, order = runs_of(groups, "by")
    return Runs(data, edges[:-1], np.diff(edges), order, numbers)


def _with_unused(
    summary: MeanAndCovariance, groups: Groups, unused: Counter[tuple[str, ...]]
) -> MeanAndCovariance:
    """The stack with each group's count of dropped rows, and the groups that have no others."""
    used = slice(len(groups.numbers))
    numbers = np.array(list(map(groups.number, unused)), int)
    summary = assemble_stack(len(groups.numbers), [(used, summary)])
    np.add.at(summary.tally.dropped, numbers, np.array(list(unused.values()), int))
    return summary


def request(
    files: Files, cov_type: str | None, lags: int | None, has_ridge: bool
) -> robust.Request | None:
    """The kind of standard error, checked before any reading."""
    if len(clusters := files.reader.roles.cluster) > 1:
        raise ValueError("errors are clustered one way; give one column as cluster=...")
    if wanted := robust.request(cov_type, lags, bool(clusters), files.weight_type):
        if has_ridge:
            raise ValueError(f"a ridge biases the estimate, so it has no {wanted.kind} errors")
        files.check_repeatable(f"{wanted.kind} standard errors")
    return wanted


def with_errors(files: Files, solution: Solution, wanted: robust.Request | None) -> Solution:
    """The same fit with those standard errors."""
    if wanted is None:
        return solution
    parts = (
        _scores(solution, wanted, data, clusters)
        for _, data, clusters in _second_pass(files, solution.moments.schema)
    )
    return _robust(solution, wanted, reduce(add, parts))


def each_with_errors(files: Files, fits: Solutions, wanted: robust.Request | None) -> Solutions:
    """The same for groups. One without degrees of freedom has NaN errors, and stops no other."""
    if wanted is None:
        return fits
    groups = Groups(fits.groups)
    solutions = list(fits)
    totals = dict[int, Any]()
    layout = fits.moments.summary.layout
    assert layout is not None
    for rows, data, clusters in _second_pass(files, fits.moments.schema):
        numbers = groups.of(rows, files.reader.roles.by)
        members = _members(data, numbers)
        for k, i in enumerate(np.unique(numbers).tolist()):
            if solutions[i].inference.dof:
                own = None if clusters is None else members.own(clusters, k)
                with layout.naming(i):
                    part = _scores(solutions[i], wanted, members.member(k), own)
                totals[i] = totals[i] + part if i in totals else part

    def member(i: int) -> Solution:
        return _robust(solutions[i], wanted, totals[i]) if i in totals else solutions[i]

    return Solutions(one_by_one(layout, fits.moments.count > 0, member))


def _second_pass(files: Files, schema: Schema) -> Iterator[tuple[Rows, Samples, Array | None]]:
    """The rows in a fit's own coding, with the number of each one's cluster if there are any."""
    clusters, names = Groups(), files.reader.roles.cluster
    for rows in files.again():
        yield rows, _samples(files, rows, schema), clusters.of(rows, names) if names else None


def _scores(fit: Solution, wanted: robust.Request, data: Samples, clusters: Array | None) -> Any:
    coded = None if clusters is None else np.unique(clusters, return_inverse=True)[::-1]
    return robust.scores(fit.inference, wanted, data, coded)


def _robust(fit: Solution, wanted: robust.Request, scores: robust.Scores) -> Solution:
    return fit.with_robust(wanted, scores)


def influential(files: Files, solution: Solution, count: int) -> list[dict[str, Any]]:
    """For each target, the rows of the largest Cook's distance."""
    if obstacle := solution.inference.obstacle:
        raise ValueError(f"the rows' influence cannot be had: {obstacle}")
    targets = solution.moments.targets
    worst: dict[str, list[dict[str, Any]]] = {target: [] for target in targets}
    for rows in files.again():
        found = solution.influence(rows.columns, None, files.weights(rows))
        figures = found.residuals, found.studentized, found.cooks_distance
        residuals, studentized, cook = (f.reshape(-1, len(targets)) for f in figures)
        for k, (target, kept) in enumerate(worst.items()):
            kept += [
                {
                    "target": target,
                    "place": rows.place(i),
                    "line": int(rows.places[i]),
                    "residual": residuals[i, k],
                    "leverage": found.leverage[i],
                    "studentized": studentized[i, k],
                    "cooks_distance": cook[i, k],
                }
                for i in np.argsort(-cook[:, k])[:count]
                if not np.isnan(cook[i, k])  # a row of leverage 1 has no residual to judge
            ]
            kept[:] = sorted(kept, key=lambda row: -row["cooks_distance"])[:count]
    return [row for kept in worst.values() for row in kept]


def _samples(files: Files, rows: Rows, schema: Schema | None = None) -> Samples:
    """The rows as the core checks and encodes them, in a fit's own coding if there is one."""
    roles = files.reader.roles
    how: Any = {"weight_type": files.weight_type, "schema": schema}
    if roles.formula:
        unread = [name for name in mentioned(roles.formula) if name not in roles.fitted]
        frame, reserved = rows.frame(roles.fitted), (*roles.labels, *unread)
        return read_samples(roles.formula, frame, roles.weights, reserved=reserved, **how)
    x = rows.frame(schema.x.inputs("x") if schema else roles.features or ())
    return read_samples(x, rows.frame(roles.targets), files.weights(rows), **how)


def _finished(m: Moments) -> Moments:
    """The moments with no axis for a lone target."""
    x, y, _ = m.schema
    return Moments.of(m.summary, Schema(x, y, y.width == 1))


def _check_levels(files: Files, parts: Iterable[Moments]) -> None:
    """Look for signs that a column of text is not the category it was taken for."""
    side = reduce(lambda a, b: a.united(b, "x"), (m.schema.x for m in parts))
    for variable in side.encoding.variables if side.encoding else ():
        if variable.is_expression or not variable.is_category:  # C() vouches for its levels
            continue
        if (
            kind(variable.levels) == "numeric"
            and key(variable.name) not in files.reader.categorical
        ):
            raise ValueError(
                f"column {variable.name!r} has words in its first rows, and numbers later; give "
                "the words as missing=..., or make it a category with C() in formula=..."
            )
        _tell_twins(variable.name, variable.levels)


def _tell_twins(name: str, levels: Iterable[object]) -> None:
    """Warn of levels that may be one, typed in two ways. They may also be two, as Aa and AA are."""
    firsts: dict[str, str] = {}
    for text in (level for level in levels if isinstance(level, str)):
        if (first := firsts.setdefault(key(normalize("NFKC", text)).rstrip("."), text)) != text:
            pair = f"{first!r:.60} and {text!r:.60}"
            return warn(f"column {name!r} has {pair}, which are fitted apart", UserWarning)
