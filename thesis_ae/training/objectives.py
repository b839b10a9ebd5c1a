"""The model of a stage, as shared parameters and a symbolic cost."""

from collections.abc import Sequence
from dataclasses import replace

from thesis_ae.config.stages import FineTuning, Stage
from thesis_ae.data.types import Array
from thesis_ae.graphs.augmentation import shift_images
from thesis_ae.graphs.batch import Batch
from thesis_ae.graphs.deep import build_reconstruction
from thesis_ae.graphs.dense import Dense
from thesis_ae.graphs.masking import hide_values, truncate_codes
from thesis_ae.graphs.noise import RandomStream
from thesis_ae.graphs.pretraining import build_pretraining_cost
from thesis_ae.graphs.shallow import ShallowAutoencoder
from thesis_ae.graphs.variables import create_data, create_hyperparameter, create_parameter
from thesis_ae.model.network import Layer, Network
from thesis_ae.optim.objective import Objective


def to_symbolic(layers: Sequence[Layer]) -> list[Dense]:
    """Return `layers` with parameters named `layers.<index>.weights` and `layers.<index>.bias`."""
    return [
        Dense(
            create_parameter(f"layers.{index}.weights", layer.weights),
            create_parameter(f"layers.{index}.bias", layer.bias),
            layer.activation,
        )
        for index, layer in enumerate(layers)
    ]


class StageModel:
    """The autoencoder that `stage` trains. Pre-training ties its weights.

    Parameters
    ----------
    stage : Stage
    initial : Network
    projection : Layer or None, default=None
        A fixed linear layer before `initial`. `to_network` folds it into the first layer.

    Attributes
    ----------
    layers : list of Dense
        All layers, including `projection`.
    parameters : list of SharedVariable
    """

    def __init__(self, stage: Stage, initial: Network, projection: Layer | None = None) -> None:
        self._stage, self._projection = stage, projection
        self._activations = [layer.activation for layer in initial.layers]
        if stage.is_finetuning:
            self.layers = to_symbolic(initial.layers)
            self.parameters = [p for layer in self.layers for p in (layer.weights, layer.bias)]
        else:
            (encoder,), (decoder,) = to_symbolic(initial.encoder), initial.decoder
            decoder_bias = create_parameter("layers.1.bias", decoder.bias)
            self.layers = [encoder, encoder.transpose(decoder_bias, decoder.activation)]
            self.parameters = [encoder.weights, encoder.bias, decoder_bias]
        if projection:
            weights = create_data("projection.weights", projection.weights)
            bias = create_data("projection.bias", projection.bias)
            self.layers.insert(0, Dense(weights, bias, projection.activation))

    def to_network(self, values: list[Array]) -> Network:
        """Return the network whose `parameters` have these values."""
        if not self._stage.is_finetuning:
            values = [values[0], values[1], values[0].T, values[2]]
        first, *rest = map(Layer, values[::2], values[1::2], self._activations, strict=True)
        return Network((self._projection.fold_into(first) if self._projection else first, *rest))

    def mask_batch(self, batch: Batch, random: RandomStream) -> Batch:
        """Return `batch` with the random masks that define the stage's task, if it has any."""
        method = self._stage.method
        if isinstance(method, FineTuning) and method.masking:
            probability = create_hyperparameter("masking", method.masking)
            batch = hide_values(batch, probability, self._stage.likelihood.category_counts, random)
        if isinstance(method, FineTuning) and method.nested:
            batch = truncate_codes(batch, self._stage.widths[-1], random)
        return batch

    def build_objective(self, batch: Batch, seed: int) -> Objective:
        """Return the cost of the stage on `batch`."""
        method, likelihood, random = self._stage.method, self._stage.likelihood, RandomStream(seed)
        if isinstance(method, FineTuning):
            if method.shift:
                batch = shift_images(batch, create_hyperparameter("shift", method.shift), random)
            if method.noise:  # inverted dropout: the trained network gets unmasked rows
                probability = create_hyperparameter("noise", method.noise)
                masked = random.apply_mask(batch.input, probability)
                batch = replace(batch, input=masked / (1 - probability))
            cost, outputs = build_reconstruction(
                self.layers, likelihood, self.mask_batch(batch, random)
            )
            outputs = outputs[bool(self._projection) :]
        else:
            encoder, decoder = self.layers
            model = ShallowAutoencoder(encoder, decoder, likelihood)
            cost, outputs = build_pretraining_cost(method, model, batch, random), []
        return Objective(self.parameters, cost, outputs, random.updates, seed + 1)
