"""The exact fall in J* from adding a feature."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._data.checks import find_columns
from .._model.solution import Solution
from .._moments.moments import Moments, check_single
from .._moments.surface import compute_gains
from .._numerics.arrays import Array, Statistic, freeze
from .._support.text import align_columns, escape_controls, format_number, make_encodable


@dataclass(frozen=True, eq=False)
class Gain:
    """What each candidate would add to the features in use. Printing it gives a table.

    Attributes
    ----------
    names : tuple of str
        The candidates, in the order of their columns.
    gain : ndarray, shape (candidates,) or (candidates, targets)
        The exact fall in J* from adding each one.
    correlation : ndarray, shaped as ``gain``
        Each one's own correlation with y, about the mean if the moments are centred. It is 0 for a
        column with no power.
    redundancy : ndarray, shape (candidates,)
        The share of each one's power that the features in use explain, from 0 to 1.
    given : tuple of str
        The features in use.
    mse : float or ndarray of shape (targets,)
        J* with those features alone.

    Examples
    --------
    >>> gain(Moments([[2, 1], [1, 2]], [7, 8], 42))["x1"]
    32.0
    """

    names: tuple[str, ...]
    gain: Array
    correlation: Array
    redundancy: Array
    given: tuple[str, ...]
    mse: Statistic

    def __getitem__(self, name: str) -> Statistic:
        return freeze(self.gain[find_columns(name, self.names, "the table of gains")[0], ...])

    def __str__(self) -> str:
        columns = zip(self.names, self.gain, self.correlation, self.redundancy, strict=True)
        rows = [
            [escape_controls(name), *(_format_values(value) for value in values)]
            for name, *values in columns
        ]
        table = align_columns(
            [["candidate", "fall in J*", "correlation with y", "redundancy"], *rows]
        )
        given = escape_controls(", ".join(self.given)) or "nothing"
        return make_encodable(f"J* = {_format_values(self.mse)} given {given}\n\n{table}")


def gain(m: Moments | Solution, given: Sequence[str | int] = ()) -> Gain:
    """Return the exact fall in J* from adding each other feature to those ``given``.

    With x̃ and ỹ the parts of a candidate and of y that the given features leave unexplained,
    the fall is |E[x̃ ỹ*]|² / E|x̃|².

    Parameters
    ----------
    m : Moments or Solution
        Pass ``m.centered()``, or a fit, for a model with an intercept.
    given : sequence of str or int
        The features in use.

    Examples
    --------
    >>> gain(Moments([[2, 1], [1, 2]], [7, 8], 42), given=[0]).gain
    array([13.5])
    """
    m = m.moments if isinstance(m, Solution) else m
    if not isinstance(m, Moments):
        raise TypeError("m must be Moments or a Solution, such as mmse.fit(X, y)")
    check_single(m)
    used = np.unique(m.schema.x.find_positions(given, "m")).astype(int)
    others = np.setdiff1d(np.arange(len(m.names)), used)
    found = compute_gains(m.equations, used)
    return Gain(
        names=tuple(m.names[i] for i in others),
        gain=m.schema.shape_by_target(found.fall[others]),
        correlation=m.schema.shape_by_target(found.correlation[others]),
        redundancy=freeze(found.redundancy[others]),
        given=tuple(m.names[i] for i in used),
        mse=m.schema.shape_by_target(found.cost),
    )


def _format_values(values: Statistic) -> str:
    return ", ".join(format_number(value, 4) for value in np.ravel(values))
