"""The passes over files: one for the moments, and others for what needs the residuals."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from operator import add
from unicodedata import normalize

import numpy as np

from .._data.checks import check_integer
from .._data.folds import deal_consecutive_folds, deal_shuffled_folds
from .._data.groups import Groups, RowLabels, group_rows
from .._data.inputs import Inputs, read_table
from .._data.layout import StackLayout
from .._data.options import Options
from .._data.samples import Samples
from .._data.schema import Schema
from .._data.time_order import check_time_order
from .._moments.derived import with_dropped
from .._moments.moments import Moments, make_moments, sum_moments
from .._moments.stacks import assemble_stack, attach_layout, merge_into_members, take_members
from .._moments.summary import MeanAndCovariance
from .._numerics.arrays import Array
from .._numerics.threads import Sum
from .._support.errors import mention
from .._support.warnings import warn
from ..selection._folds import sum_fold_moments
from ._binary import read_stored_indexes
from ._cells import fold_name, judge_kind
from ._files import Files
from ._rows import FileRows, are_plain_numbers, convert_groups, read_labels

# A merge costs as much as many rows of every group, so pieces grow with the number of groups.
ROWS_FOR_GROUPS, ROWS_PER_GROUP = 100_000, 30


class InFiles:
    """The rows of a fit that lie in files. It is a source for the driver."""

    def __init__(self, files: Files, options: Options) -> None:
        if options.is_robust:
            files.check_repeatable(f"{options.cov_type} standard errors")
        if options.effects:
            files.check_repeatable("absorbed effects")
        self._files = files
        self._options = options
        self._numeric = set(files.reader.roles.labels)  # until the first pass finds other labels

    def sum_moments(self) -> Moments:
        """Sum the raw moments of the table, or of each of its groups."""
        if self._files.reader.roles.by:
            return self._sum_groups()
        m = self.sum_folds(1)[0]
        if self._options.cov_type == "HAC":
            for index in read_stored_indexes(self._files.paths):
                check_time_order(index)
        return m

    def sum_folds(self, count: int, shuffle: bool = True) -> list[Moments]:
        """Sum the raw moments of each fold. The first counts the rows that were dropped."""
        files = self._files
        count = check_integer(count, "folds")
        pieces = self._read_first()
        if count > 1 and not shuffle:
            files.check_repeatable(mention("shuffle", False))
            length = sum(len(rows.places) for rows in pieces)
            pieces = files.again()
        totals: dict[int, Moments] = {}
        seen = 0
        for rows in pieces:
            with rows.locate_errors():
                data = self._encode(rows)
                if count == 1:
                    parts = {0: sum_moments(data)}
                else:
                    span = seen, data.x.rows, count
                    folds = (
                        deal_shuffled_folds(*span)
                        if shuffle
                        else deal_consecutive_folds(*span, length)
                    )
                    found = sum_fold_moments(data, True, folds, shuffle)
                    parts = dict(zip(np.unique(folds).tolist(), found, strict=True))
            for fold, m in parts.items():
                totals[fold] = totals[fold] + m.raw() if fold in totals else m.raw()
            seen += data.x.rows
        _check_levels(files, totals.values())
        first, *others = (_finish_schema(files, m) for _, m in sorted(totals.items()))
        return [with_dropped(first, files.reader.dropped), *others]

    def sum_chunks(self, function: Callable[[Samples], Sum], schema: Schema) -> Sum:
        """Read the files again in a fit's own coding, and add up ``function`` of each chunk."""
        roles = self._files.reader.roles

        def apply(rows: FileRows) -> Sum:
            clusters = tuple(read_labels(rows, [name], self._numeric) for name in roles.cluster)
            groups = _group(read_labels(rows, roles.by, self._numeric)) if roles.by else None
            return function(self._encode(rows, schema)._replace(groups=groups, clusters=clusters))

        return _add_pairwise(map(apply, self._files.again()))

    def _read_first(self, least: Callable[[FileRows], int] | None = None) -> Iterator[FileRows]:
        """Make the first reading, and note which columns of labels hold only numbers."""
        for rows in self._files.first(least):
            for name in list(self._numeric):
                column = rows.labels[name]
                if not are_plain_numbers(column.levels[i] for i in np.unique(column.codes)):
                    self._numeric.remove(name)
            yield rows

    def _sum_groups(self) -> Moments:
        reader = self._files.reader
        total: Moments | None = None

        def count_least_rows(rows: FileRows) -> int:
            so_far = 0 if total is None else total.shape[0]
            groups = max(so_far, *(len(column.levels) for column in rows.labels.values()))
            return ROWS_FOR_GROUPS + ROWS_PER_GROUP * groups

        for rows in self._read_first(count_least_rows):
            with rows.locate_errors():
                groups = _group(read_labels(rows, reader.roles.by))
                part = sum_moments(self._encode(rows)._replace(groups=groups))
            total = part if total is None else total + part
        assert total is not None  # a reading without rows is refused
        _check_levels(self._files, [total])
        return _finish_schema(self._files, self._finish_groups(total))

    def _finish_groups(self, total: Moments) -> Moments:
        """Give the groups their final labels and their counts of dropped rows.

        A group whose rows were all dropped is kept, with no moments.
        """
        reader = self._files.reader
        by = reader.roles.by
        assert total.groups is not None
        used = [label if len(by) > 1 else (label,) for label in total.groups.tolist()]
        texts = [*used, *reader.unused]
        for name, column in zip(by, zip(*texts, strict=True), strict=True):
            _warn_of_twins(name, column)
            if not are_plain_numbers(column):
                self._numeric.discard(name)
        places, labels, names = convert_groups(texts, by, self._numeric)
        summary = _merge_by_place(total.summary, places[: len(used)], len(labels))
        np.add.at(
            summary.tally.dropped, places[len(used) :], np.array([*reader.unused.values()], int)
        )
        layout = StackLayout(labels.shape, labels, reader.dropped, by=names)
        return make_moments(attach_layout(summary, layout), total.schema)

    def _encode(self, rows: FileRows, schema: Schema | None = None) -> Samples:
        """Check and encode some rows, in a fit's own coding if there is one."""
        roles = self._files.reader.roles
        if roles.formula:
            inputs = Inputs(roles.formula, rows.select(roles.fitted), roles.weights)
        else:
            x = rows.select(schema.x.list_inputs("x") if schema else roles.features or ())
            inputs = Inputs(x, rows.select(roles.targets), self._files.weights(rows))
        # Chunks add up in the coding that has a reference level, whatever the model's is.
        options = self._options if schema else self._options._replace(intercept=True)
        return read_table(inputs, options, schema, left_out=roles.reserved)


