import pytest

from thesis_ae.reproduction.experiments import EXPERIMENTS
from thesis_ae.reproduction.methods import Setup
from thesis_ae.reproduction.runner import Request, load_recorded
from thesis_ae.runs.record import RunRecord


@pytest.fixture(scope="session")
def make_record():
    def make_record(error, *, seconds=1.0, stage=None, **fields):
        errors = {"cross_entropy": error, "squared_error": error}
        log = {"model": "deep", "curve": [9, 5, 1], "times": [0, 10, 20], "machine": "a"}
        defaults = {
            "status": "finished",
            "dataset": "square-room",
            "scale": "full",
            "seed": 0,
            "recipe": {"optimizer": "momentum", "pretrain": "rbm"},
            "validation": errors,
            "test": errors,
            "published": None,
            "seconds": {"pretrain": seconds, "finetune": 0},
            "stages": [log | {"alone": True} | (stage or {})],
            "machine": {},
            "version": "0",
            "commit": "0123456789ab",
            "data_checksum": "",
            "key": str(error),
        }
        return RunRecord(**defaults | fields)

    return make_record


@pytest.fixture(scope="session")
def recorded():
    """The shipped results by experiment name. Tests must not modify them."""
    results = load_recorded(Request(list(EXPERIMENTS.values()), Setup("full")))
    return {result.experiment.name: result for result in results}
