"""Preset recipes for each data set.

Every value was chosen on validation error. USPS's follow MNIST's, with no search of their own.
"""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from thesis_ae.config.recipe import Recipe
from thesis_ae.datasets import faithful, get_base_dataset, get_dataset_info, get_input_width
from thesis_ae.model.likelihoods import SQUARED_ERROR

# The layers of the thesis's Table 3.4.
THESIS_LAYERS = {
    "mnist": "1000-500-500-250-30",
    "square-room": "400-400-100-100-24-24-8-4",
    "big-small-digits": "1000-1000-200-200-50-50-25-10",
    "arm-2d": "2000-2000-400-400-100-100-25-25-8-2",
    "arm-3d": "5000-5000-1000-1000-200-200-40-40-10-3",
}
TELI_LAYERS = {
    "usps": "1000-500-250-30",
    "mnist-60k": "1000-500-250-30",
    "olivetti": "2000-1000-500-30",
}
_LAYERS = THESIS_LAYERS | TELI_LAYERS

_THESIS = {"pretrain": "alt-sae", "ift": True, "pretrain_epochs": 5, "sparsity_weight": 0.3}
_CHAPTER_4 = {"pretrain_epochs": 4, "pretrain_rate": 0.06, "ift_epochs": 2, "watch_rows": 2000}
_CHAPTER_4 |= {"rate": 0.02, "momentum": 0.975, "lookahead": 0.08, "narrow_rate": 0.5}
_CHAPTER_4 |= {"weight_decay": 0.06, "decay_fade": 2}
# These `thesis` presets are the runs of figures 4.9 to 4.11, except for `retry`.
CHAPTER_4_SETTINGS: dict[str, dict[str, Any]] = {
    "big-small-digits": _CHAPTER_4
    | {"epochs": 18, "batch_size": 125, "rate": 0.018, "weight_decay": 0.08},
    "arm-2d": _CHAPTER_4 | {"epochs": 28},
    "arm-3d": _CHAPTER_4
    | {"pretrain_epochs": 3, "ift_epochs": 1, "epochs": 8, "watch_rows": 500}
    | {"weight_decay": 0.7, "noise": 0.5},
}
_THESIS_BY_DATASET: dict[str, dict[str, Any]] = {
    "mnist": {"epochs": 25, "rate": 0.007, "weight_decay": 0.1},
    "square-room": {"epochs": 45, "rate": 0.008, "batch_size": 125},
    **CHAPTER_4_SETTINGS,
    "usps": {"epochs": 60, "rate": 0.007, "weight_decay": 0.1},
    "olivetti": {"epochs": 10},
}
# Hinton and Salakhutdinov (2006).
_HINTON = {"pretrain": "rbm", "pretrain_epochs": 50, "optimizer": "cg", "epochs": 200}

# fast and best: SiLU units, no pre-training. benchmarks/tuning/ has the searches.
_MODERN = {"units": "silu", "watch_rows": 1000}
_MNIST = {"layers": "1000-500-250-30", "damping": 0.5, "bias_rate": 4, "lookahead": 0.17}
_SHAPES = {
    "batch_size": 125,
    "rate": 0.009,
    "weight_decay": 0.002,
    "damping": 0.5,
    "lookahead": 0.15,
}
_ARM_2D = {"batch_size": 64, "weight_decay": 0.005}
_ARM_3D = {"input_rank": 600, "noise": 0.6, "weight_decay": 0.2}
_FACES = {"layers": "600-400-30", "damping": 0.5, "input_rank": 200}
_FAST: dict[str, dict[str, Any]] = {
    "mnist": _MNIST
    | {"epochs": 5, "rate": 0.012, "momentum": 0.955, "lookahead": 0.09, "beta2": 0.99}
    | {"weight_decay": 0.3, "decay_fade": 1, "narrow_rate": 0.3, "gain": 0.87, "input_rank": 256},
    "square-room": _SHAPES
    | {"layers": "400-200-200-4", "epochs": 8, "input_rank": 128, "rate": 0.018}
    | {"momentum": 0.985, "lookahead": 0.04, "weight_decay": 0.15, "decay_fade": 2},
    "big-small-digits": {"layers": "200-200-200-10", "epochs": 8, "batch_size": 125, "rate": 0.008},
    "arm-2d": _ARM_2D | {"layers": "128-256-256-256-2", "epochs": 50, "input_rank": 256},
    "arm-3d": _ARM_3D | {"layers": "256-256-256-256-3", "epochs": 30, "batch_size": 64},
    "usps": _MNIST | {"layers": "500-250-30", "epochs": 40, "weight_decay": 0.4, "rate": 0.008},
    "olivetti": _FACES | {"epochs": 1, "rate": 0.004, "weight_decay": 1},
}
_BEST: dict[str, dict[str, Any]] = {
    "mnist": _MNIST
    | {"epochs": 40, "rate": 0.008, "weight_decay": 0.1, "shift": 0.8, "input_rank": 300},
    "square-room": _SHAPES
    | {"layers": "400-200-200-4", "epochs": 50, "rate": 0.005, "input_rank": 128},
    "big-small-digits": {"layers": "300-200-200-10", "epochs": 80, "batch_size": 125},
    "arm-2d": _ARM_2D
    | {"layers": "192-384-384-384-2", "epochs": 120, "rate": 0.004, "input_rank": 400},
    "arm-3d": _ARM_3D | {"layers": "256-384-384-384-3", "epochs": 90, "batch_size": 125},
    "usps": _MNIST | {"epochs": 150, "weight_decay": 0.6, "rate": 0.008, "noise": 0.02},
    "olivetti": _FACES | {"epochs": 5, "rate": 0.002, "weight_decay": 2, "noise": 0.15},
}
for _recipes in (_THESIS_BY_DATASET, _FAST, _BEST):
    _recipes["mnist-60k"] = _recipes["mnist"]

PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "thesis": {
        name: _THESIS | settings | {"layers": _LAYERS[name]}
        for name, settings in _THESIS_BY_DATASET.items()
    },
    "fast": {name: _MODERN | settings for name, settings in _FAST.items()},
    "best": {name: _MODERN | settings for name, settings in _BEST.items()},
    "faithful": {
        name: _THESIS | {"ift": False, "pretrain_rate": 0.06, "layers": _LAYERS[name]} | settings
        for name, settings in faithful.SETTINGS.items()
    },
    "hinton": {name: _HINTON | {"layers": layers} for name, layers in _LAYERS.items()},
}

# Settings of the smaller scales, other than the widths. Their pixels are too coarse for `shift`.
_SCALE_OVERRIDES: dict[str, dict[str, Any]] = {
    "smoke": {
        "pretrain_epochs": 10,
        "pretrain_batch_size": 25,
        "ift_epochs": 8,
        "epochs": 45,
        "rate": 0.02,
        "batch_size": 25,
        "rank": 16,
        "shift": 0,
    },
    "quick": {"pretrain_epochs": 5, "ift_epochs": 3, "epochs": 22, "batch_size": 100, "shift": 0},
}
# (threshold, power): a width w above the threshold becomes threshold * (w / threshold) ** power.
_WIDTH_SCALING = {"smoke": (8, 0.4), "quick": (25, 0.6)}


def get_preset(name: str, dataset: str, scale: str = "full") -> Recipe:
    """Return the recipe of the preset `name` for `dataset` at `scale`."""
    loss = {"loss": SQUARED_ERROR} if get_dataset_info(dataset).real_valued else {}
    recipe = scale_recipe(PRESETS[name][get_base_dataset(dataset)] | loss, scale)
    if recipe.pretrain == "alt-sae" and all(a > b for a, b in pairwise(recipe.layers)):
        # Only the first layer can be sparse, so scaling must not narrow it below its input.
        first = max(recipe.layers[0], get_input_width(dataset, scale))
        recipe = recipe.with_settings({"layers": (first, *recipe.layers[1:])})
    return recipe


def scale_recipe(settings: Mapping[str, Any], scale: str) -> Recipe:
    """Return full-scale `settings` reduced to `scale`, with the same depth and code size."""
    recipe = Recipe.from_dict(settings)
    if scale == "full":
        return recipe
    threshold, power = _WIDTH_SCALING[scale]
    *hidden, code = recipe.layers
    hidden = [min(width, math.ceil(threshold * (width / threshold) ** power)) for width in hidden]
    scaled = _SCALE_OVERRIDES[scale] | {
        "layers": [*hidden, code],
        "sparse_layers": recipe.sparse_layers,
    }
    return recipe.with_settings(scaled | ({} if recipe.epochs else {"epochs": 0}))
