"""`Moments`: the second moments of features and targets, from which everything else follows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import as_rectangular, check_finite, find_columns, format_names
from .._data.frames import Data, as_table
from .._data.inputs import make_inputs, read_members, read_table
from .._data.layout import StackLayout, count_axes
from .._data.members import Members, Runs
from .._data.options import Missing, WeightType, check_options
from .._data.pairing import reorder_by_labels
from .._data.samples import Samples
from .._data.schema import ColumnSchema, Schema
from .._numerics.arrays import Array, Statistic, freeze
from .._numerics.routes.choice import CachedEquations
from .._numerics.routes.eigen import Spectrum
from .._numerics.threads import cached_property
from .._support.public import Public
from .._support.warnings import UndefinedWarning, warn
from .known.joint import GivenStatistics, read_known_statistics
from .known.linear_model import read_linear_model
from .known.quadrature import sample_distribution
from .sampled.accumulate import accumulate
from .stacked.sources import accumulate_many
from .stacks import attach_layout, map_members, merge_stacks, reshape_stack, take_members
from .summary import MeanAndCovariance, Tally
from .surface import compute_cost, compute_gradient

Names: TypeAlias = str | int | slice | Iterable[str | int]
MemberIndex: TypeAlias = int | np.integer | slice | EllipsisType | list[int] | Array


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Moments(Public):
    """The second moments Φ = E[x xᴴ], p = E[x y*] and σ² = E|y|², with no mean removed.

    They define the cost J(θ) = E|y − θᴴx|² = σ² − 2 Re θᴴp + θᴴΦθ. The constructor takes known
    statistics, and refuses those that no random variables can have. Moments of samples add:
    ``a + b`` describes both sets of rows, and is centred if either is.

    Leading axes make a stack of problems, and broadcast. ``m[i]`` is then one of its members.

    Parameters
    ----------
    phi : array_like, shape (features, features)
    p : array_like, shape (features,) or (features, targets), optional
        Without it the target is y = 0, so that J is the output's power θᴴΦθ, as in a beamformer.
    sigma2 : float, or array_like of shape (targets,) or (targets, targets), optional
        E|y|² for all targets, or for each. The matrix E[y yᴴ] also gives the covariance between
        their errors. Without ``sigma2``, θ* and the contours' shape are known, and J is undefined.
    mean_x : float or array_like of shape (features,), optional
    mean_y : float or array_like of shape (targets,), optional
        E[x] and E[y]. With them, ``phi``, ``p`` and ``sigma2`` are covariances about these means.
        The moments are then centred, and their solution has an intercept.
    names : sequence of str, optional
        Names of the features. By default, those of a frame ``phi``.

    Attributes
    ----------
    is_centered : bool
        Whether the means have been removed, so that a solution has an intercept.

    Examples
    --------
    >>> m = Moments([[2, 1], [1, 2]], [7, 8], 42)
    >>> m.cost([2, 3]), m.eigenvalues
    (4.0, array([3., 1.]))
    >>> Moments(2, 1, 1, mean_x=10, mean_y=3).raw().phi
    array([[102.]])
    """

    summary: MeanAndCovariance
    schema: Schema
    is_centered: bool
    _internal = frozenset({"summary", "schema", "equations", "spectrum", "has_sigma2"})

    def __init__(
        self,
        phi: ArrayLike,
        p: ArrayLike | None = None,
        sigma2: ArrayLike | None = None,
        *,
        mean_x: ArrayLike | None = None,
        mean_y: ArrayLike | None = None,
        names: Iterable[str] | None = None,
    ) -> None:
        given = GivenStatistics(phi, p, sigma2, mean_x, mean_y)
        summary, schema = read_known_statistics(given, names)
        vars(self).update(summary=summary, schema=schema, is_centered=summary.has_means)

    @classmethod
    def from_samples(
        cls,
        X: Data,
        y: Data | None = None,
        weights: Data | None = None,
        *,
        data: Data | None = None,
        missing: Missing = "raise",
        weight_type: WeightType = "precision",
        by: Data | str | None = None,
    ) -> Moments:
        """Average over rows of data, which are read in blocks and never copied whole.

        Parameters
        ----------
        X, y, weights, data, missing, weight_type, by
            As for `mmse.fit`. Without ``y`` the target is 0, so that J is the output's power θᴴΦθ.
            Moments of groups add by label, over the union of their groups.

        Examples
        --------
        >>> m = Moments.from_samples([1, 2], [2, 4]) + Moments.from_samples([3], [9])
        >>> m.count, m.mean_x, m.mean_y
        (3, array([2.]), 5.0)
        """
        if y is None and not isinstance(X, str):
            y = np.zeros(_count_rows(X))
        inputs = make_inputs(X, y, data, weights=weights, by=by)
        options = check_options(missing=missing, weight_type=weight_type)
        if inputs.is_stack:
            return sum_members(read_members(inputs, options))
        return sum_moments(read_table(inputs, options))

    @classmethod
    def from_linear_model(
        cls, H: ArrayLike, signal_cov: ArrayLike, noise_cov: ArrayLike, signal_mean: ArrayLike = 0
    ) -> Moments:
        """Return the moments for estimating s from x = H s + noise, where the two are uncorrelated.

        The arguments are those of `mmse.lmmse`, stacks included, but every variance must be finite.

        Parameters
        ----------
        H : array_like, shape (..., observations, signals), or (observations,) for one signal
        signal_cov, noise_cov : float or array_like
            One variance for all components, a vector of variances, or a covariance matrix.
        signal_mean : float or array_like, shape (..., signals)
            Unless it is zero, the moments are centred, so that their solution has an intercept.

        Examples
        --------
        >>> Moments.from_linear_model([1, 1], signal_cov=4, noise_cov=1).phi
        array([[5., 4.],
               [4., 5.]])
        """
        summary, schema = read_linear_model(H, signal_cov, noise_cov, signal_mean)
        return make_moments(summary, schema, centered=bool(summary.mean.high.any()))

    @classmethod
    def from_distribution(
        cls,
        dist: object,
        features: Callable[[float], ArrayLike],
        target: Callable[[float], ArrayLike],
    ) -> Moments:
        """Return the moments of x = features(u) and y = target(u) for a random outcome u.

        Parameters
        ----------
        dist : scipy.stats distribution
            Of one variable, discrete (summed) or continuous (integrated adaptively, which can miss
            a spike in the functions that covers less than a thousandth of the probability).
            A heavy tail whose far quantiles SciPy cannot give, as F's, leaves six digits or more.
        features, target : callable
            Each maps one outcome to a number or to a sequence of numbers.

        Examples
        --------
        >>> from scipy import stats
        >>> die = Moments.from_distribution(stats.randint(1, 7), lambda u: u, lambda u: u)
        >>> round(12 * die.centered().sigma2, 12)
        35.0
        """
        moments = cls.from_samples(*sample_distribution(dist, features, target))
        return make_moments(replace(moments.summary, tally=Tally()), moments.schema)

    @property
    def equations(self) -> CachedEquations:
        """The normal equations, in units that bring the diagonal of the joint matrix near 1."""
        return self.summary.centered if self.is_centered else self.summary.raw

    @cached_property
    def spectrum(self) -> Spectrum:
        """Φ's eigenvalues above zero, and their vectors."""
        if self.summary.layout:  # a batch inside a solver has no layout, and one rank
            check_single(self)
        return Spectrum(self.equations.factorization)

    @cached_property
    def has_sigma2(self) -> bool:
        """Whether σ² is known, and so J."""
        return self.count is not None or not np.isnan(self.summary.covariance.power()).any()

    @cached_property
    def phi(self) -> Array:
        """Φ = E[x xᴴ], shape (features, features)."""
        equations = self.equations
        return freeze(equations.joint.unscale_block(equations.x, equations.x))

    @cached_property
    def p(self) -> Array:
        """E[x y*], shape (features,) or (features, targets)."""
        equations = self.equations
        return self.schema.shape_by_target(equations.joint.unscale_block(equations.x, equations.y))

    @property
    def sigma2(self) -> Statistic:
        """E|y|²: a float, or shape (targets,)."""
        return shape_cost(self, self.equations.joint.unscale_power(self.equations.y))

    @property
    def power(self) -> Array:
        """E|x|², the diagonal of Φ, shape (features,)."""
        return freeze(self.equations.joint.unscale_power(self.equations.x))

    @property
    def count(self) -> int | None:
        """The rows of positive weight, or the sum of frequencies. None for known statistics."""
        return cast("int | None", self.summary.tally.rows)

    @property
    def dropped(self) -> int:
        """The number of rows that were dropped for a missing value."""
        return cast(int, (self.summary.layout or self.summary.tally).dropped)

    @property
    def total_weight(self) -> float:
        """The sum of the rows' weights."""
        return self.summary.tally.weight.high

    @property
    def mean_x(self) -> Array | None:
        """E[x], shape (features,). It is None for known statistics given without means."""
        mean = self.summary.unscaled_mean.high[..., : self.schema.x.width]
        return freeze(mean) if self.summary.has_means else None

    @property
    def mean_y(self) -> Statistic | None:
        """E[y]: a number, or shape (targets,). It is None where `mean_x` is."""
        mean = self.summary.unscaled_mean.high[..., self.schema.x.width :]
        return self.schema.shape_by_target(mean) if self.summary.has_means else None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The features' names: those of a frame's columns, or x0, x1, …."""
        return self.schema.x.list_names("x")

    @cached_property
    def targets(self) -> tuple[str, ...]:
        """The targets' names: those of a series or a frame, or y, or y0, y1, …."""
        return self.schema.y.list_names("y")

    @property
    def shape(self) -> tuple[int, ...]:
        """The stack's axes, which come first in every result. One problem has none."""
        return self.summary.mean.high.shape[:-1]

    @property
    def groups(self) -> Array | None:
        """The sorted labels of ``by``, or None if these are not the moments of groups."""
        return self.summary.layout.groups if self.summary.layout else None

    def __getitem__(self, index: MemberIndex | tuple[MemberIndex, ...]) -> Moments:
        layout = self.summary.layout
        if not layout:
            raise TypeError("these moments are of one problem, and have no members")
        chosen = np.arange(layout.size).reshape(layout.shape)[index]
        summary = take_members(reshape_stack(self.summary, (layout.size,)), chosen)
        if chosen.ndim:
            part = StackLayout(chosen.shape, layout.get_labels(chosen), by=layout.by)
            summary = attach_layout(summary, part)
        elif summary.tally.rows == 0:
            raise ValueError(f"{layout.name_member(int(chosen))} has no rows, and so no moments")
        return make_moments(summary, self.schema, self.is_centered)

    def _gather_members(self, name: str, absent: float = np.nan) -> Array:
        """Read a property from each member of a stack. A member without rows gets ``absent``."""
        has_rows = np.broadcast_to(self.count != 0, self.shape)
        found = np.array([getattr(self[tuple(place)], name) for place in np.argwhere(has_rows)])
        values = np.full(self.shape + found.shape[1:], absent, found.dtype)
        values[has_rows] = found
        return freeze(values)

    @property
    def rank(self) -> int:
        """The rank of Φ, judged against the rounding of the input and whatever its units."""
        if self.summary.layout:
            return cast(int, self._gather_members("rank", 0))
        return self.equations.factorization.rank

    @property
    def eigenvalues(self) -> Array:
        """Φ's eigenvalues, largest first, shape (features,). Beyond the rank they are exactly 0."""
        if self.summary.layout:
            return self._gather_members("eigenvalues")
        return freeze(self.spectrum.all_values)

    @property
    def eigenvectors(self) -> Array:
        """Φ's orthonormal eigenvectors as columns, shape (features, features)."""
        if self.summary.layout:
            return self._gather_members("eigenvectors")
        return freeze(self.spectrum.all_vectors)

    def cost(self, theta: ArrayLike) -> Statistic:
        """Compute J(θ) = σ² − 2 Re θᴴp + θᴴΦθ, without cancellation.

        Parameters
        ----------
        theta : array_like, shape (..., features) or (..., features, targets)
            One θ, or a stack of them.

        Returns
        -------
        float, or ndarray of shape (...) or (..., targets)

        Examples
        --------
        >>> Moments([[2, 1], [1, 2]], [7, 8], 42).cost([[0, 0], [2, 3]])
        array([42.,  4.])
        """
        return shape_cost(self, compute_cost(self.equations, self._read_theta(theta)))

    def gradient(self, theta: ArrayLike) -> Array:
        """Compute ∇J = 2(Φθ − p), in the shape of ``theta``, which is as for `cost`.

        Examples
        --------
        >>> Moments([[2, 1], [1, 2]], [7, 8], 42).gradient([0, 0])
        array([-14., -16.])
        """
        return self.schema.shape_by_target(
            compute_gradient(self.equations, self._read_theta(theta))
        )

    def _read_theta(self, theta: ArrayLike) -> Array:
        """Check one θ or several, and return them in the shape (..., features, targets)."""
        check_single(self)
        x, y, flat = self.schema
        theta = theta if flat else reorder_by_labels(theta, y.names, "theta", axis=1)
        axis = 1 if flat and count_axes(theta) > 1 else 0  # of the features
        stack = np.atleast_1d(
            check_finite(reorder_by_labels(theta, x.names, "theta", axis), "theta")
        )
        stack = stack[..., None] if flat else stack
        if stack.shape[-2:] != (x.width, y.width):
            shape = (x.width,) if flat else (x.width, y.width)
            raise ValueError(f"theta has shape {np.shape(theta)}; it must end in {shape}")
        return stack

    def centered(self) -> Moments:
        """Return the moments of x − E[x] and y − E[y]. They keep the means, for the intercept.

        Examples
        --------
        >>> Moments.from_samples([1, 3], [10, 14]).centered().p
        array([2.])
        """
        if not self.summary.has_means:
            raise ValueError(
                "these moments were given without means, so none can be removed; "
                "give Moments the covariances, with mean_x and mean_y"
            )
        return self if self.is_centered else make_moments(self.summary, self.schema, True)

    def raw(self) -> Moments:
        """Return the moments with no mean removed, which undoes `centered`.

        Examples
        --------
        >>> Moments.from_samples([1, 3], [10, 14]).centered().raw().p
        array([26.])
        """
        return make_moments(self.summary, self.schema) if self.is_centered else self

    def target(self, which: str | int) -> Moments:
        """Return the moments of one target, as if it had been given alone and as a vector.

        Examples
        --------
        >>> Moments([[2]], [[2, 4]], [3, 10]).target(1).p
        array([4.])
        """
        (index,) = find_columns(which, self.targets, "y")
        x, y, flat = self.schema
        if flat:
            return self
        summary = self.summary.select(np.r_[: x.width, x.width + index], x.width)
        return make_moments(summary, Schema(x, y.select([index], "y"), True), self.is_centered)

    def select(self, columns: Names) -> Moments:
        """Return the moments of some features, given by name or number, in that order.

        Examples
        --------
        >>> Moments([[2, 1], [1, 2]], [7, 8], 42, names=["a", "b"]).select(["b"]).p
        array([8.])
        """
        index = self.schema.x.find_positions(columns, "the moments object")
        x, y, flat = self.schema
        if not index:
            raise ValueError("columns is empty; select at least one feature")
        schema = Schema(x.select(index, "x"), y, flat)
        summary = self.summary.select(np.r_[index, x.width : x.width + y.width], len(index))
        return make_moments(summary, schema, self.is_centered)

    def __add__(self, other: Moments) -> Moments:
        if not isinstance(other, Moments):
            return NotImplemented
        if self.summary.effects or other.summary.effects:
            raise ValueError(
                "moments with absorbed effects do not add, as more rows would change the effects; "
                "fit all the rows at once, from files or Dask if they are many"
            )
        x, y = self.schema.x.unite(other.schema.x, "x"), self.schema.y.unite(other.schema.y, "y")
        a, b = recode(self, x, y).summary, recode(other, x, y).summary
        summary = merge_stacks(a, b) if a.layout or b.layout else a.merge(b)
        centered = self.is_centered or other.is_centered
        if centered and not summary.has_means:
            raise ValueError(
                "cannot merge centred moments with ones that have no means; give both an intercept"
            )
        return make_moments(summary, Schema(x, y, self.schema.flat), centered)

    def __radd__(self, other: int) -> Moments:
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for sum()

    def __repr__(self) -> str:
        source = "known statistics" if self.count is None else f"{np.sum(self.count):,} rows"
        source += f" in a stack of shape {self.shape}" if self.shape else ""
        kind = "centred" if self.is_centered else "raw"
        columns = f"{format_names(self.targets)} from {format_names(self.names)}"
        return f"<Moments, {kind}, of {source}: {columns}>"


