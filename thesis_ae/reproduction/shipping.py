"""Copies full-scale records from a cache into the package."""

from dataclasses import dataclass, field, replace

from thesis_ae.reproduction.experiments import EXPERIMENTS
from thesis_ae.reproduction.methods import PROTOCOLS, Setup
from thesis_ae.reproduction.runner import Request
from thesis_ae.runs.record import RunRecord
from thesis_ae.runs.spec import Job, RunSpec
from thesis_ae.runs.store import RecordStore

MAX_SHIPPED_SEEDS = 5


@dataclass
class ShippingSummary:
    """The names of the records that were copied, and the reason for each refusal."""

    copied: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)


def list_current_jobs() -> dict[str, Job]:
    """Return every full-scale job of every experiment and protocol, by name."""
    experiments = list(EXPERIMENTS.values())
    setups = [Setup("full", protocol=protocol) for protocol in PROTOCOLS]
    requests = [Request(experiments, setup, seed_count=MAX_SHIPPED_SEEDS) for setup in setups]
    return {job.name: job for request in requests for job in request.list_jobs()}


def list_records_with_images() -> set[str]:
    """Return the names of the records whose reconstructions a figure shows."""
    return {
        RunSpec(cell.dataset, "full", cell.recipe).name
        for protocol in PROTOCOLS
        for cell in EXPERIMENTS["figure_4_13"].build_cells(Setup("full", protocol=protocol))
    }


def ship_records(source: RecordStore, target: RecordStore) -> ShippingSummary:
    """Copy the current full-scale records that `source` has and `target` lacks.

    A run's record is refused unless it names a clean commit. Unused images are removed.
    """
    summary, with_images = ShippingSummary(), list_records_with_images()
    for name, job in list_current_jobs().items():
        if (record := source.load(job)) is None or target.load(job) is not None:
            continue
        if isinstance(record, RunRecord):
            if not record.has_clean_commit:
                summary.refused[name] = f"its commit is {record.commit or 'missing'}"
                continue
            if name not in with_images:
                record = replace(record, images=None)
        target.save(job, record)
        summary.copied.append(name)
    return summary
