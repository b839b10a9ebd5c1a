"""Executes one job, in this process or on a cluster's worker."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from thesis_ae.datasets import get_dataset_info, load_dataset
from thesis_ae.datasets.dataset import Dataset
from thesis_ae.errors import TrainingError, UserError
from thesis_ae.model.baselines import compute_mean_errors, compute_reconstruction_errors, fit_pca
from thesis_ae.model.likelihoods import CROSS_ENTROPY
from thesis_ae.runs.images import encode_images
from thesis_ae.runs.record import BaselineRecord, FailureKind, JobResult, RunFailure, RunRecord
from thesis_ae.runs.spec import BaselineSpec, Job, RunSpec
from thesis_ae.training.callbacks import Callback

# An executor yields each job with its result, in the order in which they finish.
type Executor = Callable[[Sequence[Job]], Iterable[tuple[Job, JobResult]]]

RECORDED_IMAGE_COUNT = 8
_load_full_dataset, _load_small_dataset = lru_cache(1)(load_dataset), lru_cache(8)(load_dataset)


@dataclass(frozen=True)
class Hardware:
    """Where jobs run.

    Parameters
    ----------
    device : {"auto", "cpu", "gpu"}, default="auto"
    precision : {"auto", "float32", "bfloat16"}, default="auto"
        Of training's matrix products.
    alone : bool, default=True
        False if other jobs share the device, so that times are not comparable.
    threads : int, default=None
        The maximum number of CPU threads. If None, all cores are used.
    """

    device: str = "auto"
    precision: str = "auto"
    alone: bool = True
    threads: int | None = None


def load_cached_dataset(name: str, scale: str) -> Dataset:
    """Return `load_dataset`, cached. At full scale only the latest data set stays in memory."""
    return (_load_full_dataset if scale == "full" else _load_small_dataset)(name, scale)


def execute_job(
    job: Job, hardware: Hardware, data: Dataset | None = None, callback: Callback | None = None
) -> JobResult:
    """Return the record of `job`, or a RunFailure for bad input or failed training.

    If `data` is None, the job's data set is loaded. Any other exception propagates.
    """
    try:
        data = data or load_cached_dataset(job.dataset, job.scale)
        if isinstance(job, RunSpec):
            return _train(job, data, hardware, callback)
        return _evaluate_baselines(job, data)
    except UserError as error:
        return RunFailure(FailureKind.INPUT, str(error))
    except TrainingError as error:
        return RunFailure(FailureKind.TRAINING, str(error))
    except MemoryError:
        message = "Out of memory. A dry run (`dry_run`) estimates what each run needs."
        return RunFailure(FailureKind.TRAINING, message)


def _train(run: RunSpec, data: Dataset, hardware: Hardware, callback: Callback | None) -> RunRecord:
    from thesis_ae.backend.device import choose_device
    from thesis_ae.runs.execute import execute_run
    from thesis_ae.training.stage_cache import StageCache

    device = choose_device(hardware.device, hardware.precision, hardware.threads)
    device.alone = hardware.alone
    # Below full scale, repeating a stage costs little, and keeps this run's times comparable.
    store = StageCache(reuse=True, require_alone=hardware.alone and run.scale != "full")
    record, network = execute_run(run, data, device, store, callback)
    if record.status == "interrupted":
        raise KeyboardInterrupt
    sample = data.test[:RECORDED_IMAGE_COUNT]
    reconstructions = sample.to_images(network.decode(network.encode(sample.rows.to_float32())))
    pairs = np.stack([sample.images, np.rint(255 * reconstructions).astype(np.uint8)])
    return replace(record, images=encode_images(pairs))


def _evaluate_baselines(job: BaselineSpec, data: Dataset) -> BaselineRecord:
    train, test = data.train.rows, data.test.rows
    pca = fit_pca(train, job.code_size)
    mean_errors = compute_mean_errors(train, test)
    pca_errors = compute_reconstruction_errors(lambda x: pca.decode(pca.encode(x)), test)
    if get_dataset_info(job.dataset).real_valued:
        del mean_errors[CROSS_ENTROPY], pca_errors[CROSS_ENTROPY]
    return BaselineRecord(data.checksum, mean_errors, pca_errors)
