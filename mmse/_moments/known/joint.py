"""Given Φ, p, σ² and means, arranged as the joint matrix [[Φ, p], [pᴴ, σ²]] and its mean.

Everything here takes leading axes, so one problem and a stack share one code.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._data.checks import as_floating, as_numeric, check_distinct
from ..._data.layout import StackLayout, broadcast_stack_shapes, count_axes, is_one_target
from ..._data.pairing import get_row_labels, get_text_columns, reorder_by_labels, reorder_covariance
from ..._data.schema import ColumnSchema, Schema
from ..._numerics.arrays import Array, adjoint
from ..._numerics.gram import Gram, estimate_entry_rounding
from ..._numerics.limits import check_size
from ..._numerics.scale import Scale
from ..._numerics.twofold import Twofold, as_float64, ldexp
from ..summary import MeanAndCovariance
from .possible import check_possible
from .statistics import balance_hermitian, check_finite_members, choose_units, get_given_resolution

# A p with more entries is solved in float64, if Φ is plainly regular. The entries are rounded to
# float64 already, and to refine so many solutions would take a hundred times as long.
_MOST_REFINED = 10_000


class GivenStatistics(NamedTuple):
    """The arguments of `Moments`, as the user gave them."""

    phi: ArrayLike
    p: ArrayLike | None
    sigma2: ArrayLike | None
    mean_x: ArrayLike | None
    mean_y: ArrayLike | None


class _Statistics(NamedTuple):
    """The same as arrays that have all their own axes, after any axes of a stack."""

    phi: Array  # (..., features, features)
    p: Array  # (..., features, targets)
    sigma2: Array | None  # (..., targets, targets), or (..., 1, targets) for the powers alone
    means: tuple[Array, Array] | None  # (..., features) and (..., targets)
    is_flat: bool  # p came without an axis of targets


def read_known_statistics(
    given: GivenStatistics, names: Iterable[str] | None
) -> tuple[MeanAndCovariance, Schema]:
    """Check known statistics, and return their summary and the names of their columns."""
    named = get_text_columns(given.phi) if names is None else list(names)
    statistics = _shape_statistics(_align_labels(given, named))
    features, targets = statistics.p.shape[-2:]
    if named is not None and len(named) != features:
        raise ValueError(
            f"names has {len(named)} entries; give one for each of {features} features"
        )
    x = ColumnSchema(features, None if named is None else check_distinct(named, "names"))

    # What is possible depends on the coarsest dtype given, but Φ's rank on its own dtype alone.
    own = get_given_resolution(statistics.phi, "phi")
    parts = statistics.phi, statistics.p, statistics.sigma2
    coarsest = max(get_given_resolution(part, "") for part in parts if part is not None)
    summary = _summarize(statistics, coarsest, coarsest)
    check_possible(summary)
    if own < coarsest:
        summary = _summarize(statistics, own, coarsest)
    return summary, Schema(x, ColumnSchema(targets), statistics.is_flat)


def _align_labels(given: GivenStatistics, names: list[str] | None) -> GivenStatistics:
    """Put labelled features in the order of Φ's columns, and labelled targets in that of p's."""
    phi, p, sigma2, mean_x, mean_y = given
    features, rows = getattr(phi, "columns", names), get_row_labels(phi)
    if rows is not None and features is not None and set(rows) == set(features):
        phi = reorder_by_labels(phi, features, "phi")
    own = get_row_labels(p)
    if features is names and own is not None and set(own).isdisjoint(names or ()):
        features = own  # Φ has no labels, and any names are new ones
    targets = getattr(p, "columns", None)
    return GivenStatistics(
        phi,
        reorder_by_labels(p, features, "p"),
        reorder_covariance(sigma2, targets, "sigma2"),
        reorder_by_labels(mean_x, features, "mean_x", axis=max(count_axes(mean_x) - 1, 0)),
        reorder_by_labels(mean_y, targets, "mean_y", axis=max(count_axes(mean_y) - 1, 0)),
    )


def _shape_statistics(given: GivenStatistics) -> _Statistics:
    """Tell each argument's own axes from those of a stack, and refuse shapes that do not fit."""
    phi = as_numeric(given.phi, "phi")
    phi = phi.reshape(1, 1) if phi.shape in ((), (1,)) else phi
    features = phi.shape[-1]
    if phi.shape[-2:] != (features, features) or not features:
        raise ValueError(f"phi has shape {phi.shape}; give a square matrix")
    check_size(features, "phi has", "")
    if given.p is None:
        given = _add_zero_target(given, features)

    given_p = np.atleast_1d(as_numeric(given.p, "p"))
    axes = max(phi.ndim, given_p.ndim)
    is_flat = is_one_target(phi.shape, given_p.shape) if axes > 2 else given_p.ndim == 1
    p = given_p[..., None] if is_flat else given_p
    if p.shape[-2] != features or not p.shape[-1]:
        raise ValueError(
            f"p has shape {given_p.shape}, but phi is {features} × {features}; "
            f"give p {features} rows"
        )
    sigma2 = None
    if given.sigma2 is not None:
        sigma2 = _shape_sigma2(as_numeric(given.sigma2, "sigma2"), p.shape[-1], is_flat, axes)
    return _Statistics(phi, p, sigma2, _shape_means(given, features, p.shape[-1], is_flat), is_flat)


