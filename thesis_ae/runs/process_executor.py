"""Executes small runs in local processes, one on each core.

A small run spends half of its time compiling, and its products are too small for several threads.
"""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

import joblib

from thesis_ae.runs.jobs import Hardware, execute_job
from thesis_ae.runs.record import JobResult
from thesis_ae.runs.spec import Job, RunSpec
from thesis_ae.system.memory import get_memory_limit

WORKER_BYTES = 1.5e9  # an upper bound at quick scale, with a full set of loaded programs


def get_worker_count(jobs: Sequence[Job]) -> int:
    """Return the number of processes that the cores, the memory and `jobs` can occupy."""
    run_count = sum(isinstance(job, RunSpec) for job in jobs)
    return max(1, min(joblib.cpu_count(), int(get_memory_limit() // WORKER_BYTES), run_count))


def execute_in_processes(
    jobs: Sequence[Job], hardware: Hardware, worker_count: int
) -> Iterator[tuple[Job, JobResult]]:
    """Yield each job with its result, in the order in which they finish."""
    thread_count = max(1, joblib.cpu_count() // worker_count)
    hardware = replace(hardware, alone=False, threads=thread_count)
    parallel = joblib.Parallel(worker_count, batch_size=1, return_as="generator_unordered")
    with warnings.catch_warnings():
        # joblib replaces a worker that has grown by 300 MB, as one does by loading programs.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        yield from parallel(joblib.delayed(_execute)(j, hardware) for j in interleave_jobs(jobs))


def interleave_jobs(jobs: Sequence[Job]) -> list[Job]:
    """Return the runs with their data sets alternating, and then the other jobs.

    Runs on one data set share programs and stages, which concurrent runs would each compute.
    """
    groups: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        if isinstance(job, RunSpec):
            groups[job.dataset].append(job)
    runs = [run for group in zip_longest(*groups.values()) for run in group if run]
    return runs + [job for job in jobs if not isinstance(job, RunSpec)]


def _execute(job: Job, hardware: Hardware) -> tuple[Job, JobResult]:
    return job, execute_job(job, hardware)
