"""Which runs have comparable times, and the time that a run took to reach an error."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from thesis_ae.reproduction.experiment import Cell
from thesis_ae.reproduction.significance import compute_logs, pool_noise
from thesis_ae.runs.record import RunRecord


def list_machines(records: Iterable[RunRecord]) -> list[str]:
    """Return the kinds of machine on which the stages of `records` ran."""
    return sorted({stage["machine"] for record in records for stage in record.stages})


def ran_alone(record: RunRecord) -> bool:
    """Return whether every stage of a run had its machine to itself."""
    return all(stage["alone"] for stage in record.stages)


def select_timed_runs(cells: Sequence[Cell]) -> list[Cell]:
    """Return copies of `cells` with only the runs that ran alone on one kind of machine.

    It is the kind that covers the most cells and, among those, the most runs.
    """
    runs_by_machine = (
        [[r for r in cell.runs if ran_alone(r) and list_machines([r]) == [name]] for cell in cells]
        for name in list_machines(record for cell in cells for record in cell.runs)
    )
    selected: list[list[RunRecord]] = max(
        runs_by_machine,
        key=lambda runs: (sum(map(bool, runs)), sum(map(len, runs))),
        default=[[] for _ in cells],
    )
    return [replace(cell, runs=runs) for cell, runs in zip(cells, selected, strict=True)]


def assign_time_noise(cells: Sequence[Cell]) -> None:
    """Set the `noise` of `cells`, whose values are times, to the noise pooled over them."""
    noise = pool_noise(compute_logs(cell.values) for cell in cells)
    for cell in cells:
        cell.noise = noise


def get_best_validation_error(record: RunRecord) -> float:
    """Return the lowest validation error of a run's last stage."""
    return float(min(record.stages[-1]["curve"]))


def count_epochs_to_error(error: float, record: RunRecord) -> float:
    """Return the time until the validation error first fell to `error`, or the whole run's.

    The unit is one epoch of the run's last stage, and pre-training is included. Between runs whose
    last stages do the same work in an epoch, that cancels differences in the machine's speed.
    """
    curve, times = record.stages[-1]["curve"], record.stages[-1]["times"]
    epoch = next((i for i, value in enumerate(curve) if value <= error), len(curve) - 1)
    epoch_seconds = max(times[-1] - times[0], 1e-3) / (len(times) - 1)  # times are rounded to 1 ms
    return float(record.seconds["pretrain"] / epoch_seconds + epoch)
