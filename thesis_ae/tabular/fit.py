"""The entry point of a fit on a user's rows, for every task."""

import hashlib
import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from thesis_ae.backend.device import Device
from thesis_ae.data.column_encoder import ColumnEncoder
from thesis_ae.data.disk_matrix import LargeTable
from thesis_ae.data.rows import Rows
from thesis_ae.errors import TrainingError
from thesis_ae.model.trained_model import Task, TrainedModel
from thesis_ae.tabular.autoencoder import fit_autoencoder
from thesis_ae.tabular.detector import fit_detector
from thesis_ae.tabular.fitter import Fitter
from thesis_ae.tabular.imputer import fit_imputer
from thesis_ae.tabular.options import FitOptions
from thesis_ae.tabular.preparation import PreparedData, prepare_data
from thesis_ae.tabular.tracked_cache import TrackedFileCache
from thesis_ae.tabular.warm_start import has_network
from thesis_ae.training.callbacks import Callback
from thesis_ae.training.pipeline import train_recipe
from thesis_ae.training.stage_cache import StageCache


def fit_model(
    values: Any,
    encoder: ColumnEncoder,
    options: FitOptions,
    device: Device,
    *,
    validation: Any = None,
    groups: Any = None,
    previous: TrainedModel | None = None,
    large_table: LargeTable | None = None,
    callback: Callback | None = None,
    store: StageCache | None = None,
) -> TrainedModel:
    """Fit a model for `options.task`, and measure it on validation rows.

    Parameters
    ----------
    values : matrix of shape (n_samples, n_features)
        As `encoder.select_columns` returns it.
    encoder : ColumnEncoder
        The columns' names and categories. The fit sets its scaling.
    options : FitOptions
    device : Device
    validation : matrix of shape (n_validation, n_features), default=None
        Rows to validate on. If None, some of `values` are held out.
    groups : array-like of shape (n_samples,), default=None
        Rows with equal labels are on the same side of the validation split.
    previous : TrainedModel, default=None
        A model whose scaling and weights training continues from.
    large_table : LargeTable, default=None
        The table that `values` and `groups` are the sample of.
    callback : Callback, default=None
    store : StageCache, default=None
        Holds checkpoints during the fit. They are deleted unless the fit is interrupted.

    Returns
    -------
    TrainedModel
        ``summary["notes"]`` lists the messages for the user.
    """
    start_time = time.perf_counter()
    data = prepare_data(values, encoder, options, device, validation, groups, previous, large_table)
    files = TrackedFileCache(**vars(store.files)) if store else None
    train_network = partial(
        train_recipe,
        seed=options.seed,
        device=device,
        callback=callback,
        checksum=_compute_checksum(data),
        store=replace(store, files=files) if store and files else None,
    )
    fitter = Fitter(data, options, train_network)
    try:
        match options.task:
            case Task.AUTOENCODER:
                model = fit_autoencoder(fitter, previous if has_network(previous) else None)
            case Task.IMPUTER:
                model = fit_imputer(fitter)
            case Task.OUTLIER_DETECTOR:
                model = fit_detector(fitter, Rows(values))
    except TrainingError:
        if files:
            files.delete_used()
        raise
    if files and not model.summary["interrupted"]:
        files.delete_used()
    seconds = round(time.perf_counter() - start_time, 2)
    return replace(
        model,
        summary={
            "rows": len(large_table.values) if large_table else values.shape[0],
            **model.summary,
            "seconds": seconds,
        },
        parameters=options.to_parameters(),
    )


def _compute_checksum(data: PreparedData) -> str:
    """Return a digest of everything about `data` that training depends on."""
    digest = hashlib.sha256(data.row_hashes.data)
    for array in (data.split.train_indices, *data.scaling.to_arrays().values()):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
