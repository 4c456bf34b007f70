"""`lmmse`: the estimate of s from x = H s + noise, with its error covariance."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import as_numeric, check_finite, find_columns
from .._data.frames import as_table
from .._data.layout import StackLayout, broadcast_stack_shapes, count_axes, flatten_stack
from .._data.pairing import (
    check_axes,
    check_paired,
    get_row_labels,
    reorder_by_labels,
    reorder_covariance,
)
from .._moments.known.spread import Spread, noise_spread, signal_spread
from .._moments.known.statistics import get_given_resolution
from .._numerics.arrays import Array, abs_square, adjoint, freeze
from .._numerics.limits import check_size
from .._numerics.threads import cached_property
from .._support.files import PathLike
from .._support.text import align_columns, format_number, make_encodable
from .._support.warnings import RankWarning, warn
from . import storage
from .conditioning import Models, conditioned, mend

# A printed summary lists at most this many signals.
_MOST_ROWS = 16


def lmmse(
    H: ArrayLike,
    x: ArrayLike,
    signal_cov: ArrayLike,
    noise_cov: ArrayLike,
    signal_mean: ArrayLike = 0,
) -> Posterior:
    """Estimate s from x = H s + noise, where the noise has zero mean and is uncorrelated with s.

    Stack axes come first in every argument, and broadcast. One H against many x is factored once.

    Parameters
    ----------
    H : array_like, shape (..., observations, signals)
        Real or complex. A vector is one signal's column, or one observation's row if x is a number.
    x : array_like, shape (..., observations)
    signal_cov, noise_cov : float or array_like
        One variance, a vector of variances, or a matrix, which may be singular. With stack axes the
        last two are (n, n), or (1, n) for variances, or (1, 1) for one. A signal of variance
        ``np.inf`` has no prior, and an observation of variance 0 is exact.
    signal_mean : float or array_like, shape (..., signals)

    Returns
    -------
    Posterior

    Examples
    --------
    >>> post = lmmse([[1], [1]], [3, 5], signal_cov=0.5, noise_cov=1)
    >>> post.mean, post.mse, post.unbiased
    (array([2.]), array([0.25]), array([4.]))
    """
    names = table.names if (table := as_table(H, "H")) else None
    noise_cov = reorder_covariance(noise_cov, get_row_labels(H), "noise_cov")
    signal_cov = reorder_covariance(signal_cov, names, "signal_cov")
    signal_mean = reorder_by_labels(
        signal_mean, names, "signal_mean", axis=max(np.ndim(signal_mean) - 1, 0)
    )
    H, x = _observations(H, x, None)
    signals = H.shape[-1]
    check_size(signals, "H has", "Its last axis is the signals: is H transposed?")
    prior = signal_spread(signal_cov, signals)
    mean = check_finite(signal_mean, "signal_mean").copy()
    if mean.shape[-1:] not in ((), (1,), (signals,)):
        raise ValueError(
            f"signal_mean has shape {mean.shape}; give one number, or one for each of H's "
            f"{signals} signals"
        )
    mean = np.broadcast_to(mean, (*mean.shape[:-1], signals))
    return Posterior(*_observed(H, x, noise_cov, mean, prior), mean, _diagonal(prior), names)


def _diagonal(spread: Spread) -> Array:
    """Each signal's variance. An infinite axis counts only for the signals that lie along it."""
    if spread.axes is None:
        return spread.variances
    shares = abs_square(spread.axes)
    return np.vecdot(shares, np.where(shares, spread.variances[..., None, :], 0.0))


def _observations(H: Any, x: Any, signals: int | None) -> tuple[Array, Array]:
    if count_axes(x) == 1 and count_axes(H) == 2:
        check_paired(H=H, x=x)
    else:  # the observations are the last axis of x, and any only one of H
        labels = get_row_labels(H) if count_axes(H) <= 2 else None
        x = reorder_by_labels(x, labels, "x", axis=max(count_axes(x) - 1, 0))
    check_axes(H=H, x=x)
    H = np.atleast_1d(as_numeric(H, "H"))
    x = as_numeric(x, "x")
    shapes = f"H has shape {H.shape} and x has shape {x.shape}"
    if H.ndim == 1:
        is_row = x.ndim == 0 if signals is None else signals > 1
        H = H[None] if is_row else H[:, None]
    x = np.atleast_1d(x)
    if not math.prod(H.shape[-2:]) or x.shape[-1] != H.shape[-2]:
        raise ValueError(f"{shapes}; give (..., observations, signals) and (..., observations)")
    if signals not in (None, H.shape[-1]):
        raise ValueError(f"{shapes}; give H a column for each of the {signals} signals")
    return H, x


