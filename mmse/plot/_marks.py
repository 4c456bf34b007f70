"""What is drawn over the bowl: paths, a restrained fit, its constraints and a confidence region."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import check_finite
from .._model.solution import Solution
from .._model.solver import solve_quietly
from .._moments.moments import Moments
from .._numerics.arrays import Array
from ..adaptive import Descent, Run
from ..geometry import Section
from ..selection import ridge_path
from ._style import AMBER, GREEN, GREY, PINK, format_value, get_text_colour, shorten_name

_Path = Descent | Run | ArrayLike
Paths = _Path | Sequence[_Path] | Mapping[str, _Path]
_MANY_STEPS = 150  # beyond this a marker on each step would hide the line


class Track(NamedTuple):
    """A path in the section's coordinates, and its true J, which the other weights raise too."""

    points: Array
    cost: Array
    label: str
    style: dict[str, Any]


def make_path_tracks(plane: Section, m: Moments, paths: Any) -> list[Track]:
    """One track for each descent, recorded run or array of weights."""
    styles = cycle([(PINK, "o", "-"), (AMBER, "s", "-"), (GREEN, "^", "--"), (GREY, "v", "-.")])
    tracks = []
    for (label, path), (colour, marker, dashes) in zip(_label_paths(paths), styles, strict=False):
        if (thetas := getattr(path, "path", path)) is None:
            raise ValueError(f"{label} has no path; run it with record=True")
        style = {"color": colour, "linestyle": dashes, "marker": marker, "markersize": 6}
        track = _make_track(
            plane, m, thetas, shorten_name(str(label)), **style, linewidth=2, zorder=6
        )
        if (steps := len(track.points)) > _MANY_STEPS:
            marked = np.unique(np.geomspace(1, steps, 6).astype(int) - 1).tolist()
            track.style.update(linewidth=1.6, zorder=5, markevery=marked)
        tracks.append(track)
    return tracks


def _label_paths(paths: Any) -> list[tuple[Any, Any]]:
    """Each of one or several paths, after its label."""
    if isinstance(paths, Mapping):
        return list(paths.items())
    is_lone = hasattr(paths, "path") or (len(paths) and np.ndim(paths[0]) == 1)
    numbered = enumerate([paths] if is_lone else paths, 1)
    return [(getattr(path, "label", f"path {i}"), path) for i, path in numbered]


def make_ridge_tracks(plane: Section, m: Moments) -> list[Track]:
    """The course of θ as the ridge grows, unless Φ is zero."""
    values = m.eigenvalues[m.eigenvalues > 0]
    if not values.size:
        return []
    thetas = ridge_path(m, np.geomspace(1e-3 * values[-1], 1e3 * values[0], 120))
    style = {"color": get_text_colour(), "linestyle": (0, (1, 1.2)), "linewidth": 3, "zorder": 5}
    return [_make_track(plane, m, thetas, "ridge path, from θ* to 0", **style)]


def describe_restriction(source: Any) -> str:
    """What keeps the source's own θ from θ*, in words. It is empty if nothing does."""
    fit, causes = getattr(source, "solution", source), []
    if getattr(fit, "ridge", 0):
        causes.append(f"at ridge {format_value(fit.ridge)}")
    if getattr(fit, "components", None):
        causes.append(f"from {fit.components} component(s)")
    if getattr(fit, "constraints", None) is not None:
        causes.append("under the constraints")
    if getattr(fit, "bounds", None) is not None:
        causes.append("within the bounds")
    return ", ".join(causes)


def make_restricted_tracks(plane: Section, m: Moments, source: Any) -> list[Track]:
    """The source's own θ, if it is not θ*."""
    if not (cause := describe_restriction(source)):
        return []
    fit, which = _find_fit(source, m)
    theta = fit.theta.reshape(len(m.names), -1)[:, which]
    style = {
        "color": get_text_colour(),
        "linestyle": "",
        "marker": "D",
        "markersize": 10,
        "zorder": 8,
    }
    track = _make_track(plane, m, theta, f"θ {cause}", **style)
    # The fit's own J is higher if its intercept is held too.
    return [track._replace(cost=np.ravel(fit.mse)[[which]]) if m.has_sigma2 else track]


