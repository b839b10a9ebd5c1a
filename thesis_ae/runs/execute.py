"""Trains one run and builds its record."""

import subprocess
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from thesis_ae import __version__
from thesis_ae.backend.device import Device
from thesis_ae.config.keys import compute_stage_keys
from thesis_ae.config.recipe import Recipe
from thesis_ae.data.rows import Rows
from thesis_ae.datasets.dataset import Dataset
from thesis_ae.datasets.published import find_nearest_result
from thesis_ae.model.baselines import compute_mean_errors
from thesis_ae.model.likelihoods import SQUARED_ERROR
from thesis_ae.model.network import Network
from thesis_ae.runs.record import Errors, RunRecord, RunStatus
from thesis_ae.runs.spec import RunSpec
from thesis_ae.training.callbacks import Callback
from thesis_ae.training.evaluation import compile_encoder, compute_errors
from thesis_ae.training.pipeline import train_recipe
from thesis_ae.training.recovery import COLLAPSE_THRESHOLD
from thesis_ae.training.stage_cache import StageCache


def execute_run(
    run: RunSpec, data: Dataset, device: Device, store: StageCache, callback: Callback | None = None
) -> tuple[RunRecord, Network]:
    """Train `run`, and evaluate the weights that have the best validation error.

    The test split is only evaluated: it selects no setting and no epoch.

    Parameters
    ----------
    run : RunSpec
    data : Dataset
        The data set that `run` names.
    device : Device
    store : StageCache
        Receives the finished stages and the checkpoints.
    callback : Callback, default=None

    Returns
    -------
    record : RunRecord
    network : Network
    """
    start_time, initial_compile_seconds = time.perf_counter(), device.compile_seconds
    test, likelihood = data.test.rows, run.recipe.likelihood
    result = train_recipe(
        run.recipe,
        data.train.rows,
        data.validation.rows,
        seed=run.seed,
        device=device,
        callback=callback,
        store=store,
        checksum=data.checksum,
        evaluate_checkpoint=lambda network: {
            "test": compute_errors(network, likelihood, test, device)
        },
    )
    network, stages = result.network, result.stages
    validation = compute_errors(network, likelihood, data.validation.rows, device)
    status: RunStatus = "interrupted" if result.interrupted else "finished"
    if status == "finished" and run.recipe.epochs and not run.recipe.retry:
        mean_errors = compute_mean_errors(data.train.rows, data.validation.rows)
        if validation[SQUARED_ERROR] > COLLAPSE_THRESHOLD * mean_errors[SQUARED_ERROR]:
            status = "collapsed"
    test_errors = compute_errors(network, likelihood, test, device)
    inner_test = (
        None if run.recipe.epochs else _compute_inner_errors(network, run.recipe, test, device)
    )

    reached_finetuning = run.recipe.epochs and len(stages) == len(run.stages)
    finetune_seconds = stages[-1]["seconds"] if reached_finetuning else 0
    cached_seconds = sum(s["seconds" if s.get("reused") else "resumed_at"] for s in stages)
    seconds = {
        "total": time.perf_counter() - start_time + cached_seconds,
        "compile": device.compile_seconds - initial_compile_seconds,
        "pretrain": sum(stage["seconds"] for stage in stages) - finetune_seconds,
        "finetune": finetune_seconds,
    }
    record = RunRecord(
        status=status,
        dataset=run.dataset,
        scale=run.scale,
        seed=run.seed,
        recipe=run.recipe.as_dict(),
        validation=validation,
        test=test_errors,
        published=find_nearest_result(run.dataset, run.scale, run.recipe),
        inner_test=inner_test,
        seconds={name: round(value, 2) for name, value in seconds.items()},
        stages=stages,
        machine=device.describe(),
        version=__version__,
        commit=_get_commit(),
        data_checksum=data.checksum,
        key=compute_stage_keys(run.stages, data.checksum, run.seed)[-1],
    )
    return record, network


def _compute_inner_errors(
    network: Network, recipe: Recipe, rows: Rows, device: Device
) -> list[Errors]:
    """Return each inner autoencoder's errors on the codes that the layers outside it produce."""
    errors = []
    for depth in range(1, network.depth):
        codes = Rows(compile_encoder(network.encoder[:depth], rows, device)(rows))
        errors.append(
            compute_errors(network.get_inner(depth), recipe.hidden_likelihood, codes, device)
        )
    return errors


@cache
def _get_commit() -> str | None:
    """Return the commit of the checkout that contains the package, or None if there is none."""
    root = Path(__file__).parents[2]
    if (root / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=12"]
            return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    return None
