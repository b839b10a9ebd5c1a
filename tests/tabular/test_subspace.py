import numpy as np
import pytest

from thesis_ae import Autoencoder
from thesis_ae.config.recipe import Recipe
from thesis_ae.data.rows import Rows
from thesis_ae.tabular.subspace import RowSpace


def test_wide_table_is_fitted_with_errors_in_column_space(helix):
    X = helix @ np.random.default_rng(0).normal(size=(4, 400)) + 7
    model = Autoencoder(1, scaling="standard", epochs=40, random_state=0).fit(X[:150])
    curve = model.summary_["stages"][0]["curve"]
    assert curve[0] == pytest.approx(model.pca_error_, rel=1e-3)
    assert min(curve) == pytest.approx(model.validation_error_, rel=1e-2)
    assert -model.score(X[150:]) < 0.1 * model.pca_error_


def test_missing_values_and_input_noise_disable_the_row_space():
    x, recipe = np.eye(3, 9, dtype="f4"), Recipe((1,), "silu", loss="squared_error", start="pca")
    assert RowSpace.from_rows(Rows(x), recipe).basis.shape == (9, 3)
    assert RowSpace.from_rows(Rows(x), recipe.with_settings({"noise": 0.1})) is None
    assert RowSpace.from_rows(Rows(np.where(x, np.nan, x)), recipe) is None
