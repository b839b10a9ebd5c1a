"""Fills the cells of experiments from the shipped records, from the cache, or by training."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, takewhile
from typing import TYPE_CHECKING

from thesis_ae.config.settings import is_builtin
from thesis_ae.datasets import DATASETS, get_dataset_info, get_pinned_checksum
from thesis_ae.errors import UserError
from thesis_ae.reproduction.claims import judge_results
from thesis_ae.reproduction.experiment import MINUTES, Cell, Experiment, ExperimentResult, Grid
from thesis_ae.reproduction.experiments import EXPERIMENTS
from thesis_ae.reproduction.methods import Setup
from thesis_ae.reproduction.shipped import SHIPPED_RECORDS
from thesis_ae.runs.record import BaselineRecord, FailureKind, JobResult, RunFailure, RunRecord
from thesis_ae.runs.spec import BaselineSpec, Job, RunSpec
from thesis_ae.runs.store import CachedRecordStore, RecordStore

if TYPE_CHECKING:
    from thesis_ae.runs.jobs import Executor


@dataclass(frozen=True)
class Request:
    """What to reproduce.

    Parameters
    ----------
    experiments : sequence of Experiment
    setup : Setup
        The scale, the protocol and the overridden settings.
    datasets : sequence of str, default=()
        The data sets whose rows to keep. If empty, all; below full scale, without the -half sets.
    seed_count : int, default=None
        The number of runs for each cell. If None, each experiment's default.
    """

    experiments: Sequence[Experiment]
    setup: Setup
    datasets: Sequence[str] = ()
    seed_count: int | None = None

    def build_cells(self, experiment: Experiment) -> list[Cell]:
        """Return the requested cells of `experiment`, without records."""
        return [cell for cell in experiment.build_cells(self.setup) if self.includes(cell.dataset)]

    def includes(self, dataset: str) -> bool:
        """Return whether the rows of `dataset` are requested."""
        if self.datasets:
            return dataset in self.datasets
        return self.setup.scale == "full" or not get_dataset_info(dataset).variant_of

    def list_runs(self, experiment: Experiment, cell: Cell) -> list[RunSpec]:
        """Return one run of `cell` for each seed."""
        seeds = range(self.seed_count or experiment.default_seed_count)
        return [RunSpec(cell.dataset, self.setup.scale, cell.recipe, seed) for seed in seeds]

    def get_baselines(self, experiment: Experiment, cells: list[Cell]) -> dict[str, BaselineSpec]:
        """Return the baselines of each row whose values are errors on a data set's images."""
        return {
            cell.row: BaselineSpec(cell.dataset, self.setup.scale, cell.recipe.layers[-1])
            for cell in reversed(cells)
            if cell.recipe.epochs and experiment.unit != MINUTES
        }

    def list_jobs(self) -> list[Job]:
        """Return each job once, grouped by data set."""
        jobs: dict[str, Job] = {}
        for experiment in self.experiments:
            cells = self.build_cells(experiment)
            jobs |= {job.name: job for job in self.get_baselines(experiment, cells).values()}
            jobs |= {run.name: run for cell in cells for run in self.list_runs(experiment, cell)}
        return sorted(jobs.values(), key=lambda job: list(DATASETS).index(job.dataset))


def list_pending_jobs(request: Request) -> list[Job]:
    """Return the jobs of `request` that have no record in the cache."""
    store = CachedRecordStore()
    return [job for job in request.list_jobs() if store.load(job) is None]


def select_concurrent_jobs(request: Request, jobs: Sequence[Job]) -> list[Job]:
    """Return those of `jobs` that may run side by side, in other processes.

    That excludes a run whose time any experiment compares, requested or not, and one with a user's
    pre-trainer, which may be registered in this process only.
    """
    timed_names: set[str] = set()
    for experiment in EXPERIMENTS.values():
        if experiment.is_timed:
            with suppress(UserError):  # the request's overrides may be invalid for its recipes
                timed_jobs = replace(request, experiments=[experiment]).list_jobs()
                timed_names.update(job.name for job in timed_jobs)
    return [
        job
        for job in jobs
        if not isinstance(job, RunSpec)
        or (job.name not in timed_names and all(map(is_builtin, job.recipe.pretrainers)))
    ]


