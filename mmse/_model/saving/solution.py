"""A solution as a record, field by field, and back. docs/format.md describes the fields."""

from __future__ import annotations

import re
from typing import Protocol

import numpy as np

from ..._data.options import Bounds, Constraints, Options
from ..._numerics.arrays import Array, adjoint, freeze
from ..estimate import Estimate
from ..inference.theory import Inference, RobustErrors
from .moments import decode_moments, encode_moments
from .storage import Record, decode_array, encode_array
from .version_1 import upgrade_solution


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


def encode_solution(fit: SolutionParts) -> Record:
    """Make the record of everything that a fit holds."""
    estimate, options, robust = fit.estimate, fit.options, fit.robust
    return {
        "moments": encode_moments(estimate.moments),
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


def decode_solution(record: Record) -> tuple[Estimate, Options, RobustErrors | None]:
    """Restore the fields of a `Solution`, in order, from a record of any version."""
    record = upgrade_solution(record) if "layout" in record else record
    theta, intercept, cost = (decode_array(record[key]) for key in ("theta", "intercept", "cost"))
    theta = theta.reshape(len(theta), len(cost))  # without features, JSON loses its shape
    arrays = freeze(theta), freeze(intercept), freeze(cost)
    estimate = Estimate(decode_moments(record["moments"]), *arrays, decode_array(record["offset"]))
    options = Options(
        ridge=record["ridge"],
        components=record["components"],
        constraints=record["constraints"] and Constraints(*_decode_pair(record["constraints"])),
        bounds=record["bounds"] and Bounds(*_decode_pair(record["bounds"])),
        is_selected=record["selected"],
        weights_column=record.get("weights_column"),
    )
    saved = record["covariance"]
    if saved and "meat" not in saved:
        return estimate, options, _decode_robust_root(saved, Inference(estimate, options))
    return estimate, options, saved and decode_robust(saved)


def _decode_pair(saved: list[object]) -> list[Array]:
    return [freeze(decode_array(part)) for part in saved]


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
