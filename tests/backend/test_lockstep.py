from functools import partial

import numpy as np
import pytest

from thesis_ae.backend import function
from thesis_ae.backend.lockstep import run_in_lockstep
from thesis_ae.config.recipe import Recipe
from thesis_ae.training.pipeline import train_recipe


@pytest.fixture
def batch_sizes(monkeypatch):
    sizes, execute = [], function.Loop._execute_batch

    def record_size(self, trip_count, members):
        sizes.append(len(members))
        return execute(self, trip_count, members)

    monkeypatch.setattr(function.Loop, "_execute_batch", record_size)
    return sizes


def test_member_matches_its_run_alone(bumps, device, batch_sizes):
    base = {"layers": "2", "optimizer": "momentum", "pretrain_epochs": 2, "retry": False}
    variants = [
        {"pretrain": "dae", "epochs": 4, "rate": 0.01},
        {"pretrain": "dae", "epochs": 3, "rate": 0.03},
        {"pretrain": "rbm", "epochs": 4, "rate": 100},  # diverges, and recovers
    ]
    tasks = [
        partial(train_recipe, Recipe.from_dict(base | variant), *bumps, seed=seed, device=device)
        for seed, variant in enumerate(variants)
    ]
    batched = {index: future.result() for index, future in run_in_lockstep(tasks)}
    assert batch_sizes.count(3) >= 3
    assert batched[2].stages[-1]["recoveries"] > 0
    for index, task in enumerate(tasks):
        expected = task()
        for stage, expected_stage in zip(batched[index].stages, expected.stages, strict=True):
            assert stage["curve"] == pytest.approx(expected_stage["curve"], rel=1e-3)
        for layer, other in zip(
            batched[index].network.layers, expected.network.layers, strict=True
        ):
            np.testing.assert_allclose(layer.weights, other.weights, atol=1e-3)


def test_error_in_one_member_does_not_stop_the_others():
    futures = dict(run_in_lockstep([lambda: 1 / 0, lambda: "finished"]))
    assert isinstance(futures[0].exception(), ZeroDivisionError)
    assert futures[1].result() == "finished"
