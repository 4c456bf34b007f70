"""Each option and each pair of options, on each shape and at two sizes, beside the plain fit.

It lists the cases that take over ten times as long as the plain fit, or whose time or memory grows
faster than the job, and it counts those that are refused. A slow pair is only counted if its two
options alone explain its time. Times are the processor's, on one thread.

Words pick shapes and options. `cliffs.py stack bounds` runs the bounds on a stack, alone and with
each other option. Two or more options run only with each other, and `alone` leaves the pairs out.
With `all`, every case is listed.
"""

import signal
import sys
import tempfile
import time
import tracemalloc
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv
import scipy.linalg  # noqa: F401  # its BLAS is held to one thread only if it is loaded
from threadpoolctl import threadpool_limits
from timing import show

import mmse

# The shapes of X and y at size n, which is 1 or 10.
SHAPES = {
    "tall": lambda n: ((5_000 * n, 10), ()),
    "wide": lambda n: ((50, 100 * n), ()),
    "targets": lambda n: ((200, 8), (100 * n,)),
    "stack": lambda n: ((200 * n, 40, 4), ()),
    "groups": lambda n: ((8_000 * n, 4), ()),
    "windows": lambda n: ((500 * n, 4), ()),
    "file": lambda n: ((1_000 * n, 6), ()),
}
ROWS_PER_MEMBER = 40
# Options of one family exclude each other. Those of the first five change the data.
FAMILIES = [
    ["missing"],
    ["category", "formula"],
    ["complex", "float32"],
    ["singular", "nearly-singular", "constant", "exact"],
    ["weights", "frequency", "absolute"],
    ["no-intercept"],
    ["ridge"],
    ["components"],
    ["constraints"],
    ["bounds"],
    ["HC0", "HC1", "HC2", "HC3", "HAC", "clusters", "two-way"],
    ["effects"],
    ["ridge_cv", "leave-one-out", "forward"],
    ["stderr", "table", "predict"],
]
FAMILY = {option: number for number, family in enumerate(FAMILIES) for option in family}
SELECTION = set(FAMILIES[-2])
NOT_FOR_SELECTION = {option for family in FAMILIES[6:11] for option in family}

CLIFF = 10  # times the plain fit
FAST_GROWTH = 20  # at ten times the size; caches and sorting explain a little more than 10
NEW_CLIFF = 2  # times the sum of a pair's options alone, up to which those explain its time
LONGEST = 0.5  # seconds, after which a call is stopped
REPEAT_WITHIN = 0.005  # seconds
PROCESSES = 2  # each takes one shape at a time


class Stopped(BaseException):
    """A call has run for too long."""


class Result(NamedTuple):
    seconds: float  # at the larger size; infinite if it was stopped
    time_growth: float
    memory_growth: float

    @property
    def grows_fast(self):
        return self.time_growth > FAST_GROWTH or self.memory_growth > FAST_GROWTH


def applies(shape, options):
    """Tell whether there is any way to ask for these options on this shape."""
    if len({FAMILY[option] for option in options}) < len(options):
        return False
    if options & SELECTION and (
        options & NOT_FOR_SELECTION or shape in ("stack", "groups", "windows")
    ):
        return False
    if options == {"forward", "predict"}:  # its solution takes only the chosen columns
        return False
    if shape == "file":
        return not options & {"complex", "float32", "leave-one-out"}
    # A formula names its targets one by one, and a stack is no frame.
    unfit = {"targets": {"formula", "effects"}, "stack": {"category", "formula", "effects"}}
    return not options & unfit.get(shape, set())


@lru_cache(2)
def draw(shape, size):
    """Draw the features, the noise and a value in [0, 1) for each row."""
    rng = np.random.default_rng(0)
    x_shape, targets = SHAPES[shape](size)
    theta = rng.normal(size=(x_shape[-1], *targets)) / np.sqrt(x_shape[-1])
    noise = rng.normal(size=x_shape[:-1] + targets)
    return rng.normal(1, 1, x_shape), theta, noise, rng.random((3, *x_shape[:-1]))


