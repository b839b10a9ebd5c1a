import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thesis_ae.backend.device import Device
from thesis_ae.backend.variables import float32_graphs, get_value
from thesis_ae.config.pretrainers import get_pretrainer_names
from thesis_ae.data.rows import Rows
from thesis_ae.errors import UserError
from thesis_ae.model.baselines import compute_mean_errors, compute_reconstruction_errors, fit_pca
from thesis_ae.model.likelihoods import Bernoulli
from thesis_ae.training.batching import BatchLoader
from thesis_ae.training.evaluation import compile_encoder, compute_errors

ADAM = {"optimizer": "adam", "rate": 0.02}  # compiles much faster than whitened


def compute_numpy_errors(network, rows):
    return compute_reconstruction_errors(lambda x: network.decode(network.encode(x)), rows)


def compute_ratio_to_pca(result, data):
    ours, pca = (compute_numpy_errors(n, data[1]) for n in (result.network, fit_pca(data[0], 2)))
    return ours["squared_error"] / pca["squared_error"]


@pytest.mark.parametrize("optimizer", ["sd", "cg", "scg", "alopex"])
def test_teli_optimizer_trains_pretrained_network(optimizer, train, device):
    changes = {"optimizer": optimizer, "batch_size": 100, "epochs": 60, "retry": False}
    curve = train(device=device, pretrain="bae", **changes).stages[-1]["curve"]
    assert min(curve) < (0.98 if optimizer == "alopex" else 0.95) * curve[0]


@pytest.mark.parametrize("pretrain", [*get_pretrainer_names(), "rbm,dae"])
def test_pretrainer_with_ift_beats_pca(pretrain, train, bumps, device):
    settings = {"pretrain": pretrain, "ift": pretrain != "none", "ift_first": 1}
    result = train(device=device, **settings, **ADAM)
    assert compute_ratio_to_pca(result, bumps) < 0.5
    assert all(min(stage["curve"]) < stage["curve"][0] for stage in result.stages[:2])


@pytest.mark.parametrize(("units", "pretrain"), [("tanh", "cae"), ("relu", "none")])
def test_units_beat_pca(units, pretrain, train, bumps):
    result = train(units=units, pretrain=pretrain, **ADAM)
    assert result.network.layers[0].activation == units
    assert compute_ratio_to_pca(result, bumps) < 0.5


def test_start_from_pca_has_pca_error(train, bumps):
    initial = train(units="silu", loss="squared_error", start="pca", epochs=1, retry=False, **ADAM)
    expected = compute_numpy_errors(fit_pca(bumps[0], 2), bumps[1])["squared_error"]
    assert initial.stages[0]["curve"][0] == pytest.approx(expected, 1e-4)


def test_input_rank_confines_first_layer_to_principal_subspace(train):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 16))
    values = np.float32(5 + signal + 0.01 * rng.normal(size=(500, 16)))
    data = Rows(values[:400]), Rows(values[400:])
    result = train(data, loss="squared_error", input_rank=3, **ADAM)
    weights = result.network.layers[0].weights
    axes = np.linalg.svd(values[:400] - values[:400].mean(axis=0))[2][:3]
    np.testing.assert_allclose(axes.T @ axes @ weights, weights, atol=1e-3)
    # The folded network has the error that training measured through the separate projection.
    curve = result.stages[0]["curve"]
    actual = compute_numpy_errors(result.network, data[1])["squared_error"]
    assert actual == pytest.approx(min(curve), rel=1e-3)
    assert actual < curve[0] / 2


def test_ift_encodes_data_once_after_each_checkpoint(train, monkeypatch):
    shapes = []

    def record_shape(layers, *args):
        shapes.append((len(layers[0].weights), len(layers[-1].bias)))
        return compile_encoder(layers, *args)

    monkeypatch.setattr("thesis_ae.training.pipeline.compile_encoder", record_shape)
    train(layers="16-16-2", pretrain="bae", ift=True, ift_first=1, retry=False, epochs=1, **ADAM)
    assert shapes == [(16, 16), (16, 16)]


def test_linear_autoencoder_reaches_pca_error(train, bumps):
    rows = bumps[0]
    result = train((rows, rows), layers="3", loss="squared_error", epochs=60, **ADAM)
    variances = np.linalg.eigvalsh(np.cov(rows.values.T, bias=True))
    actual = compute_numpy_errors(result.network, rows)["squared_error"]
    assert actual == pytest.approx(variances[:-3].sum(), rel=2e-3)


