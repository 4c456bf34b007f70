"""A fit in words and tables: the report, as text or HTML."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._data.checks import format_names
from .._numerics.arrays import Array
from .._support.text import align_columns, escape_controls, format_number
from .._support.warnings import hold_warnings
from .constraints import row_names
from .inference.diagnostics import overall

if TYPE_CHECKING:
    import pandas

    from .solution import Solution

# A smaller p value is lost to underflow.
_LEAST_CHANCE = 1e-300
# From this size on, six significant digits leave fewer than two decimals.
_LARGE = 1e4


class _Section(NamedTuple):
    title: str
    table: list[list[str]]
    figures: list[list[str]]


def as_text(fit: Solution) -> str:
    """The report for a terminal."""
    blocks = [
        f"{s.title}\n\n{align_columns(s.table)}\n\n{align_columns(s.figures, 2)}"
        for s in _sections(fit)
    ]
    return "\n\n".join(blocks + [textwrap.fill(note, 88) for note in _notes(fit)])


def as_html(fit: Solution) -> str:
    """The report for a notebook."""

    def row(cells: list[str], tag: str = "td") -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

    blocks = [
        f"<table><caption>{html.escape(s.title)}</caption>{row(s.table[0], 'th')}"
        f"{''.join(map(row, s.table[1:]))}</table><table>{''.join(map(row, s.figures))}</table>"
        for s in _sections(fit)
    ]
    blocks += [f"<p>{html.escape(note)}</p>" for note in _notes(fit)]
    # The classes keep MathJax from reading a name's dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def as_frame(fit: Solution, level: float) -> pandas.DataFrame:
    """The table of coefficients, for pandas to write."""
    import pandas

    columns = {name: values.T.ravel() for name, values in _columns(fit, level).items()}
    index: Any = pandas.Index(row_names(fit.moments), name="feature")
    if not fit.moments.schema.flat:
        index = pandas.MultiIndex.from_product(
            [fit.moments.targets, index], names=["target", "feature"]
        )
    return pandas.DataFrame(columns, index)


def _columns(fit: Solution, level: float) -> dict[str, Array]:
    """Each figure of the table, (rows, targets)."""
    inference, coef = fit.inference, fit.estimate.theta.conj()
    stderr = inference.stderr("a standard error")
    if fit.moments.is_centered:
        coef = np.vstack([coef, fit.estimate.intercept])
        stderr = np.vstack([stderr, inference.chosen.intercept_stderr()])
    ends = inference.chosen.interval(coef, stderr, level)
    return {
        "coef": coef,
        "stderr": stderr,
        "t": inference.chosen.t(coef, stderr),
        "pvalue": inference.chosen.pvalue(coef, stderr),
        "low": ends[..., 0],
        "high": ends[..., 1],
    }


def _cells(coef: complex, stderr: float, t: complex, pvalue: float, *ends: complex) -> list[str]:
    """One row. An estimate and its interval get digits enough to show two of the error's."""
    needed = min(3 + int(np.log10(abs(t))), 15) if 1 < abs(t) < np.inf else 0
    shown = [
        format_number(coef, max(6, needed)),
        format_number(stderr, 3),
        format_number(t, 3),
        _chance(pvalue),
    ]
    return shown + [format_number(end, max(4, needed)) for end in ends]


def _chance(pvalue: float) -> str:
    return f"<{_LEAST_CHANCE:g}" if pvalue < _LEAST_CHANCE else format_number(pvalue, 2)


