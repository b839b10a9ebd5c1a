"""Fits an outlier detector on rows that may include outliers, without labels."""

from dataclasses import replace

import numpy as np

from thesis_ae.data.rows import Rows
from thesis_ae.data.types import Array
from thesis_ae.model.baselines import fit_pca
from thesis_ae.model.outlier_scale import OutlierScale
from thesis_ae.model.trained_model import TrainedModel
from thesis_ae.tabular.fitter import Fitter, Selection
from thesis_ae.tabular.selection import get_skip_reason
from thesis_ae.training.pipeline import FitResult

MAX_TRAINING_ROWS, MAX_CALIBRATION_ROWS = 50_000, 100_000
TRIMMED_FRACTION = 0.2  # the rows farthest from the mean are not trained on
MIN_RELATIVE_ERROR = 1e-3  # of the mean row's; below it, a prefix's errors are mostly rounding
THRESHOLD_DEVIATIONS = 2.0  # robust standard deviations of the log score
MIN_THRESHOLD = 2.0  # twice a typical score
MAD_TO_STD = 1.4826


def fit_detector(fitter: Fitter, all_rows: Rows) -> TrainedModel:
    """Return the model. `all_rows` are unscaled, and include those with extreme values."""
    data = fitter.data
    code_size = data.recipe.layers[-1]
    rows = _trim(data.train_rows.sample(MAX_TRAINING_ROWS))
    pca = fit_pca(rows, code_size)
    if reason := get_skip_reason(data.split.distinct_count, data.scaling, code_size):
        selection = Selection(pca, FitResult(), reason)
    else:
        selection = fitter.select(fitter.train(rows, pca=pca), pca, None)
    kept = "pca" if selection.baseline_reason else "network"
    model = fitter.create_model(selection.network, kept)
    scale = _estimate_scale(model, data.rows.to_unscaled().sample(MAX_TRAINING_ROWS))
    model = replace(model, outlier_scale=scale)

    chunks = all_rows.sample(MAX_CALIBRATION_ROWS).iter_chunks()
    scores = np.concatenate([model.map_values(model.compute_outlier_scores, x) for x in chunks])
    threshold = _choose_threshold(scores[~np.isnan(scores)], fitter.options.contamination)
    note = f"Used PCA in place of a network: {selection.baseline_reason}." if kept == "pca" else ""
    summary = {"threshold": threshold, "outlier_fraction": float(np.mean(scores > threshold))}
    return replace(
        model,
        outlier_scale=replace(scale, threshold=threshold),
        summary=summary | fitter.summarize(selection, kept, note),
    )


def _trim(rows: Rows) -> Rows:
    distances = np.concatenate([np.square(x).sum(axis=1) for x in rows.iter_centered(rows.mean)])
    return rows.subset(np.flatnonzero(distances <= np.quantile(distances, 1 - TRIMMED_FRACTION)))


def _estimate_scale(model: TrainedModel, rows: Rows) -> OutlierScale:
    """Use the empty prefix, the powers of two and the whole code."""
    size = len(model.code_names)
    lengths = sorted({0, size, *(2**power for power in range(size.bit_length()))})
    errors = model.compute_prefix_errors(rows.iter_chunks(), lengths)
    floor = MIN_RELATIVE_ERROR * errors[0].mean(dtype=float) or 1
    return OutlierScale(lengths, np.maximum(np.median(errors, axis=1), floor).tolist())


def _choose_threshold(scores: Array, contamination: float | None) -> float:
    scores = np.nan_to_num(scores.astype(np.float64))
    if contamination:
        return float(np.quantile(scores, 1 - contamination))
    # The upper half alone gives the spread: with few columns, the logarithms have a long left tail.
    median, upper_quartile = np.log(np.maximum(np.quantile(scores, [0.5, 0.75]), 1e-12))
    deviation = MAD_TO_STD * (upper_quartile - median)
    return max(MIN_THRESHOLD, float(np.exp(median + THRESHOLD_DEVIATIONS * deviation)))
