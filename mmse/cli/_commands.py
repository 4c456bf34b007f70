"""The commands other than ``fit``: ``predict``, ``plot`` and ``explore``."""

from __future__ import annotations

import warnings
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from .._many.solutions import Solutions
from .._model.solution import Solution
from .._moments.moments import Moments
from .._support.text import escape_controls
from ._parser import FIGURES_OF_COST, FIGURES_OF_ROWS
from ._paths import check_format, check_outputs, get_reading_keywords, open_output

if TYPE_CHECKING:  # each command loads only the libraries that it needs
    from .._model.target import Source
    from ..plot._style import Axes
    from ..tables._options import ReadingKeywords

# A descent is drawn until it has settled, or until its growth is plain but still in the frame.
_STEPS, _DIVERGING_STEPS = 40, 6


def predict(args: Namespace) -> None:
    """Run ``mmse predict``."""
    from .. import tables
    from .._load import load

    check_outputs([args.output], [args.model, args.file])
    check_format(args.output, "CSV", ".csv")
    if not isinstance(model := load(args.model), (Solution, Solutions)):
        raise ValueError(
            f"{args.model} is a filter; apply it in Python with mmse.load(...).apply(x)"
            if hasattr(model, "apply")
            else f"{args.model} is not a fit; use it in Python with mmse.load"
        )
    with open_output(args.output) as out:
        gaps = tables.write_predictions(
            model,
            args.file,
            out,
            keep=args.keep,
            by=args.by,
            interval=args.interval,
            **get_reading_keywords(args),
        )
    if gaps:
        cause = "a missing value" + " or a group without a fit" * isinstance(model, Solutions)
        warnings.warn(f"{gaps:,} row(s) have {cause}, and so no prediction", stacklevel=1)


def plot(args: Namespace) -> None:
    """Run ``mmse plot``."""
    from .. import adaptive
    from .. import plot as figures

    check_outputs([args.output], [args.model, *(args.data or ())])
    _check_figure(args)
    source: Source
    if args.model:
        source = _load_drawable(args.model)
    else:
        source = Moments(args.phi, [v for row in args.p for v in row], args.sigma2)
    animated = Path(args.output).suffix.lower() == ".gif"
    options = {name: getattr(args, name) for name in ("pair", "confidence", "aspect")}
    options = {name: value for name, value in options.items() if value is not None}
    if animated or args.descent is not None:
        diverges = (args.descent or 0) >= adaptive.step_bound(source, "descent")
        steps = _DIVERGING_STEPS if diverges else _STEPS
        options["paths"] = [adaptive.steepest_descent(source, args.descent, steps, strict=False)]
    if animated:
        figures.animate(source, options.pop("paths")[0], args.output, **options)
    elif args.data:
        figures.save(
            draw_with_rows(args, source, args.data, get_reading_keywords(args)), args.output
        )
    else:
        figures.save(getattr(figures, args.kind)(source, target=0, **options), args.output)
    print(f"Wrote {escape_controls(args.output)}")


def _load_drawable(path: str) -> Source:
    """Load a saved fit or filter, and refuse many fits."""
    from .._load import load

    if isinstance(model := load(path), Solutions):
        raise ValueError(f"{path} holds many fits; save one, as mmse.load(...)[0] gives in Python")
    return model


def _check_figure(args: Namespace) -> None:
    """Refuse options of ``mmse plot`` that do not go together."""
    statistics = [value is not None for value in (args.phi, args.p, args.sigma2)]
    if any(statistics) if args.model else not all(statistics[:2]):
        raise ValueError("give either a saved MODEL, or --phi and --p, with --sigma2 if known")
    if args.kind in FIGURES_OF_ROWS and not (args.model and args.data):
        raise ValueError(f"--kind {args.kind} needs a saved MODEL, and its rows as --data FILE")
    if args.data and args.kind not in FIGURES_OF_ROWS:
        raise ValueError(f"--data goes with --kind {' or '.join(FIGURES_OF_ROWS)}")
    for option, value in get_reading_keywords(args).items():
        if not args.data and value and (option, value) != ("encoding", "utf-8"):
            raise ValueError(f"--{option.replace('_', '-')} is for the rows of --data FILE")
    if Path(args.output).suffix.lower() == ".gif" and args.kind not in ("overview", "contours"):
        raise ValueError("an animation shows the contours; leave out --kind")
    for option in "pair", "descent", "confidence", "aspect":
        if getattr(args, option) is not None and args.kind not in FIGURES_OF_COST:
            raise ValueError(f"--kind {args.kind} takes no --{option}")


def draw_with_rows(
    args: Namespace, model: object, files: list[str], options: ReadingKeywords
) -> Axes:
    """Draw a fit beside the rows of some files."""
    from .. import plot as figures
    from .. import tables

    if not isinstance(model, Solution):
        raise ValueError(f"--kind {args.kind} needs a fit, and {args.model} is a filter")
    rows = tables.rows(model, files, **options)
    if dropped := rows.attrs["dropped"]:
        warnings.warn(f"{dropped:,} row(s) have a missing value, and are not drawn", stacklevel=1)
    return getattr(figures, args.kind)(model, rows, None, target=0)


def explore(args: Namespace) -> None:
    """Run ``mmse explore``."""
    from ..plot import Explorer

    check_outputs([args.output], [args.model])
    if (args.pair or args.target) and not args.model:
        raise ValueError("--pair and --target choose a part of a saved MODEL; give one")
    source = _load_drawable(args.model) if args.model else None
    explorer = Explorer(source, args.pair, target=args.target or 0)
    if args.output:
        explorer.save(args.output)
        print(f"Wrote {escape_controls(args.output)}")
    else:
        explorer.show()