def _sections(fit: Solution) -> Iterator[_Section]:
    moments, header = fit.moments, _header(fit)
    with hold_warnings():  # the notes say why
        columns = list(_columns(fit, 0.95).values())
        figures = _figures(fit)
        shared = [
            ["rank of Φ", f"{fit.rank} of {len(fit.names)}"],
            ["condition number", f"{fit.condition:.4g}"],
        ]
    if not fit.inference.obstacle:
        shared.append(["standard errors", _kind_of_error(fit)])
    source = "known statistics" if moments.count is None else f"{moments.count:,} rows"
    for k, target in enumerate(moments.targets):
        rows = [
            [escape_controls(name), *_cells(*(column[i, k] for column in columns))][: len(header)]
            for i, name in enumerate(row_names(moments))
        ]
        own = [[label, shown(np.ravel(value)[k])] for label, (value, shown) in figures.items()]
        title = f"Linear MMSE estimate of {escape_controls(target)} from {source}"
        yield _Section(title, [header, *rows], own + shared)


def _header(fit: Solution) -> list[str]:
    header = ["feature", "coef = conj θ*" if fit.theta.dtype.kind == "c" else "θ*"]
    if fit.inference.obstacle:
        return header
    statistic = "z" if np.isinf(fit.inference.chosen.dof).all() else "t"
    return [*header, "std error", statistic, "p value", "95% from", "to"]


def _figures(fit: Solution) -> dict[str, Any]:
    """Each figure of the whole fit, with the function that shows it."""
    kind = "centred" if fit.inference.has_constant else "uncentred"
    figures: dict[str, Any] = {
        "J(θ*), mean squared error": (fit.mse, format_number),
        f"R² ({kind})": (fit.r2, format_number),
    }
    if fit.inference.obstacle:
        return figures
    figures["adjusted R²"] = fit.adjusted_r2, format_number
    figures["residual deviation"] = fit.residual_std, format_number
    if not fit.constraints:
        test = overall(fit.inference)
        figures[f"F({test.dof[0]}, {format_number(test.dof[1])})"] = test.statistic, format_number
        figures["its p value"] = test.pvalue, _chance
    return figures | {"AIC": (fit.aic, _criterion), "BIC": (fit.bic, _criterion)}


def _criterion(value: float) -> str:
    """People compare these by their differences, so a large one keeps its decimals."""
    return f"{value:.2f}" if _LARGE <= abs(value) < np.inf else format_number(value)


def _kind_of_error(fit: Solution) -> str:
    if fit.robust:
        return f"{fit.robust.kind} ({fit.robust.detail})" if fit.robust.detail else fit.robust.kind
    return "classical, from absolute weights" if fit.inference.is_absolute else "classical"


def which_solution(fit: Solution) -> str:
    """Words for the θ that a singular fit has."""
    return "one of many" if fit.bounds else "the solution of minimum norm"


def _notes(fit: Solution) -> Iterator[str]:
    if fit.dropped:
        yield f"Dropped {fit.dropped:,} row(s) with missing values."
    if fit.levels and fit.moments.is_centered:
        references = [f"{name}[{levels[0]}]" for name, levels in fit.levels.items()]
        yield f"Reference levels: {format_names(references)}."
    if fit.constraints:
        yield f"θ is held to {len(fit.constraints[0])} linear constraint(s)."
    if fit.bounds:
        yield "θ is held within bounds."
    if not fit.moments.has_sigma2:
        yield "J is undefined: these moments were given no sigma2."
    if fit.ridge:
        yield f"Ridge {format_number(fit.ridge)} is added to Φ's diagonal."
    if fit.components is not None:
        yield f"Only the {fit.components} leading eigen-direction(s) of Φ are used."
    if obstacle := fit.inference.obstacle:
        yield f"No standard errors: {obstacle}."
    elif not fit.inference.is_absolute and not fit.estimate.cost.all():
        yield "The fit is exact to rounding, which leaves its errors and tests nothing to judge by."
    if fit.options.is_selected and not obstacle:
        yield (
            "These p values and intervals follow a selection of features on the same rows, "
            "so they overstate the evidence."
        )
    if not fit.ridge and fit.dependent:
        yield (
            f"Φ is singular: the data leave the coefficients of {format_names(fit.dependent)} "
            f"undetermined, so θ* is {which_solution(fit)}."
        )
    with hold_warnings() as held:
        fit.inference.unexplained()
    yield from (f"{message}." for message in held.values())
