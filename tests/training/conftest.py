import numpy as np
import pytest

from thesis_ae.config.recipe import Recipe
from thesis_ae.training.pipeline import train_recipe

BASE = {"layers": "16-2", "epochs": 30, "batch_size": 20, "pretrain_batch_size": 20, "rate": 0.02}


@pytest.fixture
def train(bumps, cpu):
    """Train BASE with other settings. Tests keep its shapes where they can, to share programs."""

    def run(data=bumps, device=cpu, seed=0, callback=None, store=None, initial=None, **settings):
        recipe = Recipe.from_dict(BASE | settings)
        return train_recipe(
            recipe, *data, seed=seed, device=device, callback=callback, store=store, start=initial
        )

    return run


@pytest.fixture(scope="session")
def have_equal_weights():
    def compare(a, b):
        return all(
            np.array_equal(x.weights, y.weights) and np.array_equal(x.bias, y.bias)
            for x, y in zip(a.network.layers, b.network.layers, strict=True)
        )

    return compare
