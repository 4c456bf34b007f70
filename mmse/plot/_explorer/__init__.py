"""The explorer: one HTML page, joined from the files in this folder and the bowl it opens with."""

from __future__ import annotations

import html
import json
import sys
import tempfile
import webbrowser
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

import numpy as np

from ..._data.checks import check_nonnegative
from ..._data.options import check_options
from ..._model.solution import Solution
from ..._model.solver import solve_quietly
from ..._model.target import select_target
from ..._moments.moments import Moments
from ..._numerics.arrays import freeze
from ..._support.files import PathLike, write_atomically
from ..._support.text import escape_controls, format_number
from ...adaptive import Descent, steepest_descent
from ...geometry import Section
from .._marks import describe_restriction, get_restrictions
from .._scene import choose_plane

if TYPE_CHECKING:
    from ...signal import Filter

# They share one scope, in this order.
_SCRIPTS = (
    "bowl points frame presets state draw data-view contour-view surface-view numbers "
    "redraw gestures form"
)
_ROUNDING = 1e-14  # a restrained weight below this share of its free value is shown as 0


@dataclass
class Slider:
    """Where one of the page's sliders stands when it opens."""

    val: float

    def set_val(self, val: float) -> None:
        """Move it."""
        self.val = float(val)


class Explorer:
    """A web page on which to drag θ and the data, and see the normal equations follow.

    It is one file, and needs no network or server. A notebook shows it inline.

    Parameters
    ----------
    source : Moments, Solution or Filter, optional
        The bowl to open with. By default y = 2 x₀ + x₁ + noise, with features of power 1.
    pair, others, target : optional
        Which plane to show of more than two weights, and which target, as for `contours`.

    Attributes
    ----------
    sliders : dict
        ``ridge`` and ``step``, and without a source ``correlation`` and ``noise``. Each has ``val``
        and ``set_val(value)``, which sets what the page opens with.

    Examples
    --------
    >>> import mmse
    >>> Explorer(mmse.Moments([[2, 1], [1, 2]], [7, 8], 42)).save("bowl.html")
    >>> explorer = Explorer()
    >>> explorer.sliders["noise"].set_val(2)
    >>> round(explorer.solution.mse, 9)
    2.0
    """

    def __init__(
        self,
        source: Moments | Solution | Filter | None = None,
        pair: str | int | Sequence[str | int] | None = None,
        others: str = "optimized",
        *,
        target: str | int | None = None,
    ) -> None:
        self._own = None if source is None else select_target(source, target)
        self._pair, self._others = pair, others
        fit = getattr(source, "solution", source)
        self._components = getattr(fit, "components", None)
        self._restrictions = (
            {}
            if self._own is None
            else dict(
                zip(("constraints", "bounds"), get_restrictions(source, self._own), strict=True)
            )
        )
        if self._own is None:
            settings = {"correlation": 0.6, "noise": 0.5, "ridge": 0.0, "step": 0.4}
        else:
            # The runs stay in the plane. LMS too bears an eighth of descent's limit there, 2 / λ.
            largest = self._plane().eigenvalues[0]
            step = float(f"{0.25 / largest:.1g}") if largest else 1.0
            settings = {"ridge": getattr(fit, "ridge", 0.0), "step": step}
        self.sliders = {name: Slider(value) for name, value in settings.items()}
        self._opening()  # refuse a bad pair now, not when the page is shown

    @property
    def solution(self) -> Solution:
        """The solution that the page opens with, at its ridge."""
        ridge = self.sliders["ridge"].val
        options = check_options(ridge=ridge, components=self._components, **self._restrictions)
        return solve_quietly(self._moments(), options)

    @property
    def descent(self) -> Descent:
        """The page's 30 steps in its plane, as whole θ: from 0, or (−1.5, 2.5) with no source."""
        plane = self._plane()
        least = plane.minimum if self._moments().has_sigma2 else None
        # About θ* and along the eigen-axes, the plane has a diagonal Φ and p = 0.
        upright = Moments(np.diag(plane.eigenvalues), np.zeros_like(plane.center), least)
        miss = np.subtract(self._start() or 0, plane.center) @ plane.eigenvectors
        run = steepest_descent(upright, self.sliders["step"].val, 30, miss, strict=False)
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
            scratch.write_text(self._page(), encoding="utf-8")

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

    def _repr_html_(self) -> str:
        # The sandbox keeps the page apart from the notebook, and from other explorers in it.
        return (
            f'<iframe title="mmse explorer" sandbox="allow-scripts" '
            f'style="width: 100%; height: 700px; border: 0" '
            f'srcdoc="{html.escape(self._page())}"></iframe>'
        )

    def _moments(self) -> Moments:
        if self._own is not None:
            return self._own
        correlation = self.sliders["correlation"].val
        if not abs(correlation) <= 1:
            raise ValueError(f"correlation is {correlation:g}; give a value from -1 to 1")
        noise = check_nonnegative(self.sliders["noise"].val, "noise")
        phi = np.array([[1, correlation], [correlation, 1]])
        truth = np.array([2, 1])
        return Moments(phi, phi @ truth, truth @ phi @ truth + noise)

    def _plane(self) -> Section:
        return choose_plane(self._moments(), self._pair, self._others)

    def _start(self) -> list[float] | None:
        return [-1.5, 2.5] if self._own is None else None

    def _opening(self) -> dict[str, object]:
        """What ``opening`` in presets.js reads. The bowl is solved here, to full accuracy."""
        fit = self.solution
        m, plane = fit.moments, self._plane()
        notes = [f"The cost of estimating {escape_controls(m.targets[0])}", plane.note]
        if m.is_centered:
            notes.append("means removed")
        # The page's ridge acts on the plane, so it is the fit's only if the plane is all there is.
        ridge, marked = fit.ridge, None
        if fit.components or fit.constraints or fit.bounds or (ridge and plane.note):
            point = plane.project(fit.theta)
            point[np.abs(point) < _ROUNDING * np.abs(plane.center)] = 0
            ridge, marked = 0.0, point.tolist()
            place = ", ".join(format_number(weight, 4) for weight in marked)
            cost = f", and has J = {format_number(fit.mse, 4)}" if m.has_sigma2 else ""
            notes.append(f"{describe_restriction(fit)} the fit is at ({place}){cost}")
        return {
            "own": self._own is not None,
            "labels": [escape_controls(label) for label in plane.labels],
            "note": "; ".join(filter(None, notes)) + ".",
            "best": plane.center.tolist(),
            "minimum": plane.minimum if m.has_sigma2 else None,
            "values": plane.eigenvalues.tolist(),
            "vectors": plane.eigenvectors.T.tolist(),
            "marked": marked,
            "theta": self._start(),
            "ridge": ridge,
            "step": check_nonnegative(self.sliders["step"].val, "step"),
        }

    def _page(self) -> str:
        def read(name: str) -> str:
            return (resources.files(__name__) / name).read_text(encoding="utf-8")

        # With no "<" in it, no column's name can end the element that holds it.
        opening = json.dumps(self._opening(), allow_nan=False).replace("<", r"\u003c")
        script = "\n".join(read(f"{name}.js") for name in _SCRIPTS.split())
        style = read("page.css") + read("drawings.css")
        return Template(read("page.html")).substitute(style=style, opening=opening, script=script)
