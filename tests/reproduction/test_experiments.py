from pathlib import Path

import pytest

from thesis_ae.config.cost import estimate_row_operations
from thesis_ae.datasets import SCALES
from thesis_ae.datasets.presets import CHAPTER_4_SETTINGS, get_preset
from thesis_ae.datasets.published import TABLES, find_nearest_result
from thesis_ae.reproduction.experiments import EXPERIMENTS, get_experiments
from thesis_ae.reproduction.methods import PROTOCOLS, Setup
from thesis_ae.reproduction.runner import Request
from thesis_ae.runs.spec import RunSpec

ROOT = Path(__file__).parents[2]


def list_run_keys(names, scale="full", protocol="modern", datasets=()):
    request = Request(get_experiments(names), Setup(scale, protocol=protocol), datasets)
    return {job.key for job in request.list_jobs() if isinstance(job, RunSpec)}


@pytest.mark.parametrize("name", [name for name in TABLES if name.startswith("table")])
def test_every_published_value_has_a_cell(name):
    shown = [cell.published for cell in EXPERIMENTS[name].build_cells(Setup("full"))]
    assert all(value in shown for row in TABLES[name].values() for value in row.values())


@pytest.mark.parametrize("scale", SCALES)
def test_tables_share_runs(scale):
    def list_keys(name):
        return list_run_keys([name], scale)

    assert len(list_keys("Table 3.4")) == (35 if scale == "full" else 25)
    assert list_keys("table_3_2") == list_keys("table_3_1")
    assert len(list_keys("table_3_5") & list_keys("table_3_4")) == 6
    assert list_keys("table_4_2") == list_keys("figure_4_10")
    assert list_keys("figure_4_13") < list_keys("table_4_1") == list_keys("figure_4_12")


def test_half_scale_rows_can_be_requested_at_any_scale():
    assert len(list_run_keys(["table_3_4"], "quick", datasets=["arm-3d-half"])) == 5


@pytest.mark.parametrize("name", [name for name in EXPERIMENTS if not name.startswith("figure_2")])
def test_only_experiments_with_two_protocols_depend_on_the_protocol(name):
    modern, faithful = (list_run_keys([name], protocol=protocol) for protocol in PROTOCOLS)
    if name.startswith(("teli", "hinton", "presets", "momentum")):
        assert modern == faithful
    elif name != "table_3_3":  # which has no fine-tuning
        assert not modern & faithful
        cells = EXPERIMENTS[name].build_cells(Setup("full", protocol="faithful"))
        assert {cell.recipe.optimizer for cell in cells} <= {"sgd", "momentum"}


def test_momentum_control_is_the_faithful_mnist_row_of_table_3_1():
    expected = list_run_keys(["table_3_1"], protocol="faithful", datasets=["mnist"])
    assert list_run_keys(["momentum_control"]) == expected


@pytest.mark.parametrize("scale", SCALES[1:])
@pytest.mark.parametrize("name", [f"figure_4_{number}" for number in range(7, 12)])
def test_ift_is_compared_at_equal_compute(name, scale):
    runs = [
        RunSpec(cell.dataset, scale, cell.recipe)
        for cell in EXPERIMENTS[name].build_cells(Setup(scale))
    ]
    work = [sum(estimate_row_operations(stage) for stage in run.stages) for run in runs]
    assert [run.recipe.ift for run in runs] == [False, True] * 4
    assert work[1::2] == pytest.approx(work[::2], rel=0.02)


@pytest.mark.parametrize("dataset", CHAPTER_4_SETTINGS)
def test_thesis_preset_shares_its_run_with_a_figure(dataset):
    run = RunSpec(dataset, "full", get_preset("thesis", dataset).with_settings({"retry": False}))
    assert run.key in list_run_keys(["presets"], datasets=[dataset])
    assert run.key in list_run_keys(["figure_4_9", "figure_4_10", "figure_4_11"])


def test_every_table_and_figure_has_its_script():
    scripts = {path.stem: path.read_text() for path in (ROOT / "legacy_scripts").glob("*.py")}
    assert set(scripts) == {
        name for name in EXPERIMENTS if name.startswith(("table", "figure", "teli"))
    }
    assert all(f'reproduce_item("{name}")' in text for name, text in scripts.items())


def test_published_value_is_directly_comparable_only_if_all_settings_match():
    recipe = get_preset("thesis", "mnist")
    nearest = find_nearest_result("mnist", "full", recipe.with_settings({"ift": False}))
    assert (nearest["cross_entropy"], nearest["differs"]) == (56.95, [])
    assert find_nearest_result("mnist", "full", recipe)["differs"] == ["is without IFT"]
    nearest = find_nearest_result("arm-2d", "full", get_preset("thesis", "arm-2d"))
    assert nearest["cross_entropy"] == 61.32
    assert find_nearest_result("square-room", "full", recipe)["best"] == 14.34


def test_table_3_3_reads_the_innermost_and_the_outermost_error(make_record):
    record = make_record(0, inner_test=[{"cross_entropy": 7}, {"cross_entropy": 3}])
    cells = EXPERIMENTS["table_3_3"].build_cells(Setup("full"))
    values = {cell.column: cell.get_value(record) for cell in cells}
    assert (values["B"], values["B decoded"]) == (3, 7)


@pytest.mark.parametrize("name", ["figure_4_7", "figure_4_8", "figure_4_10", "ift_interval"])
def test_faithful_ift_spends_most_of_100_epochs_before_the_last_stage(name):
    for cell in EXPERIMENTS[name].build_cells(Setup("full", protocol="faithful")):
        stages = [s for s in RunSpec(cell.dataset, "full", cell.recipe).stages if s.is_finetuning]
        epochs = [s.weight_count * s.epochs / stages[-1].weight_count for s in stages]
        assert sum(epochs) >= 99.5
        assert (sum(epochs[:-1]) > epochs[-1]) == cell.recipe.ift
        assert cell.recipe.noise == 0