def test_gaussian_rbm_learns_real_valued_data(train, bumps):
    data = [Rows(4 * rows.values - 1) for rows in bumps]
    result = train(data, pretrain="rbm", loss="squared_error", linear_rate=0.1, epochs=0)
    assert min(result.stages[0]["curve"]) < compute_mean_errors(*data)["squared_error"] / 4


def test_seed_determines_weights(train, have_equal_weights):
    first, repeated, other = (train(seed=seed, pretrain="dae") for seed in (1, 1, 2))
    assert have_equal_weights(first, repeated)
    assert not have_equal_weights(first, other)


def test_errors_match_numpy(train, bumps, device):
    network = train(device=device, epochs=1, retry=False).network
    assert compute_errors(network, Bernoulli(), bumps[1], device) == pytest.approx(
        compute_numpy_errors(network, bumps[1]), rel=1e-3
    )


def test_warm_start_with_another_loss_raises(train):
    with pytest.raises(UserError, match="`loss` is squared_error"):
        train(initial=train(epochs=1, retry=False).network, loss="squared_error")


@given(st.integers(1, 60), st.integers(1, 20), st.sampled_from([1, 100, 1e9]))
@settings(max_examples=40)
def test_epoch_has_each_row_once_for_any_buffer_size(row_count, batch_size, max_bytes):
    rows = Rows(np.arange(row_count, dtype=np.float32)[:, None])
    with float32_graphs():
        loader = BatchLoader(rows, batch_size, max_bytes)
    epoch = loader.iter_epoch(np.random.default_rng(0))
    values = [x for indices, weight in epoch for x in get_value(loader.buffer)[indices[weight], 0]]
    assert sorted(values) == list(range(row_count))


def test_last_partial_batch_is_trained_on(train):
    # At a tiny rate, an epoch's update is the sum of all rows' gradients for any batch size.
    rows = Rows(np.random.default_rng(0).random((13, 16), np.float32))
    common = {"pretrain": "bae", "layers": "2"}
    common |= {"pretrain_optimizer": "sgd", "pretrain_epochs": 1, "linear_rate": 1, "epochs": 0}

    def train_weights(batch_size, rate):
        result = train((rows, rows), **common, pretrain_batch_size=batch_size, pretrain_rate=rate)
        return result.network.layers[0].weights

    initial = train_weights(13, 1e-12)
    update = train_weights(10, 1e-3) - initial
    np.testing.assert_allclose(update, train_weights(13, 1.3e-3) - initial, atol=5e-6)
    assert np.abs(update).max() > 1e-4


def test_chunked_data_trains_to_same_loss(train, monkeypatch):
    expected = min(train(**ADAM).stages[0]["curve"])
    monkeypatch.setattr(Device, "memory", 40_000)  # a quarter of it holds 140 of the 400 rows
    assert min(train(**ADAM).stages[0]["curve"]) == pytest.approx(expected, rel=1e-3)


def test_missing_values_are_excluded_from_loss(train, bumps, cpu):
    values = bumps[0].values.copy()
    values[np.random.default_rng(0).random(values.shape) < 0.1] = np.nan
    network = train((Rows(values), bumps[1]), **ADAM).network
    imputed = np.where(np.isnan(values), np.nanmean(values, axis=0), values)
    expected = np.nansum((network.decode(network.encode(imputed)) - values) ** 2) / len(values)
    actual = compute_errors(network, Bernoulli(), Rows(values), cpu)["squared_error"]
    assert actual == pytest.approx(expected, rel=1e-3)
    assert expected < compute_mean_errors(*bumps)["squared_error"] / 4


def test_early_stopping_returns_best_weights(train, bumps, cpu):
    result = train(optimizer="momentum", rate=0.1, epochs=500, patience=3)
    curve = result.stages[0]["curve"]
    assert not result.interrupted
    assert len(curve) < 500
    assert np.argmin(curve) == len(curve) - 4
    actual = compute_errors(result.network, Bernoulli(), bumps[1], cpu)["cross_entropy"]
    assert actual == pytest.approx(min(curve), rel=1e-5)


def test_layers_that_exceed_memory_raise(train):
    with pytest.raises(UserError, match="GB"):
        train(layers="100000-100000-100000-100000-2")


def test_code_scale_multiplies_the_code_and_keeps_the_output(train, bumps):
    settings = {"pretrain": "bae", "optimizer": "sgd", "rate": 1e-12, "epochs": 1, "retry": False}
    plain, scaled = (train(code_scale=factor, **settings).network for factor in (1, 3))
    x = bumps[1].to_float32()
    np.testing.assert_allclose(scaled.encode(x), 3 * plain.encode(x), atol=1e-4)
    np.testing.assert_allclose(scaled.decode(scaled.encode(x)), plain.decode(plain.encode(x)), 1e-3)
