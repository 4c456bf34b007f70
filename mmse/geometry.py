"""The shapes of the cost surface that the figures draw, as numbers.

The cost is a bowl, J(θ) = J* + (θ − θ*)ᴴΦ(θ − θ*). Its contour at level J is an ellipse with the
semi-axis √((J − J*)/λ) along each eigenvector, so the long axis has the smallest eigenvalue.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ._data.checks import check_distinct, check_finite, check_integer, find_columns
from ._model.solution import Solution
from ._model.solver import solve_quietly
from ._model.target import Source, select_target
from ._moments.moments import Moments
from ._moments.surface import compute_profile
from ._numerics.arrays import Array, abs_square, adjoint, freeze

__all__ = ["Section", "section", "shares", "vectors"]
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
# If θ* lowers J by less than this share of J*, it is too near to zero to set the figure's scale.
_NO_GAIN = 1e-4
# A constraint lies in the plane if its part outside the plane is below this share of it.
_IN_PLANE = 1e-12


NameOrNumber = str | int
Pair = NameOrNumber | Sequence[NameOrNumber] | None


@dataclass(frozen=True, eq=False)
class Section:
    """The cost J over one or two real coordinates u, as J = minimum + Σ λ (vᵀ(u − center))².

    Attributes
    ----------
    labels : tuple of str
        The coordinates' names.
    center : ndarray, shape (k,)
        θ* in these coordinates, where k is 1 or 2.
    minimum : float
        J*, or 0 where σ² is not known.
    eigenvalues, eigenvectors : ndarray, shapes (k,) and (k, k)
        Largest first, with the vectors as columns. An eigenvalue of 0 is a flat direction.
    note : str
        Whether the other weights, if there are any, are re-optimised or held fixed.
    reader : ndarray, shape (features, k)
        The coordinates of any θ are the real part of ``theta @ reader``.
    quantity : str
        What `cost` and the levels measure: "J", or "J − J*" where σ² is not known.

    Examples
    --------
    >>> import mmse
    >>> m = mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)
    >>> plane = section(m)
    >>> m.cost(plane.theta(plane.contour(10, points=3))).round(9)
    array([10., 10., 10.])
    """

    labels: tuple[str, ...]
    center: Array
    minimum: float
    eigenvalues: Array
    eigenvectors: Array
    note: str
    _best: Array  # θ*
    reader: Array
    _theta_per_u: Array  # θ = θ* + theta_per_u @ (u − center)
    quantity: str = "J"

    @property
    def rank(self) -> int:
        """The number of directions in which J curves."""
        return int(np.count_nonzero(self.eigenvalues))

    def cost(self, points: ArrayLike) -> Array:
        """Return J at points of shape (..., k)."""
        along = (np.asarray(points) - self.center) @ self.eigenvectors
        return self.minimum + ((along * np.sqrt(self.eigenvalues)) ** 2).sum(axis=-1)

    def theta(self, points: ArrayLike) -> Array:
        """Return the whole θ, shape (..., features), for points of shape (..., k)."""
        return self._best + (np.asarray(points) - self.center) @ self._theta_per_u.T

    def project(self, theta: ArrayLike) -> Array:
        """Return the coordinates, shape (..., k), of weights of shape (..., features)."""
        theta = check_finite(theta, "a path")
        if theta.shape[-1:] != self._best.shape:
            raise ValueError(f"a path has shape {theta.shape}; give (steps, {len(self._best)})")
        return (theta @ self.reader).real

    def semi_axes(self, level: float) -> Array:
        """Return the semi-axes of the contour J = ``level`` as columns, shape (k, k).

        A flat direction, whose axis has no end, is given the length of the other.
        """
        curvature = np.where(self.eigenvalues, self.eigenvalues, self.eigenvalues[0] or 1)
        return self.eigenvectors * (math.sqrt(level - self.minimum) / np.sqrt(curvature))

    def contour(self, level: float, points: int = 181) -> Array:
        """Return the closed ellipse J = ``level``, shape (points, 2). The rank must be 2."""
        if self.rank < 2:
            raise ValueError(
                "the contours are not ellipses here; "
                "they pass through center ± semi_axes(level)[:, 0]"
            )
        angle = np.linspace(0, 2 * np.pi, points)
        return (
            self.center + np.column_stack([np.cos(angle), np.sin(angle)]) @ self.semi_axes(level).T
        )

    def levels(self, enclosing: ArrayLike = ()) -> Array:
        """Return about five round values of J, whose last contour encloses 0 and these points."""
        points = np.vstack(
            [0 * self.center, np.reshape(np.asarray(enclosing), (-1, len(self.center)))]
        )
        rise = float(self.cost(points).max()) - self.minimum
        if rise <= _NO_GAIN * self.minimum:
            rise = self.minimum or 1.0
        return self.levels_up_by(rise)

    def levels_up_by(self, rise: float) -> Array:
        """Return about five round values of J, the last at least ``rise`` above J*."""
        decade = 10.0 ** math.floor(math.log10(rise / 5))
        step = next(decade * m for m in (1, 2, 2.5, 5, 10, 20) if 5 * decade * m >= rise)
        first = self.minimum / step + 0.25
        last = (self.minimum + rise) / step
        return step * np.arange(math.ceil(first), math.ceil(last - 1e-9) + 1)

    def normal(self, row: ArrayLike) -> Array | None:
        """Return n, shape (k,), with ``row @ θ == n @ u``, or None if other weights take part."""
        row = np.asarray(row)
        normal = row @ self._theta_per_u
        is_real = np.isrealobj(normal) and np.isrealobj(self._best)
        within = np.allclose(self.reader @ normal, row, rtol=0, atol=_IN_PLANE * np.abs(row).max())
        return normal if is_real and within and normal.any() else None

    def along_eigenvectors(self) -> Section:
        """Return the same plane, with the ellipses' long and short axes as its coordinates."""
        turn = self.eigenvectors[:, ::-1]
        labels = tuple(
            " + ".join(f"{w:.4g} {name}" for w, name in zip(v, self.labels, strict=True))
            .replace("+ -", "− ")
            .replace(" 1 θ", " θ")
            .removeprefix("1 ")
            for v in turn.T
        )
        return replace(
            self,
            labels=labels,
            center=self.center @ turn,
            eigenvectors=np.eye(2)[::-1],
            reader=self.reader @ turn,
            _theta_per_u=self._theta_per_u @ turn,
        )


