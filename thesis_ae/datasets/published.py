"""The papers' architectures and published values."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thesis_ae.config.recipe import Recipe
from thesis_ae.config.settings import format_layers
from thesis_ae.datasets import get_base_dataset, get_dataset_info
from thesis_ae.datasets.presets import THESIS_LAYERS
from thesis_ae.model.likelihoods import CROSS_ENTROPY

TABLES: dict[str, Any] = json.loads(Path(__file__).with_suffix(".json").read_text("utf-8"))

LAYERS = {
    "table_3_1": {"mnist": "1000-500-250-30", "square-room": "2000-400-100-24-4"},
    "type1": THESIS_LAYERS,
    "type2": {
        "square-room": "400-200-100-50-24-16-8-4",
        "big-small-digits": "1000-500-200-100-50-25-10",
        "arm-2d": "2000-1000-400-200-100-50-25-15-8-2",
    },
    "type3": {
        "square-room": "400-100-24-8-4",
        "big-small-digits": "1000-200-50-25-10",
        "arm-2d": "2000-400-100-25-8-2",
    },
    "chapter_4": THESIS_LAYERS | {"square-room": "400-400-100-100-24-24-4"},
}


@dataclass(frozen=True)
class PublishedResult:
    """A test cross-entropy that the thesis reports for a whole autoencoder."""

    value: float
    table: str
    layers: str
    method: str
    ift: bool = False


def list_published_results(dataset: str) -> list[PublishedResult]:
    """Return the thesis's results on `dataset`, or on the data set that it is a variant of."""
    dataset = get_base_dataset(dataset)
    results = [
        PublishedResult(value, table, LAYERS[layers][dataset], method)
        for table, layers in (("table_3_1", "table_3_1"), ("table_3_4", "type1"))
        for method, value in TABLES[table].get(dataset, {}).items()
    ]
    results += [
        PublishedResult(TABLES[table][dataset][layers], table, LAYERS[layers][dataset], method)
        for table, method in (("table_3_5", "dae+momentum"), ("table_3_6", "rbm"))
        for layers in ("type2", "type3")
        if dataset in TABLES[table]
    ]
    if dataset == "arm-2d":
        value = TABLES["table_4_1"]["layer 10"]["with_ift"]
        results.append(
            PublishedResult(value, "table_4_1", THESIS_LAYERS[dataset], "alt-sae+momentum", True)
        )
    return results


def get_method_name(recipe: Recipe) -> str:
    """Return the name of a recipe's pre-training in the thesis's tables."""
    is_plain = (
        recipe.pretrain in ("none", "rbm", "sd", "alopex") or recipe.pretrain_optimizer == "sgd"
    )
    return recipe.pretrain + ("" if is_plain else "+momentum")


def find_nearest_result(dataset: str, scale: str, recipe: Recipe) -> dict[str, Any] | None:
    """Return the thesis's result that is nearest to a run, or None if it has none on `dataset`.

    The result is directly comparable with the run only if its list "differs" is empty.
    """
    results = list_published_results(dataset)
    if not results:
        return None

    def list_differences(result: PublishedResult) -> list[str]:
        checks = [
            (result.layers != format_layers(recipe.layers), f"has layers {result.layers}"),
            (result.method != get_method_name(recipe), f"is pre-trained by {result.method}"),
            (result.ift != recipe.ift, f"is {'with' if result.ift else 'without'} IFT"),
            (scale != "full", "is at full scale"),
            (not get_dataset_info(dataset).exact, "may have other geometry"),
        ]
        return [text for differs, text in checks if differs]

    nearest = min(results, key=lambda result: (len(list_differences(result)), result.value))
    return {
        CROSS_ENTROPY: nearest.value,
        "source": format_title(nearest.table),
        "differs": list_differences(nearest),
        "best": min(result.value for result in results),
    }


def format_title(name: str) -> str:
    """Return "Table 3.4" for "table_3_4". A name that is not from a paper is unchanged."""
    if not name[-1].isdigit():
        return name
    kind, *number = name.removeprefix("teli_").split("_")
    return "Teli's " * name.startswith("teli_") + f"{kind.capitalize()} {'.'.join(number)}"
