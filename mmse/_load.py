"""`load`: a saved file, as the kind of object that wrote it."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from ._many import records as many_records
from ._many.solutions import Solutions
from ._model.posterior import Posterior
from ._model.saving import storage
from ._model.saving.solution import decode_solution
from ._model.solution import Solution
from ._support.files import PathLike
from .signal import Equalizer, Filter, Predictor

if TYPE_CHECKING:

    class Saved(Solution, Solutions, Posterior, Predictor, Equalizer):  # type: ignore[misc]
        """What a file holds. Only the file tells which, so a type checker lets it serve as any."""

else:
    Saved = Solution | Solutions | Posterior | Filter


def load(path: PathLike) -> Saved:
    """Restore what a ``save`` method wrote. The file is JSON, and runs no code.

    Returns
    -------
    Solution, Solutions, Posterior, Filter or Predictor

    Examples
    --------
    >>> import mmse
    >>> mmse.fit([0, 1], [1, 3]).save("line.json")
    >>> more = load("line.json").moments + mmse.Moments.from_samples([2], [8])
    >>> mmse.solve(more).coef
    array([3.5])
    """
    return cast("Saved", _restore(storage.read(path)))


def _restore(record: storage.Record) -> Solution | Solutions | Posterior | Filter:
    if record["kind"] == "solutions":
        return Solutions(many_records.decode_fits(record))
    if record["kind"] == "posterior":
        return Posterior.from_record(record)
    if record["kind"] == "solution":
        return Solution(*decode_solution(record))
    filters = {kind.__name__.lower(): kind for kind in (Filter, Predictor, Equalizer)}
    return filters[record["kind"]].from_record(record)
