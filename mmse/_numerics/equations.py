"""The normal equations. Everything else prepares their moments, or reports on their solution.

The estimate of y is θᴴx, and its error is e = y − θᴴx. The joint matrix of [x, y] is
[[Φ, p], [pᴴ, σ²]]. Each formula runs in the precision and the units that this matrix has, for all
the targets at once, and on any leading axes of a stack.
"""

from __future__ import annotations

from .arrays import Index, adjoint
from .factorization import Factorization
from .gram import Gram
from .threads import cached_property
from .twofold import Matrix, column_dots


class NormalEquations:
    """The equations for estimating the columns ``y`` of a joint matrix from its columns ``x``."""

    def __init__(self, joint: Gram, x: Index, y: Index) -> None:
        self.joint, self.x, self.y = joint, x, y

    @cached_property
    def p(self) -> Matrix:
        """The correlation of the features with the targets, p = E[x y*]."""
        return self.joint.block(self.x, self.y)

    @property
    def sigma2(self) -> Matrix:
        """σ² = E|y|²."""
        return self.joint.diagonal()[..., self.y]

    def solve(self, phi: Factorization) -> Matrix:
        """Solve Φθ = p for θ*. Where Φ is singular, take the shortest solution, Φ⁺p."""
        return phi.solve(self.p)

    def subtract_explained(self, theta: Matrix) -> Matrix:
        """Return E[x e*] = p − Φθ. At θ* it is zero: the error is orthogonal to every feature."""
        return self.p - self.joint.times(self.x, self.x, theta)

    def gradient(self, theta: Matrix) -> Matrix:
        """Return ∇J = 2(Φθ − p)."""
        return self.subtract_explained(theta) * -2.0

    def cost(self, theta: Matrix) -> Matrix:
        """Return J(θ) = E|e|² = σ² − θᴴp − θᴴ(p − Φθ), which at θ* is J* = σ² − pᴴθ*.

        The last term stays even there, so that an error in θ* spoils J only by its square.
        """
        return self.sigma2 - column_dots(theta, self.p + self.subtract_explained(theta)).real

    def remainder(self, theta: Matrix, z: Index, weights: Matrix) -> Matrix:
        """Return E[z̃ e*], where z̃ = z − Kᴴx is what the weights K leave of the columns z.

        It is E[z y*] − E[z xᴴ]θ − Kᴴ(p − Φθ). With z = y it is the errors' covariance.
        """
        explained = adjoint(self.joint.block(self.x, z)) @ theta
        return (
            self.joint.block(z, self.y)
            - explained
            - adjoint(weights) @ self.subtract_explained(theta)
        )
