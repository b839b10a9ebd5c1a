"""Selection of the categorical columns of an estimator's input."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from thesis_ae.data.categories import Categories, select_labels
from thesis_ae.data.column_encoder import ColumnEncoder
from thesis_ae.data.column_names import format_label, match_names
from thesis_ae.data.matrix import get_columns, get_labels, is_data_frame
from thesis_ae.errors import UserError
from thesis_ae.estimators.frames import describe_dtypes

# The kinds of `describe_dtypes` that each keyword selects.
_SELECTED_KINDS = {"from_dtype": {"category", "boolean"}, "auto": {"category", "boolean", "text"}}


def create_encoder(X: Any, categorical_features: Any) -> ColumnEncoder:
    """Return the names, types and categories of the columns of `X`, a data frame or an array."""
    dtypes = describe_dtypes(X) if is_data_frame(X) else None
    encoder = replace(ColumnEncoder.from_input(X), dtypes=dtypes)
    if not (positions := _find_positions(X, dtypes or (), categorical_features)):
        return encoder
    columns = get_columns(X)
    labels = {i: select_labels(Counter(columns[i].tolist()).items()) for i in positions}
    # A column with no value has no labels, and is treated as an empty numeric one.
    return replace(encoder, categories=Categories({i: own for i, own in labels.items() if own}))


def _find_positions(X: Any, dtypes: Sequence[Any], selection: Any) -> list[int]:
    if selection is None:
        return []
    if isinstance(selection, str) and selection in _SELECTED_KINDS:
        return [i for i, dtype in enumerate(dtypes) if dtype["kind"] in _SELECTED_KINDS[selection]]
    if isinstance(selection, str) or not np.iterable(selection):
        raise UserError(
            f"`categorical_features` is {selection!r}, but must be 'from_dtype', 'auto', None, or "
            "a list of column names or positions."
        )
    items, n_features = list(selection), X.shape[1]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != n_features:
            raise UserError(
                f"`categorical_features` is a mask of {len(items)} values, but X has "
                f"{n_features} columns."
            )
        return np.flatnonzero(items).tolist()
    if all(isinstance(item, Integral) for item in items):
        if invalid := [item for item in items if not 0 <= item < n_features]:
            raise UserError(
                f"`categorical_features` has the position {invalid[0]}, but X has columns 0 to "
                f"{n_features - 1}."
            )
        return sorted(set(map(int, items)))
    if not is_data_frame(X):
        raise UserError("`categorical_features` has names, but X has none. Give positions.")
    names = list(map(format_label, get_labels(X)))
    return sorted(map(names.index, set(match_names(list(map(format_label, items)), names))))
