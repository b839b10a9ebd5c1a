import copy
import multiprocessing
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import thesis_ae
from thesis_ae import Autoencoder, FitWarning
from thesis_ae.data import rows
from thesis_ae.errors import UserError
from thesis_ae.estimators import fork_guard
from thesis_ae.tabular import extremes
from thesis_ae.training import batching
from thesis_ae.training.callbacks import TimeLimit

pytestmark = pytest.mark.filterwarnings("ignore::thesis_ae.FitWarning")
RNG = np.random.default_rng(0)


def create_model(n_components=1, **parameters):
    return Autoencoder(n_components, **{"epochs": 25, "random_state": 0} | parameters)


def reconstruct(model, X):
    return model.inverse_transform(model.transform(X))


@pytest.fixture(scope="module")
def fitted(helix):
    return create_model().fit(pd.DataFrame(helix, columns=list("abcd")))


def test_scikit_learn_estimator_checks():
    # The checks use many shapes, and this optimizer compiles fastest.
    check_estimator(Autoencoder(epochs=2, optimizer="sgd"), on_skip=None)


def test_curve_has_far_lower_error_than_with_pca(fitted, helix):
    assert fitted.summary_["kept"] == "network"
    assert fitted.validation_error_ < 0.1 * fitted.pca_error_
    assert np.abs(reconstruct(fitted, helix) - helix).mean() < 0.1
    assert fitted.score(helix) == pytest.approx(-fitted.reconstruction_error(helix).mean())


@pytest.mark.parametrize("row_count", [13, 200])
def test_linear_data_falls_back_to_pca_with_a_warning(row_count):
    X = RNG.normal(size=(row_count, 2)) @ RNG.normal(size=(2, 4)) + 0.05 * RNG.normal(
        size=(row_count, 4)
    )
    with pytest.warns(FitWarning, match="Kept PCA"):
        model = create_model(2, scaling="shared").fit(X)
    assert "Kept PCA" in model.summary_["note"]
    np.testing.assert_allclose(reconstruct(model, X), reconstruct(PCA(2).fit(X), X), atol=1e-4)


def test_pixels_from_0_to_255_share_a_scale_and_beat_pca():
    X = np.uint8(load_digits().data * 15.9)
    model = create_model(2).fit(X[:1500])
    errors, pca_errors = (
        np.square(reconstruct(m, X[1500:]) - X[1500:]) for m in (model, PCA(2).fit(X))
    )
    assert errors.mean() < 0.8 * pca_errors.mean()
    np.testing.assert_allclose(model.reconstruction_error(X[1500:]), errors.sum(axis=1))


def test_fit_is_invariant_to_units(helix):
    X = helix * [1e6, -1, 1e-3, 1] + [0, -50, 0, 1.7e9]
    model = create_model().fit(X)
    assert 0 < model.validation_error_ < 0.1 * model.pca_error_
    assert (np.abs(reconstruct(model, X) - X).mean(axis=0) < 0.2 * X.std(axis=0)).all()


def test_constant_column_and_missing_values_are_decoded(helix):
    X = np.column_stack([helix, np.full(300, 0.1)])
    incomplete = np.where(np.random.default_rng(1).random(X.shape) < 0.08, np.nan, X)
    model = create_model(epochs=60).fit(incomplete)
    decoded, is_missing = reconstruct(model, incomplete), np.isnan(incomplete)
    assert (decoded[:, 4] == 0.1).all()
    assert (
        np.abs(decoded - X)[is_missing].mean() < 0.6 * np.abs(X.mean(axis=0) - X)[is_missing].mean()
    )
    assert np.isfinite(model.reconstruction_error(incomplete)).all()
    assert model.reconstruction_error([[*helix[0], 5]]) > 20


@pytest.mark.parametrize("value", [np.inf, "oops"])
def test_infinity_and_text_are_named_by_row_and_column(value, fitted, helix):
    frame = pd.DataFrame(helix, columns=list("abcd")).astype({"c": object})
    frame.loc[6, "c"] = value
    for call in (create_model().fit, fitted.transform):
        with pytest.raises(UserError, match=r"(?i)row 7.*'c'|'c'.*row 7"):
            call(frame)


def test_13_rows_with_a_batch_of_10(helix):
    model = create_model(hidden_layers=[8], batch_size=10).fit(helix[:13])
    assert model.summary_["kept"] == "network"
    assert np.isfinite(model.transform(helix)).all()


