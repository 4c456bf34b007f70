"""Finding θ* by iteration: steepest descent on known moments, and LMS, NLMS and RLS on data."""

from ._base import AdaptiveFilter, DivergenceError, Run
from ._lms import LMS, NLMS
from ._rls import RLS
from ._theory import Descent, learning_curve, misadjustment, steepest_descent, step_bound

__all__ = [
    "LMS",
    "NLMS",
    "RLS",
    "AdaptiveFilter",
    "Descent",
    "DivergenceError",
    "Run",
    "learning_curve",
    "misadjustment",
    "steepest_descent",
    "step_bound",
]
