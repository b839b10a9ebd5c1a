"""The deep autoencoder (thesis section 2.3): unrolled, with untied weights."""

from collections.abc import Sequence
from typing import NamedTuple

from pytensor.tensor import TensorVariable

from thesis_ae.graphs.batch import Batch
from thesis_ae.graphs.dense import Dense, LayerOutput, apply_layers
from thesis_ae.graphs.likelihoods import build_row_loss
from thesis_ae.model.likelihoods import Likelihood


class Reconstruction(NamedTuple):
    """The scalar mean loss of an autoencoder on a batch, and the output of each layer."""

    cost: TensorVariable
    layers: list[LayerOutput]

    @property
    def code(self) -> LayerOutput:
        """The output of the last encoder layer."""
        return self.layers[len(self.layers) // 2 - 1]


def apply_autoencoder(layers: Sequence[Dense], batch: Batch) -> list[LayerOutput]:
    """Apply `layers` to `batch.input`, with the code multiplied by `batch.code_mask`."""
    depth = len(layers) - len(layers) // 2  # an input projection belongs to the encoder
    encoded = apply_layers(layers[:depth], batch.input)
    code = encoded[-1].output
    masked_code = code if batch.code_mask is None else code * batch.code_mask
    return encoded + apply_layers(layers[depth:], masked_code)


def build_reconstruction(
    layers: Sequence[Dense], likelihood: Likelihood, batch: Batch
) -> Reconstruction:
    """Apply `layers` to `batch.input`, and compare the result with `batch.target`."""
    outputs = apply_autoencoder(layers, batch)
    losses = build_row_loss(likelihood, outputs[-1].preactivation, batch)
    return Reconstruction(batch.average_rows(losses), outputs)
