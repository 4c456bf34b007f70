"""The normal equations DᴴD a = Dᴴz of the effects' dummies D, solved by eliminating the largest.

The largest effect's block of DᴴD is a diagonal matrix, n. With N for its products with the other
effects' dummies and C for theirs, what is left is the Schur complement S = C − Nᵀ n⁻¹ N.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate, combinations, pairwise

import numpy as np
import scipy  # which loads scipy.sparse on first use, and so spares a plain fit the wait
from scipy.linalg import cho_solve, lapack, solve_triangular

from ..._numerics.arrays import Array
from ..._numerics.sparse_products import sum_pairs
from ..._numerics.threads import (
    cached_property,
    choose_block_length,
    count_threads,
    limit_threads_for_factoring,
    run_blocks,
    sum_blocks,
)

# A dummy with less than this share of its weight left unexplained depends on the others. Rounding
# leaves about 1e-12, and one row that links two parts of a panel leaves far more.
_DEPENDENT = 1e-10
# BLAS does about this many multiplications in the time that it takes to add one pair of entries.
_BLAS_ADVANTAGE = 100
# A combination of levels is undetermined if a null vector, with entries near 1, moves it this much.
_MOVED = 1e-6


class DummyEquations:
    """DᴴD, given each level's weight and, for effects i < j, that of each pair of their levels."""

    def __init__(
        self, weights: Sequence[Array], pairs: Mapping[tuple[int, int], scipy.sparse.csr_array]
    ) -> None:
        self.weights = tuple(weights)
        self.pairs = dict(pairs)
        self._largest = int(np.argmax(list(map(len, weights))))
        others = [i for i in range(len(weights)) if i != self._largest]
        edges = list(accumulate((len(weights[i]) for i in others), initial=0))
        # Where each other effect's levels stand among the rows of S.
        self._spans = {i: slice(*ends) for i, ends in zip(others, pairwise(edges), strict=True)}
        self._size = edges[-1]

    def select(self, effects: Sequence[int]) -> DummyEquations:
        """Return the equations of some of the effects, given in increasing order."""
        numbered = combinations(enumerate(effects), 2)
        pairs = {(new_i, new_j): self.pairs[i, j] for (new_i, i), (new_j, j) in numbered}
        return DummyEquations([self.weights[i] for i in effects], pairs)

    @property
    def rank(self) -> int:
        """The number of independent dummies."""
        return len(self.weights[self._largest]) + len(self._cholesky[1])

    def solve(self, totals: Sequence[Array]) -> list[Array]:
        """Return each effect's a, (levels, columns), given its Dᴴz. A dependent level gets 0."""
        own = totals[self._largest]
        right = np.concatenate([own[:0], *(totals[i] for i in self._spans)]) - self._shares.T @ own
        others = self._solve_schur(right)
        return self._split(own / self.weights[self._largest][:, None], others)

    def compute_leverage(self, codes: Sequence[Array]) -> Array:
        """Return dᵀ(DᴴD)⁺d for each row's dummies d, given its level in each effect."""
        own = codes[self._largest]
        leverage = 1 / self.weights[self._largest][own]
        whitener = self._whitener

        def add_others(rows: slice) -> None:
            whitened = self._shares[own[rows]] @ whitener
            for i, span in self._spans.items():
                whitened -= whitener[span][codes[i][rows]]
            leverage[rows] += np.vecdot(whitened, whitened)

        if whitener.size and len(own):
            run_blocks(len(own), choose_block_length(whitener.shape[1]), add_others)
        return leverage

    def find_undetermined(self, codes: Sequence[Array]) -> Array:
        """Tell which rows combine levels that the data do not connect, and so do not determine."""
        moves = [vector[levels, 0] for vector, levels in zip(self._null_vector, codes, strict=True)]
        return np.abs(np.sum(moves, axis=0)) > _MOVED

    @cached_property
    def _cross(self) -> scipy.sparse.csr_array:
        """N, with a row for each level of the largest effect."""
        first = self._largest
        blocks = [
            self.pairs[first, i] if first < i else self.pairs[i, first].T for i in self._spans
        ]
        empty = scipy.sparse.csr_array((len(self.weights[first]), 0))
        return scipy.sparse.hstack([empty, *(block.tocsr() for block in blocks)], format="csr")

    @cached_property
    def _shares(self) -> scipy.sparse.csr_array:
        """n⁻¹N, the mean of the other dummies within each level of the largest effect."""
        shares = self._cross.copy()
        shares.data /= self.weights[self._largest].repeat(np.diff(shares.indptr))
        return shares

    def _form_schur(self) -> Array:
        """Form S = C − Nᵀ n⁻¹ N."""
        schur = -_sum_products(self._cross, self.weights[self._largest])
        for (i, rows), (j, columns) in combinations(self._spans.items(), 2):
            schur[rows, columns] += self.pairs[i, j].toarray()
            schur[columns, rows] = schur[rows, columns].T
        # An effect's dummies add up to 1, which the largest explains, so each row of its own block
        # adds up to 0. That gives the diagonal with no cancellation.
        for span in self._spans.values():
            block = schur[span, span]
            np.fill_diagonal(block, 0)
            np.fill_diagonal(block, -block.sum(axis=1))
        return schur

    @cached_property
    def _cholesky(self) -> tuple[Array, Array, Array]:
        """U with UᵀU = S[order][:, order], then the independent levels, then the dependent ones.

        U has a row for each independent level, and a column for every level.
        """
        if self._size:
            unit = np.sqrt(np.concatenate([self.weights[i] for i in self._spans]))
            balanced = self._form_schur() / unit / unit[:, None]
            if balanced.diagonal().max() > _DEPENDENT:  # LAPACK takes its first pivot untested
                with limit_threads_for_factoring(self._size):
                    factor, order, rank, _ = lapack.dpstrf(balanced, tol=_DEPENDENT)
                order -= 1  # LAPACK counts from 1
                return np.triu(factor[:rank]) * unit[order], order[:rank], order[rank:]
        return np.empty((0, self._size)), np.arange(0), np.arange(self._size)

    def _solve_schur(self, right: Array) -> Array:
        """Solve S a = right for the independent levels."""
        factor, independent, _ = self._cholesky
        solution = np.zeros_like(right)
        if rank := len(independent):
            solution[independent] = cho_solve((factor[:, :rank], False), right[independent])
        return solution

    def _split(self, own_means: Array, others: Array) -> list[Array]:
        """Return each effect's part of a solution, given n⁻¹Dᴴz and the others' parts together."""
        parts = {i: others[span] for i, span in self._spans.items()}
        parts[self._largest] = own_means - self._shares @ others
        return [parts[i] for i in range(len(parts))]

    @cached_property
    def _whitener(self) -> Array:
        """W, with WWᵀ a generalised inverse of S."""
        factor, independent, _ = self._cholesky
        whitener = np.zeros((self._size, len(independent)))
        if rank := len(independent):
            whitener[independent] = solve_triangular(factor[:, :rank], np.eye(rank))
        return whitener

    @cached_property
    def _null_vector(self) -> list[Array]:
        """A solution of Da = 0 with a random part of every such solution in it."""
        factor, independent, dependent = self._cholesky
        others = np.zeros((self._size, 1))
        others[dependent] = np.random.default_rng(0).uniform(1, 2, (len(dependent), 1))
        if rank := len(independent):
            right = -factor[:, rank:] @ others[dependent]
            others[independent] = solve_triangular(factor[:, :rank], right)
        return self._split(np.zeros((self._shares.shape[0], 1)), others)


def _sum_products(cross: scipy.sparse.csr_array, weights: Array) -> Array:
    """Return Nᵀ n⁻¹ N as an array: by pairs of entries, or by BLAS if N is nearly full."""
    rows, columns = cross.shape
    lengths = np.diff(cross.indptr)
    scaled = cross.copy()
    scaled.data /= np.sqrt(weights).repeat(lengths)
    is_full = rows * columns**2 < _BLAS_ADVANTAGE * (lengths @ lengths.astype(float))

    def sum_block(span: slice) -> Array:
        block = scaled[span]
        if not is_full:
            return sum_pairs(block, block.data)
        dense = block.toarray()
        return dense.T @ dense

    # Each block has a result of its own to add, so sparse ones are only as many as the threads.
    dense_block = choose_block_length(columns, columns)
    block = dense_block if is_full else max(rows // count_threads() + 1, dense_block)
    return sum_blocks(rows, block, lambda: sum_block)
