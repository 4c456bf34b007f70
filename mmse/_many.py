"""`fit` for stacks and groups, and `rolling`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._data.checks import check_integer
from ._data.frames import Data
from ._data.groups import encode_labels
from ._data.layout import has_stack_axes
from ._data.members import Members
from ._data.samples import WeightType, clustered_samples
from ._data.schema import Missing
from ._model.inference import robust
from ._model.inference.robust import CovType
from ._model.many.fits import Options, one_by_one, together
from ._model.many.solutions import Solutions, warn_if_singular
from ._model.solution import Solution
from ._model.solver import compute_estimate, solve_quietly, solved_stack
from ._moments.many.sources import PrecomputedMoments, Summed, accumulate_many
from ._moments.many.windows import Windows
from ._moments.moments import Moments
from ._numerics.routes.stacked import WIDEST


def rolling(
    X: Data,
    y: Data,
    window: int | None,
    min_rows: int | None = None,
    *,
    weights: Data | None = None,
    intercept: bool = True,
    ridge: ArrayLike = 0.0,
    missing: Missing = "raise",
    weight_type: WeightType = "precision",
    cov_type: CovType | None = None,
    lags: int | None = None,
    cluster: Data | None = None,
    constraints: tuple[ArrayLike, ArrayLike] | None = None,
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None,
) -> Solutions:
    """One fit for each row, of the window that ends there.

    A value that has left the window leaves no trace, however large. The result keeps a copy of the
    rows, and no Φ for each.

    Parameters
    ----------
    X, y
        One table, as for `fit`.
    window : int or None
        The number of rows, absent ones included. With None each window starts at the first row.
    min_rows : int, optional
        A window with fewer rows present has NaN figures. By default this is ``window``, or for None
        the number of parameters.
    weights, intercept, ridge, missing, weight_type, cov_type, lags, cluster, constraints, bounds
        As for `fit`.

    Returns
    -------
    Solutions, of shape (rows,)

    Examples
    --------
    >>> rolling([0, 1, 2, 3], [0, 1, 3, 6], 2).coef.ravel().round(12)
    array([nan,  1.,  2.,  3.])
    """
    wanted = robust.request(cov_type, lags, cluster is not None, weight_type)
    if has_stack_axes(X, y):
        raise ValueError("rolling takes one table, with no stack axes; call it for each table")
    length = None if window is None else check_integer(window, "window")
    data, clusters = clustered_samples(X, y, weights, cluster, missing, weight_type, intercept)
    if min_rows is None:
        min_rows = length or data.x.width + bool(intercept and data.schema.x.has_constant)
    least = check_integer(min_rows, "min_rows", 1, length or np.inf)
    source = Windows(data, length or data.x.rows, least)
    options = Options.checked(source.layout, source.schema, ridge, None, constraints, bounds)
    return fit_many(source.members, intercept, options, wanted, clusters and clusters[0], source)


def fit_many(
    members: Members,
    intercept: bool,
    options: Options,
    wanted: robust.Request | None,
    clusters: Any,
    windows: Windows | None = None,
) -> Solutions:
    """The members' fits: together, unless they are wide, or an option takes one at a time."""
    x, y = members.data.x, members.data.y
    intercept = intercept and members.data.schema.x.has_constant
    if x.encoding:
        x.encoding.check_levels(members.data.rows_present)
    is_bulk = wanted is None and 0 < x.width <= WIDEST - y.width
    if is_bulk and options.are_plain:
        fits: Any = together(windows or Summed(members), intercept, options.ridge, compute_estimate)
    elif is_bulk and options.are_constraints and not windows:  # which keep no Φ for each row
        source = PrecomputedMoments(accumulate_many(members), members.data.schema, members.layout)
        fits = solved_stack(source, intercept, options)
    else:
        if windows:
            members.data.magnitudes()  # names a NaN by its row in the table
        has_fit = windows.has_fit if windows else members.has_rows()
        alone = _Alone(members, intercept, options, wanted, clusters)
        fits = one_by_one(members.layout, has_fit, alone, keep=windows is None)
    return warn_if_singular(fits, options)


@dataclass(eq=False)
class _Alone:
    """One member's fit, by the code of a single fit."""

    members: Members
    intercept: bool
    options: Options
    wanted: robust.Request | None
    clusters: Any

    def __call__(self, index: int) -> Solution:
        data = self.members.member(index)
        moments = Moments.of_samples(data).with_intercept(self.intercept)
        solution = solve_quietly(moments, *self.options.of(index))
        inference = solution.inference
        if self.wanted is None or (inference.obstacle and not inference.dof):
            return solution  # one member without degrees of freedom has NaN errors, and stops none
        clusters = None
        if self.clusters is not None:
            clusters = encode_labels(self.members.own(self.clusters, index), "cluster")
            if (clusters[0] < 0).any():
                raise ValueError("cluster has a missing value; drop or fill it")
        scores = robust.scores(solution.inference, self.wanted, data, clusters)
        return solution.with_robust(self.wanted, scores)
