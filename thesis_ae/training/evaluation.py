"""Errors and codes of whole data sets, always in float32."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from thesis_ae.backend.device import Device, memory_errors
from thesis_ae.backend.function import Function
from thesis_ae.backend.variables import float32_graphs
from thesis_ae.data.rows import Rows
from thesis_ae.data.types import Array
from thesis_ae.graphs.batch import Batch
from thesis_ae.graphs.deep import apply_autoencoder
from thesis_ae.graphs.dense import Dense, apply_layers
from thesis_ae.graphs.likelihoods import build_row_loss, build_squared_error
from thesis_ae.model.likelihoods import SQUARED_ERROR, Likelihood
from thesis_ae.model.network import Layer, Network
from thesis_ae.training.batching import build_batch
from thesis_ae.training.objectives import to_symbolic

BLOCK_ROWS = 500
PENDING_BLOCKS = 8  # dispatched before the host waits for their results
MAX_PINNED_BYTES = 2**26


class RowFunction:
    """A graph with one output row for each input row, for rows stored as in `template`."""

    def __init__(
        self, build_graph: Callable[[Batch], TensorVariable], template: Rows, device: Device
    ) -> None:
        with float32_graphs():
            raw = pt.matrix(dtype=template.dtype.name, shape=(BLOCK_ROWS, template.n_features))
            output = build_graph(build_batch(raw, None, template))
        self._function = Function(device, [raw], [output], exact=True)
        self._output_width = output.type.shape[1]
        self._dtype = template.dtype
        self._pinned_rows: Rows | None = None
        self._pinned_blocks: dict[int, Any] = {}

    def pin(self, rows: Rows) -> None:
        """Keep the first `MAX_PINNED_BYTES` of `rows` on the device, for repeated calls on them."""
        block_count = MAX_PINNED_BYTES // (BLOCK_ROWS * rows.n_features * self._dtype.itemsize)
        starts = range(0, len(rows), BLOCK_ROWS)[:block_count]
        self._pinned_blocks = {i: self._function.upload(self._take_block(rows, i)) for i in starts}
        self._pinned_rows = rows

    @memory_errors()
    def __call__(self, rows: Rows) -> Array:
        results = np.empty((len(rows), self._output_width), np.float32)
        for start in range(0, len(rows), PENDING_BLOCKS * BLOCK_ROWS):
            stop = min(start + PENDING_BLOCKS * BLOCK_ROWS, len(rows))
            pending = [self._dispatch(rows, first) for first in range(start, stop, BLOCK_ROWS)]
            results[start:stop] = np.concatenate(pending)[: stop - start]
        return results

    def _dispatch(self, rows: Rows, start: int) -> Any:
        is_pinned = rows is self._pinned_rows and start in self._pinned_blocks
        block = self._pinned_blocks[start] if is_pinned else self._take_block(rows, start)
        return self._function.dispatch(block)[0]

    def _take_block(self, rows: Rows, start: int) -> Array:
        block = np.asarray(rows.take(slice(start, start + BLOCK_ROWS)), self._dtype)
        padding = BLOCK_ROWS - len(block)
        return np.pad(block, ((0, padding), (0, 0))) if padding else block


def compile_encoder(layers: Sequence[Layer], template: Rows, device: Device) -> RowFunction:
    """Return a function from rows stored as in `template` to the output of `layers`."""
    return RowFunction(
        lambda batch: apply_layers(to_symbolic(layers), batch.input)[-1].output, template, device
    )


class Scorer:
    """The loss of `likelihood` and the squared error, summed over columns, averaged over rows.

    `mask_batch` is applied to each block of rows. Its random state is not advanced, so every call
    uses the same masks.
    """

    def __init__(
        self,
        layers: Sequence[Dense],
        likelihood: Likelihood,
        template: Rows,
        device: Device,
        mask_batch: Callable[[Batch], Batch] = lambda batch: batch,
    ) -> None:
        self._metrics: dict[str, Callable[..., TensorVariable]] = {
            likelihood.loss_name: build_row_loss
        }
        self._metrics.setdefault(SQUARED_ERROR, build_squared_error)

        def build_row_errors(batch: Batch) -> TensorVariable:
            batch = mask_batch(batch)
            z = apply_autoencoder(layers, batch)[-1].preactivation
            errors = [build(likelihood, z, batch) for build in self._metrics.values()]
            return pt.stack(errors, axis=1)

        self._compute_row_errors = RowFunction(build_row_errors, template, device)
        self.pin = self._compute_row_errors.pin

    def __call__(self, rows: Rows) -> dict[str, float]:
        means = self._compute_row_errors(rows).mean(axis=0, dtype=np.float64)
        return dict(zip(self._metrics, means.tolist(), strict=True))


def compute_errors(
    network: Network, likelihood: Likelihood, rows: Rows, device: Device
) -> dict[str, float]:
    """Return the mean loss of `likelihood` and the mean squared error on `rows`, by name."""
    return Scorer(to_symbolic(network.layers), likelihood, rows, device)(rows)
