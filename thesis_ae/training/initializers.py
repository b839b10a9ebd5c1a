"""Initial weights for a stage whose layers no earlier stage has trained."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from thesis_ae.config.stages import FineTuning, Stage
from thesis_ae.data.rows import Rows
from thesis_ae.data.types import Array
from thesis_ae.model.likelihoods import Bernoulli
from thesis_ae.model.network import ACTIVATIONS, Layer, Network

SAMPLE_ROWS = 4000


def initialize_network(stage: Stage, mean: Array, rng: np.random.Generator) -> Network:
    """Return random encoder layers and their transposes, for data with these column means."""
    shapes = zip(pairwise(stage.widths), stage.units[1:], strict=True)
    encoder_weights = [_sample_weights(stage, shape, units, rng) for shape, units in shapes]
    weights = [*encoder_weights, *(w.T for w in reversed(encoder_weights))]
    units = [*stage.units[1:], *reversed(stage.units[:-1])]

    # The biases give these pre-activations for the mean row, which the network then reproduces.
    method = stage.method
    hidden_mean = 0.5 if isinstance(method, FineTuning) else method.initial_activation
    preactivations = [np.full(w.shape[1], _logit(np.float32(hidden_mean))) for w in weights[:-1]]
    preactivations.append(_logit(mean) if isinstance(stage.likelihood, Bernoulli) else mean)
    layers, x = [], mean
    for w, z, activation in zip(weights, preactivations, units, strict=True):
        layers.append(Layer(w, z - x @ w, activation))
        x = ACTIVATIONS[activation].numpy(z.copy())
    return Network(tuple(layers))


def project_input(
    network: Network, train: Rows, rank: int, rng: np.random.Generator
) -> tuple[Network, Layer]:
    """Return `network` adapted to a projected input, and the fixed layer that projects.

    The projection is onto the leading `rank` principal axes of `train`. The first trained layer
    then has fewer weights, and cannot fit the directions of low variance.
    """
    sample = train.subset(np.sort(rng.permutation(len(train))[:SAMPLE_ROWS]))
    x = np.concatenate(list(sample.iter_centered(train.mean)))
    axes = rng.standard_normal((train.n_features, rank), np.float32)
    for _ in range(2):  # orthogonal iteration; only the span matters
        axes = np.linalg.qr(x.T @ (x @ axes))[0]
    first, *rest = network.layers
    first = Layer(axes.T @ first.weights, train.mean @ first.weights + first.bias, first.activation)
    return Network((first, *rest)), Layer(axes, -train.mean @ axes, "linear")


def embed_pca(network: Network, pca: Network, train: Rows) -> Network:
    """Return `network`, modified so that it computes `pca` exactly.

    silu(z) - silu(-z) = z, so two units in each hidden layer carry a component through it. The
    other units keep their random inputs, and initially affect neither the code nor the output.
    """
    code_size = len(network.encoder[-1].bias)
    encoder, decoder = pca.layers
    centered = np.concatenate(list(train.head(SAMPLE_ROWS).iter_centered(train.mean)))
    sample = centered @ encoder.weights
    std = np.maximum(sample.std(axis=0), 1e-3 * sample.std() + 1e-12)
    encoder = Layer(encoder.weights / std, encoder.bias / std, "linear")
    decoder = Layer(decoder.weights * std[:, None], decoder.bias, "linear")
    identity = Layer(np.eye(code_size, dtype=np.float32), np.zeros(code_size, np.float32), "linear")
    inner = [identity] * (len(network.layers) - 2)
    layers, is_paired = [], False
    for layer, linear in zip(network.layers, [encoder, *inner, decoder], strict=True):
        w, b = (
            np.vstack([linear.weights, -linear.weights]) if is_paired else linear.weights,
            linear.bias,
        )
        if is_paired := layer.activation == "silu":
            w, b = np.hstack([w, -w]), np.concatenate([b, -b])
        weights, bias = layer.weights.copy(), layer.bias.copy()
        weights[:, : len(b)] = 0
        weights[: len(w), : len(b)], bias[: len(b)] = w, b
        layers.append(Layer(weights, bias, layer.activation))
    return Network(tuple(layers))


def add_mask_inputs(network: Network, rng: np.random.Generator) -> Network:
    """Return `network` with the inputs of `build_masked_input`, and the mean row as its output."""
    first, *middle, last = network.layers
    weights = np.vstack([first.weights, rng.permuted(first.weights, axis=1)])
    return Network(
        (replace(first, weights=weights), *middle, replace(last, weights=0 * last.weights))
    )


def scale_code(network: Network, factor: float) -> Network:
    """Return `network` with its linear code multiplied by `factor`, and the same outputs."""
    code, decoder = network.get_inner(network.depth - 1).layers
    scaled = (
        Layer(code.weights * factor, code.bias * factor, code.activation),
        Layer(decoder.weights / factor, decoder.bias, decoder.activation),
    )
    return network.replace_inner(Network(scaled), network.depth - 1)


def _sample_weights(
    stage: Stage, shape: tuple[int, int], units: str, rng: np.random.Generator
) -> Array:
    if isinstance(stage.method, FineTuning):
        gain = (stage.method.gain or 1) * ACTIVATIONS[stage.units[1]].gain
        return gain * _sample_orthogonal(shape, rng)
    if stage.method.weight_std is not None:
        return stage.method.weight_std * rng.standard_normal(shape, np.float32)
    limit = ACTIVATIONS[units].gain * (6 / sum(shape)) ** 0.5  # Glorot and Bengio (2010)
    return limit * (2 * rng.random(shape, np.float32) - 1)


def _sample_orthogonal(shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """Return a nearly orthogonal matrix: three Newton-Schulz steps are much faster than a QR."""
    matrix = rng.standard_normal(sorted(shape), np.float32)
    matrix /= 0.65 * (shape[0] ** 0.5 + shape[1] ** 0.5) + 1  # singular values end near 1.5
    for _ in range(3):
        matrix = 1.5 * matrix - 0.5 * (matrix @ matrix.T) @ matrix
    return matrix if shape[0] < shape[1] else np.ascontiguousarray(matrix.T)


def _logit(p: Array | np.float32) -> Array:
    p = np.clip(p, 1e-3, 1 - 1e-3)
    return np.log(p / (1 - p))
