"""What other libraries' objects hold: named columns, and plain values."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._numerics.arrays import Array
from .checks import check_distinct

# A frame of fewer values is quicker to copy than to take apart.
_SMALL = 100_000
# The names under which pandas and Dask store an index that has none, in Arrow and Parquet.
_STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


class Shaped(Protocol):
    """A frame, a series, a sparse matrix or a Dask collection, of whichever library."""

    @property
    def shape(self) -> Any:
        """Rows first."""


Data: TypeAlias = ArrayLike | Shaped | Mapping[Any, Any]


class Table(NamedTuple):
    """Named columns. ``whole`` gives them as one array, or None unless that is cheap."""

    names: tuple[str, ...]
    column: Callable[[int], Any]
    whole: Callable[[], Array | None] = lambda: None
    row_labels: Any = None

    def drop(self, names: Collection[object]) -> Table:
        """Return the table without any columns of these names."""
        kept = [j for j, name in enumerate(self.names) if name not in names]
        if len(kept) == len(self.names):
            return self
        left = tuple(self.names[j] for j in kept)
        return Table(left, lambda j: self.column(kept[j]), row_labels=self.row_labels)


def is_instance(data: object, module: str, kind: str) -> bool:
    """``isinstance``, without importing a library that the caller has not."""
    return isinstance(data, getattr(sys.modules.get(module), kind, ()))


def is_sparse(data: object) -> bool:
    """Whether ``data`` is a SciPy sparse matrix or array."""
    return any(is_instance(data, "scipy.sparse", kind) for kind in ("sparray", "spmatrix"))


def is_dask(data: Any) -> bool:
    """Whether ``data`` is a Dask collection. xarray and pint only pass on what their data is."""
    if type(data) is np.ndarray or data is None or not hasattr(type(data), "__dask_graph__"):
        return False
    return "dask" in type(data).__module__ or data.__dask_graph__() is not None


def as_table(data: Any, label: str) -> Table | None:
    """The columns of anything that names them."""
    if type(data) is np.ndarray and not data.dtype.names:
        return None
    if isinstance(data, Table):
        return data
    if is_instance(data, "pandas", "DataFrame"):
        names = check_distinct(data.columns.tolist(), label)
        return Table(
            names, lambda j: data[data.columns[j]], lambda: _one_pandas_array(data), data.index
        )
    if isinstance(data, Mapping) and not is_sparse(data):
        return Table(check_distinct(data, label), list(data.values()).__getitem__)
    if isinstance(data, tuple) and hasattr(data, "_fields"):
        return Table(data._fields, data.__getitem__)
    if fields := getattr(getattr(data, "dtype", None), "names", None):
        return Table(fields, lambda j: data[fields[j]])
    if is_instance(data, "xarray", "DataArray") and data.ndim == 2 and data.dims[1] in data.indexes:
        names = check_distinct(data.indexes[data.dims[1]], label)
        return Table(names, lambda j: data[:, j], row_labels=data.indexes.get(data.dims[0]))
    if is_instance(data, "polars", "DataFrame") and not _stored_indexes(data.columns):
        # To wrap it would add a third to a small fit.
        return Table(tuple(data.columns), data.to_series, lambda: _one_array(data, data.dtypes))
    if is_instance(data, "pyarrow", "RecordBatch"):
        data = sys.modules["pyarrow"].table(data)
    if not hasattr(type(data), "schema"):  # spares arrays the import
        return None
    import narwhals

    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise TypeError(f"{label} is a lazy frame; collect it first")
    if not isinstance(frame, narwhals.DataFrame):
        return None
    frame = frame.drop(_stored_indexes(frame.columns))
    names = check_distinct(frame.columns, label)
    return Table(
        names,
        lambda j: frame.get_column(names[j]).to_native(),
        lambda: _one_array(frame, frame.schema.dtypes()),
    )


def _stored_indexes(names: list[str]) -> list[str]:
    return list(filter(_STORED_INDEX.fullmatch, names))


def _one_pandas_array(frame: Any) -> Array | None:
    dtypes = set(frame.dtypes.tolist())
    if len(dtypes) != 1 or not isinstance(dtypes.pop(), np.dtype):
        return None
    if len(frame.index) * len(frame.columns) >= _SMALL:
        row = frame.iloc[:1].to_numpy()
        cell = frame.iloc[:1, 0].to_numpy()
        if not np.may_share_memory(row, cell):  # its columns lie apart
            return None
    return frame.to_numpy()


def _one_array(frame: Any, dtypes: list[Any]) -> Array | None:
    rows, width = frame.shape
    is_alike = len(set(dtypes)) == 1 and dtypes[0].is_numeric()
    return frame.to_numpy() if is_alike and rows * width < _SMALL else None


def masked_integers(data: Any) -> Any:
    """A column of integers that has gaps, as a masked array with all their bits. Else None."""
    if np.ma.isMaskedArray(data):
        is_integer = data.dtype.kind in "iu" and data.ndim == 1
        return data if is_integer and data.mask.any() else None
    if not hasattr(data, "null_count") and not is_instance(data, "pandas", "Series"):
        return None
    if isinstance(getattr(data, "dtype", None), np.dtype):  # which has no integers with gaps
        return None
    import narwhals

    if is_instance(data, "pyarrow", "Array"):
        data = sys.modules["pyarrow"].chunked_array([data])
    column = narwhals.from_native(data, series_only=True, pass_through=True)
    if not (isinstance(column, narwhals.Series) and column.dtype.is_integer()):
        return None
    if not column.null_count():
        return None
    return np.ma.array(column.fill_null(0).to_numpy(), mask=column.is_null().to_numpy())


def series_name(data: Any) -> str | None:
    """The name that a single column carries, if any."""
    name = getattr(data, "name", None)
    return None if name is None or name == "" else str(name)
