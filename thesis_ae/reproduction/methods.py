"""The recipes behind the tables' cells.

The `modern` ones are separate from the presets, so that tuning a preset makes no record stale. All
columns of a row share one fine-tuner and one budget. docs/reproduction.md describes the search.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from thesis_ae.config.recipe import Recipe
from thesis_ae.config.stages import expand_recipe
from thesis_ae.datasets import faithful, get_base_dataset, get_input_width
from thesis_ae.datasets.presets import scale_recipe

# The thesis's columns. "+momentum" includes weight decay, and applies to pre-training.
_PRETRAINER_SETTINGS: dict[str, dict[str, Any]] = {
    "bae": {"linear_rate": 1.0},
    "sae": {"sparsity_weight": 0.3},
    "cae": {"contraction": 0.01},
    "dae": {"corruption": 0.1},
    "alt-sae": {"sparsity_weight": 0.3},
}
METHODS: dict[str, dict[str, Any]] = {
    name: settings | {"pretrain": name, "pretrain_optimizer": "sgd", "pretrain_rate": 0.3}
    for name, settings in _PRETRAINER_SETTINGS.items()
}
METHODS |= {
    f"{name}+momentum": _PRETRAINER_SETTINGS[name] | {"pretrain": name, "pretrain_rate": 0.06}
    for name in ("dae", "alt-sae")
}
METHODS["rbm"] = {"pretrain": "rbm", "pretrain_rate": 0.03}

# A collapsed run is not restarted: that would give its cell more compute than the others.
_COMMON = {"retry": False, "watch_rows": 2000}
_SHAPES = _COMMON | {"rate": 0.018, "momentum": 0.975, "lookahead": 0.08, "narrow_rate": 0.5}
_SHAPES |= {"weight_decay": 0.08, "decay_fade": 2, "batch_size": 125, "pretrain_epochs": 4}
_LARGE_BATCH = _SHAPES | {"batch_size": 250, "rate": 0.02, "weight_decay": 0.06}
MODERN_SETTINGS: dict[str, dict[str, Any]] = {
    "mnist": _COMMON | {"pretrain_epochs": 5, "epochs": 25, "rate": 0.007, "weight_decay": 0.1},
    "square-room": _LARGE_BATCH | {"epochs": 36},
    "big-small-digits": _SHAPES | {"epochs": 24, "ift_epochs": 2},
    "arm-2d": _LARGE_BATCH | {"epochs": 24, "ift_epochs": 2, "weight_decay": 0.15},
    "arm-3d": _LARGE_BATCH
    | {"pretrain_epochs": 3, "epochs": 12, "ift_epochs": 1, "watch_rows": 500}
    | {"weight_decay": 0.7, "noise": 0.5},
}

TABLE_OVERRIDES: dict[tuple[str, str], dict[str, Any]] = {
    # An epoch of these wide layers costs five of the other tables'.
    ("table_3_1", "square-room"): {"epochs": 16, "pretrain_epochs": 3},
    # Its checkpoints are results in themselves, so each needs enough epochs to converge.
    ("table_4_1", "arm-2d"): {"epochs": 88, "ift_epochs": 16, "rate": 0.007},
    # Figure 4.10 has square-room's settings. Table 4.1 has a pair with arm-2d's own decay.
    ("bars", "arm-2d"): {"epochs": 36, "weight_decay": 0.06},
}
# On arm-3d's layers, the widest of all, plain SGD's default rate saturates the units.
_METHOD_OVERRIDES = {("arm-3d", name): {"pretrain_rate": 0.1} for name in _PRETRAINER_SETTINGS}


PROTOCOLS = ("modern", "faithful")
# The compute of IFT's intermediate stages at full scale, in epochs of the whole network, by
# (data set, layer count, ift_every, ift_epochs). Changing a value makes those records stale.
IFT_COSTS = {
    ("mnist", 5, 2, 3): 3,
    ("square-room", 7, 1, 3): 12,
    ("square-room", 7, 2, 3): 6,
    ("square-room", 7, 3, 3): 6,
    ("big-small-digits", 8, 2, 2): 6,
    ("arm-2d", 10, 2, 2): 8,
    ("arm-2d", 3, 2, 16): 0,
    ("arm-2d", 5, 2, 16): 16,
    ("arm-2d", 7, 2, 16): 32,
    ("arm-2d", 9, 2, 16): 48,
    ("arm-2d", 10, 2, 16): 64,
    ("arm-3d", 10, 2, 1): 4,
}


@dataclass(frozen=True)
class Setup:
    """The scale and protocol of a reproduction, and the user's overrides for every cell."""

    scale: str = "quick"
    overrides: Mapping[str, Any] = field(default_factory=dict)
    protocol: str = "modern"

    def build_recipe(
        self, dataset: str, layers: str, method: str, table: str = "", **settings: Any
    ) -> Recipe:
        """Return the recipe of one cell. `table` selects the entry of TABLE_OVERRIDES."""
        dataset = get_base_dataset(dataset)
        pretraining = METHODS[method] | _METHOD_OVERRIDES.get((dataset, method), {})
        if self.protocol == "faithful":
            full = pretraining | faithful.SETTINGS[dataset]
        else:
            full = (
                MODERN_SETTINGS[dataset] | pretraining | TABLE_OVERRIDES.get((table, dataset), {})
            )
        full |= {"layers": layers} | settings
        return scale_recipe(full, self.scale).with_settings(self.overrides)

    def add_ift(self, dataset: str, recipe: Recipe, **settings: Any) -> Recipe:
        """Return `recipe` with IFT, and its last stage shortened to keep the total compute."""
        recipe = recipe.with_settings({"ift": True} | settings)
        if self.protocol == "faithful" and "ift_epochs" not in self.overrides:
            cost = compute_ift_cost(recipe, get_input_width(dataset, self.scale))
            ift_epochs = faithful.IFT_FRACTION * recipe.epochs * recipe.ift_epochs / (cost or 1)
            recipe = recipe.with_settings({"ift_epochs": max(1, round(ift_epochs))})
        epochs = max(1, recipe.epochs - self.get_ift_cost(dataset, recipe))
        return recipe.with_settings({"epochs": epochs})

    def get_ift_cost(self, dataset: str, recipe: Recipe) -> int:
        """Return the compute of the intermediate fine-tuning, in epochs of the whole network."""
        key = dataset, len(recipe.layers), recipe.ift_every, recipe.ift_epochs
        if self.scale == "full" and not self.overrides and self.protocol == "modern":
            return IFT_COSTS[key]
        return round(compute_ift_cost(recipe, get_input_width(dataset, self.scale)))


def compute_ift_cost(recipe: Recipe, n_features: int) -> float:
    """Return the weights times epochs of IFT's intermediate stages, over the final weights."""
    *stages, last = expand_recipe(recipe, n_features)
    return sum(s.weight_count * s.epochs for s in stages if s.is_finetuning) / last.weight_count