def test_code_at_least_as_wide_as_the_input_is_lossless(helix):
    model = create_model(6).fit(helix)
    assert model.transform(helix).shape == (300, 6)
    np.testing.assert_allclose(reconstruct(model, helix), helix, atol=1e-5)


def test_sparse_data_is_learned_without_a_dense_copy(monkeypatch):
    monkeypatch.setattr(batching, "COPY_BYTES", 2**21)
    monkeypatch.setattr(rows, "CHUNK_ELEMENTS", 2**18)
    monkeypatch.setattr(extremes, "SAMPLE_ELEMENTS", 2**18)
    rng = np.random.default_rng(0)
    patterns = sparse.random_array((4, 300), density=0.02, format="csr", rng=0).ceil()
    X = sparse.diags_array(rng.uniform(1, 2, 30_000)) @ patterns[rng.integers(4, size=30_000)]
    model = create_model(4, epochs=2, hidden_layers=[16])
    model.fit(X[:20_000])  # imports and compilation are not part of the measurement
    tracemalloc.start()
    errors = model.fit(X).reconstruction_error(X)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 4 * 30_000 * 300
    mean_row_error = (X.power(2).mean(axis=0) - X.mean(axis=0) ** 2).sum()
    assert errors.mean() < 0.2 * mean_row_error


def test_every_container_gives_the_same_codes(helix, tmp_path):
    X = np.int16(100 * helix)
    np.save("rows.npy", X)
    containers = [
        X * 1.0,
        sparse.coo_array(X * 1.0),
        np.load("rows.npy", "r"),
        pd.DataFrame(X, dtype="Int64"),
    ]
    codes = [create_model(epochs=3).fit_transform(container) for container in containers]
    np.testing.assert_allclose(codes[1:], [codes[0]] * 3, atol=0.05)


def test_transform_is_batch_invariant(fitted, helix):
    for method in (fitted.transform, fitted.reconstruction_error):
        np.testing.assert_allclose(method(helix[7:8]), method(helix)[7:8], atol=1e-5)


def test_columns_are_matched_by_name(fitted, helix):
    frame = pd.DataFrame(helix, columns=list("abcD")).assign(note="text")
    np.testing.assert_array_equal(fitted.transform(frame.iloc[:, ::-1]), fitted.transform(helix))
    with pytest.raises(UserError, match="missing: 'b'"):
        fitted.transform(frame.drop(columns="b"))


def test_fit_is_deterministic_and_preserves_global_random_state(fitted, helix):
    before = np.random.get_state()[1].copy(), np.random.get_state()[2]
    np.testing.assert_array_equal(create_model().fit_transform(helix), fitted.transform(helix))
    assert (create_model(random_state=None).fit_transform(helix) != fitted.transform(helix)).any()
    np.testing.assert_equal(np.random.get_state()[1:3], before)


def test_save_and_pickle_round_trip(fitted, helix):
    fitted.save("model")
    for restored in (
        Autoencoder.load("model"),
        thesis_ae.load("model"),
        pickle.loads(pickle.dumps(fitted)),
    ):
        np.testing.assert_array_equal(reconstruct(restored, helix), reconstruct(fitted, helix))
    assert list(Autoencoder.load("model").feature_names_in_) == list("abcd")


def test_pipeline_supports_parallel_search_and_frame_output(helix):
    pipeline = make_pipeline(StandardScaler(), create_model(n_threads=1)).set_output(
        transform="pandas"
    )
    folds = [np.split(np.arange(300), [200])]
    search = GridSearchCV(pipeline, {"autoencoder__n_components": [1, 4]}, cv=folds, n_jobs=2)
    frame = pd.DataFrame(helix, columns=list("abcd"), index=range(5, 305))
    codes = search.fit(frame).transform(frame)
    assert (list(codes), codes.index[0]) == (["code_1", "code_2", "code_3", "code_4"], 5)
    np.testing.assert_allclose(search.inverse_transform(codes), helix, atol=1e-4)


@pytest.mark.parametrize(
    "parameters", [{"pretrain": "alt-sae", "ift": True}, {"pretrain": "rbm"}, {"optimizer": "scg"}]
)
def test_pretrainers_and_optimizers_are_parameters(parameters, helix):
    model = create_model(**parameters, hidden_layers=[64], epochs=60).fit(helix)
    assert model.model_.recipe.items() >= parameters.items()
    assert model.validation_error_ < 0.5 * model.pca_error_


