"""The predictor of a recorded series: its design, its forecasts and the model that it gives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import as_numeric, check_finite, check_integer, check_nonnegative
from .._data.options import Options
from .._model.inference.covariance import compute_t_interval
from .._model.saving import storage
from .._model.solver import solve_quietly
from .._moments.moments import Moments
from .._numerics.arrays import Array, freeze
from .._numerics.threads import cached_property
from ._autoregression import Autoregression, check_frequencies
from ._filter import Filter
from ._names import check_columns, get_column_names
from ._order import choose_order
from ._recording import DesignMethod, Recording


def predictor(
    x: ArrayLike,
    order: int | Literal["aic", "bic"],
    horizon: int = 1,
    *,
    max_order: int = 20,
    method: DesignMethod = "exact",
    intercept: bool = True,
    ridge: float = 0.0,
) -> Predictor:
    """The filter that best estimates x[n + horizon] from x[n], …, x[n − order + 1].

    Parameters
    ----------
    x : array_like, shape (samples,) or (samples, channels)
        Each channel is predicted from them all: a vector autoregression. A frame's columns must
        keep their names and order in later calls.
    order : int, "aic" or "bic"
        A criterion compares the orders from 1 up, on the rows that all can use and with no ridge.
        The best is then fitted as if it had been given.
    horizon : int
        How many samples ahead to predict.
    max_order : int
        The highest order to compare. For a short series it is lowered, to leave two rows for each
        weight. A warning says so if the criterion chooses the highest order.
    method, intercept, ridge
        As for `wiener`. At a horizon of 1, "correlation" gives the Yule–Walker predictor, whose
        forecasts are always stable.

    Returns
    -------
    Predictor

    Examples
    --------
    >>> predictor([0, 1, 3, 7, 15], order=1).forecast([15]).round(9)
    array([31.])
    >>> predictor(np.sin(np.arange(100)), order="bic").order
    2
    """
    columns = get_column_names(x)
    x = as_numeric(x, "x")
    if not x.size:
        raise ValueError("x has no samples; give a series longer than the order")
    if x.ndim not in (1, 2):
        raise ValueError(f"x has shape {x.shape}; give (samples,) or (samples, channels)")
    horizon, ridge = check_integer(horizon, "horizon"), check_nonnegative(ridge, "ridge")
    # The shorter horizons are designed later, by when the caller may have changed its array.
    series = x if horizon == 1 else x.copy()
    record = Recording.from_signals(
        series, None, check_integer(max_order, "max_order"), method, intercept
    )
    if isinstance(order, str):
        order = choose_order(record, horizon, order)
    record = record._replace(taps=check_integer(order, "order"))
    channels = x.shape[1:] if len(record.inputs) > 1 else ()
    nearer = partial(_design_nearer_steps, record, horizon, ridge) if horizon > 1 else None
    return Predictor(record.solve(-horizon, ridge), -horizon, channels, {}, columns, nearer)


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(Filter):
    """A `Filter` that estimates x[n + horizon] from x[n], x[n−1], …. Its delay is −horizon.

    For several channels the estimate is Σₖ x[n − k] @ taps[k] + intercept, with `taps` of shape
    (order, channels, channels). `mse`, `intercept` and each output then have an axis of channels.
    `apply` predicts each sample from those at least a horizon before it.

    Examples
    --------
    >>> import mmse
    >>> doubling = mmse.signal.predictor([1, 2, 4, 8], order=1, intercept=False)
    >>> doubling.error_filter.round(9), doubling.forecast([1, 2, 4, 8], 2).round(9)
    (array([ 1., -2.]), array([16., 32.]))
    """

    # A far horizon has many steps before it, so their models are designed only when first needed.
    _design_nearer: Callable[[], list[Autoregression]] | None = None

    _internal = frozenset({"columns", "from_record", "get_model"})

    @property
    def order(self) -> int:
        """The number of past samples that it uses, of each channel."""
        return len(self.taps)

    @property
    def horizon(self) -> int:
        """How many samples ahead it predicts."""
        return -self.delay

    @property
    def error_filter(self) -> Array:
        """The filter a for which ``lfilter(a, 1, x) - intercept`` is the prediction error.

        Its shape is (order + horizon,). For several channels each a[k] is a matrix, like a tap.
        """
        a = self._farthest.make_error_filter(self.horizon)
        return freeze(a.reshape(-1, *self.taps.shape[1:]))

    def forecast(self, x: ArrayLike, steps: int | None = None) -> Array:
        """Estimate the ``steps`` samples after the end of ``x``, by default as many as the horizon.

        Each step up to the horizon comes from the newest samples, by the predictor that was
        designed for that step. Beyond it, forecasts stand in for the samples not yet known.

        Parameters
        ----------
        x : array_like, shape (samples,) or (samples, channels)
        steps : int, optional

        Returns
        -------
        ndarray, shape (steps,) or (steps, channels)
        """
        steps = self.horizon if steps is None else check_integer(steps, "steps")
        check_columns(x, self.columns)
        past = check_finite(x, "x")
        if not past.ndim or (past.shape[1:] or (1,)) != (self._channels or (1,)):
            shape = f"(samples, {self._channels[0]})" if self._channels else "(samples,)"
            raise ValueError(f"x has shape {past.shape}; give {shape}, as the predictor was given")
        if len(past) < self._memory:
            raise ValueError(f"x has {len(past)} samples; a forecast needs the last {self._memory}")
        newest = past[-self._memory :].reshape(self._memory, 1, -1)
        return _forecast(self._by_step, newest, steps).reshape(steps, *self._channels)

    def forecast_interval(
        self, x: ArrayLike, steps: int | None = None, level: float = 0.95
    ) -> Array:
        """Return intervals for the samples that `forecast` estimates, assuming normal errors.

        Up to the horizon, a step's variance is its own predictor's J. Each later step adds the
        effect of one more unknown innovation. The taps are taken as exact, so the intervals are
        too narrow for a series that is only a few times as long as the order.

        Parameters
        ----------
        x, steps
            As for `forecast`.
        level : float
            The coverage, between 0 and 1.

        Returns
        -------
        ndarray, shape (steps, 2) or (steps, channels, 2)
            Lower and upper ends. Complex ends bound the real and the imaginary part, each alone.

        Examples
        --------
        >>> import mmse
        >>> x = [1, 3, 2, 5, 4, 6, 5, 8]
        >>> mmse.signal.predictor(x, 1).forecast_interval(x, 2).round(1)
        array([[ 3.9, 10.1],
               [ 2.9, 10. ]])
        """
        center = self.forecast(x, steps)
        if self.solution.dof == 0:
            raise ValueError(
                "the predictor has a weight for each row that it was fitted to, so its error is "
                "unknown; use a lower order or a longer series"
            )
        stderr = np.sqrt(self._compute_variances(len(center))).reshape(center.shape)
        return compute_t_interval(center, stderr, level, np.inf, center.dtype.kind == "c")

    def _compute_variances(self, steps: int) -> Array:
        """Return the variances of the forecasts' errors, shape (steps, channels)."""
        models = self._by_step
        direct = np.array([model.errors.diagonal().real for model in models])
        # Ψₖ, the effect of an innovation k steps on, is the forecast from a lone impulse.
        impulse = np.zeros((self._memory, *models[0].errors.shape))
        impulse[-1] = np.eye(direct.shape[1])
        effects = _forecast([model.drop_intercept() for model in models], impulse, steps)
        effects = effects[self.horizon - 1 : -1]
        added = (effects * (models[0].errors @ effects.conj())).real.sum(axis=1)
        later = direct[-1] + np.maximum(added, 0).cumsum(axis=0)
        return np.concatenate([direct, later])[:steps]

    @property
    def reflection_coefficients(self) -> Array:
        """The lattice's κ, shape (order,): the last coefficient of each order's error filter.

        They are minus the partial autocorrelations. The model is stable if each has |κ| < 1.

        Examples
        --------
        >>> import mmse
        >>> mmse.signal.predictor([8, 4, 2, 1], 1).reflection_coefficients.round(9)
        array([-0.5])
        """
        found = self.get_model("reflection_coefficients", one_channel=True).compute_reflections()
        if found is None:
            raise ValueError(
                "a reflection coefficient has size 1, as for pure tones, which leaves the lower "
                'ones undefined; fit the predictor with method="correlation"'
            )
        return freeze(found)

    def spectrum(self, frequencies: ArrayLike, rate: float = 1.0) -> Array:
        """Return the model's two-sided power spectral density, J / (rate |A(f)|²).

        A(f) is the response of the `error_filter`. The signal's mean is not included.

        Parameters
        ----------
        frequencies : array_like, shape (...)
            In the unit of ``rate``: by default, cycles per sample.
        rate : float
            The sampling rate. The density's integral from −rate/2 to rate/2 is the variance.

        Returns
        -------
        ndarray, shape (...) or (..., channels, channels)
            For several channels, [i, j] is the transform of E[xᵢ[n] xⱼ*[n − k]].

        Examples
        --------
        >>> import mmse
        >>> p = mmse.signal.predictor([1, 1], 1, method="correlation", intercept=False)
        >>> (3 * p.spectrum([0, 0.5])).round(9)
        array([9., 1.])
        """
        density = self.get_model("spectrum").compute_spectrum(check_frequencies(frequencies, rate))
        with np.errstate(invalid="ignore"):  # complex division makes a pole's inf a NaN
            return density / rate if self._channels else density[..., 0, 0].real / rate

    def get_model(self, purpose: str, one_channel: bool = False) -> Autoregression:
        """Return the model of the signal, or refuse in the name of ``purpose`` if there is none."""
        if self.horizon != 1:
            raise ValueError(
                f"{purpose} needs a predictor of horizon 1: one that looks {self.horizon} steps "
                "ahead does not describe the signal"
            )
        if one_channel and self._channels:
            raise ValueError(f"{purpose} needs a predictor of one channel; fit each on its own")
        return self._farthest

    @cached_property
    def _farthest(self) -> Autoregression:
        """The model for the step at the horizon."""
        return Autoregression.from_solution(self.solution)

    @cached_property
    def _by_step(self) -> list[Autoregression]:
        """The model for each step up to the horizon."""
        if self._design_nearer is not None:
            return [*self._design_nearer(), self._farthest]
        return [*map(self._recover_step, range(1, self.horizon)), self._farthest]

    @cached_property
    def _memory(self) -> int:
        """The number of past samples that a forecast needs."""
        return max(len(model.taps) for model in self._by_step)

    def _recover_step(self, step: int) -> Autoregression:
        """Return a model for a step before the horizon, which a version 1 file does not hold.

        Φ relates x[n] to x[n − step] and older samples, which gives a predictor of lower order.
        If that one is worse, the horizon's own predictor is applied to older samples instead.
        """
        if step < self.order:
            m = self.solution.moments
            within = Moments(m.phi[step:, step:], m.phi[step:, 0], m.phi[0, 0].real)
            shorter = solve_quietly(within, Options(ridge=self.solution.ridge))
            if shorter.mse < self.mse:
                mean = self.solution.estimate.center
                intercept = mean[:1] - shorter.coef @ mean[step:]
                return Autoregression.from_solution(shorter)._replace(intercept=intercept)
        later = np.pad(self._farthest.taps, [(self.horizon - step, 0), (0, 0), (0, 0)])
        return self._farthest._replace(taps=later)

    def _to_record(self) -> storage.Record:
        nearer = [list(map(storage.encode_array, model)) for model in self._by_step[:-1]]
        return super()._to_record() | {"nearer": nearer}

    @classmethod
    def from_record(cls, record: storage.Record) -> Self:
        """Restore the predictor from a saved record of any version."""
        loaded = super().from_record(record)
        if "nearer" not in record:
            return loaded
        nearer = [Autoregression(*map(storage.decode_array, model)) for model in record["nearer"]]
        return replace(loaded, _design_nearer=nearer.copy)


def _design_nearer_steps(record: Recording, horizon: int, ridge: float) -> list[Autoregression]:
    """Return the model for each shorter horizon. Any `RankWarning` has been given already."""
    solutions = (record.solve(-step, ridge, warns=False) for step in range(1, horizon))
    return [Autoregression.from_solution(solution) for solution in solutions]


def _forecast(models: list[Autoregression], past: Array, steps: int) -> Array:
    """Return the steps after ``past``, which has shape (samples, cases, channels).

    Each step up to the horizon has its own model. Later steps repeat the last model.
    """
    direct = np.array([model.predict(past) for model in models])
    horizon = len(models)
    if steps <= horizon:
        return direct[:steps]
    later = models[-1].extrapolate(np.concatenate([past, direct]), steps - horizon, horizon)
    return np.concatenate([direct, later])