def _observed(
    H: Array, x: Array, noise_cov: Any, mean: Array, prior: Spread
) -> tuple[Array, Spread, Array]:
    """The posterior's mean, its spread and its mse. The last two lack the axes that only x has."""
    noise = noise_spread(noise_cov, H.shape[-2])
    stacks = {"H": H.shape[:-2], "signal_cov": prior.stack, "noise_cov": noise.stack}
    shape = broadcast_stack_shapes(stacks | {"x": x.shape[:-1], "signal_mean": mean.shape[:-1]})
    own = np.broadcast_shapes(*stacks.values(), (1,) * len(shape))
    # Axes along which the model stays the same go last, and become each member's cases.
    order = [*np.argsort(np.equal(own, 1), kind="stable").tolist(), len(shape)]

    def by_case(values: Array) -> Array:
        values = np.broadcast_to(values, shape + values.shape[-1:]).transpose(order)
        return values.reshape(math.prod(own), -1, values.shape[-1])

    def by_member(spread: Spread) -> tuple[Array, Any]:
        axes = None if spread.axes is None else flatten_stack(spread.axes, own, 2)
        return flatten_stack(spread.variances, own, 1), axes

    models = Models(
        flatten_stack(H, own, 2),
        by_case(x),
        by_case(mean) if mean.any() else None,
        *by_member(prior),
        *by_member(noise),
    )
    found, hard = conditioned(models)
    if len(hard):  # as any member with a NaN is
        _check_finite(H, 2, "H")
        _check_finite(x, 1, "x")
        mend(found, models, hard, get_given_resolution(H, "H"))
        _warn_of_free_signals(found.mse, StackLayout(own))
    signals = H.shape[-1]
    estimate = found.mean.reshape([(*shape, signals)[axis] for axis in order])
    found.mean.setflags(write=False)
    variances = np.ones(1)
    if found.is_free.any():
        variances = np.where(found.is_free, np.inf, 1.0).reshape(*own, signals)
    spread = Spread(variances, found.axes.reshape(*own, signals, signals))
    return freeze(estimate.transpose(np.argsort(order))), spread, found.mse.reshape(*own, signals)


def _check_finite(values: Array, axes: int, label: str) -> None:
    flat = values.reshape(-1, *values.shape[-axes:])
    StackLayout(values.shape[:-axes]).checked(lambda index: check_finite(flat[index], label))


def _warn_of_free_signals(mse: Array, layout: StackLayout) -> None:
    if len(members := np.flatnonzero(np.isinf(mse).any(axis=1))):
        where = f" in {len(members):,} of {layout.size:,} members" if layout.size > 1 else ""
        warn(
            f"the observations leave some signals undetermined{where}, and they have no prior, so "
            "their mse is infinite; give more observations, or a finite signal_cov",
            RankWarning,
        )