def get_restrictions(source: Any, m: Moments) -> dict[str, Any]:
    """The constraints and bounds on the target of ``m``, as keywords for `solve`."""
    fit, which = _find_fit(source, m)
    constraints = fit.constraints
    if constraints is not None:
        A, b = constraints
        constraints = A, np.broadcast_to(b.T, (len(fit.moments.targets), len(A)))[which]
    return {"constraints": constraints, "bounds": fit.bounds}


def find_constraint_lines(plane: Section, m: Moments, source: Any) -> list[tuple[Array, float]]:
    """The n and b of each line n · u = b, for the constraints and bounds that lie in the plane."""
    given = get_restrictions(source, m)
    size = len(m.names)
    # A may have a last column for the intercept, which is no coordinate of the plane.
    rows = zip(*given["constraints"] or (), strict=True)
    lines = [(row[:size], value) for row, value in rows if not row[size:].any()]
    for ends in given["bounds"] or ():
        shown = np.flatnonzero(plane.reader.any(axis=1) & np.isfinite(ends))
        lines += [(np.eye(1, size, i)[0], ends[i]) for i in shown.tolist()]
    found = [(plane.normal(row), value) for row, value in lines]
    return [(normal, float(value)) for normal, value in found if normal is not None]


def compute_confidence_region(plane: Section, m: Moments, source: Any, level: float) -> Array:
    """The rim of the joint confidence region of the plane's coordinates, or an interval's ends."""
    from scipy.special import chdtri, fdtri

    if not 0 < level < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95, not {level!r}")
    fit, which = _find_fit(source, m)
    if cause := describe_restriction(source):
        raise ValueError(f"there is no confidence region for θ {cause}; draw the plain fit")
    if obstacle := fit.inference.obstacle:
        raise ValueError(f"there is no confidence region: {obstacle}")
    covariance = fit.inference.covariance("confidence")
    combinations = plane.reader.conj()
    if covariance.is_undetermined(combinations).any():
        raise ValueError("there is no confidence region: the data leave these weights undetermined")
    # The covariance of the coordinates is RᵀR. A complex number has half its variance in each part.
    roots = covariance.whitened(combinations, level=0) * covariance.deviation[:, None, None]
    parts = 1 + covariance.is_complex
    count = len(plane.center)
    R = np.linalg.qr(np.vstack([roots[which].real, roots[which].imag]), "r") / np.sqrt(parts)
    dof = parts * covariance.dof.item()
    bound = chdtri(count, 1 - level) if np.isinf(dof) else count * fdtri(count, dof, level)
    angles = np.linspace(0, 2 * np.pi, 181 if count == 2 else 3)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])[:, :count]
    return plane.center + np.sqrt(bound) * circle @ R


def _find_fit(source: Any, m: Moments) -> tuple[Solution, int]:
    """The source's own fit, and the place among its targets of the one that ``m`` describes."""
    fit = getattr(source, "solution", source)
    if not isinstance(fit, Solution):
        return solve_quietly(m), 0
    return fit, fit.moments.targets.index(m.targets[0])


def _make_track(plane: Section, m: Moments, thetas: Any, label: str, **style: Any) -> Track:
    points = plane.project(thetas).reshape(-1, len(plane.center))
    thetas = check_finite(thetas, "a path").reshape(len(points), -1)
    # J − J* = (θ − θ*)ᴴ∇J / 2, which needs no σ²
    excess = np.vecdot(thetas - plane.theta(plane.center), m.gradient(thetas)).real / 2
    return Track(points, plane.minimum + excess.clip(0), label, style)