def section(
    source: Source,
    pair: Pair = None,
    others: str = "optimized",
    *,
    eigen: Sequence[int] | None = None,
    target: NameOrNumber | None = None,
) -> Section:
    """Return the cost surface over two weights, one weight, or two eigen-directions.

    Parameters
    ----------
    source : Moments, Solution or Filter
    pair : one or two names or column numbers, optional
        By default, the two weights that contribute most. One complex weight gives its real and
        imaginary plane, and two give their real parts.
    others : {"optimized", "fixed"}
        Whether the other weights are re-optimised at each point, or held at θ*.
    eigen : two ints, optional
        Eigen-directions instead of ``pair``: 0 is the largest eigenvalue's, −1 the smallest's.
    target : name or number, optional
        Which of several targets.

    Examples
    --------
    >>> import mmse
    >>> m = mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)
    >>> section(m, "x0").eigenvalues, section(m, "x0", "fixed").eigenvalues
    (array([1.5]), array([2.]))
    """
    if others not in ("optimized", "optimised", "fixed"):
        raise ValueError(f'others must be "optimized" or "fixed", not {others!r}')
    best = solve_quietly(select_target(source, target))
    if eigen is None:
        plane = _cut_along_weights(best, pair, is_fixed=others == "fixed")
    else:
        plane = _cut_along_eigenvectors(best, pair, eigen)
    return plane if best.moments.has_sigma2 else replace(plane, quantity="J − J*")


def _cut_along_eigenvectors(best: Solution, pair: Pair, eigen: Sequence[int]) -> Section:
    """Return the section through θ* that two of Φ's eigenvectors span."""
    m, size = best.moments, len(best.names)
    index = sorted({check_integer(i, "each of eigen", -size, size - 1) % size for i in eigen})
    if pair is not None or len(index) != 2:
        raise ValueError("eigen must be two different eigen-directions, given without pair")
    directions = (m.spectrum.vectors if index[-1] < m.rank else m.eigenvectors)[:, index]
    labels = tuple(f"θ along eigenvector {i}" for i in index)
    note = "other directions held at their optimum" if size > 2 else ""
    center = (best.theta @ directions.conj()).real
    return Section(
        labels,
        center,
        best.mse if m.has_sigma2 else 0.0,
        m.eigenvalues[index],
        np.eye(2),
        note,
        best.theta,
        directions.conj(),
        directions,
    )


