"""The column types of a data frame as JSON values, and frames that are built from them."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals
import numpy as np
from sklearn import get_config

from thesis_ae.data.categories import to_label
from thesis_ae.data.column_names import check_unique_names, format_label
from thesis_ae.data.matrix import get_labels
from thesis_ae.data.types import Array

type Dtype = Mapping[str, Any]


def describe_dtypes(frame: Any, labels: Sequence[Any] | None = None) -> tuple[Dtype, ...]:
    """Describe the type of each column of `frame`, or of those with these `labels`.

    A description has a `kind`: "number", "boolean", "category" or "text". A number has the `name`
    of its NumPy dtype. A type that lists its `categories` has them, and whether they are `ordered`.
    A column of pandas also has the name of its `pandas` dtype.
    """
    all_labels = get_labels(frame)
    check_unique_names(list(map(format_label, all_labels)))
    schema = dict(narwhals.from_native(frame, eager_only=True).schema)
    is_pandas = narwhals.dependencies.is_pandas_dataframe(frame)
    pandas_dtypes = dict(zip(all_labels, frame.dtypes, strict=True)) if is_pandas else {}
    for label in pandas_dtypes:  # pandas holds booleans with missing values as objects
        if schema[label] == narwhals.Object and _holds_booleans(frame[label]):
            schema[label] = narwhals.Boolean()
    return tuple(
        _describe_dtype(schema[label], pandas_dtypes.get(label)) for label in labels or all_labels
    )


def _holds_booleans(series: Any) -> bool:
    from pandas.api.types import infer_dtype

    return bool(infer_dtype(series) == "boolean")


def _describe_dtype(dtype: Any, pandas_dtype: Any) -> Dtype:
    description: dict[str, Any] = {"kind": "number", "name": "float64"}
    if dtype.is_integer() or dtype.is_float():
        description["name"] = str(dtype).lower().replace("128", "64")
    elif dtype == narwhals.Boolean:
        description = {"kind": "boolean"}
    elif dtype in (narwhals.Categorical, narwhals.Enum):
        description = {"kind": "category"}
        categories = getattr(dtype if pandas_dtype is None else pandas_dtype, "categories", None)
        if categories is not None:
            description["categories"] = list(map(to_label, categories))
            description["ordered"] = dtype == narwhals.Enum
        return description
    elif dtype in (narwhals.String, narwhals.Object):
        description = {"kind": "text"}
    return description | ({} if pandas_dtype is None else {"pandas": str(pandas_dtype)})


def get_output_library(estimator: Any) -> str | None:
    """Return "pandas" or "polars" if `set_output` or the global configuration selects one."""
    own_config = getattr(estimator, "_sklearn_output_config", {})  # it has no public accessor
    library = own_config.get("transform", get_config()["transform_output"])
    return None if library == "default" else str(library)


def create_frame(
    library: str,
    columns: Sequence[Array],
    labels: Sequence[Any],
    dtypes: Sequence[Dtype] | None,
    source: Any,
) -> Any:
    """Return a frame of `columns`, which have no missing value.

    Parameters
    ----------
    library : {"pandas", "polars"}
    columns : sequence of ndarray of shape (n_samples,)
    labels : sequence
        The column labels.
    dtypes : sequence of mapping or None
        The result of `describe_dtypes`. Values of an integer type are rounded.
    source : object
        If it is a pandas frame, the result has its index, and those of its categories that JSON
        holds as text, such as intervals.
    """
    pairs = [
        (_cast_column(column, dtype), dtype)
        for column, dtype in zip(columns, dtypes or [{}] * len(columns), strict=True)
    ]
    if library == "polars":
        import polars

        series = (_create_polars_series(*pair) for pair in pairs)
        return polars.DataFrame(dict(zip(map(format_label, labels), series, strict=True)))
    import pandas

    frame = pandas.DataFrame(dict(enumerate(_create_pandas_series(*pair) for pair in pairs)))
    frame.columns = pandas.Index(labels)
    if isinstance(source, pandas.DataFrame):
        frame.index = source.index
        for label in frame.columns.intersection(source.select_dtypes("category").columns):
            originals = {to_label(value): value for value in source[label].cat.categories}
            frame[label] = frame[label].cat.rename_categories(originals)
    return frame


def _cast_column(column: Array, dtype: Dtype) -> Array:
    if dtype.get("kind") == "boolean":
        return column.astype(float) >= 0.5
    if dtype.get("kind") != "number":
        return column
    numpy_dtype = np.dtype(dtype["name"])
    if numpy_dtype.kind in "iu" and column.dtype.kind in "fO":
        limits = np.iinfo(dtype["name"])  # as Python's integers, which are exact at any size
        rounded = [min(max(round(value), limits.min), limits.max) for value in column.tolist()]
        return np.array(rounded, numpy_dtype)
    return column.astype(numpy_dtype)


def _list_categories(column: Array, dtype: Dtype) -> list[Any]:
    """Return the type's categories, and after them any other value of `column`."""
    return list(dict.fromkeys([*dtype["categories"], *map(to_label, dict.fromkeys(column))]))


def _create_pandas_series(column: Array, dtype: Dtype) -> Any:
    import pandas

    if "categories" in dtype:
        categories = _list_categories(column, dtype)
        return pandas.Categorical(list(map(to_label, column)), categories, dtype["ordered"])
    series = pandas.Series(column).infer_objects()
    if dtype.get("kind") == "category":
        return series.astype("category")
    return series.astype(dtype["pandas"]) if "pandas" in dtype else series


def _create_polars_series(column: Array, dtype: Dtype) -> Any:
    import polars

    if column.dtype.kind != "O":
        return polars.Series(column)
    series = polars.Series(list(map(to_label, column)), strict=False)
    if dtype.get("kind") != "category" or series.dtype != polars.String:
        return series
    if dtype.get("ordered"):
        return series.cast(polars.Enum(_list_categories(column, dtype)))
    return series.cast(polars.Categorical)
