"""The search for our settings and the peer's. It never reads the test split.

    python -m benchmarks.tune PLAN.json LOG.jsonl [WORKER_COUNT] [TIMEOUT_SECONDS]

A plan is a list of studies, with these keys. Each trial appends one line to the log.

    name, dataset, scale, settings   the study and its fixed settings
    side                             "ours" (the default) or "peer"
    grid                             a list of further settings to try, or else:
    start, trials, spread            initial values, trial count and log-scale step of a search
    share                            use one seed, and reuse common stages from the cache
    batch                            trials that train as one vectorised batch (default 1)
"""

import json
import math
import multiprocessing
import os
import random
import statistics
import sys
import time
from functools import cache, partial
from pathlib import Path
from typing import Any

from thesis_ae.datasets import load_dataset

type Study = dict[str, Any]
FIRST_SEED = 1000  # no reported run has a seed this high
NEAR_ONE = ("momentum", "beta2")  # searched by their distance from 1
UPPER_BOUNDS = {"warmup": 0.6, "lookahead": 0.9, "noise": 0.95, "momentum": 0.9, "beta2": 0.9}
_load_dataset = cache(load_dataset)


def evaluate_ours(study: Study, settings: dict[str, Any]) -> dict[str, Any]:
    from thesis_ae.backend.device import choose_device
    from thesis_ae.config.recipe import Recipe
    from thesis_ae.training.evaluation import compute_errors
    from thesis_ae.training.pipeline import train_recipe
    from thesis_ae.training.stage_cache import StageCache

    data, device = _load_dataset(study["dataset"], study.get("scale", "full")), choose_device()
    seed, validation = settings.pop("seed"), data.validation.rows
    recipe = Recipe.from_dict(settings)
    result = train_recipe(
        recipe, data.train.rows, validation, seed=seed, device=device,
        store=StageCache(reuse=True) if study.get("share") else None, checksum=data.checksum,
    )  # fmt: skip
    curve = result.stages[-1]["curve"]
    return compute_errors(result.network, recipe.likelihood, validation, device) | {
        "stages": [round(min(stage["curve"]), 1) for stage in result.stages],
        "curve": [round(loss, 1) for loss in curve[:: max(1, len(curve) // 10)]],
        "recoveries": sum(stage["recoveries"] for stage in result.stages),
    }


def evaluate_peer(study: Study, settings: dict[str, Any]) -> dict[str, Any]:
    import torch

    from benchmarks.peer import Settings, compute_error, train_model

    data, device = _load_dataset(study["dataset"]), "cuda" if torch.cuda.is_available() else "cpu"
    images, validation = (
        torch.from_numpy(split.rows.values).to(device) for split in (data.train, data.validation)
    )
    seed = settings.pop("seed")
    loss = compute_error(*train_model(Settings(**settings), images, seed), validation)
    return {"cross_entropy": loss if math.isfinite(loss) else 1e9}


def propose_trial(study: Study, trials: list[dict[str, Any]], rng: random.Random) -> dict[str, Any]:
    """Return a random step, on a log scale, from the mean of the best quarter of `trials`."""
    ranked = sorted(trials, key=lambda trial: trial.get("cross_entropy") or trial["squared_error"])
    elite = [trial["tried"] for trial in ranked[: max(2, len(ranked) // 4)]] or [study["start"]]
    deviation = study.get("spread", 0.6) * (1 - 0.6 * len(trials) / study["trials"])
    proposal: dict[str, Any] = {}
    for name in study["start"]:
        values = [1 - trial[name] if name in NEAR_ONE else trial[name] for trial in elite]
        step = rng.gauss(0, deviation / 3 if name == "gain" else deviation)
        value = statistics.geometric_mean(values) * math.exp(step)
        value = min(value, UPPER_BOUNDS.get(name, math.inf))
        proposal[name] = float(f"{1 - value if name in NEAR_ONE else value:.3g}")
    return proposal | {"seed": FIRST_SEED + (0 if study.get("share") else len(trials))}


def run_trials(study: Study, trials: list[dict[str, Any]], log_path: Path) -> None:
    from thesis_ae.backend.lockstep import run_in_lockstep

    evaluate = evaluate_peer if study.get("side") == "peer" else evaluate_ours
    tasks = [partial(evaluate, study, study["settings"] | trial) for trial in trials]
    started = time.perf_counter()
    for index, future in run_in_lockstep(tasks):
        try:
            result = future.result()
        except RuntimeError as error:  # training failed, or memory ran out
            result = {"cross_entropy": 1e9, "error": str(error)[:300]}
        result["seconds"] = round(time.perf_counter() - started, 1)
        with log_path.open("a") as log:
            log.write(json.dumps({"study": study["name"], "tried": trials[index], **result}) + "\n")


def run_study(study: Study, log_path: Path) -> None:
    rng, batch_size = random.Random(study["name"]), study.get("batch", 1)
    if study.get("share") and "start" in study:  # pre-train once, not in every member of a batch
        evaluate_ours(study, study["settings"] | {"epochs": 0, "seed": FIRST_SEED})
    for start in range(0, study.get("trials") or len(study["grid"]), batch_size):
        if "grid" in study:
            trials = study["grid"][start : start + batch_size]
        else:
            logged = map(json.loads, log_path.read_text().splitlines())
            finished = [trial for trial in logged if trial["study"] == study["name"]]
            trials = [propose_trial(study, finished, rng) for _ in range(batch_size)]
        run_trials(study, [{"seed": FIRST_SEED} | trial for trial in trials], log_path)


def run_worker(studies: list[Study], log_path: Path, cores: slice) -> None:
    if hasattr(os, "sched_setaffinity"):  # workers that share cores spin against each other
        available = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, available[cores] or available)
    for study in studies:
        run_study(study, log_path)


def main(plan_path: str, log_path: str, worker_count: str = "1", timeout: str = "1e6") -> None:
    count = int(worker_count)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the workers may share one GPU
    os.environ["OPENBLAS_NUM_THREADS"] = str(max(1, os.cpu_count() // count))
    Path(log_path).touch()
    studies = json.loads(Path(plan_path).read_text())
    context = multiprocessing.get_context("spawn")
    workers = [
        context.Process(
            target=run_worker,
            args=(studies[i::count], Path(log_path), slice(i, None, count)),
            daemon=True,
        )
        for i in range(count)
    ]
    for worker in workers:
        worker.start()
    deadline = time.monotonic() + float(timeout)
    for worker in workers:
        worker.join(max(0, deadline - time.monotonic()))


if __name__ == "__main__":
    main(*sys.argv[1:])
