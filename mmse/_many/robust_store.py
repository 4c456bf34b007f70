"""The robust errors of all members, in arrays from which those of any members can be taken."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._model.inference.theory import Inference, RobustErrors
from .._moments.stacked.quick import MemberEstimates
from .._numerics.arrays import Array
from .._numerics.routes.stacked import require_alike
from .._numerics.twofold import ldexp

# `RobustErrors.sizes` has at most this many entries. One that is not used holds −1.
_MOST_SIZES = 2


class RobustStore(NamedTuple):
    """``errors`` has all members on its first axis, and its roots in the user's units.

    Its matrices are padded with zeros beyond each member's own ``ranks``. ``failures`` holds the
    members whose errors are NaN, each with the reason.
    """

    errors: RobustErrors
    ranks: Array
    failures: dict[int, str]

    @classmethod
    def allocate(cls, kind: str, estimates: MemberEstimates, is_centered: bool) -> RobustStore:
        """Make room for the errors of the members that have these estimates."""
        features, targets, count = estimates.theta.shape
        size, dtype = features + is_centered, estimates.theta.dtype
        errors = RobustErrors(
            kind,
            root=np.zeros((count, size, size), dtype),
            meat=np.zeros((count, targets, size, size), dtype),
            blind=np.zeros((count, size, size), dtype),
            dof=np.full(count, np.nan),
            sizes=np.full((count, _MOST_SIZES), -1),
        )
        return cls(errors, np.zeros(count, int), {})

    def put(self, members: Array, fit: Inference, own: RobustErrors | None) -> None:
        """Store the errors of one member or of a stack. With None they are NaN."""
        _, root, meat, blind, dof, sizes = self.errors
        own_root = fit.classical.root if own is None else own.root
        self.ranks[members] = rank = own_root.shape[-1]
        root[members, :, :rank] = ldexp(own_root, -_get_units(fit))
        meat[members, :, :rank, :rank] = np.nan if own is None else own.meat
        if own is None:
            return
        dof[members] = own.dof
        sizes[members, : own.sizes.shape[-1]] = own.sizes
        if own.blind is not None and blind is not None:
            blind[members, :rank, :rank] = own.blind

    def select(self, members: Array, fit: Inference) -> RobustErrors | None:
        """Return the errors of one member or of a stack, in the units of their ``fit``.

        It raises `UnlikeMembers` if their ranks differ. A fit that can have no errors gets None.
        """
        require_alike(self.ranks[members])
        rank = self.ranks[members].max()
        if fit.obstacle:
            return None
        kind, root, meat, blind, dof, sizes = self.errors.take(members)
        return RobustErrors(
            kind,
            root=ldexp(root[..., :rank], _get_units(fit)),
            meat=meat[..., :rank, :rank],
            blind=blind[..., :rank, :rank] if blind is not None and blind.any() else None,
            dof=dof if np.isnan(dof).any() else dof.astype(int),
            sizes=sizes[..., : np.count_nonzero(sizes >= 0, axis=-1).max()],
        )

    def take(self, members: Array) -> RobustStore:
        """Return the store of some members, which are numbered anew."""
        failures = renumber_failures(self.failures, members)
        return RobustStore(self.errors.take(members), self.ranks[members], failures)


def renumber_failures(failures: dict[int, str], members: Array) -> dict[int, str]:
    """Return the failures among some members, by their places in ``members``."""
    places = np.flatnonzero(np.isin(members, list(failures))).tolist()
    return {place: failures[members[place]] for place in places}


def _get_units(fit: Inference) -> Array:
    """Return the exponent of each row of the root. That of the intercept's row is 0."""
    exponent = fit.exponent
    padding = [(0, 0)] * (exponent.ndim - 1) + [(0, int(fit.estimate.moments.is_centered))]
    return np.pad(exponent, padding)[..., None]
