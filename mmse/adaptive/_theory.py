"""Steepest descent, and what Φ's eigenvalues predict for it and for LMS.

The predictions for LMS assume independent Gaussian rows, circular if the moments are complex.
For a tapped delay line they are the usual approximation, and good at small steps. They use
the raw moments and no ridge, since LMS has neither an intercept nor a leak.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import check_choice, check_finite, check_integer, check_positive
from .._data.options import Options
from .._model.solver import solve_quietly
from .._model.target import Source, select_target
from .._moments.moments import Moments
from .._numerics.arrays import Array, abs_square, adjoint, freeze
from ._base import DivergenceError

# A diverging descent is stopped here, while J, which grows as θ², is still far from overflow.
_HUGE = 1e100


Method: TypeAlias = Literal["lms", "descent"]


@dataclass(frozen=True, eq=False)
class Descent:
    """The course of `steepest_descent`.

    Attributes
    ----------
    path : ndarray, shape (steps + 1, features)
        θ at the start and after each step.
    cost : ndarray, shape (steps + 1,)
        J along the path. It is NaN for moments without σ².
    mu : float
    label : str
        The algorithm and its step, for a legend.

    Examples
    --------
    >>> import mmse
    >>> steepest_descent(mmse.Moments(1, 4, 16), mu=0.5, steps=2).cost
    array([16.,  4.,  1.])
    """

    path: Array
    cost: Array
    mu: float
    label: str

    @property
    def theta(self) -> Array:
        """The last θ, shape (features,)."""
        return self.path[-1]


def steepest_descent(
    m: Source,
    mu: float | None = None,
    steps: int = 100,
    start: ArrayLike | None = None,
    *,
    strict: bool = True,
) -> Descent:
    """Iterate θ ← θ + μ(p − Φθ), which converges for μ < 2/λmax.

    Given a solution, it ends at that solution: a ridge is added to Φ, and so to λmax, and each
    step is projected back onto the solution's components, constraints or bounds.

    Parameters
    ----------
    m : Moments, Solution or Filter
    mu : float, optional
        By default 1/λmax.
    steps : int
    start : array_like, shape (features,), optional
        By default zero.
    strict : bool
        Refuse a step that diverges. Turn it off to show a few such steps.

    Examples
    --------
    >>> import mmse
    >>> steepest_descent(mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)).theta
    array([2., 3.])
    """
    moments = select_target(m)
    ridge = _options(m).ridge
    nearest_allowed = _projection(m)
    bound = step_bound(m, "descent")
    if mu is None:
        mu = bound / 2 if bound < np.inf else 1.0
    mu = _stable(m, mu, "descent") if strict else check_positive(mu, "mu")
    phi = moments.phi
    p = moments.p
    theta = _start(start, len(moments.phi))
    dtype = np.result_type(phi, p, nearest_allowed(theta), theta)
    path = np.empty((check_integer(steps, "steps", 0) + 1, len(p)), dtype)
    for step, row in enumerate(path):
        row[:] = theta
        if mu >= bound and np.abs(theta).max() > _HUGE:
            raise DivergenceError(f"the descent overflows after {step} steps; take fewer")
        theta = nearest_allowed(theta + mu * (p - phi @ theta - ridge * theta))
    cost = moments.cost(path) if moments.has_sigma2 else np.full(len(path), np.nan)
    return Descent(freeze(path), np.asarray(cost), mu, f"steepest descent, μ = {mu:.3g}")


def step_bound(m: Source, method: Method = "lms") -> float:
    """The step μ at which the mean squared error stops converging.

    For "descent" it is 2 / (λmax + ridge). For "lms" it is the root of Σ μλ / (2 − κμλ) = 1, where
    κ is 2 for real data and 1 for complex. Choose a step well below it.

    Parameters
    ----------
    m : Moments, Solution or Filter
    method : {"lms", "descent"}

    Examples
    --------
    >>> import mmse
    >>> white = mmse.Moments(np.eye(8), np.zeros(8), 1)
    >>> step_bound(white, "descent"), round(step_bound(white), 9)
    (2.0, 0.2)
    """
    from scipy.optimize import brentq

    check_choice(method, "method", ("lms", "descent"))
    if method == "descent":
        largest = float(select_target(m).eigenvalues[0]) + float(_options(m).ridge)
        return 2 / largest if largest else np.inf
    m = _seen_by_lms(m)
    if not (largest := float(m.eigenvalues[0])):
        return np.inf
    beyond = 2.001 / (1 + _kappa(m))  # where the largest eigenvalue's term alone passes 1
    return brentq(lambda step: _feedback(m, step / largest) - 1, 0, beyond, xtol=1e-300) / largest


def misadjustment(m: Source, mu: float) -> float:
    """LMS's steady excess error as a share of J*: about μ trace(Φ) / 2 for a small step.

    Parameters
    ----------
    m : Moments, Solution or Filter
    mu : float

    Examples
    --------
    >>> import mmse
    >>> round(misadjustment(mmse.Moments(np.eye(8), np.zeros(8), 1), 0.001), 4)
    0.004
    """
    m = _seen_by_lms(m)
    feedback = _feedback(m, _stable(m, mu, "lms"))
    return feedback / (1 - feedback)


def learning_curve(
    m: Source, mu: float, steps: int, method: Method = "lms", start: ArrayLike | None = None
) -> Array:
    """The predicted mean squared error at the start and after each step, shape (steps + 1,).

    Parameters
    ----------
    m : Moments, Solution or Filter
    mu : float
    steps : int
    method : {"lms", "descent"}
    start : array_like, shape (features,), optional

    Examples
    --------
    >>> import mmse
    >>> learning_curve(mmse.Moments(1, 4, 16), 0.5, 2, "descent")
    array([16.,  4.,  1.])
    """
    mu = _stable(m, mu, method)
    if not select_target(m).has_sigma2:
        raise ValueError("a learning curve is J, which needs σ²; give the moments their sigma2")
    if method == "descent":
        return steepest_descent(m, mu, steps, start).cost
    best = solve_quietly(_seen_by_lms(m))
    m, floor = best.moments, best.mse
    gain = mu * m.eigenvalues
    # Each eigen-direction's excess λ E|v|² decays by (1 − μλ)². The gradient's noise feeds it.
    miss = _start(start, len(gain)) - best.theta
    excess = m.eigenvalues * abs_square(adjoint(m.eigenvectors) @ miss)
    feed = gain**2
    decay = (1 - gain) ** 2 + (_kappa(m) - 1) * feed
    curve = np.empty(check_integer(steps, "steps", 0) + 1)
    for step in range(len(curve)):
        curve[step] = floor + excess.sum()
        excess = decay * excess + feed * curve[step]
    return freeze(curve)


def _options(source: Source) -> Options:
    """What was asked of the solver."""
    return getattr(getattr(source, "solution", source), "options", Options())


def _projection(source: Source) -> Callable[[Array], Array]:
    """The map from any θ to the nearest one that the source's solution was allowed."""
    m, options = select_target(source), _options(source)
    if options.components is not None:
        kept = m.eigenvectors[:, : options.components]
        return lambda theta: kept @ (adjoint(kept) @ theta)
    if options.constraints is None:
        bounds = options.bounds
        return np.asarray if bounds is None else lambda theta: theta.clip(bounds.low, bounds.high)
    a, b = options.constraints
    if options.bounds is not None or a[:, len(m.names) :].any():
        raise ValueError(
            "descent cannot follow constraints that bind the intercept, or that come with bounds; "
            "to descend without them, pass the solution's .moments"
        )
    # Rows of like size, so that the pseudo-inverse drops none.
    size = np.linalg.norm(a, axis=1)
    a = a[:, : len(m.names)] / size[:, None]
    b = b.ravel() / size
    inverse = np.linalg.pinv(a)
    return lambda theta: theta + inverse @ (b - a @ theta)


