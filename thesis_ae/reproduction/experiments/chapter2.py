"""Figures 2.4 to 2.8: samples of each data set."""

from functools import partial
from typing import TYPE_CHECKING

from thesis_ae.datasets import load_dataset
from thesis_ae.reproduction.experiment import Experiment, ExperimentResult
from thesis_ae.reproduction.shipped import load_shipped_samples

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_DATASETS = {
    "figure_2_4": "mnist",
    "figure_2_5": "square-room",
    "figure_2_6": "big-small-digits",
    "figure_2_7": "arm-3d",
    "figure_2_8": "arm-2d",
}


def _draw_samples(dataset: str, result: ExperimentResult) -> Figure:
    from thesis_ae.plots.images import draw_samples

    if result.is_recorded:
        return draw_samples(load_shipped_samples(dataset), dataset)
    return draw_samples(load_dataset(dataset).train.images, dataset)


EXPERIMENTS = [
    Experiment(name, f"Samples of {data}", draw_figure=partial(_draw_samples, data), protocols=())
    for name, data in FIGURE_DATASETS.items()
]
