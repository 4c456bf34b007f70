"""A solution as a record, field by field, and back. docs/format.md describes the fields."""

from __future__ import annotations

import re
from typing import Any, Protocol

import numpy as np
import scipy

from .._data.options import Bounds, Constraints, Options
from .._data.schema import ColumnSchema, Schema
from .._data.terms.encoding import Encoding
from .._data.terms.variables import Variable
from .._moments.absorbed.dummies import DummyEquations
from .._moments.absorbed.effects import Effects
from .._moments.lagged import make_toeplitz_summary
from .._moments.moments import Moments, make_moments
from .._moments.summary import MeanAndCovariance, Tally
from .._moments.wide_summary import WideSummary
from .._numerics.arrays import adjoint, freeze
from .._numerics.gram import Gram
from .._numerics.routes.row_gram import RowGram
from .._numerics.routes.rows import WideRows, divide_by_sum
from .._numerics.routes.toeplitz import ToeplitzGram
from .._numerics.scale import Scale
from .._numerics.twofold import Twofold, as_float64
from .estimate import Estimate
from .inference.theory import Inference, RobustErrors
from .label_records import decode_label_array, encode_label_array
from .storage import Record, decode_array, encode_array

_OF_ROWS = "values", "low", "weights", "origin", "offset", "variance"


class SolutionParts(Protocol):
    """The data that a solution consists of."""

    @property
    def estimate(self) -> Estimate:
        """θ, J and the moments."""

    @property
    def options(self) -> Options:
        """What was asked for."""

    @property
    def robust(self) -> RobustErrors | None:
        """Any standard errors other than the classical ones."""


def of_solution(fit: SolutionParts) -> Record:
    """Everything that ``fit`` holds, in JSON's types."""
    estimate, options, robust = fit.estimate, fit.options, fit.robust
    return {
        "moments": of_moments(estimate.moments),
        "theta": encode_array(estimate.theta),
        "intercept": encode_array(estimate.intercept),
        "cost": encode_array(estimate.cost),
        "ridge": options.ridge,
        "components": options.components,
        "selected": options.is_selected,
        "offset": encode_array(estimate.offset),
        "constraints": options.constraints and list(map(encode_array, options.constraints)),
        "bounds": options.bounds and list(map(encode_array, options.bounds)),
        "weights_column": options.weights_column,
        "covariance": robust and encode_robust(robust),
    }


def solution_parts(record: Record) -> tuple[Any, ...]:
    """The fields of a `Solution`, in order, from a record of any version."""
    record = _from_version_1(record) if "layout" in record else record
    theta, intercept, cost = (decode_array(record[key]) for key in ("theta", "intercept", "cost"))
    theta = theta.reshape(len(theta), len(cost))  # without features, JSON loses its shape
    arrays = freeze(theta), freeze(intercept), freeze(cost)
    estimate = Estimate(moments_of(record["moments"]), *arrays, decode_array(record["offset"]))
    pairs: Any = (
        record[key] and kind._make(freeze(decode_array(part)) for part in record[key])
        for key, kind in (("constraints", Constraints), ("bounds", Bounds))
    )
    constraints, bounds = pairs
    options = Options(
        ridge=record["ridge"],
        components=record["components"],
        constraints=constraints,
        bounds=bounds,
        is_selected=record["selected"],
        weights_column=record.get("weights_column"),
    )
    saved = record["covariance"]
    if saved and "meat" not in saved:
        return estimate, options, _decode_robust_root(saved, Inference(estimate, options))
    return estimate, options, saved and decode_robust(saved)


def encode_robust(robust: RobustErrors) -> Record:
    """Make the record of some robust errors, of one fit or of a stack."""
    arrays = {key: encode_array(getattr(robust, key)) for key in ("root", "meat", "blind", "dof")}
    return {"kind": robust.kind, "sizes": robust.sizes.tolist()} | arrays


def decode_robust(saved: Record) -> RobustErrors:
    """Restore the robust errors that `encode_robust` recorded."""
    root, meat, blind = (decode_array(saved[key]) for key in ("root", "meat", "blind"))
    dof = np.asarray(decode_array(saved["dof"]))
    dof = dof if np.isnan(dof).any() else dof.astype(int)
    return RobustErrors(saved["kind"], root, meat, blind, dof, np.array(saved["sizes"], int))


def _decode_robust_root(saved: Record, classical: Inference) -> RobustErrors:
    """Restore those of version 2, which kept R L for each target, where L Lᴴ is the meat."""
    root = classical.classical.root
    lengths = np.linalg.norm(root, axis=-1, keepdims=True).clip(np.finfo(float).tiny)
    q, r = np.linalg.qr(root / lengths)
    factors = np.linalg.solve(r, adjoint(q) @ (decode_array(saved["root"]) / lengths))
    meat = classical.scale_meat(factors @ adjoint(factors))
    sizes = np.array(re.findall(r"\d+", saved["detail"].replace(",", "")), int)
    return RobustErrors(saved["kind"], root, meat, None, np.array(saved["dof"]), sizes)


