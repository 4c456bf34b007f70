"""What observations x = H s + noise say of s: the choice of route, and the gain.

Each model is tried in float64, alone or with the rest of its stack. Those that float64 cannot vouch
for are solved again in twice the precision.
"""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from ..._data.layout import broadcast_stack_shapes, flatten_stack
from ..._moments.known.factored import UNIT_VARIANCES, FactoredCovariance, WhitenedNoise
from ..._moments.known.statistics import get_given_resolution
from ..._numerics.arrays import Array, adjoint
from ..._numerics.limits import check_width
from ..._numerics.routes.stacked import WIDEST
from .model import BatchEstimate, LinearModel, ModelBatch
from .observations import DenseOrSparse, as_dense, check_observed
from .precise import condition_precisely
from .single import ErrorCovariance, condition_one
from .stacked import condition_together

# Up to this many observations, the gain is found from the response to each of them alone.
_FEW_OBSERVATIONS = 64
# The precise route holds about this many arrays of the size of H.
_PRECISE_COPIES = 20


def condition(model: LinearModel, x: Array, mean: Array) -> tuple[Array, ErrorCovariance]:
    """Return the posterior's mean and its error covariance, given x and the prior's mean.

    The covariance lacks the stack axes that only x and the mean have.
    """
    if model.H.ndim > 2 or model.prior.stack or model.noise.stack:
        return _condition_stack(model, x, mean, tries_float64=True)
    if x.ndim == 1 == mean.ndim:
        found = condition_one(model, x, mean)
    else:
        found = _condition_cases(model, x, mean)
    return found or _condition_stack(model, x, mean, tries_float64=False)


@np.errstate(all="ignore")  # NaN and overflow are found in the result
def _condition_cases(
    model: LinearModel, x: Array, mean: Array
) -> tuple[Array, ErrorCovariance] | None:
    """Do what `condition_one` does, for any stack of x and of means."""
    shape = broadcast_stack_shapes({"x": x.shape[:-1], "signal_mean": mean.shape[:-1]})
    observations, signals = model.H.shape
    x = flatten_stack(x, shape, 1)
    mean = mean if mean.ndim == 1 else flatten_stack(mean, shape, 1)
    has_many_cases = len(x) > 2 * observations  # so that it is quicker to find the gain first
    if has_many_cases:
        found = condition_one(model, np.eye(observations), np.zeros(signals))
    else:
        found = condition_one(model, x, mean)
    if found is None:
        return None
    estimate, error = found
    if has_many_cases:
        gain = estimate  # transposed, as it has a row for each observation
        estimate = mean + (x - mean @ model.H.T) @ gain if mean.any() else x @ gain
    estimate.setflags(write=False)  # so that the view below needs no copy to be immutable
    return (estimate.reshape(*shape, signals), error) if np.isfinite(estimate.sum()) else None


def _condition_stack(
    model: LinearModel, x: Array, mean: Array, tries_float64: bool
) -> tuple[Array, FactoredCovariance]:
    """Do what `condition` does for a stack of models, which may have no axes."""
    H, prior, noise = model
    shape = broadcast_stack_shapes(
        model.stacks | {"x": x.shape[:-1], "signal_mean": mean.shape[:-1]}
    )
    own = np.broadcast_shapes(*model.stacks.values())
    members, signals = math.prod(own), H.shape[-1]
    # Axes along which the model stays the same go last, and become each member's cases.
    is_shared = np.equal((1,) * (len(shape) - len(own)) + own, 1)
    order = [*np.argsort(is_shared, kind="stable").tolist(), len(shape)]

    def by_case(values: Array) -> Array:
        values = np.broadcast_to(values, shape + values.shape[-1:]).transpose(order)
        return values.reshape(members, -1, values.shape[-1])

    def by_member(part: FactoredCovariance | WhitenedNoise) -> tuple[Array, Array | None]:
        axes = None if part.axes is None else flatten_stack(part.axes, own, 2)
        return flatten_stack(part.variances, own, 1), axes

    is_dense = isinstance(H, np.ndarray)
    # A sparse H is formed only for the precise route. Until then, zeros hold its shape and dtype.
    cells = H if is_dense else np.broadcast_to(np.zeros((), H.dtype), H.shape)
    means = by_case(mean) if mean.any() else None
    batch = ModelBatch(
        flatten_stack(cells, own, 2), by_case(x), means, *by_member(prior), *by_member(noise)
    )
    estimate = _allocate_estimate(batch)

    if not tries_float64 or prior.has_rounded_infinite_axes:
        is_trusted = np.zeros(members, bool)
    elif is_dense and batch.coordinates <= WIDEST:
        is_trusted = condition_together(batch, estimate)
    else:
        is_trusted = _condition_in_turn(batch, estimate, None if is_dense else H)
    if not is_trusted.all():  # as no member with a NaN is
        check_observed(x, "x", 1)
        if not is_dense:
            _check_dense_size(H)
        cells = as_dense(H)
        check_observed(cells, "H", 2)
        batch = batch._replace(H=flatten_stack(cells, own, 2))
        resolution = get_given_resolution(cells, "H")
        condition_precisely(batch, np.flatnonzero(~is_trusted), estimate, resolution)

    estimate.mean.setflags(write=False)  # so that the view below needs no copy to be immutable
    means = estimate.mean.reshape([(*shape, signals)[axis] for axis in order])
    variances = UNIT_VARIANCES
    if estimate.is_infinite.any():
        variances = np.where(estimate.is_infinite, np.inf, 1.0).reshape(*own, -1)
    axes, mse = estimate.axes.reshape(*own, signals, -1), estimate.mse.reshape(*own, signals)
    return means.transpose(np.argsort(order)), FactoredCovariance(variances, axes, mse)