def _cut_along_weights(best: Solution, pair: Pair, is_fixed: bool) -> Section:
    """Return the section over one or two weights, with the others fixed or re-optimised."""
    m = best.moments
    size = len(best.names)
    is_complex = best.theta.dtype.kind == "c"
    if pair is None:
        contribution = np.abs(best.theta) * np.sqrt(m.power.clip(0))
        ranking = np.lexsort((-contribution, np.isin(m.names, best.dependent)))
        pair = sorted(ranking[: 1 if is_complex else 2])  # a complex weight fills the plane
    index = np.array(find_columns(pair, best.names, "the fit"), int)
    if not 1 <= len(check_distinct((best.names[i] for i in index), "pair")) <= 2:
        raise ValueError("pair must name one or two features")
    rest = np.setdiff1d(np.arange(size), index)
    following = rest[: 0 if is_fixed else None]
    values, directions, followers = compute_profile(m.equations, index, following)
    if len(index) == 2 and values[0] and not values[1]:
        directions = _level_trough(m, index, following, directions)
    reader = (np.arange(size)[:, None] == index) * 1.0
    theta_per_u = reader.astype(best.theta.dtype)
    theta_per_u[following] = followers

    named = m.schema.x.names
    labels = [f"θ[{named[i]}]" if named else f"θ{i}".translate(_SUBSCRIPTS) for i in index]
    others = "1 other weight" if len(rest) == 1 else f"{len(rest):,} other weights"
    notes = [f"{others} {'held fixed at θ*' if is_fixed else 're-optimised'}"] if len(rest) else []
    if is_complex and len(index) == 1:
        labels = [f"Re {labels[0]}", f"Im {labels[0]}"]
        values = values.repeat(2)
        directions = np.eye(2)
        reader = reader * [1, -1j]
        theta_per_u = theta_per_u * [1, 1j]
    elif is_complex:
        labels = [f"Re {label}" for label in labels]
        notes.insert(0, "imaginary parts held fixed")
    return Section(
        tuple(labels),
        (best.theta @ reader).real,
        best.mse if m.has_sigma2 else 0.0,
        values,
        directions,
        "; ".join(notes),
        best.theta,
        reader,
        theta_per_u,
    )


def _level_trough(m: Moments, index: Array, following: Array, directions: Array) -> Array:
    """Return a trough's directions, exactly along the axes if one weight has no effect on J.

    That is so where the other weights can make up for it. Its share in the direction that curves
    is then only rounding, which would tilt the trough.
    """
    for flat, curved in (0, 1), (1, 0):
        if not compute_profile(m.equations, index[[flat]], following).eigenvalues[0]:
            return np.eye(2)[:, [curved, flat]]
    return directions


def shares(source: Source, target: NameOrNumber | None = None) -> Array:
    """Return the share of σ² that each eigen-direction explains, |vᴴp|² / (λ σ²).

    The result has shape (features,), with the largest eigenvalue's share first.

    Examples
    --------
    >>> import mmse
    >>> 42 * shares(mmse.Moments([[2, 1], [1, 2]], [7, 8], 42))
    array([37.5,  0.5])
    """
    best = _solve_with_sigma2(source, target)
    m = best.moments
    along = np.sqrt(m.spectrum.values) * (adjoint(m.spectrum.vectors) @ best.theta)
    return freeze(np.pad(abs_square(along), (0, len(m.names) - m.rank)) / (m.sigma2 or 1))


def vectors(source: Source, target: NameOrNumber | None = None) -> tuple[Array, Array]:
    """Return the target and the features as vectors in space, under the inner product E[a b*].

    The features span the plane of the first two axes, with ŷ along the first.

    Returns
    -------
    y : ndarray, shape (3,)
        (‖ŷ‖, 0, ‖e‖).
    features : ndarray, shape (features, 3) or (0, 3)
        Unit vectors at their true angles, if there are at most two and they are real.

    Examples
    --------
    >>> import mmse
    >>> vectors(mmse.Moments(1, 3, 25))
    (array([3., 0., 4.]), array([[1., 0., 0.]]))
    """
    best = _solve_with_sigma2(source, target)
    m = best.moments
    explained = math.sqrt(max(best.moments.sigma2 - best.mse, 0))
    y = np.array([explained, 0, math.sqrt(best.mse)])
    if len(m.names) > 2 or np.iscomplexobj(best.theta) or not (explained and all(m.phi.diagonal())):
        return y, np.empty((0, 3))
    norms = np.sqrt(m.phi.diagonal())
    cosine = np.clip(m.p / norms / explained, -1, 1)
    sine = np.sqrt(1 - cosine**2) * (best.rank == 2)
    if len(norms) == 2 and m.phi[0, 1] / norms.prod() < cosine.prod():
        sine[0] = -sine[0]  # ŷ lies between them
    return y, np.column_stack([cosine, sine, 0 * sine])


def _solve_with_sigma2(source: Source, target: NameOrNumber | None) -> Solution:
    """Solve for one target, and refuse moments whose σ² is not known."""
    m = select_target(source, target)
    if not m.has_sigma2:
        raise ValueError("this needs the target's power; give Moments its sigma2, which is E|y|²")
    return solve_quietly(m)
