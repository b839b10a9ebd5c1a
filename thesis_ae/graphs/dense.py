"""The fully connected layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from thesis_ae.model.network import ACTIVATIONS


@dataclass(frozen=True)
class Dense:
    """activation(x @ weights + bias): thesis eq. 2.1, with symbolic parameters.

    Attributes
    ----------
    weights : TensorVariable of shape (n_inputs, n_outputs)
    bias : TensorVariable of shape (n_outputs,)
    activation : {"linear", "sigmoid", "silu", "tanh", "relu"}
    """

    weights: TensorVariable
    bias: TensorVariable
    activation: str

    def __call__(self, x: TensorVariable) -> LayerOutput:
        """Apply the layer to `x` of shape (batch_size, n_inputs)."""
        z = x @ self.weights + self.bias
        return LayerOutput(self, x, z, ACTIVATIONS[self.activation].symbolic(pt, z))

    def transpose(self, bias: TensorVariable, activation: str) -> Dense:
        """Return the layer in the opposite direction, with tied weights."""
        return Dense(self.weights.T, bias, activation)


@dataclass(frozen=True)
class LayerOutput:
    """A layer applied to a batch.

    Attributes
    ----------
    layer : Dense
    input : TensorVariable of shape (batch_size, n_inputs)
    preactivation, output : TensorVariable of shape (batch_size, n_outputs)
    """

    layer: Dense
    input: TensorVariable
    preactivation: TensorVariable
    output: TensorVariable


def apply_layers(layers: Sequence[Dense], x: TensorVariable) -> list[LayerOutput]:
    """Apply `layers` in order to `x`, and return the output of each."""
    outputs = []
    for layer in layers:
        outputs.append(layer(x))
        x = outputs[-1].output
    return outputs
