"""What observations x = H s + noise say of s, for many models at once.

Whitened by its noise, each observation is a row of a regression whose weights are the signals, and
the prior is a ridge. So the estimate is θ, and its error covariance is Φ⁻¹ = W Wᴴ.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._moments.known.spread import whitener_and_nulls
from .._moments.sampled.digits import keeps_digits
from .._moments.sampled.passes import SAFE
from .._numerics.arrays import Array, abs_square, adjoint
from .._numerics.gram import Gram
from .._numerics.packed import combine, diagonal_entries, products
from .._numerics.routes.choice import factorize
from .._numerics.routes.elimination import Elimination
from .._numerics.routes.stacked import split_by_rank
from .._numerics.scale import PASS_PRECISION, Scale
from .._numerics.threads import sum_blocks
from .._numerics.twofold import Matrix, Twofold, as_float64, as_twofold, concatenate, ldexp

# The elimination takes about this many entries at a time, and at most this many signals.
_ENTRIES, _WIDEST = 2**18, 128
# The precise route takes about this many values at a time.
_PRECISE_VALUES = 2**16
# A Gram matrix in twice the precision gives full accuracy while the trace of Φ⁻¹ is below this.
_CONDITION = 1e10
# Each round resolves twelve more decades between the strongest rows and the weakest, or more.
_ROUNDS = 30


class Models(NamedTuple):
    """Each array has one axis of members. Every member serves the same number of cases."""

    H: Array  # (members, observations, signals)
    x: Array  # (members, cases, observations)
    mean: Array | None  # (members, cases, signals), and None for zero
    signal_variances: Array
    signal_axes: Array | None
    noise_variances: Array
    noise_axes: Array | None

    def take(self, index: Any) -> Models:
        """Some members, or one."""
        return Models(*(None if part is None else part[index] for part in self))  # type: ignore[arg-type]


class Found(NamedTuple):
    """s = mean + axes @ u, where each u has a variance of 1, or is free: of infinite variance."""

    mean: Array  # (members, cases, signals)
    axes: Array  # (members, signals, signals)
    is_free: Array  # (members, signals)
    mse: Array  # (members, signals)


def conditioned(models: Models) -> tuple[Found, Array]:
    """The estimates in float64, and the members for which that is not enough."""
    (count, _, size), cases = models.H.shape, models.x.shape[1]
    dtype = np.result_type(float, *(part for part in models if part is not None))
    found = Found(
        np.empty((count, cases, size), dtype),
        np.empty((size, size, count), dtype).T,
        np.zeros((count, size), bool),
        np.empty((count, size)),
    )
    is_easy = np.zeros(count, bool)

    def kernel(span: slice) -> int:
        found.mean[span], found.axes[span], found.mse[span], is_easy[span] = _roughly(
            models.take(span), dtype
        )
        return 0

    if size <= _WIDEST:
        sum_blocks(count, max(_ENTRIES // (size + 1) ** 2, 1), lambda: kernel)
    return found, np.flatnonzero(~is_easy)


def _roughly(models: Models, dtype: np.dtype[Any]) -> tuple[Array, Array, Array, Array]:
    """The mean, the axes, the mse, and whether they can be trusted."""
    H, x, mean, variances, axes, noise, noise_axes = models
    size, is_one_case = H.shape[-1], x.shape[1] == 1
    x = x if mean is None else x - mean @ H.mT
    # Noise that is the same in all observations scales their products, which are fewer.
    precision, scale = (1 / noise, None) if noise.shape[1] == 1 else (1.0, noise[..., None] ** -0.5)

    def whitened(rows: Array) -> Array:
        rows = rows if noise_axes is None else adjoint(noise_axes) @ rows
        return rows if scale is None else rows * scale

    rows = whitened(H if axes is None else H @ axes)
    packed = products([rows, whitened(x.mT)] if is_one_case else [rows], dtype)
    packed = np.conjugate(packed, out=packed)  # Hᴴ H and Hᴴ x
    packed *= np.transpose(precision).astype(dtype)
    diagonal = diagonal_entries(len(packed))[:size]
    packed[diagonal] += 1 / variances.T
    power, found = packed[diagonal].real, Elimination(packed, size)
    mse, root = found.inverse_diagonal(), found.whitener()
    is_easy = keeps_digits(1 / combine(mse, power), np.ones(1), np.full(1, np.inf), np.inf)
    is_easy &= ((found.pivots[:size] > SAFE**-2) & (power < SAFE**2)).all(axis=0)

    if is_one_case:
        change = found.solution().T
    else:  # one gain for all the cases
        gain = (rows @ root).conj() @ root.mT * np.reshape(precision, (-1, 1, 1))
        gain = gain if scale is None else gain * scale
        change = x @ (gain if noise_axes is None else noise_axes.conj() @ gain)
    if axes is not None:
        change = change @ axes.mT
        root = axes @ root
        mse = abs_square(root).sum(axis=-1).T
    if not np.isfinite(change.sum()):
        is_easy &= np.isfinite(change).all(axis=(1, 2))
    return change if mean is None else mean + change, root, mse.T, is_easy


def mend(found: Found, models: Models, hard: Array, resolution: float) -> None:
    """Replace the ``hard`` members' estimates by precise ones. H is rounded to ``resolution``."""
    (_, observations, size), cases = models.H.shape, models.x.shape[1]

    def kernel(span: slice) -> int:
        for index, part in split_by_rank(
            lambda i: _precisely(models.take(i), resolution), hard[span]
        ):
            for whole, values in zip(found, part, strict=True):
                whole[index] = values
        return 0

    block = max(_PRECISE_VALUES // ((observations + size) * (size + cases)), 1)
    sum_blocks(len(hard), block, lambda: kernel)


def _precisely(models: Models, resolution: float) -> Found:
    """Observations without noise are met first. The others, and the prior, settle what is left."""
    H, x, mean, variances, axes, noise, noise_axes = models
    size = H.shape[-1]
    dtype = np.result_type(float, *(p for p in models if p is not None))
    rows: Any = Twofold(H.astype(dtype))
    targets: Any = Twofold(x.mT.astype(dtype))
    if mean is not None:
        targets = targets - rows @ mean.mT
    if noise_axes is not None:
        whitener = Twofold(adjoint(noise_axes))
        rows = _product(whitener, H, resolution, noise[..., None] == 0)
        targets = whitener @ targets
    if axes is not None:
        rows = _product(rows, axes, resolution)
    is_exact = noise[..., None] == 0
    scale = _precision_root(noise)[..., None]
    exact_rows, exact_targets = rows * is_exact, targets * is_exact
    prior = _precision_root(variances)[..., None] * np.eye(size)
    rows = concatenate([rows * scale, prior], -2)
    targets = concatenate([targets * scale, np.zeros((*x.shape[:-2], size, x.shape[-2]))], -2)

    change: Any = 0
    left: Any = np.eye(size)
    root: Any
    if is_exact.any():
        change, left, is_free = _regressed(exact_rows, exact_targets, resolution)
        left = left * is_free
        rows, targets = _product(rows, left, resolution), targets - rows @ change
    theta, root, is_free = _regressed(rows, targets, resolution)
    change = change + left @ theta
    root = _product(left, root, resolution, is_free)
    if axes is not None:
        change = axes @ change
        root = _product(axes, root, resolution, is_free)
    root = as_float64(root)
    mse = np.where((root * is_free).any(axis=-1), np.inf, abs_square(root).sum(axis=-1))
    return Found(as_float64(change.mT if mean is None else change.mT + mean), root, is_free, mse)


def _precision_root(variances: Array) -> Twofold:
    """1/σ, and 0 for a variance of 0 or of infinity."""
    is_usable = (variances > 0) & (variances < np.inf)
    return Twofold(is_usable * 1.0) / Twofold(np.where(is_usable, variances, 1)).sqrt()


def _product(a: Matrix, b: Matrix, resolution: float, where: Any = True) -> Twofold:
    """A b, in which entries that rounding could account for are zero, ``where`` asked."""
    product = as_twofold(a) @ b
    terms = np.abs(as_float64(a)) @ np.abs(as_float64(b))
    is_noise = (np.abs(product.high) <= 2 * as_float64(b).shape[-2] * resolution * terms) & where
    return Twofold(product.high * ~is_noise, product.low * ~is_noise)


def _regressed(rows: Twofold, targets: Twofold, resolution: float) -> tuple[Twofold, Array, Array]:
    """Least squares: θ, the axes of its uncertainty, and which of those the rows leave free.

    Rows may differ in strength by more than any Gram matrix can hold. So they are whitened by
    theirs, and regressed again, which brings out the weak ones where the strong ones are silent.
    """
    size = rows.high.shape[-1]
    theta = Twofold(np.zeros(1))
    axes = np.eye(size)
    for _ in range(_ROUNDS):
        exponent, units = (_norm_exponents(part.high) for part in (rows, targets))
        rows = ldexp(rows, -exponent)
        gram = adjoint(rows) @ rows
        power = gram.high.diagonal(0, -2, -1).real
        scale = Scale(exponent[..., 0, :], PASS_PRECISION * power, resolution**2 * power)
        phi = factorize(Gram(gram, scale))
        step = ldexp(phi.solve(adjoint(rows) @ ldexp(targets, -units)), units)
        turn = whitener_and_nulls(phi)
        is_free = np.arange(size) >= phi.rank
        axes = ldexp(axes, -exponent)
        theta = theta + axes @ step
        targets = targets - rows @ step
        axes = _product(axes, turn, resolution, is_free).high
        rows = _product(rows, turn, resolution, is_free)
        if not rows.high[..., is_free].any() and (phi.inverse_diagonal() < _CONDITION).all():
            break
    return theta, axes, is_free


def _norm_exponents(columns: Array) -> Array:
    """Units that bring the norm of each column near 1, (..., 1, columns)."""
    exponent = np.frexp(np.abs(columns).max(axis=-2, keepdims=True))[1]
    norms = np.linalg.norm(ldexp(columns, -exponent), axis=-2, keepdims=True)
    return exponent + np.frexp(norms)[1]
