"""What pandas, Polars and Arrow hold in one column, and NumPy alone would misread.

NumPy would take a category for its values, round integers that have gaps, and give a null in an
Arrow dictionary some other row's level.
"""

from __future__ import annotations

import sys

import numpy as np

from .._numerics.arrays import Array
from .frames import Native, is_data_array, is_instance
from .parts import MISSING


def standardise_column(column: Native) -> Native:
    """Return a column as a pandas or Polars series or a chunked Arrow array, if it is akin to one.

    Arrays and lists are returned as they are.
    """
    if type(column) is np.ndarray or type(column) is list:
        return column
    if is_instance(column, "pandas", "Series"):
        if not hasattr(column.dtype, "pyarrow_dtype"):
            return column
        column = column.array.__arrow_array__()
    if is_instance(column, "polars", "Series"):
        return _narrow_integers(column)
    if is_instance(column, "pyarrow", "Array"):
        column = sys.modules["pyarrow"].chunked_array([column])
    if is_instance(column, "pyarrow", "ChunkedArray"):
        if str(column.type) != "string_view":
            return column
        # Few of Arrow's functions take this type, and in version 16 not even its cast does.
        return sys.modules["pyarrow"].chunked_array([column.to_pylist()], "large_string")
    if is_instance(column, "pandas", "MultiIndex"):
        column = column.to_flat_index()
    if is_data_array(column):
        return standardise_column(column.data)
    is_extension = is_instance(column, "pandas.api.extensions", "ExtensionArray")
    if is_extension or is_instance(column, "pandas", "Index"):
        return standardise_column(sys.modules["pandas"].Series(column, copy=False))
    return column


def _narrow_integers(series: Native) -> Native:
    """Cast Polars' integers of 128 bits, which NumPy lacks, to 64 bits or else to Python's own."""
    if series.dtype.is_float() or str(series.dtype) not in ("Int128", "UInt128"):
        return series
    narrow = series.cast(int, strict=False)
    is_whole = narrow.null_count() == series.null_count()
    return narrow if is_whole else np.array(series.to_list(), object)


def is_arrow_like(column: object) -> bool:
    """Tell whether a standardised column is Polars' or Arrow's."""
    return is_instance(column, "polars", "Series") or is_instance(column, "pyarrow", "ChunkedArray")


def read_levels(column: Native) -> tuple[Array, list[object]] | None:
    """Return the codes and the levels of a category, or of Polars' or Arrow's text.

    A row without a level has the code `MISSING`. Levels are in a category's own order, if it has
    one, and else sorted. The answer is None for any other column.
    """
    if is_instance(column, "pandas", "Series"):
        is_category = column.dtype.name == "category"
        return (column.array.codes, column.dtype.categories.tolist()) if is_category else None
    if not is_arrow_like(column):
        return None
    if hasattr(getattr(column, "type", None), "index_type"):
        return _read_arrow_dictionary(column)
    import narwhals

    series = narwhals.from_native(column, series_only=True)
    if series.dtype not in (narwhals.String, narwhals.Categorical, narwhals.Enum):
        return None
    text = series.cast(narwhals.String)
    if isinstance(series.dtype, narwhals.Enum):
        levels = list(series.dtype.categories)
    else:
        levels = sorted(text.drop_nulls().unique().to_list())
    if not levels:
        return np.full(len(series), MISSING), []
    codes = text.replace_strict(levels, range(len(levels)), return_dtype=narwhals.Int32)
    return codes.fill_null(MISSING).to_numpy(), list(levels)


def _read_arrow_dictionary(column: Native) -> tuple[Array, list[object]]:
    """Unite the chunks' dictionaries. Arrow's own way to do so refuses one that holds a null."""
    places: dict[object, int] = {}
    codes = [np.zeros(0, np.int32)]
    dictionary, lookup = None, codes[0]
    for chunk in column.chunks:
        if dictionary is None or not chunk.dictionary.equals(dictionary):
            dictionary = chunk.dictionary
            found = [
                MISSING
                if level is None or level != level
                else places.setdefault(level, len(places))
                for level in _list_arrow_values(dictionary)
            ]
            lookup = np.array([*found, MISSING], np.int32)  # a null index picks the last entry
        codes.append(lookup.take(chunk.indices.cast("int64").fill_null(-1).to_numpy()))
    return np.concatenate(codes), list(places)


def _list_arrow_values(values: Native) -> list[object]:
    return values.to_pandas().tolist() if is_pandas_extension(values) else values.to_pylist()


def is_pandas_extension(column: Native) -> bool:
    """Tell whether Arrow holds pandas' periods or intervals, whose storage alone means nothing."""
    return getattr(getattr(column, "type", None), "extension_name", "").startswith("pandas.")


def read_masked_integers(column: Native) -> np.ma.MaskedArray | None:
    """Return integers that have gaps as a masked array, with all their bits. Else return None."""
    if np.ma.isMaskedArray(column):
        is_integer = column.dtype.kind in "iu" and column.ndim == 1
        return column if is_integer and column.mask.any() else None
    if isinstance(getattr(column, "dtype", None), np.dtype):  # which has no integers with gaps
        return None
    if not is_arrow_like(column) and not is_instance(column, "pandas", "Series"):
        return None
    import narwhals

    series = narwhals.from_native(column, series_only=True)
    if not series.dtype.is_integer() or not series.null_count():
        return None
    return np.ma.array(series.fill_null(0).to_numpy(), mask=series.is_null().to_numpy())
