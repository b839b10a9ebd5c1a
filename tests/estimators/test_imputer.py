import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.utils.estimator_checks import check_estimator

from thesis_ae import Autoencoder, AutoencoderImputer, FitWarning, load
from thesis_ae.errors import UserError


@pytest.mark.filterwarnings("ignore::thesis_ae.FitWarning")
def test_scikit_learn_estimator_checks():
    settings = {"optimizer": "sgd", "layers": "8"}  # which compile fastest
    check_estimator(AutoencoderImputer(epochs=2, settings=settings), on_skip=None)


def test_holes_are_filled_and_other_values_are_exact(mixed_frame):
    complete = mixed_frame.astype({"flag": "boolean", "count": "Int32"})
    is_hidden = np.random.default_rng(0).random(complete.shape) < 0.15
    holes = complete.mask(is_hidden)
    model = AutoencoderImputer(epochs=40, settings={"layers": "64-64"}, random_state=0)
    model.set_output(transform="pandas").fit(holes[:200])
    filled = model.transform(holes)  # a third of the rows are new
    pd.testing.assert_frame_equal(filled.mask(is_hidden), holes, check_exact=True)
    assert (filled.part == complete.part)[is_hidden[:, 1]].mean() > 0.85
    errors = ((filled[list("abcd")] - complete[list("abcd")]) / complete[list("abcd")].std()) ** 2
    error = np.sqrt(errors.to_numpy()[holes[list("abcd")].isna()].mean())
    assert error < 0.35
    assert model.validation_error_ == pytest.approx(error, abs=0.12)
    assert model.mean_error_ == pytest.approx(1, abs=0.15)
    assert model.validation_accuracy_ > 0.85 > model.mean_accuracy_

    model.save("model")
    assert load("model").impute(holes)[:, 1].tolist() == filled.part.tolist()
    unseen = holes[:2].assign(part=["new", None])
    assert AutoencoderImputer.load("model").transform(unseen)[0, 1] == "new"
    with pytest.raises(UserError, match="imputer's"):
        Autoencoder.load("model")


def test_few_rows_are_filled_with_means_and_the_most_frequent_label():
    frame = pl.DataFrame(
        {
            "x": [1.0, 2.0, None, 6.0],
            "label": pl.Series(["a", None, "b", "b"], dtype=pl.Categorical),
        }
    )
    with pytest.warns(FitWarning, match="column means"):
        filled = AutoencoderImputer().set_output(transform="polars").fit_transform(frame)
    assert filled.schema == frame.schema
    assert filled["x"].to_list() == pytest.approx([1, 2, 3, 6])
    assert filled["label"].to_list() == ["a", "b", "b", "b"]


def test_input_is_not_modified_and_an_empty_column_is_named():
    X = np.array([[1, np.nan], [np.nan, np.nan], [3, np.nan]], np.float32)
    with pytest.warns(FitWarning) as caught:
        filled = AutoencoderImputer().fit_transform(X)
    assert "'column_2' had no value" in str(caught[-1].message)
    np.testing.assert_allclose(filled, np.float32([[1, 0], [2, 0], [3, 0]]), atol=1e-6, strict=True)
    assert np.isnan(X).sum() == 4


def test_long_integers_intervals_and_object_booleans_are_exact():
    frame = pd.DataFrame(
        {
            "long": pd.array([2**60 + 1, None, 2**60 + 3, 2**60]),
            "flag": [True, None, False, True],
            "bin": pd.cut([1, 9, np.nan, 8], [0, 5, 10]),
        }
    )
    with pytest.warns(FitWarning):
        filled = AutoencoderImputer().set_output(transform="pandas").fit_transform(frame)
    assert filled.long[[0, 2]].tolist() == [2**60 + 1, 2**60 + 3]
    assert filled.flag.tolist() == [True, True, False, True]
    pd.testing.assert_series_equal(filled.bin, frame.bin.fillna(pd.Interval(5, 10)))
