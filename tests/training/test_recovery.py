import numpy as np
import pytest

from thesis_ae.backend.variables import set_buffer
from thesis_ae.errors import TrainingError
from thesis_ae.model.baselines import compute_mean_errors, compute_reconstruction_errors
from thesis_ae.training.callbacks import Callback


class ZeroWeights(Callback):
    """Makes the network output the mean row at the end of `epoch`, once."""

    def __init__(self, epoch, mean):
        self.epoch, self.logits, self.messages = epoch, np.log(mean / (1 - mean)), []

    def on_train_begin(self, trainer):
        self.output_layer = trainer._model.layers[-1]

    def on_progress(self, epochs):
        if epochs == self.epoch and not self.messages:
            set_buffer(self.output_layer.weights, np.zeros(self.output_layer.weights.type.shape))
            set_buffer(self.output_layer.bias, self.logits)

    def on_message(self, message):
        self.messages.append(message)


@pytest.mark.parametrize("settings", [{"optimizer": "sgd", "rate": 300}, {"rate": 8}])
def test_excessive_rate_is_reduced(settings, train, bumps, device):
    result = train(device=device, **settings)
    assert result.stages[0]["recoveries"] > 0
    network = result.network
    errors = compute_reconstruction_errors(lambda x: network.decode(network.encode(x)), bumps[1])
    assert errors["squared_error"] < 0.95 * compute_mean_errors(*bumps)["squared_error"]


@pytest.mark.parametrize(
    ("rate", "message"), [(1e9, "diverged"), (1e-9, "no better than the mean")]
)
def test_unrecoverable_run_raises(rate, message, train):
    with pytest.raises(TrainingError, match=message):
        train(rate=rate, gain=0.1)


def test_relapse_to_mean_row_continues_from_best_weights(train, bumps):
    expected = train().stages[0]["curve"]
    callback = ZeroWeights(15, bumps[0].mean)
    (stage,) = train(callback=callback).stages
    (message,) = callback.messages
    assert "fell back to the mean row; retrying at a learning rate of 0.005" in message
    assert stage["recoveries"] == 1
    assert stage["curve"][:15] == expected[:15]
    assert len(stage["curve"]) == 31
    assert max(stage["curve"][15:]) < 1.05 * min(expected[:15])


def test_mean_row_before_learning_is_no_relapse(train, bumps):
    callback = ZeroWeights(1, bumps[0].mean)
    (stage,) = train(callback=callback).stages
    assert stage["curve"][1] == pytest.approx(compute_mean_errors(*bumps)["cross_entropy"], 1e-3)
    assert (stage["recoveries"], callback.messages) == (0, [])
