"""The mapping between a user's columns and the network's inputs and outputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from thesis_ae.data.categories import Categories, find_indices
from thesis_ae.data.column_names import ColumnNames, format_label
from thesis_ae.data.masked_input import build_masked_input
from thesis_ae.data.matrix import as_matrix, get_labels, has_range_labels, is_data_frame
from thesis_ae.data.scaling import Scaling
from thesis_ae.data.types import Array


@dataclass(frozen=True)
class ColumnEncoder:
    """Selects a user's columns, and converts them to and from the network's units.

    Parameters
    ----------
    scaling : Scaling, default=None
        The scaling of the units. None passes them through.
    names : tuple of str, default=None
        The column names, by which data frames are matched.
    range_labels : tuple of int, default=None
        The labels of a training frame that had 0 to n - 1 instead of names. Frames with such
        labels are matched by them, and all other input by position.
    categories : Categories, default=Categories()
    dtypes : tuple, default=None
        The types of a training frame's columns, as `describe_dtypes` returns them.
    """

    scaling: Scaling | None = None
    names: ColumnNames = None
    range_labels: tuple[int, ...] | None = None
    categories: Categories = field(default_factory=Categories)
    dtypes: tuple[Any, ...] | None = None

    @classmethod
    def from_input(cls, X: Any) -> ColumnEncoder:
        """Return an encoder with the column labels of `X`, if it has any, and no scaling."""
        if not is_data_frame(X):
            return cls()
        if has_range_labels(X):
            return cls(range_labels=tuple(map(int, get_labels(X))))
        return cls(names=tuple(map(format_label, get_labels(X))))

    def get_expected_names(self, X: Any) -> ColumnNames:
        """Return the names of the columns to select from `X`, if it is a data frame."""
        if self.range_labels and has_range_labels(X) and len(X.columns) == len(self.range_labels):
            return tuple(map(str, self.range_labels))
        return self.names

    def select_columns(self, X: Any) -> tuple[Any, ColumnNames]:
        """Return `as_matrix` of `X`, in the training order and with indices for labels."""
        converters = {
            column: partial(find_indices, labels)
            for column, labels in self.categories.labels.items()
        }
        return as_matrix(X, self.get_expected_names(X), converters)

    def transform(self, values: Array, *, with_mask: bool = False) -> Array:
        """Return the network's inputs for `values`. A missing value becomes its units' means.

        If `with_mask`, the result is that of `build_masked_input`.
        """
        if not self.scaling:
            return values
        inputs = self.scaling.transform(self.categories.expand(values))
        if np.count_nonzero(is_missing := np.isnan(inputs)):
            np.copyto(inputs, self.scaling.fill_values, where=is_missing)
        if with_mask:
            return np.asarray(build_masked_input(np, inputs, is_missing.astype(inputs.dtype)))
        return inputs

    def inverse_transform(self, means: Array) -> Array:
        """Return the values for the `means` that a network predicts, with indices for labels."""
        return self.categories.collapse(self._unscale(means))

    def compute_errors(self, values: Array, means: Array) -> Array:
        """Return the squared error of `means` for each of `values`, and NaN for missing ones.

        A categorical value's error is the Brier score, summed over its column's labels.
        """
        residuals = self._unscale(means) - self.categories.expand(values)
        errors = np.square(residuals / self.scaling.error_unit if self.scaling else residuals)
        return self.categories.sum_units(errors)

    def _unscale(self, means: Array) -> Array:
        return self.scaling.inverse_transform(means) if self.scaling else means

    def serialize(self) -> tuple[dict[str, Array], dict[str, Any]]:
        """Return the arrays and the JSON metadata that a model file stores."""
        optional = {
            "range_labels": self.range_labels,
            "categories": dict(self.categories.labels),
            "dtypes": self.dtypes,
        }
        metadata = {"columns": self.names} | {k: value for k, value in optional.items() if value}
        return self.scaling.to_arrays() if self.scaling else {}, metadata

    @classmethod
    def deserialize(cls, arrays: Mapping[str, Array], metadata: Mapping[str, Any]) -> ColumnEncoder:
        """Return the encoder in a model file's `arrays` and `metadata`."""
        categories = dict(metadata.get("categories", {}))
        return cls(
            scaling=Scaling.from_arrays(arrays),
            names=tuple(metadata.get("columns") or ()) or None,
            range_labels=tuple(metadata.get("range_labels") or ()) or None,
            categories=Categories({int(key): tuple(labels) for key, labels in categories.items()}),
            dtypes=tuple(metadata.get("dtypes") or ()) or None,
        )
