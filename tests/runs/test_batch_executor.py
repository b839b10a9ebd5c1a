import pytest
from hypothesis import given
from hypothesis import strategies as st

from thesis_ae.config.recipe import Recipe
from thesis_ae.runs.batch_executor import execute_in_batches, group_jobs
from thesis_ae.runs.jobs import Hardware
from thesis_ae.runs.local_executor import execute_locally
from thesis_ae.runs.record import RunFailure
from thesis_ae.runs.spec import BaselineSpec, RunSpec


def make_run(seed, layers="4", **settings):
    recipe = {"layers": layers, "optimizer": "sgd", "epochs": 2, "retry": False} | settings
    return RunSpec("square-room", "smoke", Recipe.from_dict(recipe), seed)


@given(st.lists(st.sampled_from(["4", "8-4"]), max_size=12), st.integers(1, 5))
def test_each_job_is_in_one_batch_of_one_shape(layers, max_runs):
    jobs = [
        BaselineSpec("square-room", "smoke", 4),
        *(make_run(*pair) for pair in enumerate(layers)),
    ]
    batches = list(group_jobs(jobs, max_runs, 1e9))
    assert sorted(job.name for batch in batches for job in batch) == sorted(j.name for j in jobs)
    assert len(batches) == 1 + sum(-(-layers.count(shape) // max_runs) for shape in set(layers))
    assert all(len({run.recipe.layers for run in batch}) == 1 for batch in batches[1:])


def test_memory_limits_the_batch():
    runs = [make_run(seed) for seed in range(4)]
    assert [len(batch) for batch in group_jobs(runs, 4, 1)] == [1, 1, 1, 1]


def test_batch_gives_serial_records_though_a_member_fails(tmp_path, monkeypatch):
    runs, hardware = [make_run(0), make_run(1, rate=1e9), make_run(2)], Hardware("cpu", "float32")
    results = {job.seed: result for job, result in execute_in_batches(runs, hardware, 3)}
    assert isinstance(results[1], RunFailure)
    monkeypatch.setenv("THESIS_AE_CACHE", str(tmp_path / "serial"))
    for job, expected in execute_locally(runs[::2], hardware):
        record = results[job.seed]
        assert record.key == expected.key
        assert record.test == pytest.approx(expected.test, rel=1e-4)
        assert (record.stages[0]["alone"], expected.stages[0]["alone"]) == (False, True)
