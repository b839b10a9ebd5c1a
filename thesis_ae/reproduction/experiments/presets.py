"""The presets of `thesis-ae run`, beside the thesis's best errors."""

from collections.abc import Iterator

from thesis_ae.datasets import THESIS_DATASETS
from thesis_ae.datasets.presets import CHAPTER_4_SETTINGS, get_preset
from thesis_ae.datasets.published import list_published_results
from thesis_ae.reproduction.experiment import Cell, Experiment
from thesis_ae.reproduction.methods import Setup


def _build_cells(setup: Setup) -> Iterator[Cell]:
    for dataset in THESIS_DATASETS:
        best_error = min(result.value for result in list_published_results(dataset))
        for name in ("thesis", "fast", "best"):
            recipe = get_preset(name, dataset, setup.scale)
            if name == "thesis" and dataset in CHAPTER_4_SETTINGS:
                # `retry` acts only on a collapse, so the preset shares the figure's run.
                recipe = recipe.with_settings({"retry": False})
            yield Cell(dataset, name, dataset, recipe.with_settings(setup.overrides), best_error)


EXPERIMENTS = [
    Experiment(
        "presets",
        "Our presets beside the thesis's best error on each data set",
        _build_cells,
        note="The first column is --preset thesis: alternate sparsity and IFT, with our whitened "
        "optimiser. The others keep the code sizes, but have SiLU units and no pre-training. On "
        "MNIST, best trains on randomly shifted images, which neither paper does.",
        protocols=(),
        published_label="thesis, best",
        column_labels={"thesis": "default preset"},
    )
]
