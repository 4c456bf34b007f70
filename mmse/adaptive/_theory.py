"""Steepest descent, and what Φ's eigenvalues predict for it and for LMS.

The predictions for LMS assume independent Gaussian rows, circular if the moments are complex.
The rows of a delay line are not independent, so for a filter the predictions hold only up to a
smaller step. They use the raw moments and no ridge, since LMS has neither an intercept nor a leak.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import check_choice, check_integer, check_positive
from .._data.options import Options
from .._model.solution import Solution
from .._model.solver import solve_quietly
from .._model.target import Source, select_target
from .._moments.moments import Moments
from .._numerics.arrays import Array, abs_square, adjoint, freeze
from .._support.warnings import UndefinedWarning, warn
from ._base import DivergenceError, check_start

# A diverging descent is stopped here, while J, which grows as θ², is still far from overflow.
_HUGE = 1e100
# In a delay line, rows that make LMS overshoot must have a probability below e to the minus this,
# for real data. In trials on white, narrow-band and spoken input the theory held up to that step.
_RARITY = 8

Algorithm: TypeAlias = Literal["lms", "descent"]


@dataclass(frozen=True, eq=False)
class Descent:
    """The result of `steepest_descent`.

    Attributes
    ----------
    path : ndarray, shape (steps + 1, features)
        θ at the start and after each step.
    cost : ndarray, shape (steps + 1,)
        J along the path. It is NaN for moments without σ².
    mu : float
        The step.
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
        Whether to refuse a step that diverges. Turn it off to show a few such steps.

    Returns
    -------
    Descent

    Examples
    --------
    >>> import mmse
    >>> steepest_descent(mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)).theta
    array([2., 3.])
    """
    moments = select_target(m)
    ridge = _get_options(m).ridge
    nearest_allowed = _make_projection(m)
    bound = step_bound(m, "descent")
    if mu is None:
        mu = bound / 2 if bound < np.inf else 1.0
    mu = _check_step(m, mu, "descent") if strict else check_positive(mu, "mu")
    phi = moments.phi
    p = moments.p
    theta = check_start(start, len(phi), "start")
    dtype = np.result_type(phi, p, nearest_allowed(theta), theta)
    path = np.empty((check_integer(steps, "steps", 0) + 1, len(p)), dtype)
    for step, row in enumerate(path):
        row[:] = theta
        if mu >= bound and np.abs(theta).max() > _HUGE:
            raise DivergenceError(f"the descent overflows after {step} steps; take fewer")
        theta = nearest_allowed(theta + mu * (p - phi @ theta - ridge * theta))
    cost = moments.cost(path) if moments.has_sigma2 else np.full(len(path), np.nan)
    return Descent(freeze(path), np.asarray(cost), mu, f"steepest descent, μ = {mu:.3g}")


def step_bound(m: Source, method: Algorithm = "lms") -> float:
    """Return the step μ below which the mean squared error converges. Stay well below it.

    For "descent" it is 2 / (λmax + ridge). For "lms" on independent rows it is the root of
    Σ μλ / (2 − κμλ) = 1, where κ is 2 for real data and 1 for complex.

    The rows of a `Filter` come from a delay line, where a loud stretch of signal makes LMS
    overshoot many times in succession. Its bound is therefore lower: it keeps μ‖x‖² below 2 in all
    but rare rows, if the signal is about as steady as Gaussian noise of the same spectrum.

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
    check_choice(method, "method", ("lms", "descent"))
    if method == "descent":
        largest = float(select_target(m).eigenvalues[0]) + float(_get_options(m).ridge)
        return 2 / largest if largest else np.inf
    if isinstance(m, (Moments, Solution)):
        return _bound_independent_rows(_get_raw_moments(m))
    return _bound_delay_line(_get_raw_moments(m))


