import numpy as np
import pandas as pd
import polars as pl
import pytest

from thesis_ae import Autoencoder, load
from thesis_ae.errors import UserError

pytestmark = pytest.mark.filterwarnings("ignore::thesis_ae.FitWarning")


def test_labels_and_types_survive_a_round_trip(mixed_frame):
    model = Autoencoder(2, epochs=40, random_state=0).fit(mixed_frame)
    assert model.validation_error_ < 0.3 * model.pca_error_
    assert model.loadings_.shape == (2, 7)
    model.save("model")
    codes = load("model").transform(mixed_frame.iloc[:, ::-1])
    assert np.mean(load("model").inverse_transform(codes)[:, 1] == mixed_frame.part) > 0.97
    assert load("model").inverse_transform(codes)[:, -1].min() == 0

    restored = Autoencoder.load("model").set_output(transform="pandas")
    decoded = restored.inverse_transform(restored.transform(mixed_frame))
    pd.testing.assert_series_equal(decoded.dtypes, mixed_frame.dtypes)
    assert decoded.index.equals(mixed_frame.index)
    assert (decoded.flag == mixed_frame.flag).mean() > 0.97

    rows = mixed_frame.iloc[[0, 0, 0]].assign(part=[mixed_frame.part.iloc[0], None, "new"])
    known, missing, unseen = model.reconstruction_error(rows)
    assert max(known, missing) < 0.5 < unseen


def test_integer_categories_are_not_read_as_numbers():
    frame = pd.DataFrame({"code": pd.Categorical([10, 500, 20] * 4), "x": np.arange(12.0)})
    model = Autoencoder(4).fit(frame)
    assert set(model.inverse_transform(np.random.default_rng(0).normal(size=(50, 4)))[:, 0]) == {
        *(10, 20, 500)
    }
    numeric = Autoencoder(2, categorical_features=None).fit(frame)
    assert not numeric.model_.categories


def test_polars_frames_keep_their_types():
    frame = pl.DataFrame(
        {
            "enum": pl.Series(["b", "a", "b"], dtype=pl.Enum(["b", "a", "c"])),
            "category": pl.Series(["x", "y", "y"], dtype=pl.Categorical),
            "flag": [True, False, True],
            "small": pl.Series([1, 2, 9], dtype=pl.UInt8),
        }
    )
    model = Autoencoder(3).set_output(transform="polars").fit(frame)
    decoded = model.inverse_transform(model.transform(frame))
    assert (decoded.schema, decoded.rows()) == (frame.schema, frame.rows())


@pytest.mark.parametrize("selection", ["auto", ["NAME"], [1], [False, True]])
def test_text_is_categorical_only_on_request(selection):
    frame = pd.DataFrame({"x": [1.5, 2.5, 4.0], "name": ["a", "b", "a"]})
    with pytest.raises(UserError, match=r"'name'.*`categorical_features`"):
        Autoencoder(2).fit(frame)
    model = Autoencoder(2, categorical_features=selection).fit(frame)
    for X in (frame, frame.to_numpy(), frame.to_numpy().tolist()):
        assert model.inverse_transform(model.transform(X))[:, 1].tolist() == ["a", "b", "a"]


def test_table_of_only_labels_is_fitted():
    X = np.array([["a", "x"], ["b", "y"], ["a", "y"]] * 3)
    model = Autoencoder(2, categorical_features=[0, 1]).fit(X)
    np.testing.assert_array_equal(model.inverse_transform(model.transform(X)), X)
