"""The steps that every task shares: training, the choice against a baseline, and the refit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from thesis_ae.config.recipe import Recipe
from thesis_ae.data.rows import Rows
from thesis_ae.data.types import Array
from thesis_ae.model.network import Network
from thesis_ae.model.trained_model import TrainedModel
from thesis_ae.tabular.options import FitOptions
from thesis_ae.tabular.preparation import PreparedData
from thesis_ae.tabular.selection import is_significantly_lower
from thesis_ae.tabular.stream import MAX_REPORTED_EXTREME_ROWS
from thesis_ae.training.callbacks import StopReason
from thesis_ae.training.pipeline import FitResult

MAX_REFIT_ROWS = 5000  # up to this size, the validation rows are trained on at the end


@dataclass(frozen=True)
class Selection:
    """A network or a baseline, and how it was obtained.

    Attributes
    ----------
    network : Network
    result : FitResult
        Of the main training. It is empty if there was none.
    baseline_reason : str
        Why `network` is the baseline, or "" if it is not.
    uses_all_rows, is_interrupted : bool
    """

    network: Network
    result: FitResult
    baseline_reason: str = ""
    uses_all_rows: bool = False
    is_interrupted: bool = False


@dataclass(frozen=True)
class Fitter:
    """Trains networks on `data`.

    Attributes
    ----------
    data : PreparedData
    options : FitOptions
    train_network : callable
        `train_recipe`, with all but the recipe, the rows, `start` and `pca` bound.
    """

    data: PreparedData
    options: FitOptions
    train_network: Callable[..., FitResult]

    def create_model(self, network: Network, kept: str = "network") -> TrainedModel:
        """Return the model that applies `network`. `kept` is as in the summary."""
        recipe = self.data.recipe.as_dict()
        recipe["layers"][-1] = len(network.encoder[-1].bias)
        return TrainedModel(
            network, recipe, self.data.encoder, summary={"kept": kept}, task=self.options.task
        )

    def train(
        self, rows: Rows, start: Network | None = None, recipe: Recipe | None = None, **extra: Any
    ) -> FitResult:
        """Train on `rows`. `extra` is passed to `train_recipe`."""
        try:
            return self.train_network(
                recipe or self.data.recipe, rows, self.data.monitored_rows, start=start, **extra
            )
        except KeyboardInterrupt:  # before the first step
            return FitResult(start or Network(), stop_reason=StopReason.INTERRUPTED)

    def select(
        self,
        result: FitResult,
        baseline: Network,
        compute_errors: Callable[[Network], Array] | None,
    ) -> Selection:
        """Return the network of `result`, or `baseline` if that is incomplete or no better.

        `compute_errors` gives the error of each validation row. If None, errors are not compared.
        """
        reason = ""
        if result.network.depth < len(self.data.recipe.layers):
            reason = "training stopped before it reached the code layer"
        elif compute_errors:
            units = self.data.split.validation_units
            errors = compute_errors(result.network)
            units = None if units is None else units[: len(errors)]
            if not is_significantly_lower(errors, compute_errors(baseline), units):
                reason = "the network was not significantly better on the validation rows"
        network = baseline if reason else result.network
        return Selection(network, result, reason, is_interrupted=result.interrupted)

    def refit(self, selection: Selection, fit_baseline: Callable[[Rows], Network]) -> Selection:
        """Return `selection` after a short training on the validation rows too, if they matter."""
        data = self.data
        if len(data.train_rows) == len(data.rows):
            return replace(selection, uses_all_rows=True)
        if selection.is_interrupted or data.stream or len(data.rows) > MAX_REFIT_ROWS:
            return selection
        if selection.baseline_reason:
            selection = replace(selection, network=fit_baseline(data.rows))
        elif data.recipe.epochs:
            epochs = max(1, int(np.argmin(selection.result.stages[-1]["curve"])) // 4)
            recipe = data.recipe.with_settings({"epochs": epochs, "rate": data.recipe.rate / 3})
            result = self.train(data.rows, selection.network, recipe)
            selection = replace(
                selection, network=result.network, is_interrupted=result.interrupted
            )
        return replace(selection, uses_all_rows=True)

    def summarize(
        self, selection: Selection, kept: str, note: str, *warnings: str
    ) -> dict[str, Any]:
        """Return the entries of the summary that every task has. Empty `warnings` are omitted."""
        data = self.data
        all_warnings = [*data.warnings, *filter(None, [note, *warnings])]
        return {
            "kept": kept,
            "note": note,
            "notes": [*data.notes, *all_warnings],
            "warnings": all_warnings,
            "extreme_rows": data.extreme_indices[:MAX_REPORTED_EXTREME_ROWS].tolist(),
            "scaling": data.scaling.name,
            "trained_on_all_rows": selection.uses_all_rows,
            "interrupted": selection.is_interrupted,
            "stages": selection.result.stages,
        }
