"""A trained network as NumPy arrays, and the table of activations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thesis_ae.data.types import Array

BLOCK_ROWS = 1024  # small enough that a layer's output stays in the CPU cache
# Arrays, because NumPy takes longer to convert a Python scalar than to apply it to one row.
_ZERO, _HALF, _ONE = (np.array(value, np.float32) for value in (0, 0.5, 1))


@dataclass(frozen=True)
class Activation:
    """An activation function, in its NumPy, PyTensor and ONNX forms.

    Attributes
    ----------
    numpy : callable
        Maps the pre-activation z to the output h, in place.
    symbolic : callable
        Maps `pytensor.tensor` and z to h. It takes the module so that this one need not import it.
    onnx : tuple of (operator, input names, output name)
        The nodes that lead from "z" to "h".
    gain : float
        The scale of random weights that preserves the variance of a signal through the layer.
    """

    numpy: Callable[[Array], Array]
    symbolic: Callable[[Any, Any], Any]
    onnx: tuple[tuple[str, tuple[str, ...], str], ...]
    gain: float


def _sigmoid(z: Array) -> Array:
    """(1 + tanh(z / 2)) / 2, which cannot overflow."""
    z *= _HALF
    np.tanh(z, out=z)
    z += _ONE
    z *= _HALF
    return z


@np.errstate(over="ignore")
def _silu(z: Array) -> Array:
    """z / (1 + exp(-z)), which is faster than with tanh. An overflow gives the correct limit, 0."""
    denominator = np.negative(z)
    np.exp(denominator, out=denominator)
    denominator += _ONE
    z /= denominator
    return z


ACTIVATIONS = {
    "linear": Activation(lambda z: z, lambda pt, z: z, (("Identity", ("z",), "h"),), 1.0),
    "sigmoid": Activation(_sigmoid, lambda pt, z: pt.sigmoid(z), (("Sigmoid", ("z",), "h"),), 4.0),
    "silu": Activation(
        _silu,
        lambda pt, z: z * pt.sigmoid(z),
        (("Sigmoid", ("z",), "gate"), ("Mul", ("z", "gate"), "h")),
        1.4,
    ),
    "tanh": Activation(
        lambda z: np.tanh(z, out=z), lambda pt, z: pt.tanh(z), (("Tanh", ("z",), "h"),), 1.0
    ),
    "relu": Activation(
        lambda z: np.maximum(z, _ZERO, out=z),
        lambda pt, z: pt.where(z < 0, 0, z),  # propagates NaN, so that divergence is detected
        (("Relu", ("z",), "h"),),
        2**0.5,
    ),
}


@dataclass(frozen=True)
class Layer:
    """activation(x @ weights + bias).

    Attributes
    ----------
    weights : ndarray of shape (n_inputs, n_outputs)
    bias : ndarray of shape (n_outputs,)
    activation : str
        A key of `ACTIVATIONS`.
    """

    weights: Array
    bias: Array
    activation: str

    def __call__(self, x: Array) -> Array:
        z = x.dot(self.weights)
        z += self.bias
        return ACTIVATIONS[self.activation].numpy(z)

    def to_float32(self) -> Layer:
        """Return the layer with float32 parameters."""
        return Layer(self.weights.astype(np.float32), self.bias.astype(np.float32), self.activation)

    def invert(self) -> Layer:
        """Return the inverse of this layer, which must be linear and square."""
        weights = np.linalg.inv(self.weights)
        return Layer(weights, -self.bias @ weights, "linear")

    def fold_into(self, following: Layer) -> Layer:
        """Return the composition of this layer, which must be linear, and `following`."""
        weights = self.weights @ following.weights
        return Layer(weights, self.bias @ following.weights + following.bias, following.activation)


@dataclass(frozen=True)
class Network:
    """A symmetric autoencoder: the first half of `layers` encodes, the second decodes."""

    layers: tuple[Layer, ...] = ()

    @property
    def depth(self) -> int:
        """The number of encoder layers."""
        return len(self.layers) // 2

    @cached_property
    def encoder(self) -> tuple[Layer, ...]:
        return self.layers[: self.depth]

    @property
    def decoder(self) -> tuple[Layer, ...]:
        return self.layers[self.depth :]

    def encode(self, rows: ArrayLike) -> Array:
        """Map rows of shape (n_samples, n_features) to codes of shape (n_samples, code_size)."""
        return _apply_layers(self.encoder, rows)

    def decode(self, codes: ArrayLike) -> Array:
        """Map codes of shape (n_samples, code_size) to rows of shape (n_samples, n_features)."""
        return _apply_layers(self.decoder, codes)

    def map_code(self, forward: Layer, backward: Layer) -> Network:
        """Return the network whose linear code passes through `forward`, and then `backward`."""
        code, decoder = self.get_inner(self.depth - 1).layers
        inner = Network((code.fold_into(forward), backward.fold_into(decoder)))
        return self.replace_inner(inner, self.depth - 1)

    def get_inner(self, depth: int) -> Network:
        """Return the autoencoder that remains when `depth` layers are removed from each end."""
        return Network(self.layers[depth : len(self.layers) - depth])

    def replace_inner(self, inner: Network, depth: int) -> Network:
        """Return the outer `depth` layers with `inner` between them (thesis figure 4.5)."""
        outer_decoder = self.layers[len(self.layers) - depth :]
        return Network(self.layers[:depth] + inner.layers + outer_decoder)


def _apply_layers(layers: Sequence[Layer], rows: ArrayLike) -> Array:
    """The result is float64 if the dtype of `rows` needs it, and otherwise float32."""
    x = np.asarray(rows)
    if x.ndim > 1 and len(x) > BLOCK_ROWS:
        starts = range(0, len(x), BLOCK_ROWS)
        return np.concatenate([_apply_layers(layers, x[i : i + BLOCK_ROWS]) for i in starts])
    if x.shape[:-1] == (1,):  # a vector needs no broadcasting, which is slow to set up
        return _apply_layers(layers, x[0])[None]
    for layer in layers:
        x = layer(x)
    return x