def make_moments(summary: MeanAndCovariance, schema: Schema, centered: bool = False) -> Moments:
    """Make the moments that have these parts, which need no checking."""
    moments = object.__new__(Moments)
    vars(moments).update(summary=summary, schema=schema, is_centered=centered)
    return moments


def sum_moments(data: Samples) -> Moments:
    """Sum the raw moments of a table, or those of each of its groups."""
    if data.groups is not None:
        return sum_members(Runs.from_groups(data))
    return make_moments(accumulate(data), data.schema)


def sum_members(members: Members) -> Moments:
    """Sum the raw moments of each member, as a stack."""
    return make_moments(accumulate_many(members), members.data.schema)


def _count_rows(X: Data) -> int:
    """Count the rows of a table, or those of each member of a stack."""
    table = as_table(X, "X")
    rows = table.column(0) if table and table.names else X
    shape = getattr(rows, "shape", None) or np.atleast_1d(as_rectangular(rows, "X")).shape
    return int(shape[max(len(shape) - 2, 0)])


def check_single(m: Moments) -> None:
    """Refuse a stack, where one problem is needed."""
    if m.shape:
        raise ValueError("this takes one problem, not a stack; choose a member, as with [0]")


def shape_cost(m: Moments, values: Array) -> Statistic:
    """Shape a result that needs σ² as the user gave y, and warn if σ² is unknown."""
    if not m.has_sigma2:
        warn("J and σ² are undefined: these moments were given no sigma2", UndefinedWarning)
    return m.schema.shape_by_target(values)


def recode(m: Moments, x: ColumnSchema, y: ColumnSchema | None = None) -> Moments:
    """Put the columns in another order, or their categories in another coding."""
    summary = m.summary
    schema = m.schema._replace(x=x, y=y or m.schema.y)
    if schema == m.schema:
        return m
    features, sums = m.schema.x.plan_recoding(x)
    if sums.shape[1]:
        summary = map_members(lambda one: one.with_features(sums), summary)
    order = features + [summary.features + i for i in m.schema.y.plan_recoding(schema.y)[0]]
    if order != list(range(summary.covariance.size)):
        summary = summary.select(np.array(order), x.width)
    return make_moments(summary, schema, m.is_centered)
