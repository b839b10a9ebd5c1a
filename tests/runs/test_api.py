import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import thesis_ae
from thesis_ae.errors import UserError
from thesis_ae.runs.spec import read_run
from thesis_ae.runs.store import CachedRecordStore


def test_run_training_matches_the_command(cli):
    settings = {"layers": "64-4", "rate": 0.03}
    result = thesis_ae.run_training("square-room", scale="smoke", seed=3, settings=settings)
    result.save("python")
    repeated = json.loads(cli("run --recipe python/record.json --json").stdout)
    assert (repeated["seed"], repeated["recipe"]["rate"]) == (3, 0.03)
    assert (repeated["key"], repeated["test"]) == (result.record.key, result.record.test)
    assert not any(stage.get("reused") for stage in repeated["stages"])

    store, run = CachedRecordStore(), read_run(Path("python/record.json"))
    store.save(run, result.record)
    assert store.load(run).test == result.record.test
    for damaged in ("{", "[]", "{}"):
        (store.directory / f"{run.name}.json").write_text(damaged)
        assert store.load(run) is None


@pytest.mark.parametrize(
    ("name", "value"), [("preset", "slow"), ("scale", "huge"), ("seed", -1), ("dataset", None)]
)
def test_invalid_argument_is_named(name, value):
    with pytest.raises(UserError, match=f"`{name}`"):
        thesis_ae.run_training(**{"dataset": "square-room", name: value})


def test_data_loading_thread_imports_nothing():
    """Imports in two threads can deadlock. With JAX blocked, only the loading thread can import."""
    code = """if True:
        import sys, threading, thesis_ae
        class Finder:
            def find_spec(self, name, *_):
                if threading.current_thread() is not threading.main_thread():
                    print(name)
        sys.meta_path.insert(0, Finder())
        sys.modules["thesis_ae.backend.device"] = None
        try:
            thesis_ae.run_training("square-room", scale="smoke")
        except ImportError:
            print("blocked")
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "blocked\n"


def test_run_without_finetuning_records_inner_errors():
    settings = {"layers": "64-4", "epochs": 0}
    result = thesis_ae.run_training("square-room", scale="smoke", settings=settings)
    network = result.model.network
    hidden = network.encoder[0](result.data.test.rows.to_float32())
    inner = network.get_inner(1)
    expected = np.square(inner.decode(inner.encode(hidden)) - hidden).sum(axis=1).mean()
    (errors,) = result.record.inner_test
    assert errors["squared_error"] == pytest.approx(expected, rel=1e-3)
