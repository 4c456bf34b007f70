"""What a fit is asked for, as one checked object that every source and every layer reads.

To add an option, give it a field here, check it in `check_options`, add it to the signatures of
`mmse.fit` and its kin, and read it where it acts.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Protocol, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from .._numerics.arrays import Array
from .._support.errors import mention
from .checks import check_choice, check_integer, check_nonnegative
from .layout import count_axes
from .terms.formula import split_effects

Missing: TypeAlias = Literal["raise", "drop"]
WeightType: TypeAlias = Literal["precision", "frequency", "absolute"]
CovType: TypeAlias = Literal["classical", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster"]

_MISSING, _WEIGHT_TYPES, _COV_TYPES = map(get_args, (Missing, WeightType, CovType))
# Newey and West's rule gives 30 lags at a million rows. Their cost grows with the square of this.
_MAX_LAGS = 2000


class _HasShape(Protocol):
    """A frame or a series, of whichever library."""

    @property
    def shape(self) -> object: ...


# A value for each feature: in order, or under the features' names.
ByFeature: TypeAlias = ArrayLike | Mapping[str, ArrayLike | None] | _HasShape
# A pair (A, b), or equations such as "a + b = 1".
ConstraintsLike: TypeAlias = tuple[ByFeature, ByFeature] | str | Sequence[str]
# A pair (low, high), or inequalities such as "0 <= a <= 1".
BoundsLike: TypeAlias = tuple[ByFeature | None, ByFeature | None] | str | Sequence[str]


class Constraints(NamedTuple):
    """A θ = b. A has a column for each feature, and may have a last one for the intercept."""

    A: Array  # (constraints, columns)
    b: Array  # (constraints,) or (constraints, targets)

    @property
    def by_target(self) -> Array:
        """The values b, (..., constraints, 1 or targets). A stack has its members first."""
        return self.b.reshape(*self.A.shape[:-1], -1)


class Bounds(NamedTuple):
    """The least and the greatest θ. Each has shape (features,), and may be infinite."""

    low: Array
    high: Array

    def bind(self, theta: Array) -> bool:
        """Tell whether any weight, of shape (..., features, targets), stands on a bound."""
        is_bound = (self.low[..., None] == theta) | (self.high[..., None] == theta)
        return bool(is_bound.any())


class Options(NamedTuple):
    """All that is asked of a fit, besides its data. The fields mean what they do in `mmse.fit`.

    Constraints and bounds may name features, which are known only once the data are read. So they
    arrive in the ``given_`` fields, and the solver fills ``constraints`` and ``bounds`` from those.
    """

    # How the rows are read.
    missing: Missing = "raise"
    weight_type: WeightType = "precision"
    weights_column: str | None = None  # in which `predict_interval` looks for new rows' weights
    # What is solved.
    intercept: bool = True
    effects: tuple[str, ...] = ()  # the columns after a formula's bar, which are absorbed
    ridge: float | Array = 0.0  # many fits may have one for each member
    components: int | None = None
    given_constraints: ConstraintsLike | None = None
    given_bounds: BoundsLike | None = None
    constraints: Constraints | None = None
    bounds: Bounds | None = None
    # How the estimate is judged.
    cov_type: CovType = "classical"
    lags: int | None = None
    is_selected: bool = False  # the features were chosen on these same rows

    @property
    def has_ridge(self) -> bool:
        """Whether there is a ridge, for any member of a stack."""
        return bool(self.ridge) if isinstance(self.ridge, float) else bool(np.any(self.ridge))

    @property
    def is_robust(self) -> bool:
        """Whether the standard errors need a second pass over the rows."""
        return self.cov_type != "classical"


def check_options(
    *,
    missing: Missing = "raise",
    weight_type: WeightType = "precision",
    intercept: bool = True,
    ridge: ArrayLike = 0.0,
    components: int | None = None,
    constraints: ConstraintsLike | None = None,
    bounds: BoundsLike | None = None,
    cov_type: CovType | None = None,
    lags: int | None = None,
    formula: object = None,
    weights: object = None,
    has_clusters: bool = False,
    has_groups: bool = False,
) -> Options:
    """Check each option, and refuse those that do not go together, before any data is read.

    ``formula`` and ``weights`` count only if they are text. The first may name absorbed effects,
    and the second is then the name of a column.
    """
    check_choice(missing, "missing", _MISSING)
    check_choice(weight_type, "weight_type", _WEIGHT_TYPES)
    if cov_type is None:
        cov_type = "cluster" if has_clusters else "classical"
    check_choice(cov_type, "cov_type", _COV_TYPES)
    # A ridge for each member is checked once the members are known, as it may go by their labels.
    checked_ridge = ridge if count_axes(ridge) else check_nonnegative(ridge, "ridge")
    options = Options(
        missing=missing,
        weight_type=weight_type,
        weights_column=weights if isinstance(weights, str) and weight_type != "frequency" else None,
        intercept=bool(intercept),
        effects=split_effects(formula)[1] if isinstance(formula, str) else (),
        ridge=checked_ridge,  # type: ignore[arg-type]
        components=None if components is None else check_integer(components, "components"),
        given_constraints=constraints,
        given_bounds=bounds,
        cov_type=cov_type,
        lags=None if lags is None else check_integer(lags, "lags", 0, _MAX_LAGS),
    )
    _refuse_conflicts(options, has_clusters, has_groups)
    return options


def _refuse_conflicts(options: Options, has_clusters: bool, has_groups: bool) -> None:
    """Refuse options that would contradict each other, or of which one would be ignored."""
    is_restricted = options.given_constraints is not None or options.given_bounds is not None
    if options.components is not None and is_restricted:
        raise ValueError("components cannot go with constraints or bounds; use a ridge")
    if has_clusters != (options.cov_type == "cluster"):
        raise ValueError(
            mention("cluster")
            + " and "
            + mention("cov_type", "cluster")
            + " go together; give the first alone, or both"
        )
    if options.lags is not None and options.cov_type != "HAC":
        raise ValueError(
            "lags is for " + mention("cov_type", "HAC") + "; give that, or leave lags out"
        )
    if options.cov_type == "HAC" and options.weight_type == "frequency":
        raise ValueError(
            mention("cov_type", "HAC") + " needs rows in order of time, not frequency weights"
        )
    if options.is_robust and options.has_ridge:
        raise ValueError(
            f"a ridge biases the estimate, so it has no {options.cov_type} standard errors"
        )
    if options.effects and has_groups:
        raise ValueError(
            "absorbed effects are for a single fit; leave " + mention("by") + " out, or add the "
            f"effects as terms, as in C({options.effects[0]})"
        )
    if options.effects and not options.intercept:
        raise ValueError(
            "absorbed effects include a constant, so " + mention("intercept", False) + " would "
            "change nothing; leave it out"
        )
