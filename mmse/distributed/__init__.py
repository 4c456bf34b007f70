"""Moments of Dask arrays and frames, reduced as a tree. Needs the extra `dask`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from itertools import chain
from operator import add, methodcaller
from typing import Any, NamedTuple

import dask

from .._data.arguments import are_names
from .._data.frames import Data, as_table
from .._data.identifiers import JUDGED_ROWS, UNNAMED, list_identifiers, may_be_identifier
from .._data.inputs import Inputs, read_table
from .._data.options import Missing, Options, WeightType, check_options
from .._data.samples import NoRows, Samples, make_no_rows_error
from .._data.schema import Schema
from .._data.terms.formula import list_chunk_inputs
from .._moments.derived import with_dropped
from .._moments.moments import Moments, sum_moments
from .._numerics.threads import Sum
from ._pairing import Misaligned, Pairing

__all__ = ["moments"]
# Each task adds this many totals, which keeps both the tree and each task small.
_FAN_IN = 8


def moments(
    X: Data,
    y: Data,
    weights: Data | None = None,
    *,
    missing: Missing = "raise",
    weight_type: WeightType = "precision",
    by: Data | str | None = None,
) -> Moments:
    """The moments of data that is spread over chunks, computed by Dask's current scheduler.

    Each chunk is reduced where it lies, and only matrices of the size of Φ travel.

    Parameters
    ----------
    X : Dask array or frame, shape (rows, features) or (rows,), or a formula
    y : Dask array, series or frame, shape (rows,) or (rows, targets), or the formula's frame
    weights : Dask array or series, shape (rows,), optional
        Each may be chunked in any way, or be in memory. Rows are paired by position, and any
        indexes must agree.
    missing, weight_type, by
        As for `mmse.fit`.

    Returns
    -------
    Moments

    Examples
    --------
    >>> import dask.array as da
    >>> moments(da.arange(6, chunks=4), da.ones(6, chunks=1)).p
    array([2.5])
    """
    options = check_options(missing=missing, weight_type=weight_type)
    return OnDask(Inputs(X, y, weights, by), options).sum_moments()


class Total(NamedTuple):
    """A sum over some chunks, or None, and the rows dropped in those chunks that added nothing."""

    value: Any
    dropped: int = 0


class OnDask:
    """The rows of a fit that lie in Dask collections. It is a source for the driver.

    :meta private:
    """

    def __init__(self, inputs: Inputs, options: Options) -> None:
        if inputs.is_stack:
            raise ValueError("Dask takes no stack axes; compute() the arrays first")
        self._options = options
        X, y = inputs.X, inputs.y
        given = inputs._asdict()
        frame = y if isinstance(X, str) else X
        is_frame = hasattr(frame, "npartitions") and hasattr(frame, "columns")
        levels = [frame.index.name] if is_frame and isinstance(frame.index.name, str) else []
        known = [*getattr(frame, "columns", ()), *levels]
        listed = [key for key in ("by", "cluster") if are_names(given[key], known)]
        self._left_out = None
        if isinstance(X, str) and is_frame:
            self._left_out = _list_identifiers(y) if "." in X else []
            lists = (given[key] for key in listed if not isinstance(given[key], str))
            reserved = [*inputs[2:], *chain(*lists), *levels, *self._left_out]
            names = {str(column): column for column in y.columns}
            needed = list_chunk_inputs(X, [*names, *levels], reserved)
            given["y"] = y[[names[n] for n in needed if n in names]]  # Dask then reads no others
        self._pairing = Pairing(given, shared=listed)

    def sum_moments(self) -> Moments:
        """Sum the raw moments of the table, or of each of its groups."""
        # Chunks add up in the coding that has a reference level, whatever the model's is.
        total = self._sum(sum_moments, self._options._replace(intercept=True), None)
        return with_dropped(total.value, total.dropped)

    def sum_chunks(self, function: Callable[[Samples], Sum], schema: Schema) -> Sum:
        """Add up ``function`` of each chunk, in the rows' order and in a fit's own coding."""
        return self._sum(function, self._options, schema).value

    def _sum(
        self, function: Callable[[Samples], Sum], options: Options, schema: Schema | None
    ) -> Total:
        read = partial(read_table, options=options, schema=schema, left_out=self._left_out)
        leaf = partial(_apply_to_chunk, function, read)
        try:
            total = _compute_tree(self._pairing.make_tasks(leaf))
        except Misaligned:
            self._pairing.count_rows()
            total = _compute_tree(self._pairing.make_tasks(leaf))
        if total.value is None:
            raise make_no_rows_error(total.dropped)
        return total


def _list_identifiers(frame: Any) -> list[str]:
    """Judge once, by the first rows of the whole frame, which columns only number the rows."""
    names = [n for n in frame.columns if may_be_identifier(str(n)) or UNNAMED.fullmatch(str(n))]
    if not names:
        return []
    heads = frame[names].map_partitions(methodcaller("head", JUDGED_ROWS)).compute()
    table = as_table(heads, "the frame")
    return list_identifiers(table) if table else []


def _apply_to_chunk(
    function: Callable[[Samples], Sum], read: Callable[[Inputs], Samples], *chunk: Any
) -> Total:
    try:
        return Total(function(read(Inputs(*chunk))))
    except NoRows as empty:
        return Total(None, empty.dropped)


def _add_totals(*terms: Total) -> Total:
    values = [term.value for term in terms if term.value is not None]
    return Total(reduce(add, values) if values else None, sum(term.dropped for term in terms))


def _compute_tree(level: list[Any]) -> Total:
    """Add the chunks' totals as a tree, in order, and compute it."""
    while len(level) > 1:
        starts = range(0, len(level), _FAN_IN)
        level = [dask.delayed(_add_totals)(*level[i : i + _FAN_IN]) for i in starts]
    return _add_totals(*dask.compute(*level))
