"""Times whole processes, from start to exit."""

import statistics
import tempfile
from collections.abc import Iterator
from typing import Any

from benchmarks.measure import Row, measure_medians, run_module, run_module_isolated

SEEDS = ("0", "1", "2")  # the searches use seeds from 1000 up
RUN_COMMAND = "thesis_ae", "run", "--json", "--dataset"
TARGET_ERRORS = {"mnist": 56.61, "square-room": 14.34}


def get_test_errors(runs: list[dict[str, Any]]) -> list[float]:
    return [round(run["test"]["cross_entropy"], 2) for run in runs]


def compare_with_peer(dataset: str, device: str = "cpu") -> Iterator[Row]:
    """Time the `fast` preset and the peer, each to a test error under the thesis's best."""
    command = *RUN_COMMAND, dataset, "--preset", "fast", "--device", device
    runs, peer_runs = [], []
    with tempfile.TemporaryDirectory() as cache:
        cold_run = run_module(*command, cache=cache)
        for seed in SEEDS:
            runs.append(run_module(*command, "--seed", seed, cache=cache))
            peer_device = "cuda" if device == "gpu" else device
            peer_runs.append(run_module("benchmarks.peer", dataset, seed, peer_device))
    seconds = [statistics.median(run["wall"] for run in side) for side in (runs, peer_runs)]
    details = {
        "errors": get_test_errors(runs),
        "peer errors": get_test_errors(peer_runs),
        "cold": round(cold_run["wall"], 2),
    }
    yield Row(f"{dataset} to {TARGET_ERRORS[dataset]}, {device}", "s", *seconds, "PyTorch", details)


def measure_startup() -> Iterator[Row]:
    medians = measure_medians({"help": lambda: run_module("thesis_ae", "--help")}, 7)
    yield Row("--help", "s", medians["help"])
    seconds = [run_module("benchmarks.first_step")["wall"] for _ in range(4)]
    yield Row("to the first step, warm cache", "s", statistics.median(seconds[1:]))


def measure_quick_table() -> Iterator[Row]:
    run = run_module_isolated("thesis_ae", "reproduce", "table_3_4")
    yield Row("quick Table 3.4, empty cache", "s", run["wall"])


def measure_peak_memory() -> Iterator[Row]:
    options = "--no-ift", "--epochs=3", "--set=pretrain_epochs=1", "--device=cpu"
    run = run_module_isolated(*RUN_COMMAND, "arm-3d", *options)
    details = {"error after 3 epochs": round(run["validation"]["cross_entropy"])}
    label = "peak memory, arm-3d on the thesis's layers"
    yield Row(label, "GB", run["peak"] / 1e9, details=details)
