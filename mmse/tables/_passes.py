"""The passes over files: one for the moments, and others for what needs the residuals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from operator import add
from typing import Any
from unicodedata import normalize

import numpy as np

from .._data.checks import check_integer
from .._data.folds import deal_consecutive_folds, deal_shuffled_folds
from .._data.groups import RowLabels, encode_labels
from .._data.groups import group_rows as runs_of
from .._data.layout import StackLayout
from .._data.members import Runs
from .._data.options import Options
from .._data.samples import Samples, read_samples
from .._data.schema import Schema
from .._data.terms.formula import mentioned
from .._driver import Sum
from .._model.solution import Solution
from .._moments.derived import with_dropped
from .._moments.moments import Moments, make_moments, sum_moments
from .._moments.stacked.sources import accumulate_many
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
                parts = {0: sum_moments(data)}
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
    return [with_dropped(found[0], files.reader.dropped), *found[1:]]


def grouped(files: Files) -> Moments:
    """The raw moments of each group that the labels make."""
    groups, total = Groups(), None

    def least(rows: Rows) -> int:
        count = max(len(groups.numbers), *(len(column.levels) for column in rows.labels.values()))
        return ROWS_FOR_GROUPS + ROWS_PER_GROUP * count

    for rows in files.first(least):
        with rows.naming_lines():
            members = _members(_samples(files, rows), groups.of(rows, files.reader.roles.by))
            part = make_moments(accumulate_many(members), members.data.schema)
        total = part if total is None else total + part
    assert total is not None  # a reading without rows is refused
    _check_levels(files, [total])
    summary = _with_unused(total.summary, groups, files.reader.unused)
    for place, name in enumerate(files.reader.roles.by):
        _tell_twins(name, (label[place] for label in groups.numbers))
    labels, order = groups.labels()
    layout = StackLayout(labels.shape, labels, files.reader.dropped)
    return _finished(
        make_moments(attach_layout(take_members(summary, order), layout), total.schema)
    )


def _members(data: Samples, groups: Array) -> Runs:
    numbers, edges, order, _ = runs_of(groups, "by")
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


class InFiles:
    """The rows of a fit that lie in files. It is a source for the driver."""

    def __init__(self, files: Files, options: Options) -> None:
        if len(files.reader.roles.cluster) > 1:
            raise ValueError("errors are clustered one way; give one column as cluster=...")
        if options.is_robust:
            files.check_repeatable(f"{options.cov_type} standard errors")
        self._files = files
        self._groups: Array | None = None

    def sum_moments(self) -> Moments:
        """Sum the raw moments of the table, or of each of its groups."""
        if not self._files.reader.roles.by:
            return folds(self._files)[0]
        moments = grouped(self._files)
        self._groups = moments.groups
        return moments

    def sum_chunks(self, function: Callable[[Samples], Sum], schema: Schema) -> Sum:
        """Read the files again in a fit's own coding, and add up ``function`` of each chunk."""
        return reduce(add, map(function, self._read_again(schema)))

    def _read_again(self, schema: Schema) -> Iterator[Samples]:
        roles = self._files.reader.roles
        groups = Groups(self._groups)
        ways = {name: Groups() for name in roles.cluster}
        for rows in self._files.again():
            data = _samples(self._files, rows, schema)
            numbers = (known.of(rows, [name]) for name, known in ways.items())
            data = data._replace(
                clusters=tuple(RowLabels(*encode_labels(n, "cluster")) for n in numbers)
            )
            if self._groups is not None:
                runs = runs_of(groups.of(rows, roles.by), "by")
                data = data._replace(groups=runs._replace(labels=self._groups[runs.labels]))
            yield data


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
    return make_moments(m.summary, Schema(x, y, y.width == 1))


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
