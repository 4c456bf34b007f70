"""The worked explanation of a fit."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from .._support.text import align_columns, escape_controls, format_number, make_encodable

if TYPE_CHECKING:
    from .solution import Solution

# Φ of more features would not fit on a screen.
_MAX_EXPLAINED = 12


class _Text(str):
    """A string that a prompt or a notebook shows as it is, without quotes and escapes."""

    __repr__ = str.__str__


def explained(fit: Solution) -> str:
    """The normal equations, step by step, in the user's own numbers."""
    m, names = fit.moments, [escape_controls(name) for name in fit.names]
    if len(names) > _MAX_EXPLAINED:
        raise ValueError(
            f"explain() writes Φ out in full, so it takes at most {_MAX_EXPLAINED} features and "
            f"this fit has {len(names)}; use print(fit), or mmse.solve(fit.moments.select(...))"
        )
    h, star = ("ᴴ", "*") if fit.theta.dtype.kind == "c" else ("ᵀ", "")
    targets = [escape_controls(target) for target in m.targets]
    p = np.reshape(m.p, fit.estimate.theta.shape)
    theta = fit.estimate.theta
    cost = fit.estimate.mse
    sigma2 = np.ravel(m.sigma2) if m.has_sigma2 else cost

    def matrix(values: Any, columns: list[str]) -> str:
        rows = [[name, *map(format_number, row)] for name, row in zip(names, values, strict=True)]
        return "\n" + textwrap.indent(align_columns([["", *columns], *rows]), "     ") + "\n"

    def lines(values: Any) -> str:
        pairs = zip(targets, values, strict=True)
        return "\n" + "".join(f"     {target}: {value}\n" for target, value in pairs)

    steps = []
    if m.is_centered:
        steps.append(
            "Remove the means, so that x and y below are deviations from them."
            + matrix(fit.estimate.center[:, None], ["E[x]"])
            + lines(f"E[y] = {format_number(v)}" for v in np.array(m.mean_y, ndmin=1))
        )
    steps.append(f"Φ = E[x x{h}] says how the features vary together." + matrix(m.phi, names))
    steps.append(f"p = E[x y{star}] says how each varies with the target." + matrix(p, targets))
    system = f"(Φ + {format_number(fit.ridge)} I)θ = p" if fit.ridge else "Φθ = p"
    is_held = bool(fit.constraints or (fit.bounds and fit.inference.obstacle))
    if fit.constraints or fit.bounds:
        system += ", as nearly as the constraints and bounds allow"
    optimal = not fit.ridge and not is_held and (fit.components or fit.rank) >= fit.rank
    if (fit.components or fit.rank) < fit.rank:
        system += f" in the {fit.components} leading eigen-direction(s)"
    elif fit.dependent and optimal:
        system += f". Φ has rank {fit.rank} only, so take the pseudo-inverse, the θ of least norm"
    steps.append(f"Solve {system}." + matrix(theta, [f"θ* for {target}" for target in targets]))
    if optimal:
        terms = zip(sigma2, np.vecdot(p.T, theta.T).real, cost, strict=True)
        steps.append(
            f"The least cost is J* = σ² − p{h}θ*."
            + lines(
                f"{format_number(s)} − {format_number(e)} = {format_number(j)}" for s, e, j in terms
            )
        )
    else:
        steps.append(
            f"This θ is not J's minimum, so J = σ² − 2 p{h}θ + θ{h}Φθ."
            + lines(f"J = {format_number(j)}" for j in cost)
        )
    if optimal:
        verdict = "zero up to rounding: the error is orthogonal to every feature"
    else:
        verdict = "not zero: that is the bias"
    leftover = -np.reshape(m.gradient(fit.theta), theta.shape) / 2
    steps.append(f"Check E[e{star}·x] = p − Φθ*. It is {verdict}." + matrix(leftover, targets))
    if m.is_centered:
        steps.append(
            (
                f"The intercept is E[y] − θ*{h}E[x]."
                if not np.any(fit.estimate.offset)
                else "The constraints set the intercept."
            )
            + lines(map(format_number, fit.estimate.intercept))
        )
    text = "\n".join(f"{i}. {step}" for i, step in enumerate(steps, 1)).rstrip()
    return _Text(make_encodable(text))
