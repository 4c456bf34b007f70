"""Recognise what holds an argument's values: a table of named columns, or plain values.

No library is imported to do so. An object can only be one of pandas' if pandas is loaded already.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._numerics.arrays import Array
from .checks import Native, check_distinct, find_columns

PandasIndex: TypeAlias = Native

# A frame of fewer values is quicker to copy than to take apart.
_SMALL = 100_000
# The names under which pandas and Dask store an index that has none, in Arrow and Parquet.
STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


class Shaped(Protocol):
    """A frame, a series, a sparse matrix or a Dask collection, of whichever library."""

    @property
    def shape(self) -> object:
        """The lengths of the axes, with the rows first."""


Data: TypeAlias = ArrayLike | Shaped | Mapping[Any, object]


@dataclass(slots=True)
class Table:
    """Named columns. ``column(j)`` returns one of them, as its own library holds it.

    ``to_matrix()`` returns them all as one array if that is cheap, and otherwise None.
    """

    names: tuple[str, ...]
    column: Callable[[int], Native]
    to_matrix: Callable[[], Array | None] = lambda: None
    row_labels: PandasIndex | None = None
    may_be_ragged: bool = False  # as a dict is, whose columns may even be single values
    ndim: ClassVar[int] = 2

    def drop(self, names: Collection[object]) -> Table:
        """Return the table without any columns of these names."""
        kept = [name for name in self.names if name not in names]
        return self if len(kept) == len(self.names) else self.select(kept, "the frame")

    def select(self, names: Collection[str], label: str) -> Table:
        """Return the table of these columns, in this order. Refuse a name that it lacks."""
        if tuple(names) == self.names:
            return self
        levels = () if self.row_labels is None else self.row_labels.names
        for name in levels:
            if name in names and name not in self.names:
                raise ValueError(
                    f"{label} has no column {name!r}, but only an index level of that name; "
                    "make that a column with reset_index()"
                )
        places = find_columns(names, self.names, label)
        return Table(tuple(names), lambda j: self.column(places[j]), row_labels=self.row_labels)


@dataclass(slots=True)
class Values:
    """Anything that is no table: an array, nested lists, a sparse matrix or a single column.

    ``is_column`` marks one column that may hold more than numbers, such as dates or categories.
    """

    data: Native
    name: str | None = None
    row_labels: PandasIndex | None = None
    is_column: bool = False

    @property
    def ndim(self) -> int:
        """The number of axes, where the data tell it."""
        return getattr(self.data, "ndim", 1)


Recognised: TypeAlias = Table | Values


def recognise(data: Native, label: str) -> Recognised:
    """Find out what an argument is. All later steps work on the answer, and do not ask again."""
    if type(data) is list:
        return Values(data)
    if type(data) is np.ndarray and not data.dtype.names:
        return Values(data, None, None, data.ndim == 1 and data.dtype.kind in "mM")
    if isinstance(data, (Table, Values)):
        return data
    if is_dask(data):
        raise TypeError(
            f"{label} is a Dask collection, which this call would load whole; use mmse.fit or "
            "mmse.distributed.moments, or apply the call to each block"
        )
    if table := as_table(data, label):
        return table
    return Values(data, _get_name(data), get_row_labels(data), _is_column(data))


def _is_column(data: Native) -> bool:
    if hasattr(data, "name") and len(data.shape) == 1:
        return True
    is_arrow = hasattr(data, "null_count")
    return is_arrow or is_instance(data, "pandas.api.extensions", "ExtensionArray")


def is_instance(data: object, module: str, kind: str) -> bool:
    """Do what ``isinstance`` does, without importing a library that the caller has not."""
    return isinstance(data, getattr(sys.modules.get(module), kind, ()))


def is_pandas(data: object) -> bool:
    """Tell whether ``data`` is a pandas series or frame."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, (pandas.Series, pandas.DataFrame))


def is_data_array(data: object) -> bool:
    """Tell whether ``data`` is one of xarray's labelled arrays."""
    return is_instance(data, "xarray", "DataArray")


