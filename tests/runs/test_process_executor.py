import json
from dataclasses import replace
from pathlib import Path

import joblib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thesis_ae.config.recipe import Recipe
from thesis_ae.runs.jobs import Hardware, execute_job
from thesis_ae.runs.process_executor import interleave_jobs
from thesis_ae.runs.spec import BaselineSpec, RunSpec


@given(st.lists(st.sampled_from(["square-room", "arm-2d", "arm-3d"]), max_size=9))
def test_interleaving_keeps_every_job_and_starts_with_distinct_data_sets(datasets):
    runs = [RunSpec(name, "smoke", Recipe("2"), seed) for seed, name in enumerate(datasets)]
    *ordered, last = interleave_jobs([baseline := BaselineSpec("arm-2d", "smoke", 2), *runs])
    assert (sorted(ordered, key=lambda run: run.seed), last) == (runs, baseline)
    assert {run.dataset for run in ordered[: len(set(datasets))]} == set(datasets)


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
def test_quick_runs_share_the_machine_unless_an_experiment_times_them(cli):
    settings = "--protocol faithful --set layers=4 --set pretrain=none --set epochs=1"
    datasets = "--dataset square-room --dataset big-small-digits"
    assert cli(f"reproduce table_3_4 {datasets} --seeds 2 --device cpu {settings}").exit_code == 0
    records = [json.loads(path.read_text()) for path in Path("cache/records").glob("*.json")]
    runs = {(r["dataset"], r["seed"], r["stages"][0]["alone"]) for r in records if "stages" in r}
    # With these settings, Table 3.2 times the same square-room runs.
    assert runs == {
        *(("square-room", seed, True) for seed in range(2)),
        *(("big-small-digits", seed, False) for seed in range(2)),
    }


def test_run_that_is_alone_repeats_only_the_stages_that_were_not():
    recipe = Recipe("4", pretrain="bae", pretrain_epochs=1, epochs=0)
    run, hardware = RunSpec("square-room", "smoke", recipe), Hardware("cpu", "float32")
    stages = [
        execute_job(run, replace(hardware, alone=alone)).stages[0]
        for alone in (False, False, True, True)
    ]
    assert [stage["alone"] for stage in stages] == [False, False, True, True]
    assert [stage.get("reused", False) for stage in stages] == [False, True, False, True]
