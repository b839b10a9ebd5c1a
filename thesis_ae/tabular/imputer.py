"""Fits a network that predicts hidden values, and measures it against the column means."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from thesis_ae.data.column_names import format_names
from thesis_ae.data.rows import Rows
from thesis_ae.data.source import CHUNK_ELEMENTS
from thesis_ae.data.types import Array
from thesis_ae.model.network import Layer, Network
from thesis_ae.model.trained_model import TrainedModel
from thesis_ae.tabular.fitter import Fitter, Selection
from thesis_ae.tabular.selection import get_skip_reason
from thesis_ae.training.pipeline import FitResult

FOLD_COUNT = 10  # each validation value is hidden once, with a tenth of its row


def fit_imputer(fitter: Fitter) -> TrainedModel:
    """Return the model. It predicts the column means unless a network is significantly better."""
    data = fitter.data
    rows = data.monitored_rows.to_unscaled()
    values = rows.head(max(50, CHUNK_ELEMENTS // FOLD_COUNT // rows.n_features)).take()
    values = values.astype(np.float64)
    baseline = _fit_means(data.train_rows)
    predictions: dict[str, tuple[Array, Array]] = {}

    def predict(network: Network) -> tuple[Array, Array]:
        kept = "mean" if network is baseline else "network"
        if kept not in predictions:
            predictions[kept] = _predict_hidden(fitter.create_model(network, kept), values)
        return predictions[kept]

    if reason := get_skip_reason(data.split.distinct_count, data.scaling, code_size=0):
        selection = Selection(baseline, FitResult(), reason)
    else:
        result = fitter.train(data.train_rows)
        selection = fitter.select(
            result, baseline, lambda network: np.nansum(predict(network)[1], axis=1)
        )
    measure = partial(_measure, fitter, values)
    validation = {
        **measure(*predict(selection.network)),
        **{f"mean_{key}": value for key, value in measure(*predict(baseline)).items()},
        "rows": len(values),
        "split": data.split.kind,
    }
    selection = fitter.refit(selection, _fit_means)
    kept = "mean" if selection.baseline_reason else "network"
    note = f"Kept the column means: {selection.baseline_reason}." if kept == "mean" else ""
    model = fitter.create_model(selection.network, kept)
    empty_names = [model.column_names[index] for index in data.empty_columns]
    warning = f"{format_names(empty_names)} had no value, and will be filled with 0."
    summary = fitter.summarize(selection, kept, note, warning if empty_names else "")
    return replace(model, summary={"validation": validation} | summary)


def _fit_means(rows: Rows) -> Network:
    """Return a network whose output is always the mean of `rows`."""
    weights = np.zeros((2 * rows.n_features, 1), np.float32)
    encoder = Layer(weights, np.zeros(1, np.float32), "linear")
    return Network((encoder, Layer(weights[: rows.n_features].T, rows.mean, "linear")))


def _predict_hidden(model: TrainedModel, values: Array) -> tuple[Array, Array]:
    """Return the prediction of each of `values` when it is hidden, and its squared error."""
    positions = np.broadcast_to(np.arange(values.shape[1]), values.shape)
    folds = np.random.default_rng(0).permuted(positions, axis=1) % FOLD_COUNT
    predictions, errors = np.empty((2, *values.shape))
    for fold in np.unique(folds):
        is_hidden = folds == fold
        means = model.decode_to_means(model.encode_values(np.where(is_hidden, np.nan, values)))
        np.copyto(predictions, model.column_encoder.inverse_transform(means), where=is_hidden)
        np.copyto(errors, model.column_encoder.compute_errors(values, means), where=is_hidden)
    return predictions, errors


def _measure(fitter: Fitter, values: Array, predictions: Array, errors: Array) -> dict[str, Any]:
    """Return the RMSE of the numeric values and the accuracy of the labels; None without any."""
    is_present = ~np.isnan(values)
    is_label = np.isin(np.arange(values.shape[1]), list(fitter.data.encoder.categories.labels))
    numeric_errors = errors[is_present & ~is_label]
    is_correct = (predictions == values)[is_present & is_label]
    return {
        "error": float(np.sqrt(numeric_errors.mean())) if numeric_errors.size else None,
        "accuracy": float(is_correct.mean()) if is_correct.size else None,
    }
