"""From a label for each row to the rows of each label."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._numerics.arrays import Array
from .frames import as_table, is_instance, masked_integers
from .spelling import match_spellings

MISSING = -1


class RowLabels(NamedTuple):
    """Row i has the label ``labels[codes[i]]``, or none if its code is `MISSING`."""

    codes: Array
    labels: Array
    names: tuple[str, ...] = ()  # of the columns that held the labels, if they had names

    def take(self, rows: slice | Array) -> RowLabels:
        """Return the labels of some rows."""
        return self._replace(codes=self.codes[rows])


class Groups(NamedTuple):
    """Group k has the label ``labels[k]``, and the rows ``order[edges[k]:edges[k + 1]]``.

    Labels are sorted, and a group's rows keep their order. ``order`` is None if that is no change.
    """

    labels: Array
    edges: Array
    order: Array | None
    names: tuple[str, ...] = ()  # of the columns that held the labels, if they had names

    def find_unlabelled(self) -> Array:
        """Return a mask of the rows that lack a label, and so belong to no group."""
        mask = np.zeros(self.edges[-1], bool)
        count = self.edges[0]
        mask[slice(count) if self.order is None else self.order[:count]] = True
        return mask

    def rows(self, group: int) -> Array:
        """The row numbers of one group."""
        start, stop = self.edges[group : group + 2]
        return np.arange(start, stop) if self.order is None else self.order[start:stop]


def group_rows(given: Any, label: str) -> Groups:
    """Group rows by labels of any kind. Rows that lack one come before the first edge."""
    keys, levels = _keys(given, label)
    rows = len(keys)
    lacking = levels is not None and (keys == MISSING).any()
    if not rows:
        return Groups(keys, np.zeros(1, int), None)
    order, ordered = (None, keys) if (keys[:-1] <= keys[1:]).all() else _sorted(keys)
    edges = np.concatenate([[0], np.flatnonzero(ordered[:-1] != ordered[1:]) + 1, [rows]])
    edges = edges[1:] if lacking else edges
    firsts = keys[edges[:-1] if order is None else order[edges[:-1]]]
    return Groups(firsts if levels is None else levels[firsts], edges, order)


def _keys(given: Any, label: str) -> tuple[Array, Array | None]:
    """Integers that sort as the labels do, and the labels that they index unless they are those."""
    dtype = getattr(given, "dtype", None)
    is_integer = isinstance(dtype, np.dtype) and dtype.kind in "iu"
    is_integer |= is_instance(given, "polars", "Series") and dtype.is_integer()  # type: ignore[union-attr]
    if is_integer and not np.ma.is_masked(given):
        values = np.asarray(given)
        if values.ndim == 1 and values.dtype.kind in "iu":
            return values, None
    return encode_labels(given, label)


def _sorted(keys: Array) -> tuple[Array, Array]:
    """A stable order of integers, and integers that are equal where the ordered ones are."""
    bits = len(keys).bit_length()
    if (int(keys.max()) - int(keys.min())) >> (63 - bits) or keys.dtype == np.uint64:
        keys = np.unique(keys, return_inverse=True)[1]
    # To sort each key with its row number in its low bits is several times quicker than argsort.
    tagged = np.subtract(keys, keys.min(), dtype=np.int64)
    tagged <<= bits
    tagged |= np.arange(len(keys))
    tagged.sort()
    order = tagged & (2**bits - 1)
    tagged >>= bits
    return order, tagged


def encode_labels(given: Any, label: str) -> tuple[Array, Array]:
    """Each label's place among the distinct labels, or `MISSING`, and those labels, sorted.

    The rows of a frame or of a matrix count as tuples.
    """
    if table := as_table(given, label):
        return encode_together([table.column(j) for j in range(len(table.names))], label)
    if (found := _coded_by_counting(given)) is not None:
        return found
    if hasattr(given, "factorize"):  # pandas
        codes, distinct = given.factorize()
        return _ranked(codes, np.asarray(distinct))
    if (masked := masked_integers(given)) is not None:
        codes = np.full(len(masked), MISSING)
        codes[~masked.mask], distinct = encode_labels(masked.compressed(), label)
        return codes, distinct
    if isinstance(given, (str, bytes)) or not hasattr(given, "__len__"):
        raise TypeError(f"{label} is {given!r:.60}; give a label for each row")
    if isinstance(given, Sequence):
        values = np.fromiter(given, object, len(given))
    else:
        values = np.asarray(
            given.astype(object).filled(np.nan) if np.ma.is_masked(given) else given
        )
    if values.ndim == 2:
        return encode_together(list(values.T), label)
    if values.ndim != 1:
        raise ValueError(f"{label} has shape {values.shape}; give a label for each row")
    if values.dtype.kind in "biufmM":
        distinct, codes = np.unique(values, return_inverse=True)
        return _ranked(codes, distinct)
    cells = values.tolist()
    try:
        places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    except TypeError as error:
        raise TypeError(f"{label} has an {error}; give numbers, text, dates or tuples") from None
    codes = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
    return _ranked(codes, np.fromiter(places, object, len(places)))


def _coded_by_counting(given: Any) -> tuple[Array, Array] | None:
    """Integers that span no more than their number need neither a sort nor a hash table."""
    dtype = getattr(given, "dtype", None)
    if not (isinstance(dtype, np.dtype) and dtype.kind == "i") or np.ma.is_masked(given):
        return None
    values = np.asarray(given)
    if values.ndim != 1 or not len(values):
        return None
    least = int(values.min())
    if int(values.max()) - least > len(values):
        return None
    steps = np.subtract(values, least, dtype=np.intp)
    occurs = np.bincount(steps) > 0
    return (occurs.cumsum() - 1).take(steps), (occurs.nonzero()[0] + least).astype(dtype)


def _ranked(codes: Array, distinct: Array) -> tuple[Array, Array]:
    """The same codes, for ``distinct`` sorted and rid of what stands for a missing value."""
    if distinct.dtype != object:
        known = np.flatnonzero(distinct == distinct)
        order = known[np.argsort(distinct[known])]
    else:
        cells = distinct.tolist()
        places = [place for place, cell in enumerate(cells) if not _is_missing(cell)]
        try:
            places.sort(key=cells.__getitem__)
        except TypeError:  # kinds that do not compare, such as numbers and text
            places.sort(key=lambda place: repr(cells[place]))
        order = np.array(places, np.intp)
    ranks = np.full(len(distinct) + 1, MISSING)  # the last is for codes that are missing already
    ranks[order] = np.arange(len(order))
    return ranks[codes], _typed(distinct[order])


def _is_missing(cell: object) -> bool:
    equal = cell == cell  # False for NaN and NaT, and NA for pandas' NA
    return cell is None or not (equal is True or equal is np.True_)


def _typed(labels: Array) -> Array:
    """Numbers or strings as an array of their own dtype, if they are all of one kind."""
    if labels.dtype != object or len(kinds := set(map(type, labels))) != 1:
        return labels
    is_plain = issubclass(kinds.pop(), (int, float, str, np.generic))
    typed = np.array(labels.tolist()) if is_plain else labels
    return typed if (typed == labels).all() else labels


def encode_together(columns: list[Any], label: str) -> tuple[Array, Array]:
    """Do what `encode_labels` does, where a row's label is the tuple of several columns."""
    parts = [encode_labels(column, label) for column in columns]
    if len(lengths := {len(codes) for codes, _ in parts}) != 1:
        raise ValueError(f"{label} needs columns of one length, not {sorted(lengths)}")
    if len(parts) == 1:
        return parts[0]
    keys = np.zeros(len(parts[0][0]), np.intp)
    for codes, distinct in parts:
        keys = keys * (len(distinct) + 1) + codes + 1
        _, firsts, keys = np.unique(keys, return_index=True, return_inverse=True)
    is_whole = np.all([codes[firsts] != MISSING for codes, _ in parts], axis=0)
    cells = zip(
        *(as_python_labels(distinct[codes[firsts[is_whole]]]) for codes, distinct in parts),
        strict=True,
    )
    ranks = np.where(is_whole, is_whole.cumsum() - 1, MISSING)
    return ranks[keys], np.fromiter(cells, object, is_whole.sum())