def test_warm_start_continues_with_given_validation_rows(helix):
    model = create_model(epochs=5, warm_start=True).fit(helix[:250], X_val=helix[250:])
    assert model.validation_error_ == pytest.approx(-model.score(helix[250:]))
    first = model.summary_["stages"][-1]["curve"]
    second = model.fit(helix[:250], X_val=helix[250:]).summary_["stages"][-1]["curve"]
    assert second[0] == pytest.approx(min(first), rel=1e-4)
    assert min(second) < min(first)


def test_time_limit_and_interrupt_keep_a_model(helix, monkeypatch):
    model = create_model(epochs=10**6, time_limit=0.01).fit(helix)
    assert model.summary_["interrupted"]

    def interrupt(self, error):
        raise KeyboardInterrupt

    monkeypatch.setattr(TimeLimit, "on_validation", interrupt)
    model = clone(model).set_params(time_limit=None)
    with pytest.raises(KeyboardInterrupt):
        model.fit(helix)
    assert model.validation_error_ <= model.pca_error_


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"hidden_layers": [100_000] * 4}, "GB"),
        ({"n_components": 1.5}, "n_components"),
        ({"n_components": 300, "nested": True}, "nested code size"),
        ({"settings": {"masking": 0.1}}, "masking"),
        ({"categorical_features": "a"}, "categorical_features"),
        ({"categorical_features": [4]}, "position 4"),
        ({"categorical_features": [True]}, "mask of 1"),
        ({"categorical_features": ["a"]}, "Give positions"),
        ({"scaling": "minmax"}, "scaling"),
        ({"ift": True}, "pre-trainer"),
        ({"device": "tpu"}, "device"),
    ],
)
def test_invalid_parameters_are_rejected(parameters, message, helix):
    with pytest.raises(UserError, match=message):
        Autoencoder(**parameters).fit(helix)


def test_load_restores_the_parameters(helix):
    model = create_model(
        np.int64(6), batch_size=7, settings={"rate": np.float32(0.5)}, scaling="standard",
        time_limit=60, warm_start=True, device="cpu", random_state=3,
    )  # fmt: skip
    model.fit(helix).save("model")
    assert Autoencoder.load("model").get_params() == model.get_params()


def test_images_are_flattened_and_their_shape_is_checked():
    images = RNG.integers(256, size=(12, 2, 3), dtype=np.uint8)
    model = create_model(6).fit(images)
    assert model.model_.image_shape == (2, 3)
    np.testing.assert_allclose(reconstruct(model, images), images.reshape(12, 6), atol=1e-2)
    for method in (model.transform, model.model_.transform):
        with pytest.raises(UserError, match=r"images of \(2, 3\), not \(3, 2\)"):
            method(images.transpose(0, 2, 1))


def test_masked_values_and_integer_labels_reach_the_model(helix):
    masked = np.ma.masked_greater(helix, 1.5)
    model = create_model(4).fit(masked)
    np.testing.assert_allclose(model.model_.scaling.mean, masked.mean(axis=0))
    np.testing.assert_array_equal(model.transform(masked), model.transform(masked.filled(np.nan)))
    frame = pd.DataFrame(helix, columns=range(2020, 2024))
    np.testing.assert_array_equal(
        model.fit(frame).transform(frame.iloc[:, ::-1]), model.transform(helix)
    )


def test_row_without_values_is_not_fitted_and_scores_nan(fitted, helix):
    X = np.insert(helix, range(0, 300, 3), np.nan, axis=0)
    model = create_model().fit(X)
    assert model.validation_error_ == pytest.approx(fitted.validation_error_)
    assert np.flatnonzero(np.isnan(model.reconstruction_error(X))).tolist() == [*range(0, 400, 4)]
    assert model.score(X) == pytest.approx(fitted.score(helix))


@pytest.mark.parametrize("row", [[-9999] * 4, [0, 9999, 0, 0], [-1.7e308] * 4])
def test_extreme_row_is_named_scores_highest_and_leaves_the_fit_unchanged(row, fitted, helix):
    X = np.insert(helix, 7, row, axis=0)
    with pytest.warns(FitWarning, match=r"row 8 \(counting from 1\)"):
        model = create_model().fit(X)
    assert model.summary_["extreme_rows"] == [7]
    assert model.validation_error_ == fitted.validation_error_
    np.testing.assert_array_equal(model.transform(helix), fitted.transform(helix))
    errors = model.reconstruction_error(X)
    assert errors[7] > 1000 * np.delete(errors, 7).max()


