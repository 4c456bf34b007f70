"""The lines of some files that move a fit the most."""

from __future__ import annotations

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from .._model.solution import Solution
from ..tables._files import Files


class InfluentialRow(NamedTuple):
    """One row's influence on one target. The fields are the keys of the command's JSON."""

    target: str
    place: str  # such as "t.csv: line 7"
    line: int
    residual: complex
    leverage: float
    studentized: complex
    cooks_distance: float


def find_influential_rows(files: Files, fit: Solution, count: int) -> list[InfluentialRow]:
    """Read the files again, and return for each target the rows of largest Cook's distance."""
    if obstacle := fit.inference.obstacle:
        raise ValueError(f"the rows' influence cannot be had: {obstacle}")
    targets = fit.moments.targets
    worst: list[list[InfluentialRow]] = [[] for _ in targets]
    for rows in files.again():
        found = fit.influence(rows.columns, None, files.weights(rows))
        residuals = found.residuals.reshape(-1, len(targets))
        studentized = found.studentized.reshape(-1, len(targets))
        cook = found.cooks_distance.reshape(-1, len(targets))
        for k, target in enumerate(targets):
            candidates = [
                InfluentialRow(
                    target,
                    rows.describe_place(i),
                    int(rows.places[i]),
                    residuals[i, k],
                    found.leverage[i],
                    studentized[i, k],
                    cook[i, k],
                )
                for i in np.argsort(-cook[:, k])[:count]
                if not np.isnan(cook[i, k])  # a row of leverage 1 has no residual to judge
            ]
            ranked = sorted(worst[k] + candidates, key=attrgetter("cooks_distance"), reverse=True)
            worst[k] = ranked[:count]
    return [row for kept in worst for row in kept]