def as_python_labels(labels: Array) -> list[Any]:
    """Labels as Python's own values. Dates stay NumPy's, which could else become integers."""
    return list(labels) if labels.dtype.kind in "mM" else labels.tolist()


def unite_labels(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """The union of two arrays of distinct labels, sorted, and where each one's stand in it."""
    if first.dtype.kind == second.dtype.kind:
        both = np.concatenate([first, second])
    else:  # NumPy would turn numbers into text
        both = np.fromiter(as_python_labels(first) + as_python_labels(second), object)
    codes, union = encode_labels(both, "the groups")
    return union, codes[: len(first)], codes[len(first) :]


def locate_groups(groups: Array | None, given: Any, label: str) -> Array:
    """Where each given label stands among ``groups``."""
    if groups is None:
        raise ValueError(f"{label} needs fits of groups, as fit(X, y, by=labels) makes them")
    codes, distinct = encode_labels(given, label)
    if (codes == MISSING).any():
        raise ValueError(f"{label} has a missing value at row {codes.argmin()}; drop or fill it")
    places = find_labels(groups, distinct)
    if len(unknown := distinct[places == MISSING]):
        raise ValueError(
            f"there is no group {as_python_labels(unknown)[0]!r:.60}; see groups for the labels"
        )
    return places[codes]


def find_labels(known: Array, wanted: Array) -> Array:
    """Return where each wanted label stands among the known ones, or `MISSING`.

    Both are distinct. A label also matches the text that spells it, as in a file.
    """
    union, ours, theirs = unite_labels(known, wanted)
    places = np.full(len(union), MISSING)
    places[ours] = np.arange(len(known))
    places = places[theirs]
    if (is_unknown := places == MISSING).any():
        spelt = match_spellings(as_python_labels(known), as_python_labels(wanted[is_unknown]))
        places[is_unknown] = [MISSING if place is None else place for place in spelt]
    return places
