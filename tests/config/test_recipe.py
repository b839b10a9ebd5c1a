import json
import re
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from thesis_ae.config.optimizers import OPTIMIZERS
from thesis_ae.config.pretrainers import get_pretrainer_names
from thesis_ae.config.recipe import Recipe, get_settings
from thesis_ae.config.settings import format_layers, parse_layers
from thesis_ae.datasets import SCALES, THESIS_DATASETS, get_input_width
from thesis_ae.datasets.presets import PRESETS, get_preset
from thesis_ae.errors import UserError

NAMES = list(get_settings())


@given(st.lists(st.integers(1, 100_000), min_size=1, max_size=64))
def test_layers_round_trip(widths):
    assert parse_layers(format_layers(widths)) == tuple(widths)


@given(st.text("019-, x.\n", max_size=12) | st.text())
def test_parse_layers_returns_widths_or_raises_user_error(text):
    try:
        widths = parse_layers(text)
    except UserError as error:
        assert "such as 1000-500-250-30" in str(error)
    else:
        assert widths == tuple(map(int, re.findall(r"\d+", text)))
        assert all(widths)


@pytest.mark.parametrize("text", ["-1000-500-30-", "1000, 500, 30", " 1000 - 500 - 30 "])
def test_parse_layers_accepts_other_separators(text):
    assert parse_layers(text) == (1000, 500, 30)


@pytest.mark.parametrize(
    "text", ["100-0-x", "100-0", "10--2", "1e3-2", "²-1", "9" * 5000, "1,000-2"]
)
def test_invalid_layers_raise(text):
    with pytest.raises(UserError, match="integers"):
        parse_layers(text)


@given(st.sampled_from(NAMES), st.text(max_size=8) | st.floats() | st.integers() | st.none())
def test_any_value_round_trips_through_json_or_raises_user_error(name, value):
    try:
        recipe = Recipe(layers=(8, 2), pretrain="bae").with_settings({name: value})
    except UserError as error:
        assert name in str(error)
    else:
        assert Recipe.from_dict(json.loads(json.dumps(recipe.as_dict(), allow_nan=False))) == recipe


def test_unknown_setting_suggests_closest_name():
    with pytest.raises(UserError, match="corruption"):
        Recipe(layers=(2,)).with_settings({"coruption": 0.1})


def test_changing_optimizer_resets_rate_unless_given():
    recipe = Recipe(layers=(2,), rate=0.5)
    assert recipe.with_settings({"optimizer": "whitened"}).rate == 0.5
    assert recipe.with_settings({"optimizer": "sgd"}).rate != 0.5
    assert recipe.with_settings({"optimizer": "sgd", "rate": "0.25"}).rate == 0.25


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    ("dataset", "sparse"),
    list(
        zip(
            THESIS_DATASETS, [(1, 3), (2, 4, 6), (2, 4, 6), (2, 4, 6, 8), (2, 4, 6, 8)], strict=True
        )
    ),
)
def test_sparse_layers_match_thesis(dataset, sparse, scale):
    recipe = get_preset("thesis", dataset, scale).resolve(get_input_width(dataset, scale))
    assert recipe.sparse_layers == sparse


@pytest.mark.parametrize("name", PRESETS)
@pytest.mark.parametrize("scale", SCALES)
def test_presets_keep_the_code_sizes_of_the_thesis(name, scale):
    assert [get_preset(name, dataset, scale).layers[-1] for dataset in THESIS_DATASETS] == [
        30,
        4,
        10,
        2,
        3,
    ]


@pytest.mark.parametrize(
    "settings", [{"layers": "8-4-2"}, {"layers": "16-8-2", "sparse_layers": "2"}]
)
def test_alternate_sparsity_without_eligible_layer_raises(settings):
    with pytest.raises(UserError, match="at least as wide"):
        Recipe.from_dict({"pretrain": "alt-sae"} | settings).resolve(16)


def test_constructor_and_with_settings_agree():
    for pretrain, optimizer in product(get_pretrainer_names(), OPTIMIZERS):
        settings = {"pretrain": pretrain, "optimizer": optimizer}
        assert Recipe("8-2", **settings) == Recipe("8-2").with_settings(settings)


CHANGES = {"optimizer": "cg", "rate": 0.3, "batch_size": 7, "pretrain": "alt-sae"}
CHANGES |= {"pretrain_rate": 0.5, "layers": "9-3", "sparse_layers": "1"}


@given(st.permutations(list(CHANGES.items())))
def test_with_settings_ignores_key_order_and_keeps_given_values(items):
    recipe = Recipe("8-2").with_settings(dict(items))
    assert recipe == Recipe.from_dict(CHANGES)
    assert (recipe.rate, recipe.batch_size, recipe.pretrain_rate) == (0.3, 7, 0.5)


@pytest.mark.parametrize("name", NAMES)
def test_repeating_current_value_changes_nothing(name):
    recipe = Recipe.from_dict(CHANGES)
    assert recipe.with_settings({name: recipe.as_dict()[name]}) == recipe


def test_learning_rate_is_alias_of_rate():
    assert Recipe("2").with_settings({"optimizer": "sgd", "learning_rate": "0.25"}).rate == 0.25
    with pytest.raises(UserError, match="twice"):
        Recipe("2", rate=1, learning_rate=2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pretrain": "rbm,dae"}, "each of the 3 layers"),
        ({"pretrain": "rbm,none,dae"}, "other than none"),
        ({"pretrain": "rbm,x,dae"}, "must be one of"),
        ({"pretrain": "rbm", "units": "relu"}, "needs sigmoid units, but `units` is relu"),
        ({"pretrain": "dae,dae,sae", "code_units": "tanh"}, "`code_units` is tanh"),
    ],
)
def test_invalid_pretraining_raises(settings, message):
    with pytest.raises(UserError, match=message):
        Recipe("8-4-2", **settings)
