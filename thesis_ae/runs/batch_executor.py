"""Executes runs of one shape together, as one vectorised program."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched

from thesis_ae.backend.device import choose_device
from thesis_ae.backend.lockstep import run_in_lockstep
from thesis_ae.config.cost import estimate_peak_bytes
from thesis_ae.datasets import get_input_width, get_training_row_count
from thesis_ae.runs.jobs import Hardware, execute_job
from thesis_ae.runs.record import JobResult
from thesis_ae.runs.spec import Job, RunSpec
from thesis_ae.system.memory import get_memory_limit

GPU_BATCH_SIZE = 16  # the default number of runs in a batch on a GPU


def execute_in_batches(
    jobs: Sequence[Job], hardware: Hardware, max_runs: int
) -> Iterator[tuple[Job, JobResult]]:
    """Yield each job with its result, as they finish.

    Parameters
    ----------
    jobs : sequence of RunSpec or BaselineSpec
    hardware : Hardware
    max_runs : int
        The maximum number of runs in a batch. Available memory may lower it.
    """
    available_bytes = min(choose_device(hardware.device).memory, get_memory_limit())
    for batch in group_jobs(jobs, max_runs, available_bytes):
        # A member's time includes the other members' work.
        shared = replace(hardware, alone=hardware.alone and len(batch) == 1)
        tasks = [partial(execute_job, job, shared) for job in batch]
        for index, future in run_in_lockstep(tasks):
            yield batch[index], future.result()


def group_jobs(
    jobs: Sequence[Job], max_runs: int, available_bytes: float
) -> Iterator[tuple[Job, ...]]:
    """Yield batches of runs with the same data and layers. Other jobs are yielded singly."""
    groups: dict[object, list[RunSpec]] = defaultdict(list)
    for job in jobs:
        if isinstance(job, RunSpec):
            groups[job.dataset, job.scale, job.recipe.layers].append(job)
        else:
            yield (job,)
    for runs in groups.values():
        capacity = int(available_bytes // max(map(_estimate_member_bytes, runs)))
        yield from batched(runs, max(1, min(max_runs, capacity)), strict=False)


def _estimate_member_bytes(run: RunSpec) -> float:
    """Return three times a run's own memory, since a batch stacks its arguments and results."""
    row_count = get_training_row_count(run.dataset, run.scale)
    data_bytes = row_count * get_input_width(run.dataset, run.scale)
    return 3 * (estimate_peak_bytes(run.stages, row_count) + data_bytes)
