"""Chapter 3: shallow autoencoders against RBMs, and alternate sparsity."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from thesis_ae.datasets import HALF_SCALE_DATASETS
from thesis_ae.datasets.published import LAYERS, TABLES
from thesis_ae.model.likelihoods import CROSS_ENTROPY
from thesis_ae.reproduction.experiment import MINUTES, Cell, Experiment, get_training_minutes
from thesis_ae.reproduction.methods import Setup
from thesis_ae.reproduction.step_times import describe_step_times
from thesis_ae.runs.record import RunRecord

PROPOSED_METHOD = "alt-sae+momentum"


def _build_method_cells(table: str, architecture: str, setup: Setup) -> Iterator[Cell]:
    for dataset, row in TABLES[table].items():
        for method, published in row.items():
            layers = LAYERS[architecture][dataset]
            recipe = setup.build_recipe(dataset, layers, method, architecture)
            yield Cell(dataset, method, dataset, recipe, published)


def _build_momentum_control(setup: Setup) -> Iterator[Cell]:
    cells = _build_method_cells("table_3_1", "table_3_1", replace(setup, protocol="faithful"))
    return (cell for cell in cells if cell.dataset == "mnist")


def _build_table_3_2(setup: Setup) -> Iterator[Cell]:
    cells = _build_method_cells("table_3_2", "table_3_1", setup)
    return (replace(cell, get_value=get_training_minutes) for cell in cells)


def _get_inner_error(index: int, record: RunRecord) -> float:
    assert record.inner_test is not None
    return record.inner_test[index][CROSS_ENTROPY]


def _build_table_3_3(setup: Setup) -> Iterator[Cell]:
    get_own_error, get_decoded_error = partial(_get_inner_error, -1), partial(_get_inner_error, 0)
    for shape, row in TABLES["table_3_3"].items():
        wide, narrow = shape.split("-")
        strategies = {
            "A": (f"{wide}-{narrow}", "bae"),
            "B": (f"{wide}-{wide}-{narrow}", "alt-sae"),
            "C": (f"{wide}-{wide}-{narrow}", "bae"),
        }
        for strategy, (layers, method) in strategies.items():
            # Smaller scales keep the last width, so a placeholder layer takes that position.
            recipe = setup.build_recipe(
                "arm-2d", f"{layers}-1", method, epochs=0, code_units="sigmoid"
            )
            recipe = recipe.with_settings({"layers": recipe.layers[:-1]})
            yield Cell(shape, strategy, "arm-2d", recipe, row[strategy], get_own_error)
            yield Cell(shape, f"{strategy} decoded", "arm-2d", recipe, None, get_decoded_error)


def _build_table_3_4(setup: Setup) -> Iterator[Cell]:
    cells = list(_build_method_cells("table_3_4", "type1", setup))
    yield from cells
    for name, info in HALF_SCALE_DATASETS.items():
        for cell in cells:
            if cell.dataset == info.variant_of:
                yield Cell(name, cell.column, name, cell.recipe, cell.published)


def _build_architecture_cells(table: str, method: str, setup: Setup) -> Iterator[Cell]:
    for dataset, row in TABLES[table].items():
        for column, published in row.items():
            if column == PROPOSED_METHOD:
                recipe = setup.build_recipe(dataset, LAYERS["type1"][dataset], column)
            else:
                recipe = setup.build_recipe(dataset, LAYERS[column][dataset], method)
            yield Cell(dataset, column, dataset, recipe, published)


def _build_table_3_6(setup: Setup) -> Iterator[Cell]:
    yield from _build_architecture_cells("table_3_6", "rbm", setup)
    for cell in _build_architecture_cells("table_3_5", "dae+momentum", setup):
        if cell.column in ("type2", "type3"):
            yield replace(cell, column=f"{cell.column}, dae")


EXPERIMENTS = [
    Experiment(
        "table_3_1",
        "RBMs against the standard shallow autoencoders",
        partial(_build_method_cells, "table_3_1", "table_3_1"),
        note="Here sae is sparse on every sigmoid layer.",
    ),
    Experiment(
        "momentum_control",
        "Table 3.1's MNIST row under the faithful protocol",
        _build_momentum_control,
        protocols=("faithful",),
    ),
    Experiment(
        "table_3_2",
        "Training time of Table 3.1's runs",
        _build_table_3_2,
        unit=MINUTES,
        note="The thesis's times are on a Tesla C1060, so compare ratios. Its CAE built the "
        f"Jacobian; our cae computes the norm in closed form. {describe_step_times()}",
    ),
    Experiment(
        "table_3_3",
        "Compressing arm-2d's activations directly (A), or after a sparse (B) or plain (C) step",
        _build_table_3_3,
        unit="test cross-entropy of hidden activations",
        note="A, B and C give the last autoencoder's error on its own input, as the thesis does. "
        "That favours a stack whose inner values have less entropy, so the verdict uses the errors "
        "after decoding back to the common input.",
    ),
    Experiment(
        "table_3_4",
        "Alternately sparse layers against DAEs and RBMs",
        _build_table_3_4,
        note="The -half rows, shown at full scale, are a second reading of the arms' geometry, "
        "adopted after the first failed to match the thesis's errors. They count in no verdict.",
    ),
    Experiment(
        "table_3_5",
        "Three architectures, pre-trained by DAEs",
        partial(_build_architecture_cells, "table_3_5", "dae+momentum"),
        note="Our DAEs have momentum throughout. The thesis's Type 1 for arm-2d is its plain DAE.",
    ),
    Experiment(
        "table_3_6",
        "Three architectures, pre-trained by RBMs",
        _build_table_3_6,
        note="The last two columns repeat Table 3.5's.",
    ),
]
