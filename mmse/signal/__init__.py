"""Wiener filtering, smoothing and prediction: the normal equations on delayed samples.

A filter estimates d[n − delay] from x[n], x[n−1], …. A delay of 0 filters, one above 0 smooths with
a fixed lag, and one below 0 predicts. Signals may be real or complex, and of any numeric dtype.
"""

from ._correlation import from_correlation
from ._equalizer import Equalizer, equalizer
from ._filter import Filter
from ._levinson import LinearPrediction, levinson, lpc
from ._predictor import Predictor, predictor
from ._smooth import smooth
from ._stream import Stream
from ._wiener import wiener

__all__ = [
    "Equalizer",
    "Filter",
    "LinearPrediction",
    "Predictor",
    "Stream",
    "equalizer",
    "from_correlation",
    "levinson",
    "lpc",
    "predictor",
    "smooth",
    "wiener",
]
