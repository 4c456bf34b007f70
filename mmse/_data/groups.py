"""From a label for each row to the rows of each label."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._numerics.arrays import Array, Index
from .frames import Native, as_table, is_instance
from .native import is_pandas_extension, read_levels, read_masked_integers, standardise_column
from .parts import MISSING, Labels
from .spelling import match_spellings


class RowLabels(NamedTuple):
    """Row i has the label ``labels[codes[i]]``, or none if its code is `MISSING`."""

    codes: Array
    labels: Array
    names: tuple[str, ...] = ()  # of the columns that held the labels, if they had names

    def take(self, rows: Index) -> RowLabels:
        """Return the labels of some rows."""
        return self._replace(codes=self.codes[rows])


class Groups(NamedTuple):
    """Group k has the label ``labels[k]``, and the rows ``order[edges[k]:edges[k + 1]]``.

    Labels are sorted, and a group's rows keep their order. ``order`` is None if the rows are sorted
    by label already. Rows that lack a label come before the first edge.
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

    def locate_rows(self, group: int) -> Array:
        """Return the row numbers of one group."""
        start, stop = self.edges[group : group + 2]
        return np.arange(start, stop) if self.order is None else self.order[start:stop]


def group_rows(given: object, label: str) -> Groups:
    """Group rows by labels of any kind."""
    # Integers sort as they are, which saves encoding them.
    integers = _view_integers(standardise_column(given))
    keys, levels = encode_labels(given, label) if integers is None else (integers, None)
    if not len(keys):
        return Groups(keys, np.zeros(1, int), None)
    order, ordered = (None, keys) if (keys[:-1] <= keys[1:]).all() else _sort_stably(keys)
    changes = np.flatnonzero(ordered[:-1] != ordered[1:]) + 1
    edges = np.concatenate([[0], changes, [len(keys)]])
    if levels is not None and keys.min() == MISSING:
        edges = edges[1:]
    firsts = keys[edges[:-1] if order is None else order[edges[:-1]]]
    return Groups(firsts if levels is None else levels[firsts], edges, order)


def _view_integers(column: Native) -> Array | None:
    """Return a column of integers without gaps as an array. Return None for anything else."""
    dtype = getattr(column, "dtype", None)
    if is_instance(column, "polars", "Series"):
        is_integer = column.dtype.is_integer()
    else:
        is_integer = isinstance(dtype, np.dtype) and dtype.kind in "iu"
    if not is_integer or np.ma.is_masked(column):
        return None
    values = np.asarray(column)
    return values if values.ndim == 1 and values.dtype.kind in "iu" else None


def _sort_stably(keys: Array) -> tuple[Array, Array]:
    """Return the stable order of integers, and numbers that change where the sorted ones do."""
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


def encode_labels(given: Native, label: str) -> tuple[Array, Array]:
    """Return each label's place among the distinct labels, or `MISSING`, and those labels, sorted.

    The rows of a frame or of a matrix count as tuples.
    """
    if table := as_table(given, label):
        return encode_together([table.column(j) for j in range(len(table.names))], label)
    if isinstance(given, Labels):  # as files give their text
        return _encode_category(given.codes, given.levels)
    column = standardise_column(given)
    if is_pandas_extension(column):
        column = column.to_pandas()
    if (integers := _view_integers(column)) is not None:
        return _encode_integers(integers)
    if hasattr(column, "factorize"):  # pandas
        codes, distinct = column.factorize()
        return _sort_labels(codes, np.asarray(distinct))
    if (category := read_levels(column)) is not None:
        return _encode_category(*category)
    if (masked := read_masked_integers(column)) is not None:
        codes = np.full(len(masked), MISSING)
        codes[~masked.mask], distinct = _encode_integers(masked.compressed())
        return codes, distinct
    return _encode_array(_as_label_array(column, label), label)


def _as_label_array(given: Native, label: str) -> Array:
    if isinstance(given, (str, bytes)) or not hasattr(given, "__len__"):
        raise TypeError(f"{label} is {given!r:.60}; give a label for each row")
    if isinstance(given, Sequence):
        return np.fromiter(given, object, len(given))  # so that a tuple stays one label
    return np.asarray(given.astype(object).filled(np.nan) if np.ma.is_masked(given) else given)


def _encode_array(values: Array, label: str) -> tuple[Array, Array]:
    if values.ndim == 2:
        return encode_together(list(values.T), label)
    if values.ndim != 1:
        raise ValueError(f"{label} has shape {values.shape}; give a label for each row")
    if values.dtype.kind in "biufmM":
        distinct, codes = np.unique(values, return_inverse=True)
        return _sort_labels(codes, distinct)
    cells = values.tolist()
    try:
        places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    except TypeError as error:
        raise TypeError(f"{label} has an {error}; give numbers, text, dates or tuples") from None
    codes = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
    return _sort_labels(codes, np.fromiter(places, object, len(places)))


