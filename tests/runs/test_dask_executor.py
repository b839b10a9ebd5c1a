import os
import signal

import pytest

from thesis_ae.config.recipe import Recipe
from thesis_ae.runs.dask_executor import execute_on_dask
from thesis_ae.runs.jobs import Hardware
from thesis_ae.runs.local_executor import execute_locally
from thesis_ae.runs.record import FailureKind
from thesis_ae.runs.spec import BaselineSpec, RunSpec


def test_cluster_matches_local_results_despite_a_killed_worker_and_a_crashing_job(tmp_path):
    distributed = pytest.importorskip("distributed")
    settings = {"layers": "16-4", "pretrain": "none", "ift": False, "optimizer": "adam"}
    recipe = Recipe.from_dict(settings | {"batch_size": 25, "epochs": 60})
    runs = [RunSpec("square-room", "smoke", recipe, seed) for seed in range(3)]
    crashing_job = BaselineSpec("square-room", "smoke", code_size=None)
    hardware, results = Hardware("cpu"), {}
    environment = {"THESIS_AE_CACHE": str(tmp_path / "workers")}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address=None, env=environment
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        worker_pids = client.run(os.getpid)
        jobs = [crashing_job, *runs]
        for job, result in execute_on_dask(jobs, hardware, scheduler=cluster.scheduler_address):
            if not results:
                os.kill(worker_pids.popitem()[1], signal.SIGKILL)
            results[job.name] = result
    failure = results.pop(crashing_job.name)
    assert failure.kind is FailureKind.INTERNAL
    assert "TypeError" in failure.message
    expected = {run.name: record.test for run, record in execute_locally(runs, hardware)}
    assert {name: record.test for name, record in results.items()} == expected
