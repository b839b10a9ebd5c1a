"""Linear maps that make a code centered, uncorrelated and ordered, at no cost in error."""

from dataclasses import replace

import numpy as np

from thesis_ae.data.rows import Rows
from thesis_ae.data.types import Array
from thesis_ae.model.baselines import fit_pca
from thesis_ae.model.network import Layer, Network
from thesis_ae.model.trained_model import TrainedModel
from thesis_ae.tabular.options import MAX_NESTED_SIZE

# Samples are limited by the operations of one pass through the network, but not below MIN_ROWS.
MOMENT_OPERATIONS, EFFECT_OPERATIONS = 2e10, 2e10
MIN_ROWS, MAX_ROWS = 2000, 50_000
MAX_ABLATED_COMPONENTS = 64  # a longer code is decoded almost linearly
MIN_VARIANCE_RATIO = 1e-6  # a direction with less of the largest variance is not stretched further


def order_components(model: TrainedModel, rows: Rows) -> tuple[TrainedModel, Array]:
    """Return `model` with ordered components and loadings, and the variance of each component.

    As in PCA, a component's variance is the squared change of the reconstruction when it is set to
    its mean. A nested code keeps its order. A code that is not linear is not changed.

    Parameters
    ----------
    model : TrainedModel
    rows : Rows
        The scaled rows that `model` was fitted on.
    """
    network = model.network
    weight_count = sum(layer.weights.size for layer in network.layers)
    row_count = int(np.clip(MOMENT_OPERATIONS / weight_count, MIN_ROWS, MAX_ROWS))
    codes = _encode(network, rows.sample(max(row_count, 10 * len(model.code_names))))
    mean, size = codes.mean(axis=0), codes.shape[1]
    codes -= mean
    covariance = codes.T @ codes / len(codes)
    covariance += (MIN_VARIANCE_RATIO * covariance.max() + 1e-30) * np.eye(size)
    # `codes` is `standardized @ basis`. The basis is triangular, so it keeps every prefix's span.
    basis = np.linalg.cholesky(covariance, upper=True)
    standardized = codes @ np.linalg.inv(basis)
    cross = _compute_cross_covariance(model, standardized, basis, mean)
    if model.summary["kept"] == "pca" or network.encoder[-1].activation != "linear":
        std = np.sqrt(np.diag(covariance))
        return _add_loadings(model, basis.T @ cross / std[:, None]), std**2

    if not model.is_nested:
        rotation = np.linalg.eigh(cross @ cross.T)[1]
        standardized, basis, cross = standardized @ rotation, rotation.T @ basis, rotation.T @ cross
    effects = np.square(cross).sum(axis=1)
    if size <= MAX_ABLATED_COMPONENTS and not model.is_nested:
        sample_size = int(np.clip(EFFECT_OPERATIONS / weight_count / size, 200, 5000))
        sample = Rows(standardized).sample(sample_size).take()
        effects = _measure_effects(model, sample, basis, mean)
    effects = np.maximum(effects, MIN_VARIANCE_RATIO * effects.max() + 1e-30)
    order = np.arange(size) if model.is_nested else np.argsort(-effects)
    signs = np.where(cross[range(size), np.abs(cross).argmax(axis=1)] < 0, -1, 1)
    backward = Layer((basis * (signs / np.sqrt(effects))[:, None])[order], mean, "linear")
    layers = network.map_code(backward.invert(), backward).layers
    model = replace(
        model,
        network=Network(tuple(layer.to_float32() for layer in layers)),
        nesting=backward if model.is_nested else None,
    )
    return _add_loadings(model, (cross * signs[:, None])[order]), effects[order]


def restore_trained_network(model: TrainedModel) -> Network:
    """Return the network of `model`, with a nested code as it was trained."""
    if not model.nesting:
        return model.network
    layers = model.network.map_code(model.nesting, model.nesting.invert()).layers
    return Network(tuple(layer.to_float32() for layer in layers))


def truncate_code(network: Network, code_size: int) -> Network:
    """Return `network` with the first `code_size` components, and 0 for the others."""
    selection = np.eye(len(network.encoder[-1].bias), code_size, dtype=np.float32)
    return network.map_code(
        Layer(selection, np.zeros(code_size, np.float32), "linear"),
        Layer(selection.T, np.zeros(len(selection), np.float32), "linear"),
    )


def count_pca_components(rows: Rows, variance_fraction: float) -> int:
    """Return a code size with which PCA explains `variance_fraction` of the scaled `rows`.

    It has one spare component, since less is explained of new rows.
    """
    sample, limit = rows.sample(10_000), min(rows.n_features, MAX_NESTED_SIZE)
    variances = _encode(fit_pca(sample, limit), sample).var(axis=0)
    total = sum(np.square(x).sum(dtype=float) for x in sample.iter_centered(sample.mean))
    count = np.searchsorted(np.cumsum(variances), variance_fraction * total / len(sample)) + 1
    return min(int(count) + 1, limit)


def _encode(network: Network, rows: Rows) -> Array:
    chunks = (np.where(np.isnan(x), rows.fill_values, x) for x in rows.iter_chunks())
    return np.concatenate(list(map(network.encode, chunks)), dtype=np.float64)


def _decode(model: TrainedModel, standardized: Array, basis: Array, mean: Array) -> Array:
    return model.decode_to_means((standardized @ basis + mean).astype(np.float32))


def _compute_cross_covariance(
    model: TrainedModel, standardized: Array, basis: Array, mean: Array
) -> Array:
    """Return the covariance of each standardized component with each decoded unit."""
    blocks = np.array_split(standardized, -(-len(standardized) // 256))
    products = (block.T @ _decode(model, block, basis, mean) for block in blocks)
    return np.asarray(sum(products)) / len(standardized)


def _measure_effects(model: TrainedModel, standardized: Array, basis: Array, mean: Array) -> Array:
    """Return the mean squared change of the reconstruction when each component is set to 0."""
    effects = np.zeros(len(basis))
    for block in np.array_split(standardized, -(-len(standardized) // 256)):
        decoded = _decode(model, block, basis, mean)
        for index, is_kept in enumerate(~np.eye(len(basis), dtype=bool)):
            change = _decode(model, block * is_kept, basis, mean) - decoded
            effects[index] += np.square(change).sum(dtype=float)
    return effects / len(standardized)


def _add_loadings(model: TrainedModel, unit_loadings: Array) -> TrainedModel:
    """Convert to the unit of the errors. A categorical column gets the norm over its labels."""
    assert model.scaling
    loadings = unit_loadings * (model.scaling.inverse_coefficients[0] / model.scaling.error_unit)
    return replace(model, loadings=model.categories.measure_changes(loadings))
