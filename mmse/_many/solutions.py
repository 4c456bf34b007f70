"""`Solutions`: many fits, with the statistics of `Solution` gathered into arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike

from .._data.frames import Data
from .._data.groups import locate_groups
from .._data.options import Missing
from .._model.foreign import make_attribute_error
from .._model.saving import storage
from .._model.solution import Solution
from .._moments.moments import Moments, make_moments
from .._moments.stacks import attach_layout
from .._numerics.arrays import Array, freeze
from .._numerics.threads import cached_property
from .._support.files import PathLike
from .._support.public import Public
from .._support.text import make_encodable
from .._support.warnings import UndefinedWarning, hold_warnings, warn
from . import dataset, predictions, records, report
from .store import FitStore

if TYPE_CHECKING:
    import pandas
    import xarray


def _gather_property(name: str, shaped_like: str = "mse") -> cached_property[Array]:
    """Make the property that gathers a statistic of `Solution`. See `Solutions._gather`."""

    def gather(self: Solutions) -> Array:
        return self._gather(attrgetter(name), shaped_like)

    gather.__doc__ = f"Each member's `Solution.{name}`, after the stack's axes."
    return cached_property(gather)


@dataclass(frozen=True, repr=False, eq=False)
class Solutions(Public):
    """Many fits, as `fit`, `solve` and `rolling` return them. It is immutable.

    Each statistic is that of `Solution`, after the stack's axes. ``fits[i]`` is a `Solution`, and a
    slice or a mask gives `Solutions`. A member that has too few rows, or cannot be fitted, has NaN
    statistics and rank 0. To index it is an error that says why, and iteration gives None for it.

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

    store: FitStore
    _chosen: Array | None = None  # the members' numbers in the store, if these are only some
    _internal = frozenset({"store"})

    @cached_property
    def _members(self) -> Array:
        """The members' numbers in the store, in the stack's shape."""
        if self._chosen is not None:
            return self._chosen
        return np.arange(self.store.layout.size).reshape(self.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        """The stack's axes."""
        return self.store.layout.shape if self._chosen is None else self._chosen.shape

    @property
    def groups(self) -> Array | Any:
        """The sorted labels of ``by``, one for each member, or None if these are not groups."""
        groups = self.store.layout.groups
        return None if groups is None else freeze(groups[self._members])

    @property
    def by(self) -> tuple[str, ...]:
        """The names of the columns that held the groups' labels. It is empty if they had none."""
        return self.store.layout.by

    @property
    def names(self) -> tuple[str, ...]:
        """The features' names."""
        return self.store.schema.x.list_names("x")

    def __len__(self) -> int:
        return self.shape[0]

    # What an integer or a tuple picks out depends on the number of axes, which no type tells.
    @overload
    def __getitem__(self, index: slice | list[int] | list[bool]) -> Solutions: ...
    @overload
    def __getitem__(self, index: Array | tuple[object, ...]) -> Any: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, index: SupportsIndex) -> Solution | Any: ...
    def __getitem__(self, index: Any) -> Solution | Solutions:
        if isinstance(index, str):
            raise TypeError(f"members are indexed by position; for a label use group({index!r})")
        chosen = self._members[index]
        return Solutions(self.store, chosen) if chosen.ndim else self.store.make_member(int(chosen))

    def __iter__(self) -> Iterator[Solution | Any]:
        for place, chosen in enumerate(self._members):
            yield self[place] if chosen.ndim or self.store.has_fit[chosen] else None

    def group(self, label: object) -> Solution:
        """Return the fit of the group that has this label.

        Examples
        --------
        >>> import mmse
        >>> mmse.fit([0, 1, 0, 1], [1, 3, 5, 4], by=[7, 7, 9, 9]).group(9).intercept
        5.0
        """
        groups = self.groups
        (place,) = locate_groups(None if groups is None else groups.ravel(), [label], "label")
        return self.store.make_member(int(self._members.flat[place]))

    def _arrange(self, values: Array, has_targets: bool = True) -> Array:
        """Give a stored array, which has all members on its last axis, the user's stack axes."""
        values.setflags(write=False)
        values = np.moveaxis(values, -1, 0)
        values = values[..., 0] if has_targets and self.store.schema.flat else values
        if self._chosen is None:
            return freeze(values.reshape(self.shape + values.shape[1:]))
        return freeze(values[self._chosen])

    def _gather(self, statistic: Callable[[Solution], ArrayLike | None], shaped_like: str) -> Array:
        """Compute a statistic of every member. If none has it, it is NaN in another's shape."""
        values = self.store.gather(self._members.ravel(), statistic)
        if values is not None:
            return freeze(values.reshape(self.shape + values.shape[1:]))
        with hold_warnings():  # any member that has a fit shows the statistic's shape
            other = self.store.gather(np.flatnonzero(self.store.has_fit)[:1], statistic)
        shape = getattr(self, shaped_like).shape if other is None else self.shape + other.shape[1:]
        return freeze(np.full(shape, np.nan))

    @cached_property
    def theta(self) -> Array:
        """θ*, shape (..., features) or (..., features, targets)."""
        return self._arrange(self.store.estimates.theta)

    @cached_property
    def coef(self) -> Array:
        """The conjugate of θ*. For real data it is θ*."""
        return freeze(self.theta.conj())

    @cached_property
    def intercept(self) -> Array:
        """Shape (...) or (..., targets), and 0 for fits that have none."""
        return self._arrange(self.store.estimates.intercept)

    @cached_property
    def mse(self) -> Array:
        """J at the θ returned, shaped as `intercept`."""
        estimates = self.store.estimates
        if np.isnan(estimates.cost[:, self.store.has_fit]).any():
            warn("mse is undefined: the moments were given without sigma2", UndefinedWarning)
        return self._arrange(np.ldexp(estimates.cost, 2 * estimates.units))

    @cached_property
    def rank(self) -> Array:
        """The rank of each Φ, shape (...)."""
        return self._arrange(self.store.estimates.rank, has_targets=False)

    @cached_property
    def count(self) -> Array | Any:
        """The rows that each member was fitted on, shape (...), or None for known statistics.

        With frequency weights it is their sum. It is 0 for a member that has too few rows.
        """
        counts = self.store.source.count_rows()
        return None if counts is None else self._arrange(counts, has_targets=False)

    @cached_property
    def moments(self) -> Moments:
        """The moments that were solved, as a stack. Those of `rolling` take a Φ for each row."""
        store = self.store
        summary = store.source.summarize(self._members.ravel())
        summary = attach_layout(summary, store.layout.take(self._members))
        return make_moments(summary, store.schema, store.is_centered)

    @property
    def dropped(self) -> int:
        """The number of rows that were dropped for a missing value, in all."""
        return self.store.layout.dropped

    r2 = _gather_property("r2")
    adjusted_r2 = _gather_property("adjusted_r2")
    aic = _gather_property("aic")
    bic = _gather_property("bic")
    residual_std = _gather_property("residual_std")
    stderr = _gather_property("stderr", shaped_like="coef")
    tvalues = _gather_property("tvalues", shaped_like="coef")
    pvalues = _gather_property("pvalues", shaped_like="coef")
    intercept_stderr = _gather_property("intercept_stderr")
    intercept_tvalue = _gather_property("intercept_tvalue")
    intercept_pvalue = _gather_property("intercept_pvalue")
    cov = _gather_property("cov")
    f_statistic = _gather_property("f_statistic")
    f_pvalue = _gather_property("f_pvalue")
    dof = _gather_property("dof", shaped_like="rank")
    condition = _gather_property("condition", shaped_like="rank")
    vif = _gather_property("vif", shaped_like="coef")
    error_covariance = _gather_property("error_covariance")

    def conf_int(self, level: float = 0.95) -> Array:
        """Return each member's `Solution.conf_int`: the shape of `coef`, and then two ends.

        Examples
        --------
        >>> import mmse
        >>> mmse.rolling([0, 1, 2, 3], [0, 1, 1, 3], 4).conf_int(0.9)[-1].round(3)
        array([[0.127, 1.673]])
        """
        return self._gather(lambda fit: fit.conf_int(level), "coef")

    def intercept_conf_int(self, level: float = 0.95) -> Array:
        """Return each member's `Solution.intercept_conf_int`.

        Examples
        --------
        >>> import mmse
        >>> mmse.rolling([0, 1, 2, 3], [0, 1, 1, 3], 4).intercept_conf_int()[-1].round(2)
        array([-2.23,  2.03])
        """
        return self._gather(lambda fit: fit.intercept_conf_int(level), "mse")

    def predict(
        self, X: Data, *, by: Data | str | Sequence[str] | None = None, missing: Missing = "raise"
    ) -> Array:
        """Estimate each row by every member, or with ``by`` by the row's own group.

        Parameters
        ----------
        X : array_like or frame, shape (..., rows, features)
            Its stack axes broadcast with the fits'. Without any, every member predicts every row.
        by : array_like of shape (rows,), or the names of columns of X, optional
            The group of each row of a table X. ``by=fits.by`` names the fit's own columns.
        missing : {"raise", "drop"}
            With "drop", a row that lacks a feature or a label gets NaN, in its place.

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
        cases = predictions.assign_rows(self.store, self._members, X, by, missing)
        return predictions.predict(self.store, cases)

    def predict_interval(
        self,
        X: Data,
        level: float = 0.95,
        *,
        mean: bool = False,
        weights: ArrayLike | None = None,
        by: Data | str | Sequence[str] | None = None,
        missing: Missing = "raise",
    ) -> Array:
        """Return `Solution.predict_interval` in the shape of `predict`, and then two ends.

        Examples
        --------
        >>> import mmse
        >>> mmse.rolling([0, 1, 2, 3], [0, 1, 1, 3], 4).predict_interval([4])[-1].round(2)
        array([[-0.52,  7.52]])
        """
        cases = predictions.assign_rows(self.store, self._members, X, by, missing)
        return predictions.predict_intervals(self.store, cases, X, level, mean, weights)

    def table(self) -> pandas.DataFrame:
        """Make a pandas frame with one row for each member, labelled by its group or its place.

        Its columns are the coefficients, their standard errors where any member has them, and
        ``mse``, ``r2``, ``rank`` and ``rows``. With several targets they start with the target.
        The effect of a category's level is NaN where the member's rows leave it undetermined.

        Examples
        --------
        >>> import mmse
        >>> mmse.fit({"t": [0, 1, 0, 1]}, [1, 3, 5, 4], by=["a", "a", "b", "b"]).table()
             t  (intercept)  mse   r2  rank  rows
        a  2.0          1.0  0.0  1.0     1     2
        b -1.0          5.0  0.0  1.0     1     2
        """
        return report.make_table(self.store, self._members)

    def to_xarray(self) -> xarray.Dataset:
        """Make an xarray Dataset of the results, on the coordinates of the field that was fitted.

        It has ``coef``, ``stderr`` and ``pvalues``, with the dimension ``feature``, and
        ``intercept``, ``intercept_stderr``, ``mse``, ``r2``, ``rank`` and ``count``. Several
        targets add the dimension ``target``. Groups and windows are labelled as in `table`.

        Examples
        --------
        >>> import mmse, xarray
        >>> labels = {"year": [2020, 2022], "site": ["a", "b"]}
        >>> field = xarray.DataArray([[1, 5], [3, 4]], labels)
        >>> mmse.fit(field.year, field).to_xarray().coef.sel(site="b", feature="year").item()
        -0.5
        """
        # A copy caches the statistics, so that this object still warns of undefined ones.
        quiet = Solutions(self.store, self._chosen)
        with hold_warnings():  # a NaN on a map speaks for itself
            statistics = {name: getattr(quiet, name) for name in dataset.STATISTICS}
        layout = self.store.layout.take(self._members)
        return dataset.make_dataset(statistics, layout, self.store.schema)

    def save(self, path: PathLike) -> None:
        """Write the fits and their moments as JSON, atomically. `mmse.load` restores them.

        Examples
        --------
        >>> import mmse
        >>> mmse.fit([0, 1, 0, 1], [1, 3, 5, 4], by=["a", "a", "b", "b"]).save("lines.json")
        >>> mmse.load("lines.json").group("a").coef
        array([2.])
        """
        storage.write(path, "solutions", records.encode_fits(self.store, self._members))

    def __str__(self) -> str:
        return make_encodable(report.format_report(self.store, self._members))

    def __repr__(self) -> str:
        return f"<Solutions: {report.format_title(self.store, self._members)}>"

    if not TYPE_CHECKING:  # else a type checker would accept any misspelt name

        def __getattr__(self, name: str) -> NoReturn:
            raise make_attribute_error(self, name, is_single=False)
