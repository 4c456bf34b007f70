"""The records of format version 1, which had another layout."""

from __future__ import annotations

import numpy as np

from ..._data.options import Options
from ..._data.schema import Schema
from ..._moments.lagged import make_toeplitz_summary
from ..._moments.moments import make_moments
from ..._numerics.arrays import freeze
from ..._numerics.twofold import Twofold, as_float64
from ..estimate import Estimate
from .storage import Record, decode_array, encode_array


def upgrade_solution(record: Record) -> Record:
    """Rewrite a solution's record as a later version has it."""
    layout, old = record["layout"], record["moments"]
    features = layout["features"]
    matrix = decode_array(old["covariance"])
    tail = None
    if np.isnan(as_float64(matrix)).any():  # the targets' products with each other were not given
        matrix, tail = matrix[:features], matrix.diagonal(0, 0, 1)[features:].real
    # Its one measure of rounding becomes that of the sums, which gives the rank that it had.
    input_rounding = [0.0] * len(old["noise"])
    moments = {
        "features": {"width": features, "names": layout["names"]},
        "targets": {"width": len(input_rounding) - features, "names": layout["targets"]},
        **{key: layout[key] for key in ("flat", "centered", "has_means")},
        **{key: old[key] for key in ("rows", "log_weight", "mean")},
        "dropped": 0,
        "absolute": False,
        "weight": encode_array(Twofold(*old["weight"])),
        "covariance": {"exponent": old["exponent"], "noise": old["noise"], "grain": input_rounding}
        | {"matrix": encode_array(matrix), "tail": encode_array(tail)},
    }
    cost = encode_array(decode_array(record["errors"]).diagonal().real)
    added = {
        "selected": False,
        "offset": 0.0,
        "constraints": None,
        "bounds": None,
        "covariance": None,
    }
    return record | added | {"moments": moments, "cost": cost}


def decode_toeplitz_filter(record: Record, schema: Schema) -> tuple[Estimate, Options, None]:
    """Restore the fields of a `Solution`, for a filter that version 1 saved without one."""
    *arrays, ridge, centered = record["toeplitz"]
    row, p, power, means = map(decode_array, arrays)
    summary = make_toeplitz_summary(row, np.append(p, power), means, centered)
    moments = make_moments(summary, schema, centered)
    cost = np.ldexp(decode_array(record["mse"]), -2 * moments.equations.joint.scale.exponent[-1])
    theta = decode_array(record["taps"]).conj().reshape(-1, 1)
    intercept = decode_array(record["intercept"])
    return Estimate(moments, freeze(theta), freeze(intercept), cost), Options(ridge=ridge), None
