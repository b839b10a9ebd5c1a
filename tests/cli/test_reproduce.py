import csv
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from thesis_ae.training.trainer import Trainer

SCRIPT = Path(__file__).parents[2] / "legacy_scripts" / "table_3_4.py"
# Compilation dominates these tests, so they use few layers and share their shapes.
SMALL = "--scale smoke --set layers=64-4 --set pretrain_epochs=2 --set epochs=10"
ONE_METHOD = "--set pretrain=bae --set pretrain_optimizer=sgd"


def test_row_without_data_is_reported_and_other_rows_train(cli, monkeypatch):
    line = f"reproduce table_3_4 {SMALL} --dataset mnist --dataset square-room --seeds 2 --out out"
    (table,) = json.loads(cli(f"{line} --json").stdout)
    assert [len(cell["runs"]) for cell in table["cells"]] == [0] * 5 + [2] * 5
    assert "THESIS_AE_DATA" in table["cells"][0]["problem"]
    assert [cell["published"] for cell in table["cells"][5:]] == [21.76, 20.99, 21.58, 14.56, 15.89]
    values = [value for cell in table["cells"] for value in cell["values"]]
    assert len(set(values)) == 10
    assert max(values) < table["baselines"]["square-room"]["mean image"]["cross_entropy"]
    assert all("mnist" in claim["evidence"] for claim in table["claims"])

    monkeypatch.setattr(Trainer, "run", lambda *_: pytest.fail("trained again"))
    printed = cli(line).stdout
    mean = f"{(values[0] + values[1]) / 2:.2f}"
    assert re.search(rf"square-room .*\n +ours, smoke +2 +{mean} ± ", printed)
    assert all(mean in Path(f"out/table_3_4.{suffix}").read_text() for suffix in ("md", "tex"))
    rows = list(csv.DictReader(Path("out/table_3_4.csv").read_text().splitlines()))
    assert float(rows[5]["mean"]) == pytest.approx(float(mean), abs=0.006)


def test_ift_experiments_share_runs_and_draw_figures(cli):
    names = "table_4_1 figure_4_10 figure_4_12 figure_4_13 table_4_2"
    result = cli(f"reproduce {names} {SMALL} {ONE_METHOD} --set ift_first=1 --out out --json")
    items = {item["item"]: item for item in json.loads(result.stdout)}
    assert all(cell["runs"] for item in items.values() for cell in item["cells"])
    claims = items["table_4_2"]["claims"] + items["figure_4_10"]["claims"]
    assert [claim["verdict"] for claim in claims] == ["inconclusive"] * 2
    assert all("no noise estimate" in claim["evidence"] for claim in claims)
    first, same, _, last = (cell["values"] for cell in items["table_4_1"]["cells"])
    assert first == pytest.approx(same)
    assert last == items["figure_4_13"]["cells"][0]["values"]
    for name in ("figure_4_10", "figure_4_12", "figure_4_13"):
        assert Path(f"out/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert Path(f"out/{name}.pdf").read_bytes().startswith(b"%PDF")


def test_teli_experiments_give_figures_verdicts_and_t_tests(cli, real_data):
    line = "reproduce teli_figure_1 teli_table_1 --dataset usps --scale smoke --seeds 2 --out out"
    figure, table = json.loads(cli(f"{line} --set layers=4 --set epochs=2 --json").stdout)
    assert [len(cell["runs"]) for cell in figure["cells"]] == [2] * 9
    assert all(claim["verdict"] != "not run" for claim in figure["claims"])
    assert sum(test["measure"] == "error" for test in table["tests"]) == 36
    assert "p, time: scg" in Path("out/teli_table_1.md").read_text()
    assert Path("out/teli_figure_1.png").exists()


def test_recorded_and_dry_run_need_no_data_and_train_nothing(cli, monkeypatch):
    monkeypatch.setattr(Trainer, "run", lambda *_: pytest.fail("trained"))
    line = "reproduce figure_2_4 table_3_4 --recorded --json"
    for option, optimizer in (("", "whitened"), ("--protocol faithful", "momentum")):
        _, table = json.loads(cli(f"{line} {option}").stdout)
        assert len(table["cells"]) == 35
        runs = [run for cell in table["cells"] for run in cell["runs"]]
        assert {run["recipe"]["optimizer"] for run in runs} <= {optimizer}
        assert runs or option
    assert Path("results/recorded/figure_2_4.png").exists()
    plan = json.loads(cli("reproduce table_3_4 --scale full --dry-run --json").stdout)
    assert len(plan) == 35
    assert plan[-1]["bytes"] > 24 * 259e6


def test_protocol_selects_the_runs(cli):
    line = f"reproduce table_3_4 {SMALL} --dataset square-room --protocol faithful --json"
    (table,) = json.loads(cli(line).stdout)
    assert table["protocol"] == "faithful"
    assert {cell["runs"][0]["recipe"]["optimizer"] for cell in table["cells"]} <= {
        "sgd",
        "momentum",
    }
    assert Path("results/smoke-faithful/table_3_4.csv").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("table_9_9", "table_3_4"),
        ("table_3_4 --set layers=8-4-2", "Alternate sparsity"),
        ("table_3_4 --recorded --set rate=1", "--recorded"),
        ("table_3_1 --dataset arm-2d", "no row"),
        ("table_3_4 --dataset mnist", "THESIS_AE_DATA"),
    ],
)
def test_bad_input_exits_with_2(line, message, cli):
    result = cli(f"reproduce {line}")
    assert result.exit_code == 2
    assert message in result.stderr


def test_failed_cells_are_shown_and_exit_with_1(cli):
    result = cli(f"reproduce ift_interval {SMALL} --set rate=1e9")
    assert result.exit_code == 1
    assert re.search(r"ours, smoke( +failed){3}", result.stdout)


def test_script_resumes_after_being_killed(cli, tmp_path):
    options = f"{SMALL} {ONE_METHOD} --dataset square-room --json"
    command = [sys.executable, SCRIPT, *options.split()]
    with subprocess.Popen(command) as process:
        while not list((tmp_path / "cache" / "stages").glob("[!.]*")) and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    (table,) = json.loads(cli(f"reproduce table_3_4 {options}").stdout)
    assert table["cells"][0]["runs"][0]["stages"][0]["reused"]
    assert all(cell["runs"] for cell in table["cells"])
    assert "0.0 MB" in cli("cache --clear --records").stdout
    assert not list((tmp_path / "cache").iterdir())
