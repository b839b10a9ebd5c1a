"""Fits an autoencoder, and returns PCA unless the network is significantly better."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from thesis_ae.data.types import Array
from thesis_ae.model.baselines import fit_pca
from thesis_ae.model.network import Network
from thesis_ae.model.trained_model import TrainedModel
from thesis_ae.tabular.components import order_components, restore_trained_network, truncate_code
from thesis_ae.tabular.fitter import Fitter, Selection
from thesis_ae.tabular.selection import get_skip_reason
from thesis_ae.tabular.subspace import RowSpace
from thesis_ae.tabular.warm_start import update_row_history
from thesis_ae.training.pipeline import FitResult

MAX_DECODED_PREFIXES = 100_000  # validation rows times prefixes
STALE_ERROR_WARNING = (
    "The warm start has too few rows that are known not to have been trained on, so the reported "
    "errors are those of the earlier fit. Give new rows as `X_val` to measure them again."
)


def fit_autoencoder(fitter: Fitter, warm_model: TrainedModel | None) -> TrainedModel:
    """Return the model, with its validation error beside PCA's.

    `warm_model` is a model whose weights training continues from.
    """
    data, fraction = fitter.data, fitter.options.variance_fraction
    trained_size = code_size = data.recipe.layers[-1]
    # PCA cannot be compared with a network on rows that the network was trained on.
    stale_model = None if len(data.validation) else warm_model
    if not (warm_model or data.stream) and (space := RowSpace.from_rows(data.rows, data.recipe)):
        fitter = replace(fitter, train_network=partial(space.train_network, fitter.train_network))
    errors = _ValidationErrors(fitter)
    selection = _train_and_select(fitter, errors, warm_model, is_stale=stale_model is not None)

    kept = "pca" if selection.baseline_reason else "network"
    mean_errors = errors.compute(selection.network).mean(axis=1)
    explained = 1 - mean_errors / (errors.mean_row_error or 1)
    size_warning = ""
    if fraction and not warm_model:
        if (explained >= fraction).any():
            code_size = int(np.argmax(explained >= fraction)) + 1
        else:
            size_warning = (
                f"{code_size} components explain only {explained[-1]:.1%} of the variance."
            )
    index = code_size - 1 if data.recipe.nested else 0
    pca_errors = mean_errors if kept == "pca" else errors.compute_unbounded_pca().mean(axis=1)
    validation = {
        "error": float(mean_errors[index]),
        "pca_error": float(pca_errors[index]),
        "rows": len(errors.rows),
        "split": data.split.kind,
    }

    selection = fitter.refit(selection, partial(fit_pca, n_components=trained_size))
    network = selection.network
    if code_size < trained_size:
        network = truncate_code(network, code_size)
    model, variances = order_components(fitter.create_model(network, kept), data.rows)
    ratios = np.diff(explained[:code_size], prepend=0)
    if not data.recipe.nested:
        ratios = explained[0] * variances / variances.sum()
    measured: dict[str, Any] = {
        "validation": validation,
        "explained_variance_ratio": ratios.tolist(),
    }
    if stale_model:
        measured = {key: value for key, value in stale_model.summary.items() if key in measured}
    note = f"Kept PCA's solution: {selection.baseline_reason}." if kept == "pca" else ""
    stale_warning = STALE_ERROR_WARNING if stale_model else ""
    summary = fitter.summarize(selection, kept, note, stale_warning, size_warning)
    return replace(
        model,
        summary={"code_size": code_size, "validation": {}} | measured | summary,
        row_history=update_row_history(
            warm_model,
            data.row_hashes,
            [] if selection.uses_all_rows else data.split.validation_indices,
        ),
    )


class _ValidationErrors:
    """The errors of the validation rows, for each prefix of a nested code or else for the whole.

    Attributes
    ----------
    rows : Rows
        The rows that are scored, in the data's units.
    pca : Network
        Of the training rows.
    mean_row_error : float
        The mean error of predicting the mean of the training rows.
    """

    def __init__(self, fitter: Fitter) -> None:
        data, size = fitter.data, fitter.data.recipe.layers[-1]
        self._fitter = fitter
        self._lengths = range(1 if data.recipe.nested else size, size + 1)
        self._cache: dict[int, Array] = {}
        self.rows = data.monitored_rows.to_unscaled()
        if data.recipe.nested:
            self.rows = self.rows.head(MAX_DECODED_PREFIXES // size)
        self.pca = fit_pca(data.train_rows, size)
        pca_model = fitter.create_model(self.pca, "pca")
        mean_row_errors = pca_model.compute_prefix_errors(self.rows.iter_chunks(), [0])
        self.mean_row_error = float(mean_row_errors.mean())

    def compute(self, network: Network) -> Array:
        """Return the errors of `network`, of shape (n_prefixes, n_rows)."""
        if id(network) not in self._cache:
            model = self._fitter.create_model(network, "pca" if network is self.pca else "network")
            self._cache[id(network)] = model.compute_prefix_errors(
                self.rows.iter_chunks(), self._lengths
            )
        return self._cache[id(network)]

    def compute_row_means(self, network: Network) -> Array:
        """Return each row's mean error over the prefixes."""
        return np.asarray(self.compute(network).mean(axis=0))

    def compute_unbounded_pca(self) -> Array:
        """Return the errors of ordinary PCA, which decodes non-negative columns below 0 too."""
        data = self._fitter.data
        encoder = replace(data.encoder, scaling=replace(data.scaling, minimum=None))
        model = replace(self._fitter.create_model(self.pca, "pca"), column_encoder=encoder)
        return model.compute_prefix_errors(self.rows.iter_chunks(), self._lengths)


def _train_and_select(
    fitter: Fitter, errors: _ValidationErrors, warm_model: TrainedModel | None, is_stale: bool
) -> Selection:
    data = fitter.data
    requires_network = fitter.options.requires_network or is_stale
    # A nested code is judged by its short prefixes too, which PCA does not make lossless.
    code_size = 1 if data.recipe.nested else data.recipe.layers[-1]
    reason = get_skip_reason(data.split.distinct_count, data.scaling, code_size)
    if reason and not requires_network:
        return Selection(errors.pca, FitResult(), reason)
    start = restore_trained_network(warm_model) if warm_model else None
    result = fitter.train(data.train_rows, start, pca=errors.pca)
    compute_errors = None if requires_network else errors.compute_row_means
    return fitter.select(result, errors.pca, compute_errors)
