"""Labelled arguments are paired only where their labels agree."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import TypeVar

from .checks import find_columns, format_names
from .frames import Native, PandasIndex, get_row_labels, is_data_array, is_instance, is_pandas

Given = TypeVar("Given")


def check_same_labels(labelled: Iterable[tuple[str, PandasIndex | None]]) -> PandasIndex | None:
    """Return the index that some named arguments share, or None. Refuse indexes that differ."""
    indexes = [(name, index) for name, index in labelled if index is not None]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        if index is first or first.equals(index):
            continue
        if len(first) == len(index) and set(first) == set(index):
            problem, remedy = "the same index in different orders", "b.loc[a.index]"
        else:
            problem, remedy = "different indexes", 'a.align(b, join="inner", axis=0)'
        raise ValueError(
            f"{first_name} and {name} have {problem}; align them, as with {remedy}, "
            "or pass .to_numpy() to pair rows by position"
        )
    return indexes[0][1] if indexes else None


def check_paired(**named: object) -> None:
    """Refuse arguments whose rows are labelled, and labelled differently."""
    check_same_labels((name, get_row_labels(data)) for name, data in named.items())


def reorder_by_labels(
    given: Given, labels: Sequence[object] | None, what: str, axis: int = 0
) -> Given:
    """Put one axis of a pandas object in the order of ``labels``. Leave anything else as it is.

    Other labels are refused, unless either side is merely numbered 0, 1, …, or has just one label.
    """
    frame: Native = given
    if not is_pandas(frame) or labels is None or axis >= frame.ndim:
        return given
    own = [str(label) for label in frame.axes[axis]]
    wanted = [str(label) for label in labels]
    if own == wanted or len(own) == len(wanted) == 1:
        return given
    if sorted(own) == sorted(set(wanted)):
        return frame.take(find_columns(wanted, own, what), axis=axis)
    if _are_numbering(own) or _are_numbering(wanted):
        return given
    raise ValueError(
        f"{what} is labelled {format_names(own)}, not {format_names(wanted)}; relabel it, "
        "or pass .to_numpy() to go by position"
    )


def _are_numbering(labels: list[str]) -> bool:
    return labels == list(map(str, range(len(labels))))


def reorder_covariance(given: Given, labels: Sequence[object] | None, what: str) -> Given:
    """Apply `reorder_by_labels` to a series of variances, or to both axes of a frame."""
    return reorder_by_labels(reorder_by_labels(given, labels, what), labels, what, axis=1)


def get_text_columns(data: Native) -> list[str] | None:
    """Return the names of a pandas frame's columns, if they are text."""
    is_frame = is_instance(data, "pandas", "DataFrame")
    return list(data.columns) if is_frame and data.columns.inferred_type == "string" else None


def check_dimensions(**named: Native) -> None:
    """Refuse xarray's arrays in which a dimension of one name differs in labels or in length."""
    arrays = [pair for pair in named.items() if is_data_array(pair[1])]
    for (first, a), (second, b) in combinations(arrays, 2):
        for dim in (dim for dim in a.dims if dim in b.dims):
            check_same_labels([(first, a.indexes.get(dim)), (second, b.indexes.get(dim))])
            if a.sizes[dim] != b.sizes[dim]:
                raise ValueError(
                    f"the dimension {dim!r} has length {a.sizes[dim]:,} in {first} and "
                    f"{b.sizes[dim]:,} in {second}; align them"
                )


def check_axes(**named: Native) -> None:
    """Do what `check_dimensions` does, and refuse common dimensions in different orders too."""
    arrays = [pair for pair in named.items() if is_data_array(pair[1])]
    for (first, a), (second, b) in combinations(arrays, 2):
        if [dim for dim in a.dims if dim in b.dims] != [dim for dim in b.dims if dim in a.dims]:
            raise ValueError(
                f"{first} has the dimensions {a.dims}, {second} {b.dims}; transpose one"
            )
    check_dimensions(**named)
