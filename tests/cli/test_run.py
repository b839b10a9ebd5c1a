import json
import re
import runpy
import sys
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from thesis_ae import load
from thesis_ae.cli.run import format_summary
from thesis_ae.datasets import load_dataset
from thesis_ae.runs.api import RunResult
from thesis_ae.runs.record import RunRecord
from thesis_ae.training import trainer
from thesis_ae.training.callbacks import StopReason
from thesis_ae.training.progress import ProgressBar
from thesis_ae.training.trainer import Trainer

SMOKE = "run --dataset square-room --scale smoke"
SMALL = f"{SMOKE} --layers 64-4"


def list_devices_without_gpu(devices, kind=None):
    if kind == "gpu":
        raise RuntimeError("the driver is too old")
    return devices(kind)


def test_thesis_preset_saves_model_record_and_figures(cli):
    result = cli(f"{SMALL} --set ift_first=1 --out out --json --device cpu")
    record = json.loads(result.stdout)
    assert result.exit_code == 0
    assert "on the CPU" in result.stderr
    assert record == json.loads(Path("out/record.json").read_text())
    assert set(record["seconds"]) == {"total", "compile", "pretrain", "finetune"}
    assert [stage["layers"][1] for stage in record["stages"] if "test" in stage] == [1]
    assert record["published"]["cross_entropy"] == 14.56
    assert "is without IFT" in record["published"]["differs"]
    figures = {"reconstructions", "learning_curve", "codes", "decoded"}
    assert {path.stem for path in Path("out").glob("*.png")} == figures
    rows = load_dataset("square-room", "smoke").test.rows.to_float32()
    error = load("out/model.safetensors").reconstruction_error(rows).mean()
    assert error == pytest.approx(record["test"]["squared_error"], rel=1e-3)


def test_summary_shows_published_errors_only_at_full_scale(cli):
    result = cli("run --dataset ARM-2D --preset fast --scale smoke --layers 16-2 --out out")
    assert "only at --scale full" in result.stdout
    assert "61.32" not in result.stdout
    assert Path("out/decoded.png").exists()

    record = RunRecord.from_dict(
        json.loads(Path("out/record.json").read_text()) | {"scale": "full"}
    )
    run = RunResult(record, load("out/model.safetensors"), load_dataset("arm-2d", "smoke"))
    assert re.search(
        r"^test .*\nthesis, nearest .*\nthesis, best +61.32", format_summary(run), re.M
    )


def test_ctrl_c_saves_the_best_model_and_resume_continues(cli, monkeypatch):
    def interrupt(self, history):
        if self._stage.is_finetuning:
            return StopReason.INTERRUPTED

    with monkeypatch.context() as patch:
        patch.setattr(ProgressBar, "on_validation", interrupt)
        # The clock gains an hour at each reading, which the resumed run must still count.
        patch.setattr(trainer, "time", SimpleNamespace(perf_counter=count(step=3600).__next__))
        result = cli(f"{SMALL} --json")
    assert result.exit_code == 130
    assert json.loads(result.stdout)["status"] == "interrupted"
    (path,) = Path("runs").glob("*/model.safetensors")
    assert load(path).transform(np.zeros((1, 64))).shape == (1, 4)
    record = json.loads(cli(f"{SMALL} --json --resume").stdout)
    assert [stage.get("reused") for stage in record["stages"]] == [True, True, None]
    assert record["stages"][-1]["resumed_at"] >= 3600
    assert record["seconds"]["total"] > sum(stage["seconds"] for stage in record["stages"]) - 60


def test_failed_run_exits_with_1_and_saves_nothing(cli):
    result = cli(f"{SMALL} --set rate=1e9 --json")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "Training failed" in result.stderr
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run", "--dataset"),
        ("run --dataset cifar", "square-room"),
        (f"{SMOKE} --layers 100-0-x", "integers"),
        (f"{SMOKE} --layers 30-20-4", "Alternate sparsity"),
        (f"{SMOKE} --pretrain none --ift", "IFT needs"),
        (f"{SMOKE} --set rate", "no value"),
        (f"{SMOKE} --set rate=nan", "`rate` (--set rate) is 'nan'"),
        (f"{SMOKE} --set speed=1", "no setting"),
        (f"{SMOKE} --epochs -1", "epochs"),
        (f"{SMOKE} --device gpu", "jax[cuda13]"),
        (f"{SMOKE} --device gpu", "the driver is too old"),
        (f"{SMOKE} --out out/record.json", "Cannot write"),
        (f"{SMOKE} --out out/record.json/below", "Cannot write"),
        ("run --dataset mnist", "truncated or corrupt"),
        ("run --recipe missing.json", "Cannot read"),
        ("run --recipe out/record.json", "not a run's record"),
    ],
)
def test_bad_input_exits_with_2_before_training_and_overwrites_nothing(
    line, message, cli, monkeypatch
):
    for name, content in {
        "out/record.json": "[]",
        "data/mnist/train-images-idx3-ubyte.gz": "\x1f",
    }.items():
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text(content)
    monkeypatch.setattr(jax, "devices", partial(list_devices_without_gpu, jax.devices))
    monkeypatch.setattr(Trainer, "run", lambda *_: pytest.fail("trained"))
    result = cli(line if "--out" in line else f"{line} --out out")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.count("Error") == 1
    assert message in result.stderr
    assert [(path.name, path.read_text()) for path in Path("out").iterdir()] == [
        ("record.json", "[]")
    ]


@pytest.mark.parametrize("name", ["square-room", "big-small-digits", "arm-2d-half", "arm-3d"])
def test_each_generator_has_a_script(name, monkeypatch):
    script = Path(__file__).parents[2] / "data_gen" / f"{name.replace('-', '_')}.py"
    monkeypatch.setattr(sys, "argv", [str(script), "--scale", "smoke"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(script), run_name="__main__")
    written = np.load(f"generated/{name}.npz")
    np.testing.assert_array_equal(written["test_images"], load_dataset(name, "smoke").test.images)
    assert Path(f"generated/{name}.png").exists()
