"""Figures of the cost surface, of a fit and of a filter.

Each function draws on ``ax``, or on a new figure, and returns what it drew on. None changes
matplotlib's settings: colours of text and background follow the style in force.
"""

from ._animation import animate
from ._bowl import contours, overview, surface
from ._charts import cross_validation, gain, spectrum
from ._explorer import Explorer
from ._filters import response, taps
from ._learning import learning_curve
from ._projection import projection
from ._rows import regression, residuals
from ._style import check_format as check_format
from ._style import save

__all__ = [
    "Explorer",
    "animate",
    "contours",
    "cross_validation",
    "gain",
    "learning_curve",
    "overview",
    "projection",
    "regression",
    "residuals",
    "response",
    "save",
    "spectrum",
    "surface",
    "taps",
]
