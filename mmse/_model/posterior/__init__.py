"""The estimate of s from x = H s + noise, with its error covariance.

`result` is the public face. `observations` reads the arguments, `conditioning` takes observations
in, by the routes `single`, `stacked` and `precise`, and `propagation` applies a linear map.
"""

from .result import Posterior, lmmse

__all__ = ["Posterior", "lmmse"]
