"""`lmmse` and its `Posterior`: the estimate of s from x = H s + noise, and its error covariance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._data.checks import as_floating
from ..._data.frames import as_table
from ..._data.layout import broadcast_stack_shapes
from ..._data.options import Missing
from ..._moments.known.factored import FactoredCovariance
from ..._moments.known.linear_model import read_prior
from ..._numerics.arrays import Array, freeze
from ..._numerics.limits import check_size
from ..._numerics.threads import cached_property
from ..._support.files import PathLike
from ..._support.public import Public
from ..._support.text import align_columns, escape_controls, format_number, make_encodable
from ..._support.warnings import RankWarning, UndefinedWarning, warn
from ..saving import storage
from .conditioning import condition
from .gain import PendingGain, defer_gain
from .model import LinearModel
from .observations import MatrixLike, Observations, read_map, read_observations
from .propagation import propagate
from .single import ErrorCovariance

# A printed summary lists at most this many signals.
_MOST_ROWS = 16


def lmmse(
    H: MatrixLike,
    x: ArrayLike,
    signal_cov: ArrayLike,
    noise_cov: ArrayLike,
    signal_mean: ArrayLike = 0,
    *,
    missing: Missing = "raise",
) -> Posterior:
    """Estimate s from x = H s + noise, where the noise has zero mean and is uncorrelated with s.

    Stack axes come first in every argument, and broadcast. One H against many x is factored once.

    Parameters
    ----------
    H : array_like of shape (..., observations, signals), or one sparse matrix
        Real or complex. A vector is one signal's column, or one observation's row if x is a number.
    x : array_like, shape (..., observations)
    signal_cov, noise_cov : float or array_like
        One variance, a vector of variances, or a matrix, which may be singular. In a stack, the
        last two axes are (1, 1), (1, n) or (n, n). A signal of variance ``np.inf`` has no prior,
        and an observation of variance 0 is exact.
    signal_mean : float or array_like, shape (..., signals)
    missing : {"raise", "drop"}
        With "drop", an observation is left out if it is NaN, or if its row of H has a NaN.
        Members of a stack may lack different observations.

    Returns
    -------
    Posterior

    Examples
    --------
    >>> post = lmmse([[1], [1]], [3, 5], signal_cov=0.5, noise_cov=1)
    >>> post.mean, post.mse, post.unbiased
    (array([2.]), array([0.25]), array([4.]))
    """
    observations = read_observations(H, x, noise_cov, missing)
    signals = observations.H.shape[-1]
    check_size(signals, "H has", "Its last axis is the signals: is H transposed?")
    table = as_table(H, "H")
    names = table.names if table else None
    mean, covariance = read_prior(signal_cov, signal_mean, signals, names)
    return _observe(Posterior(mean, covariance, names), observations)


class Prior(NamedTuple):
    """What was known of s before the observations. Old files have only its variances."""

    mean: Array
    covariance: FactoredCovariance
    is_whole: bool = True


@dataclass(frozen=True, repr=False, eq=False)
class Posterior(Public):
    """The estimate of s and its error covariance, as `lmmse` returns them. It is immutable.

    The axes of a stack come first in every result.

    Attributes
    ----------
    mean : ndarray, shape (..., signals)
        The estimate of s.
    names : tuple of str, or None
        The signals' names, if H was a frame. The columns of a later frame are matched to them.
    dropped : int
        The observations that were left out as missing, over all members and all updates.

    Examples
    --------
    >>> post = lmmse([[1]], [3], 0.5, 1).update([[1]], [5], 1)
    >>> post.mean.round(12), post.cov.round(12)
    (array([2.]), array([[0.25]]))
    """

    mean: Array
    error: ErrorCovariance
    names: tuple[str, ...] | None
    dropped: int = 0
    prior: Prior | None = None  # None until something is observed, as just after `transform`
    latest_gain: PendingGain | Array | None = None
    later_map: Array | None = None  # the product of the transforms since the latest observations
    _internal = frozenset({"error", "prior", "latest_gain", "later_map", "from_record"})

    @property
    def mse(self) -> Array:
        """E|s − mean|², the diagonal of `cov`, shape (..., signals). It is never negative."""
        return np.broadcast_to(self.error.diagonal, self.mean.shape)

    @cached_property
    def cov(self) -> Array:
        """The error's covariance, (..., signals, signals), with NaN beside an infinite variance."""
        signals = self.mean.shape[-1]
        return np.broadcast_to(self.error.compute_matrix(signals), (*self.mean.shape, signals))

    @property
    def gain(self) -> Array:
        """The K in mean = μ + K (x − Hμ), shape (..., signals, observations).

        It belongs to the latest observations, and μ is the mean before them. So after `update` it
        is the Kalman gain, and a later `transform` multiplies it by F.
        """
        gain = self._gain
        if gain is None:
            raise ValueError(
                "the gain is lost: a large H or its x was overwritten before the gain was read, or "
                "this posterior comes from an older file; call lmmse again"
            )
        return np.broadcast_to(gain, (*self.mean.shape, gain.shape[-1]))

    @cached_property
    def _gain(self) -> Array | None:
        gain = self.latest_gain
        if isinstance(gain, PendingGain):
            gain = gain.compute()
        return gain if gain is None or self.later_map is None else self.later_map @ gain

    @property
    def sinr(self) -> Array:
        """The power of each signal over that of the error in `unbiased`, shape (..., signals).

        It is v / mse − 1 for a signal of prior variance v, and undefined if v is 0 or infinite.
        """
        if self.prior is None:
            return self._warn_of_no_prior("sinr")
        power = self.prior.covariance.diagonal
        has_power = (power > 0) & (power < np.inf)
        if not has_power.all():
            warn(
                "sinr is undefined for a signal whose prior variance is 0 or infinite; "
                "divide the signal's power by mse instead",
                UndefinedWarning,
            )
        with np.errstate(divide="ignore"):  # an exact estimate has an infinite SINR
            sinr = np.where(has_power, power, np.nan) / self.error.diagonal - 1
        return np.broadcast_to(np.maximum(sinr, 0), self.mean.shape)

    @cached_property
    @np.errstate(all="ignore")
    def unbiased(self) -> Array:
        """The estimate without its shrinkage toward the prior mean, shape (..., signals).

        The shrinkage is by 1 − mse / v. A signal of which the observations say nothing gets NaN.
        """
        if self.prior is None:
            return self._warn_of_no_prior("unbiased")
        power = self.prior.covariance.diagonal
        shrinkage = np.where(power, 1 - self.error.diagonal / power, 1)
        change = (self.mean - self.prior.mean) / np.where(shrinkage > 0, shrinkage, np.nan)
        return freeze(self.prior.mean + change)

    def _warn_of_no_prior(self, name: str) -> Array:
        """Warn that a comparison with the prior is undefined, and return NaN for it."""
        warn(
            f"{name} is undefined: transform starts a new prior, and nothing has been observed "
            "since; read it before the transform, or after an update",
            UndefinedWarning,
        )
        return np.broadcast_to(np.nan, self.mean.shape)

    def update(
        self, H: MatrixLike, x: ArrayLike, noise_cov: ArrayLike, *, missing: Missing = "raise"
    ) -> Posterior:
        """Return the posterior after more observations, whose noise is uncorrelated with earlier.

        The arguments are as for `lmmse`. `sinr` and `unbiased` still refer to the first prior, or
        to the result of the last `transform`.

        Examples
        --------
        >>> lmmse([[1, 0]], [2], 1, 0).update([1, 1], 5, 0).mean
        array([2., 3.])
        """
        signals = self.mean.shape[-1]
        return _observe(self, read_observations(H, x, noise_cov, missing, signals, self.names))

    def transform(self, F: MatrixLike, noise_cov: ArrayLike = 0) -> Posterior:
        """Return the posterior of F s + noise. With `update`, this makes a Kalman filter.

        Parameters
        ----------
        F : array_like, shape (..., new signals, signals)
            A vector is one row, and a number multiplies every signal.
        noise_cov : float or array_like
            The covariance of the added noise, in any of the forms that `lmmse` takes. The noise has
            zero mean, and is uncorrelated with all that came before.

        Examples
        --------
        >>> post = lmmse([[1, 0], [0, 1]], [4, 2], 1, 1).transform([[1, 1], [0, 1]], noise_cov=0.25)
        >>> post.mean, post.mse
        (array([3., 1.]), array([1.25, 0.75]))
        """
        matrix, noise, names = read_map(F, noise_cov, self.mean.shape[-1], self.names)
        if matrix.ndim == 2 and not noise.stack:
            mean = self.mean @ matrix.T
        else:
            stacks = {"F": matrix.shape[:-2], "noise_cov": noise.stack}
            shape = broadcast_stack_shapes({"the posterior": self.mean.shape[:-1]} | stacks)
            mean = (matrix @ self.mean[..., None])[..., 0] + np.zeros((*shape, 1))
        error = propagate(matrix, self.error.factored, noise)
        later_map = as_floating(matrix, "F") if self.later_map is None else matrix @ self.later_map
        return Posterior(
            freeze(mean), error, names, self.dropped, None, self.latest_gain, later_map
        )

    def save(self, path: PathLike) -> None:
        """Write the posterior as JSON, atomically. `mmse.load` restores it.

        Examples
        --------
        >>> import mmse
        >>> mmse.lmmse([[1], [1]], [3, 5], 0.5, 1).save("post.json")
        >>> mmse.load("post.json").mse
        array([0.25])
        """
        error, prior = self.error.factored, self.prior
        arrays = {
            "mean": self.mean,
            "mse": self.error.diagonal,
            "axes": error.axes,
            "axis_variances": error.variances,
            "gain": self._gain,
        }
        if prior:
            arrays |= {"prior_mean": prior.mean, "prior_variances": prior.covariance.diagonal}
        if prior and prior.is_whole:
            arrays["prior_axes"] = prior.covariance.axes
            arrays["prior_axis_variances"] = prior.covariance.variances
        record = {key: storage.encode_array(values) for key, values in arrays.items()}
        storage.write(path, "posterior", record | {"names": self.names, "dropped": self.dropped})

    @classmethod
    def from_record(cls, record: storage.Record) -> Posterior:
        """Restore the posterior that `save` wrote, in this version or an earlier one."""

        def read(key: str) -> Array:
            return storage.decode_array(record.get(key))

        prior = None
        if "prior_mean" in record:
            is_whole = "prior_axes" in record
            variances = read("prior_axis_variances" if is_whole else "prior_variances")
            covariance = FactoredCovariance(variances, read("prior_axes"), read("prior_variances"))
            prior = Prior(read("prior_mean"), covariance, is_whole)
        error = FactoredCovariance(read("axis_variances"), read("axes"), read("mse"))
        names = record["names"] and tuple(record["names"])
        return cls(
            freeze(read("mean")), error, names, record.get("dropped", 0), prior, read("gain")
        )

    def __repr__(self) -> str:
        *stack, signals = self.mean.shape
        members = f", in a stack of {' × '.join(f'{n:,}' for n in stack)}" if stack else ""
        dropped = f", with {self.dropped:,} missing observation(s)" if self.dropped else ""
        return f"<Posterior of {signals} signal(s){members}{dropped}>"

    def __str__(self) -> str:
        signals = self.mean.shape[-1]
        header, columns = ["mean", "mse"], [self.mean, self.mse]
        if self.mean.ndim > 1:
            header = ["least mse", "median", "greatest"]
            mse = self.error.diagonal.reshape(-1, signals)
            columns = list(np.quantile(mse, [0, 0.5, 1], axis=0, method="nearest"))
        names = self.names or [f"s{i}" for i in range(signals)]
        rows = [
            [escape_controls(name), *(format_number(column[i], 4) for column in columns)]
            for i, name in enumerate(names[:_MOST_ROWS])
        ]
        table = align_columns([["signal", *header], *rows])
        if signals > _MOST_ROWS:
            table += f"\n… and {signals - _MOST_ROWS:,} more"
        return make_encodable(f"{repr(self)[1:-1]}\n\n{table}")


def _observe(before: Posterior, observations: Observations) -> Posterior:
    """Return the posterior that more observations make of an earlier one."""
    H, x, noise, dropped = observations
    model = LinearModel(H, before.error.factored, noise)
    mean, error = condition(model, x, before.mean)
    if not error.is_finite:
        _warn_of_undetermined(error.diagonal)
    prior = before.prior or Prior(before.mean, model.prior)
    gain = defer_gain(model, x, before.mean, mean, error)
    return Posterior(freeze(mean), error, before.names, before.dropped + dropped, prior, gain)


def _warn_of_undetermined(mse: Array) -> None:
    is_affected = np.isinf(mse).any(axis=-1)
    count, members = np.count_nonzero(is_affected), is_affected.size
    where = f" in {count:,} of {members:,} members" if members > 1 else ""
    warn(
        f"the observations leave some signals undetermined{where}, and they have no prior, so "
        "their mse is infinite; give more observations, or a finite signal_cov",
        RankWarning,
    )
