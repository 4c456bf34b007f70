"""Labelled arguments are paired only where their labels agree."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

from .checks import find_columns, format_names
from .frames import Table, is_instance


def _is_pandas(data: object) -> bool:
    return is_instance(data, "pandas", "Series") or is_instance(data, "pandas", "DataFrame")


def get_row_labels(data: Any) -> Any:
    """The pandas index that labels the rows of ``data``, or None."""
    if isinstance(data, Table):
        return data.row_labels
    if is_instance(data, "xarray", "DataArray"):
        return data.indexes.get(data.dims[0]) if data.ndim else None
    return data.index if _is_pandas(data) else None


def check_same_labels(labelled: Iterable[tuple[str, Any]]) -> Any:
    """The one index of several named ones, or None. Rows are paired only where labels agree."""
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


def reorder_by_labels(given: Any, labels: Sequence[Any] | None, what: str, axis: int = 0) -> Any:
    """A pandas object with one axis in the order of ``labels``. Anything else is left as it is.

    Other labels are refused, unless either side has merely 0, 1, …, or there is just one.
    """
    if not _is_pandas(given) or labels is None or axis >= given.ndim:
        return given
    own, wanted = ([str(label) for label in each] for each in (given.axes[axis], labels))
    if own == wanted or len(own) == len(wanted) == 1:
        return given
    if sorted(own) == sorted(set(wanted)):
        return given.take(find_columns(wanted, own, what), axis=axis)
    if _are_numbering(own) or _are_numbering(wanted):
        return given
    raise ValueError(
        f"{what} is labelled {format_names(own)}, not {format_names(wanted)}; relabel it, "
        "or pass .to_numpy() to go by position"
    )


def _are_numbering(labels: list[str]) -> bool:
    return labels == list(map(str, range(len(labels))))


def reorder_covariance(given: Any, labels: Sequence[Any] | None, what: str) -> Any:
    """`reorder_by_labels` for a series of variances, or for both axes of a frame."""
    return reorder_by_labels(reorder_by_labels(given, labels, what), labels, what, axis=1)


def get_text_columns(data: Any) -> list[str] | None:
    """The names of a pandas frame's columns, if they are text."""
    is_frame = is_instance(data, "pandas", "DataFrame")
    return list(data.columns) if is_frame and data.columns.inferred_type == "string" else None


def check_axes(**named: Any) -> None:
    """Refuse xarray's arrays whose common dimensions differ in their order or their labels."""
    arrays = [pair for pair in named.items() if is_instance(pair[1], "xarray", "DataArray")]
    for (first, a), (second, b) in combinations(arrays, 2):
        common = [dim for dim in a.dims if dim in b.dims]
        if common != [dim for dim in b.dims if dim in common]:
            raise ValueError(
                f"{first} has the dimensions {a.dims}, {second} {b.dims}; transpose one"
            )
        for dim in common:
            check_same_labels([(first, a.indexes.get(dim)), (second, b.indexes.get(dim))])
