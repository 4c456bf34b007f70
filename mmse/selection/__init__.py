"""Which features help, and how much ridge: both answered from the moments.

Cross-validation reads a long table once, into the moments of each fold. Every training set is then
a sum of folds, and every held-out error is the cost J of the fold that was left out. Leaving out
single rows, or folds of wide data, needs only one decomposition of all the rows.
"""

from ._forward import Forward, forward, forward_from_folds
from ._gain import Gain, gain
from ._ridge import RidgeCV, ridge_cv, ridge_cv_from_folds, ridge_path

__all__ = [
    "Forward",
    "Gain",
    "RidgeCV",
    "forward",
    "forward_from_folds",
    "gain",
    "ridge_cv",
    "ridge_cv_from_folds",
    "ridge_path",
]
