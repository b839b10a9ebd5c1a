"""Executes jobs one after another in this process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

from thesis_ae.runs.jobs import Hardware, execute_job
from thesis_ae.runs.record import JobResult
from thesis_ae.runs.spec import Job
from thesis_ae.training.callbacks import Callback


def execute_locally(
    jobs: Sequence[Job],
    hardware: Hardware,
    open_callback: Callable[[Job], AbstractContextManager[Callback]] | None = None,
) -> Iterator[tuple[Job, JobResult]]:
    """Yield each job with its result, in order.

    Parameters
    ----------
    jobs : sequence of RunSpec or BaselineSpec
    hardware : Hardware
    open_callback : callable, default=None
        Returns a context manager that provides the training callback for one job.
    """
    for job in jobs:
        with open_callback(job) if open_callback else nullcontext() as callback:
            result = execute_job(job, hardware, callback=callback)
        yield job, result
