"""What a warm start inherits from the previous fit."""

import numpy as np
from numpy.typing import ArrayLike

from thesis_ae.config.recipe import Recipe
from thesis_ae.data.types import Array
from thesis_ae.errors import UserError
from thesis_ae.model.trained_model import RowHistory, TrainedModel
from thesis_ae.tabular.options import FitOptions

_ARCHITECTURE_SETTINGS = "layers", "units", "code_units"


def has_network(model: TrainedModel | None) -> bool:
    """Return whether `model` has weights to continue from, rather than PCA's solution."""
    return model is not None and model.summary.get("kept") != "pca"


def check_warm_start(previous: TrainedModel, n_features: int, options: FitOptions) -> None:
    """Raise `UserError` unless `previous` has `n_features` columns and suits `options`."""
    if previous.scaling is None:
        raise UserError("`warm_start` needs a model from `fit`, but this one has no scaling.")
    _check_unchanged("the number of columns", n_features, previous.n_features)
    _check_unchanged("`nested`", options.is_nested, previous.is_nested)
    if not options.variance_fraction:
        _check_unchanged("`n_components`", options.code_size, len(previous.code_names))
    if options.scaling not in ("auto", previous.parameters.get("scaling")):
        _check_unchanged("`scaling`", options.scaling, previous.scaling.name)


def adapt_recipe(recipe: Recipe, previous: TrainedModel, options: FitOptions) -> Recipe:
    """Return `recipe` changed to fine-tune the network of `previous`.

    Raises `UserError` if `options` set a loss or an architecture that `previous` does not have.
    """
    requested = recipe.as_dict()
    for name in ("loss", *(_ARCHITECTURE_SETTINGS if has_network(previous) else ())):
        if name in options.settings:
            description = "`layers` (`hidden_layers`)" if name == "layers" else f"`{name}`"
            _check_unchanged(description, requested[name], previous.recipe[name])
    if not has_network(previous):
        return recipe
    inherited = {name: previous.recipe[name] for name in _ARCHITECTURE_SETTINGS}
    initialization = {"pretrain": "none", "ift": False, "start": "random", "input_rank": 0}
    return recipe.with_settings(inherited | initialization)


def find_seen_rows(previous: TrainedModel, row_hashes: Array) -> tuple[Array, Array]:
    """Return masks of the rows that `previous` may have been trained on, and that it held out.

    A model file has no row hashes, so a loaded model may have been trained on any row.
    """
    if previous.row_history is None:
        return np.ones(len(row_hashes), bool), np.zeros(len(row_hashes), bool)
    history = previous.row_history
    return np.isin(row_hashes, history.trained), np.isin(row_hashes, history.held_out)


def update_row_history(
    previous: TrainedModel | None, row_hashes: Array, held_out_indices: ArrayLike
) -> RowHistory | None:
    """Return the rows of this fit and all earlier ones, or None if the latter are unknown."""
    is_held_out = np.zeros(len(row_hashes), bool)
    is_held_out[np.asarray(held_out_indices, int)] = True
    trained = row_hashes[~is_held_out]
    if previous:
        if previous.row_history is None:
            return None
        trained = np.union1d(trained, previous.row_history.trained)
    return RowHistory(trained, row_hashes[is_held_out])


def _check_unchanged(description: str, value: object, previous_value: object) -> None:
    if value != previous_value:
        raise UserError(
            f"A warm start cannot change {description} from {previous_value!r} to {value!r}. "
            "Keep the previous value, or set `warm_start` to False."
        )
