import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA

from thesis_ae import Autoencoder, FitWarning, load
from thesis_ae.errors import UserError
from thesis_ae.tabular import autoencoder


@pytest.fixture(scope="module")
def surface():
    """Rows with three factors of falling importance, curved in six columns."""
    a, b, c = np.random.default_rng(0).uniform(-2, 2, (3, 600))
    return np.column_stack([a, np.cos(1.5 * a), np.sin(1.5 * a), b / 2, b**2 / 4, c / 4])


def create_model(n_components=3, **parameters):
    defaults = {"epochs": 30, "hidden_layers": [48], "scaling": "shared", "random_state": 0}
    return Autoencoder(n_components, **defaults | parameters)


def compute_error(model, codes, X):
    return np.square(model.inverse_transform(codes) - X).sum(axis=1).mean()


def assert_centered_and_uncorrelated(codes):
    np.testing.assert_allclose(codes.mean(axis=0), 0, atol=1e-4)
    np.testing.assert_allclose(np.corrcoef(codes.T), np.eye(codes.shape[1]), atol=1e-3)


def test_components_are_ordered_at_no_cost_in_error(surface, monkeypatch):
    model = create_model().fit(surface)
    codes = model.transform(surface)
    assert_centered_and_uncorrelated(codes)
    errors = [compute_error(model, codes * mask, surface) for mask in 1 - np.eye(3)]
    assert errors == sorted(errors, reverse=True)
    assert model.explained_variance_ratio_.tolist() == sorted(model.explained_variance_ratio_)[::-1]
    decoded = model.inverse_transform(codes)
    expected_loadings = (codes / codes.std(axis=0)).T @ decoded / len(codes)
    np.testing.assert_allclose(model.loadings_, expected_loadings, atol=0.01)
    with pytest.raises(UserError, match="shape"):
        model.inverse_transform(codes[:, :2])

    monkeypatch.setattr(autoencoder, "order_components", lambda model, _: (model, np.ones(3)))
    unordered = create_model().fit(surface)
    raw_codes = unordered.transform(surface)
    assert np.abs(raw_codes - codes).max() > 0.1
    np.testing.assert_allclose(unordered.inverse_transform(raw_codes), decoded, atol=1e-3)


def test_pca_keeps_its_codes_loadings_and_variances():
    X = np.random.default_rng(0).normal(size=(15, 4)) * [4, 3, 2, 1]
    with pytest.warns(FitWarning):
        model, pca = Autoencoder(2, scaling="shared").fit(X), PCA(2).fit(X)
    expected = pca.components_ * pca.transform(X).std(axis=0)[:, None]
    np.testing.assert_allclose(model.loadings_, expected, atol=1e-4)
    ratios = model.explained_variance_ratio_
    assert ratios[1] / ratios[0] == pytest.approx(np.divide(*pca.explained_variance_[::-1]), 1e-3)


def test_every_prefix_of_a_nested_code_beats_pca(surface):
    train, validation = surface[:500], surface[500:]
    model = create_model(nested=True, epochs=90, warm_start=True).fit(train, X_val=validation)
    assert_centered_and_uncorrelated(model.transform(train))
    codes = model.transform(validation)
    errors = [compute_error(model, codes[:, :size], validation) for size in (1, 2, 3)]
    for size, error in enumerate(errors, 1):
        pca = PCA(size).fit(train)
        assert error < compute_error(pca, pca.transform(validation), validation)
    total = np.square(validation - train.mean(axis=0)).sum(axis=1).mean()
    expected = -np.diff([total, *errors]) / total
    np.testing.assert_allclose(model.explained_variance_ratio_, expected, atol=1e-4)

    model.save("model")
    prefix = pd.DataFrame({"code_2": codes[:, 1], "code_1": codes[:, 0]})
    assert compute_error(load("model"), prefix, validation) == pytest.approx(errors[1])
    assert Autoencoder.load("model").nested

    best_loss = min(model.summary_["stages"][-1]["curve"])
    model.set_params(epochs=1).fit(train, X_val=validation)
    assert model.summary_["stages"][-1]["curve"][0] == pytest.approx(best_loss, rel=1e-3)
    with pytest.raises(UserError, match="`nested`"):
        model.set_params(nested=False).fit(train)


def test_fraction_selects_the_shortest_sufficient_code(surface):
    model = create_model(0.9, epochs=90).fit(surface)
    cumulative = np.cumsum([0, *model.explained_variance_ratio_])
    assert cumulative[-2] < 0.9 <= cumulative[-1]
    assert model.n_components_ < PCA(0.9).fit(surface).n_components_
    codes = model.transform(surface)
    assert codes.shape[1] == model.n_components_ == model.model_.recipe["layers"][-1]
    assert compute_error(model, codes, surface) < 0.12 * surface.var(axis=0).sum()


def test_verbose_prints_progress(surface, capsys):
    for verbose in (False, True):
        create_model(verbose=verbose).fit(surface)
        assert ("validation error" in capsys.readouterr().err) == verbose
