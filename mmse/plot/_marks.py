"""What is drawn over the bowl: paths, a restricted fit, its constraints, a confidence region."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from .._data.checks import check_finite
from .._data.options import Bounds, Constraints
from .._model.inference.theory import NO_RESIDUAL
from .._model.solution import Solution
from .._model.solver import solve_quietly
from .._model.target import Source
from .._moments.moments import Moments
from .._numerics.arrays import Array
from ..adaptive import Descent, Run
from ..geometry import Section
from ..selection import ridge_path
from ._style import AMBER, GREEN, GREY, PINK, Style, format_value, get_text_colour, shorten_name

_Path = Descent | Run | ArrayLike
Paths = _Path | Sequence[_Path] | Mapping[str, _Path]
_MANY_STEPS = 150  # beyond this a marker on each step would hide the line


class Track(NamedTuple):
    """A path in the section's coordinates, with its true J, which the other weights raise too."""

    points: Array
    cost: Array
    label: str
    style: Style


def make_path_tracks(plane: Section, m: Moments, paths: Paths) -> list[Track]:
    """Make one track for each descent, recorded run or array of weights."""
    styles = cycle([(PINK, "o", "-"), (AMBER, "s", "-"), (GREEN, "^", "--"), (GREY, "v", "-.")])
    tracks = []
    for (label, path), (colour, marker, dashes) in zip(_label_paths(paths), styles, strict=False):
        thetas = path.path if isinstance(path, Descent | Run) else path
        if thetas is None:
            raise ValueError(f"{label} has no path; run it with record=True")
        style = {"color": colour, "linestyle": dashes, "marker": marker, "markersize": 6}
        track = _make_track(plane, m, thetas, shorten_name(label), style)
        steps = len(track.points)
        if steps > _MANY_STEPS:
            marked = np.unique(np.geomspace(1, steps, 6).astype(int) - 1).tolist()
            track.style.update(linewidth=1.6, zorder=5, markevery=marked)
        else:
            track.style.update(linewidth=2, zorder=6)
        tracks.append(track)
    return tracks


def _label_paths(paths: Paths) -> list[tuple[str, _Path]]:
    """Return the label and the path of each of one or several paths."""
    if isinstance(paths, Mapping):
        return [(str(label), path) for label, path in paths.items()]
    several = cast("Sequence[_Path]", paths)
    # The first item of a lone array of weights is one θ, and so has one axis.
    if isinstance(paths, Descent | Run) or (len(several) and np.ndim(several[0]) == 1):  # type: ignore[arg-type]
        several = [cast("_Path", paths)]
    return [(getattr(path, "label", f"path {i}"), path) for i, path in enumerate(several, 1)]


def make_ridge_tracks(plane: Section, m: Moments) -> list[Track]:
    """Make the track that θ follows as the ridge grows. A Φ of zero has none."""
    values = m.eigenvalues[m.eigenvalues > 0]
    if not values.size:
        return []
    thetas = ridge_path(m, np.geomspace(1e-3 * values[-1], 1e3 * values[0], 120))
    style = {"color": get_text_colour(), "linestyle": (0, (1, 1.2)), "linewidth": 3, "zorder": 5}
    return [_make_track(plane, m, thetas, "ridge path, from θ* to 0", style)]


def get_solution(source: Source) -> Solution | None:
    """Return the fit that a source is or holds. Bare moments have none."""
    if isinstance(source, Moments):
        return None
    return source if isinstance(source, Solution) else source.solution


def describe_restriction(source: Source) -> str:
    """Say what keeps the source's own θ from θ*, or return "" if nothing does."""
    fit = get_solution(source)
    if fit is None:
        return ""
    causes = []
    if fit.ridge:
        causes.append(f"at ridge {format_value(fit.ridge)}")
    if fit.components:
        causes.append(f"from {fit.components} component(s)")
    if fit.constraints is not None:
        causes.append("under the constraints")
    if fit.bounds is not None:
        causes.append("within the bounds")
    return ", ".join(causes)


def make_restricted_tracks(plane: Section, m: Moments, source: Source) -> list[Track]:
    """Make a track of one point for the source's own θ, if that is not θ*."""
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
    track = _make_track(plane, m, theta, f"θ {cause}", style)
    # The fit's own J is higher if its intercept is held too.
    return [track._replace(cost=np.ravel(fit.mse)[[which]]) if m.has_sigma2 else track]


