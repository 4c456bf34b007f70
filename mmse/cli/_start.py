"""The start of ``mmse fit``: options are checked, and parsing begins while the solver loads."""

from __future__ import annotations

from argparse import Namespace
from itertools import product

from .._data.checks import check_integer, check_nonnegative
from .._data.options import check_options
from ..tables._files import Files
from ._parser import FIGURES_OF_ROWS
from ._paths import check_format, check_outputs, get_reading_keywords

# Each fold keeps moments of its own.
_MAX_FOLDS = 100
_RESTRICTIONS = ("--constraint", "--bound", "--nonnegative", "--components")
_CHECKS = ("--hypothesis", "--anova", "--influence")
_ONE_FIT = "that is for a single fit"
# Options that do not go with others, and why.
_CONFLICTS = [
    (("--formula",), ("--features",), "the formula names the features"),
    (("--forward", "--ridge cv"), _RESTRICTIONS, "cross-validation judges unrestricted fits"),
    (("--ridge cv",), ("--cov-type", "--cluster"), "a ridge biases the estimate"),
    (("--ridge",), _CHECKS, "a ridge biases the estimate"),
    (("--by",), ("--forward", "--ridge cv", *_CHECKS, "--test", "--plot", "--explain"), _ONE_FIT),
    (("--table",), (*_CHECKS, "--test"), "only the table is printed"),
]


def fit(args: Namespace) -> None:
    """Run ``mmse fit``."""
    _check_flags(args)
    keywords = get_reading_keywords(args)
    keywords["keep_totals"] = args.keep_totals
    files = Files(
        args.files,
        args.target,
        args.features,
        args.by or None,
        args.cluster,
        formula=args.formula,
        weights=args.weights,
        weight_type=args.weight_type,
        exclude=args.exclude,
        **keywords,
    )
    bounds = args.bound + ["* >= 0"] * args.nonnegative
    options = check_options(
        weight_type=args.weight_type,
        intercept=args.intercept,
        ridge=0.0 if args.ridge == "cv" else args.ridge,
        components=args.components,
        constraints=args.constraint or None,
        bounds=bounds or None,
        cov_type=args.cov_type,
        lags=args.lags,
        weights=args.weights,
        formula=args.formula,
        has_clusters=bool(args.cluster),
        has_groups=bool(args.by),
    )
    if options.effects and (args.ridge == "cv" or args.forward is not None):
        raise ValueError("cross-validation takes no absorbed effects; add them as terms with C()")
    if args.influence or args.kind in FIGURES_OF_ROWS:
        files.check_repeatable("--influence" if args.influence else f"--kind {args.kind}")
    files.start()
    from ._fit import fit_and_report

    fit_and_report(args, files, options, keywords)


def _check_flags(args: Namespace) -> None:
    """Refuse, before any reading, an option that is wrong or would be ignored."""

    def is_given(flag: str) -> bool:
        if flag == "--ridge cv":
            return args.ridge == "cv"
        if flag == "--cov-type":
            return args.cov_type not in (None, "classical")
        value = getattr(args, flag[2:].replace("-", "_"))
        return value is not None if flag == "--forward" else bool(value)

    for these, those, reason in _CONFLICTS:
        for this, that in product(filter(is_given, these), filter(is_given, those)):
            raise ValueError(f"{this} does not go with {that}: {reason}")
    if not (is_given("--ridge cv") or is_given("--forward")) and (args.folds or not args.shuffle):
        flag = "--folds" if args.folds else "--no-shuffle"
        raise ValueError(f"{flag} is for cross-validation; give --ridge cv or --forward too")
    if args.lags is not None and args.cov_type != "HAC":
        raise ValueError("--lags is for --cov-type HAC; give that too")
    if args.cov_type == "cluster" and not args.cluster:
        raise ValueError("--cov-type cluster needs the clusters' column as --cluster NAME")
    if args.ridge != "cv":
        check_nonnegative(args.ridge, "--ridge")
    if args.folds is not None:
        check_integer(args.folds, "--folds", 2, _MAX_FOLDS)
    if args.influence is not None:
        check_integer(args.influence, "--influence")
    if args.kind and not args.plot:
        raise ValueError("--kind chooses the figure for --plot FILE; give that too")
    check_outputs([args.plot, args.save], [*args.files, *(args.test or ())])
    check_format(args.save, "JSON", ".json")
    if args.plot:
        from .. import plot as figures

        figures.check_format(args.plot)
