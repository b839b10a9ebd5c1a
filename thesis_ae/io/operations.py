"""What each command computes for one batch of a file."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from thesis_ae.data.types import Array
from thesis_ae.errors import UserError
from thesis_ae.io.features import Features
from thesis_ae.io.labels import decode_labels
from thesis_ae.io.numbers import Column, is_text, unwrap_mixed
from thesis_ae.io.writing import OutputBatch
from thesis_ae.model.trained_model import TrainedModel

type Operation = Callable[[TrainedModel, Features], OutputBatch]

MAX_NAMED_COLUMNS = 3  # of an outlier
MIN_NAMED_SHARE = 0.25  # of the largest contribution


def encode_batch(model: TrainedModel, rows: Features) -> OutputBatch:
    """Return the passthrough columns and the codes."""
    codes = model.map_values(model.encode_values, rows.values)
    return OutputBatch(rows.passthrough, model.code_names, codes.astype("float32"))


def decode_batch(model: TrainedModel, codes: Features) -> OutputBatch:
    """Return the passthrough columns and the decoded rows."""
    values = model.decode_to_values(codes.values)
    names, columns = model.column_names, None
    if model.categories:
        decoded = {name: _get_column(model, values, index) for index, name in enumerate(names)}
        columns = codes.passthrough | decoded
    values = model.categories.to_labels(values)
    return OutputBatch(codes.passthrough, names, values, model.image_shape, columns)


def score_batch(model: TrainedModel, rows: Features) -> OutputBatch:
    """Return the passthrough columns and the reconstruction errors."""
    errors = model.map_values(model.compute_row_errors, rows.values)
    values = errors[:, None].astype("float32")
    return OutputBatch(rows.passthrough, ["reconstruction_error"], values, measure=errors)


def impute_batch(model: TrainedModel, rows: Features) -> OutputBatch:
    """Return the file's columns in their order, with the features' missing values filled."""
    values = model.map_values(model.fill_values, rows.values)
    counts = np.isnan(rows.values).sum(axis=1)
    if rows.source is None:
        if model.categories:
            raise UserError("The model has categorical columns, so the input must be a table.")
        return OutputBatch(
            rows.passthrough, model.column_names, values, rows.image_shape, measure=counts
        )
    columns = dict(
        zip(rows.source.column_names, map(unwrap_mixed, rows.source.columns), strict=True)
    )
    for index, name in enumerate(rows.source_names):
        is_missing, is_label = np.isnan(rows.values[:, index]), index in model.categories.labels
        # An unknown label's index is only a placeholder here: the file's own value is kept.
        predictions = _get_column(model, values.clip(0) if is_label else values, index)
        columns[name] = _fill_column(columns[name], is_missing, predictions, is_label)
    numbers = values.astype(object) if model.categories else values
    return OutputBatch({}, rows.source_names, numbers, columns=columns, measure=counts)


def flag_batch(model: TrainedModel, rows: Features) -> OutputBatch:
    """Return the passthrough columns, each row's score and flag, and an outlier's main columns."""
    assert model.outlier_scale
    scores = model.map_values(model.compute_outlier_scores, rows.values)
    is_outlier = scores.astype(float) > model.outlier_scale.threshold
    with np.errstate(over="ignore", invalid="ignore"):
        parts = model.map_values(model.compute_outlier_contributions, rows.values[is_outlier])
    names, causes = model.column_names, np.full(len(scores), "", object)
    causes[is_outlier] = [
        "; ".join(
            names[index]
            for index in np.argsort(-row)[:MAX_NAMED_COLUMNS]
            if row[index] >= MIN_NAMED_SHARE * row.max()
        )
        for row in np.nan_to_num(parts)
    ]
    results = {
        "outlier_score": pa.array(scores.astype("float32")),
        "is_outlier": pa.array(is_outlier),
        "outlier_columns": pa.array(causes, pa.string()),
    }
    values = np.column_stack([scores, is_outlier]).astype("float32")
    return OutputBatch(
        rows.passthrough,
        list(results),
        values,
        columns=rows.passthrough | results,
        measure=is_outlier,
    )


def _get_column(model: TrainedModel, values: Array, index: int) -> pa.Array:
    labels = model.categories.labels.get(index)
    return decode_labels(values[:, index], labels) if labels else pa.array(values[:, index])


def _fill_column(column: Column, is_missing: Array, filled: pa.Array, is_label: bool) -> Column:
    """Return `column` with `filled` where it is missing. Typed values keep their type."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if is_text(column) and is_label:
        return pc.if_else(
            is_missing, filled.cast(pa.large_string()), column.cast(pa.large_string())
        )
    if pa.types.is_integer(column.type) and not is_label:
        limits = np.iinfo(column.type.to_pandas_dtype())
        rounded = np.rint(filled.to_numpy()).clip(limits.min, np.nextafter(limits.max, 0))
        filled = pa.array(np.rint(rounded))
    elif not (is_label or pa.types.is_floating(column.type)):
        return filled  # parsed from text, so it has the file's other numbers too
    return pc.if_else(is_missing, filled.cast(column.type, safe=False), column)