def make_data(shape, size, options):
    """Return X and y, and the other columns by name."""
    X, theta, noise, (weights, first, second) = draw(shape, size)
    rows = X.shape[-2]
    X = X * (1 + 0j) + 1j * X[..., ::-1, :] if "complex" in options else X.copy()
    if options & {"singular", "nearly-singular"}:
        X[..., 1] = X[..., 0] + (0 if "singular" in options else 1e-6 * X[..., 1])
    if "constant" in options:
        X[..., 1] = 1
    y = X @ theta + (0 if "exact" in options else noise)
    if "missing" in options:
        X[..., 7::29, 0] = np.nan
    if "float32" in options:
        X, y = X.astype(np.float32), y.astype(np.float32)
    columns = {}
    if options & {"weights", "frequency", "absolute"}:
        columns["w"] = np.ceil(3 * weights) if "frequency" in options else 0.5 + weights
    if options & {"clusters", "two-way", "effects"}:
        columns["firm"] = (first * 10 if shape in ("groups", "windows") else first * rows / 5) // 1
        columns["year"] = second * 8 // 1
    if "category" in options:
        columns["kind"] = pd.Categorical.from_codes((weights * 1000 % 4).astype(int), list("abcd"))
    return X, y, columns


def make_keywords(options, features):
    """Return the keywords that are the same for arrays, frames and files."""
    keywords = {
        "missing": {"missing": "drop"},
        "frequency": {"weight_type": "frequency"},
        "absolute": {"weight_type": "absolute"},
        "no-intercept": {"intercept": False},
        "ridge": {"ridge": 0.1},
        "components": {"components": 2},
        "constraints": {"constraints": (np.ones(features), 1)},
        "bounds": {"bounds": (0, None)},
        "leave-one-out": {"folds": "loo"},
        "forward": {"max_features": 4},
    } | {kind: {"cov_type": kind} for kind in ("HC0", "HC1", "HC2", "HC3", "HAC")}
    return {key: value for option in options for key, value in keywords.get(option, {}).items()}


def write_formula(names, options):
    terms = [*names[:-1], f"I({names[-1]} / 2)"] if "formula" in options else names
    return "y ~ " + " + ".join(terms) + (" | firm + year" if "effects" in options else "")


def prepare(shape, size, options, folder):
    """Make the data, and return the call that is timed."""
    X, y, columns = make_data(shape, size, options)
    names = [f"x{j}" for j in range(X.shape[-1])]
    keywords = make_keywords(options, len(names) + 3 * ("category" in options))
    clusters = ["firm", "year"][: ("clusters" in options) + 2 * ("two-way" in options)]
    has_formula = bool(options & {"formula", "effects"})
    if has_formula or "category" in options or shape == "file":
        X = pd.DataFrame(X, columns=names)
        if "category" in options:
            X["kind"], names = columns["kind"], ["kind", *names]
        if has_formula or shape == "file":
            X = X.assign(y=y, **columns)
    formula = write_formula(names, options) if has_formula else None
    if shape == "file":
        fit = prepare_file(X, names, formula, clusters, options, keywords, folder)
    else:
        keywords["weights"] = columns.get("w")
        if clusters:
            labels = [columns[name] for name in clusters]
            keywords["cluster"] = labels if len(labels) > 1 else labels[0]
        if shape == "groups":
            keywords["by"] = np.arange(len(y)) % (len(y) // ROWS_PER_MEMBER)
        function = choose_function(shape, options)
        fit = partial(function, *((formula, X) if formula else (X, y)), **keywords)

    def call():
        result = fit()
        result = result.solution if options & SELECTION else result
        if "stderr" in options:
            result.stderr  # noqa: B018
        if "table" in options:
            result.table()
        if "predict" in options:  # every window predicts every row that it is given
            by = {"by": keywords["by"]} if shape == "groups" else {}
            result.predict(X[:1] if shape == "windows" else X, missing="drop", **by)

    return call


def choose_function(shape, options):
    if shape == "windows":
        return partial(mmse.rolling, window=ROWS_PER_MEMBER, min_rows=ROWS_PER_MEMBER // 2)
    if options & SELECTION:
        return mmse.selection.forward if "forward" in options else mmse.selection.ridge_cv
    return mmse.fit


def prepare_file(frame, names, formula, clusters, options, keywords, folder):
    """Write the frame as CSV, and return the call that fits the file."""
    changes = sorted(option for option in options if FAMILY[option] < 5)
    path = Path(folder, "-".join([str(len(frame)), *changes, *frame.columns, ".csv"]))
    if not path.exists():
        pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame), path)
    keywords |= {"formula": formula} if formula else {"target": "y", "features": names}
    keywords["weights"] = "w" if "w" in frame else None
    if not options & SELECTION:
        return partial(mmse.tables.fit, path, cluster=clusters or None, **keywords)
    is_centered = keywords.pop("intercept", True)
    choose = mmse.selection.ridge_cv_from_folds
    if "forward" in options:
        most = keywords.pop("max_features")
        choose = partial(mmse.selection.forward_from_folds, max_features=most)

    def select():
        folds = mmse.tables.scan(path, folds=5, **keywords).folds
        return choose([fold.centered() for fold in folds] if is_centered else folds)

    return select


