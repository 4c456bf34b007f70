"""Known statistics with stack axes. A member that is impossible gets the error of one problem."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._data.checks import as_floating, check_finite
from ..._data.layout import StackLayout, broadcast_stack_shapes, flatten_stack, is_one_target
from ..._numerics.arrays import abs_square, adjoint
from ..._numerics.gram import ALL, Gram, make_known_gram
from ..._numerics.packed import pack
from ..._numerics.routes.elimination import Elimination
from ..._numerics.twofold import Twofold, as_float64
from ..stacks import attach_layout
from ..summary import MeanAndCovariance
from .statistics import check_semidefinite, get_given_resolution, hermitian, known

# Where a balanced Φ has no pivot below this, every p is in its range.
_REGULAR = 1e-6


def known_stack(phi: Any, p: Any, sigma2: Any) -> tuple[MeanAndCovariance, bool]:
    """What `known` gives for each member, and whether p has no axis of targets."""
    given = {"phi": phi, "p": p, "sigma2": 0.0 if sigma2 is None else sigma2}
    own, *others = (get_given_resolution(values, label) for label, values in given.items())
    phi, p, power = (np.asarray(values) for values in given.values())
    size = phi.shape[-1] if phi.ndim else 0
    is_flat = phi.ndim < 2 or is_one_target(phi.shape, p.shape)
    p, power = (p[..., None], power[..., None]) if is_flat else (p, np.atleast_1d(power))
    if phi.shape[-2:] != (size, size) or p.shape[-2:-1] != (size,):
        raise ValueError(
            f"phi has shape {phi.shape} and p has shape {np.shape(given['p'])}; "
            "give (..., features, features) and (..., features)"
        )
    targets = p.shape[-1]
    axes = 1 + (power.ndim >= max(phi.ndim, p.ndim) and power.shape[-2:] == (targets, targets))
    if sigma2 is not None and power.shape[-1] != targets:
        raise ValueError(f"sigma2 has shape {power.shape}; it must end in p's {targets} targets")
    stacks = {"phi": phi.shape[:-2], "p": p.shape[:-2], "sigma2": power.shape[:-axes]}
    layout = StackLayout(broadcast_stack_shapes(stacks))
    phi, p = (flatten_stack(part, layout.shape, 2) for part in (phi, p))
    power = flatten_stack(power, layout.shape, axes)
    x, found = slice(size), []

    def check(index: Any) -> None:
        if isinstance(index, int):
            known(phi[index], p[index], None if sigma2 is None else power[index])
            return
        head, cross = hermitian(phi[index], "phi"), check_finite(p[index], "p")
        if sigma2 is None:  # any σ² of a fitting size, for the targets' units
            diagonal = head.diagonal(0, 1, 2).real[..., None]
            corner = (abs_square(cross) / np.where(diagonal > 0, diagonal, np.inf)).sum(axis=1)
        else:
            corner = as_floating(power[index], "sigma2")
        corner = hermitian(corner if axes == 2 else corner[:, None] * np.eye(targets), "sigma2")
        gram = make_known_gram(
            np.block([[head, cross], [adjoint(cross), corner]]), max(own, *others)
        )
        extras = np.arange(size, size + targets).reshape((1, -1) if axes == 2 else (-1, 1))
        for extra in [np.arange(0)] if sigma2 is None else extras:
            check_semidefinite(gram.select(np.append(np.arange(size), extra)), "phi")
        found.append(gram)

    layout.checked(check)
    gram, tail = found[0], found[0].diagonal()[:, size:]
    if sigma2 is None:
        pivots = Elimination(pack(as_float64(gram.block(x, x))), size).pivots
        for member in np.flatnonzero(pivots.min(axis=0) < _REGULAR).tolist():
            with layout.naming(member):
                check(member)
        tail = Twofold(np.full((layout.size, targets), np.nan))
    if sigma2 is None or (targets > 1 and axes == 1):
        gram = Gram(gram.block(x, ALL), gram.scale, tail)
    gram.scale.sum_rounding[:, x] *= own / max(
        own, *others
    )  # Φ's rank depends on its own dtype alone
    return attach_layout(MeanAndCovariance.known(gram, size), layout), is_flat
