"""The baselines that an autoencoder is compared with: the mean row and PCA."""

from collections.abc import Callable

import numpy as np

from thesis_ae.data.rows import Rows
from thesis_ae.data.types import Array
from thesis_ae.model.likelihoods import CROSS_ENTROPY, SQUARED_ERROR
from thesis_ae.model.network import Layer, Network

# Predictions are clipped this far inside (0, 1), where cross-entropy is finite.
PROBABILITY_MARGIN = 1e-3
MAX_EXACT_FEATURES = 1000  # up to this many, PCA forms the covariance matrix


def compute_mean_errors(train: Rows, rows: Rows) -> dict[str, float]:
    """Return the mean errors on `rows` of predicting the mean of `train`."""
    # Both errors are linear in the target but for one term, so two moments are enough.
    x, prediction = rows.mean.astype(np.float64), train.mean.astype(np.float64)
    squared_error = sum(
        float(np.einsum("ij,ij->i", c, c).sum()) for c in rows.iter_centered(train.mean)
    )
    return {
        CROSS_ENTROPY: _sum_cross_entropy(prediction, x),
        SQUARED_ERROR: squared_error / len(rows),
    }


def fit_pca(train: Rows, n_components: int) -> Network:
    """Return PCA as a linear autoencoder. Components beyond `train.n_features` are zero.

    Unlike scikit-learn's, it reads one chunk at a time and accepts missing values.
    """
    if train.n_features <= MAX_EXACT_FEATURES:
        scatter = sum((x.T @ x).astype(np.float64) for x in train.iter_centered(train.mean))
        eigenvectors = np.linalg.eigh(scatter)[1]
    else:  # subspace iteration (Halko et al. 2011)
        product = np.random.default_rng(0).standard_normal(
            (train.n_features, n_components + 40), np.float32
        )
        for _ in range(4):
            basis = np.linalg.qr(product)[0]
            product = np.asarray(sum(x.T @ (x @ basis) for x in train.iter_centered(train.mean)))
        eigenvectors = np.linalg.svd(product, full_matrices=False)[0][:, ::-1]
    axes = np.zeros((train.n_features, n_components), np.float32)
    axes[:, : train.n_features] = eigenvectors[:, ::-1][:, :n_components]
    # LAPACK's signs are arbitrary.
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), range(n_components)])
    return Network((Layer(axes, -train.mean @ axes, "linear"), Layer(axes.T, train.mean, "linear")))


def compute_reconstruction_errors(
    reconstruct: Callable[[Array], Array], rows: Rows
) -> dict[str, float]:
    """Return the mean errors of `reconstruct`, which maps rows to their reconstructions."""
    cross_entropy = squared_error = 0.0
    for chunk in rows.iter_chunks():
        x = chunk.astype(np.float32)
        prediction = reconstruct(x)
        cross_entropy += _sum_cross_entropy(prediction, x)
        squared_error += float(np.square(prediction - x).sum(dtype=np.float64))
    return {CROSS_ENTROPY: cross_entropy / len(rows), SQUARED_ERROR: squared_error / len(rows)}


def _sum_cross_entropy(prediction: Array, x: Array) -> float:
    prediction = np.clip(prediction, PROBABILITY_MARGIN, 1 - PROBABILITY_MARGIN)
    return -float((x * np.log(prediction) + (1 - x) * np.log1p(-prediction)).sum(dtype=np.float64))
