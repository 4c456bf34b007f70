"""The report of a fit, as text or as HTML, and the figures of its table of coefficients."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from .._data.checks import format_names
from .._data.options import Options
from .._data.schema import ColumnSchema
from .._numerics.arrays import Array
from .._support.text import align_columns, escape_controls, format_number
from .._support.warnings import hold_warnings
from .inference import goodness
from .inference.collinearity import compute_condition, compute_unit_free_condition
from .inference.covariance import Covariance
from .inference.exact import mask_rounding, measure_rounding
from .inference.hypotheses import run_overall_test
from .inference.theory import NO_RESIDUAL, Inference
from .relations import name_coefficients

# A smaller p value is lost to underflow.
_LEAST_PVALUE = 1e-300
# From this size on, six significant digits leave fewer than two decimals.
_LARGE = 1e4
# A category with more coefficients than would fit on a screen shows only its first few.
_MOST_LEVELS, _FIRST_LEVELS = 24, 6
# A map or an image has thousands of targets. Past this many, only the first few get a table.
_MOST_TARGETS, _FIRST_TARGETS = 100, 3
_LINE_WIDTH = 88


# A value for each target, and the function that writes one of them.
_Figure: TypeAlias = tuple[Array, Callable[[float], str]]


class _Section(NamedTuple):
    """The part of a report that is about one target."""

    title: list[str]
    table: list[list[str]]
    figures: list[list[str]]


def format_text(fit: Inference) -> str:
    """Write the report for a terminal."""
    blocks = []
    for title, table, figures in _list_sections(fit):
        blocks += ["\n".join(title), align_columns(table), align_columns(figures, 2)]
    return "\n\n".join(blocks + [textwrap.fill(note, _LINE_WIDTH) for note in _list_notes(fit)])


def format_html(fit: Inference) -> str:
    """Write the report for a notebook."""

    def format_row(cells: list[str], tag: str = "td") -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

    blocks = []
    for title, (header, *rows), figures in _list_sections(fit):
        caption = f"<caption>{'<br>'.join(map(html.escape, title))}</caption>"
        body = format_row(header, "th") + "".join(map(format_row, rows))
        blocks.append(f"<table>{caption}{body}</table>")
        blocks.append(f"<table>{''.join(map(format_row, figures))}</table>")
    blocks += [f"<p>{html.escape(note)}</p>" for note in _list_notes(fit)]
    # The classes keep MathJax from reading a name's dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def compute_table(fit: Inference, level: float) -> dict[str, Array]:
    """Return the columns of the table of coefficients, each (rows, targets)."""
    coef, stderr = fit.estimate.theta.conj(), fit.compute_stderr("a standard error")
    tested = mask_rounding(fit, coef, Covariance.compute_coef_stderr)
    if fit.estimate.moments.is_centered:
        intercept = fit.estimate.intercept
        coef = np.vstack([coef, intercept])
        intercept = mask_rounding(fit, intercept, Covariance.compute_intercept_stderr)
        tested = np.vstack([tested, intercept])
        stderr = np.vstack([stderr, fit.chosen.compute_intercept_stderr()])
    ends = fit.chosen.compute_interval(coef, stderr, level)
    return {
        "coef": coef,
        "stderr": stderr,
        "t": fit.chosen.compute_t(tested, stderr),
        "pvalue": fit.chosen.compute_pvalue(tested, stderr),
        "low": ends[..., 0],
        "high": ends[..., 1],
    }


def format_pvalue(pvalue: float) -> str:
    """Write a p value to two digits, and one that has underflowed as a bound."""
    return f"<{_LEAST_PVALUE:g}" if pvalue < _LEAST_PVALUE else format_number(pvalue, 2)


def describe_singular_solution(options: Options) -> str:
    """Say which θ a singular fit has."""
    return "one of many" if options.bounds else "the solution of minimum norm"


def _list_sections(fit: Inference) -> Iterator[_Section]:
    m, header = fit.estimate.moments, _make_header(fit)
    with hold_warnings():  # the notes say why
        columns = list(compute_table(fit, 0.95).values())
        figures = _compute_figures(fit)
        shared = [
            ["rank of Φ", f"{m.rank} of {m.schema.x.width}"],
            ["condition number", f"{compute_condition(m):.4g}"],
            ["condition without units", f"{compute_unit_free_condition(m):.4g}"],
        ]
    if not fit.obstacle:
        shared.append(["standard errors", _describe_errors(fit)])
    source = "known statistics" if m.count is None else f"{m.count:,} rows"
    encoding = m.schema.x.encoding
    formula = encoding.formula if encoding and encoding.chosen is None else None
    listed = _list_rows(m.schema.x, m.is_centered)
    for k, target in enumerate(m.targets[: _count_shown(m.schema.y)]):
        table = [header]
        for name, row in listed:
            cells = [] if row is None else _format_row(*(column[row, k] for column in columns))
            table.append([escape_controls(name), *cells, *[""] * len(header)][: len(header)])
        own = [[label, write(np.ravel(value)[k])] for label, (value, write) in figures.items()]
        title = [f"Linear MMSE estimate of {escape_controls(target)} from {source}"]
        title += [f"Formula: {escape_controls(' '.join(formula.split()))}"] if formula else []
        yield _Section(title, table, own + shared)


def _count_shown(targets: ColumnSchema) -> int:
    """Return how many of the targets get a table."""
    return _FIRST_TARGETS if targets.width > _MOST_TARGETS else targets.width


def _list_rows(features: ColumnSchema, has_intercept: bool) -> list[tuple[str, int | None]]:
    """List the table's rows by name and number. One without a number counts the levels left out."""
    names = name_coefficients(features, has_intercept)
    if not (encoding := features.encoding):
        return list(zip(names, range(len(names)), strict=True))
    categories = {variable.name for variable in encoding.variables if variable.is_category}
    terms: dict[frozenset[str], list[int]] = {}
    for row, column in enumerate(encoding.columns.values()):
        terms.setdefault(frozenset(name for name, _ in column), []).append(row)
    listed: dict[int, tuple[str, int | None]] = {row: (n, row) for row, n in enumerate(names)}
    for variables, rows in terms.items():
        if len(rows) > _MOST_LEVELS and variables & categories:
            first, *others = rows[_FIRST_LEVELS:]
            listed[first] = f"({1 + len(others):,} more in table())", None
            for row in others:
                del listed[row]
    return list(listed.values())


