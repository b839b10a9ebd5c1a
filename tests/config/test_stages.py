import pytest
from hypothesis import given
from hypothesis import strategies as st

from thesis_ae.config.keys import compute_stage_keys
from thesis_ae.config.optimizers import Whitened
from thesis_ae.config.recipe import Recipe
from thesis_ae.config.stages import expand_recipe
from thesis_ae.config.usage import find_unused_settings, format_unused_warning
from thesis_ae.datasets.presets import get_preset
from thesis_ae.errors import UserError


def summarize_stages(stages):
    return [(stage.method.name, stage.depth + 1, stage.last_layer) for stage in stages]


def test_ift_stages_match_table_4_1():
    stages = expand_recipe(get_preset("thesis", "arm-2d"), 10_000)
    assert [(s.last_layer, s.widths[-1]) for s in stages if s.is_global] == [
        (3, 400), (5, 100), (7, 25), (9, 8), (10, 2),
    ]  # fmt: skip
    assert summarize_stages(stages[:8]) == [
        ("bae", 1, 1), ("sae", 2, 2), ("bae", 3, 3), ("deep", 1, 3),
        ("sae", 4, 4), ("bae", 5, 5), ("deep", 4, 5), ("deep", 1, 5),
    ]  # fmt: skip
    assert summarize_stages(stages[-3:]) == [("bae", 10, 10), ("deep", 10, 10), ("deep", 1, 10)]


@given(st.integers(1, 12), st.integers(1, 5), st.integers(1, 5), st.booleans())
def test_each_layer_is_pretrained_once_before_it_is_finetuned(count, first, every, ift):
    recipe = Recipe((5,) * count, pretrain="rbm", ift=ift, ift_first=first, ift_every=every)
    stages, built = expand_recipe(recipe, 7), 0
    for stage in stages:
        built += stage.method.name == "rbm"
        assert stage.last_layer == built
        assert ("linear" in stage.units) == (stage.last_layer == count)
    assert built == count
    assert stages[-1].is_global
    assert stages[-1].epochs == recipe.epochs


def test_key_changes_only_with_dependencies_of_stage(monkeypatch):
    base = Recipe((8, 4, 2), pretrain="dae")

    def find_changes(recipe=base, data="a", seed=0):
        keys = compute_stage_keys(expand_recipe(recipe, 16), data, seed)
        return [key != old for key, old in zip(keys, before, strict=True)]

    before = compute_stage_keys(expand_recipe(base, 16), "a", 0)
    assert find_changes(base.with_settings({"contraction": 9})) == [False] * 4
    assert find_changes(base.with_settings({"rate": 9})) == [False, False, False, True]
    assert find_changes(base.with_settings({"layers": "8-5-2"})) == [False, True, True, True]
    assert (
        find_changes(base.with_settings({"corruption": 0.9}))
        == find_changes(data="b")
        == find_changes(seed=1)
        == [True] * 4
    )
    monkeypatch.setattr(Whitened, "version", -1)
    assert find_changes() == [False, False, False, True]


def test_each_layer_gets_its_listed_pretrainer_at_that_pretrainers_rate():
    recipe = Recipe("8-8-4-2", pretrain=["RBM", "dae", "alopex", "cae"], pretrain_rate=0.2)
    stages = expand_recipe(recipe, 16)[:-1]
    assert [stage.method.name for stage in stages] == ["rbm", "dae", "bae", "cae"]
    assert [stage.optimizer.name for stage in stages[1:3]] == ["momentum", "alopex"]
    rates = [stage.optimizer.learning_rate for stage in stages]
    assert rates == pytest.approx([2 * 0.1, 2 * 0.02, 2 * 0.001, 2 * 0.02 * 0.1])


def test_likelihood_is_that_of_data_then_of_hidden_units():
    stages = expand_recipe(Recipe("4-2", pretrain="bae", loss="squared_error"), 8)
    losses = [stage.likelihood.loss_name for stage in stages]
    assert losses == ["squared_error", "cross_entropy", "squared_error"]


def test_settings_that_hinton_preset_uses():
    recipe = get_preset("hinton", "mnist")
    names = list(recipe.as_dict())
    used = set(names) - set(find_unused_settings(names, [(recipe, 784)]))
    assert used == {
        *("layers", "units", "code_units", "loss", "patience", "watch_rows", "retry", "ift"),
        *("pretrain", "pretrain_optimizer", "pretrain_epochs", "pretrain_batch_size", "cd_steps"),
        *("pretrain_rate", "linear_rate", "pretrain_momentum", "pretrain_decay"),
        *("optimizer", "epochs", "batch_size", "iterations", "robustness"),
        # Any other value of these is an error.
        *("start", "input_rank", "noise", "shift", "nested", "masking"),
    } | ({"code_scale"} & set(names))


def test_setting_is_unused_only_if_no_recipe_uses_it():
    dae, cae = ((Recipe("4-2", pretrain=name, optimizer="sgd"), 8) for name in ("dae", "cae"))
    names = ["corruption", "contraction", "warmup", "learning_rate"]
    assert find_unused_settings(names, [dae]) == ["contraction", "warmup"]
    assert find_unused_settings(names, [dae, cae]) == ["warmup"]
    assert find_unused_settings(["input_rank"], [(Recipe("2", input_rank=0), 8)]) == []
    assert "uses contraction, warmup." in format_unused_warning(names, [dae])
    assert format_unused_warning(names[:2], [dae, cae]) == format_unused_warning(names, []) == ""


def test_shift_applies_to_the_final_stage_of_square_images_only():
    recipe = Recipe("8-4-2", pretrain="dae", ift=True, ift_first=1, shift=0.5)
    *others, last = (stage.method for stage in expand_recipe(recipe, 16) if stage.is_finetuning)
    assert ({method.shift for method in others}, last.shift) == ({0}, 0.5)
    with pytest.raises(UserError, match="`shift` needs square greyscale images, but a row has 15"):
        expand_recipe(recipe, 15)
