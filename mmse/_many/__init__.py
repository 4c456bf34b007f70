"""Many fits at once: those of a stack, of groups, or of windows."""

from .fitting import fit_members, is_stack, make_score_pass, solve_stack, with_robust
from .solutions import Solutions

__all__ = ["Solutions", "fit_members", "is_stack", "make_score_pass", "solve_stack", "with_robust"]
