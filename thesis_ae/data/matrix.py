"""Validation of arrays, sparse matrices and data frames, without a dense copy of large ones."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from thesis_ae.data.column_names import ColumnNames, check_unique_names, format_label, match_names
from thesis_ae.data.types import Array
from thesis_ae.errors import UserError

type Converters = Mapping[int, Callable[[list[Any]], Array]]

MAX_STACKED_ELEMENTS = 2**23  # up to this size, columns are faster as one contiguous array


@dataclass(frozen=True)
class ColumnMatrix:
    """A matrix stored as one array per column, each with its own dtype."""

    arrays: Sequence[Array]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.arrays[0]), len(self.arrays)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*{array.dtype for array in self.arrays})

    def __getitem__(self, rows: slice | Array) -> Array:
        return np.stack([array[rows] for array in self.arrays]).T


def stack_columns(arrays: Sequence[Array]) -> Any:
    """Return the matrix with the columns `arrays`: an array if small, else a `ColumnMatrix`."""
    matrix = ColumnMatrix(arrays)
    is_small = math.prod(matrix.shape) <= MAX_STACKED_ELEMENTS
    return np.ascontiguousarray(matrix[:]) if is_small else matrix


def to_dense(values: Any) -> Array:
    """Return an array, a memory map or a sparse matrix as an array."""
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values)


def is_data_frame(X: Any) -> bool:
    """Return whether `X` is a data frame or an Arrow table, without importing their libraries."""
    return hasattr(X, "columns")


def has_range_labels(X: Any) -> bool:
    """Return whether `X` is a data frame whose labels are 0 to n - 1, in any order."""
    if not is_data_frame(X):
        return False
    labels = get_labels(X)
    return {label for label in labels if type(label) is int} == set(range(len(labels)))


def get_image_shape(shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """Return the shape of one image if `shape` is that of grayscale or RGB images, else None."""
    return shape[1:] if len(shape) == 3 or shape[3:] == (3,) else None


def as_matrix(
    X: Any, expected_names: ColumnNames = None, converters: Converters | None = None
) -> tuple[Any, ColumnNames]:
    """Convert `X` to a numeric matrix that `Rows` accepts.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_samples, ...)
        Axes after the first are flattened. Masked entries, None and `pandas.NA` become NaN.
    expected_names : tuple of str, default=None
        The columns to select from a data frame, in order. A frame with pandas' default labels
        (0 to n - 1, in order) that does not have these names is taken by position.
    converters : mapping of int to callable, default=None
        By the position of a selected column, a function from the list of its values to numbers.

    Returns
    -------
    matrix : ndarray, CSR matrix or ColumnMatrix of shape (n_samples, n_features)
    names : tuple of str or None
        None unless `X` is a data frame.
    """
    if is_data_frame(X):
        return _convert_frame(X, expected_names, converters or {})
    if converters:
        columns = get_columns(X)
        return _convert_columns(columns, range(1, len(columns) + 1), converters), None
    if hasattr(X, "tocsr"):
        X = X.tocsr()
    elif not isinstance(X, ColumnMatrix):
        X = _convert_to_numeric(as_array(X), "The data")
    _check_two_axes(X.shape)
    return X, None


def get_columns(X: Any, expected_names: ColumnNames = None) -> list[Array]:
    """Return the columns that `as_matrix` selects, each with its own values, such as strings."""
    if not is_data_frame(X):
        # NumPy would convert the numbers in a list of mixed rows to strings.
        array = as_array(np.array(X, object) if isinstance(X, list | tuple) else X)
        _check_two_axes(array.shape)
        return list(array.T)
    import narwhals

    table = narwhals.from_native(X, eager_only=True)
    labels = select_frame_labels(X, expected_names).values()
    return [_convert_series(table.get_column(label)) for label in labels]


def _convert_series(series: Any) -> Array:
    """Convert a narwhals series. A missing value must not turn its integers into floats."""
    native = series.to_native()
    if series.implementation.is_pandas() and native.dtype == "category":
        return np.append(native.cat.categories.to_numpy(object), np.nan)[native.cat.codes]
    has_nulls = series.dtype.is_integer() and series.null_count()
    return as_array(np.array(series.to_list(), object) if has_nulls else native)


def _check_two_axes(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise UserError(f"The data must be a table of shape (rows, columns), not {shape}.")


def as_array(X: Any) -> Array:
    """Return `X` as an array of at most two axes, with NaN for masked entries and `pandas.NA`."""
    array = np.asarray(X)
    is_missing = None
    if type(X) is not np.ndarray and np.ma.is_masked(X):
        is_missing = X.mask
    elif array.dtype.kind == "O" and (pandas := sys.modules.get("pandas")):
        is_missing = pandas.isna(array)
    if is_missing is not None and array.dtype.kind in "biufO":
        array = np.where(is_missing, np.float32("nan"), array)
    return array.reshape(len(array), math.prod(array.shape[1:])) if array.ndim > 2 else array


def check_no_infinity(chunk: Array, first_row: int, names: ColumnNames) -> None:
    """Raise `UserError` at the first infinity in `chunk`, which starts at index `first_row`."""
    if chunk.dtype.kind == "f" and np.count_nonzero(np.isinf(chunk)):
        row, column = np.argwhere(np.isinf(chunk))[0]
        raise UserError(
            f"Row {first_row + row + 1}, column {repr(names[column]) if names else column + 1} "
            "(counting from 1) holds infinity. Replace it with a number or a missing value (NaN)."
        )


def get_labels(frame: Any) -> list[Any]:
    """Return the column labels of a data frame, which narwhals rejects if they repeat."""
    # An Arrow table's `columns` are its data. The type is checked, as pandas exposes columns too.
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)


def select_frame_labels(frame: Any, expected_names: ColumnNames) -> dict[str, Any]:
    """Return the label of each column that `as_matrix` selects, by its name and in order."""
    labels = get_labels(frame)
    names = list(map(format_label, labels))
    check_unique_names(names)
    label_by_name = dict(zip(names, labels, strict=True))
    has_default_labels = labels == list(range(len(labels)))
    if expected_names and (not has_default_labels or label_by_name.keys() >= set(expected_names)):
        names = match_names(expected_names, names)
    if not names:
        raise UserError("The data has no columns.")
    return {name: label_by_name[name] for name in names}


def _convert_frame(
    frame: Any, expected_names: ColumnNames, converters: Converters
) -> tuple[Any, ColumnNames]:
    selected, labels = select_frame_labels(frame, expected_names), get_labels(frame)
    is_small = len(frame) * len(labels) <= MAX_STACKED_ELEMENTS
    # One conversion is faster than one for each column, but reads extension dtypes wrongly.
    if is_small and not converters and _has_numpy_dtypes(frame):
        positions = {label: index for index, label in enumerate(labels)}
        matrix = frame.to_numpy().take([positions[label] for label in selected.values()], axis=1)
    else:
        matrix = _convert_columns(get_columns(frame, expected_names), selected, converters)
    return matrix, tuple(selected)


def _convert_columns(columns: Sequence[Array], names: Iterable[Any], converters: Converters) -> Any:
    arrays = [
        converters[index](column.tolist())
        if index in converters
        else _convert_to_numeric(column, f"Column {name!r}")
        for index, (name, column) in enumerate(zip(names, columns, strict=True))
    ]
    return stack_columns(arrays)


def _has_numpy_dtypes(frame: Any) -> bool:
    """Return whether every column of `frame` is a NumPy array of integers or floats."""
    dtypes = set(getattr(frame, "dtypes", [None]))
    return all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes)


def _convert_to_numeric(array: Array, description: str) -> Array:
    if array.dtype.kind in "biuf":
        return array
    try:
        if array.dtype.kind == "O":
            return array.astype(np.float64)
        cause = f"its type is {array.dtype}"
    except (TypeError, ValueError) as error:
        cause = str(error)
        if array.ndim == 1:
            row = next(index for index, value in enumerate(array) if not _is_number(value))
            cause = f"row {row + 1} has {array[row]!r}"
    raise UserError(
        f"{description} must hold real numbers, but {cause}. Convert it or drop it, or list it "
        "in `categorical_features`."
    )


def _is_number(value: Any) -> bool:
    try:
        np.array([value], object).astype(np.float64)
    except TypeError, ValueError:
        return False
    return True