def _group(labels: RowLabels) -> Groups:
    """Return the rows of each label."""
    groups = group_rows(labels.codes, "by")
    return groups._replace(labels=labels.labels[groups.labels], names=labels.names)


def _merge_by_place(members: MeanAndCovariance, places: Array, count: int) -> MeanAndCovariance:
    """Return a stack of ``count`` with each member at its place. Any that share one are merged."""
    total = None
    left = np.arange(len(places))
    while len(left):
        distinct, firsts = np.unique(places[left], return_index=True)
        part = take_members(members, left[firsts])
        if total is None:
            total = assemble_stack(count, [(distinct, part)])
        else:
            total = merge_into_members(total, distinct, part)
        left = np.delete(left, firsts)
    assert total is not None
    return total


def _add_pairwise(terms: Iterable[Sum]) -> Sum:
    """Add terms in order, as a balanced tree, since sums by label grow with the labels in them."""
    pending: list[Sum] = []
    for count, term in enumerate(terms, 1):
        pending.append(term)
        while count % 2 == 0:
            later = pending.pop()
            pending[-1] = pending[-1] + later
            count //= 2
    return reduce(add, pending)


def _finish_schema(files: Files, m: Moments) -> Moments:
    """Record the files' date formats, and give a single target no axis of targets."""
    x, y = map(files.reader.attach_date_formats, (m.schema.x, m.schema.y))
    return make_moments(m.summary, Schema(x, y, y.width == 1))


def _check_levels(files: Files, parts: Iterable[Moments]) -> None:
    """Look for signs that a column of text is not the category it was taken for."""
    side = reduce(lambda a, b: a.unite(b, "x"), (m.schema.x for m in parts))
    for variable in side.encoding.variables if side.encoding else ():
        # C() vouches for its levels, and a boolean's are not words among numbers.
        if variable.is_expression or files.reader.roles.kinds.get(variable.name) != "text":
            continue
        if (
            judge_kind(variable.levels) == "numeric"
            and fold_name(variable.name) not in files.reader.categorical
        ):
            raise ValueError(
                f"column {variable.name!r} has words in its first rows, and numbers later; give "
                "the words as "
                + mention("missing")
                + ", or make it a category with C() in "
                + mention("formula")
            )
        _warn_of_twins(variable.name, variable.levels)


def _warn_of_twins(name: str, levels: Iterable[object]) -> None:
    """Warn of levels that may be one, typed in two ways. They may also be two, as Aa and AA are."""
    firsts: dict[str, str] = {}
    for text in (level for level in levels if isinstance(level, str)):
        first = firsts.setdefault(fold_name(normalize("NFKC", text)).rstrip("."), text)
        if first != text:
            pair = f"{first!r:.60} and {text!r:.60}"
            return warn(f"column {name!r} has {pair}, which are fitted apart", UserWarning)
