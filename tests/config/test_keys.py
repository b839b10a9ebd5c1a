"""Record keys are a stored format. These values were computed by the released package."""

import pytest

from thesis_ae.config.keys import compute_stage_keys
from thesis_ae.config.recipe import Recipe
from thesis_ae.config.stages import expand_recipe

GOLDEN_KEYS = [
    ({"optimizer": "sgd"}, "8905b08002b4b61bbca9a89c"),
    ({"optimizer": "momentum"}, "f4652f1f324afcb305ccb963"),
    ({"optimizer": "adam"}, "de4432493c362bf60927c095"),
    ({"optimizer": "whitened"}, "936d8038c909b3a975073a8e"),
    ({"optimizer": "sd"}, "5afe9f9b97417cea756b6391"),
    ({"optimizer": "cg"}, "7a7825ec36729f86903d7efc"),
    ({"optimizer": "scg"}, "5c3e90249bb201c810f78de1"),
    ({"optimizer": "alopex"}, "80199b8619470e423093c081"),
    ({"pretrain": "rbm"}, "3d69e65bd7222baf22f0a6e4"),
    ({"pretrain": "bae"}, "35686f01f883266b85d6a5f5"),
    ({"pretrain": "dae"}, "50d608ac083fe18268f7a644"),
    ({"pretrain": "cae"}, "9e51ae2696a51ffad719b2f0"),
    ({"pretrain": "sae"}, "7b43899d75f26dc2edd717cf"),
    ({"pretrain": "alt-sae"}, "9f6a5bf015f5ec554d88b7ff"),
    ({"pretrain": "sd"}, "0b308ede9f896f5ed48e6abc"),
    ({"pretrain": "alopex"}, "e8f8150644fba20d25b8b538"),
    (
        {"pretrain": "dae", "pretrain_optimizer": "sgd", "ift": True, "ift_first": 1},
        "80cc63c8ce73b89adcd10f5a",
    ),
    ({"noise": 0.1, "retry": False, "input_rank": 4}, "d826cd8a9905791356e0608a"),
    ({"units": "silu", "loss": "squared_error", "start": "pca"}, "e5b172f46f9490c3e096cf1f"),
]


def compute_key(settings):
    recipe = Recipe.from_dict({"layers": "16-8-2"} | settings)
    return compute_stage_keys(expand_recipe(recipe, 16), "checksum", 7)[-1]


@pytest.mark.parametrize(("settings", "expected"), GOLDEN_KEYS)
def test_key_equals_released_key(settings, expected):
    assert compute_key(settings) == expected


@pytest.mark.parametrize(
    ("base", "change"),
    [
        ({"optimizer": "momentum"}, {"clip_norm": 5}),
        ({"optimizer": "momentum"}, {"schedule": "linear"}),
        ({"optimizer": "sgd", "schedule": "linear"}, {"warmup": 0.2}),
        ({"pretrain": "alopex", "optimizer": "scg"}, {"refresh": 7}),
    ],
)
def test_key_depends_on_setting(base, change):
    assert compute_key(base | change) != compute_key(base)
