"""The claims of Bhutani's thesis."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from thesis_ae.datasets import HALF_SCALE_DATASETS
from thesis_ae.reproduction.comparisons import (
    Comparison,
    Skipped,
    compare_cells,
    compare_gains,
    compare_samples,
    compare_with_margin,
)
from thesis_ae.reproduction.experiment import Cell, Grid
from thesis_ae.reproduction.experiments.chapter3 import PROPOSED_METHOD
from thesis_ae.reproduction.experiments.chapter4 import FIGURE_DATASETS, WITH_IFT, WITHOUT_IFT
from thesis_ae.reproduction.significance import compute_logs, pool_noise
from thesis_ae.reproduction.step_times import JACOBIAN_CAE, load_step_times
from thesis_ae.reproduction.timing import (
    assign_time_noise,
    count_epochs_to_error,
    get_best_validation_error,
    select_timed_runs,
)
from thesis_ae.reproduction.verdicts import Claim, Comparisons


def _compare_columns(
    experiments: Iterable[str],
    *pairs: tuple[str, str],
    compare: Callable[[Cell, Cell], Comparison | Skipped] = compare_cells,
) -> dict[str, Callable[[Grid], Comparisons]]:
    """Return a claim's sources: `compare` on each pair of columns, in each row of `experiments`."""

    def compare_rows(grid: Grid) -> Comparisons:
        rows = (row for row in grid.rows if row not in HALF_SCALE_DATASETS)
        return (compare(grid[row, a], grid[row, b]) for row in rows for a, b in pairs)

    return dict.fromkeys(experiments, compare_rows)


def _compare_step_times(grid: Grid) -> Comparisons:
    for dataset, times in load_step_times().items():
        noise = pool_noise(map(compute_logs, times.values()))
        for method in ("bae", "sae", "dae", "rbm"):
            label = f"{dataset} {method} vs {JACOBIAN_CAE}"
            yield compare_samples(label, [times[method]], [times[JACOBIAN_CAE]], noise, 0.5)


def _compare_architecture_gains(grid: Grid) -> Comparisons:
    for row in grid.rows:
        yield compare_gains(
            f"{row} Type 2 over Type 3, dae vs rbm",
            (grid[row, "type3, dae"], grid[row, "type2, dae"]),
            (grid[row, "type3"], grid[row, "type2"]),
        )


def _compare_last_checkpoint(grid: Grid) -> Comparisons:
    yield compare_cells(grid[grid.rows[-1], WITH_IFT], grid[grid.rows[-1], WITHOUT_IFT])


def _compare_ift_gains(grid: Grid) -> Comparisons:
    rows = grid.rows[1:]  # at the first checkpoint, both columns are the same run
    if len(rows) > 1:
        deep, shallow = ((grid[r, WITHOUT_IFT], grid[r, WITH_IFT]) for r in (rows[-1], rows[0]))
        yield compare_gains(f"with over without IFT, {rows[-1]} vs {rows[0]}", deep, shallow)


def _compare_ift_times(grid: Grid) -> Comparisons:
    pairs = [select_timed_runs([grid[row, WITH_IFT], grid[row, WITHOUT_IFT]]) for row in grid.rows]
    for pair in pairs:
        error = max((get_best_validation_error(r) for cell in pair for r in cell.runs), default=0)
        pair[:] = [replace(cell, get_value=partial(count_epochs_to_error, error)) for cell in pair]
    assign_time_noise([cell for pair in pairs for cell in pair])
    return (compare_with_margin(*pair) for pair in pairs)


def _compare_intervals(grid: Grid) -> Comparisons:
    every_1, every_2, every_3 = grid.cells
    return compare_with_margin(every_2, every_1), compare_cells(every_2, every_3)


_TABLE_3_1 = "table_3_1", "momentum_control"
_ARCHITECTURE_TABLES = "table_3_5", "table_3_6"
THESIS_CLAIMS = [
    Claim(
        "RBMs beat the standard shallow autoencoders",
        _compare_columns(_TABLE_3_1, *(("rbm", other) for other in ("bae", "sae", "cae", "dae"))),
    ),
    Claim(
        "DAEs, CAEs and RBMs beat sparsity on every layer",
        _compare_columns(_TABLE_3_1, *((other, "sae") for other in ("dae", "cae", "rbm"))),
    ),
    Claim(
        "A CAE that builds the Jacobian takes over twice as long",
        {"table_3_2": _compare_step_times},
        note="Judged by the CPU time of one pre-training step, which is the same under both "
        "protocols. The thesis's times include fine-tuning too.",
    ),
    Claim(
        "A sparse step aids compression",
        _compare_columns(["table_3_3"], ("B decoded", "A decoded"), ("B decoded", "C decoded")),
    ),
    Claim(
        "Alternate sparsity beats DAEs",
        _compare_columns(["table_3_4"], ("alt-sae", "dae"), (PROPOSED_METHOD, "dae+momentum")),
    ),
    Claim(
        "Momentum helps alternate sparsity",
        _compare_columns(["table_3_4"], (PROPOSED_METHOD, "alt-sae")),
    ),
    Claim(
        "With momentum, alternate sparsity matches RBMs",
        _compare_columns(["table_3_4"], (PROPOSED_METHOD, "rbm"), compare=compare_with_margin),
    ),
    Claim("Type 2 beats Type 1", _compare_columns(_ARCHITECTURE_TABLES, ("type2", "type1"))),
    Claim("Type 1 beats Type 3", _compare_columns(_ARCHITECTURE_TABLES, ("type1", "type3"))),
    Claim(
        "Type 2 never beats alternate sparsity by much",
        _compare_columns(
            _ARCHITECTURE_TABLES, (PROPOSED_METHOD, "type2"), compare=compare_with_margin
        ),
    ),
    Claim(
        "Architecture matters more for DAEs than RBMs", {"table_3_6": _compare_architecture_gains}
    ),
    Claim(
        "IFT helps every pre-trainer",
        _compare_columns(FIGURE_DATASETS, (WITH_IFT, WITHOUT_IFT))
        | {"table_4_1": _compare_last_checkpoint},
    ),
    Claim("IFT helps more with depth", {"table_4_1": _compare_ift_gains}),
    Claim(
        "IFT takes no extra time to a common error",
        {"table_4_2": _compare_ift_times},
        note="Times are in epochs of each run's last fine-tuning, until the higher of the pair's "
        "final validation errors.",
    ),
    Claim(
        "IFT every two layers matches every one, and beats every three",
        {"ift_interval": _compare_intervals},
    ),
    Claim(
        "With IFT, alternate sparsity beats RBMs on three of four sets",
        _compare_columns(["ift_rivals"], (PROPOSED_METHOD, "rbm")),
        required_count=3,
    ),
]
