"""Executes jobs on dask.distributed. Workers need no file system in common with the client."""

import logging
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any

from thesis_ae.datasets import get_dataset_info
from thesis_ae.runs.jobs import Hardware, execute_job, load_cached_dataset
from thesis_ae.runs.record import FailureKind, JobResult, RunFailure
from thesis_ae.runs.spec import Job
from thesis_ae.system.cluster import open_client, send_value

_logger = logging.getLogger("thesis_ae")

_job_lock = threading.Lock()  # a worker may have threads, and PyTensor's configuration is global


def execute_on_dask(
    jobs: Sequence[Job], hardware: Hardware, *, worker_count: int = 1, scheduler: str | None = None
) -> Iterator[tuple[Job, JobResult]]:
    """Yield each job with its result, in the order in which they finish.

    Dask gives a dead worker's job to another worker. A job that raises an exception yields a
    RunFailure, and the other jobs continue.

    Parameters
    ----------
    jobs : sequence of RunSpec or BaselineSpec
    hardware : Hardware
    worker_count : int, default=1
        The number of local worker processes to start if `scheduler` is None.
    scheduler : str, default=None
        The address of a running scheduler.
    """
    with open_client(worker_count, scheduler) as client:
        from distributed import as_completed

        dataset_keys = {(job.dataset, job.scale) for job in jobs}
        datasets = {key: _send_dataset(client, *key) for key in dataset_keys}
        hardware = replace(hardware, alone=False)
        futures = {
            client.submit(
                _execute_exclusively, job, hardware, datasets[job.dataset, job.scale], pure=False
            ): job
            for job in jobs
        }
        for future in as_completed(futures):
            yield futures[future], _get_result(future)


def _execute_exclusively(*arguments: Any) -> JobResult:
    with _job_lock:
        return execute_job(*arguments)


def _get_result(future: Any) -> JobResult:
    from distributed import KilledWorker

    try:
        result: JobResult = future.result()
    except KilledWorker:
        message = "Several workers died on this run. It may need more memory."
        return RunFailure(FailureKind.TRAINING, message)
    except CancelledError:
        message = "The scheduler disconnected. Repeat the command to finish the remaining runs."
        return RunFailure(FailureKind.TRAINING, message)
    except Exception as error:
        _logger.exception("A worker raised an unexpected error.")
        return RunFailure(FailureKind.INTERNAL, f"Unexpected error on a worker: {error!r}.")
    return result


def _send_dataset(client: Any, dataset: str, scale: str) -> Any:
    """Return a future of the data set, or None if the workers can generate it."""
    if get_dataset_info(dataset).generated:
        return None
    return send_value(client, load_cached_dataset(dataset, scale))
