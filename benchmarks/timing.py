"""Side-by-side timing, shared by the benchmark scripts."""

import sys
import time
import warnings

import numpy as np

warnings.simplefilter("ignore")


def wanted(case):
    """Words on the command line pick cases: `python benchmarks/fit.py Fortran`."""
    return not sys.argv[1:] or any(word in case for word in sys.argv[1:])


def best_time(call, budget=0.7):
    """The shortest of several runs (three at least, unless they pass 5 s), and the answer."""
    time.sleep(0.2)  # the previous library's threads spin for a while
    times = []
    while sum(times) < (5 if len(times) < 3 else budget):
        before = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - before)
    return min(times), answer


def show(seconds):
    if seconds >= 1:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


def compare(case, ours, peers, target=2, tolerance=1e-6):
    """Print a table row against the fastest peer whose answer agrees with ours."""
    if not wanted(case):
        return
    seconds, answer = best_time(ours)
    agreeing, others = {}, []
    for name, call in peers.items():
        taken, theirs = best_time(call)
        gap = np.abs(np.ravel(theirs) - np.ravel(answer)).max() / np.abs(answer).max()
        if gap <= tolerance:
            agreeing[name] = taken
        else:
            others.append(f"{name} disagrees, in {show(taken)}")
    if not agreeing:
        raise SystemExit(f"{case}: no peer agrees ({'; '.join(others)})")
    fastest = min(agreeing, key=agreeing.get)
    ratio = agreeing[fastest] / seconds
    verdict = f"{target:.3g}×" + ("" if ratio >= target else ", **missed**")
    cells = [case, show(seconds), f"{fastest}, {show(agreeing[fastest])}", f"{ratio:.3g}×", verdict]
    cells[2] += "".join(f" ({other})" for other in others)
    print("| " + " | ".join(cells) + " |", flush=True)


def header():
    print("| Case | mmse | Fastest peer | Ratio | Target |\n|---|---|---|---|---|")


def regression(rows, features, order="C"):
    """Columns of mixed scales and offsets, and a noisy linear target."""
    rng = np.random.default_rng(rows + features)
    X = rng.normal(rng.uniform(-5, 5, features), rng.uniform(0.5, 3, features), (rows, features))
    y = X @ rng.normal(size=features) + 3 + rng.normal(size=rows)
    return np.asarray(X, order=order), y
