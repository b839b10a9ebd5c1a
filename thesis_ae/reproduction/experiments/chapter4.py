"""Chapter 4: intermediate fine-tuning (IFT)."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from thesis_ae.config.stages import get_ift_checkpoints
from thesis_ae.datasets.published import LAYERS, TABLES
from thesis_ae.model.likelihoods import CROSS_ENTROPY
from thesis_ae.reproduction.experiment import (
    MINUTES,
    Cell,
    Experiment,
    ExperimentResult,
    get_cross_entropy,
    get_training_minutes,
)
from thesis_ae.reproduction.experiments.chapter3 import PROPOSED_METHOD
from thesis_ae.reproduction.methods import Setup
from thesis_ae.runs.record import RunRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METHODS = ("bae", "dae", PROPOSED_METHOD, "rbm")
WITHOUT_IFT, WITH_IFT = "without IFT", "with IFT"
FIGURE_DATASETS = {
    "figure_4_7": "mnist",
    "figure_4_8": "square-room",
    "figure_4_9": "big-small-digits",
    "figure_4_10": "arm-2d",
    "figure_4_11": "arm-3d",
}
_FIGURE_NOTES = {"arm-2d": " Under modern, these runs have less weight decay than Table 4.1's."}


def _build_pair(dataset: str, method: str, setup: Setup, table: str = "bars") -> tuple[Cell, Cell]:
    """Return the cells without and with IFT."""
    recipe = setup.build_recipe(dataset, LAYERS["chapter_4"][dataset], method, table)
    return (
        Cell(method, WITHOUT_IFT, dataset, recipe),
        Cell(method, WITH_IFT, dataset, setup.add_ift(dataset, recipe)),
    )


def _build_pairs(dataset: str, setup: Setup) -> list[Cell]:
    return [cell for method in METHODS for cell in _build_pair(dataset, method, setup)]


def _get_figure_title(result: ExperimentResult) -> str:
    return f"{result.experiment.caption} ({result.protocol}, {result.setup.scale} scale)"


def _draw_pairs(result: ExperimentResult) -> Figure:
    from thesis_ae.plots.results import draw_bars

    grid = result.grid
    series = {column: [grid[row, column].values for row in grid.rows] for column in grid.columns}
    return draw_bars(grid.rows, series, _get_figure_title(result), result.experiment.unit)


def _get_checkpoint_error(layer: int, record: RunRecord) -> float:
    stage = [stage for stage in record.stages if stage["layers"] == [1, layer]][-1]
    return float(stage.get("test", record.test)[CROSS_ENTROPY])


def _build_table_4_1(setup: Setup) -> Iterator[Cell]:
    plain, ift = _build_pair("arm-2d", PROPOSED_METHOD, setup, "table_4_1")
    for layer in get_ift_checkpoints(ift.recipe):
        row, recipe = f"layer {layer}", plain.recipe
        if layer < len(recipe.layers):  # the stack so far, with as much fine-tuning as IFT has had
            truncation = {"layers": recipe.layers[:layer], "code_units": "sigmoid"}
            ift_prefix = ift.recipe.with_settings(truncation | {"epochs": ift.recipe.ift_epochs})
            epochs = ift_prefix.epochs + setup.get_ift_cost("arm-2d", ift_prefix)
            recipe = recipe.with_settings(truncation | {"epochs": epochs})
        published = TABLES["table_4_1"].get(row, {})
        yield Cell(row, WITHOUT_IFT, "arm-2d", recipe, published.get("without_ift"))
        get_value = partial(_get_checkpoint_error, layer)
        yield Cell(row, WITH_IFT, "arm-2d", ift.recipe, published.get("with_ift"), get_value)


def _draw_gains(result: ExperimentResult) -> Figure:
    from thesis_ae.plots.results import draw_bars

    pairs = [result.grid.get_row(row) for row in result.grid.rows]
    series = {"ours": [[x - y for x, y in zip(a.values, b.values, strict=False)] for a, b in pairs]}
    if result.setup.scale == "full":
        series["thesis"] = [
            [a.published - b.published] if a.published and b.published else [] for a, b in pairs
        ]
    title = _get_figure_title(result)
    return draw_bars(result.grid.rows, series, title, "error without IFT minus error with")


def _build_figure_4_13(setup: Setup) -> list[Cell]:
    *_, last_cell = _build_table_4_1(setup)
    return [replace(last_cell, row=PROPOSED_METHOD, get_value=get_cross_entropy)]


def _draw_arms(result: ExperimentResult) -> Figure:
    from thesis_ae.plots.images import draw_reconstructions
    from thesis_ae.runs.images import decode_images

    images = result.grid.cells[0].runs[0].images
    assert images is not None
    originals, reconstructions = decode_images(images) / 255
    return draw_reconstructions(originals, reconstructions, _get_figure_title(result))


def _get_phase_minutes(phase: str, record: RunRecord) -> float:
    return record.seconds[phase] / 60


def _build_table_4_2(setup: Setup) -> Iterator[Cell]:
    for method in METHODS:
        published_pair = TABLES["table_4_2"][method].values()
        for cell, published in zip(
            _build_pair("arm-2d", method, setup), published_pair, strict=True
        ):
            yield replace(cell, published=published, get_value=get_training_minutes)
            for phase in ("pretrain", "finetune"):
                get_value = partial(_get_phase_minutes, phase)
                yield replace(cell, column=f"{cell.column}: {phase}", get_value=get_value)


def _build_intervals(setup: Setup) -> Iterator[Cell]:
    plain, _ = _build_pair("square-room", PROPOSED_METHOD, setup)
    for interval in (1, 2, 3):
        recipe = setup.add_ift("square-room", plain.recipe, ift_every=interval)
        yield Cell("square-room", f"every {interval}", "square-room", recipe)


def _build_rivals(setup: Setup) -> Iterator[Cell]:
    for dataset in list(FIGURE_DATASETS.values())[1:]:
        for method in (PROPOSED_METHOD, "rbm"):
            yield replace(_build_pair(dataset, method, setup)[1], row=dataset, column=method)


EXPERIMENTS = [
    *(
        Experiment(
            name,
            f"With and without IFT on {dataset}",
            partial(_build_pairs, dataset),
            note="Both columns have the same compute. The thesis's bar heights are not available."
            + _FIGURE_NOTES.get(dataset, ""),
            draw_figure=_draw_pairs,
        )
        for name, dataset in FIGURE_DATASETS.items()
    ),
    Experiment(
        "table_4_1",
        "Arm-2d at each of IFT's checkpoints",
        _build_table_4_1,
        note="The IFT column is one run's stages. Each cell beside it has had as much compute. "
        "Under modern, the full-scale runs are longer than Figure 4.10's.",
    ),
    Experiment(
        "figure_4_12", "IFT's gain at each checkpoint", _build_table_4_1, draw_figure=_draw_gains
    ),
    Experiment(
        "figure_4_13",
        "Test arms and their reconstructions",
        _build_figure_4_13,
        draw_figure=_draw_arms,
    ),
    Experiment(
        "table_4_2",
        "Training time on arm-2d, with and without IFT",
        _build_table_4_2,
        unit=MINUTES,
        note="The thesis's times are on a Tesla C1060, so compare ratios. Each total is "
        "followed by its parts. IFT counts as pre-training.",
        column_labels={
            f"{column}: {phase}": phase
            for column in (WITHOUT_IFT, WITH_IFT)
            for phase in ("pretrain", "finetune")
        },
    ),
    Experiment("ift_interval", "IFT after every 1, 2 or 3 layers", _build_intervals),
    Experiment("ift_rivals", "Alternate sparsity against RBMs, both with IFT", _build_rivals),
]