def reproduce(request: Request, executor: Executor) -> list[ExperimentResult]:
    """Run the pending jobs of `request`, and return one result for each experiment.

    A job that fails leaves its cell without that seed, and the other jobs continue. The verdicts
    use the requested cells only.
    """
    store, pending = CachedRecordStore(), list_pending_jobs(request)
    failures = _find_missing_data({job.dataset for job in pending}, request.setup.scale)
    job_results: dict[str, JobResult] = {
        job.name: failures[job.dataset] for job in pending if job.dataset in failures
    }
    if runnable := [job for job in pending if job.dataset not in failures]:
        for job, job_result in executor(runnable):
            job_results[job.name] = _validate_and_save(job, job_result, store)

    def get_result(job: Job) -> JobResult | None:
        return job_results.get(job.name) or store.load(job)

    results = []
    for experiment in request.experiments:
        result = _create_result(request, experiment, get_result)
        for cell in result.grid.cells:
            outcomes = [get_result(run) for run in request.list_runs(experiment, cell)]
            cell.runs = [outcome for outcome in outcomes if isinstance(outcome, RunRecord)]
            cell.failure = next((o for o in outcomes if isinstance(o, RunFailure)), None)
        result.shipped = _load_shipped(experiment)
        results.append(result)
    judge_results(results)
    return results


def load_recorded(request: Request) -> list[ExperimentResult]:
    """Return one result for each experiment of `request`, from the shipped records.

    The verdicts use all shipped records, whichever experiments and data sets are requested.
    """
    # Claims and noise estimates span the thesis's experiments, or those without a protocol.
    groups = {bool(experiment.protocols) for experiment in request.experiments}
    shipped = {
        name: _load_shipped(experiment)
        for name, experiment in EXPERIMENTS.items()
        if bool(experiment.protocols) in groups
    }
    judge_results([result for results in shipped.values() for result in results])
    selected = []
    for experiment in request.experiments:
        protocol = experiment.select_protocol(request.setup.protocol)
        result = next(result for result in shipped[experiment.name] if result.protocol == protocol)
        grid = Grid(cell for cell in result.grid.cells if request.includes(cell.dataset))
        baselines = {row: record for row, record in result.baselines.items() if row in grid.rows}
        selected.append(
            replace(result, grid=grid, baselines=baselines, shipped=shipped[experiment.name])
        )
    return selected


def _load_shipped(experiment: Experiment) -> list[ExperimentResult]:
    """Return one result for each protocol. A cell has the seeds before the first missing one."""
    results = []
    for setup in [Setup("full", protocol=name) for name in experiment.protocols] or [Setup("full")]:
        result = _create_result(Request([], setup), experiment, SHIPPED_RECORDS.load)
        result.is_recorded = True
        for cell in result.grid.cells:
            runs = (RunSpec(cell.dataset, "full", cell.recipe, seed) for seed in count())
            records = takewhile(bool, map(SHIPPED_RECORDS.load, runs))
            cell.runs = [record for record in records if isinstance(record, RunRecord)]
        results.append(result)
    return results


def _create_result(
    request: Request, experiment: Experiment, get_result: Callable[[Job], JobResult | None]
) -> ExperimentResult:
    """Return a result with its baselines, and with cells that have no runs yet."""
    cells = request.build_cells(experiment)
    baselines = {
        row: record
        for row, job in request.get_baselines(experiment, cells).items()
        if isinstance(record := get_result(job), BaselineRecord)
    }
    return ExperimentResult(experiment, request.setup, Grid(cells), baselines)


def _validate_and_save(job: Job, result: JobResult, store: RecordStore) -> JobResult:
    """Return `result`, and save it if it is the record that the job's name identifies."""
    if isinstance(result, RunFailure):
        return result
    if result.data_checksum != get_pinned_checksum(job.dataset, job.scale):
        return result  # the user's copy of a data set may differ from the pinned one
    if isinstance(job, RunSpec) and isinstance(result, RunRecord) and result.key != job.key:
        message = f"A worker has other code (thesis-ae {result.version}). Install this one there."
        return RunFailure(FailureKind.TRAINING, message)
    store.save(job, result)
    return result


def _find_missing_data(datasets: Iterable[str], scale: str) -> dict[str, RunFailure]:
    """Return a failure for each of `datasets` that cannot be loaded."""
    from thesis_ae.runs.jobs import load_cached_dataset

    failures = {}
    for name in datasets:
        try:
            if not get_dataset_info(name).generated:
                load_cached_dataset(name, scale)
        except UserError as error:
            failures[name] = RunFailure(FailureKind.INPUT, str(error))
    return failures