def get_restrictions(source: Source, m: Moments) -> tuple[Constraints | None, Bounds | None]:
    """Return the source's constraints and bounds on the one target that ``m`` describes."""
    fit, which = _find_fit(source, m)
    bounds = None if fit.bounds is None else Bounds(*fit.bounds)
    if fit.constraints is None:
        return None, bounds
    A, b = fit.constraints
    b = np.broadcast_to(b.T, (len(fit.moments.targets), len(A)))[which]
    return Constraints(A, b), bounds


def find_constraint_lines(plane: Section, m: Moments, source: Source) -> list[tuple[Array, float]]:
    """Return n and b of the line n · u = b, for each constraint or bound that lies in the plane."""
    constraints, bounds = get_restrictions(source, m)
    size = len(m.names)
    # A may have a last column for the intercept, which is no coordinate of the plane.
    rows = zip(constraints.A, constraints.b, strict=True) if constraints else ()
    lines = [(row[:size], value) for row, value in rows if not row[size:].any()]
    for ends in bounds or ():
        shown = np.flatnonzero(plane.reader.any(axis=1) & np.isfinite(ends))
        lines += [(np.eye(1, size, i)[0], ends[i]) for i in shown.tolist()]
    found = [(plane.normal(row), value) for row, value in lines]
    return [(normal, float(value)) for normal, value in found if normal is not None]


def compute_confidence_region(plane: Section, m: Moments, source: Source, level: float) -> Array:
    """Return the edge of the coordinates' joint confidence region, or the ends of an interval."""
    from scipy.special import chdtri, fdtri

    if not 0 < level < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95, not {level!r}")
    fit, which = _find_fit(source, m)
    if cause := describe_restriction(source):
        raise ValueError(f"there is no confidence region for θ {cause}; draw the plain fit")
    if obstacle := fit.inference.obstacle:
        raise ValueError(f"there is no confidence region: {obstacle}")
    covariance = fit.inference.chosen
    combinations = plane.reader.conj()
    if covariance.is_undetermined(combinations).any():
        raise ValueError("there is no confidence region: the data leave these weights undetermined")
    # The covariance of the coordinates is RᵀR. A complex number has half its variance in each part.
    basis, coordinates = np.linalg.qr(combinations)
    is_new = coordinates.diagonal() != 0  # the two parts of a complex weight are one combination
    roots = covariance.factor_jointly(basis[:, is_new], 0) @ coordinates[is_new]
    roots = roots * covariance.deviation[:, None, None]
    if np.isnan(roots[which]).any():
        raise ValueError(f"there is no confidence region for this pair: {NO_RESIDUAL}")
    parts = 1 + covariance.is_complex
    count = len(plane.center)
    R = np.linalg.qr(np.vstack([roots[which].real, roots[which].imag]), "r") / np.sqrt(parts)
    dof = parts * covariance.dof.item()
    bound = chdtri(count, 1 - level) if np.isinf(dof) else count * fdtri(count, dof, level)
    angles = np.linspace(0, 2 * np.pi, 181 if count == 2 else 3)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])[:, :count]
    return plane.center + np.sqrt(bound) * circle @ R


def _find_fit(source: Source, m: Moments) -> tuple[Solution, int]:
    """Return the source's fit, and the number of the target that ``m`` describes."""
    fit = get_solution(source)
    if fit is None:
        return solve_quietly(m), 0
    return fit, fit.moments.targets.index(m.targets[0])


def _make_track(plane: Section, m: Moments, thetas: ArrayLike, label: str, style: Style) -> Track:
    """Project weights of shape (steps, features) on the plane, and compute their true J."""
    points = plane.project(thetas).reshape(-1, len(plane.center))
    thetas = check_finite(thetas, "a path").reshape(len(points), -1)
    # J − J* = (θ − θ*)ᴴ∇J / 2, which needs no σ²
    excess = np.vecdot(thetas - plane.theta(plane.center), m.gradient(thetas)).real / 2
    return Track(points, plane.minimum + excess.clip(0), label, style)
