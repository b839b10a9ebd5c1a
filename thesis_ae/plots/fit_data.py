"""The JSON values that the report of a fit plots. docs/own-data.md describes the page."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from thesis_ae.data.types import Array
from thesis_ae.io.numbers import Column, parse_numbers
from thesis_ae.io.writing import format_column
from thesis_ae.model.trained_model import TrainedModel

MAX_COMPONENTS = 32  # that the map, the loadings and the traversals offer
MAX_COLOR_COLUMNS = 100  # of the features, and of the other columns
MAX_LOADING_COLUMNS, MAX_TRAVERSAL_COLUMNS = 60, 10
MAX_LABELS, MAX_TEXT_LENGTH = 20, 80
PERCENTILES = np.linspace(2, 98, 25)


def round_values(values: Array) -> list[Any]:
    """Return `values` with 7 significant digits, and None for those that are not finite."""
    if values.ndim > 1:
        return list(map(round_values, values))
    return [float(f"{value:.7g}") if math.isfinite(value) else None for value in values.tolist()]


def describe_columns(
    model: TrainedModel, values: Array, passthrough: Mapping[str, Column]
) -> list[dict[str, Any]]:
    """Return the `name`, `kind` and `values` of each column that the map can be colored by.

    `kind` is "numbers", "labels", or "names" for text that is mostly distinct.
    """
    columns = [
        _describe_passthrough(*item) for item in list(passthrough.items())[:MAX_COLOR_COLUMNS]
    ]
    if model.image_shape:
        return columns
    for index in select_main_columns(model, MAX_COLOR_COLUMNS):
        column = {"name": model.column_names[index], "kind": "numbers"}
        if index in model.categories.labels:
            column["kind"] = "labels"
        columns.append(column | {"values": list_values(model, index, values[:, index])})
    return columns


def list_values(model: TrainedModel, index: int, values: Array) -> list[Any]:
    """Return the JSON form of `values` of the column at `index`, with text for labels."""
    if not (labels := model.categories.labels.get(index)):
        return round_values(values)
    texts = [*map(str, labels), "(rare)"]  # UNKNOWN is the last index
    return [None if math.isnan(value) else texts[int(value)] for value in values.tolist()]


def _describe_passthrough(name: str, column: Column) -> dict[str, Any]:
    texts = [text[:MAX_TEXT_LENGTH] or None for text in format_column(column).to_pylist()]
    distinct_count = len(set(texts))
    numbers = parse_numbers(pa.array(texts, pa.string()))
    # Long integers, such as identifiers, stay text, which keeps all their digits.
    is_numeric = not len(numbers.invalid_rows) and not (np.abs(numbers.values) > 1e7).any()
    if is_numeric and distinct_count > MAX_LABELS:
        return {"name": name, "kind": "numbers", "values": round_values(numbers.values)}
    kind = "labels" if 1 < distinct_count <= len(texts) / 2 else "names"
    return {"name": name, "kind": kind, "values": texts}


def select_main_columns(model: TrainedModel, count: int) -> list[int]:
    """Return the positions of the `count` columns that the components move most, ascending."""
    assert model.loadings is not None
    return sorted(np.argsort(-np.square(model.loadings).sum(axis=0))[:count].tolist())


def describe_components(model: TrainedModel, codes: Array) -> dict[str, Any]:
    """Return the plotted codes, the explained variance, the loadings and the learning curves."""
    assert model.loadings is not None
    columns = select_main_columns(model, MAX_LOADING_COLUMNS)
    return {
        "codes": round_values(codes.T[:MAX_COMPONENTS]),
        "explained": model.summary["explained_variance_ratio"],
        "loadings": round_values(model.loadings[:MAX_COMPONENTS, columns]),
        "loadingNames": [model.column_names[index] for index in columns],
        "stages": [{"name": s["name"], "curve": s["curve"]} for s in model.summary["stages"]],
    }


def traverse_component(codes: Array, component: int, percentiles: Array) -> Array:
    """Return the median of `codes`, with `component` at each of its `percentiles`."""
    path = np.tile(np.median(codes, axis=0), (len(percentiles), 1))
    path[:, component] = np.percentile(codes[:, component], percentiles)
    return path


def describe_traversals(model: TrainedModel, codes: Array) -> dict[str, Any]:
    """Return, for each component, the decoded values of the columns that change most along it."""
    assert model.scaling
    unit = model.scaling.inverse_coefficients[0] / model.scaling.error_unit
    traversals = []
    for component in range(min(codes.shape[1], MAX_COMPONENTS)):
        means = model.decode_to_means(traverse_component(codes, component, PERCENTILES))
        values = model.column_encoder.inverse_transform(means)
        changes = model.categories.measure_changes((means - means[len(means) // 2]) * unit)
        columns = np.argsort(-np.ptp(changes, axis=0))[:MAX_TRAVERSAL_COLUMNS].tolist()
        traversals.append(
            [
                {
                    "name": model.column_names[index],
                    "changes": round_values(changes[:, index]),
                    "values": list_values(model, index, values[:, index]),
                }
                for index in columns
            ]
        )
    return {"traversals": traversals, "positions": PERCENTILES.tolist()}