def stop(*_):
    raise Stopped


def time_call(call):
    """Return the shortest time of one run, or of several if they are short."""
    times = []
    while sum(times) < REPEAT_WITHIN:
        signal.setitimer(signal.ITIMER_PROF, LONGEST)
        before = time.thread_time()
        try:
            call()
        except Stopped:
            return np.inf
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        times.append(time.thread_time() - before)
    return min(times)


def trace_peak(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure(shape, options, folder):
    """Measure a case at both sizes. What was stopped is not tried again, nor at a larger size."""
    small = prepare(shape, 1, options, folder)
    if (first := time_call(small)) == np.inf:
        return Result(np.inf, np.nan, np.nan)
    large = prepare(shape, 10, options, folder)
    if (second := time_call(large)) == np.inf:
        return Result(np.inf, np.nan, np.nan)
    return Result(second, second / first, trace_peak(large) / trace_peak(small))


def list_cases(shape, words):
    """List the sets of options that the words pick: each alone, and then the pairs."""
    named = [option for option in FAMILY if option in words]
    pairs = [] if "alone" in words else combinations(named if len(named) > 1 else FAMILY, 2)
    cases = [(option,) for option in FAMILY] + list(pairs)
    picked = [case for case in cases if not named or set(case) & set(named)]
    return [case for case in picked if applies(shape, set(case))]


def format_row(shape, case, result, plain):
    if result.seconds == np.inf:
        cells = [f"stopped at {show(LONGEST)}", f"over {LONGEST / plain:.0f}×", "", ""]
    else:
        cells = [show(result.seconds), f"{result.seconds / plain:.1f}×"]
        cells += [f"{growth:.1f}×" for growth in result[1:]]
    return "| " + " | ".join([shape, " + ".join(case) or "plain", *cells]) + " |"


def survey(words, folder, shape):
    """Return a shape's rows of the table, a line that sums them up, and the count of refusals."""
    signal.signal(signal.SIGPROF, stop)
    threadpool_limits(1)
    np.ones(3_000_000)  # once glibc has freed so large a block, it reuses memory for smaller ones
    plain = sorted(measure(shape, set(), folder) for _ in range(9))[4]
    rows = [format_row(shape, (), plain, plain.seconds)]
    cases, alone, counts, refusals = list_cases(shape, words), {}, Counter(), Counter()
    for case in cases:
        expected = sum(alone.get(option, 0) for option in case)
        if expected == np.inf:
            counts["left out, as one of their options was stopped"] += 1
            continue
        limit = max(CLIFF * plain.seconds, NEW_CLIFF * expected)
        try:
            result = measure(shape, set(case), folder)
            if limit < result.seconds < np.inf or result.grows_fast:  # it may be noise or an import
                result = Result(*np.fmin(result, measure(shape, set(case), folder)))
        except (ValueError, TypeError) as error:
            refusals[str(error).partition(";")[0]] += 1
            continue
        if len(case) == 1:
            alone[case[0]] = result.seconds
        counts["cliffs"] += result.seconds > limit
        counts["slow pairs that their options explain"] += (
            CLIFF * plain.seconds < result.seconds <= limit
        )
        counts["growing faster than the job"] += result.grows_fast
        if result.seconds > limit or result.grows_fast or "all" in words:
            rows.append(format_row(shape, case, result, plain.seconds))
    counts["refused"] = refusals.total()
    found = "".join(f"; {count} {what}" for what, count in counts.items())
    return rows, f"{shape}: {len(cases)} cases{found}", refusals


def main(words):
    if unknown := set(words) - {*SHAPES, *FAMILY, "alone", "all"}:
        raise SystemExit(f"Not a shape or an option: {', '.join(sorted(unknown))}")
    print("| Shape | Options | Time | Of the plain fit | Growth in time | In memory |")
    print("|---|---|---|---|---|---|", flush=True)
    shapes = [shape for shape in SHAPES if shape in words] or SHAPES
    summaries, refusals = [], Counter()
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(PROCESSES) as pool:
        for rows, summary, refused in pool.map(partial(survey, words, folder), shapes):
            print(*rows, sep="\n", flush=True)
            summaries.append(summary)
            refusals += refused
    print("", *summaries, "", sep="\n")
    for message, count in refusals.most_common():
        print(f"{count} refused: {message}")


if __name__ == "__main__":
    main(sys.argv[1:])