def _make_header(fit: Inference) -> list[str]:
    header = ["feature", "coef = conj θ*" if fit.estimate.theta.dtype.kind == "c" else "θ*"]
    if fit.obstacle:
        return header
    statistic = "z" if np.isinf(fit.chosen.dof).all() else "t"
    return [*header, "std error", statistic, "p value", "95% from", "to"]


def _format_row(coef: complex, stderr: float, t: complex, p: float, *ends: complex) -> list[str]:
    """Write one row. An estimate and its interval get digits enough to show two of the error's."""
    needed = min(3 + int(np.log10(abs(t))), 15) if 1 < abs(t) < np.inf else 0
    cells = [format_number(coef, max(6, needed)), format_number(stderr, 3), format_number(t, 3)]
    return [*cells, format_pvalue(p), *(format_number(end, max(4, needed)) for end in ends)]


def _compute_figures(fit: Inference) -> dict[str, _Figure]:
    """Return each figure of the whole fit under its label, with the function that writes it."""
    kind = "centred" if fit.has_constant or fit.absorbed else "uncentred"
    figures: dict[str, _Figure] = {
        "J(θ*), mean squared error": (fit.estimate.mse, format_number),
        f"R² ({kind})": (goodness.compute_r2(fit), format_number),
    }
    if fit.absorbed:
        figures["within R²"] = 1 - goodness.compute_unexplained(fit), format_number
    if fit.obstacle:
        return figures
    figures["adjusted R²"] = goodness.compute_adjusted_r2(fit), format_number
    figures["residual deviation"] = goodness.compute_residual_std(fit), format_number
    if not fit.options.constraints and len(fit.estimate.theta):
        test = run_overall_test(fit)
        figures[f"F({test.dof[0]}, {format_number(test.dof[1])})"] = test.statistic, format_number
        figures["its p value"] = test.pvalue, format_pvalue
    figures["AIC"] = goodness.compute_criterion(fit, "aic"), _format_criterion
    figures["BIC"] = goodness.compute_criterion(fit, "bic"), _format_criterion
    return figures


