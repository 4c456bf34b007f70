"""What it means to test a term of a model, such as ``wool`` in ``breaks ~ wool * tension``.

The test is of type II. It compares two smaller models: one without the term or any term that
contains it, and one with the term put back. Neither depends on the reference levels. Each is the
full model with some combinations zᴴθ set to zero, and this file finds those z.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ..._data.schema import ColumnSchema
from ..._numerics.arrays import Array, adjoint
from ..._numerics.threads import cached_property
from ..._numerics.twofold import ldexp
from .theory import Inference

# The names of the variables that a term multiplies.
Term: TypeAlias = tuple[str, ...]
# The weights of a dependency are near 1 in balanced units, and float32 data give them seven digits.
_NEGLIGIBLE = 1e-6


class Terms:
    """The terms of one fit. Without a formula or a category, each feature is a term."""

    def __init__(self, fit: Inference) -> None:
        self._fit, self._features = fit, fit.estimate.moments.schema.x
        self._encoding = self._features.encoding

    @cached_property
    def _columns(self) -> dict[Term, list[int]]:
        """The places of each term's columns."""
        if not (encoding := self._encoding):
            return {(name,): [j] for j, name in enumerate(self._features.list_names("x"))}
        # A term also has the columns of any of its margins that are not terms themselves.
        owners = {frozenset(term): term for term in encoding.terms}
        columns: dict[Term, list[int]] = {term: [] for term in encoding.terms}
        for j, column in enumerate(encoding.columns.values()):
            names = frozenset(name for name, _ in column)
            if names not in owners:
                wider = (t for t in encoding.terms if names < set(t) <= names | self._categories)
                owners[names] = next(wider)
            columns[owners[names]].append(j)
        return {term: own for term, own in columns.items() if own or encoding.chosen is None}

    @cached_property
    def _categories(self) -> set[str]:
        variables = self._encoding.variables if self._encoding else ()
        return {variable.name for variable in variables if variable.is_category}

    @cached_property
    def all(self) -> list[Term]:
        """The terms, in the model's order."""
        return list(self._columns)

    def find(self, text: str) -> Term | None:
        """Return the term that a text spells, or None."""
        term = self._encoding.find_term(text) if self._encoding else (text,)
        return term if term in self._columns else None

    def find_combinations(self, tested: Collection[Term]) -> tuple[Array, Array]:
        """Return two matrices whose columns are z's, each of shape (features, combinations).

        The first are zero without the terms that contain the ``tested`` ones. The second are zero
        as well once the tested ones are left out too.
        """
        containing = [
            term
            for term in (self.all if self._encoding else ())
            if term not in tested and any(set(inner) < set(term) for inner in tested)
        ]
        given = self._find_zeroed(containing)
        own = self._find_zeroed([*containing, *tested])
        if given.size:
            own = own @ _find_complement(adjoint(own) @ given)
        exponent = self._fit.exponent[:, None]
        return ldexp(given, exponent), ldexp(own, exponent)

    def _find_zeroed(self, dropped: Collection[Term]) -> Array:
        """Return an orthonormal basis, in balanced units, of the z that dropping terms zeroes.

        Those are the z that are orthogonal to every θ that the smaller model can imitate.
        """
        width, exponent = self._features.width, self._fit.exponent
        is_dropped = np.zeros(width, bool)
        is_dropped[[j for term in dropped for j in self._columns[term]]] = True
        kept, sums = self._recode_without(dropped)
        is_dropped[kept] = False
        imitated = ldexp(sums, exponent[:, None])
        imitated = imitated[is_dropped] / np.abs(imitated).max(axis=0, initial=np.finfo(float).tiny)
        if not self._fit.obstacle and self._fit.dependent:  # as where a cell is empty
            imitated = np.hstack([imitated, self._null_directions[is_dropped]])
        basis = _find_complement(imitated)
        z = np.zeros((width, basis.shape[1]), basis.dtype)
        z[is_dropped] = basis
        return z

    def _recode_without(self, dropped: Collection[Term]) -> tuple[list[int], Array]:
        """Return which of our columns the smaller model has, and its others as sums of ours.

        It may need columns that the full model lacks: ``y ~ b - 1`` has every level of b, while
        ``y ~ a + b - 1`` leaves one out. Only dropping a category can cause that.
        """
        features, encoding = self._features, self._encoding
        has_category = any(self._categories.intersection(term) for term in dropped)
        if not encoding or encoding.chosen is not None or not has_category:
            return [], np.empty((features.width, 0))
        terms = tuple(term for term in encoding.terms if term not in dropped)
        order, sums = features.plan_recoding(
            ColumnSchema.from_encoding(replace(encoding, terms=terms))
        )
        if not encoding.has_constant and sums[-1].any():
            # The dummies of the first term that has only categories add up to the constant.
            first = next(term for term in encoding.terms if self._categories.issuperset(term))
            sums[self._columns[first]] += sums[-1]
        return [j for j in order if j < features.width], sums[:-1]

    @cached_property
    def _null_directions(self) -> Array:
        """Columns that span the null space of Φ, in balanced units: those of I − Φ⁻Φ."""
        factorization, width = self._fit.factorization, self._features.width
        root = ldexp(factorization.compute_root(), -factorization.gram.scale.exponent)
        directions = np.eye(factorization.gram.size) - factorization.whitener @ root
        directions[~factorization.undetermined] = 0
        return directions[:width, np.abs(directions).max(axis=0) > _NEGLIGIBLE]


def _find_complement(columns: Array) -> Array:
    """Return an orthonormal basis of the vectors that are orthogonal to these columns."""
    if not columns.any():
        return np.eye(len(columns))
    vectors, sizes, _ = np.linalg.svd(columns)
    return vectors[:, np.count_nonzero(sizes > _NEGLIGIBLE * max(sizes[0], 1)) :]
