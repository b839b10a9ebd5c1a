"""Training in the row space of a table that has far more columns than rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from thesis_ae.config.recipe import Recipe
from thesis_ae.data.rows import Rows
from thesis_ae.data.types import Array
from thesis_ae.model.network import Layer, Network
from thesis_ae.training.pipeline import FitResult

MAX_ROWS = 2000  # computing the basis takes O(n_samples^2 * n_features) operations


@dataclass(frozen=True)
class RowSpace:
    """Coordinates in which all distances between the rows are preserved, up to `scale`.

    Attributes
    ----------
    mean : ndarray of shape (n_features,)
    basis : ndarray of shape (n_features, n_samples)
        Orthonormal columns.
    scale : float
        The divisor that gives the coordinates a mean variance of 1.
    """

    mean: Array
    basis: Array
    scale: float

    @classmethod
    def from_rows(cls, rows: Rows, recipe: Recipe) -> RowSpace | None:
        """Return None if it would save little, or if training treats values elementwise."""
        is_elementwise = (
            recipe.start != "pca"
            or recipe.noise
            or recipe.shift
            or rows.has_missing_values
            or rows.categories
        )
        if is_elementwise or len(rows) > min(MAX_ROWS, rows.n_features / 2):
            return None
        centered = np.concatenate(list(rows.iter_centered(rows.mean)))
        # A random rotation spreads the variance evenly, as over a table's standardized columns.
        gaussian = np.random.default_rng(0).standard_normal((len(rows), len(rows)), np.float32)
        basis = np.linalg.qr(centered.T)[0] @ np.linalg.qr(gaussian)[0]
        return cls(rows.mean, basis, float(np.linalg.norm(centered)) / len(rows) or 1.0)

    def train_network(
        self,
        train_function: Callable[..., FitResult],
        recipe: Recipe,
        train: Rows,
        validation: Rows,
        **arguments: Any,
    ) -> FitResult:
        """Call `train_function` on the coordinates. Networks and errors refer to the columns."""
        for name in ("start", "pca"):
            if network := arguments.get(name):
                arguments[name] = _fold_layers(self._expansion, network, self._projection)
        result = train_function(
            recipe, self._project(train), self._project(validation), **arguments
        )
        result.network = _fold_layers(self._projection, result.network, self._expansion)
        for stage in result.stages:
            stage["curve"] = [error * self.scale**2 for error in stage["curve"]]
        return result

    def _project(self, rows: Rows) -> Rows:
        chunks = rows.iter_centered(self.mean)
        return Rows(np.concatenate([chunk @ self.basis / self.scale for chunk in chunks]))

    @property
    def _projection(self) -> Layer:
        return Layer(self.basis / self.scale, -self.mean @ self.basis / self.scale, "linear")

    @property
    def _expansion(self) -> Layer:
        return Layer(self.basis.T * self.scale, self.mean, "linear")


def _fold_layers(before: Layer, network: Network, after: Layer) -> Network:
    first, *middle, last = network.layers
    return Network((before.fold_into(first), *middle, last.fold_into(after)))