def test_scattered_sentinels_fit_as_missing_values(helix):
    is_sentinel = np.zeros(helix.shape, bool)
    is_sentinel[range(60), np.arange(60) % 4] = True
    model, expected = (create_model().fit(np.where(is_sentinel, x, helix)) for x in (-999, np.nan))
    assert model.summary_["extreme_rows"] == list(range(60))
    np.testing.assert_array_equal(model.transform(helix), expected.transform(helix))


def test_extreme_validation_row_is_not_scored(helix):
    model = create_model().fit(helix[:250], X_val=np.vstack([helix[250:], [[-9999] * 4]]))
    assert model.validation_error_ == pytest.approx(-model.score(helix[250:]))


def test_replicates_of_noise_are_no_worse_than_pca_on_new_rows():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(60, 4)), 5, axis=0) + 0.01 * rng.normal(size=(300, 4))
    model, new = create_model(epochs=100, scaling="shared").fit(X), rng.normal(size=(2000, 4))
    assert model.summary_["validation"]["split"] == "near_duplicates"
    assert -model.score(new) < 1.01 * np.square(reconstruct(PCA(1).fit(X), new) - new).sum(1).mean()
    assert model.validation_error_ == pytest.approx(-model.score(new), rel=0.4)


def test_groups_are_held_out_whole():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.arange(300) % 5)
    X = rng.normal(size=(5, 4))[groups] + 0.1 * rng.normal(size=(300, 4))
    by_row, by_group = create_model().fit(X), create_model().fit(X, groups=groups.astype(str))
    assert by_group.summary_["validation"]["rows"] == 60
    assert by_group.validation_error_ > 2 * by_row.validation_error_
    with pytest.raises(UserError, match=r"`groups`.*`X_val`"):
        create_model().fit(X, X_val=X, groups=groups)


@pytest.mark.parametrize("source", ["same rows", "float32 rows", "same X_val", "loaded model"])
def test_warm_start_without_unseen_rows_keeps_the_earlier_error(source, fitted, helix):
    fitted.save("model")
    model = Autoencoder.load("model") if source == "loaded model" else copy.deepcopy(fitted)
    X = helix.astype(np.float32) if source == "float32 rows" else helix
    model.set_params(warm_start=True, random_state=1)
    with pytest.warns(FitWarning, match="earlier fit"):
        model.fit(X, X_val=X[:50] if source == "same X_val" else None)
    assert model.summary_["validation"] == fitted.summary_["validation"]
    assert model.summary_["kept"] == "network"
    assert (model.transform(helix) != fitted.transform(helix)).any()


def test_warm_start_validates_on_new_rows_only(helix):
    model = create_model(warm_start=True).fit(helix[:200])
    assert model.fit(helix).summary_["validation"]["rows"] == 100 // 5
    assert model.summary_["warnings"] == []
    with pytest.warns(FitWarning, match="earlier fit"):
        model.fit(helix[:200])


@pytest.mark.parametrize(
    ("parameters", "name"),
    [
        ({"hidden_layers": [8]}, "hidden_layers"),
        ({"settings": {"loss": "cross_entropy"}}, "loss"),
        ({"settings": {"units": "sigmoid"}}, "units"),
        ({"scaling": "standard"}, "scaling"),
        ({"n_components": 2}, "n_components"),
    ],
)
def test_warm_start_rejects_parameters_that_it_would_ignore(parameters, name, fitted, helix):
    with pytest.raises(UserError, match=f"cannot change .*`{name}`"):
        copy.deepcopy(fitted).set_params(warm_start=True, **parameters).fit(helix)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("started_by_fit", [True, False])
def test_fit_in_a_forked_child_fails_and_transform_works(
    started_by_fit, fitted, helix, monkeypatch
):
    monkeypatch.setattr(fork_guard, "_has_started_jax", started_by_fit)

    def run_child():
        fitted.transform(helix)
        with pytest.raises(RuntimeError, match="spawn"):
            create_model().fit(helix)

    child = multiprocessing.get_context("fork").Process(target=run_child)
    child.start()
    child.join(timeout=30)
    exit_code = child.exitcode
    child.kill()
    assert exit_code == 0
