"""What a saved object must still give in a later release, as plain lists of numbers and text."""

import numpy as np
import pandas as pd
from truth import A, B, I

import mmse

FRAME = pd.DataFrame(
    {
        "a": A * 1.0,
        "b": B * 1.0,
        "w": 1 + I % 4,
        "g": np.array(["p", "q", "r"])[I % 3],
        "flag": I % 5 < 2,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(I * 2, "D"),
        "y": 2 * A - B + I * I % 7 / 4,
    }
)
_OF_FITS = "coef", "intercept", "mse", "rank", "stderr", "r2"
# So few numbers of each array keep the fixtures small.
_KEPT = 12


def describe(saved):
    """Return the object's names and labels as text, and its statistics as [real, imaginary]."""
    if isinstance(saved, mmse.Posterior):
        updated = saved.update([1, 1], 1, noise_cov=1)
        numbers = {"mean": saved.mean, "mse": saved.mse, "updated": updated.mean}
    elif isinstance(saved, mmse.signal.Filter):
        signal = np.c_[A, B] if saved.taps.ndim > 1 else A
        numbers = {"taps": saved.taps, "mse": saved.mse, "delay": saved.delay}
        if not getattr(saved, "feedback", 0):
            numbers["applied"] = saved.apply(signal)
        if isinstance(saved, mmse.signal.Predictor):
            numbers["forecast"] = saved.forecast(signal, 3)
    else:
        numbers = {name: getattr(saved, name) for name in _OF_FITS}
        numbers["predicted"] = saved.predict(_new_rows(saved.names))
        numbers["solved_again"] = mmse.solve(saved.moments).coef
    text = {
        "type": type(saved).__name__,
        "names": list(getattr(saved, "names", None) or ())[:_KEPT],
        "groups": str(getattr(saved, "groups", None)),
    }
    return text | {name: _split_complex(values) for name, values in numbers.items()}


def _new_rows(names):
    if names[0] in ("x0", "u"):
        return np.arange(3.0 * len(names)).reshape(3, -1)
    return FRAME[:_KEPT]


def _split_complex(values):
    last = np.ravel(values)[-_KEPT:].astype(complex)
    return [[str(value) for value in part] for part in (last.real, last.imag)]
