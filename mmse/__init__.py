"""Linear minimum-mean-square-error estimation: everything is a function of the second moments.

>>> import mmse
>>> mmse.fit([0, 1, 2], [1, 3, 5]).coef
array([2.])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import adaptive, distributed, geometry, metrics, plot, selection, signal, sklearn, tables
    from ._driver import solve
    from ._fit import fit
    from ._load import load
    from ._many.solutions import Solutions
    from ._model.inference.hypotheses import Contrast, FTest
    from ._model.inference.influence import Influence
    from ._model.posterior import Posterior, lmmse
    from ._model.solution import Solution
    from ._moments.moments import Moments
    from ._rolling import rolling
    from ._support.warnings import RankWarning, UndefinedWarning

__version__ = "0.3.0"
__all__ = [
    "Moments",
    "Posterior",
    "RankWarning",
    "Solution",
    "Solutions",
    "UndefinedWarning",
    "fit",
    "lmmse",
    "load",
    "rolling",
    "solve",
]

# Names load on first use, so that a fit never waits for matplotlib, nor `mmse --help` for NumPy.
_HOMES = {
    "Contrast": "_model.inference.hypotheses",
    "FTest": "_model.inference.hypotheses",
    "Influence": "_model.inference.influence",
    "Moments": "_moments.moments",
    "Posterior": "_model.posterior",
    "RankWarning": "_support.warnings",
    "Solution": "_model.solution",
    "Solutions": "_many.solutions",
    "UndefinedWarning": "_support.warnings",
    "fit": "_fit",
    "lmmse": "_model.posterior",
    "load": "_load",
    "rolling": "_rolling",
    "solve": "_driver",
}
_MODULES = (
    "adaptive",
    "distributed",
    "geometry",
    "metrics",
    "plot",
    "selection",
    "signal",
    "sklearn",
    "tables",
)


def __dir__() -> list[str]:
    return [*_HOMES, *_MODULES]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module 'mmse' has no attribute {name!r}")
        return globals().setdefault(
            name, getattr(import_module(f".{_HOMES[name]}", __name__), name)
        )