def _add_zero_target(given: GivenStatistics, features: int) -> GivenStatistics:
    """Stand in for a missing target with y = 0, which makes J the output's power θᴴΦθ."""
    if given.sigma2 is not None or given.mean_y is not None:
        raise ValueError("sigma2 and mean_y describe a target, so they need p; give p as well")
    return given._replace(
        p=np.zeros(features), sigma2=0, mean_y=None if given.mean_x is None else 0
    )


def _shape_sigma2(sigma2: Array, targets: int, is_flat: bool, axes: int) -> Array:
    """Give σ² its two own axes. Of Φ and p, the one with more axes has ``axes``."""
    is_stack = axes > 2
    if is_flat and is_stack:
        return sigma2[..., None, None]
    if sigma2.ndim >= axes and sigma2.shape[-2:] == (targets, targets):
        return sigma2
    if sigma2.shape[-1:] not in ((), (1,), (targets,)) or (sigma2.ndim > 1 and not is_stack):
        raise ValueError(
            f"sigma2 has shape {sigma2.shape}; give one E|y|² for all, one for each of p's "
            f"{targets} column(s), or the matrix E[y yᴴ]"
        )
    return np.broadcast_to(sigma2, (*sigma2.shape[:-1], targets))[..., None, :]


def _shape_means(
    given: GivenStatistics, features: int, targets: int, is_flat: bool
) -> tuple[Array, Array] | None:
    """Return E[x] and E[y] with an entry for each column, or None if neither was given."""
    if given.mean_x is None and given.mean_y is None:
        return None
    if given.mean_x is None or given.mean_y is None:
        absent = "mean_x" if given.mean_x is None else "mean_y"
        raise ValueError(f"the intercept needs both means; give {absent} too, even if it is 0")
    mean_y = as_floating(given.mean_y, "mean_y")
    if is_flat and mean_y.shape != (1,):  # as for sigma2, a list of one number makes no stack
        mean_y = mean_y[..., None]
    return (
        read_mean(given.mean_x, features, "mean_x", "features"),
        read_mean(mean_y, targets, "mean_y", "targets"),
    )


def read_mean(given: ArrayLike, size: int, label: str, what: str) -> Array:
    """Check a mean, and return a copy of shape (..., size). One number stands for all."""
    mean = np.array(as_floating(given, label), ndmin=1)
    if mean.shape[-1] not in (1, size):
        raise ValueError(
            f"{label} has shape {mean.shape}; give one number, or one for each of the {size} {what}"
        )
    check_finite_members(mean, label, 1)
    return np.broadcast_to(mean, (*mean.shape[:-1], size))


