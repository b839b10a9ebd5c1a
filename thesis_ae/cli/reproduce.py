"""`thesis-ae reproduce`: the papers' tables and figures."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from thesis_ae.cli import options
from thesis_ae.errors import TrainingError, UserError
from thesis_ae.reproduction.experiment import ExperimentResult
from thesis_ae.reproduction.experiments import EXPERIMENTS, get_experiments
from thesis_ae.reproduction.methods import PROTOCOLS, Setup
from thesis_ae.runs.record import FailureKind, JobResult
from thesis_ae.runs.spec import Job, RunSpec
from thesis_ae.system.paths import check_writable_directory

if TYPE_CHECKING:
    from thesis_ae.reproduction.runner import Request
    from thesis_ae.runs.jobs import Executor, Hardware


@click.command(cls=options.Command, epilog=f"Items: all, {', '.join(EXPERIMENTS)}.")
@click.argument("items", nargs=-1, required=True)
@click.option(
    "--scale", type=options.SCALE, help="The default is quick; full is the thesis's size."
)
@click.option(
    "--protocol",
    type=options.make_choice(*PROTOCOLS),
    default="modern",
    help="faithful fine-tunes by momentum SGD, as the thesis does. The default, modern, uses the "
    "whitened optimiser.",
)
@click.option("--dataset", "datasets", type=options.DATASET, multiple=True, help="Only these rows.")
@click.option(
    "--seeds", type=click.IntRange(1, 1000), help="Runs for each cell: 1, or 3 for Teli's."
)
@click.option(
    "--recorded", is_flag=True, help="Print the shipped full-scale records; train nothing."
)
@click.option("--dry-run", is_flag=True, help="List the runs, with estimates of time and memory.")
@options.optimizer
@options.settings
@options.device
@options.precision
@options.workers
@click.option(
    "--batch-runs",
    type=click.IntRange(1, 256),
    help="Runs of one shape that train together in this process: 16 on a GPU, 1 on a CPU.",
)
@click.option(
    "--out",
    type=Path,
    metavar="DIR",
    help="The default is results/SCALE, or results/SCALE-faithful.",
)
@options.as_json
def reproduce(
    items: tuple[str, ...],
    scale: str | None,
    protocol: str,
    datasets: tuple[str, ...],
    seeds: int | None,
    recorded: bool,
    dry_run: bool,
    optimizer: str | None,
    assignments: tuple[str, ...],
    device: str,
    precision: str,
    jobs: int,
    batch_runs: int | None,
    scheduler: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    """Train the runs behind tables and figures, and judge the papers' claims.

    Finished stages are cached, so a second call, or one after a crash, repeats no work.
    """
    from thesis_ae.cli import printing
    from thesis_ae.reproduction import formats, output, runner
    from thesis_ae.runs.dask_executor import execute_on_dask
    from thesis_ae.runs.jobs import Hardware

    overrides = options.parse_overrides(assignments, optimizer=optimizer)
    if recorded and (overrides or dry_run or scale not in (None, "full")):
        raise UserError(
            "--recorded prints the full-scale records as they are. Leave it out to train."
        )
    if batch_runs and (scheduler or jobs > 1):
        raise UserError("--batch-runs applies to this process, not to workers. Leave it out.")
    if scheduler and jobs > 1:
        raise UserError("--jobs and --scheduler both say where to run. Leave one out.")
    setup = Setup("full" if recorded else scale or "quick", overrides, protocol)
    request = runner.Request(get_experiments(items), setup, datasets, seeds)
    if datasets and not any(map(request.build_cells, request.experiments)):
        raise UserError(f"{', '.join(items)} has no row for {', '.join(datasets)}.")
    if overrides:
        runs = [job for job in request.list_jobs() if isinstance(job, RunSpec)]
        options.warn_unused_settings(overrides, [(run.recipe, run.n_features) for run in runs])
    if dry_run:
        return printing.print_plan(runner.list_pending_jobs(request), as_json)
    suffix = "" if protocol == "modern" else f"-{protocol}"
    output_directory = out or Path("results", ("recorded" if recorded else setup.scale) + suffix)
    check_writable_directory(output_directory)

    hardware = Hardware(device, precision)
    executor: Executor
    if scheduler or jobs > 1:
        executor = partial(
            execute_on_dask, hardware=hardware, worker_count=jobs, scheduler=scheduler
        )
    else:
        executor = partial(
            _execute_on_this_machine, request=request, hardware=hardware, batch_runs=batch_runs
        )
    if recorded:
        results = runner.load_recorded(request)
    else:
        results = runner.reproduce(request, partial(printing.log_results, executor))

    if as_json:
        click.echo(json.dumps([formats.to_json(result) for result in results]))
    else:
        printing.print_results(results)
    for result in results:
        output.write_result(result, output_directory)
    click.echo(f"Saved in {output_directory}", err=True)
    _raise_on_failures(results)


def _raise_on_failures(results: Sequence[ExperimentResult]) -> None:
    """Missing data is an error only if it leaves every cell empty. Any other failure always is."""
    cells = [cell for result in results for cell in result.grid.cells]
    failures = [cell.failure for cell in cells if cell.failure]
    if count := sum(failure.kind is not FailureKind.INPUT for failure in failures):
        raise TrainingError(f"{count} of the {len(cells)} cells lack a run. The notes say why.")
    if failures and not any(cell.runs for cell in cells):
        raise UserError(failures[0].message)


def _execute_on_this_machine(
    jobs: Sequence[Job], request: Request, hardware: Hardware, batch_runs: int | None
) -> Iterator[tuple[Job, JobResult]]:
    from thesis_ae.backend.device import choose_device
    from thesis_ae.reproduction.runner import select_concurrent_jobs
    from thesis_ae.runs.batch_executor import GPU_BATCH_SIZE, execute_in_batches
    from thesis_ae.runs.local_executor import execute_locally
    from thesis_ae.training.progress import ProgressBar

    device = choose_device(hardware.device, hardware.precision)
    click.echo(
        f"On the {device.kind.upper()}: {device.name}, {device.precision} products", err=True
    )
    if device.kind == "cpu" and request.setup.scale == "quick" and not batch_runs:
        from thesis_ae.runs.process_executor import execute_in_processes, get_worker_count

        concurrent = select_concurrent_jobs(request, jobs)
        if (worker_count := get_worker_count(concurrent)) > 1:
            yield from execute_in_processes(concurrent, hardware, worker_count)
            finished_names = {job.name for job in concurrent}
            jobs = [job for job in jobs if job.name not in finished_names]
    batch_runs = batch_runs or (GPU_BATCH_SIZE if device.kind == "gpu" else 1)
    if batch_runs > 1:
        yield from execute_in_batches(jobs, hardware, batch_runs)
    else:
        yield from execute_locally(
            jobs, hardware, lambda job: ProgressBar(job.dataset, stage_lines=False)
        )
