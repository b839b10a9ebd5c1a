"""The default recipe for a table, from its shape and the task."""

import math
from typing import Any

from thesis_ae.config.recipe import Recipe
from thesis_ae.errors import UserError
from thesis_ae.model.likelihoods import CROSS_ENTROPY
from thesis_ae.model.trained_model import Task
from thesis_ae.tabular.options import FitOptions
from thesis_ae.tabular.statistics import MIN_SIGNAL_FEATURES

TARGET_STEPS, MAX_STEPS = 2000, 20_000  # the latter can lower MIN_EPOCHS, down to 1
MIN_EPOCHS, MAX_EPOCHS = 4, 100
LARGE_ROW_COUNT = 20_000  # from which the default networks no longer overfit
MIN_WIDE_FEATURES, MAX_WIDE_ROWS = 512, 2000
NESTED_EPOCH_FACTOR = 3
IMPUTER_STEPS, MAX_IMPUTER_EPOCHS = 4000, 150
DETECTOR_STEPS = 400  # few, since a network learns the typical rows before the outliers
MAX_DETECTOR_CODE_SIZE = 16

_COMMON = {"units": "silu", "rate": 0.005, "damping": 0.5, "retry": False, "watch_rows": 2000}
_WIDE_IMAGE_SETTINGS = {"momentum": 0.95, "lookahead": 0.1, "beta2": 0.99, "gain": 0.7}


def create_default_recipe(
    options: FitOptions, row_count: int, n_features: int, loss: str
) -> Recipe:
    """Return the recipe for `n_features` input units. `options.settings` override its values."""
    batch_size = _clip(2 ** round(math.log2(row_count / 20)), 16, 256)
    common = _COMMON | {"loss": loss, "batch_size": batch_size}
    create = {
        Task.AUTOENCODER: _create_autoencoder_recipe,
        Task.IMPUTER: _create_imputer_recipe,
        Task.OUTLIER_DETECTOR: _create_detector_recipe,
    }[options.task]
    recipe, epochs = create(options, common, row_count, n_features)
    if bool(recipe.masking) != (options.task is Task.IMPUTER):
        raise UserError("`masking` must be above 0 for an imputer, and 0 for any other model.")
    derived = {"epochs": epochs} | ({"start": "pca"} if recipe.can_start_from_pca else {})
    return recipe.with_settings(
        {name: value for name, value in derived.items() if name not in options.settings}
    )


def _create_autoencoder_recipe(
    options: FitOptions, common: dict[str, Any], row_count: int, n_features: int
) -> tuple[Recipe, int]:
    code_size, is_binary = int(options.code_size), common["loss"] == CROSS_ENTROPY
    can_overfit = row_count < LARGE_ROW_COUNT
    # Adjacent pixels are redundant, so input dropout regularizes better than weight decay.
    denoise = can_overfit and is_binary and n_features >= MIN_SIGNAL_FEATURES
    width = 2 ** round(math.log2(2 * max(n_features, 128 if denoise else 32)))
    width = min(width, 512 if row_count > 2000 else 256)
    outer, inner = (size + 2 * code_size for size in (width, max(64, width // 2)))
    layers = [outer, inner]
    weight_decay = 0.1 if denoise else 0.3 if can_overfit else 0.05
    if options.is_nested:  # one decoder serves every prefix, which takes more capacity
        layers = [max(size, 112 + 2 * code_size) for size in (outer, inner, inner)]
        weight_decay = 0.1 if row_count < 5000 else 0.03
    if str(options.settings.get("pretrain")).lower() == "alt-sae":
        layers = [outer, outer, inner]
    recipe = Recipe(
        (*layers, code_size), **common, weight_decay=weight_decay, noise=0.08 * denoise,
        pretrain_batch_size=min(common["batch_size"], 100),
    )  # fmt: skip
    # Updating the weights dominates a small batch of wide rows, so such tables take larger steps.
    # With fewer rows and squared error, the row space is faster still.
    is_wide = n_features >= MIN_WIDE_FEATURES and row_count <= MAX_WIDE_ROWS
    is_wide &= (is_binary or 2 * row_count > n_features) and not options.is_nested
    if is_wide:
        settings = {"batch_size": 2 * recipe.batch_size, "rate": 0.012}
        if is_binary:
            settings |= _WIDE_IMAGE_SETTINGS | {"input_rank": max(192, 8 * code_size)}
        recipe = recipe.with_settings(settings)
    recipe = recipe.with_settings(options.settings)
    if recipe.layers[-1] != code_size:
        raise UserError(
            f"The last of `layers` is the code, but it is {recipe.layers[-1]} and the code size "
            f"is {code_size}. Make them the same."
        )
    step_count = TARGET_STEPS
    if is_binary:  # wide images and counts overfit sooner, and cost more per step
        step_count = _clip(TARGET_STEPS * 1000 / n_features, 600, TARGET_STEPS)
    epochs = _clip(_count_epochs(step_count, row_count, recipe), MIN_EPOCHS, MAX_EPOCHS)
    epochs = _clip(_count_epochs(MAX_STEPS, row_count, recipe), 1, epochs)
    epochs *= NESTED_EPOCH_FACTOR if recipe.nested else 2 if denoise and row_count < 5000 else 1
    if is_wide and not options.settings.keys() & {"epochs", "patience"}:  # they often overfit early
        recipe = recipe.with_settings({"patience": epochs // 6})
    if is_wide:
        epochs = int(epochs * (0.45 if is_binary else 0.5))
    return recipe, epochs


def _create_imputer_recipe(
    options: FitOptions, common: dict[str, Any], row_count: int, n_features: int
) -> tuple[Recipe, int]:
    width = 256 if n_features < 256 else 512
    recipe = Recipe(
        (width, width), **common, code_units="silu", masking=0.2,
        weight_decay=0.05 if row_count < 5000 else 0.02,
    ).with_settings({"rate": 0.01}).with_settings(options.settings)  # fmt: skip
    step_count = min(IMPUTER_STEPS, 1000 + row_count // 4)
    return recipe, _clip(_count_epochs(step_count, row_count, recipe), 1, MAX_IMPUTER_EPOCHS)


def _create_detector_recipe(
    options: FitOptions, common: dict[str, Any], row_count: int, n_features: int
) -> tuple[Recipe, int]:
    code_size = _clip(n_features // 2, 1, MAX_DETECTOR_CODE_SIZE)
    settings = {"batch_size": 64, "nested": True, "robustness": 10, "weight_decay": 0.3}
    recipe = Recipe((128, 64, code_size), **common).with_settings(settings)
    recipe = recipe.with_settings(options.settings)
    return recipe, _clip(_count_epochs(DETECTOR_STEPS, row_count, recipe), 1, MAX_EPOCHS)


def _count_epochs(step_count: int, row_count: int, recipe: Recipe) -> int:
    return round(step_count / math.ceil(row_count / recipe.batch_size))


def _clip(value: float, low: int, high: int) -> int:
    return int(min(max(value, low), high))