def misadjustment(m: Source, mu: float) -> float:
    """Return LMS's steady excess error as a share of J*, about μ trace(Φ) / 2 for a small step.

    For a `Filter` it is NaN, with an `UndefinedWarning`, if ``mu`` is not below `step_bound`.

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
    mu = _check_step(m, mu, "lms")
    if not _check_theory_holds(m, mu):
        return np.nan
    feedback = _compute_noise_feedback(_get_raw_moments(m), mu)
    return feedback / (1 - feedback)


def learning_curve(
    m: Source, mu: float, steps: int, method: Algorithm = "lms", start: ArrayLike | None = None
) -> Array:
    """Predict the mean squared error at the start and after each step, shape (steps + 1,).

    For LMS on a `Filter` it is NaN, with a warning, if ``mu`` is not below `step_bound`.

    Parameters
    ----------
    m : Moments, Solution or Filter
    mu : float
    steps : int
    method : {"lms", "descent"}
    start : array_like, shape (features,), optional
        The starting θ, by default zero.

    Examples
    --------
    >>> import mmse
    >>> learning_curve(mmse.Moments(1, 4, 16), 0.5, 2, "descent")
    array([16.,  4.,  1.])
    """
    mu = _check_step(m, mu, method)
    if not select_target(m).has_sigma2:
        raise ValueError("a learning curve is J, which needs σ²; give the moments their sigma2")
    if method == "descent":
        return steepest_descent(m, mu, steps, start).cost
    curve = np.full(check_integer(steps, "steps", 0) + 1, np.nan)
    if not _check_theory_holds(m, mu):
        return freeze(curve)
    best = solve_quietly(_get_raw_moments(m))
    m, floor = best.moments, best.mse
    gain = mu * m.eigenvalues
    # Along each eigenvector, the error v of θ adds λ E|v|² to J. That excess decays by (1 − μλ)²
    # at each step, while the noise in the gradient adds to it.
    miss = check_start(start, len(gain), "start") - best.theta
    excess = m.eigenvalues * abs_square(adjoint(m.eigenvectors) @ miss)
    feed = gain**2
    decay = (1 - gain) ** 2 + (_get_kappa(m) - 1) * feed
    for step in range(len(curve)):
        curve[step] = floor + excess.sum()
        excess = decay * excess + feed * curve[step]
    return freeze(curve)


def _get_options(source: Source) -> Options:
    """Return the options with which the source was solved. Bare moments have the defaults."""
    return getattr(getattr(source, "solution", source), "options", Options())


def _make_projection(source: Source) -> Callable[[Array], Array]:
    """Return the map from any θ to the nearest one that the source's options allow."""
    m, options = select_target(source), _get_options(source)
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
    # Scale the rows to the same size, so that the pseudo-inverse drops none of them.
    size = np.linalg.norm(a, axis=1)
    a = a[:, : len(m.names)] / size[:, None]
    b = b.ravel() / size
    inverse = np.linalg.pinv(a)
    return lambda theta: theta + inverse @ (b - a @ theta)


def _get_raw_moments(source: Source) -> Moments:
    """Return the moments that LMS meets. It has no intercept, so no mean is removed."""
    options = _get_options(source)
    if options.constraints is not None or options.bounds is not None:
        raise ValueError(
            "LMS keeps no constraints or bounds; for its theory, pass the solution's .moments"
        )
    return select_target(source).raw()


def _get_kappa(m: Moments) -> int:
    """Return κ = E|x|⁴ / (E|x|²)² − 1 of Gaussian data, which is 2 if real and 1 if complex."""
    is_complex = m.phi.imag.any() if m.count else m.phi.dtype.kind == "c"
    return 1 if is_complex else 2


def _compute_noise_feedback(m: Moments, mu: float) -> float:
    """Return Σ μλ / (2 − κμλ), the share of LMS's steady error that its own steps cause."""
    gain = mu * m.eigenvalues
    return float((gain / (2 - _get_kappa(m) * gain)).sum())


def _bound_independent_rows(m: Moments) -> float:
    """Return the step at which LMS's own steps would cause all of its error."""
    from scipy.optimize import brentq

    largest = float(m.eigenvalues[0])
    if not largest:
        return np.inf
    beyond = 2.001 / (1 + _get_kappa(m))  # here the largest eigenvalue's term alone passes 1
    root = brentq(
        lambda step: _compute_noise_feedback(m, step / largest) - 1, 0, beyond, xtol=1e-300
    )
    return root / largest


def _bound_delay_line(m: Moments) -> float:
    """Return 2 / P, where P is a level that ‖x‖² seldom exceeds.

    A step with μ‖x‖² ≤ 2 never moves θ further from the true weights, but for the noise in d. That
    holds however the rows depend on each other. For real Gaussian rows, ‖x‖² exceeds
    Σλ + 2√(t Σλ²) + 2t λmax with a probability below e⁻ᵗ (Laurent and Massart's inequality).
    """
    largest = float(m.eigenvalues[0])
    if not largest:
        return np.inf
    shares = m.eigenvalues / largest
    # A complex row is twice as many real numbers of half the power, which halves t.
    t = _RARITY * _get_kappa(m) / 2
    return float(2 / (shares.sum() + 2 * np.sqrt(t * shares @ shares) + 2 * t) / largest)


def _check_step(source: Source, mu: float, method: Algorithm) -> float:
    """Return the step, or raise `DivergenceError` if it diverges even on independent rows."""
    mu = check_positive(mu, "mu")
    bound = step_bound(source, method)
    is_diverging = mu >= bound
    if is_diverging and method == "lms":
        is_diverging = mu >= _bound_independent_rows(_get_raw_moments(source))
    if is_diverging:
        hint = ", or pass strict=False to steepest_descent to see it" if method == "descent" else ""
        raise DivergenceError(
            f"mu is {mu:g}, at which {method} diverges on these moments; "
            f"keep it below {bound:.6g}{hint}"
        )
    return mu


def _check_theory_holds(source: Source, mu: float) -> bool:
    """Tell whether the theory of LMS holds at this step, and warn if it does not."""
    bound = step_bound(source)
    if mu >= bound:
        warn(
            f"the theory of LMS is undefined for this filter at mu = {mu:g}: its rows come from a "
            f"delay line, so LMS may diverge; keep mu below {bound:.6g}, or use NLMS",
            UndefinedWarning,
        )
    return mu < bound