def _seen_by_lms(source: Source) -> Moments:
    """LMS has no intercept, so it meets the raw moments even if a fit was centred."""
    options = _options(source)
    if options.constraints is not None or options.bounds is not None:
        raise ValueError(
            "LMS keeps no constraints or bounds; for its theory, pass the solution's .moments"
        )
    return select_target(source).raw()


def _kappa(m: Moments) -> int:
    is_complex = m.phi.imag.any() if m.count else m.phi.dtype.kind == "c"
    return 1 if is_complex else 2


def _feedback(m: Moments, mu: float) -> float:
    gain = mu * m.eigenvalues
    return float((gain / (2 - _kappa(m) * gain)).sum())


def _stable(m: Source, mu: float, method: Method) -> float:
    if check_positive(mu, "mu") >= (bound := step_bound(m, method)):
        hint = ", or pass strict=False to steepest_descent to see it" if method == "descent" else ""
        raise DivergenceError(
            f"mu is {mu:g}, at which {method} diverges on these moments; "
            f"keep it below {bound:.6g}{hint}"
        )
    return float(mu)


def _start(start: ArrayLike | None, size: int) -> Array:
    theta = np.zeros(size) if start is None else np.atleast_1d(check_finite(start, "start"))
    if theta.shape != (size,):
        raise ValueError(
            f"start has shape {theta.shape}; give one weight for each of {size} features"
        )
    return theta
