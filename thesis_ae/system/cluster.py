"""A connection to dask.distributed workers, local or remote."""

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

from thesis_ae.errors import UserError, make_missing_package_error

_logger = logging.getLogger("thesis_ae")


@contextmanager
def open_client(worker_count: int, scheduler: str | None) -> Iterator[Any]:
    """Yield a client of `scheduler` or, if that is None, of `worker_count` new local processes."""
    try:
        import distributed
    except ImportError as error:
        raise make_missing_package_error("Running on several workers", "distributed") from error
    with ExitStack() as stack:
        cluster = scheduler or stack.enter_context(
            distributed.LocalCluster(
                n_workers=worker_count,
                threads_per_worker=1,
                memory_limit=None,
                dashboard_address=None,
                silence_logs=logging.ERROR,
                env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"},  # the workers may share one GPU
            )
        )
        try:
            client = stack.enter_context(distributed.Client(cluster, timeout=10))
        except (OSError, ValueError) as error:
            raise UserError(
                f"Cannot reach a scheduler at {scheduler}: {error}. `dask scheduler` starts one."
            ) from error
        if not client.nthreads():
            _logger.warning("Waiting for `dask worker %s`.", scheduler)
        yield client


def send_value(client: Any, value: Any) -> Any:
    """Return a future of `value`, which each worker receives once, however many tasks use it."""
    # Dask recomputes a task's result when its worker dies, but it loses scattered data.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_identity, value, pure=False)


def map_on_workers(
    function: Callable[..., Any],
    *iterables: Iterable[Any],
    worker_count: int,
    scheduler: str | None,
) -> Iterator[Any]:
    """Like `map`, in order of completion. Dask gives a dead worker's task to another worker."""
    with open_client(worker_count, scheduler) as client:
        from distributed import KilledWorker, as_completed

        shared = send_value(client, function)
        futures = [
            client.submit(_call, shared, _Arguments(arguments), pure=False)
            for arguments in zip(*iterables, strict=True)
        ]
        try:
            for future in as_completed(futures):
                yield future.result()
        except (KilledWorker, CancelledError) as error:
            raise OSError("Several workers died, or the scheduler disconnected.") from error


class _Arguments:
    """Keeps Dask from inspecting and rebuilding the values."""

    def __init__(self, values: tuple[Any, ...]) -> None:
        self.values = values


def _identity(value: Any) -> Any:
    return value


def _call(function: Callable[..., Any], arguments: _Arguments) -> Any:
    return function(*arguments.values)