@dataclass(frozen=True, repr=False, eq=False)
class Posterior:
    """What `lmmse` knows of s. It is immutable, and the stack's axes come first in each figure.

    Attributes
    ----------
    mean : ndarray, shape (..., signals)
        The estimate of s.
    names : tuple of str, or None
        The signals' names, if H was a frame. `update` matches another frame's columns to them.

    Examples
    --------
    >>> post = lmmse([[1]], [3], 0.5, 1).update([[1]], [5], 1)
    >>> post.mean.round(12), post.cov.round(12)
    (array([2.]), array([[0.25]]))
    """

    mean: Array
    spread: Spread
    variances: Array
    prior_mean: Array
    prior_variances: Array
    names: tuple[str, ...] | None = None

    @property
    def mse(self) -> Array:
        """E|s − mean|², the diagonal of `cov`, shape (..., signals). It is never negative."""
        return np.broadcast_to(self.variances, self.mean.shape)

    @cached_property
    def cov(self) -> Array:
        """The error's covariance, (..., signals, signals), with NaN beside an infinite variance."""
        variances, axes = self.spread
        assert axes is not None
        cov = (axes * np.isfinite(variances)[..., None, :]) @ adjoint(axes)
        is_free, signals = np.isinf(self.variances), self.mean.shape[-1]
        cov = (cov + adjoint(cov)) / 2
        cov[is_free[..., None] | is_free[..., None, :]] = np.nan
        cov[..., range(signals), range(signals)] = self.variances
        return np.broadcast_to(cov, (*self.mean.shape, signals))

    @cached_property
    @np.errstate(all="ignore")
    def sinr(self) -> Array:
        """The power of each signal over that of the error in `unbiased`: v / mse − 1.

        v is the signal's prior variance. Without a prior this is infinite.
        """
        sinr = np.maximum(self.prior_variances / self.variances - 1, 0)
        return np.broadcast_to(sinr, self.mean.shape)

    @cached_property
    @np.errstate(all="ignore")
    def unbiased(self) -> Array:
        """The estimate with its shrinkage to the prior mean, by 1 − mse / v, taken out.

        It is NaN for a signal of which the observations say nothing.
        """
        gain = np.where(self.prior_variances, 1 - self.variances / self.prior_variances, 1)
        change = (self.mean - self.prior_mean) / np.where(gain > 0, gain, np.nan)
        return freeze(self.prior_mean + change)

    def update(self, H: ArrayLike, x: ArrayLike, noise_cov: ArrayLike) -> Posterior:
        """The posterior after more observations, whose noise is uncorrelated with the earlier.

        The arguments are as for `lmmse`. `sinr` and `unbiased` still refer to the first prior.

        Examples
        --------
        >>> lmmse([[1, 0]], [2], 1, 0).update([1, 1], 5, 0).mean
        array([2., 3.])
        """
        noise_cov = reorder_covariance(noise_cov, get_row_labels(H), "noise_cov")
        table = as_table(H, "H")
        if count_axes(H) == 1 and self.mean.shape[-1] > 1:  # one observation's row
            H = reorder_by_labels(H, self.names, "H")
        H, x = _observations(H, x, self.mean.shape[-1])
        if table and self.names:
            H = H[:, find_columns(self.names, table.names, "H")]
        found = _observed(H, x, noise_cov, self.mean, self.spread)
        return Posterior(*found, self.prior_mean, self.prior_variances, self.names)

    def save(self, path: PathLike) -> None:
        """Write the posterior as JSON, atomically. `mmse.load` restores it exactly.

        Examples
        --------
        >>> import mmse
        >>> mmse.lmmse([[1], [1]], [3, 5], 0.5, 1).save("post.json")
        >>> mmse.load("post.json").mse
        array([0.25])
        """
        fields = {
            "mean": self.mean,
            "mse": self.variances,
            "axes": self.spread.axes,
            "axis_variances": self.spread.variances,
            "prior_mean": self.prior_mean,
            "prior_variances": self.prior_variances,
        }
        record = {key: storage.encode_array(values) for key, values in fields.items()}
        storage.write(path, "posterior", record | {"names": self.names})

    @classmethod
    def from_record(cls, record: storage.Record) -> Posterior:
        """The posterior that `save` wrote.

        :meta private:
        """

        def field(key: str) -> Array:
            return freeze(storage.decode_array(record[key]))

        spread = Spread(field("axis_variances"), field("axes"))
        prior = field("prior_mean"), field("prior_variances")
        names = record["names"] and tuple(record["names"])
        return cls(field("mean"), spread, field("mse"), *prior, names)

    def __repr__(self) -> str:
        *stack, signals = self.mean.shape
        members = f", in a stack of {' × '.join(f'{n:,}' for n in stack)}" if stack else ""
        return f"<Posterior of {signals} signal(s){members}>"

    def __str__(self) -> str:
        signals = self.mean.shape[-1]
        header, columns = ["mean", "mse"], [self.mean, self.mse]
        if self.mean.ndim > 1:
            header = ["least mse", "median", "greatest"]
            mse = self.variances.reshape(-1, signals)
            columns = list(np.quantile(mse, [0, 0.5, 1], axis=0, method="nearest"))
        shown = range(min(signals, _MOST_ROWS))
        rows = [[f"s{i}", *(format_number(column[i], 4) for column in columns)] for i in shown]
        return make_encodable(
            f"{repr(self)[1:-1]}\n\n{align_columns([['signal', *header], *rows])}"
        )