def _format_criterion(value: float) -> str:
    """Write an AIC or a BIC. They are compared by difference, so a large one keeps its decimals."""
    return f"{value:.2f}" if _LARGE <= abs(value) < np.inf else format_number(value)


def _describe_errors(fit: Inference) -> str:
    if fit.robust:
        return f"{fit.robust.kind} ({fit.robust.detail})" if fit.robust.detail else fit.robust.kind
    return "classical, from absolute weights" if fit.is_absolute else "classical"


def _list_notes(fit: Inference) -> Iterator[str]:
    m, options = fit.estimate.moments, fit.options
    if hidden := m.schema.y.width - _count_shown(m.schema.y):
        yield f"{hidden:,} more targets are not shown; table() has them all."
    if m.dropped:
        yield f"Dropped {m.dropped:,} row(s) with missing values."
    if effects := m.summary.effects:
        sizes = zip(effects.names, map(len, effects.labels), strict=True)
        listed = ", ".join(f"{name!r:.60} ({size:,} levels)" for name, size in sizes)
        yield f"Absorbed effects: {listed}. They take {effects.rank:,} degrees of freedom."
    has_references = m.is_centered or effects is not None
    variables = m.schema.x.encoding.needed if m.schema.x.encoding and has_references else ()
    if references := [f"{v.name}[{v.levels[0]}]" for v in variables if v.is_category]:
        yield f"Reference levels: {format_names(references)}."
    if options.constraints:
        yield f"θ is held to {len(options.constraints.A)} linear constraint(s)."
    if options.bounds:
        yield "θ is held within bounds."
    if not m.has_sigma2:
        yield "J is undefined: these moments were given no sigma2."
    if options.has_ridge:
        yield f"Ridge {format_number(float(options.ridge))} is added to Φ's diagonal."
    if options.components is not None:
        yield f"Only the {options.components} leading eigen-direction(s) of Φ are used."
    yield from _list_caveats(fit)


def _list_caveats(fit: Inference) -> Iterator[str]:
    """Say why figures are missing from the report, or should not be trusted."""
    if fit.obstacle:
        yield f"No standard errors: {fit.obstacle}."
    elif measure_rounding(fit).any() or not (fit.is_absolute or fit.estimate.cost.all()):
        yield "The fit is exact to rounding, which leaves its errors and tests nothing to judge by."
    if fit.options.is_selected and not fit.obstacle:
        yield (
            "These p values and intervals follow a selection of features on the same rows, "
            "so they overstate the evidence."
        )
    if not fit.options.has_ridge and fit.dependent:
        yield (
            f"Φ is singular: the data leave the coefficients of {format_names(fit.dependent)} "
            f"undetermined, so θ* is {describe_singular_solution(fit.options)}."
        )
    if fit.robust and _count_undefined(fit, fit.chosen) > _count_undefined(fit, fit.classical):
        yield f"A dash marks an estimate without a standard error: {NO_RESIDUAL}."
    with hold_warnings() as held:
        goodness.compute_unexplained(fit)
    yield from (f"{message}." for message in held.values())


def _count_undefined(fit: Inference, covariance: Covariance) -> int:
    """Count the standard errors in the table that this covariance leaves undefined."""
    count = np.isnan(covariance.compute_coef_stderr()).sum()
    if fit.estimate.moments.is_centered:
        count += np.isnan(covariance.compute_intercept_stderr()).sum()
    return int(count)
