"""Moments of Dask arrays and frames, reduced as a tree. Needs the extra `dask`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import dask

from .._data.frames import Data
from .._data.members import are_names
from .._data.samples import NoRows, WeightType, clustered_samples, make_no_rows_error
from .._data.schema import Missing
from .._data.terms.formula import chunk_inputs
from .._model.inference import robust
from .._model.inference.theory import Inference
from .._model.solution import Solution
from .._moments.moments import Moments
from ._pairing import Misaligned, Pairing

__all__ = ["moments"]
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
    return Chunks(X, y, weights, by, missing, weight_type, by is not None).raw_moments()


class Total(NamedTuple):
    """A sum over some chunks, or None, and the rows dropped in those chunks that added nothing."""

    value: Any
    dropped: int = 0


class Chunks:
    """The rows of a fit that lie in Dask collections. ``labels`` are its clusters, or its groups.

    :meta private:
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        weights: Any,
        labels: Any,
        missing: Missing,
        weight_type: WeightType,
        is_grouped: bool = False,
    ) -> None:
        self._options, self._is_grouped = (missing, weight_type), is_grouped
        given = {"X": X, "y": y, "weights": weights, "labels": labels}
        frame = y if isinstance(X, str) else X
        is_listed = isinstance(labels, list) and are_names(labels, getattr(frame, "columns", ()))
        if isinstance(X, str) and hasattr(y, "npartitions") and hasattr(y, "columns"):
            names = {str(column): column for column in y.columns}
            needed = chunk_inputs(X, tuple(names), [weights, *(labels if is_listed else [labels])])
            given["y"] = y[[names[name] for name in needed]]  # so that Dask reads no others
        self._pairing = Pairing(given, shared=["labels"] if is_listed else [])

    def raw_moments(self) -> Moments:
        """The moments with no mean removed."""
        total = self.summed(partial(_grouped if self._is_grouped else _moments, self._options))
        return total.value.with_dropped(total.dropped)

    def moments(self, intercept: bool) -> Moments:
        """The moments that the model solves."""
        return self.raw_moments().with_intercept(intercept)

    def scores(self, solution: Solution, wanted: robust.Request) -> robust.Scores:
        """The sums for robust errors, from a second pass."""
        return self.summed(partial(_scores, solution.inference, wanted, self._options)).value

    def summed(self, function: Callable[..., Any]) -> Total:
        """The sum, in the rows' order, of ``function(X, y, weights, labels)`` on each chunk."""
        leaf = partial(_leaf, function)
        try:
            total = _reduced(self._pairing.mapped(leaf))
        except Misaligned:
            self._pairing.count_rows()
            total = _reduced(self._pairing.mapped(leaf))
        if total.value is None:
            raise make_no_rows_error(total.dropped)
        return total


def _moments(options: tuple[Missing, WeightType], *chunk: Any) -> Moments:
    X, y, weights, cluster = chunk
    return Moments.of_samples(clustered_samples(X, y, weights, cluster, *options)[0])


def _grouped(options: tuple[Missing, WeightType], *chunk: Any) -> Moments:
    (X, y, weights, by), (missing, weight_type) = chunk, options
    return Moments.from_samples(X, y, weights, missing=missing, weight_type=weight_type, by=by)


def _scores(
    fit: Inference, wanted: robust.Request, options: tuple[Missing, WeightType], *chunk: Any
) -> robust.Scores:
    (X, y, weights, cluster), schema = chunk, fit.estimate.moments.schema
    data, clusters = clustered_samples(X, y, weights, cluster, *options, schema=schema)
    return robust.scores(fit, wanted, data, clusters)


def _leaf(function: Callable[..., Any], *chunk: Any) -> Total:
    try:
        return Total(function(*chunk))
    except NoRows as empty:
        return Total(None, empty.dropped)


def _total(*terms: Total) -> Total:
    values = [term.value for term in terms if term.value is not None]
    return Total(reduce(add, values) if values else None, sum(term.dropped for term in terms))


def _reduced(level: list[Any]) -> Total:
    while len(level) > 1:
        starts = range(0, len(level), _FAN_IN)
        level = [dask.delayed(_total)(*level[i : i + _FAN_IN]) for i in starts]
    return _total(*dask.compute(*level))
