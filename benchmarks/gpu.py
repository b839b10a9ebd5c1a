"""Benchmarks that need a GPU."""

import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.measure import Row, run_module
from benchmarks.processes import RUN_COMMAND, get_test_errors
from thesis_ae.datasets.presets import THESIS_LAYERS
from thesis_ae.reproduction.methods import Setup
from thesis_ae.runs.batch_executor import GPU_BATCH_SIZE, execute_in_batches
from thesis_ae.runs.jobs import Hardware
from thesis_ae.runs.spec import RunSpec


def compare_devices() -> Iterator[Row]:
    """Time the same runs on the GPU and the CPU. Their errors should be close."""
    for options in (("--preset", "fast"), ("--preset", "thesis", "--scale", "quick")):
        command = *RUN_COMMAND, "square-room", *options, "--device"
        runs = [run_module(*command, device) for device in ("gpu", "cpu")]
        seconds = [run["seconds"]["pretrain"] + run["seconds"]["finetune"] for run in runs]
        label = f"square-room {' '.join(options)}, training on the GPU"
        yield Row(label, "s", *seconds, "CPU", {"GPU and CPU errors": get_test_errors(runs)})


def compare_batch_with_serial(device: str = "gpu", scale: str = "full") -> Iterator[Row]:
    """Time the seeds of one cell of Table 3.4 as a batch, and one after another."""
    recipe = Setup(scale).build_recipe("square-room", THESIS_LAYERS["square-room"], "rbm")
    runs = [RunSpec("square-room", scale, recipe, seed) for seed in range(GPU_BATCH_SIZE)]
    short_recipe = recipe.with_settings({"epochs": 1, "pretrain_epochs": 1})
    warmup_runs = [replace(run, recipe=short_recipe) for run in runs]
    seconds = []
    for batch_size in (GPU_BATCH_SIZE, 1):
        with tempfile.TemporaryDirectory() as cache:  # so that no stage is reused
            os.environ["THESIS_AE_CACHE"] = cache
            list(execute_in_batches(warmup_runs[:batch_size], Hardware(device), batch_size))
            started = time.perf_counter()
            list(execute_in_batches(runs, Hardware(device), batch_size))
            seconds.append(time.perf_counter() - started)
    del os.environ["THESIS_AE_CACHE"]
    yield Row(f"{len(runs)} seeds of square-room as a batch", "s", *seconds, "one after another")
