"""The command's options."""

from __future__ import annotations

import argparse
import codecs
import re
from collections.abc import Callable
from typing import Any, NoReturn

from .. import __version__
from .._support.text import escape_controls

FIGURES_OF_COST = ("overview", "surface", "contours")
FIGURES_OF_ROWS = ("regression", "residuals")
_KINDS = (*FIGURES_OF_COST, "projection", "spectrum", *FIGURES_OF_ROWS)
_COV_TYPES = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"mmse: error: {escape_controls(message)}\nSee `{self.prog} --help`.\n")


def _take_several(**changes: object) -> dict[str, Any]:
    """Return argparse's keywords for an option that takes several words, and may be repeated."""
    return {"nargs": "+", "action": "extend", "default": [], "metavar": "NAME", **changes}


def make_parser() -> argparse.ArgumentParser:
    """Make the parser for all the commands."""
    root = _Parser(prog="mmse", description="Linear minimum-mean-square-error estimation.")
    root.add_argument("--version", action="version", version=f"mmse {__version__}")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")

    _add_fit_options(add_command("fit", "fit a linear estimator to the rows of one or more files"))

    predict = add_command("predict", "apply a saved fit to each row of a file")
    predict.add_argument("model", metavar="MODEL", help="a file from mmse fit --save")
    predict.add_argument("file", metavar="FILE", help="a table that has the fit's features")
    predict.add_argument(
        "-o", "--output", metavar="FILE", help="write the CSV here instead of to standard output"
    )
    predict.add_argument(
        "--by", **_take_several(), help="the columns of the groups' labels (default: the fit's own)"
    )
    predict.add_argument(
        "--keep", **_take_several(), help="columns to copy in front of the predictions"
    )
    predict.add_argument(
        "--interval", type=float, metavar="LEVEL", help="add prediction intervals, such as 0.95"
    )
    _add_reading_options(predict, "leave the prediction empty where a value is missing")

    plot = add_command("plot", "draw a saved fit, or the cost surface of known statistics")
    add = plot.add_argument
    add(
        "model",
        nargs="?",
        metavar="MODEL",
        help="a saved fit or filter, instead of --phi, --p and --sigma2",
    )
    add("--phi", type=parse_matrix, help='E[xx\'], with rows apart by semicolons: "2 1; 1 2"')
    add("--p", type=parse_matrix, help='E[xy]: "7 8"')
    add("--sigma2", type=float, help="E[y^2]")
    add("--kind", default="overview", choices=_KINDS, help="default: overview")
    add(
        "--data",
        nargs="+",
        metavar="FILE",
        help=f"the rows, for --kind {' or '.join(FIGURES_OF_ROWS)}",
    )
    add("--confidence", type=float, metavar="LEVEL", help="mark the joint confidence region")
    add("--aspect", choices=["auto", "equal"], help="equal: one scale, even for unlike units")
    add("--pair", nargs=2, metavar="NAME", help="the two weights to draw, if there are more")
    add("--descent", type=float, metavar="MU", help="add the path of steepest descent from zero")
    add(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help=".png, .svg or .pdf, or .gif to animate the descent",
    )
    _add_reading_options(plot, "leave out the rows of --data that have a missing value")

    add = add_command("explore", "open a web page on which to drag weights and data").add_argument
    add("model", nargs="?", metavar="MODEL", help="a saved fit or filter to start from")
    add("--pair", nargs=2, metavar="NAME", help="the two weights to show, if there are more")
    add("--target", metavar="NAME", help="the target to show, of several; default: the first")
    add("-o", "--output", metavar="FILE", help="save the page as .html instead of opening it")
    return root


