"""`Solutions`: many fits, with the figures of `Solution` gathered into arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike

from .._data.frames import Data
from .._data.groups import locate_groups
from .._data.layout import StackLayout
from .._data.options import Missing
from .._model import storage
from .._model.solution import Solution
from .._moments.moments import Moments, make_moments
from .._moments.stacks import attach_layout
from .._numerics.arrays import Array, freeze
from .._numerics.threads import cached_property
from .._support.files import PathLike
from .._support.text import make_encodable
from .._support.warnings import RankWarning, UndefinedWarning, hold_warnings, warn
from . import records, report
from .fits import Fits, MemberOptions
from .predictions import intervals, predictions

if TYPE_CHECKING:
    import pandas


def _figure(name: str, like: str = "mse") -> Any:
    """A property that gathers `Solution`'s of that name. Without any fit it is shaped ``like``."""

    def gather(self: Solutions) -> Array:
        return self.gathered(attrgetter(name), like)

    gather.__doc__ = f"Each member's `Solution.{name}`, after the stack's axes."
    return cached_property(gather)


@dataclass(frozen=True, repr=False, eq=False)
class Solutions:
    """Many fits, as `fit`, `solve` and `rolling` return them. It is immutable.

    Each figure is that of `Solution`, after the stack's axes. ``fits[i]`` is a `Solution`, and a
    slice or a mask gives `Solutions`. A member without rows enough for a fit has NaN figures and
    rank 0. It cannot be indexed, and iteration gives None for it.

    Examples
    --------
    >>> import mmse
    >>> fits = mmse.fit([0, 1, 0, 1], [1, 3, 5, 4], by=["a", "a", "b", "b"])
    >>> fits.coef, fits.intercept
    (array([[ 2.],
           [-1.]]), array([1., 5.]))
    >>> fits.group("b").predict([2])
    array([3.])
    """

    fits: Fits
    chosen: Array | None = None  # the members' numbers, if these are only some of them

    @cached_property
    def index(self) -> Array:
        """The members' numbers, in the stack's shape.

        :meta private:
        """
        layout = self.fits.layout
        return np.arange(layout.size).reshape(layout.shape) if self.chosen is None else self.chosen

    @property
    def shape(self) -> tuple[int, ...]:
        """The stack's axes."""
        return self.fits.layout.shape if self.chosen is None else self.chosen.shape

    @property
    def groups(self) -> Array | None:
        """The sorted labels of ``by``, one for each member, or None if these are not groups."""
        groups = self.fits.layout.groups
        return None if groups is None else freeze(groups[self.index])

    @property
    def names(self) -> tuple[str, ...]:
        """The features' names."""
        return self.fits.schema.x.shown("x")

    def __len__(self) -> int:
        return self.shape[0]

    @overload
    def __getitem__(self, index: SupportsIndex) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> Solutions: ...
    @overload
    def __getitem__(self, index: object) -> Any: ...
    def __getitem__(self, index: Any) -> Solution | Solutions:
        if isinstance(index, str):
            raise TypeError(f"members are indexed by position; for a label use group({index!r})")
        chosen = self.index[index]
        if chosen.ndim:
            return Solutions(self.fits, chosen)
        if not self.fits.has_fit[chosen]:
            raise ValueError(f"{self.fits.layout.name(chosen)} has too few rows, and so no fit")
        return self.fits.member(int(chosen))

    def __iter__(self) -> Iterator[Any]:
        for place, chosen in enumerate(self.index):
            yield self[place] if chosen.ndim or self.fits.has_fit[chosen] else None

    def group(self, label: object) -> Solution:
        """The fit of the group that has this label.

        Examples
        --------
        >>> import mmse
        >>> mmse.fit([0, 1, 0, 1], [1, 3, 5, 4], by=[7, 7, 9, 9]).group(9).intercept
        5.0
        """
        return self[locate_groups(self.groups, [label], "label")[0]]

    def _known(self, values: Array, has_targets: bool = True) -> Array:
        """A result that has the members last, with the stack's axes first."""
        values.setflags(write=False)
        values = np.moveaxis(values, -1, 0)
        values = values[..., 0] if has_targets and self.fits.schema.flat else values
        if self.chosen is None:
            return freeze(values.reshape(self.shape + values.shape[1:]))
        return freeze(values[self.chosen])

    @cached_property
    def theta(self) -> Array:
        """θ*, shape (..., features) or (..., features, targets)."""
        return self._known(self.fits.results.theta)

    @cached_property
    def coef(self) -> Array:
        """The conjugate of θ*. For real data it is θ*."""
        return freeze(self.theta.conj())

    @cached_property
    def intercept(self) -> Array:
        """Shape (...) or (..., targets), and 0 for fits that have none."""
        return self._known(self.fits.results.intercept)

    @cached_property
    def mse(self) -> Array:
        """J at the θ returned, shaped as `intercept`."""
        if np.isnan(self.fits.results.cost[:, self.fits.has_fit]).any():
            warn("mse is undefined: the moments were given without sigma2", UndefinedWarning)
        return self._known(np.ldexp(self.fits.results.cost, 2 * self.fits.results.units))

    @cached_property
    def rank(self) -> Array:
        """The rank of each Φ, shape (...)."""
        return self._known(self.fits.results.rank, has_targets=False)

    @cached_property
    def moments(self) -> Moments:
        """The moments that were solved, as a stack. Those of `rolling` take a Φ for each row."""
        summary = attach_layout(self.fits.summary(self.index.ravel()), self._roster)
        return make_moments(summary, self.fits.schema, self.fits.centered)

    @property
    def _roster(self) -> StackLayout:
        return StackLayout(self.shape, self.groups, self.dropped)

    @property
    def dropped(self) -> int:
        """The rows that were dropped for a missing value, in all."""
        return self.fits.layout.dropped

    r2, adjusted_r2, aic, bic = map(_figure, ("r2", "adjusted_r2", "aic", "bic"))
    residual_std = _figure("residual_std")
    stderr = _figure("stderr", "coef")
    tvalues = _figure("tvalues", "coef")
    pvalues = _figure("pvalues", "coef")
    intercept_stderr = _figure("intercept_stderr")
    intercept_tvalue = _figure("intercept_tvalue")
    intercept_pvalue = _figure("intercept_pvalue")
    cov = _figure("cov")
    f_statistic, f_pvalue = map(_figure, ("f_statistic", "f_pvalue"))
    dof = _figure("dof", "rank")
    condition = _figure("condition", "rank")
    vif = _figure("vif", "coef")
    error_covariance = _figure("error_covariance")

    def conf_int(self, level: float = 0.95) -> Array:
        """Each member's `Solution.conf_int`: the shape of `coef`, and a last axis of two ends.

        Examples
        --------
        >>> import mmse
        >>> mmse.rolling([0, 1, 2, 3], [0, 1, 1, 3], 4).conf_int(0.9)[-1].round(3)
        array([[0.127, 1.673]])
        """
        return self.gathered(lambda fit: fit.conf_int(level), "coef")

    def intercept_conf_int(self, level: float = 0.95) -> Array:
        """Each member's `Solution.intercept_conf_int`.

        Examples
        --------
        >>> import mmse
        >>> mmse.rolling([0, 1, 2, 3], [0, 1, 1, 3], 4).intercept_conf_int()[-1].round(2)
        array([-2.23,  2.03])
        """
        return self.gathered(lambda fit: fit.intercept_conf_int(level), "mse")

    def gathered(self, figure: Callable[[Solution], Any], like: str) -> Array:
        """A figure of every member, with at most one warning of each kind.

        :meta private:
        """
        values = self.fits.gathered(self.index.ravel(), lambda fit, _: figure(fit))
        if values is None:
            with hold_warnings():  # any member that has a fit shows the figure's shape
                fitted = np.flatnonzero(self.fits.has_fit)[:1]
                other = self.fits.gathered(fitted, lambda fit, _: figure(fit))
            shape = getattr(self, like).shape if other is None else self.shape + other.shape[1:]
            return freeze(np.full(shape, np.nan))
        return freeze(values.reshape(self.shape + values.shape[1:]))

    def predict(
        self, X: Data, *, by: Data | str | None = None, missing: Missing = "raise"
    ) -> Array:
        """The estimate θᴴx + intercept of each member for each row, or of each row's own group.

        Parameters
        ----------
        X : array_like or frame, shape (..., rows, features)
            Its stack axes broadcast with the fits'. Without any, every member predicts every row.
        by : array_like of shape (rows,), or the name of a column of X, optional
            The group of each row of a table X.
        missing : {"raise", "drop"}
            With "drop", a row that lacks a feature gets NaN, in its place.

        Returns
        -------
        ndarray, shape (..., rows) or (..., rows, targets). With ``by`` it has no stack axes.

        Examples
        --------
        >>> import mmse
        >>> fits = mmse.fit([0, 1, 0, 1], [1, 3, 5, 4], by=["a", "a", "b", "b"])
        >>> fits.predict([2, 3]), fits.predict([2, 3], by=["b", "a"])
        (array([[5., 7.],
               [3., 2.]]), array([3., 7.]))
        """
        return predictions(self.fits, self.index, X, by, missing)

    def predict_interval(
        self,
        X: Data,
        level: float = 0.95,
        *,
        mean: bool = False,
        weights: ArrayLike = 1.0,
        by: Data | str | None = None,
        missing: Missing = "raise",
    ) -> Array:
        """As `Solution.predict_interval`: the shape of `predict`, and a last axis of two ends.

        Examples
        --------
        >>> import mmse
        >>> mmse.rolling([0, 1, 2, 3], [0, 1, 1, 3], 4).predict_interval([4])[-1].round(2)
        array([[-0.52,  7.52]])
        """
        return intervals(self.fits, self.index, X, by, level, mean, weights, missing)

    def table(self) -> pandas.DataFrame:
        """A pandas frame with one row for each member, labelled by its group or its place.

        Its columns are the coefficients, their standard errors where any member has them, and
        ``mse``, ``r2``, ``rank`` and ``rows``. With several targets they start with the target.

        Examples
        --------
        >>> import mmse
        >>> mmse.fit({"t": [0, 1, 0, 1]}, [1, 3, 5, 4], by=["a", "a", "b", "b"]).table()
             t  (intercept)  mse   r2  rank  rows
        a  2.0          1.0  0.0  1.0     1     2
        b -1.0          5.0  0.0  1.0     1     2
        """
        return report.as_frame(self)

    def save(self, path: PathLike) -> None:
        """Write the fits and their moments as JSON, atomically. `mmse.load` restores them.

        Examples
        --------
        >>> import mmse
        >>> mmse.fit([0, 1, 0, 1], [1, 3, 5, 4], by=["a", "a", "b", "b"]).save("lines.json")
        >>> mmse.load("lines.json").group("a").coef
        array([2.])
        """
        record = records.of_fits(self.fits, self.index.ravel(), self._roster)
        storage.write(path, "solutions", record)

    def __str__(self) -> str:
        return make_encodable(report.as_text(self))

    def __repr__(self) -> str:
        return f"<Solutions: {report.title(self)}>"


def warn_if_singular(fits: Fits, options: MemberOptions) -> Solutions:
    """The fits' public face, after one warning that counts the singular members."""
    full, layout = options.components or fits.schema.x.width, fits.layout
    singular: Any = np.flatnonzero((fits.results.rank < full) & fits.has_fit & (options.ridge == 0))
    if options.constraints is not None:  # which may settle what the data do not
        phis = ((i, fits.member(i).inference.factorization) for i in singular.tolist())
        singular = [i for i, phi in phis if phi.rank < phi.gram.size]
    if len(singular):
        warn(
            f"Φ is singular in {len(singular):,} of {layout.size:,} members, first in "
            f"{layout.name(singular[0])}, so their θ* is the solution of minimum norm; see rank",
            RankWarning,
        )
    return Solutions(fits)