def of_moments(m: Moments) -> Record:
    """The record of some moments."""
    summary, tally = m.summary, m.summary.tally
    return {
        "features": _of_side(m.schema.x),
        "targets": _of_side(m.schema.y),
        "flat": m.schema.flat,
        "centered": m.is_centered,
        "has_means": summary.has_means,
        "rows": np.asarray(tally.rows).tolist(),
        "weight": encode_array(tally.weight),
        "log_weight": encode_array(tally.log_weight),
        "dropped": np.asarray(tally.dropped).tolist(),
        "absolute": tally.is_absolute,
        "mean": encode_array(summary.mean),
        "covariance": _of_gram(summary.covariance),
        "effects": summary.effects and _encode_effects(summary.effects),
    }


def moments_of(saved: Record) -> Moments:
    """The moments in a record."""
    schema = Schema(_side(saved["features"]), _side(saved["targets"]), saved["flat"])
    counts = saved["rows"], saved["dropped"]
    rows, dropped = (np.array(count) if isinstance(count, list) else count for count in counts)
    weight, log_weight = decode_array(saved["weight"]), decode_array(saved["log_weight"])
    tally = Tally(weight, rows, log_weight, dropped, saved["absolute"])
    mean = decode_array(saved["mean"])
    covariance = _gram(saved["covariance"], mean, weight)
    kind = WideSummary if isinstance(covariance, RowGram) else MeanAndCovariance
    effects = _decode_effects(saved["effects"]) if saved.get("effects") else None
    summary = kind(covariance, mean, schema.x.width, tally, saved["has_means"], effects=effects)
    return make_moments(summary, schema, saved["centered"])


def _of_side(side: ColumnSchema) -> Record:
    record: Record = {"width": side.width, "names": side.names}
    if encoding := side.encoding:
        variables = [
            {"name": v.name, "expression": v.is_expression, "kind": v.kind, "levels": v.levels}
            | {"order": v.order, "learnt": encode_array(v.learnt), "dates": v.dates}
            | {"texts": v.texts}
            for v in encoding.variables
        ]
        record |= {"variables": variables, "terms": encoding.terms}
        record |= {"constant": encoding.has_constant, "chosen": encoding.chosen}
        record |= {"formula": encoding.formula, "date_formats": dict(encoding.date_formats)}
    return record


def _side(saved: Record) -> ColumnSchema:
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
    return ColumnSchema.coded_by(encoding)


def _of_gram(gram: Gram) -> Record:
    exponent, sum_rounding, input_rounding = map(encode_array, gram.scale)
    scale = {"exponent": exponent, "noise": sum_rounding, "grain": input_rounding}
    if isinstance(gram, RowGram):  # the rows themselves would give the user's data away
        triangle = encode_array(gram.source.compute_triangle())
        return scale | {"triangle": triangle, "mean_error": encode_array(gram.mean_error)}
    if isinstance(gram, ToeplitzGram):
        return scale | {"row": encode_array(gram.row), "border": encode_array(gram.border)}
    return scale | {"matrix": encode_array(gram.matrix), "tail": encode_array(gram.tail)}


def _gram(saved: Record, mean: Twofold, weight: Twofold) -> Gram:
    exponent = np.array(saved["exponent"], np.int32)
    scale = Scale(exponent, decode_array(saved["noise"]), decode_array(saved["grain"]))
    if "triangle" in saved:
        triangle, mean_error = decode_array(saved["triangle"]), decode_array(saved["mean_error"])
        rows = WideRows.from_triangle(triangle, mean, mean_error, exponent, weight.high)
        return RowGram(rows, scale)
    if "values" in saved:
        fields = {field: decode_array(saved[field]) for field in _OF_ROWS}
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


def _from_version_1(record: Record) -> Record:
    """Its one measure of rounding becomes the sum_rounding, which gives the rank that it had."""
    layout, old = record["layout"], record["moments"]
    features = layout["features"]
    matrix = decode_array(old["covariance"])
    tail = None
    if np.isnan(as_float64(matrix)).any():  # the targets' products with each other were not given
        matrix, tail = matrix[:features], matrix.diagonal(0, 0, 1)[features:].real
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


def version_1_toeplitz(record: Record, schema: Schema) -> tuple[Any, ...]:
    """The fields of a `Solution` for a filter that version 1 saved without one."""
    *arrays, ridge, centered = record["toeplitz"]
    row, p, power, means = map(decode_array, arrays)
    summary = make_toeplitz_summary(row, np.append(p, power), means, centered)
    moments = make_moments(summary, schema, centered)
    cost = np.ldexp(decode_array(record["mse"]), -2 * moments.equations.joint.scale.exponent[-1])
    theta = decode_array(record["taps"]).conj().reshape(-1, 1)
    intercept = decode_array(record["intercept"])
    return Estimate(moments, freeze(theta), freeze(intercept), cost), Options(ridge=ridge)