def _summarize(
    statistics: _Statistics, x_resolution: float, y_resolution: float
) -> MeanAndCovariance:
    """Put the joint matrix and the means together, in the precision in which they are solved.

    The resolutions are the relative rounding of the features' and the targets' moments.
    """
    phi, p, sigma2, means, _ = statistics
    stacks = {"phi": phi.shape[:-2], "p": p.shape[:-2]}
    if sigma2 is not None:
        stacks["sigma2"] = sigma2.shape[:-2]
    if means:
        stacks |= {"mean_x": means[0].shape[:-1], "mean_y": means[1].shape[:-1]}
        p = p.astype(np.result_type(p, *means), copy=False)  # a complex mean makes all complex
    shape = broadcast_stack_shapes(stacks)

    resolution = np.repeat([x_resolution, y_resolution], p.shape[-2:])
    joint = _build_joint(phi, p, sigma2, shape, resolution)
    summary = MeanAndCovariance.from_known(joint, phi.shape[-1], has_means=means is not None)
    if means:
        summary.mean = Twofold(ldexp(_join(*means, shape), -joint.scale.exponent))
    if shape:
        summary.layout = StackLayout(shape)
    elif p.size > _MOST_REFINED and summary.centered.quick_factorization:
        return summary
    high = as_float64(joint.matrix)
    matrix = Twofold(high, np.zeros(high.shape, high.dtype))  # zeros take no time until read
    tail = None if joint.tail is None else Twofold(joint.tail)
    return replace(summary, covariance=Gram(matrix, joint.scale, tail))


@np.errstate(over="ignore", invalid="ignore")  # only impossible statistics overflow
def _build_joint(
    phi: Array, p: Array, sigma2: Array | None, shape: tuple[int, ...], resolution: Array
) -> Gram:
    """Return the joint matrix in float64, in units that bring its diagonal near 1.

    Where the products between targets were not given, it has rows for the features alone, so its
    size is linear in the targets. A σ² that was not given is NaN.
    """
    features, targets = p.shape[-2:]
    x, y = slice(features), slice(features, None)
    balanced_phi, x_exponent = balance_hermitian(phi, "phi")
    check_finite_members(p, "p", 2)
    x_factors = np.ldexp(1.0, -x_exponent)[..., None]

    corner = tail = None
    if sigma2 is None:
        y_exponent = np.frexp(np.abs(p * x_factors).max(axis=-2))[1]
        tail = np.full((*shape, targets), np.nan)
    elif sigma2.shape[-2] == targets:
        corner, y_exponent = balance_hermitian(sigma2, "sigma2")
    else:
        power = _check_powers(sigma2[..., 0, :])
        y_exponent = choose_units(power)
        tail = np.ldexp(np.broadcast_to(power, (*shape, targets)), -2 * y_exponent)

    rows = features + (targets if tail is None else 0)
    dtype = np.result_type(balanced_phi, p, float if corner is None else corner)
    matrix = np.empty((*shape, rows, features + targets), dtype)
    matrix[..., x, x] = balanced_phi
    cross = np.multiply(p, x_factors, out=matrix[..., x, y])
    cross *= np.ldexp(1.0, -y_exponent)[..., None, :]
    if corner is not None:
        matrix[..., y, x] = adjoint(cross)
        matrix[..., y, y] = corner
    diagonal = matrix.diagonal(0, -2, -1).real.copy()
    if tail is not None:
        diagonal = np.concatenate([diagonal, tail], axis=-1)

    # Without their products with each other, the targets meet Φ one at a time.
    unit_rounding = estimate_entry_rounding(np.ones(max(rows, features + 1)), 1.0)[0]
    rounding = unit_rounding * resolution * np.where(np.isnan(diagonal), 1, np.abs(diagonal))
    scale = Scale(_join(x_exponent, y_exponent, shape), rounding, np.zeros(rounding.shape))
    return Gram(matrix, scale, tail)


def _check_powers(power: Array) -> Array:
    """Return the targets' powers as real numbers, and refuse any that is not finite or not real."""
    check_finite_members(power, "sigma2", 1)
    tolerance = math.sqrt(get_given_resolution(power, "sigma2"))
    if (np.abs(power.imag) > tolerance * np.abs(power.real)).any():
        raise ValueError("sigma2 is complex; give E|y|², which is real")
    return power.real.astype(float)


def _join(of_features: Array, of_targets: Array, shape: tuple[int, ...]) -> Array:
    """Put the features' values before the targets', for every member of the stack."""
    parts = [np.broadcast_to(part, shape + part.shape[-1:]) for part in (of_features, of_targets)]
    return np.concatenate(parts, axis=-1)
