"""The moments for estimating s from x = H s + noise, for one model or a stack."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..._data.checks import as_floating, as_numeric, check_distinct
from ..._data.frames import PandasIndex, is_sparse
from ..._data.layout import StackLayout, broadcast_stack_shapes, count_axes
from ..._data.pairing import get_row_labels, reorder_by_labels, reorder_covariance
from ..._data.schema import ColumnSchema, Schema
from ..._numerics.arrays import Array, adjoint
from ..._numerics.gram import Gram
from ..._numerics.limits import check_size
from ..._numerics.routes.lowrank import LowRankGram
from ..._numerics.scale import Scale, choose_exponents
from ..._numerics.twofold import PRECISION, Twofold, concatenate, ldexp
from ..summary import MeanAndCovariance
from .covariances import factor_covariance, read_variances, shape_covariance
from .factored import FactoredCovariance
from .joint import read_mean
from .statistics import check_finite_members

# With this many observations for each signal or more, Φ is held as its factor and never formed.
_TALL = 32


def read_prior(
    signal_cov: ArrayLike, signal_mean: ArrayLike, signals: int, names: Sequence[str] | None
) -> tuple[Array, FactoredCovariance]:
    """Check the signals' mean and covariance. Labelled ones are matched to the signals' names."""
    last_axis = max(count_axes(signal_mean) - 1, 0)
    if names is None:
        _check_same_order(signal_cov, signal_mean, last_axis)
    signal_mean = reorder_by_labels(signal_mean, names, "signal_mean", axis=last_axis)
    signal_cov = reorder_covariance(signal_cov, names, "signal_cov")
    covariance = factor_covariance(signal_cov, signals, "signal_cov")
    return read_mean(signal_mean, signals, "signal_mean", "signals"), covariance


def _check_same_order(signal_cov: ArrayLike, signal_mean: ArrayLike, last_axis: int) -> None:
    """Refuse labels in two orders, since nothing tells which of them H's columns follow."""
    labels = get_row_labels(signal_cov) if count_axes(signal_cov) else None
    if reorder_by_labels(signal_mean, labels, "signal_mean", axis=last_axis) is not signal_mean:
        raise ValueError(
            "signal_cov and signal_mean have the same labels in different orders; put both in "
            "the order of H's columns, or give H as a frame"
        )


def read_linear_model(
    H: ArrayLike, signal_cov: ArrayLike, noise_cov: ArrayLike, signal_mean: ArrayLike
) -> tuple[MeanAndCovariance, Schema]:
    """Check a linear model, and return the summary of x and s, and their columns."""
    dense = scipy.sparse.csr_array(H).toarray() if is_sparse(H) else H
    mixing = np.atleast_1d(as_floating(dense, "H"))
    is_flat = mixing.ndim == 1
    mixing = mixing[:, None] if is_flat else mixing
    observations, signals = mixing.shape[-2:]
    if not observations or not signals:
        raise ValueError(f"H has shape {np.shape(H)}; give (..., observations, signals)")
    check_size(observations, "H gives x", "Use fewer observations at a time.")
    check_finite_members(mixing, "H", 2)
    mean, prior = read_prior(signal_cov, signal_mean, signals, getattr(H, "columns", None))
    noise_cov = reorder_covariance(noise_cov, get_row_labels(H), "noise_cov")
    noise_variances, noise_root = _split_noise(noise_cov, observations)
    if not prior.is_finite or np.isinf(noise_variances).any():
        label = "noise_cov" if prior.is_finite else "signal_cov"
        raise ValueError(f"{label} has an infinite value, which moments cannot hold; use lmmse")
    stacks = {"H": mixing.shape[:-2], "signal_cov": prior.stack, "noise_cov": noise_root.shape[:-2]}
    shape = broadcast_stack_shapes(stacks | {"signal_mean": mean.shape[:-1]})

    # [x; s] = Z u + each observation's own noise, where u is white and Z = [[H L, Lₙ], [L, 0]].
    root = prior.compute_root(signals)
    shared = root.shape[-1]
    dtype = np.result_type(mixing, root, noise_root, mean)
    z = np.zeros((*shape, observations + signals, shared + noise_root.shape[-1]), dtype)
    z[..., :observations, :shared] = mixing @ root
    z[..., :observations, shared:] = noise_root
    z[..., observations:, :shared] = root
    own = np.zeros(z.shape[:-1])
    own[..., :observations] = np.sqrt(noise_variances)
    joint = _multiply_out(z, own, observations)

    summary = MeanAndCovariance.from_known(joint, observations, has_means=True)
    if mean.any():
        mean = np.broadcast_to(mean, (*shape, signals))
        observed = (Twofold(mixing) @ mean[..., None])[..., 0]
        summary.mean = ldexp(concatenate([observed, mean]), -joint.scale.exponent)
    summary.layout = StackLayout(shape) if shape else None
    x = ColumnSchema(observations, _get_names(get_row_labels(H), "H's index"))
    s = ColumnSchema(signals, _get_names(getattr(H, "columns", None), "H"))
    return summary, Schema(x, s, is_flat)


def _get_names(labels: PandasIndex | None, what: str) -> tuple[str, ...] | None:
    """Return the labels of one of H's axes if they are text, so that later frames are matched."""
    is_text = getattr(labels, "inferred_type", None) == "string"
    return check_distinct(labels, what) if labels is not None and is_text else None


def _split_noise(noise_cov: ArrayLike, size: int) -> tuple[Array, Array]:
    """Return the noise's own variances, and a root Lₙ of the rest. One of the two is empty or 0."""
    values = shape_covariance(as_numeric(noise_cov, "noise_cov"), size, "noise_cov")
    if values.shape[-2] == 1:
        return read_variances(values, "noise_cov"), np.empty((*values.shape[:-2], size, 0))
    return np.zeros(1), factor_covariance(values, size, "noise_cov").compute_root(size)


def _multiply_out(z: Array, own: Array, observations: int) -> Gram:
    """Return Z Zᴴ + diag(own²) in twice the precision, so that faint noise is not rounded away."""
    exponent = choose_exponents(np.maximum(np.abs(z).max(axis=-1, initial=0), own))
    factor = Twofold(ldexp(z, -exponent[..., None]))
    own_power = ldexp(own, -exponent) ** 2
    power = np.vecdot(factor.high, factor.high).real + own_power
    scale = Scale(exponent, PRECISION * power, 0 * power)
    if z.ndim == 2 and observations >= _TALL * z.shape[1]:
        return LowRankGram(factor, own_power, scale)
    return Gram(factor @ adjoint(factor), scale).plus_diagonal(own_power, scale)