def _encode_integers(values: Array) -> tuple[Array, Array]:
    """Encode integers. If their range is no wider than their number, count them and do not sort."""
    if not len(values) or values.dtype.kind == "u" or _measure_range(values) > len(values):
        distinct, codes = np.unique(values, return_inverse=True)
        return codes, distinct
    least = int(values.min())
    steps = np.subtract(values, least, dtype=np.intp)
    occurs = np.bincount(steps) > 0
    return (occurs.cumsum() - 1).take(steps), (occurs.nonzero()[0] + least).astype(values.dtype)


def _measure_range(values: Array) -> int:
    return int(values.max()) - int(values.min())


def _encode_category(codes: Array, levels: Sequence[object]) -> tuple[Array, Array]:
    """Encode a category, without the levels that no row has."""
    cells = np.fromiter(levels, object, len(levels))
    counts = np.bincount(np.add(codes, 1, dtype=np.intp), minlength=len(levels) + 1)[1:]
    cells[counts == 0] = None
    return _sort_labels(codes, cells)


def _sort_labels(codes: Array, distinct: Array) -> tuple[Array, Array]:
    """Sort the distinct labels, leave out any that mean "missing", and renumber the codes."""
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
    return ranks[codes], _narrow_dtype(distinct[order])


def _is_missing(cell: object) -> bool:
    equal = cell == cell  # False for NaN and NaT, and NA for pandas' NA
    return cell is None or not (equal is True or equal is np.True_)


def _narrow_dtype(labels: Array) -> Array:
    """Give numbers or strings their own dtype in place of ``object``, if all are of one kind."""
    kinds = set(map(type, labels)) if labels.dtype == object else set()
    if len(kinds) != 1 or not issubclass(kinds.pop(), (int, float, str, np.generic)):
        return labels
    narrow = np.array(labels.tolist())
    return narrow if (narrow == labels).all() else labels


def encode_together(columns: Sequence[object], label: str) -> tuple[Array, Array]:
    """Do what `encode_labels` does, where a row's label is the tuple of several columns."""
    parts = [encode_labels(column, label) for column in columns]
    lengths = {len(codes) for codes, _ in parts}
    if len(lengths) != 1:
        raise ValueError(f"{label} needs columns of one length, not {sorted(lengths)}")
    if len(parts) == 1:
        return parts[0]
    keys = np.zeros(lengths.pop(), np.intp)
    for codes, distinct in parts:
        keys, combinations = _encode_integers(keys * (len(distinct) + 1) + codes + 1)
    examples = np.zeros(len(combinations), np.intp)  # a row that has each combination
    examples[keys] = np.arange(len(keys))
    is_complete = np.all([codes[examples] != MISSING for codes, _ in parts], axis=0)
    cells = [as_python_labels(distinct[codes[examples[is_complete]]]) for codes, distinct in parts]
    ranks = np.where(is_complete, is_complete.cumsum() - 1, MISSING)
    return ranks[keys], np.fromiter(zip(*cells, strict=True), object, is_complete.sum())


def as_python_labels(labels: Array) -> list[Native]:
    """Return labels as Python's own values. Dates stay NumPy's, lest they become integers."""
    return list(labels) if labels.dtype.kind in "mM" else labels.tolist()


def unite_labels(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """Return the sorted union of two sets of labels, and the places in it of each set's labels."""
    if first.dtype.kind == second.dtype.kind:
        both = np.concatenate([first, second])
    else:  # NumPy would turn numbers into text
        both = np.fromiter(as_python_labels(first) + as_python_labels(second), object)
    codes, union = encode_labels(both, "the groups")
    return union, codes[: len(first)], codes[len(first) :]


def locate_groups(groups: Array | None, given: object, label: str) -> Array:
    """Return the place among ``groups`` of each given label. Refuse one that is not there."""
    if groups is None:
        raise ValueError(f"{label} needs fits of groups, as fit(X, y, by=labels) makes them")
    codes, distinct = encode_labels(given, label)
    if (codes == MISSING).any():
        raise ValueError(f"{label} has a missing value at row {codes.argmin()}; drop or fill it")
    places = find_labels(groups, distinct)
    unknown = as_python_labels(distinct[places == MISSING])
    if unknown:
        raise ValueError(f"there is no group {unknown[0]!r:.60}; see groups for the labels")
    return places[codes]


def find_labels(known: Array, wanted: Array) -> Array:
    """Return where each wanted label stands among the known ones, or `MISSING`.

    Both are distinct. A label also matches the text that spells it, as in a file.
    """
    if wanted is known:  # as in a later pass over the same rows, where sorting again would be slow
        return np.arange(len(known))
    union, ours, theirs = unite_labels(known, wanted)
    places = np.full(len(union), MISSING)
    places[ours] = np.arange(len(known))
    places = places[theirs]
    if (is_unknown := places == MISSING).any():
        spelt = match_spellings(as_python_labels(known), as_python_labels(wanted[is_unknown]))
        places[is_unknown] = [MISSING if place is None else place for place in spelt]
    return places
