"""What a fit keeps of its absorbed effects: each level's part of each column."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._data.groups import MISSING, RowLabels, as_python_labels, find_labels
from ..._numerics.arrays import Array, Index
from ..._support.errors import RowError
from .dummies import DummyEquations
from .levels import EffectSums


@dataclass(frozen=True, eq=False)
class Effects:
    """The projection of the columns [x y] on the effects' dummies, in the user's units.

    At a row it is ``mean``, plus the row of ``parts`` for the row's level of each effect.
    """

    names: tuple[str, ...]
    labels: tuple[Array, ...]  # of each effect's levels
    dummies: DummyEquations
    parts: tuple[Array, ...]  # each (levels, columns)
    mean: Array  # (columns,)
    deviation: Array  # (columns,), about the mean and before the projection, for R²
    rank: int  # the number of parameters that the effects take, the constant included
    unnested_rank: int  # the same, without the effects whose levels each lie within one cluster

    def select(self, columns: Index) -> Effects:
        """Keep some of the columns."""
        return replace(
            self,
            parts=tuple(part[:, columns] for part in self.parts),
            mean=self.mean[columns],
            deviation=self.deviation[columns],
        )

    def locate(self, rows: tuple[RowLabels, ...]) -> tuple[RowLabels, ...]:
        """Number some rows' levels as the fit does, and refuse a level that it has not seen."""
        located = []
        for name, known, given in zip(self.names, self.labels, rows, strict=True):
            # The last place is for rows that lack a label.
            codes = np.append(find_labels(known, given.labels), MISSING)[given.codes]
            if (is_unseen := (codes == MISSING) & (given.codes != MISSING)).any():
                row = int(is_unseen.argmax())
                label = as_python_labels(given.labels)[given.codes[row]]
                raise RowError(
                    f"the effect {name!r} has the level {label!r:.60}",
                    row,
                    ", which the fit has not seen; leave such rows out, or fit again with them",
                )
            located.append(RowLabels(codes, known, (name,)))
        return tuple(located)

    def add_up(self, levels: Sequence[Array]) -> Array:
        """Return the projection less the mean, (rows, columns), given each row's levels."""
        first, *others = (
            part.take(codes, axis=0) for part, codes in zip(self.parts, levels, strict=True)
        )
        for other in others:
            first += other
        return first


def solve_effects(sums: EffectSums, mean: Array, deviation: Array) -> Effects:
    """Project the columns on the dummies, given their sums by level about their ``mean``."""
    dummies = DummyEquations([effect.weights for effect in sums.effects], sums.pairs)
    parts = dummies.solve([effect.totals for effect in sums.effects])
    unnested = [i for i, effect in enumerate(sums.effects) if not effect.is_nested]
    if len(unnested) == len(parts):
        unnested_rank = dummies.rank
    else:
        unnested_rank = dummies.select(unnested).rank if unnested else 1
    return Effects(
        names=tuple(effect.name for effect in sums.effects),
        labels=tuple(effect.labels for effect in sums.effects),
        dummies=dummies,
        parts=tuple(parts),
        mean=mean,
        deviation=deviation,
        rank=dummies.rank,
        unnested_rank=unnested_rank,
    )