def is_sparse(data: object) -> bool:
    """Tell whether ``data`` is a SciPy sparse matrix or array."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(data)


def is_dask(data: Native) -> bool:
    """Tell whether ``data`` is a Dask collection, or one of xarray's or pint's that wraps one."""
    if type(data) is np.ndarray or data is None or not hasattr(type(data), "__dask_graph__"):
        return False
    return "dask" in type(data).__module__ or data.__dask_graph__() is not None


def is_single_value(value: object) -> bool:
    """Tell whether ``value`` is what one cell of a table holds."""
    shape = getattr(value, "shape", None)
    if shape is not None:
        return shape == ()
    is_collection = hasattr(value, "__len__") or hasattr(value, "__array__")
    return isinstance(value, (str, bytes)) or not is_collection


def get_row_labels(data: Native) -> PandasIndex | None:
    """Return the pandas index that labels the rows of ``data``, or None."""
    if isinstance(data, (Table, Values)):
        return data.row_labels
    if is_pandas(data):
        return data.index
    return data.indexes.get(data.dims[0]) if is_data_array(data) and data.ndim else None


def _get_name(data: object) -> str | None:
    """Return the name that a single column carries, if any."""
    name = getattr(data, "name", None)
    return None if name is None or name == "" else str(name)


def as_table(data: Native, label: str) -> Table | None:
    """View anything that names its columns as a table. Return None for anything else."""
    if isinstance(data, Table):
        return data
    if isinstance(data, Values) or (type(data) is np.ndarray and not data.dtype.names):
        return None
    if is_pandas(data):
        return _view_pandas(data, label) if data.ndim == 2 else None
    if isinstance(data, Mapping) and not is_sparse(data):
        return _view_mapping(data, label)
    if isinstance(data, tuple) and hasattr(data, "_fields"):
        return Table(data._fields, data.__getitem__, may_be_ragged=True)
    if fields := getattr(getattr(data, "dtype", None), "names", None):
        return Table(fields, lambda j: data[fields[j]], may_be_ragged=isinstance(data, np.void))
    if is_data_array(data) and data.ndim == 2 and data.dims[1] in data.indexes:
        names = check_distinct(data.indexes[data.dims[1]], label)
        return Table(names, lambda j: data[:, j], row_labels=get_row_labels(data))
    if is_instance(data, "polars", "DataFrame"):  # to go through narwhals would slow a small fit
        table = Table(tuple(data.columns), data.to_series, lambda: _copy_small(data, data.dtypes))
        return _drop_stored_indexes(table)
    return _view_other_frame(data, label) if hasattr(type(data), "schema") else None


def _view_pandas(frame: Native, label: str) -> Table:
    names = check_distinct(frame.columns.tolist(), label)
    return Table(
        names, lambda j: frame[frame.columns[j]], lambda: _get_pandas_matrix(frame), frame.index
    )


def _view_mapping(mapping: Native, label: str) -> Table:
    has_one_dimension = is_instance(mapping, "xarray", "Dataset") and len(mapping.sizes) == 1
    row_labels = mapping.indexes.get(next(iter(mapping.sizes))) if has_one_dimension else None
    columns = list(mapping.values())
    names = check_distinct(mapping, label)
    return Table(names, columns.__getitem__, row_labels=row_labels, may_be_ragged=True)


def _view_other_frame(data: Native, label: str) -> Table | None:
    """View an Arrow table, or any other frame that narwhals knows."""
    import narwhals

    if is_instance(data, "pyarrow", "RecordBatch"):
        data = sys.modules["pyarrow"].table(data)
    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise TypeError(f"{label} is a lazy frame; collect it first")
    if not isinstance(frame, narwhals.DataFrame):
        return None
    names = check_distinct(frame.columns, label)
    categories = list_stored_categories(data.schema)

    def get_column(j: int) -> Native:
        column = frame.get_column(names[j]).to_native()
        return restore_category(column) if names[j] in categories else column

    def to_matrix() -> Array | None:
        return None if categories else _copy_small(frame, frame.schema.dtypes())

    return _drop_stored_indexes(Table(names, get_column, to_matrix))


def list_stored_categories(schema: Native) -> list[str]:
    """Return the columns that pandas wrote as categories. Parquet keeps only text ones as such."""
    columns = (getattr(schema, "pandas_metadata", None) or {}).get("columns", ())
    return [each.get("field_name") for each in columns if each.get("pandas_type") == "categorical"]


def restore_category(column: Native) -> Native:
    """Encode an Arrow column as a dictionary with sorted levels, unless it is one already."""
    if hasattr(column.type, "index_type") or hasattr(column.type, "extension_name"):
        return column
    return sys.modules["pyarrow"].array(
        column.to_pandas(integer_object_nulls=True).astype("category")
    )


def _drop_stored_indexes(table: Table) -> Table:
    stored = list(filter(STORED_INDEX.fullmatch, table.names))
    return table.drop(stored) if stored else table


def _get_pandas_matrix(frame: Native) -> Array | None:
    """Return a frame of one NumPy dtype as an array, unless that would copy a large one."""
    dtypes = set(frame.dtypes.tolist())
    if len(dtypes) != 1 or not isinstance(dtypes.pop(), np.dtype):
        return None
    if len(frame.index) * len(frame.columns) >= _SMALL:
        row = frame.iloc[:1].to_numpy()
        cell = frame.iloc[:1, 0].to_numpy()
        if not np.may_share_memory(row, cell):  # its columns lie apart
            return None
    return frame.to_numpy()


def _copy_small(frame: Native, dtypes: list[Native]) -> Array | None:
    """Copy a small frame of numbers of one dtype into an array, if that keeps the dtype."""
    rows, width = frame.shape
    if len(set(dtypes)) != 1 or rows * width >= _SMALL:
        return None
    if dtypes[0].is_float():
        return frame.to_numpy()
    if not dtypes[0].is_integer() or str(dtypes[0]).endswith("128"):
        return None
    matrix = frame.to_numpy()
    return matrix if matrix.dtype.kind in "iu" else None  # with a gap they have become floats
