"""Many fits at once: those of a stack, of groups, or of windows.

`fitting` solves the members and fills a `store.FitStore`. `Solutions` is the store's public face.
"""

from .fitting import fit_members, fit_windows, is_stack, make_score_pass, solve_stack, with_robust
from .solutions import Solutions

__all__ = [
    "Solutions",
    "fit_members",
    "fit_windows",
    "is_stack",
    "make_score_pass",
    "solve_stack",
    "with_robust",
]