def _add_fit_options(fit: argparse.ArgumentParser) -> None:
    fit.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="CSV, TSV or spaced text (compressed or not), .xlsx, .npy, .parquet or a folder of "
        "them, or - for standard input",
    )
    group = fit.add_argument_group("columns")
    optional = _take_several(default=None)
    add = group.add_mutually_exclusive_group(required=True).add_argument
    add("--target", **optional, help="the column(s) to estimate, by name or by number from 1")
    add("--formula", help='in place of --target and --features: "log(wage) ~ educ * gender"')
    add = group.add_argument
    add("--features", **optional, help="numbers, text or dates (default: the other numbers)")
    add("--exclude", **_take_several(), help="columns to leave out of the default features")
    add("--weights", metavar="NAME", help="a column of weights")
    add(
        "--weight-type",
        choices=["precision", "frequency", "absolute"],
        default="precision",
        help="relative precisions (the default), counts of rows, or known 1/variance",
    )

    add("--by", **_take_several(), help="fit each group of rows, and print CSV with a row for each")

    add = fit.add_argument_group("model").add_argument
    add("--no-intercept", dest="intercept", action="store_false", help="fit through the origin")
    add(
        "--ridge",
        type=parse_ridge,
        default=0.0,
        metavar="VALUE|cv",
        help="add this to the diagonal of Phi, or choose it by cross-validation",
    )
    add("--components", type=int, metavar="K", help="keep only K leading eigen-directions of Phi")
    add("--nonnegative", action="store_true", help="keep every coefficient at 0 or above")
    add("--bound", **_take_several(metavar="RANGE"), help='"0 <= a <= 1", or "* <= 1" for all')
    add("--constraint", **_take_several(metavar="EQUATION"), help='such as "a + 2 b = 1"')
    add(
        "--forward",
        type=int,
        nargs="?",
        const=0,
        metavar="K",
        help="select K features, or as many as cross-validation favours",
    )
    add("--folds", type=int, metavar="K", help="for cross-validation (default: 5)")
    add("--no-shuffle", dest="shuffle", action="store_false", help="make each fold a run of rows")

    add = fit.add_argument_group("checks").add_argument
    kinds = {kind.lower(): kind for kind in _COV_TYPES}
    add(
        "--cov-type",
        type=lambda text: kinds.get(text.lower(), text),
        choices=_COV_TYPES,
        help="the kind of standard error",
    )
    add("--lags", type=int, metavar="K", help="for HAC (default: Newey and West's rule)")
    add("--cluster", **_take_several(), help="cluster the standard errors by this column")
    add(
        "--hypothesis",
        **_take_several(action="append", metavar="NAME|EQUATION"),
        help='test at once that these coefficients are 0, or that equations such as "a = b" hold',
    )
    add("--anova", action="store_true", help="test each term after the others (type II)")
    add(
        "--influence",
        type=int,
        nargs="?",
        const=10,
        metavar="K",
        help="list the K lines that move the fit most (default: 10)",
    )
    add("--test", nargs="+", metavar="FILE", help="report five error measures on held-out files")

    group = fit.add_argument_group("output")
    add = group.add_argument
    add("--plot", metavar="FILE", help="draw the MSE surface and its contours (.png, .svg or .pdf)")
    add("--kind", choices=_KINDS, help="another figure for --plot")
    add("--save", metavar="FILE", help="save the fit as JSON")
    add = group.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print one JSON object instead of the report")
    add("--table", choices=["csv", "markdown", "latex"], help="print only the coefficients' table")
    add("--explain", action="store_true", help="walk through the normal equations as well")
    add = _add_reading_options(fit, "drop the rows that have a missing value")
    add("--keep-totals", action="store_true", help="fit rows that look like totals")


def _add_reading_options(
    parser: argparse.ArgumentParser, dropping: str
) -> Callable[..., argparse.Action]:
    """Add the options that say how to read a table. ``dropping`` explains --drop-missing."""
    add = parser.add_argument_group("reading").add_argument
    add("--encoding", type=check_encoding, default="utf-8", help="of text files (default: utf-8)")
    add(
        "--decimal",
        choices=[".", ","],
        metavar=".|,",
        help="the decimal mark, where the numbers leave it open",
    )
    add("--sheet", metavar="NAME", help="of a workbook (default: the first that has the columns)")
    add(
        "--missing",
        **_take_several(metavar="CODE"),
        help="further words or numbers that mark a missing value, such as -999",
    )
    add("--not-missing", **_take_several(metavar="WORD"), help="levels of text, such as NA")
    add("--drop-missing", action="store_true", help=dropping)
    add("--date-format", metavar="FORMAT", help="where the dates leave it open: %%d/%%m/%%Y")
    return add


def parse_ridge(text: str) -> float | str:
    """Read a number, or the word "cv"."""
    try:
        return "cv" if text.lower() == "cv" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor cv") from None


def check_encoding(text: str) -> str:
    """Refuse the name of a text encoding that Python does not know."""
    try:
        codecs.lookup(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is no known encoding; try cp1252") from None
    return text


def parse_matrix(text: str) -> list[list[complex]]:
    """Read rows of real or complex numbers, as MATLAB or Python would write them."""
    rows = [re.findall(r"[^\s,\[\]]+", row) for row in re.split(r"[;\n\]]", text.replace("−", "-"))]
    try:
        numbers = [[complex(cell.replace("i", "j")) for cell in row] for row in rows if row]
    except ValueError:
        raise argparse.ArgumentTypeError(f'{text!r} is no matrix such as "2 1; 1 2"') from None
    return [[value if value.imag else value.real for value in row] for row in numbers]
