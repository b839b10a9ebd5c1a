"""Teli's paper: simpler training methods against Hinton and Salakhutdinov's."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

from thesis_ae.datasets import TELI_DATASETS
from thesis_ae.datasets.presets import get_preset
from thesis_ae.datasets.published import TABLES
from thesis_ae.model.likelihoods import SQUARED_ERROR
from thesis_ae.reproduction.experiment import (
    SQUARED_ERROR_UNIT,
    Cell,
    Experiment,
    ExperimentResult,
    Grid,
    PairTest,
    get_squared_error,
)
from thesis_ae.reproduction.methods import Setup
from thesis_ae.reproduction.significance import compute_pairwise_t_tests
from thesis_ae.reproduction.teli_methods import METHODS, build_recipe
from thesis_ae.reproduction.timing import select_timed_runs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_DATASETS = {f"teli_figure_{i}": name for i, name in enumerate(TELI_DATASETS, 1)}
HINTON_MNIST_EPOCHS = 120  # two hours on two slow cores, at 50 s an epoch
_METHODS_NOTE = (
    "a+b is pre-trained by a and fine-tuned by b; hinton is rbm+cg. CG and SCG run 3 iterations on "
    "each batch, except in scg-10, an extra column with 10. All methods but our own preset, fast, "
    "have the same compute. Seconds are of training, on one kind of machine."
)
_DATASET_NOTES = {
    "usps": "The paper's box plots give no readable values.",
    "mnist-60k": "Teli gives 1.22 for hinton, which fits no definition of the error, so the "
    "published value is Hinton and Salakhutdinov's own, after 50 + 200 epochs.",
    "olivetti": "Our faces are not theirs, so compare ratios to PCA: Hinton's 126 is 0.933 of his. "
    "Teli's own best is 131.06.",
}


def select_timed_cells(grid: Grid, row: str) -> dict[str, Cell]:
    """Return the cells of `row` by method, with the comparable training seconds as their values."""
    return {
        cell.column: replace(cell, get_value=attrgetter("training_seconds"))
        for cell in select_timed_runs(grid.get_row(row))
    }


def _build_cells(datasets: Iterable[str], setup: Setup) -> Iterator[Cell]:
    for dataset in datasets:
        for method in METHODS:
            published = TABLES["teli"].get(dataset, {}).get(method)
            recipe = build_recipe(dataset, method, setup)
            yield Cell(dataset, method, dataset, recipe, published, get_squared_error)


def _build_hinton_mnist(setup: Setup) -> list[Cell]:
    dataset = "mnist-60k"
    recipe = get_preset("hinton", dataset, setup.scale)
    recipe = recipe.with_settings({"epochs": min(recipe.epochs, HINTON_MNIST_EPOCHS)})
    recipe, published = recipe.with_settings(setup.overrides), TABLES["teli"][dataset]["hinton"]
    return [Cell(dataset, "hinton", dataset, recipe, published, get_squared_error)]


def _draw_boxes(result: ExperimentResult) -> Figure:
    from thesis_ae.plots.results import draw_boxes

    cells, scale = result.grid.cells, result.setup.scale
    levels = {f"published {c.column}": c.published for c in cells if c.published}
    levels = levels if scale == "full" else {}
    for baselines in result.baselines.values():
        levels["PCA"] = baselines.pca[SQUARED_ERROR]
    values = {cell.column: cell.values for cell in cells}
    title = f"{result.experiment.caption}, {scale} scale"
    return draw_boxes(values, levels, title, result.experiment.unit)


def _compute_t_tests(grid: Grid) -> Iterator[PairTest]:
    for row in grid.rows:
        measures = {"error": grid.get_row(row), "time": [*select_timed_cells(grid, row).values()]}
        for measure, cells in measures.items():
            p_values = compute_pairwise_t_tests({cell.column: cell.values for cell in cells})
            for (first, second), p_value in p_values.items():
                yield PairTest(row, measure, first, second, p_value)


_define_experiment = partial(
    Experiment,
    unit=SQUARED_ERROR_UNIT,
    published_label="published",
    protocols=(),
    default_seed_count=3,
)
EXPERIMENTS = [
    *(
        _define_experiment(
            name,
            f"Optimisers and pre-trainers on {dataset}",
            partial(_build_cells, [dataset]),
            note=f"{_METHODS_NOTE} {_DATASET_NOTES[dataset]}",
            draw_figure=_draw_boxes,
        )
        for name, dataset in FIGURE_DATASETS.items()
    ),
    _define_experiment(
        "teli_table_1",
        "Pairwise t-tests, with pooled standard deviation and Holm's correction",
        partial(_build_cells, TELI_DATASETS),
        note=f"{_METHODS_NOTE} A method with one run has no test. The paper gives only each data "
        "set's smallest p-value: 2e-16 for sd+scg on usps and for hinton on MNIST, 0.39 on the "
        "faces, and 2e-16 for scg's time on MNIST.",
        compute_tests=_compute_t_tests,
    ),
    _define_experiment(
        "hinton_mnist",
        "Hinton and Salakhutdinov's procedure in a run of up to two hours",
        _build_hinton_mnist,
        note=f"At full scale, 50 epochs for each RBM, as they had, and {HINTON_MNIST_EPOCHS} of "
        "conjugate gradient, where they had 200. It cannot confirm or contradict their error.",
        default_seed_count=1,
    ),
]
