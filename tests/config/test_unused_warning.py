"""Each entry point warns once about overrides that no stage uses."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from thesis_ae import Autoencoder
from thesis_ae.errors import UserError
from thesis_ae.runs.api import run_training

MESSAGE = "No training stage uses cd_steps."


@pytest.fixture
def skip_training(monkeypatch):
    def fail(*_):
        raise UserError("not trained")

    monkeypatch.setattr("thesis_ae.runs.api.train_run", fail)
    monkeypatch.setattr(import_module("thesis_ae.cli.run"), "train_run", fail)


@pytest.mark.usefixtures("skip_training")
def test_run_warns_unless_a_record_is_given(cli):
    overrides = "--set cd_steps=2 --set learning_rate=0.1"
    assert cli(f"run --dataset arm-2d {overrides}").stderr.count(MESSAGE) == 1
    record = Path(__file__).parents[1] / "released" / "0.1.0" / "record.json"
    Path("record.json").write_bytes(record.read_bytes())
    assert cli(f"run --recipe record.json {overrides}").stderr == "Error: not trained\n"
    with pytest.warns(UserWarning, match=MESSAGE), pytest.raises(UserError, match="not trained"):
        run_training("arm-2d", settings={"cd_steps": 2})


def test_reproduce_warns_only_if_no_cell_uses_the_setting(cli):
    stderr = cli("reproduce table_3_4 --dry-run --set cd_steps=2 --set contraction=1").stderr
    assert stderr.count("Warning: No training stage uses contraction.") == 1


def test_fit_and_estimator_warn(cli):
    X = np.random.default_rng(0).random((30, 2))  # PCA is exact, so no network is trained
    np.save("x.npy", X)
    assert cli("fit x.npy --code-size 2 --out m --set cd_steps=2").output.count(MESSAGE) == 1
    with pytest.warns(UserWarning) as warnings:
        Autoencoder(2, epochs=3, settings={"cd_steps": 2}).fit(X)
    assert sum(MESSAGE in str(warning.message) for warning in warnings) == 1
