"""The explorer: one HTML page, joined from the files in this folder and the bowl it opens with."""

from __future__ import annotations

import html
import json
import sys
import tempfile
import webbrowser
from dataclasses import replace
from importlib import resources
from numbers import Real
from pathlib import Path
from string import Template

import numpy as np

from ..._data.checks import check_nonnegative
from ..._data.options import check_options
from ..._model.solution import Solution
from ..._model.solver import solve_quietly
from ..._model.target import Source, select_target
from ..._moments.moments import Moments
from ..._numerics.arrays import freeze
from ..._support.files import PathLike, write_atomically
from ..._support.text import escape_controls, format_number
from ...adaptive import Descent, steepest_descent
from ...geometry import NameOrNumber, Pair, Section
from .._marks import describe_restriction, get_restrictions, get_solution
from .._scene import choose_plane

# The scripts share one scope, and each builds on those before it.
_SCRIPTS = (
    "arithmetic text spreadsheet bowl points runs frames presets state history address typing "
    "shapes labels chart markers data-view contour-view surface-view learning-view "
    "readouts redraw save-view gestures controls start"
)
# The first lesson in presets.js has the same weights and start.
_LESSON_WEIGHTS, _LESSON_START = (2.0, 1.0), (-1.5, 2.5)
_DESCENT_STEPS = 30

# The page has three layouts, and the frame takes the height of the one that its width gives.
# A notebook that is not trusted removes the frame, and so uncovers the paragraph.
_NOTEBOOK_CELL = Template("""\
<div class="mmse-explorer" style="container-type: inline-size">
<style>.mmse-explorer iframe + p { display: none }</style>
<iframe title="mmse explorer" sandbox="allow-scripts allow-downloads" srcdoc="$page"
 style="display: block; width: 100%; border: 0; height: calc(720px
  + clamp(0px, 1000 * (960px - 100cqw), 400px) + clamp(0px, 1000 * (660px - 100cqw), 1000px))"
></iframe>
<p>To see the mmse explorer here, trust this notebook or run this cell again.</p>
</div>""")


class Explorer:
    """A web page on which to drag θ and the data, and see the normal equations follow.

    It is one file, and needs no network or server. A notebook shows it inline.

    Parameters
    ----------
    source : Moments, Solution or Filter, optional
        The problem to open with. By default y = 2 x₀ + x₁ + noise, with features of power 1.
    pair, others, target : optional
        Which plane to show of more than two weights, and which target, as for `contours`.
    correlation, noise : float, optional
        The default problem's E[x₀x₁] and J*, which are 0.6 and 0.5. A source has its own.
    ridge : float, optional
        The ridge to open with. By default it is the source's own, or 0.
    step : float, optional
        The step μ of descent and LMS. By default it is one at which descent converges.

    Examples
    --------
    >>> import mmse
    >>> Explorer(mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)).save("bowl.html")
    >>> round(Explorer(correlation=0.9, noise=2).solution.mse, 9)
    2.0
    """

    def __init__(
        self,
        source: Source | None = None,
        pair: Pair = None,
        others: str = "optimized",
        *,
        target: NameOrNumber | None = None,
        correlation: float | None = None,
        noise: float | None = None,
        ridge: float | None = None,
        step: float | None = None,
    ) -> None:
        self._lesson = None
        if source is None:
            if pair is not None:
                raise ValueError("pair chooses among the weights of a source; give one")
            self._lesson = _check_lesson(correlation, noise)
            source = _make_lesson_moments(**self._lesson)
        elif correlation is not None or noise is not None:
            raise ValueError("a source has its own correlation and noise; leave those two out")
        m = select_target(source, target)
        self._plane = choose_plane(m, pair, others)
        self._solution = _solve_like(source, m, ridge)
        if step is None:
            step = 0.4 if self._lesson else _choose_step(self._plane)
        self._step = check_nonnegative(step, "step")

    @property
    def solution(self) -> Solution:
        """The solution that the page opens with, at its ridge."""
        return self._solution

    @property
    def descent(self) -> Descent:
        """The page's 30 steps of descent. They start at 0, or at (−1.5, 2.5) with no source."""
        plane = self._plane
        minimum = plane.minimum if self._solution.moments.has_sigma2 else None
        # About θ* and along the eigen-axes, the plane has a diagonal Φ and p = 0.
        diagonal = Moments(np.diag(plane.eigenvalues), np.zeros_like(plane.center), minimum)
        start = np.subtract(_LESSON_START if self._lesson else 0, plane.center) @ plane.eigenvectors
        run = steepest_descent(diagonal, self._step, _DESCENT_STEPS, start, strict=False)
        path = plane.theta(plane.center + run.path @ plane.eigenvectors.T)
        return replace(run, path=freeze(path))

    def save(self, path: PathLike) -> None:
        """Write the page, atomically, to a file whose name ends in ``.html``.

        Examples
        --------
        >>> Explorer().save("bowl.html")
        """
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"the explorer is saved as a web page; end the name {path} in .html")
        with write_atomically(path) as scratch:
            scratch.write_text(self._write_page(), encoding="utf-8")

    def show(self) -> None:
        """Show the page in the notebook, or else open it in a browser and print where it is."""
        ipython = sys.modules.get("IPython")
        if ipython and hasattr(ipython.get_ipython(), "kernel"):
            ipython.display.display(self)
            return
        # The file is left in place, as the browser reads it after this process has ended.
        path = Path(tempfile.mkdtemp(prefix="mmse-"), "explorer.html")
        self.save(path)
        print(f"The explorer is at {path}", flush=True)
        if not webbrowser.open(path.as_uri()):
            print("No browser could be started. Open that file in one, on any machine.")

    def __repr__(self) -> str:
        return '<mmse explorer: call show() to open it, or save("name.html")>'

    def _repr_html_(self) -> str:
        return _NOTEBOOK_CELL.substitute(page=html.escape(self._write_page()))

    def _write_page(self) -> str:
        """Join the page's files, and the settings that presets.js reads, into one text."""
        opening: dict[str, object] = {"ridge": self._solution.ridge, "step": self._step}
        if self._lesson:
            opening["lesson"] = self._lesson
        else:
            opening |= _describe_fit(self._solution, self._plane)
        return Template(_read("page.html")).substitute(
            style=_read("page.css") + _read("drawings.css"),
            # With no "<" in it, no column's name can end the element that holds it.
            opening=json.dumps(opening, allow_nan=False).replace("<", r"\u003c"),
            script="\n".join(_read(f"{name}.js") for name in _SCRIPTS.split()),
        )


