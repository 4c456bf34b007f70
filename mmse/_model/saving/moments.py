"""Moments as a record, with their columns and any absorbed effects, and back."""

from __future__ import annotations

import numpy as np
import scipy

from ..._data.schema import ColumnSchema, Schema
from ..._data.terms.encoding import Encoding
from ..._data.terms.variables import Variable
from ..._moments.absorbed.dummies import DummyEquations
from ..._moments.absorbed.effects import Effects
from ..._moments.moments import Moments, make_moments
from ..._moments.summary import MeanAndCovariance, Tally
from ..._moments.wide_summary import WideSummary
from ..._numerics.gram import Gram
from ..._numerics.routes.row_gram import RowGram
from ..._numerics.routes.rows import WideRows, divide_by_sum
from ..._numerics.routes.toeplitz import ToeplitzGram
from ..._numerics.scale import Scale
from ..._numerics.twofold import Twofold
from .labels import decode_label_array, encode_label_array
from .storage import Record, decode_array, encode_array

# Version 2 saved wide data as its rows.
_FIELDS_OF_ROWS = "values", "low", "weights", "origin", "offset", "variance"


def encode_moments(m: Moments) -> Record:
    """Make the record of some moments."""
    summary, tally = m.summary, m.summary.tally
    return {
        "features": _encode_columns(m.schema.x),
        "targets": _encode_columns(m.schema.y),
        "flat": m.schema.flat,
        "centered": m.is_centered,
        "has_means": summary.has_means,
        "rows": np.asarray(tally.rows).tolist(),
        "weight": encode_array(tally.weight),
        "log_weight": encode_array(tally.log_weight),
        "dropped": np.asarray(tally.dropped).tolist(),
        "absolute": tally.is_absolute,
        "mean": encode_array(summary.mean),
        "covariance": _encode_gram(summary.covariance),
        "effects": summary.effects and _encode_effects(summary.effects),
    }


def decode_moments(saved: Record) -> Moments:
    """Restore the moments that `encode_moments` recorded."""
    schema = Schema(
        _decode_columns(saved["features"]), _decode_columns(saved["targets"]), saved["flat"]
    )
    counts = saved["rows"], saved["dropped"]
    rows, dropped = (np.array(count) if isinstance(count, list) else count for count in counts)
    weight, log_weight = decode_array(saved["weight"]), decode_array(saved["log_weight"])
    tally = Tally(weight, rows, log_weight, dropped, saved["absolute"])
    mean = decode_array(saved["mean"])
    covariance = _decode_gram(saved["covariance"], mean, weight)
    effects = _decode_effects(saved["effects"]) if saved.get("effects") else None
    parts = mean, schema.x.width, tally, saved["has_means"], None, effects
    summary: MeanAndCovariance
    if isinstance(covariance, RowGram):
        summary = WideSummary(covariance, *parts)
    else:
        summary = MeanAndCovariance(covariance, *parts)
    return make_moments(summary, schema, saved["centered"])


def _encode_columns(side: ColumnSchema) -> Record:
    record: Record = {"width": side.width, "names": side.names}
    if encoding := side.encoding:
        record |= {
            "variables": list(map(_encode_variable, encoding.variables)),
            "terms": encoding.terms,
            "constant": encoding.has_constant,
            "chosen": encoding.chosen,
            "formula": encoding.formula,
            "date_formats": dict(encoding.date_formats),
        }
    return record


def _encode_variable(variable: Variable) -> Record:
    return {
        "name": variable.name,
        "expression": variable.is_expression,
        "kind": variable.kind,
        "levels": variable.levels,
        "order": variable.order,
        "learnt": encode_array(variable.learnt),
        "dates": variable.dates,
        "texts": variable.texts,
    }


