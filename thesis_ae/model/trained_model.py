"""A trained model, which applies a network to a user's columns."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from thesis_ae.data.categories import Categories
from thesis_ae.data.column_encoder import ColumnEncoder
from thesis_ae.data.column_names import ColumnNames, format_label, normalize_name
from thesis_ae.data.matrix import (
    as_matrix,
    check_no_infinity,
    get_columns,
    get_image_shape,
    get_labels,
    is_data_frame,
    to_dense,
)
from thesis_ae.data.scaling import Scaling
from thesis_ae.data.source import CHUNK_ELEMENTS
from thesis_ae.data.types import Array
from thesis_ae.errors import UserError
from thesis_ae.model.network import BLOCK_ROWS, Layer, Network
from thesis_ae.model.outlier_scale import OutlierScale


class Task(StrEnum):
    """What a model was trained to do."""

    AUTOENCODER = "autoencoder"
    IMPUTER = "imputer"
    OUTLIER_DETECTOR = "outlier detector"


@dataclass(frozen=True)
class RowHistory:
    """The hashes of the rows that a model was trained on, and of those that it held out."""

    trained: Array
    held_out: Array


@dataclass(frozen=True)
class TrainedModel:
    """A trained autoencoder that needs only NumPy. Inputs and outputs are in the data's units.

    Attributes
    ----------
    network : Network
        The weights.
    recipe : dict
        The settings that it was trained with.
    column_encoder : ColumnEncoder
        The mapping between the data's columns and the network's inputs.
    image_shape : tuple of int or None
        The shape of one image, if the rows are images.
    summary : dict
        The result of the fit, as `thesis-ae fit --json` prints it.
    from_image_files : bool
        Whether the training data came from image files with integer pixels.
    parameters : dict
        The `Autoencoder` parameters that were requested for the fit.
    row_history : RowHistory or None
        For warm starts. It is not saved, as it would let a reader test for a row of the data.
    task : Task
    loadings : ndarray of shape (n_components, n_features) or None
        The change of each column for one standard deviation of each component.
    nesting : Layer or None
        For nested codes, the triangular map to the code that was trained, in which 0 marks an
        absent component.
    outlier_scale : OutlierScale or None
    """

    network: Network
    recipe: dict[str, Any]
    column_encoder: ColumnEncoder = field(default_factory=ColumnEncoder)
    image_shape: tuple[int, ...] | None = None
    summary: dict[str, Any] = field(default_factory=dict)
    from_image_files: bool = False
    parameters: dict[str, Any] = field(default_factory=dict)
    row_history: RowHistory | None = None
    task: Task = Task.AUTOENCODER
    loadings: Array | None = None
    nesting: Layer | None = None
    outlier_scale: OutlierScale | None = None

    @cached_property
    def n_features(self) -> int:
        """The number of columns."""
        return len(self.network.layers[-1].bias) - self.categories.extra_unit_count

    @cached_property
    def _inverse_nesting(self) -> Layer:
        assert self.nesting
        return self.nesting.invert()

    @property
    def categories(self) -> Categories:
        """The labels of the categorical columns."""
        return self.column_encoder.categories

    @property
    def is_nested(self) -> bool:
        """Whether every prefix of a code can be decoded."""
        return bool(self.recipe.get("nested"))

    @property
    def scaling(self) -> Scaling | None:
        """The scaling of the columns, if any."""
        return self.column_encoder.scaling

    @property
    def columns(self) -> ColumnNames:
        """The column names of the training data, or None if it had none."""
        return self.column_encoder.names

    @property
    def column_names(self) -> tuple[str, ...]:
        """`columns`, or else column_1, column_2 and so on."""
        return self.columns or tuple(f"column_{i + 1}" for i in range(self.n_features))

    @property
    def code_names(self) -> tuple[str, ...]:
        """code_1, code_2 and so on."""
        return tuple(f"code_{i + 1}" for i in range(len(self.network.decoder[0].weights)))

    @property
    def max_pixel_value(self) -> int:
        """The value of a white pixel: 1 for a model of values up to 1, and otherwise 255."""
        exceeds_unit_range = self.scaling and (self.scaling.offset + self.scaling.spread).max() > 2
        return 255 if self.from_image_files or exceeds_unit_range else 1

    def transform(self, X: Any) -> Array:
        """Encode rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            A data frame's columns are matched by name. Images are flattened.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        self.check_task(Task.AUTOENCODER)
        return self.map_values(self.encode_values, *self.select_columns(X))

    def inverse_transform(self, codes: Any) -> Array:
        """Decode codes.

        Parameters
        ----------
        codes : array-like or data frame of shape (n_samples, n_components)
            If the model is nested, any number of leading components.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Categorical columns hold labels. The dtype is object if a label is a string.
        """
        self.check_task(Task.AUTOENCODER)
        return self.categories.to_labels(self.decode_to_values(codes))

    def reconstruction_error(self, X: Any) -> Array:
        """Compute each row's squared error, summed over its non-missing values.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            In the data's units or, if the columns were standardized, in standard deviations.
            NaN for a row whose values are all missing.
        """
        self.check_task(Task.AUTOENCODER)
        return self.map_values(self.compute_row_errors, *self.select_columns(X))

    def impute(self, X: Any) -> Array:
        """Fill in missing values, with the model of an imputer.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The other values are unchanged. The dtype is object if a label is a string.
        """
        self.check_task(Task.IMPUTER)
        if not self.categories:
            return self.map_values(self.fill_values, *self.select_columns(X))
        matrix = np.array(self.impute_columns(X), object).T
        return matrix if any(isinstance(x, str) for x in matrix.flat) else matrix.astype(float)

    def outlier_score(self, X: Any) -> Array:
        """Compute how unusual each row is, with the model of an outlier detector.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            About 1 for a typical row, and above `outlier_scale.threshold` for an outlier. NaN for a
            row whose values are all missing.
        """
        self.check_task(Task.OUTLIER_DETECTOR)
        return self.map_values(self.compute_outlier_scores, *self.select_columns(X))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to the file `path`, atomically."""
        from thesis_ae.model.model_file import write_model

        write_model(self, Path(path))

    def check_task(self, task: Task) -> None:
        """Raise `UserError` unless the model was trained for `task`."""
        if self.task is not task:
            raise UserError(f"This needs the model of an {task}, but it is an {self.task}'s.")

    def select_code_names(self, available: Iterable[str]) -> tuple[str, ...]:
        """Return `code_names`. If they are nested, omit those after the last of `available`."""
        names = set(map(normalize_name, available)) if self.is_nested else ()
        present = [i for i, name in enumerate(self.code_names, 1) if name in names]
        return self.code_names[: max(present, default=None)]

    def select_columns(self, X: Any) -> tuple[Any, ColumnNames]:
        """Return `X` as a matrix with the columns in training order, and their names."""
        self.check_image_shape(X)
        return self.column_encoder.select_columns(X)

    def check_image_shape(self, X: Any) -> None:
        """Raise `UserError` if `X` is an array of images of another shape than the model's."""
        if self.image_shape and len(shape := getattr(X, "shape", ())) > 2:
            image_shape = get_image_shape(shape)
            if image_shape not in (None, self.image_shape):
                raise UserError(
                    f"The model is for images of {self.image_shape}, not {image_shape}."
                )

    def impute_columns(self, X: Any) -> list[Array]:
        """Return the columns of `impute`. One with no missing value keeps its dtype."""
        values, names = self.select_columns(X)
        filled = self.map_values(self.fill_values, values, names)
        labels, is_missing = self.categories.get_label_columns(filled), np.isnan(values[:])
        columns = get_columns(X, self.column_encoder.get_expected_names(X))
        for index in np.flatnonzero(is_missing.any(axis=0)).tolist():
            fills = labels.get(index, filled[:, index])
            columns[index] = np.where(is_missing[:, index], fills, columns[index])
        return columns

    # The methods below take and return dense values, with indices for labels.

    def encode_values(self, values: Array) -> Array:
        """Return the codes of `values`."""
        inputs = self.column_encoder.transform(values, with_mask=self.task is Task.IMPUTER)
        return self.network.encode(inputs)

    def decode_to_means(self, codes: Array) -> Array:
        """Return the scaled units, with probabilities for labels. `codes` may be a prefix."""
        if missing_count := len(self.network.decoder[0].weights) - codes.shape[1]:
            length, codes = codes.shape[1], np.pad(codes, ((0, 0), (0, missing_count)))
            if self.nesting:
                trained_codes = self.nesting(codes)
                trained_codes[:, length:] = 0
                codes = self._inverse_nesting(trained_codes)
        outputs = self.network.decode(codes)
        has_logits = self.categories and self.summary.get("kept") == "network"
        return self.categories.apply_softmax(outputs) if has_logits else outputs

    def decode_to_values(self, codes: Any) -> Array:
        """Return `inverse_transform`, with indices for labels."""
        labels = get_labels(codes) if is_data_frame(codes) else ()
        matrix, names = as_matrix(codes, self.select_code_names(map(format_label, labels)))
        width = len(self.code_names)
        if self.is_nested and 0 < matrix.shape[1] < width:
            width = matrix.shape[1]
        return self.map_values(self._decode_chunk, matrix, names, width)

    def iter_value_errors(self, values: Array, lengths: Iterable[int | None]) -> Iterator[Array]:
        """Yield the squared error of each of `values`, for each length of the code's prefix.

        A length of None is the whole code. Missing values have an error of NaN.
        """
        codes = self.encode_values(values)
        for length in lengths:
            yield self.column_encoder.compute_errors(
                values, self.decode_to_means(codes[:, :length])
            )

    def compute_prefix_errors(self, chunks: Iterable[Array], lengths: Sequence[int]) -> Array:
        """Return the error of each row of `chunks`, of shape (len(lengths), n_samples)."""

        def compute(chunk: Array) -> Array:
            errors = self.iter_value_errors(chunk, lengths)
            return np.stack([np.nansum(value_errors, axis=1) for value_errors in errors], axis=1)

        with np.errstate(over="ignore"):
            return np.concatenate([self.map_values(compute, values) for values in chunks]).T

    def compute_value_errors(self, values: Array) -> Array:
        """Return the squared error of each of `values`, and NaN for missing ones."""
        return next(self.iter_value_errors(values, [None]))

    def compute_row_errors(self, values: Array) -> Array:
        """Return `reconstruction_error`."""
        return self.sum_rows(self.compute_value_errors, values)

    def compute_outlier_contributions(self, values: Array) -> Array:
        """Return each value's part of its row's outlier score, and NaN for missing ones."""
        assert self.outlier_scale
        errors = self.iter_value_errors(values, self.outlier_scale.prefix_lengths)
        return self.outlier_scale.combine_errors(errors)

    def compute_outlier_scores(self, values: Array) -> Array:
        """Return `outlier_score`."""
        return self.sum_rows(self.compute_outlier_contributions, values)

    def fill_values(self, values: Array) -> Array:
        """Return a copy of `values` with predictions for the missing ones."""
        filled = values.astype(values.dtype if values.dtype.kind == "f" else np.float64)
        if (is_incomplete := np.isnan(filled).any(axis=1)).any():
            rows = filled[is_incomplete]
            predictions = self._decode_chunk(self.encode_values(rows))
            filled[is_incomplete] = np.where(np.isnan(rows), predictions, rows)
        return filled

    def _decode_chunk(self, codes: Array) -> Array:
        return self.column_encoder.inverse_transform(self.decode_to_means(codes))

    def sum_rows(self, compute_errors: Callable[[Array], Array], values: Array) -> Array:
        """Sum `compute_errors` of `values` over each row's non-missing values."""
        with np.errstate(over="ignore", invalid="ignore"):
            errors = compute_errors(values)
            row_errors = errors.sum(axis=1)
            if np.count_nonzero(np.isnan(row_errors)):
                is_present = ~np.isnan(values)
                row_errors = errors.sum(axis=1, where=is_present)
                if self.scaling:  # missing inputs were filled, so NaN comes only from overflow
                    row_errors[np.isnan(row_errors)] = np.inf
                row_errors[~is_present.any(axis=1)] = np.nan
        return row_errors

    def map_values(
        self,
        function: Callable[[Array], Array],
        matrix: Any,
        names: ColumnNames = None,
        width: int | None = None,
    ) -> Array:
        """Apply `function` to dense chunks of `matrix`, of `width` or else `n_features` columns."""
        width = width or self.n_features
        row_count = matrix.shape[0]
        if matrix.shape[1] != width:
            raise UserError(f"The model takes a table of shape (n, {width}), not {matrix.shape}.")
        chunk_size = min(
            BLOCK_ROWS, math.ceil(CHUNK_ELEMENTS / max(width, len(self.network.layers[-1].bias)))
        )

        def map_chunk(start: int) -> Array:
            chunk = to_dense(matrix[start : start + chunk_size])
            check_no_infinity(chunk, start, names)
            return function(chunk)

        first_result = map_chunk(0)
        if row_count <= chunk_size:
            return first_result
        result = np.empty((row_count, *first_result.shape[1:]), first_result.dtype)
        for start in range(0, row_count, chunk_size):
            result[start : start + chunk_size] = map_chunk(start) if start else first_result
        return result