def _read(name: str) -> str:
    """Read a file of this folder."""
    return (resources.files(__name__) / name).read_text(encoding="utf-8")


def _check_lesson(correlation: float | None, noise: float | None) -> dict[str, float]:
    """Return the default problem's correlation and noise, checked and with their defaults."""
    if correlation is None:
        correlation = 0.6
    if not isinstance(correlation, Real):
        raise TypeError(f"correlation must be a real number, not {correlation!r:.60}")
    if not -1 <= float(correlation) <= 1:
        raise ValueError(f"correlation is {correlation}; give a value from -1 to 1")
    noise = check_nonnegative(0.5 if noise is None else noise, "noise")
    return {"correlation": float(correlation), "noise": noise}


def _make_lesson_moments(correlation: float, noise: float) -> Moments:
    """Make the moments of y = 2 x₀ + x₁ + noise, for features of power 1."""
    phi = np.array([[1, correlation], [correlation, 1]])
    p = phi @ _LESSON_WEIGHTS
    return Moments(phi, p, p @ _LESSON_WEIGHTS + noise)


def _solve_like(source: Source, m: Moments, ridge: float | None) -> Solution:
    """Solve one target's moments under the source's own options, but for a ridge that is given."""
    fit = get_solution(source)
    if ridge is None:
        ridge = fit.ridge if fit else 0.0
    constraints, bounds = get_restrictions(source, m)
    options = check_options(
        ridge=check_nonnegative(ridge, "ridge"),
        components=fit.components if fit else None,
        constraints=constraints,
        bounds=bounds,
    )
    return solve_quietly(m, options)


def _choose_step(plane: Section) -> float:
    """Return a round step near an eighth of descent's bound 2 / λmax, which LMS bears too."""
    largest = plane.eigenvalues[0]
    return float(f"{0.25 / largest:.1g}") if largest else 1.0


def _describe_fit(fit: Solution, plane: Section) -> dict[str, object]:
    """Return what the page needs to draw a user's fit, which is solved here to full accuracy."""
    m = fit.moments
    notes = [f"The cost of estimating {escape_controls(m.targets[0])}", plane.note]
    if m.is_centered:
        notes.append("means removed")
    note = "; ".join(filter(None, notes)) + "."
    # The page's ridge acts on the plane, so it is the fit's only if the plane is all there is.
    is_marked = fit.components or fit.constraints or fit.bounds or (fit.ridge and plane.note)
    cost = f", and has J = {format_number(fit.mse, 4)}" if m.has_sigma2 else ""
    marker = {
        "theta": plane.project(fit.theta).tolist(),
        "cause": describe_restriction(fit),
        "cost": cost,
    }
    return {
        "labels": [escape_controls(label) for label in plane.labels],
        "note": note,
        "best": plane.center.tolist(),
        "minimum": plane.minimum if m.has_sigma2 else None,
        "values": plane.eigenvalues.tolist(),
        "vectors": plane.eigenvectors.T.tolist(),
        "marker": marker if is_marked else None,
        "ridge": 0.0 if is_marked else fit.ridge,
    }
