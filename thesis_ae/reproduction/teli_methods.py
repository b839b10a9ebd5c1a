"""The recipes of Teli's figures."""

from typing import Any

from thesis_ae.config.recipe import Recipe
from thesis_ae.datasets import get_dataset_info
from thesis_ae.datasets.presets import TELI_LAYERS, get_preset, scale_recipe
from thesis_ae.model.likelihoods import CROSS_ENTROPY, SQUARED_ERROR
from thesis_ae.reproduction.methods import Setup

# Searched on USPS at quick scale (benchmarks/tuning/). The RBMs' settings are Hinton's.
# Every method but scg-10 runs three iterations of SCG or CG on each batch.
METHODS: dict[str, dict[str, Any]] = {
    "sd": {"optimizer": "sd", "rate": 0.1},
    "scg": {"optimizer": "scg"},
    "alopex": {"optimizer": "alopex", "rate": 0.0003},
    "sd+scg": {"pretrain": "sd", "pretrain_rate": 0.2, "optimizer": "scg"},
    "alopex+scg": {"pretrain": "alopex", "optimizer": "scg"},
    "hinton": {"pretrain": "rbm", "optimizer": "cg"},
    "rbm+scg": {"pretrain": "rbm", "optimizer": "scg"},
    "scg-10": {"optimizer": "scg", "iterations": 10},
    "fast": {},
}
# On the faces, the pre-training rates above saturate over 90% of the second layer's units, and SD
# diverges on the linear outputs. An RBM with linear units keeps Hinton's rate of 0.001.
_FACE_RBM = {"pretrain_rate": 0.025, "linear_rate": 0.04}
_FACE_SETTINGS: dict[str, dict[str, Any]] = {
    "sd": {"rate": 0.01},
    "sd+scg": {"pretrain_rate": 0.02},
    "hinton": _FACE_RBM,
    "rbm+scg": _FACE_RBM,
}
# Epochs of fine-tuning, or of (pre-training, fine-tuning), in the order of METHODS. Each row is one
# compute budget with 20% for pre-training. At full scale it is 180 s for USPS and 600 s for the
# others, on two cores with bfloat16. Changing a value makes that method's records stale.
_EPOCHS: dict[tuple[str, str], list[int | tuple[int, int]]] = {
    ("full", "usps"): [1119, 72, 138, (224, 57), (28, 57), (224, 51), (224, 57), 22],
    ("full", "mnist-60k"): [274, 18, 34, (55, 14), (7, 14), (55, 12), (55, 14), 5],
    ("full", "olivetti"): [53, 3, 7, (11, 3), (1, 3), (11, 2), (11, 3), 1],
    ("quick", "usps"): [99, 6, 12, (20, 5), (2, 5), (20, 4), (20, 5), 2],
    ("quick", "mnist-60k"): [96, 6, 12, (19, 5), (2, 5), (19, 4), (19, 5), 2],
    ("quick", "olivetti"): [28, 2, 3, (6, 1), (1, 1), (6, 1), (6, 1), 1],
    ("smoke", "usps"): [182, 12, 22, (36, 9), (4, 10), (36, 8), (36, 9), 4],
    ("smoke", "mnist-60k"): [203, 13, 25, (41, 10), (5, 10), (41, 9), (41, 10), 4],
    ("smoke", "olivetti"): [157, 10, 19, (31, 8), (4, 8), (31, 7), (31, 8), 3],
}


def build_recipe(dataset: str, method: str, setup: Setup) -> Recipe:
    """Return the recipe of `method` on `dataset`, with the overrides of `setup`."""
    settings: dict[str, Any] = {"retry": False, "watch_rows": 2000}
    if method == "fast":
        recipe = get_preset("fast", dataset, setup.scale)
    else:
        loss = SQUARED_ERROR if get_dataset_info(dataset).real_valued else CROSS_ENTROPY
        layers = scale_recipe({"layers": TELI_LAYERS[dataset]}, setup.scale).layers
        recipe = Recipe(layers, loss=loss)
        epochs = _EPOCHS[setup.scale, dataset][list(METHODS).index(method)]
        pretrain_epochs, epochs = (1, epochs) if isinstance(epochs, int) else epochs
        settings |= METHODS[method] | {"pretrain_epochs": pretrain_epochs, "epochs": epochs}
        if dataset == "olivetti":
            settings |= _FACE_SETTINGS.get(method, {})
    return recipe.with_settings(settings).with_settings(setup.overrides)