def _check_dense_size(H: DenseOrSparse) -> None:
    """Refuse a sparse H that is too large for the precise route."""
    check_width(
        H.shape[1],
        _PRECISE_COPIES * H.shape[0],
        "this sparse H must be solved as a dense one, in twice the precision. It has",
        "Give every observation some noise, and every signal a finite variance.",
    )


def _allocate_estimate(batch: ModelBatch) -> BatchEstimate:
    (members, _, signals), cases = batch.H.shape, batch.x.shape[1]
    # The elimination's roots have the members' axis last, and are quickest to store that way.
    order: Literal["C", "F"] = "F" if batch.signal_axes is None and signals <= WIDEST else "C"
    return BatchEstimate(
        np.empty((members, cases, signals), batch.dtype),
        np.empty((members, signals, batch.coordinates), batch.dtype, order),
        np.zeros((members, batch.coordinates), bool),
        np.empty((members, signals)),
    )


def _condition_in_turn(
    batch: ModelBatch, estimate: BatchEstimate, sparse_H: DenseOrSparse | None
) -> Array:
    """Write the estimates of large models one by one, and return which float64 can vouch for."""
    is_trusted = np.zeros(len(batch.H), bool)
    for member in range(len(batch.H)):
        H, x, mean, variances, axes, noise, noise_axes = batch.take(member)
        prior = FactoredCovariance(variances, axes)
        model = LinearModel(
            H if sparse_H is None else sparse_H, prior, WhitenedNoise(noise, noise_axes)
        )
        found = condition_one(model, x, np.zeros(H.shape[-1]) if mean is None else mean)
        if found:
            mean, error = found
            root = error.factored.compute_root(H.shape[-1])
            estimate.put(member, BatchEstimate(mean, root, np.zeros(1, bool), error.diagonal))
            is_trusted[member] = True
    return is_trusted


def compute_gain(model: LinearModel) -> Array:
    """Return the K of mean = μ + K (x − Hμ), shape (..., signals, observations).

    The estimate is linear in x, so K is its response to a basis of observations. It therefore
    has the estimate's own accuracy, which C Hᴴ N⁻¹ lacks where the noise is faint or absent.
    """
    observations, signals = model.H.shape[-2:]
    stack = np.broadcast_shapes(*model.stacks.values())

    def respond_to(columns: Array) -> Array:
        columns = columns.reshape((1,) * (len(stack) + 2 - columns.ndim) + columns.shape)
        responses, _ = condition(model, np.moveaxis(columns, -1, 0), np.zeros(signals))
        return np.moveaxis(responses, 0, -1)

    if observations <= max(2 * signals, _FEW_OBSERVATIONS) or model.noise.axes is not None:
        return respond_to(np.eye(observations))
    # Whitened observations act only through their part in the range of the whitened H, and exact
    # ones likewise. A basis of those ranges keeps the work linear in the observations.
    variances = model.noise.variances[..., None]
    is_exact = variances == 0
    deviations = np.sqrt(np.where(is_exact, 1, variances))
    rows = as_dense(model.H) / deviations
    if is_exact.any():
        rows = np.concatenate([rows * is_exact, rows * ~is_exact], axis=-1)
    basis = np.linalg.qr(rows)[0]
    responses = respond_to(basis * np.where(np.isinf(deviations), 0, deviations))
    return responses @ adjoint(basis / deviations)
