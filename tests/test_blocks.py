"""The public building blocks, used as docs/extending.md uses them."""

import json
import pickle
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from thesis_ae import blocks
from thesis_ae.config.pretrainers import PRETRAINERS
from thesis_ae.config.stages import expand_recipe
from thesis_ae.config.usage import find_unused_settings
from thesis_ae.reproduction.experiments import get_experiments
from thesis_ae.reproduction.methods import Setup
from thesis_ae.reproduction.runner import Request, select_concurrent_jobs
from thesis_ae.runs.spec import RunSpec
from thesis_ae.training.pipeline import train_recipe

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text()
DEFINITION, ESTIMATOR, STANDALONE = re.findall(r"```python\n(.*?)```", PAGE, re.S)
COMMANDS = re.findall(r"^python alt_rbm.py (.*)$", PAGE, re.M)


@pytest.fixture(autouse=True)
def restore_registry():
    builtin = dict(PRETRAINERS)
    yield
    PRETRAINERS.clear()
    PRETRAINERS.update(builtin)


@pytest.fixture
def alt_rbm(tmp_path, monkeypatch):
    """The documented file, imported as a module."""
    (tmp_path / "alt_rbm.py").write_text(DEFINITION)
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("alt_rbm")
    del sys.modules["alt_rbm"]


@pytest.mark.usefixtures("alt_rbm")
def test_example_makes_only_the_selected_layer_sparse(bumps, cpu):
    def train(pretrain):
        recipe = blocks.Recipe("16-2", pretrain=pretrain, pretrain_batch_size=20, epochs=0)
        result = train_recipe(recipe, *bumps, seed=0, device=cpu)
        activation = result.network.layers[0](bumps[1].values).mean()
        return activation, [stage["model"] for stage in result.stages]

    (sparse, models), (dense, _) = train("alt-rbm"), train("rbm")
    assert models == ["alt-rbm", "rbm"]
    assert abs(sparse - 0.1) < abs(dense - 0.1) / 2


@pytest.mark.usefixtures("alt_rbm")
def test_example_runs_through_the_command_line(cli):
    run, reproduce = COMMANDS
    record = json.loads(
        cli(f"{run} --layers 8-8-4 --no-ift --optimizer adam --set retry=no --json").stdout
    )
    assert [stage["model"] for stage in record["stages"]] == ["rbm", "alt-rbm", "rbm", "deep"]
    assert record["recipe"]["rbm_target"] == 0.05
    plan = json.loads(cli(f"{reproduce} --dry-run --json").stdout)
    assert plan
    assert all("alt-rbm" in job["run"].lower() for job in plan)
    assert "alt-rbm" in cli("run --help").stdout


@pytest.mark.usefixtures("alt_rbm")
def test_example_runs_through_the_estimator():
    namespace = {}
    exec(ESTIMATOR, namespace)
    model = namespace["model"]
    assert "alt-rbm" in [stage["model"] for stage in model.model_.summary["stages"]]
    assert model.validation_error_ < model.pca_error_


def test_standalone_example_lowers_the_reconstruction_error():
    namespace = {}
    exec(STANDALONE, namespace)
    assert namespace["errors"][-1] < namespace["errors"][0] / 2


@pytest.mark.usefixtures("alt_rbm")
def test_registered_settings_belong_only_to_recipes_that_use_them():
    recipe = blocks.Recipe("16-2", pretrain="alt-rbm")
    assert recipe.as_dict()["rbm_target"] == 0.1
    assert "rbm_target" not in blocks.Recipe("16-2", pretrain="rbm").as_dict()
    assert find_unused_settings(["rbm_target", "corruption"], [(recipe, 16)]) == ["corruption"]
    changed = recipe.with_settings({"rbm_target": "0.3"})
    assert expand_recipe(changed, 16)[0].method.serialize()["rbm_target"] == 0.3


@pytest.mark.usefixtures("alt_rbm")
def test_unpickling_a_recipe_registers_its_pretrainer():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).resolve(16).sparse_layers)"
    recipe = pickle.dumps(blocks.Recipe("16-2", pretrain="alt-rbm"))
    assert subprocess.check_output([sys.executable, "-c", code], input=recipe) == b"(1,)\n"


@pytest.mark.parametrize(
    ("attributes", "error", "message"),
    [
        ({"build_cost": None}, TypeError, "no cost"),
        ({"name": "rbm"}, ValueError, "built-in"),
        ({"name": "My RBM"}, ValueError, "lower-case"),
        ({"x": 1.0, "__annotations__": {"x": float}}, TypeError, "declared with setting"),
        (
            {"x": blocks.setting("noise", 0.1, ""), "__annotations__": {"x": float}},
            ValueError,
            "every recipe",
        ),
    ],
)
def test_invalid_pretrainer_is_rejected(attributes, error, message):
    attributes = {"name": "mine", "build_cost": lambda *_: 0} | attributes
    with pytest.raises(error, match=message):
        blocks.register_pretrainer(
            dataclass(frozen=True)(type("Mine", (blocks.Pretrainer,), attributes))
        )
    assert "mine" not in PRETRAINERS


def test_selected_pretrainer_without_cost_fails_to_train(bumps, cpu):
    @blocks.register_pretrainer
    @dataclass(frozen=True)
    class Mine(blocks.Pretrainer):
        name = "mine"

        def select_for_layer(self, layer):
            return self

    with pytest.raises(TypeError, match="Mine has no cost"):
        train_recipe(blocks.Recipe("2", pretrain="mine"), *bumps, seed=0, device=cpu)


@pytest.mark.usefixtures("alt_rbm")
def test_runs_with_an_extension_stay_in_the_process_that_registered_it():
    def count_concurrent_runs(pretrain):
        setup = Setup("quick", {"pretrain": pretrain})
        request = Request(get_experiments(["table_3_4"]), setup, ["arm-3d"])
        runs = [job for job in request.list_jobs() if isinstance(job, RunSpec)]
        return len(select_concurrent_jobs(request, runs))

    assert count_concurrent_runs("alt-rbm") == 0 < count_concurrent_runs("rbm")
