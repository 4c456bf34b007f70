"""The worked explanation of a fit: the normal equations, step by step, in the user's numbers."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from .._numerics.arrays import Array
from .._support.text import align_columns, escape_controls, format_number, make_encodable
from .inference.theory import Inference

# Φ of more features would not fit on a screen.
_MAX_EXPLAINED = 12
_INDENT = "     "


class _Verbatim(str):
    """A string that a prompt or a notebook shows as it is, without quotes and escapes."""

    __repr__ = str.__str__


def explain(fit: Inference) -> str:
    """Return the numbered steps from the moments to θ* and J*."""
    if (features := len(fit.estimate.theta)) > _MAX_EXPLAINED:
        raise ValueError(
            f"explain() writes Φ out in full, so it takes at most {_MAX_EXPLAINED} features and "
            f"this fit has {features}; use print(fit), or mmse.solve(fit.moments.select(...))"
        )
    text = "\n".join(f"{i}. {step}" for i, step in enumerate(_Steps(fit), 1))
    return _Verbatim(make_encodable(text.rstrip()))


class _Steps:
    """The steps of one fit's explanation."""

    def __init__(self, fit: Inference) -> None:
        self._fit, self._m, self._theta = fit, fit.estimate.moments, fit.estimate.theta
        self._names = [escape_controls(name) for name in self._m.names]
        self._targets = [escape_controls(target) for target in self._m.targets]
        self._p = np.reshape(self._m.p, self._theta.shape)
        self._h, self._star = ("ᴴ", "*") if self._theta.dtype.kind == "c" else ("ᵀ", "")
        options = fit.options
        self._is_truncated = (options.components or self._m.rank) < self._m.rank
        is_held = options.constraints or (options.bounds and fit.obstacle)
        self._is_optimal = not (options.has_ridge or is_held or self._is_truncated)

    def __iter__(self) -> Iterator[str]:
        m, estimate = self._m, self._fit.estimate
        if m.is_centered:
            means = np.ravel(m.summary.unscaled_mean.high[len(self._names) :])
            yield (
                "Remove the means, so that x and y below are deviations from them."
                + self._format_matrix(estimate.center[:, None], ["E[x]"])
                + self._format_by_target(f"E[y] = {format_number(mean)}" for mean in means)
            )
        if not self._names:
            yield "There are no features, so the intercept is E[y], and J is the variance of y."
            return
        words = f"Φ = E[x x{self._h}] says how the features vary together."
        yield words + self._format_matrix(m.phi, self._names)
        words = f"p = E[x y{self._star}] says how each varies with the target."
        yield words + self._format_matrix(self._p, self._targets)
        yield self._describe_solve()
        yield self._describe_cost()
        yield self._describe_orthogonality()
        if m.is_centered:
            words = f"The intercept is E[y] − θ*{self._h}E[x]."
            words = "The constraints set the intercept." if np.any(estimate.offset) else words
            yield words + self._format_by_target(map(format_number, estimate.intercept))

    def _describe_solve(self) -> str:
        options = self._fit.options
        system = (
            f"(Φ + {format_number(float(options.ridge))} I)θ = p" if options.has_ridge else "Φθ = p"
        )
        if options.constraints or options.bounds:
            system += ", as nearly as the constraints and bounds allow"
        if self._is_truncated:
            system += f" in the {options.components} leading eigen-direction(s)"
        elif self._fit.dependent and self._is_optimal:
            system += f". Φ has rank {self._m.rank} only, "
            system += "so take the pseudo-inverse, the θ of least norm"
        headings = [f"θ* for {target}" for target in self._targets]
        return f"Solve {system}." + self._format_matrix(self._theta, headings)

    def _describe_cost(self) -> str:
        h, costs = self._h, self._fit.estimate.mse
        if not self._is_optimal:
            words = f"This θ is not J's minimum, so J = σ² − 2 p{h}θ + θ{h}Φθ."
            return words + self._format_by_target(f"J = {format_number(j)}" for j in costs)
        sigma2 = np.ravel(self._m.sigma2) if self._m.has_sigma2 else costs
        explained = np.vecdot(self._p.T, self._theta.T).real
        sums = (
            "{} − {} = {}".format(*map(format_number, terms))
            for terms in zip(sigma2, explained, costs, strict=True)
        )
        return f"The least cost is J* = σ² − p{h}θ*." + self._format_by_target(sums)

    def _describe_orthogonality(self) -> str:
        verdict = "not zero: that is the bias"
        if self._is_optimal:
            verdict = "zero up to rounding: the error is orthogonal to every feature"
        gradient = self._m.gradient(self._m.schema.shape_by_target(self._theta))
        leftover = -np.reshape(gradient, self._theta.shape) / 2
        words = f"Check E[e{self._star}·x] = p − Φθ*. It is {verdict}."
        return words + self._format_matrix(leftover, self._targets)

    def _format_matrix(self, values: Array, headings: Sequence[str]) -> str:
        """Lay out a matrix that has a row for each feature."""
        pairs = zip(self._names, values, strict=True)
        rows = [[name, *map(format_number, row)] for name, row in pairs]
        return "\n" + textwrap.indent(align_columns([["", *headings], *rows]), _INDENT) + "\n"

    def _format_by_target(self, texts: Iterable[str]) -> str:
        pairs = zip(self._targets, texts, strict=True)
        return "\n" + "".join(f"{_INDENT}{target}: {text}\n" for target, text in pairs)