def _decode_columns(saved: Record) -> ColumnSchema:
    if "variables" not in saved:
        return ColumnSchema(saved["width"], saved["names"] and tuple(saved["names"]))
    variables = tuple(
        Variable(
            v["name"],
            v["expression"],
            v["kind"],
            tuple(v["levels"]),
            tuple(v["order"]),
            tuple(decode_array(v["learnt"]).tolist()),
            tuple(v["dates"]),
            tuple(v.get("texts", ())),
        )
        for v in saved["variables"]
    )
    terms = tuple(map(tuple, saved["terms"]))
    chosen = saved["chosen"] and tuple(saved["chosen"])
    formula, date_formats = saved.get("formula"), saved.get("date_formats", {})
    encoding = Encoding(variables, terms, saved["constant"], chosen, formula, date_formats)
    if variables and not encoding.inputs:  # to list them is to check every expression
        raise ValueError("the saved formula uses no column")
    return ColumnSchema.from_encoding(encoding)


def _encode_gram(gram: Gram) -> Record:
    exponent, sum_rounding, input_rounding = map(encode_array, gram.scale)
    scale = {"exponent": exponent, "noise": sum_rounding, "grain": input_rounding}
    if isinstance(gram, RowGram):  # the rows themselves would give the user's data away
        triangle = encode_array(gram.source.compute_triangle())
        return scale | {"triangle": triangle, "mean_error": encode_array(gram.mean_error)}
    if isinstance(gram, ToeplitzGram):
        return scale | {"row": encode_array(gram.row), "border": encode_array(gram.border)}
    return scale | {"matrix": encode_array(gram.matrix), "tail": encode_array(gram.tail)}


def _decode_gram(saved: Record, mean: Twofold, weight: Twofold) -> Gram:
    exponent = np.array(saved["exponent"], np.int32)
    scale = Scale(exponent, decode_array(saved["noise"]), decode_array(saved["grain"]))
    if "triangle" in saved:
        triangle, mean_error = decode_array(saved["triangle"]), decode_array(saved["mean_error"])
        rows = WideRows.from_triangle(triangle, mean, mean_error, exponent, weight.high)
        return RowGram(rows, scale)
    if "values" in saved:
        fields = {field: decode_array(saved[field]) for field in _FIELDS_OF_ROWS}
        shares = divide_by_sum(fields["weights"])
        return RowGram(WideRows(shares=shares, exponent=exponent, **fields), scale)
    if "row" in saved:
        return ToeplitzGram(decode_array(saved["row"]), decode_array(saved["border"]), scale)
    return Gram(decode_array(saved["matrix"]), scale, decode_array(saved["tail"]))


def _encode_effects(effects: Effects) -> Record:
    pairs = [
        {
            "effects": key,
            "ends": table.indptr.tolist(),
            "levels": table.indices.tolist(),
            "weights": encode_array(table.data),
        }
        for key, table in effects.dummies.pairs.items()
    ]
    return {
        "names": effects.names,
        "levels": list(map(encode_label_array, effects.labels)),
        "weights": list(map(encode_array, effects.dummies.weights)),
        "pairs": pairs,
        "parts": list(map(encode_array, effects.parts)),
        "mean": encode_array(effects.mean),
        "deviation": encode_array(effects.deviation),
        "rank": effects.rank,
        "unnested_rank": effects.unnested_rank,
    }


def _decode_effects(saved: Record) -> Effects:
    weights = list(map(decode_array, saved["weights"]))
    pairs = {}
    for pair in saved["pairs"]:
        i, j = pair["effects"]
        entries = decode_array(pair["weights"]), pair["levels"], pair["ends"]
        pairs[i, j] = scipy.sparse.csr_array(entries, (len(weights[i]), len(weights[j])))
    return Effects(
        names=tuple(saved["names"]),
        labels=tuple(map(decode_label_array, saved["levels"])),
        dummies=DummyEquations(weights, pairs),
        parts=tuple(map(decode_array, saved["parts"])),
        mean=decode_array(saved["mean"]),
        deviation=decode_array(saved["deviation"]),
        rank=saved["rank"],
        unnested_rank=saved["unnested_rank"],
    )
