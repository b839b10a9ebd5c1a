"""Timing functions. Competing implementations are interleaved, and medians are reported."""

import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Row:
    label: str
    unit: str
    ours: float
    peer: float | None = None
    against: str = ""
    details: dict[str, Any] = field(default_factory=dict)


def measure_medians(
    calls: Mapping[str, Callable[[], Any]], round_count: int, pause: float = 0
) -> dict[str, float]:
    """Return the median seconds of each of `calls`, after one untimed round.

    `pause` is the seconds between calls, in which idle threads stop spinning.
    """
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(round_count + 1):
        for name, call in calls.items():
            time.sleep(pause)
            started = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def run_module(*arguments: str, cache: str | None = None) -> dict[str, Any]:
    """Return the JSON that `python -m ...` prints, with its `wall` seconds and `peak` bytes."""
    environment = dict(os.environ, PYTHONPATH=os.pathsep.join(map(os.path.abspath, sys.path)))
    for name in ("THESIS_AE_DATA", "THESIS_AE_CACHE"):
        if name in environment:
            environment[name] = os.path.abspath(environment[name])
    if cache:
        environment["THESIS_AE_CACHE"] = cache
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile("w+") as stdout:
        started = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, "-m", *arguments], cwd=directory, env=environment, stdout=stdout
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - started
        if status:
            raise RuntimeError(f"{' '.join(arguments)} failed")
        stdout.seek(0)
        text = stdout.read()
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return (json.loads(text) if text.startswith("{") else {}) | {"wall": wall, "peak": peak}


def run_module_isolated(*arguments: str) -> dict[str, Any]:
    """Call `run_module` from a new process, since peak memory includes the parent's size."""
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor,
        tempfile.TemporaryDirectory() as cache,
    ):
        return executor.submit(run_module, *arguments, cache=cache).result()
